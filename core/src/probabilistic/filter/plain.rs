//! EK0 on a Wiener prior with its one small covariance as a plain matrix. This is several times faster than
//! factors, and accurate up to `MAX_ORDER` because only one triangle is computed.

use crate::number::Real;
use crate::probabilistic::prior::wiener::{self, LEVELS};

pub const MAX_ORDER: usize = 5;

/// The upper triangle is used.
#[derive(Clone, Copy, Debug)]
pub struct Covariance<T>([[T; MAX_ORDER + 1]; MAX_ORDER + 1]);

impl<T: Real> Covariance<T> {
    pub fn zero() -> Self {
        Self([[T::constant(0.0); MAX_ORDER + 1]; MAX_ORDER + 1])
    }

    /// The variance of the solution.
    pub fn variance(&self) -> T {
        self.0[0][0]
    }

    /// Row and column 1 are taken to be zero, as an update leaves them.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn predict<const FMA: bool, const Q: usize>(&self, powers: &[f64; LEVELS], noise: T) -> Self {
        // Negative zero is what additions fold away.
        let mut half = [[T::constant(-0.0); LEVELS]; MAX_ORDER + 1];
        for j in 0..Q + 1 {
            if j != 1 {
                for i in 0..Q + 1 {
                    if i != 1 {
                        half[j][i] = self.0[i.min(j)][i.max(j)]
                            .times(powers[(i + j) / 2] * powers[(i + j).div_ceil(2)]);
                    }
                }
                wiener::advance::<Q, T>(&mut half[j], T::add);
            }
        }
        let mut out = Self::zero();
        for i in 0..Q + 1 {
            let mut row = [T::constant(-0.0); LEVELS];
            for j in 0..Q + 1 {
                row[j] = half[j][i];
            }
            wiener::advance::<Q, T>(&mut row, T::add);
            for j in 0..Q + 1 {
                if j >= i {
                    out.0[i][j] = noise.times_plus::<FMA>(wiener::noise(Q, i, j), row[j]);
                }
            }
        }
        out
    }

    /// Observes the first derivative, writing to `out`. Returns the gains and the innovation's precision.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn update<const FMA: bool, const Q: usize>(&self, out: &mut Self) -> ([T; MAX_ORDER + 1], T) {
        let precision = T::constant(1.0) / self.0[1][1];
        let mut gains = [T::constant(1.0); MAX_ORDER + 1];
        for i in 0..Q + 1 {
            if i != 1 {
                gains[i] = self.0[i.min(1)][i.max(1)] * precision;
                for j in 0..Q + 1 {
                    if j >= i && j != 1 {
                        out.0[i][j] =
                            (-gains[i]).product_plus::<FMA>(self.0[j.min(1)][j.max(1)], self.0[i][j]).apart();
                    }
                }
            }
        }
        (gains, precision)
    }

    #[inline(always)]
    pub fn copy_from<const Q: usize>(&mut self, other: &Self) {
        for i in 0..Q + 1 {
            for j in 0..Q + 1 {
                if j >= i && i != 1 && j != 1 {
                    self.0[i][j] = other.0[i][j].apart();
                }
            }
        }
    }
}
