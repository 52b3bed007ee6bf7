//! The negative log-likelihood of all experiments, and the watch over a search for its minimum.

use super::data::Term;
use super::layout::{Course, Layout, Measured};
use super::simulate::Simulation;
use super::{Estimation, Noise, Progress};
use crate::Flow;
use crate::fit::Work;
use crate::fit::cost::{Cost, Linearised};
use crate::fit::search::Objective;
use crate::problem::{Error, ErrorKind, Options, check_finite};
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use std::cell::{Cell, RefCell};
use std::f64::consts::TAU;
use std::sync::OnceLock;
use std::time::Instant;

/// A gradient is found in reverse once an experiment depends on more unknowns than the first number. Beyond the second, the
/// many iterations that gradients alone need cost less than the few with a Jacobian.
const MOST_DIRECTIONS: (usize, usize) = (4, 150);

/// What the searches of one call share.
pub struct Call<'e> {
    pub estimation: &'e Estimation<'e>,
    pub layout: &'e Layout,
    pub rough: Options,
    began: Instant,
    /// Why all of them are to end.
    pub stopped: OnceLock<&'static str>,
}

impl<'e> Call<'e> {
    pub fn new(estimation: &'e Estimation<'e>) -> Result<Self, Error> {
        let rough = super::stages::roughened(&estimation.options);
        Ok(Self {
            estimation,
            rough,
            layout: estimation.layout()?,
            began: Instant::now(),
            stopped: OnceLock::new(),
        })
    }

    /// The objective of a search, which may be one of many `start`s that run at once.
    pub fn objective(&self, start: Option<usize>) -> Posed<'_> {
        Posed {
            call: self,
            options: &self.estimation.options,
            start,
            work: Cell::default(),
            profiled: RefCell::default(),
        }
    }

    /// An error once the call is to end.
    pub fn check(&self) -> Result<(), Error> {
        if self.estimation.max_time.is_some_and(|limit| self.began.elapsed() > limit) {
            self.stopped.get_or_init(|| "the fit ran out of time; raise max_time");
        }
        if self.estimation.options.interrupt.as_ref().is_some_and(|interrupt| interrupt.0()) {
            self.stopped.get_or_init(|| "the fit was interrupted");
        }
        self.stopped.get().map_or(Ok(()), |&reason| Err(Error::new(ErrorKind::Stopped, reason)))
    }
}

pub struct Posed<'c> {
    pub call: &'c Call<'c>,
    pub options: &'c Options,
    pub start: Option<usize>,
    pub work: Cell<Work>,
    /// The levels of noise that follow the residuals, each with its latest coordinate.
    pub profiled: RefCell<Vec<(usize, f64)>>,
}

