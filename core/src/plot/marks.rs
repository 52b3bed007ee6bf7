//! Turns a series into SVG shapes.

use svg::Node;
use svg::node::element::{Group, Path, Rectangle, SVG};

use super::axis::Scale;
use super::colour::shade;
use super::series::Shape;
use super::{Colour, Grid, Series};

type Point = (f64, f64);

/// The rectangle inside the axes, whose top left corner is the origin.
pub(super) struct Frame {
    pub x: Scale,
    pub y: Scale,
    pub width: f64,
    pub height: f64,
}

impl Frame {
    fn pixel(&self, (x, y): Point) -> Option<Point> {
        Some((self.width * self.x.fraction(x)?, self.height * (1.0 - self.y.fraction(y)?)))
    }

    pub fn draw(&self, series: &Series, colour: Colour) -> Group {
        let group = Group::new();
        let pixels = |points: &[Point]| points.iter().map(|&point| self.pixel(point)).collect::<Vec<_>>();
        match &series.shape {
            Shape::Line { points, marked } => {
                let pixels = pixels(points);
                let runs = pixels.split(Option::is_none).map(|run| trace(run.iter().flatten().copied()));
                let group = group.add(stroke(runs.collect(), series, colour));
                if *marked { group.add(dots(pixels.into_iter().flatten(), series, colour)) } else { group }
            }
            Shape::Markers(points) => group.add(dots(pixels(points).into_iter().flatten(), series, colour)),
            Shape::Band(points) => group.add(tint(self.band(points), colour)),
            Shape::Region(grid, level) => {
                let outline = self.outline(grid.rings(*level));
                let shapes = group.add(tint(outline.clone(), colour)).add(stroke(outline, series, colour));
                self.crop(grid, shapes)
            }
            Shape::Contours(grid, levels) => self.crop(grid, self.contours(grid, levels)),
        }
    }

    fn band(&self, points: &[(f64, f64, f64)]) -> String {
        let edges = |&(x, low, high): &(f64, f64, f64)| {
            let top = self.pixel((x, high))?;
            // On a logarithmic axis a band that reaches zero runs off the bottom.
            let bottom = self.pixel((x, low)).or((low <= 0.0).then_some((top.0, 2.0 * self.height)))?;
            Some((top, bottom))
        };
        let edges: Vec<_> = points.iter().map(edges).collect();
        let polygons = edges.split(Option::is_none).map(|run| {
            let run = run.iter().flatten();
            trace(run.clone().map(|edge| edge.0).chain(run.rev().map(|edge| edge.1)))
        });
        polygons.collect()
    }

    /// Paints each level over the one below, which leaves no seams between the bands.
    fn contours(&self, grid: &Grid, levels: &[f64]) -> Group {
        let count = levels.len() + 1;
        let mut group = Group::new().add(rectangle(0.0, 0.0, self.width, self.height, &shade(0, count)));
        for (index, &level) in levels.iter().enumerate() {
            let path =
                Path::new().set("d", self.outline(grid.rings(level))).set("fill", shade(index + 1, count));
            group.append(path.set("stroke", "#000").set("stroke-opacity", 0.3).set("stroke-width", 0.5));
        }
        group.add(Path::new().set("d", self.outline(grid.holes())).set("fill", "#bdbdbd"))
    }

    fn outline(&self, rings: Vec<Vec<Point>>) -> String {
        rings.iter().map(|ring| trace(ring.iter().filter_map(|&point| self.pixel(point)))).collect()
    }

    /// Hides what lies outside the grid, where its curves close.
    fn crop(&self, grid: &Grid, shapes: Group) -> Group {
        let [Some(from), Some(to)] = grid.corners().map(|corner| self.pixel(corner)) else {
            return Group::new();
        };
        let (x, y) = (from.0.min(to.0), from.1.min(to.1));
        let window = window(x, y, (from.0 - to.0).abs(), (from.1 - to.1).abs());
        Group::new().set("fill-rule", "evenodd").add(window.add(shapes))
    }
}

