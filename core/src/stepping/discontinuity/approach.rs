//! How steps close in on a discontinuity without any stage passing it.
//!
//! Each leg ends a little short of where the tangent meets it. That is Newton's method, so a few legs leave a gap
//! which is far below the tolerance, and the state is then put across.

use super::curve::{Bracket, Curve, Hop, distance, in_tolerances};
use super::jumps::field_at;
use crate::number::{Scalar, Time};
use crate::problem::{State, TimeOf, rounding};

/// The share of the distance that a leg leaves: at first, at the least and at the most.
const MARGINS: [f64; 3] = [0.25, 1e-4, 0.5];
/// The margin, over the error that the last prediction suggests for this one.
const SAFETY: f64 = 4.0;
/// A gap is negligible below this many tolerances: on adaptive steps, and on a fixed grid, whose order shows to rounding.
const NEGLIGIBLE: (f64, f64) = (1e-4, 1e-8);
/// It is also negligible within this many roundings of time.
pub const CLEARANCE: f64 = 32.0;

pub struct Approach<S> {
    /// The end of a step that seemed to pass the discontinuity. If the solve gets there, there was none.
    pub beyond: f64,
    /// Where that step started.
    overshot_from: f64,
    /// The first such step, by which jumps are judged.
    pub h: f64,
    /// The size of the last leg.
    pub leg: f64,
    /// Where the last tangent met it, and how far off that was.
    prediction: Option<(f64, f64)>,
    /// For where the tangent misses it, as when the solution starts on it at rest.
    pub along_the_step: Option<Hop<S>>,
}

impl<S: State> Approach<S> {
    pub fn new(t: f64, h: f64) -> Self {
        Self { beyond: t + h, overshot_from: t, h, leg: h, prediction: None, along_the_step: None }
    }

    /// Notes that the step `h` from `t` passed it too.
    pub fn overshot(&mut self, t: f64, h: f64) {
        (self.beyond, self.overshot_from, self.prediction) = (t + h, t, None);
    }

    /// Notes that a leg failed, so that the next keeps a wide margin.
    pub fn stumbled(&mut self) {
        self.prediction = None;
    }

    /// The length of the next leg from `t`, where the tangent meets the discontinuity after the time `gap`, if at all.
    pub fn next_leg(&mut self, t: f64, gap: Option<f64>) -> f64 {
        let left = self.beyond - t;
        let Some(gap) = gap else { return if t == self.overshot_from { 0.5 * left } else { left } };
        let [first, least, most] = MARGINS;
        let margin = self.prediction.replace((t + gap, gap)).map_or(first, |(time, earlier)| {
            (SAFETY * ((t + gap - time) / earlier).abs() * (gap / earlier)).clamp(least, most)
        });
        (1.0 - margin) * gap.abs().min(left.abs()).copysign(gap)
    }

    /// Whether the gap up to `bracket` is too small to step.
    pub fn is_negligible(&self, curve: &mut dyn Curve<S>, bracket: Bracket) -> bool {
        let (t, [u, far]) = (curve.start(), [0.0, bracket.far].map(|offset| curve.at(offset)));
        if bracket.near.abs() <= CLEARANCE * rounding(t, t, TimeOf::<S>::EPSILON) {
            return true;
        }
        let system = curve.system();
        let (moved, negligible) =
            (distance(system, &u, &u, &far), if system.adaptive { NEGLIGIBLE.0 } else { NEGLIGIBLE.1 });
        // Noise in the state can keep legs from getting nearer.
        let stalled = self
            .prediction
            .is_some_and(|(_, earlier)| bracket.near / earlier > 0.9 && self.leg / earlier > 0.4);
        if moved > negligible {
            return stalled && moved <= 1.0;
        }
        // The far side starts that much too soon.
        let slope = field_at(system, t + bracket.far, &far);
        stalled
            || slope.is_none_or(|slope| {
                in_tolerances(system, &u, |i| bracket.far * slope.components()[i].value()) <= negligible
            })
    }
}
