//! How the time of an event moves with the solution, and what that does to the state after it.

use super::roots::Root;
use super::{Scheme, Step};
use crate::number::{Linear, Scalar, Time};
use crate::problem::{Error, Field, State, System, TimeOf, copy, rounding, zeros_like};

/// The time of an event, in the derivatives that the state carries.
pub struct Delay<S: State> {
    /// Its value is zero.
    pub time: S::Scalar,
    /// A time, in the direction of the solve, over which the condition gets clear of its rounding.
    lead: f64,
    /// The state as the solution crosses.
    crossing: S,
}

impl<S: State> Delay<S> {
    /// Finds the delay of event `index`, and moves the state `u` at its `root` to the delayed time.
    ///
    /// The field may itself branch on the condition, and at the root it could take either branch. So slopes are
    /// taken a little to the side.
    pub fn begin<'a, C: Scheme<'a, State = S>>(
        scheme: &mut C,
        step: Step,
        (index, root): (usize, Root),
        u: &mut S,
    ) -> Result<Self, Error>
    where
        S: 'a,
    {
        const GROWTH: f64 = 16.0;
        let (events, near_side) = (scheme.system().task.events, if root.rising { -1.0 } else { 1.0 });
        let (room, least) = ((root.t - step.t).abs(), rounding(root.t, step.h, TimeOf::<S>::EPSILON));
        let mut before = u.clone();
        let mut look = |lead: f64| {
            let t = root.t - lead.min(room).copysign(step.h);
            scheme.interpolate(step.fraction(t).max(0.0), &mut before);
            (t, events.condition(index, Scalar::constant(t), &before).value())
        };
        let mut lead = least.max(f64::MIN_POSITIVE);
        while lead < room && !(look(lead).1 * near_side > 0.0) {
            lead *= GROWTH;
        }
        let lead = (GROWTH * lead).min(room).max(least);
        let (t, system) = (look(lead).0, scheme.system());
        let slope = slope_at(system, t, &before)?;
        // Steps shrink around a jump, until differences over a share of one would be rounding.
        let mean_step = (root.t - system.task.options.span.0).abs() / (system.stats.steps + 1) as f64;
        let time = crossing_delay(system, index, (root.t, step.h.abs().max(mean_step)), u, &slope);
        let delay = Self {
            time: time - Scalar::constant(time.value()),
            lead: lead.copysign(step.h),
            crossing: u.clone(),
        };
        shift(u, &slope, delay.time);
        Ok(delay)
    }

    /// Moves the state `u` after the event back to the time `t`. Returns whether it then differs from the state
    /// before, as its derivatives do where the slope jumps.
    pub fn end<F: Field<S>>(mut self, system: &mut System<F, S>, t: f64, u: &mut S) -> Result<bool, Error> {
        let mut after = u.clone();
        shift(&mut after, &slope_at(system, t, u)?, Scalar::constant(self.lead));
        shift(u, &slope_at(system, t + self.lead, &after)?, -self.time);
        shift(&mut self.crossing, u, Scalar::constant(-1.0));
        Ok(system.tolerance.mean_square::<false, _>(
            self.crossing.components(),
            u.components(),
            u.components(),
        ) > 1e-4)
    }
}

fn slope_at<F: Field<S>, S: State>(system: &mut System<F, S>, t: f64, u: &S) -> Result<S, Error> {
    let mut slope = zeros_like(u);
    system.starting_slope(t, &mut u.clone(), &mut slope)?;
    Ok(slope)
}

/// Moves `u` along `slope` for the time `delay`.
pub fn shift<S: State>(u: &mut S, slope: &S, delay: S::Scalar) {
    for (u, &slope) in u.components_mut().iter_mut().zip(slope.components()) {
        *u = *u + slope * delay;
    }
}

/// The time until a solution through `(t, u)` crosses an event's condition, to first order. `h` is a time
/// over which it changes little.
pub fn crossing_delay<F: Field<S>, S: State>(
    system: &System<F, S>,
    index: usize,
    (t, h): (f64, f64),
    u: &S,
    slope: &S,
) -> S::Scalar {
    let (events, epsilon) = (system.task.events, TimeOf::<S>::EPSILON);
    let mut moved = u.clone();
    let offset = (epsilon.cbrt() * h.abs()).max(rounding(t, t, epsilon));
    let [before, after] = [-offset, offset].map(|offset| {
        let time = system.inside(t + offset).value();
        copy(&mut moved, u);
        shift(&mut moved, slope, Scalar::constant(time - t));
        (time, events.condition(index, Scalar::constant(time), &moved).value())
    });
    events.condition(index, Scalar::constant(t), u).times((before.0 - after.0) / (after.1 - before.1))
}
