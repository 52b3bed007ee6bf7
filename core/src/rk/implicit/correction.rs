//! The linear algebra of Newton's iteration: its factors, one correction, and the damping of error estimates.

use super::newton::Newton;
use crate::linear::Accuracy;
use crate::number::simd::{Portable, Simd};
use crate::number::slices::{add_scaled, in_blocks, rewrite};
use crate::number::{Linear, Real, Scalar};
use crate::problem::{Error, RightSide, State, System, dimension, times_matrix};
use crate::rk::explicit::StageKernel;
use crate::rk::formula::Formula;
use std::ops::Range;

/// An error estimate is itself only rough.
const OF_ESTIMATES: Accuracy = Accuracy { relative: 0.1, absolute: 0.02 };

impl<S: State> Newton<S> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn factor(&mut self, simd: impl Simd, method: &impl Formula, system: &mut System<S>, h: f64) {
        system.stats.factorisations += 1;
        self.factored_h = h;
        let Some(transform) = &method.plan().tableau.transform else {
            for (slot, entry) in method.plan().diagonal_entries().enumerate() {
                self.linear.factor::<false>(simd, system, slot, (h * entry, 0.0));
            }
            return;
        };
        for (slot, &lambda) in transform.real.iter().enumerate() {
            self.linear.factor::<false>(simd, system, slot, (h * lambda, 0.0));
        }
        for (pair, &(x, y)) in transform.complex.iter().enumerate() {
            self.linear.factor::<true>(simd, system, transform.real.len() + 2 * pair, (h * x, h * y));
        }
    }

    /// Leaves the correction of the slopes in `residual`, and returns its effect on the stages, in tolerances.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn correction<F: RightSide<S> + ?Sized, I: Simd>(
        &mut self,
        method: &impl Formula,
        step: &mut StageKernel<F, S, I>,
        stages: Range<usize>,
    ) -> Result<f64, Error> {
        let (plan, &mut StageKernel { simd, field, t, h, u, .. }) = (method.plan(), &mut *step);
        let StageKernel { system, k, argument, .. } = step;
        let (d, mass) = (dimension(u), system.task.options.mass.as_deref());
        let (residual, transformed) =
            (&mut self.residual[..plan.stages * d], &mut self.transformed[..plan.stages * d]);
        for stage in stages.clone() {
            stage_argument(simd, &plan.tableau.a[stage][..stages.end], h, u, k, argument);
            system.eval_with(
                field,
                system.stage_time(t, plan.tableau.c[stage], h),
                argument,
                &mut self.slope,
            )?;
            let (residual, field) = (&mut residual[stage * d..][..d], &self.slope.components()[..d]);
            if let Some(kept) = self.fields.get_mut(stage * d..(stage + 1) * d) {
                kept.copy_from_slice(field);
            }
            if let Some(mass) = mass {
                mass.times(false, k[stage].components(), residual);
                (0..d).for_each(|i| residual[i] = field[i] - residual[i]);
            } else {
                let slope = &k[stage].components()[..d];
                for i in 0..d {
                    residual[i] = field[i] - slope[i];
                }
            }
        }
        let (x, y) = plan.representative.1;
        let square = x * x + y * y;
        let accuracy = self.convergence.accuracy(h.abs() * square.sqrt());
        if let Some(transform) = &plan.tableau.transform {
            mix(simd, transform.t_inverse, residual, transformed, d);
            for slot in 0..transform.real.len() {
                self.linear.solve_within::<false>(
                    simd,
                    system,
                    (slot, accuracy),
                    &mut transformed[slot * d..],
                );
            }
            for pair in 0..transform.complex.len() {
                let slot = transform.real.len() + 2 * pair;
                self.linear.solve_within::<true>(
                    simd,
                    system,
                    (slot, accuracy),
                    &mut transformed[slot * d..],
                );
            }
            mix(simd, transform.t, transformed, residual, d);
        } else {
            self.linear.solve_within::<false>(
                simd,
                system,
                (plan.slot_of(stages.start), accuracy),
                &mut residual[stages.start * d..],
            );
        }
        let mut sum = 0.0;
        for stage in stages.clone() {
            sum += system.tolerance.mean_square(
                simd,
                &residual[stage * d..][..d],
                u.components(),
                argument.components(),
            );
        }
        Ok(h.abs() * (sum * (square / stages.len() as f64)).sqrt())
    }

    /// Multiplies `x` by `(M - h lambda J)^-1 M`, which keeps its slow components and shrinks its stiff ones.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn damp(
        &mut self,
        simd: impl Simd,
        method: &impl Formula,
        system: &mut System<S>,
        x: &mut [S::Scalar],
    ) {
        times_matrix(system.task.options.mass.as_deref(), x, &mut self.transformed[..x.len()]);
        self.solve_representative(simd, method, system, x);
    }

    /// Turns `rate`, the derivative by theta of a path on which the field is `field`, into the path's
    /// error: `lambda (M - h lambda J)^-1 (M rate - h field)`.
    pub fn defect_to_error(
        &mut self,
        method: &impl Formula,
        system: &mut System<S>,
        rate: &mut [S::Scalar],
        h: f64,
        field: &[S::Scalar],
    ) {
        let defect = &mut self.transformed[..rate.len()];
        times_matrix(system.task.options.mass.as_deref(), rate, defect);
        add_scaled(Portable, defect, -h, field);
        self.solve_representative(Portable, method, system, rate);
        rate.iter_mut().for_each(|x| *x = x.times(method.plan().representative.1.0));
    }

    /// Solves for the right side in `transformed`. For a complex eigenvalue it takes the real part that has
    /// the limits of a real one at both small and large h J.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn solve_representative(
        &mut self,
        simd: impl Simd,
        method: &impl Formula,
        system: &mut System<S>,
        out: &mut [S::Scalar],
    ) {
        let (d, (slot, (x, y))) = (out.len(), method.plan().representative);
        let work = &mut self.transformed[..2 * d];
        if y == 0.0 {
            self.linear.solve_within::<false>(simd, system, (slot, OF_ESTIMATES), work);
            return out.copy_from_slice(&work[..d]);
        }
        work[d..].fill(Scalar::constant(0.0));
        self.linear.solve_within::<true>(simd, system, (slot, OF_ESTIMATES), work);
        out.copy_from_slice(&work[..d]);
        add_scaled(simd, out, -y / x, &work[d..]);
    }
}

