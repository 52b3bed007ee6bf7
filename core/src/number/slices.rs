//! Arithmetic on slices. Its loops count, since `zip` can stay a call until it is too late to unroll them.

use super::simd::Simd;
use super::{Linear, Real, Scalar};

/// Replaces each entry with `new(index, entry)`. Four are computed before any is stored, so that a short loop
/// vectorises although the compiler cannot tell that `new` reads other memory.
#[inline(always)]
pub fn rewrite<T: Copy>(out: &mut [T], new: impl Fn(usize, T) -> T) {
    let (groups, rest) = out.as_chunks_mut::<4>();
    for g in 0..groups.len() {
        let [a, b, c, d] = groups[g];
        groups[g] = [new(4 * g, a), new(4 * g + 1, b), new(4 * g + 2, c), new(4 * g + 3, d)];
    }
    for i in 0..rest.len() {
        rest[i] = new(4 * groups.len() + i, rest[i]);
    }
}

/// Calls `pass` with the start and the length of each block of `count` entries. Several passes over one block stay in the cache,
/// where a wide state would go to memory for each.
#[inline(always)]
pub fn in_blocks(count: usize, mut pass: impl FnMut(usize, usize)) {
    const BLOCK: usize = 512;
    let mut first = 0;
    while first < count {
        pass(first, BLOCK.min(count - first));
        first += BLOCK;
    }
}

/// On a few values, calling `memset` would cost more than a field does.
#[inline(always)]
pub fn clear<T: Scalar>(values: &mut [T]) {
    match values.len() {
        length @ 1..=4 => [0, (length - 1) / 2, length / 2, length - 1]
            .into_iter()
            .for_each(|i| values[i] = T::constant(0.0)),
        _ => values.fill(T::constant(0.0)),
    }
}

/// `out += factor x`, for a plain `factor`.
#[inline(always)]
pub fn add_scaled<T: Linear>(simd: impl Simd, out: &mut [T], factor: T::Step, x: &[T]) {
    let x = &x[..out.len()];
    for i in 0..out.len() {
        out[i] = x[i].times_plus(simd, factor, out[i]);
    }
}

/// `out += factor x` as far as both reach, for a `factor` that may have derivatives.
#[inline(always)]
pub fn add_product<T: Real>(simd: impl Simd, out: &mut [T], factor: T, x: &[T]) {
    for i in 0..out.len().min(x.len()) {
        out[i] = x[i].product_plus(simd, factor, out[i]);
    }
}

#[inline(always)]
pub fn dot<T: Real>(x: &[T], y: &[T]) -> T {
    x.iter().zip(y).fold(T::constant(0.0), |sum, (&x, &y)| sum + x * y)
}

#[inline(always)]
pub fn sum_of_squares<T: Real>(simd: impl Simd, values: &[T]) -> T {
    // Independent partial sums let a wide state vectorise.
    let (groups, rest) = values.as_chunks::<8>();
    let mut sum = T::constant(-0.0);
    if !groups.is_empty() {
        let mut sums = [sum; 8];
        for group in groups {
            for i in 0..8 {
                sums[i] = group[i].product_plus(simd, group[i], sums[i]);
            }
        }
        sum = sums.into_iter().fold(sum, |sum, part| sum + part);
    }
    for &value in rest {
        sum = value.product_plus(simd, value, sum);
    }
    sum
}

/// 0 if all of `values` are finite, and otherwise NaN.
#[inline(always)]
pub fn zero_if_finite<T: Real>(values: &[T]) -> f64 {
    if values.iter().fold(true, |finite, value| finite & value.finite()) { 0.0 } else { f64::NAN }
}
