//! Fires the events of a step in order.

use super::jump::{Hop, jump_in};
use super::roots::{Root, Tracker};
use super::saltation::Saltation;
use super::schedule::representable;
use super::{Scheme, Step};
use crate::number::{Real, Scalar, Time};
use crate::problem::{Conditions, Crossing, Error, ErrorKind, Event, Flow, State, Task, TimeOf};
use crate::problem::{check_finite, rounding};

/// What the events of a step mean for the solve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Pass,
    /// The field jumps, so nothing from before is of use, although no action changed anything.
    Jump,
    Restart,
    Stop,
}

/// When an event last restarted the solve, to recognise a chain that never ends.
#[derive(Clone, Copy)]
struct Rhythm {
    last: f64,
    gap: f64,
    longest: f64,
    /// The side through which the condition must not leave zero next, or zero.
    forbidden: f64,
}

pub struct Watch<S: State> {
    trackers: Vec<Tracker>,
    trackers_before: Vec<Tracker>,
    rhythms: Vec<Rhythm>,
    found: Vec<Root>,
    /// The roots of a step that fire an event or lie on a jump, with the event's index.
    due: Vec<(usize, Root)>,
    /// After a verdict other than `Pass`, the state to go on from.
    pub state: S,
    pub log: Vec<Event<S>>,
    pub last_hop: Option<Hop<S>>,
}

/// Not generic, since a sort is much code and would be compiled again for each solver.
#[inline(never)]
fn sort(roots: &mut [(usize, Root)], key: &dyn Fn(&(usize, Root)) -> f64) {
    roots.sort_by(|a, b| key(a).total_cmp(&key(b)));
}

impl<S: State> Watch<S> {
    pub fn new(task: Task<S>) -> Self {
        let (t, count) = (task.options.span.0, task.events.count());
        let start = |index| (t, task.events.condition(index, Scalar::constant(t), task.start).value());
        Self {
            trackers: (0..count).map(|index| Tracker::new(start(index), TimeOf::<S>::EPSILON)).collect(),
            trackers_before: Vec::new(),
            rhythms: vec![Rhythm { last: f64::NAN, gap: f64::NAN, longest: 0.0, forbidden: 0.0 }; count],
            found: Vec::new(),
            due: Vec::new(),
            state: task.start.clone(),
            log: Vec::new(),
            last_hop: None,
        }
    }

    /// Fires the events that `search` found in `step`, and cuts it short at the first that restarts or stops the solve.
    pub fn inspect<'a, C: Scheme<'a, State = S>>(
        &mut self,
        scheme: &mut C,
        step: &mut Step,
    ) -> Result<Verdict, Error>
    where
        S: 'a,
    {
        let mut first = 0;
        while first < self.due.len() {
            let t = self.due[first].1.t;
            let together =
                |(_, root): &&(usize, Root)| (root.t - t).abs() <= rounding(t, t, TimeOf::<S>::EPSILON);
            let group = first..first + self.due[first..].iter().take_while(together).count();
            sort(&mut self.due[group.clone()], &|(index, _)| *index as f64);
            scheme.interpolate(step.fraction(t), &mut self.state);
            let before = self.state.clone();
            let verdict = self.fire(scheme, *step, (t, group.clone()))?;
            if verdict != Verdict::Pass {
                let inside = t != step.end && t != step.t;
                step.end = t;
                if inside {
                    scheme.cut(*step, &before);
                }
                self.resume(scheme.system().task, t, group, verdict)?;
                return Ok(verdict);
            }
            first = group.end;
        }
        Ok(Verdict::Pass)
    }

    /// Finds the events in `step`. Returns the squared error that jumps of the field there add to it, and is undone
    /// if that is too large.
    pub fn search<'a, C: Scheme<'a, State = S>>(&mut self, scheme: &mut C, step: Step) -> Result<f64, Error>
    where
        S: 'a,
    {
        let task = scheme.system().task;
        self.due.clear();
        self.trackers_before.clone_from(&self.trackers);
        for (index, tracker) in self.trackers.iter_mut().enumerate() {
            let mut condition = |t: f64| {
                scheme.interpolate(step.fraction(t), &mut self.state);
                task.events.condition(index, Scalar::constant(t), &self.state).value()
            };
            tracker
                .search(step.end, &mut condition, &mut self.found)
                .map_err(|error| error.within(&format!("event {index}")))?;
            // Bounces that came ever faster have become too small to see, and the solution would fall through.
            if tracker.departure * self.rhythms[index].forbidden > 0.0 {
                return Err(cascade(index));
            }
            for mut root in self.found.drain(..) {
                let near = |t: &f64| (root.t - t).abs() <= 0.5 * rounding(*t, *t, TimeOf::<S>::EPSILON);
                root.t =
                    [step.end, step.t].into_iter().find(near).unwrap_or(representable::<TimeOf<S>>(root.t));
                self.due.push((index, root));
            }
        }
        if self.due.len() > 1 {
            sort(&mut self.due, &|(_, root)| root.t * step.h.signum());
        }
        if self.log.len() + self.due.len() > task.options.step_limit() {
            let message =
                "there are more events than max_steps allows; a condition may be mere rounding noise";
            return Err(Error::new(ErrorKind::EventCascade, message));
        }
        for (_, root) in &mut self.due {
            let jump = jump_in(scheme, step, root.t)?;
            if jump.error > 1.0 {
                std::mem::swap(&mut self.trackers, &mut self.trackers_before);
                return Ok(jump.error);
            }
            root.jumps = jump.is_large;
        }
        self.due.retain(|&(index, root)| root.jumps || fires(task.events, index, root));
        Ok(0.0)
    }

