//! Runs the actions that are listed by time.

use super::saltation::delayed;
use crate::number::Scalar;
use crate::problem::{Error, State, System, Task, TimeOf, check_changed};
use crate::stepping::schedule::{lies_in, representable, sort_by_time};

/// The actions inside the span, in the order of the solve and then of their list.
pub struct Agenda {
    /// The time and the index of each.
    entries: Vec<(f64, usize)>,
    done: usize,
}

impl Agenda {
    pub fn new<S: State>(Task { events, options, .. }: Task<S>) -> Self {
        let time = |index| representable::<TimeOf<S>>(events.action_time(index).value());
        let mut entries: Vec<_> = (0..events.actions()).map(|index| (time(index), index)).collect();
        entries.retain(|&(t, _)| lies_in::<TimeOf<S>>(options, t));
        sort_by_time(&mut entries, options.direction());
        Self { entries, done: 0 }
    }

    pub fn times(&self) -> impl Iterator<Item = f64> {
        self.entries.iter().map(|&(t, _)| t)
    }

    /// The indices of those that have not been run, up to the time `passed`.
    pub fn ahead(&self, passed: f64, direction: f64) -> Vec<usize> {
        let due = self.entries[self.done..].iter().take_while(|(t, _)| (t - passed) * direction <= 0.0);
        due.map(|&(_, index)| index).collect()
    }

    /// Takes the indices of those up to the time `passed`.
    pub fn due(&mut self, passed: f64, direction: f64) -> impl Iterator<Item = usize> {
        let first = self.done;
        self.done +=
            self.entries[first..].iter().take_while(|(t, _)| (t - passed) * direction <= 0.0).count();
        self.entries[first..self.done].iter().map(|&(_, index)| index)
    }

    /// Runs them on the state `u` at the time `t`. Returns whether there were any.
    pub fn run<S: State>(
        &mut self,
        system: &mut System<S>,
        (t, passed): (f64, f64),
        u: &mut S,
    ) -> Result<bool, Error> {
        let (events, size, mut any) = (system.task.events, u.components().len(), false);
        for index in self.due(passed, system.task.options.direction()) {
            let time = events.action_time(index);
            let act = |u: &mut S| {
                events.run_action(index, u)?;
                check_changed(("action", index), size, u.components())
            };
            delayed(system, (t, time - Scalar::constant(time.value())), u, act, |()| true)?;
            any = true;
        }
        Ok(any)
    }
}
