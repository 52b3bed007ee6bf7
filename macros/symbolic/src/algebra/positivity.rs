//! How far from the origin a polynomial stays non-negative.
//!
//! With `x = t / (1 - t)` the half line becomes [0, 1], and the Bernstein coefficients there are those of
//! the polynomial over binomials. They enclose its values, so subdivision cannot step over a dip.

use super::polynomial::Polynomial;
use super::real::{Real, WORKING_BITS};

/// Keeps subdivision finite at a double root, where a Chebyshev method's |R| touches 1.
const LEAST_SLACK: f64 = 1e-18;

/// The largest r with `p >= 0` on [0, r]. Dips below `slack` times the lowest coefficient do not count.
pub fn reach(polynomial: &Polynomial, slack: f64) -> f64 {
    let significant = polynomial.coefficients().iter().skip_while(|x| x.is_zero());
    let p: Polynomial = significant.map(|x| x.limited_to(2 * WORKING_BITS)).collect();
    if p.is_zero() {
        return f64::INFINITY;
    }
    if p.coefficient(0).is_negative() {
        return 0.0;
    }
    let mut binomial = Real::integer(1).limited_to(2 * WORKING_BITS);
    let mut bernstein = Vec::new();
    for (k, coefficient) in p.coefficients().iter().enumerate() {
        bernstein.push(coefficient / &binomial);
        binomial = binomial * Real::integer(p.degree() - k) / Real::integer(k + 1);
    }
    bernstein[0] = &bernstein[0] + &bernstein[0] * Real::from_f64(slack.max(LEAST_SLACK));
    first_crossing(bernstein).map_or(f64::INFINITY, |(low, high)| bisect(&p, low, high))
}

/// `(t, 1 - t)`, so that both ends of [0, 1] are resolved.
type Point = (f64, f64);

/// An interval of x that holds the first change of sign and no other.
fn first_crossing(bernstein: Vec<Real>) -> Option<(f64, f64)> {
    let x = |point: Point| point.0 / point.1;
    let mut pending = vec![(bernstein, (0.0, 1.0), (1.0, 0.0))];
    while let Some((coefficients, low, high)) = pending.pop() {
        let Some(first_negative) = coefficients.iter().position(Real::is_negative) else { continue };
        let middle: Point = (f64::midpoint(low.0, high.0), f64::midpoint(low.1, high.1));
        let single = coefficients[first_negative..].iter().all(Real::is_negative) && x(high).is_finite();
        if single {
            return Some((x(low), x(high)));
        }
        if x(middle) <= x(low) || x(middle) >= x(high) {
            return Some((x(low), x(low)));
        }
        let (left, right) = halves(coefficients);
        pending.extend([(right, middle, high), (left, low, middle)]);
    }
    None
}

/// De Casteljau's subdivision.
fn halves(mut right: Vec<Real>) -> (Vec<Real>, Vec<Real>) {
    let mut left = Vec::new();
    for remaining in (0..right.len()).rev() {
        left.push(right[0].clone());
        for i in 0..remaining {
            right[i] = (&right[i] + &right[i + 1]).times_power_of_two(-1);
        }
    }
    (left, right)
}

/// The `f64` nearest to the change of sign. Positive numbers are ordered as their bits are.
fn bisect(p: &Polynomial, low: f64, high: f64) -> f64 {
    let value = |bits| Real::from_f64(f64::from_bits(bits));
    let (mut low, mut high) = (low.to_bits(), high.to_bits());
    while high - low > 1 {
        let middle = u64::midpoint(low, high);
        *(if p.at(&value(middle)).is_negative() { &mut high } else { &mut low }) = middle;
    }
    let between = (value(low) + value(high)).times_power_of_two(-1);
    f64::from_bits(if p.at(&between).is_negative() { low } else { high })
}
