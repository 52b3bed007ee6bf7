//! Accurate values of the solution at given times, from a filter's Runge-Kutta method.

use crate::number::Time;
use crate::problem::{Crossing, Events, Failure, Field, Flow, Options, Save, State, Task, TimeOf};
use crate::rk::declared::Method;
use crate::rk::{RungeKutta, Solution, is_precise};
use crate::stepping::TimeLoop;

/// Up to this many times it is cheaper to step to them than to interpolate.
const MOST_LANDINGS: usize = 256;

/// The tightest relative tolerance that a method can be held to.
pub fn tightest<M: Method, S: State>() -> f64 {
    // Extrapolation magnifies rounding.
    TimeOf::<S>::EPSILON * if is_precise::<M>() { 4.0 } else { 40.0 }
}

/// The options of `task`, for `times` in `span` and with the tolerances multiplied by `tighten`.
pub fn options<M: Method, F, S: State>(
    task: Task<F, S>,
    diagonal: bool,
    span: (f64, f64),
    times: Vec<f64>,
    tighten: f64,
) -> Options {
    let (user, floor) = (task.options, tightest::<M, S>());
    Options {
        rtol: user.rtol.map(|rtol| (rtol * tighten).max(floor).min(1e-3)),
        atol: user.atol.map(|atol| (atol * tighten).max(f64::MIN_POSITIVE)),
        land_on_saves: times.len() <= MOST_LANDINGS,
        save: Save::At(times),
        max_steps: Some(user.max_steps.unwrap_or(0).max(10_000_000)),
        mass: user.mass.clone(),
        portable: user.portable,
        strict_start: false,
        diagonal_newton: diagonal,
        ..Options::new(span)
    }
}

/// Some of a problem's events, without their actions. The field may jump there.
struct Thresholds<'e, S> {
    events: &'e dyn Events<S>,
    indices: &'e [usize],
}

impl<S: State> Events<S> for Thresholds<'_, S> {
    fn count(&self) -> usize {
        self.indices.len()
    }
    fn crossing(&self, index: usize) -> Crossing {
        self.events.crossing(self.indices[index])
    }
    fn condition(&self, index: usize, t: S::Scalar, u: &S) -> S::Scalar {
        self.events.condition(self.indices[index], t, u)
    }
    fn act(&self, _: usize, _: S::Scalar, _: &mut S) -> Flow {
        Flow::Continue
    }
}

/// Solves the field of `task`, watching the `thresholds` among its events.
/// It does not depend on a filter's order, so all orders share its code.
#[inline(never)]
pub fn solve<M: Method, F: Field<S>, S: State>(
    task: Task<F, S>,
    thresholds: &[usize],
    start: &S,
    options: &Options,
) -> Result<Solution<S>, Failure<Solution<S>>> {
    let events = &Thresholds { events: task.events, indices: thresholds };
    let task = Task { field: task.field, start, options, events, streaming: false };
    TimeLoop::new(RungeKutta::<M, F, S>::new(task, true)?).solve()
}
