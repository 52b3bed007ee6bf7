//! Bounds on a number, found without a branch so that they can be traced. [`Interval`](super::Interval) is tighter on a wave.

use super::{Elementary, Lane, Scalar};
use std::ops::{Add, Div, Mul, Neg, Sub};

/// Where nothing is known, they are NaN.
#[derive(Clone, Copy, Debug)]
pub struct Bounds<L> {
    pub low: L,
    pub high: L,
    /// Whether the two are known to be equal, which spares most of the work.
    is_point: bool,
}

impl<L: Lane> Bounds<L> {
    pub fn point(x: L) -> Self {
        Self { low: x, high: x, is_point: true }
    }

    pub fn around(points: &[L]) -> Self {
        let bound = |pick: fn(L, L) -> L| points[1..].iter().copied().fold(points[0], pick);
        Self { low: bound(L::smaller), high: bound(L::larger), is_point: points.len() == 1 }
    }

    fn ends(self) -> Vec<L> {
        if self.is_point { vec![self.low] } else { vec![self.low, self.high] }
    }

    /// Of a function that is monotone in each argument.
    fn corners(self, other: Self, function: impl Fn(L, L) -> L) -> Self {
        let corners: Vec<_> =
            self.ends().iter().flat_map(|&x| other.ends().into_iter().map(move |y| (x, y))).collect();
        Self::around(&corners.into_iter().map(|(x, y)| function(x, y)).collect::<Vec<_>>())
    }

    /// Itself, unless it holds zero.
    fn one_sided(self) -> Self {
        let kept = |x: L| L::constant(0.0).if_less(self.low * self.high, x, L::constant(f64::NAN));
        if self.is_point { self } else { Self { low: kept(self.low), high: kept(self.high), ..self } }
    }
}

impl<L: Lane> Scalar for Bounds<L> {
    fn constant(value: f64) -> Self {
        Self::point(L::constant(value))
    }

    fn value(self) -> f64 {
        self.low.value()
    }

    fn apply(self, function: Elementary) -> Self {
        let monotone =
            |x: Self| Self::around(&x.ends().iter().map(|x| x.apply(function)).collect::<Vec<_>>());
        match function {
            _ if self.is_point => monotone(self),
            Elementary::Sin | Elementary::Cos => {
                let (middle, radius) =
                    ((self.low + self.high).scale_by(0.5), (self.high - self.low).scale_by(0.5));
                let centre = middle.apply(function);
                Self::around(&[centre - radius, centre + radius])
            }
            Elementary::Tan => self.apply(Elementary::Sin) / self.apply(Elementary::Cos),
            Elementary::Powi(..0) => monotone(self.one_sided()),
            Elementary::Powi(_) | Elementary::Cosh => {
                let least = L::constant(0.0).larger(self.low).smaller(self.high);
                Self::around(&[self.low, self.high, least].map(|x| x.apply(function)))
            }
            _ => monotone(self),
        }
    }

    fn if_less(self, other: Self, less: Self, otherwise: Self) -> Self {
        let is_sharp = self.is_point && other.is_point;
        let pick = |less: L, otherwise: L, either: L| match is_sharp {
            true => self.low.if_less(other.low, less, otherwise),
            false => self.high.if_less(other.low, less, self.low.if_less(other.high, either, otherwise)),
        };
        Self {
            low: pick(less.low, otherwise.low, less.low.smaller(otherwise.low)),
            high: pick(less.high, otherwise.high, less.high.larger(otherwise.high)),
            is_point: is_sharp && less.is_point && otherwise.is_point,
        }
    }

    fn chain(self, other: Self) -> Self {
        self.corners(other, L::chain)
    }

    fn power(self, exponent: Self) -> Self {
        // An even power is least at zero.
        let nearest_zero = Self::point(L::constant(0.0).larger(self.low).smaller(self.high));
        let [outer, inner] = [self, nearest_zero].map(|base| base.corners(exponent, L::power));
        if self.is_point { outer } else { Self::around(&[inner.low, inner.high, outer.low, outer.high]) }
    }
}

macro_rules! operators {
    ($($op:ident $name:ident |$x:ident, $y:ident| $result:expr;)*) => {$(
        impl<L: Lane> $op for Bounds<L> {
            type Output = Self;
            fn $name(self, $y: Self) -> Self {
                let $x = self;
                $result
            }
        }
    )*};
}

operators! {
    Add add |x, y| Self { low: x.low + y.low, high: x.high + y.high, is_point: x.is_point && y.is_point };
    Sub sub |x, y| x.add(-y);
    Mul mul |x, y| x.corners(y, L::mul);
    Div div |x, y| x.corners(y.one_sided(), L::div);
}

impl<L: Lane> Neg for Bounds<L> {
    type Output = Self;
    fn neg(self) -> Self {
        Self { low: -self.high, high: -self.low, ..self }
    }
}
