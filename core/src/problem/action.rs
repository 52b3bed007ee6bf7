//! Changes of the state at listed times.

use super::{Conditions, Crossing, Error, Flow, State};
use crate::graph::{Point, Symbol};
use crate::number::{Dual, Real, Swept};

/// The time of an action on a state of `T`s: a plain number, or a [`Dual`] that carries derivatives.
pub trait ActionTime<T>: Copy {
    #[doc(hidden)]
    fn into_time(self) -> T;
}

impl<T: Real> ActionTime<T> for f64 {
    fn into_time(self) -> T {
        T::constant(self)
    }
}

impl ActionTime<f32> for f32 {
    fn into_time(self) -> f32 {
        self
    }
}

impl<const N: usize> ActionTime<Dual<N>> for Dual<N> {
    fn into_time(self) -> Self {
        self
    }
}

/// The events and actions `earlier`, and one more list of actions.
#[derive(Clone)]
pub struct AndActions<E, T, A> {
    pub(super) earlier: E,
    pub(super) times: Vec<T>,
    pub(super) action: A,
}

impl<S: State, E: Conditions<S>, A: Fn(usize, S::Scalar, &mut S)> Conditions<S>
    for AndActions<E, S::Scalar, A>
{
    fn count(&self) -> usize {
        self.earlier.count()
    }
    fn crossing(&self, index: usize) -> Crossing {
        self.earlier.crossing(index)
    }
    fn condition(&self, index: usize, t: S::Scalar, u: &S) -> S::Scalar {
        self.earlier.condition(index, t, u)
    }
    fn rate(&self, index: usize, t: f64, u: &S, slope: &S) -> Option<f64> {
        self.earlier.rate(index, t, u, slope)
    }
    fn condition_on_symbols(&self, index: usize, at: Point<'_, Symbol>) -> Option<Symbol> {
        self.earlier.condition_on_symbols(index, at)
    }
    fn condition_on_sweeps(&self, index: usize, at: Point<'_, Swept>) -> Option<Swept> {
        self.earlier.condition_on_sweeps(index, at)
    }
    fn act(&self, index: usize, t: S::Scalar, u: &mut S) -> Flow {
        self.earlier.act(index, t, u)
    }
    fn actions(&self) -> usize {
        self.earlier.actions() + self.times.len()
    }
    fn action_time(&self, index: usize) -> S::Scalar {
        index
            .checked_sub(self.earlier.actions())
            .map_or_else(|| self.earlier.action_time(index), |own| self.times[own])
    }
    fn run_action(&self, index: usize, u: &mut S) -> Result<(), Error> {
        let Some(own) = index.checked_sub(self.earlier.actions()) else {
            return self.earlier.run_action(index, u);
        };
        (self.action)(own, self.times[own], u);
        Ok(())
    }
}
