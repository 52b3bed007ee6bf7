//! SIMD lanes, each of which carries one member of an ensemble.

use super::Allowance;
use super::real::squared_error;
use super::simd::Simd;
use super::{Elementary, Linear, Scalar};
use pulp::Simd as _;
use std::cell::Cell;
use std::cmp::Ordering;
use std::ops::{Add, Div, Index, IndexMut, Mul, Neg, Sub};

/// The most lanes that are stepped together.
pub const LANES: usize = 32;

/// The bits of `|x|`, shifted down into the fraction of a number between 2 and 4.
#[inline(always)]
fn bits_to_fraction(bits: u64) -> u64 {
    bits << 1 >> 12 | 2f64.to_bits()
}

#[inline(always)]
fn fraction_to_bits(bits: u64) -> u64 {
    bits << 11
}

/// A time, a step size or an error: one `f64`, or one for each lane.
pub trait Lane: Linear<Step = Self> {
    fn magnitude(self) -> Self;
    /// See [`bits_to_fraction`].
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
        f64::from_bits(bits_to_fraction(self.to_bits()))
    }
    #[inline(always)]
    fn fraction_to_bits(self) -> Self {
        f64::from_bits(fraction_to_bits(self.to_bits()))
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

type Register<I> = <<I as Simd>::Registers as pulp::Simd>::f64s;

/// `V` registers, whose independent chains hide each other's latency.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub struct Lanes<I: Simd, const V: usize>([Register<I>; V]);

thread_local! {
    static DIVERGED: Cell<bool> = const { Cell::new(false) };
}

/// Whether, since the last call, a field took a branch that was wrong for some lane.
pub fn lanes_diverged() -> bool {
    DIVERGED.replace(false)
}

/// Applies an operation of pulp's to each register. A closure might not be inlined.
macro_rules! each {
    ($operation:ident($first:expr $(, $rest:expr)*)) => {{
        let mut out = $first;
        for v in 0..V {
            out.0[v] = I::registers().$operation(out.0[v] $(, $rest.0[v])*);
        }
        out
    }};
}

impl<I: Simd, const V: usize> Lanes<I, V> {
    /// The number of lanes.
    pub const COUNT: usize = V * I::Registers::F64_LANES;

    /// The sum of the lanes.
    #[inline(always)]
    pub fn total(self) -> f64 {
        let mut sum = self.0[0];
        for v in 1..V {
            sum = I::registers().add_f64s(sum, self.0[v]);
        }
        I::registers().reduce_sum_f64s(sum)
    }

    #[inline(always)]
    fn map_bits(mut self, map: impl Fn(u64) -> u64) -> Self {
        for bits in bytemuck::cast_slice_mut::<_, u64>(&mut self.0) {
            *bits = map(*bits);
        }
        self
    }
}

impl<I: Simd, const V: usize> Index<usize> for Lanes<I, V> {
    type Output = f64;
    #[inline(always)]
    fn index(&self, lane: usize) -> &f64 {
        &bytemuck::cast_slice(&self.0)[lane]
    }
}

impl<I: Simd, const V: usize> IndexMut<usize> for Lanes<I, V> {
    #[inline(always)]
    fn index_mut(&mut self, lane: usize) -> &mut f64 {
        &mut bytemuck::cast_slice_mut(&mut self.0)[lane]
    }
}

impl<I: Simd, const V: usize> Scalar for Lanes<I, V> {
    const IS_LANES: bool = true;

    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self([I::registers().splat_f64s(value); V])
    }
    fn value(self) -> f64 {
        DIVERGED.set(true);
        self[0]
    }
    fn peek(self) -> f64 {
        self[0]
    }
    #[inline(always)]
    fn apply(mut self, function: Elementary) -> Self {
        if function == Elementary::Sqrt {
            return each!(sqrt_f64s(self));
        }
        (0..Self::COUNT).for_each(|lane| self[lane] = self[lane].apply(function));
        self
    }
    fn compare(self, other: Self) -> Option<Ordering> {
        let first = self[0].partial_cmp(&other[0]);
        if (1..Self::COUNT).any(|lane| self[lane].partial_cmp(&other[lane]) != first) {
            DIVERGED.set(true);
        }
        first
    }
    #[inline(always)]
    fn if_less(self, other: Self, mut less: Self, otherwise: Self) -> Self {
        for v in 0..V {
            let mask = I::registers().less_than_f64s(self.0[v], other.0[v]);
            less.0[v] = I::registers().select_f64s(mask, less.0[v], otherwise.0[v]);
        }
        less
    }
    fn power(mut self, exponent: Self) -> Self {
        (0..Self::COUNT).for_each(|lane| self[lane] = self[lane].powf(exponent[lane]));
        self
    }
}

