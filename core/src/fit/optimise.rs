//! The optimisers, which are basin's, on unknowns that are scaled to about 1.

use crate::problem::Error;
use basin::{BoxBounds, ConstraintDescription, ConstraintSet, DenseMatrix, Executor, FirstOrderState};
use nalgebra::{DMatrix, DVector};
use std::cell::RefCell;
use std::convert::Infallible;
use std::ops::RangeInclusive;
use std::rc::Rc;

/// A first step changes the unknowns by about this share of their scales.
const FIRST_STEP: f64 = 0.1;
/// A bound that is more scales than this from zero is as good as none.
const FARTHEST: f64 = 1e8;
const ITERATIONS: u64 = 200;

/// Residuals and their Jacobian.
pub type Residuals<'f> = dyn Fn(&[f64]) -> Result<(DVector<f64>, DMatrix<f64>), Error> + 'f;
/// A cost and its gradient.
pub type Cost<'f> = dyn Fn(&[f64]) -> Result<(f64, DVector<f64>), Error> + 'f;

/// Where the unknowns may lie, and how large they are.
pub struct Space {
    lower: Vec<f64>,
    upper: Vec<f64>,
    scales: Vec<f64>,
}

impl Space {
    pub fn new(guess: &[f64], bounds: &[RangeInclusive<f64>]) -> Result<Self, Error> {
        if let Some(i) = (0..guess.len()).find(|&i| !bounds[i].contains(&guess[i])) {
            let (guess, bounds) = (guess[i], &bounds[i]);
            return Err(Error::invalid(format!(
                "the guess for unknown {i} is {guess:?}, which is not in {bounds:?}"
            )));
        }
        let (lower, upper): (Vec<f64>, Vec<f64>) =
            bounds.iter().map(|range| range.clone().into_inner()).unzip();
        let range = |i: usize| Some(upper[i] - lower[i]).filter(|range| *range < FARTHEST).unwrap_or(0.0);
        let scale = |i: usize| [guess[i].abs(), range(i)].into_iter().find(|scale| scale.is_normal());
        let scales: Vec<f64> = (0..guess.len()).map(|i| scale(i).unwrap_or(1.0)).collect();
        let space = Self { lower, upper, scales };
        if space.free().next().is_none() {
            return Err(Error::invalid("there are no unknowns to fit"));
        }
        Ok(space)
    }

    /// A guess of zero says nothing of an unknown's size. That is then the change which would move the residuals
    /// by as much as they are large, or as the noise.
    pub fn scale_zeros(&mut self, guess: &[f64], (residuals, jacobian): &(DVector<f64>, DMatrix<f64>)) {
        let size = residuals.norm().max((residuals.len() as f64).sqrt());
        for i in (0..guess.len()).filter(|&i| !guess[i].is_normal()) {
            let scale = size / jacobian.column(i).norm();
            if scale.is_normal() {
                self.scales[i] = scale.min(self.upper[i] - self.lower[i]).max(f64::MIN_POSITIVE);
            }
        }
    }

    /// The unknowns that their bounds do not fix.
    pub fn free(&self) -> impl Iterator<Item = usize> {
        (0..self.scales.len()).filter(|&i| self.lower[i] < self.upper[i])
    }

    /// Follows the size of `x`, but not all the way to zero.
    pub fn rescale(&mut self, x: &[f64]) {
        self.scales.iter_mut().zip(x).for_each(|(scale, x)| *scale = x.abs().max(0.1 * *scale));
    }

    /// The size of unknown `i` at `x`.
    pub fn size(&self, x: &[f64], i: usize) -> f64 {
        self.scales[i].max(x[i].abs())
    }

    /// How far unknown `i` can move from `x` in the sign of `direction`.
    pub fn room(&self, x: &[f64], i: usize, direction: f64) -> f64 {
        if direction < 0.0 { x[i] - self.lower[i] } else { self.upper[i] - x[i] }
    }

    pub fn clamped(&self, x: impl Iterator<Item = f64>) -> Vec<f64> {
        x.enumerate().map(|(i, x)| x.clamp(self.lower[i], self.upper[i])).collect()
    }

    fn scaled(&self, x: &[f64]) -> Vec<f64> {
        x.iter().zip(&self.scales).map(|(x, scale)| x / scale).collect()
    }

    fn unscaled(&self, z: &[f64]) -> Vec<f64> {
        self.clamped(z.iter().zip(&self.scales).map(|(z, scale)| z * scale))
    }

    /// The best point that the trust-region reflective method finds from `start`.
    pub fn least_squares(&self, start: &[f64], residuals: &Residuals<'_>) -> Result<Vec<f64>, Error> {
        let (first, _) = residuals(start).map_err(|error| error.within("with the guess"))?;
        // The optimiser's bounds and radius assume a cost of about 1.
        let (rows, unit) = (first.len(), first.norm().max(1e-150));
        let evaluate = |z: &[f64]| match residuals(&self.unscaled(z)) {
            Ok((values, jacobian)) => (
                values.iter().map(|value| value / unit).collect(),
                DenseMatrix::from_fn(rows, z.len(), |i, j| jacobian[(i, j)] * self.scales[j] / unit),
            ),
            Err(_) => (vec![f64::INFINITY; rows], DenseMatrix::from_fn(rows, z.len(), |_, _| 0.0)),
        };
        let solver = basin::TrustRegionReflective::new()
            .with_initial_radius(FIRST_STEP)
            .with_max_inner_attempts(20)
            .with_absolute_scaled_gradient_tolerance(0.0)
            .with_relative_cost_change_tolerance(1e-12);
        let executor = Executor::from_start(Objective::new(self, &evaluate), solver, self.scaled(start));
        let result =
            executor.max_iter(ITERATIONS).run().map_err(|error| Error::invalid(error.to_string()))?;
        Ok(self.unscaled(result.param()))
    }

