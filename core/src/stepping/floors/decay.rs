//! Components that can only decay.

use super::probe::Probe;
use crate::number::scattered;

/// One is followed down to this share of its size, or of its start.
pub const FOLLOWED: f64 = 1e-9;
/// The states and times at which it must decay: this many, with the other components at these multiples of their sizes.
const PROBES: usize = 52;
const MULTIPLES: [f64; 8] = [1.0, 0.01, 10.0, 3.0, 0.3, 1e3, 1e-8, 1e8];
/// After this many the others that decay count as gone, since at extreme sizes they would feed it only for a while.
const WITH_FEEDERS: usize = 12;
/// One is lost below this many floors, and must not then grow by so many e-folds.
const LOST: f64 = 100.0;
const MOST_FOLDS: f64 = 10.0;

/// Gives a floor to those of the `suspects` that have none, and cannot grow again.
pub fn find(probe: &mut Probe, suspects: &[bool], floors: &mut [f64]) {
    let (d, groups) = (suspects.len(), probe.groups());
    if !(0..d).any(|i| suspects[i] && floors[i] == 0.0) {
        return;
    }
    let (mut decaying, turning) = (keep_their_rates(probe, suspects), may_turn(probe));
    // One that can grow may make others do so.
    let (mut group, mut settled) = (0, 0);
    while settled < groups {
        let members: Vec<usize> =
            (group..d).step_by(groups).filter(|&i| decaying[i] && floors[i] == 0.0).collect();
        let growing = can_grow(probe, members, [&decaying, &turning]);
        growing.iter().for_each(|&i| decaying[i] = false);
        (group, settled) = ((group + 1) % groups, if growing.is_empty() { settled + 1 } else { 1 });
    }
    for (i, floor) in floors.iter_mut().enumerate().filter(|(i, floor)| decaying[*i] && **floor == 0.0) {
        *floor = FOLLOWED * probe.u[i].abs().max(probe.start[i].abs());
    }
}

/// A component that was let go and has sunk to its floor, but would now grow by itself. Probes can miss a narrow window.
pub fn find_regrowing(probe: &mut Probe, floors: &[f64]) -> Option<usize> {
    let (u, groups, left) = (probe.u, probe.groups(), probe.span.1 - probe.t);
    let is_lost = |i: usize| floors[i].is_finite() && u[i].abs() < LOST * floors[i];
    (0..groups).find_map(|group| {
        let mut members = (group..u.len()).step_by(groups).filter(|&i| is_lost(i)).peekable();
        members.peek()?;
        let mut slope = |share: f64| {
            probe.with(|i, x| if is_lost(i) { f64::from(i % groups == group) * share * floors[i] } else { x })
        };
        let (fed, raised) = (slope(0.0)?, slope(1.0)?);
        members.find(|&i| fed[i] == 0.0 && raised[i] * left > MOST_FOLDS * floors[i])
    })
}

/// Those of the `suspects` whose relative rate stays as they all shrink. The others slow down, and cost few steps to follow.
fn keep_their_rates(probe: &mut Probe, suspects: &[bool]) -> Vec<bool> {
    let rates = [1.0, 1e-3].map(|share| {
        let slope = probe.with(|i, x| if suspects[i] { share * x } else { x });
        move |i: usize| slope.as_ref().map_or(f64::NAN, |slope| (slope[i] / share).abs())
    });
    (0..suspects.len()).map(|i| suspects[i] && !(rates[1](i) < 0.1 * rates[0](i))).collect()
}

/// Which components the field carries across zero, now or once others have turned.
fn may_turn(probe: &mut Probe) -> Vec<bool> {
    let (u, groups) = (probe.u, probe.groups());
    let mut turning = vec![false; u.len()];
    for (round, group) in (0..2 * groups).map(|index| (index / groups, index % groups)) {
        if round > 0 && !turning.contains(&true) {
            break;
        }
        let is_probed = |j: usize| j % groups == group && !turning[j];
        if !(group..u.len()).step_by(groups).any(is_probed) {
            continue;
        }
        let Some(slope) = probe.with(|j, x| {
            if is_probed(j) {
                0.0
            } else if turning[j] {
                -x
            } else {
                x
            }
        }) else {
            continue;
        };
        (group..u.len()).step_by(groups).for_each(|j| turning[j] |= probe.grows(-u[j], slope[j]));
    }
    turning
}

/// Which of the `members`, at twice their size, grow in any of some states and times that the solution might come to.
fn can_grow(probe: &mut Probe, mut members: Vec<usize>, [decaying, turning]: [&[bool]; 2]) -> Vec<usize> {
    let (Probe { t, u, start, span, .. }, mut growing) = (&*probe, Vec::new());
    let (t, u, start, end) = (*t, *u, *start, span.1);
    let size = |j: usize| u[j].abs().max(start[j].abs());
    let (largest, mut state) = ((0..u.len()).map(size).fold(0.0, f64::max), u.to_vec());
    for round in 0..PROBES {
        if members.is_empty() {
            break;
        }
        for (j, x) in state.iter_mut().enumerate().filter(|(j, _)| !decaying[*j] && round > 0) {
            let sign = if turning[j] && round / 2 % 2 == j % 2 { -1.0 } else { 1.0 };
            // First all alike, and then each in its own way.
            let (count, is_alike) = (MULTIPLES.len(), round < 4 * MULTIPLES.len());
            let multiple =
                MULTIPLES[if is_alike { round / 4 } else { (count as f64 * scattered(j, round)) as usize }];
            *x = (multiple * if round % 2 == 0 { size(j) } else { largest }).copysign(sign * u[j]);
        }
        if round == WITH_FEEDERS {
            state.iter_mut().zip(decaying).filter(|(_, decaying)| **decaying).for_each(|(x, _)| *x = 0.0);
        }
        members.iter().for_each(|&i| state[i] = 2.0 * u[i]);
        // The times are in no order, so that each kind of state meets the whole span.
        let share = (9 * round % PROBES) as f64 / (PROBES - 1) as f64;
        if let Some(slope) = probe.ahead(t + (end - t) * share, &state) {
            growing.extend(members.extract_if(.., |&mut i| probe.grows(u[i], slope[i])));
        }
    }
    growing
}
