//! SIMD lanes, each of which carries one member of an ensemble.

use super::real::squared_error;
use super::{Elementary, Linear, Scalar};
use std::cell::Cell;
use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Neg, Sub};

/// Several vectors' worth, so that independent chains hide each other's latency.
pub const LANES: usize = 16;

/// A time, a step size or an error: one `f64`, or one for each lane.
pub trait Lane: Linear<Step = Self> {
    fn map_bits(self, map: impl Fn(u64) -> u64) -> Self;

    #[inline(always)]
    fn magnitude(self) -> Self {
        self.map_bits(|bits| bits & (u64::MAX >> 1))
    }
    /// As `if_less`, but a single number takes a branch, and so does not wait for the comparison.
    #[inline(always)]
    fn if_usually_less(self, other: Self, less: Self, otherwise: Self) -> Self {
        self.if_less(other, less, otherwise)
    }
    /// `other` if either is NaN.
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        other.if_less(self, self, other)
    }
    /// `other` if either is NaN.
    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        self.if_less(other, self, other)
    }
}

impl Lane for f64 {
    #[inline(always)]
    fn if_usually_less(self, other: Self, less: Self, otherwise: Self) -> Self {
        if self < other {
            return less;
        }
        std::hint::cold_path();
        // Without this the compiler turns the branch back into a selection.
        std::hint::black_box(());
        otherwise
    }

    #[inline(always)]
    fn map_bits(self, map: impl Fn(u64) -> u64) -> Self {
        f64::from_bits(map(self.to_bits()))
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub struct Lanes(pub [f64; LANES]);

thread_local! {
    static DIVERGED: Cell<bool> = const { Cell::new(false) };
}

impl Lanes {
    /// Whether, since the last call, a field took a branch that was wrong for some lane.
    pub fn take_diverged() -> bool {
        DIVERGED.replace(false)
    }
}

/// Lanes from a formula for lane `i`. A closure might not be inlined.
macro_rules! lanes {
    (|$i:ident| $lane:expr) => {{
        let mut lanes = [0.0; LANES];
        for $i in 0..LANES {
            lanes[$i] = $lane;
        }
        Lanes(lanes)
    }};
}

impl Scalar for Lanes {
    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self([value; LANES])
    }
    fn value(self) -> f64 {
        DIVERGED.set(true);
        self.0[0]
    }
    #[inline(always)]
    fn apply(self, function: Elementary) -> Self {
        lanes!(|i| self.0[i].apply(function))
    }
    fn compare(self, other: Self) -> Option<Ordering> {
        let first = self.0[0].partial_cmp(&other.0[0]);
        if (1..LANES).any(|i| self.0[i].partial_cmp(&other.0[i]) != first) {
            DIVERGED.set(true);
        }
        first
    }
    #[inline(always)]
    fn if_less(self, other: Self, less: Self, otherwise: Self) -> Self {
        lanes!(|i| if self.0[i] < other.0[i] { less.0[i] } else { otherwise.0[i] })
    }
    #[inline(always)]
    fn power(self, exponent: Self) -> Self {
        lanes!(|i| self.0[i].powf(exponent.0[i]))
    }
}

macro_rules! lane_operators {
    ($($op:ident $name:ident),*) => {$(
        impl $op for Lanes {
            type Output = Self;
            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                lanes!(|i| self.0[i].$name(other.0[i]))
            }
        }
    )*};
}

lane_operators!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Lanes {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        lanes!(|i| -self.0[i])
    }
}

impl Linear for Lanes {
    type Step = Self;

    #[inline(always)]
    fn times(self, factor: Self) -> Self {
        self * factor
    }
    #[inline(always)]
    fn times_plus<const FMA: bool>(self, factor: Self, sum: Self) -> Self {
        lanes!(|i| self.0[i].times_plus::<FMA>(factor.0[i], sum.0[i]))
    }
    #[inline(always)]
    fn squared_error<const FMA: bool>(self, before: Self, after: Self, atol: f64, rtol: f64) -> Self {
        squared_error::<FMA, Self>(self, before, after, atol, rtol)
    }
}

impl Lane for Lanes {
    #[inline(always)]
    fn map_bits(self, map: impl Fn(u64) -> u64) -> Self {
        lanes!(|i| f64::from_bits(map(self.0[i].to_bits())))
    }
}
