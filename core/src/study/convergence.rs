//! The order that a solver shows on ever finer grids.

use super::TestProblem;
use crate::problem::{Error, ErrorKind, Field, State};
use crate::stepping::{Solver, Trajectory};
use std::fmt;

/// Errors below this are too near rounding to show an order.
const FLOOR: f64 = 2e-14;
/// Rounding errors add up as a random walk does, but for about this much a step, which an iteration leaves on one side.
const BIAS: f64 = 1e-15;
/// An error above this says that the steps are still too long, or unstable.
const CEILING: f64 = 0.1;
/// The grids have 2, 3, 4, 6, 8, 11, ... steps, up to 2^16.
const GRIDS: std::ops::RangeInclusive<i32> = 2..=32;
/// The order is fitted to this many of the finest grids.
const FITTED: usize = 3;
/// If the next grid moves the result by less than this share of its error, that error is the end value's.
const SETTLED: f64 = 0.1;
/// Errors must be this many times the end value's own to show an order.
const CLEARANCE: f64 = 100.0;

/// Errors on ever finer grids, from [`TestProblem::convergence`]. It prints as a table.
#[derive(Clone, Debug)]
pub struct Convergence {
    problem: String,
    points: Vec<(f64, f64)>,
}

impl<F: Field<S> + Clone, S: State<Scalar = f64>> TestProblem<F, S> {
    /// Solves with a method or a filter on even grids, until the error nears rounding or there are 65,536
    /// steps. Coarse grids on which the solve fails are left out, and so are fine ones on which the solver is
    /// about as accurate as the given end value.
    ///
    /// # Errors
    /// If fewer than two grids remain with an error below 0.1, so that no order can be seen.
    pub fn convergence<V>(&self, solver: V) -> Result<Convergence, Error>
    where
        V: Solver<S, Output: Trajectory<State = S>> + Clone,
    {
        let (problem, (start, end)) = (self.checked()?, self.problem.options.span);
        let mut points = Vec::new();
        let far = || Error::new(ErrorKind::NotConverged, "the error stays above 0.1; check the end value");
        let mut reason = far();
        let (mut previous, mut end_error, mut near_rounding) = (None, 0.0, false);
        for steps in GRIDS.map(|grid| std::f64::consts::SQRT_2.powi(grid).round()) {
            let h = (end - start).abs() / steps;
            let result = problem.clone().fixed_step(h).solve(solver.clone()).map_err(Error::from);
            match result.and_then(|path| path.state_at(end)).map(|u| (self.distance(&u, &self.end), u)) {
                Ok((error, u)) if error <= CEILING => {
                    let change = previous.map_or(f64::INFINITY, |coarser| self.distance(&u, &coarser));
                    let settled = error > FLOOR && change < SETTLED * error;
                    (previous, end_error) = (Some(u), if settled { error } else { 0.0 });
                    // Further grids only test the end value.
                    near_rounding |= error < (FLOOR * steps.sqrt()).max(BIAS * steps);
                    if !near_rounding {
                        points.push((h, error));
                    } else if error.min(change) < FLOOR {
                        break;
                    }
                }
                _ if near_rounding => break,
                Ok(_) => (points, reason) = (Vec::new(), far()),
                Err(error) => (points, reason) = (Vec::new(), error),
            }
        }
        if let Some(blurred) = points.iter().position(|&(_, error)| error < CLEARANCE * end_error) {
            points.truncate(blurred);
            let message = format!("the error stops falling at {end_error:.1e}; check the end value");
            reason = Error::new(ErrorKind::NotConverged, message);
        } else if near_rounding {
            reason = Error::invalid("the solver is exact to rounding; choose a harder problem");
        }
        if points.len() < 2 {
            return Err(reason.within(&format!("no order can be seen on {}", self.name)));
        }
        Ok(Convergence { problem: self.name.clone(), points })
    }
}

fn slope(coarse: (f64, f64), fine: (f64, f64)) -> f64 {
    (coarse.1 / fine.1).ln() / (coarse.0 / fine.0).ln()
}

impl Convergence {
    /// The problem's name.
    pub fn problem(&self) -> &str {
        &self.problem
    }

    /// The pairs `(h, error)`, by decreasing h.
    pub fn points(&self) -> &[(f64, f64)] {
        &self.points
    }

    /// The slope of log error against log h over the last halving of h.
    pub fn order(&self) -> f64 {
        slope(self.points[self.points.len().saturating_sub(FITTED)], self.points[self.points.len() - 1])
    }

    /// The errors against the step size.
    #[cfg(feature = "plot")]
    pub fn figure(&self) -> crate::plot::Figure {
        use crate::plot::{Figure, Series};
        let axes =
            Figure::new(format!("Convergence on {}", self.problem)).x_label("h").y_label("relative error");
        let label = format!("observed order {:.2}", self.order());
        axes.log_x().log_y().with(Series::marked_line(self.points.iter().copied()).label(label))
    }
}

impl fmt::Display for Convergence {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{:>10}{:>11}{:>8}", "h", "error", "slope")?;
        for (index, &(h, error)) in self.points.iter().enumerate() {
            write!(out, "{h:>10.2e}{error:>11.2e}")?;
            match index.checked_sub(1) {
                Some(before) => writeln!(out, "{:>8.2}", slope(self.points[before], (h, error)))?,
                None => writeln!(out)?,
            }
        }
        writeln!(out, "observed order on {}: {:.2}", self.problem, self.order())
    }
}
