//! Lets go of the small components whose errors cannot matter.
//!
//! Without a given `atol`, a small component is held to its own size. That would never end for one that decays to zero,
//! or is mere rounding. So now and then such components are looked for, and given a floor under their tolerance.

use super::discontinuity::field_at;
use super::schedule::representable;
use crate::number::{Linear, Scalar, Time};
use crate::problem::{SHARED_UNITS, State, System, TimeOf, Tolerance, rounding};

/// The work after a start at which the first review is due. An attempt counts 1, and a rejection `REJECTION` more.
pub const FIRST_REVIEW: usize = 32;
pub const REJECTION: usize = 3;
/// While reviews change nothing, the work between them grows by this factor.
pub const PATIENCE: f64 = 1.5;
/// A component that can only decay is followed down to this share of its size, or of its start.
const FOLLOWED: f64 = 1e-9;
/// A filter's derivatives magnify rounding, so a floor must be well above it.
const NOISE_MARGIN: f64 = 1e3;
/// The states and times at which it must decay: this many, with the other components at these multiples of their sizes.
const PROBES: usize = 12;
const MULTIPLES: [f64; 3] = [1.0, 0.01, 10.0];

#[derive(Default)]
pub struct Floors {
    /// For each component that can only decay, its floor. Empty until there is one.
    decayed: Vec<f64>,
    /// The same for one that is rounding.
    noise: Vec<f64>,
}

impl Floors {
    /// Sets the floors at `(t, u)`, where steps are about `h`. Returns whether it raised one.
    pub fn review<S: State>(&mut self, system: &mut System<S>, (t, h): (f64, f64), u: &S) -> bool {
        let (d, size) = (u.components().len(), |i: usize| u.components()[i].value().abs());
        let is_small = |i: usize| size(i) > 0.0 && size(i) < system.tolerance.of(i).small();
        if self.decayed.is_empty() && !(0..d).any(is_small) {
            return system.tolerance.set_floors(&[]);
        }
        let small: Vec<bool> = (0..d).map(is_small).collect();
        self.decayed.resize(d, 0.0);
        if d <= SHARED_UNITS && (0..d).any(|i| small[i] && self.decayed[i] == 0.0) {
            let (mut decaying, turning) = (keep_their_rates(system, t, u, &small), may_turn(system, t, u));
            while let Some(i) = (0..d).find(|&i| {
                decaying[i] && self.decayed[i] == 0.0 && can_grow(system, t, u, i, [&decaying, &turning])
            }) {
                decaying[i] = false;
            }
            for (i, floor) in
                self.decayed.iter_mut().enumerate().filter(|(i, floor)| decaying[*i] && **floor == 0.0)
            {
                *floor = FOLLOWED * size(i).max(system.task.start.components()[i].value().abs());
            }
        }
        let noise = noise(system, (t, h), u, &small).unwrap_or_else(|| vec![0.0; d]);
        self.noise.resize(d, 0.0);
        for (i, (kept, found)) in self.noise.iter_mut().zip(noise).enumerate() {
            // Where there is nothing else, a Jacobian by differences adds far more.
            let found = if found > size(i) { NOISE_MARGIN * found } else { found };
            // One estimate may be small by chance. Noise that does not matter yet would outlast the sizes that it came from.
            *kept = Some(found.max(0.3 * *kept))
                .filter(|&noise| noise > system.tolerance.rtol * size(i))
                .unwrap_or(0.0);
        }
        let floors: Vec<f64> =
            self.decayed.iter().zip(&self.noise).map(|(decayed, noise)| decayed.max(*noise)).collect();
        system.tolerance.set_floors(&floors)
    }

    /// The last resort where no step can hold the small components, as where a kink sets one going. Returns whether it is new.
    pub fn give_up<S: State>(&mut self, tolerance: &mut Tolerance, u: &S) -> bool {
        self.decayed.resize(u.components().len(), 0.0);
        for (i, (floor, x)) in self.decayed.iter_mut().zip(u.components()).enumerate() {
            *floor = if x.value().abs() < tolerance.of(i).small() { f64::INFINITY } else { *floor };
        }
        tolerance.set_floors(&self.decayed)
    }
}

