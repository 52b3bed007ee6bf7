//! Polynomials over [`Real`].

use super::real::Real;

/// Coefficients in ascending powers, without trailing zeros.
#[derive(Clone, Debug)]
pub struct Polynomial(Vec<Real>);

impl FromIterator<Real> for Polynomial {
    fn from_iter<I: IntoIterator<Item = Real>>(coefficients: I) -> Self {
        let mut coefficients: Vec<_> = coefficients.into_iter().collect();
        while coefficients.pop_if(|last| last.is_zero()).is_some() {}
        Self(coefficients)
    }
}

impl Polynomial {
    pub fn one() -> Self {
        Self(vec![Real::integer(1)])
    }

    pub fn monomial(coefficient: Real, power: usize) -> Self {
        std::iter::repeat_n(Real::ZERO, power).chain([coefficient]).collect()
    }

    pub fn coefficients(&self) -> &[Real] {
        &self.0
    }

    pub fn coefficient(&self, power: usize) -> Real {
        self.0.get(power).cloned().unwrap_or(Real::ZERO)
    }

    /// Zero for the zero polynomial too.
    pub fn degree(&self) -> usize {
        self.0.len().saturating_sub(1)
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn at(&self, x: &Real) -> Real {
        self.0.iter().rev().fold(Real::ZERO, |value, coefficient| value * x + coefficient)
    }

    pub fn map(&self, change: impl Fn(usize, &Real) -> Real) -> Self {
        self.0.iter().enumerate().map(|(power, coefficient)| change(power, coefficient)).collect()
    }

    /// `p(-x)`.
    pub fn reflected(&self) -> Self {
        self.map(|power, x| if power % 2 == 0 { x.clone() } else { -x.clone() })
    }

    /// The coefficients in the opposite order.
    pub fn reversed(&self) -> Self {
        self.0.iter().rev().cloned().collect()
    }

    /// The terms up to this degree.
    pub fn truncated(&self, degree: usize) -> Self {
        self.0.iter().take(degree + 1).cloned().collect()
    }

    pub fn plus(&self, other: &Self) -> Self {
        (0..self.0.len().max(other.0.len())).map(|k| self.coefficient(k) + other.coefficient(k)).collect()
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.plus(&other.map(|_, x| -x.clone()))
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut product = vec![Real::ZERO; self.0.len() + other.0.len()];
        for (j, y) in other.0.iter().enumerate().filter(|(_, y)| !y.is_zero()) {
            for (i, x) in self.0.iter().enumerate() {
                product[i + j] = &product[i + j] + x * y;
            }
        }
        product.into_iter().collect()
    }

    /// `p(inner(x))`.
    pub fn of(&self, inner: &Self) -> Self {
        let step = |value: Self, x: &Real| value.times(inner).plus(&Self::monomial(x.clone(), 0));
        self.0.iter().rev().fold(Self(Vec::new()), step)
    }

    /// The divisor must not be zero.
    fn remainder(&self, divisor: &Self) -> Self {
        let n = divisor.degree();
        let mut rest = self.0.clone();
        for k in (n..rest.len()).rev() {
            let factor = &rest[k] / &divisor.0[n];
            for j in 0..n {
                rest[k - n + j] = &rest[k - n + j] - &factor * &divisor.0[j];
            }
        }
        rest.into_iter().take(n).collect()
    }

    /// A greatest common divisor, by Euclid's algorithm.
    pub fn gcd(&self, other: &Self) -> Self {
        let (mut x, mut y) = (self.clone(), other.clone());
        while !y.is_zero() {
            let remainder = x.remainder(&y);
            (x, y) = (y, remainder);
        }
        x
    }

    /// Whether every root has a negative real part, by Routh's criterion.
    pub fn is_hurwitz(&self) -> bool {
        let part = |parity| self.map(|power, x| if power % 2 == parity { x.clone() } else { Real::ZERO });
        let n = self.degree();
        let (mut upper, mut lower) = (part(n % 2), part(1 - n % 2));
        for degree in (0..n).rev() {
            if !(upper.coefficient(degree + 1) * lower.coefficient(degree)).is_positive() {
                return false;
            }
            let remainder = upper.remainder(&lower);
            (upper, lower) = (lower, remainder);
        }
        true
    }
}