    /// The best point that L-BFGS-B finds from `start`, once a step gains less than `gain`.
    pub fn minimise(&self, start: &[f64], cost: &Cost<'_>, gain: f64) -> Result<Vec<f64>, Error> {
        // Its first step is the gradient itself, so the cost is scaled to give that a known length.
        let scaled =
            |gradient: DVector<f64>| gradient.component_mul(&DVector::from_column_slice(&self.scales));
        let (first, gradient) = cost(start)?;
        let gradient = scaled(gradient);
        let unit = (self.free().map(|i| gradient[i].abs()).fold(0.0, f64::hypot) / FIRST_STEP).max(gain);
        let evaluate = |z: &[f64]| match cost(&self.unscaled(z)) {
            Ok((value, gradient)) => ((value - first) / unit, (scaled(gradient) / unit).as_slice().to_vec()),
            // The line search needs finite values. One above the start's makes it step back.
            Err(_) => (FIRST_STEP, vec![0.0; z.len()]),
        };
        let solver = basin::Lbfgsb::new()
            .with_m_capacity(10 + 2 * start.len())
            .with_absolute_projected_gradient_tolerance(0.0)
            .with_relative_cost_reduction_tolerance(None)
            .with_absolute_cost_change_tolerance(gain / unit);
        let executor =
            Executor::new(Objective::new(self, &evaluate), solver, FirstOrderState::new(self.scaled(start)));
        let result =
            executor.max_iter(ITERATIONS).run().map_err(|error| Error::invalid(error.to_string()))?;
        Ok(self.unscaled(result.param()))
    }
}

/// A function in a box. One solve gives value and derivative, so the last is kept for the second request.
struct Objective<'f, T> {
    evaluate: &'f dyn Fn(&[f64]) -> T,
    last: RefCell<Option<(Vec<f64>, Rc<T>)>>,
    lower: Vec<f64>,
    upper: Vec<f64>,
}

impl<'f, T> Objective<'f, T> {
    fn new(space: &Space, evaluate: &'f dyn Fn(&[f64]) -> T) -> Self {
        // The optimiser scales steps by the distance to a bound. `unscaled` still keeps to one that it is not shown.
        let near = |bound: f64, infinite: f64| if bound.abs() > FARTHEST { infinite } else { bound };
        let [lower, upper] =
            [(&space.lower, f64::NEG_INFINITY), (&space.upper, f64::INFINITY)].map(|(bounds, infinite)| {
                space.scaled(bounds).into_iter().map(|bound| near(bound, infinite)).collect()
            });
        Self { evaluate, last: RefCell::new(None), lower, upper }
    }

    fn at(&self, z: &[f64]) -> Rc<T> {
        let mut last = self.last.borrow_mut();
        last.take_if(|(point, _)| point != z);
        last.get_or_insert_with(|| (z.to_vec(), Rc::new((self.evaluate)(z)))).1.clone()
    }
}

impl<T> basin::Constraints for Objective<'_, T> {
    type Set = ConstraintSet<BoxBounds<Vec<f64>>>;

    fn constraints(&self) -> <Self::Set as ConstraintDescription>::Borrowed<'_> {
        ConstraintSet::new().with_bounds(BoxBounds::new(Some(&self.lower), Some(&self.upper)))
    }
}

impl basin::CostFunction for Objective<'_, (f64, Vec<f64>)> {
    type Param = Vec<f64>;
    type Output = f64;
    type Error = Infallible;

    fn cost(&self, z: &Vec<f64>) -> Result<f64, Infallible> {
        Ok(self.at(z).0)
    }
}

impl basin::Gradient for Objective<'_, (f64, Vec<f64>)> {
    type Gradient = Vec<f64>;

    fn gradient(&self, z: &Vec<f64>) -> Result<Vec<f64>, Infallible> {
        Ok(self.at(z).1.clone())
    }
}

impl basin::Residual for Objective<'_, (Vec<f64>, DenseMatrix)> {
    type Param = Vec<f64>;
    type Output = Vec<f64>;
    type Error = Infallible;

    fn residual(&self, z: &Vec<f64>) -> Result<Vec<f64>, Infallible> {
        Ok(self.at(z).0.clone())
    }
}

impl basin::Jacobian for Objective<'_, (Vec<f64>, DenseMatrix)> {
    type Jacobian = DenseMatrix;

    fn jacobian(&self, z: &Vec<f64>) -> Result<DenseMatrix, Infallible> {
        Ok(self.at(z).1.clone())
    }
}
