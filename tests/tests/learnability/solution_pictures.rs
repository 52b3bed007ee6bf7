//! Pictures of solves, read back from their pixels.

use kutta::methods::Rk4;
use kutta::plot::{self, Figure};
use kutta::prelude::*;
use kutta::{Error, Field};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

type Path = Vec<(f64, f64)>;

const BLUE_LINE: &str = r##"stroke="#0072b2""##;
const BLUE_BAND: &str = r##"fill="#0072b2""##;

/// u = radius (cos t, -sin t).
fn circle(radius: f64, end: f64) -> Problem<impl Field<[f64; 2]> + Clone, [f64; 2]> {
    Problem::new(|_t: f64, u: &[f64; 2], du: &mut [f64; 2]| *du = [u[1], -u[0]], [radius, 0.0], (0.0, end))
}

/// The paths that have the attribute, without the legend's, in the units of axes that span `x` and `y`.
fn paths(figure: Figure, attribute: &str, x: [f64; 2], y: [f64; 2]) -> Vec<Path> {
    let svg = figure.x_range(x[0]..=x[1]).y_range(y[0]..=y[1]).to_svg();
    let path = |line: &str| {
        let data = line.split('"').nth(1).unwrap().replace("h0", "");
        let pixels: Vec<f64> = data.split(['M', ' ']).filter_map(|number| number.parse().ok()).collect();
        let point = |at: &[f64]| (x[0] + (x[1] - x[0]) * at[0] / 480.0, y[1] - (y[1] - y[0]) * at[1] / 300.0);
        pixels.chunks(2).map(point).collect()
    };
    let inside = svg.split("</svg>").next().unwrap().lines();
    inside.filter(|line| line.starts_with("<path") && line.contains(attribute)).map(path).collect()
}

#[track_caller]
fn assert_on(path: &Path, miss: impl Fn(f64, f64) -> f64) {
    assert!(path.len() > 25, "only {} points", path.len());
    for &(x, y) in path {
        assert!(miss(x, y).abs() < 0.01, "({x}, {y}) is off by {}", miss(x, y));
    }
}

#[test]
fn a_solution_is_drawn_between_its_steps_in_either_direction() -> Result<(), Error> {
    for (end, times) in [(6.0, [0.0, 6.0]), (-6.0, [-6.0, 0.0])] {
        let solution = circle(1.0, end).fixed_step(0.25).solve(Rk4)?;
        let curve = &paths(plot::solution(&solution, [1])?, BLUE_LINE, times, [-1.0, 1.0])[0];
        assert_on(curve, |t, u| u + t.sin());
        let orbit = &paths(plot::phase_portrait(&solution, ..)?, BLUE_LINE, [-1.0, 1.0], [-1.0, 1.0])[0];
        assert_on(orbit, |x, y| x.hypot(y) - 1.0);
    }
    Ok(())
}

#[test]
fn sparse_output_is_drawn_where_it_was_saved() -> Result<(), Error> {
    for (save, times) in [(Save::At(vec![1.0, 2.0, 4.0]), &[1.0, 2.0, 4.0][..]), (Save::End, &[6.0])] {
        let solution = circle(1.0, 6.0).save(save).solve(Rk4)?;
        let dots = &paths(plot::solution(&solution, ..)?, BLUE_LINE, [0.0, 6.0], [-1.0, 1.0])[1];
        assert_eq!(dots.iter().map(|dot| dot.0).collect::<Vec<_>>(), times);
        assert!(dots.iter().all(|(t, u)| (u - t.cos()).abs() < 0.01));
    }
    Ok(())
}

#[test]
fn bands_samples_and_errors_show_the_posterior() -> Result<(), Error> {
    let solver = Ek0::<2>::new().calibration(Calibration::Fixed(40.0));
    let posterior = circle(1.0, 6.0).fixed_step(0.5).solve(solver)?;
    let at = |t: f64| posterior.at(t).map(|found| (found.mean()[0], found.std()[0])).unwrap();
    let (times, values, (mean, std)) = ([0.0, 6.0], [-3.0, 3.0], at(6.0));
    assert!(std > 0.05);

    let band = &paths(plot::posterior(&posterior, ..)?, BLUE_BAND, times, values)[0];
    assert_on(band, |t, u| (u - at(t).0).abs() - 2.0 * at(t).1);

    let samples = plot::samples(&posterior, [0], 100, &mut Xoshiro256PlusPlus::seed_from_u64(1))?;
    let samples = paths(samples, "stroke-opacity", times, values);
    let squares: f64 = samples.iter().map(|path| (path[path.len() - 1].1 - mean).powi(2)).sum();
    assert_eq!(samples.len(), 100);
    assert!(((squares / 100.0).sqrt() / std - 1.0).abs() < 0.25);

    let errors = plot::errors(&posterior, [0], |t| Ok([t.cos(), -t.sin()]))?;
    let curves = paths(errors, BLUE_LINE, times, [1e-3, 1.0]);
    for (curve, expected) in curves.iter().zip([std, (mean - f64::cos(6.0)).abs()]) {
        let height = (curve[curve.len() - 1].1 - 1e-3) / (1.0 - 1e-3);
        assert!((3.0 * height - 3.0 - expected.log10()).abs() < 0.01);
    }
    assert_eq!(curves.len(), 2);
    Ok(())
}

#[test]
fn an_ensemble_shows_its_mean_and_quantiles() -> Result<(), Error> {
    let ensemble = Ensemble::solve(101, |i| circle(i as f64 / 100.0, 6.0).fixed_step(0.25), Rk4);
    let drawn =
        |attribute| Ok::<_, Error>(paths(plot::ensemble(&ensemble, ..)?, attribute, [0.0, 6.0], [-1.0, 1.0]));
    assert_on(&drawn(BLUE_LINE)?[0], |t, u| u - 0.5 * t.cos());
    assert_on(&drawn(BLUE_BAND)?[0], |t, u| (u - 0.5 * t.cos()).abs() - 0.45 * t.cos().abs());
    Ok(())
}

#[test]
fn what_cannot_be_drawn_is_refused_with_the_cause() -> Result<(), Error> {
    let solution = circle(1.0, 1.0).solve(Rk4)?;
    let failed = Ensemble::solve(2, |_| circle(f64::NAN, 1.0), Rk4);
    for (figure, cause) in [
        (plot::solution(&solution, [2]), "no component 2"),
        (plot::solution(&solution, 0..usize::MAX), "no component 2"),
        (plot::solution(&solution, 0..0), "1 to 1000"),
        (plot::phase_portrait(&solution, ["x"]), "two components"),
        (plot::ensemble(&failed, ..), "NaN"),
    ] {
        let message = figure.expect_err(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
    Ok(())
}
