//! What a filter notes of each step in order to smooth its mean alone.
//!
//! The check sizes the error bars and gives samples their correlations, so a checked solve needs no smoothed covariance. Its mean
//! is smoothed by one vector that runs back through the steps.

use crate::number::vector::{VECTOR, Vector};
use crate::number::{Real, pages};
use crate::probabilistic::gaussian::{Arena, Place};
use crate::probabilistic::posterior::Chain;
use std::ops::Range;

/// The steps since the last start whose means have yet to be smoothed.
///
/// A full trail is settled but for its newest steps, so memory does not grow with the span. The older steps then learn nothing from
/// any that are still to come.
pub struct Trail<T> {
    /// A ring.
    records: Vec<Vector<T>>,
    /// The length of a record.
    stride: usize,
    /// The number of records at which it is full, and those that then stay.
    most: usize,
    lag: usize,
    /// The place of the oldest record, and their number.
    oldest: usize,
    count: usize,
    /// The number of steps before that record.
    first: usize,
}

/// A trail, and for its first records the means to smooth. A step that is not kept has an empty place.
pub struct Leg<'l, T> {
    trail: &'l Trail<T>,
    means: &'l [Place],
    arena: &'l mut Arena<T>,
    length: usize,
}

impl<T: Real> Leg<'_, T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.trail.count
    }

    /// The record of a step, and the mean after it if that is to be smoothed.
    #[inline(always)]
    pub fn step(&mut self, step: usize) -> (&[Vector<T>], Option<&mut [T]>) {
        let place = self.means.get(step).filter(|place| !place.is_empty());
        (
            &self.trail.records[self.trail.range(step)],
            place.map(|&place| &mut self.arena[place][..self.length]),
        )
    }
}

impl<T: Real> Trail<T> {
    #[inline]
    pub fn new(stride: usize, (most, lag): (usize, usize)) -> Self {
        Self { records: Vec::new(), stride, most, lag, oldest: 0, count: 0, first: 0 }
    }

    #[inline(always)]
    fn range(&self, step: usize) -> Range<usize> {
        let place = self.oldest + step;
        let start = self.stride * place.checked_sub(self.most).unwrap_or(place);
        start..start + self.stride
    }

    /// Adds a record, to be written.
    #[inline(always)]
    pub fn push(&mut self) -> &mut [Vector<T>] {
        let range = self.range(self.count);
        if self.records.len() < range.end {
            if self.records.capacity() < range.end {
                self.grow();
            }
            self.records.resize(range.end, [T::constant(0.0); VECTOR]);
        }
        self.count += 1;
        &mut self.records[range]
    }

    #[cold]
    fn grow(&mut self) {
        let len = self.records.len();
        pages::grow(
            &mut self.records,
            (7 * len).max(2048).max(self.stride).min(self.most * self.stride - len),
        );
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.count >= self.most
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.records[..])
    }

    /// Hands `smooth` the steps of a stretch that ends after so many `steps`, or else those that need not stay, and forgets them.
    pub fn settle(&mut self, chain: &mut Chain<T>, steps: Option<usize>, smooth: impl FnOnce(Leg<T>)) {
        let count = self.count - if steps.is_some() { 0 } else { self.lag };
        let mut means = vec![Place::default(); count];
        for node in chain.nodes.iter().rev().take_while(|node| node.steps > self.first) {
            if let Some(place) = means.get_mut(node.steps - self.first - 1) {
                *place = node.entries;
            }
        }
        smooth(Leg { trail: self, means: &means, length: chain.mean_len(), arena: &mut chain.arena });
        self.count -= count;
        self.oldest = if self.count == 0 { 0 } else { (self.oldest + count) % self.most };
        self.first = steps.unwrap_or(self.first + count);
    }
}
