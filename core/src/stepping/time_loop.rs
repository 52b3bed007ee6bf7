//! The time loop.
//!
//! It has two levels. The inner one only steps, and is compiled for each set of instructions. It returns
//! to the outer one when a step needs attention: for output, an event or a stop.

use super::events::{Verdict, Watch};
use super::jump::{Hop, SUSPECT};
use super::schedule::{Schedule, representable};
use super::{Controller, QUIET, Scheme, Step, diagnosis, end_of_step, first_step, quiet_step};
use crate::number::simd::{Simd, dispatch};
use crate::number::{Scalar, Time};
use crate::problem::{Error, ErrorKind, Failure, Options, TimeOf, rounding, zeros_like};

pub type Solved<O> = Result<O, Failure<O>>;
pub type Steps<'a, S> = Box<dyn Iterator<Item = Result<(TimeOf<S>, S), Error>> + 'a>;

pub struct TimeLoop<'a, C: Scheme<'a>> {
    pub scheme: C,
    pub t: f64,
    /// The size of the next adaptive step.
    size: f64,
    controller: Controller<f64>,
    schedule: Schedule<'a, TimeOf<C::State>>,
    options: &'a Options,
    /// The save times that are still ahead.
    saves: &'a [f64],
    attempts_left: usize,
    watch: Option<Box<Watch<C::State>>>,
    /// A rejection that leaves a step of this size calls for a look at the events.
    suspect: f64,
    /// The longest step after one that saw nothing happen.
    quiet_step: f64,
    lands_on_saves: bool,
    needs_restart: bool,
    stopped: bool,
}

