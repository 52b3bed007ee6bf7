//! Finds every sign change of one event's condition.

use crate::problem::{Error, ErrorKind, rounding};

/// Not a half, so that samples do not fall in step with a periodic condition.
const SPLIT: f64 = 0.472_135_954_999_579;
/// A step is searched in at most about a million pieces.
const FINEST: f64 = 1e-6;

/// A time and the condition there.
pub type Sample = (f64, f64);

#[derive(Clone, Copy, Debug)]
pub struct Root {
    pub t: f64,
    pub rising: bool,
    /// How far from zero the condition can be at `t` through the rounding of time.
    pub band: f64,
    /// Whether the field jumps there.
    pub jumps: bool,
}

/// Follows a condition through time.
#[derive(Clone, Copy, Debug)]
pub struct Tracker {
    last: Sample,
    /// The sample before that, or NaN.
    previous: Sample,
    /// The time of the last reset.
    since: f64,
    /// The side that the condition is on, or zero while it is within `band` of zero.
    side: f64,
    band: f64,
    /// The side to which it first left zero since the last reset, or zero.
    pub departure: f64,
    /// The widest piece that may be taken as straight. It grows slowly, so that no period is stepped over.
    resolution: f64,
    largest: f64,
    epsilon: f64,
}

fn sign(x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x.signum() }
}

impl Tracker {
    pub fn new(start: Sample, epsilon: f64) -> Self {
        let (side, resolution) = (sign(start.1), f64::INFINITY);
        Self {
            last: start,
            previous: (f64::NAN, f64::NAN),
            since: start.0,
            side,
            band: 0.0,
            departure: 0.0,
            resolution,
            largest: 0.0,
            epsilon,
        }
    }

    /// Goes on from a changed state. `fired` is this event's root if it has just fired, and `pending` the
    /// next root that it would have had.
    pub fn reset(&mut self, start: Sample, fired: Option<Root>, pending: Option<Root>) {
        (self.last, self.previous.1, self.since) = (start, f64::NAN, start.0);
        self.band = fired.map_or(0.0, |root| root.band);
        self.departure = 0.0;
        self.side = match (fired, pending) {
            (None, Some(root)) if start.1 == 0.0 => {
                if root.rising {
                    -1.0
                } else {
                    1.0
                }
            }
            _ if start.1.abs() <= self.band => 0.0,
            _ => sign(start.1),
        };
    }

    /// Appends the roots up to `end`.
    pub fn search(
        &mut self,
        end: f64,
        condition: &mut dyn FnMut(f64) -> f64,
        roots: &mut Vec<Root>,
    ) -> Result<(), Error> {
        let width = (end - self.last.0).abs();
        // At first nothing is known of how fast the condition changes.
        self.resolution = self.resolution.min(width * if self.resolution.is_finite() { 0.6 } else { 0.01 });
        let end = (end, condition(end));
        self.refine(end, FINEST * width, condition, roots)
    }

