//! The steps of the families that are not Butcher tableaus.
//!
//! They fill the same [`Workspace`], so step doubling, output and events are those of any method. The two that
//! solve linear systems have their stages in [`implicit`](super::implicit).

pub mod registers;
pub mod second_order;
pub mod weights;

use super::declared::Family;
use super::explicit::SumKernel;
use super::formula::{Formula, is};
use super::plan::Plan;
use super::step::Workspace;
use crate::number::simd::Simd;
use crate::problem::{Error, Nature, RightSide, State, System, keep_apart};
use crate::stepping::longest_blind_step;

/// What a family assumes of the field is checked at the start, and then whenever the steps have grown by this factor.
/// An opaque field is also checked as often as it is sampled for pulses.
const CHECK_SPACING: usize = 4;

/// Refuses what a family cannot solve.
#[inline]
pub fn admit<S: State>(plan: &Plan, system: &System<S>, in_parts: bool) -> Result<(), Error> {
    let (name, options) = (plan.tableau.name, system.task.options);
    let reason = match plan.tableau.family {
        family if family.is_second_order() && !options.second_order => {
            "solves q'' = f: give the state as positions and then velocities, and add `.second_order()`"
        }
        Family::Imex if plan.tableau.explicit => {
            "can be analysed but not run, since it has no implicit stage"
        }
        Family::Rosenbrock if plan.tableau.steps.halves.is_empty() => {
            "can be analysed but not run, since the diagonal of gamma is not one positive number"
        }
        Family::Rosenbrock if in_parts && options.mass.is_some() => {
            "would have to repeat its steps to know their error, which it cannot with a mass matrix; use Rodas5P"
        }
        _ => return Ok(()),
    };
    Err(Error::unsupported(format!("{name} {reason}")))
}

impl<M: Formula, F: RightSide<S> + ?Sized, S: State> Workspace<'_, M, F, S> {
    /// As [`Workspace::step`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn family_step<K: Formula>(
        &mut self,
        method: K,
        simd: impl Simd,
        t: f64,
        h: f64,
    ) -> Result<bool, Error> {
        let (plan, steps) = (method.plan(), self.system.stats.steps);
        self.has_end_slope = false;
        if (plan.start == 0 && !plan.ends_on_slope) || is!(K, plan, Rosenbrock) {
            self.keep_start_slope(method, t)?;
        }
        if is!(K, plan, Nystrom | Splitting) {
            if steps >= self.next_check {
                self.next_check = CHECK_SPACING * steps.max(1);
                if self.system.nature == Nature::Opaque {
                    let between = longest_blind_step(self.system.task.options, h.abs());
                    self.next_check = self.next_check.min(steps.saturating_add(between as usize));
                }
                second_order::check(plan, &mut self.system, t, &self.u)?;
            }
            return second_order::step(&method, &mut self.kernel(simd, (t, h), plan.step_slopes))
                .map(|()| true);
        }
        let (newton, mut step) = self.newton_and_kernel(method, simd, (t, h));
        if is!(K, plan, Rosenbrock) {
            newton.rosenbrock(&method, &mut step)?;
        } else if is!(K, plan, Imex) && !newton.imex(&method, &mut step)? {
            return Ok(false);
        }
        let (base, rows) = (Some(step.u.components()), [step.next.components_mut()]);
        method.solution(&mut SumKernel { simd, h, base, k: step.k, rows });
        keep_apart(step.next);
        Ok(true)
    }
}
