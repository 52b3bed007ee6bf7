//! What the loop asks beyond a step's error: whether it keeps signs, meets kinks or pulses, and why it failed.

use super::TimeLoop;
use crate::number::{Scalar, Time};
use crate::problem::{Error, ErrorKind, Nature, State, TimeOf, rounding};
use crate::stepping::diagnosis;
use crate::stepping::discontinuity::{Attempt, field_at, time_scale};
use crate::stepping::floors::{FIRST_REVIEW, Occasion, PATIENCE, REJECTION};
use crate::stepping::schedule::representable;
use crate::stepping::scheme::{Scheme, Step};

/// The greatest squared error of a rejection that needs no explanation.
const NEAR_MISS: f64 = 25.0;

impl<'a, C: Scheme<'a>> TimeLoop<'a, C> {
    #[inline(always)]
    pub(super) fn keeps_signs(&mut self) -> bool {
        self.signs.as_ref().is_none_or(|signs| {
            let (system, outcome) = self.scheme.outcome();
            signs.are_kept(outcome, &system.tolerance)
        })
    }

    /// Whether the field allows the changes of sign in the attempted step.
    #[cold]
    pub(super) fn may_cross(&mut self, end: f64) -> bool {
        let (outcome, Some(signs)) = (self.scheme.outcome().1.clone(), &mut self.signs) else { return true };
        let system = self.scheme.system();
        let tolerance = system.tolerance.clone();
        let allowed =
            signs.allow(&outcome, &tolerance, self.schedule.direction, &mut |u| field_at(system, end, u));
        self.signs.take_if(|signs| signs.are_all_free());
        allowed
    }

    /// Revises the squared `error` of a step that has its interpolant.
    #[inline]
    pub(super) fn allowing_for_kinks(&mut self, step: Step, error: f64) -> f64 {
        match &mut self.kinks {
            Some(kinks) if error <= 1.0 => {
                Some(kinks.error(&mut Attempt { scheme: &mut self.scheme, step }, step.h))
                    .filter(|&own| own > 1.0)
                    .unwrap_or(error)
            }
            _ => error,
        }
    }

    /// Looks after the small components of a state `u` that the solve starts or restarts from, with a step `h`.
    #[inline]
    pub(super) fn begin_floors(&mut self, h: f64, u: &C::State) -> Result<(), Error> {
        let system = self.scheme.system();
        if system.tolerance.follows_sizes() {
            let occasion = if self.t == self.options.span.0 { Occasion::Start } else { Occasion::Change };
            self.floors.review(system, (self.t, h), u, occasion)?;
            self.signs.iter_mut().for_each(|signs| signs.restart(u, &system.tolerance));
            self.with_zeros = u.components().iter().any(|x| x.value() == 0.0).then(|| u.clone());
        }
        // A filter judges by its prediction, which has left zero already, so it may reject every first step.
        self.plan_review(if self.with_zeros.is_some() { 2 * (1 + REJECTION) } else { FIRST_REVIEW });
        Ok(())
    }

    /// The time from which components that start at zero need attention again, if any do.
    #[inline]
    pub(super) fn end_of_onset(&mut self) -> Option<f64> {
        if self.floors.onset_end.is_some_and(|end| (end - self.t) * self.schedule.direction <= 0.0) {
            self.floors.end_onset(&mut self.scheme.system().tolerance);
        }
        if self.with_zeros.is_some() { Some(self.t) } else { self.floors.onset_end }
    }

    /// Whether the attempted step `h` is to be repeated, since components that left zero in it now have a tolerance.
    pub(super) fn repeats_onset(&mut self, h: f64) -> Result<bool, Error> {
        let (Some(u), (system, outcome)) = (self.with_zeros.take(), self.scheme.outcome()) else {
            return Ok(false);
        };
        let repeats = self.floors.is_onset(&system.tolerance, &u, outcome)
            && self.floors.review(self.scheme.system(), (self.t, h), &u, Occasion::Onset)?;
        if repeats {
            self.size = h.abs();
        }
        self.plan_review(FIRST_REVIEW);
        Ok(repeats)
    }

    #[cold]
    pub(super) fn review(&mut self) -> Result<(), Error> {
        let u = self.reviewed.get_or_insert_with(|| self.scheme.system().task.start.clone());
        self.scheme.state(u);
        let (t, system) = (self.t, self.scheme.system());
        let raised = self.floors.review(
            system,
            (t, time_scale(system, t, self.size).copysign(self.schedule.direction)),
            u,
            if self.with_zeros.is_some() { Occasion::Onset } else { Occasion::Review },
        )?;
        self.plan_review(if raised {
            FIRST_REVIEW
        } else {
            ((PATIENCE * self.between_reviews as f64) as usize).max(FIRST_REVIEW)
        });
        Ok(())
    }

    #[inline]
    pub(super) fn plan_review(&mut self, work: usize) {
        if self.scheme.system().tolerance.follows_sizes() {
            let work = if self.floors.is_in_the_dark() { 1 } else { work };
            (self.between_reviews, self.left_at_review) = (work, self.attempts_left.saturating_sub(work));
        }
    }

    #[inline]
    pub(super) fn next_landmark(&mut self) -> Result<Option<f64>, Error> {
        let (stretch, system) = ((self.t, self.schedule.reach), self.scheme.system());
        if system.survey.reads_time && system.adaptive && self.landmarks.next(stretch.0, stretch.1).is_none()
        {
            let u = self.state();
            self.landmarks.look_ahead(self.scheme.system(), stretch, &u);
            self.floors.review(self.scheme.system(), (self.t, self.size), &u, Occasion::Change)?;
        }
        Ok(self.landmarks.next(stretch.0, stretch.1).map(representable::<TimeOf<C::State>>))
    }

    /// Whether a rejection may be due to a discontinuity. A smooth field's are near misses, and far apart.
    #[inline(always)]
    pub(super) fn is_suspicious(&mut self, error: f64) -> bool {
        let recent =
            std::mem::replace(&mut self.left_at_rejection, self.attempts_left) - self.attempts_left <= 2;
        let may_jump = self.scheme.system().nature != Nature::Smooth;
        error.is_nan() || self.is_unresolved() || (may_jump && (recent || error > NEAR_MISS))
    }

    #[inline(always)]
    pub(super) fn is_unresolved(&self) -> bool {
        self.size <= rounding(self.t, self.t, TimeOf::<C::State>::EPSILON)
    }

    /// A field that fails at a trial point has, for all that is known, left its domain. That counts as an error of NaN.
    #[cold]
    pub(super) fn without_fatal(
        &mut self,
        attempt: Result<f64, Error>,
    ) -> Result<(f64, Option<Error>), Error> {
        match attempt {
            Err(error) if error.kind() == ErrorKind::Field && self.scheme.system().adaptive => {
                Ok((f64::NAN, Some(error)))
            }
            attempt => Ok((attempt?, None)),
        }
    }

    /// Finds out whether the step `h` was rejected for a discontinuity. If not, and no shorter one can be taken, fails.
    #[cold]
    pub(super) fn look_into(&mut self, h: f64, error: f64, reason: Option<Error>) -> Result<(), Error> {
        let (t, u, stuck) = (self.t, self.state(), self.is_unresolved());
        if stuck && self.floors.give_up(self.scheme.system(), &u) {
            self.needs_restart = true;
            return Ok(());
        }
        let was_approaching = self.watch().is_approaching();
        if self.scheme.system().nature == Nature::Opaque && !was_approaching {
            let nodes = self.scheme.nodes();
            self.landmarks.remember(self.scheme.system(), (t, h), &nodes, &u);
        }
        let Some(watch) = &mut self.watch else { return Ok(()) };
        let suspicion = watch.suspects(self.scheme.system(), (t, h), u);
        if watch.is_idle(self.scheme.system()) && self.schedule.found_none() {
            self.watch = None;
        }
        match suspicion {
            Ok(ahead) if !stuck || (ahead && !was_approaching) => Ok(()),
            Ok(_) => Err(reason.unwrap_or_else(|| diagnosis::step_too_small(h, error))),
            Err(error) => Err(reason.unwrap_or(error)),
        }
    }

    #[cold]
    pub(super) fn cannot_go_on(&mut self, h: f64) -> Error {
        if h == 0.0 {
            return diagnosis::step_too_small(self.size, 0.0);
        }
        let (u, stability) = (self.state(), self.scheme.tuning().stability);
        diagnosis::step_limit(self.scheme.system(), stability, (self.t, h), &u)
    }
}
