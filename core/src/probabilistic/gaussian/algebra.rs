//! Operations on links.

use super::link::{Link, Shape};
use super::triangular::{Extent, combine_rows, triangularise};
use crate::cpu::{Cpu, dispatch};
use crate::number::slices::{add_product, dot};
use crate::number::vector::VECTOR;
use crate::number::{Elementary, Pack, Real};

/// The instructions to use, and room to work in.
#[derive(Clone, Debug)]
pub struct Algebra<T> {
    pub cpu: Cpu,
    weighted: Vec<[T; VECTOR]>,
    packs: Vec<[T; VECTOR]>,
    product: Link<T>,
}

impl<T: Real> Algebra<T> {
    #[inline]
    pub fn new(cpu: Cpu) -> Self {
        Self { cpu, weighted: Vec::new(), packs: Vec::new(), product: Link::default() }
    }

    /// Rewrites a block's noise as a unit lower triangular one in `out`, which arrives as zeros and has a source
    /// for each pivot. `sheet` is spent.
    #[inline(never)]
    pub fn triangularise(&mut self, sheet: &mut Link<T>, out: &mut Link<T>, block: usize) {
        let (Shape { rows, sources, .. }, (_, first, stride), (_, out_first, out_stride)) =
            (sheet.shape(), sheet.offsets(), out.offsets());
        let extent = Extent {
            rows,
            pivots: out.shape().sources,
            sources,
            dense: sources,
            lead: 0,
            stride: stride / VECTOR,
            out_stride,
        };
        if sources > 0 {
            let mut arguments =
                (sheet.block_mut(block), &mut out.block_mut(block)[out_first..], &mut self.weighted);
            dispatch!(self.cpu, &mut arguments, |a| triangularise::<FMA, T>(
                (a.0, first / VECTOR),
                extent,
                a.1,
                a.2
            ));
        }
    }

    /// `outer` after `inner`, with the sources of both.
    #[inline(never)]
    pub fn multiply(&mut self, outer: &Link<T>, inner: &Link<T>, out: &mut Link<T>) {
        let (first, second) = (outer.shape(), inner.shape());
        debug_assert_eq!(first.inputs, second.rows);
        let own = if first.sources == 0 { second.sources } else { second.sources.next_multiple_of(VECTOR) };
        let (columns, sources) = (first.columns.max(second.columns), own + first.sources);
        out.reset(Shape { columns, inputs: second.inputs, sources, ..first });
        let (skipped, width, stride) =
            (out.offsets().0 - inner.offsets().0, inner.offsets().2, out.offsets().2);
        dispatch!(self.cpu, &mut (out, &mut self.packs), |both| for block in 0..first.blocks {
            let (out, rows) = (&mut *both.0, T::Pack::copied(inner.block(block).as_chunks().0, both.1));
            for row in 0..first.rows {
                let sum = &mut out.block_mut(block)[row * stride + skipped..][..width];
                combine_rows::<FMA, T>(sum, outer.gain(block, row), rows);
                add_product::<FMA, T>(out.shift_mut(block, row), T::constant(1.0), outer.shift(block, row));
                if first.sources > 0 {
                    out.noise_mut(block, row)[own..].copy_from_slice(outer.noise(block, row));
                }
            }
            out.weights_mut(block)[..second.sources].copy_from_slice(inner.weights(block));
            out.weights_mut(block)[own..].copy_from_slice(outer.weights(block));
        });
    }

    /// `outer` after `inner`, with no more sources than rows.
    pub fn compose(&mut self, outer: &Link<T>, inner: &Link<T>, out: &mut Link<T>) {
        let mut product = std::mem::take(&mut self.product);
        self.multiply(outer, inner, &mut product);
        let shape = product.shape();
        out.reset(Shape { sources: shape.rows, ..shape });
        let ((_, kept, stride), out_stride) = (product.offsets(), out.offsets().2);
        for block in 0..shape.blocks {
            for row in 0..shape.rows {
                out.block_mut(block)[row * out_stride..][..kept]
                    .copy_from_slice(&product.block(block)[row * stride..][..kept]);
            }
            self.triangularise(&mut product, out, block);
        }
        self.product = product;
    }

