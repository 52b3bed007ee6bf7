//! How a problem is handed to a solver.

use super::{Solved, Steps};
use crate::problem::{Error, Events, Failure, Field, Problem, RightSide, State, Task, TimeOf, is_inlined};

/// The place for the result of a member of an ensemble.
pub type Slot<O> = Option<Solved<O>>;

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

    /// Whether `solve_together` gains from several problems at once.
    #[doc(hidden)]
    fn uses_lanes(&self) -> bool {
        false
    }

    /// Fills the results of those problems that are faster solved together.
    #[doc(hidden)]
    fn solve_together<F: Field<S>, E: Events<S>>(
        &self,
        _problems: &[Problem<F, S, E>],
        _results: &mut [Slot<Self::Output>],
    ) where
        Self: Sized,
    {
    }
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<S: State, O> Solver<S> for $pointer {
            type Output = O;

            fn solve(&self, task: Task<S>) -> Solved<O> {
                (**self).solve(task)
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
