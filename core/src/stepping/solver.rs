//! How a problem is handed to a solver.

use super::{Outlook, Solved, Steps, SymbolicScheme, Trajectory};
use crate::problem::{
    Error, Events, Failure, Field, Problem, RightSide, State, Stats, Task, TimeOf, is_inlined,
};

#[allow(clippy::type_complexity, reason = "they are two plain functions")]
pub struct Conversions<S: State, O> {
    pub path: fn(&O) -> &dyn Trajectory<State = S>,
    /// From the states at the saved times and then at the end, and from each kept step's start, length, state and interpolant.
    pub result: fn(Task<S>, [&[f64]; 2], Stats) -> O,
}

/// What [`Problem::solve`] takes: any declared method, a [`&Tableau`](crate::Tableau), or a filter.
///
/// It is object-safe, so a solver can be chosen at run time:
///
/// ```
/// use kutta::{Solution, Solver, methods::{Radau5, Tsit5}, prelude::*};
///
/// # let stiff = true;
/// let solver: &dyn Solver<f64, Output = Solution<f64>> = if stiff { &Radau5 } else { &Tsit5 };
/// let solution = Problem::new(field!(|_t, u, du| du[0] = -u[0]), 1.0, (0.0, 1.0)).solve(solver)?;
/// assert!((solution.end() - f64::exp(-1.0)).abs() < 1e-5);
/// # Ok::<(), kutta::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    note = "solvers are methods such as `Tsit5`, and filters such as `Ek1::<5>::new()`"
)]
pub trait Solver<S: State> {
    /// What a solve returns.
    type Output;

    #[doc(hidden)]
    fn solve(&self, task: Task<S>) -> Solved<Self::Output>;

    /// The same, with the task's `field` by its own type.
    #[doc(hidden)]
    fn solve_inlined<F: RightSide<S>>(&self, _field: &F, task: Task<S>) -> Solved<Self::Output>
    where
        Self: Sized,
    {
        self.solve(task)
    }

    /// Its step for the lanes of a batch, if it has one.
    #[doc(hidden)]
    fn in_lanes(&self, _outlook: Outlook<'_>) -> Option<Box<dyn SymbolicScheme + '_>> {
        None
    }

    /// The way between its results and plain numbers, if it has a step for lanes and no error bars.
    #[doc(hidden)]
    fn conversions(&self) -> Option<Conversions<S, Self::Output>> {
        None
    }
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<S: State, O> Solver<S> for $pointer {
            type Output = O;

            fn solve(&self, task: Task<S>) -> Solved<O> {
                (**self).solve(task)
            }

            fn in_lanes(&self, outlook: Outlook<'_>) -> Option<Box<dyn SymbolicScheme + '_>> {
                (**self).in_lanes(outlook)
            }

            fn conversions(&self) -> Option<Conversions<S, O>> {
                (**self).conversions()
            }
        }
    )*};
}

pointers!(
    &(dyn Solver<S, Output = O> + '_),
    &(dyn Solver<S, Output = O> + Sync + '_),
    &(dyn Solver<S, Output = O> + Send + Sync + '_)
);

/// Solves `task`, whose `field` is inlined if its state is small.
#[inline(always)]
pub fn solve<V: Solver<S>, S: State>(
    solver: &V,
    field: &impl RightSide<S>,
    task: Task<S>,
) -> Solved<V::Output> {
    if const { is_inlined::<S>() } { solver.solve_inlined(field, task) } else { solver.solve(task) }
}

/// A solver whose steps [`Problem::steps`] can yield as they are taken.
pub trait Stepwise<S: State> {
    #[doc(hidden)]
    fn steps<'a, F: RightSide<S> + ?Sized>(self, field: &'a F, task: Task<'a, S>) -> Steps<'a, S>;
}

impl<F: Field<S>, S: State, E: Events<S>> Problem<F, S, E> {
    /// Solves the problem.
    ///
    /// # Errors
    /// A [`Failure`] names the cause and the time reached, and holds what was computed up to then.
    #[inline]
    pub fn solve<V: Solver<S>>(&self, solver: V) -> Result<V::Output, Failure<V::Output>> {
        solve(&solver, &self.field, self.task())
    }

    /// Yields the time and state after each step, and keeps nothing. A filter yields its mean. An error is
    /// the last item.
    ///
    /// ```
    /// use kutta::{methods::Tsit5, prelude::*};
    ///
    /// let growth = Problem::new(field!(|_t, u, du| du[0] = u[0]), [1.0], (0.0, 100.0));
    /// for step in growth.steps(Tsit5) {
    ///     let (t, u) = step?;
    ///     if u[0] > 1e3 {
    ///         assert!(t < 8.0);
    ///         break;
    ///     }
    /// }
    /// # Ok::<(), kutta::Error>(())
    /// ```
    pub fn steps<V: Stepwise<S>>(&self, solver: V) -> impl Iterator<Item = Result<(TimeOf<S>, S), Error>> {
        let task = Task { streaming: true, ..self.task() };
        if const { is_inlined::<S>() } {
            solver.steps(&self.field, task)
        } else {
            solver.steps(task.field, task)
        }
    }
}
