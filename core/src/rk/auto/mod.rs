//! The solver that chooses a method.

mod choice;
mod gears;

use super::chosen::{Chosen, Run};
use super::scheme::{Purpose, RungeKutta};
use super::solution::Solution;
use crate::problem::{Error, ErrorKind, RightSide, Save, State, Task, compiled_once};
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

/// After a failure, these start over in turn. So `Auto` succeeds wherever they do without a struggle.
const LAST_RESORTS: [Chosen; 2] = [Chosen::Radau5, Chosen::Tsit5];
/// Each has this share of the limit on steps to get further.
const STRUGGLE: usize = 16;

#[inline]
fn drive<'a, F: RightSide<S> + ?Sized, S: State>(
    field: &'a F,
    task: Task<'a, S>,
    unroll: fn(&mut Run<'a, F, S>),
) -> Solved<Solution<S>> {
    let solved = pass(field, task, unroll, None);
    let Err(failure) = &solved else { return solved };
    std::hint::cold_path();
    let is_numerical = matches!(
        failure.kind(),
        ErrorKind::StepTooSmall | ErrorKind::StepLimit | ErrorKind::Stiff | ErrorKind::NotConverged
    );
    // An action may do more than change the state, and must not do that twice.
    let has_acted =
        task.events.actions() > 0 || failure.partial().is_some_and(|part| !part.events().is_empty());
    let reached = failure.time().filter(|_| is_numerical && !has_acted && task.options.adaptive());
    let again = |method| Some(pass(field, task, unroll, Some((method, reached?))));

    LAST_RESORTS.into_iter().filter_map(again).find(Result::is_ok).unwrap_or(solved)
}

/// A solve that chooses its methods, or one by a `resort`, which must soon pass the time where that failed.
#[inline(never)]
fn pass<'a, F: RightSide<S> + ?Sized, S: State>(
    field: &'a F,
    task: Task<'a, S>,
    unroll: fn(&mut Run<'a, F, S>),
    resort: Option<(Chosen, f64)>,
) -> Solved<Solution<S>> {
    let choose = |system: &_| match (resort, &task.options.mass) {
        (Some((method, _)), _) => method,
        (_, Some(_)) => choice::implicit(system).0,
        _ => choice::explicit(system),
    };
    let mut run = TimeLoop::new(RungeKutta::<Chosen, _, _>::choosing(choose, field, task, Purpose::Result)?);
    unroll(&mut run);
    if let Some((_, reached)) = resort {
        run.attempt(task.options.step_limit() / STRUGGLE)?;
        if !run.finished() && (run.t - reached) * task.options.direction() <= 0.0 {
            return Err(Error::new(ErrorKind::StepLimit, "it gets no further").into());
        }
    }
    let outcome = match resort.is_none() && task.options.mass.is_none() && task.options.adaptive() {
        true => Gears::new(&mut run, unroll).drive(),
        false => run.attempt(usize::MAX),
    };
    run.conclude(outcome)
}
