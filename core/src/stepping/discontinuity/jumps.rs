//! Finds a jump of a field, or the edge of its domain, from its values alone.

use super::curve::{Bracket, Curve, distance, in_tolerances};
use crate::number::{Lane, Scalar, Time, irregular};
use crate::problem::{State, System, TimeOf, rounding};

/// A change of the field stands out if it is this many times those beside it.
const OUTSTANDING: f64 = 10.0;
/// The roundings over which a field's own steepness and noise are judged.
const ROUNDINGS: f64 = 256.0;

/// The field at a point, unless it is not defined there.
pub fn field_at<S: State>(system: &mut System<S>, t: f64, u: &S) -> Option<S> {
    let mut slope = u.clone();
    system.eval(t, u, &mut slope).ok()?;
    let entries = slope.components();
    (entries.len() == u.components().len() && entries.iter().all(|x| x.value().is_finite())).then_some(slope)
}

fn field_on<S: State>(curve: &mut dyn Curve<S>, offset: f64) -> Option<S> {
    let (t, u) = (curve.start() + offset, curve.at(offset));
    field_at(curve.system(), t, &u)
}

/// The offsets around where the curve leaves the field's domain, if it ends outside.
pub fn find_edge<S: State>(curve: &mut dyn Curve<S>, length: f64) -> Option<Bracket> {
    let mut is_outside = |offset| field_on(curve, offset).is_none();
    is_outside(length)
        .then(|| Bracket { near: 0.0, far: length }.bisect(TimeOf::<S>::EPSILON * length.abs(), is_outside))
}

/// The offsets around a jump in `piece` that would make a step `h` err by more than the tolerance.
pub fn find_jump<S: State>(curve: &mut dyn Curve<S>, mut piece: Bracket, h: f64) -> Option<Bracket> {
    let (u, floor) = (curve.at(piece.near), TimeOf::<S>::EPSILON * piece.near.abs().max(piece.far.abs()));
    let offset = |piece: Bracket, share: f64| piece.near + share * (piece.far - piece.near);
    let mut samples = Vec::with_capacity(9);
    for quarter in 0..5 {
        samples.push(field_on(curve, offset(piece, 0.25 * f64::from(quarter)))?);
    }
    // In a fourth difference a smooth field all but cancels, and a jump does not. Halve toward the larger.
    let roughness = |system: &System<S>, five: &[S]| {
        let entry = |i: usize| {
            five.iter()
                .zip([1.0, -4.0, 6.0, -4.0, 1.0])
                .map(|(f, w)| w * f.components()[i].value())
                .sum::<f64>()
        };
        in_tolerances(system, &u, |i| h * entry(i))
    };
    let quarter = loop {
        let system = curve.system();
        if !(roughness(system, &samples) > 1.0) || (piece.far - piece.near).abs() <= floor {
            return None;
        }
        let gaps = [0, 1, 2, 3].map(|k| distance(system, &u, &samples[k], &samples[k + 1]));
        if let Some(k) =
            (0..4).find(|&k| (0..4).all(|other| other == k || gaps[k] > OUTSTANDING * gaps[other]))
        {
            break k;
        }
        for eighth in [1, 3, 5, 7] {
            samples.insert(eighth, field_on(curve, offset(piece, 0.125 * eighth as f64))?);
        }
        let late = roughness(curve.system(), &samples[4..]) > roughness(curve.system(), &samples[..5]);
        samples.drain(if late { 0..4 } else { 5..9 });
        *(if late { &mut piece.near } else { &mut piece.far }) = offset(piece, 0.5);
    };
    let mut bracket = Bracket {
        near: offset(piece, 0.25 * quarter as f64),
        far: offset(piece, 0.25 * (quarter + 1) as f64),
    };
    let [mut before, mut after] = [samples[quarter].clone(), samples[quarter + 1].clone()];
    while let Some(middle) = bracket.middle(floor) {
        let (field, system) = (field_on(curve, middle)?, curve.system());
        let [early, late] = [&before, &after].map(|end| h.abs() * distance(system, &u, end, &field));
        if early.max(late) <= 1.0 {
            return None;
        }
        if early > late {
            (bracket.far, after) = (middle, field)
        } else {
            (bracket.near, before) = (middle, field)
        }
    }
    let jump = distance(curve.system(), &u, &before, &after);
    (jump > OUTSTANDING * steepness(curve, bracket, &u, [&before, &after])).then_some(bracket)
}

