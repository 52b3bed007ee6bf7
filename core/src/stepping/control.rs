//! The choice of step sizes, for one solve or for a lane each.
//!
//! It works on rough logarithms, read off the bits of a float: `powf` would cost as much as the rest of a
//! small step, and would differ between platforms.

use crate::number::Lane;

/// The base-2 logarithm of the most that a rejection shrinks a step, and of the least.
const SHRINK: (f64, f64) = (-2.3, -0.3);
const TWO: u64 = 2f64.to_bits();

/// Piecewise linear, exact at powers of two, and about 1024 for NaN. It uses no conversion from
/// integers, which AVX2 lacks.
#[inline(always)]
fn rough_log2<L: Lane>(x: L) -> L {
    x.magnitude().map_bits(|bits| bits >> 11 | TWO).scale(1024.0) - L::constant(3071.0)
}

/// The inverse of `rough_log2`.
#[inline(always)]
fn rough_exp2<L: Lane>(log: L) -> L {
    (log.larger(L::constant(-1023.0)).scale(1.0 / 1024.0) + L::constant(3071.0 / 1024.0))
        .map_bits(|bits| bits << 11)
}

/// `x^exponent` to a few percent, for exponents of modulus at most 1.
#[inline(always)]
pub fn rough_power<L: Lane>(x: L, exponent: f64) -> L {
    rough_exp2(rough_log2(x).scale(exponent))
}

/// Where a step of about `size` from `t` ends. Near `limit` it stretches a little to land there, or else takes
/// half the way, since a sliver is wasteful and can ruin a filter.
#[inline(always)]
pub fn end_of_step<L: Lane>(t: L, limit: L, size: L, direction: f64, max_step: f64) -> L {
    let left = (limit - t).scale(direction);
    let short_of_limit = t + size.smaller(left.scale(0.5)).scale(direction);
    size.scale(1.02).smaller(L::constant(max_step)).if_less(left, short_of_limit, limit)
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
    /// The least share of a fixed step that is taken on its own.
    pub sliver: f64,
    /// The largest stable `h |lambda|`. Infinite for a solver that suits stiff problems.
    pub stability: f64,
}

/// Works on the size of steps, whatever their direction.
#[derive(Clone, Copy, Debug)]
pub struct Controller<L> {
    /// The logarithm of the growth that the last accepted step called for.
    wanted: L,
    /// The logarithm of the step that it called for.
    ideal: L,
    /// The logarithm of the growth that is allowed next.
    allowed: L,
}

impl<L: Lane> Controller<L> {
    #[inline(always)]
    pub fn new(tuning: &Tuning) -> Self {
        Self { wanted: L::constant(0.0), ideal: L::constant(-2000.0), allowed: L::constant(tuning.growth) }
    }

    #[inline(always)]
    fn wanted(tuning: &Tuning, squared_error: L) -> L {
        L::constant(tuning.margin) - rough_log2(squared_error).scale(0.5 / tuning.order)
    }

    /// The size that follows an accepted step.
    #[inline(always)]
    pub fn accept(&mut self, tuning: &Tuning, h: L, squared_error: L) -> L {
        let (zero, log_h) = (L::constant(0.0), rough_log2(h));
        let wanted =
            Self::wanted(tuning, squared_error).smaller(L::constant(tuning.growth / tuning.integral));
        let damped =
            wanted.scale(tuning.integral + tuning.proportional) - self.wanted.scale(tuning.proportional);
        let foreseen = wanted + (log_h + wanted - self.ideal).smaller(zero).scale(tuning.foresight);
        let mut change = damped.smaller(foreseen).smaller(self.allowed).larger(L::constant(-1.0));
        if tuning.hold > 0.0 {
            change = change.if_less(L::constant(tuning.hold), change.smaller(zero), change);
        }
        *self = Self { wanted, ideal: log_h + wanted, allowed: L::constant(tuning.growth) };
        rough_exp2(log_h + change)
    }

    /// The size that follows a rejected step.
    #[inline(always)]
    pub fn reject(&mut self, tuning: &Tuning, h: L, squared_error: L) -> L {
        self.allowed = L::constant(0.0);
        let change =
            Self::wanted(tuning, squared_error).larger(L::constant(SHRINK.0)).smaller(L::constant(SHRINK.1));
        rough_exp2(rough_log2(h) + change)
    }

    /// Itself in the lanes where `mask` is positive, and `other` elsewhere.
    #[inline(always)]
    pub fn where_positive(self, mask: L, other: Self) -> Self {
        let zero = L::constant(0.0);
        Self {
            wanted: zero.if_less(mask, self.wanted, other.wanted),
            ideal: zero.if_less(mask, self.ideal, other.ideal),
            allowed: zero.if_less(mask, self.allowed, other.allowed),
        }
    }

    /// The largest size that an error allows.
    #[inline(always)]
    pub fn largest(tuning: &Tuning, h: L, squared_error: L) -> L {
        rough_exp2(rough_log2(h) + Self::wanted(tuning, squared_error).smaller(L::constant(tuning.growth)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rough_logarithms_are_close_and_invertible() {
        for x in [1e-300, 3e-17, 0.7, 1.0, 1.5, 2.0, 1e15, 1e300] {
            assert!((rough_log2(x) - f64::log2(x)).abs() < 0.09);
            assert!((rough_exp2(rough_log2(x)) / x - 1.0).abs() < 1e-12);
        }
        assert!(rough_log2(-f64::NAN) >= 1024.0);
        assert_eq!(rough_exp2(-2000.0), 0.0);
    }
}
