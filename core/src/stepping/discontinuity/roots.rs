//! Finds every sign change of one event's condition.

use crate::number::Lane;
use crate::problem::{Error, ErrorKind, rounding};

/// Not a half, so that samples do not fall in step with a periodic condition.
pub const SPLIT: f64 = 0.472_135_954_999_579;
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
    /// Whether the condition was not seen to leave zero since the event last fired.
    pub never_left: bool,
}

impl Root {
    /// The sign of the condition after it.
    pub fn beyond(self) -> f64 {
        if self.rising { 1.0 } else { -1.0 }
    }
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
    /// While it is at zero: the side to which it cannot leave without firing, or zero.
    armed: f64,
    /// The second divided difference of the last three samples.
    curvature: f64,
    /// The widest piece that may be taken as straight. It grows slowly, so that no period is stepped over.
    resolution: f64,
    largest: f64,
    epsilon: f64,
}

fn sign(x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x.signum() }
}

/// How much wider the next piece may be. A bend grows as the square of the width.
#[inline]
fn growth(bend: f64, clear: f64) -> f64 {
    match () {
        () if 300.0 * bend < clear => 12.0,
        () if 50.0 * bend < clear => 4.0,
        () => 1.4,
    }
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
            armed: 0.0,
            curvature: f64::NAN,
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
        self.armed = 0.0;
        self.side = match (fired, pending) {
            (None, Some(root)) if start.1 == 0.0 => -root.beyond(),
            _ if start.1.abs() <= self.band => 0.0,
            _ => sign(start.1),
        };
    }

    /// Goes on from a state that was changed by no event.
    pub fn displace(&mut self, start: Sample) {
        if (start.1 - self.last.1).abs() > self.band {
            self.reset(start, None, None);
        }
        self.previous.1 = f64::NAN;
    }

    /// Notes that an action left the condition at zero, but turned it back or stopped it. So it has yet to cross.
    pub fn arm(&mut self, root: Root) {
        self.armed = root.beyond();
    }

    /// The root on a hop at the time `t`, given the condition to either side.
    pub fn hop(&mut self, t: f64, [near, far]: [f64; 2]) -> Option<Root> {
        let band = 8.0 * (far - near).abs() + self.noise();
        let root = (self.side != 0.0 && far * self.side <= 0.0).then_some(Root {
            t,
            rising: self.side < 0.0,
            band,
            never_left: false,
        });
        if root.is_some() {
            // The state is only roundings beyond, and may seem to cross again.
            (self.side, self.band, self.since) = (0.0, band, t);
        }
        (self.last, self.previous.1) = ((t, far), f64::NAN);
        root
    }

    /// Moves to `end` if the condition is surely far from zero all the way. `samples` are its values at `SPLIT` of the
    /// step's chord and at its end. The samples before show how far the solution can bend away from that chord.
    #[inline]
    pub fn skips(&mut self, end: f64, samples: impl FnOnce() -> [f64; 2]) -> bool {
        let (a, width) = (self.last, (end - self.last.0).abs());
        if self.side == 0.0 || width > self.resolution || self.previous.1.is_nan() {
            return false;
        }
        let [middle, b] = samples();
        let curvature = self.curvature_to((end, b));
        let bend =
            (middle - a.1 - SPLIT * (b - a.1)).abs() + 0.5 * width * width * self.curvature.larger(curvature);
        let clear = 0.25 * (self.side * a.1).smaller(self.side * b);
        let skips = bend < clear && b.is_finite();
        if skips {
            self.resolution = growth(bend, clear) * self.resolution.smaller(2.0 * width);
            (self.previous, self.last, self.curvature, self.largest) =
                (a, (end, b), curvature, self.largest.larger(b.abs()));
        }
        skips
    }

    #[inline]
    fn curvature_to(&self, next: Sample) -> f64 {
        let (before, a) = (self.previous, self.last);
        let (early, late) = (a.0 - before.0, next.0 - a.0);
        (((next.1 - a.1) * early - (a.1 - before.1) * late) / (early * late * (early + late))).abs()
    }

    /// Appends the roots up to `end`.
    pub fn search(
        &mut self,
        end: f64,
        condition: &mut dyn FnMut(f64) -> f64,
        roots: &mut Vec<Root>,
    ) -> Result<(), Error> {
        let width = (end - self.last.0).abs();
        if width == 0.0 {
            return Ok(());
        }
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
        let bend = bend.max(0.1 * width * width * self.curvature_to(middle));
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
            self.resolution = (growth(bend, clear) * self.resolution.min(2.0 * width)).max(3.0 * finest);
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
                if std::mem::take(&mut self.armed) == self.side {
                    roots.push(Root {
                        t: self.last.0,
                        rising: self.side > 0.0,
                        band: self.band,
                        never_left: true,
                    });
                }
            }
        } else if sample.1 * self.side <= 0.0 {
            let slope = ((sample.1 - self.last.1) / (sample.0 - self.last.0)).abs();
            let (t, value) = locate(self.last, sample, condition);
            let blur = slope * rounding(t, t, self.epsilon);
            // A condition that jumps over zero is far from it through no rounding.
            let miss = if value.abs() < 1e-2 * self.largest { value.abs() } else { 0.0 };
            let band = 2.0 * miss + self.noise() + if blur.is_finite() { blur } else { 0.0 };
            roots.push(Root { t, rising: self.side < 0.0, band, never_left: false });
            (self.side, self.band) = (sign(sample.1), 0.0);
        }
        (self.curvature, self.previous, self.last) = (self.curvature_to(sample), self.last, sample);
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
