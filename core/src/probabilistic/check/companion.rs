//! The companion solve: the true solution, through the events that the mean met.

use crate::number::Scalar;
use crate::probabilistic::Posterior;
use crate::probabilistic::reference::Reference;
use crate::problem::{Error, Flow, State, System, Task, check_finite, zeros_like};

use crate::stepping::{crossing_delay, jumps_at, shift, slope_at};

/// The true solution at `times`, or at as many as could be reached before an error.
pub fn follow<S: State>(
    reference: Reference<S>,
    task: Task<S>,
    posterior: &mut Posterior<S>,
    times: &[f64],
    tighten: f64,
) -> (Vec<S>, Result<(), Error>) {
    let (direction, end) = (task.options.direction(), posterior.end_time().value());
    let (mut t, mut u, mut states) =
        (task.options.span.0, task.start.clone(), Vec::with_capacity(times.len()));
    let changes: Vec<_> = posterior
        .events()
        .iter()
        .filter(|event| event.state.components() != event.after.components())
        .cloned()
        .collect();
    let mean_step = ((end - t).abs() / posterior.stats.steps.max(1) as f64).max(f64::MIN_POSITIVE);
    // Watching an event is costly, and needed only where the field jumps and the solve is not cut in two anyway.
    let jumps = |event: &crate::Event<S>| {
        let place = (event.t.value(), direction * mean_step);
        System::new(task).and_then(|mut system| jumps_at(&mut system, place, &event.state)).unwrap_or(true)
    };
    let is_threshold = |&index: &usize| {
        changes.iter().all(|event| event.index != index)
            && posterior
                .events()
                .iter()
                .any(|event| event.index == index && event.flow == Flow::Continue && jumps(event))
    };
    let thresholds: Vec<_> = (0..task.events.count()).filter(is_threshold).collect();
    let stopped = posterior.events().last().is_some_and(|event| event.flow == Flow::Stop);
    let failed = !stopped && end != task.options.span.1;
    for change in changes.iter().map(Some).chain([None]) {
        let until = change.map_or(end, |event| event.t.value());
        let rest = &times[states.len()..];
        let due = rest.partition_point(|time| change.is_none() || (time - until) * direction < 0.0);
        let mut options = reference.options(task, (t, until), rest[..due].to_vec(), tighten);
        options.stops.clone_from(&task.options.stops);
        // So that it does not step over what the filter resolved.
        options.max_step = task.options.max_step.min(10.0 * mean_step);
        if failed {
            options.max_steps = Some(10 * posterior.stats.steps + 10_000);
        }
        let outcome = reference.solve(task, &thresholds, &u, &options);
        if let Some(solution) = outcome.as_ref().map_or_else(|failure| failure.partial(), Some) {
            states.extend_from_slice(solution.states());
            posterior.stats.add_work(solution.stats());
            u.clone_from(solution.end());
        }
        let outcome = outcome.map_err(Error::from).and_then(|_| match change {
            Some(event) => pass_event(task, event, &mut u, (until - t, until == end)),
            None => Ok(()),
        });
        if let Err(error) = outcome {
            // An event that stops the solve may guard a singularity, which the true solution meets a little sooner.
            if stopped
                && error.time().is_some_and(|t| (end - t).abs() < 0.02 * (end - task.options.span.0).abs())
            {
                states.resize(times.len(), u);
                return (states, Ok(()));
            }
            return (states, Err(error));
        }
        t = until;
    }
    (states, Ok(()))
}

/// Carries the true solution `u` through an event of the mean. It crosses a little earlier or later, and
/// follows the other slope meanwhile.
fn pass_event<S: State>(
    task: Task<S>,
    event: &crate::Event<S>,
    u: &mut S,
    (since, last): (f64, bool),
) -> Result<(), Error> {
    let (mut system, t) = (System::new(task)?, event.t.value());
    let [mut before, mut after] = [zeros_like(u), zeros_like(u)];
    let mut delay = S::Scalar::constant(0.0);
    if !last && since != 0.0 {
        (before, after) = (slope_at(&mut system, t, &event.state)?, slope_at(&mut system, t, &event.after)?);
        delay = crossing_delay(&system, event.index, (t, 1e-2 * since), u, &before);
    }
    if !(delay.value().abs() < since.abs()) {
        delay = Scalar::constant(0.0);
    }
    shift(u, &before, delay);
    task.events.act(event.index, event.t + delay, u);
    check_finite("the true state after an event", u.components())?;
    shift(u, &after, -delay);
    Ok(())
}
