//! What smoothing needs of the plain filter: how the last node that was kept depends on the current state.
//!
//! This is the fixed-point smoother in covariance form. The node's independent sources ride along as further
//! states that never move, and nothing is factored until the next node.

use super::covariance::Covariance;
use super::{Advance, MAX_ORDER};
use crate::number::Real;
use crate::number::simd::Simd;
use crate::number::vector::{self, VECTOR, Vector};
use crate::probabilistic::gaussian::{Conditional, NEGLIGIBLE, Shape};
use crate::probabilistic::prior::wiener::{self, LEVELS};
use nalgebra::Const;

/// A pivot this far below its variance is rounding.
const LEAST_PIVOT: f64 = 1e-14;
const JOINT: usize = 2 * MAX_ORDER + 1;

pub struct FixedPoint<T> {
    /// For each source, its covariance with each derivative.
    cross: [[T; MAX_ORDER + 1]; MAX_ORDER],
    /// The lower triangle of the sources' covariance.
    own: [[T; MAX_ORDER]; MAX_ORDER],
    /// For each group of components, the mean of each source.
    shifts: Vec<Vector<T>>,
    /// Whether the current stretch has a node yet.
    pub open: bool,
    /// The last node's factor, and the sources of the node before it given its own.
    pub factor: Conditional<T>,
    pub back: Conditional<T>,
}

