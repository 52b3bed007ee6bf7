//! One step of a filter: predict the mean, judge the residual, and only then touch the covariance.

use super::blended::Blended;
use super::linearise::{Lineariser, Observation};
use super::pre_array::Geometry;
use super::scaling::Scaling;
use super::unfactored::{self, Unfactored};
use super::update::{Exchange, Update};
use crate::number::simd::{Portable, Simd, dispatch};
use crate::number::slices::{sum_of_squares, zero_if_finite};
use crate::number::{Linear, Real, Scalar};
use crate::probabilistic::filter::belief::{Means, Shared, judge};
use crate::probabilistic::filter::diffusion::{LEAST_NOISE, rounding_floor};
use crate::probabilistic::gaussian::{Algebra, Conditional};
use crate::probabilistic::layout::Layout;
use crate::probabilistic::prior::{Prior, Process, wiener};
use crate::probabilistic::settings::Smoothing;
use crate::problem::{Error, State, Wide, times_matrix};
use nalgebra::{Const, Dim, Dyn};

/// A step to take, and what is given for it.
pub struct Guidance<'g, T> {
    pub t: f64,
    pub h: f64,
    /// Where to linearise, if not at the prediction: the state's part of a mean.
    pub point: Option<&'g [T]>,
    /// Whether the diffusion already holds the step's noise.
    pub has_noise: bool,
}

/// A step that is compiled for one order and one layout, since small loops cost more than their arithmetic. It is
/// for the Wiener prior, without a mass matrix or conserved quantities.
pub struct UsualStep<S: State> {
    layout: fn(Layout) -> Layout,

    step: StepIfWide<S>,
}

type StepIfWide<S> = fn(&mut Workspace<S>, &mut Shared<S>, &Guidance<Wide<S>>) -> Option<Result<f64, Error>>;

impl<S: State> UsualStep<S> {
    pub fn of<const Q: usize, const JACOBIAN: bool>() -> Self {
        Self {
            layout: Layout::usual::<Q, JACOBIAN, S>,
            step: |work, shared, guidance| {
                shared.system.cpu.run(
                    work,
                    #[inline(always)]
                    |simd, work| {
                        let layout = shared.layout.usual::<Q, JACOBIAN, S>();
                        Some(work.step_in::<true>(simd, Const::<Q>, layout, shared, guidance))
                    },
                    |_, _| None,
                )
            },
        }
    }
}

impl<S: State> Clone for UsualStep<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: State> Copy for UsualStep<S> {}

pub struct Workspace<S: State> {
    /// If the filter is of the usual kind.
    usual: Option<StepIfWide<S>>,
    pub means: Means<Wide<S>>,
    pub update: Update<Wide<S>>,
    /// If it may stand in for `update`, and room for the leading rows of a factor of it.
    pub(super) unfactored: Option<Box<Unfactored>>,
    pub(super) head: Conditional<Wide<S>>,
    pub(super) lineariser: Lineariser<S>,
    pub(super) observation: Observation<Wide<S>>,
    scaling: Scaling<Wide<S>>,
    /// The point at which the field is evaluated, its value, and the error estimate.
    pub(super) point: S,
    slope: S,
    error: S,
    /// The step that `update.transition` is for, if the prior depends on it.
    transition_h: f64,
    /// For each block, the noise that best explains the residual.
    fitted: Vec<Wide<S>>,
    /// Room for a change of the state, or its variances.
    pub(super) correction: Vec<Wide<S>>,
    /// The mean in the coordinates of the attempted step, unless the prior is Wiener's.
    rescaled: Vec<Wide<S>>,
}

impl<S: State> Workspace<S> {
    pub(super) fn new(shared: &Shared<S>, usual: UsualStep<S>, is_observed: bool) -> Self {
        let Shared { system, settings, layout, .. } = shared;
        let (task, zero) = (system.task, Wide::<S>::constant(0.0));
        let smooths = settings.smoothing == Smoothing::Everything;
        let is_simple = settings.jacobian
            && settings.smoothing == Smoothing::Nothing
            && settings.prior == Prior::Wiener
            && !(is_observed || settings.diagonal || settings.blended || task.options.second_order)
            && task.options.mass.is_none()
            && task.field.invariants() == 0;
        // Adaptive steps with a diffusion each keep the noise near the tolerance, and so near the variances.
        let may_multiply_out = !S::Scalar::HAS_DERIVATIVES
            && system.adaptive
            && shared.diffusion.dynamic
            && unfactored::ORDERS.contains(&layout.order);
        let is_usual = (usual.layout)(*layout) == *layout
            && settings.prior == Prior::Wiener
            && task.options.mass.is_none()
            && task.field.invariants() == 0;
        Self {
            usual: is_usual.then_some(usual.step),
            means: Means::new(layout),
            update: Update::new(
                layout.smoothed(settings.blended),
                Algebra::new(system.cpu),
                settings.prior == Prior::Wiener,
                smooths,
            ),
            unfactored: (is_simple && may_multiply_out)
                .then(|| Box::new(Unfactored::new(system.cpu, layout))),
            head: Conditional::default(),
            lineariser: Lineariser::new(system, settings, layout),
            observation: Observation::new(layout.d, task.options.mass.clone().filter(|_| !settings.blended)),
            scaling: Scaling::new(settings, layout, system.adaptive),
            point: task.start.clone(),
            slope: task.start.clone(),
            error: task.start.clone(),
            transition_h: f64::NAN,
            fitted: vec![zero; layout.blocks],
            correction: vec![zero; layout.degree * layout.d],
            rescaled: Vec::new(),
        }
    }

