//! Error bars that agree with the true error.
//!
//! The error `e` of the mean `m` obeys `e' = f(m + e) - m'`, with `e = 0` at the start. The filter's method
//! integrates that in the variable `m + e`, in which the right side is `f` alone. So it needs neither the
//! mean's derivative nor the filter's steps, and one check serves every way of saving. Its tolerance is
//! tightened until the error stands clear of it.

use super::posterior::{Chain, Correction, Marginal, Posterior};
use super::{Wide, reference};
use crate::number::{Elementary, Linear, Real, Scalar, Time};
use crate::problem::{Error, Field, Flow, State, System, Task, TimeOf, check_finite, zeros_like};
use crate::rk::declared::Method;
use crate::stepping::{Kept, crossing_delay, shift};

/// The number of times at which a whole trajectory is checked.
const POINTS: std::ops::RangeInclusive<usize> = 24..=100;
/// Errors and variances are compared over this share of the span, and of the checked times, to either side.
const WINDOW: f64 = 0.08;
/// No checked error is left larger than this many deviations.
const MOST_DEVIATIONS: f64 = 2.0;
/// Deviations are this much wider than the errors nearby, since errors between the checked times can be larger.
const MARGIN: f64 = 1.3;
/// An error counts as resolved at this many of the method's tolerances.
const CLEARANCE: f64 = 10.0;

/// Times that are spread half evenly and half as the steps are, at no fixed place within a step.
fn spread_times<T: Real>(chain: &Chain<T>) -> Vec<f64> {
    let (nodes, steps) = (&chain.nodes, chain.nodes.len() - 1);
    let (start, length) = (nodes[0].t, nodes[steps].t - nodes[0].t);
    // A wide state has a cheap smoother beside the work at each of these times.
    let count = (steps / if chain.layout.columns > 16 { 8 } else { 2 }).clamp(*POINTS.start(), *POINTS.end());
    let measure = |node: usize| 0.5 * (node as f64 / steps as f64 + (nodes[node].t - start) / length);
    let (mut times, mut node) = (vec![start], 0);
    for point in (1..count).filter(|_| length != 0.0) {
        let target = (point as f64 + 0.8 * ((point as f64 * 0.618_034).fract() - 0.5)) / count as f64;
        while measure(node + 1) < target {
            node += 1;
        }
        let share = (target - measure(node)) / (measure(node + 1) - measure(node));
        times.push(nodes[node].t + share * (nodes[node + 1].t - nodes[node].t));
    }
    times
}

