//! The work that solvers need for the same error.

use super::TestProblem;
use crate::Method;
use crate::problem::{Error, Field, State, Stats};
use crate::stepping::{Solver, Trajectory};
use std::fmt;
use std::hint::black_box;
use std::time::{Duration, Instant};

/// The errors that the table shows.
const ERRORS: [f64; 3] = [1e-3, 1e-6, 1e-9];
/// A solve is repeated for this long, and at least three times, since other programs disturb single ones.
const REPEAT: Duration = Duration::from_millis(5);
/// A sweep ends after a solve of this many steps, or with an error this small.
const MANY_STEPS: usize = 100_000;
const SMALL_ERROR: f64 = 1e-12;

/// One solve.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Run {
    /// The relative tolerance. The absolute one is 1e-3 times it. Zero on a fixed grid.
    pub rtol: f64,
    /// The error at the end of the span.
    pub error: f64,
    /// The least time of repeated whole solves.
    pub seconds: f64,
    /// The work done.
    pub stats: Stats,
}

/// One solver's runs, at tolerances from 1e-2 to 1e-12, or on ever finer grids.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sweep {
    /// The solver's name.
    pub name: String,
    /// The solves that succeeded, from the coarsest on.
    pub runs: Vec<Run>,
    /// Why the last of the others failed.
    pub failure: Option<Error>,
}

impl Sweep {
    /// The time that `error` takes, interpolated in log-log space. `None` if no run reached it.
    pub fn seconds_at(&self, error: f64) -> Option<f64> {
        self.cost_at(error, |run| run.seconds)
    }

    /// The same for evaluations of the field.
    pub fn evaluations_at(&self, error: f64) -> Option<f64> {
        self.cost_at(error, |run| run.stats.evaluations as f64)
    }

    /// Interpolates between the cheapest run that reaches `target` and the best of those that cost less.
    fn cost_at(&self, target: f64, cost: fn(&Run) -> f64) -> Option<f64> {
        let runs = self.runs.iter();
        let reached =
            runs.clone().filter(|run| run.error <= target).min_by(|a, b| cost(a).total_cmp(&cost(b)))?;
        let missed = runs.filter(|run| cost(run) < cost(reached)).min_by(|a, b| a.error.total_cmp(&b.error));
        Some(missed.map_or(cost(reached), |missed| {
            let share = (missed.error / target).ln() / (missed.error / reached.error.max(f64::EPSILON)).ln();
            cost(missed) * (cost(reached) / cost(missed)).powf(share.min(1.0))
        }))
    }
}

/// Solvers side by side on one problem, from [`TestProblem::compare`]. It prints as a table of times and
/// evaluations at equal error. Times mean little in a debug build.
#[must_use]
pub struct Comparison<F, S> {
    problem: TestProblem<F, S>,
    sweeps: Vec<Sweep>,
}

impl<F: Field<S> + Clone, S: State<Scalar = f64>> TestProblem<F, S> {
    /// Starts a work-precision comparison. Add solvers [`with`](Comparison::with) it.
    pub fn compare(&self) -> Comparison<F, S> {
        Comparison { problem: self.clone(), sweeps: Vec::new() }
    }

    fn run<V>(&self, solver: &V, rtol: f64, steps: Option<f64>) -> Result<Run, Error>
    where
        V: Solver<S, Output: Trajectory<State = S>> + Clone,
    {
        let (problem, (start, end)) = (self.checked()?, self.problem.options.span);
        let problem = match steps {
            None => problem.rtol(rtol).atol(1e-3 * rtol),
            Some(steps) => problem.fixed_step((end - start).abs() / steps),
        };
        let (begun, mut least, mut solves) = (Instant::now(), Duration::MAX, 0);
        loop {
            let start = Instant::now();
            let path = black_box(black_box(&problem).solve(solver.clone()))?;
            least = least.min(start.elapsed());
            solves += 1;
            if solves >= 3 && begun.elapsed() >= REPEAT {
                let error = self.distance(&path.state_at(problem.options.span.1)?, &self.end);
                return Ok(Run { rtol, error, seconds: least.as_secs_f64(), stats: path.stats() });
            }
        }
    }
}

