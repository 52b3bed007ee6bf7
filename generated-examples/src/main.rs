//! A tour of kutta: `cargo run --release -p generated-examples`. It writes its pictures into `pictures/`.

mod pictures;
mod predators;

use kutta::methods::{Radau5, Tsit5};
use kutta::plot::{self, Colour, Figure, Series};
use kutta::prelude::*;
use pictures::{Result, save};

fn main() -> Result {
    solve()?;
    doubt()?;
    stiffen()?;
    dose()?;
    declare()?;
    converge()?;
    learn()
}

/// It is stiff where the parameter is large.
fn van_der_pol(stiffness: f64) -> Problem<impl kutta::Field<[f64; 2]>, [f64; 2]> {
    let oscillator = field!(|_t, u, p, du| {
        du[0] = u[1];
        du[1] = p[0] * ((1.0 - u[0] * u[0]) * u[1] - u[0]);
    });
    Problem::new(oscillator.params([stiffness]), [2.0, 0.0], (0.0, 6.3))
}

fn solve() -> Result {
    println!("1. Solve with nothing to choose: `Auto` on van der Pol's oscillator, as it grows stiff\n");
    println!("   {:>9} {:>10} {:>11} {:>14}", "stiffness", "at the end", "steps", "Tsit5's steps");
    for stiffness in [1.0, 1e2, 1e4] {
        let problem = van_der_pol(stiffness);
        let (solution, explicit) = (problem.solve(Auto)?, problem.solve(Tsit5)?);
        let (end, steps) = (solution.end()[0], solution.stats().steps);
        println!("   {stiffness:>9} {end:>10.4} {steps:>11} {:>14}", explicit.stats().steps);
    }
    Ok(())
}

fn doubt() -> Result {
    println!("\n2. Solve far too loosely: both solvers are wrong, and only the filter says so\n");
    let loose = predators::Loose::solve()?;
    println!("   {:>4} {:>10} {:>8} {:>8}", "t", "true prey", "Tsit5", "EK0");
    for t in [5.0, 10.0, 15.0, 20.0] {
        let (exact, classic, found) =
            (loose.reference.at(t)?[0], loose.classic.at(t)?[0], loose.filter.at(t)?);
        println!("   {t:>4} {exact:>10.2} {classic:>8.2} {:>8.2} ± {:.2}", found.mean()[0], found.std()[0]);
    }
    save(&loose.figure()?, "error-bars")
}

fn stiffen() -> Result {
    println!("\n3. Solve a stiff problem with error bars: EK1 on van der Pol's oscillator\n");
    let problem = |tolerance: f64| van_der_pol(1000.0).rtol(tolerance).atol(tolerance);
    let reference = problem(1e-11).solve(Radau5)?;
    let solve = |tolerance: f64| -> Result<_> {
        let posterior = problem(tolerance).solve(Ek1::<3>::new())?;
        let (steps, end) = (posterior.stats().steps, posterior.end());
        let error = (end.mean()[0] - reference.end()[0]).abs();
        println!("   {tolerance:>9.0e} {steps:>6} {:>19.1e} {error:>11.1e}", end.std()[0]);
        Ok(posterior)
    };
    println!("   {:>9} {:>6} {:>19} {:>11}", "tolerance", "steps", "reported deviation", "true error");
    let posterior = solve(1e-2)?;
    solve(1e-4)?;
    solve(1e-6)?;
    let position = ["position"];
    let bands = plot::posterior(&posterior, position)?
        .against("true solution", plot::solution(&reference, position)?);
    let errors = plot::errors(&posterior, position, |t| reference.at(t))?;
    save(
        &Figure::grid(
            "EK1 on van der Pol's oscillator, at tolerance 0.01",
            2,
            [bands.y_range(-5.0..=5.0), errors],
        ),
        "van-der-pol",
    )
}

