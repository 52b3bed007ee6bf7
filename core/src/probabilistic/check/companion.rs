//! The companion solve: the true solution, through the events that the mean met.

use crate::graph::Point;
use crate::number::{Linear, Scalar, Swept};
use crate::probabilistic::Posterior;
use crate::probabilistic::reference::Reference;
use crate::problem::{
    Conditions, Crossing, Error, ErrorKind, Event, Flow, Save, State, Stats, System, Task, TimeOf,
};
use crate::stepping::{Solved, Trajectory, crossing, shift};
use std::cell::RefCell;

/// What solves the problem again.
pub enum Companion<'c, S: State> {
    /// The filter's Runge-Kutta method.
    Method,
    /// An unchecked pass of the filter.
    Filter(&'c dyn Fn(Task<S>) -> Solved<Posterior<S>>),
}

impl<S: State> Clone for Companion<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: State> Copy for Companion<'_, S> {}

/// What either gives.
struct Followed<S: State> {
    times: Vec<f64>,
    states: Vec<S>,
    end: (f64, S),
    events: Vec<Event<S>>,
    stats: Stats,
}

/// The result of a solve, whole or partial, and its error.
fn parts<O>(outcome: Solved<O>) -> Result<(O, Option<Error>), Error> {
    match outcome.map_err(|failure| failure.into_parts()) {
        Ok(output) => Ok((output, None)),
        Err((error, Some(partial))) => Ok((partial, Some(error))),
        Err((error, None)) => Err(error),
    }
}

impl<S: State> Companion<'_, S> {
    fn solve(self, reference: Reference<S>, task: Task<S>) -> Result<(Followed<S>, Option<Error>), Error> {
        let times = |times: &[TimeOf<S>]| times.iter().map(|t| t.value()).collect();
        let Self::Filter(pass) = self else {
            let (path, error) = parts(reference.solve(task, task.events, task.start, task.options))?;
            let (states, end) = (path.states().to_vec(), (path.end_time().value(), path.end().clone()));
            return Ok((
                Followed {
                    times: times(path.times()),
                    states,
                    end,
                    events: path.events().to_vec(),
                    stats: path.stats(),
                },
                error,
            ));
        };
        let (path, error) = parts(pass(task))?;
        let states = path.times().iter().map(|&t| path.state_at(t)).collect::<Result<_, _>>()?;
        let end = (path.end_time().value(), path.end().mean().clone());
        Ok((
            Followed {
                times: times(path.times()),
                states,
                end,
                events: path.events().to_vec(),
                stats: path.stats(),
            },
            error,
        ))
    }
}

/// The true solution, as far as it could be followed.
pub struct Truth<S> {
    pub times: Vec<f64>,
    pub states: Vec<S>,
    pub steps: usize,
    pub outcome: Result<(), Error>,
}

pub fn follow<S: State>(
    (reference, companion): (Reference<S>, Companion<S>),
    task: Task<S>,
    posterior: &mut Posterior<S>,
    save: Save,
    tighten: f64,
) -> Truth<S> {
    let (start, end) = (task.options.span.0, posterior.end_time().value());
    let stopped = posterior.events().last().is_some_and(|event| event.flow == Flow::Stop);
    let mut options = reference.options(task, (start, end), Vec::new(), tighten);
    options.save = save;
    options.stops.clone_from(&task.options.stops);
    // So that it does not step over what the filter resolved.
    let mean_step = ((end - start).abs() / posterior.stats.steps.max(1) as f64).max(f64::MIN_POSITIVE);
    options.max_step = task.options.max_step.min(10.0 * mean_step);
    if matches!(companion, Companion::Filter(_)) {
        // Steps that a limit decides would be the same in both solves, and so would their errors.
        options.max_step = options.max_step.min(0.6 * posterior.chain.longest_step);
    }
    if !stopped && end != task.options.span.1 {
        options.max_steps = Some(10 * posterior.stats.steps + 10_000);
    }
    let changes =
        posterior.events().iter().filter(|event| event.state.components() != event.after.components());
    let outcome = System::new(task).and_then(|system| {
        let repeated = Repeated {
            events: task.events,
            changes: changes.collect(),
            system: RefCell::new(system),
            cut_at: (stopped || end != task.options.span.1).then_some(end),
        };
        companion.solve(reference, Task { events: &repeated, options: &options, streaming: false, ..task })
    });
    let (Followed { mut times, mut states, end: (reached, last), events, stats }, error) = match outcome {
        Ok(followed) => followed,
        Err(error) => return Truth { times: Vec::new(), states: Vec::new(), steps: 0, outcome: Err(error) },
    };
    posterior.stats.add_work(stats);
    let outcome = if let Some(missed) = events.iter().find(|crossed| is_missed(task, posterior, crossed)) {
        times.retain(|time| (time - missed.t.value()) * task.options.direction() < 0.0);
        states.truncate(times.len());
        Err(disagreement(missed, "meets", "does not"))
    } else if stopped && (end - reached).abs() < 0.02 * (end - start).abs() {
        // An event that stops the solve may guard a singularity, which the true solution meets a little sooner.
        states.resize(options.save.times().len().max(states.len()), last);
        Ok(())
    } else {
        error.map_or(Ok(()), Err)
    };
    Truth { times, states, steps: stats.steps, outcome }
}

