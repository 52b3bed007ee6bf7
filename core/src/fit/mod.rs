//! Fitting a model's unknowns to data (feature `fit`).
//!
//! ```
//! use kutta::{Observations, fit::Fit, methods::Tsit5, prelude::*};
//!
//! let data = Observations::new(&[1.0, 2.0, 3.0], &[[1.22], [0.73], [0.45]], 0.01)?;
//! let decay = field!(|_t, u, p, du| du[0] = -p[0] * u[0]);
//! let fit = Fit::new([1.0, 1.0], &data, |[rate, start]| Problem::new(decay.params([rate]), [start], (0.0, 3.0)));
//!
//! let estimate = fit.least_squares(Tsit5)?;
//! let ([rate, _], [error, _]) = (estimate.values(), estimate.standard_errors());
//! assert!((rate - 0.5).abs() < error && error < 0.02);
//! # Ok::<(), kutta::Error>(())
//! ```

mod curvature;
mod data;
mod estimate;
mod likelihood;
mod optimise;

pub use estimate::Estimate;

use crate::problem::{Error, ErrorKind, Events, Failure, Field, Problem, Save, State, check_finite};
use crate::stepping::{Solver, Trajectory, solve};
use crate::{Dual, Observations};
use curvature::Quadratic;
use estimate::Curve;
use nalgebra::{DMatrix, DVector};
use optimise::Space;
use std::ops::RangeInclusive;

/// How often the optimiser is restarted, with new scales, before a fit is called a failure.
const ROUNDS: usize = 5;
/// Residuals above the stated noise loosen the test for a minimum, up to this mean square. Beyond it a wild value
/// would make any point pass.
const MOST_MISFIT: f64 = 1e8;

/// A model with `N` unknowns, and the data to fit them to.
#[derive(Clone)]
#[must_use]
pub struct Fit<'d, B, const N: usize> {
    guess: [f64; N],
    data: &'d Observations,
    build: B,
    bounds: [RangeInclusive<f64>; N],
    unknown_noise: bool,
}

/// A fit that does not converge hands back its best estimate.
type Fitted<const N: usize> = Result<Estimate<N>, Failure<Estimate<N>>>;

