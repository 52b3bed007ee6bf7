//! The times that steps must end on: stops, the end of the span and fixed grids.

use crate::number::Time;
use crate::problem::{Options, Steps, rounding};
use std::marker::PhantomData;

/// Stops that differ only by rounding, which count as one.
#[derive(Clone, Copy)]
struct Cluster {
    first: f64,
    last: f64,
}

pub struct Schedule<'a, T> {
    options: &'a Options,
    pub direction: f64,
    /// The stops ahead, the next one last.
    stops: Vec<Cluster>,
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

impl<'a, T: Time> Schedule<'a, T> {
    #[inline]
    pub fn new(options: &'a Options) -> Self {
        let (end, direction, window) = (options.span.1, options.direction(), options.window());
        let spacing = if let Steps::Fixed(h) = options.steps { direction * h } else { f64::NAN };
        let mut schedule = Self {
            options,
            direction,
            stops: Vec::new(),
            reach: end,
            window,
            spacing,
            index: 0.0,
            roomy: 0.4 * spacing.abs(),
            cursor: 0,
            last_step: 0.0,
            time: PhantomData,
        };
        if !options.stops.is_empty() {
            schedule.read_stops();
        }
        schedule
    }

    fn near(a: f64, b: f64) -> bool {
        (a - b).abs() <= 4.0 * rounding(a, b, T::EPSILON)
    }

    fn read_stops(&mut self) {
        let ((start, end), direction) = (self.options.span, self.direction);
        let inside = |&t: &f64| {
            t.is_finite()
                && ((self.window.0..=self.window.1).contains(&t)
                    || Self::near(t, start)
                    || Self::near(t, end))
        };
        let mut times: Vec<f64> =
            self.options.stops.iter().map(|&t| representable::<T>(t)).filter(inside).collect();
        times.sort_by(|a, b| (b * direction).total_cmp(&(a * direction)));
        for t in times {
            match self.stops.last_mut() {
                Some(cluster) if Self::near(cluster.first, t) => cluster.first = t,
                _ => self.stops.push(Cluster { first: t, last: t }),
            }
        }
        self.enter(start);
    }

    /// Moves to the stretch that begins at `t`. The window keeps a few roundings away from each stop, so
    /// that it does not matter whether the field tests `<` or `<=`, or how it computes the stop's time.
    pub fn enter(&mut self, t: f64) {
        let (end, direction) = (self.options.span.1, self.direction);
        let margin = |stop: f64| direction * (0.5 * rounding(stop, stop, T::EPSILON)).max(T::TINY);
        let mut from = t;
        while let Some(stop) =
            self.stops.pop_if(|stop| (stop.first - t) * direction <= 0.0 || Self::near(stop.first, t))
        {
            from = direction * (from * direction).max((stop.last + margin(stop.last)) * direction);
        }
        let (reach, to) = match self.stops.last() {
            Some(stop) if Self::near(stop.last, end) => (end, stop.first - margin(stop.first)),
            Some(stop) => (stop.first, stop.first - margin(stop.first)),
            None => (end, end),
        };
        let clamp = |time: f64| time.clamp(t.min(end), t.max(end));
        self.reach = reach;
        self.window = (clamp(from.min(to)), clamp(from.max(to)));
    }

    /// Keeps the field from being evaluated before `t`.
    pub fn pass(&mut self, t: f64) {
        let t = t.clamp(self.window.0, self.window.1);
        if self.direction > 0.0 { self.window.0 = t } else { self.window.1 = t }
    }

    /// The end of the fixed step from `t`. Grid points are passed over if they would leave a step of less
    /// than `sliver` times its neighbour, or of a mere rounding.
    #[inline(always)]
    pub fn next_fixed(&mut self, t: f64, sliver: f64) -> f64 {
        // Multiplying, unlike summing, does not drift.
        let next = self.options.span.0 + self.spacing * (self.index + 1.0);
        if (next - t) * self.direction > self.roomy && (self.reach - next) * self.direction > self.roomy {
            self.index += 1.0;
            return representable::<T>(next);
        }
        self.next_with_care(t, sliver)
    }

    #[inline(never)]
    fn next_with_care(&mut self, t: f64, sliver: f64) -> f64 {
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
            Steps::Adaptive => return self.reach,
        };
        if (self.reach - next) * direction <= slack { self.reach } else { representable::<T>(next) }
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
        self.last_step = if (self.reach - next) * self.direction < 0.0 { 0.0 } else { next - t };
        (next, slack(next, next - t))
    }

    /// The end of the first fixed step after a restart, without taking it.
    pub fn peek_fixed(&mut self, t: f64, sliver: f64) -> f64 {
        (self.last_step, self.index) = (0.0, (self.index - 1.0).max(0.0));
        let next = self.next_with_care(t, sliver);
        (self.last_step, self.index) = (0.0, self.index - 1.0);
        next
    }
}
