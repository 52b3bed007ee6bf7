//! How the time of a discontinuity moves with the solution, and what that does to the derivatives beyond it.

use super::curve::shift;
use crate::number::difference::{RUNG, Stencil, settled, slopes};
use crate::number::simd::Portable;
use crate::number::{Allowance, Linear, Real, Scalar, Time};
use crate::problem::{Error, ErrorKind, State, System, TimeOf, copy, rounding};
use crate::stepping::schedule::representable;

/// A condition along the tangent of a solution that is about to cross it at `(t, u)`.
pub struct Crossing<'c, S: State> {
    pub condition: &'c mut dyn FnMut(f64, &S) -> S::Scalar,
    pub t: f64,
    pub u: &'c S,
    pub slope: &'c S,
    /// A time over which the solution changes little.
    pub scale: f64,
    /// The least and the greatest time at which the condition may be asked for.
    pub span: (f64, f64),
}

/// A time over which the solution at `t` changes little, given a recent step. Steps shrink at a discontinuity, until
/// a share of one would be rounding.
#[inline]
pub fn time_scale<S: State>(system: &System<S>, t: f64, h: f64) -> f64 {
    h.abs().max((t - system.task.options.span.0).abs() / (system.stats.steps + 1) as f64)
}

impl<S: State> Crossing<'_, S> {
    /// The condition after about the time `lead`, and the time that it really is after.
    pub fn after(&mut self, lead: f64) -> (S::Scalar, f64) {
        let lead = representable::<TimeOf<S>>((self.t + lead).clamp(self.span.0, self.span.1)) - self.t;
        let mut moved = self.u.clone();
        for (x, slope) in moved.components_mut().iter_mut().zip(self.slope.components()) {
            *x = *x + Scalar::constant(lead * slope.value());
        }
        ((self.condition)(self.t + lead, &moved), lead)
    }

    /// The condition's rate of change after the time `lead`, by a difference over `step`.
    fn rate(&mut self, lead: f64, step: f64) -> f64 {
        let ((base, lead), mut rate) = (self.after(lead), [0.0]);
        let mut along = |offset: f64, out: &mut [f64]| {
            let (value, reached) = self.after(lead + offset);
            out[0] = value.value();
            Ok::<_, std::convert::Infallible>(reached - lead)
        };
        let Ok(()) = slopes((Stencil::CENTRAL, step), &[base.value()], &mut along, [&mut rate, &mut [0.0]]);
        rate[0]
    }

    /// The time until the crossing, to first order, unless the condition has no rate there. That may be `known`.
    pub fn time_left(&mut self, known: Option<f64>) -> Option<S::Scalar> {
        let rate = known.or_else(|| {
            let epsilon = TimeOf::<S>::EPSILON;
            let step = (epsilon.cbrt() * self.scale).max(rounding(self.t, self.t, epsilon));
            let ladder = [-1, 0, 1, 2, 3, 4, 5].map(|rung| self.rate(0.0, step * RUNG.powi(rung)));
            let best = settled(&ladder, 2, 0.0);
            (ladder.iter().filter(|&rate| (rate / best - 1.0).abs() < 1e-2).count() > 1).then_some(best)
        });
        Some(self.after(0.0).0.times(-rate?.recip())).filter(|time| time.finite())
    }

    /// The derivatives of the time of the crossing, with a value of zero.
    pub fn delay(&mut self, known_rate: Option<f64>) -> Result<S::Scalar, Error> {
        let moving_part = |x: S::Scalar| x - Scalar::constant(x.value());
        if let Some(time) = self.time_left(known_rate) {
            return Ok(moving_part(time));
        }
        // At a multiple root both the rate and the derivatives vanish, and their ratio is that to either side.
        let lead = TimeOf::<S>::EPSILON.sqrt().sqrt() * self.scale;
        let sides = [-lead, lead].map(|lead| (moving_part(self.after(lead).0), self.rate(lead, 1e-3 * lead)));
        let [before, after] = sides.map(|(change, rate)| change.times(-rate.recip()));
        if (before - after).squared_error(Portable, before, after, Allowance::given(1e-9 * self.scale, 0.01))
            <= 1.0
        {
            return Ok((before + after).times(0.5));
        }
        // A flag that reads only the time has nothing to move it.
        let (mut moved, zero) = (self.u.clone(), S::Scalar::constant(0.0));
        let [early, late] = [-lead, lead].map(|lead| {
            copy(&mut moved, self.u);
            shift(&mut moved, self.slope, Scalar::constant(lead));
            (self.condition)(self.t, &moved).value()
        });
        if early == late && sides.iter().all(|(change, _)| change.same(zero)) {
            return Ok(zero);
        }
        Err(Error::new(
            ErrorKind::NotFinite,
            "the time of a crossing has no derivative, since the solution only grazes the threshold or the condition \
             jumps; write the condition as a signed distance",
        ))
    }
}

/// Runs `action` on the state at the time `t + delay`, and moves the result back to `t`.
pub fn delayed<S: State, R>(
    system: &mut System<S>,
    (t, delay): (f64, S::Scalar),
    u: &mut S,
    action: impl FnOnce(&mut S) -> Result<R, Error>,
    goes_on: impl FnOnce(&R) -> bool,
) -> Result<R, Error> {
    if delay.same(Scalar::constant(0.0)) {
        return action(u);
    }
    shift(u, &system.slope(t, u)?, delay);
    let result = action(u)?;
    if goes_on(&result) {
        shift(u, &system.slope(t, u)?, -delay);
    }
    Ok(result)
}
