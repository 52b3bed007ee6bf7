//! A problem's events and actions, as one member of a batch has them.

use crate::graph::{Point, Symbol};
use crate::number::{Scalar, Swept};
use crate::problem::{Conditions, Crossing, Error, Flow, State};

/// The times of a batch's own actions, and what they do given the member's number, their index, the time and the state.
pub type OwnActions<'a, S> = (&'a [f64], &'a (dyn Fn(usize, usize, f64, &mut S) + Sync));

pub struct MemberEvents<'m, S, E> {
    pub shared: &'m E,
    pub own: Option<OwnActions<'m, S>>,
    pub member: usize,
    /// Unless they are the problem's.
    pub params: Option<&'m [f64]>,
}

impl<S: State<Scalar = f64>, E: Conditions<S>> Conditions<S> for MemberEvents<'_, S, E> {
    fn count(&self) -> usize {
        self.shared.count()
    }

    fn crossing(&self, index: usize) -> Crossing {
        self.shared.crossing(index)
    }

    /// A quantity keeps the problem's parameters for itself, and takes others only as symbols.
    fn condition(&self, index: usize, t: f64, u: &S) -> f64 {
        let with_params = |params: &[f64]| {
            let [u, p] =
                [u.components(), params].map(|x| x.iter().copied().map(Symbol::constant).collect::<Vec<_>>());
            self.shared.condition_on_symbols(index, Point { t: Symbol::constant(t), u: &u, p: &p })
        };
        self.params.and_then(with_params).map_or_else(|| self.shared.condition(index, t, u), Symbol::value)
    }

    fn condition_on_sweeps(&self, index: usize, at: Point<'_, Swept>) -> Option<Swept> {
        self.shared.condition_on_sweeps(index, at)
    }

    fn act(&self, index: usize, t: f64, u: &mut S) -> Flow {
        self.shared.act(index, t, u)
    }

    fn actions(&self) -> usize {
        self.shared.actions() + self.own.map_or(0, |(times, _)| times.len())
    }

    fn action_time(&self, index: usize) -> f64 {
        let own = self.own.zip(index.checked_sub(self.shared.actions()));
        own.map_or_else(|| self.shared.action_time(index), |((times, _), own)| times[own])
    }

    fn run_action(&self, index: usize, u: &mut S) -> Result<(), Error> {
        let Some(((times, action), own)) = self.own.zip(index.checked_sub(self.shared.actions())) else {
            return self.shared.run_action(index, u);
        };
        action(self.member, own, times[own], u);
        Ok(())
    }
}
