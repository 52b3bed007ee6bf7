//! The times that steps must end on: stops, the end of the span and fixed grids.

use crate::number::Time;
use crate::problem::{Options, Steps, rounding};
use std::marker::PhantomData;

/// Stops that differ only by rounding, which count as one.
#[derive(Clone, Copy, Default)]
pub struct Cluster {
    first: f64,
    pub last: f64,
    /// Whether one of them is the user's stop, and whether one is a switch that the solve found.
    pub declared: bool,
    pub found: bool,
}

impl Cluster {
    fn join(&mut self, later: Self) {
        (self.last, self.declared, self.found) =
            (later.last, self.declared || later.declared, self.found || later.found);
    }
}

pub struct Schedule<'a, T> {
    options: &'a Options,
    pub direction: f64,
    /// The stops ahead, the next one last.
    stops: Vec<Cluster>,
    /// The one that was passed last.
    pub passed: Cluster,
    /// The end of the stretch on which the field is smooth.
    pub reach: f64,
    /// The least and greatest time at which the field may be evaluated in this stretch.
    pub window: (f64, f64),
    /// Of an even grid: the signed step, or else NaN; the index of the point last handed out; and a distance
    /// that is surely no sliver.
    spacing: f64,
    index: f64,
    roomy: f64,
    /// Of a given grid: the index of the next point, and the step before it.
    cursor: usize,
    last_step: f64,
    time: PhantomData<T>,
}

/// The nearest time that the field's type of time can hold.
#[inline(always)]
pub fn representable<T: Time>(t: f64) -> f64 {
    T::constant(t).value()
}

fn near<T: Time>(a: f64, b: f64) -> bool {
    (a - b).abs() <= 4.0 * rounding(a, b, T::EPSILON)
}

/// Whether `t` lies in the span, to rounding.
pub fn lies_in<T: Time>(options: &Options, t: f64) -> bool {
    let (least, greatest) = options.window();
    t.is_finite() && ((least..=greatest).contains(&t) || near::<T>(t, least) || near::<T>(t, greatest))
}

/// Sorts into the order of the solve. It is stable, and takes -0 for 0.
pub fn sort_by_time<X>(entries: &mut [(f64, X)], direction: f64) {
    entries.sort_by(|a, b| (a.0 * direction + 0.0).total_cmp(&(b.0 * direction + 0.0)));
}

impl<'a, T: Time> Schedule<'a, T> {
    #[inline]
    pub fn new(options: &'a Options) -> Self {
        let (end, direction, window) = (options.span.1, options.direction(), options.window());
        let spacing = if let Steps::Fixed(h) = options.steps { direction * h } else { f64::NAN };
        Self {
            options,
            direction,
            stops: Vec::new(),
            passed: Cluster::default(),
            reach: end,
            window,
            spacing,
            index: 0.0,
            roomy: 0.4 * spacing.abs(),
            cursor: 0,
            last_step: 0.0,
            time: PhantomData,
        }
    }

    /// Takes up the user's stops, and one at the time of each of the `actions`.
    pub fn read_stops(&mut self, actions: impl Iterator<Item = f64>) {
        let declared = self
            .options
            .stops
            .iter()
            .map(|&t| representable::<T>(t))
            .filter(|&t| lies_in::<T>(self.options, t));
        let mut times: Vec<_> = declared.map(|t| (t, true)).chain(actions.map(|t| (t, false))).collect();
        sort_by_time(&mut times, self.direction);
        for (t, declared) in times.into_iter().rev() {
            self.push(Cluster { first: t, last: t, declared, found: false });
        }
        self.aim(self.options.span.0);
    }

    /// Adds a stop before all others.
    fn push(&mut self, mut cluster: Cluster) {
        if let Some(next) = self.stops.pop_if(|next| near::<T>(next.first, cluster.last)) {
            cluster.join(next);
        }
        self.stops.push(cluster);
    }

    /// Adds a stop at a switch that lies between two times of this stretch.
    pub fn insert(&mut self, before: f64, after: f64) {
        let [first, last] = [before, after].map(representable::<T>);
        self.push(Cluster { first, last, declared: false, found: true });
        self.aim(if self.direction > 0.0 { self.window.0 } else { self.window.1 });
    }

