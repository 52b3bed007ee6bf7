//! The cost near an estimate: whether that is a minimum, and how well it is determined.

use super::optimise::{Cost, Space};
use crate::problem::Error;
use nalgebra::{DMatrix, DVector};

/// A direction is not determined if its curvature is below this, where each unknown's own is 1.
const FLAT: f64 = 1e-12;
/// An unknown with less than this share in a direction does not move along it.
const SHARE: f64 = 1e-3;
/// A minimum is reached once Newton's step is below this many standard errors.
const NEAR: f64 = 0.03;
/// In a valley whose floor has no lowest point, it may be as long as this.
const FAR: f64 = 3.0;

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
    /// Those other directions.
    flat: Vec<DVector<f64>>,
}

impl Spread {
    /// The variance of a quantity with these derivatives by the unknowns.
    pub fn variance_of(&self, derivatives: &[f64]) -> f64 {
        let slopes = DVector::from_column_slice(derivatives);
        let moves = |direction: &DVector<f64>| {
            slopes.dot(direction).abs() > SHARE * slopes.abs().dot(&direction.abs())
        };
        if self.flat.iter().any(moves) { f64::INFINITY } else { self.determined_variance_of(&slopes) }
    }

    pub fn determined_variance_of(&self, slopes: &DVector<f64>) -> f64 {
        // Rounding can leave it a little below zero. NaN stays.
        slopes.dot(&(&self.covariance * slopes)).clamp(0.0, f64::INFINITY)
    }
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
    /// a time, would magnify the roughness that adaptive steps leave in it. An axis keeps the approximation where
    /// differences cannot be trusted: if the two sides disagree, or if a standard error is longer than the unknowns
    /// are large, since a straight line then climbs the wall of a curved valley.
    pub fn corrected(&self, x: &[f64], space: &Space, cost: &Cost<'_>) -> Result<Self, Error> {
        let (gradient, free) = (cost(x)?.1, space.free().collect::<Vec<_>>());
        let curved = self.axes(&free).into_iter().filter(|axis| axis.curvature > FLAT);
        let axes: Vec<_> = curved.map(|axis| axis.direction / axis.curvature.sqrt()).collect();
        if axes.is_empty() {
            return Ok(Self { gradient, hessian: self.hessian.clone() });
        }
        let whitening = DMatrix::from_columns(&axes);
        let change_along = |axis: &DVector<f64>| {
            let reach = free.iter().map(|&i| space.size(x, i) / axis[i].abs()).fold(f64::INFINITY, f64::min);
            let side = |sign: f64| {
                let room = |&i: &usize| space.room(x, i, sign * axis[i]) / axis[i].abs();
                let step = free.iter().map(room).fold(0.3_f64.max(1e-5 * reach).min(1e-2 * reach), f64::min);
                let moved = space.clamped((0..x.len()).map(|i| x[i] + sign * step * axis[i]));
                let (_, there) = (reach >= 1.0 && step > 1e-6 * reach).then(|| cost(&moved).ok())??;
                Some(whitening.tr_mul(&(there - &gradient)) / (sign * step))
            };
            match (side(-1.0), side(1.0)) {
                (Some(behind), Some(ahead)) => ((&ahead - &behind).norm() < 0.25 * (&ahead + &behind).norm())
                    .then(|| (ahead + behind) / 2.0),
                (behind, ahead) => behind.or(ahead),
            }
        };
        let changes: Vec<_> = axes.iter().map(change_along).collect();
        let inner = DMatrix::from_fn(axes.len(), axes.len(), |i, j| match (&changes[i], &changes[j]) {
            (Some(along_i), Some(along_j)) => (along_i[j] + along_j[i]) / 2.0,
            _ => f64::from(i == j),
        });
        let outer = &self.hessian * whitening;
        Ok(Self { gradient, hessian: &outer * inner * outer.transpose() })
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
            // The rounding in the share of an unknown without curvature would be magnified without bound.
            let counts = |&(a, &i): &(usize, &usize)| self.hessian[(i, i)] != 0.0 || unit[a].abs() > SHARE;
            among.iter().enumerate().filter(counts).for_each(|(a, &i)| direction[i] = unit[a] / own[a]);
            let moves =
                among.iter().zip(&unit).filter(|(_, share)| share.abs() > SHARE).map(|(&i, _)| i).collect();
            Axis { curvature: eigen.eigenvalues[k], direction, moves }
        };
        (0..among.len()).map(axis).collect()
    }

    /// Inverts the Hessian of the unknowns `among`. Also returns the largest slope along a direction without
    /// upward curvature, per standard error of a single unknown.
    fn invert(&self, among: &[usize]) -> (Spread, f64) {
        let count = self.gradient.len();
        let (mut covariance, mut undetermined, mut flat, mut slope) =
            (DMatrix::zeros(count, count), Vec::new(), Vec::new(), 0.0_f64);
        for Axis { curvature, direction, moves } in self.axes(among) {
            if curvature > FLAT {
                covariance += &direction * direction.transpose() / curvature;
            } else {
                slope = slope.max(direction.dot(&self.gradient).abs());
                flat.push(DVector::from_fn(
                    count,
                    |i, _| if moves.contains(&i) { direction[i] } else { 0.0 },
                ));
                undetermined.extend(moves);
            }
        }
        (Spread { covariance, undetermined, flat }, slope)
    }

    /// The covariance of the estimate, if the cost is `variance` times a negative log-likelihood.
    pub fn covariance(&self, space: &Space, variance: f64) -> Spread {
        let (mut spread, _) = self.invert(&space.free().collect::<Vec<_>>());
        spread.covariance *= variance;
        spread
    }

    /// Where Newton's step from `x` leads, if that is short enough to be trusted.
    pub fn newton_step(&self, x: &[f64], space: &Space) -> Option<Vec<f64>> {
        let step = self.covariance(space, 1.0).covariance * &self.gradient;
        let inside = |i: usize| step[i].abs() <= (0.5 * space.size(x, i)).min(space.room(x, i, -step[i]));
        (step.dot(&self.gradient) <= FAR * FAR && space.free().all(inside))
            .then(|| space.clamped((0..x.len()).map(|i| x[i] - step[i])))
    }

    /// Whether Newton's step from `x` is small: beside the standard errors, or within the relative
    /// `resolution` of the solver. An unknown that presses against its bound takes no part. Nor need the step be
    /// small along a valley in which a change of the unknowns by their own size gains nothing.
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
        let within_sizes = || {
            let pull = DVector::from_fn(x.len(), |i, _| variance / size(i).powi(2));
            let held = Self {
                gradient: self.gradient.clone(),
                hessian: &self.hessian + DMatrix::from_diagonal(&pull),
            };
            held.invert(&moving).0.determined_variance_of(&self.gradient)
        };
        slope * slope <= near
            && (step.dot(&self.gradient) <= near
                || (step.dot(&self.gradient) <= FAR * FAR * variance && within_sizes() <= near)
                || moving.iter().all(|&i| step[i].abs() <= resolution * size(i)))
    }
}
