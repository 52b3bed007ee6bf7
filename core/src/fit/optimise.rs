//! The optimisers, which are basin's, in units in which their first step has the length 1.

use super::cost::{Cost, Linearised};
use super::space::{FARTHEST, Space};
use crate::problem::{Error, ErrorKind};
use basin::{
    BoxBounds, ConstraintDescription, ConstraintSet, DenseMatrix, Executor, FirstOrderState, State,
    StepOutcome,
};
use nalgebra::DVector;
use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;

/// A first step changes the unknowns by about this share of their sizes, and logarithms by the second number.
const FIRST_STEP: (f64, f64) = (0.1, 1.0);
/// The trust region works best where the unknowns are of about unit size, and not the steps.
const FIRST_RADIUS: f64 = 0.1;
/// The noise may shrink by this many e-folds in one run.
const NOISE_RANGE: f64 = 100.0;

/// What becomes of a run after an iteration.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Next {
    Iterate,
    Finish,
}

/// The best point that the trust-region reflective method finds from `start`, with what `linearise` gave there. `report`
/// sees each iterate.
pub fn least_squares(
    space: &Space,
    start: (Vec<f64>, Rc<Linearised>),
    linearise: &dyn Fn(&[f64]) -> Result<Linearised, Error>,
    report: &mut dyn FnMut(&[f64], &Linearised) -> Next,
) -> Result<(Vec<f64>, Rc<Linearised>), Error> {
    let evaluate = |x: &[f64]| linearise(x).ok().map(Rc::new);
    let (rows, scaled) =
        (start.1.residuals.len(), Scaled::new(space, &start.0, FIRST_RADIUS.recip(), &evaluate));
    // The optimiser's bounds and radius assume a cost of about 1.
    let (unit, least) = (start.1.residuals.norm().max(1e-150), start.1.rest);
    let least = least - if least == 0.0 { 0.0 } else { NOISE_RANGE * rows as f64 };
    let solver = basin::TrustRegionReflective::new()
        .with_initial_radius(FIRST_RADIUS)
        .with_max_inner_attempts(20)
        .with_absolute_scaled_gradient_tolerance(0.0);
    let first = scaled.remember(&start.0, Some(start.1.clone()));
    let executor = Executor::from_start(Squares { scaled: &scaled, rows, unit, least }, solver, first);
    let failed = |error: &dyn std::fmt::Display| Error::new(ErrorKind::NotConverged, error.to_string());
    let (mut stepper, mut best) = (executor.into_stepper().map_err(|error| failed(&error))?, start);
    while let StepOutcome::Continue = stepper.step().map_err(|error| failed(&error))? {
        let z = stepper.state().param();
        let Some(linearised) = scaled.at(z) else { break };
        let gain = best.1.cost() - linearised.cost();
        best = (scaled.unscaled(z), linearised);
        if report(&best.0, &best.1) == Next::Finish || gain <= 5e-13 * best.1.residuals.norm_squared() {
            break;
        }
    }
    Ok(best)
}

/// The best point that L-BFGS-B finds from `start`, once a step gains less than `gain`. `report` sees each iterate and its cost.
pub fn minimise(
    space: &Space,
    start: &[f64],
    (cost, gain): (&Cost<'_>, f64),
    report: &mut dyn FnMut(&[f64], f64) -> Next,
) -> Result<Vec<f64>, Error> {
    let evaluate = |x: &[f64]| cost(x).ok().map(Rc::new);
    let (scaled, (first, gradient)) = (Scaled::new(space, start, 1.0, &evaluate), cost(start)?);
    // Its first step is the gradient, which it normalises unless every unknown has both bounds.
    let unit = space.free().map(|i| gradient[i] * scaled.units[i]).fold(0.0, f64::hypot).max(gain);
    let solver = basin::Lbfgsb::new()
        .with_m_capacity((10 + 2 * start.len()).min(50))
        .with_absolute_projected_gradient_tolerance(0.0)
        .with_relative_cost_reduction_tolerance(None)
        .with_absolute_cost_change_tolerance(gain / unit);
    let state = FirstOrderState::new(scaled.remember(start, Some(Rc::new((first, gradient)))));
    let executor = Executor::new(Smooth { scaled: &scaled, first, unit }, solver, state);
    let failed = |error: &dyn std::fmt::Display| Error::new(ErrorKind::NotConverged, error.to_string());
    let mut stepper = executor.into_stepper().map_err(|error| failed(&error))?;
    while let StepOutcome::Continue = stepper.step().map_err(|error| failed(&error))? {
        let z = stepper.state().param();
        if scaled.at(z).is_none_or(|found| report(&scaled.unscaled(z), found.0) == Next::Finish) {
            break;
        }
    }
    Ok(scaled.unscaled(stepper.state().param()))
}

type Evaluated<T> = Option<Rc<T>>;

/// A function in a box. One solve gives value and derivative, so the last is kept for the second request.
struct Scaled<'f, T> {
    space: &'f Space,
    units: Vec<f64>,
    evaluate: &'f dyn Fn(&[f64]) -> Evaluated<T>,
    last: RefCell<(Vec<f64>, Evaluated<T>)>,
    bounds: [Vec<f64>; 2],
}

