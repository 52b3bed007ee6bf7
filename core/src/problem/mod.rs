//! What is to be solved: fields, states, options and errors.

mod action;
mod boxed;
mod compiled;
mod constraints;
mod error;
mod event;
mod extras;
mod field;
mod instances;
mod jacobian;
mod mass;
mod model;
mod nature;
mod options;
mod quantity;
mod regular;
#[cfg(feature = "sparse")]
mod sparse_jacobian;
mod split;
mod state;
mod structure;
mod system;
mod table;
mod taylor;
mod terms;
mod time_derivative;
mod tolerance;
mod traced;

pub use action::{ActionTime, AndActions};
pub use boxed::BoxedProblem;
pub use compiled::PerState;
pub(crate) use compiled::compiled_once;
pub use constraints::{Constraints, Separated};
pub use error::{Error, ErrorKind, Failure, FieldError};
pub use event::{AndEvent, AndEvents, Conditions, Crossing, Event, Events, Flow, Threshold};
pub use field::{Field, Outcome, RightSide, Slope};
pub use instances::{Directed, Instances};
pub use jacobian::Differentiator;

pub use model::{Model, ModelField};
pub use nature::{Nature, survey};
pub use options::{Interrupt, LinearMethod, Options, Role, Save, Steps, rounding};
pub use quantity::Quantity;
#[cfg(feature = "serde")]
pub use state::Stored;
pub use state::{State, TimeOf, Wide};
pub(crate) use state::{
    copy, dimension, from_values, is_inlined, is_small, keep_apart, may_stream, take, zeros_like,
};
pub use structure::Structure;
pub use system::{
    MOST_BYTES, MOST_STORED_BYTES, Stats, System, Task, check_changed, check_finite, stage_time,
};
pub use table::Table;
pub use terms::{Mass, Terms, times_matrix};

pub use tolerance::{PerComponent, Tolerance};
pub use traced::Traced;
#[cfg(feature = "sparse")]
pub use {
    sparse_jacobian::SparseDifferentiator,
    system::{LARGEST_SMALL, may_be_large},
};

use crate::number::{Scalar, Time};
use extras::{Conserved, ConservedQuantity, Diagonal, Jacobian, SparseJacobian, With};
use nalgebra::DMatrix;
use split::Split;
use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

/// An initial value problem, and how to solve it.
///
/// ```
/// use kutta::{methods::Tsit5, prelude::*};
///
/// let decay = |_t: f64, u: &f64, du: &mut f64| *du = -u;
/// let solution = Problem::new(decay, 1.0, (0.0, 2.0)).rtol(1e-8).solve(Tsit5)?;
/// assert!((solution.at(1.0)? - f64::exp(-1.0)).abs() < 1e-8);
/// # Ok::<(), kutta::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Problem<F, S, E = ()> {
    pub(crate) field: F,
    pub(crate) start: S,
    pub(crate) options: Options,
    pub(crate) events: E,
}

/// Shows the start and the options. Fields and events are code.
impl<F, S: fmt::Debug, E> fmt::Debug for Problem<F, S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Problem")
            .field("start", &self.start)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}

impl<F: Field<S>, S: State> Problem<F, S> {
    /// `u' = field(t, u)` with `u(span.0) = start`, up to `span.1`, which may lie before `span.0`.
    #[inline]
    pub fn new(field: F, start: S, span: (TimeOf<S>, TimeOf<S>)) -> Self {
        let mut options = Options::new((span.0.value(), span.1.value()));
        if TimeOf::<S>::EPSILON > f64::EPSILON {
            (options.rtol, options.atol) = (PerComponent::All(1e-4), PerComponent::All(1e-6));
        }
        Self { field, start, options, events: () }
    }
}

impl<F: Field<S>, S: State, E: Events<S>> Problem<F, S, E> {
    /// The relative tolerance of a step, for all components or for each. The default is 1e-6, or 1e-4 in `f32`.
    /// Runge-Kutta methods take any above 0.002 as 0.002, or above 0.05 as 0.05 on a polynomial model, since their error
    /// estimates fail beyond that.
    pub fn rtol(mut self, rtol: impl Into<PerComponent>) -> Self {
        self.options.rtol = rtol.into();
        self
    }

    /// The absolute tolerance of a step, for all components or for each.
    ///
    /// Without it, that is 1e-9, or 1e-6 in `f32`, but a small component is held to its own size for as long as it can
    /// grow again, and one whose slope vanishes with it keeps its sign.
    pub fn atol(mut self, atol: impl Into<PerComponent>) -> Self {
        self.options.give_atol(atol.into());
        self
    }

