//! The one small covariance that all components share.

use super::MAX_ORDER;
use crate::number::Real;
use crate::number::simd::Simd;
use crate::probabilistic::prior::wiener::{self, LEVELS};
use nalgebra::Const;

/// The upper triangle is used.
#[derive(Clone, Copy, Debug)]
pub struct Covariance<T>([[T; MAX_ORDER + 1]; MAX_ORDER + 1]);

impl<T: Real> Covariance<T> {
    pub fn zero() -> Self {
        Self([[T::constant(0.0); MAX_ORDER + 1]; MAX_ORDER + 1])
    }

    #[inline(always)]
    pub fn entry(&self, i: usize, j: usize) -> T {
        self.0[i.min(j)][i.max(j)]
    }

    /// Row and column 1 are taken to be zero, as an update leaves them.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn predict<const Q: usize>(&self, simd: impl Simd, powers: &[f64; LEVELS], noise: T) -> Self {
        // Negative zero and a power of one are what the optimiser folds away.
        let (mut half, ones) = ([[T::constant(-0.0); LEVELS]; MAX_ORDER + 1], [1.0; LEVELS]);
        for j in 0..Q + 1 {
            if j != 1 {
                for i in 0..Q + 1 {
                    if i != 1 {
                        half[j][i] =
                            self.entry(i, j).times(powers[(i + j) / 2] * powers[(i + j).div_ceil(2)]);
                    }
                }
                wiener::advance(simd, Const::<Q>, &mut half[j], &ones);
            }
        }
        let mut out = Self::zero();
        for i in 0..Q + 1 {
            let mut row = [T::constant(-0.0); LEVELS];
            for j in 0..Q + 1 {
                row[j] = half[j][i];
            }
            wiener::advance(simd, Const::<Q>, &mut row, &ones);
            for j in 0..Q + 1 {
                if j >= i {
                    out.0[i][j] = noise.times_plus(simd, wiener::noise(Q, i, j), row[j]);
                }
            }
        }
        out
    }

    /// Observes the first derivative, writing to `out`. Returns the gains and the innovation's precision.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn update<const Q: usize>(&self, simd: impl Simd, out: &mut Self) -> ([T; MAX_ORDER + 1], T) {
        let precision = T::constant(1.0) / self.0[1][1];
        let mut gains = [T::constant(1.0); MAX_ORDER + 1];
        for i in 0..Q + 1 {
            if i != 1 {
                gains[i] = self.entry(i, 1) * precision;
                for j in 0..Q + 1 {
                    if j >= i && j != 1 {
                        out.0[i][j] = (-gains[i]).product_plus(simd, self.entry(j, 1), self.0[i][j]).apart();
                    }
                }
            }
        }
        (gains, precision)
    }
}