/// Clips its children. A clip path would need an id, which could clash between the pictures of one page.
pub(super) fn window(x: f64, y: f64, width: f64, height: f64) -> SVG {
    let [x, y, width, height] = [x, y, width, height].map(|length| format!("{length:.1}"));
    let view = format!("{x} {y} {width} {height}");
    SVG::new().set("viewBox", view).set("x", x).set("y", y).set("width", width).set("height", height)
}

/// The series' sample in the legend, 22 pixels wide, from `(x, y)` at its left middle.
pub(super) fn swatch(series: &Series, colour: Colour, (x, y): Point) -> Group {
    let line = || stroke(trace([(x, y), (x + 22.0, y)]), series, colour);
    let dot = || dots([(x + 11.0, y)], series, colour);
    match series.shape {
        Shape::Line { marked: false, .. } => Group::new().add(line()),
        Shape::Line { marked: true, .. } => Group::new().add(line()).add(dot()),
        Shape::Markers(_) => Group::new().add(dot()),
        _ => Group::new().add(tint(format!("M{x:.1} {:.1}h22v12h-22z", y - 6.0), colour)),
    }
}

pub(super) fn rectangle(x: f64, y: f64, width: f64, height: f64, fill: &str) -> Rectangle {
    let [x, y, width, height] = [x, y, width, height].map(|length| format!("{length:.1}"));
    Rectangle::new().set("x", x).set("y", y).set("width", width).set("height", height).set("fill", fill)
}

/// Path data through the points, without those that make no visible difference.
pub(super) fn trace(points: impl IntoIterator<Item = Point>) -> String {
    let mut points: Vec<Point> = points.into_iter().collect();
    let last = points.pop();
    points.dedup_by(|next, kept| (next.0 - kept.0).abs() + (next.1 - kept.1).abs() < 0.4);
    points.extend(last);
    let mut kept = Vec::from_iter(points.first().copied());
    // Short stretches bound the quadratic worst case.
    for start in (1..points.len()).step_by(64) {
        keep_bends(&points[start - 1..points.len().min(start + 64)], &mut kept);
    }
    let mut data = String::new();
    for (index, (x, y)) in kept.iter().enumerate() {
        data += &format!("{}{x:.1} {y:.1}", if index == 0 { 'M' } else { ' ' });
    }
    // A round cap makes a lone point visible.
    if points.len() == 1 { data + "h0" } else { data }
}

/// Adds the points after the first that keep the line within a tenth of a pixel (Douglas and Peucker, 1973).
fn keep_bends(points: &[Point], kept: &mut Vec<Point>) {
    let (from, to) = (points[0], points[points.len() - 1]);
    let (dx, dy) = (to.0 - from.0, to.1 - from.1);
    let distance = |index: usize| {
        let (x, y) = (points[index].0 - from.0, points[index].1 - from.1);
        let along = ((x * dx + y * dy) / (dx * dx + dy * dy).max(1e-12)).clamp(0.0, 1.0);
        (index, (x - along * dx).hypot(y - along * dy))
    };
    match (1..points.len() - 1).map(distance).max_by(|a, b| a.1.total_cmp(&b.1)) {
        Some((bend, distance)) if distance > 0.1 => {
            keep_bends(&points[..=bend], kept);
            keep_bends(&points[bend..], kept);
        }
        _ => kept.push(to),
    }
}

fn pen(data: String, colour: Colour, width: f64) -> Path {
    let path = Path::new().set("d", data).set("fill", "none").set("stroke", colour.css());
    path.set("stroke-width", width).set("stroke-linejoin", "round").set("stroke-linecap", "round")
}

fn stroke(data: String, series: &Series, colour: Colour) -> Path {
    let path = pen(data, colour, if series.thin { 0.8 } else { 1.8 });
    let path = if series.faint { path.set("stroke-opacity", 0.45) } else { path };
    if series.dashed { path.set("stroke-dasharray", "5 5") } else { path }
}

fn dots(points: impl IntoIterator<Item = Point>, series: &Series, colour: Colour) -> Path {
    pen(points.into_iter().map(|point| trace([point])).collect(), colour, if series.thin { 3.5 } else { 6.5 })
}

fn tint(data: String, colour: Colour) -> Path {
    Path::new().set("d", data).set("fill", colour.css()).set("fill-opacity", 0.25)
}
