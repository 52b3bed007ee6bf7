//! How the time of an event moves with the solution, and what that does to the state after it.

use super::schedule::representable;
use super::{Scheme, Step};
use crate::number::difference::{RUNG, Stencil, settled, slopes};
use crate::number::simd::Portable;
use crate::number::{Linear, Scalar, Time};
use crate::problem::{Conditions, Error, State, System, TimeOf, copy, rounding, zeros_like};

/// The time of an event, in the derivatives that the state carries.
pub struct Saltation<S: State> {
    /// Its value is zero.
    pub time: S::Scalar,
    /// A time, in the direction of the solve, over which the condition gets clear of its rounding.
    lead: f64,
    /// The state as the solution crosses.
    crossing: S,
}

impl<S: State> Saltation<S> {
    /// Finds the delay of event `index`, and moves the state `u` at its time `t` to the delayed time.
    ///
    /// The field may itself branch on the condition, and at the root it could take either branch. So slopes are
    /// taken a little to the side. The one before may be `known`.
    pub fn begin<'a, C: Scheme<'a, State = S>>(
        scheme: &mut C,
        step: Step,
        (index, t): (usize, f64),
        known: Option<&S>,
        u: &mut S,
    ) -> Result<Self, Error>
    where
        S: 'a,
    {
        let (task, steps) = (scheme.system().task, scheme.system().stats.steps);
        // Steps shrink around a jump, until a share of one would be rounding.
        let scale = step.h.abs().max((t - task.options.span.0).abs() / (steps + 1) as f64);
        let mut lead = (4.0 * rounding(t, scale, TimeOf::<S>::EPSILON)).max(f64::MIN_POSITIVE);
        let (earlier, mut moved) = (t - (1e-6 * scale).max(lead).copysign(step.h), u.clone());
        scheme.interpolate(step.fraction(earlier).max(0.0), &mut moved);
        let system = scheme.system();
        let approach =
            known.map_or_else(|| slope_across_stops(system, earlier, &moved), |slope| Ok(slope.clone()))?;

        let mut along =
            |lead: f64| condition_along(task.events, index, (t, lead), (u, &approach), &mut moved);
        while lead < 1e-4 * scale && !(along(-lead) * along(lead) < 0.0) {
            lead *= 4.0;
        }
        let lead = (4.0 * lead).copysign(step.h);
        along(-lead);
        let slope = if known.is_some() { approach } else { slope_across_stops(system, t - lead, &moved)? };
        let time = crossing_delay(system, index, (t, scale), u, &slope);
        let delay = Self { time: time - Scalar::constant(time.value()), lead, crossing: u.clone() };
        shift(u, &slope, delay.time);
        Ok(delay)
    }

    /// Moves the state `u` after the event back to the time `t`. Returns whether it then differs from the state
    /// before, as its derivatives do where the slope jumps.
    pub fn end(mut self, system: &mut System<S>, t: f64, u: &mut S) -> Result<bool, Error> {
        let mut after = u.clone();
        shift(&mut after, &slope_at(system, t, u)?, Scalar::constant(self.lead));
        shift(u, &slope_across_stops(system, t + self.lead, &after)?, -self.time);
        shift(&mut self.crossing, u, Scalar::constant(-1.0));
        Ok(system.tolerance.mean_square(Portable, self.crossing.components(), u.components(), u.components())
            > 1e-4)
    }
}

/// An event may lie on a stop, which otherwise keeps the field's time to one side.
fn slope_across_stops<S: State>(system: &mut System<S>, t: f64, u: &S) -> Result<S, Error> {
    let span = system.task.options.window();
    let window = std::mem::replace(&mut system.window, span);
    let slope = slope_at(system, t, u);
    system.window = window;
    slope
}

pub fn slope_at<S: State>(system: &mut System<S>, t: f64, u: &S) -> Result<S, Error> {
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

/// The condition of event `index` after the time `lead` along a `slope` from `(t, u)`, which leads to `moved`.
pub fn condition_along<S: State>(
    events: &dyn Conditions<S>,
    index: usize,
    (t, lead): (f64, f64),
    (u, slope): (&S, &S),
    moved: &mut S,
) -> f64 {
    copy(moved, u);
    shift(moved, slope, Scalar::constant(lead));
    events.condition(index, Scalar::constant(t + lead), moved).value()
}

/// The time until a solution through `(t, u)` crosses an event's condition, to first order. `h` is a time
/// over which it changes little.
pub fn crossing_delay<S: State>(
    system: &System<S>,
    index: usize,
    (t, h): (f64, f64),
    u: &S,
    slope: &S,
) -> S::Scalar {
    let (events, epsilon) = (system.task.events, TimeOf::<S>::EPSILON);
    let mut moved = u.clone();
    let (offset, (least, most)) =
        ((epsilon.cbrt() * h.abs()).max(rounding(t, t, epsilon)), system.task.options.window());
    let base = [events.condition(index, Scalar::constant(t), u).value()];
    let mut along = |offset: f64, condition: &mut [f64]| {
        let lead = representable::<TimeOf<S>>((t + offset).clamp(least, most)) - t;
        condition[0] = condition_along(events, index, (t, lead), (u, slope), &mut moved);
        Ok::<_, std::convert::Infallible>(lead)
    };
    let rates = [-1, 0, 1, 2, 3, 4, 5].map(|rung| {
        let mut rate = [0.0];
        let Ok(()) =
            slopes((Stencil::CENTRAL, offset * RUNG.powi(rung)), &base, &mut along, [&mut rate, &mut [0.0]]);
        rate[0]
    });
    events.condition(index, Scalar::constant(t), u).times(-1.0 / settled(&rates, 2, 0.0))
}
