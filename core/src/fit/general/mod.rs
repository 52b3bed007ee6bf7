//! The general form of a fit.

mod data;
mod experiment;
mod figure;
mod layout;
mod multistart;
mod objective;
mod profile;
mod simulate;
mod stages;
mod unknown;

pub use data::{Data, Level, Noise};
pub use experiment::Experiment;
pub use multistart::{Multistart, Run};
pub use profile::Profile;
pub use unknown::{Unknown, Values};

use super::curvature::Quadratic;
use super::search::{Found, Objective};
use super::space::Space;
use super::{Optimum, Work};
use crate::graph::Pieces;
use crate::methods::Radau5;
use crate::problem::{
    Error, Failure, Flow, Interrupt, Mass, Model, ModelField, Options, PerComponent, RightSide,
};
use crate::{Differentiable, Num, Symbol};
use layout::Layout;
use nalgebra::DMatrix;
use objective::Call;
use std::panic::RefUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// A trial point that needs more steps than this is not worth them.
const MOST_STEPS: usize = 100_000;

/// A model whose parameters are still to be given.
trait Parametrised: Send + Sync {
    fn with<'p>(&'p self, params: &'p [f64]) -> Box<dyn RightSide<Vec<f64>> + 'p>;
}

impl<M: Model + Send + Sync> Parametrised for M {
    fn with<'p>(&'p self, params: &'p [f64]) -> Box<dyn RightSide<Vec<f64>> + 'p> {
        Box::new(self.params(params))
    }
}

type Setup<'a> = dyn Fn(&Values) -> Experiment + Send + Sync + 'a;
type Formula<'a> =
    dyn Fn(Num<Symbol>, &[Num<Symbol>], &[Num<Symbol>], &Values) -> Num<Symbol> + Send + Sync + 'a;
type Callback<'a> = dyn Fn(&Progress) -> Flow + Send + Sync + 'a;

struct Planned<'a> {
    name: String,
    function: Box<Setup<'a>>,
    pieces: Pieces,
}

struct Observable<'a> {
    name: String,
    noise: Noise,
    function: Box<Formula<'a>>,
    pieces: Pieces,
}

/// How far a fit has come, after an iteration.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'p> {
    /// Which start of a multistart it is, from 0.
    pub start: usize,
    /// The iterations from that start, so far.
    pub iteration: usize,
    /// At the current values.
    pub log_likelihood: f64,
    /// Of the unknowns.
    pub values: &'p [f64],
    /// From that start, so far.
    pub work: Work,
}

/// A model, its unknowns, the experiments that were made with it, and what was measured in them.
///
/// The closures are traced, as that of a [`Traced`](crate::Traced) is: they run only a few times, and must do the same
/// each time.
///
/// ```
/// use kutta::fit::{Data, Estimation, Experiment, Noise, Unknown};
/// use kutta::prelude::*;
///
/// let rows = [("low", 1.0, 0.61), ("low", 2.0, 0.37), ("high", 1.0, 1.82), ("high", 3.0, 0.67)];
/// let data: Data = rows.into_iter().map(|(dose, t, value)| (dose, "level", t, value, 0.01)).collect();
/// let decay = field!(|_t, u, p, du| du[0] = -p[0] * u[0]);
/// let estimation = Estimation::new(decay, [Unknown::log("rate", 1.0), Unknown::log("volume", 1.0)], data)
///     .experiment("low", |x| Experiment::new([x["rate"]], [10.0]))
///     .experiment("high", |x| Experiment::new([x["rate"]], [30.0]))
///     .observable("level", Noise::Normal, |_t, u, _p, x| u[0] / x["volume"]);
///
/// let optimum = estimation.fit()?;
/// assert!((optimum.values()[0] - 0.5).abs() < optimum.standard_errors()[0]);
/// # Ok::<(), kutta::Error>(())
/// ```
#[must_use]
pub struct Estimation<'a> {
    model: Box<dyn Parametrised + 'a>,
    pieces: Arc<Pieces>,
    unknowns: Vec<Unknown>,
    data: Data,
    experiments: Vec<Planned<'a>>,
    observables: Vec<Observable<'a>>,
    layout: OnceLock<Layout>,
    method: Box<dyn Differentiable + Send + Sync + 'a>,
    options: Options,
    max_iterations: usize,
    max_time: Option<Duration>,
    progress: Option<Box<Callback<'a>>>,
}

