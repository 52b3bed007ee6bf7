//! The result of a fit.

use super::curvature::Spread;
use super::data;
use crate::plot::{Colour, Figure, Series};
use crate::{Dual, Observations};
use nalgebra::{DMatrix, DVector};
use std::fmt;

/// The normal distribution has 95% of its mass within this many deviations.
const BAND: f64 = 1.96;

/// At each time, the fitted value of each column and the deviation that the solver reports for it.
pub type Curve<const N: usize> = Vec<(f64, Vec<(Dual<N>, f64)>)>;

/// Fitted unknowns and their uncertainty. It prints as a table.
#[derive(Clone)]
pub struct Estimate<const N: usize> {
    values: [f64; N],
    spread: Spread,
    log_likelihood: f64,
    noise_factor: f64,
    data: Observations,
    curve: Curve<N>,
}

impl<const N: usize> Estimate<N> {
    pub(super) fn new(
        values: &[f64],
        spread: Spread,
        log_likelihood: f64,
        noise_factor: f64,
        data: &Observations,
        curve: Curve<N>,
    ) -> Self {
        let values = std::array::from_fn(|i| values[i]);
        Self { values, spread, log_likelihood, noise_factor, data: data.clone(), curve }
    }

    /// The unknowns, in the order of the guess.
    pub fn values(&self) -> [f64; N] {
        self.values
    }

    /// Their standard errors, from the curvature at the optimum. One is far larger than its unknown,
    /// or infinite, if the data do not determine that. They take no account of bounds, except that a fixed unknown has none.
    pub fn standard_errors(&self) -> [f64; N] {
        let covariance = self.covariance();
        std::array::from_fn(|i| covariance[(i, i)].sqrt())
    }

    /// The standard error of anything that is computed from `Dual::variables(self.values())`, such as a component
    /// that was not measured, at any time. It is linear in the unknowns.
    pub fn standard_error_of(&self, quantity: Dual<N>) -> f64 {
        self.spread.variance_of(&quantity.derivatives()).sqrt()
    }

    /// Their covariance.
    pub fn covariance(&self) -> DMatrix<f64> {
        let mut covariance = self.spread.covariance.clone();
        self.spread.undetermined.iter().for_each(|&i| covariance[(i, i)] = f64::INFINITY);
        covariance
    }

    /// The natural logarithm of the density of the data. Least squares takes the solution as exact.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    /// The noise over what the data state: 1, unless the fit had [`unknown_noise`](super::Fit::unknown_noise).
    pub fn noise_factor(&self) -> f64 {
        self.noise_factor
    }

    /// A panel for each column: the data, the fit, and 95% bands for the fit and for a new measurement. The
    /// bands are linear in the unknowns, and include a filter's own deviation.
    pub fn figure(&self) -> Figure {
        let panels = (0..data::width(&self.data)).map(|column| self.panel(column));
        Figure::grid("", 2, panels).x_label("t")
    }

    fn panel(&self, column: usize) -> Figure {
        let band = |noise: f64| {
            Series::band(self.curve.iter().map(|(t, columns)| {
                let (fitted, solver) = columns[column];
                let slopes = DVector::from_column_slice(&fitted.derivatives());
                let variance = self.spread.determined_variance_of(&slopes) + solver * solver + noise * noise;
                (*t, fitted.value() - BAND * variance.sqrt(), fitted.value() + BAND * variance.sqrt())
            }))
        };
        let measured = data::values(&self.data).filter(|entry| entry.1 == column);
        let measured = Series::markers(measured.map(|(row, _, value)| (self.data.times()[row], value)));
        let fitted = Series::line(self.curve.iter().map(|(t, columns)| (*t, columns[column].0.value())));
        let title =
            data::component(&self.data, column).map_or(format!("column {column}"), |i| format!("u[{i}]"));
        Figure::new(title)
            .with(
                band(self.noise_factor * self.data.noise_std(column))
                    .colour(Colour::Grey)
                    .label("new data, 95%"),
            )
            .with(band(0.0).colour(Colour::Blue).label("fit, 95%"))
            .with(fitted.colour(Colour::Blue).label("fit"))
            .with(measured.colour(Colour::Black).label("data"))
    }
}

impl<const N: usize> fmt::Display for Estimate<N> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "unknown{:>14}{:>16}", "estimate", "standard error")?;
        for (index, (value, error)) in self.values.iter().zip(self.standard_errors()).enumerate() {
            writeln!(out, "{index:>7}{value:>14.5e}{error:>16.2e}")?;
        }
        writeln!(out, "log-likelihood {:.3}, noise factor {:.4}", self.log_likelihood, self.noise_factor)
    }
}

impl<const N: usize> fmt::Debug for Estimate<N> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Estimate")
            .field("values", &self.values)
            .field("standard_errors", &self.standard_errors())
            .field("log_likelihood", &self.log_likelihood)
            .field("noise_factor", &self.noise_factor)
            .finish_non_exhaustive()
    }
}
