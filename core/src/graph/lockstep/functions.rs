//! The usual functions in arithmetic that vector units have, to a few units of rounding.
//!
//! An argument that is out of their reach gives NaN, upon which that member is solved alone.

use crate::number::simd::Fusing;
use crate::number::{DOUBLING, Elementary, LEVEL_OF_ONE, Lane, nearest};
use std::f64::consts::{FRAC_1_PI, LOG2_E};

/// In parts whose products with a whole number below a million are exact, but for the last (Cody and Waite, 1980).
const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
const PI: [f64; 3] = [3.141_592_653_468_251_2, 1.215_420_101_260_793_2e-10, 4.044_532_497_591_901e-21];

/// `None` for a function that is not here.
pub fn apply<L: Lane>(function: Elementary, x: L) -> Option<L> {
    let one = L::constant(1.0);
    Some(match function {
        Elementary::Exp => exp(x, 0.0),
        Elementary::ExpM1 => exp(x, 1.0),
        Elementary::Ln => ln(x),
        Elementary::Sin => wave(x, 0.0),
        Elementary::Cos => -wave(x, 0.5),
        Elementary::Tan => -wave(x, 0.0) / wave(x, 0.5),
        Elementary::Tanh => {
            let rise = exp(L::constant(40.0).smaller(x + x), 1.0);
            rise / (rise + (one + one))
        }
        _ => return None,
    })
}

pub fn power<L: Lane>(base: L, exponent: L) -> L {
    exp(exponent * ln(base), 0.0)
}

/// `sum(coefficient(k) x^k)` over so many terms.
fn series<L: Lane>(x: L, terms: usize, coefficient: impl Fn(usize) -> f64) -> L {
    let coefficients = (0..terms).rev().map(|k| L::constant(coefficient(k)));
    coefficients.reduce(|sum, next| sum.times_plus(Fusing, x, next)).unwrap_or(x)
}

fn factorial(n: usize) -> f64 {
    (1..=n).map(|k| k as f64).product()
}

fn reduced<L: Lane>(x: L, count: L, period: &[f64]) -> L {
    period.iter().fold(x, |rest, part| count.times_plus(Fusing, L::constant(-part), rest))
}

fn two_to<L: Lane>(n: L) -> L {
    n.times_plus(Fusing, L::constant(DOUBLING), L::constant(LEVEL_OF_ONE)).fraction_to_bits()
}

/// `exp(x) - less`. The power of two at the lower bound is zero, and that at the upper one infinite.
fn exp<L: Lane>(x: L, less: f64) -> L {
    let x = L::constant(709.7).smaller(L::constant(-709.0).larger(x));
    let n = nearest(x.scale_by(LOG2_E), f64::EPSILON);
    let (rest, scale) = (reduced(x, n, &LN_2), two_to(n));
    let rise = rest * series(rest, 13, |k| factorial(k + 1).recip());
    rise.times_plus(Fusing, scale, scale - L::constant(less))
}

fn ln<L: Lane>(x: L) -> L {
    let [zero, one] = [0.0, 1.0].map(L::constant);
    let n =
        nearest((x.bits_to_fraction() - L::constant(LEVEL_OF_ONE)).scale_by(DOUBLING.recip()), f64::EPSILON);
    let scale = two_to(n);
    let ratio = (x - scale) / (x + scale);
    let rest = ratio * series(ratio * ratio, 11, |k| 2.0 / (2 * k + 1) as f64);
    let small = x.if_less(zero, L::constant(f64::NAN), -one / zero);
    x.if_less(L::constant(f64::MIN_POSITIVE), small, reduced(rest, -n, &[LN_2[1], LN_2[0]]))
}

/// `sin(x - phase pi)`.
fn wave<L: Lane>(x: L, phase: f64) -> L {
    let n = nearest(x.scale_by(FRAC_1_PI) - L::constant(phase), f64::EPSILON);
    let rest = reduced(x, if phase == 0.0 { n } else { n + L::constant(phase) }, &PI);
    let odd = (n.scale_by(0.5) - nearest(n.scale_by(0.5), f64::EPSILON)).magnitude();
    let sign =
        n.magnitude().if_less(L::constant(5e5), L::constant(1.0) - odd.scale_by(4.0), L::constant(f64::NAN));
    (sign * rest) * series(rest * rest, 11, |k| if k % 2 == 0 { 1.0 } else { -1.0 } / factorial(2 * k + 1))
}

#[cfg(test)]
mod tests {
    use super::Elementary::*;
    use super::*;
    use crate::number::{Scalar, irregular};

    #[test]
    fn they_agree_with_the_standard_library() {
        for i in 1..20_000 {
            let x = 10f64.powf(17.0 * irregular(i) - 12.0) * if i % 2 == 0 { 1.0 } else { -1.0 };
            for function in [Exp, ExpM1, Ln, Sin, Cos, Tan, Tanh] {
                let (found, exact) = (apply(function, x).unwrap(), x.apply(function));
                let is_close = (found - exact).abs() <= 1e-15 * exact.abs() + 1e-307;
                assert!(
                    is_close || !(found.is_finite() || exact.abs() < 1e308),
                    "{function:?}({x}) = {found}"
                );
            }
            assert!((power(x.abs(), 2.5) / x.abs().powf(2.5) - 1.0).abs() < 1e-13);
        }
        assert_eq!([power(0.0, 1.5), exp(f64::NEG_INFINITY, 0.0), ln(1.0)], [0.0; 3]);
        assert!([ln(-1.0), ln(f64::NAN), exp(f64::NAN, 0.0), wave(1e9, 0.0)].iter().all(|x| x.is_nan()));
    }
}
