//! Lays out one pair of axes with its title, legend and colour bar.

use svg::Node;
use svg::node::element::{Group, Path, Text};

use super::axis::Axis;
use super::colour::shade;
use super::marks::{self, Frame};
use super::text::{self, MEDIUM, SMALL};
use super::{Colour, Series};

const INK: &str = "#444";
const LEGEND_ROW: f64 = 19.0;

#[derive(Clone, Debug, Default)]
pub(super) struct Panel {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub equal_axes: bool,
    pub series: Vec<Series>,
}

/// A drawn panel. Its origin is the top left corner of the axes, and it reaches this far from there.
pub(super) struct Drawing {
    pub shapes: Group,
    pub left: f64,
    pub right: f64,
    pub above: f64,
    pub below: f64,
}

impl Panel {
    pub fn draw(&self) -> Drawing {
        let frame = self.frame();
        let (width, height) = (frame.width, frame.height);
        let y_ticks = frame.y.ticks(7.5);
        let x_ticks = [8.5, 5.0, 3.0].map(|count| frame.x.ticks(count));
        let fits = |ticks: &&Vec<_>| (widest(ticks) + 8.0) * ticks.len() as f64 <= width;
        let x_ticks = x_ticks.iter().find(fits).unwrap_or(&x_ticks[2]);

        let mut shapes = Group::new();
        let (mut rules, mut notches) = (String::new(), String::new());
        for (fraction, label) in x_ticks {
            let x = fraction * width;
            rules += &marks::trace([(x, 0.0), (x, height)]);
            notches += &marks::trace([(x, height), (x, height + 4.0)]);
            shapes.append(text::label(label, (x, height + 18.0), SMALL, "middle"));
        }
        for (fraction, label) in &y_ticks {
            let y = (1.0 - fraction) * height;
            rules += &marks::trace([(0.0, y), (width, y)]);
            notches += &marks::trace([(-4.0, y), (0.0, y)]);
            shapes.append(text::label(label, (-8.0, y + 4.0), SMALL, "end"));
        }
        shapes.append(Path::new().set("d", rules).set("stroke", "#e8e8e8"));
        let data = self.coloured().map(|(series, colour)| frame.draw(series, colour));
        shapes.append(data.fold(marks::window(0.0, 0.0, width, height), |window, marks| window.add(marks)));
        shapes.append(Path::new().set("d", notches).set("stroke", INK));
        shapes.append(marks::rectangle(0.0, 0.0, width, height, "none").set("stroke", INK));

        let numbers = widest(&y_ticks) + 16.0;
        shapes.append(text::heading(&self.title, (width / 2.0, -12.0), 14.0, width + 60.0));
        shapes.append(text::label(&self.x.label, (width / 2.0, height + 38.0), MEDIUM, "middle"));
        shapes.append(upright(&self.y.label, -numbers, height / 2.0));
        let below = self.legend(&mut shapes, width, height + 48.0);
        let right = self.colour_bar(&mut shapes, &frame).max(width + widest(x_ticks) / 2.0 + 12.0);
        let above = if self.title.is_empty() { 16.0 } else { 36.0 };
        Drawing { shapes, left: numbers + 24.0, right, above, below: below + 4.0 }
    }

    fn frame(&self) -> Frame {
        let points: Vec<_> = self.series.iter().flat_map(Series::extent).collect();
        let margin = if self.series.iter().any(Series::is_grid) { 0.0 } else { 0.04 };
        let x = self.x.fit(points.iter().map(|point| point.0), margin);
        let y = self.y.fit(points.iter().map(|point| point.1), margin);
        if !self.equal_axes || self.x.logarithmic || self.y.logarithmic {
            return Frame { x, y, width: 480.0, height: 300.0 };
        }
        let height = 320.0;
        let width = (height * (x.span() / y.span())).clamp(200.0, 560.0);
        let unit = (x.span() / width).max(y.span() / height);
        Frame { x: x.with_span(unit * width), y: y.with_span(unit * height), width, height }
    }

    fn coloured(&self) -> impl Iterator<Item = (&Series, Colour)> {
        let mut free = Colour::ALL;
        free.sort_by_key(|&colour| self.series.iter().any(|series| series.colour == Some(colour)));
        self.series.iter().scan(0, move |used, series| {
            let colour = series.colour.unwrap_or(free[*used % free.len()]);
            *used += usize::from(series.colour.is_none() && series.levels().is_none());
            Some((series, colour))
        })
    }

    /// Draws the legend below the axes, where it hides no data, and returns where it ends.
    fn legend(&self, shapes: &mut Group, width: f64, top: f64) -> f64 {
        let (mut x, mut bottom) = (f64::INFINITY, top);
        for (series, colour) in self.coloured() {
            if series.label.is_empty() || series.levels().is_some() {
                continue;
            }
            let length = 28.0 + text::width(&series.label, SMALL);
            if x + length > width + 12.0 {
                (x, bottom) = (0.0, bottom + LEGEND_ROW);
            }
            let y = bottom - LEGEND_ROW / 2.0;
            shapes.append(marks::swatch(series, colour, (x, y)));
            shapes.append(text::label(&series.label, (x + 28.0, y + 4.0), SMALL, "start"));
            x += length + 12.0;
        }
        bottom
    }

    /// Draws the bar of the uppermost contours, if there are any, and returns where it ends.
    fn colour_bar(&self, shapes: &mut Group, frame: &Frame) -> f64 {
        let Some((series, levels)) = self.series.iter().rev().find_map(|s| Some((s, s.levels()?))) else {
            return 0.0;
        };
        let (x, count) = (frame.width + 12.0, levels.len() + 1);
        let cell = frame.height / count as f64;
        let top = |index: usize| frame.height - cell * (index + 1) as f64;
        for index in 0..count {
            shapes.append(marks::rectangle(x, top(index), 14.0, cell, &shade(index, count)));
        }
        shapes.append(marks::rectangle(x, 0.0, 14.0, frame.height, "none").set("stroke", INK));
        let ticks = levels.iter().enumerate().map(|(index, &level)| (top(index), text::rounded(level)));
        let ticks: Vec<_> = ticks.step_by((14.0 / cell).ceil() as usize).collect();
        for (y, label) in &ticks {
            shapes.append(text::label(label, (x + 19.0, y + 4.0), SMALL, "start"));
        }
        let end = x + 36.0 + widest(&ticks);
        shapes.append(upright(&series.label, end, frame.height / 2.0));
        end + 16.0
    }
}

fn widest(ticks: &[(f64, String)]) -> f64 {
    ticks.iter().map(|(_, label)| text::width(label, SMALL)).fold(0.0, f64::max)
}

/// Text that reads upwards, centred on `(x, y)`.
fn upright(content: &str, x: f64, y: f64) -> Text {
    text::label(content, (-y, x), MEDIUM, "middle").set("transform", "rotate(-90)")
}
