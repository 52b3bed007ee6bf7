//! One step of a Runge-Kutta method, and its embedded error estimate.

use super::explicit::{StageKernel, SumKernel};
use super::families::second_order::Parts;
use super::formula::{Formula, is};
use super::fused::Fused;
use super::implicit::{BETWEEN_LOOKS, Invariants, Newton, no_mass_matrix};
use super::plan::{LOOSEST_RTOL, joined_error};
use super::wariness::LOOSEST_RTOL_AT_KINKS;
use crate::linear::Coupling;
use crate::number::simd::Simd;
use crate::number::slices::add_scaled;
use crate::problem::{
    Error, RightSide, State, System, copy, dimension, is_inlined, is_small, keep_apart, take, zeros_like,
};

pub struct Workspace<'a, M, F: ?Sized, S: State> {
    pub method: M,
    /// The system's field, by a type that may be inlined.
    pub(super) field: &'a F,
    pub system: System<'a, S>,
    pub u: S,
    /// The result of the attempted step.
    pub next: S,
    /// A stage's argument, and then the error estimate.
    pub(super) argument: S,
    /// If the method has a second estimate.
    pub(super) second_error: Option<S>,
    /// The slopes, as the plan lays them out. Each is made when it is first needed, since fresh memory can cost a
    /// wide system as much as its steps.
    pub k: Vec<S>,
    has_start_slope: bool,
    pub(super) has_end_slope: bool,
    /// The number of steps at which to check next what the family assumes of the field.
    pub(super) next_check: usize,
    pub newton: Option<Box<Newton<S>>>,
    pub(super) invariants: Invariants,
    /// It takes the whole step, and forms the error estimates too.
    fused: Option<Fused<'a, S>>,
    /// Whether it took the attempted step.
    pub(super) was_fused: bool,
}

/// A declared method on a small array is the fast path, which must not pay for the question.
const fn may_fuse<M: Formula, S: State>() -> bool {
    cfg!(feature = "jit") && (M::FAMILY.is_none() || !is_inlined::<S>())
}

/// The functions of a step take the method again, so that one that was chosen at run time can be known by its type.
impl<'a, M: Formula, F: RightSide<S> + ?Sized, S: State> Workspace<'a, M, F, S> {
    #[inline]
    pub fn new(
        method: M,
        field: &'a F,
        mut system: System<'a, S>,
        coupling: Coupling,
    ) -> Result<Self, Error> {
        let (plan, start) = (method.plan(), system.task.start);
        system.tolerance.cap(if system.may_kink() { LOOSEST_RTOL_AT_KINKS } else { LOOSEST_RTOL });
        let (newton, fused) = Self::equipment(method, &mut system, coupling)?;
        let zeros = zeros_like(start);
        Ok(Self {
            fused,
            was_fused: false,
            method,
            field,
            system,
            u: start.clone(),
            next: zeros.clone(),
            second_error: plan.second_estimate.then(|| zeros.clone()),
            argument: zeros,
            k: Vec::with_capacity(plan.slopes),
            has_start_slope: false,
            has_end_slope: false,
            next_check: 0,
            invariants: Invariants::default(),
            newton,
        })
    }

    #[inline(always)]
    #[allow(clippy::type_complexity, reason = "they are two of its fields")]
    fn equipment(
        method: M,
        system: &mut System<'a, S>,
        coupling: Coupling,
    ) -> Result<(Option<Box<Newton<S>>>, Option<Fused<'a, S>>), Error> {
        let plan = method.plan();
        let newton = if M::MAY_BE_IMPLICIT && !plan.tableau.explicit {
            Some(Newton::new(plan, system, coupling)?)
        } else if system.task.options.mass.is_some() {
            return Err(no_mass_matrix(if method.is_stabilised() {
                "Stabilised"
            } else {
                plan.tableau.name
            }));
        } else {
            None
        };
        system.relies_on_jacobian =
            is!(M, plan, Rosenbrock) && plan.tableau.inexact_jacobian_order != Some(plan.tableau.order);
        Ok((
            newton,
            if const { may_fuse::<M, S>() } && !method.is_stabilised() {
                Fused::new(plan, system)
            } else {
                None
            },
        ))
    }

    /// A restart must follow. After an error it is as it was.
    pub fn change_method(&mut self, method: M) -> Result<(), Error> {
        (self.newton, self.fused) = Self::equipment(method, &mut self.system, Coupling::Whole)?;
        self.second_error = method.plan().second_estimate.then(|| self.u.clone());
        (self.method, self.was_fused, self.has_end_slope) = (method, false, false);
        Ok(())
    }

    #[inline]
    pub fn is_fused(&self) -> bool {
        self.fused.is_some()
    }

    #[inline]
    pub fn make_slopes(&mut self, count: usize) {
        while self.k.len() < count {
            self.k.push(self.u.clone());
        }
    }

