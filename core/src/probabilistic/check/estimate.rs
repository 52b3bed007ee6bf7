//! The error of the mean at the checked times, from a solve that is known to be better.

use super::companion::{Companion, Truth, follow};
use super::lost;
use crate::number::Scalar;
use crate::number::simd::Portable;
use crate::probabilistic::Posterior;
use crate::probabilistic::posterior::Marginal;
use crate::probabilistic::reference::Reference;
use crate::problem::{Error, Save, State, System, Task, Tolerance};
use crate::rk::declared::Tableau;
use crate::stepping::{Kept, shift};

/// Below this share of its `atol`, the error of a component that is held to its own size changes within a step, and so
/// between the checked times.
const UNRESOLVED: f64 = 5e-4;

/// A filter that checks itself does so at this share of its tolerance. The result counts if it took so many times the steps.
const OWN_TIGHTENING: f64 = 0.03;
const MORE_STEPS: f64 = 1.3;
/// About the share of the first solve's error that the second has.
const OWN_SHARE: f64 = 0.1;
/// No tighter, since a multistep method magnifies rounding.
const OWN_TIGHTEST: f64 = 100.0;

/// An error between two checked times is checked too if it is this many times theirs.
const OUTSTANDING: f64 = 1.5;

/// An error counts as resolved at this many of the method's tolerances. Radau methods stay well below theirs.
fn clearance(method: &Tableau) -> f64 {
    if method.explicit || method.order < 5 { 10.0 } else { 3.0 }
}

/// The true solution less the mean, as far as it could be found.
pub struct Estimate<S> {
    errors: Vec<S>,
    pub outcome: Result<(), Error>,
    /// The share of the tolerance by which they may be off.
    tighten: f64,
    /// By how much more, by time and then entry. Empty unless the filter checked itself, or chaos may have defeated the check.
    doubts: Vec<f64>,
    /// Further errors, where the true solution has a front that the mean has at another time.
    fronts: Vec<Front<S>>,
}

struct Front<S> {
    /// The checked time before it.
    point: usize,
    t: f64,
    error: S,
}

impl<S> Estimate<S> {
    /// All errors in order, each after the last of the checked `times` that it has reached, and its own time.
    pub fn take_errors(&mut self, times: &[f64]) -> (Vec<usize>, Vec<f64>, Vec<S>) {
        let (mut all, mut fronts) = (<(Vec<_>, Vec<_>, Vec<_>)>::default(), self.fronts.drain(..).peekable());
        for (point, error) in self.errors.drain(..).enumerate() {
            all.extend([(point, times[point], error)]);
            all.extend(
                std::iter::from_fn(|| fronts.next_if(|front| front.point == point))
                    .map(|front| (point, front.t, front.error)),
            );
        }
        all
    }
}

pub struct Comparison<'c, S: State> {
    reference: Reference<'c, S>,
    task: Task<'c, S>,
    times: &'c [f64],
    means: &'c [S],
    tolerance: Tolerance,
    /// Where none is given, a component's `atol` is in the units of its peak.
    atols: Vec<f64>,
}

impl<'c, S: State> Comparison<'c, S> {
    pub fn new(
        reference: Reference<'c, S>,
        task: Task<'c, S>,
        (common, floors): &(f64, Vec<f64>),
        times: &'c [f64],
        means: &'c [S],
    ) -> Result<Self, Error> {
        let mut tolerance = System::new(task)?.tolerance;
        tolerance.set_floors(*common, floors);
        let mut atols = vec![0.0; task.start.components().len()];
        for mean in means {
            atols.iter_mut().zip(mean.components()).for_each(|(peak, x)| *peak = x.value().abs().max(*peak));
        }
        for (i, peak) in atols.iter_mut().enumerate() {
            *peak = tolerance.of(i).atol.min(tolerance.of(i).at(*peak));
        }
        Ok(Self { reference, task, times, means, tolerance, atols })
    }

    #[inline]
    fn allowance(&self, point: usize, i: usize) -> f64 {
        self.atols[i] + self.tolerance.of(i).rtol * self.means[point].components()[i].value().abs()
    }

