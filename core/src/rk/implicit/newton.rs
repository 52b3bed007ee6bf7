//! Solves `M k[i] = f(t + c[i] h, u + h sum(a[i][j] k[j]))` for the slopes.
//!
//! A diagonally implicit method goes stage by stage. A fully implicit one solves for all stages at once, in
//! the eigenvectors of A. The tests for convergence follow Hairer and Wanner, volume II, IV.8.

use super::matrices::{LARGEST_ALWAYS_DENSE, Matrices, representative, slot_of, slots};
use super::predictor::Predictor;
use crate::number::simd::{Portable, Simd};
use crate::number::slices::{add_scaled, rewrite};
use crate::number::{Linear, Real, Scalar, Time};
use crate::problem::{
    Differentiator, Error, ErrorKind, Field, MOST_BYTES, State, System, TimeOf, copy, dimension, times_matrix,
};
use crate::rk::declared::Method;
use crate::rk::policy::estimate_order;
use crate::stepping::rough_power;
use nalgebra::DMatrix;
use std::ops::Range;

/// On a fixed grid there is no smaller step to fall back on.
const FIXED_ITERATIONS: usize = 60;

pub struct Newton<S: State> {
    differentiator: Differentiator<S>,
    jacobian: DMatrix<S::Scalar>,
    /// The time at which the Jacobian was taken, or NaN if a new one is due.
    jacobian_time: f64,
    matrices: Matrices,
    predictor: Predictor<S>,
    slope: S,
    /// The stages' residuals and then their corrections, and the same in eigenvectors. Room for two at least.
    residual: Vec<S::Scalar>,
    transformed: Vec<S::Scalar>,
    /// The slowest contraction in this step.
    slowest: f64,
    /// The error, in tolerances, at which to stop.
    goal: f64,
    /// The number of tolerances that the method's error estimate may reach.
    pub slack: f64,
    /// Whether the last correction was finite.
    pub finite: bool,
}

#[cold]
pub fn no_mass_matrix<M: Method>() -> Error {
    let name = M::TABLEAU.name;
    Error::unsupported(format!(
        "{name} cannot take a mass matrix; use a stiffly accurate implicit method such as Radau5"
    ))
}

/// `out[i] = sum(matrix[i][j] x[j])`, where each is a row of `d`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn mix<T: Real>(simd: impl Simd, matrix: &[&[f64]], x: &[T], out: &mut [T], d: usize) {
    let s = matrix.len();
    let (x, out) = (&x[..s * d], &mut out[..s * d]);
    for row in 0..s {
        rewrite(
            &mut out[row * d..][..d],
            #[inline(always)]
            |i, _| {
                let mut sum = x[i].times(matrix[row][0]);
                for j in 1..s {
                    sum = x[j * d..][..d][i].times_plus(simd, matrix[row][j], sum);
                }
                sum
            },
        );
    }
}

