//! A number whose arithmetic is calls.
//!
//! Inlined, each operation on a dual or a series is dozens of instructions, and the time to optimise a function
//! grows faster than its length. A model of a thousand written-out equations would take many minutes.

use super::{Elementary, Scalar};
use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Neg, Sub};

#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Outlined<X>(pub X);

// SAFETY: it is `repr(transparent)` over `X` and adds no invariant.
unsafe impl<X> bytemuck::TransparentWrapper<X> for Outlined<X> {}

impl<X: Scalar> Scalar for Outlined<X> {
    #[inline(never)]
    fn constant(value: f64) -> Self {
        Self(X::constant(value))
    }
    #[inline]
    fn value(self) -> f64 {
        self.0.value()
    }
    #[inline]
    fn peek(self) -> f64 {
        self.0.peek()
    }
    #[inline(never)]
    fn if_less(self, other: Self, less: Self, otherwise: Self) -> Self {
        Self(self.0.if_less(other.0, less.0, otherwise.0))
    }
    #[inline(never)]
    fn switch(self, other: Self, less: Self, otherwise: Self) -> Self {
        Self(self.0.switch(other.0, less.0, otherwise.0))
    }
    #[inline(never)]
    fn apply(self, function: Elementary) -> Self {
        Self(self.0.apply(function))
    }
    #[inline(never)]
    fn scale_by(self, factor: f64) -> Self {
        Self(self.0.scale_by(factor))
    }
    #[inline(never)]
    fn compare(self, other: Self) -> Option<Ordering> {
        self.0.compare(other.0)
    }
    #[inline(never)]
    fn power(self, exponent: Self) -> Self {
        Self(self.0.power(exponent.0))
    }
}

macro_rules! operators {
    ($($op:ident $name:ident($($other:ident)?)),*) => {$(
        impl<X: Scalar> $op for Outlined<X> {
            type Output = Self;
            #[inline(never)]
            fn $name(self $(, $other: Self)?) -> Self {
                Self(self.0.$name($($other.0)?))
            }
        }
    )*};
}

operators!(Add add(other), Sub sub(other), Mul mul(other), Div div(other), Neg neg());
