//! Takes the integrator's bias out of a trained model.
//!
//! Training makes the learned step map S agree with the true flow over `h`, so the true field is the logarithm
//! of S (Zhu et al., ICML 2022): the slope at 0 of the curve through `u, S(u), S(S(u)), ...`.

use std::f64::consts::{PI, TAU};

use nalgebra::{DMatrix, DVector};

use super::error::{check_interval, require};
use super::spectrum::jacobian;
use super::{C64, Error, Integrator};

const DEFAULT_ITERATES: usize = 8;
/// Each difference doubles the rounding, so that nothing is left of f64 soon after this many.
const MOST_ITERATES: usize = 30;
/// Changes below this fraction of the state may be a single-precision model's rounding.
const MODEL_ROUNDING: f64 = 1e-6;

impl Integrator {
    /// The true eigenvalue behind the eigenvalue `alpha` of a model that was trained on data sampled every `h`.
    ///
    /// This is `log(R(h alpha / n)^n) / h`. Of all the eigenvalues with the same samples it gives the slowest,
    /// with `|Im lambda| <= pi / h`, whichever root training found.
    ///
    /// # Errors
    /// If `h` is not positive, `alpha` is not finite, or R has a zero or a pole there.
    pub fn recover(&self, alpha: C64, h: f64) -> Result<C64, Error> {
        check_interval(h)?;
        require!(alpha.is_finite(), "the learned eigenvalue must be finite, but it is {alpha}");
        let n = self.substeps as f64;
        let w = alpha * h;
        // Near 0 the series keeps the digits that the logarithm of a number close to 1 would lose.
        let z = self
            .equation
            .small_excess(w / n)
            .map_or_else(|| self.equation.log_gain(w / n) * n, |x| w + w * x);
        require!(
            z.is_finite(),
            "a step of {self} multiplies by zero or infinity at alpha = {alpha}, h = {h}"
        );
        let turns = if z.im.abs() > PI { (z.im / TAU).round() } else { 0.0 };
        Ok(C64::new(z.re, z.im - turns * TAU) / h)
    }

    /// The true field behind the autonomous `model(u, du)`, which was trained on data sampled every `h`.
    ///
    /// The model is a black box: no derivative of it is needed. It is evaluated along the next few samples from
    /// each state, so it should have been trained there too.
    ///
    /// ```
    /// use kutta::learnability::Integrator;
    /// use kutta::methods::Euler;
    ///
    /// // What training through Euler's method makes of u' = -u.
    /// let h = 0.1_f64;
    /// let learned = |u: &[f64], du: &mut [f64]| du[0] = u[0] * (-h).exp_m1() / h;
    /// let mut field = Integrator::of::<Euler>().correct(learned, h)?;
    /// let mut slope = [0.0];
    /// let remaining = field.evaluate(&[1.0], &mut slope)?;
    /// assert!((slope[0] + 1.0).abs() < 1e-7 && remaining < 1e-7);
    /// # Ok::<(), kutta::learnability::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `h` is not positive.
    pub fn correct<F: FnMut(&[f64], &mut [f64])>(
        &self,
        model: F,
        h: f64,
    ) -> Result<CorrectedField<F>, Error> {
        check_interval(h)?;
        let (stages, explicit) = (self.needed_stages(), self.is_explicit());
        let integrator = self.clone();
        Ok(CorrectedField {
            integrator,
            stages,
            explicit,
            model,
            h,
            iterates: DEFAULT_ITERATES,
            residual: 0.0,
        })
    }
}

/// A learned field without the bias of the integrator that it was trained through.
#[derive(Clone, Debug)]
pub struct CorrectedField<F> {
    integrator: Integrator,
    stages: Vec<usize>,
    explicit: bool,
    model: F,
    h: f64,
    iterates: usize,
    residual: f64,
}

impl<F: FnMut(&[f64], &mut [f64])> CorrectedField<F> {
    /// Limits the samples that an evaluation looks ahead. The default is 8.
    ///
    /// # Errors
    /// Unless `iterates` is between 2 and 30.
    pub fn with_iterates(self, iterates: usize) -> Result<Self, Error> {
        require!(
            (2..=MOST_ITERATES).contains(&iterates),
            "the number of iterates must be between 2 and {MOST_ITERATES}, but it is {iterates}"
        );
        Ok(Self { iterates, ..self })
    }

    /// Counts the model's own misfit in the estimate of the remaining error. `residual` is the root mean square,
    /// over the training data, of the Euclidean distance between a predicted sample and the true one.
    ///
    /// # Errors
    /// If `residual` is negative or not finite.
    pub fn with_training_residual(self, residual: f64) -> Result<Self, Error> {
        require!(
            residual >= 0.0 && residual.is_finite(),
            "the training residual must be a distance, not {residual}"
        );
        Ok(Self { residual, ..self })
    }

