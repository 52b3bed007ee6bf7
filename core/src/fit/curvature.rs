//! The cost near an estimate: whether that is a minimum, and how well it is determined.

use super::axes::singular;
use super::cost::{Cost, Linearised};
use super::space::Space;
use crate::problem::Error;
use nalgebra::{DMatrix, DVector};

/// A direction is not determined if the root of its curvature is below this, where each unknown's own is 1.
pub const FLAT: f64 = 1e-11;
/// An unknown with less than this share in a direction does not move along it.
const SHARE: f64 = 1e-3;
/// A minimum is reached once Newton's step is below this many standard errors.
pub const NEAR: f64 = 0.03;
/// In a valley whose floor has no lowest point, it may be as long as this, and its square longer by 1 for each unknown.
const FAR: f64 = 3.0;

/// The gradient of a negative log-likelihood, and its Hessian as `root^T root`.
pub struct Quadratic {
    pub gradient: DVector<f64>,
    pub root: DMatrix<f64>,
}

/// The inverse of a Hessian, along the directions in which it curves upward.
#[derive(Clone, Debug)]
pub struct Spread {
    /// Independent changes of one standard error each, as columns.
    axes: DMatrix<f64>,
    /// The other directions, without the unknowns that do not move along them.
    flat: Vec<DVector<f64>>,
}

impl Spread {
    /// The variance of a quantity with these derivatives by the unknowns.
    pub fn variance_of(&self, slopes: &DVector<f64>) -> f64 {
        let moves = |direction: &DVector<f64>| {
            slopes.dot(direction).abs() > SHARE * slopes.abs().dot(&direction.abs())
        };
        if self.flat.iter().any(moves) { f64::INFINITY } else { self.determined_variance_of(slopes) }
    }

    pub fn determined_variance_of(&self, slopes: &DVector<f64>) -> f64 {
        self.axes.tr_mul(slopes).norm_squared()
    }

    pub fn variance(&self, i: usize) -> f64 {
        if self.flat.iter().any(|direction| direction[i] != 0.0) {
            f64::INFINITY
        } else {
            self.axes.row(i).norm_squared()
        }
    }

    pub fn covariance(&self) -> DMatrix<f64> {
        let mut covariance = &self.axes * self.axes.transpose();
        (0..covariance.nrows()).for_each(|i| covariance[(i, i)] = self.variance(i));
        covariance
    }

    fn newton_step(&self, gradient: &DVector<f64>) -> DVector<f64> {
        &self.axes * self.axes.tr_mul(gradient)
    }
}

impl Quadratic {
    /// That of half the sum of squares, without second derivatives of the residuals.
    pub fn gauss_newton(residuals: &DVector<f64>, jacobian: &DMatrix<f64>) -> Self {
        Self { gradient: jacobian.tr_mul(residuals), root: jacobian.clone() }
    }

    pub fn of(at: &Linearised) -> Self {
        Self::gauss_newton(&at.residuals, &at.jacobian)
    }

