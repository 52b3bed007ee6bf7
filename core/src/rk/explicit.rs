//! What the operations of a generated step do to a state.

use super::combine::{combine, combine_ahead, combine_row, resolve};
use super::declared::unrolled::{Stages, Sums, Terms};
use super::formula::{StagesByRow, SumsByRow};
use crate::number::simd::Simd;
use crate::number::slices::add_scaled;
use crate::problem::{Error, RightSide, State, System, is_small, keep_apart};

/// Evaluates stages. The argument of stage `result` goes to `next`, since it is the step's result.
pub struct StageKernel<'s, 'a, F: ?Sized, S: State, I> {
    pub simd: I,
    pub field: &'s F,
    pub system: &'s mut System<'a, S>,
    pub t: f64,
    pub h: f64,
    pub u: &'s S,
    pub k: &'s mut [S],
    pub argument: &'s mut S,
    pub next: &'s mut S,
    pub result: Option<usize>,
}

impl<F: RightSide<S> + ?Sized, S: State, I: Simd> StagesByRow for StageKernel<'_, '_, F, S, I> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn stage_by_row(&mut self, stage: usize, c: f64, a: &[f64]) -> Result<(), Error> {
        let argument = if self.result == Some(stage) { &mut *self.next } else { &mut *self.argument };
        let sum = (argument.components_mut(), Some(self.u.components()));
        combine_row(self.simd, sum, self.h, a, |j| self.k[j].components());
        self.system.eval_with(
            self.field,
            self.system.stage_time(self.t, c, self.h),
            argument,
            &mut self.k[stage],
        )
    }
}

impl<F: RightSide<S> + ?Sized, S: State, I: Simd> Stages for StageKernel<'_, '_, F, S, I> {
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn stage<const N: usize>(&mut self, stage: usize, c: f64, a: Terms<N>) -> Result<(), Error> {
        let mut local = const { is_small::<S>() }.then(|| self.u.clone());
        let is_result = self.result == Some(stage);
        let argument = match &mut local {
            Some(local) => local,
            None if is_result => &mut *self.next,
            None => &mut *self.argument,
        };
        let terms = resolve(a, |j| self.k[j].components());
        combine(self.simd, argument.components_mut(), Some(self.u.components()), self.h, terms);
        keep_apart(argument);
        self.system.eval_with(
            self.field,
            self.system.stage_time(self.t, c, self.h),
            argument,
            &mut self.k[stage],
        )?;
        if let (Some(local), true) = (local, is_result) {
            *self.next = local;
        }
        Ok(())
    }

    /// A wide state waits for memory. `next` is free until the last stage, whose argument it may be.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn pair<const N: usize, const M: usize>(
        &mut self,
        stage: usize,
        (c, a): (f64, Terms<N>),
        (next_c, next_a): (f64, Terms<M>),
    ) -> Result<(), Error> {
        if const { matches!(S::LEN, Some(..=128)) } {
            self.stage(stage, c, a)?;
            return self.stage(stage + 1, next_c, next_a);
        }
        let Self { system, t, h, u, k, argument, next, .. } = self;
        let terms = (resolve(a, |j| k[j].components()), resolve(next_a, |j| k[j].components()));
        combine_ahead(self.simd, argument.components_mut(), next.components_mut(), u.components(), *h, terms);
        system.eval_with(self.field, system.stage_time(*t, c, *h), argument, &mut k[stage])?;
        let (newest, weight) = next_a[M - 1];
        add_scaled(self.simd, next.components_mut(), *h * weight, k[newest].components());
        system.eval_with(self.field, system.stage_time(*t, next_c, *h), next, &mut k[stage + 1])
    }
}

/// Where the rows of a generated sum go.
pub trait Rows<T> {
    fn row(&mut self, row: usize) -> &mut [T];
}

impl<T, const N: usize> Rows<T> for [&mut [T]; N] {
    #[inline(always)]
    fn row(&mut self, row: usize) -> &mut [T] {
        self[row]
    }
}

/// Rows of the given length, end to end.
impl<T> Rows<T> for (&mut [T], usize) {
    #[inline(always)]
    fn row(&mut self, row: usize) -> &mut [T] {
        &mut self.0[row * self.1..][..self.1]
    }
}

/// Forms sums of slopes, each added to `base` if there is one.
pub struct SumKernel<'s, S: State, R, I> {
    pub simd: I,
    pub h: f64,
    pub base: Option<&'s [S::Scalar]>,
    pub k: &'s [S],
    pub rows: R,
}

impl<S: State, R: Rows<S::Scalar>, I: Simd> Sums for SumKernel<'_, S, R, I> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn sum<const N: usize>(&mut self, row: usize, weights: Terms<N>) {
        combine(
            self.simd,
            self.rows.row(row),
            self.base,
            self.h,
            resolve(weights, |j| self.k[j].components()),
        );
    }
}

impl<S: State, R: Rows<S::Scalar>, I: Simd> SumsByRow for SumKernel<'_, S, R, I> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn sum_by_row(&mut self, row: usize, weights: &[f64]) {
        combine_row(self.simd, (self.rows.row(row), self.base), self.h, weights, |j| self.k[j].components());
    }
}
