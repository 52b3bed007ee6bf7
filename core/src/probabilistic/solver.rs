//! The filters, as users name them.

use super::check::{Companion, check};
use super::filter::{Factored, Filter, Observer, Plain, Recipe, Shared, UsualStep, in_lanes};
use super::layout::{Form, Layout};
use super::posterior::{SmallSmoother, smooth};
use super::prior::wiener::MAX_ORDER;
use super::reference::Reference;
use super::replay::{FirstPass, refuse_thresholds};
use super::settings::{Settings, Smoothing, may_blend};
use super::{Calibration, Posterior, Prior, Wide};
use crate::linear::Coupling;
use crate::problem::{
    Error, ErrorKind, Failure, Options, RightSide, Save, State, Task, compiled_once, is_small,
};
use crate::rk;
use crate::rk::catalog::{Radau5, Tsit5};
use crate::rk::declared::Method;
use crate::stepping::{Outlook, Solved, Solver, Steps, Stepwise, SymbolicScheme, TimeLoop};
use std::marker::PhantomData;

/// A Kalman-filter solver of order `Q`, from 1 to 11. Name it as [`Ek0`] or [`Ek1`].
///
/// The Runge-Kutta method `M` starts the filter and checks its error bars. It takes as many steps as
/// those jobs need, so a poor choice costs time and not accuracy.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct OdeFilter<const Q: usize, M, const JACOBIAN: bool> {
    pub(super) settings: Settings,
    method: PhantomData<M>,
}

/// The explicit filter, which takes the field to be constant within a step. A step costs O(d). Orders 3 to
/// 5 are the most useful: above them its region of stability is so small that it needs more steps.
///
/// ```
/// use kutta::prelude::*;
///
/// let logistic = field!(|_t, u, du| du[0] = u[0] * (1.0 - u[0]));
/// let posterior = Problem::new(logistic, [0.1], (0.0, 5.0)).solve(Ek0::<4>::new())?;
/// let (found, exact) = (posterior.at(2.5)?, 1.0 / (1.0 + 9.0 * f64::exp(-2.5)));
/// assert!((found.mean()[0] - exact).abs() < 3.0 * found.std()[0]);
/// # Ok::<(), kutta::Error>(())
/// ```
pub type Ek0<const Q: usize, M = Tsit5> = OdeFilter<Q, M, false>;

/// The semi-implicit filter, which linearises with the Jacobian and suits stiff problems. A step costs
/// O(d^3 Q^3) on a small system. On a large one it costs three linear solves, which may be sparse, and an order above 5 is
/// taken as 5.
///
/// ```
/// use kutta::prelude::*;
///
/// let stiff = field!(|t, u, du| du[0] = -1e6 * (u[0] - t.cos()) - t.sin());
/// let posterior = Problem::new(stiff, [1.0], (0.0, 1.0)).solve(Ek1::<5>::new())?;
/// assert!((posterior.end().mean()[0] - f64::cos(1.0)).abs() < 1e-6);
/// # Ok::<(), kutta::Error>(())
/// ```
pub type Ek1<const Q: usize, M = Radau5> = OdeFilter<Q, M, true>;

macro_rules! constructors {
    ($($alias:ident),*) => {$(
        impl<const Q: usize> $alias<Q> {
            /// Starts from Taylor coefficients where the field has finite ones, and otherwise from the
            /// default method's steps.
            pub fn new() -> Self {
                Self::starting(true)
            }

            /// Uses `method`, and always starts from its steps.
            pub fn with_method<M: Method>(_method: M) -> $alias<Q, M> {
                OdeFilter::starting(false)
            }
        }

        impl<const Q: usize> Default for $alias<Q> {
            fn default() -> Self {
                Self::new()
            }
        }
    )*};
}

constructors!(Ek0, Ek1);

impl<const Q: usize, M: Method, const JACOBIAN: bool> OdeFilter<Q, M, JACOBIAN> {
    fn starting(taylor: bool) -> Self {
        const { assert!(Q >= 1 && Q <= MAX_ORDER, "the order of a filter is from 1 to 11") };
        let (calibration, prior) = (Calibration::Checked, Prior::Wiener);
        let settings = Settings {
            order: Q,
            jacobian: JACOBIAN,
            diagonal: false,
            blended: JACOBIAN,
            smoothing: Smoothing::Everything,
            taylor,
            calibration,
            prior,
        };
        Self { settings, method: PhantomData }
    }