    /// Writes the corrected field at `u` into `du`, and returns an estimate of its Euclidean error.
    ///
    /// # Errors
    /// If the lengths differ, the model gives a value that is not finite, or the samples are too far apart to
    /// reveal the field.
    pub fn evaluate(&mut self, u: &[f64], du: &mut [f64]) -> Result<f64, Error> {
        require!(u.len() == du.len(), "the state has {} components, but the slope has {}", u.len(), du.len());
        let mut state = DVector::from_column_slice(u);
        let rounding = MODEL_ROUNDING * state.norm();
        let mut differences = Vec::with_capacity(self.iterates);
        for _ in 0..self.iterates {
            let increment = self.increment(&state)?;
            state += &increment;
            differences.push(increment);
        }
        for order in 1..self.iterates {
            for index in (order..self.iterates).rev() {
                let (before, from) = differences.split_at_mut(index);
                from[0] -= &before[index - 1];
            }
        }

        let (sum, tail) = logarithm(&differences);
        if tail > 0.25 * sum.norm() + rounding {
            return Err(Error::NoConvergence(format!(
                "the state changes too much in h = {} for its samples to reveal the field; sample more often, or \
                 recover the model's eigenvalues one by one",
                self.h
            )));
        }
        du.copy_from_slice((sum / self.h).as_slice());
        Ok((tail + self.residual) / self.h)
    }

    /// `S(u) - u`.
    fn increment(&mut self, u: &DVector<f64>) -> Result<DVector<f64>, Error> {
        let h = self.h / self.integrator.substeps as f64;
        let mut total = DVector::zeros(u.len());
        for _ in 0..self.integrator.substeps {
            let start = u + &total;
            let mut slopes = DMatrix::zeros(u.len(), self.integrator.b.len());
            if self.explicit {
                for index in 0..self.stages.len() {
                    let stage = self.stages[index];
                    let at = combined(&start, h, &self.integrator.a[stage], &slopes);
                    (self.model)(at.as_slice(), slopes.column_mut(stage).as_mut_slice());
                }
            } else {
                self.solve_stages(&start, h, &mut slopes)?;
            }
            total = combined(&total, h, &self.integrator.b, &slopes);
            require!(
                total.iter().all(|x| x.is_finite()),
                "the model is not finite within a sample of {:?}",
                u.as_slice()
            );
        }
        Ok(total)
    }

    /// Simplified Newton on all stages at once.
    fn solve_stages(&mut self, start: &DVector<f64>, h: f64, slopes: &mut DMatrix<f64>) -> Result<(), Error> {
        let (a, size) = (&self.integrator.a, slopes.len());
        let scales = vec![start.amax(); start.len()];
        let jacobian = jacobian(&mut self.model, start.as_slice(), &scales);
        let coupling = DMatrix::from_fn(a.len(), a.len(), |i, j| h * a[i][j]).kronecker(&jacobian);
        let factors = (DMatrix::identity(size, size) - coupling).lu();
        let mut last = f64::INFINITY;
        for _ in 0..100 {
            let mut step = DVector::zeros(size);
            for (row, slope) in a.iter().zip(step.as_mut_slice().chunks_mut(start.len().max(1))) {
                (self.model)(combined(start, h, row, slopes).as_slice(), slope);
            }
            step.iter_mut().zip(slopes.iter()).for_each(|(new, old)| *new -= old);
            if !factors.solve_mut(&mut step) {
                break;
            }
            slopes.iter_mut().zip(&step).for_each(|(slope, step)| *slope += step);
            let (change, scale) = (step.norm(), slopes.norm() + start.norm() / h);
            if change <= f64::EPSILON * scale || (change >= last && change <= MODEL_ROUNDING * scale) {
                return Ok(());
            }
            last = change;
        }
        Err(Error::NoConvergence(format!(
            "the stages of {} have no solution near {:?}",
            self.integrator,
            start.as_slice()
        )))
    }
}

fn combined(base: &DVector<f64>, h: f64, weights: &[f64], slopes: &DMatrix<f64>) -> DVector<f64> {
    let mut sum = base.clone();
    weights.iter().zip(slopes.column_iter()).for_each(|(weight, slope)| sum.axpy(h * weight, &slope, 1.0));
    sum
}

/// `D - D^2 / 2 + D^3 / 3 - ...` from the forward differences `D^k u`, cut off where the estimated tail is least,
/// and that estimate.
fn logarithm(differences: &[DVector<f64>]) -> (DVector<f64>, f64) {
    let mut sum = differences[0].clone();
    let mut best = (sum.clone(), f64::INFINITY);
    for (index, pair) in differences.windows(2).enumerate() {
        let power = (index + 2) as f64;
        // In a decay all terms have one sign, and the tail is about the next term over |1 + D|.
        let pile_up = (pair[0].norm() / (&pair[0] + &pair[1]).norm()).max(1.0);
        // One difference can be small by chance, so the following one counts too.
        let following = differences.get(index + 2).map_or(0.0, DVector::norm);
        let tail = pile_up * pair[1].norm().max(following) / power;
        sum.axpy(if index % 2 == 0 { -1.0 } else { 1.0 } / power, &pair[1], 1.0);
        if tail < best.1 {
            best = (sum.clone(), tail);
        }
    }
    best
}
