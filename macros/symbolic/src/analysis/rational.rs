//! The stability function R = P / Q, as written and as meant (Hairer and Wanner, volume II, IV.2 and IV.3).

use crate::algebra::linear::{dot, reversed_characteristic};
use crate::algebra::polynomial::Polynomial;
use crate::algebra::real::{Real, WORKING_BITS};
use crate::coefficients::Coefficients;

/// The size of a trial change to the entries: small enough for its effect to be linear.
const NUDGE: f64 = 1e-30;

/// P / Q with `P(0) = Q(0) = 1`.
#[derive(Clone, Debug)]
pub struct Rational {
    pub p: Polynomial,
    pub q: Polynomial,
}

impl Rational {
    /// R of the coefficients as written, in lowest terms.
    pub fn of(coefficients: &Coefficients) -> Self {
        let full = Self::uncancelled(coefficients);
        full.without(&full.common_factor())
    }

    /// `Q = det(I - z A)`, and P from the Taylor coefficients `b^T A^(k - 1) 1` of R.
    fn uncancelled(coefficients: &Coefficients) -> Self {
        let a = coefficients.step_matrix();
        let mut vector = vec![Real::integer(1); a.len()];
        let higher = (0..a.len()).map(|_| {
            let coefficient = dot(coefficients.b(), &vector);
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

/// R of the method that the coefficients stand for, and how far their rounding can move it.
///
/// A coefficient of P, Q or a polynomial made of them may be tiny and real, or tiny and only rounding. No
/// fixed threshold tells the two apart, so R is computed again from nudged entries.
#[derive(Debug)]
pub struct Ideal {
    pub r: Rational,
    nudged: Vec<Rational>,
    /// The uncertainty of an entry over [`NUDGE`].
    scale: Real,
}

impl Ideal {
    /// Returns R as written too. `exponential` is the series of exp up to the method's order, and
    /// `uncertainty` that of an entry.
    pub fn of(coefficients: &Coefficients, exponential: &Polynomial, uncertainty: f64) -> (Rational, Self) {
        let full = Rational::uncancelled(coefficients);
        let factor = full.common_factor();
        let written = full.without(&factor);
        let scale = Real::from_f64(uncertainty / NUDGE);
        if uncertainty == 0.0 {
            return (written.clone(), Self { r: written, nudged: Vec::new(), scale });
        }
        // Two patterns, since one may happen to leave some coefficient unmoved.
        let nudged = [0x9e37_79b9_7f4a_7c15, 0xc2b2_ae3d_27d4_eb4f].map(|pattern| {
            Rational::uncancelled(&nudge(coefficients, pattern)).without(&factor).matched_to(exponential)
        });
        let mut ideal = Self { r: written.matched_to(exponential), nudged: nudged.into(), scale };
        let (p, q) =
            (ideal.significant(|r| r.p.clone()).degree(), ideal.significant(|r| r.q.clone()).degree());
        for r in ideal.nudged.iter_mut().chain([&mut ideal.r]) {
            *r = Rational { p: r.p.truncated(p), q: r.q.truncated(q) };
        }
        (written, ideal)
    }

    /// A polynomial made of P and Q, without the terms that rounding alone could have made.
    pub fn significant(&self, polynomial: impl Fn(&Rational) -> Polynomial) -> Polynomial {
        let value = polynomial(&self.r);
        let changes: Vec<_> = self.nudged.iter().map(|r| polynomial(r).minus(&value)).collect();
        value.map(|k, x| {
            let swamps =
                |change: &Polynomial| (x.abs() - change.coefficient(k).abs() * &self.scale).is_negative();
            if k > 0 && changes.iter().any(swamps) { Real::ZERO } else { x.clone() }
        })
    }
}

/// Changes the entries as rounding would: zeros stay zero, and equal entries stay equal.
fn nudge(coefficients: &Coefficients, pattern: u64) -> Coefficients {
    let mut nudged = coefficients.clone();
    for x in nudged.a.iter_mut().chain(&mut nudged.weights).flatten().filter(|x| !x.is_zero()) {
        let bits = x.to_f64().to_bits();
        let hash = (bits ^ (bits >> 32)).wrapping_mul(pattern) as i64 as f64 / i64::MAX as f64;
        *x = x.limited_to(2 * WORKING_BITS) + Real::from_f64(NUDGE * f64::midpoint(hash, hash.signum()));
    }
    nudged
}