    pub fn found_none(&self) -> bool {
        self.stops.last().is_none_or(|stop| !stop.found)
    }

    /// Whether a stop at `t` has yet to be passed.
    #[inline]
    pub fn has_stop_at(&self, t: f64) -> bool {
        self.stops
            .last()
            .is_some_and(|stop| (stop.first - t) * self.direction <= 0.0 || near::<T>(stop.first, t))
    }

    /// The window keeps this far from each stop, so that it does not matter whether the field tests `<` or `<=`, or how
    /// it computes the stop's time.
    fn margin(&self, stop: f64) -> f64 {
        self.direction * (0.5 * rounding(stop, stop, T::EPSILON)).max(T::TINY)
    }

    /// Passes the stops at `t`.
    pub fn enter(&mut self, t: f64) {
        self.passed = Cluster { first: t, last: t, ..Cluster::default() };
        while self.has_stop_at(t) {
            self.passed.join(self.stops[self.stops.len() - 1]);
            self.stops.pop();
        }
        let from = self.passed.last + self.margin(self.passed.last);
        self.aim(if (from - t) * self.direction > 0.0 { from } else { t });
    }

    /// Sets the stretch up to the next stop, with a window that begins at `from`.
    fn aim(&mut self, from: f64) {
        let (end, (least, greatest)) = (self.options.span.1, self.options.window());
        let to = self.stops.last().map_or(end, |stop| stop.first - self.margin(stop.first));
        self.reach =
            self.stops.last().filter(|stop| !near::<T>(stop.last, end)).map_or(end, |stop| stop.first);
        self.window = (from.min(to).clamp(least, greatest), from.max(to).clamp(least, greatest));
    }

    /// Keeps the field from being evaluated before `t`.
    pub fn pass(&mut self, t: f64) {
        let t = t.clamp(self.window.0, self.window.1);
        if self.direction > 0.0 { self.window.0 = t } else { self.window.1 = t }
    }

    /// The end of the fixed step from `t`, by `limit`. Grid points are passed over if they would leave a step of less
    /// than `sliver` times its neighbour, or of a mere rounding.
    #[inline(always)]
    pub fn next_fixed(&mut self, t: f64, limit: f64, sliver: f64) -> f64 {
        // Multiplying, unlike summing, does not drift.
        let next = self.options.span.0 + self.spacing * (self.index + 1.0);
        if (next - t) * self.direction > self.roomy && (limit - next) * self.direction > self.roomy {
            self.index += 1.0;
            return representable::<T>(next);
        }
        self.next_with_care(t, limit, sliver)
    }

    #[inline(never)]
    fn next_with_care(&mut self, t: f64, limit: f64, sliver: f64) -> f64 {
        let ((start, end), direction) = (self.options.span, self.direction);
        let (next, slack) = match &self.options.steps {
            Steps::Fixed(h) => {
                let slack = rounding(start, end, T::EPSILON).max(sliver * h).min(0.4 * h);
                while (start + self.spacing * self.index - t) * direction <= slack {
                    self.index += 1.0;
                }
                (start + self.spacing * self.index, slack)
            }
            Steps::Grid(times) => self.next_given(times, t, sliver),
            Steps::Adaptive => return limit,
        };
        if (limit - next) * direction > slack {
            return representable::<T>(next);
        }
        self.take_back();
        limit
    }

    fn next_given(&mut self, times: &[f64], t: f64, sliver: f64) -> (f64, f64) {
        let slack = |t: f64, beside: f64| rounding(t, t, T::EPSILON).max(0.8 * sliver * beside.abs());
        while times
            .get(self.cursor)
            .is_some_and(|next| (next - t) * self.direction <= slack(t, self.last_step))
        {
            self.cursor += 1;
        }
        let next = times.get(self.cursor).copied().unwrap_or(self.reach);
        self.last_step = next - t;
        (next, slack(next, next - t))
    }

    /// Forgets the last fixed step, which was not taken.
    pub fn take_back(&mut self) {
        (self.last_step, self.index) = (0.0, (self.index - 1.0).max(0.0));
    }

    /// The end of the first fixed step after a restart, without taking it.
    pub fn peek_fixed(&mut self, t: f64, sliver: f64) -> f64 {
        self.take_back();
        let next = self.next_with_care(t, self.reach, sliver);
        self.take_back();
        next
    }
}
