//! Error bars that agree with the true error.
//!
//! The error `e` of the mean `m` obeys `e' = f(m + e) - m'`, with `e = 0` at the start. The filter's method
//! integrates that in the variable `m + e`, in which the right side is `f` alone. So it needs neither the
//! mean's derivative nor the filter's steps, and one check serves every way of saving. Its tolerance is
//! tightened until the error stands clear of it.

mod companion;
mod fit;
mod lost;

use super::Wide;
use super::posterior::{Chain, Correction, Marginal, Posterior};
use super::reference::Reference;
use crate::number::simd::Portable;
use crate::number::{Real, Scalar, irregular};
use crate::problem::{Error, Flow, State, System, Task, TimeOf};
use crate::rk::declared::Tableau;
use crate::stepping::Kept;
use companion::follow;
use fit::fit;

/// The number of times at which a whole trajectory is checked, and the most steps from one to the next on a long one.
const POINTS: std::ops::RangeInclusive<usize> = 24..=100;
const MOST_STEPS_BETWEEN: usize = 12;

/// Below this share of its `atol`, the error of a component that is held to its own size changes within a step, and so
/// between the checked times.
const UNRESOLVED: f64 = 5e-4;

/// The most steps at the start that are checked on their own.
const BOLD_STEPS: usize = 4;

/// An error counts as resolved at this many of the method's tolerances. Radau methods stay well below theirs.
fn clearance(method: &Tableau) -> f64 {
    if method.explicit || method.order < 5 { 10.0 } else { 3.0 }
}

/// Times that are spread half evenly and half as the steps are, at no fixed place within a step.
fn spread_times<T: Real>(chain: &Chain<T>) -> Vec<f64> {
    let (nodes, steps) = (&chain.nodes, chain.nodes.len() - 1);
    let (start, length) = (nodes[0].t, nodes[steps].t - nodes[0].t);
    // A wide state has a cheap smoother beside the work at each of these times.
    let count = (steps / if chain.layout.columns > 16 { 8 } else { 2 })
        .clamp(*POINTS.start(), *POINTS.end())
        .max(steps / MOST_STEPS_BETWEEN);
    let measure = |node: usize| 0.5 * (node as f64 / steps as f64 + (nodes[node].t - start) / length);
    let (mut times, mut node) = (vec![start], 0);
    for point in (1..count).filter(|_| length != 0.0) {
        let target = (point as f64 + 0.8 * (irregular(point) - 0.5)) / count as f64;
        while measure(node + 1) < target {
            node += 1;
        }
        let share = (target - measure(node)) / (measure(node + 1) - measure(node));
        if point == 1 {
            // Steps that shrink from the start began too boldly, and their errors say nothing of the later ones.
            let bold = nodes[..=node]
                .windows(2)
                .filter(|pair| (pair[1].t - pair[0].t).abs() > 2.0 * nodes[node + 1].h.abs());
            times.extend(bold.take(BOLD_STEPS).flat_map(|pair| [0.5 * (pair[0].t + pair[1].t), pair[1].t]));
        }
        times.push(nodes[node].t + share * (nodes[node + 1].t - nodes[node].t));
    }
    times
}

/// Checks `posterior`, and corrects its error bars as far as the check reaches.
pub fn check<S: State>(
    reference: Reference<S>,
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
            tolerance.mean_square(Portable, x.components(), mean.components(), mean.components())
        });
        (squares.sum::<f64>() / means.len() as f64).sqrt()
    };
    // Where none is given, a component's `atol` is in the units of its peak.
    let peak = |i: usize| means.iter().fold(0.0, |peak, mean| mean.components()[i].value().abs().max(peak));
    let atols: Vec<f64> = (0..size).map(|i| tolerance.of(i).atol.min(tolerance.of(i).at(peak(i)))).collect();
    let allowance = |i: usize, mean: &S| atols[i] + tolerance.of(i).rtol * mean.components()[i].value().abs();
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
    let rounding = reference.tightest() * in_tolerances(&means);
    // EK1 of a high order errs far less than its tolerance, and a first guess that is too loose costs a solve.
    let guess = if chain.settings.jacobian && chain.layout.order >= 5 { 2e-3 } else { 1e-2 };
    let mut tighten = f64::min(guess, 1e-5 / tolerance.rtol);
    let mut looser = None;
    let errors_at = |posterior: &mut Posterior<S>, tighten: f64| {
        let (mut errors, outcome) = follow(reference, task, posterior, &times, tighten.max(rounding));
        for (error, mean) in errors.iter_mut().zip(&means) {
            error.components_mut().iter_mut().zip(mean.components()).for_each(|(x, &mean)| *x = *x - mean);
        }
        (errors, outcome)
    };
    let (mut errors, outcome) = loop {
        let (errors, outcome) = errors_at(posterior, tighten);
        // Rounding, as in an algebraic equation, can put a floor under the tolerance. The error is then below that.
        if let Some((earlier, errors)) = looser.take_if(|_| outcome.is_err()) {
            tighten = earlier;
            break (errors, Ok(()));
        }
        let found = in_tolerances(&errors).min(plainly(&errors));
        if outcome.is_err()
            || !(found < clearance(reference.plan.tableau) * tighten)
            || tighten <= rounding
            || rounding == 0.0
        {
            break (errors, outcome);
        }
        looser = Some((tighten, errors));
        tighten = (found / (5.0 * clearance(reference.plan.tableau))).min(0.1 * tighten).max(1e-4 * tighten);
    };

    // An error as large as the solution has stopped growing, and may hide that the second solve is lost as well.
    let mut doubts = Vec::new();
    if outcome.is_ok() && in_tolerances(&errors) > 100.0 && lost::is_saturated(task.start, &means, &errors) {
        let finer = if 1e-2 * tighten > rounding { 1e-3 * tighten } else { 1e2 * rounding };
        if let (other, Ok(())) = errors_at(posterior, finer) {
            doubts = lost::doubts(task.start, &means, [&errors, &other]);
            errors = if finer < tighten { other } else { errors };
        }
    }

    times.truncate(errors.len());
    let unresolved = if tolerance.follows_sizes() { UNRESOLVED } else { 0.0 };
    let doubt = |point: usize, i: usize| {
        (0.3 * tighten * allowance(i, &means[point]))
            .max(unresolved * atols[i])
            .max(*doubts.get(point * size + i).unwrap_or(&0.0))
    };
    let entries = fit(&times, &errors, &means, &deviations, &steps, doubt);
    posterior.errors = times.iter().map(|&t| Scalar::constant(t)).zip(errors).collect();
    posterior.correction = Correction { times, entries };
    posterior.refresh_end();
    outcome.map_err(|error| {
        error.within(&format!("the error bars could not be checked with {}", reference.plan.tableau.name))
    })
}
