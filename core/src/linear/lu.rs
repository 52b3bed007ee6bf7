//! LU factors of real and complex matrices.
//!
//! These are written out, not taken from a library, so that they skip the zeros of a sparse Jacobian and so that
//! `f64` factors can solve for dual numbers. A matrix is stored by columns, with its imaginary part after its real part.
//! The diagonal of the factors holds the pivots' reciprocals.

use super::elimination::{dot, eliminate, entry, imaginary, pivot, product, reciprocal, set, swap};
use crate::number::Real;
use crate::number::simd::Simd;

/// Factors in place, with partial pivoting. A singular matrix leaves factors that are not finite.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn factor<const COMPLEX: bool>(simd: impl Simd, matrix: &mut [f64], pivots: &mut [usize], d: usize) {
    let (re, rest) = matrix.split_at_mut(d * d);
    let part = imaginary::<COMPLEX>;
    let (im, pivots) = (&mut rest[part(0..d * d)], &mut pivots[..d]);
    for k in 0..d {
        let row = pivot::<COMPLEX>(re, im, k..d, |i| k * d + i);
        pivots[k] = row;
        if row != k {
            swap::<COMPLEX, _>(re, im, (k..d).map(|j| (j * d + k, j * d + row)));
        }
        let (re_done, re_rest) = re.split_at_mut((k + 1) * d);
        let (im_done, im_rest) = im.split_at_mut(if COMPLEX { (k + 1) * d } else { 0 });
        let (re_column, im_column) = (&mut re_done[k * d..], &mut im_done[if COMPLEX { k * d } else { 0 }..]);
        let inverse = reciprocal::<COMPLEX>(entry::<COMPLEX, _>(re_column, im_column, k));
        set::<COMPLEX, _>(re_column, im_column, k, inverse);
        for i in k + 1..d {
            let scaled = product::<COMPLEX, f64>(simd, entry::<COMPLEX, _>(re_column, im_column, i), inverse);
            set::<COMPLEX, _>(re_column, im_column, i, scaled);
        }
        let below = if COMPLEX { k + 1 } else { 0 };
        for j in 0..d - k - 1 {
            let x = (&mut re_rest[j * d..][..d], if COMPLEX { &mut im_rest[j * d..][..d] } else { &mut [] });
            let factor = entry::<COMPLEX, _>(x.0, x.1, k);
            // Large Jacobians are mostly zeros.
            if factor != (0.0, 0.0) {
                eliminate::<COMPLEX, f64>(
                    simd,
                    (&mut x.0[k + 1..], &mut x.1[below..]),
                    factor,
                    (&re_column[k + 1..], &im_column[below..]),
                );
            }
        }
    }
}

/// Solves in place. `x` has its imaginary part after its real part.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn solve<const COMPLEX: bool, T: Real>(
    simd: impl Simd,
    factors: &[f64],
    pivots: &[usize],
    x: &mut [T],
    d: usize,
) {
    let ((re, im), (x, y)) = (factors.split_at(d * d), x.split_at_mut(d));
    let part = imaginary::<COMPLEX>;
    let (im, y, pivots) = (&im[part(0..d * d)], &mut y[part(0..d)], &pivots[..d]);
    for k in 0..d - 1 {
        if pivots[k] != k {
            swap::<COMPLEX, T>(x, y, std::iter::once((k, pivots[k])));
        }
        let (factor, below) = (entry::<COMPLEX, T>(x, y, k), k * d + k + 1..(k + 1) * d);
        eliminate::<COMPLEX, T>(
            simd,
            (&mut x[k + 1..], &mut y[part(k + 1..d)]),
            factor,
            (&re[below.clone()], &im[part(below)]),
        );
    }
    for k in (0..d).rev() {
        let (inverse, above) = (entry::<COMPLEX, _>(re, im, k * d + k), k * d..k * d + k);
        let factor = product::<COMPLEX, T>(simd, entry::<COMPLEX, T>(x, y, k), inverse);
        set::<COMPLEX, T>(x, y, k, factor);
        eliminate::<COMPLEX, T>(
            simd,
            (&mut x[..k], &mut y[part(0..k)]),
            factor,
            (&re[above.clone()], &im[part(above)]),
        );
    }
}

/// As `solve`, with the transpose: each of its operations is transposed, and they run in reverse.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn solve_transposed<const COMPLEX: bool, T: Real>(
    simd: impl Simd,
    factors: &[f64],
    pivots: &[usize],
    x: &mut [T],
    d: usize,
) {
    let ((re, im), (x, y)) = (factors.split_at(d * d), x.split_at_mut(d));
    let remainder = |x: &[T], y: &[T], k: usize, rows| {
        let (own, known) =
            (entry::<COMPLEX, T>(x, y, k), dot::<COMPLEX, T>(simd, (x, y), (re, im), (k * d, rows)));
        (own.0 - known.0, own.1 - known.1)
    };
    for k in 0..d {
        let solved =
            product::<COMPLEX, T>(simd, remainder(x, y, k, 0..k), entry::<COMPLEX, _>(re, im, k * d + k));
        set::<COMPLEX, T>(x, y, k, solved);
    }
    for k in (0..d - 1).rev() {
        let solved = remainder(x, y, k, k + 1..d);
        set::<COMPLEX, T>(x, y, k, solved);
        swap::<COMPLEX, T>(x, y, std::iter::once((k, pivots[k])));
    }
}