    #[inline]
    pub fn start_from(&mut self, u: &S, slope: &S) {
        copy(&mut self.u, u);
        copy(&mut self.k[self.method.plan().start], slope);
        self.has_start_slope = true;
    }

    /// Starts from `u` and its derivative, and forgets all else.
    #[inline]
    pub fn restart(&mut self, u: &S, slope: &S) {
        self.start_from(u, slope);
        self.next_check = 0;
        // A Rosenbrock method needs the field, which with a mass matrix is not the derivative.
        self.has_start_slope =
            !(is!(M, self.method.plan(), Rosenbrock) && self.system.task.options.mass.is_some());
        if let Some(newton) = &mut self.newton {
            newton.forget();
        }
    }

    /// The slope at the current time `t`.
    pub fn start_slope(&mut self, t: f64) -> Result<&S, Error> {
        let slope = &mut self.k[self.method.plan().start];
        if !std::mem::replace(&mut self.has_start_slope, true) {
            self.system.eval(t, &self.u, slope)?;
        }
        Ok(slope)
    }

    /// Evaluates the field at the result of the attempted step, which ends at `t`.
    pub fn find_end_slope(&mut self, t: f64) -> Result<(), Error> {
        let end = self.method.plan().end;
        self.make_slopes(end + 1);
        self.has_end_slope = true;
        self.system.eval(t, &self.next, &mut self.k[end])
    }

    /// The kernel for stages that use the first `slopes` slopes.
    #[inline(always)]
    pub(super) fn kernel<I: Simd>(
        &mut self,
        simd: I,
        (t, h): (f64, f64),
        slopes: usize,
    ) -> StageKernel<'_, 'a, F, S, I> {
        let Self { field, system, u, next, argument, k, .. } = self;
        StageKernel { simd, field, system, t, h, u, k: &mut k[..slopes], argument, next, result: None }
    }

    /// The same for a whole step of an implicit method.
    #[inline(always)]
    pub(super) fn newton_and_kernel<I: Simd>(
        &mut self,
        method: impl Formula,
        simd: I,
        (t, h): (f64, f64),
    ) -> (&mut Newton<S>, StageKernel<'_, 'a, F, S, I>) {
        let Self { field, system, u, next, argument, k, newton, .. } = self;
        let k = &mut k[..method.plan().step_slopes];
        let newton = newton.as_mut().expect("an implicit method has it");
        (newton, StageKernel { simd, field, system, t, h, u, k, argument, next, result: None })
    }

    /// As [`start_slope`](Self::start_slope), with the field inlined.
    #[inline(always)]
    pub(super) fn keep_start_slope(&mut self, method: impl Formula, t: f64) -> Result<(), Error> {
        let Self { field, system, u, k, .. } = self;
        let (kept, known) = (&mut k[method.plan().start], std::mem::replace(&mut self.has_start_slope, true));
        if const { is_small::<S>() } {
            // Through a local, so that the first stage does not wait for memory where the two paths meet.
            let mut slope = kept.clone();
            if !known {
                system.eval_with(*field, system.inside(t), u, &mut slope)?;
            }
            take(kept, &mut slope);
        } else if !known {
            system.eval_with(*field, system.inside(t), u, kept)?;
        }
        Ok(())
    }