    /// That of `cost`, of which `self` is an approximation. The gradient is differenced along the principal
    /// axes of `self`, over a fraction of a standard error. Differences that are shorter, or by one unknown at
    /// a time, would magnify the roughness that adaptive steps leave in it. An axis keeps the approximation where
    /// differences cannot be trusted: if the two sides disagree, or if a standard error is longer than the unknowns
    /// are large, since a straight line then climbs the wall of a curved valley.
    pub fn corrected(&self, x: &[f64], space: &Space, cost: &Cost<'_>) -> Result<Self, Error> {
        let (gradient, free) = (cost(x)?.1, space.free().collect::<Vec<_>>());
        let whitening = self.invert(&free).0.axes;
        let (count, axes) = (whitening.ncols(), whitening.column_iter());
        if count == 0 {
            return Ok(Self { gradient, root: self.root.clone() });
        }
        let change_along = |axis: DVector<f64>| {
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
        let changes: Vec<_> = axes.map(|axis| change_along(axis.into_owned())).collect();
        let inner = DMatrix::from_fn(count, count, |i, j| match (&changes[i], &changes[j]) {
            // The eigenvalue iteration would never end on an entry that overflowed.
            (Some(along_i), Some(along_j)) if (along_i[j] + along_j[i]).is_finite() => {
                (along_i[j] + along_j[i]) / 2.0
            }
            _ => f64::from(i == j),
        });
        // A direction that curves downward counts as flat.
        let eigen = inner.symmetric_eigen();
        let roots = DMatrix::from_diagonal(&eigen.eigenvalues.map(|curvature| curvature.max(0.0).sqrt()));
        Ok(Self { gradient, root: roots * (&self.root * whitening * eigen.eigenvectors).tr_mul(&self.root) })
    }

    /// Inverts the Hessian of the unknowns `among`. Also returns the largest slope along a direction without
    /// upward curvature, per standard error of a single unknown.
    fn invert(&self, among: &[usize]) -> (Spread, f64) {
        let own: Vec<f64> = among.iter().map(|&i| self.root.column(i).norm().max(1e-150)).collect();
        let scaled =
            DMatrix::from_fn(self.root.nrows(), among.len(), |row, a| self.root[(row, among[a])] / own[a]);
        let ((values, vectors), count) = (singular(scaled), self.gradient.len());
        let (mut axes, mut flat, mut slope) = (Vec::new(), Vec::new(), 0.0_f64);
        for (value, unit) in values.into_iter().zip(vectors.column_iter()) {
            // The rounding in the share of an unknown without curvature would be magnified without bound.
            let direction = |least: f64| {
                let mut direction = DVector::zeros(count);
                let counts = |a: &usize| unit[*a].abs() > if own[*a] > 1e-150 { least } else { SHARE };
                (0..among.len()).filter(counts).for_each(|a| direction[among[a]] = unit[a] / own[a]);
                direction
            };
            if value > FLAT {
                axes.extend((direction(0.0) / value).iter());
            } else {
                slope = slope.max(direction(0.0).dot(&self.gradient).abs());
                flat.push(direction(SHARE));
            }
        }
        (Spread { axes: DMatrix::from_vec(count, axes.len() / count, axes), flat }, slope)
    }

    /// The covariance of the estimate, if the cost is `variance` times a negative log-likelihood.
    pub fn covariance(&self, space: &Space, variance: f64) -> Spread {
        let (mut spread, _) = self.invert(&space.free().collect::<Vec<_>>());
        spread.axes *= variance.sqrt();
        spread
    }

    /// Where Newton's step from `x` leads, if that is short enough to be trusted.
    pub fn newton_step(&self, x: &[f64], space: &Space) -> Option<Vec<f64>> {
        let step = self.covariance(space, 1.0).newton_step(&self.gradient);
        let inside = |i: usize| step[i].abs() <= (0.5 * space.size(x, i)).min(space.room(x, i, -step[i]));
        (step.dot(&self.gradient) <= FAR * FAR && space.free().all(inside))
            .then(|| space.clamped((0..x.len()).map(|i| x[i] - step[i])))
    }

    /// The unknowns that do not press against a bound, from which less than `gain` is to be had.
    fn moving(&self, x: &[f64], space: &Space, (gain, resolution): (f64, f64)) -> Vec<usize> {
        let at_bound = |i: usize| {
            let room = space.room(x, i, -self.gradient[i]);
            room <= resolution * space.size(x, i) || room * self.gradient[i].abs() < gain
        };
        space.free().filter(|&i| !at_bound(i)).collect()
    }

    /// Twice what Newton's step would gain, if it changed no unknown by much more than its own size.
    pub fn gain_within_sizes(
        &self,
        x: &[f64],
        space: &Space,
        variance: f64,
        (gain, resolution): (f64, f64),
    ) -> f64 {
        let (moving, rows) = (self.moving(x, space, (gain, resolution)), self.root.nrows());
        if moving.is_empty() {
            return 0.0;
        }
        let held =
            DMatrix::from_fn(rows + moving.len(), moving.len(), |row, a| match row.checked_sub(rows) {
                None => self.root[(row, moving[a])] * space.size(x, moving[a]),
                Some(own) => f64::from(own == a) * variance.sqrt(),
            });
        let slopes =
            DVector::from_fn(moving.len(), |a, _| self.gradient[moving[a]] * space.size(x, moving[a]));
        held.qr()
            .unpack_r()
            .tr_solve_upper_triangular(&slopes)
            .map_or(f64::INFINITY, |step| step.norm_squared())
    }

    /// Whether Newton's step from `x` is small: beside the standard errors, or within the relative
    /// `resolution` of the solver. An unknown that presses against its bound takes no part. Nor need the step be
    /// small along a valley in which a change of the unknowns by their own size gains nothing.
    pub fn is_at_minimum(&self, x: &[f64], space: &Space, variance: f64, resolution: f64) -> bool {
        let near = NEAR * NEAR * variance;
        let moving = self.moving(x, space, (near, resolution));
        let (spread, slope) = self.invert(&moving);
        let (step, gain) =
            (spread.newton_step(&self.gradient), spread.determined_variance_of(&self.gradient));
        slope * slope <= near
            && (gain <= near
                || (gain <= (FAR * FAR + moving.len() as f64) * variance
                    && self.gain_within_sizes(x, space, variance, (near, resolution)) <= near)
                || moving.iter().all(|&i| step[i].abs() <= resolution * space.size(x, i)))
    }
}