    /// Whether every time is conditioned on the whole solve, as by default, or only on the steps up to it.
    /// Samples and likelihoods need smoothing.
    pub fn smooth(mut self, smooth: bool) -> Self {
        self.settings.smoothing = if smooth { Smoothing::Everything } else { Smoothing::Nothing };
        self
    }

    /// How the size of the error bars is set.
    pub fn calibration(mut self, calibration: Calibration) -> Self {
        self.settings.calibration = calibration;
        self
    }

    /// The prior. The default is the integrated Wiener process.
    pub fn prior(mut self, prior: Prior) -> Self {
        self.settings.prior = prior;
        self
    }

    /// Gives each component its own covariance and diffusion. EK1 then uses only the Jacobian's diagonal,
    /// so its steps cost O(d), and it is stable where the stiffness lies on that diagonal.
    pub fn diagonal(mut self) -> Self {
        self.settings.diagonal = true;
        self
    }

    /// Keeps EK1's covariance dense on a large system too. A step then costs O(d^3 Q^3), but is stable on every decaying
    /// mode, and the covariance is the textbook's.
    pub fn dense(mut self) -> Self {
        self.settings.blended = false;
        self
    }
}

fn factored<'a, S: State>(
    task: Task<'a, S>,
    recipe: &Recipe<'a, S>,
    observer: Option<&'a mut dyn Observer<S>>,
) -> Result<Filter<'a, Factored<'a, S>, S>, Error> {
    // An observer conditions single components.
    let settings = Settings { blended: recipe.settings.blended && observer.is_none(), ..recipe.settings }
        .fitted_to(task);
    let form = settings.form(task.field.invariants());
    let settings =
        settings.sparing(task.save(), settings.blended || (form == Form::Dense && observer.is_none()));
    let shared = Shared::new(task, settings, observer.as_ref().map_or(form, |observer| observer.form(form)))?;
    let belief = Factored::new(&shared, recipe.usual_step, observer)?;
    Ok(Filter::new(shared, belief, recipe))
}

#[inline]
fn plain<'a, const Q: usize, F: RightSide<S> + ?Sized, S: State>(
    field: &'a F,
    task: Task<'a, S>,
    recipe: &Recipe<'a, S>,
) -> Result<Filter<'a, Plain<'a, Q, F, S>, S>, Error> {
    let shared = Shared::new(task, recipe.settings.sparing(task.save(), true), Form::Isotropic)?;
    let belief = Plain::new(field, &shared);
    Ok(Filter::new(shared, belief, recipe))
}

compiled_once! {
    /// An unchecked pass with the covariance in factors.
    pub(super) fn pass_in_factors<S>(
        task: Task<S>,
        recipe: &Recipe<S>,
        observer: Option<&mut dyn Observer<S>>,
    ) -> Solved<Posterior<S>> {
        TimeLoop::new(factored(task, recipe, observer.map(|observer| observer as _))?).solve()
    }
}

compiled_once! {
    /// Checks the error bars of a solve, or of as much as a failed one reached.
    pub(super) fn checked<S>(recipe: &Recipe<S>, task: Task<S>, outcome: Solved<Posterior<S>>) -> Solved<Posterior<S>> {
        let (mut posterior, failure) = match outcome.map_err(Failure::into_parts) {
            Ok(posterior) => (posterior, None),
            Err((error, Some(partial))) => (partial, Some(error)),
            Err((error, None)) => return Err(error.into()),
        };
        let settings = Settings { smoothing: Smoothing::Nothing, ..recipe.settings };
        let again = |task: Task<S>| pass_in_factors(task, &Recipe { settings, ..*recipe }, None);
        // A method that the user has named is the one to check with.
        let checks_itself = const { may_blend::<S>() } && posterior.chain.settings.blended && settings.taylor && task.options.adaptive();
        let companion = if checks_itself { Companion::Filter(&again) } else { Companion::Method };
        let failure = failure.map(|error| match error.kind() {
            ErrorKind::StepLimit if posterior.chain.settings.blended => {
                error.within("Ek1 is blended on so large a system, and needs `.dense()` or order 2 if stiff modes oscillate")
            }
            _ => error,
        });
        let checked = check((recipe.reference, companion), task, &mut posterior);
        match failure.or(checked.err()) {
            None => Ok(posterior),
            Some(error) => Err(Failure::new(error, posterior)),
        }
    }
}

