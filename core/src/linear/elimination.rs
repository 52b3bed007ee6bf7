//! The steps of Gaussian elimination, on numbers whose imaginary parts are kept apart. Unless `COMPLEX`, those
//! parts are ignored, and their slices may be empty.

use crate::number::Real;
use crate::number::simd::Simd;
use std::ops::Range;

/// Where the imaginary parts of the entries in `range` are.
#[inline(always)]
pub fn imaginary<const COMPLEX: bool>(range: Range<usize>) -> Range<usize> {
    if COMPLEX { range } else { 0..0 }
}

#[inline(always)]
pub fn entry<const COMPLEX: bool, T: Copy>(re: &[T], im: &[T], at: usize) -> (T, T) {
    (re[at], if COMPLEX { im[at] } else { re[at] })
}

#[inline(always)]
pub fn set<const COMPLEX: bool, T>(re: &mut [T], im: &mut [T], at: usize, value: (T, T)) {
    re[at] = value.0;
    if COMPLEX {
        im[at] = value.1;
    }
}

/// The candidate whose entry is largest, or else the first.
#[inline(always)]
pub fn pivot<const COMPLEX: bool>(
    re: &[f64],
    im: &[f64],
    candidates: Range<usize>,
    place: impl Fn(usize) -> usize,
) -> usize {
    let (mut pivot, mut largest) = (candidates.start, 0.0);
    for i in candidates {
        let size = re[place(i)].abs() + if COMPLEX { im[place(i)].abs() } else { 0.0 };
        if size > largest {
            (pivot, largest) = (i, size);
        }
    }
    pivot
}

/// `x -= factor * column`.
#[inline(always)]
pub fn eliminate<const COMPLEX: bool, T: Real>(
    simd: impl Simd,
    x: (&mut [T], &mut [T]),
    factor: (T, T),
    column: (&[f64], &[f64]),
) {
    let n = x.0.len();
    let (factor, re) = ((-factor.0, -factor.1), &column.0[..n]);
    if COMPLEX {
        let (x_im, im) = (&mut x.1[..n], &column.1[..n]);
        for i in 0..n {
            x.0[i] = factor.0.times_plus(simd, re[i], factor.1.times_plus(simd, -im[i], x.0[i]));
            x_im[i] = factor.0.times_plus(simd, im[i], factor.1.times_plus(simd, re[i], x_im[i]));
        }
    } else {
        for i in 0..n {
            x.0[i] = factor.0.times_plus(simd, re[i], x.0[i]);
        }
    }
}

#[inline(always)]
pub fn product<const COMPLEX: bool, T: Real>(simd: impl Simd, x: (T, T), y: (f64, f64)) -> (T, T) {
    if !COMPLEX {
        return (x.0.times(y.0), x.1);
    }
    (x.0.times_plus(simd, y.0, x.1.times(-y.1)), x.0.times_plus(simd, y.1, x.1.times(y.0)))
}

#[inline(always)]
pub fn reciprocal<const COMPLEX: bool>((x, y): (f64, f64)) -> (f64, f64) {
    let scale = (x * x + y * y).recip();
    if COMPLEX && scale == 0.0 {
        // The squares overflowed, and an inverse of zero would pass for convergence.
        std::hint::cold_path();
        let (x, y) = (x * 1e-160, y * 1e-160);
        return (x / (x * x + y * y) * 1e-160, -y / (x * x + y * y) * 1e-160);
    }
    if COMPLEX { (x * scale, -y * scale) } else { (x.recip(), 0.0) }
}

#[inline(always)]
pub fn swap<const COMPLEX: bool, T>(
    re: &mut [T],
    im: &mut [T],
    places: impl Iterator<Item = (usize, usize)>,
) {
    for (a, b) in places {
        re.swap(a, b);
        if COMPLEX {
            im.swap(a, b);
        }
    }
}

/// The sum over `rows` of the entries of `x` times those of the column that starts at `first`.
#[inline(always)]
pub fn dot<const COMPLEX: bool, T: Real>(
    simd: impl Simd,
    (x, y): (&[T], &[T]),
    (re, im): (&[f64], &[f64]),
    (first, rows): (usize, Range<usize>),
) -> (T, T) {
    let mut sum = (T::constant(0.0), T::constant(0.0));
    for i in rows {
        let term =
            product::<COMPLEX, T>(simd, entry::<COMPLEX, T>(x, y, i), entry::<COMPLEX, _>(re, im, first + i));
        sum = (sum.0 + term.0, sum.1 + term.1);
    }
    sum
}
