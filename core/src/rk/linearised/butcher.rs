//! The linearised stages of a tableau, `M K[i] = J[i] Y[i] + B[i]` with `Y[i] = du + h sum(a[i][j] K[j])`, and their
//! transpose, `M^T w[i] = h (b[i] lambda + sum(a[j][i] mu[j]))` with `mu[j] = J[j]^T w[j]`.
//!
//! An IMEX method on a split field has a second, explicit slope at each stage.

use super::Part;
use super::back::{Product, StepBack, add_multiple, set_multiple};
use super::constraints::{add_mass, constraints_at};
use super::refinement::{Corrector, INEXACT, Refinement, Solver, Verdict, blocks, diverged};
use super::tangents::{Tangents, Work, add_row};
use crate::linear::Accuracy;
use crate::number::simd::{Portable, Simd, dispatch};
use crate::number::slices::add_scaled;
use crate::problem::{Constraints, Error, RightSide, State, System, dimension, zeros_like};
use crate::rk::declared::Family;
use crate::rk::formula::{Formula, is};
use crate::rk::plan::Plan;
use crate::rk::step::Workspace;
use std::ops::Range;

/// The iterations that an adaptive step's tangents may take, and the share of their tolerance that they may leave.
const ADAPTIVE: (usize, f64) = (12, 0.03);
/// The last step's slopes are extrapolated over a step of up to this many times its length.
const LONGEST_PREDICTION: f64 = 3.0;
/// Where the step is given, they go on for longer.
const MOST_ITERATIONS: usize = 60;
/// On a fixed grid they go on to the first relative size, or to rounding below the second.
const EXACT: (f64, f64) = (1e-15, 1e-9);
/// On the way back the residual is brought to this share of the tolerance. It multiplies the change of the tangents over a step.
const RESIDUAL: f64 = 0.3;

/// The part of the field that the implicit slopes are of, and whether there are explicit ones too.
#[inline(always)]
fn parts<S: State>(plan: &Plan, system: &System<S>) -> (Part, bool) {
    let is_split = plan.tableau.family == Family::Imex && system.task.field.parts().is_some();
    (if is_split { Part::Stiff } else { Part::Whole }, is_split)
}

/// The node of a stage's explicit slope, and the weights of the earlier ones in its argument.
#[inline(always)]
fn explicit_half<'t>(plan: &Plan<'t>, stage: usize) -> (f64, &'t [f64]) {
    if plan.tableau.family == Family::Imex { plan.tableau.steps.halves[stage].0 } else { (0.0, &[]) }
}

/// The argument of a stage of the step that was taken.
#[inline(always)]
pub(super) fn form_argument<M: Formula, F: ?Sized, S: State<Scalar = f64>>(
    simd: impl Simd,
    work: &Workspace<M, F, S>,
    (stage, h): (usize, f64),
    out: &mut [f64],
) {
    let plan = work.method.plan();
    out.copy_from_slice(work.u.components());
    let rows = match is!(M, plan, Rosenbrock) {
        true => [(plan.tableau.steps.halves[stage].0.1, &work.k[..stage]), (&[], &[])],
        false => {
            [(plan.tableau.a[stage], &work.k[..]), (explicit_half(plan, stage).1, &work.k[plan.stages..])]
        }
    };
    for (row, k) in rows {
        for (&weight, slope) in row.iter().zip(k) {
            if weight != 0.0 {
                add_scaled(simd, out, h * weight, slope.components());
            }
        }
    }
}

