//! Nystrom and splitting methods, on a state of positions and then velocities.
//!
//! Most of them never form a stage's velocity. They give the field NaN in its place, so that a force which reads it
//! cannot pass for one that does not.

use super::weights::{Stage, Weights};
use crate::number::simd::{Portable, Simd};
use crate::number::slices::add_scaled;
use crate::number::{Linear, Real, Scalar, Time};
use crate::problem::{
    Error, RightSide, State, System, TimeOf, copy, dimension, is_inlined, keep_apart, zeros_like,
};
use crate::rk::declared::unrolled::{Sums, Terms};
use crate::rk::explicit::StageKernel;
use crate::rk::formula::{Formula, SumsByRow, is};
use crate::rk::plan::Plan;

/// The positions and the velocities of a state. Of a slope, the second is the force.
#[inline(always)]
fn halves<S: State>(state: &S) -> (&[S::Scalar], &[S::Scalar]) {
    state.components().split_at(dimension(state) / 2)
}

#[inline(always)]
fn halves_mut<S: State>(state: &mut S) -> (&mut [S::Scalar], &mut [S::Scalar]) {
    let half = dimension(state) / 2;
    state.components_mut().split_at_mut(half)
}

#[inline(always)]
fn hide_velocities<S: State>(state: &mut S) {
    halves_mut(state).1.fill(Scalar::constant(f64::NAN));
}

/// One step from `step.u` to `step.next`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn step<M: Formula, F: RightSide<S> + ?Sized, S: State, I: Simd>(
    method: &M,
    step: &mut StageKernel<F, S, I>,
) -> Result<(), Error> {
    let plan = method.plan();
    // A small state works in locals, which stay in registers.
    let mut locals = const { is_inlined::<S>() }.then(|| [step.u.clone(), step.u.clone()]);
    let [argument, next] = match &mut locals {
        Some(locals) => locals.each_mut(),
        None => [&mut *step.argument, &mut *step.next],
    };
    hide_velocities(argument);
    let StageKernel { simd, field, t, h, u, .. } = *step;
    let mut kernel =
        StageKernel { simd, field, system: step.system, t, h, u, k: step.k, argument, next, result: None };
    if is!(M, plan, Splitting) {
        copy(kernel.next, u);
        keep_apart(kernel.next);
        method.halves(&mut KickAndDrift { plan, step: &mut kernel })?;
    } else if is!(M, plan, Nystrom) {
        method.halves(&mut Nystrom { plan, step: &mut kernel })?;
        let ((q, v), (drifted, _)) = (halves(u), halves_mut(kernel.argument));
        drifted.copy_from_slice(q);
        add_scaled(simd, drifted, h, v);
        method.solution(&mut Parts {
            simd,
            h,
            bases: [Some(drifted), Some(v)],
            k: kernel.k,
            out: kernel.next,
        });
    }
    if plan.ends_on_slope {
        halves_mut(&mut kernel.k[plan.end]).0.copy_from_slice(halves(kernel.next).1);
    }
    if let Some([_, mut next]) = locals {
        keep_apart(&mut next);
        *step.next = next;
    }
    Ok(())
}

struct Nystrom<'k, 's, 'a, F: ?Sized, S: State, I> {
    plan: &'k Plan<'k>,
    step: &'k mut StageKernel<'s, 'a, F, S, I>,
}

impl<F: RightSide<S> + ?Sized, S: State, I: Simd> Stage for Nystrom<'_, '_, '_, F, S, I> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn evaluate(
        &mut self,
        stage: usize,
        (c, position): (f64, impl Weights),
        (_, velocity): (f64, impl Weights),
    ) -> Result<(), Error> {
        if stage == 0 && self.plan.start == 0 {
            return Ok(());
        }
        let &mut StageKernel { simd, field, t, h, u, .. } = self.step;
        let StageKernel { system, k, argument, next, .. } = self.step;
        let ((q, v), (drifted, _), (at, speed)) = (halves(u), halves_mut(*next), halves_mut(*argument));
        for i in 0..drifted.len() {
            drifted[i] = v[i].times_plus(simd, c * h, q[i]);
        }
        position.combine(simd, (at, Some(drifted)), h * h, |j| halves(&k[j]).1);
        if self.plan.forms_velocities {
            velocity.combine(simd, (speed, Some(v)), h, |j| halves(&k[j]).1);
        }
        keep_apart(*argument);
        system.eval_with(field, system.stage_time(t, c, h), argument, &mut k[stage])
    }
}

/// Works on `step.next`. Slope 0 is that at the start, and slope 1 serves every later stage.
struct KickAndDrift<'k, 's, 'a, F: ?Sized, S: State, I> {
    plan: &'k Plan<'k>,
    step: &'k mut StageKernel<'s, 'a, F, S, I>,
}

