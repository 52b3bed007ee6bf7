//! Fires events in order.

use super::curve::{Curve, Hop, shift};
use super::roots::{Root, SPLIT, Tracker};
use super::saltation::{Crossing, delayed, time_scale};
use super::spikes::Spikes;
use crate::number::{Linear, Real, Scalar, Time};
use crate::problem::{self, Conditions, Error, ErrorKind, Event, Flow, State, System, Task, TimeOf};
use crate::problem::{check_changed, rounding};
use crate::stepping::schedule::representable;
use crate::stepping::scheme::Step;
use std::ops::Range;

/// The most entries of a list that may share one time, for an event that counts its way through it.
const MOST_REPEATS: u32 = 64;

/// What events mean for the solve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Pass,
    Restart,
    Stop,
}

/// When an event last restarted the solve, to recognise a chain that never ends.
#[derive(Clone, Copy)]
struct Rhythm {
    last: f64,
    gap: f64,
    longest: f64,
}

pub struct Events<S: State> {
    /// At the current time, and after the attempted step.
    trackers: Vec<Tracker>,
    attempted: Vec<Tracker>,
    rhythms: Vec<Rhythm>,
    found: Vec<Root>,
    /// The roots of the attempted step, with their event's index.
    due: Vec<(usize, Root)>,
    point: S,
    spikes: Spikes,
    /// The events whose conditions may have one in the attempted step.
    spiky: Vec<usize>,

    pub log: Vec<Event<S>>,
}

/// Not generic, since a sort is much code.
#[inline(never)]
fn sort(roots: &mut [(usize, Root)], key: &dyn Fn(&(usize, Root)) -> f64) {
    roots.sort_by(|a, b| key(a).total_cmp(&key(b)));
}

#[inline(always)]
fn value<S: State>(events: &dyn Conditions<S>, index: usize, t: f64, u: &S) -> f64 {
    events.condition(index, Scalar::constant(t), u).value()
}

impl<S: State> Events<S> {
    pub fn new(task: Task<S>) -> Self {
        let (t, count) = (task.options.span.0, task.events.count());
        let start = |index| Tracker::new((t, value(task.events, index, t, task.start)), TimeOf::<S>::EPSILON);
        let trackers: Vec<_> = (0..count).map(start).collect();
        Self {
            attempted: trackers.clone(),
            trackers,
            rhythms: Vec::new(),
            found: Vec::new(),
            due: Vec::new(),
            point: task.start.clone(),
            spikes: Spikes::new(count),
            spiky: Vec::new(),
            log: Vec::new(),
        }
    }

    /// Whether every condition stays far from zero on a step between two states. That needs no interpolant.
    #[inline]
    pub fn are_clear(&mut self, task: Task<S>, (t, end): (f64, f64), from: &S, to: &S) -> bool {
        let chord = from.components().iter().zip(to.components());
        self.point
            .components_mut()
            .iter_mut()
            .zip(chord)
            .for_each(|(x, (&a, &b))| *x = a + (b - a).times(SPLIT));
        let (events, middle, mut clear) = (task.events, t + SPLIT * (end - t), true);
        self.spiky.clear();
        for (index, (tracker, next)) in self.trackers.iter().zip(&mut self.attempted).enumerate() {
            *next = *tracker;
            if self.spikes.may_lie_between(task, index, [(t, from), (end, to)]) {
                self.spiky.push(index);
                continue;
            }
            clear &= next
                .skips(end, || [value(events, index, middle, &self.point), value(events, index, end, to)]);
        }
        self.due.clear();
        clear && self.spiky.is_empty()
    }

