//! Noisy data on a solution.

use crate::number::Real;
use crate::number::simd::Portable;
use crate::number::slices::add_product;
use crate::probabilistic::gaussian::{Conditional, View};
use crate::probabilistic::layout::{Form, Layout};
use crate::problem::{Error, PerComponent, rounding};
use nalgebra::DMatrix;
use std::borrow::Cow;

/// Measurements of a solution with independent Gaussian noise. A value that is NaN is missing.
///
/// ```
/// use kutta::prelude::*;
///
/// let spring = field!(|_t, u, du| (du[0], du[1]) = (u[1], -u[0]));
/// let posterior = Problem::new(spring, [1.0_f64, 0.0], (0.0, 3.0)).solve(Ek1::<4>::new())?;
/// let positions = Observations::new(&[1.0, 2.0], &[[0.55], [-0.41]], 0.01)?.components(&[0]);
/// assert!(posterior.log_likelihood(&positions)? > 6.0);
/// # Ok::<(), kutta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Observations {
    times: Vec<f64>,
    values: Vec<f64>,
    /// The number by which the user knows each row.
    numbers: Vec<usize>,
    width: usize,
    noise: PerComponent,
    reading: Reading,
}

#[derive(Clone, Debug, PartialEq)]
enum Reading {
    All,
    Components(Vec<usize>),
    Linear(DMatrix<f64>),
}

impl Observations {
    /// A row of `values` for each of `times`, in any order and with any repeats. `noise_std` is the noise's
    /// standard deviation, for all columns or for each. A row is the whole state, unless
    /// [`components`](Self::components) or [`linear`](Self::linear) says otherwise.
    ///
    /// # Errors
    /// Names the row or column, if rows differ in width or are infinite, or noise is not positive.
    pub fn new<R: AsRef<[f64]>>(
        times: &[f64],
        values: &[R],
        noise_std: impl Into<PerComponent>,
    ) -> Result<Self, Error> {
        if times.len() != values.len() {
            return Err(Error::invalid(format!(
                "there are {} times, but {} rows of values",
                times.len(),
                values.len()
            )));
        }
        let Some(width) = values.first().map(|row| row.as_ref().len()) else {
            return Err(Error::invalid("there are no rows of data"));
        };
        for (row, (time, values)) in times.iter().zip(values).enumerate() {
            let values = values.as_ref();
            if values.len() != width {
                return Err(Error::invalid(format!(
                    "row {row} has {} values, but row 0 has {width}",
                    values.len()
                )));
            }
            if !time.is_finite() || values.iter().any(|value| value.is_infinite()) {
                return Err(Error::invalid(format!("row {row} has a time or a value that is not finite")));
            }
        }
        let noise = noise_std.into();
        noise.least_of("noise_std", width)?;
        let values = values.iter().flat_map(|row| row.as_ref()).copied().collect();
        Ok(Self {
            times: times.to_vec(),
            values,
            numbers: (0..times.len()).collect(),
            width,
            noise,
            reading: Reading::All,
        })
    }

    /// Says which component of the state each column measures.
    #[must_use]
    pub fn components(self, components: &[usize]) -> Self {
        Self { reading: Reading::Components(components.to_vec()), ..self }
    }

    /// Says that a row measures `matrix` times the state.
    #[must_use]
    pub fn linear(self, matrix: DMatrix<f64>) -> Self {
        Self { reading: Reading::Linear(matrix), ..self }
    }