fn dose() -> Result {
    println!("\n4. Dose 100,000 patients, whose clearance and threshold of saturation differ\n");
    let body = field!(|_t, u, p, du| {
        du[0] = -u[0];
        du[1] = u[0] - p[0] * u[1].min(p[1]);
    });
    let hours: Vec<_> = (0..=96).map(|k| 0.5 * f64::from(k)).collect();
    let problem = Problem::new(body.params([0.2, 8.0]), [0.0, 0.0], (0.0, 48.0))
        .actions([0.0, 12.0, 24.0], |_, _, u| u[0] += 10.0)
        .save(Save::At(hours.clone()));
    let patients: Vec<_> = (0..100_000)
        .flat_map(|i| [0.1 + 2e-4 * f64::from(i / 100), 5.0 + 0.06 * f64::from(i % 100)])
        .collect();
    let summary = problem.batch().params(&patients).summarise(Auto, &[0.05, 0.5, 0.95])?;
    let in_blood = |level: usize, time: usize| summary.quantiles()[level][2 * time + 1];
    println!("   {:>4} {:>6} {:>7} {:>6}", "t", "5%", "median", "95%");
    for k in [8, 32, 56, 96] {
        println!(
            "   {:>4} {:>6.2} {:>7.2} {:>6.2}",
            hours[k],
            in_blood(0, k),
            in_blood(1, k),
            in_blood(2, k)
        );
    }
    let times = || hours.iter().copied().enumerate();
    let band = Series::band(times().map(|(k, t)| (t, in_blood(0, k), in_blood(2, k))))
        .label("5% to 95%")
        .colour(Colour::Blue);
    let median = Series::line(times().map(|(k, t)| (t, in_blood(1, k)))).label("median").colour(Colour::Blue);
    save(
        &Figure::new("A drug in the blood of 100,000 patients").x_label("hours").with(band).with(median),
        "patients",
    )
}

tableau! {
    /// Zonneveld's pair: the classical method, and a fifth stage that estimates its error.
    #[order(4, embedded = 3)]
    struct Zonneveld {
        0   | ;
        1/2 | 1/2;
        1/2 | 0,    1/2;
        1   | 0,    0,    1;
        3/4 | 5/32, 7/32, 13/32, -1/32;
        --------------------------------------
            | 1/6,  1/3,  1/3,   1/6,   0;
            | -1/2, 7/3,  7/3,   13/6,  -16/3;
    }
}

// What the compiler found out is constant, so a program can insist on it.
const _: () = assert!(Zonneveld::EXPLICIT && Zonneveld::REAL_STABILITY_INTERVAL > 2.78);

fn declare() -> Result {
    let tableau = Zonneveld::TABLEAU;
    println!("\n5. Declare a method, and the compiler analyses it\n");
    tableau.printed.lines().for_each(|line| println!("   {line}"));
    println!("\n   order                 {}, from the conditions of the rooted trees", Zonneveld::ORDER);
    println!("   embedded order        {}", Zonneveld::EMBEDDED_ORDER.unwrap_or(0));
    println!("   principal error norm  {:.4}", Zonneveld::PRINCIPAL_ERROR_NORM);
    println!("   stability function    R(z) = {}", tableau.stability_formula);
    let (real, imaginary) = (Zonneveld::REAL_STABILITY_INTERVAL, Zonneveld::IMAGINARY_STABILITY_INTERVAL);
    println!("   stable                to -{real:.3} and to ±{imaginary:.3}i");
    save(&plot::stability_region(tableau), "stability")
}

fn converge() -> Result {
    println!("\n6. Solve with it: Lotka and Volterra's predators and prey\n");
    println!("   {:>9} {:>6} {:>12} {:>17}", "tolerance", "steps", "evaluations", "error at the end");
    let reference = predators::reference()?;
    for tolerance in [1e-3, 1e-6, 1e-9] {
        let solution = predators::problem().rtol(tolerance).atol(tolerance).solve(Zonneveld)?;
        let (stats, error) = (solution.stats(), (solution.end()[0] - reference.end()[0]).abs());
        println!("   {tolerance:>9.0e} {:>6} {:>12} {error:>17.1e}", stats.steps, stats.evaluations);
    }
    Ok(())
}

fn learn() -> Result {
    println!("\n7. See what a network would learn through it\n");
    println!(
        "   Trained on samples of u' = lambda u, it learns u' = alpha u. With z = h lambda and w = h alpha,"
    );
    println!("   {}\n", Zonneveld::TABLEAU.learnability_equation);
    println!("   {:>6} {:>18} {:>14}", "z", "w", "model's error");
    for frequency in [0.25, 0.5, 1.0, 2.0] {
        let root = learnability::analyse::<Zonneveld>(Complex::new(0.0, frequency))?.principal()?;
        println!("   {frequency:>5.2}i {:>18.5} {:>14.1e}", root.w, root.coefficient());
    }
    save(&plot::learnability(Zonneveld::TABLEAU), "learnability")
}
