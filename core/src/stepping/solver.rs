//! How a problem is handed to a solver.

use super::{Scheme, TimeLoop};
use crate::number::Scalar;
use crate::problem::{Error, Events, Failure, Field, Problem, State, Task, TimeOf};

/// The place for the result of a member of an ensemble.
pub type Slot<O> = Option<Result<O, Failure<O>>>;

/// What [`Problem::solve`] takes: any declared method, or a filter.
#[diagnostic::on_unimplemented(
    note = "solvers are methods such as `Tsit5`, and filters such as `Ek1::<5>::new()`"
)]
pub trait Solver<S: State> {
    /// What a solve returns.
    type Output;

    #[doc(hidden)]
    fn solve<F: Field<S>>(&self, task: Task<'_, F, S>) -> Result<Self::Output, Failure<Self::Output>>;

    /// Whether `solve_together` gains from several problems at once.
    #[doc(hidden)]
    const LANES: bool = false;

    /// Fills the results of those problems that are faster solved together.
    #[doc(hidden)]
    fn solve_together<F: Field<S>, E: Events<S>>(
        &self,
        _problems: &[Problem<F, S, E>],
        _results: &mut [Slot<Self::Output>],
    ) {
    }

    /// Solves one member of an ensemble.
    #[doc(hidden)]
    fn solve_member<F: Field<S>>(
        &self,
        _member: usize,
        task: Task<'_, F, S>,
    ) -> Result<Self::Output, Failure<Self::Output>> {
        self.solve(task)
    }
}

/// A solver whose steps [`Problem::steps`] can yield as they are taken.
pub trait Stepwise<S: State> {
    #[doc(hidden)]
    fn scheme<'a, F: Field<S>>(self, task: Task<'a, F, S>) -> Result<impl Scheme<'a, State = S>, Error>;
}

impl<F: Field<S>, S: State, E: Events<S>> Problem<F, S, E> {
    /// Solves the problem.
    ///
    /// # Errors
    /// A [`Failure`] names the cause and the time reached, and holds what was computed up to then.
    #[inline]
    pub fn solve<V: Solver<S>>(&self, solver: V) -> Result<V::Output, Failure<V::Output>> {
        solver.solve(self.task())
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
        let mut running = Some(solver.scheme(task).map(TimeLoop::new));
        std::iter::from_fn(move || {
            let Some(Ok(time_loop)) = &mut running else { return running.take()?.err().map(Err) };
            if time_loop.finished() {
                return None;
            }
            // An event at the start of a step changes the state without moving time.
            let before = time_loop.t;
            while time_loop.t == before && !time_loop.finished() {
                if let Err(error) = time_loop.advance(true) {
                    running = None;
                    return Some(Err(error));
                }
            }
            let mut u = self.start.clone();
            time_loop.scheme.state(&mut u);
            Some(Ok((Scalar::constant(time_loop.t), u)))
        })
    }
}
