//! Modified weighted Gram-Schmidt (Thornton and Bierman, 1975), the one kernel under filtering and smoothing.

use crate::number::simd::Simd;
use crate::number::vector::{VECTOR, Vector};
use crate::number::{Pack, Real};

/// Below this a variance counts as zero, since its reciprocal would overflow.
pub const NEGLIGIBLE: f64 = 1e-290;

/// The sizes of a triangularisation.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub rows: usize,
    pub pivots: usize,
    pub sources: usize,
    /// Row `j` has no sources beyond `dense + max(j + 1, lead)`, which a triangular process noise allows.
    pub dense: usize,
    pub lead: usize,
    /// The lengths of a row of the pre-array, in whole vectors, and of the result.
    pub stride: usize,
    pub out_stride: usize,
}

/// A row whose direction is taken out of those below it.
#[derive(Clone, Copy)]
struct Pivot<'p, T: Real> {
    row: &'p [T::Pack],
    /// The row times the sources' weights.
    weighted: &'p [T::Pack],
    variance: T,
    /// Zero if the variance is.
    inverse: T::Pack,
}

#[inline(always)]
fn dot<T: Real>(simd: impl Simd, x: &[T::Pack], y: &[T::Pack]) -> T::Pack {
    let mut sum = x[0].mul(simd, y[0]);
    for v in 1..x.len() {
        sum = x[v].product_plus(simd, y[v], sum);
    }
    sum.total(simd)
}

impl<'p, T: Real> Pivot<'p, T> {
    #[inline(always)]
    fn new(simd: impl Simd, row: &'p [T::Pack], weights: &[T::Pack], weighted: &'p mut [T::Pack]) -> Self {
        let (weighted, weights) = (&mut weighted[..row.len()], &weights[..row.len()]);
        for v in 0..row.len() {
            weighted[v] = row[v].mul(simd, weights[v]);
        }
        let mut variance = dot::<T>(simd, row, weighted).to_vector(simd)[0];
        let mut inverse = T::constant(1.0) / variance;
        if variance.value() <= NEGLIGIBLE {
            std::hint::cold_path();
            // Keeps this a branch, which the division does not wait for.
            std::hint::black_box(());
            (variance, inverse) = (T::constant(0.0), T::constant(0.0));
        }
        Self { row, weighted, variance, inverse: Pack::splat(inverse) }
    }
}

/// Takes one pivot or two out of each of the first `ROWS` of `rows`, and writes their parts to as many of `out`.
/// `overlap` is what rounding left of the first pivot in the second. Allowing for it makes two at once as
/// stable as one after the other.
#[inline(always)]
fn eliminate<const ROWS: usize, const PIVOTS: usize, T: Real>(
    simd: impl Simd,
    (pivots, overlap): (&[Pivot<T>; PIVOTS], T::Pack),
    (mut rest, stride): (&mut [T::Pack], usize),
    (out, out_stride): (&mut [T], usize),
) {
    let n = pivots[0].row.len();
    let mut rows: [&mut [T::Pack]; ROWS] = std::array::from_fn(|_| Default::default());
    for r in 0..ROWS {
        let row;
        (row, rest) = rest.split_at_mut(stride);
        rows[r] = &mut row[..n];
    }
    let (mut sums, mut parts) = ([[overlap; PIVOTS]; ROWS], [[overlap; PIVOTS]; ROWS]);
    for r in 0..ROWS {
        for p in 0..PIVOTS {
            sums[r][p] = rows[r][0].mul(simd, pivots[p].weighted[0]);
        }
    }
    for v in 1..n {
        for r in 0..ROWS {
            for p in 0..PIVOTS {
                sums[r][p] = rows[r][v].product_plus(simd, pivots[p].weighted[..n][v], sums[r][p]);
            }
        }
    }
    for r in 0..ROWS {
        for p in 0..PIVOTS {
            let mut sum = sums[r][p].total(simd);
            if p > 0 {
                sum = parts[r][0].less_product(simd, overlap, sum);
            }
            parts[r][p] = sum.mul(simd, pivots[p].inverse);
            out[r * out_stride + p] = parts[r][p].to_vector(simd)[0];
        }
    }
    for v in 0..n {
        let directions = [pivots[0].row[v], pivots[PIVOTS - 1].row[..n][v]];
        for r in 0..ROWS {
            let mut entry = rows[r][v];
            for p in 0..PIVOTS {
                entry = directions[p].less_product(simd, parts[r][p], entry);
            }
            rows[r][v] = entry;
        }
    }
}