/// Whether the true solution `crossed` a condition where the mean did not, and would have been changed or stopped.
fn is_missed<S: State>(task: Task<S>, posterior: &Posterior<S>, crossed: &Event<S>) -> bool {
    let (t, direction, events) = (crossed.t.value(), task.options.direction(), posterior.events());
    let (earlier, later) =
        events.split_at(events.partition_point(|event| (event.t.value() - t) * direction < 0.0));
    let same = |event: &&Event<S>| event.index == crossed.index;
    let around = [earlier.iter().rev().find(same), later.iter().find(same)]
        .map(|event| event.map(|event| (event.t.value() - t).abs()));
    let ends = [task.options.span.0, posterior.end_time().value()].map(|end| (end - t).abs());
    let room = around[0].unwrap_or(ends[0]) + around[1].unwrap_or(ends[1]);
    // Just before the end, the mean would have met it just after.
    if around.iter().flatten().any(|gap| *gap <= 0.25 * room) || ends[1] <= 1e-2 * room {
        return false;
    }
    let mut after = crossed.state.clone();
    task.events.act(crossed.index, crossed.t, &mut after) != Flow::Continue
        || after.components() != crossed.state.components()
}

fn disagreement<S: State>(event: &Event<S>, solution: &str, mean: &str) -> Error {
    let message = format!(
        "the true solution {solution} event {}, but the mean {mean}; tighten the tolerances",
        event.index
    );
    Error::new(ErrorKind::NotConverged, message).at(event.t.value())
}

/// The events of the mean that changed its state, as listed actions, and then the problem's own actions.
/// The conditions are only watched.
struct Repeated<'r, 'a, S: State> {
    events: &'a dyn Conditions<S>,

    changes: Vec<&'r Event<S>>,
    system: RefCell<System<'a, S>>,
    /// Where the mean ended early, before the actions of that time.
    cut_at: Option<f64>,
}

impl<S: State> Conditions<S> for Repeated<'_, '_, S> {
    fn count(&self) -> usize {
        self.events.count()
    }
    fn crossing(&self, index: usize) -> Crossing {
        self.events.crossing(index)
    }
    fn condition(&self, index: usize, t: S::Scalar, u: &S) -> S::Scalar {
        // One that reads what its actions have changed outside the state may by now be anything.
        Some(self.events.condition(index, t, u))
            .filter(|value| value.value().is_finite())
            .unwrap_or(Scalar::constant(1.0))
    }
    fn rate(&self, index: usize, t: f64, u: &S, slope: &S) -> Option<f64> {
        self.events.rate(index, t, u, slope)
    }
    fn condition_on_sweeps(&self, index: usize, at: Point<'_, Swept>) -> Option<Swept> {
        self.events.condition_on_sweeps(index, at)
    }
    fn act(&self, _: usize, _: S::Scalar, _: &mut S) -> Flow {
        Flow::Continue
    }
    fn actions(&self) -> usize {
        self.changes.len() + self.events.actions()
    }
    fn action_time(&self, index: usize) -> S::Scalar {
        let Some(own) = index.checked_sub(self.changes.len()) else {
            return Scalar::constant(self.changes[index].t.value());
        };
        let time = self.events.action_time(own);
        if self.cut_at == Some(time.value()) { Scalar::constant(f64::INFINITY) } else { time }
    }
    fn run_action(&self, index: usize, u: &mut S) -> Result<(), Error> {
        match index.checked_sub(self.changes.len()) {
            Some(own) => self.events.run_action(own, u),
            None => self.pass_event(index, u),
        }
    }
}

impl<S: State> Repeated<'_, '_, S> {
    /// Carries the true solution `u` through an event of the mean. It crosses a little earlier or later, and
    /// follows the other slope meanwhile.
    fn pass_event(&self, index: usize, u: &mut S) -> Result<(), Error> {
        let (event, system) = (self.changes[index], &mut *self.system.borrow_mut());
        let (t, (start, end)) = (event.t.value(), system.task.options.span);
        let since = (t - index.checked_sub(1).map_or(start, |last| self.changes[last].t.value())).abs();
        if t == self.cut_at.unwrap_or(end) || since == 0.0 {
            self.events.act(event.index, event.t, u);
            return Ok(());
        }
        let [before, after] = [system.slope(t, &event.state)?, system.slope(t, &event.after)?];
        let task = system.task;
        let time_left = |slope: &S| {
            crossing(task, event.index, (t, 1e-2 * since), [u, slope], |crossing| crossing.time_left(None))
        };
        let delay = time_left(&before).unwrap_or(Scalar::constant(0.0));

        // A solution that loses a quarter of its speed by half of the way turns back before the threshold.
        let speed = |slope: &S| time_left(slope).map_or(f64::NAN, |time| delay.value() / time.value());
        let mut halfway = u.clone();
        shift(&mut halfway, &before, delay.times(0.5));
        let speeds = [&*u, &halfway].map(|u| system.slope(t, u).map_or(f64::NAN, |slope| speed(&slope)));
        if delay.value() * task.options.direction() > 0.0
            && (delay.value().abs() > since || speeds[1] < 0.78 * speeds[0])
        {
            return Err(disagreement(event, "may not meet", "does"));
        }
        let delay = if delay.value().abs() < since { delay } else { Scalar::constant(0.0) };
        shift(u, &before, delay);
        self.events.act(event.index, S::Scalar::constant(t) + delay, u);
        shift(u, &after, -delay);
        Ok(())
    }
}
