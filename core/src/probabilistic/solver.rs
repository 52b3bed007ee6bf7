//! The filters, as users name them.

use super::check::check;
use super::filter::Filter;
use super::settings::Settings;
use super::{Calibration, Posterior, Prior};
use crate::problem::{Error, Failure, Field, State, Task};
use crate::rk::catalog::{Radau5, Tsit5};
use crate::rk::declared::Method;
use crate::stepping::{Scheme, Solver, Stepwise, TimeLoop};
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
/// O(d^3 Q^3), or O(d) in the [`diagonal`](OdeFilter::diagonal) form.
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
        let (calibration, prior) = (Calibration::Checked, Prior::Wiener);
        let settings =
            Settings { jacobian: JACOBIAN, diagonal: false, smooth: true, taylor, calibration, prior };
        Self { settings, method: PhantomData }
    }

    /// Whether every time is conditioned on the whole solve, as by default, or only on the steps up to it.
    /// Samples and likelihoods need smoothing.
    pub fn smooth(mut self, smooth: bool) -> Self {
        self.settings.smooth = smooth;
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
}

/// Checks the error bars of a solve, or of as much as a failed one reached.
#[inline]
pub(super) fn calibrate<M: Method, F: Field<S>, S: State>(
    task: Task<F, S>,
    calibration: Calibration,
    outcome: Result<Posterior<S>, Failure<Posterior<S>>>,
) -> Result<Posterior<S>, Failure<Posterior<S>>> {
    if calibration != Calibration::Checked {
        return outcome;
    }
    let (mut posterior, failure) = match outcome.map_err(Failure::into_parts) {
        Ok(posterior) => (posterior, None),
        Err((error, Some(partial))) => (partial, Some(error)),
        Err((error, None)) => return Err(error.into()),
    };
    let checked = check::<M, F, S>(task, &mut posterior);
    match failure.or(checked.err()) {
        None => Ok(posterior),
        Some(error) => Err(Failure::new(error, posterior)),
    }
}

impl<const Q: usize, M: Method, const JACOBIAN: bool, S: State> Solver<S> for OdeFilter<Q, M, JACOBIAN> {
    type Output = Posterior<S>;

    fn solve<F: Field<S>>(&self, task: Task<'_, F, S>) -> Result<Posterior<S>, Failure<Posterior<S>>> {
        let outcome = TimeLoop::new(Filter::<Q, JACOBIAN, M, F, S>::new(task, self.settings, None)?).solve();
        calibrate::<M, F, S>(task, self.settings.calibration, outcome)
    }
}

impl<const Q: usize, M: Method, const JACOBIAN: bool, S: State> Stepwise<S> for OdeFilter<Q, M, JACOBIAN> {
    fn scheme<'a, F: Field<S>>(self, task: Task<'a, F, S>) -> Result<impl Scheme<'a, State = S>, Error> {
        Filter::<Q, JACOBIAN, M, F, S>::new(task, self.settings, None)
    }
}

impl<const Q: usize, M: Method, const JACOBIAN: bool> OdeFilter<Q, M, JACOBIAN> {
    /// An unchecked pass that keeps every step, the options that repeat its grid, and its process noises.
    pub(super) fn first_pass<F: Field<S>, S: State>(
        &self,
        task: Task<F, S>,
        job: &str,
    ) -> Result<super::filter::FirstPass<S>, Error> {
        if task.events.count() > 0 {
            return Err(Error::unsupported(format!(
                "{job} passes over the span several times, so it cannot take events"
            )));
        }
        let options = crate::problem::Options { save: crate::Save::Steps, ..task.options.clone() };
        let (task, settings) =
            (Task { options: &options, ..task }, Settings { smooth: false, ..self.settings });
        let posterior = TimeLoop::new(Filter::<Q, JACOBIAN, M, F, S>::new(task, settings, None)?).solve()?;
        Ok(super::filter::FirstPass::new(posterior, task.options))
    }
}
