//! One explicit step, computed again and then transposed.
//!
//! The kernels are `inline(always)` for the reason given in `number/simd.rs`.

use super::product::Product;
use crate::number::simd::{Cpu, Portable};
use crate::number::slices;
use crate::problem::{Error, Field, State, copy, stage_time, zeros_like};
use crate::rk::declared::unrolled::{AdjointStages, Stages, Sums, Terms};
use crate::{Combine, Method};
use std::marker::PhantomData;

/// The times of a step.
#[derive(Clone, Copy)]
pub struct Interval {
    pub t: f64,
    pub end: f64,
    /// As `System::window`.
    pub window: (f64, f64),
}

impl Interval {
    #[inline(always)]
    pub fn h(&self) -> f64 {
        self.end - self.t
    }

    pub fn halves(self) -> [Self; 2] {
        let middle = self.t + 0.5 * self.h();
        [Self { end: middle, ..self }, Self { t: middle, ..self }]
    }

    #[inline(always)]
    fn stage_time(&self, c: f64) -> f64 {
        stage_time(self.window, self.t, c, self.h())
    }
}

/// Whether the method's error is estimated by one embedded row.
pub const fn embedded<M: Method>() -> bool {
    matches!(&M::TABLEAU.estimate, Some(estimate) if estimate.second_order.is_none())
}

/// Whether the method's dense output is a sum over the stages of the step, which can be transposed with it.
/// The last stage of such a method is evaluated at the result.
pub const fn interpolates<M: Method>() -> bool {
    const {
        embedded::<M>()
            && M::FSAL
            && !M::TABLEAU.steps.dense.is_empty()
            && M::TABLEAU.steps.dense_stages.is_empty()
            && needs_all_stages::<M>()
    }
}

/// Whether each stage but the last feeds a later one, so that the generated adjoint leaves none out.
const fn needs_all_stages<M: Method>() -> bool {
    let (mut stage, mut later) = (0, 1);
    while later < M::STAGES {
        if M::TABLEAU.a[later][stage] == 0.0 {
            later += 1;
        } else {
            (stage, later) = (stage + 1, stage + 2);
        }
    }
    stage + 1 == M::STAGES
}

pub struct Step<'f, M, F, S, P> {
    field: &'f F,
    cpu: Cpu,
    pub product: P,
    /// The slopes that the way out kept of the step that is evaluated next.
    pub known: &'f [f64],
    interval: Interval,
    /// Each stage's argument, slope and cotangent of the argument.
    arguments: Vec<S>,
    k: Vec<S>,
    mu: Vec<S>,
    /// What the times saved inside the step add to the cotangent of each slope, over h, and of the start.
    seeds: Vec<S>,
    seeded: bool,
    weights: Vec<f64>,
    /// The stages that the result depends on.
    visited: Vec<usize>,
    w: S,
    method: PhantomData<M>,
}

impl<'f, M: Method, F: Field<S>, S: State<Scalar = f64>, P: Product<S>> Step<'f, M, F, S, P> {
    pub fn new(field: &'f F, cpu: Cpu, product: P, like: &S) -> Self {
        let zeros = zeros_like(like);
        let [arguments, k, mu] = std::array::from_fn(|_| vec![zeros.clone(); M::STAGES]);
        let mut visited = Visited(Vec::with_capacity(M::STAGES));
        let Ok(()) = M::adjoint(&mut visited);
        Self {
            field,
            cpu,
            product,
            known: &[],
            interval: Interval { t: 0.0, end: 0.0, window: (0.0, 0.0) },
            arguments,
            k,
            mu,
            seeds: Vec::new(),
            seeded: false,
            weights: Vec::new(),
            visited: visited.0,
            w: zeros,
            method: PhantomData,
        }
    }

