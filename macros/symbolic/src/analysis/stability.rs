//! What follows from the stability function.

use super::Slack;
use super::rational::{Ideal, Rational};
use crate::algebra::polynomial::Polynomial;
use crate::algebra::positivity::reach;
use crate::algebra::real::Real;
use crate::coefficients::Coefficients;

/// The least number of Taylor coefficients of the defect, and the least beyond the number of stages.
const DEFECT_TERMS: (usize, usize) = (40, 24);

#[derive(Debug)]
pub struct Stability {
    pub written: Rational,
    /// R of the method that rounded coefficients stand for. All that follows describes it.
    pub ideal: Rational,
    pub real_interval: f64,
    pub imaginary_interval: f64,
    pub a_stable: bool,
    /// The Taylor coefficients of `P(w) - Q(w) exp(w)`.
    pub defect: Vec<Real>,
}

impl Stability {
    pub fn of(coefficients: &Coefficients, order: usize, slack: Slack) -> Self {
        let terms = DEFECT_TERMS.0.max(coefficients.stages() + DEFECT_TERMS.1);
        let exponential = exponential(terms, coefficients.precision());
        let (written, ideal) = Ideal::of(coefficients, &exponential.truncated(order), slack.entry());
        let imaginary_interval = imaginary_interval(&ideal, order, slack);
        Self {
            real_interval: real_interval(&ideal, slack),
            imaginary_interval,
            a_stable: imaginary_interval.is_infinite() && ideal.r.q.reflected().is_hurwitz(),
            defect: defect(&ideal, &exponential, order),
            written,
            ideal: ideal.r,
        }
    }

    pub fn l_stable(&self) -> bool {
        self.a_stable && self.ideal.p.degree() < self.ideal.q.degree()
    }

    /// `(m, C)` such that `R(w) = exp(z)` has a root with `w / z - 1 = C z^m + ...`.
    pub fn learnability_term(&self) -> (usize, Real) {
        let first = self.defect.iter().position(|x| !x.is_zero()).unwrap_or(self.defect.len() - 1);
        (first - 1, -self.defect[first].clone())
    }
}

fn exponential(terms: usize, precision: u64) -> Polynomial {
    let mut term = Real::integer(1).limited_to(precision);
    let next = |k: usize| {
        term = &term / Real::integer(k.max(1));
        term.clone()
    };
    (0..terms).map(next).collect()
}

/// Until the first pole, which |R| cannot reach without passing 1, `|R| <= 1` means `-Q <= P <= Q`.
fn real_interval(ideal: &Ideal, slack: Slack) -> f64 {
    let side = |gap: fn(&Rational) -> Polynomial| reach(&ideal.significant(gap).reflected(), slack.identity);
    side(|r| r.q.minus(&r.p)).min(side(|r| r.q.plus(&r.p)))
}

/// Follows `E = |Q(iy)|^2 - |P(iy)|^2`, a polynomial in y^2 that vanishes up to the order.
fn imaginary_interval(ideal: &Ideal, order: usize, slack: Slack) -> f64 {
    let e = ideal.significant(|r| r.q.times(&r.q.reflected()).minus(&r.p.times(&r.p.reflected())));
    let coefficient = |k: usize| if 2 * k <= order { Real::ZERO } else { e.coefficient(2 * k) };
    let in_z_squared: Polynomial = (0..=e.degree() / 2).map(coefficient).collect();
    reach(&in_z_squared.reflected(), slack.identity).sqrt()
}

fn defect(ideal: &Ideal, exponential: &Polynomial, order: usize) -> Vec<Real> {
    let defect =
        |r: &Rational, degree| r.p.minus(&exponential.truncated(degree).times(&r.q)).truncated(degree);
    // On linear problems the order may be higher, but not above that of the Pade approximant.
    let highest = ideal.r.p.degree() + ideal.r.q.degree();
    let significant = ideal.significant(|r| defect(r, highest));
    let linear_order =
        order + (order + 1..=highest).take_while(|&k| significant.coefficient(k).is_zero()).count();
    let series = defect(&ideal.r, exponential.degree());
    (0..=exponential.degree())
        .map(|k| if k <= linear_order { Real::ZERO } else { series.coefficient(k) })
        .collect()
}
