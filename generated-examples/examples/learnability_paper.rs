//! Trains the networks of Terakawa, Matsubara and Yaguchi (ML4PS workshop, NeurIPS 2020) and redraws their
//! figures 1 to 4 in `pictures/`. Then it trains through a designed method and through Rk4.
//!
//! `cargo run --profile training -p generated-examples --features candle --example learnability_paper`
//!
//! With `-- --quick`, figures 3 and 4 use a 4 by 4 grid in place of 9 by 9.

mod training {
    pub mod designed;
    pub mod linear;
    pub mod network;
}

use std::ops::RangeInclusive;

use candle_core::Tensor;
use indicatif::{ProgressBar, ProgressStyle};
use kutta::learnability::{self, Branch, Integrator};
use kutta::methods::{Euler, Midpoint, Rk4};
use kutta::plot::{self, Colour, Figure, Grid, Series};
use kutta::{Complex, Method};
use training::designed::Oscillatory4;
use training::linear::{self, Run};
use training::network::{Result, states, tensor};

const STEPS: usize = 600;
const REAL: RangeInclusive<f64> = -1.5..=0.5;
const IMAGINARY: RangeInclusive<f64> = 0.25..=2.25;
const FREQUENCIES: [f64; 3] = [1.0, 5.0, 7.5];
const DESIGN_FREQUENCIES: [f64; 3] = [0.5, 1.0, 1.5];

fn main() -> Result<()> {
    let side = match std::env::args().nth(1).as_deref() {
        None => 9,
        Some("--quick") => 4,
        Some(other) => return Err(format!("unknown argument {other}: the only option is --quick").into()),
    };
    let runs = 2 * (FREQUENCIES.len() + side * side + DESIGN_FREQUENCIES.len());
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} networks, {eta} left")?;
    let bar = ProgressBar::new(runs as u64).with_style(style);

    let (euler, midpoint) = (orbits(Euler, &bar)?, orbits(Midpoint, &bar)?);
    let pair = [euler[0].clone(), midpoint[0].clone()];
    Figure::grid("Figure 1a: the samples fit, the equation does not", 3, euler)
        .save("pictures/figure1a.svg")?;
    Figure::grid("Figure 1b: the method decides the bias", 2, pair).save("pictures/figure1b.svg")?;
    contours()?.save("pictures/figure2.svg")?;
    comparison(Euler, "Figure 3", side, &bar)?.save("pictures/figure3.svg")?;
    comparison(Midpoint, "Figure 4", side, &bar)?.save("pictures/figure4.svg")?;
    for frequency in DESIGN_FREQUENCIES {
        reported(Rk4, Complex::new(0.0, frequency), &bar)?;
        reported(Oscillatory4, Complex::new(0.0, frequency), &bar)?;
    }
    bar.finish_and_clear();
    println!("The figures are in pictures/.");
    Ok(())
}

fn report<M: Method>(lambda: Complex<f64>, run: &Run, bar: &ProgressBar) -> Result<()> {
    let principal = learnability::analyse::<M>(lambda)?.principal().ok();
    let found = match run.root {
        Some(root) if Some(root) == principal => format!("{:.4} for the principal root", root.coefficient()),
        Some(root) => format!("{:.4} for another root, {:.3}", root.coefficient(), root.w),
        None => "no root".to_owned(),
    };
    bar.suspend(|| {
        println!("{} at {lambda:.2}: measured {:.4}, against {found}", M::TABLEAU.name, run.measured)
    });
    Ok(())
}

fn reported<M: Method>(method: M, lambda: Complex<f64>, bar: &ProgressBar) -> Result<Run> {
    let run = linear::run(method, lambda, STEPS)?;
    bar.inc(1);
    report::<M>(lambda, &run, bar)?;
    Ok(run)
}

/// For each frequency: the true orbit, the network stepped as in training, and the network as an equation.
fn orbits<M: Method>(method: M, bar: &ProgressBar) -> Result<Vec<Figure>> {
    let panel = |frequency: f64| {
        let network = reported(method, Complex::new(0.0, frequency), bar)?.network;
        let orbit = |count: usize, step: &dyn Fn(&Tensor) -> Result<Tensor>| -> Result<Vec<(f64, f64)>> {
            let mut u = tensor(&[[5.0, 0.0]])?;
            let mut points = vec![(5.0, 0.0)];
            for _ in 0..count {
                u = step(&u)?.detach();
                points.push(states(&u)?[0].into());
            }
            Ok(points)
        };
        let circle =
            (0..=200).map(|index| Complex::from_polar(5.0, std::f64::consts::TAU * f64::from(index) / 200.0));
        Ok(Figure::new(format!("{}, λ = {frequency}i", M::TABLEAU.name))
            .with(Series::line(circle.map(|u| (u.re, u.im))).colour(Colour::Grey).label("true orbit"))
            .with(Series::markers(orbit(20, &|u| network.step(method, u, 1.0))?).label("model, stepped"))
            .with(Series::line(orbit(400, &|u| network.step(Rk4, u, 0.05))?).label("model as an equation"))
            .x_label("Re u")
            .y_label("Im u")
            .equal_axes())
    };
    FREQUENCIES.into_iter().map(panel).collect()
}

fn contours() -> Result<Figure> {
    let (euler, midpoint) = (Integrator::of::<Euler>(), Integrator::of::<Midpoint>());
    let branches =
        [(&euler, Branch::Principal), (&midpoint, Branch::Rightmost(0)), (&midpoint, Branch::Rightmost(1))];
    let mut panels = Vec::new();
    for (integrator, branch) in branches {
        panels.push(plot::learnability_map(integrator, branch, -3.0..=3.0, -3.0..=3.0)?);
    }
    Ok(Figure::grid("Figure 2: Euler, and the midpoint rule's plus and minus roots", 3, panels))
}

/// The coefficient of the principal root beside the measured error of a grid of networks.
fn comparison<M: Method>(method: M, title: &str, side: usize, bar: &ProgressBar) -> Result<Figure> {
    let map = Integrator::of::<M>().map(REAL, IMAGINARY, [side; 2])?;
    let (mut measured, mut largest_gap, mut strays) = (Vec::new(), 0.0_f64, 0);
    for lambda in (0..side * side).map(|index| map.z(index % side, index / side)) {
        let run = linear::run(method, lambda, STEPS)?;
        bar.inc(1);
        if run.root != Some(learnability::analyse::<M>(lambda)?.principal()?) {
            report::<M>(lambda, &run, bar)?;
            strays += 1;
        }
        largest_gap = largest_gap.max(run.root.map_or(0.0, |root| (run.measured - root.coefficient()).abs()));
        measured.push(run.measured);
    }
    let (name, runs) = (M::TABLEAU.name, side * side);
    bar.suspend(|| {
        println!("{name} on the grid: {strays} of {runs} runs found another root than the principal one, or none.");
        println!("{name} on the grid: the measured error is within {largest_gap:.4} of the found root's coefficient.");
    });

    let panel = |title: &str, values: Vec<f64>| {
        let levels = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0];
        Figure::new(title)
            .with(Series::contours(Grid::new(REAL, IMAGINARY, side, values), &levels).label("|w / z − 1|"))
    };
    let panels =
        [panel("Coefficient", map.coefficients(Branch::Principal)), panel("Trained networks", measured)];
    Ok(Figure::grid(format!("{title}: {name}"), 2, panels).x_label("Re z").y_label("Im z").equal_axes())
}
