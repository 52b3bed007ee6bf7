//! The time loop.
//!
//! It has two levels. The inner one only steps, and is compiled for each set of instructions. It returns
//! to the outer one when a step needs attention: for output, a stop or a discontinuity.

mod crossings;
mod doubts;
mod inner;
mod pauses;

use super::control::{Controller, quiet_step};
use super::diagnosis;
use super::discontinuity::{Jump, Kinks, Watch};
use super::first_step::first_step;
use super::floors::{FIRST_REVIEW, Floors};
use super::pulses::{Landmarks, longest_blind_step};
use super::schedule::Schedule;
use super::scheme::{Scheme, Step};
use super::signs::Signs;
use crate::number::Scalar;
use crate::problem::{
    Error, Failure, MOST_STORED_BYTES, Nature, Options, Role, State, System, TimeOf, zeros_like,
};

use inner::{Halt, Inner};
pub use inner::{Own, Stride};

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
    left_at_rejection: usize,
    /// The attempts that are left at the next review of the floors, and the work between reviews.
    left_at_review: usize,
    between_reviews: usize,
    /// Those that are left at the next pause, and at the one that a caller waits for.
    left_at_pause: usize,
    left_at_halt: usize,
    floors: Floors,
    /// Room for the state at a review.
    reviewed: Option<C::State>,
    /// Until the first step after a start: the state there, if it has zeros.
    with_zeros: Option<C::State>,
    signs: Option<Signs<C::State>>,
    landmarks: Landmarks,
    max_step: f64,
    watch: Option<Box<Watch<C::State>>>,
    kinks: Option<Box<Kinks<C::State>>>,
    /// The longest step after one that saw nothing happen.
    quiet_step: f64,
    specialised: Option<Inner<Self>>,
    lands_on_saves: bool,
    needs_restart: bool,
    stopped: bool,
}

