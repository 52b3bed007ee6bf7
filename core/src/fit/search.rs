//! The search for one local optimum, which every kind of fit shares.

use super::cost::{Cost, Linearised};
use super::curvature::{NEAR, Quadratic};
use super::optimise::{Next, least_squares, minimise};
use super::space::Space;
use crate::problem::{Error, ErrorKind};
use nalgebra::DMatrix;
use std::rc::Rc;

/// How often the optimiser is restarted, with new scales, before a fit is called a failure.
pub const ROUNDS: usize = 5;
/// How often it may be moved off a plateau besides.
pub const ESCAPES: usize = 20;
/// The iterations of one round, unless it follows gradients.
pub const ITERATIONS: usize = 200;
/// A round ends once Newton's step is below this many standard errors, or the second number where it is slow.
const FINAL_STEP: f64 = 2e-3;
const SLOW_STEP: f64 = 0.7 * NEAR;
/// An iteration is slow if it gains more than this share of what the last did.
const SLOW: f64 = 0.3;
/// The gain in log-likelihood below which an optimiser that follows gradients stops.
pub const FINAL_GAIN: f64 = 1e-7;

/// What is fitted.
pub trait Objective {
    fn linearised(&self, x: &[f64]) -> Result<Linearised, Error>;

    fn cost(&self, x: &[f64]) -> Result<f64, Error> {
        Ok(self.linearised(x)?.cost())
    }

    /// The cost with its gradient, if that is far cheaper than the Jacobian.
    fn gradient(&self) -> Option<Box<Cost<'_>>> {
        None
    }

    /// The factor by which the cost exceeds a negative log-likelihood.
    fn variance(&self, _at: &Linearised) -> f64 {
        1.0
    }

    /// The tightest relative tolerance of its solves.
    fn rtol(&self) -> f64;

    /// An error ends the search, with no further trials.
    fn may_go_on(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Sees each iterate and its cost. An error ends the search there.
    fn report(&self, _x: &[f64], _cost: f64) -> Result<(), Error> {
        Ok(())
    }
}

/// Where a search ended.
pub struct Found {
    pub x: Vec<f64>,
    pub linearised: Rc<Linearised>,
    pub space: Space,
    /// An error unless that is an optimum.
    pub verdict: Result<(), Error>,
}

/// The relative change of an unknown that the solver's own error can hide.
pub fn resolution(rtol: f64) -> f64 {
    (10.0 * rtol).clamp(1e-10, 1e-3)
}

pub fn search(objective: &dyn Objective, space: Space, x: Vec<f64>) -> Result<Found, Error> {
    let first = objective.linearised(&x).map_err(|error| error.within("with the guess"))?;
    resume(objective, space, (x, Rc::new(first)), ESCAPES)
}

/// Goes on from a point, and may leave so many plateaus.
pub fn resume(
    objective: &dyn Objective,
    mut space: Space,
    mut best: Iterate,
    mut escapes: usize,
) -> Result<Found, Error> {
    let (resolution, mut rounds) = (resolution(objective.rtol()), 0);
    space.measure(&best.0, &best.1);
    let verdict = loop {
        if let Err(error) = objective.may_go_on() {
            break Err(error);
        }
        let stopped;
        (best, stopped) = descend(objective, &space, best)?;
        let (x, here) = (&best.0, &*best.1);
        if let Err(error) = stopped.and_then(|()| objective.may_go_on()) {
            break Err(error);
        }
        let variance = objective.variance(here);
        let converged = Quadratic::of(here).is_at_minimum(x, &space, variance.max(here.misfit()), resolution);
        let lower = (escapes > 0)
            .then(|| {
                escape(
                    &|x| objective.may_go_on().and_then(|()| objective.cost(x)),
                    &space,
                    x,
                    (&here.jacobian, variance),
                )
            })
            .flatten();
        if let Some(lower) = lower.and_then(|x| Some((objective.linearised(&x).ok()?, x))) {
            (best, escapes) = ((lower.1, Rc::new(lower.0)), escapes - 1);
            space = Space::new(space.coordinates, &best.0);
        } else {
            rounds += 1;
            if converged || rounds == ROUNDS {
                break objective
                    .may_go_on()
                    .and_then(|()| judge(converged, &space, x, (&here.jacobian, variance)));
            }
            space.rescale(x);
        }
        space.measure(&best.0, &best.1);
    };
    Ok(Found { x: best.0, linearised: best.1, space, verdict })
}

pub type Iterate = (Vec<f64>, Rc<Linearised>);

/// Whether Newton's step is below so many standard errors. Data without noise are fitted to the last digit.
fn is_near(space: &Space, (x, here): (&[f64], &Linearised), variance: f64, step: f64) -> bool {
    let least = step * step * variance.min(here.misfit());
    Quadratic::of(here).gain_within_sizes(
        x,
        space,
        variance.min(here.misfit()).max(f64::MIN_POSITIVE),
        (least, 0.0),
    ) <= least
}