impl<F: Field<S> + Clone, S: State<Scalar = f64>> Comparison<F, S> {
    /// Sweeps a method over the tolerances.
    pub fn with<M: Method>(self, method: M) -> Self {
        self.with_named(M::TABLEAU.name, method)
    }

    /// Sweeps a method or a filter under a name of your own.
    pub fn with_named<V>(self, name: impl Into<String>, solver: V) -> Self
    where
        V: Solver<S, Output: Trajectory<State = S>> + Clone,
    {
        self.sweep(name.into(), &solver, (2..=12).map(|digits| (1.0 / 10_f64.powi(digits), None)))
    }

    /// Sweeps a solver over even grids of 8, 16, 32, ... steps, as suits a splitting method.
    pub fn with_fixed_steps<V>(self, name: impl Into<String>, solver: V) -> Self
    where
        V: Solver<S, Output: Trajectory<State = S>> + Clone,
    {
        self.sweep(name.into(), &solver, (3..=17).map(|power| (0.0, Some(2_f64.powi(power)))))
    }

    /// Each setting is a tolerance, or else a number of steps.
    fn sweep<V>(
        mut self,
        name: String,
        solver: &V,
        settings: impl Iterator<Item = (f64, Option<f64>)>,
    ) -> Self
    where
        V: Solver<S, Output: Trajectory<State = S>> + Clone,
    {
        let mut sweep = Sweep { name, runs: Vec::new(), failure: None };
        for (rtol, steps) in settings {
            match self.problem.run(solver, rtol, steps) {
                Ok(run) if steps.is_some() && run.error > 1.0 => {}
                Ok(run) => sweep.runs.push(run),
                Err(error) => sweep.failure = Some(error),
            }
            if sweep.runs.last().is_some_and(|run| run.error < SMALL_ERROR || run.stats.steps > MANY_STEPS) {
                break;
            }
        }
        self.sweeps.push(sweep);
        self
    }
}

impl<F, S> Comparison<F, S> {
    /// The problem's name.
    pub fn problem(&self) -> &str {
        &self.problem.name
    }

    /// The solvers' results, in the order that they were added.
    pub fn sweeps(&self) -> &[Sweep] {
        &self.sweeps
    }

    /// The work-precision picture: time and evaluations against error.
    #[cfg(feature = "plot")]
    pub fn figure(&self) -> crate::plot::Figure {
        use crate::plot::{Figure, Series};
        let panel = |label: &str, cost: fn(&Run) -> f64| {
            self.sweeps.iter().fold(Figure::new("").y_label(label), |figure, sweep| {
                figure.with(
                    Series::marked_line(sweep.runs.iter().map(|run| (run.error, cost(run))))
                        .label(&sweep.name),
                )
            })
        };
        let panels =
            [panel("seconds", |run| run.seconds), panel("evaluations", |run| run.stats.evaluations as f64)];
        let title = format!("Work and precision on {}", self.problem.name);
        Figure::grid(title, 2, panels).x_label("relative error").log_x().log_y()
    }
}

impl<F, S> fmt::Display for Comparison<F, S> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.sweeps.iter().map(|sweep| sweep.name.chars().count()).fold(5, usize::max);
        writeln!(out, "{}: microseconds (evaluations) at equal error", self.problem.name)?;
        write!(out, "{:width$}", "error")?;
        ERRORS.iter().try_for_each(|error| write!(out, "{error:>22.0e}"))?;
        for sweep in &self.sweeps {
            write!(out, "\n{:width$}", sweep.name)?;
            for error in ERRORS {
                let costs = sweep.seconds_at(error).zip(sweep.evaluations_at(error));
                let cell =
                    costs.map(|(seconds, evaluations)| format!("{:.1} ({evaluations:.0})", 1e6 * seconds));
                write!(out, "{:>22}", cell.as_deref().unwrap_or("-"))?;
            }
        }
        for sweep in &self.sweeps {
            sweep.failure.iter().try_for_each(|error| write!(out, "\n{} failed: {error}", sweep.name))?;
        }
        writeln!(out)
    }
}
