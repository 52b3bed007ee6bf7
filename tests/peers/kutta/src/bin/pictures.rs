//! Draws the fronts on stdin into the folder that the argument names, one picture for each problem.

use kutta::plot::{Figure, Series};
use std::path::PathBuf;

/// A library's name, and its points `(error, seconds)`.
type Front = (String, Vec<(f64, f64)>);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = PathBuf::from(std::env::args().nth(1).ok_or("name a folder")?);
    let problems: Vec<(String, Vec<Front>)> = serde_json::from_reader(std::io::stdin())?;
    for (problem, fronts) in problems {
        let mut figure = Figure::new(&problem).x_label("relative error").y_label("seconds").log_x().log_y();
        for (library, points) in fronts {
            let series = Series::marked_line(points).label(&library);
            figure = figure.with(if library.starts_with("kutta") { series } else { series.dashed().thin() });
        }
        figure.save(folder.join(format!("{problem}.svg")))?;
    }
    Ok(())
}