impl<'f, T> Scaled<'f, T> {
    /// A unit is so many first `steps`.
    fn new(space: &'f Space, x: &[f64], steps: f64, evaluate: &'f dyn Fn(&[f64]) -> Evaluated<T>) -> Self {
        let first = |i: usize| {
            if space.coordinates[i].is_logarithm { FIRST_STEP.1 } else { FIRST_STEP.0 * space.size(x, i) }
        };
        let units: Vec<f64> = (0..x.len()).map(|i| steps * first(i)).collect();
        // The optimiser scales steps by the distance to a bound. `unscaled` still keeps to one that it is not shown.
        let near = |bound: f64, infinite: f64| if bound.abs() > FARTHEST { infinite } else { bound };
        let each = || space.coordinates.iter().zip(&units);
        let lower = each().map(|(own, unit)| near(own.lower / unit, f64::NEG_INFINITY)).collect();
        let upper = each().map(|(own, unit)| near(own.upper / unit, f64::INFINITY)).collect();
        Self { space, units, evaluate, last: RefCell::default(), bounds: [lower, upper] }
    }

    /// Returns the scaled point.
    fn remember(&self, x: &[f64], evaluated: Evaluated<T>) -> Vec<f64> {
        let z: Vec<f64> = x.iter().zip(&self.units).map(|(x, unit)| x / unit).collect();
        self.last.replace((z.clone(), evaluated));
        z
    }

    fn unscaled(&self, z: &[f64]) -> Vec<f64> {
        self.space.clamped(z.iter().zip(&self.units).map(|(z, unit)| z * unit))
    }

    fn at(&self, z: &[f64]) -> Evaluated<T> {
        if self.last.borrow().0 != z {
            self.last.replace((z.to_vec(), (self.evaluate)(&self.unscaled(z))));
        }
        self.last.borrow().1.clone()
    }
}

/// The residuals in a `unit`. One more, without derivatives, makes up the rest of the cost above its `least`.
struct Squares<'s, 'f> {
    scaled: &'s Scaled<'f, Linearised>,
    rows: usize,
    unit: f64,
    least: f64,
}

/// A cost, less its `first` value and in a `unit`.
struct Smooth<'s, 'f> {
    scaled: &'s Scaled<'f, (f64, DVector<f64>)>,
    first: f64,
    unit: f64,
}

macro_rules! boxed {
    ($($problem:ident),*) => {$(
        impl basin::Constraints for $problem<'_, '_> {
            type Set = ConstraintSet<BoxBounds<Vec<f64>>>;

            fn constraints(&self) -> <Self::Set as ConstraintDescription>::Borrowed<'_> {
                let [lower, upper] = &self.scaled.bounds;
                ConstraintSet::new().with_bounds(BoxBounds::new(Some(lower), Some(upper)))
            }
        }
    )*};
}

boxed!(Squares, Smooth);

impl basin::CostFunction for Smooth<'_, '_> {
    type Param = Vec<f64>;
    type Output = f64;
    type Error = Infallible;

    /// The line search needs finite values. One above the start's makes it step back.
    fn cost(&self, z: &Vec<f64>) -> Result<f64, Infallible> {
        Ok(self.scaled.at(z).map_or(10.0, |found| (found.0 - self.first) / self.unit))
    }
}

impl basin::Gradient for Smooth<'_, '_> {
    type Gradient = Vec<f64>;

    fn gradient(&self, z: &Vec<f64>) -> Result<Vec<f64>, Infallible> {
        let found = self.scaled.at(z);
        let slope =
            |i: usize| found.as_ref().map_or(0.0, |found| found.1[i] * self.scaled.units[i] / self.unit);
        Ok((0..z.len()).map(slope).collect())
    }
}

impl basin::Residual for Squares<'_, '_> {
    type Param = Vec<f64>;
    type Output = Vec<f64>;
    type Error = Infallible;

    fn residual(&self, z: &Vec<f64>) -> Result<Vec<f64>, Infallible> {
        let Some(found) = self.scaled.at(z) else { return Ok(vec![f64::INFINITY; self.rows + 1]) };
        let rest = (2.0 * (found.rest - self.least)).max(0.0).sqrt();
        Ok(found.residuals.iter().chain([&rest]).map(|residual| residual / self.unit).collect())
    }
}

impl basin::Jacobian for Squares<'_, '_> {
    type Jacobian = DenseMatrix;

    fn jacobian(&self, z: &Vec<f64>) -> Result<DenseMatrix, Infallible> {
        let (found, units) = (self.scaled.at(z), &self.scaled.units);
        let entry = |i, j| {
            found.as_ref().and_then(|found| found.jacobian.get((i, j))).unwrap_or(&0.0) * units[j] / self.unit
        };
        Ok(DenseMatrix::from_fn(self.rows + 1, z.len(), entry))
    }
}
