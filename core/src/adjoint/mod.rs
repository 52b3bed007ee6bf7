//! Reverse mode: the gradient of a loss over saved states, by the discrete adjoint of an explicit method.

mod checkpoints;
mod control;
mod product;
mod step;
mod sweep;

use crate::Method;
use crate::problem::{
    Error, Events, Failure, Field, Outcome, Problem, State, System, Task, check_finite, zeros_like,
};
use crate::rk::{Purpose, RungeKutta, Solution};
use crate::stepping::{Scheme, TimeLoop};
use checkpoints::Checkpoints;
use product::{Derived, Product, Supplied};
use sweep::Sweep;

/// A loss and its derivatives, from [`Problem::gradient`].
#[derive(Clone, Debug)]
pub struct Gradient<S: State> {
    loss: f64,
    params: Vec<f64>,
    start: S,
    solution: Solution<S>,
}

impl<S: State> Gradient<S> {
    /// The value of the loss.
    pub fn loss(&self) -> f64 {
        self.loss
    }

    /// Its derivatives by the parameters.
    pub fn params(&self) -> &[f64] {
        &self.params
    }

    /// Its derivatives by the initial value.
    pub fn start(&self) -> &S {
        &self.start
    }

    /// The solution that the loss was given.
    pub fn solution(&self) -> &Solution<S> {
        &self.solution
    }
}

impl<F: Field<S>, S: State<Scalar = f64>, E: Events<S>> Problem<F, S, E> {
    /// The gradient of a loss by all parameters of a [`field!`](crate::field) or [`Model`](crate::Model) and
    /// by the initial value, at a cost that does not grow with their number.
    ///
    /// `loss(times, states, by_states)` is given what the solve saved. It returns the loss, and writes its
    /// derivatives by each state to `by_states`, which arrives filled with zeros.
    ///
    /// On a fixed grid the result is the exact derivative of the steps taken. With adaptive steps it meets
    /// the tolerance: steps that are too long for the gradient are divided on the way back. A method whose
    /// dense output needs further stages, or that has none, ends a step on each saved time.
    ///
    /// ```
    /// use kutta::{methods::Tsit5, prelude::*};
    ///
    /// let decay = field!(|_t, u, p, du| du[0] = -p[0] * u[0]);
    /// let problem = Problem::new(decay.params([0.5]), [2.0], (0.0, 1.0)).save(Save::End);
    /// let gradient = problem.gradient(Tsit5, |_times, states, by_states| {
    ///     by_states[0][0] = 2.0 * states[0][0];
    ///     states[0][0] * states[0][0]
    /// })?;
    /// assert!((gradient.params()[0] + 8.0 * f64::exp(-1.0)).abs() < 1e-5);
    /// assert!((gradient.start()[0] - 4.0 * f64::exp(-1.0)).abs() < 1e-5);
    /// # Ok::<(), kutta::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`solve`](Self::solve), and if the gradient is not finite. Implicit methods, events and actions are refused:
    /// [`Dual`](crate::Dual) states handle them. A closure needs [`gradient_with`](Self::gradient_with).
    pub fn gradient<M: Method>(
        &self,
        _method: M,
        loss: impl FnOnce(&[f64], &[S], &mut [S]) -> f64,
    ) -> Result<Gradient<S>, Failure<Solution<S>>> {
        let Some(model) = self.field.model() else {
            let message = "a closure cannot be differentiated; write the field with `field!`, or supply \
                           its vector-Jacobian product to `gradient_with`";
            return Err(Error::unsupported(message).into());
        };
        gradient::<M, F, S>(&self.field, self.task(), Derived::new(model, self.field.parameters()), loss)
    }

