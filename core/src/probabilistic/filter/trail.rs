//! What a filter notes of each step in order to smooth its mean alone.
//!
//! The check sizes the error bars and gives samples their correlations, so a checked solve needs no smoothed covariance. Its mean
//! is smoothed by an adjoint that runs back through the gains (Bryson and Frazier; Bierman, 1973), which factors nothing.

use crate::number::Real;
use crate::number::vector::{VECTOR, Vector};
use crate::probabilistic::gaussian::{Arena, Place};
use crate::probabilistic::posterior::Chain;

/// The steps since the last start whose means have yet to be smoothed.
///
/// A full trail is settled but for its newest steps, so memory does not grow with the span. The older steps then learn nothing from
/// any that are still to come.
pub struct Trail<T> {
    records: Vec<Vector<T>>,
    /// The length of a record.
    stride: usize,
    /// The length at which it is full, and the steps that then stay.
    most: usize,
    lag: usize,
    /// The number of steps before the first record.
    first: usize,
}

/// Some records, and for the first of them the means to smooth. A step that is not kept has an empty place.
pub struct Leg<'l, T> {
    pub records: &'l [Vector<T>],
    pub means: &'l [Place],
    pub arena: &'l mut Arena<T>,
    pub d: usize,
}

impl<T: Real> Trail<T> {
    #[inline]
    pub fn new(stride: usize, (most, lag): (usize, usize)) -> Self {
        Self { records: Vec::new(), stride, most: most.saturating_mul(stride), lag, first: 0 }
    }

    /// Adds a record of zeros.
    #[inline(always)]
    pub fn push(&mut self) -> &mut [Vector<T>] {
        let start = self.records.len();
        if self.records.capacity() - start < self.stride {
            self.grow();
        }
        self.records.resize(start + self.stride, [T::constant(0.0); VECTOR]);
        &mut self.records[start..]
    }

    #[cold]
    fn grow(&mut self) {
        let len = self.records.len();
        self.records.reserve_exact((3 * len).max(2048).min(self.most.saturating_sub(len)).max(self.stride));
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.records.len() >= self.most
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.records[..])
    }

    /// Hands `smooth` the steps of a stretch that ends after so many `steps`, or else those that need not stay, and forgets them.
    pub fn settle(&mut self, chain: &mut Chain<T>, steps: Option<usize>, smooth: impl FnOnce(Leg<T>)) {
        let count = self.records.len() / self.stride - if steps.is_some() { 0 } else { self.lag };
        let mut means = vec![Place::default(); count];
        for node in chain.nodes.iter().rev().take_while(|node| node.steps > self.first) {
            if let Some(place) = means.get_mut(node.steps - self.first - 1) {
                *place = node.entries;
            }
        }
        smooth(Leg { records: &self.records, means: &means, arena: &mut chain.arena, d: chain.layout.d });
        self.records.drain(..count * self.stride);
        self.first = steps.unwrap_or(self.first + count);
    }
}

/// Adds `change` to a group of the components of one derivative.
#[inline(always)]
pub fn add_to_group<T: Real>(derivative: &mut [T], group: usize, change: Vector<T>) {
    let (whole, rest) = derivative.as_chunks_mut::<VECTOR>();
    if let Some(entries) = whole.get_mut(group) {
        return *entries = std::array::from_fn(|i| entries[i] + change[i]);
    }
    for i in 0..VECTOR - 1 {
        if i < rest.len() {
            rest[i] = rest[i] + change[i];
        }
    }
}