/// Takes the pivots out of all rows `below` them. Those go `ROWS` at a time, which shares the pivots' loads.
#[inline(always)]
fn sweep<const ROWS: usize, const PIVOTS: usize, T: Real>(
    simd: impl Simd,
    pivots: (&[Pivot<T>; PIVOTS], T::Pack),
    (mut below, stride): (&mut [T::Pack], usize),
    (mut out, out_stride): (&mut [T], usize),
) {
    macro_rules! in_groups_of {
        ($($count:literal),*) => {$(
            while $count <= ROWS && below.len() >= $count * stride {
                eliminate::<$count, PIVOTS, T>(simd, pivots, (below, stride), (out, out_stride));
                (below, out) = (&mut below[$count * stride..], &mut out[$count * out_stride..]);
            }
        )*};
    }
    in_groups_of!(4, 2, 1);
}

/// Rewrites noise on new independent sources, one for each of its first rows in turn.
///
/// `pre_array` has the rows and then their sources' weights, which start at vector `first` of each. All from
/// there on is spent.
/// `out` gets unit lower triangular rows and then their weights. Its upper triangle is left as it is.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn triangularise<T: Real>(
    simd: impl Simd,
    (pre_array, first): (&mut [T], usize),
    extent: Extent,
    out: &mut [T],
    weighted: &mut Vec<Vector<T>>,
) {
    let Extent { rows, pivots, sources, dense, lead, stride, out_stride } = extent;
    let pre_array = T::Pack::from_vectors(&mut pre_array.as_chunks_mut::<VECTOR>().0[first..]);
    let (mut below, weights) = pre_array.split_at_mut(rows * stride);
    if weighted.len() < 2 * stride && (T::HAS_DERIVATIVES || sources > 4 * VECTOR) {
        weighted.resize(2 * stride, [T::constant(0.0); VECTOR]);
    }
    let weighted = T::Pack::from_vectors(weighted);
    let length = |j: usize| sources.min(dense + lead.max(j + 1)).div_ceil(VECTOR);
    let (mut j, none) = (0, T::Pack::splat(T::constant(0.0)));
    while j < pivots {
        let (row, rest) = below.split_at_mut(stride);
        below = rest;
        out[j * out_stride + j] = T::constant(1.0);
        let column = (&mut out[(j + 1) * out_stride + j..], out_stride);
        // A short pivot stays in registers, beside its weighted copy.
        macro_rules! short {
            ($length:literal) => {{
                let (row, mut weighted) =
                    (*row.first_chunk::<$length>().expect("a row holds its sources"), [none; $length]);
                let pivot = Pivot::new(simd, &row, weights, &mut weighted);
                sweep::<1, 1, T>(simd, (&[pivot], none), (below, stride), column);
                pivot.variance
            }};
        }
        let variance = match length(j) {
            1 if !T::HAS_DERIVATIVES => short!(1),
            2 if !T::HAS_DERIVATIVES => short!(2),
            3 if !T::HAS_DERIVATIVES => short!(3),
            4 if !T::HAS_DERIVATIVES => short!(4),
            _ => {
                let (n, (weighted, next_weighted)) = (length(j + 1), weighted.split_at_mut(stride));
                let first = Pivot::new(simd, &row[..n], weights, weighted);
                // Long pivots go in pairs, which halves the loads and stores of the rows.
                let paired = j + 1 < pivots && !T::HAS_DERIVATIVES;
                let alone = if paired { stride } else { below.len() };
                sweep::<1, 1, T>(simd, (&[first], none), (&mut below[..alone], stride), column);
                if !paired {
                    first.variance
                } else {
                    let next;
                    (next, below) = below.split_at_mut(stride);
                    let second = Pivot::new(simd, &next[..n], weights, next_weighted);
                    let overlap = dot::<T>(simd, first.row, second.weighted);
                    let columns = (&mut out[(j + 2) * out_stride + j..], out_stride);
                    sweep::<4, 2, T>(simd, (&[first, second], overlap), (below, stride), columns);
                    out[rows * out_stride + j] = first.variance;
                    j += 1;
                    out[j * out_stride + j] = T::constant(1.0);
                    second.variance
                }
            }
        };
        out[rows * out_stride + j] = variance;
        j += 1;
    }
}

/// `out = sum(gains[j] rows[j])`, with the sum in registers. The rows are `stride` vectors apart.
#[inline(always)]
pub fn combine_rows<T: Real>(
    simd: impl Simd,
    out: &mut [T],
    gains: &[T],
    (rows, stride): (&[T::Pack], usize),
) {
    let out = out.as_chunks_mut::<VECTOR>().0;
    let mut v = 0;
    macro_rules! in_groups_of {
        ($($count:literal),*) => {$(
            while out.len() - v >= $count && ($count == 1 || !T::HAS_DERIVATIVES) {
                let mut sums = [T::Pack::splat(T::constant(0.0)); $count];
                for (j, &gain) in gains.iter().enumerate() {
                    let row = &rows[j * stride + v..][..$count];
                    for c in 0..$count {
                        sums[c] = row[c].product_plus(simd, Pack::splat(gain), sums[c]);
                    }
                }
                for c in 0..$count {
                    out[v + c] = sums[c].to_vector(simd, );
                }
                v += $count;
            }
        )*};
    }
    in_groups_of!(4, 3, 2, 1);
}