impl<'a, C: Scheme<'a>> TimeLoop<'a, C> {
    #[inline]
    pub fn new(mut scheme: C) -> Self {
        let task = scheme.system().task;
        let options = task.options;
        Self {
            t: options.span.0,
            size: 0.0,
            controller: Controller::new(&scheme.tuning()),
            schedule: Schedule::new(options),
            options,
            saves: task.save().times(),
            attempts_left: options.step_limit(),
            watch: (task.events.count() > 0).then(|| Box::new(Watch::new(task))),
            suspect: if task.events.count() > 0 {
                SUSPECT * (options.span.1 - options.span.0).abs()
            } else {
                0.0
            },
            quiet_step: quiet_step(options),
            lands_on_saves: false,
            needs_restart: true,
            stopped: false,
            scheme,
        }
    }

    /// Ends adaptive steps on the saved times, so that nothing is interpolated. Those times are then also what
    /// keeps steps from growing past a pulse.
    #[inline]
    pub fn land_on_saves(&mut self) {
        (self.lands_on_saves, self.quiet_step) = (true, self.options.max_step);
    }

    /// The time and state after each step. An error is the last item.
    pub fn steps(scheme: Result<C, Error>) -> Steps<'a, C::State>
    where
        C: 'a,
    {
        let mut running = Some(scheme.map(Self::new));
        Box::new(std::iter::from_fn(move || {
            let Some(Ok(time_loop)) = &mut running else { return running.take()?.err().map(Err) };
            if time_loop.finished() {
                return None;
            }
            // An event at the start of a step changes the state without moving time.
            let before = time_loop.t;
            while time_loop.t == before && !time_loop.finished() {
                if let Err(error) = time_loop.advance(true) {
                    running = None;
                    return Some(Err(error));
                }
            }
            Some(Ok((Scalar::constant(time_loop.t), time_loop.state())))
        }))
    }

    #[inline]
    pub fn finished(&self) -> bool {
        self.stopped || self.t == self.options.span.1
    }

    /// Runs to the end of the span, an event that stops the solve, or a failure.
    #[inline]
    pub fn solve(&mut self) -> Solved<C::Output> {
        let mut outcome = Ok(());
        while outcome.is_ok() && !self.finished() {
            outcome = self.advance(false);
        }
        let direction = self.schedule.direction;
        let at_end = self.t == self.options.span.1;
        let due = self.saves.partition_point(|save| at_end || (save - self.t) * direction <= 0.0);
        let events = self.watch.take().map_or(Vec::new(), |watch| watch.log);
        let output = self.scheme.finish(self.t, &self.saves[..due], events);
        match outcome {
            Ok(()) => Ok(output),
            Err(error) => Err(Failure::new(error, output)),
        }
    }

    /// Takes one step, or else as many as need no attention.
    fn advance(&mut self, one_step: bool) -> Result<(), Error> {
        self.advance_untimed(one_step, |_, _| {}).map_err(|error| error.at(self.t))
    }

    /// Takes one step, and shows it to `look` before it is committed.
    pub fn show_step(&mut self, look: impl FnOnce(&mut C, Step)) -> Result<(), Error> {
        self.advance_untimed(true, look).map_err(|error| error.at(self.t))
    }

    #[inline]
    fn advance_untimed(&mut self, one_step: bool, look: impl FnOnce(&mut C, Step)) -> Result<(), Error> {
        if self.needs_restart {
            self.restart()?;
        }
        let mut step = loop {
            match self.next_step(one_step) {
                Ok(step) => break step,
                Err(error) => self.recover(error)?,
            }
        };
        let direction = self.schedule.direction;
        let mut verdict = Verdict::Pass;
        if let Some(watch) = &mut self.watch {
            verdict = watch.inspect(&mut self.scheme, &mut step)?;
        }
        if step.end != step.t {
            let due = self.saves.iter().take_while(|&save| (save - step.end) * direction < 0.0).count();
            self.scheme.record(step, &self.saves[..due]);
            self.saves = &self.saves[due..];
            look(&mut self.scheme, step);
            self.commit(step.end);
        }
        if let (Some(watch), Verdict::Jump | Verdict::Restart | Verdict::Stop) = (&self.watch, verdict) {
            self.scheme.set_state(self.t, &watch.state);
            (self.needs_restart, self.stopped) = (true, verdict == Verdict::Stop);
        }
        if self.t == self.schedule.reach && !self.finished() {
            self.schedule.enter(self.t);
            self.needs_restart = true;
        }
        Ok(())
    }

    /// The next step that needs attention, with its interpolant if that is wanted.
    #[inline]
    fn next_step(&mut self, one_step: bool) -> Result<Step, Error> {
        let direction = self.schedule.direction;
        let always_interpolate = self.watch.is_some() || self.scheme.records_interpolants();
        let sooner = |a: f64, b: f64| if (a - b) * direction < 0.0 { a } else { b };
        let mut limit = self.schedule.reach;
        if self.lands_on_saves {
            limit = self
                .saves
                .iter()
                .find(|&save| (save - self.t) * direction > 0.0)
                .map_or(limit, |&save| sooner(save, limit));
        }
        let attention = match self.saves.first() {
            _ if one_step || always_interpolate || self.scheme.records_every_step() => self.t,
            Some(&save) => sooner(save, limit),
            None => limit,
        };
        loop {
            let (cpu, adaptive) = (self.scheme.system().cpu, self.scheme.system().adaptive);
            let end = dispatch!(cpu, self, |simd, this| if C::FIXED_APART && !adaptive {
                this.run(simd, limit, attention, false)
            } else {
                this.run(simd, limit, attention, C::FIXED_APART || adaptive)
            })?;
            let step = Step { t: self.t, h: end - self.t, end };
            let next_save = self.saves.iter().find(|&save| (save - step.t) * direction > 0.0);
            if !always_interpolate && next_save.is_none_or(|save| (save - end) * direction >= 0.0) {
                return Ok(step);
            }
            let (mut error, tuning) = (self.scheme.build_interpolant(step.t, step.h)?, self.scheme.tuning());
            if let Some(watch) = self.watch.as_mut().filter(|_| error <= 1.0) {
                error = error.max(watch.search(&mut self.scheme, step)?);
            }
            if error <= 1.0 {
                self.size = self.size.min(Controller::largest(&tuning, step.h.abs(), error));
                return Ok(step);
            }
            self.reject(step.h, error)?;
        }
    }

    /// Steps until one reaches `attention`, and returns the end of that step without committing it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn run(&mut self, simd: impl Simd, limit: f64, attention: f64, adaptive: bool) -> Result<f64, Error> {
        let (tuning, direction, max_step) =
            (self.scheme.tuning(), self.schedule.direction, self.options.max_step);
        loop {
            let t = self.t;
            let end = if adaptive {
                // A branch keeps the selections near the limit off the chain from one step to the next.
                representable::<TimeOf<C::State>>(if (limit - t) * direction >= 2.0 * self.size {
                    t + direction * self.size
                } else {
                    std::hint::cold_path();
                    end_of_step(t, limit, self.size, direction, max_step)
                })
            } else {
                self.schedule.next_fixed(t, tuning.sliver)
            };
            let h = end - t;
            if self.attempts_left == 0 || h == 0.0 {
                return Err(self.cannot_go_on(h));
            }
            self.attempts_left -= 1;
            let error = self.scheme.attempt(simd, t, h, adaptive)?;
            if error <= 1.0 {
                // A step that was shortened to land says little about the next.
                if adaptive && (end != limit || h.abs() > 0.5 * self.size) {
                    self.size = self.controller.accept(simd, &tuning, h.abs(), error);
                    if self.size > max_step || error < QUIET {
                        std::hint::cold_path();
                        self.size = self.size.min(if error < QUIET { self.quiet_step } else { max_step });
                    }
                }
                if (end - attention) * direction >= 0.0 {
                    return Ok(end);
                }
                self.commit(end);
            } else {
                self.reject(h, error)?;
            }
        }
    }

    #[inline(always)]
    fn commit(&mut self, end: f64) {
        self.scheme.commit();
        self.scheme.system().stats.steps += 1;
        self.t = end;
    }

    #[inline(always)]
    fn reject(&mut self, h: f64, error: f64) -> Result<(), Error> {
        if !self.scheme.system().adaptive {
            return Err(diagnosis::fixed_step_diverged(h));
        }
        self.scheme.system().stats.rejected += 1;
        self.size = self.controller.reject(&self.scheme.tuning(), h.abs(), error);
        if self.unresolved() || (self.size <= self.suspect && error.is_finite()) {
            return Err(diagnosis::step_too_small(h, error));
        }
        Ok(())
    }

    #[inline(always)]
    fn unresolved(&self) -> bool {
        self.size <= rounding(self.t, self.t, TimeOf::<C::State>::EPSILON)
    }

    /// Goes on after a step that was too small, over a jump if there is one, or else if it was merely suspect.
    #[cold]
    fn recover(&mut self, error: Error) -> Result<(), Error> {
        let (t, stuck, mut u) = (self.t, self.unresolved(), self.state());
        let Some(watch) = self.watch.as_mut().filter(|_| error.kind() == ErrorKind::StepTooSmall) else {
            return Err(error);
        };
        // A field that pushes back from the other side would have it hop for ever.
        if !watch.last_hop.as_ref().is_some_and(|hop| hop.is_at(t))
            && let Some(hop) =
                Hop::over(self.scheme.system(), (t, self.size * self.schedule.direction), stuck, &mut u)
        {
            self.schedule.pass(t + hop.lead);
            watch.last_hop = Some(hop);
            self.scheme.set_state(t, &u);
            return self.restart();
        }
        if stuck { Err(error) } else { Ok(()) }
    }

    #[cold]
    fn cannot_go_on(&mut self, h: f64) -> Error {
        if h == 0.0 {
            diagnosis::step_too_small(self.size, 0.0)
        } else {
            let (u, stability) = (self.state(), self.scheme.tuning().stability);
            diagnosis::step_limit(self.scheme.system(), stability, (self.t, h), &u)
        }
    }

    #[inline]
    fn state(&mut self) -> C::State {
        let mut u = self.scheme.system().task.start.clone();
        self.scheme.state(&mut u);
        u
    }

    /// Forgets everything but the state.
    fn restart(&mut self) -> Result<(), Error> {
        let (t, reach, tuning) = (self.t, self.schedule.reach, self.scheme.tuning());
        let mut u = self.state();
        let mut slope = zeros_like(&u);
        let system = self.scheme.system();
        system.window = self.schedule.window;
        system.starting_slope(t, &mut u, &mut slope)?;
        let h = if system.adaptive {
            diagnosis::check_attainable(&system.tolerance, &u)?;
            self.size = match self.options.first_step {
                Some(size) if t == self.options.span.0 => size,
                _ => first_step(system, &tuning, (t, reach), &u, &slope)?,
            };
            self.size = self.size.min(self.options.max_step);
            self.size.min((reach - t).abs()) * self.schedule.direction
        } else {
            self.schedule.peek_fixed(t, tuning.sliver) - t
        };
        self.controller = Controller::new(&tuning);
        self.needs_restart = false;
        self.scheme.restart(t, h, reach, &u, &slope)
    }
}