    /// Splits the interval from `self.last` to `b` until the condition is nearly straight on each piece,
    /// or far from zero.
    fn refine(
        &mut self,
        b: Sample,
        finest: f64,
        condition: &mut dyn FnMut(f64) -> f64,
        roots: &mut Vec<Root>,
    ) -> Result<(), Error> {
        let a = self.last;
        let (t, width) = (a.0 + SPLIT * (b.0 - a.0), (b.0 - a.0).abs());
        let middle = (t, condition(t));
        if !(a.1 + middle.1 + b.1).is_finite() {
            return Err(Error::new(ErrorKind::NotFinite, "an event's condition is not finite"));
        }
        let (bend, size) =
            ((middle.1 - a.1 - SPLIT * (b.1 - a.1)).abs(), a.1.abs().max(b.1.abs()).max(middle.1.abs()));
        self.largest = self.largest.max(size);
        // A wave can bend both ways and leave the middle on the chord. It then shows in the bend at the start.
        let (before, turn) = (self.previous, (middle.1 - a.1) * (a.0 - self.previous.0));
        let turn = (turn - (a.1 - before.1) * (t - a.0)) / ((t - a.0) * (a.0 - before.0) * (t - before.0));
        let bend = bend.max(0.1 * width * width * turn.abs());
        let clear = if a.1 * b.1 > 0.0 { 0.25 * a.1.abs().min(b.1.abs()) } else { 0.0 };
        // However steep a piece is, a dip can hide beside an end that is near zero.
        let allowed =
            if clear > 0.0 && self.side != 0.0 { clear } else { clear.max(0.1 * (b.1 - a.1).abs()) };
        let straight = bend <= allowed && width <= self.resolution;
        // Just after a root, the next may be arbitrarily close. Elsewhere, noise must not be chased.
        let fresh = self.side == 0.0 && width >= 0.1 * (a.0 - self.since).abs();
        let floor = if fresh { finest * self.epsilon * self.epsilon } else { finest };
        let exhausted = width <= floor.max(rounding(a.0, b.0, self.epsilon))
            || (!fresh && size <= self.noise() && width <= self.resolution);
        if straight || exhausted {
            self.resolution = (1.4 * self.resolution).min(3.0 * width).max(3.0 * finest);
            self.visit(middle, condition, roots);
            self.visit(b, condition, roots);
            return Ok(());
        }
        self.resolution = self.resolution.min(width.max(3.0 * finest));
        self.refine(middle, finest, condition, roots)?;
        self.refine(b, finest, condition, roots)
    }

    fn noise(&self) -> f64 {
        100.0 * self.epsilon * self.largest
    }

    fn visit(&mut self, sample: Sample, condition: &mut dyn FnMut(f64) -> f64, roots: &mut Vec<Root>) {
        if self.side == 0.0 {
            if sample.1.abs() > self.band {
                self.side = sign(sample.1);
                self.departure = if self.departure == 0.0 { self.side } else { self.departure };
            }
        } else if sample.1 * self.side <= 0.0 {
            let slope = ((sample.1 - self.last.1) / (sample.0 - self.last.0)).abs();
            let (t, value) = locate(self.last, sample, condition);
            let blur = slope * rounding(t, t, self.epsilon);
            // A condition that jumps over zero is far from it through no rounding.
            let miss = if value.abs() < 1e-2 * self.largest { value.abs() } else { 0.0 };
            let band = 2.0 * miss + self.noise() + if blur.is_finite() { blur } else { 0.0 };
            roots.push(Root { t, rising: self.side < 0.0, band, jumps: false });
            (self.side, self.band) = (sign(sample.1), 0.0);
        }
        (self.previous, self.last) = (self.last, sample);
    }
}

/// The first sample past the root, to rounding, by the Illinois method. Every fourth round bisects, which
/// bounds the work on a condition that jumps.
fn locate(mut before: Sample, mut after: Sample, condition: &mut dyn FnMut(f64) -> f64) -> Sample {
    if before.1 == 0.0 {
        return before;
    }
    let floor = f64::EPSILON * f64::EPSILON * (after.0 - before.0).abs();
    let (mut weights, mut moved_before) = ((before.1, after.1), None);
    for round in 1.. {
        let (width, middle) = (after.0 - before.0, before.0 + 0.5 * (after.0 - before.0));
        if after.1 == 0.0 || width.abs() <= floor || middle == before.0 || middle == after.0 {
            break;
        }
        let (low, high) = (before.0.min(after.0).next_up(), before.0.max(after.0).next_down());
        let secant = before.0 + width * weights.0 / (weights.0 - weights.1);
        let t = if round % 4 == 0 || !secant.is_finite() { middle } else { secant.max(low).min(high) };
        let sample = (t, condition(t));
        let same_side = sample.1 * sign(before.1) > 0.0;
        let damping = if moved_before == Some(same_side) { 0.5 } else { 1.0 };
        if same_side {
            (before, weights) = (sample, (sample.1, damping * weights.1));
        } else {
            (after, weights) = (sample, (damping * weights.0, sample.1));
        }
        moved_before = Some(same_side);
    }
    after
}
