//! Carries a solve over a jump of the field at an event's threshold.
//!
//! Step control creeps up to a jump, and passes once a step over it is short enough. A large jump needs a step
//! that time or the state cannot resolve. The threshold is then within rounding, so the state is put across it.

use super::delay::{condition_along, slope_at};
use crate::number::Time;
use crate::problem::{Error, Field, State, System, TimeOf, copy, rounding};

/// A rejection that leaves a step below this share of the span may be at such a jump.
pub const SUSPECT: f64 = 1e-6;

/// The roundings of time or of the condition that a hop covers. Nearer, an interpolant's own rounding would
/// cross the threshold back and forth.
const CLEARANCE: f64 = 32.0;

pub struct Hop<S> {
    pub t: f64,
    /// The time that the solution takes to get clear of the threshold. Negative when time runs backward.
    pub lead: f64,
    /// The slope on the near side.
    pub slope: S,
}

impl<S: State> Hop<S> {
    /// Moves `u` across a threshold that it is within rounding of, if there is one. `h` is the next step.
    pub fn over<F: Field<S>>(
        system: &mut System<F, S>,
        (t, h): (f64, f64),
        u: &mut S,
    ) -> Result<Option<Self>, Error> {
        let (events, slope, mut moved) = (system.task.events, slope_at(system, t, u)?, u.clone());
        for index in 0..events.count() {
            let mut condition =
                |lead: f64| condition_along(events, index, (t, lead), (u, &slope), &mut moved);
            let (here, mut lead) = (condition(0.0), rounding(t, h, TimeOf::<S>::EPSILON).copysign(h));
            while lead != 0.0 && lead.abs() < 8.0 * h.abs() && condition(lead) == here {
                lead *= 2.0;
            }
            lead *= CLEARANCE;
            if condition(-lead) * condition(lead) < 0.0 {
                copy(u, &moved);
                return Ok(Some(Self { t, lead, slope }));
            }
        }
        Ok(None)
    }

    /// Whether `t` is the same time, as far as the threshold can tell.
    pub fn is_at(&self, t: f64) -> bool {
        (t - self.t).abs() <= 2.0 * self.lead.abs()
    }
}
