//! Affine Gaussian maps.

use crate::number::Real;
use crate::number::slices::add_product;
use crate::number::vector::{VECTOR, Vector};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub blocks: usize,
    pub rows: usize,
    /// Of the shift.
    pub columns: usize,
    pub inputs: usize,
    pub sources: usize,
}

/// `y = shift + gain x + noise eta` for each of some independent blocks, where the sources `eta` are
/// independent with variances `weights`.
///
/// Without inputs it is a distribution. Without sources it reads `y` off `x`. Each row holds its shift, gain
/// and noise side by side, each padded with zeros to whole vectors, and a last row holds the weights.
#[derive(Clone, Debug)]
pub struct Link<T> {
    shape: Shape,
    inputs_at: usize,
    sources_at: usize,
    stride: usize,
    data: Vec<T>,
}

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
    #[inline]
    pub fn add_applied(&self, x: &[T], out: &mut [T]) {
        let part = x.len() / self.columns;
        for (row, out) in self.entries.chunks_exact(self.columns).zip(out.chunks_exact_mut(part)) {
            for (&entry, x) in row.iter().zip(x.chunks_exact(part)) {
                add_product::<false, T>(out, entry, x);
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

impl<T> Default for Link<T> {
    fn default() -> Self {
        Self { shape: Shape::default(), inputs_at: 0, sources_at: 0, stride: 0, data: Vec::new() }
    }
}

macro_rules! parts {
    ($($name:ident $name_mut:ident |$link:ident| $start:expr, $len:expr;)*) => {$(
        #[inline(always)]
        pub fn $name(&self, block: usize, row: usize) -> &[T] {
            let $link = self;
            &self.data[self.start_of(block, row) + $start..][..$len]
        }
        #[inline(always)]
        pub fn $name_mut(&mut self, block: usize, row: usize) -> &mut [T] {
            let $link = &*self;
            let (start, len) = (self.start_of(block, row) + $start, $len);
            &mut self.data[start..][..len]
        }
    )*};
}

impl<T: Real> Link<T> {
    pub fn zeros(shape: Shape) -> Self {
        let mut link = Self::default();
        link.reset(shape);
        link
    }

    /// Makes it all zeros, of the given shape, reusing its memory.
    #[inline]
    pub fn reset(&mut self, shape: Shape) {
        self.shape = shape;
        self.inputs_at = shape.columns.next_multiple_of(VECTOR);
        self.sources_at = self.inputs_at + shape.inputs.next_multiple_of(VECTOR);
        self.stride = self.sources_at + shape.sources.next_multiple_of(VECTOR);
        self.data.clear();
        self.data.resize(shape.blocks * (shape.rows + 1) * self.stride, T::constant(0.0));
    }

    /// As `reset`, but keeps the entries if the shape is the same.
    #[inline(always)]
    pub fn reshape(&mut self, shape: Shape) {
        if self.shape != shape {
            self.reset(shape);
        }
    }

    /// The room that `length` entries take in a row.
    #[inline(always)]
    pub fn padded(length: usize) -> usize {
        length.next_multiple_of(VECTOR)
    }

    #[inline(always)]
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Where the gain and the noise start in a row, and its length.
    #[inline(always)]
    pub fn offsets(&self) -> (usize, usize, usize) {
        (self.inputs_at, self.sources_at, self.stride)
    }

    #[inline(always)]
    fn start_of(&self, block: usize, row: usize) -> usize {
        (block * (self.shape.rows + 1) + row) * self.stride
    }

    parts! {
        shift shift_mut |link| 0, link.shape.columns;
        gain gain_mut |link| link.inputs_at, link.shape.inputs;
        noise noise_mut |link| link.sources_at, link.shape.sources;
    }

    #[inline(always)]
    pub fn padded_shift_mut(&mut self, block: usize, row: usize) -> &mut [Vector<T>] {
        let start = self.start_of(block, row);
        self.data[start..][..self.inputs_at].as_chunks_mut().0
    }

    /// All rows of a block, and then its weights.
    #[inline(always)]
    pub fn block(&self, block: usize) -> &[T] {
        &self.data[self.start_of(block, 0)..self.start_of(block + 1, 0)]
    }

    #[inline(always)]
    pub fn block_mut(&mut self, block: usize) -> &mut [T] {
        let range = self.start_of(block, 0)..self.start_of(block + 1, 0);
        &mut self.data[range]
    }

    #[inline(always)]
    pub fn weights(&self, block: usize) -> &[T] {
        self.noise(block, self.shape.rows)
    }

    #[inline(always)]
    pub fn weights_mut(&mut self, block: usize) -> &mut [T] {
        self.noise_mut(block, self.shape.rows)
    }

    /// A filter's factor is a link from independent inputs, whose variances lie beside the weights.
    #[inline(always)]
    pub fn input_variances(&self, block: usize) -> &[T] {
        self.gain(block, self.shape.rows)
    }

    /// The same link with no shift.
    #[inline]
    pub fn without_shift(&self) -> Self {
        let (skipped, stride) = (self.inputs_at, self.stride - self.inputs_at);
        let mut data = Vec::with_capacity(self.shape.blocks * (self.shape.rows + 1) * stride);
        self.data.chunks_exact(self.stride.max(1)).for_each(|row| data.extend_from_slice(&row[skipped..]));
        Self {
            shape: Shape { columns: 0, ..self.shape },
            inputs_at: 0,
            sources_at: self.sources_at - skipped,
            stride,
            data,
        }
    }

    /// The distribution of a factor's inputs.
    pub fn inputs_distribution(&self) -> Self {
        let Shape { blocks, inputs, .. } = self.shape;
        let mut inputs_link =
            Self::zeros(Shape { blocks, rows: inputs, sources: inputs, ..Shape::default() });
        for block in 0..blocks {
            inputs_link.weights_mut(block).copy_from_slice(self.input_variances(block));
            (0..inputs).for_each(|i| inputs_link.noise_mut(block, i)[i] = T::constant(1.0));
        }
        inputs_link
    }

    /// The link that picks `rows` of `inputs`.
    pub fn selection(blocks: usize, rows: std::ops::Range<usize>, inputs: usize) -> Self {
        let mut link = Self::zeros(Shape { blocks, rows: rows.len(), inputs, ..Shape::default() });
        for block in 0..blocks {
            rows.clone().enumerate().for_each(|(i, input)| link.gain_mut(block, i)[input] = T::constant(1.0));
        }
        link
    }

    /// Becomes the first `rows` rows of a factor.
    #[inline]
    pub fn set_to_head(&mut self, factor: &Self, rows: usize) {
        self.reset(Shape { rows, ..factor.shape });
        for block in 0..factor.shape.blocks {
            for row in 0..rows {
                self.gain_mut(block, row).copy_from_slice(factor.gain(block, row));
            }
            self.gain_mut(block, rows).copy_from_slice(factor.input_variances(block));
        }
    }

    /// Adds `mix` times the gain of `other` to the gain, from the given row and input on.
    #[inline]
    pub fn add_mixed(&mut self, (first_row, first_input): (usize, usize), mix: &Mix<T>, other: &Self) {
        let members = other.shape.rows / mix.columns;
        for block in 0..self.shape.blocks {
            for i in 0..mix.rows {
                for member in 0..members {
                    let out = &mut self.gain_mut(block, first_row + i * members + member)[first_input..];
                    for (j, &entry) in mix.row(i).iter().enumerate() {
                        add_product::<false, T>(out, entry, other.gain(block, j * members + member));
                    }
                }
            }
        }
    }

    /// Writes `factor` into a block's noise at a row and source, once for each of `members`. Source `j` has the
    /// variance `weights[j]` times its member's `variances`.
    #[inline]
    pub fn place_noise(
        &mut self,
        block: usize,
        at: (usize, usize),
        (factor, weights): (&Mix<T>, &[T]),
        members: usize,
        variances: &[T],
    ) {
        for member in 0..members {
            for i in 0..factor.rows {
                let out = &mut self.noise_mut(block, at.0 + i * members + member)[at.1..];
                for (j, &entry) in factor.row(i).iter().enumerate() {
                    out[j * members + member] = entry;
                }
            }
            let out = &mut self.weights_mut(block)[at.1..];
            for (j, &weight) in weights.iter().enumerate() {
                out[j * members + member] = weight * variances[member];
            }
        }
    }

    /// The covariance of two rows that comes from the sources.
    #[inline]
    pub fn covariance(&self, block: usize, first: usize, second: usize) -> T {
        let terms = self.noise(block, first).iter().zip(self.noise(block, second)).zip(self.weights(block));
        terms.fold(T::constant(0.0), |sum, ((&x, &y), &weight)| sum + x * weight * y)
    }

    /// The variance of a factor's row.
    #[inline]
    pub fn variance_from_inputs(&self, block: usize, row: usize) -> T {
        let terms = self.gain(block, row).iter().zip(self.input_variances(block));
        terms.fold(T::constant(0.0), |sum, (&x, &weight)| sum + x * weight * x)
    }
}