    /// What to keep. The default is every step.
    pub fn save(mut self, save: Save) -> Self {
        self.options.save = save;
        self
    }

    /// Takes steps of size `h`, which is positive in either direction, without error control.
    pub fn fixed_step(mut self, h: f64) -> Self {
        self.options.steps = Steps::Fixed(h);
        self
    }

    /// Steps through `times`, without error control. The ends of the span may be left out.
    pub fn grid(mut self, times: impl AsRef<[f64]>) -> Self {
        self.options.steps = Steps::Grid(times.as_ref().to_vec());
        self
    }

    /// Fails after this many steps, rejected ones included. The default is 1e6 adaptive or 1e8 fixed steps.
    pub fn max_steps(mut self, limit: usize) -> Self {
        self.options.max_steps = Some(limit);
        self
    }

    /// Asks `wanted` every few hundred steps, or more often on a large state, and fails with [`ErrorKind::Stopped`] once it
    /// says so.
    pub fn interrupt_if(mut self, wanted: impl Fn() -> bool + Send + Sync + RefUnwindSafe + 'static) -> Self {
        self.options.interrupt = Some(Interrupt(Arc::new(wanted)));
        self
    }

    /// Tells `Auto` that the field is far slower than a step's arithmetic, as an interpreted one is.
    #[doc(hidden)]
    pub fn dear_field(mut self) -> Self {
        self.options.has_dear_field = true;
        self
    }

    /// The largest adaptive step.
    pub fn max_step(mut self, h: f64) -> Self {
        self.options.max_step = h;
        self
    }

    /// The size of the first adaptive step to try. By default it is chosen from the field.
    pub fn first_step(mut self, h: f64) -> Self {
        self.options.first_step = Some(h);
        self
    }

    /// Times at which the field may jump. A step ends on each, the field is evaluated only to either side
    /// of it, and nothing from before it is reused. Times outside the span are ignored.
    pub fn stops(mut self, times: impl AsRef<[f64]>) -> Self {
        self.options.stops.extend(times.as_ref());
        self
    }

    /// Solves `mass u' = f(t, u)`. A singular matrix makes an index-1 differential-algebraic equation,
    /// whose algebraic variables are solved for from the start's. It needs a stiffly accurate implicit method, a Rosenbrock method
    /// or EK1.
    pub fn mass_matrix(mut self, mass: DMatrix<f64>) -> Self {
        self.options.mass = Some(Arc::new(Mass::dense(&mass)));
        self
    }

    /// As [`mass_matrix`](Self::mass_matrix), from terms `(row, column, value)` in any order. Repeats add up.
    pub fn sparse_mass_matrix(mut self, terms: impl IntoIterator<Item = (usize, usize, f64)>) -> Self {
        self.options.mass = Some(Arc::new(Mass { shape: None, terms: terms.into_iter().collect() }));
        self
    }

    /// Adds a stiff part to the field. An IMEX method such as [`Ark436`](crate::methods::Ark436) solves for that
    /// part alone, and takes the field itself explicitly. Any other solver takes their sum.
    ///
    /// A [`jacobian`](Self::jacobian) that is given after this is that of the sum. For an IMEX method the stiff
    /// part's serves as well.
    ///
    /// ```
    /// use kutta::{methods::Ark436, prelude::*};
    ///
    /// let forcing = field!(|t, _u, du| du[0] = t.cos());
    /// let relaxation = field!(|t, u, du| du[0] = -1e6 * (u[0] - t.sin()));
    /// let solution = Problem::new(forcing, 0.0, (0.0, 1.0)).split(relaxation).solve(Ark436)?;
    /// assert!((solution.end() - f64::sin(1.0)).abs() < 1e-5);
    /// # Ok::<(), kutta::Error>(())
    /// ```
    pub fn split<G: Field<S>>(self, stiff_part: G) -> Problem<Split<F, G>, S, E> {
        let Self { field, start, options, events } = self;
        Problem { field: Split(field, stiff_part), start, options, events }
    }

    /// Declares that the state is positions followed by their velocities, so that the first half of the
    /// field copies the second half of the state. Nystrom and splitting methods need this, and filters then
    /// model the positions alone, which is faster.
    pub fn second_order(mut self) -> Self {
        self.options.second_order = true;
        self
    }

    /// Makes no run-time choice of instructions, so that kutta's arithmetic is the same on every CPU.
    pub fn portable(mut self, portable: bool) -> Self {
        self.options.portable = portable;
        self
    }