    pub fn composed(&mut self, outer: &Link<T>, inner: &Link<T>) -> Link<T> {
        let mut out = Link::default();
        self.compose(outer, inner, &mut out);
        out
    }
}

impl<T: Real> Link<T> {
    /// Conditions a block of a distribution with one column on `reading . y + error = datum`, where the
    /// error has a positive `variance`, by Potter's update. Returns the datum's log-density.
    pub fn condition(&mut self, block: usize, reading: &[T], datum: T, variance: T) -> T {
        let (mut miss, mut along) = (datum, vec![T::constant(0.0); self.shape().sources]);
        for (row, &weight) in reading.iter().enumerate() {
            miss = miss - weight * self.shift(block, row)[0];
            add_product::<false, T>(&mut along, weight, self.noise(block, row));
        }
        let weighted: Vec<T> =
            along.iter().zip(self.weights(block)).map(|(&x, &weight)| x * weight).collect();
        let inverse = T::constant(1.0) / (dot(&along, &weighted) + variance);
        let shrink = -T::constant(1.0) / (T::constant(1.0) + (variance * inverse).apply(Elementary::Sqrt));
        for row in 0..self.shape().rows {
            let gain = dot(self.noise(block, row), &weighted) * inverse;
            self.shift_mut(block, row)[0] = self.shift(block, row)[0] + gain * miss;
            add_product::<false, T>(self.noise_mut(block, row), gain * shrink, &along);
        }
        (inverse.times(std::f64::consts::TAU.recip()).apply(Elementary::Ln) - miss * miss * inverse)
            .times(0.5)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use nalgebra::DMatrix;

    fn irregular(shape: Shape, seed: usize) -> Link<f64> {
        let mut link = Link::zeros(shape);
        let mut values = (seed..).map(|i| ((i * i) as f64).sin());
        for row in 0..shape.rows {
            link.shift_mut(0, row).fill_with(|| values.next().unwrap());
            link.gain_mut(0, row).fill_with(|| values.next().unwrap());
            link.noise_mut(0, row).fill_with(|| values.next().unwrap());
        }
        link.weights_mut(0).fill_with(|| values.next().unwrap().abs());
        link
    }

    /// The shift, the gain and the covariance.
    fn textbook(link: &Link<f64>) -> [DMatrix<f64>; 3] {
        let Shape { rows, columns, inputs, .. } = link.shape();
        [
            DMatrix::from_fn(rows, columns, |i, j| link.shift(0, i)[j]),
            DMatrix::from_fn(rows, inputs, |i, j| link.gain(0, i)[j]),
            DMatrix::from_fn(rows, rows, |i, j| link.covariance(0, i, j)),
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
                let found = textbook(&Algebra::new(Cpu::detect(portable)).composed(&outer, &inner));
                assert!(
                    found.iter().zip(&expected).all(|(found, expected)| (found - expected).amax() < 1e-12)
                );
            }
        }
    }

    #[test]
    fn conditioning_agrees_with_the_textbook() {
        let mut link = irregular(Shape { blocks: 1, rows: 3, columns: 1, inputs: 0, sources: 5 }, 9);
        let ([mean, _, p], h) = (textbook(&link), DMatrix::from_row_slice(1, 3, &[1.0, -2.0, 0.5]));
        let (s, miss) = ((&h * &p * h.transpose())[0] + 0.3, 0.7 - (&h * &mean)[0]);
        let gain = &p * h.transpose() / s;
        let density = link.condition(0, h.as_slice(), 0.7, 0.3);
        let [found_mean, _, found] = textbook(&link);
        assert!((density + 0.5 * (miss * miss / s + (std::f64::consts::TAU * s).ln())).abs() < 1e-14);
        assert!((found_mean - mean - &gain * miss).amax() < 1e-14);
        assert!((found - p + &gain * gain.transpose() * s).amax() < 1e-14);
    }
}
