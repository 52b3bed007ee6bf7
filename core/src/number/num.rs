//! The wrapper that lets generic code mix its numbers with `f64` literals.

use super::{Elementary, Outcomes, Scalar};
use std::cmp::Ordering;
use std::f64::consts::{FRAC_PI_2, LN_2, LN_10, PI};
use std::fmt;
use std::iter::{Product, Sum};
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

/// A number inside a [`field!`](crate::field) or a [`Model`](crate::Model).
///
/// It has the operators and the usual functions of `f64`, and mixes with `f64` on either side. A bare
/// constant needs converting: `du[0] = 1.0.into()`. `sin`, `cos` and `tanh` are kutta's own, so that loops over them vectorise, and
/// can differ from those of `f64` in the last two bits.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Num<S>(pub(crate) S);

// SAFETY: `Num` is `repr(transparent)` over `S` and adds no invariant.
unsafe impl<S> bytemuck::TransparentWrapper<S> for Num<S> {}
// SAFETY: as above.
unsafe impl<S: bytemuck::Zeroable> bytemuck::Zeroable for Num<S> {}
// SAFETY: as above.
unsafe impl<S: bytemuck::Pod> bytemuck::Pod for Num<S> {}

impl<S: fmt::Debug> fmt::Debug for Num<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The value, without derivatives.
impl<S: Scalar> fmt::Display for Num<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.value(), f)
    }
}

macro_rules! functions {
    ($($name:ident $function:ident),*) => {$(
        #[doc = concat!("As [`f64::", stringify!($name), "`].")]
        #[inline(always)]
        pub fn $name(self) -> Self {
            self.apply(Elementary::$function)
        }
    )*};
}

impl<S: Scalar> Num<S> {
    functions!(sqrt Sqrt, cbrt Cbrt, exp Exp, exp_m1 ExpM1, ln Ln, ln_1p Ln1p, sin Sin, cos Cos, tan Tan);
    functions!(asin Asin, acos Acos, atan Atan, sinh Sinh, cosh Cosh, tanh Tanh, floor Floor);

    /// The plain value. Solvers cannot see what is done with it, so it hides derivatives and switches. Compare
    /// the numbers themselves instead, as in `if u[0] > 0.5`.
    #[inline(always)]
    pub fn value(self) -> f64 {
        self.0.value()
    }

    /// As [`f64::powi`].
    #[inline(always)]
    pub fn powi(self, exponent: i32) -> Self {
        match exponent {
            2 => self * self,
            3 => self * self * self,
            _ => self.apply(Elementary::Powi(exponent)),
        }
    }

    /// As [`f64::powf`]. The exponent may be an `f64` or a `Num`.
    #[inline(always)]
    pub fn powf(self, exponent: impl Into<Self>) -> Self {
        self.power(exponent.into())
    }

    /// As [`f64::recip`].
    #[inline(always)]
    pub fn recip(self) -> Self {
        1.0 / self
    }

    /// As [`f64::log10`].
    #[inline(always)]
    pub fn log10(self) -> Self {
        self.ln() / LN_10
    }

    /// As [`f64::log2`].
    #[inline(always)]
    pub fn log2(self) -> Self {
        self.ln() / LN_2
    }

    /// As [`f64::ceil`].
    #[inline(always)]
    pub fn ceil(self) -> Self {
        -(-self).floor()
    }

    /// As [`f64::rem_euclid`], for a positive `period`.
    #[inline(always)]
    pub fn rem_euclid(self, period: f64) -> Self {
        self - period * (self / period).floor()
    }

    /// As [`f64::clamp`].
    #[inline(always)]
    pub fn clamp(self, least: f64, most: f64) -> Self {
        self.max(least).min(most)
    }

    /// As [`f64::abs`].
    #[inline(always)]
    pub fn abs(self) -> Self {
        self.if_less(0.0.into(), -self, self)
    }

    /// -1 below zero, and otherwise 1.
    #[inline(always)]
    pub fn signum(self) -> Self {
        self.if_below(0.0, -1.0, 1.0)
    }

    /// `if self < threshold { below } else { otherwise }`, where each may be a plain number.
    #[inline(always)]
    pub fn if_below(
        self,
        threshold: impl Into<Self>,
        below: impl Into<Self>,
        otherwise: impl Into<Self>,
    ) -> Self {
        self.switch(threshold.into(), below.into(), otherwise.into())
    }

    /// The smaller of two numbers.
    #[inline(always)]
    pub fn min(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        other.if_less(self, other, self)
    }

    /// The larger of two numbers.
    #[inline(always)]
    pub fn max(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        self.if_less(other, other, self)
    }

    /// The length of the vector `(self, other)`.
    #[inline(always)]
    pub fn hypot(self, other: Self) -> Self {
        // Powers of two keep the squares in range, and change no digit.
        let [large, small] = [1e150, 1e-150].map(Self::from);
        let [up, one, down] = [2f64.powi(600), 1.0, 2f64.powi(-600)].map(Self::from);
        let size = self.abs().max(other.abs());
        let unit = large.if_less(size, down, size.if_less(small, up, one));
        let (x, y) = (self * unit, other * unit);
        (x * x + y * y).sqrt() / unit
    }

