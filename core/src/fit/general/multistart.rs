//! Fits from many random starts.

use super::Estimation;
use super::objective::Call;
use crate::fit::space::Space;
use crate::fit::{Optimum, Work};
use crate::plot::{Colour, Figure, Series};
use crate::problem::{Error, ErrorKind, Failure};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Fits whose log-likelihoods differ by less have found the same optimum, or one as good.
const SAME: f64 = 0.05;
/// A fit whose log-likelihood is lower than the best by more is not worth finishing.
const OUTRUN: f64 = 5.0;
/// Each keeps its start and its end.
const MOST_STARTS: usize = 1_000_000;

/// One fit of a [`Multistart`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Run {
    /// The values that it began with.
    pub start: Vec<f64>,
    /// Those that it ended with.
    pub values: Vec<f64>,
    /// At the end, and from rough solves if that is more than 5 below the best. It is minus infinity if the start could not be solved, or was never tried.
    pub log_likelihood: f64,
    /// Whether the end is a local optimum.
    pub converged: bool,
    /// What it took.
    pub work: Work,
}

/// The result of [`Estimation::multistart`].
#[derive(Clone, Debug)]
pub struct Multistart {
    best: Optimum,
    runs: Vec<Run>,
}

impl Multistart {
    /// The best optimum.
    pub fn best(&self) -> &Optimum {
        &self.best
    }

    /// All fits, the best first.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// How many of them came within 0.05 of the best log-likelihood. If that is 1, a better optimum may well exist.
    pub fn hits(&self) -> usize {
        self.runs.iter().filter(|run| run.log_likelihood >= self.best.log_likelihood() - SAME).count()
    }

    /// The work of all of them.
    pub fn work(&self) -> Work {
        let mut work = Work::default();
        self.runs.iter().for_each(|run| work += run.work);
        work
    }

    /// The waterfall: how far each fit ended below the best, in order. Each plateau is an optimum that was found again.
    pub fn figure(&self) -> Figure {
        let points = |converged: bool| {
            let own = (1..)
                .zip(&self.runs)
                .filter(move |(_, run)| run.converged == converged && run.log_likelihood.is_finite());
            own.map(|(rank, run)| (f64::from(rank), 1.0 + self.runs[0].log_likelihood - run.log_likelihood))
                .collect::<Vec<_>>()
        };
        let title = format!("{} of {} starts reached the best fit", self.hits(), self.runs.len());
        let series = [(true, Colour::Blue, "optimum"), (false, Colour::Red, "no optimum")]
            .into_iter()
            .filter(|&(converged, ..)| !points(converged).is_empty())
            .map(|(converged, colour, label)| Series::markers(points(converged)).colour(colour).label(label));
        series
            .fold(Figure::new(title), Figure::with)
            .x_label("rank")
            .y_label("1 + log-likelihood below the best")
            .log_y()
    }
}

/// Fits from each start. Those that end far below the best keep their rough result, unless roughness is seen to mislead.
fn run_all(call: &Call, space: &Space, starts: &[Vec<f64>]) -> Vec<(Run, Result<(), Error>)> {
    let around = |x: &[f64]| Space::new(space.coordinates.clone(), x);
    let approach = |(index, x): (usize, &Vec<f64>)| {
        let objective = call.objective(Some(index));
        (call.check().ok().and_then(|()| objective.approach(&around(x), x)), objective.work.get())
    };
    let approaches: Vec<_> = starts.par_iter().enumerate().with_max_len(1).map(approach).collect();
    let end = |index: usize, (x, cost): (&[f64], f64), verdict: Result<(), Error>, work| {
        let (start, values) = (space.values(&starts[index]), space.values(x));
        (Run { start, values, log_likelihood: -cost, converged: verdict.is_ok(), work }, verdict)
    };
    let misleads = AtomicBool::new(false);
    let finish = |index: usize| {
        let (objective, x, (rough, work)) = (call.objective(Some(index)), &starts[index], &approaches[index]);
        objective.work.set(*work);
        if let (Err(error), None) = (call.check(), rough) {
            return end(index, (x, f64::INFINITY), Err(error), *work);
        }
        let (found, agrees) = objective.finish(around(x), x, rough.as_ref());
        misleads.fetch_or(rough.is_some() && !agrees, Relaxed);
        match found {
            Ok(found) => end(index, (&found.x, found.linearised.cost()), found.verdict, objective.work.get()),
            Err(error) => end(index, (x, f64::INFINITY), Err(error), objective.work.get()),
        }
    };
    let least = approaches
        .iter()
        .flat_map(|(rough, _)| rough)
        .fold(f64::INFINITY, |least, rough| rough.cost.min(least));
    let outrun = |index: usize| approaches[index].0.as_ref().filter(|rough| rough.cost > least + OUTRUN);
    let (behind, ahead): (Vec<_>, Vec<_>) = (0..starts.len()).partition(|&index| outrun(index).is_some());
    let mut ends: Vec<_> = ahead.into_par_iter().with_max_len(1).map(finish).collect();
    let misleads = misleads.load(Relaxed);
    let leave = |index: usize| match outrun(index).filter(|_| !misleads) {
        Some(rough) => {
            let verdict = rough
                .converged
                .then_some(())
                .ok_or_else(|| Error::new(ErrorKind::NotConverged, "it is no optimum"));
            end(index, (&rough.x, rough.cost), verdict, approaches[index].1)
        }
        None => finish(index),
    };
    ends.par_extend(behind.into_par_iter().with_max_len(1).map(leave));
    ends
}