    #[inline(always)]
    pub(super) fn step(&mut self, shared: &mut Shared<S>, guidance: Guidance<Wide<S>>) -> Result<f64, Error> {
        self.usual
            .and_then(|step| step(self, shared, &guidance))
            .unwrap_or_else(|| self.any_step(shared, &guidance))
    }

    #[inline(never)]
    fn any_step(&mut self, shared: &mut Shared<S>, guidance: &Guidance<Wide<S>>) -> Result<f64, Error> {
        self.step_in::<false>(Portable, Dyn(shared.layout.order), shared.layout, shared, guidance)
    }

    /// A step whose mean `blended` corrects. The covariance is updated as EK0's is.
    #[inline(never)]
    pub(super) fn blended_step(
        &mut self,
        blended: &mut Blended<S>,
        shared: &mut Shared<S>,
        t: f64,
        h: f64,
    ) -> Result<f64, Error> {
        let (Shared { system, layout, diffusion, .. }, ratio) = (shared, self.means.attempt(h));
        let (error, squares) = dispatch!(system.cpu, &mut (blended, system, &mut *self), |simd, all| {
            let ((blended, system, this), order) = (all, Dyn(layout.order));
            let Means { now, next, .. } = &mut this.means;
            wiener::predict(simd, order, now, next, layout.d, &wiener::powers(order, ratio));
            blended.correct(
                simd,
                system,
                (t + h, h),
                &mut this.means.next,
                [&mut this.point, &mut this.slope],
            )
        })?;
        if !(error <= 1.0) {
            return Ok(error);
        }
        let squares = squares.times(wiener::noise(layout.order, 1, 1).recip());
        self.fitted[0] = squares.times(1.0 / layout.d as f64);
        self.choose_noise(layout, diffusion.constant_noise(h, layout.order), &mut diffusion.noise);
        let (variances, observation, mean) =
            (&diffusion.noise, Some(&self.observation), &mut self.means.next);
        self.update.any_step(Exchange {
            ratio,
            variances,
            observation,
            mean,
            squares: &mut diffusion.squares,
        });
        diffusion.squares[0] = squares / diffusion.noise[0];
        Ok(error + zero_if_finite(&self.means.next[..layout.d]))
    }

    /// A step without an observation, over the fraction `theta` of the one that the noise is for.
    pub fn coast(&mut self, shared: &mut Shared<S>, h: f64, theta: f64) {
        let (layout, diffusion) = (&shared.layout, &mut shared.diffusion);
        diffusion.shorten(theta, layout.order);
        self.unfactored.iter_mut().for_each(|unfactored| unfactored.hand_over(&mut self.update.factor));
        let ratio = self.means.attempt(h);
        self.predict_any(shared.settings.prior, layout, h, ratio);
        let (variances, mean, squares) = (&diffusion.noise, &mut self.means.next, &mut diffusion.squares);
        self.update.any_step(Exchange { ratio, variances, observation: None, mean, squares });
    }

    #[inline(always)]
    pub fn commit(&mut self) {
        self.means.commit(true);
        std::mem::swap(&mut self.update.factor, &mut self.update.next_factor);
        self.unfactored.iter_mut().for_each(|unfactored| unfactored.commit());
    }

    /// Predicts the mean over `h` under any prior.
    #[inline(never)]
    fn predict_any(&mut self, prior: Prior, &Layout { order, d, .. }: &Layout, h: f64, ratio: f64) {
        let (Means { now, next, .. }, powers) = (&mut self.means, wiener::powers(Dyn(order), ratio));
        if self.update.wiener {
            return wiener::predict(Portable, Dyn(order), now, next, d, &powers);
        }
        // Times round, so equal steps differ in their last digits.
        if prior == Prior::Rosenbrock || !((h - self.transition_h).abs() <= 1e-14 * h.abs()) {
            let process = Process { prior, order, rate: &self.lineariser.rate };
            let transition = process.transition(h, 1.0, &mut self.update.algebra);
            self.update.set_transition(transition);
            self.transition_h = h;
        }
        self.rescaled.clear();
        self.rescaled.extend(now.iter().enumerate().map(|(i, x)| x.times(powers[i / d])));
        next.fill(Scalar::constant(0.0));
        self.update.transition().matrix.add_applied(&self.rescaled, next);
    }

