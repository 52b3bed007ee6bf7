//! The stability function R = P / Q, and what follows from it (Hairer and Wanner, volume II, IV.2 and IV.3).

use super::Slack;
use crate::algebra::linear::{dot, reversed_characteristic};
use crate::algebra::polynomial::Polynomial;
use crate::algebra::positivity::reach;
use crate::algebra::real::Real;
use crate::coefficients::Coefficients;

/// The least number of Taylor coefficients of the defect, and the least beyond the degree of R.
const DEFECT_TERMS: (usize, usize) = (40, 24);

/// P / Q with `P(0) = Q(0) = 1`.
#[derive(Clone, Debug)]
pub struct Rational {
    pub p: Polynomial,
    pub q: Polynomial,
}

impl Rational {
    pub fn of(coefficients: &Coefficients) -> Self {
        Self::from_series(coefficients, &series(coefficients))
    }

    fn from_series(coefficients: &Coefficients, series: &Polynomial) -> Self {
        let q = reversed_characteristic(&coefficients.step_matrix());
        lowest_terms(q.times(series).truncated(coefficients.stages()), q)
    }
}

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
        let series = series(coefficients);
        let written = Rational::from_series(coefficients, &series);
        let terms = DEFECT_TERMS.0.max(written.p.degree().max(written.q.degree()) + DEFECT_TERMS.1);
        let exponential = exponential(terms, coefficients.precision());
        let ideal = if slack.absolute == 0.0 {
            written.clone()
        } else {
            let exact_part = exponential.truncated(order);
            let series = series.minus(&series.truncated(order)).plus(&exact_part);
            idealised(&written, &series, coefficients.is_zero_from(1), slack)
        };
        let imaginary_interval = imaginary_interval(&ideal, order, slack);
        Self {
            real_interval: real_interval(&ideal, slack),
            imaginary_interval,
            a_stable: imaginary_interval.is_infinite() && ideal.q.reflected().is_hurwitz(),
            defect: defect(&ideal, &exponential, order, slack),
            written,
            ideal,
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

/// The Taylor coefficients `b^T A^(k - 1) 1` of R, as far as P depends on them.
fn series(coefficients: &Coefficients) -> Polynomial {
    let s = coefficients.stages();
    let mut vector = vec![Real::integer(1); s];
    let higher = (0..s).map(|_| {
        let coefficient = dot(coefficients.b(), &vector);
        vector = coefficients.a[..s].iter().map(|row| dot(&vector, row)).collect();
        coefficient
    });
    std::iter::once(Real::integer(1)).chain(higher).collect()
}

fn exponential(terms: usize, precision: u64) -> Polynomial {
    let mut term = Real::integer(1).limited_to(precision);
    let next = |k: usize| {
        term = &term / Real::integer(k.max(1));
        term.clone()
    };
    (0..terms).map(next).collect()
}

fn lowest_terms(p: Polynomial, q: Polynomial) -> Rational {
    let common = p.gcd(&q);
    let constant = common.coefficient(0);
    if common.degree() == 0 || constant.is_zero() {
        return Rational { p, q };
    }
    let common = common.map(|_, x| x / &constant);
    Rational { p: p.divided(&common).0, q: q.divided(&common).0 }
}

fn sizes(polynomial: &Polynomial) -> Polynomial {
    polynomial.map(|_, x| x.abs())
}

/// Whether a sum is no more than the rounding of terms whose sizes add up to `size`.
fn is_rounding(sum: &Real, size: &Real, slack: Slack) -> bool {
    sum.is_zero() || (!size.is_zero() && (sum / size).within(slack.relative))
}

fn without_rounding(sums: &Polynomial, sizes: &Polynomial, slack: Slack) -> Polynomial {
    sums.map(|k, sum| if is_rounding(sum, &sizes.coefficient(k), slack) { Real::ZERO } else { sum.clone() })
}

/// Rebuilds P from the ideal series, and drops leading coefficients that are only rounding.
fn idealised(written: &Rational, series: &Polynomial, triangular: bool, slack: Slack) -> Rational {
    let mut q = written.q.clone();
    while !triangular
        && q.degree() > 0
        && is_rounding(&q.coefficient(q.degree()), &q.coefficient(q.degree() - 1), slack)
    {
        q = q.truncated(q.degree() - 1);
    }
    let p = q.times(series).truncated(written.p.degree());
    let significant = without_rounding(&p, &sizes(&q).times(&sizes(series)), slack);
    Rational { p: p.truncated(significant.degree()), q }
}

/// Until the first pole, which |R| cannot reach without passing 1, `|R| <= 1` means `-Q <= P <= Q`.
fn real_interval(r: &Rational, slack: Slack) -> f64 {
    let size = sizes(&r.p).plus(&sizes(&r.q));
    let side = |gap: Polynomial| reach(&without_rounding(&gap, &size, slack).reflected(), slack.absolute);
    side(r.q.minus(&r.p)).min(side(r.q.plus(&r.p)))
}

/// Follows `E = |Q(iy)|^2 - |P(iy)|^2`, a polynomial in y^2 that vanishes up to the order.
fn imaginary_interval(r: &Rational, order: usize, slack: Slack) -> f64 {
    let e = r.q.times(&r.q.reflected()).minus(&r.p.times(&r.p.reflected()));
    let size = sizes(&r.q).times(&sizes(&r.q)).plus(&sizes(&r.p).times(&sizes(&r.p)));
    let e = without_rounding(&e, &size, slack);
    let in_z_squared: Polynomial = (order / 2 + 1..=e.degree() / 2).map(|k| e.coefficient(2 * k)).collect();
    let padding = Polynomial::monomial(Real::integer(1), order / 2 + 1);
    reach(&in_z_squared.times(&padding).reflected(), slack.absolute).sqrt()
}

fn defect(r: &Rational, exponential: &Polynomial, order: usize, slack: Slack) -> Vec<Real> {
    let defect = r.p.minus(&r.q.times(exponential));
    let size = sizes(&r.q).times(exponential);
    // On linear problems the order may be higher, but not above that of the Pade approximant.
    let vanishes = |k: usize| {
        k <= order
            || (k <= r.p.degree() + r.q.degree()
                && is_rounding(&defect.coefficient(k), &size.coefficient(k), slack))
    };
    let zeros = (0..).take_while(|&k| vanishes(k)).count();
    (0..=exponential.degree()).map(|k| if k < zeros { Real::ZERO } else { defect.coefficient(k) }).collect()
}
