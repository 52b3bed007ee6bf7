//! Jumps of the field at an event's threshold.
//!
//! Step control creeps up to a jump, and passes once a step over it is short enough. A large jump needs a step
//! that time or the state cannot resolve. The threshold is then within rounding, so the state is put across it.

use super::delay::{condition_along, slope_at};
use super::{Scheme, Step};
use crate::number::Time;
use crate::number::slices::add_scaled;
use crate::problem::{Error, Field, State, System, TimeOf, copy, rounding, zeros_like};

/// A rejection that leaves a step below this share of the span may be at such a jump.
pub const SUSPECT: f64 = 1e-6;

/// The roundings of time or of the condition that a hop covers. Nearer, an interpolant's own rounding would
/// cross the threshold back and forth.
const CLEARANCE: f64 = 32.0;

/// The squared error of a step across a jump at `t`, which its own estimate can understate a hundredfold. `u` is room.
pub fn error_of_jump<'a, C: Scheme<'a>>(
    scheme: &mut C,
    step: Step,
    t: f64,
    u: &mut C::State,
) -> Result<f64, Error> {
    const BESIDE: f64 = 1e-4;
    let (theta, system) = (step.fraction(t), scheme.system());
    if !system.adaptive
        || system.task.options.mass.is_some()
        || !(3.0 * BESIDE..1.0 - BESIDE).contains(&theta)
    {
        return Ok(0.0);
    }
    // A second difference, in which a smooth field cancels.
    let [mut slope, mut error] = [zeros_like(u), zeros_like(u)];
    for (offset, weight) in [(-3.0, 0.25), (-1.0, -0.5), (1.0, 0.25)] {
        let theta = theta + offset * BESIDE;
        scheme.interpolate(theta, u);
        scheme.system().eval(step.t + theta * step.h, u, &mut slope)?;
        add_scaled::<false, _>(error.components_mut(), weight * step.h, slope.components());
    }
    Ok(scheme.system().tolerance.mean_square::<false, _>(error.components(), u.components(), u.components()))
}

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
