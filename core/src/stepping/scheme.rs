//! What the time loop needs of a solver.

use super::Tuning;
use crate::number::simd::Simd;
use crate::problem::{Error, Event, State, System};

/// An accepted step.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub t: f64,
    /// Negative when time runs backward.
    pub h: f64,
    /// `t + h`, unless an event cut the step short.
    pub end: f64,
}

impl Step {
    #[inline]
    pub fn fraction(&self, t: f64) -> f64 {
        (t - self.t) / self.h
    }
}

/// A solver's state in a solve. A step is attempted, then looked at, and only then committed.
pub trait Scheme<'a> {
    type State: State + 'a;

    type Output;
    /// Whether fixed steps are so cheap that they need an inner loop without a watch, whose calls keep the state out of registers.
    const FIXED_APART: bool = false;
    /// Whether the loop may be given another inner level.
    const CHANGES_METHOD: bool = false;

    fn system(&mut self) -> &mut System<'a, Self::State>;

    fn tuning(&self) -> Tuning;

    /// The longest step that it can take from here, if there is one.
    #[inline(always)]
    fn longest_step(&self) -> Option<f64> {
        None
    }

    /// The fractions of a step at which it evaluates the field.
    fn nodes(&self) -> Vec<f64> {
        vec![1.0]
    }

    /// Reads the state at the current time.
    fn state(&mut self, out: &mut Self::State);

    /// Replaces the state at the current time. Unless the solve ends, `restart` follows.
    fn set_state(&mut self, t: f64, u: &Self::State);

    /// Starts afresh from `u`, to take a first step `h`. The field is smooth up to the time `reach`.
    fn restart(
        &mut self,
        t: f64,
        h: f64,
        reach: f64,
        u: &Self::State,
        slope: &Self::State,
    ) -> Result<(), Error>;

    /// Attempts a step, and returns the mean square of its error over the tolerance. On a fixed grid it
    /// returns 0, or NaN if the result is not finite.
    fn attempt(&mut self, simd: impl Simd, t: f64, h: f64, adaptive: bool) -> Result<f64, Error>;

    /// The state after the attempted step, to within the step's error.
    fn outcome(&mut self) -> (&System<'a, Self::State>, &Self::State);

    /// Prepares `interpolate` for the attempted step, and returns the interpolant's error as `attempt` does.
    fn build_interpolant(&mut self, t: f64, h: f64) -> Result<f64, Error>;

    /// The state at the fraction `theta` of the attempted step, exact at both ends.
    fn interpolate(&mut self, theta: f64, out: &mut Self::State);

    /// Ends the attempted step early, in the state `u`.
    fn cut(&mut self, step: Step, u: &Self::State);

    /// Whether `record` must see every step.
    fn records_every_step(&self) -> bool;

    /// Whether every step needs its interpolant: for `record`, or for its error.
    fn needs_interpolants(&self) -> bool;

    /// The memory that `record` has taken.
    fn stored_bytes(&self) -> usize;

    /// Keeps what is wanted of the attempted step. `saves` lie in it, before its end.
    fn record(&mut self, step: Step, saves: &[f64]);

    /// Keeps what is wanted of every step, which starts at `t`, if that needs no call of `record`.
    #[inline(always)]
    fn mark(&mut self, _t: f64) {}

    /// Moves to the end of the attempted step.
    fn commit(&mut self);

    /// The result, up to the current time `t`. `saves` equal `t`, to rounding.
    fn finish(&mut self, t: f64, saves: &[f64], events: Vec<Event<Self::State>>) -> Self::Output;
}
