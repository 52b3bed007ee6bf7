//! Notices when chaos has defeated the check's own solve.

use crate::number::Scalar;
use crate::problem::State;

/// An error beyond this share of a component's range no longer grows in proportion to its cause.
pub const SATURATED: f64 = 0.02;
/// Beyond this share, a front of the mean may no longer overlap the true one.
pub const APART: f64 = 0.3;

fn value<S: State>(state: &S, i: usize) -> f64 {
    state.components()[i].value()
}

/// The largest size that each component is seen to have, in the mean or in a solve that differs from it by `errors`.
fn ranges<S: State>(start: &S, means: &[S], errors: &[&[S]]) -> Vec<f64> {
    let range = |i: usize| {
        let pairs = errors.iter().flat_map(|errors| errors.iter().zip(means));
        let sizes =
            pairs.map(|(error, mean)| value(mean, i).abs().max((value(mean, i) + value(error, i)).abs()));
        sizes.fold(value(start, i).abs(), f64::max)
    };
    (0..start.components().len()).map(range).collect()
}

/// A component that is below its `atol` says nothing.
fn exceeds(share: f64, ranges: &[f64], atols: &[f64], error: impl Fn(usize) -> f64) -> bool {
    ranges.iter().enumerate().any(|(i, range)| error(i).abs() > (share * range).max(100.0 * atols[i]))
}

/// Whether an error is beyond this share of its component's range.
pub fn reaches<S: State>(share: f64, (start, atols): (&S, &[f64]), means: &[S], errors: &[S]) -> bool {
    let ranges = ranges(start, means, &[errors]);
    errors.iter().any(|error| exceeds(share, &ranges, atols, |i| value(error, i)))
}

/// How uncertain the errors are, by time and then entry, from two solves at different tolerances. Once those have parted,
/// nothing is known but the range.
pub fn doubts<S: State>((start, atols): (&S, &[f64]), means: &[S], [one, other]: [&[S]; 2]) -> Vec<f64> {
    let (ranges, mut parted, mut doubts) = (ranges(start, means, &[one, other]), false, Vec::new());
    for (one, other) in one.iter().zip(other) {
        let gap = |i: usize| (value(one, i) - value(other, i)).abs();
        parted |= exceeds(SATURATED, &ranges, atols, gap);
        doubts.extend(ranges.iter().enumerate().map(|(i, range)| if parted { 0.5 * range } else { gap(i) }));
    }
    doubts
}
