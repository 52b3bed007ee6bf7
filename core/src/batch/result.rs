//! The result of a batch.

use super::rounds::Outcomes;
use crate::problem::{Error, Failure};

/// The states of all members of a [`Batch`](super::Batch), in one flat array.
#[derive(Debug)]
pub struct BatchSolution {
    pub(super) times: Vec<f64>,

    pub(super) components: usize,
    pub(super) states: Vec<f64>,
    pub(super) stds: Vec<f64>,
    pub(super) outcomes: Outcomes,
}

impl BatchSolution {
    /// The number of members.
    pub fn members(&self) -> usize {
        self.states.len() / (self.components * self.times.len())
    }

    /// The saved times: those of [`Save::At`](crate::Save::At), or else the end of the span.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// By member, then time, then component. A member has NaN at the times that it did not reach.
    pub fn states(&self) -> &[f64] {
        &self.states
    }

    /// A filter's deviations, laid out as the states are.
    pub fn stds(&self) -> Option<&[f64]> {
        (!self.stds.is_empty()).then_some(&self.stds)
    }

    /// The states and a filter's deviations, which are otherwise empty, without a copy.
    pub fn into_arrays(self) -> (Vec<f64>, Vec<f64>) {
        (self.states, self.stds)
    }

    /// One member's state at each saved time.
    ///
    /// # Panics
    /// If there is no such member.
    pub fn member(&self, member: usize) -> Vec<&[f64]> {
        let size = self.components * self.times.len();
        self.states[member * size..][..size].chunks(self.components).collect()
    }

    /// `None` if a member got to the end, or else the time and the state at which an event stopped it.
    ///
    /// # Errors
    /// Why the member failed.
    pub fn status(&self, member: usize) -> Result<Option<(f64, &[f64])>, &Error> {
        let Outcomes { failures, stopped, .. } = &self.outcomes;
        if let Ok(place) = failures.binary_search_by_key(&member, |failure| failure.0) {
            return Err(&failures[place].1);
        }
        let stop = stopped.binary_search_by_key(&member, |stop| stop.0).map(|place| &stopped[place].1);
        Ok(stop.ok().map(|(t, state)| (*t, &state[..])))
    }

    /// Each member that failed, and why.
    pub fn failures(&self) -> &[(usize, Error)] {
        &self.outcomes.failures
    }

    /// How many members were solved alone, and not on lanes or the GPU.
    pub fn solved_alone(&self) -> usize {
        self.outcomes.alone
    }
}

/// `result`, which is a failure's partial one if a member failed. `first` is that member and its cause.
pub fn concluded<O>(result: O, first: Option<Error>) -> Result<O, Failure<O>> {
    match first {
        None => Ok(result),
        Some(error) => Err(Failure::new(error, result)),
    }
}

/// Says that so many of `count` members failed, of which this is the first.
pub fn failed(failures: usize, count: usize, (member, error): &(usize, Error)) -> Error {
    Error::new(error.kind(), format!("{failures} of {count} members failed; member {member}: {error}"))
}
