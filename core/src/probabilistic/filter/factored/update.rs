//! One step of the covariance, in factors, for every form, prior and linearisation.
//!
//! The state's deviation is `factor xi`, with `xi` independent. A step lays out the residual, the predicted
//! state and, for smoothing, the old `xi` as rows of a pre-array, all in terms of the old `xi` and the process
//! noise. Triangularising them in that order gives the gain, the new factor, and the old `xi` given the new.
//! That last conditional is part of an orthogonal map, so smoothing through it inverts nothing and is stable at any
//! order.

use super::linearise::Observation;
use super::pre_array::{Geometry, PreArray};
use crate::number::simd::{Simd, dispatch};
use crate::number::slices::add_product;
use crate::number::vector::add_multiple;
use crate::number::{Elementary, Real};
use crate::probabilistic::gaussian::{Algebra, Conditional, Shape, padded};
use crate::probabilistic::layout::Layout;
use crate::probabilistic::prior::{Transition, wiener};
use nalgebra::{Dim, Dyn};

pub struct Update<T> {
    layout: Layout,
    pub algebra: Algebra<T>,
    transition: Transition<T>,
    pub wiener: bool,
    pub factor: Conditional<T>,
    pub next_factor: Conditional<T>,
    /// The inputs of `factor` given those of `next_factor`, if `smooths`.
    pub back: Conditional<T>,
    pub smooths: bool,
    /// The sum of the logarithms of the innovations' variances, if it is being kept.
    pub log_determinant: Option<T>,
    pub(super) pre_array: PreArray<T>,
    local_pre_array: PreArray<T>,
    correction: Vec<T>,
}

/// What a step reads and corrects.
pub struct Exchange<'x, T> {
    /// The step's size over the last one's.
    pub ratio: f64,
    /// The process noise, for each member of each block.
    pub variances: &'x [T],
    pub observation: Option<&'x Observation<T>>,
    /// The predicted mean, which the observation corrects.
    pub mean: &'x mut [T],
    /// Each block's squared innovations over their variances are added to these.
    pub squares: &'x mut [T],
}

impl<T: Real> Update<T> {
    pub fn new(layout: Layout, algebra: Algebra<T>, wiener: bool, smooths: bool) -> Self {
        let factor =
            Conditional::zeros(Shape { blocks: layout.blocks, rows: layout.rows(), ..Shape::default() });
        let [next_factor, back] = Default::default();
        let (pre_array, local_pre_array, transition) =
            (PreArray::new(), PreArray::new(), wiener::transition(layout.order, 1.0));
        let (correction, log_determinant) =
            (vec![T::constant(0.0); (layout.state_rows() + 1) * layout.columns], None);
        Self {
            layout,
            algebra,
            transition,
            wiener,
            factor,
            next_factor,
            back,
            smooths,
            log_determinant,
            pre_array,
            local_pre_array,
            correction,
        }
    }

    /// Makes the state certain.
    pub fn clear(&mut self) {
        self.factor.reset(Shape { blocks: self.layout.blocks, rows: self.layout.rows(), ..Shape::default() });
    }

    pub fn transition(&self) -> &Transition<T> {
        &self.transition
    }

    pub fn set_transition(&mut self, transition: Transition<T>) {
        self.transition = transition;
        self.pre_array.forget();
        self.local_pre_array.forget();
    }

