//! The matrix that a step of the covariance triangularises.
//!
//! Its rows are the observations, the predicted derivatives, the old sources if there is smoothing, and then
//! the sources' weights. Its columns are the old sources, the rounding of conserved quantities, and the
//! process noise.

use crate::number::Real;
use crate::number::simd::Simd;
use crate::number::slices::{add_product, sum_of_squares};
use crate::number::vector::{VECTOR, Vector};
use crate::probabilistic::gaussian::{Extent, triangularise};
use crate::probabilistic::layout::Layout;
use crate::probabilistic::prior::Transition;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub width: usize,
    pub degree: usize,
    pub columns: usize,
    /// The number of derivatives, the solution included.
    pub levels: usize,
    /// The number of old sources.
    pub rank: usize,
    /// The number of observations.
    pub observed: usize,
    /// The equation gives its highest derivative in terms of the others, unless it has a mass matrix. Those
    /// rows then become the observations' in place. This is their number.
    pub implied: usize,
    pub smooths: bool,
}

impl Geometry {
    /// That of every step after the first, without a mass matrix or conserved quantities.
    #[inline(always)]
    pub fn steady(&Layout { width, degree, columns, order, .. }: &Layout, smooths: bool) -> Self {
        Self {
            width,
            degree,
            columns,
            levels: order + 1,
            rank: order * width,
            observed: width,
            implied: width,
            smooths,
        }
    }

    /// That of the step from a certain state, as far as the equation's highest derivative.
    #[inline(always)]
    pub fn local(layout: &Layout, has_mass: bool) -> Self {
        let implied = if has_mass { 0 } else { layout.width };
        Self { levels: layout.degree + 1, rank: 0, implied, ..Self::steady(layout, false) }
    }

    /// The number of new sources.
    #[inline(always)]
    pub fn kept(self) -> usize {
        self.levels * self.width - self.implied
    }

    #[inline(always)]
    pub fn rows(self) -> usize {
        self.observed + self.kept() + if self.smooths { self.rank } else { 0 }
    }

    /// The first row of a derivative.
    #[inline(always)]
    pub fn row_of(self, level: usize) -> usize {
        match level {
            _ if level < self.degree || self.implied == 0 => self.observed + level * self.width,
            _ if level == self.degree => 0,
            _ => self.observed + level * self.width - self.implied,
        }
    }

    /// The columns before the process noise.
    #[inline(always)]
    fn dense(self) -> usize {
        self.rank + self.observed.saturating_sub(self.width)
    }

    #[inline(always)]
    pub fn stride(self) -> usize {
        (self.dense() + self.levels * self.width)
            .next_multiple_of(VECTOR)
            .max(self.rank.next_multiple_of(VECTOR))
    }

    /// The length of a row of the result, which does not depend on `smooths` so that it can be a constant.
    #[inline(always)]
    fn lower_stride(self) -> usize {
        self.observed + self.kept() + self.rank
    }
}

pub struct PreArray<T> {
    /// What every step of this geometry starts from.
    template: Option<(Geometry, Vec<T>)>,
    rows: Vec<T>,
    /// Where in `rows` the pre-array starts, so that no vector straddles two lines of the cache.
    start: usize,
    lower: Vec<T>,
    innovation: Vec<T>,
    weighted: Vec<Vector<T>>,
}

impl<T: Real> PreArray<T> {
    pub fn new() -> Self {
        Self {
            template: None,
            rows: Vec::new(),
            start: 0,
            lower: Vec::new(),
            innovation: Vec::new(),
            weighted: Vec::new(),
        }
    }

    /// That of the last step.
    pub fn geometry(&self) -> Geometry {
        self.template.as_ref().expect("a step has begun").0
    }

    /// The process noise has changed.
    pub fn forget(&mut self) {
        if let Some((geometry, _)) = &mut self.template {
            geometry.levels = 0;
        }
    }

    #[inline(never)]
    fn prepare(&mut self, geometry: Geometry, Transition { order, noise, weights, matrix }: &Transition<T>) {
        let (width, stride, dense) = (geometry.width, geometry.stride(), geometry.dense());
        let members = (order + 1) * width / matrix.rows;
        let mut template = self.template.take().map_or(Vec::new(), |(_, template)| template);
        for (buffer, size) in [
            (&mut template, (geometry.rows() + 1) * stride),
            (&mut self.rows, (geometry.rows() + 1) * stride + VECTOR),
            (&mut self.lower, (geometry.rows() + 2) * geometry.lower_stride()),
            (&mut self.innovation, geometry.observed * geometry.columns),
        ] {
            buffer.clear();
            buffer.resize(size, T::constant(0.0));
        }
        self.start = self.rows.as_ptr().align_offset(size_of::<Vector<f64>>()) % VECTOR;
        for level in 0..geometry.levels {
            for member in 0..width {
                let (row, out) = (
                    level * width + member,
                    &mut template[(geometry.row_of(level) + member) * stride + dense..],
                );
                let (own, entries) = (row / members, out[row % members..].iter_mut().step_by(members));
                entries.zip(&noise.row(own)[..=own]).for_each(|(out, &entry)| *out = entry);
                template[geometry.rows() * stride + dense + row] = weights[own];
            }
        }
        for (source, row) in (geometry.observed + geometry.kept()..geometry.rows()).enumerate() {
            template[row * stride + source] = T::constant(1.0);
        }
        self.template = Some((geometry, template));
    }