impl Posed<'_> {
    /// Sets the profiled levels to the root mean square of their residuals.
    fn profile<'p>(
        &self,
        values: &mut [f64],
        predictions: impl Iterator<Item = &'p Vec<f64>>,
    ) -> Result<(), Error> {
        if self.profiled.borrow().is_empty() {
            return Ok(());
        }
        let mut sums = vec![(0.0, 0.0); values.len()];
        self.terms((values, predictions), |measured, term, _| {
            measured
                .level
                .iter()
                .for_each(|&i| sums[i] = (sums[i].0 + term.residual * term.residual, sums[i].1 + 1.0));
        })?;
        for (i, x) in self.profiled.borrow_mut().iter_mut() {
            let (own, level) =
                (self.call.layout.coordinates[*i], values[*i] * (sums[*i].0 / sums[*i].1).sqrt());
            *x = own.of(level.max(1e-100)).clamp(own.lower, own.upper);
            values[*i] = own.value(*x);
        }
        Ok(())
    }

    fn count(&self, more: Work) {
        let mut work = self.work.get();
        work += more;
        self.work.set(work);
    }

    /// The values at these coordinates, and their derivatives.
    pub fn values(&self, x: &[f64]) -> [Vec<f64>; 2] {
        let each = || x.iter().zip(&self.call.layout.coordinates);
        [each().map(|(&x, own)| own.value(x)).collect(), each().map(|(&x, own)| own.rate(x)).collect()]
    }

    /// Runs `job` on each of `courses`, in parallel unless several searches already are.
    pub fn simulate<R: Send>(
        &self,
        (courses, values): (&[Course], &[f64]),
        job: impl Fn(&mut Simulation) -> Result<R, Error> + Sync,
    ) -> Result<Vec<R>, Error> {
        let (estimation, layout, options) = (self.call.estimation, self.call.layout, self.options);
        let one = |course: &Course| {
            let outcome = Simulation::new((estimation, layout, options), course, values)
                .and_then(|mut own| Ok((job(&mut own)?, own.work)));
            outcome.map_err(|error| {
                error.within(&format!("experiment `{}`", estimation.experiments[course.experiment].name))
            })
        };
        let outcomes: Vec<_> = match self.start.is_none() && courses.len() > 1 {
            true => courses.par_iter().map(one).collect(),
            false => courses.iter().map(one).collect(),
        };
        outcomes.iter().flatten().for_each(|(_, work)| self.count(*work));
        let results = outcomes.into_iter().map(|outcome| Ok(outcome?.0)).collect::<Result<Vec<_>, Error>>();
        if results.as_ref().is_err_and(|error| error.kind() == ErrorKind::Stopped) {
            self.call.stopped.get_or_init(|| "the fit was interrupted");
        }
        self.count(Work { points: 1, failures: results.is_err().into(), ..Work::default() });
        results
    }

    /// Calls `add` with each measured row, its term, and its place among the courses' readings.
    fn terms<'p>(
        &self,
        (values, predictions): (&[f64], impl Iterator<Item = &'p Vec<f64>>),
        mut add: impl FnMut(Measured, Term, (usize, usize)),
    ) -> Result<(), Error> {
        let layout = self.call.layout;
        for (index, (course, predictions)) in layout.courses.iter().zip(predictions).enumerate() {
            for (place, (reading, &predicted)) in course.readings.iter().zip(predictions).enumerate() {
                let Some(measured) = layout.measured[reading.row] else { continue };
                let (noise, level) =
                    (measured.noise, measured.level.map_or_else(|known| known, |i| values[i]));
                let term = noise.term(predicted, measured.value, level);
                if !(term.residual * term.residual + term.rest).is_finite() {
                    let message = format!(
                        "row {} has no density, since its observable is {predicted:?} and its {noise:?} noise {level:?}",
                        reading.row
                    );
                    return Err(Error::new(ErrorKind::NotFinite, message));
                }
                add(measured, term, (index, place));
            }
        }
        Ok(())
    }

    /// The unknown, the residual, its slope and the rest of each prior.
    fn priors(&self, x: &[f64]) -> impl Iterator<Item = (usize, f64, f64, f64)> {
        let prior = |&(i, mean, deviation): &(usize, f64, f64)| {
            (i, (x[i] - mean) / deviation, deviation.recip(), (deviation * TAU.sqrt()).ln())
        };
        self.call.layout.priors.iter().map(prior)
    }

    /// The most free unknowns that one experiment depends on.
    fn directions(&self, values: &[f64]) -> usize {
        let Call { estimation, layout, .. } = self.call;
        let simulations = layout
            .courses
            .iter()
            .filter_map(|course| Simulation::new((estimation, layout, self.options), course, values).ok());
        simulations.map(|simulation| simulation.moving().len()).max().unwrap_or(0)
    }

    /// The cost and its gradient, by the cheaper mode.
    pub fn cost_and_gradient(&self, x: &[f64]) -> Result<(f64, DVector<f64>), Error> {
        if self.directions(&self.values(x)[0]) > MOST_DIRECTIONS.0 {
            return self.in_reverse(x);
        }
        let found = self.linearised(x)?;
        Ok((found.cost(), found.jacobian.tr_mul(&found.residuals)))
    }

    fn in_reverse(&self, x: &[f64]) -> Result<(f64, DVector<f64>), Error> {
        let (layout, [values, rates]) = (self.call.layout, self.values(x));
        let weight = |row: usize, predicted: f64| {
            layout.measured[row].map_or(0.0, |Measured { value, noise, level }| {
                let term = noise.term(predicted, value, level.map_or_else(|known| known, |i| values[i]));
                term.residual * term.residual_slope + term.rest_slope
            })
        };
        let found = self.simulate((&layout.courses, &values), |own| own.gradient(&weight))?;
        let (mut cost, mut gradient) =
            (0.0, found.iter().fold(DVector::zeros(x.len()), |sum, own| sum + &own.1));
        self.terms((&values, found.iter().map(|own| &own.0)), |measured, Term { residual, rest, .. }, _| {
            cost += 0.5 * residual * residual + rest;
            measured.level.iter().for_each(|&i| gradient[i] += (1.0 - residual * residual) / values[i]);
        })?;
        gradient.component_mul_assign(&DVector::from_vec(rates));
        for (i, residual, slope, rest) in self.priors(x) {
            cost += 0.5 * residual * residual + rest;
            gradient[i] += residual * slope;
        }
        check_finite("the gradient", gradient.as_slice())?;
        Ok((cost, gradient))
    }
}

