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
/// The stabilised stages that cost as much as an implicit step, to a factor of 3 on grids and networks.
const STAGES_PER_IMPLICIT_STEP: f64 = 250.0;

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
}

impl<'r, 'a, F: RightSide<S> + ?Sized, S: State> Gears<'r, 'a, F, S> {
    #[inline]
    pub fn new(run: &'r mut Run<'a, F, S>, unroll: fn(&mut Run<'a, F, S>)) -> Self {
        let (explicit, system) = (run.scheme.method(), run.scheme.system());
        let may_stabilise =
            dimension(system.task.start) > STABILISED_BEYOND.0 && system.tolerance.rtol > STABILISED_BEYOND.1;
        let patience = FIRST_LOOK / explicit.plan().stages;
        Self { run, unroll, explicit, implicit: None, patience, held_step: 0.0, may_stabilise }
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

    fn until_stiff(&mut self) -> Result<Gear, Error> {
        let mut wait = self.patience;
        loop {
            self.run.attempt(wait)?;
            if self.run.finished() {
                return Ok(Gear::Explicit);
            }
            (wait, self.held_step) = (wait.saturating_mul(2).min(RAREST_LOOK), self.run.step_size());
            // An estimate of the radius sees only one side of a kink.
            if self.run.scheme.keeps_failing_grossly() {
                return Ok(Gear::Implicit);
            }
            let (h, held) = (self.held_step, self.held());
            let affordable = self.time_left() / (IMPLICIT_STEPS * h);
            let is_held =
                |(rate, own): (f64, f64), share: f64| rate > share * (held / h).max(SEPARATION * own);
            if affordable < LEAST_COST || !is_held(self.run.scheme.rates_along_error(self.run.t), 0.3) {
                continue;
            }
            let rates = self.rates();
            if is_held(rates, 1.0) && self.may_stabilise && !self.is_too_stiff_to_stabilise(rates.0) {
                return Ok(Gear::Stabilised);
            } else if is_held(rates, 1.0) && affordable > self.implicit().1 {
                return Ok(Gear::Implicit);
            }
        }
    }

    fn is_too_stiff_to_stabilise(&mut self, radius: f64) -> bool {
        radius * self.time_left() / LONGEST_PER_STAGE > IMPLICIT_STEPS * STAGES_PER_IMPLICIT_STEP
    }

    fn until_too_stiff_or_mild(&mut self) -> Result<Gear, Error> {
        let (before, budget) =
            (self.run.scheme.system().stats.evaluations, IMPLICIT_STEPS * STAGES_PER_IMPLICIT_STEP);
        self.run.attempt(STABILISED_WINDOW)?;
        loop {
            let so_far = self.run.scheme.system().stats.evaluations;
            let pace = self.pace(STABILISED_WINDOW)?;
            let (now, radius) =
                (self.run.scheme.system().stats.evaluations, self.run.scheme.stabilised_radius());
            let stages = (now - so_far) as f64 / STABILISED_WINDOW as f64;
            // Fast modes that oscillate, or that the slow ones drive, keep its steps short.
            let is_slow = (now - before) as f64 > budget && self.time_left() / pace * stages > budget;
            let explicit_pace = self.held() / (HELD_BACK * radius * self.explicit.plan().stages as f64);
            if self.run.finished() || is_slow || self.is_too_stiff_to_stabilise(radius) {
                self.may_stabilise = false;
                return Ok(Gear::Implicit);
            } else if pace / stages < 0.5 * explicit_pace {
                self.patience = self.patience.saturating_mul(8);
                self.may_stabilise = self.patience < 8 * FIRST_LOOK;
                return Ok(Gear::Explicit);
            }
        }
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
        let paid = (self.run.t - since).abs() > cost * self.held_step * (self.run.attempts() - before) as f64;
        self.patience =
            if paid { FIRST_LOOK / self.explicit.plan().stages } else { self.patience.saturating_mul(8) };
        Ok(Gear::Explicit)
    }
}
