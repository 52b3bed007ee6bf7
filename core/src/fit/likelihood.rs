//! Fits that allow for the solver's own error, and tempering.

use super::cost::Cost;
use super::curvature::Quadratic;
use super::optimise::{Next, minimise};
use super::search::{FINAL_GAIN, ITERATIONS, ROUNDS, escape, judge, resolution};
use super::short::Fitted;
use super::space::Space;
use super::{Fit, columns};
use crate::problem::{Error, Events, Field, Problem, Save, State};
use crate::{Calibration, Dual, Likelihood, Method, Observations, OdeFilter};
use nalgebra::DVector;

/// The gain in log-likelihood below which the optimiser stops in a stage of tempering.
const STAGE_GAIN: f64 = 1e-2;
/// A point that is no optimum casts doubt on one that is, if its log-likelihood is higher by this much.
const CLEAR_GAIN: f64 = 1.0;
/// Tempering starts with the solver's deviation this many times the data's spread. Each stage divides it by
/// `COOLING`, until it is below the noise. Much hotter, the data stop mattering, and the likelihood favours
/// whatever makes the posterior narrow.
const HOTTEST: f64 = 10.0;
const COOLING: f64 = 3.0;
const MOST_STAGES: usize = 40;
/// The stages need only find the basin, so their steps are those of this relative tolerance.
const STAGE_RTOL: f64 = 1e-3;

fn negated<const N: usize>(density: Dual<N>) -> (f64, DVector<f64>) {
    (-density.value(), -DVector::from_column_slice(&density.derivatives()))
}

fn descend(space: &Space, start: &[f64], cost: &Cost<'_>, gain: f64) -> Result<Vec<f64>, Error> {
    let mut iterations = 1..ITERATIONS;
    minimise(space, start, (cost, gain), &mut |_, _| {
        iterations.next().map_or(Next::Finish, |_| Next::Iterate)
    })
}

