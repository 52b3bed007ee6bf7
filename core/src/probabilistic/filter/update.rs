//! One step of the covariance, in factors, for every form, prior and linearisation.
//!
//! The state's deviation is `factor xi`, with `xi` independent. A step lays out the residual, the predicted
//! state and, for smoothing, the old `xi`, all in terms of the old `xi` and the process noise. Triangularising
//! them in that order gives the gain, the new factor, and the old `xi` given the new. That last link is part
//! of an orthogonal map, so smoothing through it inverts nothing and is stable at any order.

use super::linearise::Observation;
use crate::cpu::dispatch;
use crate::number::{Elementary, Real};
use crate::probabilistic::gaussian::{Algebra, Link, Reach, Shape, add_product};
use crate::probabilistic::layout::Layout;
use crate::probabilistic::prior::{Transition, wiener};

pub struct Update<T> {
    layout: Layout,
    pub algebra: Algebra<T>,
    pub transition: Transition<T>,
    pub wiener: bool,
    pub factor: Link<T>,
    pub next_factor: Link<T>,
    /// The inputs of `factor` given those of `next_factor`, if `links`.
    pub back: Link<T>,
    pub links: bool,
    /// The sum of the logarithms of the innovations' variances, if it is being kept.
    pub log_determinant: Option<T>,
    sheet: Link<T>,
    lower: Link<T>,
    innovation: Vec<T>,
    correction: Vec<T>,
}

impl<T: Real> Update<T> {
    pub fn new(
        layout: Layout,
        algebra: Algebra<T>,
        transition: Transition<T>,
        wiener: bool,
        links: bool,
    ) -> Self {
        let [factor, next_factor, back, sheet, lower] = std::array::from_fn(|_| Link::default());
        let (innovation, correction, log_determinant) = (Vec::new(), Vec::new(), None);
        Self {
            layout,
            algebra,
            transition,
            wiener,
            factor,
            next_factor,
            back,
            links,
            log_determinant,
            sheet,
            lower,
            innovation,
            correction,
        }
    }

    /// Makes the state certain.
    pub fn clear(&mut self) {
        self.factor.reset(Shape { blocks: self.layout.blocks, rows: self.layout.rows(), ..Shape::default() });
    }

    /// Writes the process noise of the lowest `levels` derivatives into the sheet.
    #[inline]
    fn place_noise(&mut self, at: (usize, usize), levels: usize, variances: &[T]) {
        let Transition { noise, weights, .. } = &self.transition;
        let per_level = noise.rows / (self.layout.order + 1);
        self.sheet.place_noise(
            0,
            at,
            (noise, weights),
            levels * per_level,
            self.layout.width / per_level,
            variances,
        );
    }

    /// Leaves in `innovation` the residuals of a block's first `count` observations, decorrelated, and
    /// returns the sum of their squares over their variances.
    #[inline]
    fn innovate(&mut self, block: usize, observation: &Observation<T>, count: usize) -> T {
        let (layout, mut sum) = (&self.layout, T::constant(0.0));
        self.innovation.clear();
        for row in 0..count {
            self.innovation.extend_from_slice(&observation.residual[layout.place(block, row)]);
            let (earlier, own) = self.innovation.split_at_mut(row * layout.columns);
            for (&part, earlier) in self.lower.noise(0, row).iter().zip(earlier.chunks_exact(layout.columns))
            {
                add_product::<false, T>(own, -part, earlier);
            }
            let variance = self.lower.weights(0)[row];
            if variance.value() != 0.0 {
                sum = sum + super::sum_of_squares::<false, T>(own) / variance;
            }
        }
        sum
    }

