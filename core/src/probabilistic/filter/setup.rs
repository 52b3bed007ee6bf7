//! Checks that a filter suits a problem, and allocates its workspace.

use super::linearise::{Lineariser, Observation};
use super::update::Update;
use super::{Factored, Filter, Replay, plain};
use crate::number::Scalar;
use crate::probabilistic::gaussian::Algebra;
use crate::probabilistic::layout::{Form, Layout};
use crate::probabilistic::posterior::History;
use crate::probabilistic::prior::wiener;
use crate::probabilistic::settings::Settings;
use crate::probabilistic::{Calibration, Prior, Wide};
use crate::problem::{Error, Field, Options, Save, State, System, Task, dimension, zeros_like};
use crate::rk::declared::Method;
use std::marker::PhantomData;

#[inline]
fn check(settings: &Settings, options: &Options, order: usize, invariants: usize) -> Result<(), Error> {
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
    } else if options.second_order && order < 2 {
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

impl<'a, const Q: usize, const JACOBIAN: bool, M: Method, F: Field<S>, S: State>
    Filter<'a, Q, JACOBIAN, M, F, S>
{
    /// Whether the plain covariance can ever serve.
    pub(super) const PLAIN: bool = !JACOBIAN && Q <= plain::MAX_ORDER && F::INVARIANTS == 0;

    #[inline(always)]
    pub(super) fn is_plain(&self) -> bool {
        Self::PLAIN && self.factored.is_none()
    }

    #[inline]
    pub fn new(
        task: Task<'a, F, S>,
        settings: Settings,
        replay: Option<Replay<'a, Wide<S>>>,
    ) -> Result<Self, Error> {
        const { assert!(Q >= 1 && Q <= wiener::MAX_ORDER, "the order of a filter is from 1 to 11") };
        let (system, options) = (System::new(task)?, task.options);
        check(&settings, options, Q, F::INVARIANTS)?;
        let form = match () {
            () if settings.diagonal => Form::Diagonal,
            () if JACOBIAN || settings.prior.has_matrix_rate() || F::INVARIANTS > 0 => Form::Dense,
            () => Form::Isotropic,
        };
        let form = replay.as_ref().map_or(form, |replay| replay.form(form));
        let degree = 1 + usize::from(options.second_order);
        let layout = Layout::new(form, Q, degree, dimension(task.start) / degree)?;
        let (zero, wiener) = (Wide::<S>::constant(0.0), settings.prior == Prior::Wiener);
        let links = settings.smooth && *task.save() != Save::End;

        let is_plain = Self::PLAIN && form == Form::Isotropic && wiener && degree == 1 && replay.is_none();
        let factored = (!is_plain).then(|| {
            let mut update = Update::new(layout, Algebra::new(system.cpu), wiener, links);
            update.log_determinant = replay.as_ref().and_then(|replay| replay.data.as_ref()).map(|_| zero);
            update.clear();
            Box::new(Factored {
                update,
                lineariser: Lineariser::new(&system, &settings, &layout),
                transition_h: f64::NAN,
                sizes: vec![0.0; layout.width],
                shares: vec![Scalar::constant(1.0); layout.blocks * layout.width],
                sizes_matter: false,
                fitted: vec![zero; layout.blocks],
                correction: vec![zero; degree * layout.d],
                rescaled: Vec::new(),
            })
        });
        let dynamic = settings.dynamic(system.adaptive);
        let may_scale = settings.calibration == Calibration::Checked || (dynamic && system.adaptive);
        let mut filter = Self {
            settings,
            layout,
            dynamic,
            scaled: may_scale && layout.width > 1 && !settings.prior.has_matrix_rate(),
            mean: vec![zero; (Q + 1) * layout.d],
            h: (1.0, 1.0),
            next: vec![zero; (Q + 1) * layout.d],
            next_h: 1.0,
            point: task.start.clone(),
            slope: zeros_like(task.start),
            error: zeros_like(task.start),
            plain: plain::Plain::new(Q, if is_plain { layout.d } else { 0 }, is_plain && links),
            factored,
            observation: Observation::new(if is_plain { 0 } else { layout.d }, options.mass.clone()),
            noise: vec![zero; layout.blocks * layout.width],
            squares: vec![zero; layout.blocks],
            unit: f64::NAN,
            fitted_for: 0.0,
            reach: options.span.1,
            history: History::new(layout, settings, task.save(), system.cpu),
            between: None,
            replay,
            method: PhantomData,
            system,
        };
        layout.write_state(task.start, 1.0, &mut filter.mean);
        Ok(filter)
    }
}