    /// Runs the actions of simultaneous events on `self.state`.
    fn fire<'a, C: Scheme<'a, State = S>>(
        &mut self,
        scheme: &mut C,
        step: Step,
        (t, group): (f64, std::ops::Range<usize>),
    ) -> Result<Verdict, Error>
    where
        S: 'a,
    {
        let (index, mut delay) = (self.due[group.start].0, None);
        if S::Scalar::HAS_DERIVATIVES {
            let slope = self.last_hop.as_ref().filter(|hop| hop.is_at(t)).map(|hop| &hop.slope);
            delay = Some(Saltation::begin(scheme, step, (index, t), slope, &mut self.state)?);
        }
        let time = S::Scalar::constant(t) + delay.as_ref().map_or(Scalar::constant(0.0), |delay| delay.time);
        let (system, mut verdict) = (scheme.system(), Verdict::Pass);
        for &(index, root) in &self.due[group] {
            if root.jumps {
                verdict = verdict.max(Verdict::Jump);
            }
            if !fires(system.task.events, index, root) {
                continue;
            }
            let state = self.state.clone();
            let flow = system.task.events.act(index, time, &mut self.state);
            if self.state.components().len() != state.components().len() {
                return Err(Error::invalid(format!("event {index} changed the number of components")));
            }
            check_finite(&format!("the state after event {index}"), self.state.components())?;
            let unchanged = state.components().iter().zip(self.state.components()).all(|(a, b)| a.same(*b));
            verdict = verdict.max(match flow {
                Flow::Continue if unchanged => Verdict::Pass,
                Flow::Continue | Flow::Restart => Verdict::Restart,
                Flow::Stop => Verdict::Stop,
            });
            self.log.push(Event { index, t: time, state, after: self.state.clone(), flow });
        }
        if let Some(delay) = delay.filter(|_| verdict != Verdict::Stop)
            && delay.end(system, t, &mut self.state)?
        {
            verdict = verdict.max(Verdict::Jump);
        }
        Ok(verdict)
    }

    /// Sets the trackers to the state after the events of `group`.
    fn resume(
        &mut self,
        task: Task<S>,
        t: f64,
        group: std::ops::Range<usize>,
        verdict: Verdict,
    ) -> Result<(), Error> {
        for (index, (tracker, rhythm)) in self.trackers.iter_mut().zip(&mut self.rhythms).enumerate() {
            let own = |roots: &[(usize, Root)]| {
                roots.iter().find(|(owner, _)| *owner == index).map(|(_, root)| *root)
            };
            let fired = own(&self.due[group.clone()]);
            rhythm.forbidden = 0.0;
            if let (Some(root), Verdict::Restart) = (fired, verdict) {
                let (gap, beyond) = ((t - rhythm.last).abs(), if root.rising { 1.0 } else { -1.0 });
                if gap <= 16.0 * rounding(t, t, TimeOf::<S>::EPSILON) {
                    return Err(cascade(index));
                }
                let vanishing = gap < rhythm.gap && gap < 1e-3 * rhythm.longest;
                let bouncing = tracker.departure == -beyond && vanishing;
                *rhythm = Rhythm {
                    last: t,
                    gap,
                    longest: gap.max(rhythm.longest),
                    forbidden: if bouncing { beyond } else { 0.0 },
                };
            }
            let value = task.events.condition(index, Scalar::constant(t), &self.state).value();
            tracker.reset((t, value), fired, own(&self.due[group.end..]));
        }
        Ok(())
    }
}

fn fires<S: State>(events: &dyn Conditions<S>, index: usize, root: Root) -> bool {
    events.crossing(index) != if root.rising { Crossing::Down } else { Crossing::Up }
}

fn cascade(index: usize) -> Error {
    let message = format!(
        "event {index} fires ever faster, so time cannot pass this point; stop the solve, or change the model, once \
         its effect is small"
    );
    Error::new(ErrorKind::EventCascade, message)
}