impl<T: Real> FixedPoint<T> {
    pub fn new(order: usize, d: usize) -> Self {
        let zero = T::constant(0.0);
        let shifts = vec![[zero; VECTOR]; order * d.div_ceil(VECTOR)];
        Self {
            cross: [[zero; MAX_ORDER + 1]; MAX_ORDER],
            own: [[zero; MAX_ORDER]; MAX_ORDER],
            shifts,
            open: false,
            factor: Conditional::default(),
            back: Conditional::default(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn follow<const Q: usize>(
        &mut self,
        simd: impl Simd,
        step: &Advance<T>,
        residuals: impl Iterator<Item = Vector<T>>,
    ) {
        let [mut observed, mut gains] = [[T::constant(0.0); MAX_ORDER]; 2];
        for source in 0..Q {
            let mut x = [T::constant(0.0); LEVELS];
            x[..Q + 1].copy_from_slice(&self.cross[source][..Q + 1]);
            wiener::advance(simd, Const::<Q>, &mut x, &step.powers);
            (observed[source], gains[source]) = (-x[1], x[1] * step.precision);
            for k in 0..Q + 1 {
                self.cross[source][k] = step.gains[k].product_plus(simd, observed[source], x[k]);
            }
            for other in 0..source + 1 {
                let entry = &mut self.own[source][other];
                *entry = gains[source].product_plus(simd, observed[other], *entry);
            }
        }
        for (shifts, residual) in self.shifts.chunks_exact_mut(Q).zip(residuals) {
            for source in 0..Q {
                shifts[source] =
                    vector::less_product(simd, [gains[source]; VECTOR], residual, shifts[source]);
            }
        }
    }

    /// Makes the current state the node. Returns whether there is one before it, for `back` to lead to.
    /// Its first derivative is certain if it was `OBSERVED`, and otherwise no step may follow.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn move_on<const Q: usize, const OBSERVED: bool>(
        &mut self,
        simd: impl Simd,
        covariance: &Covariance<T>,
        d: usize,
    ) -> bool {
        let (rank, level) = (Q + usize::from(!OBSERVED), |i: usize| i + usize::from(OBSERVED && i > 0));
        let mut joint = [[T::constant(0.0); JOINT]; JOINT];
        for i in 0..rank + Q {
            for j in 0..i + 1 {
                joint[i][j] = match (i.checked_sub(rank), j.checked_sub(rank)) {
                    (None, _) => covariance.entry(level(j), level(i)),
                    (Some(source), None) => self.cross[source][level(j)],
                    (Some(source), Some(other)) => self.own[source][other],
                };
            }
        }
        let weights = factorise(simd, &mut joint, rank + Q);

        let mut factor =
            self.factor.reshape(Shape { blocks: 1, rows: Q + 1, inputs: rank, ..Shape::default() });
        for i in 0..rank {
            factor.gain_mut(0, level(i))[..rank].copy_from_slice(&joint[i][..rank]);
        }
        factor.gain_mut(0, Q + 1)[..rank].copy_from_slice(&weights[..rank]);
        if self.open {
            let mut back =
                self.back.reshape(Shape { blocks: 1, rows: Q, columns: d, inputs: rank, sources: Q });
            for source in 0..Q {
                let shifts = self.shifts.chunks_exact(Q).map(|group| group[source]);
                back.padded_shift_mut(0, source).iter_mut().zip(shifts).for_each(|(to, from)| *to = from);
                back.gain_mut(0, source)[..rank].copy_from_slice(&joint[rank + source][..rank]);
                back.noise_mut(0, source)[..Q].copy_from_slice(&joint[rank + source][rank..][..Q]);
            }
            back.weights_mut(0)[..Q].copy_from_slice(&weights[rank..][..Q]);
        }

        self.shifts.fill([T::constant(0.0); VECTOR]);
        for source in 0..Q {
            self.cross[source][1] = T::constant(0.0);
            for i in 0..Q {
                self.cross[source][level(i)] = joint[i][source] * weights[source];
                self.own[source][i] = if i == source { weights[source] } else { T::constant(0.0) };
            }
        }
        std::mem::replace(&mut self.open, true)
    }
}

/// Overwrites the lower triangle of a covariance with the `L` of `L D L^T`, and returns `D`.
///
/// Where the noise has fallen steeply, rounding leaves the covariance indefinite. What no covariance could hold
/// is dropped, so that it cannot grow from node to node.
#[inline(always)]
fn factorise<T: Real>(simd: impl Simd, matrix: &mut [[T; JOINT]; JOINT], size: usize) -> [T; JOINT] {
    let (mut weights, mut variances) = ([T::constant(0.0); JOINT], [0.0; JOINT]);
    for i in 0..size {
        variances[i] = matrix[i][i].value();
    }
    // The optimiser does not unroll these by itself, and short loops cost more than their arithmetic.
    macro_rules! unrolled {
        ($($j:literal)*) => {$(
            if simd.is_wide() && !T::HAS_DERIVATIVES && $j < size {
                weights[$j] = eliminate(simd, matrix, size, $j, &variances);
            }
        )*};
    }
    unrolled!(0 1 2 3 4 5 6 7 8 9 10);
    if !simd.is_wide() || T::HAS_DERIVATIVES {
        for j in 0..size {
            weights[j] = eliminate(simd, matrix, size, j, &variances);
        }
    }
    weights
}

/// Takes pivot `j` out of the rows below it, and returns its weight.
#[cfg_attr(not(debug_assertions), inline(always))]
fn eliminate<T: Real>(
    simd: impl Simd,
    matrix: &mut [[T; JOINT]; JOINT],
    size: usize,
    j: usize,
    variances: &[f64; JOINT],
) -> T {
    let zero = T::constant(0.0);
    let (mut weight, mut inverse, mut column) = (zero, zero, [zero; JOINT]);
    if matrix[j][j].value() > (LEAST_PIVOT * variances[j]).max(NEGLIGIBLE) {
        (weight, inverse) = (matrix[j][j], T::constant(1.0) / matrix[j][j]);
    }
    matrix[j][j] = T::constant(1.0);
    for i in j + 1..size {
        let mut part = matrix[i][j] * inverse;
        column[i] = -matrix[i][j];
        if part.value() * matrix[i][j].value() > 2.0 * variances[i] {
            std::hint::cold_path();
            (part, column[i]) = (zero, zero);
        }
        matrix[i][j] = part;
        for k in j + 1..size {
            if k <= i {
                matrix[i][k] = part.product_plus(simd, column[k], matrix[i][k]);
            }
        }
    }
    weight
}
