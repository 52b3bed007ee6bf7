//! The dense covariance as a plain matrix, for as long as that is accurate.
//!
//! A step then costs O(Q^2 d^3) with d divisions, where factors cost O(Q^3 d^3) with Q d. Stiffness alone would ruin it, since it
//! makes the observations nearly parallel. So they are first made orthogonal under the process noise, which the error estimate has
//! done already. Each step tests what rounding has left, and one that fails is taken in factors, as are the next few.

use super::blocks::{mirror, predict};
use super::linearise::Observation;
use super::record::{Record, inner, take};
use super::update::{Exchange, Update};
use crate::number::Real;
use crate::number::simd::{Cpu, Portable, Simd, dispatch};
use crate::number::slices::add_scaled;
use crate::number::vector::{self, VECTOR, Vectors};
use crate::probabilistic::gaussian::{Conditional, NEGLIGIBLE, Shape, View};
use crate::probabilistic::layout::Layout;
use std::mem::swap;

/// Above these the process noise is too nearly singular. Below them little is gained.
pub const ORDERS: std::ops::RangeInclusive<usize> = 3..=5;
/// The least share of its terms that cancellation may leave of an innovation's variance.
const LEAST_INNOVATION: f64 = 1e-10;
/// How far below zero an update may take a variance, as a share of the predicted one.
const MOST_OVERSHOOT: f64 = 1e-7;
/// A pivot this far below its predicted variance is rounding.
const LEAST_PIVOT: f64 = 1e-13;
/// The steps in factors after a failure. Each change of form costs about one of them.
const REST: usize = 16;

struct Matrix {
    /// For each component and each group of components, a block by the derivative of each.
    entries: Vectors,
    /// The variances before the update, which rounding is relative to. They are stored as a gain is.
    scales: Vectors,
}

pub struct Unfactored {
    cpu: Cpu,
    sizes: Record,
    now: Matrix,
    next: Matrix,
    /// Whether the current covariance is here, and whether the attempted step's is.
    holds: [bool; 2],
    rest: usize,
    /// That of the attempted step.
    record: Vectors,
    /// The rows of the triangle that makes the observations orthogonal, and their residuals after that.
    triangle: Vec<f64>,
    residuals: Vec<f64>,
    /// Each observation's covariance with the state, and what they all add to the mean.
    products: Vectors,
    change: Vectors,
    /// Room to factor in.
    room: Vec<f64>,
}