    /// One step of the method from `u` to `next`. Returns false if Newton's iteration failed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn step<K: Formula>(&mut self, method: K, simd: impl Simd, t: f64, h: f64) -> Result<bool, Error> {
        if const { may_fuse::<K, S>() } && self.fused_step(method, t, h) {
            return Ok(true);
        }
        if const { matches!(K::FAMILY, Some(family) if !family.is_butcher()) }
            || is!(K, method.plan(), Imex | Rosenbrock | Nystrom | Splitting)
        {
            return self.family_step(method, simd, t, h);
        }
        if !method.plan().ends_on_slope {
            self.keep_start_slope(method, t)?;
        }
        self.has_end_slope = false;
        let Self { field, system, u, next, argument, .. } = self;
        let (plan, field) = (method.plan(), *field);
        let (tableau, k) = (plan.tableau, &mut self.k[..plan.step_slopes]);
        let ends_on_a_stage = tableau.explicit && tableau.fsal;
        let result = ends_on_a_stage.then_some(plan.stages - 1);
        let kernel = &mut StageKernel { simd, field, system, t, h, u, k, argument, next, result };
        if tableau.explicit {
            method.stages(kernel)?;
        } else if K::MAY_BE_IMPLICIT
            && let Some(newton) = &mut self.newton
            && !newton.solve(&method, kernel)?
        {
            return Ok(false);
        }
        if !ends_on_a_stage {
            method.solution(&mut SumKernel {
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

    /// Returns whether machine code has taken the step.
    #[inline(always)]
    fn fused_step<K: Formula>(&mut self, method: K, t: f64, h: f64) -> bool {
        let Self { system, u, next, argument, fused: Some(fused), .. } = self else { return false };
        let plan = method.plan();
        let sums = [Some(next), plan.embedded.then_some(argument), self.second_error.as_mut()];
        self.was_fused = fused.step((plan, system), (t, h), u, &mut self.k[..plan.step_slopes], sums);
        system.stats.evaluations += usize::from(!std::mem::replace(&mut self.has_start_slope, true));
        if is!(K, plan, Rosenbrock) {
            (system.stats.jacobians, system.stats.factorisations) =
                (system.stats.jacobians + 1, system.stats.factorisations + 1);
        }
        self.has_end_slope = false;
        self.was_fused
    }

    /// Leaves the factors of the attempted step in `newton`. Machine code keeps none.
    #[inline]
    pub fn make_factors(&mut self, t: f64, h: f64) -> Result<(), Error> {
        if const { may_fuse::<M, S>() }
            && let Some(newton) = &mut self.newton
            && std::mem::take(&mut self.was_fused)
        {
            newton.catch_up(&mut self.system, (t, h), &self.u, self.method.plan().tableau.a[0][0])?;
        }
        Ok(())
    }

    /// The mean square of the attempted step's error over the tolerance.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn embedded_error<K: Formula>(&mut self, method: K, simd: impl Simd, h: f64) -> f64 {
        let plan = method.plan();
        let k = &self.k[..plan.step_slopes];
        let second = match &mut self.second_error {
            Some(second) if plan.second_estimate => second.components_mut(),
            _ if plan.second_estimate => unreachable!("it was made with the workspace"),
            _ => &mut [],
        };
        if is!(K, plan, Nystrom) {
            method.errors(&mut Parts { simd, h, bases: [None; 2], k, out: &mut self.argument });
        } else if !(const { may_fuse::<K, S>() } && self.was_fused) {
            let rows = [self.argument.components_mut(), &mut *second];
            method.errors(&mut SumKernel { simd, h, base: None, k, rows });
        }
        let (u, next, error) = (self.u.components(), self.next.components(), self.argument.components_mut());
        let Some(estimate) = &plan.tableau.estimate else { return 0.0 };
        if estimate.start_weight != 0.0 {
            add_scaled(simd, error, h * estimate.start_weight, k[plan.start].components());
        }
        let mut slack = 1.0;
        if K::MAY_BE_IMPLICIT
            && !is!(K, plan, Rosenbrock)
            && let Some(newton) = &mut self.newton
        {
            // The embedded solution is not stable where the method is, so stiff components would swamp it.
            // Under an explicit part their error is real.
            if plan.tableau.stiffly_accurate
                && !(is!(K, plan, Imex) && self.system.task.field.parts().is_some())
            {
                newton.damp(simd, &method, &mut self.system, error);
            }
            slack = newton.slack();
        }
        let tolerance = &self.system.tolerance;
        let first = tolerance.mean_square(simd, error, u, next);
        if plan.second_estimate {
            return joined_error(first, tolerance.mean_square(simd, second, u, next));
        }
        first / (slack * slack)
    }

    /// Mends the result of an implicit step to `t` that will be accepted, if it has drifted from an invariant.
    #[inline(always)]
    pub fn restore_invariants<K: Formula>(&mut self, t: f64) {
        if K::MAY_BE_IMPLICIT
            && self.newton.is_some()
            && self.system.stats.steps.is_multiple_of(BETWEEN_LOOKS)
            && self.invariants.restore(&mut self.system, t, &mut self.next)
        {
            self.has_end_slope = false;
        }
    }

    /// Writes the rows of the method's own interpolant for the attempted step.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn dense_rows(
        &mut self,
        simd: impl Simd,
        (t, h): (f64, f64),
        rows: &mut [S::Scalar],
    ) -> Result<(), Error> {
        let method = self.method;
        let (plan, tableau) = (method.plan(), method.plan().tableau);
        method.dense_stages(&mut self.kernel(simd, (t, h), plan.output_slopes))?;
        let (k, d) = (&mut self.k[..plan.output_slopes], dimension(&self.u));
        method.dense(&mut SumKernel { simd, h, base: None, k, rows: (rows, d) });
        if tableau.explicit
            && tableau.steps.dense_starts_at_end
            && !tableau.stiffly_accurate
            && !std::mem::replace(&mut self.has_end_slope, true)
        {
            let (earlier, end) = k.split_at_mut(plan.end);
            copy(&mut end[0], &earlier[plan.stages]);
        }
        Ok(())
    }

    /// Moves to the end of the attempted step.
    #[inline(always)]
    pub fn commit(&mut self, method: impl Formula) {
        let plan = method.plan();
        take(&mut self.u, &mut self.next);
        self.has_start_slope = plan.ends_on_slope || self.has_end_slope;
        if self.has_start_slope {
            let [start, end] =
                self.k.get_disjoint_mut([plan.start, plan.end]).expect("the ends have distinct slopes");
            take(start, end);
        }
    }
}