impl Objective for Posed<'_> {
    /// Where a row's deviation varies, the derivative of its logarithm gets a row of its own, with the residual 1. That makes
    /// the gradient right, and the Hessian Fisher's information. Rows of one unknown level share it.
    fn linearised(&self, x: &[f64]) -> Result<Linearised, Error> {
        let (layout, [mut values, rates], n) = (self.call.layout, self.values(x), x.len());
        let found = self.simulate((&layout.courses, &values), |own| own.linearised(&rates))?;
        self.profile(&mut values, found.iter().map(|own| &own.0))?;
        let (mut residuals, mut rows, mut rest, mut shared) = (Vec::new(), Vec::new(), 0.0, vec![0.0_f64; n]);
        let mut push = |residual: f64, slopes: Option<(f64, &[f64])>, own: Option<(usize, f64)>| {
            residuals.push(residual);
            rows.extend((0..n).map(|i| slopes.map_or(0.0, |(factor, slopes)| factor * slopes[i])));
            own.into_iter().for_each(|(i, slope)| rows[(residuals.len() - 1) * n + i] += slope);
        };
        self.terms((&values, found.iter().map(|own| &own.0)), |measured, term, (course, place)| {
            let slopes = &found[course].1.as_slice()[place * n..][..n];
            let level = |factor: f64| measured.level.ok().map(|i| (i, factor * rates[i] / values[i]));
            push(term.residual, Some((term.residual_slope, slopes)), level(-term.residual));
            rest += term.rest;
            if measured.noise == Noise::Proportional {
                push(1.0, Some((term.rest_slope, slopes)), level(1.0));
                rest -= 0.5;
            } else if let Ok(i) = measured.level {
                shared[i] += 1.0;
            }
        })?;
        for (i, count) in shared.into_iter().enumerate().filter(|&(_, count)| count > 0.0) {
            push(count.sqrt(), None, Some((i, count.sqrt() * rates[i] / values[i])));
            rest -= 0.5 * count;
        }
        for (i, residual, slope, own) in self.priors(x) {
            push(residual, None, Some((i, slope)));
            rest += own;
        }
        let jacobian = DMatrix::from_row_slice(residuals.len(), n, &rows);
        Linearised::new(DVector::from_vec(residuals), jacobian, rest)
    }

    fn cost(&self, x: &[f64]) -> Result<f64, Error> {
        let [mut values, _] = self.values(x);
        let found = self.simulate((&self.call.layout.courses, &values), |own| own.predictions())?;
        self.profile(&mut values, found.iter())?;
        let mut cost = self.priors(x).map(|(_, residual, _, rest)| 0.5 * residual * residual + rest).sum();
        self.terms((&values, found.iter()), |_, term, _| {
            cost += 0.5 * term.residual * term.residual + term.rest
        })?;
        Ok(cost)
    }

    fn gradient(&self) -> Option<Box<Cost<'_>>> {
        let guess: Vec<f64> = self.call.estimation.unknowns.iter().map(|unknown| unknown.guess).collect();
        let are_many = guess.len() > MOST_DIRECTIONS.1 && self.directions(&guess) > MOST_DIRECTIONS.1;
        are_many.then(|| Box::new(|x: &[f64]| self.in_reverse(x)) as _)
    }

    fn rtol(&self) -> f64 {
        let components = self.call.layout.courses[0].shape.start.len();
        self.options.rtol.least_of("rtol", components).unwrap_or(1.0)
    }

    fn may_go_on(&self) -> Result<(), Error> {
        if self.work.get().iterations >= self.call.estimation.max_iterations {
            return Err(Error::new(
                ErrorKind::Stopped,
                "the fit ran out of iterations; raise max_iterations",
            ));
        }
        self.call.check()
    }

    fn report(&self, x: &[f64], cost: f64) -> Result<(), Error> {
        self.count(Work { iterations: 1, ..Work::default() });
        let (estimation, work) = (self.call.estimation, self.work.get());
        if let Some(callback) = &estimation.progress {
            let (start, [mut values, _]) = (self.start.unwrap_or(0), self.values(x));
            self.profiled
                .borrow()
                .iter()
                .for_each(|&(i, x)| values[i] = self.call.layout.coordinates[i].value(x));
            if callback(&Progress {
                start,
                iteration: work.iterations,
                log_likelihood: -cost,
                values: &values,
                work,
            }) == Flow::Stop
            {
                self.call.stopped.get_or_init(|| "the fit was stopped by its callback");
            }
        }
        self.may_go_on()
    }
}
