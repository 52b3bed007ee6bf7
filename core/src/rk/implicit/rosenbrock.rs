//! The stages of a Rosenbrock method, each of which is one linear system:
//! `(M - h gamma J) k[i] = f(t + c h, u + h sum(a k)) + M sum(coupling k) + h d df/dt`.

use super::newton::Newton;
use crate::number::simd::{Portable, Simd};
use crate::number::slices::add_scaled;
use crate::number::{Real, Time};
use crate::problem::{Error, RightSide, State, TimeOf, copy, is_inlined, keep_apart, take, times_matrix};
use crate::rk::explicit::StageKernel;
use crate::rk::families::weights::{Stage, Weights};
use crate::rk::formula::Formula;

/// A supplied Jacobian is refused if it claims this many times the stiffness that the field has. It would hold back
/// the error estimate along with the solution.
const MOST_EXCESS: f64 = 10.0;
/// That counts once it changes a slope by this share, or by the second for a W-method, which only stalling harms.
const HARMFUL_SHARE: (f64, f64) = (1e-3, 0.9);

impl<S: State> Newton<S> {
    /// Finds the slopes of all stages. The last of `step.k` is the field at its start.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn rosenbrock<F: RightSide<S> + ?Sized, I: Simd>(
        &mut self,
        method: &impl Formula,
        step: &mut StageKernel<F, S, I>,
        checks_jacobian: bool,
    ) -> Result<(), Error> {
        let (plan, t, h) = (method.plan(), step.t, step.h);
        if self.jacobian_time != t {
            self.jacobian_time = t;
            self.linear.linearise(step.system, (t, h), step.u)?;
            let (field, scratch) = (&step.k[plan.start], &mut *step.next);
            step.system.time_derivative(
                step.field,
                (t, h),
                (step.u, field),
                scratch,
                (&mut self.slope, &mut self.duals),
            )?;
        }
        let shift = h * plan.tableau.a[0][0];
        step.system.stats.factorisations += 1;
        self.linear.factor::<false>(step.simd, step.system, 0, (shift, 0.0));
        if checks_jacobian && step.field.has_jacobian() {
            let is_w_method = plan.tableau.inexact_jacobian_order == Some(plan.tableau.order);
            self.check_jacobian(step, shift, if is_w_method { HARMFUL_SHARE.1 } else { HARMFUL_SHARE.0 })?;
        }
        method.halves(&mut Rosenbrock { newton: self, step, start: plan.start, shift })
    }

    /// Compares what the Jacobian and the field itself do to the first slope, as the factors weigh it.
    #[cold]
    fn check_jacobian<F: ?Sized, I>(
        &self,
        step: &mut StageKernel<F, S, I>,
        shift: f64,
        harmful: f64,
    ) -> Result<(), Error> {
        let StageKernel { system, t, u, k, argument: point, next: moved, .. } = step;
        let (field, tolerance) = (k[k.len() - 1].components(), system.tolerance.clone());
        let size =
            |x: &[S::Scalar]| tolerance.mean_square(Portable, x, u.components(), u.components()).sqrt();
        let (mut slope, mut claimed) = (field.to_vec(), field.to_vec());
        self.linear.solve::<false>(Portable, 0, &mut slope);
        times_matrix(system.task.options.mass.as_ref(), &slope, &mut claimed);
        self.linear.solve::<false>(Portable, 0, &mut claimed);
        add_scaled(Portable, &mut claimed, -1.0, &slope);
        if !(size(&claimed) > harmful * size(&slope)) {
            return Ok(());
        }
        let offset = (TimeOf::<S>::EPSILON.sqrt() * size(u.components())).max(0.01) / size(&slope);
        // At a kink the Jacobian may be that of either side.
        for offset in [offset, -offset] {
            copy(*point, u);
            add_scaled(Portable, point.components_mut(), offset, &slope);
            system.eval(*t, point, moved)?;
            add_scaled(Portable, moved.components_mut(), -1.0, field);
            self.linear.solve::<false>(Portable, 0, moved.components_mut());
            if !(size(&claimed) > MOST_EXCESS * (shift / offset).abs() * size(moved.components())) {
                return Ok(());
            }
        }
        Err(Error::invalid(
            "the supplied Jacobian is far stiffer than the field; correct it, or leave out `.jacobian(..)`",
        ))
    }
}

struct Rosenbrock<'k, 's, 'a, F: ?Sized, S: State, I> {
    /// Its `slope` is `df/dt`.
    newton: &'k mut Newton<S>,
    step: &'k mut StageKernel<'s, 'a, F, S, I>,
    start: usize,
    shift: f64,
}

impl<F: RightSide<S> + ?Sized, S: State, I: Simd> Stage for Rosenbrock<'_, '_, '_, F, S, I> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn evaluate(
        &mut self,
        stage: usize,
        (c, a): (f64, impl Weights),
        (d, coupling): (f64, impl Weights),
    ) -> Result<(), Error> {
        let &mut StageKernel { simd, field, t, h, u, .. } = self.step;
        let (StageKernel { system, k, argument, next, .. }, newton) = (&mut *self.step, &mut *self.newton);
        // A small state works in locals, which stay in registers.
        let mut locals = const { is_inlined::<S>() }.then(|| [u.clone(), u.clone()]);
        let [scratch, right] = locals.as_mut().map_or([&mut **argument, &mut **next], <[S; 2]>::each_mut);
        if stage == 0 {
            copy(right, &k[self.start]);
        } else {
            a.combine(simd, (scratch.components_mut(), Some(u.components())), h, |j| k[j].components());
            keep_apart(scratch);
            system.eval_with(field, system.stage_time(t, c, h), scratch, right)?;
            coupling.combine(simd, (scratch.components_mut(), None), 1.0, |j| k[j].components());
            if let Some(mass) = &system.task.options.mass {
                times_matrix(Some(mass), scratch.components(), k[stage].components_mut());
                copy(scratch, &k[stage]);
            }
        }
        if d != 0.0 {
            let sum = if stage == 0 { &mut *right } else { &mut *scratch };
            add_scaled(simd, sum.components_mut(), h * d, newton.slope.components());
        }
        if stage > 0 {
            add_scaled(simd, right.components_mut(), 1.0, scratch.components());
        }
        if S::Scalar::HAS_DERIVATIVES {
            // The factors have only values, but the order depends on the Jacobian's derivatives too.
            copy(scratch, right);
            newton.linear.solve::<false>(simd, 0, scratch.components_mut());
            newton.linear.add_variation(self.shift, scratch.components(), right.components_mut());
        }
        newton.linear.solve::<false>(simd, 0, right.components_mut());
        take(&mut k[stage], right);
        Ok(())
    }
}
