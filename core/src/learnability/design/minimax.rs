//! The stability polynomial with the least worst coefficient.
//!
//! The unknowns `x` are relative departures from Taylor's series: the coefficient of `w^k` is `(1 + x) / k!` for
//! each power k above the order. Gauss-Newton linearises the roots in them, and Lawson's reweighted least
//! squares solves each linear minimax problem.

use crate::linear::shortest_least_squares;
use nalgebra::{DMatrix, DVector};

use crate::learnability::C64;
use crate::learnability::continuation::Principal;
use crate::learnability::equation::{Equation, factorial};
use crate::learnability::polynomial::{derivative, divide, value};

struct Problem<'a> {
    points: &'a [C64],
    stages: usize,
    order: usize,
}

/// The errors `residuals + gradients * step`, with two rows for each point.
struct Linearised {
    residuals: DVector<f64>,
    gradients: DMatrix<f64>,
    worst: f64,
}

pub(super) fn best_polynomial(points: &[C64], stages: usize, order: usize) -> Equation {
    let problem = Problem { points, stages, order };
    let taylor = DVector::zeros(stages - order);
    if points.is_empty() || stages == order {
        return problem.equation(&taylor);
    }
    // Far from 0 the roots of Taylor's polynomial are on the wrong side of a branch point, where descent stalls.
    // Growing the spectrum from a safe size keeps them on the right one.
    let reach = points.iter().map(|z| z.norm()).fold(0.0, f64::max);
    let rounds = (reach.ln() / 1.25_f64.ln()).ceil().clamp(0.0, 12.0) as i32;
    let mut starts = vec![taylor.clone()];
    for round in (1..=rounds).rev() {
        // These rounds only find a start, for which a sample of the points is enough.
        let sample = points.iter().step_by(points.len().div_ceil(24));
        let shrunk: Vec<C64> = sample.map(|z| z / reach.powf(f64::from(round) / f64::from(rounds))).collect();
        starts = vec![Problem { points: &shrunk, ..problem }.best_from(starts)];
    }
    starts.push(taylor);
    problem.equation(&problem.best_from(starts))
}

impl Problem<'_> {
    fn equation(&self, x: &DVector<f64>) -> Equation {
        let mut defect = vec![0.0; self.order + 1];
        defect.extend(x.iter().zip(self.order + 1..).map(|(x, power)| x / factorial(power)));
        let p: Vec<f64> = defect.iter().enumerate().map(|(power, d)| 1.0 / factorial(power) + d).collect();
        Equation::new(&p, &[1.0], &defect)
    }

    /// The best result of descending from `starts` and from a direct fit of the exponential.
    fn best_from(&self, mut starts: Vec<DVector<f64>>) -> DVector<f64> {
        starts.push(self.fit_exponential());
        let ends = starts.into_iter().map(|start| self.descend(start));
        ends.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a start").0
    }

    /// Minimises `|P(z) - exp(z)| / |z exp(z)|`, which is close to the coefficient where that is small.
    fn fit_exponential(&self) -> DVector<f64> {
        let taylor: Vec<f64> = (0..=self.stages).map(|power| 1.0 / factorial(power)).collect();
        let rows =
            self.points.iter().map(|&z| (divide(z.exp() - value(&taylor, z), z * z.exp()), z, z.exp()));
        self.linearised(rows.collect(), 0.0).best_step(&mut vec![1.0; self.points.len()])
    }

    fn descend(&self, mut x: DVector<f64>) -> (DVector<f64>, f64) {
        let Some(mut current) = self.linearise(&x) else {
            return (x, f64::INFINITY);
        };
        let mut weights = vec![1.0; self.points.len()];
        for _ in 0..40 {
            let step = current.best_step(&mut weights);
            let better = (0..12).find_map(|halvings| {
                let trial = &x + &step * 0.5_f64.powi(halvings);
                self.linearise(&trial)
                    .filter(|new| new.worst < 0.9999 * current.worst)
                    .map(|new| (trial, new))
            });
            let Some(better) = better else { break };
            (x, current) = better;
        }
        (x, current.worst)
    }

    fn linearise(&self, x: &DVector<f64>) -> Option<Linearised> {
        let equation = self.equation(Some(x).filter(|x| x.amax() < 1e6)?);
        let slope = derivative(&equation.p);
        let (mut rows, mut worst) = (Vec::new(), 0.0_f64);
        for &z in self.points {
            let principal = equation.principal(z).ok()?;
            let w = *principal.candidates().first()?;
            let error = equation.relative_error(z, w);
            // An ambiguous root is worse than a somewhat larger error, since training cannot settle on it.
            worst = worst.max(error.norm() + f64::from(matches!(principal, Principal::Ambiguous(_))));
            rows.push((error, w, value(&slope, w)));
        }
        Some(self.linearised(rows, worst))
    }

    /// From the error, the root w and `P'(w)` at each point.
    fn linearised(&self, rows: Vec<(C64, C64, C64)>, worst: f64) -> Linearised {
        let part = |row: usize, x: C64| if row.is_multiple_of(2) { x.re } else { x.im };
        let residuals = DVector::from_fn(2 * rows.len(), |row, _| part(row, rows[row / 2].0));
        let gradients = DMatrix::from_fn(2 * rows.len(), self.stages - self.order, |row, unknown| {
            let ((_, w, slope), power) = (rows[row / 2], self.order + 1 + unknown);
            part(row, -divide(w.powi(power as i32) / factorial(power), slope * self.points[row / 2]))
        });
        Linearised { residuals, gradients, worst }
    }
}

impl Linearised {
    /// Lawson's iteration, which moves the `weights` of the points onto those with the largest errors.
    fn best_step(&self, weights: &mut [f64]) -> DVector<f64> {
        let mut best = (DVector::zeros(self.gradients.ncols()), f64::INFINITY);
        // A weight that has died out could not come back for a point that has since become the worst.
        weights.iter_mut().for_each(|weight| *weight = weight.max(1e-3));
        for _ in 0..100 {
            let Some(step) = self.least_squares(weights) else { break };
            let errors = &self.residuals + &self.gradients * &step;
            let errors: Vec<f64> = errors.as_slice().chunks(2).map(|pair| pair[0].hypot(pair[1])).collect();
            let worst = errors.iter().copied().fold(0.0, f64::max);
            if worst < best.1 {
                best = (step, worst);
            }
            let heaviest =
                weights.iter().zip(&errors).map(|(weight, error)| weight * error).fold(0.0, f64::max);
            if worst <= 1e-13 * self.residuals.amax() || !heaviest.is_normal() {
                break;
            }
            weights.iter_mut().zip(&errors).for_each(|(weight, error)| *weight *= error / heaviest);
        }
        best.0
    }

    /// The shortest of the best steps, so that unknowns which the spectrum leaves free stay where they are.
    fn least_squares(&self, weights: &[f64]) -> Option<DVector<f64>> {
        let scale = self.gradients.amax();
        let roots = DVector::from_fn(self.residuals.len(), |row, _| weights[row / 2].sqrt() / scale);
        let matrix = self.gradients.map_with_location(|row, _, gradient| gradient * roots[row]);
        let right = -self.residuals.component_mul(&roots);
        if !matrix.iter().chain(&right).all(|x| x.is_finite()) {
            return None;
        }
        shortest_least_squares(matrix, right, 1e-11)
    }
}
