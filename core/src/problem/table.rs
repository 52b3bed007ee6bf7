//! An input that is interpolated from a table.

use super::Error;
use crate::number::{Num, Scalar};

/// A function that is linear between its knots, and constant beyond them.
///
/// Its knots are switches like any comparison in a model, so that solvers see them.
///
/// ```
/// use kutta::{Table, methods::Tsit5, prelude::*};
///
/// struct Tank {
///     inflow: Table,
/// }
///
/// impl Model for Tank {
///     fn eval<S: Scalar>(&self, t: Num<S>, _u: &[Num<S>], _p: &[Num<S>], du: &mut [Num<S>]) {
///         du[0] = self.inflow.at(t);
///     }
/// }
///
/// let tank = Tank { inflow: Table::new([0.0, 1.0, 3.0], [0.0, 2.0, 0.0])? };
/// let solution = Problem::new(tank.field(), [0.0_f64], (0.0, 4.0)).solve(Tsit5)?;
/// assert!((solution.end()[0] - 3.0).abs() < 1e-6);
/// # Ok::<(), kutta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    knots: Vec<f64>,
    values: Vec<f64>,
}

impl Table {
    /// The function with these values at these knots. It jumps at a knot that is given twice.
    ///
    /// # Errors
    /// Unless there is a value for each of one or more knots, all are finite, and the knots never fall.
    pub fn new(knots: impl AsRef<[f64]>, values: impl AsRef<[f64]>) -> Result<Self, Error> {
        let (knots, values) = (knots.as_ref(), values.as_ref());
        let fault = if knots.len() != values.len() || knots.is_empty() {
            format!(
                "has {} knots and {} values, but needs as many of each, and at least one",
                knots.len(),
                values.len()
            )
        } else if let Some(row) =
            (0..knots.len()).find(|&row| !(knots[row].is_finite() && values[row].is_finite()))
        {
            format!("has ({:?}, {:?}) in row {row}, which is not finite", knots[row], values[row])
        } else if let Some(row) = (1..knots.len()).find(|&row| knots[row] < knots[row - 1]) {
            format!("has the knot {:?} in row {row}, after {:?}; sort its rows", knots[row], knots[row - 1])
        } else {
            return Ok(Self { knots: knots.to_vec(), values: values.to_vec() });
        };
        Err(Error::invalid(format!("the table {fault}")))
    }

    /// The function at `x`, by a binary search.
    pub fn at<S: Scalar>(&self, x: Num<S>) -> Num<S> {
        let Self { knots, values } = self;
        match knots.partition_point(|&knot| x >= knot) {
            // Only NaN is neither.
            0 if x < knots[0] => values[0].into(),
            0 => x,
            next if next == knots.len() => values[next - 1].into(),
            next => {
                let slope = (values[next] - values[next - 1]) / (knots[next] - knots[next - 1]);
                values[next - 1] + slope * (x - knots[next - 1])
            }
        }
    }
}