/// One run of an optimiser. Also returns what the objective said to end it, if it did.
fn descend(
    objective: &dyn Objective,
    space: &Space,
    start: Iterate,
) -> Result<(Iterate, Result<(), Error>), Error> {
    let (mut stopped, mut iterations, mut last) = (Ok(()), 0, (start.1.cost(), f64::INFINITY));
    if is_near(space, (&start.0, &start.1), objective.variance(&start.1), FINAL_STEP) {
        return Ok((start, stopped));
    }
    let best = if let Some(gradient) = objective.gradient() {
        let x = minimise(space, &start.0, (&gradient, FINAL_GAIN), &mut |x, cost| {
            stopped = objective.report(x, cost);
            if stopped.is_ok() { Next::Iterate } else { Next::Finish }
        })?;
        let linearised = Rc::new(objective.linearised(&x)?);
        (x, linearised)
    } else {
        least_squares(space, start, &|x| objective.linearised(x), &mut |x, here| {
            let (variance, gain) = (objective.variance(here), last.0 - here.cost());
            let is_slow = gain > SLOW * std::mem::replace(&mut last, (here.cost(), gain)).1;
            (stopped, iterations) = (objective.report(x, here.cost()), iterations + 1);
            let is_there = gain < variance
                && is_near(space, (x, here), variance, if is_slow { SLOW_STEP } else { FINAL_STEP });
            if stopped.is_err() || iterations == ITERATIONS || is_there {
                Next::Finish
            } else {
                Next::Iterate
            }
        })?
    };
    Ok((best, stopped))
}

/// The free unknowns but those of the noise, each with the change of the residuals where it changes by its own size.
fn influences(space: &Space, x: &[f64], jacobian: &DMatrix<f64>) -> Vec<(usize, f64)> {
    let shapes = space.free().filter(|&i| !space.coordinates[i].is_noise);
    shapes.map(|i| (i, jacobian.column(i).norm() * space.size(x, i))).collect()
}

/// A clearly lower point, from large changes of single unknowns that hardly matter at `x`. A rate that is far too high or too
/// low lies on a plateau, where no derivative shows the way.
pub fn escape(
    cost: &dyn Fn(&[f64]) -> Result<f64, Error>,
    space: &Space,
    x: &[f64],
    (jacobian, variance): (&DMatrix<f64>, f64),
) -> Option<Vec<f64>> {
    const RUNGS: i32 = 20;
    let weak =
        influences(space, x, jacobian).into_iter().filter(|(_, influence)| influence * influence < variance);
    let (mut weak, mut best) = (weak.peekable(), x.to_vec());
    weak.peek()?;
    let mut lowest = cost(x).ok()?;
    for (i, _) in weak {
        let (own, from, size, level) = (space.coordinates[i], x[i], space.size(x, i), lowest);
        let factors = |k: i32| from + f64::from(k) * std::f64::consts::LN_10;
        let sums = |k: i32| from + f64::from(k.signum()) * size * 10f64.powi(k.abs() - 1);
        // A plain number may be a rate, or the logarithm of one.
        let inward = |k: i32| from / 3f64.powi(k.abs());
        for sign in [-1, 1] {
            let ladder: &dyn Fn(i32) -> f64 = match () {
                () if own.is_logarithm => &factors,
                () if f64::from(sign) * from < 0.0 && from.abs() > 0.1 * size => &inward,
                () => &sums,
            };
            let (mut trial, mut last) = (best.clone(), from);
            for rung in 1..=if own.is_logarithm || f64::from(sign) * from < 0.0 { RUNGS } else { RUNGS / 3 } {
                trial[i] = ladder(sign * rung).clamp(own.lower, own.upper);
                if std::mem::replace(&mut last, trial[i]) == trial[i] {
                    break;
                }
                let Some(there) = cost(&trial).ok().filter(|there| *there < lowest + variance) else { break };
                if there < lowest.min(level - 10.0 * NEAR * NEAR * variance - 1e-5 * level.abs()) {
                    (best[i], lowest) = (trial[i], there);
                }
            }
        }
    }
    (best != x).then_some(best)
}

/// Whether the end of a search may be called an optimum.
pub fn judge(
    converged: bool,
    space: &Space,
    x: &[f64],
    (jacobian, variance): (&DMatrix<f64>, f64),
) -> Result<(), Error> {
    let (influences, values) = (influences(space, x, jacobian), space.values(x));
    let place = if values.len() <= 20 { format!("at {values:?}") } else { "at a point".to_owned() };
    let reason = if !influences.is_empty()
        && influences.iter().all(|(_, influence)| *influence < 1e-3 * variance.sqrt())
    {
        "where the data depend on none of the unknowns; try a guess that brings the solution nearer to the data"
    } else if converged {
        return Ok(());
    } else {
        "which is not an optimum; try a better guess, bounds or tighter tolerances"
    };
    Err(Error::new(ErrorKind::NotConverged, format!("the fit stopped {place}, {reason}")))
}
