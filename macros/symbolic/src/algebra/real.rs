//! Long floating-point numbers in which a cancellation gives exactly zero.
//!
//! The precision is chosen well above the length of the longest entry. A sum that cancels in all but its
//! last [`GUARD_BITS`] is then nothing but rounding, and is made zero. So `sqrt(2) * sqrt(3) - sqrt(6)`
//! tests equal to zero, as in exact arithmetic, yet numbers do not grow.

use std::iter::Sum;
use std::ops::{Add, Div, Mul, Neg, Sub};

use num_bigint::{BigInt, Sign};
use num_traits::{Float, Signed, ToPrimitive, Zero};

/// How much rounding may accumulate before a cancellation goes unnoticed.
pub const GUARD_BITS: u64 = 128;
/// The precision of a quotient of exact numbers, and enough for a result that is only wanted in `f64`.
pub const WORKING_BITS: u64 = 320;
const EXACT: u64 = u64::MAX;

/// `mantissa * 2^exponent`. A result has the precision of its less precise operand.
#[derive(Clone, Debug)]
pub struct Real {
    mantissa: BigInt,
    exponent: i64,
    precision: u64,
}

impl Real {
    pub const ZERO: Self = Self { mantissa: BigInt::ZERO, exponent: 0, precision: EXACT };

    fn new(mut mantissa: BigInt, mut exponent: i64, precision: u64) -> Self {
        let excess = mantissa.bits().saturating_sub(precision);
        if excess > 0 {
            mantissa >>= excess;
            exponent += excess as i64;
        }
        Self { mantissa, exponent, precision }
    }

    pub fn integer(n: impl Into<BigInt>) -> Self {
        Self::new(n.into(), 0, EXACT)
    }

    /// `digits * 10^exponent`.
    pub fn decimal(digits: &BigInt, exponent: i32, precision: u64) -> Self {
        let digits = Self::new(digits.clone(), 0, precision);
        let power = Self::integer(BigInt::from(10).pow(exponent.unsigned_abs()));
        if exponent < 0 { digits / power } else { digits * power }
    }

    /// The exact value of a finite number.
    pub fn from_f64(x: f64) -> Self {
        let (mantissa, exponent, sign) = x.integer_decode();
        Self::new(BigInt::from(mantissa as i64 * i64::from(sign)), exponent.into(), EXACT)
    }

    /// The same number, carried on with at most this precision.
    pub fn limited_to(&self, precision: u64) -> Self {
        Self::new(self.mantissa.clone(), self.exponent, precision.min(self.precision))
    }

    pub fn is_zero(&self) -> bool {
        self.mantissa.is_zero()
    }

    pub fn is_negative(&self) -> bool {
        self.mantissa.sign() == Sign::Minus
    }

    pub fn is_positive(&self) -> bool {
        self.mantissa.sign() == Sign::Plus
    }

    pub fn abs(&self) -> Self {
        Self { mantissa: self.mantissa.abs(), ..*self }
    }

    /// Whether the size is at most `bound`. Only zero is within zero.
    pub fn within(&self, bound: f64) -> bool {
        self.size() <= bound
    }

    /// The absolute value, which is zero only for zero.
    pub fn size(&self) -> f64 {
        if self.is_zero() { 0.0 } else { self.to_f64().abs().max(f64::MIN_POSITIVE) }
    }

    /// The least n with `|self| < 2^n`, for a number that is not zero.
    pub fn binary_magnitude(&self) -> i64 {
        self.exponent + self.mantissa.bits() as i64
    }

    pub fn times_power_of_two(mut self, power: i64) -> Self {
        self.exponent += power;
        self
    }

    /// The floor of `self * 2^power`.
    pub fn scaled_floor(&self, power: i64) -> BigInt {
        shifted(&self.mantissa, self.exponent + power)
    }

    /// The root of a number that is not negative.
    pub fn sqrt(&self) -> Self {
        let precision = finite(self.precision);
        let shift = 2 * precision as i64 + (self.exponent & 1);
        Self::new(shifted(&self.mantissa, shift).sqrt(), (self.exponent - shift) / 2, precision)
    }

    pub fn cbrt(&self) -> Self {
        let precision = finite(self.precision);
        let shift = 3 * precision as i64 + self.exponent.rem_euclid(3);
        Self::new(shifted(&self.mantissa, shift).cbrt(), (self.exponent - shift) / 3, precision)
    }

