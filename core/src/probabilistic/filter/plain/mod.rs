//! EK0 on a Wiener prior with its one small covariance as a plain matrix. This is several times faster than
//! factors, and accurate up to `MAX_ORDER` because only one triangle is computed.

mod covariance;
mod fixed_point;
mod lanes;
mod mean;
mod retrace;

pub use lanes::in_lanes;

use super::belief::{Belief, Means, Moments, Shared, judge, tuning};
use super::diffusion::{LEAST_NOISE, rounding_floor};
use super::trail::Trail;
use crate::number::simd::{Cpu, Portable, Simd, dispatch};
use crate::number::slices::zero_if_finite;
use crate::number::vector::{VECTOR, Vector};
use crate::number::{Linear, Real, Scalar};
use crate::probabilistic::gaussian::{Shape, View};
use crate::probabilistic::layout::Form;
use crate::probabilistic::posterior::{Chain, Spread};
use crate::probabilistic::prior::Prior;
use crate::probabilistic::prior::wiener::{self, LEVELS};
use crate::probabilistic::settings::{Settings, Smoothing};
use crate::problem::{Error, RightSide, State, Task, Wide, dimension, is_small, keep_apart};
use crate::stepping::{Kept, Tuning};
use covariance::Covariance;
use fixed_point::FixedPoint;
use mean::Mean;
use nalgebra::Const;

const MAX_ORDER: usize = 5;

/// What a step does, to the mean and to all that is correlated with it.
#[derive(Clone, Copy)]
struct Advance<T> {
    /// Of the step's size over the last one's.
    powers: [f64; LEVELS],
    gains: [T; MAX_ORDER + 1],
    /// Of the innovation. Zero if nothing was observed.
    precision: T,
}

pub struct Plain<'a, const Q: usize, F: ?Sized, S: State> {
    /// The system's field, by a type that may be inlined.
    field: &'a F,
    /// The point at which it is evaluated, and its value.
    point: S,
    slope: S,
    mean: Mean<Wide<S>>,
    /// The attempted step, or the committed one while `mean` is `behind`.
    step: Advance<Wide<S>>,
    behind: bool,
    /// The mean in the layout that others read. Steps leave it alone, and these say which parts are up to date.
    means: Means<Wide<S>>,
    has_now: bool,
    has_next: bool,
    /// Now, at the index `now`, and after the attempted step.
    covariances: [Covariance<Wide<S>>; 2],
    now: bool,
    /// The two rows of the last node's factor, unless there is smoothing.
    head: [Vector<Wide<S>>; 2],
    /// If steps are kept in arrears, the noise of the last one since the start.
    last_noise: Option<Wide<S>>,
    in_arrears: bool,
    /// The one or the other, if everything is smoothed or the mean alone.
    smoother: Option<Box<FixedPoint<Wide<S>>>>,
    trail: Option<Trail<Wide<S>>>,
    /// Whether that has yet to follow the attempted step.
    smoother_behind: bool,
}

impl<'a, const Q: usize, F: RightSide<S> + ?Sized, S: State> Plain<'a, Q, F, S> {
    pub const HAS_ORDER: bool = Q <= MAX_ORDER;

    /// Whether it can hold EK0 for this task, given that it has the order.
    #[inline]
    pub fn suits(settings: &Settings, task: Task<S>) -> bool {
        // Smoothing at the highest order loses five digits of a deviation. That matters only on a given grid, where the
        // textbook's values can be compared.
        let loses_digits = Q == MAX_ORDER
            && !task.options.adaptive()
            && settings.sparing(task.save(), true).smoothing == Smoothing::Everything;
        !loses_digits
            && settings.form(task.field.invariants()) == Form::Isotropic
            && settings.prior == Prior::Wiener
            && !task.options.second_order
    }

    #[inline]
    pub fn new(field: &'a F, Shared { system, settings, layout, .. }: &Shared<S>) -> Self {
        let (task, zero) = (system.task, Wide::<S>::constant(0.0));
        let smooths = |what: Smoothing| settings.smoothing == what;
        Self {
            field,
            point: task.start.clone(),
            slope: task.start.clone(),
            mean: Mean::new(Q, layout.d),
            step: Advance { powers: [0.0; LEVELS], gains: [zero; MAX_ORDER + 1], precision: zero },
            behind: false,
            means: Means::new(layout),
            has_now: true,
            has_next: false,
            covariances: [Covariance::zero(); 2],
            now: false,
            head: [[zero; VECTOR]; 2],
            smoother: smooths(Smoothing::Everything).then(|| Box::new(FixedPoint::new(Q, layout.d))),
            trail: smooths(Smoothing::Mean).then(|| Trail::new(retrace::stride(Q, layout.d), retrace::STEPS)),
            last_noise: None,
            in_arrears: smooths(Smoothing::Mean) && Kept::of(task.save()) == Kept::Steps,
            smoother_behind: false,
        }
    }

