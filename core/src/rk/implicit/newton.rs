//! Solves `M k[i] = f(t + c[i] h, u + h sum(a[i][j] k[j]))` for the slopes.
//!
//! A diagonally implicit method goes stage by stage. A fully implicit one solves for all stages at once, in
//! the eigenvectors of A.

use super::convergence::{Convergence, Verdict};
use super::correction::stage_argument;
use super::predictor::Predictor;
use crate::linear::{Coupling, LinearSolver};
use crate::number::simd::Simd;
use crate::number::slices::add_scaled;
use crate::number::{Scalar, Time};
use crate::problem::{Directed, Error, ErrorKind, RightSide, State, System, TimeOf, copy, dimension};
use crate::rk::declared::Family;
use crate::rk::explicit::StageKernel;
use crate::rk::formula::Formula;
use crate::rk::plan::Plan;
use std::ops::Range;

/// Times round, so a step that is held still varies a little. Factors serve for steps within this share of theirs.
const SAME_STEP: f64 = 1e-6;

pub struct Newton<S: State> {
    /// For `M - h lambda J`, with each eigenvalue lambda of A.
    pub linear: LinearSolver<S>,
    /// The time at which the Jacobian was taken, or NaN if a new one is due.
    pub(super) jacobian_time: f64,
    /// The step that the factors are for, or NaN.
    pub(super) factored_h: f64,
    predictor: Predictor<S>,
    pub(super) convergence: Convergence,

    pub(super) slope: S,
    /// Room for a Rosenbrock method's `df/dt`.
    pub(super) duals: Vec<Directed<S>>,
    /// Room to look for a Jacobian that has collapsed.
    pub(super) probes: Option<[S; 2]>,
    /// The field at each stage before the last correction. Empty unless the field may kink.
    pub(super) fields: Vec<S::Scalar>,
    /// The stages' residuals and then their corrections, and the same in eigenvectors. Room for two at least.
    pub(super) residual: Vec<S::Scalar>,
    pub(super) transformed: Vec<S::Scalar>,
    /// Whether the last correction was finite.
    pub finite: bool,
}

#[cold]
pub fn no_mass_matrix(method: &str) -> Error {
    Error::unsupported(format!(
        "{method} cannot take a mass matrix; use a stiffly accurate implicit method such as Radau5"
    ))
}

impl<S: State> Newton<S> {
    #[inline]
    pub fn new(plan: &Plan, system: &System<S>, coupling: Coupling) -> Result<Box<Self>, Error> {
        let (start, tableau, stages) = (system.task.start, plan.tableau, plan.stages);
        let (slots, regular) = match &tableau.transform {
            Some(transform) => (stages, !transform.real.contains(&0.0)),
            None => (plan.diagonal_entries().count(), (1..stages).all(|i| tableau.a[i][i] != 0.0)),
        };
        let takes_mass = match tableau.family {
            Family::Rosenbrock => true,
            family => family.is_butcher() && tableau.stiffly_accurate && regular,
        };
        if system.task.options.mass.is_some() && !takes_mass {
            return Err(no_mass_matrix(tableau.name));
        }
        let (d, zero, rtol) = (dimension(start), S::Scalar::constant(0.0), system.tolerance.rtol);
        Ok(Box::new(Self {
            linear: LinearSolver::new(system, slots, coupling, tableau.name)?,
            jacobian_time: f64::NAN,
            factored_h: f64::NAN,
            predictor: Predictor::new(stages, d, if system.adaptive { rtol } else { 0.0 }),
            convergence: Convergence::new(plan, rtol, system.adaptive),

            slope: start.clone(),
            duals: Vec::new(),
            probes: None,
            fields: vec![zero; if system.may_kink() { stages * d } else { 0 }],
            residual: vec![zero; stages.max(2) * d],
            transformed: vec![zero; stages.max(2) * d],
            finite: true,
        }))
    }

    pub fn forget(&mut self) {
        self.jacobian_time = f64::NAN;
        self.predictor.forget();
        self.linear.forget();
    }

    /// The number of tolerances that the method's error estimate may reach.
    #[inline(always)]
    pub fn slack(&self) -> f64 {
        self.convergence.slack
    }

