//! A Runge-Kutta method in the time loop.

use super::Solution;
use super::declared::Method;
use super::explicit::{StageKernel, SumKernel};
use super::implicit::Newton;
use super::interpolant::Interpolant;
use super::policy::{LOOSEST_RTOL, estimate_order, has_second_estimate, is_precise, joined_error, tuning};
use super::richardson::Richardson;
use super::solution::Recording;
use crate::number::simd::Simd;
use crate::number::slices::{add_scaled, zero_if_finite};
use crate::problem::{
    Error, Event, Events, Failure, Field, Problem, Save, State, System, Task, copy, is_small, keep_apart,
    take, zeros_like,
};
use crate::stepping::{Scheme, Slot, Solver, Step, Stepwise, TimeLoop, Tuning};
use std::marker::PhantomData;

pub struct RungeKutta<'a, M, F, S: State> {
    pub(super) system: System<'a, F, S>,
    pub(super) u: S,
    /// The result of the attempted step.
    pub(super) next: S,
    /// A stage's argument, and then the error estimate.
    pub(super) argument: S,
    /// If the method has a second estimate.
    second_error: Option<S>,
    /// The slopes of the stages, of the dense stages, and at the step's ends where no stage has them. Each is made
    /// when it is first needed, since fresh memory can cost a wide system as much as its steps.
    pub(super) k: Vec<S>,
    pub(super) has_start_slope: bool,
    pub(super) has_end_slope: bool,
    pub(super) newton: Option<Box<Newton<S>>>,
    pub(super) richardson: Option<Box<Richardson<S>>>,
    pub(super) interpolant: Interpolant<S>,
    recording: Recording<S>,
    method: PhantomData<M>,
}

impl<'a, M: Method, F: Field<S>, S: State> RungeKutta<'a, M, F, S> {
    const SPARE: usize = M::STAGES + M::TABLEAU.steps.dense_stages.len();
    /// Where in `k` the slope at the end of the step is.
    pub(super) const END: usize = if M::STIFFLY_ACCURATE { M::STAGES - 1 } else { Self::SPARE };
    /// Where in `k` the slope at the start of the step is.
    pub(super) const START: usize = if M::EXPLICIT { 0 } else { Self::SPARE + 1 };
    pub(super) const SLOPES: usize = Self::SPARE + 2;
    /// Those that output needs.
    pub(super) const OUTPUT_SLOPES: usize = Self::SPARE + !M::STIFFLY_ACCURATE as usize;
    /// Those that a step needs.
    const STEP_SLOPES: usize = if M::EXPLICIT { M::STAGES } else { Self::SLOPES };
    const EMBEDDED: bool = M::TABLEAU.estimate.is_some();
    const PRECISE: bool = is_precise::<M>();

    /// With `precise`, a method that is not `PRECISE` is extrapolated until it is.
    #[inline]
    pub fn new(task: Task<'a, F, S>, precise: bool) -> Result<Self, Error> {
        let mut system = System::new(task)?;
        system.tolerance.cap(LOOSEST_RTOL);
        if F::INVARIANTS > 0 && !precise {
            return Err(Error::unsupported(
                "a Runge-Kutta method cannot use `.conserving(..)`; use Ek0 or Ek1, or leave it out",
            ));
        }
        let zeros = zeros_like(task.start);
        let newton = if M::EXPLICIT { None } else { Some(Newton::new::<M, F>(&system)?) };
        if M::EXPLICIT && task.options.mass.is_some() {
            return Err(super::implicit::no_mass_matrix::<M>());
        }
        let richardson = match system.adaptive {
            true if precise && !Self::PRECISE => Some(Richardson::extrapolating(M::ORDER, &zeros)),
            true if !Self::EMBEDDED => Some(Richardson::doubling(M::ORDER, &zeros)),
            _ => None,
        };
        Ok(Self {
            system,
            u: task.start.clone(),
            next: zeros.clone(),
            second_error: const { has_second_estimate::<M>() }.then(|| zeros.clone()),
            argument: zeros,
            k: Vec::with_capacity(Self::SLOPES),
            has_start_slope: false,
            has_end_slope: false,
            newton,
            richardson,
            interpolant: Interpolant::new(),
            recording: Recording::new(task.save()),
            method: PhantomData,
        })
    }

    #[inline]
    pub(super) fn make_slopes(&mut self, count: usize) {
        while self.k.len() < count {
            self.k.push(self.u.clone());
        }
    }

