//! Modified weighted Gram-Schmidt (Thornton and Bierman, 1975), the one kernel under filtering and smoothing.

use super::link::{Link, VECTOR};
use crate::number::Real;

/// Below this a variance counts as zero, since its reciprocal would overflow.
const NEGLIGIBLE: f64 = 1e-290;

/// Row `j` has no sources beyond `dense + max(j + 1, lead)`, which a triangular process noise allows.
#[derive(Clone, Copy, Debug)]
pub struct Reach {
    pub dense: usize,
    pub lead: usize,
}

impl Reach {
    pub const ALL: Self = Self { dense: usize::MAX / 2, lead: 0 };
}

type Vector<T> = [T; VECTOR];

#[inline(always)]
fn product_plus<const FMA: bool, T: Real>(x: Vector<T>, y: Vector<T>, mut sum: Vector<T>) -> Vector<T> {
    for lane in 0..VECTOR {
        sum[lane] = x[lane].product_plus::<FMA>(y[lane], sum[lane]);
    }
    sum
}

#[inline(always)]
fn total<T: Real>(x: Vector<T>) -> T {
    (x[0] + x[2]) + (x[1] + x[3])
}

/// Takes the pivot's direction out of `ROWS` rows at once, which shares its loads, and returns their parts
/// in it.
#[inline(always)]
fn eliminate<const FMA: bool, const ROWS: usize, T: Real>(
    rows: &mut [Vector<T>],
    stride: usize,
    (pivot, weighted): (&[Vector<T>], &[Vector<T>]),
    inverse: T,
) -> [T; ROWS] {
    let (n, zero) = (pivot.len(), T::constant(0.0));
    let (weighted, mut chunks) = (&weighted[..n], rows.chunks_mut(stride));
    let rows: [&mut [Vector<T>]; ROWS] =
        std::array::from_fn(|_| &mut chunks.next().expect("the caller counts the rows")[..n]);
    let mut sums = [[zero; VECTOR]; ROWS];
    for v in 0..n {
        for r in 0..ROWS {
            sums[r] = product_plus::<FMA, T>(rows[r][v], weighted[v], sums[r]);
        }
    }
    let mut parts = [zero; ROWS];
    for r in 0..ROWS {
        parts[r] = total(sums[r]) * inverse;
    }
    for v in 0..n {
        let pivot = pivot[v];
        for r in 0..ROWS {
            rows[r][v] = product_plus::<FMA, T>(pivot, [-parts[r]; VECTOR], rows[r][v]);
        }
    }
    parts
}

/// Rewrites a block's noise on new independent sources, one for each of its first rows in turn. `out` has
/// as many sources as there are to be pivots, arrives as zeros, and gets a unit lower triangular noise.
/// `sheet` is spent.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn triangularise<const FMA: bool, T: Real>(
    (sheet, block): (&mut Link<T>, usize),
    reach: Reach,
    (out, out_block): (&mut Link<T>, usize),
    weighted: &mut Vec<Vector<T>>,
) {
    let (shape, pivots, zero) = (sheet.shape(), out.shape().sources, T::constant(0.0));
    let ((_, first, stride), (_, out_first, out_stride)) = (sheet.offsets(), out.offsets());
    let (first, stride) = (first / VECTOR, stride / VECTOR);
    if shape.sources == 0 {
        return;
    }
    if weighted.len() < stride {
        weighted.resize(stride, [zero; VECTOR]);
    }
    let (rows, weights) =
        sheet.block_mut(block).as_chunks_mut::<VECTOR>().0[first..].split_at_mut(shape.rows * stride);
    let out = &mut out.block_mut(out_block)[out_first..];
    for j in 0..pivots {
        let n = shape.sources.min(reach.dense + reach.lead.max(j + 1)).div_ceil(VECTOR);
        let (pivot, below) = rows[j * stride..].split_at_mut(stride);
        let (pivot, weights, weighted) = (&pivot[..n], &weights[..n], &mut weighted[..n]);
        let mut sum = [zero; VECTOR];
        for v in 0..n {
            let mut scaled = pivot[v];
            for lane in 0..VECTOR {
                scaled[lane] = scaled[lane] * weights[v][lane];
            }
            weighted[v] = scaled;
            sum = product_plus::<FMA, T>(pivot[v], scaled, sum);
        }
        let variance = total(sum);
        out[j * out_stride + j] = T::constant(1.0);
        if variance.value() <= NEGLIGIBLE {
            continue;
        }
        out[shape.rows * out_stride + j] = variance;
        let inverse = T::constant(1.0) / variance;
        let mut i = j + 1;
        macro_rules! in_groups_of {
            ($($rows:literal),*) => {$(
                while i + $rows <= shape.rows {
                    let parts = eliminate::<FMA, $rows, T>(&mut below[(i - j - 1) * stride..], stride, (pivot, weighted), inverse);
                    for part in parts {
                        out[i * out_stride + j] = part;
                        i += 1;
                    }
                }
            )*};
        }
        in_groups_of!(4, 2, 1);
    }
}

/// `out = sum(gains[j] rows[j])`, with the sum in registers.
#[inline(always)]
pub fn combine_rows<const FMA: bool, T: Real>(out: &mut [T], gains: &[T], rows: &[T]) {
    let (out, rows) = (out.as_chunks_mut::<VECTOR>().0, rows.as_chunks::<VECTOR>().0);
    let (stride, mut v) = (out.len(), 0);
    macro_rules! in_groups_of {
        ($($count:literal),*) => {$(
            while v + $count <= stride {
                let mut sums = [[T::constant(0.0); VECTOR]; $count];
                for (j, &gain) in gains.iter().enumerate() {
                    let row = &rows[j * stride + v..][..$count];
                    for c in 0..$count {
                        sums[c] = product_plus::<FMA, T>(row[c], [gain; VECTOR], sums[c]);
                    }
                }
                out[v..][..$count].copy_from_slice(&sums);
                v += $count;
            }
        )*};
    }
    in_groups_of!(4, 3, 2, 1);
}
