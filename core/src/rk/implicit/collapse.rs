//! Notices a Jacobian that collapses within a step, as at a kink or near one.
//!
//! The stiffness at the step's start then holds a component still, and shrinks its error estimate and Newton's corrections
//! alike. Those stall, but behind a first one that is far larger, so only the residual shows it. A Rosenbrock method has no
//! iteration. Its result is moved a little, and a component's error grows by as much as the field resists that less than the
//! factors assume.

use super::correction::stage_argument;
use super::newton::Newton;
use crate::linear::Accuracy;
use crate::number::simd::{Portable, Simd};
use crate::number::slices::add_scaled;
use crate::number::{Linear, Scalar, Time};
use crate::problem::{Error, RightSide, State, TimeOf, dimension, times_matrix};
use crate::rk::explicit::StageKernel;
use crate::rk::formula::Formula;
use crate::rk::step::Workspace;
use std::ops::Range;

/// A stiffness that is overstated by less is within the margins of the estimate.
pub const HARMLESS: f64 = 4.0;
/// The share of a tolerance that is short enough to stay on one side of a kink.
const NEARBY: f64 = 1e-3;
const OF_PROBES: Accuracy = Accuracy { relative: 1e-2, absolute: 0.0 };

impl<S: State> Newton<S> {
    /// After the last correction: whether the worst of these stages has a residual that matters, and that the correction has
    /// left as it was. Another iteration then tells.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn seems_stalled<F: RightSide<S> + ?Sized, I: Simd>(
        &mut self,
        method: &impl Formula,
        step: &mut StageKernel<F, S, I>,
        stages: Range<usize>,
    ) -> Result<bool, Error> {
        let (plan, &mut StageKernel { simd, field, t, h, u, .. }) = (method.plan(), &mut *step);
        let (StageKernel { system, k, argument, .. }, d, mut worst) = (step, dimension(u), (1.0, None));
        for stage in stages {
            let (before, residual) =
                (&self.fields[stage * d..][..d], &mut self.transformed[stage * d..][..d]);
            times_matrix(system.task.options.mass.as_deref(), k[stage].components(), residual);
            // This is how far the step would be off if nothing resisted.
            for i in 0..d {
                residual[i] = (before[i] - residual[i]).times(h);
            }
            let size = system.tolerance.mean_square(simd, residual, u.components(), argument.components());
            worst = if size > worst.0 { (size, Some(stage)) } else { worst };
        }
        let Some(stage) = worst.1 else { return Ok(false) };
        let (before, residual) = (&self.fields[stage * d..][..d], &mut self.transformed[stage * d..][..d]);
        let [after, _] = self.probes.get_or_insert_with(|| [u.clone(), u.clone()]);
        stage_argument(simd, plan.tableau.a[stage], h, u, k, argument);
        system.eval_with(field, system.stage_time(t, plan.tableau.c[stage], h), argument, after)?;
        for i in 0..d {
            let change = h * (after.components()[i] - before[i]).value();
            residual[i] = residual[i].times(f64::from(HARMLESS * change.abs() < residual[i].value().abs()));
        }
        Ok(system.tolerance.mean_square(simd, residual, u.components(), argument.components()) > 1.0)
    }
}

impl<M: Formula, F: RightSide<S> + ?Sized, S: State> Workspace<'_, M, F, S> {
    /// Revises the squared `error` of a step that would pass, whose estimate is in `argument`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn allowing_for_collapse(
        &mut self,
        simd: impl Simd,
        (t, h): (f64, f64),
        error: f64,
    ) -> Result<f64, Error> {
        // The next step starts from it.
        self.find_end_slope(t + h)?;
        let share = NEARBY.max(100.0 * TimeOf::<S>::EPSILON / self.system.tolerance.rtol);
        let is_clear =
            self.overstatements(simd, (t, h), |_| share).fold(true, |clear, gain| clear & !(gain > HARMLESS));
        Ok(if is_clear { error } else { self.verified((t, h), share).max(error) })
    }

    /// Among many components some are suspect by chance, and moving those alone shows the truth. They move by a whole
    /// tolerance, since a stiffness that has fallen may fall further.
    #[cold]
    #[inline(never)]
    fn verified(&mut self, step: (f64, f64), share: f64) -> f64 {
        let suspects: Vec<bool> =
            self.overstatements(Portable, step, |_| share).map(|gain| gain > HARMLESS).collect();
        let on_side = |side: f64| {
            let mut error = self.argument.clone();
            let gains = self.overstatements(Portable, step, |i| side * f64::from(suspects[i]));
            for (error, gain) in
                error.components_mut().iter_mut().zip(gains).filter(|(_, gain)| *gain > HARMLESS)
            {
                *error = error.times(gain.min(TimeOf::<S>::EPSILON.recip()));
            }
            self.system.tolerance.mean_square(
                Portable,
                error.components(),
                self.u.components(),
                self.next.components(),
            )
        };
        [1.0, -1.0].map(on_side).into_iter().fold(0.0, f64::max)
    }

    /// Moves each component of the result by its `share` of a tolerance, and gives the factors' stiffness over the field's.
    /// That is NaN where the field is not defined.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn overstatements(
        &mut self,
        simd: impl Simd,
        (t, h): (f64, f64),
        share: impl Fn(usize) -> f64,
    ) -> impl Iterator<Item = f64> {
        let Self { method, field, system, u, next, k, newton: Some(newton), .. } = self else {
            unreachable!("an implicit method has it")
        };
        let ([moved, there], d) =
            (newton.probes.get_or_insert_with(|| [next.clone(), next.clone()]), dimension(next));
        for (i, (moved, &x)) in moved.components_mut().iter_mut().zip(next.components()).enumerate() {
            // Onward, since a kink that the step has just passed lies behind.
            let onward = system.tolerance.of(i).at(x.value()).copysign((x - u.components()[i]).value());
            *moved = x + Scalar::constant(share(i) * onward);
        }
        if system.eval_with(*field, system.inside(t + h), moved, there).is_err() {
            there.components_mut().fill(Scalar::constant(f64::NAN));
        }
        let (change, there, resistance) =
            (moved.components_mut(), there.components_mut(), &mut newton.residual[..d]);
        add_scaled(simd, change, -1.0, next.components());
        add_scaled(simd, there, -1.0, k[method.plan().end].components());
        times_matrix(system.task.options.mass.as_deref(), change, resistance);
        add_scaled(simd, resistance, -h * method.plan().tableau.a[0][0], there);
        newton.linear.solve_within::<false>(simd, system, (0, OF_PROBES), resistance);
        change.iter().zip(&*resistance).map(|(change, resisted)| (change.value() / resisted.value()).abs())
    }
}
