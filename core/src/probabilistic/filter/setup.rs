//! Checks that a filter suits a problem.

use super::belief::Shared;
use super::diffusion::Diffusion;
use crate::probabilistic::layout::{Form, Layout};
use crate::probabilistic::prior::Prior;
use crate::probabilistic::settings::{Calibration, Settings};
use crate::problem::{Error, Options, State, System, Task, dimension};

/// With more room for error, EK1 explains the residual beyond a kink by moving its mean back onto the kink, and stays there.
const LOOSEST_RTOL_AT_KINKS: f64 = 1e-3;

#[inline]
fn check(settings: &Settings, options: &Options, invariants: usize) -> Result<(), Error> {
    let positive = |name: &str, value: f64| match value > 0.0 && value.is_finite() {
        true => Ok(()),
        false => Err(Error::invalid(format!("{name} is {value:?}, but must be positive and finite"))),
    };
    if let Calibration::Fixed(diffusion) = settings.calibration {
        positive("the fixed diffusion", diffusion)?;
    }
    match settings.prior {
        Prior::Matern { length_scale } => positive("the length scale", length_scale)?,
        Prior::OrnsteinUhlenbeck { rate } if !rate.is_finite() => {
            return Err(Error::invalid(format!("the prior's rate is {rate:?}")));
        }
        _ => {}
    }
    let (mass, matrix_rate) = (options.mass.is_some(), settings.prior.has_matrix_rate());
    let refusal = if mass && (!settings.jacobian || settings.diagonal) {
        "a mass matrix needs the whole Jacobian; use `Ek1` without `.diagonal()`"
    } else if options.second_order && settings.order < 2 {
        "a second-order equation needs a filter of order 2 or more"
    } else if options.second_order && mass {
        "a second-order equation cannot have a mass matrix; leave out `.second_order()`"
    } else if matrix_rate && (mass || options.second_order) {
        "an exponential prior is for first-order equations without a mass matrix"
    } else if settings.diagonal && (matrix_rate || invariants > 0) {
        "exponential priors and conserved quantities couple the components; leave out `.diagonal()`"
    } else if settings.prior == Prior::Rosenbrock && !settings.jacobian {
        "`Prior::Rosenbrock` needs the Jacobian; use `Ek1`"
    } else if settings.prior == Prior::Exponential && options.linear_part.is_none() {
        "`Prior::Exponential` needs the problem's `.linear_part(..)`"
    } else {
        return Ok(());
    };
    Err(Error::unsupported(refusal))
}

impl<'a, S: State> Shared<'a, S> {
    #[inline]
    pub fn new(task: Task<'a, S>, settings: Settings, form: Form) -> Result<Self, Error> {
        let mut system = System::new(task)?;
        if settings.jacobian && system.adaptive && system.survey.kinks {
            system.tolerance.cap(LOOSEST_RTOL_AT_KINKS);
        }
        check(&settings, task.options, task.field.invariants())?;
        let degree = 1 + usize::from(task.options.second_order && !settings.blended);
        let layout = Layout::new(form, settings.order, degree, dimension(task.start) / degree)?;
        Ok(Self {
            diffusion: Diffusion::new(&layout, settings.dynamic(system.adaptive)),
            system,
            settings,
            layout,
        })
    }
}
