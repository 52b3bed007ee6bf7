//! Pauses after so many attempts: for a solver that changes its method, to look at the memory, and to ask whether to give up.

use super::{Solved, TimeLoop, longest_step, quiet_step};
use crate::problem::{Error, ErrorKind, Failure, MOST_STORED_BYTES, dimension};
use crate::stepping::diagnosis;
use crate::stepping::scheme::Scheme;

/// The attempts times the components between two questions, which take microseconds.
const WORK_BETWEEN_QUESTIONS: usize = 512;
const MOST_BETWEEN_PAUSES: usize = 1 << 16;

impl<'a, C: Scheme<'a>> TimeLoop<'a, C> {
    /// The attempts that have been made.
    #[inline]
    pub fn attempts(&self) -> usize {
        self.options.step_limit() - self.attempts_left
    }

    /// The size of the next adaptive step.
    #[inline]
    pub fn step_size(&self) -> f64 {
        self.size
    }

    /// Runs until `count` more attempts have been made, or the solve has ended.
    #[inline]
    pub fn attempt(&mut self, count: usize) -> Result<(), Error> {
        self.left_at_halt = self.attempts_left.saturating_sub(count);
        self.plan_pause();
        // With none left, the next attempt names the cause.
        while !self.finished() && (self.attempts_left > self.left_at_halt || self.attempts_left == 0) {
            self.advance(false, &mut |_, _| {})?;
        }
        if self.finished() { Ok(()) } else { self.pause() }
    }

    /// The result, up to the time reached.
    #[inline]
    pub fn conclude(&mut self, outcome: Result<(), Error>) -> Solved<C::Output> {
        let direction = self.schedule.direction;
        let at_end = self.t == self.options.span.1;
        let due = self.saves.partition_point(|save| at_end || (save - self.t) * direction <= 0.0);
        let events = self.watch.take().map_or(Vec::new(), |watch| watch.into_events());
        let output = self.scheme.finish(self.t, &self.saves[..due], events);
        match outcome {
            Ok(()) => Ok(output),
            Err(error) => Err(Failure::new(error.at(self.t), output)),
        }
    }

    /// For a scheme that has changed its method.
    #[inline]
    pub fn start_afresh(&mut self) {
        let gap = self.scheme.tuning().gap;
        self.max_step = longest_step(self.scheme.system(), gap);
        (self.needs_restart, self.specialised) = (true, None);
        self.quiet_step = quiet_step(self.options).min(self.max_step);
    }

    #[inline]
    pub(super) fn plan_pause(&mut self) {
        let halt = if self.left_at_halt < self.attempts_left { self.left_at_halt } else { 0 };
        let between = match self.options.interrupt {
            Some(_) => WORK_BETWEEN_QUESTIONS.div_ceil(dimension(self.scheme.system().task.start)),
            None => MOST_BETWEEN_PAUSES,
        };
        self.left_at_pause = halt.max(self.attempts_left.saturating_sub(between));
    }

    #[cold]
    pub(super) fn pause(&mut self) -> Result<(), Error> {
        self.plan_pause();
        if self.scheme.stored_bytes() > MOST_STORED_BYTES {
            return Err(diagnosis::stores_too_much());
        }
        match &self.options.interrupt {
            Some(interrupt) if interrupt.0() => {
                Err(Error::new(ErrorKind::Stopped, "the solve was interrupted"))
            }
            _ => Ok(()),
        }
    }
}
