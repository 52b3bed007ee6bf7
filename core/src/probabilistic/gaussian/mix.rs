//! Small matrices that act on derivatives.

use crate::number::Real;
use crate::number::simd::Portable;
use crate::number::slices::add_product;
use crate::number::vector::VECTOR;

/// A matrix by rows that acts on the derivatives of a block, and on each member alike if it is smaller than
/// the block.
#[derive(Clone, Debug)]
pub struct Mix<T> {
    pub rows: usize,
    pub columns: usize,
    pub entries: Vec<T>,
}

impl<T: Real> Mix<T> {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, entries: vec![T::constant(0.0); rows * columns] }
    }

    pub fn from_fn(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> T) -> Self {
        Self {
            rows,
            columns,
            entries: (0..rows * columns).map(|i| entry(i / columns, i % columns)).collect(),
        }
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[T] {
        &self.entries[row * self.columns..][..self.columns]
    }

    /// `out += self x`, where `x` is `self.columns` equal parts end to end.
    #[inline(always)]
    pub fn add_applied(&self, x: &[T], out: &mut [T]) {
        let part = x.len() / self.columns;
        for i in 0..self.rows {
            let (row, out) = (self.row(i), &mut out[i * part..][..part]);
            if part > VECTOR {
                row.iter()
                    .enumerate()
                    .for_each(|(j, &entry)| add_product(Portable, out, entry, &x[j * part..]));
                continue;
            }
            // The longer loop goes inside.
            for (c, out) in out.iter_mut().enumerate() {
                *out = row.iter().enumerate().fold(*out, |sum, (j, &entry)| x[j * part + c] * entry + sum);
            }
        }
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut product = Self::zeros(self.rows, other.columns);
        self.add_applied(&other.entries, &mut product.entries);
        product
    }

    /// Makes it take Nordsieck coordinates of a step that is `ratio` times shorter. `levels` is the number
    /// of derivatives that its columns stand for.
    #[inline]
    pub fn rescale_columns(&mut self, ratio: f64, levels: usize) {
        for row in self.entries.chunks_exact_mut(self.columns) {
            let mut power = 1.0;
            for level in row.chunks_exact_mut(self.columns / levels) {
                level.iter_mut().for_each(|entry| *entry = entry.times(power));
                power *= ratio;
            }
        }
    }
}
