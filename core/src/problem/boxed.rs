//! A problem whose type does not name its closures.

use super::field::Supplied;
use super::instances::Instances;
use super::{
    Conditions, Crossing, Error, Events, Field, FieldError, Flow, Problem, RightSide, Slope, State, Terms,
    TimeOf,
};
use crate::graph::{Point, Symbol};
use crate::number::Swept;
use crate::number::simd::Cpu;
use nalgebra::DMatrix;
use std::sync::Arc;

/// What [`Problem::boxed`] returns. `'a` is how long the field and the events may borrow.
pub type BoxedProblem<'a, S> = Problem<BoxedField<'a, S>, S, BoxedEvents<'a, S>>;

#[derive(Clone)]
pub struct BoxedField<'a, S>(Arc<dyn RightSide<S> + Send + Sync + 'a>);

#[derive(Clone)]
pub struct BoxedEvents<'a, S>(Arc<dyn Conditions<S> + Send + Sync + 'a>);

impl<F: Field<S>, S: State, E: Events<S>> Problem<F, S, E> {
    /// Hides the types of the field and the events, so that the problem can be kept in a struct, or in a list with
    /// others. It solves as before, but its field is never inlined, and an ensemble of them uses no lanes.
    ///
    /// ```
    /// use kutta::{BoxedProblem, methods::Tsit5, prelude::*};
    ///
    /// struct Experiment {
    ///     problem: BoxedProblem<'static, [f64; 2]>,
    /// }
    ///
    /// let fall = field!(|_t, u, du| (du[0], du[1]) = (u[1], (-9.81).into()));
    /// let drop = Problem::new(fall, [1.0, 0.0], (0.0, 2.0)).event(Crossing::Down, |_t, u| u[0], |_t, _u| Flow::Stop);
    /// let experiment = Experiment { problem: drop.boxed() };
    /// assert!((experiment.problem.solve(Tsit5)?.end_time() - f64::sqrt(2.0 / 9.81)).abs() < 1e-12);
    /// # Ok::<(), kutta::Error>(())
    /// ```
    pub fn boxed<'a>(self) -> BoxedProblem<'a, S>
    where
        F: Send + Sync + 'a,
        E: Send + Sync + 'a,
    {
        let Self { field, start, options, events } = self;
        Problem { field: BoxedField(Arc::new(field)), start, options, events: BoxedEvents(Arc::new(events)) }
    }
}

impl<S: State> Slope<S, TimeOf<S>> for BoxedField<'_, S> {
    fn eval(&self, t: TimeOf<S>, u: &S, du: &mut S) -> Result<(), FieldError> {
        self.value(Cpu::detect(false), t, u, du)
    }
}

impl<S: State> RightSide<S> for BoxedField<'_, S> {
    fn value(&self, cpu: Cpu, t: TimeOf<S>, u: &S, du: &mut S) -> Result<(), FieldError> {
        self.0.value(cpu, t, u, du)
    }
    fn parameters(&self) -> &[S::Scalar] {
        self.0.parameters()
    }
    fn lacks_parameters(&self) -> bool {
        self.0.lacks_parameters()
    }
    fn model(&self) -> Option<&dyn Instances<S>> {
        self.0.model()
    }
    fn jacobian(&self, t: TimeOf<S>, u: &S, out: &mut DMatrix<S::Scalar>) -> Supplied {
        self.0.jacobian(t, u, out)
    }
    fn sparse_jacobian(&self, t: TimeOf<S>, u: &S, out: &mut Terms<S::Scalar>) -> Supplied {
        self.0.sparse_jacobian(t, u, out)
    }
    fn jacobian_diagonal(&self, t: TimeOf<S>, u: &S, out: &mut S) -> Supplied {
        self.0.jacobian_diagonal(t, u, out)
    }
    fn has_jacobian(&self) -> bool {
        self.0.has_jacobian()
    }
    fn parts(&self) -> Option<[&dyn RightSide<S>; 2]> {
        self.0.parts()
    }
    fn invariants(&self) -> usize {
        self.0.invariants()
    }
    fn invariant(&self, index: usize, t: f64, u: &S) -> S::Scalar {
        self.0.invariant(index, t, u)
    }
    fn invariant_gradient(&self, index: usize, t: f64, u: &S, out: &mut S) -> bool {
        self.0.invariant_gradient(index, t, u, out)
    }
}

impl<S: State> Conditions<S> for BoxedEvents<'_, S> {
    fn count(&self) -> usize {
        self.0.count()
    }
    fn crossing(&self, index: usize) -> Crossing {
        self.0.crossing(index)
    }
    fn condition(&self, index: usize, t: S::Scalar, u: &S) -> S::Scalar {
        self.0.condition(index, t, u)
    }
    fn rate(&self, index: usize, t: f64, u: &S, slope: &S) -> Option<f64> {
        self.0.rate(index, t, u, slope)
    }
    fn condition_on_symbols(&self, index: usize, at: Point<'_, Symbol>) -> Option<Symbol> {
        self.0.condition_on_symbols(index, at)
    }
    fn condition_on_sweeps(&self, index: usize, at: Point<'_, Swept>) -> Option<Swept> {
        self.0.condition_on_sweeps(index, at)
    }
    fn act(&self, index: usize, t: S::Scalar, u: &mut S) -> Flow {
        self.0.act(index, t, u)
    }
    fn actions(&self) -> usize {
        self.0.actions()
    }
    fn action_time(&self, index: usize) -> S::Scalar {
        self.0.action_time(index)
    }
    fn run_action(&self, index: usize, u: &mut S) -> Result<(), Error> {
        self.0.run_action(index, u)
    }
}
