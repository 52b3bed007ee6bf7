//! Error bars that agree with the true error.
//!
//! The error `e` of the mean `m` obeys `e' = f(m + e) - m'`, with `e = 0` at the start. The filter's method
//! integrates that in the variable `m + e`, in which the right side is `f` alone. So it needs neither the
//! mean's derivative nor the filter's steps, and one check serves every way of saving. Its tolerance is
//! tightened until the error stands clear of it. On a large system that would cost many times the solve, so the
//! blended filter solves again itself.

mod companion;
mod estimate;
mod fit;
mod lost;

use super::Wide;
use super::layout::Form;
use super::posterior::{Chain, Correction, Marginal, Posterior};
use super::reference::Reference;
use crate::number::{Real, Scalar, irregular};
use crate::problem::{Error, Flow, State, Task, TimeOf};
use crate::stepping::Kept;
pub use companion::Companion;
use estimate::Comparison;
use fit::fit;

/// The number of times at which a whole trajectory is checked, unless it is long.
const POINTS: std::ops::RangeInclusive<usize> = 24..=100;

/// An error grows from nothing as a high power of the time, so the first steps are each checked at these fractions.
const OPENING: [f64; 3] = [0.3, 0.65, 1.0];

/// The number of times to spread over so many `steps`, and the number of first steps.
fn count_of_times<T>(Chain { settings, layout, .. }: &Chain<T>, steps: usize) -> (usize, usize) {
    let (wanted, most_steps_between, opening) = match layout.form {
        // Without smoothing, the error of a stiff component comes and goes within each step. A front passes each one in a few.
        _ if settings.blended => (3 * steps, 2, 12),
        // These steps are long and dear.
        Form::Dense => (steps / 2, 4, 6),
        // These are short and cheap, and the error changes little from one to the next.
        _ => ((steps / 8).max(steps.min(*POINTS.end()) / 2), 12, 2),
    };
    (wanted.clamp(*POINTS.start(), *POINTS.end()).max(steps / most_steps_between), opening.min(steps))
}

/// Times that are spread half evenly and half as the steps are, at no fixed place within a step.
fn spread_times<T: Real>(chain: &Chain<T>) -> Vec<f64> {
    let (nodes, steps) = (&chain.nodes, chain.nodes.len() - 1);
    let (start, length) = (nodes[0].t, nodes[steps].t - nodes[0].t);
    let (count, opening) = count_of_times(chain, steps);
    let measure = |node: usize| 0.5 * (node as f64 / steps as f64 + (nodes[node].t - start) / length);
    let (mut times, mut node) = (Vec::with_capacity(count + OPENING.len() * opening + 1), 0);
    times.push(start);
    for pair in nodes[..=opening].windows(2) {
        times.extend(OPENING.map(|share| pair[1].t - (1.0 - share) * (pair[1].t - pair[0].t)));
    }
    for point in (1..count).filter(|_| length != 0.0) {
        let target = (point as f64 + 0.8 * (irregular(point) - 0.5)) / count as f64;
        while measure(node + 1) < target {
            node += 1;
        }
        let share = (target - measure(node)) / (measure(node + 1) - measure(node));
        if node >= opening {
            times.push(nodes[node].t + share * (nodes[node + 1].t - nodes[node].t));
        }
    }
    times
}

/// What the filter says at some times.
struct Readings<S: State> {
    means: Vec<S>,
    /// By time and then entry.
    deviations: Vec<Wide<S>>,
    /// The number of steps so far.
    steps: Vec<usize>,
}

impl<S: State> Readings<S> {
    fn new(chain: &Chain<Wide<S>>, like: &S, times: &[f64]) -> Self {
        let (size, mut marginal, mut point_of) =
            (like.components().len(), Marginal::new(chain), chain.points());
        let (mut means, mut steps) = (Vec::with_capacity(times.len()), Vec::with_capacity(times.len()));
        let mut deviations = vec![Wide::<S>::constant(0.0); times.len() * size];
        for (&t, deviations) in times.iter().zip(deviations.chunks_exact_mut(size)) {
            let (point, mut mean) = (point_of(t), like.clone());
            marginal.find(chain, point);
            chain.layout.read_state(&marginal.mean, marginal.h, &mut mean);
            marginal.deviations(chain, point, |index, deviation| deviations[index] = deviation);
            means.push(mean);
            steps.push(chain.nodes[point.node].steps);
        }
        Self { means, deviations, steps }
    }
}

/// Checks `posterior`, and corrects its error bars as far as the check reaches.
pub fn check<S: State>(
    (reference, companion): (Reference<S>, Companion<S>),
    task: Task<S>,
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

    let readings = Readings::new(chain, task.start, &times);
    let comparison = Comparison::new(reference, task, &chain.floors, &times, &readings.means)?;
    let mut estimate = comparison.estimate(companion, posterior);
    let (points, reached, errors) = estimate.take_errors(&times);
    let doubt = |point: usize, i| comparison.doubt(&estimate, points[point], i);
    let widened = (points.len() > points.last().map_or(0, |last| last + 1))
        .then(|| Readings::new(&posterior.chain, task.start, &reached));
    let Readings { means, deviations, steps } = widened.as_ref().unwrap_or(&readings);
    let entries = fit(&reached, (&errors, posterior.chain.settings.blended), means, deviations, steps, doubt);
    posterior.errors = reached.iter().map(|&t| Scalar::constant(t)).zip(errors).collect();
    posterior.correction = Correction { times: reached, entries };
    posterior.refresh_end();
    estimate.outcome.map_err(|error| {
        error.within(&format!("the error bars could not be checked with {}", reference.plan.tableau.name))
    })
}
