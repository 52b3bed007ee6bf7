//! The cost near an estimate: whether that is a minimum, and how well it is determined.

use super::optimise::{Cost, Space};
use crate::problem::Error;
use nalgebra::{DMatrix, DVector};

/// A direction is not determined if its curvature is below this, where each unknown's own is 1.
const FLAT: f64 = 1e-12;
/// A minimum is reached once Newton's step is below this many standard errors.
const NEAR: f64 = 0.03;

/// The gradient and the Hessian of a negative log-likelihood.
pub struct Quadratic {
    pub gradient: DVector<f64>,
    pub hessian: DMatrix<f64>,
}

/// The inverse of a Hessian, along the directions in which it curves upward.
#[derive(Clone, Debug)]
pub struct Spread {
    pub covariance: DMatrix<f64>,
    /// The unknowns that move along another direction.
    pub undetermined: Vec<usize>,
}

struct Axis {
    curvature: f64,
    direction: DVector<f64>,
    /// The unknowns that have a share in it.
    moves: Vec<usize>,
}

impl Quadratic {
    /// That of half the sum of squares, without second derivatives of the residuals.
    pub fn gauss_newton(residuals: &DVector<f64>, jacobian: &DMatrix<f64>) -> Self {
        Self { gradient: jacobian.tr_mul(residuals), hessian: jacobian.tr_mul(jacobian) }
    }

    /// That of `cost`, of which `self` is an approximation. The gradient is differenced along the principal
    /// axes of `self`, over a fraction of a standard error. Differences that are shorter, or by one unknown at
    /// a time, would magnify the roughness that adaptive steps leave in it.
    pub fn corrected(&self, x: &[f64], space: &Space, cost: &Cost<'_>) -> Result<Self, Error> {
        let (gradient, free) = (cost(x)?.1, space.free().collect::<Vec<_>>());
        let curved = self.axes(&free).into_iter().filter(|axis| axis.curvature > FLAT);
        let axes: Vec<_> = curved.map(|axis| axis.direction / axis.curvature.sqrt()).collect();
        if axes.is_empty() {
            return Ok(Self { gradient, hessian: self.hessian.clone() });
        }
        let change_along = |axis: &DVector<f64>| {
            let reach = free.iter().map(|&i| space.size(x, i) / axis[i].abs()).fold(f64::INFINITY, f64::min);
            let [behind, ahead] = [-1.0, 1.0].map(|sign| {
                let room = |&i: &usize| space.room(x, i, sign * axis[i]) / axis[i].abs();
                let step =
                    sign * free.iter().map(room).fold(0.3_f64.max(1e-5 * reach).min(1e-2 * reach), f64::min);
                let moved = space.clamped((0..x.len()).map(|i| x[i] + step * axis[i]));
                cost(&moved).map_or((0.0, gradient.clone()), |(_, gradient)| (step, gradient))
            });
            let length = ahead.0 - behind.0;
            if length > 1e-6 * reach { (ahead.1 - behind.1) / length } else { &self.hessian * axis }
        };
        let changes = DMatrix::from_columns(&axes.iter().map(change_along).collect::<Vec<_>>());
        let axes = DMatrix::from_columns(&axes);
        let (inner, outer) = (axes.tr_mul(&changes), &self.hessian * axes);
        Ok(Self { gradient, hessian: &outer * (&inner + inner.transpose()) * outer.transpose() / 2.0 })
    }

    /// The principal axes of the Hessian of the unknowns `among`, each scaled to a curvature of 1.
    fn axes(&self, among: &[usize]) -> Vec<Axis> {
        let own: Vec<f64> = among.iter().map(|&i| self.hessian[(i, i)].abs().sqrt().max(1e-150)).collect();
        let entry = |a: usize, b: usize| self.hessian[(among[a], among[b])] / own[a] / own[b];
        // The eigenvalue iteration would never end on an entry that overflowed.
        let finite = |a, b| Some(entry(a, b)).filter(|entry: &f64| entry.is_finite()).unwrap_or(0.0);
        let eigen = DMatrix::from_fn(among.len(), among.len(), finite).symmetric_eigen();
        let axis = |k: usize| {
            let (unit, mut direction) = (eigen.eigenvectors.column(k), DVector::zeros(self.gradient.len()));
            among.iter().enumerate().for_each(|(a, &i)| direction[i] = unit[a] / own[a]);
            let moves =
                among.iter().zip(&unit).filter(|(_, share)| share.abs() > 1e-3).map(|(&i, _)| i).collect();
            Axis { curvature: eigen.eigenvalues[k], direction, moves }
        };
        (0..among.len()).map(axis).collect()
    }

    /// Inverts the Hessian of the unknowns `among`. Also returns the largest slope along a direction without
    /// upward curvature, per standard error of a single unknown.
    fn invert(&self, among: &[usize]) -> (Spread, f64) {
        let count = self.gradient.len();
        let (mut covariance, mut undetermined, mut slope) =
            (DMatrix::zeros(count, count), Vec::new(), 0.0_f64);
        for Axis { curvature, direction, moves } in self.axes(among) {
            if curvature > FLAT {
                covariance += &direction * direction.transpose() / curvature;
            } else {
                undetermined.extend(moves);
                slope = slope.max(direction.dot(&self.gradient).abs());
            }
        }
        (Spread { covariance, undetermined }, slope)
    }

    /// The covariance of the estimate, if the cost is `variance` times a negative log-likelihood.
    pub fn covariance(&self, space: &Space, variance: f64) -> Spread {
        let (mut spread, _) = self.invert(&space.free().collect::<Vec<_>>());
        spread.covariance *= variance;
        spread
    }

    /// Whether Newton's step from `x` is small: beside the standard errors, or within the relative
    /// `resolution` of the solver. An unknown that presses against its bound takes no part.
    pub fn is_at_minimum(&self, x: &[f64], space: &Space, variance: f64, resolution: f64) -> bool {
        let size = |i: usize| space.size(x, i);
        let at_bound = |i: usize| {
            let room = space.room(x, i, -self.gradient[i]);
            room <= resolution * size(i) || room * self.gradient[i].abs() < NEAR * NEAR * variance
        };
        let moving: Vec<usize> = space.free().filter(|&i| !at_bound(i)).collect();
        if moving.is_empty() {
            return true;
        }
        let (Spread { covariance, .. }, slope) = self.invert(&moving);
        let step = covariance * &self.gradient;
        let near = NEAR * NEAR * variance;
        slope * slope <= near
            && (step.dot(&self.gradient) <= near
                || moving.iter().all(|&i| step[i].abs() <= resolution * size(i)))
    }
}