impl<F: RightSide<S> + ?Sized, S: State, I: Simd> Stage for KickAndDrift<'_, '_, '_, F, S, I> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn evaluate(
        &mut self,
        stage: usize,
        (kick, _): (f64, impl Weights),
        (drift, _): (f64, impl Weights),
    ) -> Result<(), Error> {
        let &mut StageKernel { simd, field, t, h, .. } = self.step;
        let StageKernel { system, k, argument, next, .. } = self.step;
        let ((q, v), slope) = (halves_mut(*next), &mut k[stage.min(1)]);
        let is_end = self.plan.ends_on_slope && stage + 1 == self.plan.stages;
        if stage > 0 && (kick != 0.0 || is_end) {
            halves_mut(*argument).0.copy_from_slice(q);
            system.eval_with(field, system.stage_time(t, self.plan.tableau.c[stage], h), argument, slope)?;
        }
        if kick != 0.0 {
            add_scaled(simd, v, h * kick, halves(slope).1);
        }
        if drift != 0.0 {
            add_scaled(simd, q, h * drift, v);
        }
        keep_apart(*next);
        Ok(())
    }
}

/// Sums of forces: row 0, times `h^2`, for the positions of `out`, and row 1, times h, for its velocities.
pub struct Parts<'s, S: State, I> {
    pub simd: I,
    pub h: f64,
    pub bases: [Option<&'s [S::Scalar]>; 2],
    pub k: &'s [S],
    pub out: &'s mut S,
}

impl<S: State, I: Simd> Parts<'_, S, I> {
    #[inline(always)]
    fn add_up(&mut self, row: usize, weights: impl Weights) {
        let (positions, velocities) = halves_mut(self.out);
        let (out, factor) = if row == 0 { (positions, self.h * self.h) } else { (velocities, self.h) };
        weights.combine(self.simd, (out, self.bases[row]), factor, |j| halves(&self.k[j]).1);
    }
}

impl<S: State, I: Simd> Sums for Parts<'_, S, I> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn sum<const N: usize>(&mut self, row: usize, weights: Terms<N>) {
        self.add_up(row, weights);
    }
}

impl<S: State, I: Simd> SumsByRow for Parts<'_, S, I> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn sum_by_row(&mut self, row: usize, weights: &[f64]) {
        self.add_up(row, weights);
    }
}

/// Refuses a field that, at this point, is not what the method takes it for.
#[cold]
pub fn check<S: State>(plan: &Plan, system: &mut System<S>, t: f64, u: &S) -> Result<(), Error> {
    let (mut point, mut slope, mut other) = (u.clone(), zeros_like(u), zeros_like(u));
    // At rest a momentum would pass for the velocity.
    halves_mut(&mut point)
        .1
        .iter_mut()
        .filter(|v| v.value() == 0.0)
        .for_each(|v| *v = Scalar::constant(-1e-3));
    system.eval(t, &point, &mut slope)?;
    if !slope.components().iter().all(|x| x.finite()) {
        return Ok(());
    }
    let is_near = |(x, y): (&S::Scalar, &S::Scalar)| {
        (*x - *y).value().abs() <= 8.0 * TimeOf::<S>::EPSILON * x.value().abs()
    };
    if !halves(&point).1.iter().zip(halves(&slope).0).all(is_near) {
        return Err(Error::invalid(
            "`.second_order()` needs the first half of the field to be the second half of the state",
        ));
    }
    if plan.forms_velocities {
        return Ok(());
    }
    let compares_nan =
        |u: &S| system.survey.kinks && system.task.record(t, u).is_some_and(|found| found.has_compared_nan());
    let mut hidden = point.clone();
    hide_velocities(&mut hidden);
    let branches_on_velocity = compares_nan(&hidden) && !compares_nan(&point);
    system.eval(t, &hidden, &mut other)?;
    if !branches_on_velocity && halves(&slope).1.iter().zip(halves(&other).1).all(is_near) {
        return Ok(());
    }
    Err(Error::unsupported(format!(
        "the force reads the velocity, which {} does not allow; use a method such as Vern7",
        plan.tableau.name
    )))
}

/// After a step that was not finite: has the force begun to read the velocity, as on a contact?
#[cold]
pub fn check_ahead<S: State>(
    plan: &Plan,
    system: &mut System<S>,
    (t, h): (f64, f64),
    u: &S,
) -> Result<(), Error> {
    let mut ahead = u.clone();
    let (q, v) = halves_mut(&mut ahead);
    add_scaled(Portable, q, h, v);
    check(plan, system, t + h, &ahead)
}

/// Makes the positions of an interpolant the integral of its velocities, which gains them an order.
pub fn integrate_velocities<T: Real>(rows: &mut Vec<T>, d: usize, h: f64) {
    let (half, zero) = (d / 2, T::constant(0.0));
    rows.resize(rows.len() + d, zero);
    let count = rows.len() / d;
    for n in (1..count).rev() {
        for i in 0..half {
            let at = |row: usize, i: usize| if row < count { rows[row * d + i] } else { zero };
            // Four times the velocity's coefficient of `(2 theta - 1)^n`.
            let lower = if n == 1 { at(0, half + i).times(2.0) } else { zero - at(n - 1, half + i) };
            let coefficient = at(n + 1, half + i) + lower;
            rows[n * d + i] = at(n + 2, i) - coefficient.times(0.5 * h / (n + 1) as f64);
        }
    }
}
