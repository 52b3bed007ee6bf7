//! The prior inside a step, given both its ends. The equation is observed only at the ends, so this is also
//! the posterior there.

use super::wiener::{self, LEVELS};
use super::{Prior, Process};
use crate::number::Real;
use crate::number::simd::Portable;
use crate::number::slices::{add_product, add_scaled};
use crate::number::vector::VECTOR;
use crate::probabilistic::gaussian::{Algebra, Conditional, Mix, Shape};

/// `x(theta) = start x0 + end x1 + noise eta`, where `eta` has `weights` times the step's noise.
#[derive(Clone, Debug)]
pub struct Bridge<T> {
    pub start: Mix<T>,
    pub end: Mix<T>,
    pub noise: Mix<T>,
    pub weights: Vec<T>,
    /// Its rows for each derivative: 1, unless the prior couples the components.
    per_level: usize,
    /// In place of the matrices, for the value under Wiener's prior: the weights of both ends' derivatives, and its variance.
    hermite: Option<([[f64; LEVELS]; 2], f64)>,
    order: usize,
}

impl<T: Real> Bridge<T> {
    pub fn empty() -> Self {
        Self {
            start: Mix::zeros(0, 0),
            end: Mix::zeros(0, 0),
            noise: Mix::zeros(0, 0),
            weights: Vec::new(),
            per_level: 1,
            hermite: None,
            order: 0,
        }
    }

    /// Becomes the bridge to the lowest `levels` derivatives at `theta`, in the coordinates of the step `h`.
    /// It takes `x0` in those of the step before, `h_before`. Call `write_matrices` before reading those.
    #[inline(always)]
    pub fn set(
        &mut self,
        process: &Process<T>,
        (h_before, h): (f64, f64),
        theta: f64,
        levels: usize,
        algebra: &mut Algebra<T>,
    ) {
        let order = process.order;
        if process.prior == Prior::Wiener && levels == 1 {
            (self.hermite, self.order) = (Some(wiener::value_between(order, theta, h / h_before)), order);
        } else {
            *self = Self::by_conditioning(process, h, theta, levels, algebra);
            self.start.rescale_columns(h / h_before, order + 1);
        }
    }

    #[inline]
    pub fn write_matrices(&mut self) {
        let (Some(([start, end], variance)), levels) = (&self.hermite, self.order + 1) else { return };
        for (mix, weights) in
            [(&mut self.start, &start[..levels]), (&mut self.end, &end[..levels]), (&mut self.noise, &[1.0])]
        {
            (mix.rows, mix.columns) = (1, weights.len());
            mix.entries.clear();
            mix.entries.extend(weights.iter().map(|&weight| T::constant(weight)));
        }
        self.weights.clear();
        self.weights.push(T::constant(*variance));
        self.per_level = 1;
    }

    /// Writes its noise into `conditional` from row `first` on, for a step with the given `noise` by block and member.
    #[inline]
    pub fn place_noise(&self, conditional: &mut Conditional<T>, first: usize, width: usize, noise: &[T]) {
        for (block, noise) in noise.chunks_exact(width).enumerate() {
            conditional.place_noise(
                block,
                (first, 0),
                (&self.noise, &self.weights),
                width / self.per_level,
                noise,
            );
        }
    }

    /// The covariance that its noise gives two rows of a block, whose members have the given `noise` in the step.
    #[inline]
    pub fn covariance(&self, noise: &[T], rows: [usize; 2]) -> T {
        if let Some((_, variance)) = self.hermite {
            return if rows[0] == rows[1] { noise[rows[0]].times(variance) } else { T::constant(0.0) };
        }
        let members = noise.len() / self.per_level;
        let [(i, member), (j, other)] = rows.map(|row| (row / members, row % members));
        let terms = self.noise.row(i).iter().zip(self.noise.row(j)).zip(&self.weights);
        let sum = terms.fold(T::constant(0.0), |sum, ((&x, &y), &weight)| sum + x * weight * y);
        if member == other { sum * noise[member] } else { T::constant(0.0) }
    }

