//! LU factors of real and complex matrices.
//!
//! These are written out, not taken from a library, so that they skip the zeros of a sparse Jacobian and so that
//! `f64` factors can solve for dual numbers. A matrix is stored by columns, with its imaginary part after its real part.
//! The diagonal of the factors holds the pivots' reciprocals.

use crate::number::Real;

/// `x -= factor * column`.
#[inline(always)]
pub fn eliminate<const FMA: bool, const COMPLEX: bool, T: Real>(
    x: (&mut [T], &mut [T]),
    factor: (T, T),
    column: (&[f64], &[f64]),
) {
    let n = x.0.len();
    let (factor, re) = ((-factor.0, -factor.1), &column.0[..n]);
    if COMPLEX {
        let (x_im, im) = (&mut x.1[..n], &column.1[..n]);
        for i in 0..n {
            x.0[i] = factor.0.times_plus::<FMA>(re[i], factor.1.times_plus::<FMA>(-im[i], x.0[i]));
            x_im[i] = factor.0.times_plus::<FMA>(im[i], factor.1.times_plus::<FMA>(re[i], x_im[i]));
        }
    } else {
        for i in 0..n {
            x.0[i] = factor.0.times_plus::<FMA>(re[i], x.0[i]);
        }
    }
}

#[inline(always)]
pub fn product<const FMA: bool, T: Real>(x: (T, T), y: (f64, f64)) -> (T, T) {
    (x.0.times_plus::<FMA>(y.0, x.1.times(-y.1)), x.0.times_plus::<FMA>(y.1, x.1.times(y.0)))
}

#[inline(always)]
pub fn reciprocal<const COMPLEX: bool>((x, y): (f64, f64)) -> (f64, f64) {
    let scale = (x * x + y * y).recip();
    if COMPLEX { (x * scale, -y * scale) } else { (x.recip(), 0.0) }
}

#[inline(always)]
pub fn swap<const COMPLEX: bool>(
    re: &mut [f64],
    im: &mut [f64],
    places: impl Iterator<Item = (usize, usize)>,
) {
    for (a, b) in places {
        re.swap(a, b);
        if COMPLEX {
            im.swap(a, b);
        }
    }
}

/// Factors in place, with partial pivoting. A singular matrix leaves factors that are not finite.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn factor<const FMA: bool, const COMPLEX: bool>(matrix: &mut [f64], pivots: &mut [usize], d: usize) {
    let (re, rest) = matrix.split_at_mut(d * d);
    let (im, pivots) = (&mut rest[..if COMPLEX { d * d } else { 0 }], &mut pivots[..d]);
    for k in 0..d {
        let (mut pivot, mut largest) = (k, 0.0);
        for i in k..d {
            let size = re[k * d + i].abs() + if COMPLEX { im[k * d + i].abs() } else { 0.0 };
            if size > largest {
                (pivot, largest) = (i, size);
            }
        }
        pivots[k] = pivot;
        if pivot != k {
            swap::<COMPLEX>(re, im, (k..d).map(|j| (j * d + k, j * d + pivot)));
        }
        let (re_done, re_rest) = re.split_at_mut((k + 1) * d);
        let (im_done, im_rest) = im.split_at_mut(if COMPLEX { (k + 1) * d } else { 0 });
        let (re_column, im_column) = (&mut re_done[k * d..], &mut im_done[if COMPLEX { k * d } else { 0 }..]);
        if COMPLEX {
            let inverse = reciprocal::<true>((re_column[k], im_column[k]));
            (re_column[k], im_column[k]) = inverse;
            for i in k + 1..d {
                (re_column[i], im_column[i]) = product::<FMA, f64>((re_column[i], im_column[i]), inverse);
            }
        } else {
            re_column[k] = re_column[k].recip();
            for i in k + 1..d {
                re_column[i] *= re_column[k];
            }
        }
        let below = if COMPLEX { k + 1 } else { 0 };
        for j in 0..d - k - 1 {
            let x = (&mut re_rest[j * d..][..d], if COMPLEX { &mut im_rest[j * d..][..d] } else { &mut [] });
            let factor = (x.0[k], if COMPLEX { x.1[k] } else { 0.0 });
            // Large Jacobians are mostly zeros.
            if factor != (0.0, 0.0) {
                eliminate::<FMA, COMPLEX, f64>(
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
pub fn solve<const FMA: bool, const COMPLEX: bool, T: Real>(
    factors: &[f64],
    pivots: &[usize],
    x: &mut [T],
    d: usize,
) {
    let ((re, im), (x, y)) = (factors.split_at(d * d), x.split_at_mut(d));
    let part = |range: std::ops::Range<usize>| if COMPLEX { range } else { 0..0 };
    let (im, y, pivots) = (&im[part(0..d * d)], &mut y[part(0..d)], &pivots[..d]);
    for k in 0..d - 1 {
        if pivots[k] != k {
            x.swap(k, pivots[k]);
            if COMPLEX {
                y.swap(k, pivots[k]);
            }
        }
        let (factor, below) = ((x[k], if COMPLEX { y[k] } else { x[k] }), k * d + k + 1..(k + 1) * d);
        eliminate::<FMA, COMPLEX, T>(
            (&mut x[k + 1..], &mut y[part(k + 1..d)]),
            factor,
            (&re[below.clone()], &im[part(below)]),
        );
    }
    for k in (0..d).rev() {
        if COMPLEX {
            (x[k], y[k]) = product::<FMA, T>((x[k], y[k]), (re[k * d + k], im[k * d + k]));
        } else {
            x[k] = x[k].times(re[k * d + k]);
        }
        let (factor, above) = ((x[k], if COMPLEX { y[k] } else { x[k] }), k * d..k * d + k);
        eliminate::<FMA, COMPLEX, T>(
            (&mut x[..k], &mut y[part(0..k)]),
            factor,
            (&re[above.clone()], &im[part(above)]),
        );
    }
}
