//! Two ways to error bars, compared for cost and honesty: many randomly perturbed solves (ProbInts, Conrad
//! et al., 2017), or one solve by a filter. Both have order 4 and take the same steps on Lotka-Volterra.
//!
//! `RAYON_NUM_THREADS=1 cargo run --release -p generated-examples --example probints`

#[path = "../src/pictures.rs"]
mod pictures;
#[allow(dead_code, reason = "the tour uses the rest")]
#[path = "../src/predators.rs"]
mod predators;

use std::time::{Duration, Instant};

use kutta::methods::Rk4;
use kutta::plot::{self, Figure};
use kutta::prelude::*;
use kutta::{Error, ProbInts, Solution};
use pictures::{Result, save};
use predators::NAMES;

const MEMBERS: usize = 100;

type Pair = [f64; 2];

fn main() -> Result {
    let reference = predators::reference()?;
    println!("rho is the RMS true error over the RMS reported deviation, at 50 times: 1 is honest.");
    println!(
        "\"covered\" is the share of errors within three deviations. ProbInts takes {MEMBERS} solves.\n"
    );
    println!("{:>5}  {:<21} {:>9} {:>9} {:>7} {:>8}", "h", "solver", "time", "RMS error", "rho", "covered");
    // EK0 of this order is unstable here at h = 0.5, where Rk4 is not.
    for h in [0.2, 0.1, 0.02] {
        let problem = predators::problem().fixed_step(h);
        let (time, posterior) = fastest(|| problem.solve(Ek0::<4>::new()));
        let posterior = posterior?;
        report(h, "EK0", time, &reference, |t| posterior.at(t).map(|found| (*found.mean(), *found.std())))?;

        let additive = ProbInts::additive(Rk4, 1.0);
        for (name, solver, calibrate) in [
            ("additive, scale 1", additive, false),
            ("additive, calibrated", additive, true),
            ("steps, calibrated", ProbInts::random_steps(Rk4, 1.0), true),
        ] {
            let (time, ensemble) = fastest(|| {
                let solver = if calibrate { solver.calibrated(&problem)? } else { solver };
                Ok::<_, Error>(Ensemble::solve(MEMBERS, |_| problem.clone(), solver))
            });
            let ensemble = ensemble?;
            report(h, name, time, &reference, |t| {
                ensemble.at(t).map(|spread| (spread.mean(), spread.std()))
            })?;
        }
        println!();
    }

    // Solves so loose that the error is visible.
    let problem = predators::problem().fixed_step(2.0);
    let solver = ProbInts::additive(Rk4, 1.0).calibrated(&problem)?;
    let ensemble = Ensemble::solve(MEMBERS, |_| problem.clone(), solver);
    let perturbed =
        plot::ensemble(&ensemble, NAMES)?.title(format!("ProbInts on Rk4: {MEMBERS} solves, h = 2"));
    let posterior = predators::problem().atol(0.1).rtol(1.0).solve(Ek0::<4>::new())?;
    let filter = plot::posterior(&posterior, NAMES)?.title("EK0 of order 4: one solve, rtol 1");
    let both = Figure::grid("Two ways to error bars", 2, [perturbed, filter]);
    save(&both.against("true solution", plot::solution(&reference, ..)?), "probints")
}

/// The least time of several runs, which other load on the machine disturbs least.
fn fastest<T>(run: impl Fn() -> T) -> (Duration, T) {
    let timed = (0..if cfg!(debug_assertions) { 1 } else { 20 }).map(|_| {
        let start = Instant::now();
        let result = run();
        (start.elapsed(), result)
    });
    timed.min_by_key(|(time, _)| *time).expect("there are runs")
}

fn report(
    h: f64,
    name: &str,
    time: Duration,
    reference: &Solution<Pair>,
    mean_and_std: impl Fn(f64) -> std::result::Result<(Pair, Pair), Error>,
) -> Result {
    let (mut squares, mut variances, mut percent) = (0.0, 0.0, 0);
    for t in (1..=50).map(|i| reference.end_time() * f64::from(i) / 50.0) {
        let ((mean, std), exact) = (mean_and_std(t)?, reference.at(t)?);
        for i in 0..2 {
            let error = mean[i] - exact[i];
            squares += error * error / 100.0;
            variances += std[i] * std[i] / 100.0;
            percent += u32::from(error.abs() <= 3.0 * std[i]);
        }
    }
    let (error, rho) = (squares.sqrt(), (squares / variances).sqrt());
    println!("{h:>5}  {name:<21} {time:>9.1?} {error:>9.1e} {rho:>7.3} {percent:>7}%");
    Ok(())
}
