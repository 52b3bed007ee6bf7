//! What a generic field may do with a number.

use super::functions;
use super::simd::Portable;
use std::cmp::Ordering;
use std::fmt::Debug;
use std::ops::{Add, Div, Mul, Neg, Sub};

/// A number on which a [`Model`](crate::Model) is evaluated: a float, a dual number, a Taylor series or
/// a symbol. Models compute with it through [`Num`](crate::Num).
pub trait Scalar:
    Copy
    + Debug
    + Send
    + Sync
    + 'static
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// A number that depends on nothing.
    fn constant(value: f64) -> Self;

    /// The plain value, without derivatives.
    fn value(self) -> f64;

    /// The value, for a caller that itself repeats on these numbers every comparison that it makes of their values.
    #[doc(hidden)]
    #[inline(always)]
    fn peek(self) -> f64 {
        self.value()
    }

    #[doc(hidden)]
    fn apply(self, function: Elementary) -> Self;

    #[doc(hidden)]
    #[inline(always)]
    fn scale_by(self, factor: f64) -> Self {
        self * Self::constant(factor)
    }

    /// `self * factor + sum`, which a float rounds once.
    #[doc(hidden)]
    #[inline(always)]
    fn fused(self, factor: Self, sum: Self) -> Self {
        self * factor + sum
    }

    #[doc(hidden)]
    #[inline(always)]
    fn compare(self, other: Self) -> Option<Ordering> {
        self.value().partial_cmp(&other.value())
    }

    /// Whether the comparison with `other` has one of these outcomes. Every branch of a model asks this.
    #[doc(hidden)]
    #[inline(always)]
    fn is(self, outcomes: Outcomes, other: Self) -> bool {
        outcomes.include(self.compare(other))
    }

    /// `if self < other { less } else { otherwise }`, which lanes decide one by one. The two must agree where
    /// `self` meets `other`, so that this makes a kink at most.
    #[doc(hidden)]
    #[inline(always)]
    fn if_less(self, other: Self, less: Self, otherwise: Self) -> Self {
        if self.compare(other) == Some(Ordering::Less) { less } else { otherwise }
    }

    /// As `if_less`, where the result may jump.
    #[doc(hidden)]
    #[inline(always)]
    fn switch(self, other: Self, less: Self, otherwise: Self) -> Self {
        self.if_less(other, less, otherwise)
    }

    /// The product of two derivatives. What does not move contributes nothing, even through a function that is
    /// infinitely steep or undefined there, so a zero wins over anything.
    #[doc(hidden)]
    #[inline(always)]
    fn chain(self, other: Self) -> Self {
        let [zero, tiny] = [0.0, f32::MIN_POSITIVE.into()].map(Self::constant);
        let (product, size) = (self * other, |x: Self| x.if_less(zero, -x, x));
        let repaired = size(self).if_less(tiny, zero, size(other).if_less(tiny, zero, product));
        Self::constant(-1.0).if_less(size(product), product, repaired)
    }

    #[doc(hidden)]
    #[inline(always)]
    fn power(self, exponent: Self) -> Self {
        (exponent * self.apply(Elementary::Ln)).apply(Elementary::Exp)
    }
}

/// A set of the four outcomes that comparing two numbers can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcomes {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    /// One of them is NaN.
    pub unordered: bool,
}

impl Outcomes {
    const NONE: Self = Self { less: false, equal: false, greater: false, unordered: false };
    pub const LESS: Self = Self { less: true, ..Self::NONE };
    pub const AT_MOST: Self = Self { equal: true, ..Self::LESS };
    pub const EQUAL: Self = Self { equal: true, ..Self::NONE };
    pub const AT_LEAST: Self = Self::AT_MOST.mirrored();
    pub const GREATER: Self = Self::LESS.mirrored();

    #[inline(always)]
    pub fn include(self, outcome: Option<Ordering>) -> bool {
        match outcome {
            Some(Ordering::Less) => self.less,
            Some(Ordering::Equal) => self.equal,
            Some(Ordering::Greater) => self.greater,
            None => self.unordered,
        }
    }

