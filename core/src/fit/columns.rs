//! Comparing a solution with observations.

use super::cost::Linearised;
use crate::problem::{Error, State};
use crate::stepping::Trajectory;
use crate::{Dual, Observations};
use nalgebra::{DMatrix, DVector};
use std::f64::consts::TAU;

pub fn width(data: &Observations) -> usize {
    data.row(0).len()
}

/// The row, column and value of all that is not missing.
pub fn values(data: &Observations) -> impl Iterator<Item = (usize, usize, f64)> {
    let row = |row| data.row(row).iter().enumerate().map(move |(column, &value)| (row, column, value));
    (0..data.times().len()).flat_map(row).filter(|entry| !entry.2.is_nan())
}

fn reading<const N: usize>(data: &Observations, column: usize, u: &[Dual<N>]) -> Dual<N> {
    data.terms(column).map(|(component, weight)| weight * u[component]).sum()
}

/// What each column measures of a state, and a bound on its deviation from those of the components.
pub fn readings<S: State<Scalar = Dual<N>>, const N: usize>(
    data: &Observations,
    state: &S,
    deviations: Option<&S>,
) -> Vec<(Dual<N>, f64)> {
    let deviation = |column, of: &S| -> f64 {
        data.terms(column).map(|(component, weight)| weight.abs() * of.components()[component].value()).sum()
    };
    let one = |column| {
        (reading(data, column, state.components()), deviations.map_or(0.0, |of| deviation(column, of)))
    };
    (0..width(data)).map(one).collect()
}

/// The path less the data, over the noise, and its derivatives.
pub fn residuals<S: State<Scalar = Dual<N>>, const N: usize>(
    data: &Observations,
    path: &impl Trajectory<State = S>,
) -> Result<Linearised, Error> {
    let state = |(row, &t)| path.state_at(t).map_err(|_| data.unreached(row));
    let states: Vec<S> = data.times().iter().enumerate().map(state).collect::<Result<_, _>>()?;
    let residual = |(row, column, value): (usize, usize, f64)| {
        (reading(data, column, states[row].components()) - value) / data.noise_std(column)
    };
    let residuals: Vec<Dual<N>> = values(data).map(residual).collect();
    let jacobian =
        DMatrix::from_row_iterator(residuals.len(), N, residuals.iter().flat_map(|r| r.derivatives()));
    Linearised::new(
        DVector::from_iterator(residuals.len(), residuals.iter().map(|r| r.value())),
        jacobian,
        0.0,
    )
}

/// The log-density of `residuals`, if the noise's variance is `factor` times what the data state.
pub fn log_density(data: &Observations, residuals: &DVector<f64>, factor: f64) -> f64 {
    let scales: f64 =
        values(data).map(|(_, column, _)| (data.noise_std(column) * (TAU * factor).sqrt()).ln()).sum();
    -0.5 * residuals.norm_squared() / factor - scales
}

/// The root mean square distance of the values from their column's mean, in units of the noise.
pub fn spread(data: &Observations) -> f64 {
    let mut sums = vec![(0.0, 0.0); width(data)];
    values(data).for_each(|(_, column, value)| sums[column] = (sums[column].0 + value, sums[column].1 + 1.0));
    let distance = |(_, column, value): (usize, usize, f64)| {
        ((value - sums[column].0 / sums[column].1) / data.noise_std(column)).powi(2)
    };
    (values(data).map(distance).sum::<f64>() / values(data).count() as f64).sqrt()
}

/// The one component that a column measures, unless it measures a combination.
pub fn component(data: &Observations, column: usize) -> Option<usize> {
    match data.terms(column).collect::<Vec<_>>()[..] {
        [(component, 1.0)] => Some(component),
        _ => None,
    }
}
