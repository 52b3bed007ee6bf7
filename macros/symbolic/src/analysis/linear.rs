//! A method's properties on linear problems, rounded to `f64`.

use std::cell::LazyCell;

use super::Slack;
use super::oscillator::StepMatrix;
use super::rational::Rational;
use super::stability::Stability;
use crate::algebra::polynomial::Polynomial;
use crate::algebra::real::rounded;
use crate::coefficients::Coefficients;
use crate::printing;
use crate::syntax::Declaration;
use crate::table::Table;

#[derive(Default)]
pub struct Linear {
    /// P and Q, or the trace and the determinant of a step of a method for second-order equations.
    pub written: (Vec<f64>, Vec<f64>),
    pub ideal: (Vec<f64>, Vec<f64>),
    /// Whether those two differ.
    pub rounded: bool,
    pub a_stable: bool,
    pub l_stable: bool,
    pub real_interval: f64,
    pub imaginary_interval: f64,
    pub learnability: (usize, f64),
    pub defect: Vec<f64>,
    pub formula: String,
    pub equation: String,
}

impl Linear {
    pub fn of(
        declaration: &Declaration,
        coefficients: &Coefficients,
        tables: &[Table],
        order: usize,
        slack: Slack,
    ) -> Self {
        if coefficients.family().is_second_order() {
            return Self::of_second_order(tables, order, slack);
        }
        let stability = Stability::of(&tables[0], order, slack, coefficients.evaluator.precision);
        let (written, ideal) = (&stability.written, &stability.ideal.value);
        let (learnability_order, learnability_constant) = stability.learnability_term();
        let [p, q] = closed_forms(declaration, ideal);
        Self {
            written: pair(&written.p, &written.q),
            ideal: pair(&ideal.p, &ideal.q),
            rounded: !written.p.minus(&ideal.p).is_zero() || written.q.degree() > ideal.q.degree(),
            a_stable: stability.a_stable,
            l_stable: stability.l_stable(),
            real_interval: stability.real_interval,
            imaginary_interval: stability.imaginary_interval,
            learnability: (learnability_order, learnability_constant.to_f64()),
            defect: rounded(&stability.defect),
            formula: printing::ratio(&p, &q),
            equation: printing::learnability_equation(&p, &q),
        }
    }

    /// No single rate makes such a step exact, so there is no learnability equation.
    fn of_second_order(tables: &[Table], order: usize, slack: Slack) -> Self {
        let matrix = StepMatrix::of_nystrom(tables, slack);
        let (trace, determinant) = matrix.ideal(order);
        Self {
            written: pair(&matrix.value.trace, &matrix.value.determinant),
            ideal: pair(&trace, &determinant),
            imaginary_interval: matrix.imaginary_interval(order, slack),
            formula: matrix.formula(order),
            ..Self::default()
        }
    }
}

fn pair(first: &Polynomial, second: &Polynomial) -> (Vec<f64>, Vec<f64>) {
    (rounded(first.coefficients()), rounded(second.coefficients()))
}

/// The terms of P and Q as text.
fn closed_forms(declaration: &Declaration, r: &Rational) -> [Vec<printing::Term>; 2] {
    let conjugate = LazyCell::new(|| {
        Coefficients::conjugate(declaration)
            .map(|(radicand, method)| (radicand, Rational::of(&method.linear()[0])))
    });
    let terms = |part: fn(&Rational) -> &Polynomial| {
        let conjugate_of = |k| conjugate.as_ref().map(|(radicand, r)| (*radicand, part(r).coefficient(k)));
        printing::terms(part(r), conjugate_of)
    };
    [terms(|r| &r.p), terms(|r| &r.q)]
}