    /// The step as it would be from a certain state, which is all that the error estimate and a dynamic
    /// diffusion need. Writes the correction of the state to `error`, and to `noises` the factor by which
    /// each block's `variances` best explain the residual.
    pub fn local(
        &mut self,
        observation: &Observation<T>,
        variances: &[T],
        error: &mut [T],
        noises: &mut [T],
    ) {
        let Layout { blocks, width, columns, degree, .. } = self.layout;
        let (modelled, state_rows) = ((degree + 1) * width, degree * width);
        for block in 0..blocks {
            let shape = Shape { blocks: 1, rows: width + modelled, sources: modelled, ..Shape::default() };
            self.sheet.reset(shape);
            self.place_noise((width, 0), degree + 1, &variances[block * width..]);
            observation.write_rows(&self.layout, block, &mut self.sheet, width, width);
            self.sheet.remove_rows(width + state_rows..shape.rows);
            self.lower.reset(Shape { rows: width + state_rows, sources: width, ..shape });
            self.algebra.triangularise((&mut self.sheet, 0), Reach::ALL, (&mut self.lower, 0));
            noises[block] = self.innovate(block, observation, width).times(1.0 / (width * columns) as f64);
            for row in 0..state_rows {
                gain_times(
                    &mut error[self.layout.place(block, row)],
                    self.lower.noise(0, width + row),
                    &self.innovation,
                );
            }
        }
    }

    /// Predicts with the process noise `variances`, and conditions on `observation` if there is one. That
    /// corrects the predicted `mean`, and adds each block's squared innovations to `squares`.
    pub fn step<const Q: usize>(
        &mut self,
        ratio: f64,
        variances: &[T],
        observation: Option<&Observation<T>>,
        mean: &mut [T],
        squares: &mut [T],
    ) {
        let Layout { blocks, width, columns, .. } = self.layout;
        let (n, rank, highest) = (self.layout.rows(), self.factor.shape().inputs, self.layout.state_rows());
        let observed = observation.map_or(0, |observation| width + observation.invariants.len());
        // The equation gives its highest derivative in terms of the others, so that needs no rows.
        let implied =
            if observation.is_some_and(|observation| observation.mass.is_none()) { width } else { 0 };
        let (next_rank, old) = (n - implied, if self.links { rank } else { 0 });
        let dense = rank + observed.saturating_sub(width);
        self.next_factor.reset(Shape { blocks, rows: n, inputs: next_rank, ..Shape::default() });
        if self.links {
            self.back.reset(Shape { blocks, rows: rank, columns, inputs: next_rank, sources: rank });
        }
        for block in 0..blocks {
            self.sheet.reset(Shape {
                blocks: 1,
                rows: observed + n + old,
                sources: dense + n,
                ..Shape::default()
            });
            self.predict::<Q>(block, observed, ratio);
            self.place_noise((observed, dense), Q + 1, &variances[block * width..]);
            (0..old).for_each(|i| self.sheet.noise_mut(0, observed + n + i)[i] = T::constant(1.0));
            if let Some(observation) = observation {
                observation.write_rows(&self.layout, block, &mut self.sheet, observed, observed);
                observation.write_rounding(&mut self.sheet, width, rank);
            }
            self.sheet.remove_rows(observed + highest..observed + highest + implied);
            let rows = observed + next_rank + old;
            self.lower.reset(Shape { blocks: 1, rows, sources: rows, ..Shape::default() });
            self.algebra.triangularise(
                (&mut self.sheet, 0),
                Reach { dense, lead: highest + width },
                (&mut self.lower, 0),
            );

            self.innovation.clear();
            if let Some(observation) = observation {
                squares[block] = squares[block] + self.innovate(block, observation, observed);
                self.correct(block, observation, (observed, implied), mean);
            }
            self.store(block, observation, (observed, implied));
        }
    }

    /// Writes the transition of a block's factor into the sheet, from row `first` on.
    #[inline]
    fn predict<const Q: usize>(&mut self, block: usize, first: usize, ratio: f64) {
        let (width, rank, powers) =
            (self.layout.width, self.factor.shape().inputs, wiener::powers::<Q>(ratio));
        self.sheet.weights_mut(0)[..rank].copy_from_slice(self.factor.input_variances(block));
        let (from, stride, sheet_stride) =
            (self.factor.block(block), self.factor.offsets().2, self.sheet.offsets().2);
        let to = &mut self.sheet.block_mut(0)[first * sheet_stride..];
        if self.wiener {
            return dispatch!(self.algebra.cpu, to, |to| for member in 0..width {
                let _ = FMA;
                let (from, to) = (&from[member * stride..], &mut to[member * sheet_stride..]);
                wiener::predict::<Q, T>((from, width * stride), (to, width * sheet_stride), stride, &powers);
            });
        }
        let matrix = &self.transition.matrix;
        let members = self.layout.rows() / matrix.rows;
        for row in 0..self.layout.rows() {
            for (j, entry) in matrix.row(row / members).iter().enumerate() {
                let source = j * members + row % members;
                add_product::<false, T>(
                    &mut to[row * sheet_stride..],
                    entry.times(powers[source / width]),
                    self.factor.gain(block, source),
                );
            }
        }
    }