    #[inline(never)]
    fn write_means(&mut self, cpu: Cpu, attempted: bool) {
        dispatch!(cpu, self, |simd, this| {
            let d = dimension(&this.point);
            if !std::mem::replace(&mut this.has_now, true) {
                this.mean.store::<Q>(simd, this.behind.then_some(&this.step), &mut this.means.now, d);
            }
            if attempted && !std::mem::replace(&mut this.has_next, true) {
                this.mean.store::<Q>(simd, Some(&this.step), &mut this.means.next, d);
            }
        });
    }

    #[inline(never)]
    fn bring_smoother_along(&mut self, cpu: Cpu) {
        self.smoother_behind = false;
        if let Some(trail) = &mut self.trail {
            let (covariance, d) = (&self.covariances[usize::from(!self.now)], dimension(&self.point));
            return retrace::note::<Q, _>(trail.push(), &self.step, covariance, self.mean.residuals::<Q>(d));
        }
        dispatch!(cpu, self, |simd, this| if let Some(smoother) = &mut this.smoother {
            smoother.follow::<Q>(simd, &this.step, this.mean.residuals::<Q>(dimension(&this.point)));
        });
    }
}

impl<const Q: usize, F: RightSide<S> + ?Sized, S: State> Belief<S> for Plain<'_, Q, F, S> {
    #[inline(always)]
    fn tuning(&self, _: &Shared<S>) -> Tuning {
        tuning(Q, false)
    }

    #[inline]
    fn means(&mut self, shared: &Shared<S>, attempted: bool) -> &mut Means<Wide<S>> {
        if !self.has_now || (attempted && !self.has_next) {
            self.write_means(shared.system.cpu, attempted);
        }
        &mut self.means
    }

    /// Without smoothing the factor has the solution's row alone.
    #[inline]
    fn moments<'b>(&'b mut self, shared: &'b Shared<S>, attempted: bool) -> Moments<'b, Wide<S>> {
        let (cpu, d) = (shared.system.cpu, dimension(&self.point));
        self.means(shared, attempted);
        if attempted && self.smoother_behind && self.smoother.is_some() {
            self.bring_smoother_along(cpu);
        }
        let (means, covariance) = (&self.means, &self.covariances[usize::from(self.now != attempted)]);
        let noise = if attempted { &shared.diffusion.noise[..] } else { self.last_noise.as_slice() };
        let Some(smoother) = &mut self.smoother else {
            (self.head[0][0], self.head[1][0]) = (Scalar::constant(1.0), covariance.entry(0, 0));
            let shape = Shape { blocks: 1, rows: 1, inputs: 1, ..Shape::default() };
            return Moments {
                means,
                spread: match shared.settings.keeps_variances_alone() {
                    true => Spread::Variances(&self.head[1][..1]),
                    false => Spread::Factor(View::new(shape, self.head.as_flattened())),
                },
                back: None,
                noise,
                rate: &[],
            };
        };
        let has_back = match covariance.entry(1, 1).value() > 0.0 {
            true => smoother.move_on::<Q, false>(Portable, covariance, d),
            false => dispatch!(cpu, &mut **smoother, |simd, smoother| smoother
                .move_on::<Q, true>(simd, covariance, d)),
        };
        Moments {
            means,
            spread: Spread::Factor(smoother.factor.view()),
            back: has_back.then(|| smoother.back.view()),
            noise,
            rate: &[],
        }
    }

    #[inline(always)]
    fn keeps_in_arrears(&self) -> bool {
        self.in_arrears
    }

    #[inline(always)]
    fn trail(&self) -> Option<&Trail<Wide<S>>> {
        self.trail.as_ref()
    }

    fn settle(&mut self, chain: &mut Chain<Wide<S>>, steps: Option<usize>) {
        let (Some(trail), cpu, d) = (&mut self.trail, chain.cpu, chain.layout.d) else { return };
        trail.settle(chain, steps, |mut leg| {
            dispatch!(cpu, &mut leg, |simd, leg| retrace::smooth::<Q, _>(simd, leg, S::LEN.unwrap_or(d)));
        });
    }

    fn clear(&mut self) {
        self.last_noise = None;
        self.covariances[usize::from(self.now)] = Covariance::zero();
        if let Some(smoother) = &mut self.smoother {
            smoother.open = false;
        }
    }

    #[inline]
    fn begin(&mut self, _: &Shared<S>, _: f64, u: &S) {
        self.mean.load::<Q>(&self.means.now, dimension(u));
        self.behind = false;
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn attempt(&mut self, simd: impl Simd, shared: &mut Shared<S>, t: f64, h: f64) -> Result<f64, Error> {
        let Shared { system, diffusion, .. } = shared;
        let (d, powers) = (dimension(&self.point), wiener::powers(Const::<Q>, self.means.attempt(h)));
        self.has_next = false;
        // A small state works in locals, which stay in registers.
        let mut locals = const { is_small::<S>() }.then(|| [self.point.clone(), self.slope.clone()]);
        let [point, slope] = locals.as_mut().map_or([&mut self.point, &mut self.slope], <[S; 2]>::each_mut);
        if std::mem::take(&mut self.behind) {
            self.mean.predict::<Q, _>(simd, Some(&self.step), &powers, point.components_mut());
        } else {
            std::hint::cold_path();
            self.mean.predict::<Q, _>(simd, None, &powers, point.components_mut());
            // Keeps the two paths from being merged again.
            std::hint::black_box(());
        }
        keep_apart(point);
        system.eval_with(self.field, system.inside(t + h), point, slope)?;
        let ([squares, sizes], error) = match system.tolerance.uniform() {
            // This spares a wide state a pass.
            Some(allowance)
                if const { !is_small::<S>() && !S::Scalar::HAS_DERIVATIVES } && system.adaptive =>
            {
                let judge = Some((point.components(), allowance));
                let (sums, errors) = self.mean.observe::<Q, _>(simd, h, slope.components_mut(), judge);
                (sums, errors * (1.0 / d as f64))
            }
            _ => {
                let (sums, _) = self.mean.observe::<Q, _>(simd, h, slope.components_mut(), None);
                (sums, judge(simd, system, slope, point))
            }
        };
        if !(error <= 1.0) {
            return Ok(error);
        }

        if let Some([point, _]) = locals {
            self.point = point;
        }
        let share = 1.0 / (d as f64 * const { wiener::noise(Q, 1, 1) });
        let floor = sizes.value() * rounding_floor::<S>(Q) + LEAST_NOISE;
        let noise = match diffusion.constant_noise(h, Q) {
            None => {
                let noise = squares.times_plus(simd, share, Scalar::constant(share * floor));
                let least = self.covariances[usize::from(self.now)].least_noise::<Q>(&powers, f64::EPSILON);
                if noise.value() < least.value() { least } else { noise }
            }
            Some(constant) => constant,
        };
        let predicted = self.covariances[usize::from(self.now)].predict::<Q>(simd, &powers, noise);
        let (gains, precision) = predicted.update::<Q>(simd, &mut self.covariances[usize::from(!self.now)]);
        for k in 0..Q + 1 {
            (self.step.powers[k], self.step.gains[k]) = (powers[k].apart(), gains[k].apart());
        }
        (self.step.precision, self.smoother_behind, diffusion.noise[0]) =
            (precision, self.smoother.is_some() || self.trail.is_some(), noise);
        if system.adaptive && diffusion.dynamic && precision.value() > 0.0 {
            return Ok(error);
        }
        diffusion.squares[0] = squares * precision;
        Ok(error + zero_if_finite(self.point.components()) + zero_if_finite(&[gains[0] * squares]))
    }

    #[inline(always)]
    fn prediction(&self) -> &S {
        &self.point
    }

    /// No step may follow without a new beginning.
    fn coast(&mut self, shared: &mut Shared<S>, h: f64, theta: f64) {
        shared.diffusion.shorten(theta, Q);
        let (zero, now) = (Wide::<S>::constant(0.0), usize::from(self.now));
        let powers = wiener::powers(Const::<Q>, self.means.attempt(h));
        self.step = Advance { powers, gains: [zero; MAX_ORDER + 1], precision: zero };
        self.covariances[1 - now] =
            self.covariances[now].predict::<Q>(Portable, &powers, shared.diffusion.noise[0]);
        // A step of `mean` always takes the residual out of the first derivative.
        self.means(shared, false);
        let Means { now, next, .. } = &mut self.means;
        wiener::predict(Portable, Const::<Q>, now, next, dimension(&self.point), &powers);
        self.has_next = true;
    }

    #[inline(always)]
    fn commit(&mut self, shared: &Shared<S>) {
        if self.smoother_behind {
            self.bring_smoother_along(shared.system.cpu);
            self.last_noise = self.in_arrears.then(|| shared.diffusion.noise[0]);
        }
        self.means.commit(self.has_next);
        (self.behind, self.now, self.has_now) = (true, !self.now, std::mem::take(&mut self.has_next));
    }
}
