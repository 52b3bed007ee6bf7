//! Modified weighted Gram-Schmidt (Thornton and Bierman, 1975), the one kernel under filtering and smoothing.

use crate::number::Real;
use crate::number::vector::{VECTOR, Vector, less_product, mul, product_plus, total};

/// Below this a variance counts as zero, since its reciprocal would overflow.
const NEGLIGIBLE: f64 = 1e-290;
/// A pivot row of up to this many vectors stays in registers, beside its weighted copy.
const IN_REGISTERS: usize = 6;

/// The sizes of a triangularisation.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub rows: usize,
    pub pivots: usize,
    pub sources: usize,
    /// Row `j` has no sources beyond `dense + max(j + 1, lead)`, which a triangular process noise allows.
    pub dense: usize,
    pub lead: usize,
    /// The lengths of a row of the sheet, in whole vectors, and of the result.
    pub stride: usize,
    pub out_stride: usize,
}

/// Takes the pivot's direction out of `ROWS` rows at once, and returns their parts in it.
#[inline(always)]
fn eliminate<const FMA: bool, const ROWS: usize, T: Real>(
    rows: [&mut [Vector<T>]; ROWS],
    (pivot, weighted): (&[Vector<T>], &[Vector<T>]),
    inverse: Vector<T>,
) -> [T; ROWS] {
    let n = pivot.len();
    let (weighted, rows) = (
        &weighted[..n],
        rows.map(
            #[inline(always)]
            |row| &mut row[..n],
        ),
    );
    let mut parts = [inverse; ROWS];
    for r in 0..ROWS {
        parts[r] = mul::<FMA, T>(rows[r][0], weighted[0]);
    }
    for v in 1..n {
        for r in 0..ROWS {
            parts[r] = product_plus::<FMA, T>(rows[r][v], weighted[v], parts[r]);
        }
    }
    let mut firsts = [inverse[0]; ROWS];
    for r in 0..ROWS {
        parts[r] = mul::<FMA, T>(total::<FMA, T>(parts[r]), inverse);
        firsts[r] = parts[r][0];
    }
    for v in 0..n {
        let pivot = pivot[v];
        for r in 0..ROWS {
            rows[r][v] = less_product::<FMA, T>(pivot, parts[r], rows[r][v]);
        }
    }
    firsts
}

/// Takes `pivot` out of the rows `below` it, writes their parts down a column of `out`, and returns its variance.
#[inline(always)]
fn sweep<const FMA: bool, const GROUP: bool, T: Real>(
    (pivot, weighted): (&[Vector<T>], &mut [Vector<T>]),
    weights: &[Vector<T>],
    (mut below, stride): (&mut [Vector<T>], usize),
    (mut out, out_stride): (&mut [T], usize),
) -> T {
    let (n, zero) = (pivot.len(), T::constant(0.0));
    let (weighted, weights, mut sum) = (&mut weighted[..n], &weights[..n], [zero; VECTOR]);
    for v in 0..n {
        weighted[v] = mul::<FMA, T>(pivot[v], weights[v]);
        sum = if v == 0 {
            mul::<FMA, T>(pivot[v], weighted[v])
        } else {
            product_plus::<FMA, T>(pivot[v], weighted[v], sum)
        };
    }
    let variance = total::<FMA, T>(sum)[0];
    if variance.value() <= NEGLIGIBLE {
        std::hint::cold_path();
        out.iter_mut().step_by(out_stride).take(below.len().div_ceil(stride)).for_each(|part| *part = zero);
        return zero;
    }
    let inverse = [T::constant(1.0) / variance; VECTOR];
    // Long rows go four at a time, which shares the pivot's loads.
    while GROUP && below.len() >= 4 * stride {
        let (group, rest) = below.split_at_mut(4 * stride);
        let (first, second) = group.split_at_mut(2 * stride);
        let ((a, b), (c, d)) = (first.split_at_mut(stride), second.split_at_mut(stride));
        let parts = eliminate::<FMA, 4, T>([a, b, c, d], (pivot, weighted), inverse);
        for r in 0..4 {
            out[r * out_stride] = parts[r];
        }
        (below, out) = (rest, &mut out[4 * out_stride..]);
    }
    while let Some((row, rest)) = below.split_at_mut_checked(stride) {
        [out[0]] = eliminate::<FMA, 1, T>([row], (pivot, weighted), inverse);
        (below, out) = (rest, &mut out[out_stride..]);
    }
    variance
}

/// Rewrites noise on new independent sources, one for each of its first rows in turn.
///
/// `sheet` has the rows and then their sources' weights, which start at vector `first` of each, and is spent.
/// `out` gets unit lower triangular rows and then their weights. Its upper triangle is left as it is.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn triangularise<const FMA: bool, T: Real>(
    (sheet, first): (&mut [T], usize),
    extent: Extent,
    out: &mut [T],
    weighted: &mut Vec<Vector<T>>,
) {
    let Extent { rows, pivots, sources, dense, lead, stride, out_stride } = extent;
    let (mut below, weights) = sheet.as_chunks_mut::<VECTOR>().0[first..].split_at_mut(rows * stride);
    for j in 0..pivots {
        let n = sources.min(dense + lead.max(j + 1)).div_ceil(VECTOR);
        let (pivot, rest) = below.split_at_mut(stride);
        below = rest;
        out[j * out_stride + j] = T::constant(1.0);
        let column = (&mut out[(j + 1) * out_stride + j..], out_stride);
        macro_rules! by_length {
            ($($length:literal)*) => {
                match n {
                    $($length if !T::HAS_DERIVATIVES => {
                        const { assert!($length <= IN_REGISTERS) };
                        let pivot = *pivot.first_chunk::<$length>().expect("a row holds its sources");
                        sweep::<FMA, false, T>((&pivot, &mut { pivot }), weights, (below, stride), column)
                    })*
                    _ => {
                        if weighted.len() < n {
                            weighted.resize(stride, pivot[0]);
                        }
                        sweep::<FMA, true, T>((&pivot[..n], weighted), weights, (below, stride), column)
                    }
                }
            };
        }
        out[rows * out_stride + j] = by_length!(1 2 3 4 5 6);
    }
}

/// `out = sum(gains[j] rows[j])`, with the sum in registers.
#[inline(always)]
pub fn combine_rows<const FMA: bool, T: Real>(out: &mut [T], gains: &[T], rows: &[T]) {
    let (out, rows) = (out.as_chunks_mut::<VECTOR>().0, rows.as_chunks::<VECTOR>().0);
    let (stride, mut v) = (out.len(), 0);
    macro_rules! in_groups_of {
        ($($count:literal),*) => {$(
            while stride - v >= $count {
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
