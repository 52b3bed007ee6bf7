//! Events, as a problem declares them and a solution reports them.

use super::{Error, Quantity, State, quantity};
use crate::graph::{Point, Symbol};
use crate::number::{Scalar, Swept, Tangent};

/// Which sign changes of a condition fire its event, in the order of the solve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crossing {
    /// From negative to positive.
    Up,
    /// From positive to negative.
    Down,
    /// Both.
    Any,
}

/// What the solve does after an event's action.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Flow {
    /// Go on. If the action changed the state, or the field jumps there, nothing from before the event is reused.
    Continue,
    /// Go on as after a jump even if the state is unchanged, because the action changed the field.
    /// [`Calibration::Checked`](crate::Calibration::Checked) cannot repeat such a solve, and refuses it.
    Restart,
    /// End the solve here, successfully.
    Stop,
}

/// An event that fired.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(bound = "S: crate::problem::Stored, S::Scalar: crate::problem::Stored"))]
pub struct Event<S: State> {
    /// Which event, counting from 0 in the order of declaration.
    pub index: usize,
    /// When.
    pub t: S::Scalar,
    /// The state before the action.
    pub state: S,
    /// The state after the action.
    pub after: S,
    /// What the action returned.
    pub flow: Flow,
}

/// The events and the listed actions of a problem.
pub trait Events<S: State>: Conditions<S> {}

impl<S: State, E: Conditions<S>> Events<S> for E {}

/// Events as solvers see them.
pub trait Conditions<S: State> {
    fn count(&self) -> usize;
    fn crossing(&self, index: usize) -> Crossing;
    fn condition(&self, index: usize, t: S::Scalar, u: &S) -> S::Scalar;
    /// How fast it changes along `slope`, if that is known exactly.
    fn rate(&self, _index: usize, _t: f64, _u: &S, _slope: &S) -> Option<f64> {
        None
    }
    /// The condition, if it can be traced.
    fn condition_on_symbols(&self, _index: usize, _at: Point<'_, Symbol>) -> Option<Symbol> {
        None
    }
    /// Likewise over a stretch, to show whether it may have a narrow feature there.
    fn condition_on_sweeps(&self, _index: usize, _at: Point<'_, Swept>) -> Option<Swept> {
        None
    }
    fn act(&self, index: usize, t: S::Scalar, u: &mut S) -> Flow;
    /// The number of listed actions.
    fn actions(&self) -> usize;
    fn action_time(&self, index: usize) -> S::Scalar;
    fn run_action(&self, index: usize, u: &mut S) -> Result<(), Error>;
}

/// No index is valid, so only the counts are ever called.
impl<S: State> Conditions<S> for () {
    fn count(&self) -> usize {
        0
    }
    fn crossing(&self, _: usize) -> Crossing {
        Crossing::Any
    }
    fn condition(&self, _: usize, t: S::Scalar, _: &S) -> S::Scalar {
        t
    }
    fn act(&self, _: usize, _: S::Scalar, _: &mut S) -> Flow {
        Flow::Continue
    }
    fn actions(&self) -> usize {
        0
    }
    fn action_time(&self, _: usize) -> S::Scalar {
        Scalar::constant(0.0)
    }
    fn run_action(&self, _: usize, _: &mut S) -> Result<(), Error> {
        Ok(())
    }
}

/// One event's condition.
pub trait Condition<S: State> {
    fn value(&self, t: S::Scalar, u: &S) -> S::Scalar;

    /// Its value on other numbers, if it is written for any.
    fn on_any<X: Scalar>(&self, _at: Point<'_, X>) -> Option<X> {
        None
    }

    /// As [`Conditions::rate`].
    fn rate(&self, _t: f64, _u: &S, _slope: &S) -> Option<f64> {
        None
    }
}

impl<S: State, G: Fn(S::Scalar, &S) -> S::Scalar> Condition<S> for G {
    fn value(&self, t: S::Scalar, u: &S) -> S::Scalar {
        self(t, u)
    }
}

/// A quantity, and the field's parameters.
#[derive(Clone)]
pub struct Threshold<Q, T>(pub(super) Q, pub(super) Vec<T>);

impl<S: State, Q: Quantity> Condition<S> for Threshold<Q, S::Scalar> {
    fn value(&self, t: S::Scalar, u: &S) -> S::Scalar {
        quantity::value(&self.0, t, u.components(), &self.1)
    }

    fn on_any<X: Scalar>(&self, at: Point<'_, X>) -> Option<X> {
        Some(quantity::value(&self.0, at.t, at.u, at.p.get(..self.1.len())?))
    }

    fn rate(&self, t: f64, u: &S, slope: &S) -> Option<f64> {
        let (t, u, p) = Tangent::along(t, [u.components(), slope.components()], &self.1);
        Some(quantity::value(&self.0, t, &u, &p).slopes[0])
    }
}