    fn in_tolerances(&self, values: &[S]) -> f64 {
        let squares = values.iter().zip(self.means).map(|(x, mean)| {
            self.tolerance.mean_square(Portable, x.components(), mean.components(), mean.components())
        });
        (squares.sum::<f64>() / self.means.len() as f64).sqrt()
    }

    /// Large components must be resolved too, even where small ones use more of their tolerance.
    fn plainly(&self, errors: &[S]) -> f64 {
        let (mut squares, mut allowed) = (0.0, 0.0);
        for (point, error) in errors.iter().enumerate() {
            for (i, error) in error.components().iter().enumerate() {
                (squares, allowed) =
                    (squares + error.value().powi(2), allowed + self.allowance(point, i).powi(2));
            }
        }
        (squares / allowed).sqrt()
    }

    /// Also returns the companion's steps.
    fn by(
        &self,
        companion: Companion<S>,
        posterior: &mut Posterior<S>,
        tighten: f64,
    ) -> (Estimate<S>, usize) {
        let Truth { states: mut errors, steps, outcome, .. } =
            follow((self.reference, companion), self.task, posterior, Save::At(self.times.to_vec()), tighten);
        for (error, mean) in errors.iter_mut().zip(self.means) {
            error.components_mut().iter_mut().zip(mean.components()).for_each(|(x, &mean)| *x = *x - mean);
        }
        (Estimate { errors, outcome, tighten, doubts: Vec::new(), fronts: Vec::new() }, steps)
    }

    /// By the filter itself on shorter steps, which leave a small share of its error in every component.
    fn by_filter(&self, companion: Companion<S>, posterior: &mut Posterior<S>) -> Option<Estimate<S>> {
        if matches!(companion, Companion::Method)
            || OWN_TIGHTENING * self.tolerance.rtol < OWN_TIGHTEST * self.reference.tightest()
        {
            return None;
        }
        let (estimate, steps) = self.by(companion, posterior, OWN_TIGHTENING);
        let is_finer = steps as f64 >= MORE_STEPS * posterior.stats.steps as f64;
        (estimate.outcome.is_ok() && is_finer).then(|| Estimate {
            tighten: 0.0,
            doubts: self.own_doubts(&estimate.errors),
            ..estimate
        })
    }

    /// The errors of the filter's second solve. In some components those cancel the first one's by chance, so each gets a share of what
    /// is typical at that time: the geometric mean of what small components and large ones show.
    fn own_doubts(&self, errors: &[S]) -> Vec<f64> {
        let mut doubts = Vec::with_capacity(errors.len() * self.atols.len());
        for (point, error) in errors.iter().enumerate() {
            let (first, mut each, mut squares, mut allowed) = (doubts.len(), 0.0, 0.0, 0.0);
            for (i, error) in error.components().iter().map(|error| error.value()).enumerate() {
                let allowance = self.allowance(point, i);
                doubts.push(allowance);
                each += (error / allowance).powi(2) / self.atols.len() as f64;
                (squares, allowed) = (squares + error * error, allowed + allowance * allowance);
            }
            let share = OWN_SHARE * f64::sqrt(f64::sqrt(each * squares / allowed));
            doubts[first..].iter_mut().for_each(|doubt| *doubt *= share.min(OWN_TIGHTENING));
        }
        doubts
    }

    /// By the filter's method, whose tolerance is tightened until the error stands clear of it or of `rounding`.
    fn by_method(&self, posterior: &mut Posterior<S>, rounding: f64) -> Estimate<S> {
        let (settings, clearance) = (posterior.chain.settings, clearance(self.reference.plan.tableau));
        // EK1 of a high order errs far less than its tolerance, and a first guess that is too loose costs a solve.
        let guess = if settings.jacobian && settings.order >= 5 { 2e-3 } else { 1e-2 };
        let (mut tighten, mut looser) = (f64::min(guess, 1e-5 / self.tolerance.rtol), None);
        loop {
            let estimate =
                Estimate { tighten, ..self.by(Companion::Method, posterior, tighten.max(rounding)).0 };
            if estimate.outcome.is_err() {
                // Rounding, as in an algebraic equation, can put a floor under the tolerance. The error is then below that.
                return looser.unwrap_or(estimate);
            }
            let found = self.in_tolerances(&estimate.errors).min(self.plainly(&estimate.errors));
            if !(found < clearance * tighten) || tighten <= rounding || rounding == 0.0 {
                return estimate;
            }
            looser = Some(estimate);
            tighten = (found / (5.0 * clearance)).min(0.1 * tighten).max(1e-4 * tighten);
        }
    }