    /// The nearest `f64`.
    pub fn to_f64(&self) -> f64 {
        if self.is_zero() {
            return 0.0;
        }
        // The lowest bit remembers whether anything was cut off, so the conversion rounds only once.
        let excess = self.mantissa.bits() as i64 - 64;
        let magnitude = self.mantissa.abs();
        let inexact = magnitude.trailing_zeros().is_some_and(|zeros| (zeros as i64) < excess);
        let leading = shifted(&magnitude, -excess).to_u64().expect("64 bits are left") | u64::from(inexact);
        let power = (self.exponent + excess).clamp(-2000, 2000) as i32;
        let size = leading as f64 * 2f64.powi(power / 2) * 2f64.powi(power - power / 2);
        if self.is_negative() { -size } else { size }
    }

    fn plus(&self, other: &Self, subtract: bool) -> Self {
        let precision = self.precision.min(other.precision);
        if other.is_zero() {
            return self.limited_to(precision);
        }
        let (own, others) = (self.binary_magnitude(), other.binary_magnitude());
        if self.is_zero() || (others > own && others.abs_diff(own) > precision) {
            let result = other.limited_to(precision);
            return if subtract { -result } else { result };
        }
        if own.abs_diff(others) > precision {
            return self.limited_to(precision);
        }
        let gap = self.exponent - other.exponent;
        let mantissa = match (gap >= 0, subtract) {
            (true, false) => (&self.mantissa << gap) + &other.mantissa,
            (true, true) => (&self.mantissa << gap) - &other.mantissa,
            (false, false) => &self.mantissa + (&other.mantissa << -gap),
            (false, true) => &self.mantissa - (&other.mantissa << -gap),
        };
        let sum = Self::new(mantissa, self.exponent.min(other.exponent), precision);
        let lost = own.max(others).abs_diff(sum.binary_magnitude());
        if lost > precision - GUARD_BITS { Self { precision, ..Self::ZERO } } else { sum }
    }

    fn times(&self, other: &Self) -> Self {
        let precision = self.precision.min(other.precision);
        if self.is_zero() || other.is_zero() {
            return Self { precision, ..Self::ZERO };
        }
        Self::new(&self.mantissa * &other.mantissa, self.exponent + other.exponent, precision)
    }

    fn over(&self, other: &Self) -> Self {
        let precision = finite(self.precision.min(other.precision));
        let shift = (precision + other.mantissa.bits()).saturating_sub(self.mantissa.bits());
        let quotient = (&self.mantissa << shift) / &other.mantissa;
        // Halves and quarters stay short, and so cheap.
        let zeros = quotient.trailing_zeros().unwrap_or(0);
        Self::new(quotient >> zeros, self.exponent - other.exponent - shift as i64 + zeros as i64, precision)
    }
}

fn finite(precision: u64) -> u64 {
    if precision == EXACT { WORKING_BITS } else { precision }
}

fn shifted(n: &BigInt, power: i64) -> BigInt {
    if power >= 0 { n << power } else { n >> -power }
}

/// Implements an operator for every mix of values and references.
macro_rules! operator {
    ($number:ty, $name:ident, $method:ident, |$x:ident, $y:ident| $body:expr) => {
        operator!(@one $number, $name, $method, $x, $y, $body, $number, $number);
        operator!(@one $number, $name, $method, $x, $y, $body, $number, &$number);
        operator!(@one $number, $name, $method, $x, $y, $body, &$number, $number);
        operator!(@one $number, $name, $method, $x, $y, $body, &$number, &$number);
    };
    (@one $number:ty, $name:ident, $method:ident, $x:ident, $y:ident, $body:expr, $left:ty, $right:ty) => {
        impl $name<$right> for $left {
            type Output = $number;

            fn $method(self, other: $right) -> $number {
                let ($x, $y): (&$number, &$number) = (&self, &other);
                $body
            }
        }
    };
}
pub(super) use operator;

operator!(Real, Add, add, |x, y| x.plus(y, false));
operator!(Real, Sub, sub, |x, y| x.plus(y, true));
operator!(Real, Mul, mul, |x, y| x.times(y));
operator!(Real, Div, div, |x, y| x.over(y));

impl Neg for Real {
    type Output = Self;

    fn neg(self) -> Self {
        Self { mantissa: -self.mantissa, ..self }
    }
}

impl<T: std::borrow::Borrow<Real>> Sum<T> for Real {
    fn sum<I: Iterator<Item = T>>(terms: I) -> Self {
        terms.fold(Self::ZERO, |sum, term| sum + term.borrow())
    }
}

/// The nearest `f64` of each.
pub fn rounded(numbers: &[Real]) -> Vec<f64> {
    numbers.iter().map(Real::to_f64).collect()
}
