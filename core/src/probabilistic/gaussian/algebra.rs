//! Operations on conditionals.

use super::conditional::{Conditional, Shape, View, ViewMut, padded};
use super::triangular::{Extent, combine_rows, triangularise};
use crate::number::simd::{Cpu, Portable, Simd, dispatch};
use crate::number::slices::{add_product, dot};
use crate::number::vector::{VECTOR, Vector, add_to};
use crate::number::{Elementary, Pack, Real};

/// The instructions to use, and room to work in.
#[derive(Clone, Debug)]
pub struct Algebra<T> {
    pub cpu: Cpu,
    weighted: Vec<Vector<T>>,
    packs: Vec<Vector<T>>,
    product: Conditional<T>,
}

impl<T: Real> Algebra<T> {
    #[inline]
    pub fn new(cpu: Cpu) -> Self {
        Self { cpu, weighted: Vec::new(), packs: Vec::new(), product: Conditional::default() }
    }

    /// See [`triangularise_noise`].
    #[inline(never)]
    pub fn triangularise(&mut self, pre_array: &mut Conditional<T>, out: &mut Conditional<T>, block: usize) {
        let mut all = (pre_array.lend(pre_array.shape()), out.lend(out.shape()), &mut self.weighted);
        dispatch!(self.cpu, &mut all, |simd, all| triangularise_noise(
            simd, &mut all.0, &mut all.1, block, all.2
        ));
    }

    /// `outer` after `inner`, with the sources of both.
    #[inline(never)]
    pub fn multiply(&mut self, outer: View<T>, inner: View<T>, out: &mut Conditional<T>) {
        dispatch!(self.cpu, &mut (out, &mut self.packs), |simd, both| {
            multiply(simd, outer, inner, both.0, both.1);
        });
    }

    /// `outer` after `inner`, with no more sources than rows.
    #[inline(never)]
    pub fn compose(&mut self, outer: View<T>, inner: View<T>, out: &mut Conditional<T>) {
        dispatch!(self.cpu, &mut (self, out), |simd, both| {
            both.0.compose_inline(simd, outer, inner, both.1);
        });
    }

    /// `compose`, for a caller that may know the shapes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn compose_inline<'o>(
        &mut self,
        simd: impl Simd,
        outer: View<T>,
        inner: View<T>,
        out: &'o mut Conditional<T>,
    ) -> ViewMut<'o, T> {
        let mut product = multiply(simd, outer, inner, &mut self.product, &mut self.packs);
        let shape = product.shape();
        let mut out = out.reset(Shape { sources: shape.rows, ..shape });
        let ((_, kept, stride), out_stride) = (shape.offsets(), out.shape().offsets().2);
        for block in 0..shape.blocks {
            let (from, to) = (product.block(block), out.block_mut(block));
            for row in 0..shape.rows {
                add_to(simd, &mut to[row * out_stride..], &from[row * stride..][..kept]);
            }
            triangularise_noise(simd, &mut product, &mut out, block, &mut self.weighted);
        }
        out
    }

    /// What a triangular `factor` makes of the shift of `latent`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn read_mean<'o>(
        &mut self,
        simd: impl Simd,
        factor: View<T>,
        latent: View<T>,
        out: &'o mut Conditional<T>,
    ) -> ViewMut<'o, T> {
        let (Shape { blocks, rows, inputs, .. }, stride) = (factor.shape(), latent.shape().offsets().2);
        let mut out =
            out.reshape(Shape { blocks, rows, columns: latent.shape().columns, ..Shape::default() });
        for block in 0..blocks {
            let shifts =
                (T::Pack::copied(latent.block(block).as_chunks().0, &mut self.packs), stride / VECTOR);
            for row in 0..rows {
                let gains = &factor.gain(block, row)[..inputs.min(row + 1)];
                combine_rows(simd, out.padded_shift_mut(block, row).as_flattened_mut(), gains, shifts);
            }
        }
        out
    }
}

/// Rewrites a block's noise as a unit lower triangular one in `out`, which arrives as zeros and has a source for
/// each pivot. `pre_array` is spent.
#[cfg_attr(not(debug_assertions), inline(always))]
fn triangularise_noise<T: Real>(
    simd: impl Simd,
    pre_array: &mut ViewMut<T>,
    out: &mut ViewMut<T>,
    block: usize,
    weighted: &mut Vec<Vector<T>>,
) {
    let (Shape { rows, sources, .. }, pivots) = (pre_array.shape(), out.shape().sources);
    let ((_, first, stride), (_, out_first, out_stride)) =
        (pre_array.shape().offsets(), out.shape().offsets());
    let extent =
        Extent { rows, pivots, sources, dense: sources, lead: 0, stride: stride / VECTOR, out_stride };
    if sources > 0 {
        let out = &mut out.block_mut(block)[out_first..];
        triangularise(simd, (pre_array.block_mut(block), first / VECTOR), extent, out, weighted);
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn multiply<'o, T: Real>(
    simd: impl Simd,
    outer: View<T>,
    inner: View<T>,
    out: &'o mut Conditional<T>,
    packs: &mut Vec<Vector<T>>,
) -> ViewMut<'o, T> {
    let (first, second) = (outer.shape(), inner.shape());
    debug_assert_eq!(first.inputs, second.rows);
    let own = if first.sources == 0 { second.sources } else { padded(second.sources) };
    let (columns, sources) = (first.columns.max(second.columns), own + first.sources);
    let mut out = out.reset(Shape { columns, inputs: second.inputs, sources, ..first });
    let ((gain_at, noise_at, outer_stride), (_, inner_noise_at, width)) = (first.offsets(), second.offsets());
    let (skipped, (_, weights_at, stride)) =
        (padded(columns) - padded(second.columns), out.shape().offsets());
    for block in 0..first.blocks {
        let (outer, inner, out) = (outer.block(block), inner.block(block), out.block_mut(block));
        let rows = (T::Pack::copied(inner.as_chunks().0, packs), width / VECTOR);
        for row in 0..first.rows {
            let (from, to) =
                (&outer[row * outer_stride..][..outer_stride], &mut out[row * stride..][..stride]);
            combine_rows(simd, &mut to[skipped..][..width], &from[gain_at..][..first.inputs], rows);
            add_to(simd, to, &from[..gain_at]);
            add_to(simd, &mut to[skipped + width..], &from[noise_at..]);
        }
        let weights = &mut out[first.rows * stride..];
        add_to(simd, &mut weights[weights_at..], &inner[second.rows * width + inner_noise_at..]);
        add_to(simd, &mut weights[skipped + width..], &outer[first.rows * outer_stride + noise_at..]);
    }
    out
}