    /// One step of the method from `u` to `next`. Returns false if Newton's iteration failed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn step(&mut self, simd: impl Simd, t: f64, h: f64) -> Result<bool, Error> {
        let Self { system, u, next, argument, .. } = self;
        let k = &mut self.k[..Self::STEP_SLOPES];
        let known = std::mem::replace(&mut self.has_start_slope, true);
        self.has_end_slope = false;
        if !M::STIFFLY_ACCURATE && const { is_small::<S>() } {
            // Through a local, so that the first stage does not wait for memory where the two paths meet.
            let mut slope = k[Self::START].clone();
            if !known {
                system.eval_at(system.inside(t), u, &mut slope)?;
            }
            take(&mut k[Self::START], &mut slope);
        } else if !M::STIFFLY_ACCURATE && !known {
            system.eval_at(system.inside(t), u, &mut k[Self::START])?;
        }
        if M::EXPLICIT {
            let result = M::FSAL.then_some(M::STAGES - 1);
            M::stages(&mut StageKernel { simd, system, t, h, u, k, argument, next, result })?;
        } else if let Some(newton) = &mut self.newton
            && !newton.solve::<M, F>(simd, system, (t, h), u, k, argument)?
        {
            return Ok(false);
        }
        if !(M::EXPLICIT && M::FSAL) {
            M::solution(&mut SumKernel {
                simd,
                h,
                base: Some(u.components()),
                k,
                rows: [next.components_mut()],
            });
            keep_apart(next);
        }
        Ok(true)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn embedded_error(&mut self, simd: impl Simd, h: f64) -> f64 {
        let (k, tolerance) = (&self.k[..Self::STEP_SLOPES], &self.system.tolerance);
        let second = match &mut self.second_error {
            Some(second) if const { has_second_estimate::<M>() } => second.components_mut(),
            _ if const { has_second_estimate::<M>() } => unreachable!("it was made with the scheme"),
            _ => &mut [],
        };
        let rows = [self.argument.components_mut(), &mut *second];
        M::errors(&mut SumKernel { simd, h, base: None, k, rows });
        let (u, next, error) = (self.u.components(), self.next.components(), self.argument.components_mut());
        let Some(estimate) = &M::TABLEAU.estimate else { return 0.0 };
        if estimate.start_weight != 0.0 {
            add_scaled(simd, error, h * estimate.start_weight, k[Self::START].components());
        }
        // The embedded solution is not stable where the method is, so stiff components would swamp it.
        if !M::EXPLICIT
            && M::STIFFLY_ACCURATE
            && let Some(newton) = &mut self.newton
        {
            newton.damp::<M, F>(simd, &self.system, error);
        }
        let first = tolerance.mean_square(simd, error, u, next);
        match estimate.second_order {
            None if M::EXPLICIT => first,
            None => self.newton.as_ref().map_or(first, |newton| first / (newton.slack * newton.slack)),
            Some(_) => joined_error(first, tolerance.mean_square(simd, second, u, next)),
        }
    }

    /// The start of the attempted step, and its slopes but the last. It has none if it was taken in parts.
    #[inline]
    pub fn attempted(&self) -> (&S, &[S]) {
        (&self.u, if self.richardson.is_some() { &[] } else { &self.k[..M::STAGES - 1] })
    }

    /// Adds `noise` to the result of the attempted step, which ends at `t`. Returns NaN unless that is finite.
    #[inline]
    pub fn disturb(&mut self, t: f64, mut noise: impl FnMut(usize) -> S::Scalar) -> Result<f64, Error> {
        self.next.components_mut().iter_mut().enumerate().for_each(|(i, x)| *x = *x + noise(i));
        if M::EXPLICIT && (M::FSAL || M::TABLEAU.steps.dense_starts_at_end) {
            self.make_slopes(Self::END + 1);
            self.system.eval(t, &self.next, &mut self.k[Self::END])?;
            self.has_end_slope = true;
        }
        Ok(zero_if_finite(self.next.components()))
    }

    /// The error of a step whose Newton iteration failed: one that makes the controller halve it.
    pub(super) fn halving_error(&self) -> f64 {
        if self.newton.as_ref().is_some_and(|newton| !newton.finite) {
            return f64::NAN;
        }
        let tuning = self.tuning();
        crate::stepping::rough_power(4.0, tuning.order * (1.0 + tuning.margin))
    }
}

