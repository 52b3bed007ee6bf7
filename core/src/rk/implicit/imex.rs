//! The stages of an IMEX method: those of its implicit tableau on the stiff part, each from a start that the
//! explicit part has moved. The explicit slopes follow the implicit ones.

use super::correction::stage_argument;
use super::newton::Newton;
use crate::number::Scalar;
use crate::number::simd::{Simd, dispatch};
use crate::number::slices::add_scaled;
use crate::problem::{Error, RightSide, State, copy};
use crate::rk::explicit::StageKernel;
use crate::rk::families::weights::{Stage, Weights};
use crate::rk::formula::Formula;

impl<S: State> Newton<S> {
    /// As [`Newton::solve`]. A field that is not split counts as stiff.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn imex<F: ?Sized, I: Simd>(
        &mut self,
        method: &impl Formula,
        step: &mut StageKernel<F, S, I>,
    ) -> Result<bool, Error> {
        let (plan, whole) = (method.plan(), step.system.task.field);
        let (explicit, stiff) =
            whole.parts().map_or((None, whole), |[explicit, stiff]| (Some(explicit), stiff));
        let StageKernel { simd, t, h, u, .. } = *step;
        let StageKernel { system, k, argument, next, .. } = step;
        // Jacobians are taken of the system's field.
        system.task.field = if whole.has_jacobian() { whole } else { stiff };
        let step = &mut StageKernel { simd, field: stiff, system, t, h, u, k, argument, next, result: None };
        let converged = self.with_jacobian(
            step,
            #[inline(always)]
            |newton, step| {
                // A stiff part is often linear, and the last stage tells whether it still is.
                let mut presumes = plan.tableau.a[plan.stages - 1][plan.stages - 1] != 0.0;
                loop {
                    let mut kernel = Imex { newton, method, step, explicit, presumes, converged: true };
                    method.halves(&mut kernel)?;
                    if kernel.newton.convergence.confirms() || !kernel.converged {
                        return Ok(kernel.converged);
                    }
                    presumes = false;
                }
            },
        );
        system.task.field = whole;
        if plan.ends_on_slope {
            // The field itself would magnify the error of the result.
            let (stages, ends) = k.split_at_mut(plan.end);
            copy(&mut ends[0], &stages[plan.stages - 1]);
            add_scaled(simd, ends[0].components_mut(), 1.0, stages[plan.end - 1].components());
        }
        converged
    }
}

struct Imex<'k, 's, 'a, M, S: State, I> {
    newton: &'k mut Newton<S>,
    method: &'k M,
    step: &'k mut StageKernel<'s, 'a, dyn RightSide<S> + 'a, S, I>,
    explicit: Option<&'a dyn RightSide<S>>,
    presumes: bool,
    converged: bool,
}

impl<M: Formula, S: State, I: Simd> Stage for Imex<'_, '_, '_, M, S, I> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn evaluate(
        &mut self,
        stage: usize,
        (c, weights): (f64, impl Weights),
        _: (f64, impl Weights),
    ) -> Result<(), Error> {
        if self.converged {
            let (stages, StageKernel { simd, h, u, k, next: moved, .. }) =
                (self.method.plan().stages, &mut *self.step);
            weights.combine(*simd, (moved.components_mut(), Some(u.components())), *h, |j| {
                k[stages + j].components()
            });
            self.converged = dispatch!(self.step.system.cpu, self, |simd, this| this.slopes(simd, stage, c))?;
        }
        Ok(())
    }
}

impl<M: Formula, S: State, I> Imex<'_, '_, '_, M, S, I> {
    /// Finds both slopes of a stage whose start is in `next`. All stages share this code.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn slopes(&mut self, simd: impl Simd, stage: usize, c: f64) -> Result<bool, Error> {
        let (plan, &mut StageKernel { field, t, h, .. }) = (self.method.plan(), &mut *self.step);
        let StageKernel { system, k, argument, next: moved, .. } = self.step;
        // Newton's iteration has no use for a result, so the place of the slope at the end stands in.
        let [k @ .., next, start] = &mut **k else { unreachable!("the ends have places of their own") };
        if stage == 0 && self.explicit.is_none() && plan.ends_on_slope && plan.tableau.a[0][0] == 0.0 {
            // The last step ended on a stage, whose slope is better than the field there.
            copy(&mut k[0], start);
            k[plan.stages].components_mut().fill(Scalar::constant(0.0));
            return Ok(true);
        }
        let step =
            &mut StageKernel { simd, field, system, t, h, u: &**moved, k, argument, next, result: None };
        self.newton.convergence.presumes = self.presumes && stage + 1 < plan.stages;
        if !self.newton.diagonal_stage(self.method, step, stage)? {
            return Ok(false);
        }
        let Some(explicit) = self.explicit else {
            k[plan.stages + stage].components_mut().fill(Scalar::constant(0.0));
            return Ok(true);
        };
        stage_argument(simd, &plan.tableau.a[stage][..=stage], h, *moved, k, argument);
        system
            .eval_with(explicit, system.stage_time(t, c, h), argument, &mut k[plan.stages + stage])
            .map(|()| true)
    }
}
