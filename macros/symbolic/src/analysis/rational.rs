//! The stability function R = P / Q, as written and as meant (Hairer and Wanner, volume II, IV.2 and IV.3).

use super::uncertain::Uncertain;
use crate::algebra::linear::{dot, reversed_characteristic};
use crate::algebra::polynomial::Polynomial;
use crate::algebra::real::Real;
use crate::table::Table;

/// P / Q with `P(0) = Q(0) = 1`.
#[derive(Clone, Debug)]
pub struct Rational {
    pub p: Polynomial,
    pub q: Polynomial,
}

impl Rational {
    /// R of the coefficients as written, in lowest terms.
    pub fn of(table: &Table) -> Self {
        let full = Self::uncancelled(table);
        full.without(&full.common_factor())
    }

    /// `Q = det(I - z A)`, and P from the Taylor coefficients `b^T A^(k - 1) 1` of R.
    fn uncancelled(table: &Table) -> Self {
        let a = table.step_matrix();
        let mut vector = vec![Real::integer(1); a.len()];
        let higher = (0..a.len()).map(|_| {
            let coefficient = dot(table.b(), &vector);
            vector = a.iter().map(|row| dot(row, &vector)).collect();
            coefficient
        });
        let series = std::iter::once(Real::integer(1)).chain(higher).collect();
        let q = reversed_characteristic(&a);
        Self { p: q.times(&series).truncated(a.len()), q }
    }

    fn common_factor(&self) -> Polynomial {
        let common = self.p.gcd(&self.q);
        let constant = common.coefficient(0);
        if common.degree() == 0 || constant.is_zero() {
            Polynomial::one()
        } else {
            common.map(|_, x| x / &constant)
        }
    }

    /// Divides as power series do, so that the constant terms stay 1 even if a remainder is left.
    fn without(&self, factor: &Polynomial) -> Self {
        let divided = |p: &Polynomial| {
            let mut quotient: Vec<Real> = Vec::new();
            for k in 0..=p.degree().saturating_sub(factor.degree()) {
                let known: Real =
                    factor.coefficients()[1..].iter().zip(quotient.iter().rev()).map(|(f, x)| f * x).sum();
                quotient.push(p.coefficient(k) - known);
            }
            quotient.into_iter().collect()
        };
        Self { p: divided(&self.p), q: divided(&self.q) }
    }

    /// Makes R agree with the given start of the exponential series, as far as P reaches.
    fn matched_to(&self, exponential: &Polynomial) -> Self {
        let target = self.q.times(exponential);
        let p = self.p.map(|k, x| if k <= exponential.degree() { target.coefficient(k) } else { x.clone() });
        Self { p, q: self.q.clone() }
    }
}

/// R of the method that the coefficients stand for.
pub type Ideal = Uncertain<Rational>;

impl Ideal {
    /// Returns R as written too. `exponential` is the series of exp up to the method's order, and
    /// `uncertainty` that of an entry.
    pub fn of(table: &Table, exponential: &Polynomial, uncertainty: f64) -> (Rational, Self) {
        let full = Rational::uncancelled(table);
        let factor = full.common_factor();
        let written = full.without(&factor);
        let ideal =
            Self::new(written.matched_to(exponential), std::slice::from_ref(table), uncertainty, |nudged| {
                Rational::uncancelled(&nudged[0]).without(&factor).matched_to(exponential)
            });
        let (p, q) =
            (ideal.significant(|r| r.p.clone()).degree(), ideal.significant(|r| r.q.clone()).degree());
        (written, ideal.map(|r| Rational { p: r.p.truncated(p), q: r.q.truncated(q) }))
    }
}
