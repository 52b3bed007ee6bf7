//! When to change between an explicit, the stabilised and an implicit method. Work is counted and not timed, so that every
//! run chooses alike.

use super::choice::{self, LEAST_COST};
use crate::problem::{Error, ErrorKind, RightSide, State, dimension};
use crate::rk::chosen::{Chosen, Run};
use crate::rk::formula::Formula;
use crate::rk::stabilised::LONGEST_PER_STAGE;
use crate::stepping::{Scheme, rates};

/// The explicit stages before the first look at the stiffness, and the most attempts between two looks.
const FIRST_LOOK: usize = 80;
const RAREST_LOOK: usize = 192;
/// The attempts that show the pace of a whole solve.
const FAIR_TRIAL: usize = 4096;
/// The implicit attempts by which their pace is judged, and the stabilised ones.
const PACE_WINDOW: usize = 48;
const STABILISED_WINDOW: usize = 12;
/// The implicit steps that a problem is likely to need. Fewer explicit ones than they would cost are simply taken.
const IMPLICIT_STEPS: f64 = 40.0;
/// The share of its limit of stability from which a step counts as held back by it.
const HELD_BACK: f64 = 0.25;
/// How many times as fast as the solution its fastest mode must be.
const SEPARATION: f64 = 10.0;
/// On more components, at a looser tolerance, the stabilised method is tried before an implicit one.
const STABILISED_BEYOND: (usize, f64) = (32, 5e-9);
/// It is of no use against oscillations, so the Jacobian must turn the fastest mode back by a cosine below this.
const DECAYING: f64 = -0.3;
/// The stabilised steps that pay for changing to them.
const STABILISED_STEPS: f64 = 12.0;
/// Stabilised steps of fewer stages are mostly as short as accuracy asks, and implicit ones would be no longer.
const MANY_STAGES: f64 = 20.0;
/// The stabilised stages that cost as much as an implicit solve, for a field of up to so many operations on each component.
/// A dearer field leaves the linear algebra a smaller share, down to the last number of stages.
const IMPLICIT_SOLVE: (f64, f64, f64) = (1e4, 15.0, 1e3);

#[derive(Clone, Copy, PartialEq)]
enum Gear {
    Explicit,
    Stabilised,
    Implicit,
}

