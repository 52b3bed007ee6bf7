//! The layout of a step's observations and gains, for the covariance as a plain matrix.

use super::linearise::Observation;
use crate::number::Real;
use crate::number::simd::Simd;
use crate::number::vector::{self, VECTOR, Vector};
use crate::probabilistic::layout::Layout;

/// The sizes of a step's record, in vectors. It holds the step's ratio, each component's noise, and then the observations, to be
/// taken in turn. Each has its gain and its row over two derivatives. A gain or a row is stored
/// by group of components and then by derivative.
#[derive(Clone, Copy)]
pub struct Record {
    pub d: usize,
    pub levels: usize,
}

impl Record {
    #[inline(always)]
    pub fn groups(self) -> usize {
        self.d.div_ceil(VECTOR)
    }

    #[inline(always)]
    pub fn head(self) -> usize {
        1 + self.groups()
    }

    #[inline(always)]
    pub fn gain(self) -> usize {
        self.levels * self.groups()
    }

    #[inline(always)]
    pub fn observation(self) -> usize {
        self.gain() + 2 * self.groups()
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.head() + self.d * self.observation()
    }

    /// Writes the ratio, the noises and the rows.
    #[inline(always)]
    pub fn pose<T: Real>(
        self,
        (ratio, noises): (f64, &[T]),
        (layout, observation): (&Layout, &Observation<T>),
        record: &mut [Vector<f64>],
    ) {
        let (head, observations) = record.split_at_mut(self.head());
        head[0][0] = ratio;
        head[1..].as_flattened_mut().iter_mut().zip(noises).for_each(|(to, &noise)| *to = noise.value());
        for j in 0..self.d {
            let row = &mut observations[j * self.observation() + self.gain()..][..2 * self.groups()];
            for (i, &entry) in observation.coupling(layout, 0, j).iter().enumerate() {
                row[2 * (i / VECTOR)][i % VECTOR] = -entry.value();
                row[2 * (i / VECTOR) + 1][i % VECTOR] = f64::from(i == j);
            }
        }
    }
}

/// The inner product, in each lane. Each side comes with its number of derivatives, of which `x` has no more than `y`.
#[inline(always)]
pub fn inner(
    simd: impl Simd,
    groups: usize,
    (x, few): (&[Vector<f64>], usize),
    (y, many): (&[Vector<f64>], usize),
) -> Vector<f64> {
    let mut sums = [[0.0; VECTOR]; 2];
    for group in 0..groups {
        let (x, y) = (&x[group * few..][..few], &y[group * many..][..few]);
        for k in 0..few {
            sums[k % 2] = vector::product_plus(simd, x[k], y[k], sums[k % 2]);
        }
    }
    vector::total(simd, vector::add(simd, sums[0], sums[1]))
}

/// `y -= amount x`, likewise.
#[inline(always)]
pub fn take(
    simd: impl Simd,
    groups: usize,
    amount: Vector<f64>,
    (x, few): (&[Vector<f64>], usize),
    (y, many): (&mut [Vector<f64>], usize),
) {
    for group in 0..groups {
        let (x, y) = (&x[group * few..][..few], &mut y[group * many..][..few]);
        for k in 0..few {
            y[k] = vector::less_product(simd, amount, x[k], y[k]);
        }
    }
}
