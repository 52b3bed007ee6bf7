//! Events, as a problem declares them and a solution reports them.

use super::State;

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

/// The events of a problem.
pub trait Events<S: State>: Conditions<S> {}

impl<S: State, E: Conditions<S>> Events<S> for E {}

/// Events as solvers see them.
pub trait Conditions<S: State> {
    fn count(&self) -> usize;
    fn crossing(&self, index: usize) -> Crossing;
    fn condition(&self, index: usize, t: S::Scalar, u: &S) -> S::Scalar;
    fn act(&self, index: usize, t: S::Scalar, u: &mut S) -> Flow;
}

/// No index is valid, so only `count` is ever called.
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
    G: Fn(S::Scalar, &S) -> S::Scalar,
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
            (self.condition)(t, u)
        }
    }
    fn act(&self, index: usize, t: S::Scalar, u: &mut S) -> Flow {
        if index < self.earlier.count() { self.earlier.act(index, t, u) } else { (self.action)(t, u) }
    }
}
