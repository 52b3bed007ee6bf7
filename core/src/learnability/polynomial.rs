//! Values and roots of polynomials, whose coefficients are in ascending powers.

use std::f64::consts::TAU;
use std::ops::Add;

use super::C64;

/// The relative accuracy of a double root: roots closer than this cannot be told apart.
pub(super) const DOUBLE_ROOT_ACCURACY: f64 = 3e-7;

pub(super) fn value<T: Copy>(coefficients: &[T], x: C64) -> C64
where
    C64: Add<T, Output = C64>,
{
    coefficients.iter().rev().fold(C64::ZERO, |sum, &coefficient| sum * x + coefficient)
}

pub(super) fn derivative(coefficients: &[f64]) -> Vec<f64> {
    coefficients.iter().enumerate().skip(1).map(|(power, coefficient)| power as f64 * coefficient).collect()
}

/// `a / b` without squaring `b`, whose square may be out of range.
pub(super) fn divide(a: C64, b: C64) -> C64 {
    let scale = b.l1_norm().recip();
    (a * scale) / (b * scale)
}

/// A polynomial at one point.
pub(super) struct Evaluation {
    pub value: C64,
    pub slope: C64,
    /// Whether the value is so small that rounding could account for it.
    pub vanishes: bool,
}

/// Horner's rule, on coefficients in descending powers.
pub(super) fn evaluate(descending: impl Iterator<Item = C64>, x: C64) -> Evaluation {
    let (mut value, mut slope, mut size) = (C64::ZERO, C64::ZERO, 0.0);
    let radius = modulus(x);
    for coefficient in descending {
        slope = slope * x + value;
        value = value * x + coefficient;
        size = size * radius + coefficient.l1_norm();
    }
    Evaluation { value, slope, vanishes: value.l1_norm() <= 4.0 * f64::EPSILON * size }
}

/// `|x|`, by the slow library function only where the square would be out of range.
pub(super) fn modulus(x: C64) -> f64 {
    let square = x.norm_sqr();
    if square.is_normal() { square.sqrt() } else { x.norm() }
}

/// All finite roots, by Aberth's iteration (Bini, Numer. Algorithms 13, 1996).
///
/// Unlike the eigenvalues of a companion matrix, small roots stay accurate beside huge ones. The complex roots
/// of a real polynomial come in exact pairs.
pub(super) fn roots(coefficients: &[C64]) -> Vec<C64> {
    let length = coefficients.iter().rposition(|c| c.l1_norm() >= 1e-300).map_or(0, |last| last + 1);
    let zeros = coefficients[..length].iter().take_while(|&&c| c == C64::ZERO).count();
    let coefficients = &coefficients[zeros..length];
    let mut roots = first_guesses(coefficients);
    let mut settled = vec![false; roots.len()];
    for _ in 0..200 {
        for (index, settled) in settled.iter_mut().enumerate() {
            *settled = *settled || improve(coefficients, &mut roots, index);
        }
        if !settled.contains(&false) {
            break;
        }
    }
    if coefficients.iter().all(|c| c.im == 0.0) {
        pair_conjugates(&mut roots);
    }
    roots.resize(roots.len() + zeros, C64::ZERO);
    roots
}

/// Points on the circles whose radii the upper convex hull of `ln |coefficient|` gives.
fn first_guesses(coefficients: &[C64]) -> Vec<C64> {
    let heights: Vec<f64> = coefficients.iter().map(|c| c.l1_norm().ln()).collect();
    let mut guesses = Vec::with_capacity(heights.len());
    loop {
        let from = guesses.len();
        let slopes = (from + 1..heights.len())
            .map(|to| (to - from, (heights[to] - heights[from]) / (to - from) as f64));
        let Some((count, slope)) = slopes.max_by(|a, b| a.1.total_cmp(&b.1)) else {
            return guesses;
        };
        // The offset breaks the symmetry about the real axis, which the iteration would preserve.
        let angle = |index: usize| TAU * index as f64 / count as f64 + 0.7 + 1.3 * from as f64;
        guesses.extend((0..count).map(|index| C64::from_polar((-slope).exp(), angle(index))));
    }
}

/// One step for one root. Returns whether the root has settled.
fn improve(coefficients: &[C64], roots: &mut [C64], index: usize) -> bool {
    let x = roots[index];
    let (newton, vanishes) = if x.l1_norm() <= 1.0 {
        let at = evaluate(coefficients.iter().rev().copied(), x);
        (divide(at.value, at.slope), at.vanishes)
    } else {
        // In powers of 1 / x nothing overflows.
        let inverse = divide(C64::ONE, x);
        let at = evaluate(coefficients.iter().copied(), inverse);
        (x * divide(at.value, at.value * roots.len() as f64 - inverse * at.slope), at.vanishes)
    };
    let others = roots.iter().enumerate().filter(|&(other, _)| other != index);
    let repulsion: C64 = others.map(|(_, &root)| divide(newton, x - root)).sum();
    let next = x - divide(newton, 1.0 - repulsion);
    // Within a cluster of roots the last step is rounding divided by rounding, and may lead anywhere.
    if next.is_finite() && (!vanishes || (next - x).l1_norm() <= DOUBLE_ROOT_ACCURACY * x.l1_norm()) {
        roots[index] = next;
    }
    vanishes
}

fn pair_conjugates(mut roots: &mut [C64]) {
    while let Some((root, rest)) = std::mem::take(&mut roots).split_first_mut() {
        let distance = |other: C64| (other - root.conj()).l1_norm();
        let partner = (0..rest.len()).min_by(|&a, &b| distance(rest[a]).total_cmp(&distance(rest[b])));
        let complex = root.im.abs() > DOUBLE_ROOT_ACCURACY * root.re.abs();
        if let Some(partner) = partner.filter(|&other| complex && distance(rest[other]) < distance(*root)) {
            rest[partner] = rest[0];
            rest[0] = root.conj();
            roots = &mut rest[1..];
        } else {
            root.im = 0.0;
            roots = rest;
        }
    }
}