    /// `order` and `layout` repeat the filter's, so that a [`UsualStep`] can make them constants.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn step_in<const USUAL: bool>(
        &mut self,
        simd: impl Simd,
        order: impl Dim,
        layout: Layout,
        Shared { system, settings, diffusion, .. }: &mut Shared<S>,
        &Guidance { t, h, point, has_noise }: &Guidance<Wide<S>>,
    ) -> Result<f64, Error> {
        let ratio = self.means.attempt(h);
        if USUAL {
            let Means { now, next, .. } = &mut self.means;
            wiener::predict(simd, order, now, next, layout.d, &wiener::powers(order, ratio));
        } else {
            if settings.prior == Prior::Rosenbrock {
                layout.read_state(&self.means.now, self.means.h.0, &mut self.point);
                self.lineariser.follow_jacobian(system, (t, h), &self.point)?;
            }
            self.predict_any(settings.prior, &layout, h, ratio);
        }
        layout.read_state(point.unwrap_or(&self.means.next), h, &mut self.point);
        system.eval(t + h, &self.point, &mut self.slope)?;
        self.write_residual::<USUAL>(simd, &layout, h)?;
        if settings.jacobian || !self.observation.invariants.is_empty() || !self.lineariser.rate.is_empty() {
            self.lineariser.linearise(
                system,
                (settings, &layout),
                (t + h, h),
                &self.point,
                &mut self.observation,
            )?;
        }
        if let Some(point) = point {
            let offsets = self.means.next.iter().zip(point).map(|(&x, &point)| x - point);
            self.correction.iter_mut().zip(offsets).for_each(|(to, offset)| *to = offset);
            self.observation.shift_residual(&layout, &self.correction);
        }
        let mut error = 0.0;
        if !has_noise {
            self.scaling.follow(system, &layout, &self.means, &self.observation);
            if system.adaptive || diffusion.dynamic {
                let (shares, out) = (&self.scaling.shares, (&mut self.correction[..], &mut self.fitted[..]));
                if USUAL {
                    self.update.local(simd, layout, &self.observation, false, shares, out);
                } else {
                    self.update.any_local(&self.observation, shares, out);
                }
                layout.read_state(&self.correction, h, &mut self.error);
                error = judge(simd, system, &self.error, &self.point);
                if !(error <= 1.0) {
                    return Ok(error);
                }
            }
            self.choose_noise(&layout, diffusion.constant_noise(h, layout.order), &mut diffusion.noise);
        }
        let (variances, mean, squares) = (&diffusion.noise, &mut self.means.next, &mut diffusion.squares);
        let mut exchange = Exchange { ratio, variances, observation: Some(&self.observation), mean, squares };
        let is_done = const { !S::Scalar::HAS_DERIVATIVES }
            && match &mut self.unfactored {
                Some(unfactored) => {
                    unfactored.step(&mut self.update, (&layout, &self.observation), &mut exchange)
                }
                _ => false,
            };
        if !is_done {
            if USUAL && self.update.factor.shape().inputs == layout.order * layout.width {
                let geometry = Geometry::steady(&layout, self.update.smooths);
                self.update.step(simd, order, layout, geometry, &mut exchange);
            } else {
                self.update.any_step(exchange);
            }
        }
        Ok(error + zero_if_finite(&self.means.next[..layout.degree * layout.d]))
    }

    #[inline(always)]
    fn write_residual<const USUAL: bool>(
        &mut self,
        simd: impl Simd,
        &Layout { d, degree, .. }: &Layout,
        h: f64,
    ) -> Result<(), Error> {
        let mut velocities = self.point.components()[d..].iter().zip(self.slope.components());
        if velocities.any(|(velocity, slope)| velocity != slope && velocity.finite()) {
            return Err(Error::invalid(
                "`.second_order()` needs the first half of the field to be the second half of the state",
            ));
        }
        let (highest, residual) = (&self.means.next[degree * d..][..d], &mut self.observation.residual[..d]);
        let (field, scale) =
            (&self.slope.components()[(degree - 1) * d..][..d], if degree == 1 { -h } else { -0.5 * h * h });
        times_matrix(self.observation.mass.as_deref().filter(|_| !USUAL), highest, residual);
        for i in 0..d {
            residual[i] = field[i].widen().times_plus(simd, scale, residual[i]);
        }
        Ok(())
    }

    /// Writes each member's noise: the `constant` one if there is one, and otherwise the one that was fitted.
    #[inline(always)]
    fn choose_noise(&self, layout: &Layout, constant: Option<Wide<S>>, out: &mut [Wide<S>]) {
        let (highest, count) = (&self.means.next[layout.degree * layout.d..], layout.width * layout.columns);
        let own = wiener::noise(layout.order, layout.degree, layout.degree);
        let rounding = rounding_floor::<S>(layout.order) / (count as f64 * own);
        for block in 0..layout.blocks {
            let noise = match constant {
                Some(noise) => noise,
                None => {
                    let floor =
                        sum_of_squares(Portable, &highest[block * count..][..count]).value() * rounding;
                    self.fitted[block] + Scalar::constant(floor + LEAST_NOISE)
                }
            };
            for member in block * layout.width..(block + 1) * layout.width {
                out[member] = noise * self.scaling.shares[member];
            }
        }
    }
}
