//! One step of a filter: predict the mean, judge the residual, and only then touch the covariance.

use super::sheet::Geometry;
use super::update::Exchange;
use super::{Factored, Filter};
use crate::number::simd::{Portable, Simd};
use crate::number::slices::zero_if_finite;
use crate::number::{Linear, Real, Scalar};
use crate::probabilistic::Prior;
use crate::probabilistic::layout::Layout;
use crate::probabilistic::prior::{Process, noise_growth, wiener};
use crate::problem::{Error, Field, State, System, times_matrix};
use crate::rk::declared::Method;

impl<const Q: usize, const JACOBIAN: bool, M: Method, F: Field<S>, S: State>
    Filter<'_, Q, JACOBIAN, M, F, S>
{
    /// The mean square of the local error over the tolerance.
    #[inline(always)]
    pub(super) fn judge(simd: impl Simd, system: &System<F, S>, error: &S, prediction: &S) -> f64 {
        let prediction = prediction.components();
        if system.adaptive {
            system.tolerance.mean_square(simd, error.components(), prediction, prediction)
        } else {
            0.0
        }
    }

    /// Predicts the mean over `h` into `next`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn predict_mean(&mut self, simd: impl Simd, work: &mut Factored<S>, d: usize, h: f64) {
        if !work.update.wiener {
            return self.predict_by_matrix(work, h);
        }
        let powers = wiener::powers::<Q>(h * self.h.1);
        wiener::predict::<Q, _>(simd, &self.mean, &mut self.next, d, &powers);
    }

    #[inline(never)]
    fn predict_by_matrix(&mut self, work: &mut Factored<S>, h: f64) {
        let prior = self.settings.prior;
        // Times round, so equal steps differ in their last digits.
        if prior == Prior::Rosenbrock || !((h - work.transition_h).abs() <= 1e-14 * h.abs()) {
            let process = Process { prior, order: Q, rate: &work.lineariser.rate };
            let transition = process.transition(h, 1.0, &mut work.update.algebra);
            work.update.set_transition(transition);
            work.transition_h = h;
        }
        let (powers, d) = (wiener::powers::<Q>(h * self.h.1), self.layout.d);
        work.rescaled.clear();
        work.rescaled.extend(self.mean.iter().enumerate().map(|(i, x)| x.times(powers[i / d])));
        self.next.fill(Scalar::constant(0.0));
        work.update.transition().matrix.add_applied(&work.rescaled, &mut self.next);
    }

    /// A step without an observation, over the fraction `theta` of the one that `noise` is for.
    pub(super) fn coast(&mut self, h: f64, theta: f64) {
        let shrink = noise_growth(theta, Q);
        self.noise.iter_mut().for_each(|noise| *noise = noise.times(shrink));
        self.next_h = h;
        let ratio = h * self.h.1;
        if let Some(mut work) = self.factored.take() {
            self.predict_mean(Portable, &mut work, self.layout.d, h);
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
            wiener::predict::<Q, _>(Portable, &self.mean, &mut self.next, d, &powers);
            self.plain.coast::<Q>(powers, self.noise[0]);
        }
    }

    /// A step, compiled for the `USUAL` layout or for any.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn factored_step<const USUAL: bool>(
        &mut self,
        simd: impl Simd,
        work: &mut Factored<S>,
        t: f64,
        h: f64,
    ) -> Result<f64, Error> {
        let layout = if USUAL { Self::usual_layout(self.layout) } else { self.layout };
        if JACOBIAN && self.settings.prior == Prior::Rosenbrock {
            layout.read_state(&self.mean, self.h.0, &mut self.point);
            work.lineariser.follow_jacobian(&mut self.system, (t, h), &self.point)?;
        }
        self.predict_mean(simd, work, layout.d, h);
        let guide = self.replay.as_ref().and_then(|replay| replay.guides.get(self.system.stats.steps));
        let point = guide.and_then(|guide| guide.point.as_deref());
        layout.read_state(point.unwrap_or(&self.next), h, &mut self.point);
        self.system.eval_at(self.system.inside(t + h), &self.point, &mut self.slope)?;
        let velocities = &self.point.components()[layout.d..];
        if velocities
            .iter()
            .zip(self.slope.components())
            .any(|(velocity, slope)| velocity != slope && velocity.finite())
        {
            return Err(Error::invalid(
                "`.second_order()` needs the first half of the field to be the second half of the state",
            ));
        }
        self.write_residual(simd, &layout, h);
        if JACOBIAN || F::INVARIANTS > 0 || !work.lineariser.rate.is_empty() {
            let model = (&self.settings, &layout);
            work.lineariser.linearise(
                &mut self.system,
                model,
                (t + h, h),
                &self.point,
                &mut self.observation,
            )?;
        }
        if let Some(point) = point {
            let offset = &mut work.correction;
            offset.iter_mut().zip(self.next.iter().zip(point)).for_each(|(to, (&x, &point))| *to = x - point);
            self.observation.shift_residual(&layout, offset);
        }
        let mut error = 0.0;
        if guide.is_none_or(|guide| guide.noise.is_empty()) {
            if self.scaled {
                self.rescale_prior(&layout, work);
            }
            if self.system.adaptive || self.dynamic {
                let Factored { update, shares, correction, fitted, .. } = work;
                match USUAL {
                    true => {
                        update.local(simd, layout, &self.observation, false, shares, (correction, fitted))
                    }
                    false => update.any_local(&self.observation, shares, (correction, fitted)),
                }
                layout.read_state(&work.correction, h, &mut self.error);
                error = Self::judge(simd, &self.system, &self.error, &self.point);
                if !(error <= 1.0) {
                    return Ok(error);
                }
            }
            self.choose_noise(&layout, work, h);
        }
        let (ratio, observation) = (h * self.h.1, Some(&self.observation));
        let mut exchange = Exchange {
            ratio,
            variances: &self.noise,
            observation,
            mean: &mut self.next,
            squares: &mut self.squares,
        };
        let steady = Geometry::steady(&layout, work.update.links);
        if USUAL && steady == work.update.geometry(observation) {
            work.update.step::<Q>(simd, layout, steady, &mut exchange);
        } else {
            work.update.any_step::<Q>(exchange);
        }
        Ok(error + zero_if_finite(&self.next[..layout.degree * layout.d]))
    }

    /// The layout that this filter most likely has, with the sizes of a block as constants. Steps are compiled
    /// for it as well as for any layout, since small loops cost more than their arithmetic.
    #[inline(always)]
    pub(super) fn usual_layout(actual: Layout) -> Layout {
        match Layout::small::<Q, JACOBIAN, S>() {
            Some(small) if JACOBIAN => small,
            _ if JACOBIAN => Layout { order: Q, degree: 1, width: 1, columns: 1, ..actual },
            _ => Layout { order: Q, blocks: 1, width: 1, ..actual },
        }
    }

    #[inline(always)]
    fn write_residual(&mut self, simd: impl Simd, &Layout { d, degree, .. }: &Layout, h: f64) {
        let (highest, residual) = (&self.next[degree * d..][..d], &mut self.observation.residual[..d]);
        let (field, scale) =
            (&self.slope.components()[(degree - 1) * d..][..d], if degree == 1 { -h } else { -0.5 * h * h });
        times_matrix(self.observation.mass.as_ref().filter(|_| JACOBIAN), highest, residual);
        for i in 0..d {
            residual[i] = field[i].widen().times_plus(simd, scale, residual[i]);
        }
    }
}