    /// Computes the arguments of the stages from `u`, and all slopes that they need.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn evaluate(&mut self, interval: Interval, u: &S) -> Result<(), Error> {
        (self.interval, self.seeded) = (interval, false);
        copy(&mut self.arguments[0], u);
        self.slope(0)?;
        M::stages(self)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn slope(&mut self, stage: usize) -> Result<(), Error> {
        let slope = self.k[stage].components_mut();
        if let Some((known, rest)) = self.known.split_at_checked(slope.len()) {
            slope.copy_from_slice(known);
            self.known = rest;
            return Ok(());
        }
        let t = self.interval.stage_time(M::TABLEAU.c[stage]);
        self.field.value(self.cpu, t, &self.arguments[stage], &mut self.k[stage]).map_err(Error::from_field)
    }

    /// Takes the step from `u`.
    #[inline(never)]
    pub fn take(&mut self, interval: Interval, u: &S) -> Result<&S, Error> {
        self.evaluate(interval, u)?;
        if M::FSAL {
            return Ok(&self.arguments[M::STAGES - 1]);
        }
        self.slope(M::STAGES - 1)?;
        M::solution(self);
        Ok(&self.w)
    }

    /// Adds the cotangent of the dense output at `time` to what `pull` transposes.
    pub fn seed(&mut self, time: f64, cotangent: &S) {
        if !std::mem::replace(&mut self.seeded, true) {
            self.seeds.resize_with(M::STAGES + 1, || self.w.clone());
            self.seeds.iter_mut().for_each(|seed| seed.components_mut().fill(0.0));
        }
        let theta = (time - self.interval.t) / self.interval.h();
        self.weights.clear();
        self.weights.extend(M::TABLEAU.b.iter().map(|b| theta * b));
        M::dense(&mut DenseWeights { theta, weights: &mut self.weights });
        for (seed, &weight) in self.seeds.iter_mut().zip(&self.weights) {
            add_scaled(seed, weight, cotangent);
        }
        add_scaled(&mut self.seeds[M::STAGES], 1.0, cotangent);
    }

    /// Turns `lambda` from the cotangent of the result into that of the start.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn pull(&mut self, lambda: &mut S, by_params: &mut [f64]) -> Result<(), Error> {
        if interpolates::<M>() && self.seeded {
            let last = M::STAGES - 1;
            scaled(&mut self.w, self.interval.h(), &self.seeds[last]);
            self.pull_stage(last, by_params)?;
            add_scaled(lambda, 1.0, &self.mu[last]);
        }
        M::adjoint(&mut Transpose { step: self, lambda, by_params })?;
        add_sum(lambda, self.visited.iter().map(|&stage| (1.0, &self.mu[stage])));
        if interpolates::<M>() && self.seeded {
            add_scaled(lambda, 1.0, &self.seeds[M::STAGES]);
        }
        Ok(())
    }

    /// Transposes the embedded error estimate: adds its products with `lambda` to `by_u` and `by_params`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn pull_error(&mut self, lambda: &S, by_u: &mut S, by_params: &mut [f64]) -> Result<(), Error> {
        let Some(estimate) = &M::TABLEAU.estimate else { return Ok(()) };
        let h = self.interval.h();
        for stage in (0..M::STAGES).rev() {
            scaled(&mut self.w, h * estimate.weights[stage], lambda);
            add_sum(
                &mut self.w,
                (stage + 1..M::STAGES).rev().map(|later| (h * M::TABLEAU.a[later][stage], &self.mu[later])),
            );
            self.pull_stage(stage, by_params)?;
        }
        add_sum(by_u, self.mu.iter().map(|mu| (1.0, mu)));
        Ok(())
    }

    /// `mu[stage] = J^T w`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn pull_stage(&mut self, stage: usize, by_params: &mut [f64]) -> Result<(), Error> {
        let t = self.interval.stage_time(M::TABLEAU.c[stage]);
        self.product.pull(t, &self.arguments[stage], &self.w, &mut self.mu[stage], by_params)
    }
}

/// `out = base + h sum(weight terms[j])`.
#[inline(always)]
fn combine<S: State, const N: usize>(out: &mut S, base: &S, h: f64, weights: Terms<N>, terms: &[S]) {
    let mut resolved = [(0.0, base); N];
    for j in 0..N {
        resolved[j] = (weights[j].1, &terms[weights[j].0]);
    }
    out.combine(base, h, resolved).expect("the arithmetic of a state cannot fail");
}

