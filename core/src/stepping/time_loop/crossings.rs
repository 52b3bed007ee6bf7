//! The loop's part in passing a discontinuity.

use super::{Own, TimeLoop};
use crate::problem::{Error, TimeOf, zeros_like};
use crate::stepping::discontinuity::{Attempt, Course, Verdict, Watch};
use crate::stepping::schedule::representable;
use crate::stepping::scheme::{Scheme, Step};

/// A solver that remembers its steps starts afresh where one is this many times longer or shorter than the last.
const ABRUPT: f64 = 10.0;

impl<'a, C: Scheme<'a>> TimeLoop<'a, C> {
    /// Searches an accepted step, and commits as much of it as comes before any discontinuity.
    #[inline(never)]
    pub(super) fn search(
        &mut self,
        mut step: Step,
        look: &mut impl FnMut(&mut C, Step),
    ) -> Result<(), Error> {
        let Some(watch) = &mut self.watch else { return Ok(()) };
        let outcome = self.scheme.outcome().1.clone();
        let attempt = &mut Attempt { scheme: &mut self.scheme, step };
        if !watch.admits(attempt, step)? {
            self.scheme.system().stats.rejected += 1;
            self.schedule.take_back();
            return Ok(());
        }
        let fired = watch.fire(attempt, step, &outcome)?;
        if let Some((_, t, before)) = &fired {
            let inside = *t != step.end && *t != step.t;
            step.end = *t;
            if inside {
                self.scheme.cut(step, before);
            }
        }
        if step.end != step.t {
            self.record(step, look);
            self.move_to::<Own>(step.end);
        }
        if let Some((verdict, ..)) = fired {
            self.go_on_from_watch(verdict);
        }
        Ok(())
    }

    fn go_on_from_watch(&mut self, verdict: Verdict) {
        if let Some(watch) = &self.watch {
            self.scheme.set_state(self.t, &watch.state);
        }
        (self.needs_restart, self.stopped) = (true, verdict == Verdict::Stop);
    }

    /// Moves on toward a discontinuity. Returns the latest end of the next step, unless there is something else to do first.
    #[cold]
    pub(super) fn approach(&mut self, limit: f64) -> Result<Option<f64>, Error> {
        let (t, mut u) = (self.t, self.state());
        let Some(watch) = &mut self.watch else { return Ok(None) };
        let (last_leg, system) = (watch.last_leg().unwrap_or(0.0), self.scheme.system());
        let course = watch.course(system, &mut self.schedule, t, u.clone())?;
        system.window = self.schedule.window;
        let (adaptive, sliver) = (system.adaptive, self.scheme.tuning().sliver);
        let end = match course {
            Course::Hopped(_) if self.attempts_left == 0 => return Err(self.cannot_go_on(last_leg)),
            Course::Hopped(verdict) => {
                self.attempts_left -= 1;
                self.go_on_from_watch(verdict);
                return Ok(None);
            }
            Course::Rescheduled => {
                self.needs_restart = sliver > 0.0;
                return Ok(None);
            }
            Course::Free => limit,
            Course::Leg(end) => representable::<TimeOf<C::State>>(end),
        };
        let usual = if adaptive { self.size } else { (self.schedule.peek_fixed(t, sliver) - t).abs() };
        let h = usual.min((end - t).abs()) * self.schedule.direction;
        if sliver > 0.0 && h != 0.0 && !(1.0 / ABRUPT..=ABRUPT).contains(&(h / last_leg)) {
            let mut slope = zeros_like(&u);
            self.scheme.system().starting_slope(t, &mut u, &mut slope)?;
            self.scheme.restart(t, h, end, &u, &slope)?;
        }
        Ok(Some(end))
    }

    #[inline(never)]
    pub(super) fn pass_stop(&mut self) -> Result<(), Error> {
        self.schedule.enter(self.t);
        self.needs_restart = true;
        let system = self.scheme.system();
        if self.watch.is_none() && !Watch::passes_stops(system) {
            return Ok(());
        }
        let (t, u) = (self.t, self.state());
        let watch = self.watch.get_or_insert_with(|| Watch::new(self.scheme.system()));
        if watch.pass_stop(self.scheme.system(), &self.schedule, t, u)? {
            self.go_on_from_watch(Verdict::Restart);
        }
        Ok(())
    }
}