impl<T: Real> Conditional<T> {
    /// Conditions a block of a distribution with one column on `reading . y + error = datum`, where the
    /// error has a positive `variance`, by Potter's update. Returns the datum's log-density. It works in `room`.
    pub fn condition(&mut self, block: usize, reading: &[T], (datum, variance): (T, T), room: &mut [T]) -> T {
        let (mut miss, sources) = (datum, self.shape().sources);
        let (along, weighted) = room[..2 * sources].split_at_mut(sources);
        along.fill(T::constant(0.0));
        for (row, &weight) in reading.iter().enumerate() {
            miss = miss - weight * self.shift(block, row)[0];
            add_product(Portable, along, weight, self.noise(block, row));
        }
        for ((weighted, &x), &weight) in weighted.iter_mut().zip(&*along).zip(self.weights(block)) {
            *weighted = x * weight;
        }
        let inverse = T::constant(1.0) / (dot(along, weighted) + variance);
        let shrink = -T::constant(1.0) / (T::constant(1.0) + (variance * inverse).apply(Elementary::Sqrt));
        for row in 0..self.shape().rows {
            let gain = dot(self.noise(block, row), weighted) * inverse;
            self.shift_mut(block, row)[0] = self.shift(block, row)[0] + gain * miss;
            add_product(Portable, self.noise_mut(block, row), gain * shrink, along);
        }
        (inverse.times(std::f64::consts::TAU.recip()).apply(Elementary::Ln) - miss * miss * inverse)
            .times(0.5)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use nalgebra::DMatrix;

    fn irregular(shape: Shape, seed: usize) -> Conditional<f64> {
        let mut conditional = Conditional::zeros(shape);
        let mut values = (seed..).map(|i| ((i * i) as f64).sin());
        for row in 0..shape.rows {
            conditional.shift_mut(0, row).fill_with(|| values.next().unwrap());
            conditional.gain_mut(0, row).fill_with(|| values.next().unwrap());
            conditional.noise_mut(0, row).fill_with(|| values.next().unwrap());
        }
        conditional.weights_mut(0).fill_with(|| values.next().unwrap().abs());
        conditional
    }

    /// The shift, the gain and the covariance.
    fn textbook(conditional: &Conditional<f64>) -> [DMatrix<f64>; 3] {
        let Shape { rows, columns, inputs, .. } = conditional.shape();
        [
            DMatrix::from_fn(rows, columns, |i, j| conditional.shift(0, i)[j]),
            DMatrix::from_fn(rows, inputs, |i, j| conditional.gain(0, i)[j]),
            DMatrix::from_fn(rows, rows, |i, j| conditional.covariance(0, i, j)),
        ]
    }

    #[test]
    fn composition_agrees_with_the_textbook() {
        for size in 1..20 {
            let outer = irregular(
                Shape { blocks: 1, rows: size, columns: 2, inputs: size + 1, sources: size / 2 },
                1,
            );
            let inner =
                irregular(Shape { blocks: 1, rows: size + 1, columns: 2, inputs: 3, sources: size + 2 }, 500);
            let ([a, b, p], [c, d, q]) = (textbook(&outer), textbook(&inner));
            let expected = [a + &b * c, &b * d, &b * q * b.transpose() + p];
            for portable in [false, true] {
                let mut composed = Conditional::default();
                Algebra::new(Cpu::detect(portable)).compose(outer.view(), inner.view(), &mut composed);
                let found = textbook(&composed);
                assert!(
                    found.iter().zip(&expected).all(|(found, expected)| (found - expected).amax() < 1e-12)
                );
            }
        }
    }

    #[test]
    fn conditioning_agrees_with_the_textbook() {
        let mut conditional = irregular(Shape { blocks: 1, rows: 3, columns: 1, inputs: 0, sources: 5 }, 9);
        let ([mean, _, p], h) = (textbook(&conditional), DMatrix::from_row_slice(1, 3, &[1.0, -2.0, 0.5]));
        let (s, miss) = ((&h * &p * h.transpose())[0] + 0.3, 0.7 - (&h * &mean)[0]);
        let gain = &p * h.transpose() / s;
        let density = conditional.condition(0, h.as_slice(), (0.7, 0.3), &mut [0.0; 10]);
        let [found_mean, _, found] = textbook(&conditional);
        assert!((density + 0.5 * (miss * miss / s + (std::f64::consts::TAU * s).ln())).abs() < 1e-14);
        assert!((found_mean - mean - &gain * miss).amax() < 1e-14);
        assert!((found - p + &gain * gain.transpose() * s).amax() < 1e-14);
    }
}
