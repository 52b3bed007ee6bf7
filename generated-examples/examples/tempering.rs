//! Recovers a pendulum's length from many guesses, by least squares and by tempering.
//!
//! Least squares gets stuck wherever the guess swings a whole beat too fast or too slow.

use kutta::Dual;
use kutta::fit::Fit;
use kutta::methods::Tsit5;
use kutta::prelude::*;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{Distribution, Normal};

const LENGTH: f64 = 3.0;
const NOISE: f64 = 0.1;
const GUESSES: u32 = 30;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let pendulum = field!(|_t, u, p, du| {
        du[0] = u[1];
        du[1] = -9.81 / p[0] * u[0].sin();
    });
    let build = |p: [Dual<1>; 1]| Problem::new(pendulum.params(p), [0.8, 0.0].map(Dual::from), (0.0, 20.0));

    let times: Vec<f64> = (1..=100).map(|i| 0.2 * f64::from(i)).collect();
    let truth = build([LENGTH.into()]).save(Save::At(times.clone())).solve(Tsit5)?;
    let noise = Normal::new(0.0, NOISE)?.sample_iter(Xoshiro256PlusPlus::seed_from_u64(1));
    let angles: Vec<_> = truth.states().iter().zip(noise).map(|(u, noise)| [u[0].value() + noise]).collect();
    let data = Observations::new(&times, &angles, NOISE)?.components(&[0]);

    println!("The length is {LENGTH}.\n{:>8}{:>16}{:>12}", "guess", "least squares", "tempered");
    let mut successes = [0, 0];
    for index in 0..GUESSES {
        let guess = 0.3 * 100_f64.powf(f64::from(index) / f64::from(GUESSES - 1));
        let fit = Fit::new([guess], &data, build).bounds([0.1..=100.0]);
        let results = [fit.least_squares(Tsit5), fit.tempered(Ek1::<3>::new(), Likelihood::Fenrir)];
        let lengths = results.map(|result| result.map_or(f64::NAN, |estimate| estimate.values()[0]));
        println!("{guess:>8.2}{:>16.3}{:>12.3}", lengths[0], lengths[1]);
        for (count, length) in successes.iter_mut().zip(lengths) {
            *count += u32::from((length / LENGTH - 1.0).abs() < 0.02);
        }
    }
    println!("Within 2%, of {GUESSES} guesses: least squares {}, tempered {}", successes[0], successes[1]);
    Ok(())
}
