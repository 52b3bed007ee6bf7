//! What the way back needs to know of the way out.

use super::step::Interval;
use crate::problem::State;
use crate::stepping::Switch;

/// Every step's state is kept up to this many numbers, which is 32 MB.
const FREE_NUMBERS: usize = 1 << 22;
/// The first steps' slopes are kept up to this many numbers. More would leave the cache, and then cost as much to
/// write and read as a cheap field does to evaluate.
const SLOPE_NUMBERS: usize = 1 << 16;

/// The times of all steps, and the state at the start of every `stride`th.
///
/// The stride doubles whenever there are twice as many states as it. After n steps, the states here and
/// those of one stride, which are computed again on the way back, number about 2 to 3 times the root of n.
pub struct Checkpoints<S> {
    intervals: Vec<Interval>,
    states: Vec<f64>,
    slopes: Vec<f64>,
    slopes_per_step: usize,
    dimension: usize,
    stride: usize,
    /// Each with the number of steps before it.
    pub switches: Vec<(usize, Switch<S>)>,
}

impl<S: State<Scalar = f64>> Checkpoints<S> {
    pub fn new(dimension: usize) -> Self {
        let states = Vec::with_capacity(FREE_NUMBERS.min(64 * dimension));
        Self {
            intervals: Vec::with_capacity(64),
            states,
            slopes: Vec::new(),
            slopes_per_step: 0,
            dimension,
            stride: 1,
            switches: Vec::new(),
        }
    }

    #[inline]
    pub fn push(&mut self, interval: Interval, start: &[f64]) {
        if self.intervals.len() & (self.stride - 1) == 0 {
            self.states.extend_from_slice(start);
            if self.states.len() > FREE_NUMBERS.max(2 * self.stride * self.dimension) {
                self.thin();
            }
        }
        self.intervals.push(interval);
    }

    /// Keeps the switches that came after the step that was pushed last.
    #[inline]
    pub fn note(&mut self, switches: Vec<Switch<S>>) {
        self.switches.extend(switches.into_iter().map(|switch| (self.intervals.len(), switch)));
    }

    /// The state that a switch left for the step `index` to start from.
    #[inline]
    pub fn restart(&self, index: usize) -> Option<&S> {
        let (steps, switch) =
            self.switches[..self.switches.partition_point(|(steps, _)| *steps <= index)].last()?;
        (*steps == index).then_some(&switch.beyond)
    }

    /// Keeps the slopes of the step that was pushed last, if there is room.
    #[inline]
    pub fn keep_slopes(&mut self, slopes: &[S]) {
        self.slopes_per_step = slopes.len() * self.dimension;
        if self.slopes.len() + self.slopes_per_step <= SLOPE_NUMBERS {
            slopes.iter().for_each(|slope| self.slopes.extend_from_slice(slope.components()));
        }
    }

    /// For each step, the slopes that were kept.
    #[inline]
    pub fn slopes(&self) -> impl DoubleEndedIterator<Item = &[f64]> {
        let size = self.slopes_per_step;
        (0..self.intervals.len())
            .map(move |step| self.slopes.get(step * size..(step + 1) * size).unwrap_or_default())
    }

    #[cold]
    fn thin(&mut self) {
        let d = self.dimension;
        let kept = (self.states.len() / d).div_ceil(2);
        for index in 1..kept {
            self.states.copy_within(2 * index * d..(2 * index + 1) * d, index * d);
        }
        self.states.truncate(kept * d);
        self.stride *= 2;
    }

    /// Each kept state with the index of its step, and the steps from there.
    #[inline]
    pub fn segments(&self) -> impl DoubleEndedIterator<Item = (&[f64], usize, &[Interval])> {
        let segments = self.states.chunks(self.dimension).zip(self.intervals.chunks(self.stride)).enumerate();
        segments.map(|(index, (state, intervals))| (state, index * self.stride, intervals))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_grows_as_the_root_of_the_steps() {
        let (steps, dimension) = (2500, 1 << 15);
        let (mut checkpoints, mut state) = (Checkpoints::<Vec<f64>>::new(dimension), vec![0.0; dimension]);
        for t in (0..steps).map(f64::from) {
            state[dimension - 1] = t;
            checkpoints.push(Interval { t, end: t + 1.0, window: (0.0, 0.0) }, &state);
        }
        assert!(checkpoints.segments().count() + checkpoints.stride <= 3 * 50);
        assert!(checkpoints.segments().all(|(state, _, intervals)| state[dimension - 1] == intervals[0].t));
        assert_eq!(checkpoints.segments().map(|(.., intervals)| intervals.len()).sum::<usize>(), 2500);
    }
}