    pub fn estimate(&self, companion: Companion<S>, posterior: &mut Posterior<S>) -> Estimate<S> {
        let rounding = self.reference.tightest() * self.in_tolerances(self.means);
        let mut estimate =
            self.by_filter(companion, posterior).unwrap_or_else(|| self.by_method(posterior, rounding));
        let (Estimate { errors, outcome, tighten, doubts, fronts }, start) = (&mut estimate, self.task.start);
        // An error as large as the solution has stopped growing, and may hide that the second solve is lost as well.
        if outcome.is_ok()
            && self.in_tolerances(errors) > 100.0
            && lost::reaches(lost::SATURATED, (start, &self.atols), self.means, errors)
        {
            let tighten = if *tighten > 0.0 { *tighten } else { OWN_TIGHTENING };
            let finer = if 1e-2 * tighten > rounding { 1e-3 * tighten } else { 1e2 * rounding };
            if let (Estimate { errors: other, outcome: Ok(()), .. }, _) =
                self.by(Companion::Method, posterior, finer.max(rounding))
            {
                *doubts = lost::doubts((start, &self.atols), self.means, [errors, &other]);
                if finer < tighten {
                    *errors = other;
                }
            }
            if posterior.chain.kept == Kept::Steps
                && lost::reaches(lost::APART, (start, &self.atols), self.means, errors)
            {
                *fronts = self.fronts(posterior, errors, finer.max(rounding).min(tighten));
            }
        }
        estimate
    }

    /// The checked times follow the mean's steps, so they pass over such a front. The true solution's own steps crowd into it.
    fn fronts(&self, posterior: &mut Posterior<S>, errors: &[S], tighten: f64) -> Vec<Front<S>> {
        let truth =
            follow((self.reference, Companion::Method), self.task, posterior, Save::StepEnds, tighten);
        let direction = self.task.options.direction();
        let (chain, mut mean, mut point) = (&posterior.chain, self.task.start.clone(), 0);
        let (mut marginal, mut place_of) = (Marginal::new(chain), chain.points());
        let front = |(t, mut error): (f64, S)| {
            point += self.times[point + 1..].iter().take_while(|&time| (time - t) * direction <= 0.0).count();
            // Both solves end a step where the state changes, and may give different sides of it.
            marginal.find_mean(chain, Some(place_of(t)).filter(|place| place.theta < 1.0)?);
            chain.layout.read_state(&marginal.mean, marginal.h, &mut mean);
            shift(&mut error, &mean, Scalar::constant(-1.0));
            let around = errors.get(point..point + 2)?;
            let size = |error: &S, i: usize| error.components()[i].value().abs();
            let stands_out = |i| {
                size(&error, i)
                    > OUTSTANDING * size(&around[0], i).max(size(&around[1], i)) + self.allowance(point, i)
            };
            (0..self.atols.len()).any(stands_out).then_some(Front { point, t, error })
        };
        truth.times.into_iter().zip(truth.states).filter_map(front).collect()
    }

    /// How far the estimate of entry `i` may be off at a checked time.
    #[inline]
    pub fn doubt(&self, estimate: &Estimate<S>, point: usize, i: usize) -> f64 {
        let unresolved = if self.tolerance.follows_sizes() { UNRESOLVED * self.atols[i] } else { 0.0 };
        (0.3 * estimate.tighten * self.allowance(point, i))
            .max(unresolved)
            .max(*estimate.doubts.get(point * self.atols.len() + i).unwrap_or(&0.0))
    }
}