    /// Lays out the process noise, with `variances` for the block's members, and the old sources.
    #[inline(always)]
    pub fn begin(&mut self, geometry: Geometry, transition: &Transition<T>, variances: &[T]) {
        if self.template.as_ref().is_none_or(|(prepared, _)| *prepared != geometry) {
            self.prepare(geometry, transition);
        }
        let (size, variances) = ((geometry.rows() + 1) * geometry.stride(), &variances[..geometry.width]);
        let Some((_, template)) = &self.template else { return };
        let (rows, template) = (&mut self.rows[self.start..][..size], &template[..size]);
        rows.copy_from_slice(template);
        let first = geometry.rows() * geometry.stride() + geometry.dense();
        for level in 0..geometry.levels {
            for (member, &variance) in variances.iter().enumerate() {
                let at = first + level * geometry.width + member;
                rows[at] = template[at] * variance;
            }
        }
    }

    #[inline(always)]
    pub fn rows_mut(&mut self, geometry: Geometry) -> &mut [T] {
        &mut self.rows[self.start..][..(geometry.rows() + 1) * geometry.stride()]
    }

    /// Triangularises the first `rows` rows on the first `pivots`. The weights become row `rows` of the result.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn triangularise(&mut self, simd: impl Simd, geometry: Geometry, rows: usize, pivots: usize) {
        let (stride, dense) = (geometry.stride(), geometry.dense());
        if rows < geometry.rows() {
            self.rows_mut(geometry).copy_within(geometry.rows() * stride.., rows * stride);
        }
        let (sources, lead) =
            (dense + geometry.levels * geometry.width, (geometry.degree + 1) * geometry.width);
        let extent = Extent {
            rows,
            pivots,
            sources,
            dense,
            lead,
            stride: stride / VECTOR,
            out_stride: geometry.lower_stride(),
        };
        let lower = &mut self.lower[..(geometry.rows() + 2) * geometry.lower_stride()];
        triangularise(
            simd,
            (&mut self.rows[self.start..][..(rows + 1) * stride], 0),
            extent,
            lower,
            &mut self.weighted,
        );
    }

    /// A row of the result.
    #[inline(always)]
    pub fn lower(&self, geometry: Geometry, row: usize) -> &[T] {
        &self.lower[row * geometry.lower_stride()..][..geometry.lower_stride()]
    }

    /// What `innovate` left.
    #[inline(always)]
    pub fn innovation(&self) -> &[T] {
        &self.innovation
    }

    /// Decorrelates a block's residuals, and returns the sum of their squares over their variances, which are in
    /// row `weights` of the result.
    #[inline(always)]
    pub fn innovate(
        &mut self,
        simd: impl Simd,
        geometry: Geometry,
        weights: usize,
        layout: &Layout,
        block: usize,
        residual: &[T],
    ) -> T {
        let (columns, stride, mut sum) = (geometry.columns, geometry.lower_stride(), T::constant(0.0));
        let innovation = &mut self.innovation[..geometry.observed * columns];
        for row in 0..geometry.observed {
            let (earlier, own) = innovation.split_at_mut(row * columns);
            let own = &mut own[..columns];
            own.copy_from_slice(&residual[layout.place(block, row)]);
            for j in 0..row {
                add_product(simd, own, -self.lower[row * stride + j], &earlier[j * columns..][..columns]);
            }
            let variance = self.lower[weights * stride + row];
            if variance.value() != 0.0 {
                sum = sum + sum_of_squares(simd, own) / variance;
            }
        }
        sum
    }

    /// What the innovations say of a row.
    #[inline(always)]
    pub fn gain_times_innovation(&self, simd: impl Simd, geometry: Geometry, row: usize, out: &mut [T]) {
        let (columns, gains) = (geometry.columns, &self.lower(geometry, row)[..geometry.observed]);
        let (out, innovation) = (&mut out[..columns], &self.innovation[..geometry.observed * columns]);
        if columns == 1 {
            out[0] = gains.iter().zip(innovation).fold(
                T::constant(-0.0),
                #[inline(always)]
                |sum, (&gain, &x)| gain.product_plus(simd, x, sum),
            );
        } else {
            // Only blocks of width 1 have several columns, and so at most one observation.
            let gain = gains.first().copied().unwrap_or(T::constant(0.0));
            out.fill(T::constant(-0.0));
            add_product(simd, out, gain, innovation);
        }
    }
}
