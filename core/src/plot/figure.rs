//! A picture of one or more panels.

use std::ops::RangeInclusive;
use std::path::Path;
use std::{fs, io};

use svg::node::element::Group;
use svg::{Document, Node};

use super::panel::{Drawing, Panel};
use super::series::Shape;
use super::{Colour, Series, marks, text};

/// A picture: one pair of axes, or a grid of them.
///
/// On a grid, the methods that set up axes or add a series apply to every panel.
#[derive(Clone, Debug)]
#[must_use]
pub struct Figure {
    title: String,
    columns: usize,
    panels: Vec<Panel>,
}

impl Figure {
    /// Empty axes. Their ranges follow the data unless they are set.
    pub fn new(title: impl Into<String>) -> Self {
        let panel = Panel { title: title.into(), ..Panel::default() };
        Self { title: String::new(), columns: 1, panels: vec![panel] }
    }

    /// The panels of `figures`, row by row, under a common title.
    pub fn grid(title: impl Into<String>, columns: usize, figures: impl IntoIterator<Item = Self>) -> Self {
        let panels: Vec<Panel> = figures.into_iter().flat_map(|figure| figure.panels).collect();
        Self { title: title.into(), columns: columns.min(panels.len()).max(1), panels }
    }

    fn each(mut self, change: impl FnMut(&mut Panel)) -> Self {
        self.panels.iter_mut().for_each(change);
        self
    }

    /// Draws `series` over those added before.
    pub fn with(self, series: Series) -> Self {
        self.each(|panel| panel.series.push(series.clone()))
    }

    /// Draws the lines of `reference` over this figure, fine and black, under one name.
    pub fn against(self, label: impl Into<String>, reference: Self) -> Self {
        let series = reference.panels.into_iter().flat_map(|panel| panel.series);
        let lines = series.filter(|series| matches!(series.shape, Shape::Line { .. }));
        let lines = lines.map(|line| line.label("")).chain([Series::line([]).label(label)]);
        lines.map(|line| line.colour(Colour::Black).thin()).fold(self, Self::with)
    }

    /// Replaces the title: on a grid of several panels, the common one.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        match &mut self.panels[..] {
            [panel] => panel.title = title.into(),
            _ => self.title = title.into(),
        }
        self
    }

    /// Names the horizontal axis.
    pub fn x_label(self, label: impl AsRef<str>) -> Self {
        self.each(|panel| panel.x.label = label.as_ref().to_owned())
    }

    /// Names the vertical axis.
    pub fn y_label(self, label: impl AsRef<str>) -> Self {
        self.each(|panel| panel.y.label = label.as_ref().to_owned())
    }

    /// Makes the horizontal axis logarithmic.
    pub fn log_x(self) -> Self {
        self.each(|panel| panel.x.logarithmic = true)
    }

    /// Makes the vertical axis logarithmic.
    pub fn log_y(self) -> Self {
        self.each(|panel| panel.y.logarithmic = true)
    }

    /// Fixes the horizontal range, and clips what lies outside it.
    pub fn x_range(self, range: RangeInclusive<f64>) -> Self {
        self.each(|panel| panel.x.range = Some((*range.start(), *range.end())))
    }

    /// Fixes the vertical range, and clips what lies outside it.
    pub fn y_range(self, range: RangeInclusive<f64>) -> Self {
        self.each(|panel| panel.y.range = Some((*range.start(), *range.end())))
    }

    /// Gives a unit the same length on both linear axes, so that circles are round.
    pub fn equal_axes(self) -> Self {
        self.each(|panel| panel.equal_axes = true)
    }

    /// The picture as an SVG element, which serves as a file and inside an HTML page.
    pub fn to_svg(&self) -> String {
        let drawings: Vec<Drawing> = self.panels.iter().map(Panel::draw).collect();
        let mut origins = Vec::new();
        let mut width = 0.0;
        for column in 0..self.columns {
            let column = drawings.iter().skip(column).step_by(self.columns);
            width += column.clone().map(|drawing| drawing.left).fold(0.0, f64::max);
            origins.push(width);
            width += column.map(|drawing| drawing.right).fold(200.0, f64::max);
        }

        let mut shapes = Group::new().add(text::heading(&self.title, (width / 2.0, 26.0), 17.0, width));
        let mut height = if self.title.is_empty() { 0.0 } else { 34.0 };
        for row in drawings.chunks(self.columns) {
            height += row.iter().map(|drawing| drawing.above).fold(0.0, f64::max);
            for (drawing, x) in row.iter().zip(&origins) {
                shapes.append(
                    drawing.shapes.clone().set("transform", format!("translate({x:.0} {height:.0})")),
                );
            }
            height += row.iter().map(|drawing| drawing.below).fold(0.0, f64::max);
        }

        let (width, height) = (width.ceil(), height.ceil().max(1.0));
        let document = Document::new()
            .set("viewBox", (0, 0, width, height))
            .set("width", width)
            .set("height", height)
            .set("font-family", "Helvetica, Arial, sans-serif")
            .set("fill", "#222");
        document.add(marks::rectangle(0.0, 0.0, width, height, "#fff")).add(shapes).to_string()
    }

    /// Writes the picture to an SVG file, and creates its folder if need be.
    ///
    /// # Errors
    /// If the file cannot be written. The message names it.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(path, self.to_svg()))
            .map_err(|cause| {
                io::Error::new(cause.kind(), format!("cannot write {}: {cause}", path.display()))
            })
    }
}
