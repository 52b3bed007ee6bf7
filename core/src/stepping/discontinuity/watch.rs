//! What the time loop asks about discontinuities, and what it is told to do.

use super::actions::Agenda;
use super::approach::{Approach, CLEARANCE};
use super::curve::{Bracket, Curve, Hop, Ray, distance};
use super::derivatives::{self, Jump, Sides};
use super::events::{Events, Verdict};
use super::guards::Guards;
use super::jumps::{Trend, field_at, find_edge, find_jump, is_timed};
use super::saltation::time_scale;
use crate::number::{Real, Scalar, Time};
use crate::problem::{Error, ErrorKind, Event, Flow, Nature, Role, State, System, TimeOf, copy, rounding};
use crate::stepping::schedule::Schedule;
use crate::stepping::scheme::Step;

/// The tangent is followed this far, over the step that seemed to pass a discontinuity.
const HORIZON: f64 = 1.25;
/// The share of a step, to either side of an event, in which an opaque field may jump.
const BESIDE: f64 = 1e-3;
/// So many jumps in a row, each undone before the solution has moved, are sliding.
const MOST_CHATTER: u32 = 12;
/// Each visit to the edge of the domain takes a state that comes to rest there about 16 digits nearer.
const MOST_EDGES: u32 = 64;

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
        self.events.are_clear(system.task.events, (t, end), &self.state, to) && !self.breaks_trend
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

    /// Searches an accepted step. Returns false if it passed a discontinuity of the field, and must be discarded.
    pub fn admits(&mut self, curve: &mut dyn Curve<S>, step: Step) -> Result<bool, Error> {
        let (whole, nature) = (Bracket { near: 0.0, far: step.h }, curve.system().nature);
        let h =
            time_scale(curve.system(), step.t, self.approach.as_ref().map_or(step.h, |approach| approach.h));
        let mut found = match &mut self.guards {
            Some(guards) if !guards.clear => guards.search(curve, step.h).or_else(|| {
                (self.approach.is_none() && guards.tangent_fails(curve, step.h))
                    .then_some(Bracket { near: step.h, far: step.h })
            }),
            None if nature == Nature::Opaque && (self.breaks_trend || self.approach.is_some()) => {
                find_jump(curve, whole, h)
            }
            _ => None,
        };
        if found.is_none() {
            self.events.search(curve, step)?;
            let beside = |t: f64, share: f64| step.h * (step.fraction(t) + share).clamp(0.0, 1.0);
            let mut roots = self.events.roots().filter(|_| nature == Nature::Opaque);
            found = roots.find_map(|t| {
                find_jump(curve, Bracket { near: beside(t, -BESIDE), far: beside(t, BESIDE) }, h)
            });
        }
        let Some(bracket) = found else { return Ok(true) };
        let approach = self.approach.get_or_insert_with(|| Approach::new(step.t, step.h));
        curve.system().may_be_beside_jump = true;
        approach.overshot(step.t, step.h);
        approach.along_the_step =
            approach.is_negligible(curve, bracket).then(|| Self::hop(curve, bracket, self.chatter));
        Ok(false)
    }

    /// Fires the events of an admitted step. If one restarts or stops the solve, returns its time and the state before it.
    pub fn fire(
        &mut self,
        curve: &mut dyn Curve<S>,
        step: Step,
        to: &S,
    ) -> Result<Option<(Verdict, f64, S)>, Error> {
        self.commit(to);
        if let Some(approach) = &mut self.approach {
            (approach.leg, approach.along_the_step) = (step.h, None);
        }
        Ok(self.events.fire_in(curve, step)?.map(|(verdict, t, [before, after])| {
            self.state = after;
            (verdict, t, before)
        }))
    }

    /// Looks for the reason why the step `h` from `(t, u)` was rejected. Returns whether a discontinuity lies ahead.
    pub fn suspects(&mut self, system: &mut System<S>, (t, h): (f64, f64), u: S) -> Result<bool, Error> {
        if let Some(approach) = &mut self.approach {
            approach.stumbled();
        } else if self.first_on(&mut Ray::new(system, t, u)?, HORIZON * h, h).is_some() {
            (self.approach, system.may_be_beside_jump) = (Some(Approach::new(t, h)), true);
        }
        Ok(self.approach.is_some())
    }

    fn first_on(&mut self, ray: &mut Ray<S>, length: f64, h: f64) -> Option<(Bracket, Cause)> {
        let guard =
            self.guards.as_mut().filter(|guards| !guards.clear).and_then(|guards| guards.search(ray, length));
        let edge = find_edge(ray, guard.map_or(length, |guard| guard.near));
        let piece = Bracket { near: 0.0, far: edge.map_or(length, |edge| edge.near) };
        let (t, nature) = (ray.start(), ray.system().nature);
        let scale = time_scale(ray.system(), t, h);
        let jump = if nature == Nature::Opaque { find_jump(ray, piece, scale) } else { None };
        [(jump, Cause::Jump), (edge, Cause::Edge), (guard, Cause::Guard)]
            .into_iter()
            .find_map(|(found, cause)| Some((found?, cause)))
    }

    /// The next move toward the discontinuity that is being approached, from `(t, u)`.
    pub fn course(
        &mut self,
        system: &mut System<S>,
        schedule: &mut Schedule<TimeOf<S>>,
        t: f64,
        u: S,
    ) -> Result<Course, Error> {
        let ahead = |approach: &Approach<S>| (approach.beyond - t) * schedule.direction > 0.0;
        let Some(mut approach) = self.approach.take().filter(ahead) else { return Ok(Course::Free) };
        let mut ray = Ray::new(system, t, u.clone())?;
        let found = self.first_on(&mut ray, HORIZON * (approach.beyond - t), approach.h);
        if let Some((bracket, _)) =
            found.filter(|&(bracket, cause)| cause != Cause::Guard && is_timed(&mut ray, bracket))
        {
            schedule.insert(t + bracket.near, t + bracket.far);
            return Ok(Course::Rescheduled);
        }
        let within_reach = match found {
            Some((bracket, cause)) if approach.is_negligible(&mut ray, bracket) => {
                if cause == Cause::Edge {
                    let (last, hop) = (ray.at(bracket.near), Self::hop(&mut ray, bracket, 0));
                    return self.touch_edge(system, (t, approach.h), [u, last], &hop).map(Course::Hopped);
                }
                Some((Self::hop(&mut ray, bracket, self.chatter), cause))
            }
            _ => self.within_rounding(&mut ray, approach.h),
        };
        let own_cause = if self.guards.is_some() { Cause::Guard } else { Cause::Jump };
        let along_the_step =
            approach.along_the_step.take().filter(|_| found.is_none()).map(|hop| (hop, own_cause));
        if let Some(way) = within_reach.or(along_the_step) {
            return self.cross(system, schedule, (t, approach.h), u, way).map(Course::Hopped);
        }
        let leg = approach.next_leg(t, found.map(|(bracket, _)| bracket.near));
        self.approach = Some(approach);
        Ok(Course::Leg(t + leg))
    }

    /// The hop across a jump that is only roundings of the state away. A slow, large component may need far longer for
    /// those than the far side can bear, and no leg would move it.
    fn within_rounding(&mut self, ray: &mut Ray<S>, h: f64) -> Option<(Hop<S>, Cause)> {
        let instant = rounding(ray.start(), h, TimeOf::<S>::EPSILON).copysign(h);
        let ray = &mut ray.hastened(instant);
        let (_, cause) = self.first_on(ray, instant, h).filter(|(_, cause)| *cause != Cause::Edge)?;
        Some((Hop { lead: 2.0 * instant, far: ray.at(2.0 * instant) }, cause))
    }

    /// A hop that gets clear of the bracket, and the further the more often rounding has just undone one.
    fn hop(curve: &mut dyn Curve<S>, bracket: Bracket, chatter: u32) -> Hop<S> {
        let least = CLEARANCE * rounding(curve.start(), curve.start(), TimeOf::<S>::EPSILON);
        let lead = (2.0 * bracket.far.abs())
            .max(least * 2f64.powi(chatter.min(MOST_CHATTER) as i32))
            .copysign(bracket.far);
        Hop { lead, far: curve.at(lead) }
    }

    /// Counts the hops in a row between which the solution made no headway.
    fn count_chatter(&mut self, system: &System<S>, (t, h): (f64, f64), lead: f64, u: &S) -> u32 {
        let last = self.last_hop.replace((t, lead, u.clone()));
        let in_place = |(time, lead, state): (f64, f64, S)| {
            let undid_the_hop = (t - time).abs() <= 16.0 * lead.abs();
            undid_the_hop
                || (t - time).abs() <= 1e-3 * time_scale(system, t, h)
                    && distance(system, u, &state, u) <= 1.0
        };
        self.chatter = if last.is_some_and(in_place) { self.chatter + 1 } else { 0 };
        self.chatter
    }

    /// Fires the events at a jump on its near side `u`, and unless they have changed anything, hops across.
    fn cross(
        &mut self,
        system: &mut System<S>,
        schedule: &mut Schedule<TimeOf<S>>,
        (t, h): (f64, f64),
        mut u: S,
        (mut hop, cause): (Hop<S>, Cause),
    ) -> Result<Verdict, Error> {
        let verdict = self.events.fire_at(system, (t, h), &hop, &mut u)?;
        if verdict != Verdict::Pass {
            self.state = u;
            return Ok(verdict);
        }
        let (chatter, before) = (self.count_chatter(system, (t, h), hop.lead, &u), system.slope(t, &u)?);
        schedule.pass(t + hop.lead);
        system.window = schedule.window;
        system.stats.switches += 1;
        let slopes = [before, system.slope(t, &hop.far)?];
        let mut sides = Sides { t, near: &u, hop: &mut hop, slopes, scale: time_scale(system, t, h) };
        let jumps = sides.differ(system);
        system.stats.jumps_at_thresholds += usize::from(jumps);
        if chatter >= MOST_CHATTER && jumps {
            return Err(Error::new(
                ErrorKind::Sliding,
                "the solution is sliding along a threshold, where the field pushes it back from both sides; smooth the \
                 switch, as with `tanh`, or stop at an event there and go on with the equations of the sliding motion",
            ));
        }
        self.carry_derivatives(system, &mut sides, (cause == Cause::Guard, false, false))?;
        self.state = hop.far;
        Ok(Verdict::Restart)
    }

    fn differentiates(&self) -> bool {
        S::Scalar::HAS_DERIVATIVES || self.jumps.is_some()
    }

    fn carry_derivatives(
        &mut self,
        system: &mut System<S>,
        sides: &mut Sides<S>,
        (guarded, timed, declared): (bool, bool, bool),
    ) -> Result<(), Error> {
        let differentiates = self.differentiates();
        let cause = match &mut self.guards {
            _ if !differentiates => None,
            Some(guards) if guarded => sides.cross_guard(system, guards)?,
            _ if sides.differ(system) => sides.cross_blindly(system, timed, declared)?,
            _ => None,
        };
        self.jumps.iter_mut().zip(cause).for_each(|(jumps, cause)| jumps.push(sides.jump(cause)));
        Ok(())
    }

    /// Fires the events at the edge of the domain. Otherwise moves from `u` to the `last` state inside it, where the
    /// solution may come to rest.
    fn touch_edge(
        &mut self,
        system: &mut System<S>,
        (t, h): (f64, f64),
        [mut u, last]: [S; 2],
        hop: &Hop<S>,
    ) -> Result<Verdict, Error> {
        let verdict = self.events.fire_at(system, (t, h), hop, &mut u)?;
        if verdict != Verdict::Pass {
            self.state = u;
            return Ok(verdict);
        }
        if self.count_chatter(system, (t, h), hop.lead, &u) >= MOST_EDGES
            || last.components() == u.components()
        {
            system.eval(t + hop.lead, &hop.far, &mut u)?;
            let message =
                "the solution leaves the field's domain: just beyond this state the field is not finite";
            return Err(Error::new(ErrorKind::NotFinite, message));
        }
        self.state = last;
        Ok(Verdict::Restart)
    }

    /// Passes the stop at `t`, which `schedule` has just entered, from the state `u`. The system's window is still the
    /// one before. Returns whether the watch's state is a new one.
    pub fn pass_stop(
        &mut self,
        system: &mut System<S>,
        schedule: &Schedule<TimeOf<S>>,
        t: f64,
        mut u: S,
    ) -> Result<bool, Error> {
        let noted = self
            .jumps
            .as_ref()
            .map(|_| (u.clone(), self.agenda.ahead(schedule.passed.last, schedule.direction)));
        let mut changed = self.agenda.run(system, (t, schedule.passed.last), &mut u)?;
        if changed {
            if let (Some(jumps), Some((before, indices))) = (&mut self.jumps, noted) {
                jumps.push(Jump {
                    t,
                    states: [before, u.clone()],
                    scale: 0.0,
                    cause: derivatives::Cause::Actions(indices),
                });
            }
            self.events.reset(system.task.events, t, &u);
        }
        let (span, before) = (system.task.options.span, system.inside(t).value());
        if t == span.1 {
            if changed && system.task.options.mass.is_some() {
                system.starting_slope(t, &mut u, &mut self.state)?;
            }
        } else if self.differentiates()
            && system.nature != Nature::Smooth
            && field_at(system, t, &u).is_some()
        {
            self.enter(system, t, &u);
            let slope = system.slope(t, &u)?;
            system.window = schedule.window;
            let (slopes, scale) =
                ([slope, system.slope(t, &u)?], time_scale(system, t, 1e-3 * (span.1 - span.0)));
            let mut hop = Hop { lead: system.inside(t).value() - before, far: u.clone() };
            let mut sides = Sides { t: before, near: &u, hop: &mut hop, slopes, scale };
            self.carry_derivatives(
                system,
                &mut sides,
                (true, true, schedule.passed.declared || t == span.0),
            )?;
            changed |= hop.far.components().iter().zip(u.components()).any(|(a, b)| !a.same(*b));
            u = hop.far;
        }
        system.stats.switches += usize::from(schedule.passed.found && t != span.1);
        self.state = u;
        Ok(changed)
    }
}
