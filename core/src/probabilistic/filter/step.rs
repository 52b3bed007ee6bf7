//! One step of a filter: predict the mean, judge the residual, and only then touch the covariance.

use super::sheet::Geometry;
use super::update::Exchange;
use super::{Factored, Filter};
use crate::number::{Linear, Real, Scalar};
use crate::probabilistic::Prior;
use crate::probabilistic::layout::{Form, Layout};
use crate::probabilistic::prior::{Process, noise_growth, wiener};
use crate::problem::{Error, Field, State, System};
use crate::rk::declared::Method;
use crate::rk::zero_if_finite;

impl<const Q: usize, const JACOBIAN: bool, M: Method, F: Field<S>, S: State>
    Filter<'_, Q, JACOBIAN, M, F, S>
{
    /// The mean square of the local error over the tolerance.
    #[inline(always)]
    pub(super) fn judge<const FMA: bool>(system: &System<F, S>, error: &S, prediction: &S) -> f64 {
        let prediction = prediction.components();
        if system.adaptive {
            system.tolerance.mean_square::<FMA, _>(error.components(), prediction, prediction)
        } else {
            0.0
        }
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
        let velocities = &self.point.components()[self.layout.d..];
        if velocities
            .iter()
            .zip(self.slope.components())
            .any(|(velocity, slope)| velocity != slope && velocity.finite())
        {
            return Err(Error::invalid(
                "`.second_order()` needs the first half of the field to be the second half of the state",
            ));
        }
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
}
