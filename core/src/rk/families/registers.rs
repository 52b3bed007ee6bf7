//! Williamson's method in its two registers, the state and an increment. The field's result takes a third.
//!
//! A step overwrites its start, so this serves only a fixed grid on which nothing looks inside a step. Otherwise the
//! method runs as the tableau that it equals.

use super::weights::{Stage, Weights};
use crate::number::Linear;
use crate::number::simd::Simd;
use crate::number::slices::zero_if_finite;
use crate::problem::{
    Error, Event, Failure, Nature, Options, RightSide, Save, State, System, Task, copy, dimension, zeros_like,
};
use crate::rk::formula::Formula;
use crate::rk::solution::Solution;
use crate::stepping::{Scheme, Solved, Step, TimeLoop, Tuning};

/// A step in place cannot be taken back at a jump. From this size on, an opaque field is trusted to have none but at its
/// stops, since memory is what the method was chosen for.
const TRUSTED_SIZE: usize = 10_000;

#[inline]
pub fn suffice<S: State>(task: &Task<S>) -> bool {
    let is_plain = task.options.mass.is_none()
        && task.field.invariants() == 0
        && task.events.count() + task.events.actions() == 0;
    is_plain
        && !task.options.adaptive()
        && matches!(task.options.save, Save::End)
        && System::new(*task).is_ok_and(|system| match system.nature {
            Nature::Opaque => dimension(task.start) >= TRUSTED_SIZE,
            nature => nature == Nature::Smooth,
        })
}

/// A step that fails has spoilt the state, so the steps before it are taken again for the partial result.
#[inline]
pub fn solve<M: Formula, F: RightSide<S> + ?Sized, S: State>(
    method: M,
    field: &F,
    task: Task<S>,
) -> Solved<Solution<S>> {
    let run = |task| TimeLoop::new(Registers::new(method, field, task)?).solve();
    let (error, steps) = match run(task).map_err(Failure::into_parts) {
        Ok(solution) => return Ok(solution),
        Err((error, None)) => return Err(error.into()),
        Err((error, Some(spoilt))) => (error, spoilt.stats().steps),
    };
    if steps == 0 {
        let start = Solution::of_end(task.options.span.0, task.start.clone(), Default::default());
        return Err(Failure::new(error, start));
    }
    let options = Options { max_steps: Some(steps), ..task.options.clone() };
    Err(match run(Task { options: &options, ..task }).map_err(Failure::into_parts) {
        Err((_, Some(partial))) => Failure::new(error, partial),
        _ => error.into(),
    })
}

struct Registers<'a, M, F: ?Sized, S: State> {
    method: M,
    field: &'a F,
    system: System<'a, S>,
    u: S,
    /// The increment and the field's result. They are given up at a stop and at the end, where the time loop needs
    /// room for copies of its own.
    work: Option<[S; 2]>,
}

impl<'a, M: Formula, F: RightSide<S> + ?Sized, S: State> Registers<'a, M, F, S> {
    #[inline]
    fn new(method: M, field: &'a F, task: Task<'a, S>) -> Result<Self, Error> {
        Ok(Self {
            method,
            field,
            system: System { nature: Nature::Smooth, ..System::new(task)? },
            u: task.start.clone(),
            work: None,
        })
    }
}

struct Kernel<'s, 'a, M, F: ?Sized, S: State, I> {
    simd: I,
    scheme: &'s mut Registers<'a, M, F, S>,
    t: f64,
    h: f64,
}

impl<M: Formula, F: RightSide<S> + ?Sized, S: State, I: Simd> Stage for Kernel<'_, '_, M, F, S, I> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn evaluate(
        &mut self,
        stage: usize,
        (a, _): (f64, impl Weights),
        (b, _): (f64, impl Weights),
    ) -> Result<(), Error> {
        let Registers { method, field, system, u, work } = self.scheme;
        let [increment, slope] = work.get_or_insert_with(|| [zeros_like(u), zeros_like(u)]);
        system.eval_with(
            *field,
            system.stage_time(self.t, method.plan().tableau.c[stage], self.h),
            u,
            slope,
        )?;
        let d = dimension(u);
        let (u, increment, slope) =
            (&mut u.components_mut()[..d], &mut increment.components_mut()[..d], &slope.components()[..d]);
        for i in 0..d {
            increment[i] = increment[i].times_plus(self.simd, a, slope[i]);
            u[i] = increment[i].times_plus(self.simd, self.h * b, u[i]);
        }
        Ok(())
    }
}

impl<'a, M: Formula, F: RightSide<S> + ?Sized, S: State> Scheme<'a> for Registers<'a, M, F, S> {
    type State = S;
    type Output = Solution<S>;

    #[inline(always)]
    fn system(&mut self) -> &mut System<'a, S> {
        &mut self.system
    }

    #[inline(always)]
    fn tuning(&self) -> Tuning {
        self.method.plan().tuning(1)
    }

    fn state(&mut self, out: &mut S) {
        copy(out, &self.u);
    }

    fn set_state(&mut self, _t: f64, u: &S) {
        copy(&mut self.u, u);
    }

    fn restart(&mut self, t: f64, _h: f64, _reach: f64, u: &S, _slope: &S) -> Result<(), Error> {
        self.set_state(t, u);
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn attempt(&mut self, simd: impl Simd, t: f64, h: f64, _adaptive: bool) -> Result<f64, Error> {
        let method = self.method;
        method.halves(&mut Kernel { simd, scheme: self, t, h })?;
        Ok(zero_if_finite(self.u.components()))
    }

    #[inline(always)]
    fn outcome(&mut self) -> (&System<'a, S>, &S) {
        (&self.system, &self.u)
    }

    fn build_interpolant(&mut self, _t: f64, _h: f64) -> Result<f64, Error> {
        unreachable!("nothing is saved, and there are no events")
    }

    fn interpolate(&mut self, _theta: f64, _out: &mut S) {}

    fn cut(&mut self, _step: Step, _u: &S) {}

    fn records_every_step(&self) -> bool {
        false
    }

    fn needs_interpolants(&self) -> bool {
        false
    }

    fn stored_bytes(&self) -> usize {
        0
    }

    fn record(&mut self, _step: Step, _saves: &[f64]) {
        self.work = None;
    }

    #[inline(always)]
    fn commit(&mut self) {}

    fn finish(&mut self, t: f64, _saves: &[f64], _events: Vec<Event<S>>) -> Solution<S> {
        Solution::of_end(t, self.u.clone(), self.system.stats)
    }
}