    /// Finds the slopes of all stages. The last of `step.k` is the slope at its start. Returns false if a smaller
    /// step is needed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn solve<F: RightSide<S> + ?Sized, I: Simd>(
        &mut self,
        method: &impl Formula,
        step: &mut StageKernel<F, S, I>,
    ) -> Result<bool, Error> {
        self.with_jacobian(
            step,
            #[inline(always)]
            |newton, step| newton.all_stages(method, step),
        )
    }

    /// Runs `stages`, and again with a new Jacobian where there is no smaller step to try.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn with_jacobian<'s, 'a, F: ?Sized, I>(
        &mut self,
        step: &mut StageKernel<'s, 'a, F, S, I>,
        stages: impl Fn(&mut Self, &mut StageKernel<'s, 'a, F, S, I>) -> Result<bool, Error>,
    ) -> Result<bool, Error> {
        let (t, h) = (step.t, step.h);
        self.linear.weigh(step.system, step.u);
        loop {
            if self.jacobian_time.is_nan() {
                (self.jacobian_time, self.factored_h) = (t, f64::NAN);
                self.linear.linearise(step.system, (t, h), step.u)?;
            }
            self.convergence.slowest = 0.0;
            if stages(self, step)? {
                if self.convergence.is_stale(dimension(step.u)) || self.linear.is_matrix_free() {
                    self.jacobian_time = f64::NAN;
                }
                return Ok(true);
            }
            if self.jacobian_time != t {
                self.jacobian_time = f64::NAN;
            }
            if step.system.adaptive {
                return Ok(false);
            }
            if !self.predictor.forget() && self.jacobian_time == t {
                if !self.finite {
                    return Ok(false);
                }
                let message = format!(
                    "Newton's iteration does not converge on a fixed step of {h:.3e}; try a smaller step or adaptive steps"
                );
                return Err(Error::new(ErrorKind::NotConverged, message));
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn all_stages<M: Formula, F: RightSide<S> + ?Sized, I: Simd>(
        &mut self,
        method: &M,
        step: &mut StageKernel<F, S, I>,
    ) -> Result<bool, Error> {
        let (plan, simd, (t, h)) = (method.plan(), step.simd, (step.t, step.h));
        if const { M::IS_CHOSEN } || plan.tableau.transform.is_some() {
            self.predictor.predict(simd, method, (t, h), step.k);
            let converged = self.iterate(method, step, 0..plan.stages)?;
            if converged {
                self.predictor.remember(method, (t, h), step.k);
            }
            return Ok(converged);
        }
        for stage in 0..plan.stages {
            if stage == 0 && plan.tableau.a[0][0] == 0.0 {
                let (first, rest) = step.k.split_at_mut(1);
                copy(&mut first[0], &rest[rest.len() - 1]);
            } else if !self.diagonal_stage(method, step, stage)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Finds the slope of a stage that depends on no later one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn diagonal_stage<F: RightSide<S> + ?Sized, I: Simd>(
        &mut self,
        method: &impl Formula,
        step: &mut StageKernel<F, S, I>,
        stage: usize,
    ) -> Result<bool, Error> {
        let (tableau, &mut StageKernel { simd, t, h, .. }) = (method.plan().tableau, &mut *step);
        let row = &tableau.a[stage][..=stage];
        if row[stage] == 0.0 {
            stage_argument(simd, row, h, step.u, step.k, step.argument);
            let time = step.system.stage_time(t, tableau.c[stage], h);
            return step.system.eval_with(step.field, time, step.argument, &mut step.k[stage]).map(|()| true);
        }
        if step.system.adaptive && (stage > 0 || tableau.family.is_butcher()) {
            let before = if stage == 0 { step.k.len() - 1 } else { stage - 1 };
            let [slope, before] = step.k.get_disjoint_mut([stage, before]).expect("they are distinct stages");
            copy(slope, before);
        } else {
            // A fixed step can be far longer than a transient, so its slope is no guide: start at `u`.
            let (earlier, slope) = step.k.split_at_mut(stage);
            slope[0].components_mut().fill(Scalar::constant(0.0));
            for (weight, earlier) in row.iter().zip(earlier) {
                add_scaled(simd, slope[0].components_mut(), -weight / row[stage], earlier.components());
            }
        }
        self.iterate(method, step, stage..stage + 1)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn iterate<F: RightSide<S> + ?Sized, I: Simd>(
        &mut self,
        method: &impl Formula,
        step: &mut StageKernel<F, S, I>,
        stages: Range<usize>,
    ) -> Result<bool, Error> {
        let (d, simd, (t, h)) = (dimension(step.u), step.simd, (step.t, step.h));
        let (mut progress, mut rounding) =
            (self.convergence.begin(stages.len(), self.jacobian_time == t), f64::NAN);
        let may_collapse = step.system.may_kink() && stages.end == method.plan().stages;
        while progress.left > 0 {
            if !((h - self.factored_h).abs() <= SAME_STEP * h.abs()) {
                self.factor(simd, method, step.system, h);
            }
            let size = self.correction(method, step, stages.clone())?;
            if rounding.is_nan() || !step.system.adaptive {
                let (u, at) = (step.u.components(), step.argument.components());
                rounding = TimeOf::<S>::EPSILON * step.system.tolerance.mean_square(simd, at, u, at).sqrt();
            }
            let verdict = self.convergence.judge(&mut progress, size, rounding);
            self.finite = verdict != Verdict::NotFinite;
            match verdict {
                Verdict::Exhausted => return Ok(true),
                Verdict::Diverged | Verdict::NotFinite => return Ok(false),
                // A prediction that needs this has led astray, perhaps toward a root that is no solution.
                Verdict::Relinearise if self.predictor.knows_a_step() => return Ok(false),
                Verdict::Relinearise => {
                    (self.jacobian_time, self.factored_h) = (t, f64::NAN);
                    let time = t + method.plan().tableau.c[stages.end - 1] * h;
                    self.linear.linearise(step.system, (time, h), step.argument)?;
                }
                Verdict::Continue | Verdict::Converged => {
                    for stage in stages.clone() {
                        add_scaled(
                            simd,
                            step.k[stage].components_mut(),
                            1.0,
                            &self.residual[stage * d..][..d],
                        );
                    }
                    let may_stall = may_collapse && !Convergence::may_be_noise(size, rounding);
                    if verdict == Verdict::Converged
                        && !(may_stall && self.seems_stalled(method, step, stages.clone())?)
                    {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }
}
