//! What a fit minimises, at one point.

use crate::problem::{Error, ErrorKind};
use nalgebra::{DMatrix, DVector};

/// Residuals above the stated noise loosen the test for a minimum, up to this mean square. Beyond it a wild value
/// would make any point pass.
const MOST_MISFIT: f64 = 1e8;

/// A cost and its gradient.
pub type Cost<'f> = dyn Fn(&[f64]) -> Result<(f64, DVector<f64>), Error> + 'f;

/// A negative log-likelihood, as half the sum of squared residuals and a rest. Its gradient is `jacobian^T residuals`.
pub struct Linearised {
    pub residuals: DVector<f64>,
    pub jacobian: DMatrix<f64>,
    pub rest: f64,
}

impl Linearised {
    pub fn new(residuals: DVector<f64>, jacobian: DMatrix<f64>, rest: f64) -> Result<Self, Error> {
        if (residuals.norm_squared() + jacobian.norm_squared() + rest).is_finite() {
            return Ok(Self { residuals, jacobian, rest });
        }
        Err(Error::new(
            ErrorKind::NotFinite,
            "the residuals or their derivatives overflow; the solution is far from the data",
        ))
    }

    pub fn cost(&self) -> f64 {
        0.5 * self.residuals.norm_squared() + self.rest
    }

    pub fn misfit(&self) -> f64 {
        (self.residuals.norm_squared() / self.residuals.len() as f64).min(MOST_MISFIT)
    }
}