    /// The time of each row.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// The same rows, in the order of a solve over `span`.
    pub(crate) fn in_order(&self, span: (f64, f64)) -> Cow<'_, Self> {
        let key = |row: &usize| if span.1 < span.0 { -self.times[*row] } else { self.times[*row] };
        let mut rows: Vec<usize> = (0..self.times.len()).collect();
        if rows.is_sorted_by_key(key) {
            return Cow::Borrowed(self);
        }
        rows.sort_by(|a, b| key(a).total_cmp(&key(b)));
        Cow::Owned(Self {
            times: rows.iter().map(|&row| self.times[row]).collect(),
            values: rows.iter().flat_map(|&row| self.row(row)).copied().collect(),
            numbers: rows.iter().map(|&row| self.numbers[row]).collect(),
            ..self.clone()
        })
    }

    /// What errors call a row.
    pub(crate) fn name(&self, row: usize) -> String {
        format!("row {}", self.numbers[row])
    }

    /// The values of a row.
    pub(crate) fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.width..][..self.width]
    }

    /// The standard deviation of a column's noise.
    pub(crate) fn noise_std(&self, column: usize) -> f64 {
        self.noise.get(column)
    }

    /// The same data with `factor` times their noise.
    #[cfg(feature = "fit")]
    pub(crate) fn with_noise_times(&self, factor: f64) -> Result<Self, Error> {
        let noise = self.noise.map(|noise| factor * noise);
        noise.least_of("noise_std", self.width)?;
        Ok(Self { noise, ..self.clone() })
    }

    /// The components that a column measures, each with its weight.
    pub(crate) fn terms(&self, column: usize) -> impl Iterator<Item = (usize, f64)> {
        let (single, row) = match &self.reading {
            Reading::All => (Some((column, 1.0)), None),
            Reading::Components(components) => (Some((components[column], 1.0)), None),
            Reading::Linear(matrix) => {
                (None, Some((0..matrix.ncols()).map(move |j| (j, matrix[(column, j)]))))
            }
        };
        single.into_iter().chain(row.into_iter().flatten())
    }

    /// Checks that the data suit a state of `size` components over `span`.
    pub(crate) fn check(&self, size: usize, span: (f64, f64), epsilon: f64) -> Result<(), Error> {
        let slack = rounding(span.0, span.1, epsilon);
        let inside = span.0.min(span.1) - slack..=span.0.max(span.1) + slack;
        if let Some(row) = self.times.iter().position(|t| !inside.contains(t)) {
            let (name, t) = (self.name(row), self.times[row]);
            return Err(Error::invalid(format!(
                "the time of {name} is {t:?}, which is outside the span {span:?}"
            )));
        }
        let width = self.width;
        Err(Error::invalid(match &self.reading {
            Reading::All if width != size => {
                format!(
                    "each row has {width} values, but the state has {size}; say which with `.components(..)`"
                )
            }
            Reading::Components(components) if components.len() != width => {
                format!("each row has {width} values, but {} components are named", components.len())
            }
            Reading::Components(components) if components.iter().any(|&component| component >= size) => {
                format!(
                    "the components {components:?} are not all among the state's {size}, which count from 0"
                )
            }
            Reading::Linear(matrix) if matrix.shape() != (width, size) => {
                format!(
                    "the observation matrix is {} x {}, but must be {width} x {size}",
                    matrix.nrows(),
                    matrix.ncols()
                )
            }
            Reading::Linear(matrix) if matrix.iter().any(|entry| !entry.is_finite()) => {
                "the observation matrix has an entry that is not finite".to_owned()
            }
            _ => return Ok(()),
        }))
    }

    /// The error of a row that the solve did not reach.
    pub(crate) fn unreached(&self, row: usize) -> Error {
        Error::invalid(format!(
            "{} is at t = {:?}, but an event ended the solve before it",
            self.name(row),
            self.times()[row]
        ))
    }

    /// The least form that can hold a covariance of form `own` once it is conditioned on these data.
    pub(super) fn form(&self, own: Form) -> Form {
        if own == Form::Dense || matches!(self.reading, Reading::Linear(_)) {
            Form::Dense
        } else {
            Form::Diagonal
        }
    }

    /// Conditions `latent` on a row, and returns the row's log-density. `entry` gives, for an entry of the
    /// state, its mean, the factor for what `readout` makes of `latent`, and a further independent variance.
    pub(super) fn condition<T: Real>(
        &self,
        row: usize,
        layout: &Layout,
        latent: &mut Conditional<T>,
        readout: View<T>,
        entry: &dyn Fn(usize) -> (T, T, T),
    ) -> T {
        let (mut density, shape) = (T::constant(0.0), latent.shape());
        let mut room = vec![T::constant(0.0); shape.rows + 2 * shape.sources];
        let (reading, room) = room.split_at_mut(shape.rows);
        for (column, &value) in self.row(row).iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            let (mut datum, mut variance, mut block) =
                (T::constant(value), T::constant(self.noise_std(column).powi(2)), 0);
            reading.fill(T::constant(0.0));
            for (index, weight) in self.terms(column) {
                let ((mean, factor, further), (own_block, own_row, _)) = (entry(index), layout.find(index));
                (datum, variance, block) =
                    (datum - mean.times(weight), variance + further.times(weight * weight), own_block);
                add_product(Portable, reading, factor.times(weight), readout.gain(block, own_row));
            }
            density = density + latent.condition(block, reading, (datum, variance), room);
        }
        density
    }
}