/// How much a step can change each small component through rounding in the field. That is all that a fourth difference
/// leaves (after More and Wild, 2011).
fn noise<S: State>(system: &mut System<S>, (t, h): (f64, f64), u: &S, small: &[bool]) -> Option<Vec<f64>> {
    let (share, mut differences) = (0.1 * TimeOf::<S>::EPSILON.sqrt().sqrt(), vec![0.0; small.len()]);
    // Times that are evenly spaced after rounding.
    let tick = representable::<TimeOf<S>>(
        t + (share * h.abs()).max(rounding(t, t, TimeOf::<S>::EPSILON)).copysign(h),
    ) - t;
    for (k, weight) in (0..5).map(f64::from).zip([1.0, -4.0, 6.0, -4.0, 1.0]) {
        let mut moved = u.clone();
        for (i, x) in moved.components_mut().iter_mut().enumerate() {
            *x = x.times(1.0 + k * share * scattered(i, 1));
        }
        let slope = field_at(system, t + k * tick, &moved)?;
        differences
            .iter_mut()
            .zip(slope.components())
            .for_each(|(sum, slope)| *sum += weight * slope.value());
    }
    Some(
        differences
            .iter()
            .zip(small)
            .map(|(difference, &small)| f64::from(small) * (NOISE_MARGIN * h * difference).abs())
            .collect(),
    )
}

/// Those of the `small` components whose relative rate stays as they all shrink. The others slow down, and cost few steps to
/// follow.
fn keep_their_rates<S: State>(system: &mut System<S>, t: f64, u: &S, small: &[bool]) -> Vec<bool> {
    let rates = [1.0, 1e-3].map(|share| {
        let mut shrunk = u.clone();
        shrunk
            .components_mut()
            .iter_mut()
            .zip(small)
            .filter(|(_, small)| **small)
            .for_each(|(x, _)| *x = x.times(share));
        let slope = field_at(system, t, &shrunk);
        move |i: usize| slope.as_ref().map_or(f64::NAN, |slope| (slope.components()[i].value() / share).abs())
    });
    (0..small.len()).map(|i| small[i] && !(rates[1](i) < 0.1 * rates[0](i))).collect()
}

/// Which components the field carries across zero, now or once others have turned.
fn may_turn<S: State>(system: &mut System<S>, t: f64, u: &S) -> Vec<bool> {
    let (values, direction) = (u.components(), system.task.options.direction());
    let (mut turning, mut state) = (vec![false; values.len()], u.clone());
    for j in (0..values.len()).cycle().take(2 * values.len()) {
        if !turning[j] {
            state.components_mut()[j] = Scalar::constant(0.0);
            let slope = field_at(system, t, &state).map_or(0.0, |slope| slope.components()[j].value());
            turning[j] = slope * values[j].value().signum() * direction < 0.0;
            state.components_mut()[j] = if turning[j] { -values[j] } else { values[j] };
        }
    }
    turning
}

/// Whether component `i`, at twice its size, grows in any of some states and times that the solution might come to.
fn can_grow<S: State>(
    system: &mut System<S>,
    t: f64,
    u: &S,
    i: usize,
    [decaying, turning]: [&[bool]; 2],
) -> bool {
    let (task, values) = (system.task, u.components());
    let size = |j: usize| values[j].value().abs().max(task.start.components()[j].value().abs());
    let largest = (0..values.len()).map(size).fold(0.0, f64::max);
    (0..PROBES).any(|probe| {
        let mut state = u.clone();
        for (j, x) in
            state.components_mut().iter_mut().enumerate().filter(|(j, _)| !decaying[*j] && probe > 0)
        {
            let sign = if turning[j] && probe / 3 % 2 == j % 2 { -1.0 } else { 1.0 };
            let multiple =
                MULTIPLES[if probe < 6 { probe % 3 } else { (3.0 * scattered(j, probe)) as usize }];
            *x = Scalar::constant(
                (multiple * if probe % 2 == 0 { size(j) } else { largest }).copysign(sign * x.value()),
            );
        }
        state.components_mut()[i] = values[i].times(2.0);
        let time = t + (task.options.span.1 - t) * probe as f64 / (PROBES - 1) as f64;
        let slope = system.across_stops(|system| field_at(system, time, &state));
        slope.is_some_and(|slope| {
            slope.components()[i].value() * values[i].value().signum() * task.options.direction() > 0.0
        })
    })
}

/// A number from 0 to 1. The rounds of one index are in no step with those of another.
fn scattered(index: usize, round: usize) -> f64 {
    ((index + 1) as f64 * 0.754_877_7 * round as f64 + 0.569_840_3 * (index * index) as f64).fract()
}
