//! The size of the first adaptive step.

use super::{Tuning, rough_power};
use crate::number::{Linear, Scalar, Time};
use crate::problem::{Error, Field, State, System, TimeOf, rounding};

fn largest(values: impl Iterator<Item = impl Scalar>) -> f64 {
    values.fold(0.0, |largest, x| if x.value().abs() > largest { x.value().abs() } else { largest })
}

/// Estimates the rate at which the solution changes from the state, its slope and one small Euler step.
/// Every quantity is a ratio, so the result scales with time and with the state. `scratch` is a state and
/// a slope.
#[inline]
pub fn first_step<F: Field<S>, S: State>(
    system: &mut System<F, S>,
    tuning: &Tuning,
    (t, reach): (f64, f64),
    (u, slope): (&S, &S),
    scratch: (&mut S, &mut S),
) -> Result<f64, Error> {
    let length = (reach - t).abs();
    let least = 32.0 * rounding(t, t, TimeOf::<S>::EPSILON);
    let atol = system.tolerance.atol;
    let (size, speed) =
        (largest(u.components().iter().copied()), largest(slope.components().iter().copied()));
    let mut rate = if size > atol { speed / size } else { 0.0 };

    let probe = (1e-3 / rate.max(1.0 / length)).max(least).min(length);
    let signed = probe.copysign(reach - t);
    for ((moved, &u), &slope) in
        scratch.0.components_mut().iter_mut().zip(u.components()).zip(slope.components())
    {
        *moved = slope.times_plus::<false>(signed, u);
    }
    system.eval(t + signed, scratch.0, scratch.1)?;
    // Under a mass matrix the field is not the slope, and a cautious guess will do.
    let bend = match system.task.options.mass {
        None => largest(scratch.1.components().iter().zip(slope.components()).map(|(&a, &b)| a - b)) / probe,
        Some(_) => 1e3 * speed * rate,
    };
    if bend > 0.0 {
        rate = rate.max(bend / (speed + (bend * size.max(atol)).sqrt()));
    }
    if !(rate > 0.0 && rate.is_finite()) {
        // Nothing shows how fast the solution will change, so creep up on it.
        return Ok((1e-6 * length).max(least));
    }
    rate = rate.max(4.0 / length);
    let relative = system.tolerance.rtol + atol / size.max(speed / rate).max(atol);
    Ok((rough_power(relative.min(0.1), 1.0 / tuning.order) / rate).max(least))
}