impl<'a, S: State<Scalar = f64>> Tangents<'a, S> {
    /// Finds the tangents of all slopes, with the factors that the step has left. Returns false if that fails.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn push_stages(
        &mut self,
        simd: impl Simd,
        work: &mut Work<'a, S>,
        t: f64,
        h: f64,
    ) -> Result<bool, Error> {
        let (plan, d, size) = (work.method, dimension(&work.u), self.now.len());
        let ((part, is_split), tableau) = (parts(&plan, &work.system), plan.tableau);

        for block in blocks(&plan) {
            let first = block.start;
            let is_explicit = block.len() == 1 && tableau.a[first][first] == 0.0;
            if first == 0 && is_explicit && tableau.family.is_butcher() {
                self.find_start_slope(work, t)?;
                self.k[..size].copy_from_slice(&self.start_slope);
                continue;
            }
            for stage in block.clone() {
                form_argument(simd, work, (stage, h), &mut self.point[..d]);
                let at = (work.system.stage_time(t, tableau.c[stage], h), &self.point[..d]);
                self.directions.linearise((stage - first, part), at, None)?;
            }
            if is_explicit {
                self.evaluate(simd, &plan, (first, h), first);
            } else if !self.refine(simd, work, block, h) {
                return if work.system.adaptive { Ok(false) } else { Err(diverged(h)) };
            }
            if is_split {
                let at = (work.system.stage_time(t, explicit_half(&plan, first).0, h), &self.point[..d]);
                self.directions.linearise((0, Part::Explicit), at, None)?;
                self.evaluate(simd, &plan, (first, h), plan.stages + first);
            }
        }
        Ok(true)
    }

    #[inline(always)]
    fn form_argument(&mut self, simd: impl Simd, plan: &Plan, (stage, h): (usize, f64)) {
        self.argument.copy_from_slice(&self.now);
        add_row(simd, &mut self.argument, h, plan.tableau.a[stage], &self.k);
        add_row(
            simd,
            &mut self.argument,
            h,
            explicit_half(plan, stage).1,
            &self.k[plan.stages * self.now.len()..],
        );
    }

    /// Sets a slope that its stage's argument does not depend on.
    #[inline(always)]
    fn evaluate(&mut self, simd: impl Simd, plan: &Plan, stage: (usize, f64), slope: usize) {
        self.form_argument(simd, plan, stage);
        let out = &mut self.k[slope * self.now.len()..][..self.now.len()];
        out.fill(0.0);
        self.directions.add_change(0, &self.argument, out);
    }

    /// A first guess at a stage's slope, where the `first` stage of its block is the first that is not known.
    #[inline(always)]
    fn predict(&mut self, simd: impl Simd, plan: &Plan, (stage, first): (usize, usize), h: f64) {
        let (size, c, ratio) = (self.now.len(), plan.tableau.c, h / self.last.1);
        let (earlier, slope) = self.k[..(stage + 1) * size].split_at_mut(stage * size);
        if plan.tableau.transform.is_some() && plan.distinct_nodes && ratio <= LONGEST_PREDICTION {
            slope.fill(0.0);
            for (j, known) in self.last.0.chunks_exact(size).enumerate() {
                let factors =
                    (0..c.len()).filter(|&m| m != j).map(|m| (1.0 + ratio * c[stage] - c[m]) / (c[j] - c[m]));
                add_scaled(simd, slope, factors.product(), known);
            }
        } else if first > 0 {
            slope.copy_from_slice(&earlier[(first - 1) * size..][..size]);
        } else if self.has_start_slope {
            slope.copy_from_slice(&self.start_slope);
        } else {
            slope.fill(0.0);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn refine(&mut self, simd: impl Simd, work: &mut Work<'a, S>, block: Range<usize>, h: f64) -> bool {
        let (plan, d, size) = (work.method, dimension(&work.u), self.now.len());
        let (system, places) = (&mut work.system, block.start * size..block.end * size);
        let (mass, rtol) = ((system.task.options.mass.as_deref(), d), system.tolerance.rtol);
        let mut refinement = match system.adaptive {
            true => Refinement::new(ADAPTIVE.1, 10.0 * ADAPTIVE.1, ADAPTIVE.0),
            false => Refinement::new(EXACT.0 / rtol, EXACT.1 / rtol, MOST_ITERATIONS),
        };
        block.clone().for_each(|stage| self.predict(simd, &plan, (stage, block.start), h));
        let linear = &mut work.newton.as_mut().expect("an implicit method has it").linear;
        let effect = h.abs() * plan.representative.1.0.hypot(plan.representative.1.1);
        let accuracy = Accuracy {
            relative: INEXACT,
            absolute: if system.adaptive { 0.3 * ADAPTIVE.1 / effect } else { 0.0 },
        };
        loop {
            self.residual.clear();
            self.residual.resize(places.len(), 0.0);
            for stage in block.clone() {
                self.form_argument(simd, &plan, (stage, h));
                let residual = &mut self.residual[(stage - block.start) * size..][..size];
                self.directions.add_change(stage - block.start, &self.argument, residual);
                add_mass::<false>(simd, mass, residual, -1.0, &self.k[stage * size..][..size]);
            }
            let solver = &mut Solver { linear, system, accuracy, weights: &self.weights };
            self.corrector.solve::<false, S>(simd, (solver, &plan), block.clone(), (&mut self.residual, d));
            add_scaled(simd, &mut self.k[places.clone()], 1.0, &self.residual);
            match refinement.judge(effect * self.mean_square(&self.residual).sqrt()) {
                Verdict::Again => {}
                verdict => return verdict == Verdict::Done,
            }
        }
    }
}

/// What the way back through implicit stages keeps.
pub struct Transposed<S> {
    /// The relative residual at which to stop.
    pub(super) goal: f64,
    /// The step that the factors are for, or NaN if they should not serve another.
    factored_h: f64,
    /// For each stage: the cotangent of its equation, and that cotangent's right side or the explicit slope's `mu`.
    pub(super) w: Vec<S>,
    known: Vec<S>,
    pub(super) residual: Vec<f64>,
    /// The size of each component, and what the stages that are being solved for add to the gradient.
    pub(super) sizes: Vec<f64>,
    by_params: Vec<f64>,
    corrector: Corrector,
    constraints: Option<Constraints>,
}

impl<S: State<Scalar = f64>> Transposed<S> {
    pub fn new(plan: &Plan, system: &System<S>, params: usize, may_err: bool) -> Self {
        let count = if plan.tableau.explicit { 0 } else { plan.stages };
        let [w, known] = std::array::from_fn(|_| (0..count).map(|_| zeros_like(system.task.start)).collect());
        Self {
            goal: if may_err { RESIDUAL * system.tolerance.rtol.min(1e-3) } else { 0.0 },
            factored_h: f64::NAN,
            w,
            known,
            residual: Vec::new(),
            sizes: Vec::new(),
            by_params: vec![0.0; count.min(1) * params],
            corrector: Corrector::default(),
            constraints: None,
        }
    }

    pub(super) fn measure(&mut self, system: &System<S>, u: &S) {
        let size =
            |(i, u): (usize, &f64)| u.abs() + system.tolerance.of(i).atol / system.tolerance.of(i).rtol;
        self.sizes.clear();
        self.sizes.extend(u.components().iter().enumerate().map(size));
    }

    pub fn forget(&mut self) {
        self.factored_h = f64::NAN;
    }

    /// Bounds the product of any number of cotangents with a change of each component by its own size.
    #[inline(always)]
    fn norm(&self, x: &[f64]) -> f64 {
        let one = |x: &[f64]| x.iter().zip(&self.sizes).map(|(x, size)| x.abs() * size).sum::<f64>();
        x.chunks_exact(self.sizes.len()).map(one).sum()
    }
}

impl<M: Formula, F: RightSide<S> + ?Sized, S: State<Scalar = f64>, P: Product<S>> StepBack<'_, M, F, S, P> {
    #[inline(never)]
    pub(super) fn pull_implicit(&mut self, lambda: &mut S, by_params: &mut [f64]) -> Result<bool, Error> {
        let (method, h, system) = (self.work.method, self.interval.h(), &self.work.system);
        let (plan, tableau) = (method.plan(), method.plan().tableau);
        let (part, is_split) = parts(plan, system);
        for (stage, argument) in self.arguments.iter_mut().enumerate() {
            form_argument(Portable, &self.work, (stage, h), argument.components_mut());
        }
        self.implicit.measure(&self.work.system, &self.work.u);
        let weight = |slope: usize| h * tableau.steps.solution[0].get(slope).unwrap_or(&0.0);
        for block in blocks(plan).rev() {
            let first = block.start;
            for stage in block.clone() {
                set_multiple(&mut self.implicit.known[stage], weight(stage), lambda);
                for later in block.end..plan.stages {
                    add_multiple(
                        &mut self.implicit.known[stage],
                        h * tableau.a[later][stage],
                        &self.mu[later],
                    );
                }
            }
            if is_split {
                set_multiple(&mut self.w, weight(plan.stages + first), lambda);
                for later in block.end..plan.stages {
                    let weight = explicit_half(plan, later).1.get(first).unwrap_or(&0.0);
                    add_multiple(&mut self.w, h * weight, &self.mu[later]);
                }
                // The workspace's result is free to hold the explicit slope's share.
                let at = (self.interval.stage_time(explicit_half(plan, first).0), &self.arguments[first]);
                self.product.pull(Part::Explicit, at, &self.w, (&mut self.work.next, by_params))?;
                add_multiple(&mut self.implicit.known[first], h * tableau.a[first][first], &self.work.next);
            }
            if block.len() == 1 && tableau.a[first][first] == 0.0 {
                self.pull_explicit_stage(first, part, by_params)?;
            } else if self.solve_block(block, part)? {
                add_scaled(Portable, by_params, 1.0, &self.implicit.by_params);
            } else {
                return Ok(false);
            }
            if is_split {
                add_multiple(&mut self.mu[first], 1.0, &self.work.next);
            }
        }
        self.mu.iter().for_each(|mu| add_multiple(lambda, 1.0, mu));
        Ok(true)
    }

    fn pull_explicit_stage(&mut self, stage: usize, part: Part, by_params: &mut [f64]) -> Result<(), Error> {
        let at = (self.interval.stage_time(self.plan().tableau.c[stage]), &self.arguments[stage]);
        let Transposed { constraints, known, .. } = &mut self.implicit;
        if constraints.is_none() {
            *constraints = constraints_at(&mut self.work.system, at.0, at.1)?;
        }
        constraints.iter_mut().for_each(|own| own.slope_of(true, known[stage].components_mut()));
        self.product.pull(part, at, &known[stage], (&mut self.mu[stage], by_params))
    }

    /// Tries the factors at hand, and then new ones from the Jacobian at one stage or another.
    fn solve_block(&mut self, block: Range<usize>, part: Part) -> Result<bool, Error> {
        /// Old factors are given up after so many iterations, or kept for the next step after fewer.
        const PATIENCE: (usize, usize) = (16, 8);
        /// They are tried on a step that differs from theirs by up to this share, since a factorisation costs many iterations.
        const BAND: f64 = 0.3;
        let h = self.interval.h();
        let iterate = |this: &mut Self, most| {
            dispatch!(this.work.system.cpu, this, |simd, this| this.iterate(simd, block.clone(), part, most))
        };
        let (mut needed, band) = (None, if self.implicit.goal > 0.0 { BAND } else { 1e-6 });
        if (h - self.implicit.factored_h).abs() <= band * h.abs() {
            needed = iterate(self, PATIENCE.0)?;
        }
        let mut stages = vec![block.start, block.end - 1, block.start + block.len() / 2];
        stages.dedup();
        while needed.is_none()
            && let Some(stage) = stages.pop()
        {
            self.factor_at(stage, part)?;
            needed = iterate(self, MOST_ITERATIONS)?;
        }
        if block.start <= 1 && needed.is_none_or(|needed| needed > PATIENCE.1) {
            self.implicit.forget();
        }
        Ok(needed.is_some())
    }

    fn factor_at(&mut self, stage: usize, part: Part) -> Result<(), Error> {
        let (Workspace { method, system, newton, .. }, h) = (&mut self.work, self.interval.h());
        let (newton, whole) = (newton.as_mut().expect("an implicit method has it"), system.task.field);
        // Jacobians are taken of the system's field.
        if let (Part::Stiff, Some([_, stiff]), false) = (part, whole.parts(), whole.has_jacobian()) {
            system.task.field = stiff;
        }
        let t = self.interval.stage_time(method.plan().tableau.c[stage]);
        let linearised = newton.linear.linearise(system, (t, h), &self.arguments[stage]);
        system.task.field = whole;
        linearised?;
        dispatch!(system.cpu, &mut (newton, system), |simd, (newton, system)| newton
            .factor(simd, method, system, h));
        self.implicit.factored_h = h;
        Ok(())
    }

    /// Solves for the `w` of a block, and leaves their products. Returns the iterations taken, unless it failed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn iterate(
        &mut self,
        simd: impl Simd,
        block: Range<usize>,
        part: Part,
        most: usize,
    ) -> Result<Option<usize>, Error> {
        let Self { work: Workspace { method, system, newton, u, .. }, implicit: own, mu, .. } = self;
        let (plan, h, d) = (method.plan(), self.interval.h(), dimension(u));
        let linear = &mut newton.as_mut().expect("an implicit method has it").linear;
        let mut refinement = Refinement::new(EXACT.0, EXACT.1, most);
        own.residual.clear();
        for stage in block.clone() {
            own.residual.extend_from_slice(own.known[stage].components());
            own.w[stage].components_mut().fill(0.0);
        }
        let right = own.norm(&own.residual);
        for iteration in 1.. {
            let solver = &mut Solver {
                linear,
                system,
                accuracy: Accuracy { relative: INEXACT, absolute: 0.0 },
                weights: &own.sizes,
            };
            own.corrector.solve::<true, S>(simd, (solver, plan), block.clone(), (&mut own.residual, d));
            own.by_params.fill(0.0);
            let mut size = f64::MIN_POSITIVE;
            for (stage, correction) in block.clone().zip(own.residual.chunks_exact(d)) {
                add_scaled(simd, own.w[stage].components_mut(), 1.0, correction);
                size += own.norm(own.w[stage].components());
                let at = (self.interval.stage_time(plan.tableau.c[stage]), &self.arguments[stage]);
                self.product.pull(part, at, &own.w[stage], (&mut mu[stage], &mut own.by_params))?;
            }
            let verdict = refinement.judge(own.norm(&own.residual) / size);
            for (stage, residual) in block.clone().zip(own.residual.chunks_exact_mut(d)) {
                residual.copy_from_slice(own.known[stage].components());
                for other in block.clone() {
                    add_scaled(simd, residual, h * plan.tableau.a[other][stage], mu[other].components());
                }
                add_mass::<true>(
                    simd,
                    (system.task.options.mass.as_deref(), d),
                    residual,
                    -1.0,
                    own.w[stage].components(),
                );
            }
            match verdict {
                _ if own.norm(&own.residual) <= own.goal * right => return Ok(Some(iteration)),
                Verdict::Done => return Ok(Some(iteration)),
                Verdict::Failed => break,
                Verdict::Again => {}
            }
        }
        Ok(None)
    }
}
