//! The polynomial of a step's output: `u0 + theta (change + (1 - theta) sum(q[j] (2 theta - 1)^j))`, kept as the
//! rows `change, q[0], q[1], ...`.

use crate::number::simd::{Cpu, Portable, dispatch_by_size};
use crate::number::slices::add_scaled;
use crate::number::{Linear, Scalar};
use crate::problem::{State, compiled_once, dimension, may_stream};
use nalgebra::DMatrix;
use std::sync::OnceLock;

/// The most slopes inside a step that a fit takes: enough for a method of order 15.
pub const MOST_INNER: usize = 13;

#[inline]
pub fn evaluate<S: State>(rows: &[S::Scalar], start: &S, theta: f64, out: &mut S) {
    let d = dimension(start);
    evaluate_slices(rows, &start.components()[..d], theta, &mut out.components_mut()[..d]);
}

compiled_once! {
    /// Writes the value at `theta`, and the derivative by it.
    pub fn evaluate_with_rate<S>(cpu: Cpu, rows: &[S::Scalar], start: &S, theta: f64, out: [&mut S; 2]) -> () {
        dispatch_by_size!(may_stream::<S>(), (cpu, dimension(start)), &mut { out }, |_, [value, rate]| {
            let d = dimension(start);
            let rate = &mut rate.components_mut()[..d];
            evaluate_slices(rows, &start.components()[..d], theta, &mut value.components_mut()[..d]);
            rate.copy_from_slice(&rows[..d]);
            for (row, slope) in rows[d..].chunks_exact(d).zip(bubble_slopes(theta)) {
                add_scaled(Portable, rate, slope, row);
            }
        })
    }
}

#[inline(always)]
pub fn evaluate_slices<T: Linear>(rows: &[T], start: &[T], theta: T::Step, out: &mut [T]) {
    let (d, one) = (start.len(), T::Step::constant(1.0));
    let ((change, bubble), x) = (rows.split_at(d), theta.scale_by(2.0) - one);
    out.fill(Scalar::constant(0.0));
    for row in bubble.rchunks_exact(d) {
        for i in 0..d {
            out[i] = out[i].times(x) + row[i];
        }
    }
    for i in 0..d {
        out[i] = (out[i].times(one - theta) + change[i]).times(theta) + start[i];
    }
}

/// The derivatives by theta of `theta (1 - theta) (2 theta - 1)^j`, from j = 0 on.
#[inline(always)]
fn bubble_slopes(theta: f64) -> impl Iterator<Item = f64> {
    let x = 2.0 * theta - 1.0;
    let higher = (1_u8..).scan(0.5, move |lower, j| {
        Some(std::mem::replace(lower, *lower * x) * (f64::from(j) - f64::from(j + 2) * x * x))
    });
    std::iter::once(-x).chain(higher)
}

/// The nodes of a fit to both ends and `inner` slopes between them, and the map from those slopes to `q`.
///
/// The end value is known too, which an odd number of symmetric nodes would make redundant, so those
/// leave out a point of the next even number.
pub fn fit(inner: usize) -> &'static (Vec<f64>, DMatrix<f64>) {
    static FITS: [OnceLock<(Vec<f64>, DMatrix<f64>)>; MOST_INNER + 1] =
        [const { OnceLock::new() }; MOST_INNER + 1];
    FITS[inner].get_or_init(|| {
        let gaps = inner + 1 + inner % 2;
        let between = (1..gaps).filter(|&i| inner.is_multiple_of(2) || i != gaps.div_ceil(2));
        let nodes: Vec<f64> = [0.0, 1.0].into_iter().chain(between.map(|i| i as f64 / gaps as f64)).collect();
        let slopes = DMatrix::from_row_iterator(
            inner + 2,
            inner + 2,
            nodes.iter().flat_map(|&node| bubble_slopes(node).take(inner + 2)),
        );
        (nodes, slopes.lu().try_inverse().expect("the nodes are not symmetric where that is singular"))
    })
}

/// Appends `h` times a slope, less the change.
#[inline]
pub fn push_excess<S: State>(excess: &mut Vec<S::Scalar>, slope: &S, h: f64, change: &[S::Scalar]) {
    excess.extend(slope.components().iter().zip(change).map(|(&slope, &change)| slope.times(h) - change));
}

/// Fits the rows after the first to the excesses at the nodes of a [`fit`].
#[inline]
pub fn refit<T: Linear<Step = f64>>(rows: &mut Vec<T>, excess: &[T], d: usize) {
    let count = excess.len() / d;
    let weights = &fit(count - 2).1;
    rows.truncate(d);
    rows.resize(d * (1 + count), T::constant(0.0));
    for (column, excess) in weights.as_slice().chunks_exact(count).zip(excess.chunks_exact(d)) {
        for (&weight, row) in column.iter().zip(rows[d..].chunks_exact_mut(d)) {
            add_scaled(Portable, row, weight, excess);
        }
    }
}
