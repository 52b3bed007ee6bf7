//! Finds a discontinuity in or ahead of a step, and the way to it.

use super::{Cause, Course, MOST_CHATTER, Watch};
use crate::number::Time;
use crate::problem::{Error, Nature, State, System, TimeOf, rounding};
use crate::stepping::discontinuity::approach::{Approach, CLEARANCE};
use crate::stepping::discontinuity::curve::{Bracket, Curve, Hop, Ray};
use crate::stepping::discontinuity::events::Verdict;
use crate::stepping::discontinuity::jumps::{find_edge, find_jump, is_timed};
use crate::stepping::discontinuity::saltation::time_scale;
use crate::stepping::schedule::Schedule;
use crate::stepping::scheme::Step;

/// The tangent is followed this far, over the step that seemed to pass a discontinuity.
const HORIZON: f64 = 1.25;
/// The share of a step, to either side of an event, in which an opaque field may jump.
const BESIDE: f64 = 1e-3;

impl<S: State> Watch<S> {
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
}