impl<'a, C: Scheme<'a>> TimeLoop<'a, C> {
    #[inline]
    pub fn new(mut scheme: C) -> Self {
        let (gap, system) = (scheme.tuning().gap, scheme.system());
        let (task, watch) = (system.task, Watch::is_needed(system).then(|| Watch::new(system)));
        let signs =
            system.tolerance.follows_sizes().then(|| Signs::new(task.start, task.options.mass.as_deref()));
        let max_step = longest_step(system, gap);
        let mut schedule = Schedule::new(task.options);
        if !task.options.stops.is_empty() || task.events.actions() > 0 {
            schedule.read_stops(watch.iter().flat_map(|watch| watch.action_times()));
        }
        Self {
            t: task.options.span.0,
            size: 0.0,
            controller: Controller::new(&scheme.tuning()),
            schedule,
            options: task.options,
            saves: task.save().times(),
            attempts_left: task.options.step_limit(),
            left_at_rejection: usize::MAX,
            left_at_review: 0,
            between_reviews: FIRST_REVIEW,
            left_at_pause: 0,
            left_at_halt: 0,
            floors: Floors::default(),
            reviewed: None,
            with_zeros: None,
            signs,
            landmarks: Landmarks::default(),
            max_step,
            watch,
            kinks: None,
            quiet_step: quiet_step(task.options).min(max_step),
            specialised: None,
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
        (self.lands_on_saves, self.quiet_step) = (true, self.max_step);
    }

    /// Keeps the jumps that are passed, for derivatives that the state does not carry, and refuses those that hide their cause.
    pub fn note_jumps(&mut self) {
        if self.scheme.system().nature != Nature::Smooth || self.watch.is_some() {
            self.watch().jumps = Some(Vec::new());
        }
    }

    /// Those since the last call.
    #[inline]
    pub fn take_jumps(&mut self) -> Vec<Jump<C::State>> {
        self.watch.as_mut().map_or(Vec::new(), |watch| watch.take_jumps(self.scheme.system()))
    }

    fn watch(&mut self) -> &mut Watch<C::State> {
        self.watch.get_or_insert_with(|| Watch::new(self.scheme.system()))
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
            let before = time_loop.t;
            while (time_loop.t == before || time_loop.is_at_stop()) && !time_loop.finished() {
                if let Err(error) = time_loop.show_step(|_, _| {}) {
                    running = None;
                    return Some(Err(error));
                }
            }
            Some(Ok((Scalar::constant(time_loop.t), time_loop.state())))
        }))
    }

    /// Whether there is a stop here that has yet to be passed.
    #[inline]
    fn is_at_stop(&self) -> bool {
        self.schedule.has_stop_at(self.t)
    }

    #[inline]
    pub fn finished(&self) -> bool {
        self.stopped || (self.t == self.options.span.1 && !self.is_at_stop())
    }

    /// Runs to the end of the span, an event that stops the solve, or a failure.
    #[inline]
    pub fn solve(&mut self) -> Solved<C::Output> {
        let outcome = self.attempt(usize::MAX);
        self.conclude(outcome)
    }

    /// Takes at most one step, and shows it to `look` before it is committed.
    pub fn show_step(&mut self, mut look: impl FnMut(&mut C, Step)) -> Result<(), Error> {
        self.advance(true, &mut look).map_err(|error| error.at(self.t))
    }

    /// Does the next thing: passes a stop or a discontinuity, or takes one step or as many as need no attention.
    #[inline]
    fn advance(&mut self, one_step: bool, look: &mut impl FnMut(&mut C, Step)) -> Result<(), Error> {
        if self.is_at_stop() {
            return self.pass_stop();
        }
        if self.needs_restart {
            if matches!(self.options.role, Role::Start { .. }) && self.scheme.system().stats.switches > 0 {
                self.stopped = true;
                return Ok(());
            }
            self.restart()?;
            if self.needs_restart {
                return Ok(());
            }
        }
        let direction = self.schedule.direction;
        let sooner = |a: f64, b: f64| if (a - b) * direction < 0.0 { a } else { b };
        let next_save = self.saves.iter().copied().find(|save| (save - self.t) * direction > 0.0);
        let mut limit = next_save
            .filter(|_| self.lands_on_saves)
            .map_or(self.schedule.reach, |save| sooner(save, self.schedule.reach));
        if let Some(landmark) = self.next_landmark()? {
            limit = sooner(landmark, limit);
        }
        if self.watch.as_ref().is_some_and(|watch| watch.is_approaching()) {
            let Some(end) = self.approach(limit)? else { return Ok(()) };
            limit = sooner(end, limit);
        }
        let searches = self.watch.as_ref().is_some_and(|watch| watch.searches_every_step());
        let interpolates = self.scheme.needs_interpolants() || self.kinks.is_some();
        let attention = match self.saves.first() {
            _ if one_step || searches || interpolates || self.scheme.records_every_step() => self.t,
            Some(&save) => sooner(save, limit),
            None => limit,
        };
        let attention = self.end_of_onset().map_or(attention, |end| sooner(end, attention));
        let (end, clear) = match self.step_until(limit, attention)? {
            Halt::Accepted { end, clear } => (end, clear),
            Halt::Rejected { h, error, reason } => return self.look_into(h, error, reason),
            Halt::Review => return self.review(),
            Halt::Pause => return self.pause(),
        };

        let step = Step { t: self.t, h: end - self.t, end };
        if self.with_zeros.is_some() && self.repeats_onset(step.h)? {
            return Ok(());
        }
        if !self.keeps_signs() && !self.may_cross(end) {
            let error = self.scheme.tuning().halving_error();
            self.reject::<Own>(step.h, error)?;
            return self.look_into(step.h, error, None);
        }
        if self.scheme.stored_bytes() > MOST_STORED_BYTES {
            return Err(diagnosis::stores_too_much());
        }
        let searches = !clear.unwrap_or_else(|| self.glance(end)) || searches;
        let next_save = self.saves.iter().find(|&save| (save - step.t) * direction > 0.0);
        if searches || interpolates || next_save.is_some_and(|save| (save - end) * direction < 0.0) {
            let error = self.scheme.build_interpolant(step.t, step.h);
            let error = error.map(|error| self.allowing_for_kinks(step, error));
            if !matches!(error, Ok(..=1.0)) {
                let (error, reason) = self.without_fatal(error)?;
                self.reject::<Own>(step.h, error)?;
                return self.look_into(step.h, error, reason);
            }
            self.size = self.size.min(Controller::largest(&self.scheme.tuning(), step.h.abs(), error?));
        }
        if searches {
            return self.search(step, look);
        }
        self.record(step, look);
        self.commit::<Own>(end);
        Ok(())
    }

    #[inline(always)]
    fn record(&mut self, step: Step, look: &mut impl FnMut(&mut C, Step)) {
        let due =
            self.saves.iter().take_while(|&save| (save - step.end) * self.schedule.direction < 0.0).count();
        self.scheme.record(step, &self.saves[..due]);
        self.saves = &self.saves[due..];
        look(&mut self.scheme, step);
    }

    #[inline]
    pub fn state(&mut self) -> C::State {
        let mut u = self.scheme.system().task.start.clone();
        self.scheme.state(&mut u);
        u
    }

    /// Forgets everything but the state. If it finds that the field switches right here, it is still needed after that.
    fn restart(&mut self) -> Result<(), Error> {
        let (t, tuning, mut u) = (self.t, self.scheme.tuning(), self.state());
        let (mut slope, system) = (zeros_like(&u), self.scheme.system());
        system.window = self.schedule.window;
        system.starting_slope(t, &mut u, &mut slope)?;
        if let Some(watch) = &mut self.watch {
            watch.restart(system, &mut self.schedule, t, [&u, &slope]);
            if self.schedule.has_stop_at(t) {
                return Ok(());
            }
            system.window = self.schedule.window;
        }
        self.kinks = Kinks::ahead(system, t, &u);
        let reach = self.schedule.reach;
        let h = if system.adaptive {
            diagnosis::check_attainable(&system.tolerance, &u)?;
            self.size = match self.options.first_step {
                Some(size) if t == self.options.span.0 => size,
                _ => first_step(system, &tuning, (t, reach), &u, &slope),
            };
            self.size = self.size.min(self.max_step);
            self.size.min((reach - t).abs()) * self.schedule.direction
        } else {
            self.schedule.peek_fixed(t, tuning.sliver) - t
        };
        self.begin_floors(h, &u)?;
        if self.left_at_pause == 0 {
            self.plan_pause();
        }
        self.controller = Controller::new(&tuning);
        self.needs_restart = false;
        self.scheme.restart(t, h, reach, &u, &slope)
    }
}

#[inline]
fn longest_step<S: State>(system: &System<S>, gap: f64) -> f64 {
    match (system.nature, system.task.options) {
        (Nature::Opaque, options) if options.role == Role::Whole => {
            options.max_step.min(longest_blind_step(options, gap))
        }
        (_, options) => options.max_step,
    }
}
