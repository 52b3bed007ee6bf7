//! The integrated Wiener process, in closed form. Its transition is Pascal's triangle, and its noise is a
//! constant.

use super::Transition;
use crate::number::simd::Simd;
use crate::number::vector::{self, VECTOR, Vector};
use crate::number::{Linear, Real, Scalar};
use crate::probabilistic::gaussian::Mix;
use nalgebra::{Const, Dim};

pub const MAX_ORDER: usize = 11;
pub const LEVELS: usize = MAX_ORDER + 1;

const PASCAL: [[f64; 2 * LEVELS]; 2 * LEVELS] = {
    let (mut rows, mut n) = ([[0.0; 2 * LEVELS]; 2 * LEVELS], 0);
    while n < 2 * LEVELS {
        rows[n][0] = 1.0;
        let mut k = 1;
        while k <= n {
            rows[n][k] = rows[n - 1][k - 1] + rows[n - 1][k];
            k += 1;
        }
        n += 1;
    }
    rows
};

#[inline(always)]
pub const fn binomial(n: usize, k: usize) -> f64 {
    let rows = &PASCAL;
    rows[n][k]
}

/// Entry `(i, j)` of the process noise of order `q`.
#[inline(always)]
pub const fn noise(q: usize, i: usize, j: usize) -> f64 {
    binomial(q, i) * binomial(q, j) / (2 * q + 1 - i - j) as f64
}

/// The factors `L D L^T` of the matrix of integrals of `s^power(i) s^power(j)` over `[0, 1]`. It is a Cauchy
/// matrix, whose closed form is accurate where elimination would cancel every digit.
pub fn monomial_factors(size: usize, power: impl Fn(usize) -> usize) -> (Mix<f64>, Vec<f64>) {
    let x = |i: usize| power(i) as f64 + 0.5;
    let (mut lower, mut weights) = (Mix::zeros(size, size), Vec::with_capacity(size));
    let mut products = vec![1.0; size];
    for j in 0..size {
        let own = products[j];
        weights.push(own * own / (2.0 * x(j)));
        for i in j..size {
            let inverse = (x(i) + x(j)).recip();
            lower.entries[i * size + j] = 2.0 * x(j) * inverse * products[i] / own;
            products[i] *= (x(i) - x(j)) * inverse;
        }
    }
    (lower, weights)
}

pub fn transition<T: Real>(q: usize, theta: f64) -> Transition<T> {
    let (power, (lower, weights)) = (powers(Const::<MAX_ORDER>, theta), monomial_factors(q + 1, |i| q - i));
    Transition {
        order: q,
        matrix: Mix::from_fn(q + 1, q + 1, |i, j| T::constant(binomial(j, i) * power[j.saturating_sub(i)])),
        noise: Mix::from_fn(q + 1, q + 1, |i, j| {
            T::constant(binomial(q, i) * power[q - i] * lower.row(i)[j])
        }),
        weights: weights.iter().map(|weight| T::constant(theta * weight)).collect(),
    }
}

/// `x^0` to `x^order`, each from two halves so that the chain is short.
#[inline(always)]
pub fn powers<L: Scalar>(order: impl Dim, x: L) -> [L; LEVELS] {
    let mut power = [L::constant(1.0); LEVELS];
    power[1] = x;
    for k in 2..order.value() + 1 {
        power[k] = power[k / 2] * power[k - k / 2];
    }
    power
}

/// What can be a derivative: a number, a vector of them, or several vectors.
pub trait Column: Copy {
    type Factor: Copy;

    fn scaled(self, simd: impl Simd, factor: Self::Factor) -> Self;
    fn scaled_plus(self, simd: impl Simd, factor: Self::Factor, sum: Self) -> Self;
    fn plus(self, simd: impl Simd, other: Self) -> Self;
}

impl<T: Linear> Column for T {
    type Factor = T::Step;

    #[inline(always)]
    fn scaled(self, _: impl Simd, factor: Self::Factor) -> Self {
        self.times(factor)
    }
    #[inline(always)]
    fn scaled_plus(self, simd: impl Simd, factor: Self::Factor, sum: Self) -> Self {
        self.times_plus(simd, factor, sum)
    }
    #[inline(always)]
    fn plus(self, _: impl Simd, other: Self) -> Self {
        self + other
    }
}

impl<T: Real, const W: usize> Column for [Vector<T>; W] {
    type Factor = f64;

    #[inline(always)]
    fn scaled(mut self, simd: impl Simd, factor: Self::Factor) -> Self {
        for w in 0..W {
            self[w] = vector::times(simd, self[w], factor);
        }
        self
    }
    #[inline(always)]
    fn scaled_plus(mut self, simd: impl Simd, factor: Self::Factor, sum: Self) -> Self {
        for w in 0..W {
            self[w] = vector::times_plus(simd, self[w], factor, sum[w]);
        }
        self
    }
    #[inline(always)]
    fn plus(mut self, simd: impl Simd, other: Self) -> Self {
        for w in 0..W {
            self[w] = vector::add(simd, self[w], other[w]);
        }
        self
    }
}