impl Unfactored {
    pub fn new(cpu: Cpu, &Layout { d, order, .. }: &Layout) -> Self {
        let (sizes, zeros) = (Record { d, levels: order + 1 }, Vectors::zeros);
        let matrix =
            || Matrix { entries: zeros(d * sizes.levels * sizes.gain()), scales: zeros(sizes.gain()) };
        Self {
            cpu,
            sizes,
            now: matrix(),
            next: matrix(),
            holds: [true, false],
            rest: 0,
            record: zeros(sizes.len()),
            triangle: vec![0.0; d * d],
            residuals: vec![0.0; d],
            products: zeros(d * sizes.gain()),
            change: zeros(sizes.gain()),
            room: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn holds(&self, attempted: bool) -> bool {
        self.holds[usize::from(attempted)]
    }

    /// Makes the state certain.
    pub fn clear(&mut self) {
        self.now.entries.fill([0.0; VECTOR]);
        self.now.scales.fill([0.0; VECTOR]);
        (self.holds, self.rest) = ([true, false], 0);
    }

    #[inline(always)]
    pub fn commit(&mut self) {
        swap(&mut self.now, &mut self.next);
        (self.holds, self.rest) = ([self.holds[1], false], self.rest.saturating_sub(1));
    }

    /// Takes the step whose error `update` has just estimated. If it returns false, `update` has the covariance, to take it instead.
    #[inline(always)]
    pub fn step<T: Real>(
        &mut self,
        update: &mut Update<T>,
        (layout, observation): (&Layout, &Observation<T>),
        Exchange { ratio, variances, mean, .. }: &mut Exchange<T>,
    ) -> bool {
        if self.rest > 0 {
            return false;
        }
        if !self.holds[0] {
            self.multiply_out(update.factor.view());
        }
        let sizes = Record { d: layout.d, levels: layout.order + 1 };
        sizes.pose((*ratio, variances), (layout, observation), &mut self.record);
        for j in 0..sizes.d {
            let (row, residual) = update.decorrelated(layout, j);
            self.residuals[j] = residual.value();
            self.triangle[j * sizes.d..].iter_mut().zip(row).for_each(|(to, entry)| *to = entry.value());
        }
        self.holds[1] = self.predict_and_update();
        if !self.holds[1] {
            self.hand_over(&mut update.factor);
            self.rest = REST;
            return false;
        }
        for i in 0..sizes.d {
            for k in 0..sizes.levels {
                let change = self.change[i / VECTOR * sizes.levels + k][i % VECTOR];
                mean[k * sizes.d + i] = mean[k * sizes.d + i] + T::constant(change);
            }
        }
        true
    }

    /// Leaves the current covariance to `factor`.
    #[cold]
    pub fn hand_over<T: Real>(&mut self, factor: &mut Conditional<T>) {
        if self.holds[0] {
            self.factorise(false, self.sizes.levels, factor);
        }
        self.holds = [false; 2];
    }

    /// Where the covariance of two rows of a factor is, and the first one's scale.
    #[inline(always)]
    fn place(&self, (a, k): (usize, usize), (b, l): (usize, usize)) -> (usize, usize) {
        let (levels, groups) = (self.sizes.levels, self.sizes.groups());
        let entry = (((a * groups + b / VECTOR) * levels + k) * levels + l) * VECTOR + b % VECTOR;
        (entry, (a / VECTOR * levels + k) * VECTOR + a % VECTOR)
    }

    #[cold]
    fn multiply_out<T: Real>(&mut self, factor: View<T>) {
        let (d, rows) = (self.sizes.d, factor.shape().rows);
        for (i, j) in (0..rows).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let (one, other) = ((i % d, i / d), (j % d, j / d));
            let ((entry, scale), mirrored) = (self.place(one, other), self.place(other, one).0);
            let (value, entries) =
                (factor.covariance_from_inputs(0, i, j).value(), self.now.entries.as_flattened_mut());
            (entries[entry], entries[mirrored]) = (value, value);
            self.now.scales.as_flattened_mut()[scale] = value;
        }
    }

    /// Those of the components. None is known to be below its rounding.
    #[inline]
    pub fn write_variances<T: Real>(&self, attempted: bool, out: &mut [T]) {
        let Matrix { entries, scales } = if attempted { &self.next } else { &self.now };
        for (i, out) in out.iter_mut().enumerate() {
            let (entry, scale) = self.place((i, 0), (i, 0));
            *out =
                T::constant(entries.as_flattened()[entry].max(f64::EPSILON * scales.as_flattened()[scale]));
        }
    }

    /// Writes a factor of the lowest `levels` derivatives.
    ///
    /// The matrix is singular, so the largest pivot goes first, and what is left at the level of rounding is taken as independent.
    pub fn factorise<T: Real>(&mut self, attempted: bool, levels: usize, out: &mut Conditional<T>) {
        let (d, rows, mut room) = (self.sizes.d, levels * self.sizes.d, std::mem::take(&mut self.room));
        let matrix = if attempted { &self.next } else { &self.now };
        let place = |i: usize, j: usize| self.place((i % d, i / d), (j % d, j / d));
        room.clear();
        room.extend((0..rows).map(|i| matrix.scales.as_flattened()[place(i, i).1]));
        (0..rows).for_each(|i| room.extend((0..rows).map(|j| matrix.entries.as_flattened()[place(i, j).0])));
        let ((scales, left), mut out) =
            (room.split_at_mut(rows), out.reset(Shape::unshifted(1, rows, rows, 0)));
        let share = |left: &[f64], i: usize| left[i * rows + i] / scales[i];
        while let Some(pivot) = (0..rows)
            .filter(|&i| share(left, i) > LEAST_PIVOT)
            .max_by(|&i, &j| share(left, i).total_cmp(&share(left, j)))
        {
            let weight = left[pivot * rows + pivot];
            (out.gain_mut(0, pivot)[pivot], out.gain_mut(0, rows)[pivot]) =
                (T::constant(1.0), T::constant(weight));
            for i in (0..rows).filter(|&i| i != pivot) {
                let own = |i: usize| i * rows..(i + 1) * rows;
                let [row, taken] = left.get_disjoint_mut([own(i), own(pivot)]).expect("they are two rows");
                let part = row[pivot] / weight;
                add_scaled(Portable, row, -part, taken);
                (row[pivot], out.gain_mut(0, i)[pivot]) = (0.0, T::constant(part));
            }
            left[pivot * rows..][..rows].fill(0.0);
        }
        for i in 0..rows {
            if out.gain(0, i)[i].value() == 0.0 {
                out.gain_mut(0, i)[i] = T::constant(1.0);
                out.gain_mut(0, rows)[i] = T::constant(left[i * rows + i].max(f64::EPSILON * scales[i]));
            }
        }
        self.room = room;
    }

    /// Returns whether rounding left the result accurate.
    #[inline(never)]
    fn predict_and_update(&mut self) -> bool {
        dispatch!(self.cpu, self, |simd, this| match this.sizes.levels {
            4 => this.of_levels::<4>(simd),
            5 => this.of_levels::<5>(simd),
            _ => this.of_levels::<6>(simd),
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn of_levels<const N: usize>(&mut self, simd: impl Simd) -> bool {
        // Short loops cost more than their arithmetic, so the smallest sizes are constants.
        match self.sizes.d {
            2 if simd.is_wide() => self.of_size::<N>(simd, 2),
            3 if simd.is_wide() => self.of_size::<N>(simd, 3),
            d => self.of_size::<N>(simd, d),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn of_size<const N: usize>(&mut self, simd: impl Simd, d: usize) -> bool {
        let sizes = Record { d, levels: N };
        let (groups, size, length) = (sizes.groups(), sizes.gain(), sizes.observation());
        let (head, observations) = self.record[..sizes.len()].split_at_mut(sizes.head());
        let (from, blocks) = (&self.now.entries[..d * N * size], &mut self.next.entries[..d * N * size]);
        let (blocks, scales) = (blocks.as_chunks_mut().0.as_chunks_mut().0, &mut self.next.scales[..size]);
        let (all_products, change) = (&mut self.products[..d * size], &mut self.change[..size]);
        let (triangle, residuals) = (&self.triangle[..d * d], &mut self.residuals[..d]);
        predict::<N>(simd, d, head, from.as_chunks().0.as_chunks().0, blocks, scales.as_chunks_mut().0);

        let mut is_accurate = true;
        change.fill([0.0; VECTOR]);
        for j in 0..d {
            let (earlier, own) = observations.split_at_mut(j * length);
            let (gain, row) = own[..length].split_at_mut(size);
            for i in 0..j {
                let (part, other) = ([triangle[j * d + i]; VECTOR], &earlier[i * length + size..]);
                take(simd, groups, part, (other, 2), (row, 2));
            }
            let (products, product) = all_products.split_at_mut(j * size);
            let mut terms = [0.0; VECTOR];
            for group in 0..groups {
                let mut sums = [[0.0; VECTOR]; N];
                for a in 0..d {
                    let (block, row) = (&blocks[a * groups + group], &row[2 * (a / VECTOR)..][..2]);
                    for k in 0..2 {
                        for l in 0..N {
                            sums[l] = vector::times_plus(simd, block[k][l], row[k][a % VECTOR], sums[l]);
                        }
                    }
                }
                product[group * N..][..N].copy_from_slice(&sums);
                for k in 0..2 {
                    let entry = row[2 * group + k];
                    terms = vector::product_plus(
                        simd,
                        vector::mul(simd, entry, scales[group * N + k]),
                        entry,
                        terms,
                    );
                }
            }
            let mut innovation = [residuals[j]; VECTOR];
            for i in 0..j {
                let part = inner(simd, groups, (row, 2), (&earlier[i * length..], N));
                take(simd, groups, part, (&products[i * size..], N), (product, N));
                innovation = vector::less_product(simd, part, [residuals[i]; VECTOR], innovation);
            }
            let variance = inner(simd, groups, (row, 2), (product, N));
            is_accurate &= variance[0] > (LEAST_INNOVATION * vector::total(simd, terms)[0]).max(NEGLIGIBLE);
            let precision = vector::div(simd, [1.0; VECTOR], variance);
            for group in 0..groups {
                let (gain, product) = (&mut gain[group * N..][..N], &product[group * N..][..N]);
                for k in 0..N {
                    gain[k] = vector::mul(simd, product[k], precision);
                }
            }
            take(simd, groups, innovation, (gain, N), (change, N));
            residuals[j] = innovation[0];
        }

        for a in 0..d {
            for group in a / VECTOR..groups {
                let block = &mut blocks[a * groups + group];
                for k in 0..N {
                    let mut sums = block[k];
                    for j in 0..d {
                        let gain = [observations[j * length + a / VECTOR * N + k][a % VECTOR]; VECTOR];
                        let product = &all_products[j * size + group * N..][..N];
                        for l in 0..N {
                            sums[l] = vector::less_product(simd, gain, product[l], sums[l]);
                        }
                    }
                    block[k] = sums;
                }
            }
            let (block, scales) = (&blocks[a * groups + a / VECTOR], &scales[a / VECTOR * N..][..N]);
            for k in 0..N {
                is_accurate &= block[k][k][a % VECTOR] >= -MOST_OVERSHOOT * scales[k][a % VECTOR];
            }
        }
        mirror(d, blocks);
        is_accurate
    }
}
