//! The one small covariance that all components share.

use super::MAX_ORDER;
use crate::graph::Symbol;
use crate::number::simd::Simd;
use crate::number::{Linear, Real, Scalar};
use crate::probabilistic::prior::wiener::{self, LEVELS};
use nalgebra::Const;

/// The upper triangle is used.
#[derive(Clone, Copy, Debug)]
pub struct Covariance<T>([[T; MAX_ORDER + 1]; MAX_ORDER + 1]);

/// A number, or a symbol for one in each lane of a batch.
pub trait Entry: Linear {
    fn less_product(self, simd: impl Simd, x: Self, y: Self) -> Self;
}

impl<T: Real> Entry for T {
    #[inline(always)]
    fn less_product(self, simd: impl Simd, x: Self, y: Self) -> Self {
        (-x).product_plus(simd, y, self).apart()
    }
}

impl Entry for Symbol {
    fn less_product(self, simd: impl Simd, x: Self, y: Self) -> Self {
        (-x).times_plus(simd, y, self)
    }
}

impl<T: Entry> Covariance<T> {
    pub fn zero() -> Self {
        Self([[T::constant(0.0); MAX_ORDER + 1]; MAX_ORDER + 1])
    }

    #[inline(always)]
    pub fn entry(&self, i: usize, j: usize) -> T {
        self.0[i.min(j)][i.max(j)]
    }

    /// Those that an update does not leave zero.
    pub fn entries<const Q: usize>(&mut self) -> impl Iterator<Item = &mut T> {
        let rows = self.0.iter_mut().enumerate().filter(|&(i, _)| i != 1);
        rows.flat_map(|(i, row)| {
            (0..=Q).zip(row).filter(move |&(j, _)| j >= i && j != 1).map(|(_, entry)| entry)
        })
    }

    /// The least noise that outweighs the rounding `epsilon` of the next update. Less, as after a pulse, would leave gains of any size.
    #[inline(always)]
    pub fn least_noise<const Q: usize>(&self, powers: &[T::Step; LEVELS], epsilon: f64) -> T {
        let share = T::Step::constant(epsilon.powf(2.0 / 3.0) / wiener::noise(Q, Q, Q));
        self.0[Q][Q].times(share * powers[Q] * powers[Q])
    }

    /// Row and column 1 are taken to be zero, as an update leaves them.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn predict<const Q: usize>(&self, simd: impl Simd, powers: &[T::Step; LEVELS], noise: T) -> Self {
        // Negative zero and a power of one are what the optimiser folds away.
        let (mut half, ones) =
            ([[T::constant(-0.0); LEVELS]; MAX_ORDER + 1], [T::Step::constant(1.0); LEVELS]);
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
                    out.0[i][j] = noise.times_plus(simd, T::Step::constant(wiener::noise(Q, i, j)), row[j]);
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
                        out.0[i][j] = self.0[i][j].less_product(simd, gains[i], self.entry(j, 1));
                    }
                }
            }
        }
        (gains, precision)
    }
}