    /// Writes the mean between the means at both ends.
    #[inline(always)]
    pub fn mean(&self, start: &[T], end: &[T], out: &mut Vec<T>) {
        out.clear();
        if let Some((weights, _)) = &self.hermite {
            let (levels, zero) = (self.order + 1, T::constant(0.0));
            let (d, ends) =
                (start.len() / levels, [(start, &weights[0][..levels]), (end, &weights[1][..levels])]);
            if d > VECTOR {
                out.resize(d, zero);
                for (mean, weights) in ends {
                    weights
                        .iter()
                        .enumerate()
                        .for_each(|(k, &weight)| add_scaled(Portable, out, weight, &mean[k * d..]));
                }
                return;
            }
            // The longer loop goes inside.
            let part = |i: usize, (mean, weights): (&[T], &[f64])| {
                weights
                    .iter()
                    .enumerate()
                    .rev()
                    .fold(zero, |sum, (k, &weight)| mean[k * d + i].times(weight) + sum)
            };
            return out.extend((0..d).map(|i| part(i, ends[0]) + part(i, ends[1])));
        }
        out.resize(start.len() / self.start.columns * self.start.rows, T::constant(0.0));
        self.start.add_applied(start, out);
        self.end.add_applied(end, out);
    }

    #[inline(never)]
    fn by_conditioning(
        process: &Process<T>,
        h: f64,
        theta: f64,
        levels: usize,
        algebra: &mut Algebra<T>,
    ) -> Self {
        let (first, second) =
            (process.transition(h, theta, algebra), process.transition(h, 1.0 - theta, algebra));
        let (size, one) = (first.matrix.rows, [T::constant(1.0)]);
        let rows = levels * size / (process.order + 1);
        let head = |mix: &Mix<T>| Mix::from_fn(rows, size, |i, j| mix.row(i)[j]);

        let shape = Shape { blocks: 1, rows: size + rows, sources: 2 * size, ..Shape::default() };
        let (mut pre_array, mut joint) =
            (Conditional::zeros(shape), Conditional::zeros(Shape { sources: size + rows, ..shape }));
        pre_array.place_noise(0, (0, 0), (&second.matrix.times(&first.noise), &first.weights), 1, &one);
        pre_array.place_noise(0, (0, size), (&second.noise, &second.weights), 1, &one);
        pre_array.place_noise(0, (size, 0), (&head(&first.noise), &first.weights), 1, &one);
        algebra.triangularise(&mut pre_array, &mut joint, 0);

        let mut end = Mix::from_fn(rows, size, |i, j| joint.noise(0, size + i)[j]);
        for row in end.entries.chunks_exact_mut(size) {
            for j in (1..size).rev() {
                let (earlier, entry) = row.split_at_mut(j);
                add_product(Portable, earlier, -entry[0], joint.noise(0, j));
            }
        }
        let mut start = head(&first.matrix);
        add_product(
            Portable,
            &mut start.entries,
            -one[0],
            &end.times(&second.matrix.times(&first.matrix)).entries,
        );
        let noise = Mix::from_fn(rows, rows, |i, j| joint.noise(0, size + i)[size + j]);
        Self {
            start,
            end,
            noise,
            weights: joint.weights(0)[size..].to_vec(),
            per_level: rows / levels,
            ..Self::empty()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::simd::Cpu;

    #[test]
    fn hermite_weights_agree_with_conditioning() {
        let mut algebra = Algebra::new(Cpu::detect(false));
        for (order, theta) in [(1, 0.5), (2, 0.1), (3, 0.77), (5, 0.4)] {
            let (process, mut fast) =
                (Process { prior: Prior::Wiener, order, rate: &[] }, Bridge::<f64>::empty());
            fast.set(&process, (0.3, 0.3), theta, 1, &mut algebra);
            fast.write_matrices();
            let plain = Bridge::by_conditioning(&process, 0.3, theta, 1, &mut algebra);
            for (fast, plain) in [(fast.start, plain.start), (fast.end, plain.end)] {
                assert!(
                    fast.entries.iter().zip(plain.entries).all(|(fast, plain)| (fast - plain).abs() < 1e-10)
                );
            }
            assert!((fast.weights[0] / plain.weights[0] - 1.0).abs() < 1e-9);
        }
    }
}
