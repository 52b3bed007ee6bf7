//! The result of a Runge-Kutta solve.

use super::interpolant::evaluate;
use crate::number::Scalar;
use crate::problem::{Error, Event, Save, State, Stats, TimeOf};
use crate::stepping::{Kept, Place, Step, Trajectory, locate};
use std::mem::take;

/// A solution at the saved times and, with [`Save::Steps`], between them.
#[derive(Clone, Debug)]
pub struct Solution<S: State> {
    end: (TimeOf<S>, S),
    saved: Recording<S>,
    events: Vec<Event<S>>,
    stats: Stats,
}

/// What has been saved so far.
#[derive(Clone, Debug)]
pub struct Recording<S: State> {
    kept: Kept,
    times: Vec<TimeOf<S>>,
    states: Vec<S>,
    /// For each step, its size and where its interpolant ends in `rows`.
    pieces: Vec<(f64, usize)>,
    rows: Vec<S::Scalar>,
}

impl<S: State> Recording<S> {
    #[inline]
    pub fn new(save: &Save) -> Self {
        let kept = Kept::of(save);
        let count = if kept == Kept::Steps { 32 } else { save.times().len() };
        let (times, states) = (Vec::with_capacity(count), Vec::with_capacity(count));
        Self { kept, times, states, pieces: Vec::new(), rows: Vec::new() }
    }

    #[inline]
    pub fn record(&mut self, step: Step, saves: &[f64], start: &S, interpolant: &[S::Scalar]) {
        if self.kept == Kept::Steps {
            if self.pieces.is_empty() {
                self.pieces.reserve(32);
                self.rows.reserve((32 * interpolant.len()).min(1 << 16));
            }
            self.times.push(Scalar::constant(step.t));
            self.states.push(start.clone());
            self.rows.extend_from_slice(interpolant);
            self.pieces.push((step.h, self.rows.len()));
        }
        for &t in saves {
            let mut state = start.clone();
            if step.fraction(t) > 0.0 {
                evaluate(interpolant, start, step.fraction(t), &mut state);
            }
            self.times.push(Scalar::constant(t));
            self.states.push(state);
        }
    }

    #[inline]
    pub fn finish(
        &mut self,
        t: f64,
        saves: &[f64],
        end: S,
        events: Vec<Event<S>>,
        stats: Stats,
    ) -> Solution<S> {
        for &t in if self.kept == Kept::Steps { std::slice::from_ref(&t) } else { saves } {
            self.times.push(Scalar::constant(t));
            self.states.push(end.clone());
        }
        let Self { kept, times, states, pieces, rows } = self;
        let saved = Self {
            kept: *kept,
            times: take(times),
            states: take(states),
            pieces: take(pieces),
            rows: take(rows),
        };
        Solution { end: (Scalar::constant(t), end), saved, events, stats }
    }
}

impl<S: State> Solution<S> {
    /// The state where the solve ended, whatever was saved.
    pub fn end(&self) -> &S {
        &self.end.1
    }

    /// The time at which the solve ended: the end of the span, unless an event or a failure came first.
    pub fn end_time(&self) -> TimeOf<S> {
        self.end.0
    }

    /// The saved times.
    pub fn times(&self) -> &[TimeOf<S>] {
        if self.saved.kept == Kept::End { std::slice::from_ref(&self.end.0) } else { &self.saved.times }
    }

    /// The states at [`times`](Self::times). Where an event changed the state, it is the one after.
    pub fn states(&self) -> &[S] {
        if self.saved.kept == Kept::End { std::slice::from_ref(&self.end.1) } else { &self.saved.states }
    }

    /// The state at `t`.
    ///
    /// # Errors
    /// If `t` lies outside the solution, or was not saved and there is no dense output.
    #[inline]
    pub fn at(&self, t: TimeOf<S>) -> Result<S, Error> {
        let Recording { kept, pieces, rows, .. } = &self.saved;
        Ok(match locate(self.times(), self.end.0, t, *kept == Kept::Steps)? {
            Place::End => self.end.1.clone(),
            Place::Saved(index) => self.states()[index].clone(),
            Place::After(index) => {
                let (start, (h, end)) = (&self.states()[index], pieces[index]);
                let first = index.checked_sub(1).map_or(0, |before| pieces[before].1);
                let mut state = start.clone();
                evaluate(&rows[first..end], start, (t.value() - self.times()[index].value()) / h, &mut state);
                state
            }
        })
    }

    /// The events that fired, in order.
    pub fn events(&self) -> &[Event<S>] {
        &self.events
    }

    /// The work done.
    pub fn stats(&self) -> Stats {
        self.stats
    }
}

impl<S: State> Trajectory for Solution<S> {
    type State = S;

    fn state_at(&self, t: TimeOf<S>) -> Result<S, Error> {
        self.at(t)
    }
}