impl<'a> Estimation<'a> {
    /// `field` is a [`field!`](crate::field), or [`field()`](Model::field) of a model. Each experiment gives it its parameters.
    pub fn new<M: Model + Send + Sync + 'a>(
        field: ModelField<M>,
        unknowns: impl IntoIterator<Item = Unknown>,
        data: Data,
    ) -> Self {
        Self::of(Box::new(field.model), unknowns.into_iter().collect(), data)
    }

    fn of(model: Box<dyn Parametrised + 'a>, unknowns: Vec<Unknown>, data: Data) -> Self {
        Self {
            model,
            pieces: Arc::default(),
            unknowns,
            data,
            experiments: Vec::new(),
            observables: Vec::new(),
            layout: OnceLock::new(),
            method: Box::new(Radau5),
            options: Options { max_steps: Some(MOST_STEPS), ..Options::new((0.0, 0.0)) },
            max_iterations: 10_000,
            max_time: None,
            progress: None,
        }
    }

    /// Adds an experiment, as it follows from the unknowns.
    pub fn experiment(
        mut self,
        name: impl Into<String>,
        function: impl Fn(&Values) -> Experiment + Send + Sync + 'a,
    ) -> Self {
        self.experiments.push(Planned {
            name: name.into(),
            function: Box::new(function),
            pieces: Pieces::default(),
        });
        Self { layout: OnceLock::new(), ..self }
    }

    /// Adds an observable, `|t, u, p, x|`, of the time, the state, the experiment's parameters and the unknowns.
    pub fn observable(
        mut self,
        name: impl Into<String>,
        noise: Noise,
        function: impl Fn(Num<Symbol>, &[Num<Symbol>], &[Num<Symbol>], &Values) -> Num<Symbol> + Send + Sync + 'a,
    ) -> Self {
        self.observables.push(Observable {
            name: name.into(),
            noise,
            function: Box::new(function),
            pieces: Pieces::default(),
        });
        Self { layout: OnceLock::new(), ..self }
    }

    /// The method, which needs an embedded error estimate. The default is [`Radau5`], since a search meets stiff points even
    /// where the optimum is not one.
    pub fn method(self, method: impl Differentiable + Send + Sync + 'a) -> Self {
        Self { method: Box::new(method), ..self }
    }

    /// As [`Problem::rtol`](crate::Problem::rtol).
    pub fn rtol(mut self, rtol: impl Into<PerComponent>) -> Self {
        self.options.rtol = rtol.into();
        self
    }

    /// As [`Problem::atol`](crate::Problem::atol).
    pub fn atol(mut self, atol: impl Into<PerComponent>) -> Self {
        self.options.give_atol(atol.into());
        self
    }

    /// The most steps of one solve. The default is 100,000.
    pub fn max_steps(mut self, limit: usize) -> Self {
        self.options.max_steps = Some(limit);
        self
    }

    /// As [`Problem::mass_matrix`](crate::Problem::mass_matrix).
    pub fn mass_matrix(mut self, mass: DMatrix<f64>) -> Self {
        self.options.mass = Some(Mass::dense(&mass).into());
        self
    }

    /// The most iterations from one start. The default is 10,000.
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    /// Ends a fit, a multistart or a profile with the first iteration after this time.
    pub fn max_time(self, limit: Duration) -> Self {
        Self { max_time: Some(limit), ..self }
    }

    /// Calls `callback` after each iteration, from any thread. [`Flow::Stop`] ends the fit, the multistart or the profile.
    pub fn progress(self, callback: impl Fn(&Progress) -> Flow + Send + Sync + 'a) -> Self {
        Self { progress: Some(Box::new(callback)), ..self }
    }

    /// As [`Problem::interrupt_if`](crate::Problem::interrupt_if), which is also asked after each iteration.
    pub fn interrupt_if(mut self, wanted: impl Fn() -> bool + Send + Sync + RefUnwindSafe + 'static) -> Self {
        self.options.interrupt = Some(Interrupt(Arc::new(wanted)));
        self
    }

    fn layout(&self) -> Result<&Layout, Error> {
        if let Some(layout) = self.layout.get() {
            return Ok(layout);
        }
        let layout = Layout::new(self)?;
        Ok(self.layout.get_or_init(|| layout))
    }

    /// The coordinates of values, which need not keep to the bounds.
    fn coordinates(&self, values: &[f64]) -> Result<Vec<f64>, Error> {
        let (coordinates, count) = (&self.layout()?.coordinates, self.unknowns.len());
        if values.len() != count {
            return Err(Error::invalid(format!("there are {} values for {count} unknowns", values.len())));
        }
        let x: Vec<f64> = values.iter().zip(coordinates).map(|(&value, own)| own.of(value)).collect();
        match x.iter().position(|x| !x.is_finite()) {
            None => Ok(x),
            Some(i) => Err(Error::invalid(format!(
                "unknown `{}` cannot have the value {:?}",
                self.unknowns[i].name, values[i]
            ))),
        }
    }

    /// The space to search in, and the guess.
    fn start(&self) -> Result<(Space, Vec<f64>), Error> {
        let x = self.coordinates(&self.unknowns.iter().map(|unknown| unknown.guess).collect::<Vec<_>>())?;
        let (layout, space) = (self.layout()?, Space::new(self.layout()?.coordinates.clone(), &x));
        if space.free().next().is_none() {
            return Err(Error::invalid("there are no unknowns to fit"));
        }
        if layout.measured.iter().all(Option::is_none) {
            return Err(Error::invalid("every row of the data is a gap"));
        }
        Ok((space, x))
    }

    fn optimum(&self, Found { x, linearised, space, .. }: &Found, work: Work) -> Optimum {
        let names = self.unknowns.iter().map(|unknown| unknown.name.clone()).collect();
        Optimum::new(
            names,
            (x.clone(), space.clone()),
            (Quadratic::of(linearised), 1.0),
            -linearised.cost(),
            work,
        )
    }

    /// The observable of each row of the data, for these values of the unknowns.
    ///
    /// # Errors
    /// Names the unknown, the experiment or the row that is not valid, or the experiment whose solve fails.
    pub fn predict(&self, values: &[f64]) -> Result<Vec<f64>, Error> {
        let (call, mut rows) = (Call::new(self)?, vec![0.0; self.data.rows.len()]);
        self.coordinates(values)?;
        let found = call.objective(None).simulate((&call.layout.courses, values), |own| own.predictions())?;
        for (course, found) in call.layout.courses.iter().zip(found) {
            course.readings.iter().zip(found).for_each(|(reading, value)| rows[reading.row] = value);
        }
        Ok(rows)
    }

    /// The natural logarithm of the density of the data, times that of any priors.
    ///
    /// # Errors
    /// As [`predict`](Self::predict), and if a row has no density.
    pub fn log_likelihood(&self, values: &[f64]) -> Result<f64, Error> {
        Ok(-Call::new(self)?.objective(None).cost(&self.coordinates(values)?)?)
    }

    /// The log-likelihood and its derivatives by the values, by whichever mode is cheaper. Those by fixed unknowns are zero.
    ///
    /// # Errors
    /// As [`log_likelihood`](Self::log_likelihood).
    pub fn gradient(&self, values: &[f64]) -> Result<(f64, Vec<f64>), Error> {
        let (call, x) = (Call::new(self)?, self.coordinates(values)?);
        let (cost, gradient) = call.objective(None).cost_and_gradient(&x)?;
        let slope = |i: usize| {
            Some(call.layout.coordinates[i])
                .filter(|own| own.lower < own.upper)
                .map_or(0.0, |own| -gradient[i] / own.rate(x[i]))
        };
        Ok((-cost, (0..x.len()).map(slope).collect()))
    }

    /// The standard errors and all else that a fit would report if it ended at these values.
    ///
    /// # Errors
    /// As [`log_likelihood`](Self::log_likelihood).
    pub fn at(&self, values: &[f64]) -> Result<Optimum, Error> {
        let (call, x) = (Call::new(self)?, self.coordinates(values)?);
        self.start()?;
        let (objective, mut space) = (call.objective(None), Space::new(call.layout.coordinates.clone(), &x));
        let linearised = objective.linearised(&x)?;
        space.measure(&x, &linearised);
        Ok(self.optimum(
            &Found { x, linearised: linearised.into(), space, verdict: Ok(()) },
            objective.work.get(),
        ))
    }

    /// Finds a local maximum of the likelihood, from the guess.
    ///
    /// # Errors
    /// As [`log_likelihood`](Self::log_likelihood) at the guess. A fit that is stopped, or that ends anywhere but at an optimum,
    /// holds the best values so far.
    pub fn fit(&self) -> Result<Optimum, Failure<Optimum>> {
        let (call, (space, x)) = (Call::new(self)?, self.start()?);
        let objective = call.objective(None);
        let rough = objective.approach(&space, &x);
        let found = objective.finish(space, &x, rough.as_ref()).0?;
        let optimum = self.optimum(&found, objective.work.get());
        match found.verdict {
            Ok(()) => Ok(optimum),
            Err(error) => Err(Failure::new(error, optimum)),
        }
    }
}