impl<S: State> Newton<S> {
    pub fn new<M: Method, F: Field<S>>(system: &System<F, S>) -> Result<Box<Self>, Error> {
        let (start, tableau) = (system.task.start, M::TABLEAU);
        let (d, zero) = (dimension(start), S::Scalar::constant(0.0));
        let diagonal = system.task.options.diagonal_newton && d > LARGEST_ALWAYS_DENSE;
        let columns = if diagonal { 1 } else { d };
        let bytes = d as f64 * columns as f64 * (8 * slots::<M>() + size_of::<S::Scalar>()) as f64;
        if bytes > MOST_BYTES {
            let message = format!(
                "{} needs {:.0} GB of matrices for {d} components, and the limit is {} GB; use an explicit method, or \
                 `Ek1::new().diagonal()`",
                tableau.name,
                bytes / 1e9,
                MOST_BYTES / 1e9
            );
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        if system.task.options.mass.is_some() {
            let regular = match &tableau.transform {
                Some(transform) => !transform.real.contains(&0.0),
                None => (1..M::STAGES).all(|i| tableau.a[i][i] != 0.0),
            };
            if !(M::STIFFLY_ACCURATE && regular) {
                return Err(no_mass_matrix::<M>());
            }
        }
        // The true local error lies below its estimate by this power of the tolerance, and so must Newton's.
        let spare_order =
            (M::ORDER + 1).saturating_sub(estimate_order::<M>()) as f64 / estimate_order::<M>() as f64;
        // An estimate that is several orders below the method overstates the error more, the tighter the
        // tolerance (compare Hairer and Wanner's RADAU5).
        let rtol = system.tolerance.rtol;
        let slack = if spare_order >= 0.5 && system.adaptive {
            (0.7 * rough_power(rtol, -0.14)).max(1.0)
        } else {
            1.0
        };
        Ok(Box::new(Self {
            slack,
            finite: true,
            differentiator: Differentiator::new(start),
            jacobian: DMatrix::from_element(d, columns, zero),
            jacobian_time: f64::NAN,
            matrices: Matrices::new::<M>(d, diagonal),
            predictor: Predictor::new::<M>(d, if system.adaptive { rtol } else { 0.0 }),
            slope: crate::problem::zeros_like(start),
            residual: vec![zero; M::STAGES.max(2) * d],
            transformed: vec![zero; M::STAGES.max(2) * d],
            slowest: 0.0,
            goal: slack * rough_power(slack * rtol, spare_order.min(1.0)).min(0.02),
        }))
    }

    pub fn forget(&mut self) {
        self.jacobian_time = f64::NAN;
        self.predictor.forget();
    }

    /// Finds the slopes of all stages. The last of `k` is the slope at the start of the step. Returns false
    /// if a smaller step is needed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn solve<M: Method, F: Field<S>>(
        &mut self,
        simd: impl Simd,
        system: &mut System<F, S>,
        (t, h): (f64, f64),
        u: &S,
        k: &mut [S],
        argument: &mut S,
    ) -> Result<bool, Error> {
        loop {
            if self.jacobian_time.is_nan() {
                self.differentiate(system, (t, h), u)?;
            }
            self.slowest = 0.0;
            if self.all_stages::<M, F>(simd, system, (t, h), u, k, argument)? {
                // The larger the system, the more iterations a factorisation is worth.
                if self.slowest > (1e-3 * dimension(u) as f64).min(0.1) {
                    self.jacobian_time = f64::NAN;
                }
                return Ok(true);
            }
            if self.jacobian_time != t {
                self.jacobian_time = f64::NAN;
            }
            if system.adaptive {
                return Ok(false);
            }
            if !self.predictor.forget() && self.jacobian_time == t {
                if !self.finite {
                    return Ok(false);
                }
                let message = format!(
                    "Newton's iteration does not converge on a fixed step of {h:.3e}; try a smaller step or adaptive steps"
                );
                return Err(Error::new(ErrorKind::NotConverged, message));
            }
        }
    }