/// The true solution at `times`, or at as many as could be reached before an error.
fn follow<M: Method, F: Field<S>, S: State>(
    task: Task<F, S>,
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
    for change in changes.iter().map(Some).chain([None]) {
        let until = change.map_or(end, |event| event.t.value());
        let rest = &times[states.len()..];
        let due = rest.partition_point(|time| change.is_none() || (time - until) * direction < 0.0);
        let mut options = reference::options::<M, F, S>(
            task,
            posterior.chain.settings.diagonal,
            (t, until),
            rest[..due].to_vec(),
            tighten,
        );
        options.stops.clone_from(&task.options.stops);
        options.max_step = task.options.max_step;
        let outcome = reference::solve::<M, F, S>(task.field, &u, &options);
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
            let stopped = posterior.events().last().is_some_and(|event| event.flow == Flow::Stop);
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
fn pass_event<F: Field<S>, S: State>(
    task: Task<F, S>,
    event: &crate::Event<S>,
    u: &mut S,
    (since, last): (f64, bool),
) -> Result<(), Error> {
    let (mut system, t) = (System::new(task)?, event.t.value());
    let [mut before, mut after] = [zeros_like(u), zeros_like(u)];
    let mut delay = S::Scalar::constant(0.0);
    if !last && since != 0.0 && task.options.mass.is_none() {
        system.eval(t, &event.state, &mut before)?;
        system.eval(t, &event.after, &mut after)?;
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

/// Checks `posterior`, and corrects its error bars as far as the check reaches.
pub fn check<M: Method, F: Field<S>, S: State>(
    task: Task<F, S>,
    posterior: &mut Posterior<S>,
) -> Result<(), Error> {
    if let Some(event) = posterior.events().iter().find(|event| event.flow == Flow::Restart) {
        return Err(Error::unsupported(format!(
            "event {} changed the field, so the error bars cannot be checked afterwards; keep the mode in a component of \
             the state, or choose `Calibration::Dynamic`",
            event.index
        )));
    }
    let chain = &posterior.chain;
    let mut times = if chain.kept == Kept::Steps { spread_times(chain) } else { chain.saves.clone() };
    let (start, end) = (task.options.span.0, posterior.end_time().value());
    times.push(end);
    times
        .iter_mut()
        .for_each(|t| *t = TimeOf::<S>::constant(*t).value().clamp(start.min(end), start.max(end)));
    times.dedup();

    let size = task.start.components().len();
    let (mut means, mut deviations) =
        (Vec::with_capacity(times.len()), vec![Wide::<S>::constant(0.0); times.len() * size]);
    let (mut marginal, mut steps) = (Marginal::new(chain), Vec::with_capacity(times.len()));
    for (&t, deviations) in times.iter().zip(deviations.chunks_exact_mut(size)) {
        let (point, mut mean) = (chain.point(t), task.start.clone());
        marginal.find(chain, point);
        chain.layout.read_state(&marginal.mean, marginal.h, &mut mean);
        marginal.deviations(chain, point, |index, deviation| deviations[index] = deviation);
        means.push(mean);
        steps.push(chain.nodes[point.node].steps);
    }

    let tolerance = System::new(task)?.tolerance;
    let in_tolerances = |values: &[S]| {
        let squares = values.iter().zip(&means).map(|(x, mean)| {
            tolerance.mean_square::<false, _>(x.components(), mean.components(), mean.components())
        });
        (squares.sum::<f64>() / means.len() as f64).sqrt()
    };
    let allowance =
        |i: usize, mean: &S| tolerance.of(i).0 + tolerance.of(i).1 * mean.components()[i].value().abs();
    // Large components must be resolved too, even where small ones use more of their tolerance.
    let plainly = |errors: &[S]| {
        let entries = || {
            errors.iter().zip(&means).flat_map(|(error, mean)| {
                (0..size).map(move |i| (error.components()[i].value(), allowance(i, mean)))
            })
        };
        (entries().map(|(error, _)| error * error).sum::<f64>()
            / entries().map(|(_, allowed)| allowed * allowed).sum::<f64>())
        .sqrt()
    };
    let rounding = reference::tightest::<M, S>() * in_tolerances(&means);
    let mut tighten = f64::min(1e-2, 1e-5 / tolerance.rtol);
    let (errors, outcome) = loop {
        let (mut errors, outcome) = follow::<M, F, S>(task, posterior, &times, tighten.max(rounding));
        for (error, mean) in errors.iter_mut().zip(&means) {
            error.components_mut().iter_mut().zip(mean.components()).for_each(|(x, &mean)| *x = *x - mean);
        }
        let found = in_tolerances(&errors).min(plainly(&errors));
        if outcome.is_err() || !(found < CLEARANCE * tighten) || tighten <= rounding || rounding == 0.0 {
            break (errors, outcome);
        }
        tighten = (found / (5.0 * CLEARANCE)).min(0.1 * tighten).max(1e-4 * tighten);
    };

    times.truncate(errors.len());
    let entries =
        fit(&times, &errors, &means, &deviations, &steps, |i, mean| 0.3 * tighten * allowance(i, mean));
    posterior.errors = times.iter().map(|&t| Scalar::constant(t)).zip(errors).collect();
    posterior.correction = Correction { times, entries };
    posterior.refresh_end();
    outcome.map_err(|error| {
        error.within(&format!("the error bars could not be checked with {}", M::TABLEAU.name))
    })
}

/// The entries of the correction that fits `deviations` to `errors`, which are uncertain by `doubt`.
fn fit<S: State>(
    times: &[f64],
    errors: &[S],
    means: &[S],
    deviations: &[Wide<S>],
    steps: &[usize],
    doubt: impl Fn(usize, &S) -> f64,
) -> Vec<(Wide<S>, Wide<S>)> {
    let (count, size, zero) = (errors.len(), means[0].components().len(), Wide::<S>::constant(0.0));
    let reach = ((WINDOW * count as f64).round() as usize).clamp(2, 8);
    let width = WINDOW * times.last().map_or(0.0, |end| (end - times[0]).abs());
    let root = |x: Wide<S>| if x.value() > 0.0 { x.apply(Elementary::Sqrt) } else { zero };
    let (mut entries, mut largest) = (Vec::with_capacity(count * size), vec![0.0; size]);
    let (mut squares, mut variances) = (vec![zero; size], vec![zero; size]);
    for point in 0..count {
        squares.fill(zero);
        variances.fill(zero);
        for near in point.saturating_sub(reach)..count.min(point + reach + 1) {
            let (error, deviation) = (&errors[near].components()[..size], &deviations[near * size..][..size]);
            let weight =
                if near == point { 1.0 } else { (1.0 - (times[near] - times[point]).abs() / width).max(0.0) };
            for i in 0..size {
                squares[i] = squares[i] + error[i].widen().times(weight) * error[i].widen();
                variances[i] = variances[i] + deviation[i].times(weight) * deviation[i];
            }
        }
        for i in 0..size {
            // Rounding adds up like a random walk, and neither solve can see below it.
            largest[i] = means[point].components()[i].value().abs().max(largest[i]);
            let rounding = 0.5 * TimeOf::<S>::EPSILON * largest[i];
            let doubt =
                if steps[point] > 0 && squares[i].value() > 0.0 { doubt(i, &means[point]) } else { 0.0 };
            let floor = Wide::<S>::constant(rounding * rounding * steps[point] as f64 + doubt * doubt);
            let mut gain = if variances[i].value() > 1e-200 {
                root(squares[i] / variances[i]).times(MARGIN)
            } else {
                zero
            };
            // The sums are ruled by the largest variances, so a neighbour with a small one may need more.
            let most = 10.0 * gain.value();
            for near in (point.saturating_sub(1)..count.min(point + 2))
                .filter(|&near| (times[near] - times[point]).abs() < 0.5 * width)
            {
                let (error, reported) = (
                    errors[near].components()[i].widen(),
                    deviations[near * size + i].times(MOST_DEVIATIONS),
                );
                let size = error.value().abs();
                if size > gain.value() * reported.value() && size < most * reported.value() {
                    gain = (error / reported).times(error.value().signum());
                }
            }
            let (error, scaled) =
                (errors[point].components()[i].widen(), gain * deviations[point * size + i]);
            let missing = (error * error).times(MOST_DEVIATIONS.powi(-2)) - scaled * scaled;
            entries.push((gain, root(if missing.value() > 0.0 { missing + floor } else { floor })));
        }
    }
    entries
}