    /// As [`gradient`](Self::gradient), for any field, with your own vector-Jacobian product.
    ///
    /// `product(t, u, w, by_u, by_params)` adds `w^T df/du` to `by_u` and `w^T df/dp` to `by_params`, which
    /// has `params` entries. It must add, since `by_params` holds a running sum. It may return a `Result`.
    ///
    /// ```
    /// use kutta::{methods::Tsit5, prelude::*};
    ///
    /// let rate = 0.5;
    /// let decay = |_t: f64, u: &f64, du: &mut f64| *du = -rate * u;
    /// let gradient = Problem::new(decay, 2.0, (0.0, 1.0)).save(Save::End).gradient_with(
    ///     Tsit5,
    ///     1,
    ///     |_t, u, w, by_u, by_params| {
    ///         *by_u -= rate * w;
    ///         by_params[0] -= u * w;
    ///     },
    ///     |_times, states, by_states| {
    ///         by_states[0] = 1.0;
    ///         states[0]
    ///     },
    /// )?;
    /// assert!((gradient.params()[0] + 2.0 * f64::exp(-0.5)).abs() < 1e-6);
    /// # Ok::<(), kutta::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`gradient`](Self::gradient), and if `product` fails or overwrites `by_params`.
    pub fn gradient_with<M: Method, R: Outcome>(
        &self,
        _method: M,
        params: usize,
        product: impl Fn(f64, &S, &S, &mut S, &mut [f64]) -> R,
        loss: impl FnOnce(&[f64], &[S], &mut [S]) -> f64,
    ) -> Result<Gradient<S>, Failure<Solution<S>>> {
        gradient::<M, F, S>(&self.field, self.task(), Supplied { product, params }, loss)
    }
}

fn gradient<M: Method, F: Field<S>, S: State<Scalar = f64>>(
    field: &F,
    task: Task<S>,
    product: impl Product<S>,
    loss: impl FnOnce(&[f64], &[S], &mut [S]) -> f64,
) -> Result<Gradient<S>, Failure<Solution<S>>> {
    let refuse = |what: &str| {
        Err(Error::unsupported(format!("reverse mode {what}; use forward mode, with `Dual` states")).into())
    };
    if !(M::EXPLICIT && M::TABLEAU.family.is_butcher()) {
        return refuse(&format!(
            "needs an explicit tableau, but {} is implicit or of second order",
            M::TABLEAU.name
        ));
    }
    if task.events.count() + task.events.actions() > 0 {
        return refuse("does not pass through events or actions");
    }
    let (solution, checkpoints) = forward::<M, F, S>(field, task)?;
    let mut by_states = vec![zeros_like(task.start); solution.states().len()];
    let loss = loss(solution.times(), solution.states(), &mut by_states);
    let backward = check_loss(loss, &by_states, task.start).and_then(|()| {
        Sweep::<M, F, S, _>::new(field, System::new(task)?, product, solution.times(), &by_states)
            .run(&checkpoints)
    });
    match backward {
        Ok((start, params)) => Ok(Gradient { loss, params, start, solution }),
        Err(error) => Err(Failure::new(error, solution)),
    }
}

type Outward<S> = Result<(Solution<S>, Checkpoints<S>), Failure<Solution<S>>>;

/// Solves, and remembers the steps.
fn forward<M: Method, F: Field<S>, S: State<Scalar = f64>>(field: &F, task: Task<S>) -> Outward<S> {
    let lands = !step::interpolates::<M>();
    let with_stops = (lands && !task.options.adaptive()).then(|| {
        let mut options = task.options.clone();
        options.stops.extend(task.save().times().iter().filter(|time| !time.is_nan()));
        options
    });
    let task = Task { options: with_stops.as_ref().unwrap_or(task.options), ..task };
    let mut time_loop = TimeLoop::new(RungeKutta::new(M::default(), field, task, Purpose::Result)?);
    if lands && task.options.adaptive() {
        time_loop.land_on_saves();
    }
    time_loop.note_switches();
    let mut checkpoints = Checkpoints::new(task.start.components().len());
    while !time_loop.finished() {
        let outcome = time_loop.show_step(|scheme, step| {
            let interval = step::Interval { t: step.t, end: step.end, window: scheme.system().window };
            let (start, slopes) = scheme.attempted();
            checkpoints.push(interval, start.components());
            checkpoints.keep_slopes(slopes);
        });
        checkpoints.note(time_loop.take_switches());
        if let Err(error) = outcome {
            return Err(Failure::new(error, time_loop.scheme.finish(time_loop.t, &[], Vec::new())));
        }
    }
    Ok((time_loop.solve()?, checkpoints))
}

fn check_loss<S: State<Scalar = f64>>(loss: f64, by_states: &[S], like: &S) -> Result<(), Error> {
    check_finite("the loss", &[loss])?;
    for (index, by_state) in by_states.iter().enumerate() {
        let (has, wanted) = (by_state.components().len(), like.components().len());
        if has != wanted {
            return Err(Error::invalid(format!(
                "the loss's derivative by state {index} has {has} components, but the state has {wanted}"
            )));
        }
        check_finite("the loss's derivative", by_state.components())
            .map_err(|error| error.within(&format!("saved state {index}")))?;
    }
    Ok(())
}
