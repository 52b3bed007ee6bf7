//! Affine Gaussian maps.

use super::Mix;
use crate::number::Real;
use crate::number::simd::{Portable, Simd};
use crate::number::vector::{VECTOR, Vector, add_to, product_plus};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub blocks: usize,
    pub rows: usize,
    /// Of the shift.
    pub columns: usize,
    pub inputs: usize,
    pub sources: usize,
}

/// The room that `length` entries take in a row.
#[inline(always)]
pub fn padded(length: usize) -> usize {
    (length + VECTOR - 1) & !(VECTOR - 1)
}

impl Shape {
    /// Without a shift.
    #[inline(always)]
    pub fn unshifted(blocks: usize, rows: usize, inputs: usize, sources: usize) -> Self {
        Self { blocks, rows, columns: 0, inputs, sources }
    }

    /// Where the gain and the noise start in a row, and its length.
    #[inline(always)]
    pub fn offsets(self) -> (usize, usize, usize) {
        let (shift, gain) = (padded(self.columns), padded(self.inputs));
        (shift, shift + gain, shift + gain + padded(self.sources))
    }

    #[inline(always)]
    pub fn entries(self) -> usize {
        self.blocks * (self.rows + 1) * self.offsets().2
    }
}

/// `y = shift + gain x + noise eta` for each of some independent blocks, where the sources `eta` are
/// independent with variances `weights`.
///
/// Without inputs it is a distribution. Without sources it reads `y` off `x`. Each row holds its shift, gain
/// and noise side by side, each padded with zeros to whole vectors, and a last row holds the weights.
#[derive(Clone, Copy, Debug)]
pub struct Conditional<T, D = Vec<T>> {
    shape: Shape,
    data: D,
    entry: PhantomData<T>,
}

/// Conditionals whose entries are borrowed. They hold their shape by value, so sizes that the caller knows fold away.
pub type View<'l, T> = Conditional<T, &'l [T]>;
pub type ViewMut<'l, T> = Conditional<T, &'l mut [T]>;

impl<'l, T> View<'l, T> {
    #[inline(always)]
    pub fn new(shape: Shape, entries: &'l [T]) -> Self {
        Self { shape, data: &entries[..shape.entries()], entry: PhantomData }
    }
}

impl<T> Default for Conditional<T> {
    fn default() -> Self {
        Self { shape: Shape::default(), data: Vec::new(), entry: PhantomData }
    }
}

macro_rules! parts {
    ($($name:ident $name_mut:ident |$shape:ident| $start:expr, $len:expr;)*) => {$(
        impl<T: Real, D: Deref<Target = [T]>> Conditional<T, D> {
            #[inline(always)]
            pub fn $name(&self, block: usize, row: usize) -> &[T] {
                let $shape = self.shape;
                &self.data[self.start_of(block, row) + $start..][..$len]
            }
        }

        impl<T: Real, D: DerefMut<Target = [T]>> Conditional<T, D> {
            #[inline(always)]
            pub fn $name_mut(&mut self, block: usize, row: usize) -> &mut [T] {
                let ($shape, start) = (self.shape, self.start_of(block, row));
                &mut self.data[start + $start..][..$len]
            }
        }
    )*};
}

parts! {
    shift shift_mut |shape| 0, shape.columns;
    gain gain_mut |shape| shape.offsets().0, shape.inputs;
    noise noise_mut |shape| shape.offsets().1, shape.sources;
}

impl<T: Real, D: Deref<Target = [T]>> Conditional<T, D> {
    #[inline(always)]
    pub fn view(&self) -> View<'_, T> {
        View::new(self.shape, &self.data)
    }

    #[inline(always)]
    pub fn shape(&self) -> Shape {
        self.shape
    }

    #[inline(always)]
    fn start_of(&self, block: usize, row: usize) -> usize {
        (block * (self.shape.rows + 1) + row) * self.shape.offsets().2
    }

    /// All blocks.
    #[inline(always)]
    pub fn entries(&self) -> &[T] {
        &self.data
    }

    /// All rows of a block, and then its weights.
    #[inline(always)]
    pub fn block(&self, block: usize) -> &[T] {
        &self.data[self.start_of(block, 0)..self.start_of(block + 1, 0)]
    }

    #[inline(always)]
    pub fn weights(&self, block: usize) -> &[T] {
        self.noise(block, self.shape.rows)
    }

    /// A filter's factor is a conditional from independent inputs, whose variances lie beside the weights.
    #[inline(always)]
    pub fn input_variances(&self, block: usize) -> &[T] {
        self.gain(block, self.shape.rows)
    }

    /// The distribution of a factor's inputs, with a shift of zero in `columns`.
    pub fn inputs_distribution(&self, columns: usize) -> Conditional<T> {
        let Shape { blocks, inputs, .. } = self.shape;
        let mut inputs_conditional =
            Conditional::zeros(Shape { blocks, rows: inputs, columns, inputs: 0, sources: inputs });
        for block in 0..blocks {
            inputs_conditional.weights_mut(block).copy_from_slice(self.input_variances(block));
            (0..inputs).for_each(|i| inputs_conditional.noise_mut(block, i)[i] = T::constant(1.0));
        }
        inputs_conditional
    }

    /// The covariance of two rows that comes from the sources.
    #[inline]
    pub fn covariance(&self, block: usize, first: usize, second: usize) -> T {
        let terms = self.noise(block, first).iter().zip(self.noise(block, second)).zip(self.weights(block));
        terms.fold(T::constant(0.0), |sum, ((&x, &y), &weight)| sum + x * weight * y)
    }

    /// The covariance of two rows of a factor.
    #[inline]
    pub fn covariance_from_inputs(&self, block: usize, first: usize, second: usize) -> T {
        let terms =
            self.gain(block, first).iter().zip(self.gain(block, second)).zip(self.input_variances(block));
        terms.fold(T::constant(0.0), |sum, ((&x, &y), &weight)| sum + x * weight * y)
    }
}