    #[inline]
    fn correct(
        &mut self,
        block: usize,
        observation: &Observation<T>,
        (observed, implied): (usize, usize),
        mean: &mut [T],
    ) {
        let (layout, highest) = (&self.layout, self.layout.state_rows());
        self.correction.resize((highest + 1) * layout.columns, T::constant(0.0));
        for row in 0..layout.rows() {
            let (state, change) = self.correction.split_at_mut(row.min(highest) * layout.columns);
            let change = &mut change[..layout.columns];
            if (highest..highest + implied).contains(&row) {
                gain_times(change, observation.coupling(layout, block, row - highest), state);
                for (change, &residual) in
                    change.iter_mut().zip(&observation.residual[layout.place(block, row - highest)])
                {
                    *change = residual + *change;
                }
            } else {
                let kept = if row < highest { row } else { row - implied };
                gain_times(change, self.lower.noise(0, observed + kept), &self.innovation);
            }
            add_product::<false, T>(&mut mean[layout.place(block, row)], T::constant(-1.0), change);
        }
        if let Some(sum) = &mut self.log_determinant {
            for variance in
                self.lower.weights(0)[..observed].iter().filter(|variance| variance.value() != 0.0)
            {
                *sum = *sum + variance.apply(Elementary::Ln).times(layout.columns as f64);
            }
        }
    }

    /// Copies a block's new factor and backward link out of `lower`.
    #[inline]
    fn store(
        &mut self,
        block: usize,
        observation: Option<&Observation<T>>,
        (observed, implied): (usize, usize),
    ) {
        let (n, highest) = (self.layout.rows(), self.layout.state_rows());
        let new = observed..observed + n - implied;
        for kept in 0..n - implied {
            let row = if kept < highest { kept } else { kept + implied };
            self.next_factor
                .gain_mut(block, row)
                .copy_from_slice(&self.lower.noise(0, observed + kept)[new.clone()]);
        }
        self.next_factor.gain_mut(block, n).copy_from_slice(&self.lower.weights(0)[new.clone()]);
        for member in 0..implied {
            let coupling =
                observation.map_or(&[][..], |observation| observation.coupling(&self.layout, block, member));
            for (row, &entry) in coupling.iter().enumerate() {
                let source = &self.lower.noise(0, observed + row)[observed..observed + highest];
                add_product::<false, T>(self.next_factor.gain_mut(block, highest + member), entry, source);
            }
        }
        if !self.links {
            return;
        }
        for row in 0..self.back.shape().rows {
            let source = self.lower.noise(0, new.end + row);
            let shift = self.back.shift_mut(block, row);
            for (&gain, innovation) in source.iter().zip(self.innovation.chunks_exact(self.layout.columns)) {
                add_product::<false, T>(shift, -gain, innovation);
            }
            self.back.gain_mut(block, row).copy_from_slice(&source[new.clone()]);
            self.back.noise_mut(block, row).copy_from_slice(&source[new.end..]);
        }
        self.back.weights_mut(block).copy_from_slice(&self.lower.weights(0)[new.end..]);
    }
}

/// `out = sum(gains[j] rows[j])`, over as many as both have.
#[inline(always)]
fn gain_times<T: Real>(out: &mut [T], gains: &[T], rows: &[T]) {
    if let [out] = out {
        *out = crate::probabilistic::gaussian::dot(gains, rows);
        return;
    }
    out.fill(T::constant(0.0));
    for (&gain, row) in gains.iter().zip(rows.chunks_exact(out.len())) {
        add_product::<false, T>(out, gain, row);
    }
}
