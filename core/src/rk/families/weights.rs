//! One kernel for both forms of a method: its unrolled code, and the rows of its tableau.

use crate::number::Real;
use crate::number::simd::Simd;
use crate::problem::Error;
use crate::rk::combine::{combine, combine_row, resolve};
use crate::rk::declared::unrolled::{Halves, Terms};

/// The non-zero terms of a row, or all of it.
pub trait Weights: Copy {
    /// `out = base + h sum(weight slope(j))`.
    fn combine<'k, T: Real>(
        self,
        simd: impl Simd,
        sum: (&mut [T], Option<&[T]>),
        h: f64,
        slope: impl Fn(usize) -> &'k [T],
    );
}

impl<const N: usize> Weights for Terms<N> {
    #[inline(always)]
    fn combine<'k, T: Real>(
        self,
        simd: impl Simd,
        (out, base): (&mut [T], Option<&[T]>),
        h: f64,
        slope: impl Fn(usize) -> &'k [T],
    ) {
        combine(simd, out, base, h, resolve(self, slope));
    }
}

impl Weights for &[f64] {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn combine<'k, T: Real>(
        self,
        simd: impl Simd,
        sum: (&mut [T], Option<&[T]>),
        h: f64,
        slope: impl Fn(usize) -> &'k [T],
    ) {
        combine_row(simd, sum, h, self, slope);
    }
}

/// [`Halves`] for either kind of weights.
pub trait Stage {
    fn evaluate(
        &mut self,
        stage: usize,
        first: (f64, impl Weights),
        second: (f64, impl Weights),
    ) -> Result<(), Error>;
}

impl<K: Stage> Halves for K {
    type Error = Error;

    #[inline(always)]
    fn stage<const N: usize, const M: usize>(
        &mut self,
        stage: usize,
        first: (f64, Terms<N>),
        second: (f64, Terms<M>),
    ) -> Result<(), Error> {
        self.evaluate(stage, first, second)
    }
}
