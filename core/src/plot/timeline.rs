//! Reads the result of a solve at the times that a picture needs.

use super::components::{Component, Components};
use super::{Colour, Series};
use crate::problem::TimeOf;
use crate::{Error, Scalar, State, Trajectory};

/// For each time of a [`Timeline`], a value for each of its components.
pub(super) type Table = Vec<Vec<f64>>;

/// The times and components of a picture.
pub(super) struct Timeline {
    pub times: Vec<f64>,
    pub components: Vec<Component>,
    /// Whether there is output between the saved times.
    dense: bool,
}

impl Timeline {
    pub fn of(path: &impl Trajectory, components: Components) -> Result<Self, Error> {
        let saved: Vec<f64> = path.times().iter().map(|t| t.value()).collect();
        let first = *saved.first().ok_or_else(|| Error::invalid("the solve saved nothing to draw"))?;
        let components = components.of(path.state_at(Scalar::constant(first))?.components().len())?;
        // The middle of a shorter gap might count as one of its ends.
        let gaps = saved.windows(2).map(|pair| (pair[0], pair[1] - pair[0]));
        let widest = gaps.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        let dense =
            widest.is_some_and(|(t, h)| h != 0.0 && path.state_at(Scalar::constant(t + h / 2.0)).is_ok());
        Ok(Self { times: if dense { refined(&saved) } else { saved }, components, dense })
    }

    pub fn row(&self, state: &impl State) -> Result<Vec<f64>, Error> {
        let values = state.components();
        let row = self.components.iter().map(|component| Some(values.get(component.index)?.value()));
        row.collect::<Option<_>>().ok_or_else(|| Error::invalid("the states to draw differ in size"))
    }

    /// The `N` states that `at` gives for each time, as `N` tables.
    pub fn read<S: State, const N: usize>(
        &self,
        mut at: impl FnMut(TimeOf<S>) -> Result<[S; N], Error>,
    ) -> Result<[Table; N], Error> {
        let mut tables = std::array::from_fn(|_| Table::new());
        for &t in &self.times {
            for (table, state) in tables.iter_mut().zip(at(Scalar::constant(t))?) {
                table.push(self.row(&state)?);
            }
        }
        Ok(tables)
    }

    /// A line through a point for each time. Dots show where the output is not dense.
    pub fn curve(&self, points: impl Iterator<Item = (f64, f64)>) -> Series {
        if self.dense { Series::line(points) } else { Series::marked_line(points) }
    }

    /// An unnamed curve over time for each component.
    pub fn curves<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = Series> + 'a {
        self.components.iter().enumerate().map(move |(column, component)| {
            self.curve(self.times.iter().zip(table).map(|(&t, row)| (t, row[column])))
                .colour(component.colour)
        })
    }

    pub fn named_curves<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = Series> + 'a {
        self.curves(table).zip(&self.components).map(|(curve, component)| curve.label(&component.name))
    }

    /// A band for each component, or a bar if there is only one time, and their entry in the legend.
    pub fn bands(&self, lower: &Table, upper: &Table, label: &str) -> Vec<Series> {
        let band = |(column, component): (usize, &Component)| {
            let edges = self.times.iter().zip(lower.iter().zip(upper));
            let edges: Vec<_> = edges.map(|(&t, (low, high))| (t, low[column], high[column])).collect();
            match edges[..] {
                [(t, low, high)] => Series::line([(t, low), (t, high)]).colour(component.colour),
                _ => Series::band(edges).colour(component.colour),
            }
        };
        let entry = Series::band([]).colour(Colour::Grey).label(label);
        self.components.iter().enumerate().map(band).chain([entry]).collect()
    }
}

/// The steps, divided until no piece is wider than a pixel, and short ones too as long as they are few.
fn refined(steps: &[f64]) -> Vec<f64> {
    let end = steps[steps.len() - 1];
    let least = (2000 / steps.len()).clamp(1, 4);
    let pieces = steps.windows(2).flat_map(|pair| {
        let (t, h) = (pair[0], pair[1] - pair[0]);
        let count = least.max((480.0 * h / (end - steps[0])) as usize);
        (0..count).map(move |piece| t + h * (piece as f64 / count as f64))
    });
    pieces.chain([end]).collect()
}
