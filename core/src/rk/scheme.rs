//! A Runge-Kutta method in the time loop.

use super::families::{admit, second_order};
use super::formula::{Formula, is};
use super::interpolant::{DEFECT_NODES, Interpolant};
use super::linearised::kept_slopes;
use super::richardson::Richardson;
use super::solution::{Recording, Solution};
use super::stabilised::Stabiliser;
use super::step::Workspace;
use super::wariness::Wariness;
use crate::linear::Coupling;
use crate::number::simd::Simd;
use crate::number::slices::zero_if_finite;
use crate::problem::{Error, Event, RightSide, Save, State, System, Task, copy, dimension};
use crate::stepping::{Scheme, Step, Tuning};

/// What a solve is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The user's own.
    Result,
    /// Values for another solver to rely on. A method that is not precise is extrapolated until it is.
    Reference(Coupling),
}

#[cold]
pub fn cannot_conserve() -> Error {
    Error::unsupported("a Runge-Kutta method cannot use `.conserving(..)`; use Ek0 or Ek1, or leave it out")
}

pub struct RungeKutta<'a, M, F: ?Sized, S: State> {
    pub(super) work: Workspace<'a, M, F, S>,
    richardson: Option<Box<Richardson<S>>>,
    /// It takes the steps while the method is the stabilised one.
    pub(super) stabiliser: Option<Box<Stabiliser>>,
    pub(super) wariness: Wariness,
    interpolant: Interpolant<S>,
    pub(super) recording: Recording<S>,
}

impl<'a, M: Formula, F: RightSide<S> + ?Sized, S: State> RungeKutta<'a, M, F, S> {
    #[inline]
    pub fn new(method: M, field: &'a F, task: Task<'a, S>, purpose: Purpose) -> Result<Self, Error> {
        Self::choosing(|_| method, field, task, purpose)
    }

    #[inline(always)]
    pub fn choosing(
        choose: impl FnOnce(&System<'a, S>) -> M,
        field: &'a F,
        task: Task<'a, S>,
        purpose: Purpose,
    ) -> Result<Self, Error> {
        let system = System::new(task)?;
        let method = choose(&system);
        let plan = method.plan();
        let coupling = match purpose {
            Purpose::Reference(_) if is!(M, plan, Rosenbrock) => Coupling::Whole,
            Purpose::Reference(coupling) => coupling,
            Purpose::Result if field.invariants() == 0 => Coupling::Whole,
            Purpose::Result => return Err(cannot_conserve()),
        };
        let richardson = match purpose {
            _ if !M::MAY_BE_IMPRECISE || plan.precise || !system.adaptive => None,
            Purpose::Reference(_) => Some(Richardson::extrapolating(plan.tableau.order, task.start)),
            Purpose::Result => (!plan.embedded).then(|| Richardson::doubling(plan.tableau.order, task.start)),
        };
        if is!(M, plan, Imex | Rosenbrock | Nystrom | Splitting) {
            admit(plan, &system, richardson.is_some())?;
        }
        let mut recording = Recording::new(task.save());
        // Leaving the inner loop costs a small state a third of its step. A declared method's loop has no room for a call.
        recording.marks =
            M::FAMILY.is_none() && matches!(task.save(), Save::StepEnds) && dimension(task.start) <= 64;
        let work = Workspace::new(method, field, system, coupling)?;
        Ok(Self {
            stabiliser: method.is_stabilised().then(Box::default),
            wariness: Wariness::new(work.system.may_kink(), work.system.tolerance.rtol),
            work,
            richardson,
            interpolant: Interpolant::new(),
            recording,
        })
    }

    /// [`Scheme::tuning`], given the method by any type.
    #[inline(always)]
    pub(super) fn tuning_of(&self, method: impl Formula) -> Tuning {
        let plan = method.plan();
        match &self.richardson {
            Some(richardson) if M::MAY_BE_IMPRECISE => plan.tuning(richardson.estimate_order),
            _ if method.is_stabilised() => Stabiliser::TUNING,
            _ => plan.tuning(plan.estimate_order),
        }
    }

    /// Likewise [`Scheme::attempt`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn attempt_with<K: Formula>(
        &mut self,
        method: K,
        simd: impl Simd,
        (t, h): (f64, f64),
        adaptive: bool,
    ) -> Result<f64, Error> {
        let error = if K::IS_CHOSEN
            && let Some(stabiliser) = &mut self.stabiliser
        {
            stabiliser.attempt(&mut self.work, (t, h))?
        } else if M::MAY_BE_IMPRECISE
            && adaptive
            && let Some(richardson) = &mut self.richardson
        {
            richardson.attempt(&mut self.work, t, h)?
        } else if K::LACKS_ESTIMATE && adaptive {
            unreachable!("without an estimate, adaptive steps are doubled")
        } else if !self.work.step(method, simd, t, h)? {
            None
        } else if !K::LACKS_ESTIMATE && adaptive {
            let error = self.work.embedded_error(method, simd, h);
            let may_collapse =
                is!(K, method.plan(), Rosenbrock) && error <= 1.0 && self.work.system.may_kink();
            Some(if may_collapse { self.work.allowing_for_collapse(simd, (t, h), error)? } else { error })
        } else {
            Some(zero_if_finite(self.work.next.components()))
        };
        if is!(K, method.plan(), Nystrom | Splitting) && error.is_some_and(f64::is_nan) {
            second_order::check_ahead(method.plan(), &mut self.work.system, (t, h), &self.work.u)?;
        }
        Ok(match error {
            Some(error) => {
                let error = self.wariness.revise(error);
                if error <= 1.0 {
                    self.work.restore_invariants::<K>(t + h);
                }
                error
            }
            None if self.work.newton.as_ref().is_some_and(|newton| !newton.finite) => f64::NAN,
            None => self.tuning_of(method).halving_error(),
        })
    }

