//! The short form of a fit: one experiment, whose problem is built from a few unknowns on duals.

use super::cost::Linearised;
use super::curvature::Quadratic;
use super::estimate::Curve;
use super::picture::curve_times;
use super::search::{Found, Objective, search};
use super::space::{Coordinate, Space};
use super::{Estimate, Optimum, Work, columns};
use crate::problem::{Error, Events, Failure, Field, Problem, Save, State, check_finite};
use crate::stepping::{Solver, Trajectory, solve};
use crate::{Dual, Observations};
use nalgebra::DVector;
use std::ops::RangeInclusive;

/// A model with `N` unknowns, and the data to fit them to.
#[derive(Clone)]
#[must_use]
pub struct Fit<'d, B, const N: usize> {
    pub(super) guess: [f64; N],
    pub(super) data: &'d Observations,
    build: B,
    bounds: [RangeInclusive<f64>; N],
    pub(super) unknown_noise: bool,
}

/// A fit that does not converge hands back its best estimate.
pub type Fitted<const N: usize> = Result<Estimate<N>, Failure<Estimate<N>>>;

/// A sum of squares.
struct Squares<'f> {
    residuals: &'f dyn Fn(&[f64]) -> Result<Linearised, Error>,
    variance: &'f dyn Fn(&DVector<f64>) -> f64,
    rtol: f64,
}

impl Objective for Squares<'_> {
    fn linearised(&self, x: &[f64]) -> Result<Linearised, Error> {
        (self.residuals)(x)
    }

    fn variance(&self, at: &Linearised) -> f64 {
        (self.variance)(&at.residuals)
    }

    fn rtol(&self) -> f64 {
        self.rtol
    }
}