impl Estimation<'_> {
    /// Fits from `count` starts, in parallel. Each unknown is drawn evenly between its bounds, or between their logarithms, or
    /// else from its prior. A level of noise that has neither keeps its guess. The result depends on the seed alone.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), if an unknown has neither bounds nor a prior, or if no start can be solved. A multistart that is
    /// stopped, or whose best fit is no optimum, holds the fits so far.
    pub fn multistart(&self, count: usize, seed: u64) -> Result<Multistart, Failure<Multistart>> {
        let (call, (space, guess)) = (Call::new(self)?, self.start()?);
        if !(1..=MOST_STARTS).contains(&count) {
            return Err(Error::invalid(format!(
                "there are {count} starts, but there must be from 1 to {MOST_STARTS}"
            ))
            .into());
        }
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let starts =
            (0..count).map(|_| self.draw(&space, &guess, &mut rng)).collect::<Result<Vec<_>, _>>()?;
        let mut ends = run_all(&call, &space, &starts);
        ends.sort_by(|a, b| b.0.log_likelihood.total_cmp(&a.0.log_likelihood));
        let (runs, mut verdicts): (Vec<Run>, Vec<_>) = ends.into_iter().unzip();
        let is_best = |run: &Run| run.converged && run.log_likelihood >= runs[0].log_likelihood - SAME;
        let index = runs.iter().position(is_best).unwrap_or(0);
        let verdict = call
            .stopped
            .get()
            .map_or(verdicts.swap_remove(index), |&reason| Err(Error::new(ErrorKind::Stopped, reason)));
        if runs[0].log_likelihood == f64::NEG_INFINITY {
            verdict.map_err(|error| error.within("no start could be solved"))?;
            unreachable!("a start without a likelihood has an error");
        }
        let multistart = Multistart { best: self.at(&runs[index].values)?.with_work(runs[index].work), runs };
        match verdict {
            Ok(()) => Ok(multistart),
            Err(error) => Err(Failure::new(error, multistart)),
        }
    }

    fn draw(&self, space: &Space, guess: &[f64], rng: &mut Xoshiro256PlusPlus) -> Result<Vec<f64>, Error> {
        let (priors, mut x) = (&self.layout()?.priors, guess.to_vec());
        for i in space.free() {
            let (own, prior) = (space.coordinates[i], priors.iter().find(|prior| prior.0 == i));
            if (own.upper - own.lower).is_finite() {
                x[i] = own.lower + (own.upper - own.lower) * rng.random::<f64>();
            } else if let Some((_, mean, deviation)) = prior {
                x[i] = mean + deviation * rng.sample::<f64, _>(StandardNormal);
            } else if !own.is_noise {
                let name = &self.unknowns[i].name;
                return Err(Error::invalid(format!(
                    "unknown `{name}` needs finite bounds or a prior to draw its starts from"
                )));
            }
        }
        Ok(space.clamped(x.into_iter()))
    }
}
