//! Bounds on a number, for asking what a graph can do over a whole stretch of time.
//!
//! They are not rounded outward. Rounding is monotone, so they hold what the same operations give at any point.

use super::{Elementary, Scalar};
use std::f64::consts::{FRAC_PI_2, PI, TAU};
use std::ops::{Add, Div, Mul, Neg, Sub};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// Also stands for what may be NaN.
    const ANY: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    #[inline]
    pub fn around<const N: usize>(points: [f64; N]) -> Self {
        if points.iter().any(|x| x.is_nan()) {
            return Self::ANY;
        }
        let bound = |pick: fn(f64, f64) -> f64| points.into_iter().fold(points[0], pick);
        Self { low: bound(f64::min), high: bound(f64::max) }
    }

    #[inline]
    pub fn widened(self, margin: f64) -> Self {
        Self { low: self.low - margin, high: self.high + margin }
    }

    #[inline]
    fn contains(self, x: f64) -> bool {
        self.low <= x && x <= self.high
    }

    /// Whether it holds `phase` plus some multiple of `period`.
    fn meets(self, phase: f64, period: f64) -> bool {
        !(((self.low - phase) / period).ceil() > (self.high - phase) / period)
    }
}

impl Scalar for Interval {
    #[inline]
    fn constant(value: f64) -> Self {
        Self { low: value, high: value }
    }

    fn value(self) -> f64 {
        0.5 * (self.low + self.high)
    }

    fn apply(self, function: Elementary) -> Self {
        let [low, high] = [self.low, self.high].map(|x| x.apply(function));
        let wave = |crest: f64| {
            let turn = |phase, height| if self.meets(phase, TAU) { height } else { low };
            if self.high - self.low < TAU {
                Self::around([low, high, turn(crest, 1.0), turn(crest + PI, -1.0)])
            } else {
                Self { low: -1.0, high: 1.0 }
            }
        };
        match function {
            Elementary::Sin => wave(FRAC_PI_2),
            Elementary::Cos => wave(0.0),
            Elementary::Tan if self.meets(FRAC_PI_2, PI) => Self::ANY,
            Elementary::Powi(..0) if self.contains(0.0) => Self::ANY,
            Elementary::Powi(_) | Elementary::Cosh if self.contains(0.0) => {
                Self::around([low, high, 0.0.apply(function)])
            }
            _ => Self::around([low, high]),
        }
    }

    fn if_less(self, other: Self, less: Self, otherwise: Self) -> Self {
        match () {
            () if self.high < other.low => less,
            () if self.low >= other.high => otherwise,
            () => Self::around([less.low, less.high, otherwise.low, otherwise.high]),
        }
    }

    fn power(self, exponent: Self) -> Self {
        let corners = |base: f64| [base.powf(exponent.low), base.powf(exponent.high)];
        let ([a, b], [c, d]) = (corners(self.low), corners(self.high));
        match self.low < 0.0 {
            true if exponent.low != exponent.high || (exponent.low < 0.0 && self.high >= 0.0) => Self::ANY,
            true if self.high > 0.0 => Self::around([a, c, corners(0.0)[0]]),
            _ => Self::around([a, b, c, d]),
        }
    }
}

impl Add for Interval {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self::around([self.low + other.low, self.high + other.high])
    }
}

impl Sub for Interval {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self::around([self.low - other.high, self.high - other.low])
    }
}

impl Mul for Interval {
    type Output = Self;
    #[inline]
    fn mul(self, Self { low, high }: Self) -> Self {
        Self::around([self.low * low, self.low * high, self.high * low, self.high * high])
    }
}

impl Div for Interval {
    type Output = Self;
    #[inline]
    fn div(self, other @ Self { low, high }: Self) -> Self {
        if other.contains(0.0) {
            return Self::ANY;
        }
        Self::around([self.low / low, self.low / high, self.high / low, self.high / high])
    }
}

impl Neg for Interval {
    type Output = Self;
    #[inline]
    fn neg(self) -> Self {
        Self { low: -self.high, high: -self.low }
    }
}

#[cfg(test)]
mod tests {
    use super::Elementary::*;
    use super::*;

    fn results<X: Scalar>(x: X, y: X) -> Vec<X> {
        let functions = [Sqrt, Cbrt, Exp, ExpM1, Ln, Ln1p, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh];
        let powers = [-2, -1, 0, 2, 3].map(Powi);
        let mut all = vec![x + y, x - y, x * y, x / y, -x, x.power(y), x.if_less(y, x, y)];
        all.extend([-2.0, 0.5, 2.0, 3.0].map(|exponent| x.power(X::constant(exponent))));
        all.extend(functions.into_iter().chain(powers).map(|function| x.apply(function)));
        all
    }

    #[test]
    fn bounds_hold_every_point_between() {
        let irregular = |i: u32| 4.0 * f64::from(i * i).sin();
        for case in 0..500 {
            let [x, y] = [0, 2].map(|k| {
                let low = irregular(4 * case + k);
                Interval::around([low, low + irregular(4 * case + k + 1).powi(3) / 8.0])
            });
            let bounds = results(x, y);
            for share in (1..20).map(|i| f64::from(i) / 20.0) {
                let at = results(x.low + share * (x.high - x.low), y.high - share * (y.high - y.low));
                for (index, (bound, at)) in bounds.iter().zip(at).enumerate() {
                    assert!(bound.contains(at) || *bound == Interval::ANY, "{index} of {x:?} and {y:?}");
                }
            }
        }
    }

    #[test]
    fn bounds_are_tight_on_a_wave() {
        assert_eq!(Interval::around([1.0, 2.0]).apply(Sin), Interval { low: 1f64.sin(), high: 1.0 });
        assert_eq!(Interval::around([1.0, 2.0]).apply(Cos), Interval { low: 2f64.cos(), high: 1f64.cos() });
    }
}