    /// Supplies the Jacobian: `|t, u, j| j[(row, column)] = ...`, where `j` arrives filled with zeros.
    /// Without it a [`field!`](crate::field) is differentiated exactly, and a closure by differences.
    pub fn jacobian<J, R: Outcome>(self, jacobian: J) -> Problem<With<F, Jacobian<J>>, S, E>
    where
        J: Fn(TimeOf<S>, &S, &mut DMatrix<S::Scalar>) -> R,
    {
        self.with(Jacobian(jacobian))
    }

    /// Supplies the Jacobian by its terms: `|t, u, j| j.add(row, column, value)`, where `j` arrives empty. A
    /// [`Model`] needs none.
    pub fn sparse_jacobian<J, R: Outcome>(self, jacobian: J) -> Problem<With<F, SparseJacobian<J>>, S, E>
    where
        J: Fn(TimeOf<S>, &S, &mut Terms<S::Scalar>) -> R,
    {
        self.with(SparseJacobian(jacobian))
    }

    /// Lists the `(row, column)` at which a closure's Jacobian can differ from zero, in any order. Columns that share no
    /// row are then found by one difference. A [`Model`] needs none.
    pub fn jacobian_pattern(mut self, places: impl IntoIterator<Item = (usize, usize)>) -> Self {
        self.options.pattern =
            Some(places.into_iter().map(|(row, column)| terms::place(row, column)).collect());
        self
    }

    /// Overrides the choice of how an implicit method solves its linear systems, which [`Stats`] shows. A method that
    /// stalls still falls back on complete factors. An array of at most 32 components is always dense.
    #[cfg(feature = "sparse")]
    pub fn linear_method(mut self, method: LinearMethod) -> Self {
        self.options.linear_method = Some(method);
        self
    }

    /// Supplies the Jacobian's diagonal, `|t, u, diagonal| ...`, for the diagonal form of EK1.
    pub fn jacobian_diagonal<J, R: Outcome>(self, diagonal: J) -> Problem<With<F, Diagonal<J>>, S, E>
    where
        J: Fn(TimeOf<S>, &S, &mut S) -> R,
    {
        self.with(Diagonal(diagonal))
    }

    /// Declares that `quantity(u)` keeps its initial value. A filter observes that at each step, which
    /// needs a dense covariance, with EK0 too. A Runge-Kutta method cannot, and refuses the problem.
    pub fn conserving<G: Fn(&S) -> S::Scalar>(self, quantity: G) -> Problem<With<F, Conserved<G>>, S, E> {
        self.with(Conserved(quantity))
    }

    /// As [`conserving`](Self::conserving), for a [`quantity!`](crate::quantity). That may read the time and the field's
    /// parameters, and its gradient is exact.
    pub fn conserving_quantity<Q: Quantity>(
        self,
        quantity: Q,
    ) -> Problem<With<F, ConservedQuantity<Q>>, S, E> {
        self.with(ConservedQuantity(quantity))
    }

    fn with<X>(self, extra: X) -> Problem<With<F, X>, S, E> {
        let Self { field, start, options, events } = self;
        Problem { field: With(field, extra), start, options, events }
    }

    /// Says that the field is `matrix u` and a rest that is not stiff, for
    /// [`Prior::Exponential`](crate::Prior::Exponential). The field itself is still the whole of it.
    pub fn linear_part(mut self, matrix: DMatrix<f64>) -> Self {
        self.options.linear_part = Some(matrix);
        self
    }

    /// Adds an event: where `condition(t, u)` crosses zero, `action(t, u)` runs and may change `u`.
    ///
    /// A condition that is zero at the start does not fire there. Events at the same time run in the
    /// order of declaration. [`Calibration::Checked`](crate::Calibration::Checked) runs an action that changed
    /// the state again, on its estimate of the true state, so that action should have no other effects.
    ///
    /// ```
    /// use kutta::{methods::Tsit5, prelude::*};
    ///
    /// let fall = |_t: f64, u: &[f64; 2], du: &mut [f64; 2]| *du = [u[1], -9.81];
    /// let ball = Problem::new(fall, [1.0, 0.0], (0.0, 2.0)).event(Crossing::Down, |_t, u| u[0], |_t, u| {
    ///     u[1] *= -0.9;
    ///     Flow::Continue
    /// });
    /// assert!((ball.solve(Tsit5)?.events()[0].t - f64::sqrt(2.0 / 9.81)).abs() < 1e-12);
    /// # Ok::<(), kutta::Error>(())
    /// ```
    pub fn event<G, A>(self, crossing: Crossing, condition: G, action: A) -> Problem<F, S, AndEvent<E, G, A>>
    where
        G: Fn(S::Scalar, &S) -> S::Scalar,
        A: Fn(S::Scalar, &mut S) -> Flow,
    {
        let Self { field, start, options, events } = self;
        Problem { field, start, options, events: AndEvent { earlier: events, crossing, condition, action } }
    }