impl<'d, B, F, S, E, const N: usize> Fit<'d, B, N>
where
    B: Fn([Dual<N>; N]) -> Problem<F, S, E>,
    F: Field<S>,
    S: State<Scalar = Dual<N>>,
    E: Events<S>,
{
    /// `build` makes the problem from the unknowns, which may enter its parameters and its initial value in
    /// any way. Known numbers become duals with `.into()`. The guess also sets the unknowns' scales.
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
        let (mut space, mut x) = (self.space(&solver)?, self.guess.to_vec());
        let mut round = 1;
        loop {
            x = space.least_squares(&x, &|x| self.residuals(x, &solver))?;
            let (residuals, jacobian) = self.residuals(&x, &solver)?;
            let variance = self.variance_factor(&residuals, &space);
            let quadratic = Quadratic::gauss_newton(&residuals, &jacobian);
            let misfit = (residuals.norm_squared() / residuals.len() as f64).min(MOST_MISFIT);
            let converged = quadratic.is_at_minimum(&x, &space, variance.max(misfit), self.resolution()?);
            if converged || round == ROUNDS {
                let path = self.solve(&x, &solver, &self.curve_times())?;
                let curve = self.curve(|t| Ok((path.state_at(t)?, None)));
                let density = data::log_density(self.data, &residuals, variance);
                let spread = quadratic.covariance(&space, variance);
                return finish(
                    Estimate::new(&x, spread, density, variance.sqrt(), self.data, curve),
                    converged,
                );
            }
            space.rescale(&x);
            round += 1;
        }
    }

    fn problem(&self, x: &[f64]) -> Problem<F, S, E> {
        (self.build)(Dual::variables(std::array::from_fn(|i| x[i])))
    }

    /// Checks the input, and finds the unknowns' scales.
    fn space<V>(&self, solver: &V) -> Result<Space, Error>
    where
        V: Solver<S, Output: Trajectory<State = S>>,
    {
        check_finite("the guess", &self.guess)?;
        let (mut space, problem) = (Space::new(&self.guess, &self.bounds)?, self.problem(&self.guess));
        self.data.check(problem.start.components().len(), problem.options.span, f64::EPSILON)?;
        let (values, free) = (data::values(self.data).count(), space.free().count());
        if values < (free + usize::from(self.unknown_noise)).max(1) {
            let noise = if self.unknown_noise { " and the noise" } else { "" };
            return Err(Error::invalid(format!("{values} values cannot determine {free} unknowns{noise}")));
        }
        if self.guess.iter().any(|guess| !guess.is_normal())
            && let Ok(linearised) = self.residuals(&self.guess, solver)
        {
            space.scale_zeros(&self.guess, &linearised);
        }
        Ok(space)
    }

    /// The tightest of the problem's relative tolerances.
    fn rtol(&self) -> Result<f64, Error> {
        let problem = self.problem(&self.guess);
        problem.options.rtol.least_of("rtol", problem.start.components().len())
    }

    /// The relative change of an unknown that the solver's own error can hide.
    fn resolution(&self) -> Result<f64, Error> {
        Ok((10.0 * self.rtol()?).clamp(1e-10, 1e-3))
    }

    fn solve<V: Solver<S>>(&self, x: &[f64], solver: &V, times: &[f64]) -> Result<V::Output, Error> {
        let problem = self.problem(x).save(Save::At(times.to_vec()));
        Ok(solve(solver, &problem.field, problem.task())?)
    }

    /// The model less the data, over the noise, and its Jacobian.
    fn residuals<V>(&self, x: &[f64], solver: &V) -> Result<(DVector<f64>, DMatrix<f64>), Error>
    where
        V: Solver<S, Output: Trajectory<State = S>>,
    {
        data::residuals(self.data, &self.solve(x, solver, self.data.times())?)
    }

    /// The square of the factor by which the noise exceeds what the data state.
    fn variance_factor(&self, residuals: &DVector<f64>, space: &Space) -> f64 {
        if !self.unknown_noise {
            return 1.0;
        }
        (residuals.norm_squared() / (residuals.len() - space.free().count()) as f64).max(1e-200)
    }

    /// The times at which the picture is drawn: from the start to the last row, which the solve reaches. They are
    /// dense where the rows are, since that is where the solution is fast.
    fn curve_times(&self) -> Vec<f64> {
        const PIECES: usize = 400;
        let (rows, (start, end)) = (self.data.times(), self.problem(&self.guess).options.span);
        let knots: Vec<f64> = std::iter::once(start).chain(rows.iter().copied()).collect();
        let (length, mut times) = (rows[rows.len() - 1] - start, vec![rows[rows.len() - 1]]);
        for share in (0..PIECES).map(|piece| piece as f64 / PIECES as f64) {
            let place = share * rows.len() as f64;
            let (before, after) = (knots[place as usize], knots[place as usize + 1]);
            times.extend([start + length * share, before + (after - before) * place.fract()]);
        }
        times.sort_by(|a, b| if end < start { b.total_cmp(a) } else { a.total_cmp(b) });
        times.dedup();
        times
    }

    /// `at` gives the state, and the deviations of a filter.
    fn curve(&self, at: impl Fn(f64) -> Result<(S, Option<S>), Error>) -> Curve<N> {
        let point = |t| {
            let (state, deviations) = at(t).ok()?;
            Some((t, data::readings(self.data, &state, deviations.as_ref())))
        };
        self.curve_times().into_iter().filter_map(point).collect()
    }
}

fn finish<const N: usize>(estimate: Estimate<N>, converged: bool) -> Fitted<N> {
    if converged {
        return Ok(estimate);
    }
    let message = format!(
        "the fit stopped at {:?}, which is not an optimum; try a better guess, bounds or tighter tolerances",
        estimate.values()
    );
    Err(Failure::new(Error::new(ErrorKind::NotConverged, message), estimate))
}