/// `out[i] = sum(matrix[i][j] x[j])`, where each is a row of `d`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn mix<T: Real>(simd: impl Simd, matrix: &[&[f64]], x: &[T], out: &mut [T], d: usize) {
    let s = matrix.len();
    let (x, out) = (&x[..s * d], &mut out[..s * d]);
    in_blocks(
        d,
        #[inline(always)]
        |first, count| {
            for row in 0..s {
                rewrite(
                    &mut out[row * d + first..][..count],
                    #[inline(always)]
                    |i, _| {
                        let mut sum = x[first..][..count][i].times(matrix[row][0]);
                        for j in 1..s {
                            sum = x[j * d + first..][..count][i].times_plus(simd, matrix[row][j], sum);
                        }
                        sum
                    },
                );
            }
        },
    );
}

#[inline(always)]
pub(super) fn stage_argument<S: State>(
    simd: impl Simd,
    row: &[f64],
    h: f64,
    u: &S,
    k: &[S],
    argument: &mut S,
) {
    in_blocks(
        dimension(u),
        #[inline(always)]
        |first, d| {
            let (argument, u) = (&mut argument.components_mut()[first..][..d], &u.components()[first..][..d]);
            argument.fill(Scalar::constant(-0.0));
            for (&weight, slope) in row.iter().zip(k) {
                if weight != 0.0 {
                    add_scaled(simd, argument, weight, &slope.components()[first..]);
                }
            }
            for i in 0..d {
                argument[i] = argument[i].times_plus(simd, h, u[i]);
            }
        },
    );
}