impl<B, F, S, E, const N: usize> Fit<'_, B, N>
where
    B: Fn([Dual<N>; N]) -> Problem<F, S, E>,
    F: Field<S>,
    S: State<Scalar = Dual<N>>,
    E: Events<S>,
{
    /// Maximises a likelihood that allows for the error of `filter`, by L-BFGS-B. It finds a local maximum.
    ///
    /// # Errors
    /// As [`least_squares`](Self::least_squares).
    pub fn maximum_likelihood<const Q: usize, M: Method, const JACOBIAN: bool>(
        &self,
        filter: OdeFilter<Q, M, JACOBIAN>,
        kind: Likelihood,
    ) -> Fitted<N> {
        self.maximise(self.guess.to_vec(), self.measured_space(&filter.smooth(true))?, filter, kind)
    }

    /// As [`maximum_likelihood`](Self::maximum_likelihood), after a series of fits whose diffusion falls from
    /// far too large to negligible (Beck et al., 2024). A large diffusion lets the data pull the solution
    /// along, which smooths away most local maxima. It needs EK1, which carries that pull forward in time.
    /// The result is never worse than that of `maximum_likelihood`, which is run too.
    ///
    /// # Errors
    /// As [`least_squares`](Self::least_squares).
    pub fn tempered<const Q: usize, M: Method>(
        &self,
        filter: OdeFilter<Q, M, true>,
        kind: Likelihood,
    ) -> Fitted<N> {
        let (mut space, mut x) = (self.measured_space(&filter.smooth(true))?, self.guess.to_vec());
        let spread = columns::spread(self.data).max(1.0);
        // Noise that is not known may be much smaller than stated.
        let coldest = if self.unknown_noise { 1e-3 * spread.min(1e3) } else { 1.0 };
        let deviations = std::iter::successors(Some(HOTTEST * spread), |deviation| Some(deviation / COOLING));
        for deviation in deviations.take_while(|&deviation| deviation > coldest).take(MOST_STAGES) {
            // A stage that fails is passed over. If the guess is at fault, the last fit says so.
            x = self.stage(&x, &space, filter, kind, deviation).unwrap_or(x);
            space.rescale(&x);
        }
        // Where the data pull hard they hide the unknowns, which can then drift to a worse optimum than the guess's.
        let fits = [self.maximise(x, space, filter, kind), self.maximum_likelihood(filter, kind)];
        let merit = |fit: &Fitted<N>| match fit {
            Ok(estimate) => estimate.log_likelihood(),
            Err(failure) => {
                failure.partial().map_or(f64::NEG_INFINITY, |best| best.log_likelihood() - CLEAR_GAIN)
            }
        };
        let [tempered, plain] = fits;
        if merit(&plain) > merit(&tempered) { plain } else { tempered }
    }

    /// Checks the input, and finds the unknowns' sizes.
    fn measured_space<const Q: usize, M: Method, const JACOBIAN: bool>(
        &self,
        filter: &OdeFilter<Q, M, JACOBIAN>,
    ) -> Result<Space, Error> {
        let mut space = self.space()?;
        if let Ok(linearised) = self.residuals(&self.guess, filter) {
            space.measure(&self.guess, &linearised);
        }
        Ok(space)
    }

    /// One fit of tempering, with the solver's typical deviation `deviation` times the noise.
    fn stage<const Q: usize, M: Method>(
        &self,
        x: &[f64],
        space: &Space,
        filter: OdeFilter<Q, M, true>,
        kind: Likelihood,
        deviation: f64,
    ) -> Result<Vec<f64>, Error> {
        // What a fixed diffusion means depends steeply on the steps, so they are held still in a stage.
        let mut grid = self.even_steps(x, filter)?;
        let unit = filter.smooth(true).calibration(Calibration::Fixed(1.0));
        let solve = |grid: &[f64]| self.problem(x).save(Save::At(self.times())).grid(grid).solve(unit);
        let mut solved = solve(&grid);
        // Without rejections, a stiff problem's own steps can be unstable.
        if solved.is_err() {
            let quarters =
                |pair: &[f64]| [0.0, 0.25, 0.5, 0.75].map(|share| pair[0] + share * (pair[1] - pair[0]));
            grid = grid.windows(2).flat_map(quarters).collect();
            solved = solve(&grid);
        }
        let (posterior, problem) = (solved?, |x: &[f64]| self.problem(x).grid(&grid));
        let mut relative = Vec::new();
        for state in posterior.states() {
            let readings = columns::readings(self.data, state.mean(), Some(state.std()));
            relative.extend(
                readings.iter().enumerate().map(|(column, (_, own))| own / self.data.noise_std(column)),
            );
        }
        relative.retain(|&share| share > 0.0);
        let diffusion = (deviation / median(&mut relative).unwrap_or(1.0)).powi(2);
        let filter = filter.calibration(Calibration::Fixed(diffusion));
        descend(space, x, &|x| problem(x).log_likelihood(filter, self.data, kind).map(negated), STAGE_GAIN)
    }

    /// The times of loose steps, with none longer than is typical of the span.
    fn even_steps<const Q: usize, M: Method>(
        &self,
        x: &[f64],
        filter: OdeFilter<Q, M, true>,
    ) -> Result<Vec<f64>, Error> {
        let mut problem = self.problem(x).save(Save::Steps);
        let looser = (STAGE_RTOL / self.rtol()?).clamp(1.0, 1e9);
        for tolerance in [&mut problem.options.rtol, &mut problem.options.atol] {
            *tolerance = tolerance.map(|one| one * looser);
        }
        let (adaptive, (start, end)) = (problem.options.adaptive(), problem.options.span);
        // Steps that suit another calibration can be unstable with a fixed diffusion.
        let filter = filter.smooth(false).calibration(Calibration::Fixed(1.0));
        let times = problem.solve(filter)?.times().to_vec();
        if !adaptive {
            return Ok(times);
        }
        // The step in which each of some even times lies, so that a short transient counts for little.
        let step_at = |share: f64| {
            let after = times.partition_point(|t| (t - start) / (end - start) <= share);
            Some((times.get(after)? - times[after.checked_sub(1)?]).abs())
        };
        let mut steps: Vec<f64> =
            (0..100).filter_map(|percent| step_at(f64::from(percent) / 100.0)).collect();
        let span = (end - start).abs();
        let longest = median(&mut steps)
            .unwrap_or(span)
            .clamp(span / 1000.0, span / 50.0)
            .min(problem.options.max_step);
        Ok(problem.max_step(longest).solve(filter)?.times().to_vec())
    }

    fn maximise<const Q: usize, M: Method, const JACOBIAN: bool>(
        &self,
        mut x: Vec<f64>,
        mut space: Space,
        filter: OdeFilter<Q, M, JACOBIAN>,
        kind: Likelihood,
    ) -> Fitted<N> {
        let smoother = filter.smooth(true);
        let noise_at = |x: &[f64], space: &Space| -> Result<f64, Error> {
            if !self.unknown_noise {
                return Ok(1.0);
            }
            Ok(self.variance_factor(&self.residuals(x, &smoother)?.residuals, space).sqrt())
        };
        let mut noise = noise_at(&x, &space).map_err(|error| error.within("with the guess"))?;
        let mut round = 1;
        loop {
            let mut data = self.data.with_noise_times(noise)?;
            let cost = |x: &[f64], data: &Observations| {
                self.problem(x).log_likelihood(filter, data, kind).map(negated)
            };
            x = descend(&space, &x, &|x| cost(x, &data), FINAL_GAIN)
                .map_err(|error| error.within("with the guess"))?;
            space.rescale(&x);
            noise = noise_at(&x, &space)?;
            data = self.data.with_noise_times(noise)?;
            let linearised = self.residuals(&x, &smoother)?;
            space.measure(&x, &linearised);
            let approximation =
                Quadratic::gauss_newton(&(linearised.residuals / noise), &(linearised.jacobian / noise));
            let quadratic = approximation.corrected(&x, &space, &|x| cost(x, &data))?;
            let converged = quadratic.is_at_minimum(&x, &space, 1.0, resolution(self.rtol()?));
            let lower = escape(&|x| Ok(cost(x, &data)?.0), &space, &x, (&approximation.root, 1.0));
            if (converged && lower.is_none()) || round == ROUNDS {
                let posterior = self.solve(&x, &smoother, self.curve_times())?;
                let curve =
                    self.curve(|t| posterior.at(t).map(|at| (at.mean().clone(), Some(at.std().clone()))));
                let verdict = judge(converged && lower.is_none(), &space, &x, (&approximation.root, 1.0));
                let density = -cost(&x, &data)?.0;
                return self.finish((x, space), (quadratic, 1.0), (density, noise), curve, verdict);
            }
            // Adaptive steps can leave a likelihood too rough for a line search, while its gradient still points home.
            x = lower
                .or_else(|| quadratic.newton_step(&x, &space).filter(|x| cost(x, &data).is_ok()))
                .unwrap_or(x);
            round += 1;
        }
    }
}

fn median(values: &mut [f64]) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}
