//! The data that a figure shows.

use super::{Colour, Grid};

/// One thing to draw: a line, markers, a band or contours.
#[derive(Clone, Debug)]
#[must_use]
pub struct Series {
    pub(super) shape: Shape,
    pub(super) label: String,
    pub(super) colour: Option<Colour>,
    pub(super) dashed: bool,
    pub(super) thin: bool,
    pub(super) faint: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Line { points: Vec<(f64, f64)>, marked: bool },
    Markers(Vec<(f64, f64)>),
    Band(Vec<(f64, f64, f64)>),
    Region(Grid, f64),
    Contours(Grid, Vec<f64>),
}

impl Series {
    fn new(shape: Shape) -> Self {
        Self { shape, label: String::new(), colour: None, dashed: false, thin: false, faint: false }
    }

    /// A line through the points `(x, y)`.
    pub fn line(points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::new(Shape::Line { points: points.into_iter().collect(), marked: false })
    }

    /// A line with a dot at each point `(x, y)`.
    pub fn marked_line(points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::new(Shape::Line { points: points.into_iter().collect(), marked: true })
    }

    /// A dot at each point `(x, y)`.
    pub fn markers(points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::new(Shape::Markers(points.into_iter().collect()))
    }

    /// The area between two curves, given as `(x, lower, upper)`.
    pub fn band(points: impl IntoIterator<Item = (f64, f64, f64)>) -> Self {
        Self::new(Shape::Band(points.into_iter().collect()))
    }

    /// The area where the values are at least `level`, shaded and outlined.
    pub(super) fn region(grid: Grid, level: f64) -> Self {
        Self::new(Shape::Region(grid, level))
    }

    /// Filled contours at `levels`, with a colour bar that carries the series' label. NaN is grey.
    pub fn contours(grid: Grid, levels: &[f64]) -> Self {
        let mut levels: Vec<f64> = levels.iter().copied().filter(|level| level.is_finite()).collect();
        levels.sort_by(f64::total_cmp);
        levels.dedup();
        Self::new(Shape::Contours(grid, levels))
    }

    /// Names the series in the legend, which leaves out series without a name.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = label.into();
        self
    }

    /// Sets the colour. By default each series takes the next one that no other has.
    pub fn colour(mut self, colour: Colour) -> Self {
        self.colour = Some(colour);
        self
    }

    /// Dashes the line.
    pub fn dashed(mut self) -> Self {
        self.dashed = true;
        self
    }

    /// Draws finer lines and smaller dots, as suits a bundle of samples.
    pub fn thin(mut self) -> Self {
        self.thin = true;
        self
    }

    /// Thin and translucent, so that a line on top of many stands out.
    pub(super) fn faint(self) -> Self {
        Self { faint: true, ..self.thin() }
    }

    /// The points that the axes must reach.
    pub(super) fn extent(&self) -> Vec<(f64, f64)> {
        match &self.shape {
            Shape::Line { points, .. } | Shape::Markers(points) => points.clone(),
            Shape::Band(points) => points.iter().flat_map(|&(x, low, high)| [(x, low), (x, high)]).collect(),
            Shape::Region(grid, _) | Shape::Contours(grid, _) => grid.corners().to_vec(),
        }
    }

    pub(super) fn is_grid(&self) -> bool {
        matches!(self.shape, Shape::Region(..) | Shape::Contours(..))
    }

    pub(super) fn levels(&self) -> Option<&[f64]> {
        if let Shape::Contours(_, levels) = &self.shape { Some(levels) } else { None }
    }
}