/// How much the field changes over a few roundings beside a bracket. That tells a jump from a pole, and from the
/// stairs that rounding makes of a stiff field.
fn steepness<S: State>(
    curve: &mut dyn Curve<S>,
    bracket: Bracket,
    scale: &S,
    [before, after]: [&S; 2],
) -> f64 {
    let (t, epsilon, width) =
        (curve.start() + bracket.near, TimeOf::<S>::EPSILON, bracket.far - bracket.near);
    let further =
        field_on(curve, bracket.far + ROUNDINGS * width.abs().max(rounding(t, t, epsilon)).copysign(width));
    let (near, system) = (curve.at(bracket.near), curve.system());
    let along = further.map_or(0.0, |further| distance(system, scale, after, &further));
    // One of the two directions stays on the near side.
    let across = [ROUNDINGS, -ROUNDINGS].map(|roundings| {
        let mut moved = near.clone();
        for (i, x) in moved.components_mut().iter_mut().enumerate() {
            *x = x.scale_by(1.0 + roundings * epsilon * (1.0 + irregular(i)));
        }
        field_at(system, t, &moved).map_or(f64::INFINITY, |field| distance(system, scale, before, &field))
    });
    along.max(across[0].min(across[1]))
}

/// Whether the field jumps by the time alone, so that it does at the curve's first state too.
pub fn is_timed<S: State>(curve: &mut dyn Curve<S>, bracket: Bracket) -> bool {
    let (t, [first, near, far]) =
        (curve.start(), [0.0, bracket.near, bracket.far].map(|offset| curve.at(offset)));
    let (system, [early, late]) = (curve.system(), [t + bracket.near, t + bracket.far]);
    let mut change = |from: &S, to: &S| match (field_at(system, early, from), field_at(system, late, to)) {
        (Some(before), Some(after)) => distance(system, &first, &before, &after),
        (Some(_), None) => f64::MAX,
        (None, _) => 0.0,
    };
    let whole = change(&near, &far);
    change(&near, &near) > 0.9 * whole && change(&first, &first) > 1e-3 * whole
}

/// Notices a step whose slope breaks with those before it.
pub struct Trend {
    /// For each component: the mean slope of the last step, and how much that has lately changed from step to step.
    entries: Vec<(f64, f64)>,
    attempted: Vec<(f64, f64)>,
    /// How much of that change is remembered for a step.
    memory: f64,
}

impl Trend {
    const BREAK: f64 = 4.0;

    /// Unless it is `wary`, the first step breaks only with a change by as much as the largest slope.
    pub fn new<S: State>(slope: &S, wary: bool) -> Self {
        let largest = slope.components().iter().fold(0.0, |largest, x| x.value().abs().max(largest));
        let entries: Vec<_> = slope
            .components()
            .iter()
            .map(|x| (x.value(), if wary { 0.0 } else { largest / Self::BREAK }))
            .collect();
        Self { attempted: entries.clone(), entries, memory: 0.0 }
    }

    /// A change does not count if it stays within the tolerance for the time `scale`.
    #[inline]
    pub fn continues<S: State>(
        &mut self,
        system: &System<S>,
        (h, scale): (f64, f64),
        from: &S,
        to: &S,
    ) -> bool {
        let (from, to, per_time) = (from.components(), to.components(), h.recip());
        let (entries, attempted) = (&self.entries[..to.len()], &mut self.attempted[..to.len()]);
        let (mut continues, atol, rtol) =
            (true, system.tolerance.atol / scale, system.tolerance.rtol / scale);
        for i in 0..to.len() {
            let ((last, usual), slope) = (entries[i], (to[i] - from[i]).value() * per_time);
            let change = (slope - last).abs();
            continues &= change <= Self::BREAK * usual + atol + rtol * to[i].value().abs();
            attempted[i] = (slope, change.larger(self.memory * usual));
        }
        continues
    }

    #[inline]
    pub fn commit(&mut self) {
        std::mem::swap(&mut self.entries, &mut self.attempted);
        self.memory = 0.9;
    }
}
