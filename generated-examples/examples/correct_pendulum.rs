//! Trains a network on a damped pendulum through Euler's method, and takes the method's bias out again.
//!
//! `cargo run --profile training -p generated-examples --features candle --example correct_pendulum`

mod training {
    pub mod network;
}

use std::cell::RefCell;

use indicatif::ProgressBar;
use kutta::Stepper;
use kutta::learnability::Integrator;
use kutta::methods::{Euler, Rk4};
use kutta::plot::{Colour, Figure, Series};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use training::network::{Data, Network, Result, Schedule, State};

const H: f64 = 0.1;
const SCHEDULE: Schedule = Schedule { steps: 8000, batch: 64, rate: 0.03 };

fn pendulum(&[angle, speed]: &State) -> Result<State> {
    Ok([speed, -angle.sin() - 0.2 * speed])
}

/// States whose energy is too low to swing over the top. Damping keeps their orbits among them.
fn swinging(count: usize, rng: &mut Xoshiro256PlusPlus) -> Vec<State> {
    let states = std::iter::repeat_with(|| [(); 2].map(|()| rng.random_range(-3.0..3.0_f64)));
    states.filter(|[angle, speed]| 0.5 * speed * speed - angle.cos() < 0.8).take(count).collect()
}

/// The states at times `0, h, ..., count h`.
fn orbit(slope: impl Fn(&State) -> Result<State>, mut u: State, h: f64, count: usize) -> Result<Vec<State>> {
    let field = |_t: f64, u: &State, du: &mut State| slope(u).map(|slope| *du = slope);
    let mut stepper = Stepper::new(Rk4, &u);
    let mut states = vec![u];
    for _ in 0..count {
        stepper.step(&field, 0.0, h, &mut u)?;
        states.push(u);
    }
    Ok(states)
}

fn main() -> Result<()> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2022);
    let before = swinging(10_000, &mut rng);
    let after = before.iter().map(|&u| Ok(orbit(pendulum, u, H / 10.0, 10)?[10])).collect::<Result<_>>()?;
    let network = Network::new(1.5, &mut rng)?;
    let bar = ProgressBar::new(SCHEDULE.steps as u64);
    let residual = network.train(Euler, &Data { before, after, h: H }, &SCHEDULE, || bar.inc(1))?;
    bar.finish_and_clear();

    let learned = |u: &State| Ok(network.slopes(&[*u])?[0]);
    // A failed evaluation becomes NaN, which the correction reports.
    let black_box =
        |u: &[f64], du: &mut [f64]| du.copy_from_slice(&learned(&[u[0], u[1]]).unwrap_or([f64::NAN; 2]));
    let field =
        RefCell::new(Integrator::of::<Euler>().correct(black_box, H)?.with_training_residual(residual)?);
    let corrected = |u: &State| -> Result<(State, f64)> {
        let mut slope = [0.0; 2];
        let estimate = field.borrow_mut().evaluate(u, &mut slope)?;
        Ok((slope, estimate))
    };

    let unseen = swinging(500, &mut rng);
    let mut squares = [0.0; 3];
    for u in &unseen {
        let (truth, (slope, estimate)) = (pendulum(u)?, corrected(u)?);
        let error = |slope: State| (slope[0] - truth[0]).hypot(slope[1] - truth[1]);
        for (sum, error) in squares.iter_mut().zip([error(learned(u)?), error(slope), estimate]) {
            *sum += error * error;
        }
    }
    let [biased, remaining, estimated] = squares.map(|sum| (sum / unseen.len() as f64).sqrt());
    println!("Root mean square error of the field at {} unseen states:", unseen.len());
    println!("  as trained  {biased:.2e}");
    println!(
        "  corrected   {remaining:.2e} (estimated {estimated:.2e}), {:.0} times less",
        biased / remaining
    );

    let angle = |states: Vec<State>| {
        Series::line(states.iter().zip(0..).map(|(u, step)| (H * f64::from(step), u[0])))
    };
    let start = [2.0, 0.0];
    Figure::new("A pendulum learned through Euler's method")
        .with(angle(orbit(pendulum, start, H, 250)?).colour(Colour::Black).label("true"))
        .with(angle(orbit(learned, start, H, 250)?).colour(Colour::Red).label("as trained"))
        .with(
            angle(orbit(|u| Ok(corrected(u)?.0), start, H, 250)?)
                .colour(Colour::Sky)
                .dashed()
                .label("corrected"),
        )
        .x_label("t")
        .y_label("angle")
        .save("pictures/pendulum.svg")?;
    println!("The orbits are in pictures/pendulum.svg.");
    Ok(())
}
