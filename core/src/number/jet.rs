//! Truncated Taylor series, from which a filter takes its initial derivatives.

use super::{Elementary, Real, Scalar};
use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Neg, Sub};

/// The first `N` Taylor coefficients of a function of time.
#[derive(Clone, Copy, Debug)]
pub struct Jet<T, const N: usize>(pub [T; N]);

impl<T: Real, const N: usize> Jet<T, N> {
    #[inline(always)]
    pub fn fixed(value: T) -> Self {
        let mut terms = [T::constant(0.0); N];
        terms[0] = value;
        Self(terms)
    }

    fn is_fixed(&self) -> bool {
        self.0[1..].iter().all(|term| term.value() == 0.0) && !T::HAS_DERIVATIVES
    }

    /// The first `known` terms of a function of `self` that starts at `value`, from y' = derivative x'. The
    /// derivative is a series of one term fewer, so the recursion ends.
    fn integrate(self, value: T, known: usize, derivative: impl FnOnce() -> Self) -> Self {
        let mut y = Self::fixed(value);
        if known > 1 && !self.is_fixed() {
            let derivative = derivative();
            for k in 1..known {
                for j in 1..=k {
                    y.0[k] = y.0[k] + (self.0[j] * derivative.0[k - j]).scale_by(j as f64 / k as f64);
                }
            }
        }
        y
    }

    fn compose(self, function: Elementary, known: usize) -> Self {
        self.integrate(self.0[0].apply(function), known, || {
            let x = Partial { jet: self, known: known - 1 };
            function.derivative(x, || x.apply(function)).jet
        })
    }

    fn raise(self, exponent: f64, known: usize) -> Self {
        if exponent == 0.0 {
            return Self::constant(1.0);
        }
        let value = self.0[0].power(T::constant(exponent));
        self.integrate(value, known, || self.raise(exponent - 1.0, known - 1).scale_by(exponent))
    }
}

impl<T: Real, const N: usize> Scalar for Jet<T, N> {
    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self::fixed(T::constant(value))
    }
    fn value(self) -> f64 {
        self.0[0].value()
    }
    fn apply(self, function: Elementary) -> Self {
        self.compose(function, N)
    }
    #[inline(always)]
    fn scale_by(self, factor: f64) -> Self {
        Self(self.0.map(|term| term.scale_by(factor)))
    }
    /// A tie goes to the side that the solution moves to.
    fn compare(self, other: Self) -> Option<Ordering> {
        self.0.iter().map(|term| term.value()).partial_cmp(other.0.iter().map(|term| term.value()))
    }
    fn power(self, exponent: Self) -> Self {
        if exponent.is_fixed() || self.value() <= 0.0 {
            self.raise(exponent.value(), N)
        } else {
            (exponent * self.apply(Elementary::Ln)).apply(Elementary::Exp)
        }
    }
}

impl<T: Real, const N: usize> Add for Jet<T, N> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|k| self.0[k] + other.0[k]))
    }
}

impl<T: Real, const N: usize> Sub for Jet<T, N> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|k| self.0[k] - other.0[k]))
    }
}

impl<T: Real, const N: usize> Neg for Jet<T, N> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self(self.0.map(Neg::neg))
    }
}

impl<T: Real, const N: usize> Mul for Jet<T, N> {
    type Output = Self;
    #[inline]
    fn mul(self, other: Self) -> Self {
        let mut product = Self::constant(0.0);
        for k in 0..N {
            for j in 0..=k {
                product.0[k] = product.0[k] + self.0[j] * other.0[k - j];
            }
        }
        product
    }
}

impl<T: Real, const N: usize> Div for Jet<T, N> {
    type Output = Self;
    #[inline]
    fn div(mut self, other: Self) -> Self {
        for k in 0..N {
            for j in 0..k {
                self.0[k] = self.0[k] - self.0[j] * other.0[k - j];
            }
            self.0[k] = self.0[k] / other.0[0];
        }
        self
    }
}

/// A series of which only the first `known` terms are needed.
#[derive(Clone, Copy, Debug)]
struct Partial<T, const N: usize> {
    jet: Jet<T, N>,
    known: usize,
}

impl<T: Real, const N: usize> Scalar for Partial<T, N> {
    fn constant(value: f64) -> Self {
        Self { jet: Jet::constant(value), known: N }
    }
    fn value(self) -> f64 {
        self.jet.value()
    }
    fn apply(self, function: Elementary) -> Self {
        Self { jet: self.jet.compose(function, self.known), ..self }
    }
}

macro_rules! partial_operators {
    ($($op:ident $name:ident),*) => {$(
        impl<T: Real, const N: usize> $op for Partial<T, N> {
            type Output = Self;
            fn $name(self, other: Self) -> Self {
                Self { jet: self.jet.$name(other.jet), known: self.known.min(other.known) }
            }
        }
    )*};
}

partial_operators!(Add add, Sub sub, Mul mul, Div div);

impl<T: Real, const N: usize> Neg for Partial<T, N> {
    type Output = Self;
    fn neg(self) -> Self {
        Self { jet: -self.jet, ..self }
    }
}
