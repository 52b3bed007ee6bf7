//! Keeps steps from passing over a pulse.
//!
//! A model shows how far ahead its dependence on time is tame. An opaque field is sampled at least so often, and steps
//! return to where a rejected one met something.

use super::discontinuity::{distance, field_at};
use crate::number::{Scalar, Swept, Time};
use crate::problem::{Options, RightSide, State, System, TimeOf, rounding};

/// An opaque field is evaluated, to some effect, more than this often over the span.
const SAMPLES: f64 = 51.0;
/// At a pole or a cusp no stretch is tame. The search ends at this share of the span.
const SHORTEST: f64 = 1e-9;

/// The longest step on an opaque field, for a solver whose nodes are at most the share `gap` of a step apart.
#[inline]
pub fn longest_blind_step(options: &Options, gap: f64) -> f64 {
    (options.span.1 - options.span.0).abs() / (SAMPLES * gap)
}

/// Whether a field's models have no narrow feature between two times, at the state `u`.
pub fn is_tame<S: State>(field: &dyn RightSide<S>, (from, to): (f64, f64), u: &S) -> bool {
    let Some(model) = field.model() else {
        return field.parts().into_iter().flatten().all(|part| is_tame(part, (from, to), u));
    };
    let (d, zero) = (u.components().len(), Swept::constant(0.0));
    let inputs = u.components().iter().chain(field.parameters()).map(|x| Swept::constant(x.value()));
    let mut numbers: Vec<_> = std::iter::repeat_n(zero, d).chain(inputs).collect();
    let (du, inputs) = numbers.split_at_mut(d);
    model.on_sweeps(Swept::over(from, to), &inputs[..d], &inputs[d..], du);
    du.iter().all(|slope| slope.is_tame())
}

/// Times that a step must end on, though nothing is restarted there.
#[derive(Default)]
pub struct Landmarks {
    /// The next one is last.
    times: Vec<f64>,
    /// The length of the last tame stretch, or zero.
    tame: f64,
}

impl Landmarks {
    /// The next after `t`, on the way to `reach`.
    #[inline]
    pub fn next(&mut self, t: f64, reach: f64) -> Option<f64> {
        let direction = (reach - t).signum();
        while self
            .times
            .pop_if(|time| (*time - t) * direction <= 4.0 * rounding(t, t, f64::EPSILON))
            .is_some()
        {}
        self.times.last().copied()
    }

    /// Adds the end of a tame stretch from `(t, u)`, up to `reach`.
    pub fn look_ahead<S: State>(&mut self, system: &System<S>, (t, reach): (f64, f64), u: &S) {
        let ((start, end), left) = (system.task.options.span, (reach - t).abs());
        let shortest = (SHORTEST * (end - start).abs()).max(64.0 * rounding(t, t, TimeOf::<S>::EPSILON));
        let ends = |length: f64| [t, t + length.copysign(reach - t)].map(|t| system.inside(t).value());
        let mut length = if self.tame > 0.0 { left.min(4.0 * self.tame) } else { left };
        while length > shortest && !is_tame(system.task.field, ends(length).into(), u) {
            length *= 0.5;
        }
        // What is left must be no sliver.
        self.tame = if length < left { length.min(0.5 * left) } else { 0.0 };
        self.times.push(if length < left { t + self.tame.copysign(reach - t) } else { reach });
    }

    /// Adds the node of a rejected step `h` at which the time alone changes the field most.
    pub fn remember<S: State>(&mut self, system: &mut System<S>, (t, h): (f64, f64), nodes: &[f64], u: &S) {
        let Some(here) = field_at(system, t, u) else { return };
        let (mut largest, mut found) = (h.abs().recip(), None);
        for time in nodes.iter().filter(|&&node| node > 0.0 && node <= 1.0).map(|node| t + node * h) {
            let change = field_at(system, time, u).map_or(0.0, |there| distance(system, u, &here, &there));
            if change > largest {
                (largest, found) = (change, Some(time));
            }
        }
        self.times.extend(found.filter(|time| self.times.last().is_none_or(|next| (next - time) / h > 0.1)));
    }
}