    /// Adds an [`event`](Self::event) for each of `crossings`. `condition(i, t, u)` and `action(i, t, u)` are those of the
    /// event `i` in that list.
    pub fn events<G, A>(
        self,
        crossings: impl AsRef<[Crossing]>,
        condition: G,
        action: A,
    ) -> Problem<F, S, AndEvents<E, G, A>>
    where
        G: Fn(usize, S::Scalar, &S) -> S::Scalar,
        A: Fn(usize, S::Scalar, &mut S) -> Flow,
    {
        let (Self { field, start, options, events }, crossings) = (self, crossings.as_ref().to_vec());
        Problem { field, start, options, events: AndEvents { earlier: events, crossings, condition, action } }
    }

    /// As [`event`](Self::event), with a condition that is written for every kind of number. It may read the field's
    /// parameters, and the derivatives of the event's time are then exact, where a closure's rest on a difference.
    ///
    /// ```
    /// use kutta::{Dual, methods::Tsit5, prelude::*, quantity};
    ///
    /// let filling = field!(|_t, _u, p, du| du[0] = p[0]).params(Dual::variables([2.0, 3.0]));
    /// let tank = Problem::new(filling, [Dual::from(0.0)], (0.0, 5.0));
    /// let full = tank.event_quantity(Crossing::Up, quantity!(|_t, u, p| u[0] - p[1]), |_t, _u| Flow::Stop);
    /// let [by_rate, by_level] = full.solve(Tsit5)?.events()[0].t.derivatives();
    /// assert!((by_rate + 0.75).abs() < 1e-14 && (by_level - 0.5).abs() < 1e-14);
    /// # Ok::<(), kutta::Error>(())
    /// ```
    #[allow(clippy::type_complexity, reason = "it spells out what was added")]
    pub fn event_quantity<Q: Quantity, A>(
        self,
        crossing: Crossing,
        quantity: Q,
        action: A,
    ) -> Problem<F, S, AndEvent<E, Threshold<Q, S::Scalar>, A>>
    where
        A: Fn(S::Scalar, &mut S) -> Flow,
    {
        let (condition, Self { field, start, options, events }) =
            (Threshold(quantity, self.field.parameters().to_vec()), self);
        Problem { field, start, options, events: AndEvent { earlier: events, crossing, condition, action } }
    }

    /// Changes the state at listed times: `action(i, t, u)` runs at `times[i]`.
    ///
    /// The list may be in any order and have repeats, which run in the order of the list. Times at either end of the
    /// span count, and those outside it are ignored. What is saved at such a time is the state after its actions. On
    /// [`Dual`](crate::Dual) states a time may carry derivatives. The check of a filter's error bars runs each action
    /// again, so it should have no other effects.
    ///
    /// ```
    /// use kutta::{methods::Tsit5, prelude::*};
    ///
    /// let doses = [100.0, 50.0];
    /// let body = Problem::new(field!(|_t, u, du| du[0] = -0.1 * u[0]), [0.0], (0.0, 24.0));
    /// let dosed = body.actions([0.0, 12.0], |i, _t, u| u[0] += doses[i]);
    /// assert!((dosed.solve(Tsit5)?.end()[0] - 100.0 * f64::exp(-2.4) - 50.0 * f64::exp(-1.2)).abs() < 1e-4);
    /// # Ok::<(), kutta::Error>(())
    /// ```
    pub fn actions<T: ActionTime<S::Scalar>, A>(
        self,
        times: impl AsRef<[T]>,
        action: A,
    ) -> Problem<F, S, AndActions<E, S::Scalar, A>>
    where
        A: Fn(usize, S::Scalar, &mut S),
    {
        let (Self { field, start, options, events }, times) =
            (self, times.as_ref().iter().map(|time| time.into_time()).collect());
        Problem { field, start, options, events: AndActions { earlier: events, times, action } }
    }

    #[inline]
    pub(crate) fn task(&self) -> Task<'_, S> {
        Task {
            field: &self.field,
            start: &self.start,
            options: &self.options,
            events: &self.events,
            streaming: false,
            member: 0,
        }
    }
}