    /// As [`f64::atan2`], away from the origin.
    #[inline(always)]
    pub fn atan2(self, x: Self) -> Self {
        let zero = Self::from(0.0);
        let flat = (self / x).atan() + x.if_less(zero, PI * self.signum(), zero);
        self.abs().if_less(x.abs(), flat, FRAC_PI_2 * self.signum() - (x / self).atan())
    }
}

impl<S: Scalar> Scalar for Num<S> {
    #[inline(always)]
    fn constant(value: f64) -> Self {
        Num(S::constant(value))
    }
    #[inline(always)]
    fn value(self) -> f64 {
        self.0.value()
    }
    #[inline(always)]
    fn peek(self) -> f64 {
        self.0.peek()
    }
    #[inline(always)]
    fn apply(self, function: Elementary) -> Self {
        Num(self.0.apply(function))
    }
    #[inline(always)]
    fn scale_by(self, factor: f64) -> Self {
        Num(self.0.scale_by(factor))
    }
    #[inline(always)]
    fn compare(self, other: Self) -> Option<Ordering> {
        self.0.compare(other.0)
    }
    #[inline(always)]
    fn if_less(self, other: Self, less: Self, otherwise: Self) -> Self {
        Num(self.0.if_less(other.0, less.0, otherwise.0))
    }
    #[inline(always)]
    fn is(self, outcomes: Outcomes, other: Self) -> bool {
        self.0.is(outcomes, other.0)
    }
    #[inline(always)]
    fn switch(self, other: Self, less: Self, otherwise: Self) -> Self {
        Num(self.0.switch(other.0, less.0, otherwise.0))
    }
    #[inline(always)]
    fn power(self, exponent: Self) -> Self {
        Num(self.0.power(exponent.0))
    }
}

impl<S: Scalar> From<f64> for Num<S> {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self::constant(value)
    }
}

impl<S: Scalar> Neg for Num<S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Num(-self.0)
    }
}

macro_rules! operator {
    ($op:ident $name:ident, $assign:ident $assign_name:ident, |$x:ident, $c:ident| $right:expr, $left:expr) => {
        impl<S: Scalar> $op for Num<S> {
            type Output = Self;
            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                Num(self.0.$name(other.0))
            }
        }
        impl<S: Scalar> $op<f64> for Num<S> {
            type Output = Self;
            #[inline(always)]
            fn $name(self, $c: f64) -> Self {
                let $x = self.0;
                Num($right)
            }
        }
        impl<S: Scalar> $op<Num<S>> for f64 {
            type Output = Num<S>;
            #[inline(always)]
            fn $name(self, Num($x): Num<S>) -> Num<S> {
                let $c = self;
                Num($left)
            }
        }
        impl<S: Scalar, R> $assign<R> for Num<S>
        where
            Self: $op<R, Output = Self>,
        {
            #[inline(always)]
            fn $assign_name(&mut self, other: R) {
                *self = (*self).$name(other);
            }
        }
    };
}

operator!(Add add, AddAssign add_assign, |x, c| x + S::constant(c), S::constant(c) + x);
operator!(Sub sub, SubAssign sub_assign, |x, c| x - S::constant(c), S::constant(c) - x);
operator!(Mul mul, MulAssign mul_assign, |x, c| x.scale_by(c), x.scale_by(c));
operator!(Div div, DivAssign div_assign, |x, c| x / S::constant(c), S::constant(c) / x);

macro_rules! relations {
    ($right:ty: $($name:ident $outcomes:ident),*) => {$(
        #[inline(always)]
        fn $name(&self, other: &$right) -> bool {
            Num::<S>::from(*self).is(Outcomes::$outcomes, Num::from(*other))
        }
    )*};
}

macro_rules! comparison {
    ($($left:ty, $right:ty);*) => {$(
        impl<S: Scalar> PartialEq<$right> for $left {
            relations!($right: eq EQUAL);
        }
        impl<S: Scalar> PartialOrd<$right> for $left {
            #[inline(always)]
            fn partial_cmp(&self, other: &$right) -> Option<Ordering> {
                Num::<S>::from(*self).compare(Num::from(*other))
            }
            relations!($right: lt LESS, le AT_MOST, gt GREATER, ge AT_LEAST);
        }
    )*};
}

comparison!(Num<S>, Num<S>; Num<S>, f64; f64, Num<S>);

impl<S: Scalar> Sum for Num<S> {
    #[inline(always)]
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(0.0.into(), Add::add)
    }
}

impl<'a, S: Scalar> Sum<&'a Self> for Num<S> {
    #[inline(always)]
    fn sum<I: Iterator<Item = &'a Self>>(terms: I) -> Self {
        terms.copied().sum()
    }
}

impl<S: Scalar> Product for Num<S> {
    #[inline(always)]
    fn product<I: Iterator<Item = Self>>(factors: I) -> Self {
        factors.fold(1.0.into(), Mul::mul)
    }
}