macro_rules! lane_operators {
    ($($op:ident $name:ident $operation:ident),*) => {$(
        impl<I: Simd, const V: usize> $op for Lanes<I, V> {
            type Output = Self;
            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                each!($operation(self, other))
            }
        }
    )*};
}

lane_operators!(Add add add_f64s, Sub sub sub_f64s, Mul mul mul_f64s, Div div div_f64s);

impl<I: Simd, const V: usize> Neg for Lanes<I, V> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        each!(neg_f64s(self))
    }
}

impl<I: Simd, const V: usize> Linear for Lanes<I, V> {
    type Step = Self;

    #[inline(always)]
    fn times(self, factor: Self) -> Self {
        self * factor
    }
    #[inline(always)]
    fn times_plus(self, simd: impl Simd, factor: Self, sum: Self) -> Self {
        if simd.is_wide() { each!(mul_add_f64s(self, factor, sum)) } else { self * factor + sum }
    }
    #[inline(always)]
    fn squared_error(self, simd: impl Simd, before: Self, after: Self, allowance: Allowance) -> Self {
        squared_error(simd, self, before, after, allowance)
    }
}

impl<I: Simd, const V: usize> Lanes<I, V> {
    /// Whether the instructions for the larger and the smaller give their second operand for NaN, as `Lane` asks.
    const NATIVE_BOUNDS: bool = I::FUSED && cfg!(target_arch = "x86_64");
}

impl<I: Simd, const V: usize> Lane for Lanes<I, V> {
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if Self::NATIVE_BOUNDS { each!(max_f64s(self, other)) } else { other.if_less(self, self, other) }
    }
    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        if Self::NATIVE_BOUNDS { each!(min_f64s(self, other)) } else { self.if_less(other, self, other) }
    }
    #[inline(always)]
    fn magnitude(self) -> Self {
        each!(abs_f64s(self))
    }
    #[inline(always)]
    fn bits_to_fraction(self) -> Self {
        self.map_bits(bits_to_fraction)
    }
    #[inline(always)]
    fn fraction_to_bits(self) -> Self {
        self.map_bits(fraction_to_bits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::simd::{Cpu, Portable, dispatch_widest};

    fn results<L: Lane>(x: L, y: L) -> [L; 8] {
        let (root, fraction) = (y.magnitude().apply(Elementary::Sqrt), y.bits_to_fraction());
        [
            (x + y) * x - y,
            -x / y,
            root,
            x.if_less(y, y, root),
            x.larger(y),
            x.smaller(y),
            fraction,
            fraction.fraction_to_bits(),
        ]
    }

    fn compare<I: Simd>(_: I) {
        let [mut x, mut y] = [Lanes::<I, 2>::constant(0.0); 2];
        for lane in 0..Lanes::<I, 2>::COUNT {
            (x[lane], y[lane]) = ([1.5, f64::NAN, -3.0, 1e300][lane % 4], 0.7 * lane as f64 - 1.0);
        }
        for lane in 0..Lanes::<I, 2>::COUNT {
            let found = results(x, y).map(|result| result[lane]);
            assert_eq!(format!("{found:?}"), format!("{:?}", results(x[lane], y[lane])));
        }
    }

    #[test]
    fn each_lane_computes_as_a_single_number_does() {
        compare(Portable);
        Cpu::run_wide(compare);
        dispatch_widest!(Cpu::detect(false), &mut (), |simd, ()| compare(simd));
    }
}
