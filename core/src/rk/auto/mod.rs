//! The solver that chooses a method.

mod choice;
mod gears;

use super::chosen::{Chosen, Run};
use super::scheme::{Purpose, RungeKutta};
use super::solution::Solution;
use crate::problem::{RightSide, Save, State, Task, compiled_once};
use crate::stepping::{Conversions, Outlook, Solved, Solver, SymbolicScheme, TimeLoop};
use gears::Gears;

/// Chooses a method by the tolerance, the size, the field and the output, and changes it as stiffness comes and goes.
///
/// ```
/// use kutta::prelude::*;
///
/// let stiff = field!(|t, u, du| du[0] = -1e6 * (u[0] - t.cos()) - t.sin());
/// let solution = Problem::new(stiff, vec![1.0], (0.0, 10.0)).solve(Auto)?;
/// assert!((solution.end()[0] - f64::cos(10.0)).abs() < 1e-5 && solution.stats().steps < 1000);
/// # Ok::<(), kutta::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Auto;

impl<S: State> Solver<S> for Auto {
    type Output = Solution<S>;

    fn solve(&self, task: Task<S>) -> Solved<Solution<S>> {
        solve(task)
    }

    #[inline]
    fn solve_inlined<F: RightSide<S>>(&self, field: &F, task: Task<S>) -> Solved<Solution<S>> {
        drive(field, task, Run::unroll_inlined)
    }

    /// In lanes one method serves the whole span. Only Tsit5 passes saved times without ending a step on each.
    fn in_lanes(
        &self,
        Outlook { options, is_stiff, attempts }: Outlook<'_>,
    ) -> Option<Box<dyn SymbolicScheme + '_>> {
        let method = match options.rtol.get(0) {
            5e-6.. if is_stiff => Chosen::Rodas4,
            _ if is_stiff => Chosen::Rodas5P,
            _ if options.save == Save::Steps || options.save.times().len() > 2 * attempts => Chosen::Tsit5,
            rtol => choice::by_tolerance(rtol),
        };
        super::in_lanes(method.own_plan().tableau, options).filter(|_| options.adaptive())
    }

    fn conversions(&self) -> Option<Conversions<S, Solution<S>>> {
        Some(Solution::CONVERSIONS)
    }
}

compiled_once! {
    fn solve<S>(task: Task<S>) -> Solved<Solution<S>> {
        drive(task.field, task, Run::unroll)
    }
}

#[inline(never)]
fn drive<'a, F: RightSide<S> + ?Sized, S: State>(
    field: &'a F,
    task: Task<'a, S>,
    unroll: fn(&mut Run<'a, F, S>),
) -> Solved<Solution<S>> {
    let choose = |system: &_| match task.options.mass {
        Some(_) => choice::implicit(system).0,
        None => choice::explicit(system),
    };
    let mut run = TimeLoop::new(RungeKutta::<Chosen, _, _>::choosing(choose, field, task, Purpose::Result)?);
    unroll(&mut run);
    let outcome = match task.options.mass.is_none() && task.options.adaptive() {
        true => Gears::new(&mut run, unroll).drive(),
        false => run.attempt(usize::MAX),
    };
    run.conclude(outcome)
}
