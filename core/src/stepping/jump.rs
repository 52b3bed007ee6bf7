//! Jumps of the field at an event's threshold.
//!
//! Step control creeps up to a jump, and passes once a step over it is short enough. A large jump needs a step
//! that time or the state cannot resolve. The threshold is then within rounding, so the state is put across it.

use super::saltation::{condition_along, shift, slope_at};
use super::{Scheme, Step};
use crate::number::simd::Portable;
use crate::number::slices::add_scaled;
use crate::number::{Scalar, Time};
use crate::problem::{Error, State, System, TimeOf, copy, rounding, zeros_like};

/// A rejection that leaves a step below this share of the span may be at such a jump.
pub const SUSPECT: f64 = 1e-6;

/// The roundings of time or of the condition that a hop covers. Nearer, an interpolant's own rounding would
/// cross the threshold back and forth.
const CLEARANCE: f64 = 32.0;

/// The shares of a step from an event at which the field is looked at.
const BESIDE: [f64; 3] = [-3e-4, -1e-4, 1e-4];

/// What the field does at an event.
#[derive(Clone, Copy, Default)]
pub struct Jump {
    /// Whether it changes by more than a hundredth.
    pub is_large: bool,
    /// The squared error of a step across it, which the step's own estimate can understate a hundredfold.
    pub error: f64,
}

/// The jump between `points`, which lie `BESIDE` the time `t` in a step `h`.
fn between<S: State>(system: &mut System<S>, (t, h): (f64, f64), points: &[S; 3]) -> Result<Jump, Error> {
    let [mut slope, mut error] = [zeros_like(&points[0]), zeros_like(&points[0])];
    // A second difference, in which a smooth field cancels.
    for (i, weight) in [0.25, -0.5, 0.25].into_iter().enumerate() {
        system.eval(t + BESIDE[i] * h, &points[i], &mut slope)?;
        add_scaled(Portable, error.components_mut(), weight * h, slope.components());
    }
    let (before, after) = (points[1].components(), points[2].components());
    let [error, speed] =
        [error, slope].map(|x| system.tolerance.mean_square(Portable, x.components(), before, after));
    Ok(Jump { is_large: error > speed * (0.25 * 0.01 * h).powi(2), error })
}

/// The jump at the time `t` of an adaptive step.
pub fn jump_in<'a, C: Scheme<'a>>(scheme: &mut C, step: Step, t: f64) -> Result<Jump, Error> {
    let (thetas, System { task, adaptive, .. }) =
        (BESIDE.map(|share| step.fraction(t) + share), scheme.system());
    if !*adaptive || task.options.mass.is_some() || thetas[0] < 0.0 || thetas[2] > 1.0 {
        return Ok(Jump::default());
    }
    let mut points = BESIDE.map(|_| task.start.clone());
    points.iter_mut().zip(thetas).for_each(|(point, theta)| scheme.interpolate(theta, point));
    between(scheme.system(), (t, step.h), &points)
}

/// Whether the field jumps at `(t, u)` by more than a step `h` may err.
pub fn jumps_at<S: State>(system: &mut System<S>, (t, h): (f64, f64), u: &S) -> Result<bool, Error> {
    let (slope, mut points) = (slope_at(system, t, u)?, BESIDE.map(|_| u.clone()));
    points
        .iter_mut()
        .zip(BESIDE)
        .for_each(|(point, share)| shift(point, &slope, Scalar::constant(share * h)));
    // Where one side is at rest, its slope does not show the way to the other.
    let at_rest = |slope: &S::Scalar| slope.value() == 0.0;
    Ok(slope.components().iter().any(at_rest) || between(system, (t, h), &points)?.error > 1.0)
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
    ///
    /// An implicit step has a second solution beyond a large jump, and can be `stuck` on it further away. The hop
    /// may then cost the last third of the digits of time.
    pub fn over(system: &mut System<S>, (t, h): (f64, f64), stuck: bool, u: &mut S) -> Option<Self> {
        let (events, slope, mut moved) = (system.task.events, slope_at(system, t, u).ok()?, u.clone());
        let longest = if stuck { TimeOf::<S>::EPSILON.cbrt().powi(2) * t.abs() } else { 0.0 };
        for index in 0..events.count() {
            let mut condition =
                |lead: f64| condition_along(events, index, (t, lead), (u, &slope), &mut moved);
            let (here, mut lead) = (condition(0.0), rounding(t, h, TimeOf::<S>::EPSILON).copysign(h));
            while lead != 0.0 && lead.abs() < 8.0 * h.abs() && condition(lead) == here {
                lead *= 2.0;
            }
            lead *= CLEARANCE;
            while lead != 0.0 && 2.0 * lead.abs() < longest && !(condition(-lead) * condition(lead) < 0.0) {
                lead *= 2.0;
            }
            if condition(-lead) * condition(lead) < 0.0 {
                copy(u, &moved);
                return Some(Self { t, lead, slope });
            }
        }
        None
    }

    /// Whether `t` is the same time, as far as the threshold can tell.
    pub fn is_at(&self, t: f64) -> bool {
        (t - self.t).abs() <= 2.0 * self.lead.abs()
    }
}
