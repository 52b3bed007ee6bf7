//! The size of the first adaptive step.
//!
//! The rate at which the solution changes is estimated from the state, its slope and one small Euler step.
//! Every quantity is a ratio, so the result scales with time and with the state.

use super::{Tuning, rough_power};
use crate::number::simd::Portable;
use crate::number::{Elementary, Lane, Linear, Scalar, Time};
use crate::problem::{State, System, TimeOf, Tolerance, rounding};

#[inline(always)]
pub fn largest<L: Lane>(values: impl Iterator<Item = L>) -> L {
    let mut largest = L::constant(0.0);
    for x in values {
        largest = x.magnitude().larger(largest);
    }
    largest
}

/// What is known at the start, for one solve or for a lane each.
pub struct Outset<'t, L> {
    pub tolerance: &'t Tolerance,
    /// The largest component of the state, and of its slope.
    pub size: L,
    pub speed: L,
    /// The distance to the next stop, and the least step that time can resolve.
    pub length: f64,
    pub least: f64,
}

impl<'t, L: Lane> Outset<'t, L> {
    #[inline(always)]
    pub fn new(tolerance: &'t Tolerance, (t, reach): (f64, f64), epsilon: f64, size: L, speed: L) -> Self {
        Self { tolerance, size, speed, length: (reach - t).abs(), least: 32.0 * rounding(t, t, epsilon) }
    }

    #[inline(always)]
    fn rate(&self) -> L {
        L::constant(self.tolerance.atol).if_less(self.size, self.speed / self.size, L::constant(0.0))
    }

    /// The size of the Euler step.
    #[inline(always)]
    pub fn probe(&self) -> L {
        let (least, length) = (L::constant(self.least), L::constant(self.length));
        (L::constant(1e-3) / self.rate()).smaller(length.scale_by(1e-3)).larger(least).smaller(length)
    }

    /// `bend` is the largest component of the second derivative.
    #[inline(always)]
    pub fn step(&self, tuning: &Tuning, bend: L) -> L {
        let (atol, zero) = (L::constant(self.tolerance.atol), L::constant(0.0));
        let size = self.size.larger(atol);
        let seen = (bend / (self.speed + (bend * size).apply(Elementary::Sqrt))).larger(self.rate());
        let rate = seen.larger(L::constant(4.0 / self.length));
        let relative = L::constant(self.tolerance.rtol) + atol / (self.speed / rate).larger(size);
        let h = rough_power(relative.smaller(L::constant(0.1)), 1.0 / tuning.order).scale_by(tuning.opening)
            / rate;
        // Where nothing shows how fast the solution will change, creep up on it.
        zero.if_less(seen, h, L::constant(1e-6 * self.length)).larger(L::constant(self.least))
    }
}

#[inline]
pub fn first_step<S: State>(
    system: &mut System<S>,
    tuning: &Tuning,
    (t, reach): (f64, f64),
    u: &S,
    slope: &S,
) -> f64 {
    let [size, speed] = [u, slope].map(|state| largest(state.components().iter().map(|x| x.value())));
    let tolerance = &system.tolerance;
    let outset = |tolerance| Outset::new(tolerance, (t, reach), TimeOf::<S>::EPSILON, size, speed);
    let probe = outset(tolerance).probe();
    if system.task.options.mass.is_some() {
        // The field is not the slope, so the probe would mislead. It serves as a cautious step.
        return outset(tolerance).step(tuning, 0.0).min(probe);
    }
    let (mut moved, mut turned, signed) = (u.clone(), slope.clone(), probe.copysign(reach - t));
    for (moved, slope) in moved.components_mut().iter_mut().zip(slope.components()) {
        *moved = slope.times_plus(Portable, signed, *moved);
    }
    let defined = system.eval(t + signed, &moved, &mut turned).is_ok();
    let bend =
        largest(turned.components().iter().zip(slope.components()).map(|(&a, &b)| (a - b).value())) / probe;
    let outset = Outset::new(&system.tolerance, (t, reach), TimeOf::<S>::EPSILON, size, speed);
    if defined && bend.is_finite() { outset.step(tuning, bend) } else { probe }
}