impl<const Q: usize, M: Method, const JACOBIAN: bool> OdeFilter<Q, M, JACOBIAN> {
    #[inline]
    pub(super) fn recipe<'a, S: State>(&self, mut reference: Reference<'a, S>) -> Recipe<'a, S> {
        if self.settings.diagonal {
            reference.coupling = Coupling::Diagonal;
        }
        let small_smoother: Option<SmallSmoother<Wide<S>>> = if const { is_small::<S>() } {
            Some(|chain| smooth(chain, Layout::small::<Q, JACOBIAN, S>))
        } else {
            None
        };
        Recipe {
            settings: self.settings,
            reference,
            usual_step: UsualStep::of::<Q, JACOBIAN>(),
            small_smoother,
        }
    }

    /// A pass without the check.
    #[inline]
    fn pass<F: RightSide<S> + ?Sized, S: State>(
        field: &F,
        task: Task<S>,
        recipe: &Recipe<S>,
    ) -> Solved<Posterior<S>> {
        if const { !JACOBIAN && Plain::<Q, F, S>::HAS_ORDER }
            && Plain::<Q, F, S>::suits(&recipe.settings, task)
        {
            return TimeLoop::new(plain::<Q, F, S>(field, task, recipe)?).solve();
        }
        pass_in_factors(task, recipe, None)
    }

    fn solve_on<F: RightSide<S> + ?Sized, S: State>(&self, field: &F, task: Task<S>) -> Solved<Posterior<S>> {
        let solve = |task: Task<S>, purpose| rk::solve::<M, F, S>(field, task, purpose);
        let recipe = self.recipe(Reference::inlined::<M>(&solve));
        let outcome = Self::pass(field, task, &recipe);
        if self.settings.calibration == Calibration::Checked {
            checked(&recipe, task, outcome)
        } else {
            outcome
        }
    }

    /// An unchecked pass that keeps every step, the options that repeat its grid, and its process noises.
    pub(super) fn first_pass<S: State>(&self, task: Task<S>, job: &str) -> Result<FirstPass<S>, Error> {
        if task.events.count() > 0 {
            return Err(Error::unsupported(format!(
                "{job} passes over the span several times, so it cannot take events"
            )));
        }
        let options = Options { save: Save::Steps, ..task.options.clone() };
        let (task, recipe) =
            (Task { options: &options, ..task }, self.smooth(false).dense().recipe(Reference::of::<M>()));
        let posterior = Self::pass(task.field, task, &recipe)?;
        refuse_thresholds(job, posterior.stats)?;
        Ok(FirstPass::new(posterior, task.options))
    }
}

impl<const Q: usize, M: Method, const JACOBIAN: bool, S: State> Solver<S> for OdeFilter<Q, M, JACOBIAN> {
    type Output = Posterior<S>;

    fn solve(&self, task: Task<S>) -> Solved<Posterior<S>> {
        self.solve_on(task.field, task)
    }

    fn solve_inlined<F: RightSide<S>>(&self, field: &F, task: Task<S>) -> Solved<Posterior<S>> {
        self.solve_on(field, task)
    }

    fn in_lanes(&self, outlook: Outlook<'_>) -> Option<Box<dyn SymbolicScheme + '_>> {
        in_lanes(&self.settings, M::TABLEAU, outlook.options)
    }
}

impl<const Q: usize, M: Method, const JACOBIAN: bool, S: State> Stepwise<S> for OdeFilter<Q, M, JACOBIAN> {
    fn steps<'a, F: RightSide<S> + ?Sized>(self, field: &'a F, task: Task<'a, S>) -> Steps<'a, S> {
        let recipe = self.recipe(Reference::of::<M>());
        if const { !JACOBIAN && Plain::<Q, F, S>::HAS_ORDER }
            && Plain::<Q, F, S>::suits(&recipe.settings, task)
        {
            return TimeLoop::steps(plain::<Q, F, S>(field, task, &recipe));
        }
        TimeLoop::steps(factored(task, &recipe, None))
    }
}
