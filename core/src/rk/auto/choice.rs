//! The best explicit and the best implicit method for a problem. The bounds are from the side-by-side benchmark.

use crate::problem::{Nature, Save, State, System, Task, dimension, is_inlined};
use crate::rk::chosen::Chosen;
use crate::rk::formula::Formula;
use crate::rk::fused::Fused;

/// From this many saved times on, most steps have one.
const MANY_SAVES: usize = 8;
/// A state of more components outgrows the cache with all the slopes of a high order.
const MOST_CACHED: usize = 20_000;
/// On more components, the differences of a dear field for its Jacobians cost as much as stabilised steps do.
const MOST_DIFFERENCED: usize = 256;
/// The fewest explicit steps that an implicit one costs.
pub const LEAST_COST: f64 = 2.0;

#[inline]
pub fn explicit<S: State>(system: &System<S>) -> Chosen {
    let (task, rtol) = (system.task, system.tolerance.rtol);
    // A high order gains little across kinks. On a closure it needs its interpolant, to look for jumps.
    let is_rough = system.survey.kinks || system.nature == Nature::Opaque;
    let interpolates =
        is_rough || matches!(task.save(), Save::Steps) || task.save().times().len() >= MANY_SAVES;
    let is_wide = dimension(task.start) > MOST_CACHED;
    match rtol {
        5e-7.. if interpolates || is_wide => Chosen::Tsit5,
        _ if interpolates || is_wide => Chosen::Dop853,
        _ => by_tolerance(rtol),
    }
}

/// The explicit method for a small, smooth problem with little output.
#[inline]
pub fn by_tolerance(rtol: f64) -> Chosen {
    match rtol {
        5e-3.. => Chosen::Tsit5,
        5e-5.. => Chosen::Vern7,
        _ => Chosen::Vern9,
    }
}

/// The implicit method, and the explicit steps that cost as much as one of its own.
pub fn implicit<S: State>(system: &System<S>) -> (Chosen, f64) {
    let (task, rtol, d) = (system.task, system.tolerance.rtol, dimension(system.task.start) as f64);
    if rtol > 5e-9 && Fused::new(Chosen::Rodas5P.plan(), system).is_some() {
        return (Chosen::Rodas5P, LEAST_COST);
    }
    // No iteration corrects a Rosenbrock step for a Jacobian that is rough, or that changes within it.
    let is_exact = system.survey.polynomial && !task.field.has_jacobian() && task.options.mass.is_none();
    let method = match rtol {
        5e-5.. if is_exact && d <= 64.0 => Chosen::Rodas4,
        _ if is_inlined::<S>() => Chosen::Radau9,
        // The higher order has twice the factors, which a large system feels.
        5e-8.. if d > 64.0 => Chosen::Radau5,
        5e-6.. => Chosen::Radau5,
        _ => Chosen::Radau9,
    };
    if only_evaluations_count(system) {
        return (method, LEAST_COST);
    }
    // A closure's Jacobian is taken to be dense.
    let algebra = if task.field.model().is_some() { 0.3 * d.sqrt() } else { 0.03 * d + 4e-4 * d * d };
    (method, 4.0 + algebra.min(400.0))
}

/// Whether linear algebra and Jacobians cost next to nothing beside the field's stages.
pub fn only_evaluations_count<S: State>(system: &System<S>) -> bool {
    system.task.options.has_dear_field && dimension(system.task.start) <= MOST_DIFFERENCED
}

/// The operations of the field for each component, or none for a closure.
pub fn operations<S: State>(system: &System<S>) -> f64 {
    let Task { start, options, .. } = system.task;
    system
        .task
        .record(options.span.0, start)
        .map_or(0.0, |recording| recording.size() as f64 / dimension(start) as f64)
}