impl<'a, M: Method, F: Field<S>, S: State> Scheme<'a> for RungeKutta<'a, M, F, S> {
    type State = S;
    type Field = F;
    type Output = Solution<S>;
    const FIXED_APART: bool = !Self::EMBEDDED;

    #[inline(always)]
    fn system(&mut self) -> &mut System<'a, F, S> {
        &mut self.system
    }

    #[inline(always)]
    fn tuning(&self) -> Tuning {
        match &self.richardson {
            Some(richardson) if !Self::PRECISE => tuning::<M>(richardson.estimate_order),
            _ => tuning::<M>(const { estimate_order::<M>() }),
        }
    }

    fn state(&self, out: &mut S) {
        copy(out, &self.u);
    }

    fn set_state(&mut self, _t: f64, u: &S) {
        copy(&mut self.u, u);
    }

    #[inline]
    fn restart(&mut self, _t: f64, _h: f64, _reach: f64, u: &S, slope: &S) -> Result<(), Error> {
        copy(&mut self.u, u);
        self.make_slopes(if self.richardson.is_some() { Self::SLOPES } else { Self::STEP_SLOPES });
        copy(&mut self.k[Self::START], slope);
        self.has_start_slope = true;
        if let Some(newton) = &mut self.newton {
            newton.forget();
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn attempt(&mut self, simd: impl Simd, t: f64, h: f64, adaptive: bool) -> Result<f64, Error> {
        if adaptive && (!Self::EMBEDDED || (!Self::PRECISE && self.richardson.is_some())) {
            return self.richardson_attempt(t, h);
        }
        if !self.step(simd, t, h)? {
            return Ok(self.halving_error());
        }
        Ok(if Self::EMBEDDED && adaptive {
            self.embedded_error(simd, h)
        } else {
            zero_if_finite(self.next.components())
        })
    }

    #[inline]
    fn build_interpolant(&mut self, t: f64, h: f64) -> Result<f64, Error> {
        self.fit_interpolant(t, h)
    }

    #[inline]
    fn interpolate(&mut self, theta: f64, out: &mut S) {
        match theta {
            1.0 => copy(out, &self.next),
            _ => super::interpolant::evaluate(&self.interpolant.rows, &self.u, theta, out),
        }
    }

    fn cut(&mut self, _step: Step, u: &S) {
        copy(&mut self.next, u);
    }

    #[inline]
    fn records_every_step(&self) -> bool {
        matches!(self.system.task.save(), Save::Steps)
    }

    #[inline]
    fn records_interpolants(&self) -> bool {
        self.records_every_step()
    }

    #[inline]
    fn record(&mut self, step: Step, saves: &[f64]) {
        self.recording.record(step, saves, &self.u, &self.interpolant.rows);
    }

    #[inline(always)]
    fn commit(&mut self) {
        take(&mut self.u, &mut self.next);
        self.has_start_slope = M::STIFFLY_ACCURATE || self.has_end_slope;
        if self.has_start_slope {
            let [start, end] =
                self.k.get_disjoint_mut([Self::START, Self::END]).expect("the ends have distinct slopes");
            take(start, end);
        }
    }

    #[inline]
    fn finish(&mut self, t: f64, saves: &[f64], events: Vec<Event<S>>) -> Solution<S> {
        self.recording.finish(t, saves, self.u.clone(), events, self.system.stats)
    }
}

impl<M: Method, S: State> Solver<S> for M {
    type Output = Solution<S>;

    fn solve<F: Field<S>>(&self, task: Task<'_, F, S>) -> Result<Solution<S>, Failure<Solution<S>>> {
        TimeLoop::new(RungeKutta::<M, F, S>::new(task, false)?).solve()
    }

    const LANES: bool = M::EXPLICIT;

    fn solve_together<F: Field<S>, E: Events<S>>(
        &self,
        problems: &[Problem<F, S, E>],
        results: &mut [Slot<Solution<S>>],
    ) {
        if const { M::EXPLICIT && F::GENERIC && F::ONLY_PARAMETERS && F::INVARIANTS == 0 } {
            super::lanes::solve_in_lanes::<M, F, S, E>(problems, results);
        }
    }
}

impl<M: Method, S: State> Stepwise<S> for M {
    fn scheme<'a, F: Field<S>>(self, task: Task<'a, F, S>) -> Result<impl Scheme<'a, State = S>, Error> {
        RungeKutta::<M, F, S>::new(task, false)
    }
}
