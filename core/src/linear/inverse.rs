//! Inverses of small real and complex matrices, stored as in `lu`.
//!
//! Substitution through factors is one long chain of dependent operations. A product with the inverse has none, and
//! its rounding is of no account to an iteration that corrects itself.

use super::elimination::{dot, eliminate, entry, imaginary, pivot, product, reciprocal, set, swap};
use crate::number::Real;
use crate::number::simd::Simd;

/// Beyond this, factors are cheaper: they take a third of the work, and less where the Jacobian is sparse.
pub const LARGEST_INVERTED: usize = 12;

/// Inverts in place, by Gauss-Jordan elimination of whole columns with partial pivoting. A singular matrix leaves an
/// inverse that is not finite.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn invert<const COMPLEX: bool>(simd: impl Simd, matrix: &mut [f64], pivots: &mut [usize], d: usize) {
    let (re, rest) = matrix.split_at_mut(d * d);
    let part = imaginary::<COMPLEX>;
    let (im, pivots) = (&mut rest[part(0..d * d)], &mut pivots[..d]);
    for k in 0..d {
        let other = pivot::<COMPLEX>(re, im, k..d, |j| j * d + k);
        pivots[k] = other;
        if other != k {
            std::hint::cold_path();
            swap::<COMPLEX, _>(re, im, (0..d).map(|i| (k * d + i, other * d + i)));
        }
        let inverse = reciprocal::<COMPLEX>(entry::<COMPLEX, _>(re, im, k * d + k));
        let (mut column_re, mut column_im) = ([0.0; LARGEST_INVERTED], [0.0; LARGEST_INVERTED]);
        for i in 0..d {
            (column_re[i], column_im[i]) =
                product::<COMPLEX, f64>(simd, entry::<COMPLEX, _>(re, im, k * d + i), inverse);
        }
        for j in 0..d {
            let (factor, own) = (entry::<COMPLEX, _>(re, im, j * d + k), j * d..(j + 1) * d);
            let corner = if j == k {
                re[own.clone()].copy_from_slice(&column_re[..d]);
                im[part(own)].copy_from_slice(&column_im[part(0..d)]);
                inverse
            } else {
                let column = (&mut re[own.clone()], &mut im[part(own)]);
                eliminate::<COMPLEX, f64>(simd, column, factor, (&column_re, &column_im));
                product::<COMPLEX, f64>(simd, (-factor.0, -factor.1), inverse)
            };
            set::<COMPLEX, _>(re, im, j * d + k, corner);
        }
    }
    for k in (0..d).rev().filter(|&k| pivots[k] != k) {
        swap::<COMPLEX, _>(re, im, (0..d).map(|j| (j * d + k, j * d + pivots[k])));
    }
}

/// Multiplies by the inverse in place. `x` has its imaginary part after its real part.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn apply<const COMPLEX: bool, T: Real>(simd: impl Simd, inverse: &[f64], x: &mut [T], d: usize) {
    let part = imaginary::<COMPLEX>;
    let ((re, im), x) = (inverse.split_at(d * d), &mut x[..d + part(0..d).end]);
    let (mut sum_re, mut sum_im) =
        ([T::constant(-0.0); LARGEST_INVERTED], [T::constant(-0.0); LARGEST_INVERTED]);
    for j in 0..d {
        let (factor, own) = ((-x[j], -x[if COMPLEX { d + j } else { j }]), j * d..(j + 1) * d);
        eliminate::<COMPLEX, T>(
            simd,
            (&mut sum_re[..d], &mut sum_im[part(0..d)]),
            factor,
            (&re[own.clone()], &im[part(own)]),
        );
    }
    for i in 0..d {
        x[i] = sum_re[i];
        if COMPLEX {
            x[d + i] = sum_im[i];
        }
    }
}

/// As `apply`, with the transpose.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn apply_transposed<const COMPLEX: bool, T: Real>(
    simd: impl Simd,
    inverse: &[f64],
    x: &mut [T],
    d: usize,
) {
    let ((x, y), mut sums) = (x.split_at_mut(d), [(T::constant(0.0), T::constant(0.0)); LARGEST_INVERTED]);
    for j in 0..d {
        sums[j] = dot::<COMPLEX, T>(simd, (x, y), inverse.split_at(d * d), (j * d, 0..d));
    }
    (0..d).for_each(|j| set::<COMPLEX, T>(x, y, j, sums[j]));
}
