//! Methods and tableaus as solvers.

use super::declared::{Method, Tableau};
use super::families::registers;
use super::formula::{Formula, is};
use super::fused::in_lanes;
use super::plan::Plan;
use super::scheme::{Purpose, RungeKutta};
use super::solution::Solution;
use crate::problem::{RightSide, State, Task, compiled_once, is_inlined};
use crate::stepping::{Conversions, Outlook, Solved, Solver, Steps, Stepwise, SymbolicScheme, TimeLoop};

#[inline]
fn run<M: Formula, F: RightSide<S> + ?Sized, S: State>(
    method: M,
    field: &F,
    task: Task<S>,
    purpose: Purpose,
) -> Solved<Solution<S>> {
    if is!(M, method.plan(), LowStorage) && registers::suffice(&task) {
        return registers::solve(method, field, task);
    }
    let mut time_loop = TimeLoop::new(RungeKutta::new(method, field, task, purpose)?);
    if purpose != Purpose::Result && task.save().times().len() <= MOST_LANDINGS {
        time_loop.land_on_saves();
    }
    time_loop.solve()
}

/// Up to this many times it is cheaper for a reference to step to them than to interpolate.
const MOST_LANDINGS: usize = 256;

compiled_once! {
    fn solve_by_rows<S>(tableau: &Tableau, task: Task<S>, purpose: Purpose) -> Solved<Solution<S>> {
        run(Plan::of(tableau), task.field, task, purpose)
    }
}

/// Solves with code of the method's own where that pays. On a large state an implicit method spends its time in
/// linear algebra, so all share one solver.
#[inline(never)]
pub fn solve<M: Method, F: RightSide<S> + ?Sized, S: State>(
    field: &F,
    task: Task<S>,
    purpose: Purpose,
) -> Solved<Solution<S>> {
    if const { M::EXPLICIT || is_inlined::<S>() } {
        run(M::default(), field, task, purpose)
    } else {
        solve_by_rows(M::TABLEAU, task, purpose)
    }
}

impl<M: Method, S: State> Solver<S> for M {
    type Output = Solution<S>;

    fn solve(&self, task: Task<S>) -> Solved<Solution<S>> {
        solve::<M, _, S>(task.field, task, Purpose::Result)
    }

    #[inline]
    fn solve_inlined<F: RightSide<S>>(&self, field: &F, task: Task<S>) -> Solved<Solution<S>> {
        solve::<M, F, S>(field, task, Purpose::Result)
    }

    fn in_lanes(&self, outlook: Outlook<'_>) -> Option<Box<dyn SymbolicScheme + '_>> {
        in_lanes(M::TABLEAU, outlook.options)
    }

    fn conversions(&self) -> Option<Conversions<S, Solution<S>>> {
        Some(Solution::CONVERSIONS)
    }
}

impl<S: State> Solver<S> for &Tableau {
    type Output = Solution<S>;

    fn solve(&self, task: Task<S>) -> Solved<Solution<S>> {
        solve_by_rows(self, task, Purpose::Result)
    }

    fn in_lanes(&self, outlook: Outlook<'_>) -> Option<Box<dyn SymbolicScheme + '_>> {
        in_lanes(self, outlook.options)
    }

    fn conversions(&self) -> Option<Conversions<S, Solution<S>>> {
        Some(Solution::CONVERSIONS)
    }
}

impl<M: Method, S: State> Stepwise<S> for M {
    fn steps<'a, F: RightSide<S> + ?Sized>(self, field: &'a F, task: Task<'a, S>) -> Steps<'a, S> {
        TimeLoop::steps(RungeKutta::new(self, field, task, Purpose::Result))
    }
}

impl<S: State> Stepwise<S> for &'static Tableau {
    fn steps<'a, F: RightSide<S> + ?Sized>(self, _: &'a F, task: Task<'a, S>) -> Steps<'a, S> {
        TimeLoop::steps(RungeKutta::new(Plan::of(self), task.field, task, Purpose::Result))
    }
}
