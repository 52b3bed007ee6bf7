//! The result of a Runge-Kutta solve.

use super::polynomial::evaluate;
use crate::number::{Scalar, pages};
use crate::problem::{Error, Event, Save, State, Stats, Task, TimeOf, from_values};
use crate::stepping::{Conversions, Kept, Place, Step, Trajectory, locate};

/// A solution at the saved times and, with [`Save::Steps`], between them.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(
    feature = "serde",
    serde(
        bound = "S: crate::problem::Stored, S::Scalar: crate::problem::Stored, TimeOf<S>: crate::problem::Stored"
    )
)]
pub struct Solution<S: State> {
    end: (TimeOf<S>, S),
    /// Boxed, and absent if it would be empty, so that an ensemble of end values stays small.
    saved: Option<Box<Saved<S>>>,
    stats: Stats,
}

type Saved<S> = (Recording<S>, Vec<Event<S>>);

/// What has been saved so far.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(
    feature = "serde",
    serde(
        bound = "S: crate::problem::Stored, S::Scalar: crate::problem::Stored, TimeOf<S>: crate::problem::Stored"
    )
)]
pub struct Recording<S: State> {
    kept: Kept,
    /// Whether there is output between the steps.
    dense: bool,
    /// Whether the steps come through `mark`, and not through `record`.
    pub marks: bool,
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
        Self {
            kept,
            marks: false,
            dense: matches!(save, Save::Steps),
            times,
            states,
            pieces: Vec::new(),
            rows: Vec::new(),
        }
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        let state = self.states.first().map_or(0, |state| size_of::<S>() + size_of_val(state.components()));
        size_of_val(&self.rows[..])
            + if self.kept == Kept::Steps { self.times.len() * (state + 24) } else { 0 }
    }

    #[inline]
    pub fn mark(&mut self, t: f64, state: &S) {
        self.times.push(Scalar::constant(t));
        self.states.push(state.clone());
    }

    #[inline]
    pub fn record(&mut self, step: Step, saves: &[f64], start: &S, interpolant: &[S::Scalar]) {
        if self.kept == Kept::Steps && !self.marks {
            self.mark(step.t, start);
        }
        if self.dense {
            if self.pieces.is_empty() {
                self.pieces.reserve(32);
            }
            if self.rows.spare_capacity_mut().len() < interpolant.len() {
                let more = (32 * interpolant.len()).min(1 << 16).max(interpolant.len()).max(self.rows.len());
                pages::grow(&mut self.rows, more);
            }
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
        let saved = (self.kept != Kept::End || !events.is_empty())
            .then(|| Box::new((std::mem::replace(self, Self::new(&Save::End)), events)));
        Solution { end: (Scalar::constant(t), end), saved, stats }
    }
}

impl<S: State> Solution<S> {
    pub(super) const CONVERSIONS: Conversions<S, Self> =
        Conversions { path: |this| this, result: Self::of_rows };

    #[inline]
    pub(super) fn of_end(t: f64, end: S, stats: Stats) -> Self {
        Self { end: (Scalar::constant(t), end), saved: None, stats }
    }

    #[inline]
    fn of_rows(task: Task<S>, [rows, pieces]: [&[f64]; 2], stats: Stats) -> Self {
        let (d, t) = (task.start.components().len(), task.options.span.1);
        let mut states = rows.chunks_exact(d).map(|row| from_values(task.start, row));
        let end = states.next_back().expect("the end is the last row");
        if *task.save() == Save::End {
            return Self::of_end(t, end, stats);
        }
        let mut recording = Recording::new(task.save());
        task.save().times().iter().zip(states).for_each(|(&t, state)| recording.mark(t, &state));
        for piece in pieces.chunks((pieces.len() / stats.steps).max(1)) {
            recording.mark(piece[0], &from_values(task.start, &piece[2..]));
            recording.rows.extend(piece[2 + d..].iter().map(|&x| S::Scalar::constant(x)));
            recording.pieces.push((piece[1], recording.rows.len()));
        }
        recording.finish(t, &[], end, Vec::new(), stats)
    }

    /// What was saved, unless that is the end alone.
    #[inline]
    fn recording(&self) -> Option<&Recording<S>> {
        self.saved.as_ref().map(|saved| &saved.0).filter(|recording| recording.kept != Kept::End)
    }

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
        self.recording().map_or(std::slice::from_ref(&self.end.0), |recording| &recording.times)
    }

    /// The states at [`times`](Self::times). Where an event changed the state, it is the one after.
    pub fn states(&self) -> &[S] {
        self.recording().map_or(std::slice::from_ref(&self.end.1), |recording| &recording.states)
    }

    /// The state at `t`.
    ///
    /// # Errors
    /// If `t` lies outside the solution, or was not saved and there is no dense output.
    #[inline]
    pub fn at(&self, t: TimeOf<S>) -> Result<S, Error> {
        let (pieces, rows) =
            self.recording().map_or((&[][..], &[][..]), |saved| (&saved.pieces, &saved.rows));
        let dense = self.recording().is_some_and(|saved| saved.dense);
        Ok(match locate(self.times(), self.end.0, t, dense)? {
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
        self.saved.as_ref().map_or(&[], |saved| &saved.1)
    }

    /// The work done.
    pub fn stats(&self) -> Stats {
        self.stats
    }
}

impl<S: State> Trajectory for Solution<S> {
    type State = S;

    fn times(&self) -> &[TimeOf<S>] {
        self.times()
    }

    fn stats(&self) -> Stats {
        self.stats
    }

    fn last_time(&self) -> Option<TimeOf<S>> {
        Some(self.end.0)
    }

    fn state_at(&self, t: TimeOf<S>) -> Result<S, Error> {
        self.at(t)
    }
}
