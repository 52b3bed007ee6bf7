//! One step of any family, taken again if need be, and then transposed.

use super::Part;
use super::butcher::Transposed;
use super::explicit::Seeds;
use crate::linear::Coupling;
use crate::number::simd::{Portable, Simd, dispatch};
use crate::number::slices;
use crate::problem::{Error, RightSide, State, System, copy, stage_time, zeros_like};
use crate::rk::declared::Family;
use crate::rk::formula::{Formula, is};
use crate::rk::plan::Plan;
use crate::rk::step::Workspace;

/// Products of vectors with the field's derivatives.
pub trait Product<S> {
    fn params(&self) -> usize;

    /// Refuses a product that is seen to be wrong at the start of the problem.
    fn check(&self, _t: f64, _u: &S) -> Result<(), Error> {
        Ok(())
    }

    /// Sets `by_u` to `w^T df/du`, and adds `w^T df/dp` to `by_params`.
    fn pull(&mut self, part: Part, at: (f64, &S), w: &S, sums: (&mut S, &mut [f64])) -> Result<(), Error>;

    /// The same for the field's rate of change, where the time and then the state have these `rates`. Those are at
    /// most the changes over a step.
    fn pull_rate(
        &mut self,
        at: (f64, &S),
        rates: &[f64],
        w: &S,
        sums: (&mut S, &mut [f64]),
    ) -> Result<(), Error>;
}

impl<S, P: Product<S> + ?Sized> Product<S> for &mut P {
    fn params(&self) -> usize {
        (**self).params()
    }
    fn check(&self, t: f64, u: &S) -> Result<(), Error> {
        (**self).check(t, u)
    }
    fn pull(&mut self, part: Part, at: (f64, &S), w: &S, sums: (&mut S, &mut [f64])) -> Result<(), Error> {
        (**self).pull(part, at, w, sums)
    }
    fn pull_rate(
        &mut self,
        at: (f64, &S),
        rates: &[f64],
        w: &S,
        sums: (&mut S, &mut [f64]),
    ) -> Result<(), Error> {
        (**self).pull_rate(at, rates, w, sums)
    }
}

/// The times of a step.
#[derive(Clone, Copy, Default)]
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
    pub(super) fn stage_time(&self, c: f64) -> f64 {
        stage_time(self.window, self.t, c, self.h())
    }
}

/// The number of a step's first slopes that its way back reads.
#[inline(always)]
pub fn kept_slopes(plan: &Plan) -> usize {
    match plan.tableau.family {
        Family::Imex => 2 * plan.stages,
        Family::Splitting => 0,
        _ => plan.stages - usize::from(plan.tableau.explicit),
    }
}

#[inline(always)]
pub fn add_multiple<S: State<Scalar = f64>>(out: &mut S, factor: f64, x: &S) {
    slices::add_scaled(Portable, out.components_mut(), factor, x.components());
}

#[inline(always)]
pub(super) fn set_multiple<S: State<Scalar = f64>>(out: &mut S, factor: f64, x: &S) {
    out.components_mut().iter_mut().zip(x.components()).for_each(|(out, x)| *out = factor * x);
}

pub struct StepBack<'a, M, F: ?Sized, S: State, P> {
    pub(super) work: Workspace<'a, M, F, S>,
    pub product: P,
    pub(super) interval: Interval,
    /// Each stage's argument, and the cotangent of that.
    pub(super) arguments: Vec<S>,
    pub(super) mu: Vec<S>,
    /// The vector that the next product is taken with.
    pub(super) w: S,
    pub(super) seeds: Seeds<S>,
    pub(super) implicit: Transposed<S>,
}

impl<'a, M: Formula, F: RightSide<S> + ?Sized, S: State<Scalar = f64>, P: Product<S>>
    StepBack<'a, M, F, S, P>
{
    /// Its iterations go on to rounding, unless it `may_err` by a share of the tolerance.
    pub fn new(
        method: M,
        field: &'a F,
        mut system: System<'a, S>,
        product: P,
        may_err: bool,
    ) -> Result<Self, Error> {
        let (plan, zeros) = (method.plan(), zeros_like(system.task.start));
        let implicit = Transposed::new(plan, &system, product.params(), may_err);
        // A step that is taken again has no shorter one to fall back on.
        system.adaptive = false;
        let mut work = Workspace::new(method, field, system, Coupling::Whole)?;
        work.make_slopes(plan.step_slopes.max(plan.start + 1));
        let [arguments, mu] = std::array::from_fn(|_| vec![zeros.clone(); plan.stages]);
        let (seeds, interval) = (Seeds::new(method), Interval::default());
        Ok(Self { work, product, interval, arguments, mu, w: zeros, seeds, implicit })
    }

    #[inline(always)]
    pub fn plan(&self) -> &Plan<'_> {
        self.work.method.plan()
    }

    #[inline(always)]
    pub fn system(&mut self) -> &mut System<'a, S> {
        &mut self.work.system
    }

    /// Takes the step from `u`.
    #[inline(never)]
    pub fn take(&mut self, interval: Interval, u: &S) -> Result<&S, Error> {
        let Self { work, w: start, mu, .. } = self;
        work.system.window = interval.window;
        copy(start, u);
        if M::MAY_BE_IMPLICIT {
            work.system.starting_slope(interval.t, start, &mut mu[0])?;
            self.implicit.forget();
        } else {
            work.system.eval(interval.t, start, &mut mu[0])?;
        }
        work.restart(start, &mu[0]);
        work.take_again(interval.t, interval.h())?;
        Ok(&work.next)
    }

    /// Takes up the step from `u`, whose slopes are `known` unless that is empty.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn enter(&mut self, simd: impl Simd, interval: Interval, u: &S, known: &[f64]) -> Result<(), Error> {
        if known.is_empty() && kept_slopes(self.plan()) > 0 {
            self.take(interval, u)?;
        } else {
            copy(&mut self.work.u, u);
            for (slope, known) in self.work.k.iter_mut().zip(known.chunks_exact(u.components().len())) {
                slope.components_mut().copy_from_slice(known);
            }
        }
        (self.interval, self.work.system.window) = (interval, interval.window);
        if self.is_explicit() {
            self.find_arguments(simd);
        }
        Ok(())
    }

    /// Whether the method is an explicit Butcher tableau.
    #[inline(always)]
    pub fn is_explicit(&self) -> bool {
        self.plan().tableau.explicit && self.plan().tableau.family.is_butcher()
    }

    /// Turns `lambda` from the cotangent of the result into that of the start, and adds to `by_params`. Returns false,
    /// with both spoilt, if the step is too long for an iteration to converge.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn pull(&mut self, lambda: &mut S, by_params: &mut [f64]) -> Result<bool, Error> {
        if self.is_explicit() {
            self.pull_explicit(lambda, by_params)?;
        } else if is!(M, self.plan(), Rosenbrock) {
            self.pull_rosenbrock(lambda, by_params)?;
        } else if is!(M, self.plan(), Nystrom | Splitting) {
            self.pull_second_order(lambda, by_params)?;
        } else if M::MAY_BE_IMPLICIT {
            return self.pull_implicit(lambda, by_params);
        }
        Ok(true)
    }
}

impl<M: Formula, F: RightSide<S> + ?Sized, S: State> Workspace<'_, M, F, S> {
    /// A step that is known to be possible.
    #[inline(never)]
    pub(super) fn take_again(&mut self, t: f64, h: f64) -> Result<(), Error> {
        if dispatch!(self.system.cpu, self, |simd, work| work.step(work.method, simd, t, h))? {
            return Ok(());
        }
        Err(super::refinement::diverged(h))
    }
}