    #[inline(never)]
    fn differentiate<F: Field<S>>(
        &mut self,
        system: &mut System<F, S>,
        (t, h): (f64, f64),
        u: &S,
    ) -> Result<(), Error> {
        (self.jacobian_time, self.matrices.h) = (t, f64::NAN);
        if self.matrices.is_diagonal(dimension(u)) {
            let mut diagonal = u.clone();
            self.differentiator.diagonal(system, t, h, u, &mut diagonal)?;
            self.jacobian.copy_from_slice(diagonal.components());
            return Ok(());
        }
        self.differentiator.jacobian(system, t, h, u, &mut self.jacobian)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn all_stages<M: Method, F: Field<S>>(
        &mut self,
        simd: impl Simd,
        system: &mut System<F, S>,
        (t, h): (f64, f64),
        u: &S,
        k: &mut [S],
        argument: &mut S,
    ) -> Result<bool, Error> {
        if const { M::TABLEAU.transform.is_some() } {
            self.predictor.predict::<M>(simd, (t, h), k);
            let converged = self.iterate::<M, F>(simd, system, (t, h), u, k, argument, 0..M::STAGES)?;
            if converged {
                self.predictor.remember::<M>((t, h), k);
            }
            return Ok(converged);
        }
        for stage in 0..M::STAGES {
            let (row, before) = (M::TABLEAU.a[stage], if stage == 0 { k.len() - 1 } else { stage - 1 });
            let [slope, before] = k.get_disjoint_mut([stage, before]).expect("they are distinct stages");
            copy(slope, before);
            if row[stage] == 0.0 && stage > 0 {
                stage_argument(simd, row, h, u, k, argument);
                system.eval_at(system.stage_time(t, M::TABLEAU.c[stage], h), argument, &mut k[stage])?;
            } else if row[stage] != 0.0 {
                if !system.adaptive {
                    // A fixed step can be far longer than a transient, so its slope is no guide: start at `u`.
                    k[stage].components_mut().fill(Scalar::constant(0.0));
                    let (earlier, slope) = k.split_at_mut(stage);
                    for (weight, earlier) in row.iter().zip(earlier) {
                        add_scaled(
                            simd,
                            slope[0].components_mut(),
                            -weight / row[stage],
                            earlier.components(),
                        );
                    }
                }
                if !self.iterate::<M, F>(simd, system, (t, h), u, k, argument, stage..stage + 1)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn iterate<M: Method, F: Field<S>>(
        &mut self,
        simd: impl Simd,
        system: &mut System<F, S>,
        (t, h): (f64, f64),
        u: &S,
        k: &mut [S],
        argument: &mut S,
        stages: Range<usize>,
    ) -> Result<bool, Error> {
        let (d, adaptive) = (dimension(u), system.adaptive);
        let most = if adaptive { 6 + stages.len() } else { FIXED_ITERATIONS };
        let mut previous = f64::NAN;
        // The error that an iteration leaves, over its correction. The last step's is no guide, since this one may
        // be several times as long.
        let mut leftover = 1.0;
        let mut rounding = 0.0;
        for iteration in 0..most {
            // Times round, so a step that is held still varies a little.
            if !((h - self.matrices.h).abs() <= 1e-6 * h.abs()) {
                system.stats.factorisations += 1;
                self.matrices.factor::<M, _>(
                    simd,
                    self.jacobian.as_slice(),
                    system.task.options.mass.as_ref(),
                    h,
                    d,
                );
            }
            let size = self.correction::<M, F>(simd, system, (t, h), u, k, argument, stages.clone())?;
            if iteration == 0 || !adaptive {
                let at = argument.components();
                rounding =
                    TimeOf::<S>::EPSILON * system.tolerance.mean_square(simd, at, u.components(), at).sqrt();
            }
            let contraction = size / previous;
            let noise = size
                <= if contraction > 0.3 { (1e3 * rounding).min(1e-2).max(10.0 * rounding) } else { rounding };
            self.finite = size.is_finite();
            if !self.finite {
                return Ok(false);
            } else if !noise && !contraction.is_nan() {
                self.slowest = self.slowest.max(contraction);
                leftover = contraction / (1.0 - contraction);
                if !adaptive && contraction > 0.3 {
                    if size <= 1e-3 {
                        // Rounding in the field, far below the tolerance.
                        return Ok(true);
                    }
                    // Drop this correction and take a full Newton step in its place.
                    self.differentiate(system, (t + M::TABLEAU.c[stages.end - 1] * h, h), argument)?;
                    (self.jacobian_time, previous, leftover) = (t, f64::NAN, 1.0);
                    continue;
                }
                let hopeless = (iteration + 1..most).fold(leftover * size, |left, _| left * contraction)
                    > self.goal.max(rounding);
                if adaptive && (contraction >= 0.99 || hopeless) {
                    return Ok(false);
                }
            }
            for stage in stages.clone() {
                add_scaled(simd, k[stage].components_mut(), 1.0, &self.residual[stage * d..][..d]);
            }
            // A slow mode can hide behind a fast one, so the correction itself must be small too. The
            // long steps of many stages, over which the Jacobian changes, have slower ones.
            let settled = size <= if stages.len() > 3 { 0.05 } else { 0.25 } * self.slack
                && leftover * size <= if adaptive { self.goal.max(rounding) } else { rounding };
            if noise || settled {
                return Ok(true);
            }
            previous = size;
        }
        Ok(false)
    }

    /// Leaves the correction of the slopes in `residual`, and returns its effect on the stages, in tolerances.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn correction<M: Method, F: Field<S>>(
        &mut self,
        simd: impl Simd,
        system: &mut System<F, S>,
        (t, h): (f64, f64),
        u: &S,
        k: &[S],
        argument: &mut S,
        stages: Range<usize>,
    ) -> Result<f64, Error> {
        let (d, mass) = (dimension(u), system.task.options.mass.as_ref());
        let (residual, transformed) =
            (&mut self.residual[..M::STAGES * d], &mut self.transformed[..M::STAGES * d]);
        for stage in stages.clone() {
            stage_argument(simd, &M::TABLEAU.a[stage][..stages.end], h, u, k, argument);
            system.eval_at(system.stage_time(t, M::TABLEAU.c[stage], h), argument, &mut self.slope)?;
            let (residual, field) = (&mut residual[stage * d..][..d], &self.slope.components()[..d]);
            times_matrix(mass, k[stage].components(), residual);
            for i in 0..d {
                residual[i] = field[i] - residual[i];
            }
        }
        if let Some(transform) = &M::TABLEAU.transform {
            mix(simd, transform.t_inverse, residual, transformed, d);
            for slot in 0..transform.real.len() {
                self.matrices.solve::<false, _>(simd, slot, &mut transformed[slot * d..], d);
            }
            for pair in 0..transform.complex.len() {
                let slot = transform.real.len() + 2 * pair;
                self.matrices.solve::<true, _>(simd, slot, &mut transformed[slot * d..], d);
            }
            mix(simd, transform.t, transformed, residual, d);
        } else {
            self.matrices.solve::<false, _>(
                simd,
                slot_of::<M>(stages.start),
                &mut residual[stages.start * d..],
                d,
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
        let (x, y) = const { representative::<M>().1 };
        Ok(h.abs() * (sum * ((x * x + y * y) / stages.len() as f64)).sqrt())
    }

    /// Multiplies `x` by `(M - h lambda J)^-1 M`, which keeps its slow components and shrinks its stiff ones.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn damp<M: Method, F: Field<S>>(
        &mut self,
        simd: impl Simd,
        system: &System<F, S>,
        x: &mut [S::Scalar],
    ) {
        times_matrix(system.task.options.mass.as_ref(), x, &mut self.transformed[..x.len()]);
        self.solve_representative::<M>(simd, x);
    }

    /// Turns `rate`, the derivative by theta of a path on which the field is `field`, into the path's
    /// error: `lambda (M - h lambda J)^-1 (M rate - h field)`.
    pub fn defect_to_error<M: Method, F: Field<S>>(
        &mut self,
        system: &System<F, S>,
        rate: &mut [S::Scalar],
        h: f64,
        field: &[S::Scalar],
    ) {
        let defect = &mut self.transformed[..rate.len()];
        times_matrix(system.task.options.mass.as_ref(), rate, defect);
        add_scaled(Portable, defect, -h, field);
        self.solve_representative::<M>(Portable, rate);
        rate.iter_mut().for_each(|x| *x = x.times(const { representative::<M>().1.0 }));
    }

    /// Solves for the right side in `transformed`. For a complex eigenvalue it takes the real part that has
    /// the limits of a real one at both small and large h J.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn solve_representative<M: Method>(&mut self, simd: impl Simd, out: &mut [S::Scalar]) {
        let (d, (slot, (x, y))) = (out.len(), const { representative::<M>() });
        let work = &mut self.transformed[..2 * d];
        if const { representative::<M>().1.1 == 0.0 } {
            self.matrices.solve::<false, _>(simd, slot, work, d);
            return out.copy_from_slice(&work[..d]);
        }
        work[d..].fill(Scalar::constant(0.0));
        self.matrices.solve::<true, _>(simd, slot, work, d);
        out.copy_from_slice(&work[..d]);
        add_scaled(simd, out, -y / x, &work[d..]);
    }
}

#[inline(always)]
fn stage_argument<S: State>(simd: impl Simd, row: &[f64], h: f64, u: &S, k: &[S], argument: &mut S) {
    let d = dimension(u);
    let (argument, u) = (&mut argument.components_mut()[..d], &u.components()[..d]);
    argument.fill(Scalar::constant(-0.0));
    for (&weight, slope) in row.iter().zip(k) {
        if weight != 0.0 {
            add_scaled(simd, argument, weight, slope.components());
        }
    }
    for i in 0..d {
        argument[i] = argument[i].times_plus(simd, h, u[i]);
    }
}