impl<'d, B, F, S, E, const N: usize> Fit<'d, B, N>
where
    B: Fn([Dual<N>; N]) -> Problem<F, S, E>,
    F: Field<S>,
    S: State<Scalar = Dual<N>>,
    E: Events<S>,
{
    /// `build` makes the problem from the unknowns, which may enter its parameters and its initial value in
    /// any way. Known numbers become duals with `.into()`.
    pub fn new(guess: [f64; N], data: &'d Observations, build: B) -> Self {
        let bounds = std::array::from_fn(|_| f64::NEG_INFINITY..=f64::INFINITY);
        Self { guess, data, build, bounds, unknown_noise: false }
    }

    /// Keeps each unknown in a range. Ends may be infinite, and equal ends fix an unknown.
    pub fn bounds(mut self, bounds: [RangeInclusive<f64>; N]) -> Self {
        self.bounds = bounds;
        self
    }

    /// Takes the data's noise as known only up to a common factor, and estimates that from the residuals.
    pub fn unknown_noise(mut self) -> Self {
        self.unknown_noise = true;
        self
    }

    /// Minimises the sum of squared residuals, each over its noise, by a trust-region method. It finds a
    /// local minimum. The solver may be any method, or a filter, whose mean is then fitted.
    ///
    /// # Errors
    /// If the data do not suit the problem, the solve fails at the guess, or no minimum is reached. In the
    /// last case the failure holds the best estimate so far.
    pub fn least_squares<V>(&self, solver: V) -> Fitted<N>
    where
        V: Solver<S, Output: Trajectory<State = S>>,
    {
        let space = self.space()?;
        let variance = &|residuals: &_| self.variance_factor(residuals, &space);
        let objective = Squares { residuals: &|x| self.residuals(x, &solver), variance, rtol: self.rtol()? };
        let Found { x, linearised, space: last, verdict } =
            search(&objective, space.clone(), self.guess.to_vec())?;
        let (path, variance) =
            (self.solve(&x, &solver, self.curve_times())?, variance(&linearised.residuals));
        let curve = self.curve(|t| Ok((path.state_at(t)?, None)));
        let density = columns::log_density(self.data, &linearised.residuals, variance);
        self.finish(
            (x, last),
            (Quadratic::of(&linearised), variance),
            (density, variance.sqrt()),
            curve,
            verdict,
        )
    }

    pub(super) fn finish(
        &self,
        place: (Vec<f64>, Space),
        curvature: (Quadratic, f64),
        (log_likelihood, noise_factor): (f64, f64),
        curve: Curve<N>,
        verdict: Result<(), Error>,
    ) -> Fitted<N> {
        let names = (0..N).map(|i| i.to_string()).collect();
        let optimum = Optimum::new(names, place, curvature, log_likelihood, Work::default());
        let estimate = Estimate { optimum, noise_factor, data: self.data.clone(), curve };
        match verdict {
            Ok(()) => Ok(estimate),
            Err(error) => Err(Failure::new(error, estimate)),
        }
    }

    pub(super) fn problem(&self, x: &[f64]) -> Problem<F, S, E> {
        (self.build)(Dual::variables(std::array::from_fn(|i| x[i])))
    }

    /// Checks the input.
    pub(super) fn space(&self) -> Result<Space, Error> {
        check_finite("the guess", &self.guess)?;
        (0..N).try_for_each(|i| Space::check(&i.to_string(), self.guess[i], &self.bounds[i]))?;
        let (space, problem) = (
            Space::new(self.bounds.iter().map(Coordinate::plain).collect(), &self.guess),
            self.problem(&self.guess),
        );
        if space.free().next().is_none() {
            return Err(Error::invalid("there are no unknowns to fit"));
        }
        self.data.check(problem.start.components().len(), problem.options.span, f64::EPSILON)?;
        let (values, free) = (columns::values(self.data).count(), space.free().count());
        if values < (free + usize::from(self.unknown_noise)).max(1) {
            let noise = if self.unknown_noise { " and the noise" } else { "" };
            return Err(Error::invalid(format!("{values} values cannot determine {free} unknowns{noise}")));
        }
        Ok(space)
    }

    /// The tightest of the problem's relative tolerances.
    pub(super) fn rtol(&self) -> Result<f64, Error> {
        let problem = self.problem(&self.guess);
        problem.options.rtol.least_of("rtol", problem.start.components().len())
    }

    /// The times of the rows, in the order of the solve.
    pub(super) fn times(&self) -> Vec<f64> {
        self.data.in_order(self.problem(&self.guess).options.span).times().to_vec()
    }

    pub(super) fn solve<V: Solver<S>>(
        &self,
        x: &[f64],
        solver: &V,
        times: Vec<f64>,
    ) -> Result<V::Output, Error> {
        let problem = self.problem(x).save(Save::At(times));
        Ok(solve(solver, &problem.field, problem.task())?)
    }

    /// The model less the data, over the noise, and its Jacobian.
    pub(super) fn residuals<V>(&self, x: &[f64], solver: &V) -> Result<Linearised, Error>
    where
        V: Solver<S, Output: Trajectory<State = S>>,
    {
        columns::residuals(self.data, &self.solve(x, solver, self.times())?)
    }

    /// The square of the factor by which the noise exceeds what the data state.
    pub(super) fn variance_factor(&self, residuals: &DVector<f64>, space: &Space) -> f64 {
        if !self.unknown_noise {
            return 1.0;
        }
        (residuals.norm_squared() / (residuals.len() - space.free().count()) as f64).max(1e-200)
    }

    pub(super) fn curve_times(&self) -> Vec<f64> {
        curve_times(self.problem(&self.guess).options.span.0, &self.times())
    }

    /// `at` gives the state, and the deviations of a filter.
    pub(super) fn curve(&self, at: impl Fn(f64) -> Result<(S, Option<S>), Error>) -> Curve<N> {
        let point = |t| {
            let (state, deviations) = at(t).ok()?;
            Some((t, columns::readings(self.data, &state, deviations.as_ref())))
        };
        self.curve_times().into_iter().filter_map(point).collect()
    }
}