pub struct Gears<'r, 'a, F: RightSide<S> + ?Sized, S: State> {
    run: &'r mut Run<'a, F, S>,
    unroll: fn(&mut Run<'a, F, S>),
    explicit: Chosen,
    /// With its cost. Choosing it may compile a step, so that waits until one is likely to be needed.
    implicit: Option<(Chosen, f64)>,
    /// The explicit attempts before the first look. They grow while changes do not pay.
    patience: usize,
    /// The size of the explicit steps that were last held back.
    held_step: f64,
    may_stabilise: bool,
    /// The field's operations on each component, once they have been counted.
    operations: Option<f64>,
}

impl<'r, 'a, F: RightSide<S> + ?Sized, S: State> Gears<'r, 'a, F, S> {
    #[inline]
    pub fn new(run: &'r mut Run<'a, F, S>, unroll: fn(&mut Run<'a, F, S>)) -> Self {
        let (explicit, system) = (run.scheme.method(), run.scheme.system());
        let may_stabilise =
            dimension(system.task.start) > STABILISED_BEYOND.0 && system.tolerance.rtol > STABILISED_BEYOND.1;
        let patience = FIRST_LOOK / explicit.plan().stages;
        Self {
            run,
            unroll,
            explicit,
            implicit: None,
            patience,
            held_step: 0.0,
            may_stabilise,
            operations: None,
        }
    }

    /// Runs to the end. Where one kind of method can take no step, the other is tried, once.
    pub fn drive(&mut self) -> Result<(), Error> {
        let (mut gear, mut first_failure) = (Gear::Explicit, None);
        loop {
            let outcome = match gear {
                Gear::Explicit => self.until_stiff(),
                Gear::Stabilised => self.until_too_stiff_or_mild(),
                Gear::Implicit => self.until_mild(),
            };
            gear = match outcome {
                Ok(_) if self.run.finished() => return Ok(()),
                Ok(next) => next,
                Err(error) if first_failure.is_none() && error.kind() == ErrorKind::StepTooSmall => {
                    first_failure = Some(error);
                    if gear == Gear::Implicit { Gear::Explicit } else { Gear::Implicit }
                }
                Err(error) => {
                    return Err(first_failure.filter(|_| error.kind() == ErrorKind::Stiff).unwrap_or(error));
                }
            };
            let method = match gear {
                Gear::Explicit => self.explicit,
                Gear::Stabilised => Chosen::Stabilised,
                Gear::Implicit => self.implicit().0,
            };
            // Where the matrices are too large, the present method goes on.
            if self.run.scheme.change_method(method).is_err() {
                return self.run.attempt(usize::MAX);
            }
            self.run.start_afresh();
            (self.unroll)(self.run);
        }
    }

    fn implicit(&mut self) -> (Chosen, f64) {
        *self.implicit.get_or_insert_with(|| choice::implicit(self.run.scheme.system()))
    }

    fn time_left(&mut self) -> f64 {
        (self.run.scheme.system().task.options.span.1 - self.run.t).abs()
    }

    /// The least `h |lambda|` of an explicit step that is held back.
    fn held(&self) -> f64 {
        HELD_BACK * self.explicit.plan().tableau.real_stability_interval
    }

    /// The Jacobian's radius, and the rate at which the solution changes.
    fn rates(&mut self) -> (f64, f64) {
        let (t, u) = (self.run.t, self.run.state());
        rates(self.run.scheme.system(), t, &u).unwrap_or((f64::NAN, f64::NAN))
    }

    /// Makes so many attempts, and gives their mean advance.
    fn pace(&mut self, attempts: usize) -> Result<f64, Error> {
        let since = self.run.t;
        self.run.attempt(attempts)?;
        Ok((self.run.t - since).abs() / attempts as f64)
    }

    /// Whether the pace so far would never reach the end, so that there is nothing to lose.
    fn is_hopeless(&mut self) -> bool {
        let (options, attempts) = (self.run.scheme.system().task.options, self.run.attempts());
        let pace = (self.run.t - options.span.0).abs() / attempts as f64;
        attempts > FAIR_TRIAL && self.time_left() > pace * options.step_limit() as f64
    }

    fn until_stiff(&mut self) -> Result<Gear, Error> {
        let mut wait = self.patience;
        loop {
            self.run.attempt(wait)?;
            if self.run.finished() {
                return Ok(Gear::Explicit);
            }
            (wait, self.held_step) = (wait.saturating_mul(2).min(RAREST_LOOK), self.run.step_size());
            // An estimate of the radius sees only one side of a kink.
            if self.run.scheme.keeps_failing_grossly() || self.is_hopeless() {
                return Ok(Gear::Implicit);
            }
            let (h, held) = (self.held_step, self.held());
            let affordable = self.time_left() / (IMPLICIT_STEPS * h);
            let is_held =
                |(rate, own): (f64, f64), share: f64| rate > share * (held / h).max(SEPARATION * own);
            let least =
                |stabilises: bool| if stabilises { STABILISED_STEPS / IMPLICIT_STEPS } else { LEAST_COST };
            if affordable < least(self.may_stabilise) {
                continue;
            }
            let (rough_rates, cosine) = self.run.scheme.rates_along_error(self.run.t);
            let is_implicit_cheaper =
                affordable > LEAST_COST && choice::only_evaluations_count(self.run.scheme.system());
            let stabilises = self.may_stabilise && cosine < DECAYING && !is_implicit_cheaper;
            if affordable < least(stabilises) || !is_held(rough_rates, 0.3) {
                continue;
            }
            let rates = self.rates();
            if is_held(rates, 1.0) && stabilises && !self.is_too_stiff_to_stabilise(rates.0) {
                return Ok(Gear::Stabilised);
            } else if is_held(rates, 1.0) && affordable > self.implicit().1 {
                return Ok(Gear::Implicit);
            }
        }
    }

    /// Whether so many stabilised stages cost more than an implicit solve.
    fn outweighs_implicit(&mut self, stages: f64) -> bool {
        let (most, cheap, least) = IMPLICIT_SOLVE;
        if !(least..most).contains(&stages) {
            return stages >= most;
        }
        let operations = *self.operations.get_or_insert_with(|| choice::operations(self.run.scheme.system()));
        stages * operations > most * cheap
    }

    fn is_too_stiff_to_stabilise(&mut self, radius: f64) -> bool {
        let stages = radius * self.time_left() / LONGEST_PER_STAGE;
        self.outweighs_implicit(stages)
    }

    fn until_too_stiff_or_mild(&mut self) -> Result<Gear, Error> {
        let (before, attempts) = (self.run.scheme.system().stats.evaluations, self.run.attempts());
        self.run.attempt(STABILISED_WINDOW)?;
        loop {
            let so_far = self.run.scheme.system().stats.evaluations;
            let pace = self.pace(STABILISED_WINDOW)?;
            let (now, radius) =
                (self.run.scheme.system().stats.evaluations, self.run.scheme.stabilised_radius());
            let stages = (now - so_far) as f64 / STABILISED_WINDOW as f64;
            // Fast modes that oscillate, or that the slow ones drive, keep its steps short. The pace says little about what
            // is to come, so it must have cost that much already.
            let work = ((now - before) as f64).min(self.time_left() / pace * stages);
            let waste = work * (stages / MANY_STAGES).min(1.0).powi(2);
            if self.run.finished() || self.outweighs_implicit(waste) || self.is_too_stiff_to_stabilise(radius)
            {
                self.may_stabilise = false;
                return Ok(Gear::Implicit);
            }
            let explicit_step = self.held_step.min(self.held() / (HELD_BACK * radius));
            if pace * radius < 0.5 * self.held()
                || pace / stages < 0.3 * explicit_step / self.explicit.plan().stages as f64
            {
                return Ok(self.back_to_explicit(self.run.attempts() - attempts > 2 * STABILISED_WINDOW));
            }
        }
    }

    fn back_to_explicit(&mut self, paid: bool) -> Gear {
        self.patience =
            if paid { FIRST_LOOK / self.explicit.plan().stages } else { self.patience.saturating_mul(8) };
        Gear::Explicit
    }

    /// Steps until stable explicit steps would be cheaper.
    fn until_mild(&mut self) -> Result<Gear, Error> {
        let (since, before, cost) = (self.run.t, self.run.attempts(), self.implicit().1);
        // A fast oscillation must be followed until it has died down, so each try lasts longer.
        let mut wait = (self.patience / 4).max(PACE_WINDOW);
        loop {
            self.run.attempt(wait - PACE_WINDOW)?;
            let pace = self.pace(PACE_WINDOW)?;
            if self.run.finished() || pace * self.rates().0 < cost * self.held() {
                break;
            }
            wait = RAREST_LOOK;
        }
        let explicit_steps = (self.run.t - since).abs() / self.held_step;
        Ok(self.back_to_explicit(explicit_steps > cost * (self.run.attempts() - before) as f64))
    }
}
