//! What follows from the stability function.

use super::Slack;
use super::oscillator::imaginary_reach;
use super::rational::{Ideal, Rational};
use crate::algebra::complex::simple_roots;
use crate::algebra::polynomial::Polynomial;
use crate::algebra::positivity::reach;
use crate::algebra::real::Real;
use crate::table::Table;

/// The least number of Taylor coefficients of the defect, and the least beyond the number of stages.
const DEFECT_TERMS: (usize, usize) = (40, 24);

#[derive(Debug)]
pub struct Stability {
    pub written: Rational,
    /// R of the method that rounded coefficients stand for. All that follows describes it.
    pub ideal: Ideal,
    pub real_interval: f64,
    pub imaginary_interval: f64,
    pub a_stable: bool,
    /// The Taylor coefficients of `P(w) - Q(w) exp(w)`.
    pub defect: Vec<Real>,
}

impl Stability {
    pub fn of(table: &Table, order: usize, slack: Slack, precision: u64) -> Self {
        let terms = DEFECT_TERMS.0.max(table.stages() + DEFECT_TERMS.1);
        let exponential = exponential(terms, precision);
        let (written, ideal) = Ideal::of(table, &exponential.truncated(order), slack.entry());
        let imaginary_interval = imaginary_interval(&ideal, order, slack);
        Self {
            real_interval: real_interval(&ideal, slack),
            imaginary_interval,
            a_stable: imaginary_interval.is_infinite() && ideal.value.q.reflected().is_hurwitz(),
            defect: defect(&ideal, &exponential, order),
            written,
            ideal,
        }
    }

    pub fn l_stable(&self) -> bool {
        self.a_stable && self.ideal.value.p.degree() < self.ideal.value.q.degree()
    }

    /// The largest alpha, in degrees, with `|R| <= 1` wherever `|arg(-z)| <= alpha`.
    pub fn angle(&self, slack: Slack) -> Option<f64> {
        if self.a_stable || self.real_interval.is_finite() {
            return self.a_stable.then_some(90.0);
        }
        // In a sector without poles |R| is largest on the edge, so one ray decides.
        let poles = simple_roots(&self.ideal.value.q).unwrap_or_default();
        let angles = poles.iter().map(|pole| pole.im.size().atan2(-pole.re.to_f64()));
        let (mut low, mut high) = (0.0, angles.fold(std::f64::consts::FRAC_PI_2, f64::min));
        for _ in 0..30 {
            let angle = f64::midpoint(low, high);
            let margin = self.ideal.significant(|r| on_ray(&r.q, angle).minus(&on_ray(&r.p, angle)));
            *(if reach(&margin, slack.identity).is_infinite() { &mut low } else { &mut high }) = angle;
        }
        Some(low.to_degrees())
    }

    /// `(m, C)` such that `R(w) = exp(z)` has a root with `w / z - 1 = C z^m + ...`.
    pub fn learnability_term(&self) -> (usize, Real) {
        let first = self.defect.iter().position(|x| !x.is_zero()).unwrap_or(self.defect.len() - 1);
        (first - 1, -self.defect[first].clone())
    }
}

/// `|p(-r exp(i angle))|^2` as a polynomial in r.
fn on_ray(p: &Polynomial, angle: f64) -> Polynomial {
    let p = p.reflected();
    let term = |j: usize, k: usize| {
        p.coefficient(j) * p.coefficient(k) * Real::from_f64((j.abs_diff(k) as f64 * angle).cos())
    };
    (0..=2 * p.degree()).map(|n| (0..=n).map(|j| term(j, n - j)).sum()).collect()
}

pub fn exponential(terms: usize, precision: u64) -> Polynomial {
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
    imaginary_reach(&e.map(|k, x| if k <= order { Real::ZERO } else { x.clone() }), slack)
}

fn defect(ideal: &Ideal, exponential: &Polynomial, order: usize) -> Vec<Real> {
    let defect =
        |r: &Rational, degree| r.p.minus(&exponential.truncated(degree).times(&r.q)).truncated(degree);
    // On linear problems the order may be higher, but not above that of the Pade approximant.
    let highest = ideal.value.p.degree() + ideal.value.q.degree();
    let significant = ideal.significant(|r| defect(r, highest));
    let linear_order =
        order + (order + 1..=highest).take_while(|&k| significant.coefficient(k).is_zero()).count();
    let series = defect(&ideal.value, exponential.degree());
    (0..=exponential.degree())
        .map(|k| if k <= linear_order { Real::ZERO } else { series.coefficient(k) })
        .collect()
}
