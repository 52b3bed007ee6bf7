//! Complex numbers over [`Real`], and the roots of a polynomial.

use std::ops::{Add, Div, Mul, Sub};

use super::polynomial::Polynomial;
use super::real::{Real, WORKING_BITS, operator};

/// `num_complex` would need a remainder and a parser of `Real`, and clones every operand.
#[derive(Clone, Debug)]
pub struct Complex {
    pub re: Real,
    pub im: Real,
}

impl Complex {
    pub fn real(re: Real) -> Self {
        Self { re, im: Real::ZERO }
    }

    pub fn from_f64(re: f64, im: f64) -> Self {
        let part = |x| Real::from_f64(x).limited_to(WORKING_BITS);
        Self { re: part(re), im: part(im) }
    }

    pub fn size(&self) -> f64 {
        self.re.size().hypot(self.im.size())
    }
}

operator!(Complex, Add, add, |x, y| Complex { re: &x.re + &y.re, im: &x.im + &y.im });
operator!(Complex, Sub, sub, |x, y| Complex { re: &x.re - &y.re, im: &x.im - &y.im });
operator!(Complex, Mul, mul, |x, y| Complex {
    re: &x.re * &y.re - &x.im * &y.im,
    im: &x.re * &y.im + &x.im * &y.re
});
operator!(Complex, Div, div, |x, y| {
    let norm = &y.re * &y.re + &y.im * &y.im;
    Complex { re: (&x.re * &y.re + &x.im * &y.im) / &norm, im: (&x.im * &y.re - &x.re * &y.im) / norm }
});

/// All roots to about 40 digits, by the Aberth-Ehrlich iteration, or `None` if it does not settle, as at a
/// multiple root. Zero must not be a root.
pub fn simple_roots(polynomial: &Polynomial) -> Option<Vec<Complex>> {
    let n = polynomial.degree();
    let ratio = polynomial.coefficient(0) / polynomial.coefficient(n);
    let radius = (ratio.binary_magnitude() as f64 / n.max(1) as f64).clamp(-300.0, 300.0).exp2();
    let start = |k| (0.4 + std::f64::consts::TAU * k as f64 / n as f64).sin_cos();
    let mut roots: Vec<_> =
        (0..n).map(start).map(|(sin, cos)| Complex::from_f64(radius * cos, radius * sin)).collect();
    let zero = Complex::real(Real::ZERO);
    for _ in 0..25 + 3 * n {
        let mut settled = true;
        for i in 0..n {
            let (mut value, mut slope) = (zero.clone(), zero.clone());
            for coefficient in polynomial.coefficients().iter().rev() {
                slope = slope * &roots[i] + &value;
                value = value * &roots[i] + Complex::real(coefficient.clone());
            }
            for j in (0..n).filter(|&j| j != i) {
                slope = slope - quotient(&value, &(&roots[i] - &roots[j]))?;
            }
            let step = quotient(&value, &slope)?;
            settled &= step.size() <= 1e-20 * roots[i].size();
            roots[i] = &roots[i] - step;
        }
        if settled {
            return Some(roots);
        }
    }
    None
}

fn quotient(x: &Complex, y: &Complex) -> Option<Complex> {
    (y.size() > 0.0).then(|| x / y)
}