    /// The step as it would be from a certain state, which is all that the error estimate and a dynamic
    /// diffusion need. Writes the correction of the state to `error`, and to `noises` the factor by which
    /// each block's `variances` best explain the residual.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn local(
        &mut self,
        simd: impl Simd,
        layout: Layout,
        observation: &Observation<T>,
        has_mass: bool,
        variances: &[T],
        (error, noises): (&mut [T], &mut [T]),
    ) {
        let (Layout { blocks, width, columns, .. }, geometry) = (layout, Geometry::local(&layout, has_mass));
        for block in 0..blocks {
            let pre_array = &mut self.local_pre_array;
            pre_array.begin(geometry, &self.transition, &variances[block * width..]);
            observation.write_rows(simd, &layout, block, geometry, pre_array.rows_mut(geometry));
            pre_array.triangularise(simd, geometry, width + layout.state_rows(), width);
            noises[block] = pre_array
                .innovate(simd, geometry, width + layout.state_rows(), &layout, block, &observation.residual)
                .times(1.0 / (width * columns) as f64);
            for row in 0..layout.state_rows() {
                pre_array.gain_times_innovation(
                    simd,
                    geometry,
                    width + row,
                    &mut error[layout.place(block, row)],
                );
            }
        }
    }

    /// What `local` took of each earlier observation out of number `row`, and the residual that this left.
    #[inline(always)]
    pub fn decorrelated(&self, layout: &Layout, row: usize) -> (&[T], T) {
        let local = &self.local_pre_array;
        (&local.lower(Geometry::local(layout, false), row)[..row], local.innovation()[row])
    }

    /// `local`, with every size read at run time.
    #[inline(never)]
    pub fn any_local(&mut self, observation: &Observation<T>, variances: &[T], out: (&mut [T], &mut [T])) {
        let (layout, has_mass) = (self.layout, observation.mass.is_some());
        dispatch!(self.algebra.cpu, &mut (self, out), |simd, both| both.0.local(
            simd,
            layout,
            observation,
            has_mass,
            variances,
            (both.1.0, both.1.1)
        ));
    }

    /// The geometry of the next step.
    #[inline(always)]
    fn geometry(&self, observation: Option<&Observation<T>>) -> Geometry {
        let Layout { width, degree, columns, order, .. } = self.layout;
        Geometry {
            width,
            degree,
            columns,
            levels: order + 1,
            rank: self.factor.shape().inputs,
            observed: observation.map_or(0, |observation| width + observation.invariants.len()),
            implied: if observation.is_some_and(|observation| observation.mass.is_none()) {
                width
            } else {
                0
            },
            smooths: self.smooths,
        }
    }

    /// `step`, with every size read at run time.
    #[inline(never)]
    pub fn any_step(&mut self, exchange: Exchange<T>) {
        let (layout, geometry) = (self.layout, self.geometry(exchange.observation));
        dispatch!(self.algebra.cpu, &mut (self, exchange), |simd, both| both.0.step(
            simd,
            Dyn(layout.order),
            layout,
            geometry,
            &mut both.1
        ));
    }

    /// Predicts, and conditions on the observation if there is one. Sizes that the caller knows fold away.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn step(
        &mut self,
        simd: impl Simd,
        order: impl Dim,
        layout: Layout,
        geometry: Geometry,
        exchange: &mut Exchange<T>,
    ) {
        let (blocks, rows) = (layout.blocks, geometry.rows());
        self.next_factor.reshape(Shape {
            blocks,
            rows: layout.rows(),
            inputs: geometry.kept(),
            ..Shape::default()
        });
        if geometry.smooths {
            self.back.reshape(Shape {
                blocks,
                rows: geometry.rank,
                columns: layout.columns,
                inputs: geometry.kept(),
                sources: geometry.rank,
            });
        }
        for block in 0..blocks {
            self.pre_array.begin(geometry, &self.transition, &exchange.variances[block * layout.width..]);
            self.predict(simd, order, geometry, block, exchange.ratio);
            if let Some(observation) = exchange.observation {
                observation.write_rows(simd, &layout, block, geometry, self.pre_array.rows_mut(geometry));
            }
            self.pre_array.triangularise(simd, geometry, rows, rows);
            if let Some(observation) = exchange.observation {
                let squares =
                    self.pre_array.innovate(simd, geometry, rows, &layout, block, &observation.residual);
                exchange.squares[block] = squares;
                self.correct(simd, (&layout, geometry), block, observation, exchange.mean);
            }
            self.store(simd, (&layout, geometry), block, exchange.observation);
        }
    }

    /// Writes the transition of a block's factor into the pre-array.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn predict(&mut self, simd: impl Simd, order: impl Dim, geometry: Geometry, block: usize, ratio: f64) {
        let (width, rank, powers) = (geometry.width, geometry.rank, wiener::powers(order, ratio));
        let (stride, to_stride, n) = (padded(rank), geometry.stride(), (order.value() + 1) * width);
        let (from, to) = (&self.factor.block(block)[..(n + 1) * stride], self.pre_array.rows_mut(geometry));
        to[geometry.rows() * to_stride..][..rank].copy_from_slice(&from[n * stride..][..rank]);
        if self.wiener {
            for member in 0..width {
                let (source, target) =
                    (|k| (k * width + member) * stride, |k| (geometry.row_of(k) + member) * to_stride);
                // Padding overlaps the process noise, so the rows are added to.
                wiener::predict_vectors::<true, T>(
                    simd,
                    order,
                    (from, source),
                    (to, target),
                    stride,
                    &powers,
                );
            }
            return;
        }
        let matrix = &self.transition.matrix;
        let members = n / matrix.rows;
        for row in 0..n {
            let out = &mut to[(geometry.row_of(row / width) + row % width) * to_stride..];
            for (j, entry) in matrix.row(row / members).iter().enumerate() {
                let source = j * members + row % members;
                add_multiple(
                    simd,
                    out,
                    entry.times(powers[source / width]),
                    &from[source * stride..][..stride],
                );
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn correct(
        &mut self,
        simd: impl Simd,
        (layout, geometry): (&Layout, Geometry),
        block: usize,
        observation: &Observation<T>,
        mean: &mut [T],
    ) {
        let (columns, highest) = (layout.columns, layout.state_rows());
        for level in 0..geometry.levels {
            for member in 0..layout.width {
                let row = level * layout.width + member;
                let (state, change) = self.correction.split_at_mut(row.min(highest) * columns);
                let change = &mut change[..columns];
                if level == layout.degree && geometry.implied > 0 {
                    change.copy_from_slice(&observation.residual[layout.place(block, member)]);
                    for (row, &entry) in observation.coupling(layout, block, member).iter().enumerate() {
                        add_product(simd, change, entry, &state[row * columns..][..columns]);
                    }
                } else {
                    self.pre_array.gain_times_innovation(
                        simd,
                        geometry,
                        geometry.row_of(level) + member,
                        change,
                    );
                }
                let mean = &mut mean[layout.place(block, row).start..][..columns];
                for column in 0..columns {
                    mean[column] = mean[column] - change[column];
                }
            }
        }
        if let Some(sum) = &mut self.log_determinant {
            for variance in self.pre_array.lower(geometry, geometry.rows())[..geometry.observed]
                .iter()
                .filter(|variance| variance.value() != 0.0)
            {
                *sum = *sum + variance.apply(Elementary::Ln).times(columns as f64);
            }
        }
    }

    /// Copies a block's new factor and backward conditional out of the pre-array.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn store(
        &mut self,
        simd: impl Simd,
        (layout, geometry): (&Layout, Geometry),
        block: usize,
        observation: Option<&Observation<T>>,
    ) {
        let Geometry { observed, implied, rank, .. } = geometry;
        let (n, highest, kept, pre_array) =
            (layout.rows(), layout.state_rows(), geometry.kept(), &self.pre_array);
        let (new, stride) = (observed..observed + kept, padded(kept));
        let factor = &mut self.next_factor.block_mut(block)[..(n + 1) * stride];
        for index in 0..kept {
            let row = if index < highest { index } else { index + implied };
            factor[row * stride..][..kept]
                .copy_from_slice(&pre_array.lower(geometry, observed + index)[new.clone()]);
        }
        factor[n * stride..][..kept]
            .copy_from_slice(&pre_array.lower(geometry, geometry.rows())[new.clone()]);
        for member in 0..implied {
            let out = &mut factor[(highest + member) * stride..][..kept];
            out.fill(T::constant(0.0));
            let Some(observation) = observation else { continue };
            let coupling = observation.coupling(layout, block, member);
            for (row, &entry) in coupling.iter().enumerate() {
                add_product(
                    simd,
                    out,
                    entry,
                    &pre_array.lower(geometry, observed + row)[observed..][..highest],
                );
            }
        }
        if !geometry.smooths {
            return;
        }
        for row in 0..rank {
            let (source, shift) = (
                pre_array.lower(geometry, new.end + row),
                &mut self.back.shift_mut(block, row)[..layout.columns],
            );
            pre_array.gain_times_innovation(simd, geometry, new.end + row, shift);
            shift.iter_mut().for_each(|shift| *shift = -*shift);
            self.back.gain_mut(block, row)[..kept].copy_from_slice(&source[new.clone()]);
            self.back.noise_mut(block, row)[..rank].copy_from_slice(&source[new.end..][..rank]);
        }
        self.back.weights_mut(block)[..rank]
            .copy_from_slice(&pre_array.lower(geometry, geometry.rows())[new.end..][..rank]);
    }
}
