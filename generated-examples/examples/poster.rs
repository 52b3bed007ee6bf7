//! Redraws the figures of ProbNumDiffEq.jl's poster, after Tronarp et al. (2019) and Bosch et al. (2021).
//!
//! `cargo run --release -p generated-examples --example poster`

#[path = "../src/pictures.rs"]
mod pictures;
#[path = "../src/predators.rs"]
mod predators;

use kutta::plot::{self, Colour, Figure, Series};
use kutta::prelude::*;
use pictures::{Result, save};
use predators::{Loose, NAMES};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

const START: f64 = 0.1;
const END: f64 = 6.0;
const DIFFUSION: f64 = 0.05;

fn main() -> Result {
    println!("How a filter solves u' = u (1 - u)");
    save(&inference()?, "poster-inference")?;

    println!("\nA classic solver beside a filter");
    let loose = Loose::solve()?;
    save(&loose.figure()?, "error-bars")?;

    println!("\nThat posterior in other views");
    let (filter, reference) = (&loose.filter, &loose.reference);
    let samples = plot::samples(filter, NAMES, 15, &mut Xoshiro256PlusPlus::seed_from_u64(1))?;
    let views = [
        samples.against("true solution", plot::solution(reference, ..)?),
        plot::phase_portrait(filter, NAMES)?.against("true solution", plot::phase_portrait(reference, ..)?),
        plot::errors(filter, NAMES, |t| reference.at(t))?,
    ];
    save(&Figure::grid("EK0 of order 5 at atol 0.1 and rtol 1", 3, views), "poster-posterior")
}

/// The belief before any step, after the steps up to each time, and after all of them.
fn inference() -> Result<Figure> {
    let logistic = field!(|_t, u, du| du[0] = u[0] * (1.0 - u[0]));
    let problem = Problem::new(logistic, [START], (0.0, END)).fixed_step(1.5);
    let solver = Ek1::<2>::new().calibration(Calibration::Fixed(DIFFUSION));
    let times = || (0..=120).map(|i| END * f64::from(i) / 120.0);

    // The twice integrated Wiener process from the initial value and its two derivatives.
    let mean = |t: f64| START + START * (1.0 - START) * (t + (0.5 - START) * t * t);
    let reach = |t: f64| 2.0 * (DIFFUSION * t.powi(5) / 20.0).sqrt();
    let band = Series::band(times().map(|t| (t, mean(t) - reach(t), mean(t) + reach(t))));
    let prior = Figure::new("Prior").x_label("t").with(band.colour(Colour::Blue).label("± 2 deviations"));
    let prior = prior.with(Series::line(times().map(|t| (t, mean(t)))).colour(Colour::Blue).label("u"));

    let filter = plot::posterior(&problem.solve(solver.smooth(false))?, ["u"])?.title("Filter");
    let smoother = plot::posterior(&problem.solve(solver)?, ["u"])?.title("Smoother");
    let exact = Series::line(times().map(|t| (t, 1.0 / (1.0 + (1.0 / START - 1.0) * (-t).exp()))));
    let all = Figure::grid("u' = u (1 - u) by EK1 of order 2, in four steps", 3, [prior, filter, smoother]);
    Ok(all.against("true solution", Figure::new("").with(exact)).y_range(-0.2..=1.4))
}
