//! Smooths the dense filter's mean, in one pass back along its [`Trail`].
//!
//! A step has made the rows of its pre-array orthogonal. Given the means of the new sources, which those rows are, the old
//! sources' means follow from the same projections in reverse order (Björck and Paige, 1992). Each is a contraction, so rounding
//! never grows. The gains alone would be cheaper, but cancel every digit where the noise falls steeply, as after a pulse.

use super::pre_array::{Geometry, PreArray};
use crate::number::simd::Simd;
use crate::number::vector::{VECTOR, Vector};
use crate::number::{Pack, Real};
use crate::probabilistic::filter::trail::{Leg, Trail};
use crate::probabilistic::gaussian::{Conditional, padded};
use crate::probabilistic::layout::Layout;

/// A trail is full at this many bytes, or at the least number of steps. Half of it then stays.
const FULL: (usize, usize) = (1 << 25, 64);

pub fn trail<T: Real>(layout: &Layout, has_mass: bool, invariants: usize) -> Trail<T> {
    let implied = if has_mass { 0 } else { layout.width };
    let steady = Geometry { observed: layout.width + invariants, implied, ..Geometry::steady(layout, false) };
    // A step that an event cuts short has no observation, and keeps more.
    let largest = [steady, Geometry { observed: 0, implied: 0, ..steady }]
        .map(|geometry| Geometry { rank: layout.rows() - implied, ..geometry })
        .map(|geometry| parts(sizes(geometry), layout.rows()).iter().sum());
    let stride = 1 + largest.into_iter().fold(0, usize::max);
    let most = (FULL.0 / (stride * size_of::<Vector<T>>())).max(FULL.1);
    Trail::new(stride, (most, most / 2))
}

/// The numbers of old sources, of observations and of new sources, and the length of a row in vectors.
fn sizes(geometry: Geometry) -> [usize; 4] {
    [geometry.rank, geometry.observed, geometry.kept(), geometry.stride() / VECTOR]
}

/// After the sizes a record has the innovations, the rows' variances, the rows with their sources' weights, and the new factor.
fn parts([_, observed, kept, stride]: [usize; 4], state_rows: usize) -> [usize; 4] {
    let rows = observed + kept;
    [
        observed.div_ceil(VECTOR),
        rows.div_ceil(VECTOR),
        (rows + 1) * stride,
        state_rows * kept.div_ceil(VECTOR),
    ]
}

pub fn note<T: Real>(record: &mut [Vector<T>], pre_array: &mut PreArray<T>, factor: &Conditional<T>) {
    let geometry = pre_array.geometry();
    record[0] = sizes(geometry).map(|size| T::constant(size as f64));
    let mut rest = &mut record[1..];
    let [innovations, variances, rows, new] = parts(sizes(geometry), factor.shape().rows)
        .map(|length| rest.split_off_mut(..length).expect("the trail has room").as_flattened_mut());
    innovations[..geometry.observed].copy_from_slice(&pre_array.innovation()[..geometry.observed]);
    variances[..geometry.rows()]
        .copy_from_slice(&pre_array.lower(geometry, geometry.rows())[..geometry.rows()]);
    rows.copy_from_slice(pre_array.rows_mut(geometry));
    new.copy_from_slice(&factor.entries()[..new.len()]);
}

#[inline(always)]
fn dot<T: Real, P: Pack<T>>(simd: impl Simd, x: &[P], y: &[P]) -> T {
    let mut sum = P::splat(T::constant(0.0));
    for (&x, &y) in x.iter().zip(y) {
        sum = x.product_plus(simd, y, sum);
    }
    sum.total(simd).to_vector(simd)[0]
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn smooth<T: Real>(simd: impl Simd, leg: &mut Leg<T>, layout: &Layout) {
    let (zero, mut later, mut sources) = ([T::constant(0.0); VECTOR], Vec::new(), Vec::new());
    for step in (0..leg.len()).rev() {
        let (record, mean) = leg.step(step);
        let sizes @ [rank, observed, kept, stride] = record[0].map(|size| size.value() as usize);
        let mut rest = &record[1..];
        let [innovations, variances, rows, factor] =
            parts(sizes, layout.rows()).map(|length| rest.split_off(..length).expect("the trail has room"));
        later.resize(padded(kept) / VECTOR, zero);
        for (entry, row) in mean.into_iter().flatten().zip(factor.chunks_exact(later.len())) {
            *entry = *entry + dot::<T, _>(simd, row, &later);
        }
        let (rows, weights) = T::Pack::spent(rows).split_at((observed + kept) * stride);
        sources.clear();
        sources.resize(stride, T::Pack::splat(zero[0]));
        for (j, row) in rows.chunks_exact(stride).enumerate().rev() {
            let variance = variances.as_flattened()[j];
            if variance.value() != 0.0 {
                let wanted = match j.checked_sub(observed) {
                    Some(new) => later.as_flattened()[new],
                    None => -innovations.as_flattened()[j],
                };
                let part = T::Pack::splat(
                    (wanted - dot::<T, _>(simd, row, &sources)) * (T::constant(1.0) / variance),
                );
                for ((source, &entry), &weight) in sources.iter_mut().zip(row).zip(weights) {
                    *source = entry.mul(simd, weight).product_plus(simd, part, *source);
                }
            }
        }
        later.clear();
        later.extend(sources[..rank.div_ceil(VECTOR)].iter().map(|source| source.to_vector(simd)));
        later.as_flattened_mut()[rank..].fill(zero[0]);
    }
}
