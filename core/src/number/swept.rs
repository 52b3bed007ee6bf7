//! A number over a stretch of time, which notices if a narrow feature may lie inside.
//!
//! A pulse or a front is a function whose argument sweeps through its active range in far less than the stretch.

use super::{Elementary, Interval, Scalar};
use std::ops::{Add, Div, Mul, Neg, Sub};

/// The most that the logarithm of an exponential or of a high power may change.
const MOST_FOLDS: f64 = 4.0;
/// Beyond this many e-folds from 1, those have no shape left.
const ACTIVE_FOLDS: f64 = 30.0;
/// The half width of the front of `tanh` or `atan`, and the most that their argument may change there.
const FRONT: f64 = 3.0;
/// The most that a denominator may grow.
const MOST_RATIO: f64 = 30.0;
/// The most radians of a wave that a kink may cut. A parabola still shows a crest that peeps over it.
const MOST_PHASE: f64 = 2.0;

#[derive(Clone, Copy, Debug)]
pub struct Swept {
    range: Interval,
    /// 2 if it may have a narrow feature. A kink counts 1, since it takes two to make one.
    roughness: u8,
    /// Whether it goes through more than that of a wave.
    waves: bool,
}

impl Swept {
    pub fn over(from: f64, to: f64) -> Self {
        Self { range: Interval::around([from, to]), roughness: 0, waves: false }
    }

    pub fn is_tame(self) -> bool {
        self.roughness < 2
    }

    fn is_zero(self) -> bool {
        self.range == Interval::constant(0.0)
    }

    fn joined(self, other: Self, range: Interval) -> Self {
        Self {
            range,
            roughness: self.roughness.saturating_add(other.roughness),
            waves: self.waves | other.waves,
        }
    }

    fn wild_if(self, wild: bool) -> Self {
        Self { roughness: if wild { 2 } else { self.roughness }, ..self }
    }
}

/// Whether `x` changes by more than `most`, and comes within `reach` of zero.
fn rushes(x: Interval, reach: f64, most: f64) -> bool {
    x.low < reach && x.high > -reach && x.high - x.low > most
}

/// Whether `x` to the power `exponent` has a peak or a front.
fn has_sharp_power(x: Interval, exponent: f64) -> bool {
    let (ends, across) = ([x.low.abs(), x.high.abs()], x.low < 0.0 && x.high > 0.0);
    let (least, largest) = (if across { 0.0 } else { ends[0].min(ends[1]) }, ends[0].max(ends[1]));
    match exponent {
        ..0.0 => (largest / least).powf(-exponent) > MOST_RATIO,
        8.0.. => {
            rushes(Interval::around([least, largest].map(|x| exponent * x.ln())), ACTIVE_FOLDS, MOST_FOLDS)
        }
        _ => false,
    }
}

impl Scalar for Swept {
    fn constant(value: f64) -> Self {
        Self { range: Interval::constant(value), roughness: 0, waves: false }
    }

    fn value(self) -> f64 {
        self.range.value()
    }

    fn apply(self, function: Elementary) -> Self {
        use Elementary::*;
        let x = self.range;
        if x.low == x.high {
            return Self::constant(x.low.apply(function));
        }
        let waves = self.waves || matches!(function, Sin | Cos) && x.high - x.low > MOST_PHASE;
        Self { range: x.apply(function), waves, ..self }.wild_if(match function {
            Exp | ExpM1 | Sinh | Cosh => rushes(x, ACTIVE_FOLDS, MOST_FOLDS),
            Tanh | Atan => rushes(x, FRONT, FRONT),
            Powi(n) => has_sharp_power(x, n.into()),
            _ => false,
        })
    }

    fn if_less(self, other: Self, less: Self, otherwise: Self) -> Self {
        match () {
            () if self.range.high < other.range.low => less,
            () if self.range.low >= other.range.high => otherwise,
            () => Self {
                range: self.range.if_less(other.range, less.range, otherwise.range),
                roughness: less.roughness.max(otherwise.roughness).saturating_add(1),
                waves: less.waves | otherwise.waves,
            }
            .wild_if(self.waves | other.waves),
        }
    }

    /// A switch is a guard, which is located apart from this.
    fn switch(self, other: Self, less: Self, otherwise: Self) -> Self {
        if self.value() < other.value() { less } else { otherwise }
    }

    fn power(self, exponent: Self) -> Self {
        if exponent.range.low != exponent.range.high {
            return (exponent * self.apply(Elementary::Ln)).apply(Elementary::Exp);
        }
        self.joined(exponent, self.range.power(exponent.range))
            .wild_if(has_sharp_power(self.range, exponent.range.low))
    }
}

impl Add for Swept {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.joined(other, self.range + other.range)
    }
}

impl Sub for Swept {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.joined(other, self.range - other.range)
    }
}

impl Mul for Swept {
    type Output = Self;
    /// A factor that is zero now may be a component that soon is not, so it hides nothing. A square has its root's kinks.
    fn mul(self, other: Self) -> Self {
        let range = if self.is_zero() || other.is_zero() {
            Interval::constant(0.0)
        } else {
            self.range * other.range
        };
        if self.range == other.range {
            Self { roughness: self.roughness.max(other.roughness), ..self.joined(other, range) }
        } else {
            self.joined(other, range)
        }
    }
}

impl Div for Swept {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        self.joined(other, self.range / other.range).wild_if(has_sharp_power(other.range, -1.0))
    }
}

impl Neg for Swept {
    type Output = Self;
    fn neg(self) -> Self {
        Self { range: -self.range, ..self }
    }
}