    /// The start of the attempted step, and the slopes that the way back needs. It has none if it was taken in parts.
    #[inline]
    pub fn attempted(&self) -> (&S, &[S]) {
        let kept = if self.richardson.is_some() { 0 } else { kept_slopes(self.work.method.plan()) };
        (&self.work.u, self.work.k.get(..kept).unwrap_or_default())
    }

    /// Adds `noise` to the result of the attempted step, which ends at `t`. Returns NaN unless that is finite.
    #[inline]
    pub fn disturb(&mut self, t: f64, mut noise: impl FnMut(usize) -> S::Scalar) -> Result<f64, Error> {
        let (method, work) = (self.work.method, &mut self.work);
        work.next.components_mut().iter_mut().enumerate().for_each(|(i, x)| *x = *x + noise(i));
        let tableau = method.plan().tableau;
        if tableau.explicit && (tableau.fsal || tableau.steps.dense_starts_at_end) {
            work.find_end_slope(t)?;
        }
        Ok(zero_if_finite(work.next.components()))
    }
}

impl<'a, M: Formula, F: RightSide<S> + ?Sized, S: State> Scheme<'a> for RungeKutta<'a, M, F, S> {
    type State = S;
    type Output = Solution<S>;
    const FIXED_APART: bool = M::LACKS_ESTIMATE;
    const CHANGES_METHOD: bool = M::IS_CHOSEN;

    #[inline(always)]
    fn system(&mut self) -> &mut System<'a, S> {
        &mut self.work.system
    }

    #[inline(always)]
    fn tuning(&self) -> Tuning {
        self.tuning_of(self.work.method)
    }

    #[inline(always)]
    fn longest_step(&self) -> Option<f64> {
        self.stabiliser
            .as_ref()
            .filter(|_| M::IS_CHOSEN)
            .map(|stabiliser| stabiliser.longest_step(&self.work.system))
    }

    fn state(&mut self, out: &mut S) {
        copy(out, &self.work.u);
    }

    fn set_state(&mut self, _t: f64, u: &S) {
        self.work.invariants = Default::default();
        copy(&mut self.work.u, u);
    }

    #[inline]
    fn restart(&mut self, t: f64, _h: f64, _reach: f64, u: &S, slope: &S) -> Result<(), Error> {
        let plan = self.work.method.plan();
        self.work.make_slopes(if self.richardson.is_some() { plan.slopes } else { plan.step_slopes });
        self.work.restart(u, slope);
        self.stabiliser.iter_mut().for_each(|stabiliser| stabiliser.restart());
        self.wariness.restart();
        if M::MAY_BE_IMPLICIT && !self.work.method.plan().tableau.explicit {
            self.work.invariants.begin(&self.work.system, t, u);
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn attempt(&mut self, simd: impl Simd, t: f64, h: f64, adaptive: bool) -> Result<f64, Error> {
        self.attempt_with(self.work.method, simd, (t, h), adaptive)
    }

    #[inline(always)]
    fn outcome(&mut self) -> (&System<'a, S>, &S) {
        (&self.work.system, &self.work.next)
    }

    #[inline]
    fn build_interpolant(&mut self, t: f64, h: f64) -> Result<f64, Error> {
        let richardson = self.richardson.as_deref().filter(|_| M::MAY_BE_IMPRECISE);
        let error = match &self.stabiliser {
            Some(stabiliser) if M::IS_CHOSEN => {
                self.interpolant.fit_cubic(&mut self.work, (t, h), stabiliser.reach(h))?
            }
            _ => self.interpolant.fit(&mut self.work, richardson, t, h)?,
        };
        Ok(if self.work.may_miss_jumps() { self.wariness.distrust * error } else { error })
    }

    #[inline]
    fn interpolate(&mut self, theta: f64, out: &mut S) {
        match theta {
            1.0 => copy(out, &self.work.next),
            _ => super::polynomial::evaluate(&self.interpolant.rows, &self.work.u, theta, out),
        }
    }

    fn cut(&mut self, _step: Step, u: &S) {
        copy(&mut self.work.next, u);
    }

    #[inline]
    fn records_every_step(&self) -> bool {
        matches!(self.work.system.task.save(), Save::Steps | Save::StepEnds) && !self.recording.marks
    }

    #[inline]
    fn needs_interpolants(&self) -> bool {
        matches!(self.work.system.task.save(), Save::Steps) || self.work.may_miss_jumps()
    }

    #[inline]
    fn stored_bytes(&self) -> usize {
        self.recording.bytes()
    }

    fn nodes(&self) -> Vec<f64> {
        if self.work.method.is_stabilised() {
            return Stabiliser::NODES.to_vec();
        }
        let nodes = self.work.method.plan().tableau.c.iter().copied().chain([1.0]);
        let halves =
            nodes.clone().flat_map(|c| [0.5 * c, 0.5 + 0.5 * c]).filter(|_| self.richardson.is_some());
        nodes.chain(halves).chain(DEFECT_NODES).collect()
    }

    #[inline]
    fn record(&mut self, step: Step, saves: &[f64]) {
        self.recording.record(step, saves, &self.work.u, &self.interpolant.rows);
    }

    #[inline(always)]
    fn mark(&mut self, t: f64) {
        if M::FAMILY.is_none() && self.recording.marks {
            self.recording.mark(t, &self.work.u);
        }
    }

    #[inline(always)]
    fn commit(&mut self) {
        self.work.commit(self.work.method);
    }

    #[inline]
    fn finish(&mut self, t: f64, saves: &[f64], events: Vec<Event<S>>) -> Solution<S> {
        self.recording.finish(t, saves, self.work.u.clone(), events, self.work.system.stats)
    }
}
