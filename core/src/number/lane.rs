//! What step control needs of a number, so that it serves one solve and, on symbols, the lanes of a batch.

use super::Linear;

/// A level is `LEVEL_OF_ONE + DOUBLING log2(x)`, roughly. It lies between 2 and 4, so it is the bits of `x`
/// shifted, and needs no conversion from integers, which AVX2 lacks.
pub const LEVEL_OF_ONE: f64 = 3071.0 / 1024.0;
pub const DOUBLING: f64 = 1.0 / 1024.0;

/// The bits of `|x|`, shifted down into the fraction of a number between 2 and 4.
#[inline(always)]
fn bits_to_fraction(bits: u64) -> u64 {
    bits << 1 >> 12 | 2f64.to_bits()
}

#[inline(always)]
fn fraction_to_bits(bits: u64) -> u64 {
    bits << 11
}

/// A time, a step size or an error: an `f64`, or a symbol that stands for one in each lane.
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

/// The nearest whole number, for one well below `1 / epsilon`, where that is the rounding of the arithmetic.
pub fn nearest<L: Lane>(x: L, epsilon: f64) -> L {
    let shift = L::constant(1.5 / epsilon);
    (x + shift) - shift
}
