//! Steps a black-box model from one sample to the next, with a method that is known only at run time.

use nalgebra::{DMatrix, DVector};

use super::error::require;
use super::spectrum::column;
use super::{Error, Integrator};

/// Changes below this fraction of the state may be a single-precision model's rounding.
pub(super) const MODEL_ROUNDING: f64 = 1e-6;

/// The map S from one sample to the next.
#[derive(Clone, Debug)]
pub(super) struct StepMap {
    integrator: Integrator,
    /// The stages to evaluate in turn, if the method is explicit.
    explicit_stages: Option<Vec<usize>>,
    substep: f64,
}

impl StepMap {
    pub fn new(integrator: Integrator, h: f64) -> Self {
        let explicit_stages = integrator.is_explicit().then(|| integrator.needed_stages());
        Self { explicit_stages, substep: h / integrator.substeps as f64, integrator }
    }

    /// The first `count` forward differences of the sequence `u, S(u), S(S(u)), ...`.
    pub fn differences(
        &self,
        model: &mut impl FnMut(&[f64], &mut [f64]),
        u: &[f64],
        count: usize,
    ) -> Result<Vec<DVector<f64>>, Error> {
        let mut state = DVector::from_column_slice(u);
        let mut differences = Vec::with_capacity(count);
        for _ in 0..count {
            // Summing the increments apart from the state keeps the digits that subtracting states would lose.
            let mut increment = DVector::zeros(u.len());
            for _ in 0..self.integrator.substeps {
                let slopes = self.slopes(model, &(&state + &increment))?;
                increment = self.combined(&increment, &self.integrator.b, &slopes);
            }
            state += &increment;
            require!(
                state.iter().all(|x| x.is_finite()),
                "the model is not finite within {count} samples of {u:?}"
            );
            differences.push(increment);
        }
        for order in 1..count {
            for index in (order..count).rev() {
                let (before, from) = differences.split_at_mut(index);
                from[0] -= &before[index - 1];
            }
        }
        Ok(differences)
    }

    /// The slopes of one step, a column for each stage.
    fn slopes(
        &self,
        model: &mut impl FnMut(&[f64], &mut [f64]),
        start: &DVector<f64>,
    ) -> Result<DMatrix<f64>, Error> {
        let a = &self.integrator.a;
        let mut slopes = DMatrix::zeros(start.len(), a.len());
        if let Some(stages) = &self.explicit_stages {
            for &stage in stages {
                model(
                    self.combined(start, &a[stage], &slopes).as_slice(),
                    slopes.column_mut(stage).as_mut_slice(),
                );
            }
            return Ok(slopes);
        }

        // Simplified Newton on all stages at once.
        let columns: Vec<_> =
            (0..start.len()).map(|index| column(model, start.as_slice(), index, start.amax())).collect();
        let jacobian = DMatrix::from_columns(&columns);
        let coupling = DMatrix::from_fn(a.len(), a.len(), |i, j| self.substep * a[i][j]).kronecker(&jacobian);
        let factors = (DMatrix::identity(slopes.len(), slopes.len()) - coupling).lu();
        let mut last = f64::INFINITY;
        for _ in 0..100 {
            let mut step = DVector::zeros(slopes.len());
            for (row, slope) in a.iter().zip(step.as_mut_slice().chunks_mut(start.len())) {
                model(self.combined(start, row, &slopes).as_slice(), slope);
            }
            step.iter_mut().zip(&slopes).for_each(|(new, old)| *new -= old);
            if !factors.solve_mut(&mut step) {
                break;
            }
            slopes.iter_mut().zip(&step).for_each(|(slope, step)| *slope += step);
            let (change, scale) = (step.norm(), slopes.norm() + start.norm() / self.substep);
            if change <= f64::EPSILON * scale || (change >= last && change <= MODEL_ROUNDING * scale) {
                return Ok(slopes);
            }
            last = change;
        }
        let (method, state) = (&self.integrator, start.as_slice());
        Err(Error::NoConvergence(format!("Newton's iteration found no step of {method} from {state:?}")))
    }

    fn combined(&self, base: &DVector<f64>, weights: &[f64], slopes: &DMatrix<f64>) -> DVector<f64> {
        let mut sum = base.clone();
        for (&weight, slope) in weights.iter().zip(slopes.column_iter()).filter(|term| *term.0 != 0.0) {
            sum.axpy(self.substep * weight, &slope, 1.0);
        }
        sum
    }
}
