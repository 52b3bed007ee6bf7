//! One step of a filter: predict the mean, judge the residual, and only then touch the covariance.

use super::sheet::Geometry;
use super::update::Exchange;
use super::{Factored, Filter, sum_of_squares};
use crate::number::{Linear, Real, Scalar, Time};
use crate::probabilistic::gaussian::add_product;
use crate::probabilistic::layout::{Form, Layout};
use crate::probabilistic::prior::{Process, noise_growth, wiener};
use crate::probabilistic::{Prior, Wide};
use crate::problem::{Error, Field, State, System, TimeOf, dimension, is_small};
use crate::rk::declared::Method;
use crate::rk::zero_if_finite;

/// The least noise of a step. It keeps the gain defined at an equilibrium.
pub const LEAST_NOISE: f64 = 1e-250;
/// The prior is the textbook's until the components' tolerances differ by this much, or a step is stiff.
const UNSCALED_RANGE: f64 = 1e5;
/// From then on, components whose tolerances differ by more than this get priors of different sizes.
const SIZE_RANGE: f64 = 30.0;

impl<const Q: usize, const JACOBIAN: bool, M: Method, F: Field<S>, S: State>
    Filter<'_, Q, JACOBIAN, M, F, S>
{
    /// Prediction magnifies rounding about 2^Q times. A noise that followed the residual down there would jump
    /// at random, and jumps make high orders unstable. This is the square of a floor well above that.
    const ROUNDING: f64 = (16u64 << (2 * Q + 2)) as f64 * TimeOf::<S>::EPSILON * TimeOf::<S>::EPSILON;

    /// The noise under a constant diffusion, of a step of so many units.
    #[inline(always)]
    fn constant_noise(units: f64) -> Wide<S> {
        Scalar::constant(noise_growth(units, Q).max(LEAST_NOISE))
    }

    /// The mean square of the local error over the tolerance.
    #[inline(always)]
    fn judge<const FMA: bool>(system: &System<F, S>, error: &S, prediction: &S) -> f64 {
        let prediction = prediction.components();
        if system.adaptive {
            system.tolerance.mean_square::<FMA, _>(error.components(), prediction, prediction)
        } else {
            0.0
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn plain_step<const FMA: bool>(&mut self, t: f64, h: f64) -> Result<f64, Error> {
        let (d, powers, zero) =
            (dimension(&self.point), wiener::powers::<Q>(h * self.h.1), Wide::<S>::constant(0.0));
        // A small state works in locals, which stay in registers.
        let mut locals = const { is_small::<S>() }
            .then(|| ([self.point.clone(), self.slope.clone(), self.error.clone()], [zero; 28]));
        let ([point, slope, error], next, residual) = match &mut locals {
            Some((states, numbers)) => {
                let (residual, next) = numbers.split_at_mut(d);
                (states.each_mut(), next, residual)
            }
            None => (
                [&mut self.point, &mut self.slope, &mut self.error],
                &mut self.next[..],
                &mut self.observation.residual[..d],
            ),
        };
        let next = &mut next[..(Q + 1) * d];
        wiener::predict::<FMA, Q, _>(&self.mean, next, d, &powers);
        for (point, &x) in point.components_mut().iter_mut().zip(&next[..d]) {
            *point = Real::narrow(x);
        }
        self.system.eval_at(self.system.inside(t + h), point, slope)?;
        let (slope, estimate) = (&slope.components()[..d], &mut error.components_mut()[..d]);
        for i in 0..d {
            residual[i] = slope[i].widen().times_plus::<FMA>(-h, next[d + i]);
            estimate[i] =
                Real::narrow(residual[i].times(const { wiener::noise(Q, 0, 1) / wiener::noise(Q, 1, 1) }));
        }
        let floor = sum_of_squares::<FMA, _>(&next[d..2 * d]).value() * Self::ROUNDING + LEAST_NOISE;
        let squares = sum_of_squares::<FMA, _>(residual);
        let error = Self::judge::<FMA>(&self.system, error, point);
        if !(error <= 1.0) {
            return Ok(error);
        }

        let share = 1.0 / (d as f64 * const { wiener::noise(Q, 1, 1) });
        let noise = match self.dynamic {
            true => squares.times_plus::<FMA>(share, Scalar::constant(share * floor)),
            false => Self::constant_noise(h / self.unit),
        };
        let [now, after] = &mut self.plain;
        let (gains, precision) = now.predict::<FMA, Q>(&powers, noise).update::<FMA, Q>(after);
        for k in 0..Q + 1 {
            add_product::<FMA, _>(&mut next[k * d..][..d], -gains[k], residual);
        }
        if let Some((_, numbers)) = &locals {
            self.next[..(Q + 1) * d].iter_mut().zip(&numbers[d..]).for_each(|(to, from)| *to = from.apart());
        }
        self.noise[0] = noise;
        if self.system.adaptive && self.dynamic && precision.value() > 0.0 {
            return Ok(error);
        }
        self.squares[0] = self.squares[0] + squares * precision;
        Ok(error + zero_if_finite(&self.next[..d]))
    }

    /// Predicts the mean over `h` into `next`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn predict_mean<const FMA: bool>(
        &mut self,
        work: &mut Factored<S>,
        d: usize,
        (t, h): (f64, f64),
    ) -> Result<(), Error> {
        if work.update.wiener {
            wiener::predict::<FMA, Q, _>(&self.mean, &mut self.next, d, &wiener::powers::<Q>(h * self.h.1));
            return Ok(());
        }
        self.predict_by_matrix(work, t, h)
    }

    #[inline(never)]
    fn predict_by_matrix(&mut self, work: &mut Factored<S>, t: f64, h: f64) -> Result<(), Error> {
        let prior = self.settings.prior;
        if prior == Prior::Rosenbrock && t.is_finite() {
            self.layout.read_state(&self.mean, self.h.0, &mut self.point);
            work.lineariser.follow_jacobian(&mut self.system, (t, h), &self.point)?;
        }
        // Times round, so equal steps differ in their last digits.
        if prior == Prior::Rosenbrock || !((h - work.transition_h).abs() <= 1e-14 * h.abs()) {
            let process = Process { prior, order: Q, rate: &work.lineariser.rate };
            let transition = process.transition(h, 1.0, &mut work.update.algebra);
            work.update.set_transition(transition);
            work.transition_h = h;
        }
        let mut matrix = work.update.transition().matrix.clone();
        matrix.rescale_columns(h * self.h.1, Q + 1);
        self.next.fill(Scalar::constant(0.0));
        matrix.add_applied(&self.mean, &mut self.next);
        Ok(())
    }

    /// A step without an observation, over the fraction `theta` of the one that `noise` is for.
    pub(super) fn coast(&mut self, h: f64, theta: f64) {
        let shrink = noise_growth(theta, Q);
        self.noise.iter_mut().for_each(|noise| *noise = noise.times(shrink));
        self.next_h = h;
        let ratio = h * self.h.1;
        if let Some(mut work) = self.factored.take() {
            // Without a time, the prior keeps its rate and nothing is evaluated.
            self.predict_mean::<false>(&mut work, self.layout.d, (f64::NAN, h))
                .expect("only the field can fail");
            work.update.any_step::<Q>(Exchange {
                ratio,
                variances: &self.noise,
                observation: None,
                mean: &mut self.next,
                squares: &mut self.squares,
            });
            self.factored = Some(work);
        } else if Self::PLAIN {
            let (d, powers) = (self.layout.d, wiener::powers::<Q>(ratio));
            wiener::predict::<false, Q, _>(&self.mean, &mut self.next, d, &powers);
            self.plain[1] = self.plain[0].predict::<false, Q>(&powers, self.noise[0]);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn factored_step<const FMA: bool>(
        &mut self,
        work: &mut Factored<S>,
        t: f64,
        h: f64,
    ) -> Result<f64, Error> {
        self.predict_mean::<FMA>(work, self.layout.d, (t, h))?;
        let usual = Some(Self::usual_layout(self.layout))
            .filter(|usual| FMA && *usual == self.layout && self.observation.mass.is_none());
        let guide = self.replay.as_ref().and_then(|replay| replay.guides.get(self.system.stats.steps));
        let point = guide.and_then(|guide| guide.point.as_deref());
        self.layout.read_state(point.unwrap_or(&self.next), h, &mut self.point);
        self.system.eval_at(self.system.inside(t + h), &self.point, &mut self.slope)?;
        self.write_residual::<FMA>(h);
        if JACOBIAN || F::INVARIANTS > 0 || !work.lineariser.rate.is_empty() {
            let model = (&self.settings, &self.layout);
            work.lineariser.linearise(
                &mut self.system,
                model,
                (t + h, h),
                &self.point,
                &mut self.observation,
            )?;
        }
        if let Some(point) = point {
            let offset: Vec<_> = self.next.iter().zip(point).map(|(&x, &point)| x - point).collect();
            self.observation.shift_residual(&self.layout, &offset);
        }
        let mut error = 0.0;
        if guide.is_none_or(|guide| guide.noise.is_empty()) {
            if self.scaled {
                self.rescale_prior(work);
            }
            if self.system.adaptive || self.dynamic {
                let Factored { update, shares, correction, fitted, .. } = work;
                match usual {
                    Some(layout) => {
                        update.local::<FMA>(layout, &self.observation, false, shares, (correction, fitted))
                    }
                    None => update.any_local(&self.observation, shares, (correction, fitted)),
                }
                self.layout.read_state(&work.correction, h, &mut self.error);
                error = Self::judge::<FMA>(&self.system, &self.error, &self.point);
                if !(error <= 1.0) {
                    return Ok(error);
                }
            }
            self.choose_noise(work, h);
        }
        let (ratio, observation) = (h * self.h.1, Some(&self.observation));
        let mut exchange = Exchange {
            ratio,
            variances: &self.noise,
            observation,
            mean: &mut self.next,
            squares: &mut self.squares,
        };
        match usual.map(|layout| (layout, Geometry::steady(&layout, work.update.links))) {
            Some((layout, steady)) if steady == work.update.geometry(observation) => {
                work.update.step::<FMA, Q>(layout, steady, &mut exchange)
            }
            _ => work.update.any_step::<Q>(exchange),
        }
        Ok(error + zero_if_finite(&self.next[..self.layout.degree * self.layout.d]))
    }

    /// The layout that this filter most likely has, with the sizes of a block as constants. Steps are compiled
    /// for it as well as for any layout, since small loops cost more than their arithmetic.
    #[inline(always)]
    fn usual_layout(actual: Layout) -> Layout {
        let (order, form) = (Q, Form::Dense);
        match S::LEN {
            Some(d @ ..=4) if JACOBIAN => {
                Layout { form, order, degree: 1, d, blocks: 1, width: d, columns: 1 }
            }
            _ if JACOBIAN => Layout { order, degree: 1, width: 1, columns: 1, ..actual },
            _ => Layout { order, blocks: 1, width: 1, ..actual },
        }
    }

    #[inline(always)]
    fn write_residual<const FMA: bool>(&mut self, h: f64) {
        let (d, degree) = (self.layout.d, self.layout.degree);
        let (highest, residual) = (&self.next[degree * d..][..d], &mut self.observation.residual[..d]);
        let (field, scale) =
            (&self.slope.components()[(degree - 1) * d..][..d], if degree == 1 { -h } else { -0.5 * h * h });
        for i in 0..d {
            let modelled = match &self.observation.mass {
                Some(mass) if JACOBIAN => (0..d)
                    .fold(Scalar::constant(0.0), |sum, j| highest[j].times_plus::<FMA>(mass[(i, j)], sum)),
                _ => highest[i],
            };
            residual[i] = field[i].widen().times_plus::<FMA>(scale, modelled);
        }
    }

    /// One prior for components of very different sizes would correct the small ones by the uncertainty of
    /// the large.
    #[inline]
    fn rescale_prior(&self, work: &mut Factored<S>) {
        let (d, mut least, mut largest) = (self.layout.d, f64::MAX, 0.0);
        for (i, size) in work.sizes.iter_mut().enumerate() {
            let (atol, rtol) = self.system.tolerance.of(i);
            let reached = self.next[i].value().abs().max(self.next[d + i].value().abs());
            // A trial step that is about to be rejected can be wild, so only accepted sizes are kept.
            *size = size.max(atol + rtol * self.mean[i].value().abs());
            work.shares[i] = Scalar::constant(size.max(rtol * reached));
            (least, largest) = (work.shares[i].value().min(least), work.shares[i].value().max(largest));
            let own_rate =
                self.observation.coupling(&self.layout, 0, i).get(i + (self.layout.degree - 1) * d);
            work.sizes_matter |=
                self.system.adaptive && own_rate.is_some_and(|rate| rate.value().abs() > 1.0);
        }
        work.sizes_matter |= largest > UNSCALED_RANGE * least;
        if !work.sizes_matter {
            return work.shares.fill(Scalar::constant(1.0));
        }
        for share in &mut work.shares {
            // A power of two, so that it does not vary with every rounding.
            let power = f64::from_bits(
                (SIZE_RANGE * share.value() / largest).clamp(1e-100, 1.0).to_bits() >> 52 << 52,
            );
            *share = Scalar::constant(power * power);
        }
    }

    #[inline]
    fn choose_noise(&mut self, work: &Factored<S>, h: f64) {
        let layout = &self.layout;
        let (highest, count) = (&self.next[layout.degree * layout.d..], layout.width * layout.columns);
        let constant = if self.dynamic { None } else { Some(Self::constant_noise(h / self.unit)) };
        let rounding =
            Self::ROUNDING / (count as f64 * wiener::noise(Q, layout.degree.min(Q), layout.degree.min(Q)));
        for block in 0..layout.blocks {
            let noise = constant.unwrap_or_else(|| {
                let floor = sum_of_squares::<false, _>(&highest[block * count..][..count]).value() * rounding;
                work.fitted[block] + Scalar::constant(floor + LEAST_NOISE)
            });
            for member in block * layout.width..(block + 1) * layout.width {
                self.noise[member] = noise * work.shares[member];
            }
        }
    }
}