#[inline(always)]
fn scaled<S: State<Scalar = f64>>(out: &mut S, factor: f64, x: &S) {
    out.components_mut().iter_mut().zip(x.components()).for_each(|(out, x)| *out = factor * x);
}

#[inline(always)]
pub fn add_scaled<S: State<Scalar = f64>>(out: &mut S, factor: f64, x: &S) {
    slices::add_scaled(Portable, out.components_mut(), factor, x.components());
}

/// `out += sum(weight term)`, three terms to a pass.
#[inline(always)]
fn add_sum<'t, S: State<Scalar = f64> + 't>(out: &mut S, mut terms: impl Iterator<Item = (f64, &'t S)>) {
    while let Some((a, x)) = terms.next() {
        let ((b, y), (c, z)) = (terms.next().unwrap_or((0.0, x)), terms.next().unwrap_or((0.0, x)));
        let out = out.components_mut();
        let (x, y, z) =
            (&x.components()[..out.len()], &y.components()[..out.len()], &z.components()[..out.len()]);
        for i in 0..out.len() {
            out[i] += a * x[i] + b * y[i] + c * z[i];
        }
    }
}

impl<M: Method, F: Field<S>, S: State<Scalar = f64>, P: Product<S>> Stages for Step<'_, M, F, S, P> {
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn stage<const N: usize>(&mut self, stage: usize, _c: f64, a: Terms<N>) -> Result<(), Error> {
        let (start, later) = self.arguments.split_at_mut(1);
        combine(&mut later[stage - 1], &start[0], self.interval.h(), a, &self.k);
        if stage + 1 < M::STAGES { self.slope(stage) } else { Ok(()) }
    }
}

impl<M, F, S: State, P> Sums for Step<'_, M, F, S, P> {
    #[inline]
    fn sum<const N: usize>(&mut self, _row: usize, weights: Terms<N>) {
        combine(&mut self.w, &self.arguments[0], self.interval.h(), weights, &self.k);
    }
}

struct Transpose<'s, 'f, M, F, S, P> {
    step: &'s mut Step<'f, M, F, S, P>,
    lambda: &'s S,
    by_params: &'s mut [f64],
}

impl<M: Method, F: Field<S>, S: State<Scalar = f64>, P: Product<S>> AdjointStages
    for Transpose<'_, '_, M, F, S, P>
{
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn stage<const N: usize>(&mut self, stage: usize, b: f64, a: Terms<N>) -> Result<(), Error> {
        let (h, step) = (self.step.interval.h(), &mut *self.step);
        let w = step.w.components_mut();
        let lambda = &self.lambda.components()[..w.len()];
        let mut terms = [(0.0, lambda); N];
        for j in 0..N {
            terms[j] = (h * a[j].1, &step.mu[a[j].0].components()[..w.len()]);
        }
        for i in 0..w.len() {
            // The newest cotangent, which is that of the earliest stage, is added last.
            let mut sum = h * b * lambda[i];
            for j in (0..N).rev() {
                sum += terms[j].0 * terms[j].1[i];
            }
            w[i] = sum;
        }
        if interpolates::<M>() && step.seeded {
            add_scaled(&mut step.w, h, &step.seeds[stage]);
        }
        step.pull_stage(stage, self.by_params)
    }
}

/// Lists the stages that the generated adjoint visits.
struct Visited(Vec<usize>);

impl AdjointStages for Visited {
    type Error = std::convert::Infallible;

    fn stage<const N: usize>(&mut self, stage: usize, _b: f64, _a: Terms<N>) -> Result<(), Self::Error> {
        self.0.push(stage);
        Ok(())
    }
}

/// Adds to the weight of each slope what the dense output at `theta` has beyond a straight line.
struct DenseWeights<'w> {
    theta: f64,
    weights: &'w mut [f64],
}

impl Sums for DenseWeights<'_> {
    #[inline(always)]
    fn sum<const N: usize>(&mut self, row: usize, weights: Terms<N>) {
        let factor = self.theta * (1.0 - self.theta) * (2.0 * self.theta - 1.0).powi(row as i32);
        for (stage, weight) in weights {
            self.weights[stage] += factor * weight;
        }
    }
}
