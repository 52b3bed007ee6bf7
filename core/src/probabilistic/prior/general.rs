//! The transition of any linear prior, by a Taylor series over a small part of the step and then by
//! doubling, with the noise kept as a factor throughout (after Stillfjord and Tronarp, 2023).

use super::wiener::{binomial, monomial_factors};
use super::{Prior, Process, Transition};
use crate::number::Real;
use crate::number::simd::Portable;
use crate::number::slices::add_product;
use crate::probabilistic::gaussian::{Algebra, Conditional, Mix, Shape};

/// Terms beyond the order. Over a part in which the rate does at most 1/2, the rest is below rounding.
const FURTHER_TERMS: usize = 18;

/// The drift matrix, with a step as the unit of time, and a bound on its eigenvalues.
fn drift<T: Real>(process: &Process<T>, h: f64) -> (Mix<T>, f64) {
    let (q, width) = (process.order, process.rate.len().isqrt().max(1));
    let size = (q + 1) * width;
    let mut drift =
        Mix::from_fn(size, size, |i, j| T::constant(if j == i + width { (j / width) as f64 } else { 0.0 }));
    let last = &mut drift.entries[q * width * size..];
    let speed = match process.prior {
        Prior::Wiener => 0.0,
        Prior::OrnsteinUhlenbeck { rate } => {
            last[q] = T::constant(h * rate);
            (h * rate).abs()
        }
        Prior::Matern { length_scale } => {
            let rate = ((2 * q + 1) as f64).sqrt() * h.abs() / length_scale;
            let mut factor = rate;
            for k in (0..=q).rev() {
                last[k] = T::constant(-binomial(q + 1, k) * factor);
                factor *= rate / k.max(1) as f64;
            }
            (q + 1) as f64 * rate
        }
        Prior::Exponential | Prior::Rosenbrock => {
            let mut norm = 0.0;
            for (row, rate) in last.chunks_exact_mut(size).zip(process.rate.chunks_exact(width)) {
                add_product(Portable, &mut row[q * width..], T::constant(h), rate);
                norm = f64::max(norm, rate.iter().map(|entry| (h * entry.value()).abs()).sum());
            }
            norm
        }
    };
    (drift, speed)
}

/// A triangular factor with the covariance of `parts`, each of which comes with its weights.
fn merge<T: Real>(parts: &[(&Mix<T>, &[T])], algebra: &mut Algebra<T>) -> (Mix<T>, Vec<T>) {
    let (rows, sources) = (parts[0].0.rows, parts.iter().map(|part| part.0.columns).sum());
    let shape = Shape { blocks: 1, rows, sources, ..Shape::default() };
    let (mut pre_array, mut out, mut first) =
        (Conditional::zeros(shape), Conditional::zeros(Shape { sources: rows, ..shape }), 0);
    for &part in parts {
        pre_array.place_noise(0, (0, first), part, 1, &[T::constant(1.0)]);
        first += part.0.columns;
    }
    algebra.triangularise(&mut pre_array, &mut out, 0);
    (Mix::from_fn(rows, rows, |i, j| out.noise(0, i)[j]), out.weights(0).to_vec())
}

pub fn transition<T: Real>(
    process: &Process<T>,
    h: f64,
    theta: f64,
    algebra: &mut Algebra<T>,
) -> Transition<T> {
    let (drift, speed) = drift(process, h);
    let (size, terms) = (drift.rows, process.order + FURTHER_TERMS);
    let width = size / (process.order + 1);
    let (mut part, mut doublings) = (theta, 0);
    while part * speed > 0.5 && speed.is_finite() {
        (part, doublings) = (0.5 * part, doublings + 1);
    }

    // The response to an impulse is a polynomial in time, whose coefficients are the terms' last columns.
    let (monomials, monomial_weights) = monomial_factors(terms, |i| i);
    let mut term = Mix::from_fn(size, size, |i, j| T::constant(f64::from(i == j)));
    let (mut matrix, mut response) = (Mix::zeros(size, size), Mix::zeros(size, terms * width));
    for power in 0..terms {
        add_product(Portable, &mut matrix.entries, T::constant(1.0), &term.entries);
        for (row, out) in response.entries.chunks_exact_mut(terms * width).enumerate() {
            for (out, &weight) in out.chunks_exact_mut(width).zip(&monomials.row(power)[..=power]) {
                add_product(Portable, out, T::constant(weight), &term.row(row)[size - width..]);
            }
        }
        term = drift.times(&term);
        term.entries.iter_mut().for_each(|entry| *entry = entry.times(part / (power + 1) as f64));
    }
    let weights: Vec<T> =
        (0..terms * width).map(|j| T::constant(part * monomial_weights[j / width])).collect();
    let (mut noise, mut weights) = merge(&[(&response, &weights)], algebra);

    for _ in 0..doublings {
        (noise, weights) = merge(&[(&matrix.times(&noise), &weights), (&noise, &weights)], algebra);
        matrix = matrix.times(&matrix);
    }
    Transition { order: process.order, matrix, noise, weights }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::simd::Cpu;
    use crate::probabilistic::prior::wiener;

    #[test]
    fn the_series_agrees_with_the_closed_form_of_the_wiener_process() {
        for order in 1..=wiener::MAX_ORDER {
            let process = Process { prior: Prior::Wiener, order, rate: &[] };
            let series = transition::<f64>(&process, 0.3, 1.0, &mut Algebra::new(Cpu::detect(false)));
            for found in [series, wiener::transition(order, 1.0)] {
                for (i, j) in (0..=order).flat_map(|i| (0..=order).map(move |j| (i, j))) {
                    let noise: f64 = (0..=order)
                        .map(|k| found.noise.row(i)[k] * found.weights[k] * found.noise.row(j)[k])
                        .sum();
                    assert!((noise / wiener::noise(order, i, j) - 1.0).abs() < 1e-12);
                    assert!((found.matrix.row(i)[j] - binomial(j, i)).abs() < 1e-11);
                }
            }
        }
    }
}