    /// Finds the roots in `step` of the conditions that were not clear.
    pub fn search(&mut self, curve: &mut dyn Curve<S>, step: Step) -> Result<(), Error> {
        let task = curve.system().task;
        for (index, tracker) in self.attempted.iter_mut().enumerate() {
            let pieces = self.spiky.contains(&index).then(|| {
                self.spikes.tame_pieces(task, index, (step.t, step.end), &mut |t| curve.at(t - step.t))
            });
            let mut condition = |t: f64| {
                curve.point(t - step.t, &mut self.point);
                value(task.events, index, t, &self.point)
            };
            for &end in pieces.as_deref().unwrap_or(&[step.end]) {
                tracker
                    .search(end, &mut condition, &mut self.found)
                    .map_err(|error| error.within(&format!("event {index}")))?;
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
        Ok(())
    }

    /// The times of those roots, whether or not they fire.
    pub fn roots(&self) -> impl Iterator<Item = f64> {
        self.due.iter().map(|(_, root)| root.t)
    }

    /// Moves to the end of the attempted step.
    #[inline]
    pub fn commit(&mut self) {
        std::mem::swap(&mut self.trackers, &mut self.attempted);
    }

    /// Fires the events of the step, up to the first that restarts or stops the solve. Returns its time, and the states
    /// before and after it.
    pub fn fire_in(
        &mut self,
        curve: &mut dyn Curve<S>,
        step: Step,
    ) -> Result<Option<(Verdict, f64, [S; 2])>, Error> {
        let mut first = 0;
        while let Some(&(_, Root { t, .. })) = self.due.get(first) {
            let together =
                |(_, root): &&(usize, Root)| (root.t - t).abs() <= rounding(t, t, TimeOf::<S>::EPSILON);
            let group = first..first + self.due[first..].iter().take_while(together).count();
            first = group.end;
            sort(&mut self.due[group.clone()], &|(index, _)| *index as f64);
            let before = curve.at(t - step.t);
            let mut after = before.clone();
            let verdict = self.fire(curve.system(), (t, step.h), group, &mut after)?;
            if verdict != Verdict::Pass {
                return Ok(Some((verdict, t, [before, after])));
            }
        }
        Ok(None)
    }

    /// Fires, on the near side `u`, the events whose conditions change sign on a hop.
    pub fn fire_at(
        &mut self,
        system: &mut System<S>,
        (t, h): (f64, f64),
        hop: &Hop<S>,
        u: &mut S,
    ) -> Result<Verdict, Error> {
        self.due.clear();
        for (index, tracker) in self.trackers.iter_mut().enumerate() {
            let sides =
                [(t, &*u), (t + hop.lead, &hop.far)].map(|(t, u)| value(system.task.events, index, t, u));
            self.due.extend(tracker.hop(t, sides).map(|root| (index, root)));
        }
        self.fire(system, (t, h), 0..self.due.len(), u)
    }

    /// Runs the actions of simultaneous events. Unless the solve just passes them, it then goes on from `u`.
    fn fire(
        &mut self,
        system: &mut System<S>,
        (t, h): (f64, f64),
        group: Range<usize>,
        u: &mut S,
    ) -> Result<Verdict, Error> {
        let (task, scale, first_entry) = (system.task, time_scale(system, t, h), self.log.len());
        let mut verdict = Verdict::Pass;
        for &(index, root) in
            self.due[group.clone()].iter().filter(|&&(index, root)| fires(task.events, index, root))
        {
            loop {
                if self.log.len() >= task.options.step_limit() {
                    let message =
                        "there are more events than max_steps allows; a condition may be mere rounding noise";
                    return Err(Error::new(ErrorKind::EventCascade, message));
                }
                let event = act(system, index, (t, scale), u)?;
                let unchanged =
                    event.state.components().iter().zip(event.after.components()).all(|(a, b)| a.same(*b));
                verdict = verdict.max(match event.flow {
                    Flow::Continue if unchanged => Verdict::Pass,
                    Flow::Continue | Flow::Restart => Verdict::Restart,
                    Flow::Stop => Verdict::Stop,
                });
                let again = !unchanged && event.flow != Flow::Stop && is_repeated(task.events, root, &event);
                self.log.push(event);
                if !again {
                    break;
                }
            }
        }
        if verdict == Verdict::Restart {
            let before = self.log[first_entry].state.clone();
            self.resume(system, (t, scale.copysign(h)), group, [&before, u])?;
        }
        Ok(verdict)
    }

    /// Sets the trackers to the state after the events of `group`.
    fn resume(
        &mut self,
        system: &mut System<S>,
        (t, scale): (f64, f64),
        group: Range<usize>,
        states: [&S; 2],
    ) -> Result<(), Error> {
        let events = system.task.events;
        self.rhythms.resize(self.trackers.len(), Rhythm { last: f64::NAN, gap: f64::NAN, longest: 0.0 });
        for (index, (tracker, rhythm)) in self.trackers.iter_mut().zip(&mut self.rhythms).enumerate() {
            let own = |roots: &[(usize, Root)]| {
                roots.iter().find(|(owner, _)| *owner == index).map(|(_, root)| *root)
            };
            let (crossed, now) = (own(&self.due[group.clone()]), value(events, index, t, states[1]));
            tracker.reset((t, now), crossed, own(&self.due[group.end..]));
            let Some(root) = crossed.filter(|&root| fires(events, index, root)) else { continue };
            let gap = (t - rhythm.last).abs();
            // Bounces that came ever faster have become too small to see, and the solution would fall through.
            let vanished = root.never_left && gap < rhythm.gap.max(1e-3 * rhythm.longest).max(scale.abs());
            if gap <= 16.0 * rounding(t, t, TimeOf::<S>::EPSILON) || vanished {
                return Err(cascade(index));
            }
            *rhythm = Rhythm { last: t, gap, longest: gap.max(rhythm.longest) };
            if now.abs() <= root.band && !passes_through(system, (index, root), (t, scale), states)? {
                tracker.arm(root);
            }
        }
        Ok(())
    }

    /// Goes on from a state that something else has changed. A condition that it put across zero does not fire.
    pub fn reset(&mut self, events: &dyn Conditions<S>, t: f64, u: &S) {
        for (index, tracker) in self.trackers.iter_mut().enumerate() {
            tracker.displace((t, value(events, index, t, u)));
        }
    }
}

/// Runs the action of an event whose condition `u` is crossing.
fn act<S: State>(
    system: &mut System<S>,
    index: usize,
    (t, scale): (f64, f64),
    u: &mut S,
) -> Result<Event<S>, Error> {
    let (events, size, mut delay) = (system.task.events, u.components().len(), S::Scalar::constant(0.0));
    if S::Scalar::HAS_DERIVATIVES {
        let slope = system.slope(t, u)?;
        delay = delay_of(system.task, index, (t, scale), u, &slope)?;
    }
    let time = S::Scalar::constant(t) + delay;
    let run = |u: &mut S| {
        let (state, flow) = (u.clone(), events.act(index, time, u));
        check_changed(("event", index), size, u.components())?;
        Ok(Event { index, t: time, state, after: u.clone(), flow })
    };
    delayed(system, (t, delay), u, run, |event| event.flow != Flow::Stop)
}

/// Lends the crossing of an event's condition.
pub fn crossing<S: State, R>(
    task: Task<S>,
    index: usize,
    (t, scale): (f64, f64),
    [u, slope]: [&S; 2],
    ask: impl FnOnce(&mut Crossing<S>) -> R,
) -> R {
    let condition = &mut |t: f64, u: &S| task.events.condition(index, Scalar::constant(t), u);
    ask(&mut Crossing { condition, t, u, slope, scale: scale.abs(), span: task.options.window() })
}

/// The derivatives of the time at which a solution with this `slope` crosses an event's condition.
pub fn delay_of<S: State>(
    task: Task<S>,
    index: usize,
    at: (f64, f64),
    u: &S,
    slope: &S,
) -> Result<S::Scalar, Error> {
    crossing(task, index, at, [u, slope], |crossing| crossing.delay(task.events.rate(index, at.0, u, slope)))
        .map_err(|error| error.within(&format!("event {index}")))
}

/// Whether a condition that an action left at zero goes on across it as it did before. If the action turned it back or
/// stopped it, it has not crossed.
fn passes_through<S: State>(
    system: &mut System<S>,
    (index, root): (usize, Root),
    (t, scale): (f64, f64),
    states: [&S; 2],
) -> Result<bool, Error> {
    let (task, slopes) = (system.task, [system.slope(t, states[0])?, system.slope(t, states[1])?]);
    let progress = |side: usize, lead: f64| {
        let change = |crossing: &mut Crossing<S>| (crossing.after(lead).0 - crossing.after(0.0).0).value();
        root.beyond() * crossing(task, index, (t, scale), [states[side], &slopes[side]], change)
    };
    // Long enough to show a far slower passage too, if the condition has a rate at all.
    let lead = [1e-6, 1e-4, 1e-2]
        .map(|share| share * scale)
        .into_iter()
        .find(|&lead| progress(0, lead) > 1e6 * root.band);
    let [before, after] = [0, 1].map(|side| progress(side, lead.unwrap_or(1e-2 * scale)));
    Ok(after > 1e-6 * before || !(before > 0.0))
}

/// Whether an event that counts through a list, in a component of the state, has found the same entry again.
///
/// Its condition is then left at zero, as is that of an event which is simply over. The difference is that counting on
/// would bring it back before zero, and only by a whole count.
fn is_repeated<S: State>(events: &dyn Conditions<S>, root: Root, event: &Event<S>) -> bool {
    let mut change = event.after.clone();
    shift(&mut change, &event.state, Scalar::constant(-1.0));
    let after_counts = |counts: f64| {
        let mut u = event.after.clone();
        shift(&mut u, &change, Scalar::constant(counts));
        value(events, event.index, event.t.value(), &u)
    };
    let now = after_counts(0.0);
    now.abs() <= root.band
        && after_counts(0.25) == now
        && (1..MOST_REPEATS)
            .map(f64::from)
            .map(after_counts)
            .find(|&later| later != now)
            .is_some_and(|later| later * root.beyond() < -root.band)
}

fn fires<S: State>(events: &dyn Conditions<S>, index: usize, root: Root) -> bool {
    events.crossing(index) != if root.rising { problem::Crossing::Down } else { problem::Crossing::Up }
}

fn cascade(index: usize) -> Error {
    let message = format!(
        "event {index} fires ever faster, so time cannot pass this point; stop the solve, or change the model, once \
         its effect is small"
    );
    Error::new(ErrorKind::EventCascade, message)
}
