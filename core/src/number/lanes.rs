//! SIMD lanes, each of which carries one member of an ensemble.

use super::real::squared_error;
use super::vector::{self, VECTOR, Vector};
use super::{Elementary, Linear, Scalar};
use std::cell::Cell;
use std::cmp::Ordering;
use std::ops::{Add, Div, Index, IndexMut, Mul, Neg, Sub};

/// The most lanes that are stepped together.
pub const LANES: usize = 4 * VECTOR;

/// A time, a step size or an error: one `f64`, or one for each lane.
pub trait Lane: Linear<Step = Self> {
    fn magnitude(self) -> Self;
    /// See [`vector::bits_to_fraction`].
    fn bits_to_fraction(self) -> Self;
    fn fraction_to_bits(self) -> Self;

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
    fn magnitude(self) -> Self {
        self.abs()
    }
    #[inline(always)]
    fn bits_to_fraction(self) -> Self {
        f64::from_bits(vector::bits_to_fraction(self.to_bits()))
    }
    #[inline(always)]
    fn fraction_to_bits(self) -> Self {
        f64::from_bits(vector::fraction_to_bits(self.to_bits()))
    }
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
}

/// `V` vectors, whose independent chains hide each other's latency. With `FMA` true, only under [`dispatch!`](crate::cpu::dispatch).
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub struct Lanes<const FMA: bool, const V: usize>(pub [Vector<f64>; V]);

thread_local! {
    static DIVERGED: Cell<bool> = const { Cell::new(false) };
}

/// Whether, since the last call, a field took a branch that was wrong for some lane.
pub fn lanes_diverged() -> bool {
    DIVERGED.replace(false)
}

/// Applies a function of `vector` to each vector. A closure might not be inlined.
macro_rules! each {
    ($function:ident($first:expr $(, $rest:expr)*)) => {{
        let mut out = $first;
        for v in 0..V {
            out.0[v] = vector::$function::<FMA, f64>(out.0[v] $(, $rest.0[v])*);
        }
        out
    }};
}

impl<const FMA: bool, const V: usize> Lanes<FMA, V> {
    /// The sum of the lanes.
    #[inline(always)]
    pub fn total(self) -> f64 {
        let mut sum = self.0[0];
        for v in 1..V {
            sum = vector::add::<FMA, f64>(sum, self.0[v]);
        }
        vector::total::<FMA, f64>(sum)[0]
    }
}

impl<const FMA: bool, const V: usize> Index<usize> for Lanes<FMA, V> {
    type Output = f64;
    #[inline(always)]
    fn index(&self, lane: usize) -> &f64 {
        &self.0.as_flattened()[lane]
    }
}

impl<const FMA: bool, const V: usize> IndexMut<usize> for Lanes<FMA, V> {
    #[inline(always)]
    fn index_mut(&mut self, lane: usize) -> &mut f64 {
        &mut self.0.as_flattened_mut()[lane]
    }
}

impl<const FMA: bool, const V: usize> Scalar for Lanes<FMA, V> {
    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self([[value; VECTOR]; V])
    }
    fn value(self) -> f64 {
        DIVERGED.set(true);
        self[0]
    }
    #[inline(always)]
    fn apply(mut self, function: Elementary) -> Self {
        if function == Elementary::Sqrt {
            return each!(sqrt(self));
        }
        (0..V * VECTOR).for_each(|lane| self[lane] = self[lane].apply(function));
        self
    }
    fn compare(self, other: Self) -> Option<Ordering> {
        let first = self[0].partial_cmp(&other[0]);
        if (1..V * VECTOR).any(|lane| self[lane].partial_cmp(&other[lane]) != first) {
            DIVERGED.set(true);
        }
        first
    }
    #[inline(always)]
    fn if_less(self, other: Self, less: Self, otherwise: Self) -> Self {
        each!(if_less(self, other, less, otherwise))
    }
    fn power(mut self, exponent: Self) -> Self {
        (0..V * VECTOR).for_each(|lane| self[lane] = self[lane].powf(exponent[lane]));
        self
    }
}

macro_rules! lane_operators {
    ($($op:ident $name:ident),*) => {$(
        impl<const FMA: bool, const V: usize> $op for Lanes<FMA, V> {
            type Output = Self;
            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                each!($name(self, other))
            }
        }
    )*};
}

lane_operators!(Add add, Sub sub, Mul mul, Div div);

impl<const FMA: bool, const V: usize> Neg for Lanes<FMA, V> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        each!(neg(self))
    }
}

impl<const FMA: bool, const V: usize> Linear for Lanes<FMA, V> {
    type Step = Self;

    #[inline(always)]
    fn times(self, factor: Self) -> Self {
        self * factor
    }
    #[inline(always)]
    fn times_plus<const FUSED: bool>(self, factor: Self, sum: Self) -> Self {
        if FUSED { each!(product_plus(self, factor, sum)) } else { self * factor + sum }
    }
    #[inline(always)]
    fn squared_error<const FUSED: bool>(self, before: Self, after: Self, atol: f64, rtol: f64) -> Self {
        squared_error::<FUSED, Self>(self, before, after, atol, rtol)
    }
}

impl<const FMA: bool, const V: usize> Lane for Lanes<FMA, V> {
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        each!(larger(self, other))
    }
    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        each!(smaller(self, other))
    }
    #[inline(always)]
    fn magnitude(self) -> Self {
        each!(magnitude(self))
    }
    #[inline(always)]
    fn bits_to_fraction(self) -> Self {
        each!(to_fraction(self))
    }
    #[inline(always)]
    fn fraction_to_bits(self) -> Self {
        each!(from_fraction(self))
    }
}
