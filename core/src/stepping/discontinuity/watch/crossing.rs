//! Passes a discontinuity that has been reached.

use super::{Cause, MOST_CHATTER, Watch};
use crate::number::{Real, Scalar};
use crate::problem::{Error, ErrorKind, Nature, State, System, TimeOf};
use crate::stepping::discontinuity::curve::{Hop, distance};
use crate::stepping::discontinuity::derivatives::{self, Jump, Sides};
use crate::stepping::discontinuity::events::Verdict;
use crate::stepping::discontinuity::jumps::field_at;
use crate::stepping::discontinuity::saltation::time_scale;
use crate::stepping::schedule::Schedule;

/// Each visit to the edge of the domain takes a state that comes to rest there about 16 digits nearer.
const MOST_EDGES: u32 = 64;

impl<S: State> Watch<S> {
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
    pub(super) fn cross(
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

    pub(super) fn differentiates(&self) -> bool {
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
    pub(super) fn touch_edge(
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
