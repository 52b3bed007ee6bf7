//! Values on a rectangular grid, and their level curves.

use std::ops::RangeInclusive;

use contour::ContourBuilder;

/// Values at evenly spaced points of a rectangle, edges included.
#[derive(Clone, Debug)]
pub struct Grid {
    x: (f64, f64),
    y: (f64, f64),
    columns: usize,
    rows: usize,
    values: Vec<f64>,
}

impl Grid {
    /// `values` holds rows of `columns` values each, beginning at the start of both ranges. A last row that is
    /// incomplete is not drawn, and neither is a grid of fewer than two rows or columns.
    pub fn new(x: RangeInclusive<f64>, y: RangeInclusive<f64>, columns: usize, mut values: Vec<f64>) -> Self {
        let rows = values.len().checked_div(columns).unwrap_or(0);
        values.truncate(rows * columns);
        Self { x: x.into_inner(), y: y.into_inner(), columns, rows, values }
    }

    /// The values of `function(x, y)` at `side` by `side` points.
    pub(super) fn sample(
        x: RangeInclusive<f64>,
        y: RangeInclusive<f64>,
        side: usize,
        mut function: impl FnMut(f64, f64) -> f64,
    ) -> Self {
        let mut grid = Self::new(x, y, side, vec![0.0; side * side]);
        for index in 0..side * side {
            let (x, y) = grid.point((index % side) as f64, (index / side) as f64);
            grid.values[index] = function(x, y);
        }
        grid
    }

    fn point(&self, column: f64, row: f64) -> (f64, f64) {
        let along = |(from, to): (f64, f64), index: f64, count: usize| {
            from + (to - from) * index / (count as f64 - 1.0)
        };
        (along(self.x, column, self.columns), along(self.y, row, self.rows))
    }

    pub(super) fn corners(&self) -> [(f64, f64); 2] {
        [(self.x.0, self.y.0), (self.x.1, self.y.1)]
    }

    /// Closed curves round the points whose value is at least `level`. They close just outside the rectangle.
    pub(super) fn rings(&self, level: f64) -> Vec<Vec<(f64, f64)>> {
        // Interpolation along an edge needs finite values at both ends.
        self.rings_of(|value| if value.is_nan() { -1e300 } else { value.clamp(-1e300, 1e300) }, level)
    }

    /// Closed curves round the points whose value is NaN.
    pub(super) fn holes(&self) -> Vec<Vec<(f64, f64)>> {
        self.rings_of(|value| f64::from(value.is_nan()), 0.01)
    }

    fn rings_of(&self, height: impl Fn(f64) -> f64, level: f64) -> Vec<Vec<(f64, f64)>> {
        if self.columns < 2 || self.rows < 2 {
            return Vec::new();
        }
        let heights: Vec<f64> = self.values.iter().map(|&value| height(value)).collect();
        let lines = ContourBuilder::new(self.columns, self.rows, true).lines(&heights, &[level]);
        let lines = lines.expect("the grid holds rows times columns values");
        // The library puts a value at the centre of its cell.
        let rings = lines.iter().flat_map(|line| &line.geometry().0);
        rings.map(|ring| ring.0.iter().map(|at| self.point(at.x - 0.5, at.y - 0.5)).collect()).collect()
    }
}
