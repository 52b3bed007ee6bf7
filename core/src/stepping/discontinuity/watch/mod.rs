//! What the time loop asks about discontinuities, and what it is told to do.

mod crossing;
mod seeking;

use super::actions::Agenda;
use super::approach::Approach;
use super::curve::Bracket;
use super::derivatives::{self, Jump};
use super::events::{Events, Verdict};
use super::guards::Guards;
use super::jumps::Trend;
use super::saltation::time_scale;
use crate::number::{Real, Scalar};
use crate::problem::{Event, Flow, Nature, Role, State, System, TimeOf, copy};
use crate::stepping::schedule::Schedule;

/// So many jumps in a row, each undone before the solution has moved, are sliding.
const MOST_CHATTER: u32 = 12;

/// What the solve does next.
pub enum Course {
    /// Step as usual.
    Free,
    /// Take one step, that ends by this time.
    Leg(f64),
    /// The schedule has a new stop.
    Rescheduled,
    /// Restart from the watch's state, at the same time.
    Hopped(Verdict),
}

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Guard,
    Jump,
    Edge,
}

pub struct Watch<S: State> {
    /// The current state, to within a step's error. After an action or a hop, it is the one to go on from.
    pub state: S,
    agenda: Agenda,
    events: Events<S>,
    guards: Option<Guards<S>>,
    trend: Option<Trend>,
    breaks_trend: bool,
    approach: Option<Approach<S>>,
    /// The time, the lead and the state of the last hop, and how many came in a row with no headway between.
    last_hop: Option<(f64, f64, S)>,
    chatter: u32,
    /// Kept only where they are asked for, with the number of events that have been handed out.
    pub jumps: Option<Vec<Jump<S>>>,
    events_taken: usize,
}

impl<S: State> Watch<S> {
    pub fn new(system: &System<S>) -> Box<Self> {
        Box::new(Self {
            state: system.task.start.clone(),
            agenda: Agenda::new(system.task),
            events: Events::new(system.task),
            guards: None,
            trend: None,
            breaks_trend: false,
            approach: None,
            last_hop: None,
            chatter: 0,
            jumps: None,
            events_taken: 0,
        })
    }

    /// Whether a solve needs a watch from its start. Any other gets one when a step fails in a suspicious way.
    #[inline]
    pub fn is_needed(system: &System<S>) -> bool {
        let events = system.task.events;
        events.count() + events.actions() > 0
            || system.nature == Nature::Guarded
            || Self::follows_trend(system, S::Scalar::HAS_DERIVATIVES)
    }

    /// An error estimate lets short steps over a jump. That is enough for the values, unless they slide along it, and
    /// not for derivatives.
    #[inline]
    fn follows_trend(system: &System<S>, differentiates: bool) -> bool {
        system.nature == Nature::Opaque
            && (differentiates || system.may_be_beside_jump || !system.adaptive)
            && system.task.options.role != Role::Repeat
    }

    /// Whether it needs one to pass a stop.
    #[inline]
    pub fn passes_stops(system: &System<S>) -> bool {
        S::Scalar::HAS_DERIVATIVES && system.nature != Nature::Smooth
    }

    /// Whether it was made for a false alarm, and has nothing to remember.
    pub fn is_idle(&self, system: &System<S>) -> bool {
        !Self::is_needed(system) && self.approach.is_none() && self.last_hop.is_none() && self.jumps.is_none()
    }

    pub fn action_times(&self) -> impl Iterator<Item = f64> {
        self.agenda.times()
    }

    /// The jumps of one move of the time loop. Any events came first.
    pub fn take_jumps(&mut self, system: &System<S>) -> Vec<Jump<S>> {
        let fired = &self.events.log[std::mem::replace(&mut self.events_taken, self.events.log.len())..];
        let acted = |event: &&Event<S>| {
            event.flow != Flow::Continue || event.state.components() != event.after.components()
        };
        let jump = |Event { index, t, state, after, flow }: &Event<S>| Jump {
            t: t.value(),
            states: [state.clone(), after.clone()],
            scale: time_scale(system, t.value(), 0.0),
            cause: derivatives::Cause::Event { index: *index, flow: *flow },
        };
        fired.iter().filter(acted).map(jump).chain(self.jumps.iter_mut().flat_map(std::mem::take)).collect()
    }

    pub fn into_events(self) -> Vec<Event<S>> {
        self.events.log
    }

    /// Whether every step needs a search on its interpolant.
    #[inline]
    pub fn searches_every_step(&self) -> bool {
        self.approach.is_some() || self.guards.as_ref().is_some_and(|guards| !guards.clear)
    }

    #[inline]
    pub fn is_approaching(&self) -> bool {
        self.approach.is_some()
    }

    /// The size of the last step that was attempted on the way to a discontinuity.
    pub fn last_leg(&self) -> Option<f64> {
        self.approach.as_ref().map(|approach| approach.leg)
    }

    /// Takes up a restart at `(t, u)`. Adds a stop where the field is next seen to switch in time.
    pub fn restart(
        &mut self,
        system: &mut System<S>,
        schedule: &mut Schedule<TimeOf<S>>,
        t: f64,
        [u, slope]: [&S; 2],
    ) {
        copy(&mut self.state, u);
        self.approach = None;
        self.enter(system, t, u);
        if let Some(Bracket { near, far }) =
            self.guards.as_mut().and_then(|guards| guards.look_ahead(system, t))
        {
            schedule.insert(near, far);
        }
        self.trend = Self::follows_trend(system, self.differentiates())
            .then(|| Trend::new(slope, self.differentiates() || system.may_be_beside_jump));
    }

    /// Takes up the path through `(t, u)`. A model that hides one of its paths is opaque from then on.
    fn enter(&mut self, system: &mut System<S>, t: f64, u: &S) {
        let traced = match &mut self.guards {
            _ if system.nature != Nature::Guarded => return,
            Some(guards) => guards.enter(system, t, u),
            None => Guards::new(system, t, u).map(|guards| self.guards = Some(guards)),
        };
        if traced.is_err() {
            (self.guards, system.nature) = (None, Nature::Opaque);
        }
    }

    /// Whether an accepted step to about the state `to` needs no search for events or jumps.
    #[inline(never)]
    pub fn glance(&mut self, system: &System<S>, (t, end): (f64, f64), to: &S) -> bool {
        self.breaks_trend = self.trend.as_mut().is_some_and(|trend| {
            !trend.continues(system, (end - t, time_scale(system, t, end - t)), &self.state, to)
        });
        self.events.are_clear(system.task, (t, end), &self.state, to) && !self.breaks_trend
    }

    /// Moves to the end of the step that was glanced at.
    #[inline]
    pub fn commit(&mut self, to: &S) {
        copy(&mut self.state, to);
        self.events.commit();
        if let Some(trend) = &mut self.trend {
            trend.commit();
        }
    }
}