/// The events `earlier`, and one more. Keeping their types lets a problem be `Send` or borrow locals
/// exactly when its closures do.
#[derive(Clone, Copy)]
pub struct AndEvent<E, G, A> {
    pub(super) earlier: E,
    pub(super) crossing: Crossing,
    pub(super) condition: G,
    pub(super) action: A,
}

impl<S: State, E: Conditions<S>, G, A> Conditions<S> for AndEvent<E, G, A>
where
    G: Condition<S>,
    A: Fn(S::Scalar, &mut S) -> Flow,
{
    fn count(&self) -> usize {
        self.earlier.count() + 1
    }
    fn crossing(&self, index: usize) -> Crossing {
        if index < self.earlier.count() { self.earlier.crossing(index) } else { self.crossing }
    }
    fn condition(&self, index: usize, t: S::Scalar, u: &S) -> S::Scalar {
        if index < self.earlier.count() {
            self.earlier.condition(index, t, u)
        } else {
            self.condition.value(t, u)
        }
    }
    fn rate(&self, index: usize, t: f64, u: &S, slope: &S) -> Option<f64> {
        if index < self.earlier.count() {
            self.earlier.rate(index, t, u, slope)
        } else {
            self.condition.rate(t, u, slope)
        }
    }
    fn condition_on_symbols(&self, index: usize, at: Point<'_, Symbol>) -> Option<Symbol> {
        if index < self.earlier.count() {
            self.earlier.condition_on_symbols(index, at)
        } else {
            self.condition.on_any(at)
        }
    }
    fn condition_on_sweeps(&self, index: usize, at: Point<'_, Swept>) -> Option<Swept> {
        if index < self.earlier.count() {
            self.earlier.condition_on_sweeps(index, at)
        } else {
            self.condition.on_any(at)
        }
    }
    fn act(&self, index: usize, t: S::Scalar, u: &mut S) -> Flow {
        if index < self.earlier.count() { self.earlier.act(index, t, u) } else { (self.action)(t, u) }
    }
    fn actions(&self) -> usize {
        self.earlier.actions()
    }
    fn action_time(&self, index: usize) -> S::Scalar {
        self.earlier.action_time(index)
    }
    fn run_action(&self, index: usize, u: &mut S) -> Result<(), Error> {
        self.earlier.run_action(index, u)
    }
}

/// The events `earlier`, and a list of more.
#[derive(Clone)]
pub struct AndEvents<E, G, A> {
    pub(super) earlier: E,
    pub(super) crossings: Vec<Crossing>,
    pub(super) condition: G,
    pub(super) action: A,
}

impl<S: State, E: Conditions<S>, G, A> Conditions<S> for AndEvents<E, G, A>
where
    G: Fn(usize, S::Scalar, &S) -> S::Scalar,
    A: Fn(usize, S::Scalar, &mut S) -> Flow,
{
    fn count(&self) -> usize {
        self.earlier.count() + self.crossings.len()
    }
    fn crossing(&self, index: usize) -> Crossing {
        let own = index.checked_sub(self.earlier.count());
        own.map_or_else(|| self.earlier.crossing(index), |own| self.crossings[own])
    }
    fn condition(&self, index: usize, t: S::Scalar, u: &S) -> S::Scalar {
        let own = index.checked_sub(self.earlier.count());
        own.map_or_else(|| self.earlier.condition(index, t, u), |own| (self.condition)(own, t, u))
    }
    fn rate(&self, index: usize, t: f64, u: &S, slope: &S) -> Option<f64> {
        (index < self.earlier.count()).then(|| self.earlier.rate(index, t, u, slope))?
    }
    fn condition_on_symbols(&self, index: usize, at: Point<'_, Symbol>) -> Option<Symbol> {
        (index < self.earlier.count()).then(|| self.earlier.condition_on_symbols(index, at))?
    }
    fn condition_on_sweeps(&self, index: usize, at: Point<'_, Swept>) -> Option<Swept> {
        (index < self.earlier.count()).then(|| self.earlier.condition_on_sweeps(index, at))?
    }
    fn act(&self, index: usize, t: S::Scalar, u: &mut S) -> Flow {
        match index.checked_sub(self.earlier.count()) {
            Some(own) => (self.action)(own, t, u),
            None => self.earlier.act(index, t, u),
        }
    }
    fn actions(&self) -> usize {
        self.earlier.actions()
    }
    fn action_time(&self, index: usize) -> S::Scalar {
        self.earlier.action_time(index)
    }
    fn run_action(&self, index: usize, u: &mut S) -> Result<(), Error> {
        self.earlier.run_action(index, u)
    }
}
