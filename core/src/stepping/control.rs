//! The choice of step sizes, for one solve or for a lane each.
//!
//! It works on rough logarithms, read off the bits of a float: `powf` would cost as much as the rest of a
//! small step, and would differ between platforms.

use crate::number::simd::{Portable, Simd};
use crate::number::{DOUBLING, LEVEL_OF_ONE, Lane};
use crate::problem::Options;

/// The base-2 logarithm of the most that a rejection shrinks a step, and of the least.
const SHRINK: (f64, f64) = (-2.3, -0.3);

/// Piecewise linear, exact at powers of two, and highest for NaN.
#[inline(always)]
fn level<L: Lane>(x: L) -> L {
    x.bits_to_fraction()
}

#[inline(always)]
fn from_level<L: Lane>(level: L) -> L {
    level.larger(L::constant(2.0)).fraction_to_bits()
}

/// `x^exponent` to a few percent, for exponents of modulus at most 1.
#[inline(always)]
pub fn rough_power<L: Lane>(x: L, exponent: f64) -> L {
    from_level(level(x).scale_by(exponent) + L::constant((1.0 - exponent) * LEVEL_OF_ONE))
}

/// Where a step of about `size` from `t` ends. Near `limit` it stretches a little to land there, or else takes
/// half the way, since a sliver is wasteful and can ruin a filter.
#[inline(always)]
pub fn end_of_step<L: Lane>(t: L, limit: L, size: L, direction: f64, max_step: f64) -> L {
    let left = (limit - t).scale_by(direction);
    let short_of_limit = t + size.smaller(left.scale_by(0.5)).scale_by(direction);
    size.scale_by(1.02).smaller(L::constant(max_step)).if_less(left, short_of_limit, limit)
}

/// Below this squared error a step has seen nothing happen, and cannot tell when something will.
pub const QUIET: f64 = 1e-12;

/// The longest step after a quiet one, so that a later pulse of some width is met.
#[inline]
pub fn quiet_step(options: &Options) -> f64 {
    options.max_step.smaller((options.span.1 - options.span.0).abs() * (1.0 / 24.0))
}

/// How a solver's steps are to be controlled.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// The power of h in the error estimate.
    pub order: f64,
    /// The base-2 logarithm of the step to aim for, over the largest that would pass.
    pub margin: f64,
    /// The share of the way to that step that is taken at once.
    pub integral: f64,
    /// The weight of the change in the error, which damps oscillation where stability limits the step.
    pub proportional: f64,
    /// The share of a shrinking trend that is expected to go on (after Gustafsson, 1994).
    pub foresight: f64,
    /// The base-2 logarithm of the largest growth.
    pub growth: f64,
    /// The step stays as it is while the logarithm of its wanted growth is between 0 and this.
    pub hold: f64,
    /// The size chosen a step earlier is taken if the newest error would change it by less than this base-2
    /// logarithm. The processor can then start a step before the last one's error is known.
    pub patience: f64,
    /// The share of the estimated first step that is tried.
    pub opening: f64,
    /// The least share of a fixed step that is taken on its own.
    pub sliver: f64,
    /// The largest share of a step in which its error estimate sees nothing of the field.
    pub gap: f64,
    /// The largest stable `h |lambda|`. Infinite for a solver that suits stiff problems.
    pub stability: f64,
}

impl Tuning {
    /// The squared error to report for a step that failed without one, so that it is halved.
    #[inline]
    pub fn halving_error(&self) -> f64 {
        rough_power(4.0, self.order * (1.0 + self.margin))
    }
}

/// Works on the size of steps, whatever their direction. Its fields are levels, or differences of them.
#[derive(Clone, Copy, Debug)]
pub struct Controller<L> {
    /// The growth that the last accepted step called for.
    wanted: L,
    /// The step that it called for.
    ideal: L,
    /// The growth that is allowed next.
    allowed: L,
    /// The size that was chosen then.
    planned: L,
}

impl<L: Lane> Controller<L> {
    #[inline(always)]
    pub fn new(tuning: &Tuning) -> Self {
        let zero = L::constant(0.0);
        Self { wanted: zero, ideal: zero, allowed: L::constant(DOUBLING * tuning.growth), planned: zero }
    }

    #[inline(always)]
    fn wanted(simd: impl Simd, tuning: &Tuning, squared_error: L) -> L {
        let exponent = 0.5 / tuning.order;
        level(squared_error).times_plus(
            simd,
            L::constant(-exponent),
            L::constant(DOUBLING * tuning.margin + exponent * LEVEL_OF_ONE),
        )
    }

    /// The size that follows an accepted step. Each bound on it is one operation away from the error.
    #[inline(always)]
    pub fn accept(&mut self, simd: impl Simd, tuning: &Tuning, h: L, squared_error: L) -> L {
        let Tuning { integral, proportional, foresight, .. } = *tuning;
        let (now, wanted, doublings) =
            (level(h), Self::wanted(simd, tuning, squared_error), |x: f64| L::constant(DOUBLING * x));
        let damped = wanted.times_plus(
            simd,
            L::constant(integral + proportional),
            now - self.wanted.scale_by(proportional),
        );
        let foreseen = wanted.times_plus(
            simd,
            L::constant(1.0 + foresight),
            now + (now - self.ideal).scale_by(foresight),
        );
        let mut next = damped
            .smaller(foreseen)
            .smaller((now + wanted).smaller(now + self.allowed))
            .larger(now - doublings(1.0));
        if tuning.hold > 0.0 {
            next = next.if_less(now + doublings(tuning.hold), next.smaller(now), next);
        }
        let (planned, wanted) = (self.planned, wanted.smaller(doublings(tuning.growth / integral)));
        *self = Self { wanted, ideal: now + wanted, allowed: doublings(tuning.growth), planned: next };
        if tuning.patience > 0.0 {
            next = (next - planned).magnitude().if_usually_less(doublings(tuning.patience), planned, next);
        }
        from_level(next)
    }

    /// The size that follows a rejected step.
    #[inline(always)]
    pub fn reject(&mut self, tuning: &Tuning, h: L, squared_error: L) -> L {
        (self.allowed, self.planned) = (L::constant(0.0), L::constant(0.0));
        let change = Self::wanted(Portable, tuning, squared_error);
        from_level(
            level(h)
                + change.larger(L::constant(DOUBLING * SHRINK.0)).smaller(L::constant(DOUBLING * SHRINK.1)),
        )
    }

    /// All that it remembers, for a batch to keep.
    pub fn memory(&mut self) -> [&mut L; 4] {
        [&mut self.wanted, &mut self.ideal, &mut self.allowed, &mut self.planned]
    }

    /// The largest size that an error allows.
    #[inline(always)]
    pub fn largest(tuning: &Tuning, h: L, squared_error: L) -> L {
        from_level(
            level(h)
                + Self::wanted(Portable, tuning, squared_error)
                    .smaller(L::constant(DOUBLING * tuning.growth)),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_are_rough_logarithms_and_invertible() {
        for x in [1e-300, 3e-17, 0.7, 1.0, 1.5, 2.0, 1e15, 1e300] {
            assert!(((level(x) - LEVEL_OF_ONE) / DOUBLING - f64::log2(x)).abs() < 0.09);
            assert!((from_level(level(x)) / x - 1.0).abs() < 1e-12);
        }
        assert!(level(-f64::NAN) > level(f64::MAX));
        assert_eq!(from_level(-5.0), 0.0);
    }
}