    /// The outcomes for which `test` is true.
    pub fn matching(test: impl Fn(Option<Ordering>) -> bool) -> Self {
        let [less, equal, greater] =
            [Ordering::Less, Ordering::Equal, Ordering::Greater].map(Some).map(&test);
        Self { less, equal, greater, unordered: test(None) }
    }

    /// The same facts, with the two numbers exchanged.
    pub const fn mirrored(self) -> Self {
        Self { less: self.greater, greater: self.less, ..self }
    }
}

/// A function of one variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Elementary {
    Sqrt,
    Cbrt,
    Exp,
    ExpM1,
    Ln,
    Ln1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Floor,
    Powi(i32),
}

impl Elementary {
    /// The derivative at `x`, where `y` gives the function's value. Every kind of differentiation uses
    /// this one table.
    #[inline(always)]
    pub fn derivative<T: Scalar>(self, x: T, y: impl Fn() -> T) -> T {
        let one = T::constant(1.0);
        match self {
            Self::Sqrt => T::constant(0.5) / y(),
            Self::Cbrt => one / y().apply(Self::Powi(2)).scale_by(3.0),
            Self::Exp => y(),
            Self::ExpM1 => y() + one,
            Self::Ln => one / x,
            Self::Ln1p => one / (one + x),
            Self::Sin => x.apply(Self::Cos),
            Self::Cos => -x.apply(Self::Sin),
            Self::Tan => one + y().apply(Self::Powi(2)),
            Self::Asin => one / (one - x * x).apply(Self::Sqrt),
            Self::Acos => -one / (one - x * x).apply(Self::Sqrt),
            Self::Atan => one / (one + x * x),
            Self::Sinh => x.apply(Self::Cosh),
            Self::Cosh => x.apply(Self::Sinh),
            Self::Tanh => one - y().apply(Self::Powi(2)),
            Self::Floor | Self::Powi(0) => T::constant(0.0),
            // Not `n y / x`, which fails at zero.
            Self::Powi(n) => x.apply(Self::Powi(n.saturating_sub(1))).scale_by(f64::from(n)),
        }
    }
}

macro_rules! float_scalar {
    ($($float:ty { $($own:ident => |$x:ident| $value:expr),* })*) => {$(
        impl Scalar for $float {
            #[inline(always)]
            fn constant(value: f64) -> Self {
                value as $float
            }

            #[inline(always)]
            fn value(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn apply(self, function: Elementary) -> Self {
                match function {
                    $(Elementary::$own => {
                        let $x = self;
                        $value
                    })*
                    Elementary::Sqrt => self.sqrt(),
                    Elementary::Cbrt => self.cbrt(),
                    Elementary::Exp => self.exp(),
                    Elementary::ExpM1 => self.exp_m1(),
                    Elementary::Ln => self.ln(),
                    Elementary::Ln1p => self.ln_1p(),
                    Elementary::Tan => self.tan(),
                    Elementary::Asin => self.asin(),
                    Elementary::Acos => self.acos(),
                    Elementary::Atan => self.atan(),
                    Elementary::Sinh => self.sinh(),
                    Elementary::Cosh => self.cosh(),
                    Elementary::Floor => self.floor(),
                    Elementary::Powi(n) => self.powi(n),
                }
            }

            #[inline(always)]
            fn fused(self, factor: Self, sum: Self) -> Self {
                self.mul_add(factor, sum)
            }

            #[inline(always)]
            fn chain(self, other: Self) -> Self {
                if (self == 0.0) | (other == 0.0) { 0.0 } else { self * other }
            }

            #[inline(always)]
            fn power(self, exponent: Self) -> Self {
                self.powf(exponent)
            }
        }
    )*};
}

// A loop over these is three or four times as fast as over calls. The library's `exp` has too short a chain to beat.
float_scalar! {
    f64 {
        Sin => |x| functions::sin_cos(Portable, x).0,
        Cos => |x| functions::sin_cos(Portable, x).1,
        Tanh => |x| functions::tanh(Portable, x)
    }
    f32 {  Sin => |x| x.sin(), Cos => |x| x.cos(), Tanh => |x| x.tanh() }
}
