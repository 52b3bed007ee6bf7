//! Smooths the plain filter's mean, in one pass back along its [`Trail`](super::super::trail::Trail).
//!
//! Smoothing adds the covariance times an adjoint (Bryson and Frazier; Bierman, 1973). The solution itself is never observed and its slope is certain, so only the
//! adjoints of the higher derivatives count.

use super::covariance::Covariance;
use super::{Advance, MAX_ORDER};
use crate::number::Real;
use crate::number::simd::Simd;
use crate::number::vector::{self, VECTOR, Vector};
use crate::probabilistic::filter::trail::Leg;
use crate::probabilistic::prior::wiener::{self, LEVELS};
use nalgebra::Const;

/// The most steps on the trail, and those that stay on it. At order 5 a step passes on 0.6 of what it learns, so these leave rounding.
pub const STEPS: (usize, usize) = (384, 64);

/// A record starts with the step's ratio, the precision, the higher gains and a triangle of the covariance, in so many vectors.
/// The residuals follow.
const fn head(q: usize) -> usize {
    (q + 1 + (q - 1) * (q + 2) / 2).div_ceil(VECTOR)
}

/// Where the covariance of derivative `i` and a higher one `j` is.
const fn entry(q: usize, i: usize, j: usize) -> usize {
    let (i, j) = if i < j { (i, j) } else { (j, i) };
    q + (j - 1) * j / 2 + i.saturating_sub(1)
}

pub const fn stride(q: usize, d: usize) -> usize {
    head(q) + d.div_ceil(VECTOR)
}

#[inline(always)]
pub fn note<const Q: usize, T: Real>(
    record: &mut [Vector<T>],
    step: &Advance<T>,
    covariance: &Covariance<T>,
    residuals: impl Iterator<Item = Vector<T>>,
) {
    let (numbers, groups) = record.split_at_mut(head(Q));
    let numbers = numbers.as_flattened_mut();
    (numbers[0], numbers[1]) = (T::constant(step.powers[1]), step.precision);
    for j in 2..Q + 1 {
        numbers[j] = step.gains[j];
        for i in 0..Q + 1 {
            if i != 1 && i <= j {
                numbers[entry(Q, i, j)] = covariance.entry(i, j);
            }
        }
    }
    groups.iter_mut().zip(residuals).for_each(|(to, residual)| *to = residual);
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn smooth<const Q: usize, T: Real>(simd: impl Simd, leg: &mut Leg<T>, d: usize) {
    let zero = [T::constant(0.0); VECTOR];
    let mut adjoints = vec![[zero; MAX_ORDER - 1]; d.div_ceil(VECTOR)];
    for step in (0..leg.len()).rev() {
        let (record, mut mean) = leg.step(step);
        let (numbers, residuals) = record[..stride(Q, d)].split_at(head(Q));
        let numbers = numbers.as_flattened();
        let powers = wiener::powers(Const::<Q>, numbers[0].value());
        for (group, (adjoint, &residual)) in adjoints.iter_mut().zip(residuals).enumerate() {
            let mut x = [[zero]; LEVELS];
            x[1][0] = vector::mul(simd, residual, [-numbers[1]; VECTOR]);
            for j in 2..Q + 1 {
                x[j][0] = adjoint[j - 2];
                x[1][0] = vector::less_product(simd, [numbers[j]; VECTOR], x[j][0], x[1][0]);
            }
            for i in 0..Q + 1 {
                if let Some(mean) = &mut mean
                    && i != 1
                {
                    let mut change = zero;
                    for j in 2..Q + 1 {
                        change =
                            vector::product_plus(simd, [numbers[entry(Q, i, j)]; VECTOR], x[j][0], change);
                    }
                    add_to_group(&mut mean[i * d..][..d], group, vector::whole(simd, change));
                }
            }
            wiener::retreat(simd, Const::<Q>, &mut x, &powers);
            for j in 2..Q + 1 {
                adjoint[j - 2] = x[j][0];
            }
        }
    }
}

/// Adds `change` to a group of the components of one derivative.
#[inline(always)]
fn add_to_group<T: Real>(derivative: &mut [T], group: usize, change: Vector<T>) {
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
