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

impl Quadratic {
    /// Differences the gradient over a fraction of a standard error. Shorter differences would magnify the
    /// roughness that adaptive steps leave in it.
    pub fn by_differences(x: &[f64], space: &Space, cost: &Cost<'_>) -> Result<Self, Error> {
        let (gradient, mut hessian) = (cost(x)?.1, DMatrix::zeros(x.len(), x.len()));
        let column = |i: usize, step: f64| -> Result<DVector<f64>, Error> {
            let (mut below, mut above) = (x.to_vec(), x.to_vec());
            (below[i], above[i]) = ((x[i] - step).max(space.lower[i]), (x[i] + step).min(space.upper[i]));
            Ok((cost(&above)?.1 - cost(&below)?.1) / (above[i] - below[i]))
        };
        for i in space.free() {
            let size = space.scales[i].max(x[i].abs());
            let rough = column(i, 1e-4 * size)?;
            let step = (0.3 / rough[i].abs().sqrt()).clamp(1e-5 * size, 1e-2 * size);
            hessian.set_column(i, &column(i, step).unwrap_or(rough));
        }
        Ok(Self { gradient, hessian: (&hessian + hessian.transpose()) / 2.0 })
    }

    /// Inverts the Hessian of the unknowns `among`. Also returns the largest slope along a direction without
    /// upward curvature, per standard error of a single unknown.
    fn invert(&self, among: &[usize]) -> (Spread, f64) {
        let count = self.gradient.len();
        let (mut covariance, mut lost, mut slope) = (DMatrix::zeros(count, count), vec![0.0; count], 0.0_f64);
        let own: Vec<f64> = among.iter().map(|&i| self.hessian[(i, i)].abs().sqrt().max(1e-150)).collect();
        let entry = |a: usize, b: usize| self.hessian[(among[a], among[b])] / own[a] / own[b];
        let eigen = DMatrix::from_fn(among.len(), among.len(), entry).symmetric_eigen();
        for (&curvature, unit) in eigen.eigenvalues.iter().zip(eigen.eigenvectors.column_iter()) {
            let mut direction = DVector::zeros(count);
            among.iter().enumerate().for_each(|(a, &i)| direction[i] = unit[a] / own[a]);
            if curvature > FLAT {
                covariance += &direction * direction.transpose() / curvature;
            } else {
                among.iter().zip(&unit).for_each(|(&i, share)| lost[i] += share * share);
                slope = slope.max(direction.dot(&self.gradient).abs());
            }
        }
        (Spread { covariance, undetermined: (0..count).filter(|&i| lost[i] > 1e-6).collect() }, slope)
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
        let size = |i: usize| space.scales[i].max(x[i].abs());
        let at_bound = |i: usize| {
            let room = if self.gradient[i] > 0.0 { x[i] - space.lower[i] } else { space.upper[i] - x[i] };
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