/// The transition: rescales by `powers` and multiplies by Pascal's triangle. That takes `order` sweeps of additions,
/// and sweep `k` finishes entry `k`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn advance<X: Column>(
    simd: impl Simd,
    order: impl Dim,
    x: &mut [X; LEVELS],
    powers: &[X::Factor; LEVELS],
) {
    let q = order.value();
    x[q] = x[q].scaled(simd, powers[q]);
    for step in 1..q {
        let k = q - step;
        x[k] = x[k].scaled_plus(simd, powers[k], x[k + 1]);
    }
    x[0] = x[0].plus(simd, x[1]);
    for first in 1..q {
        for step in 1..q {
            // A loop of constant length, which is what unrolls.
            let k = q - step;
            if k >= first {
                x[k] = x[k].plus(simd, x[k + 1]);
            }
        }
    }
}

/// The transpose of [`advance`].
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn retreat<X: Column>(
    simd: impl Simd,
    order: impl Dim,
    x: &mut [X; LEVELS],
    powers: &[X::Factor; LEVELS],
) {
    let q = order.value();
    for sweep in 0..q {
        for k in 0..q {
            if k + sweep + 1 >= q {
                x[k + 1] = x[k + 1].plus(simd, x[k]);
            }
        }
    }
    for k in 1..q + 1 {
        x[k] = x[k].scaled(simd, powers[k]);
    }
}

/// Rescales by `powers` and advances the whole vectors among `count` columns of derivatives, and writes them
/// or, with `ADD`, adds them. Each slice comes with where in it each derivative starts.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn predict_vectors<const ADD: bool, T: Real>(
    simd: impl Simd,
    order: impl Dim,
    (from, source): (&[T], impl Fn(usize) -> usize),
    (to, target): (&mut [T], impl Fn(usize) -> usize),
    count: usize,
    powers: &[f64; LEVELS],
) {
    for v in 0..count / VECTOR {
        let mut x = [[[T::constant(0.0); VECTOR]]; LEVELS];
        for k in 0..order.value() + 1 {
            x[k][0].copy_from_slice(&from[source(k) + v * VECTOR..][..VECTOR]);
        }
        advance(simd, order, &mut x, powers);
        for k in 0..order.value() + 1 {
            let out = to[target(k) + v * VECTOR..].first_chunk_mut().expect("the vector lies inside");
            *out = if ADD { vector::add(simd, *out, x[k][0]) } else { x[k][0] };
        }
    }
}

/// Rescales by `powers` and advances a mean of `d` components.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn predict<T: Real>(
    simd: impl Simd,
    order: impl Dim,
    from: &[T],
    to: &mut [T],
    d: usize,
    powers: &[f64; LEVELS],
) {
    let (from, to) = (&from[..(order.value() + 1) * d], &mut to[..(order.value() + 1) * d]);
    predict_vectors::<false, T>(simd, order, (from, |k| k * d), (to, |k| k * d), d, powers);
    for i in d - d % VECTOR..d {
        let mut x = [T::constant(0.0); LEVELS];
        for k in 0..order.value() + 1 {
            x[k] = from[k * d + i].apart();
        }
        advance(simd, order, &mut x, powers);
        for k in 0..order.value() + 1 {
            to[k * d + i] = x[k].apart();
        }
    }
}

/// The value at `theta`, given all derivatives at both ends of a step, is their Hermite interpolant. Returns
/// its weights for the start and the end, and its variance. The step is `ratio` times that of the start's coordinates.
#[inline(always)]
pub fn value_between(q: usize, theta: f64, ratio: f64) -> ([[f64; LEVELS]; 2], f64) {
    let (rising, falling) = (powers(Const::<MAX_ORDER>, theta), powers(Const::<MAX_ORDER>, 1.0 - theta));
    let rescaled = powers(Const::<MAX_ORDER>, theta * ratio);
    let (mut weights, mut sums) = ([[0.0; LEVELS]; 2], [0.0; 2]);
    let lead = [falling[q] * falling[1], rising[q] * theta];
    for j in 0..q + 1 {
        let k = q - j;
        sums = [sums[0] + binomial(q + j, j) * rising[j], sums[1] + binomial(q + j, j) * falling[j]];
        weights[0][k] = lead[0] * rescaled[k] * sums[0];
        weights[1][k] = lead[1] * if k.is_multiple_of(2) { falling[k] } else { -falling[k] } * sums[1];
    }
    (weights, lead[0] * lead[1] * rising[q] * falling[q] / (2 * q + 1) as f64)
}