impl<T: Real, D: DerefMut<Target = [T]>> Conditional<T, D> {
    #[inline(always)]
    pub fn padded_shift_mut(&mut self, block: usize, row: usize) -> &mut [Vector<T>] {
        let start = self.start_of(block, row);
        self.data[start..][..padded(self.shape.columns)].as_chunks_mut().0
    }

    /// Adds the entries of a conditional that has nothing but a shift.
    #[inline(always)]
    pub fn add_shift(&mut self, simd: impl Simd, shift: &[T]) {
        let (width, _, stride) = self.shape.offsets();
        for row in 0..self.shape.blocks * (self.shape.rows + 1) {
            add_to(simd, &mut self.data[row * stride..][..width], &shift[row * width..][..width]);
        }
    }

    #[inline(always)]
    pub fn block_mut(&mut self, block: usize) -> &mut [T] {
        let range = self.start_of(block, 0)..self.start_of(block + 1, 0);
        &mut self.data[range]
    }

    #[inline(always)]
    pub fn weights_mut(&mut self, block: usize) -> &mut [T] {
        self.noise_mut(block, self.shape.rows)
    }
}

impl<T: Real> Conditional<T> {
    pub fn zeros(shape: Shape) -> Self {
        let mut conditional = Self::default();
        conditional.reset(shape);
        conditional
    }

    /// Makes it all zeros, of the given shape, reusing its memory.
    #[inline(always)]
    pub fn reset(&mut self, shape: Shape) -> ViewMut<'_, T> {
        self.clear(shape);
        self.lend(shape)
    }

    #[inline]
    fn clear(&mut self, shape: Shape) {
        self.shape = shape;
        self.data.clear();
        self.data.resize(shape.entries(), T::constant(0.0));
    }

    /// As `reset`, but keeps the entries if the shape is the same.
    #[inline(always)]
    pub fn reshape(&mut self, shape: Shape) -> ViewMut<'_, T> {
        if self.shape != shape {
            self.clear(shape);
        }
        self.lend(shape)
    }

    /// Lends it as its own `shape`, which the caller may know as a constant.
    #[inline(always)]
    pub fn lend(&mut self, shape: Shape) -> ViewMut<'_, T> {
        debug_assert_eq!(shape, self.shape);
        Conditional { shape, data: &mut self.data[..shape.entries()], entry: PhantomData }
    }

    /// Becomes the conditional that picks `rows` of `inputs`.
    pub fn set_to_selection(&mut self, blocks: usize, rows: Range<usize>, inputs: usize) {
        self.reset(Shape { blocks, rows: rows.len(), inputs, ..Shape::default() });
        for block in 0..blocks {
            rows.clone().enumerate().for_each(|(i, input)| self.gain_mut(block, i)[input] = T::constant(1.0));
        }
    }

    /// Becomes a copy of `other`.
    pub fn set_to(&mut self, other: View<T>) {
        self.shape = other.shape;
        other.data.clone_into(&mut self.data);
    }

    /// Becomes the first `rows` rows of a factor.
    #[inline]
    pub fn set_to_head(&mut self, factor: View<T>, rows: usize) {
        self.reset(Shape { rows, ..factor.shape });
        for block in 0..factor.shape.blocks {
            for row in 0..rows {
                self.gain_mut(block, row).copy_from_slice(factor.gain(block, row));
            }
            self.gain_mut(block, rows).copy_from_slice(factor.input_variances(block));
        }
    }

    /// Adds `mix` times the gain of `other` to the gain, from the given row on.
    #[inline]
    pub fn add_mixed(&mut self, first_row: usize, mix: &Mix<T>, other: View<T>) {
        let (members, (first, end, stride)) = (other.shape.rows / mix.columns, other.shape.offsets());
        for block in 0..self.shape.blocks {
            let rows = other.block(block).as_chunks::<VECTOR>().0;
            for i in 0..mix.rows {
                for member in 0..members {
                    let start =
                        self.start_of(block, first_row + i * members + member) + self.shape.offsets().0;
                    for (v, out) in self.data[start..][..end - first].as_chunks_mut().0.iter_mut().enumerate()
                    {
                        let (rows, mut sum) = (&rows[(member * stride + first) / VECTOR + v..], *out);
                        for (j, &entry) in mix.row(i).iter().enumerate() {
                            sum = product_plus(
                                Portable,
                                rows[j * (members * stride / VECTOR)],
                                [entry; VECTOR],
                                sum,
                            );
                        }
                        *out = sum;
                    }
                }
            }
        }
    }

    /// Writes `mix` into the gain at a row and an input, once for each of `members`.
    #[inline]
    pub fn place_gain(&mut self, at: (usize, usize), mix: &Mix<T>, members: usize) {
        for block in 0..self.shape.blocks {
            self.place(block, (at.0, self.shape.offsets().0 + at.1), mix, members);
        }
    }

    #[inline]
    fn place(&mut self, block: usize, at: (usize, usize), mix: &Mix<T>, members: usize) {
        for member in 0..members {
            for i in 0..mix.rows {
                let start = self.start_of(block, at.0 + i * members + member) + at.1 + member;
                for (j, &entry) in mix.row(i).iter().enumerate() {
                    self.data[start + j * members] = entry;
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
        self.place(block, (at.0, self.shape.offsets().1 + at.1), factor, members);
        let out = &mut self.weights_mut(block)[at.1..];
        for member in 0..members {
            for (j, &weight) in weights.iter().enumerate() {
                out[j * members + member] = weight * variances[member];
            }
        }
    }
}
