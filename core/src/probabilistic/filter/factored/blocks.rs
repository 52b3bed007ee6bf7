//! Kernels on the blocks of a dense covariance without factors.

use crate::number::simd::Simd;
use crate::number::vector::{self, VECTOR, Vector};
use crate::probabilistic::prior::wiener::{self, LEVELS};
use nalgebra::Dyn;

/// The covariance of one component with a group of them, by the derivative of each.
type Block<const N: usize> = [[Vector<f64>; N]; N];

/// Writes the prediction, and its variances to `scales`. `head` is that of the step's record.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn predict<const N: usize>(
    simd: impl Simd,
    d: usize,
    head: &[Vector<f64>],
    from: &[Block<N>],
    to: &mut [Block<N>],
    scales: &mut [[Vector<f64>; N]],
) {
    const UNITS: [Vector<f64>; VECTOR] =
        [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];
    let (order, groups) = (Dyn(N - 1), scales.len());
    let powers = wiener::powers(order, head[0][0]);
    scales.fill([[0.0; VECTOR]; N]);
    for a in 0..d {
        for group in 0..groups {
            let (from, to) = (&from[a * groups + group], &mut to[a * groups + group]);
            let own = if group == a / VECTOR { UNITS[a % VECTOR] } else { [0.0; VECTOR] };
            let (noise, mut x) = (vector::mul(simd, own, head[1 + group]), [[[0.0; VECTOR]]; LEVELS]);
            for k in 0..N {
                x[..N].as_flattened_mut().copy_from_slice(&from[k]);
                wiener::advance(simd, order, &mut x, &powers);
                to[k].copy_from_slice(x[..N].as_flattened());
            }
            for l in 0..N {
                for k in 0..N {
                    x[k][0] = to[k][l];
                }
                wiener::advance(simd, order, &mut x, &powers);
                for k in 0..N {
                    let shape = const { noises::<N>() };
                    to[k][l] = vector::times_plus(simd, noise, shape[k][l], x[k][0]);
                }
                scales[group][l] = vector::product_plus(simd, own, to[l][l], scales[group][l]);
            }
        }
    }
}

const fn noises<const N: usize>() -> [[f64; N]; N] {
    let (mut all, mut i) = ([[0.0; N]; N], 0);
    while i < N * N {
        all[i / N][i % N] = wiener::noise(N - 1, i / N, i % N);
        i += 1;
    }
    all
}

/// Copies the upper triangle to the lower. No observation would damp a difference between the two.
#[inline(always)]
pub fn mirror<const N: usize>(d: usize, blocks: &mut [Block<N>]) {
    let groups = d.div_ceil(VECTOR);
    for b in 0..d {
        let (earlier, own) = blocks.split_at_mut(b * groups);
        for a in 0..b {
            let (from, to) = (&earlier[a * groups + b / VECTOR], &mut own[a / VECTOR]);
            for k in 0..N {
                for l in 0..N {
                    to[l][k][a % VECTOR] = from[k][l][b % VECTOR];
                }
            }
        }
        let block = &mut own[b / VECTOR];
        for k in 0..N {
            for l in 0..N {
                if l > k {
                    block[l][k][b % VECTOR] = block[k][l][b % VECTOR];
                }
            }
        }
    }
}
