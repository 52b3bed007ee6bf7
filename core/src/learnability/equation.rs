//! The learnability equation of a single step, `P(v) = exp(s) Q(v)`.
//!
//! With n substeps a sample, `v = w / n` and `s = (z + 2 pi i k) / n` for n consecutive values of k.

use std::f64::consts::TAU;

use super::C64;
use super::polynomial::{self, divide, value};

/// Beyond this, `exp` of a real part comes too close to the ends of the floating-point range.
pub(super) const LARGEST_EXPONENT: f64 = 600.0;

#[derive(Clone, Debug)]
pub(super) struct Equation {
    /// P and Q, padded to one length.
    pub p: Vec<f64>,
    pub q: Vec<f64>,
    /// The Taylor coefficients of `(P(v) - Q(v) exp(v)) / v`.
    defect: Vec<f64>,
    /// `log R` at the zeros of R'. Two roots meet at each of these values of s, and `2 pi i k` from them.
    critical: Vec<C64>,
}

/// `exp(s)`, as the sum of a `base` of 0 or 1 and a `rest`, so that no digit is lost near either.
#[derive(Clone, Copy)]
pub(super) struct Target {
    base: f64,
    rest: C64,
}

impl Target {
    pub fn new(s: C64) -> Self {
        if s.re < -LARGEST_EXPONENT {
            return Self { base: 0.0, rest: C64::ZERO };
        }
        let exp = s.exp();
        if (exp - 1.0).l1_norm() > 0.5 {
            return Self { base: 0.0, rest: exp };
        }
        let versine = 2.0 * (0.5 * s.im).sin().powi(2);
        Self { base: 1.0, rest: C64::new(s.re.exp_m1() * (1.0 - versine) - versine, exp.im) }
    }

    /// `exp(x + i pi)`, exactly real.
    pub fn negative(x: f64) -> Self {
        Self { base: 0.0, rest: C64::from(-Self::new(x.into()).value().re) }
    }

    pub fn conj(self) -> Self {
        Self { rest: self.rest.conj(), ..self }
    }

    pub fn value(self) -> C64 {
        self.rest + self.base
    }
}

impl Equation {
    /// `defect` holds the first Taylor coefficients of `P(v) - Q(v) exp(v)`: at least those that cancel.
    pub fn new(p: &[f64], q: &[f64], defect: &[f64]) -> Self {
        let degree = |c: &[f64]| c.iter().rposition(|&x| x != 0.0).unwrap_or(0);
        let (p, q) = (&p[..=degree(p)], &q[..=degree(q)]);
        let length = p.len().max(q.len());
        let padded = |c: &[f64]| c.iter().copied().chain(std::iter::repeat(0.0)).take(length).collect();
        let coefficient = |power: usize| {
            let product: f64 = q.iter().zip((0..=power).rev()).map(|(q, rest)| q / factorial(rest)).sum();
            defect.get(power).copied().unwrap_or(p.get(power).unwrap_or(&0.0) - product)
        };
        let defect = (1..2 * length + 30).map(coefficient).collect();
        Self { p: padded(p), q: padded(q), defect, critical: critical_logarithms(p, q) }
    }

    /// The number of roots, with those at infinity.
    pub fn degree(&self) -> usize {
        self.p.len() - 1
    }

    /// The coefficients of `P - target Q`, in ascending powers.
    pub fn coefficients(&self, target: Target) -> impl DoubleEndedIterator<Item = C64> {
        self.p.iter().zip(&self.q).map(move |(&p, &q)| (p - target.base * q) - target.rest * q)
    }

    pub fn roots(&self, target: Target) -> Vec<C64> {
        polynomial::roots(&self.coefficients(target).collect::<Vec<_>>())
    }

    /// `log R(v)`.
    pub fn log_gain(&self, v: C64) -> C64 {
        log_ratio(&self.p, &self.q, v)
    }

    /// `log(R(v) / exp(v)) / v` by its series, if `v` is so small that `R(v)` is close to `exp(v)`.
    pub fn small_excess(&self, v: C64) -> Option<C64> {
        let scaled = value(&self.defect, v) / (value(&self.q, v) * v.exp());
        let x = scaled * v;
        let logarithm = value(&[1.0, -1.0 / 2.0, 1.0 / 3.0, -1.0 / 4.0, 1.0 / 5.0], x);
        (x.l1_norm() < 1e-3 && v.l1_norm() < 6.0).then_some(scaled * logarithm)
    }

    /// `v / s - 1` for a root `v`. Subtraction would leave only rounding where `v` is close to `s`.
    pub fn relative_error(&self, s: C64, v: C64) -> C64 {
        if s == C64::ZERO {
            return if v == s { s } else { C64::new(f64::INFINITY, 0.0) };
        }
        let plain = divide(v - s, s);
        // s = log R(v) = v (1 + excess).
        let excess = (plain.l1_norm() < 1e-4).then(|| self.small_excess(v)).flatten();
        excess.map_or(plain, |excess| -excess / (1.0 + excess))
    }

    /// The values of s at which roots meet, as far as their imaginary parts are within `reach` of 0.
    pub fn branch_points(&self, reach: f64) -> impl Iterator<Item = C64> {
        let turns = (reach / TAU).ceil() as i32;
        let copies =
            move |&point: &C64| (-turns..=turns).map(move |k| point + C64::new(0.0, TAU * f64::from(k)));
        self.critical.iter().flat_map(copies)
    }

    /// The radius of the disc round `s` in which no two roots meet.
    pub fn clearance(&self, s: C64) -> f64 {
        let height = s.im - TAU * (s.im / TAU).round();
        let square = |point: &C64| {
            let rise = (height - point.im).abs();
            (s.re - point.re).powi(2) + rise.min(TAU - rise).powi(2)
        };
        self.critical.iter().map(square).fold(f64::INFINITY, f64::min).sqrt()
    }
}

fn log_ratio(p: &[f64], q: &[f64], v: C64) -> C64 {
    divide(value(p, v), value(q, v)).ln()
}

fn critical_logarithms(p: &[f64], q: &[f64]) -> Vec<C64> {
    // P' Q - P Q', term by term, so that equal degrees cancel exactly.
    let mut numerator = vec![C64::ZERO; p.len() + q.len()];
    for (i, p) in p.iter().enumerate() {
        for (j, q) in q.iter().enumerate().filter(|&(j, _)| j != i) {
            numerator[i + j - 1] += (i as f64 - j as f64) * p * q;
        }
    }
    polynomial::roots(&numerator).into_iter().map(|v| log_ratio(p, q, v)).filter(|s| s.is_finite()).collect()
}

pub(super) fn factorial(n: usize) -> f64 {
    (1..=n).map(|factor| factor as f64).product()
}
