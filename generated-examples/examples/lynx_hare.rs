//! Fits Lotka and Volterra's model to twenty years of hare and lynx pelts.
//!
//! The counts, in thousands, are the Hudson's Bay Company's, as used in Carpenter, "Predator-Prey Population
//! Dynamics: the Lotka-Volterra model in Stan" (2018).

use kutta::fit::Fit;
use kutta::methods::Tsit5;
use kutta::prelude::*;

const HARE: [f64; 21] = [
    30.0, 47.2, 70.2, 77.4, 36.3, 20.6, 18.1, 21.4, 22.0, 25.4, 27.1, 40.3, 57.0, 76.6, 52.3, 19.5, 11.2,
    7.6, 14.6, 16.2, 24.7,
];
const LYNX: [f64; 21] = [
    4.0, 6.1, 9.8, 35.2, 59.4, 41.7, 19.0, 13.0, 8.3, 9.1, 7.4, 8.0, 12.3, 19.5, 45.7, 51.1, 29.7, 15.8, 9.7,
    10.1, 8.6,
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let years: Vec<f64> = (1900..=1920).map(f64::from).collect();
    let pelts: Vec<[f64; 2]> = HARE.into_iter().zip(LYNX).map(Into::into).collect();
    let data = Observations::new(&years, &pelts, 1.0)?;

    let model = field!(|_t, u, p, du| {
        du[0] = (p[0] - p[1] * u[1]) * u[0];
        du[1] = (p[3] * u[0] - p[2]) * u[1];
    });
    let fit = Fit::new([0.5, 0.02, 1.0, 0.02, 30.0, 4.0], &data, |[a, b, c, d, hare, lynx]| {
        Problem::new(model.params([a, b, c, d]), [hare, lynx], (1900.0, 1920.0)).rtol(1e-9)
    });
    let fit = fit.unknown_noise();

    let estimate = fit.least_squares(Tsit5)?;
    println!("Least squares, for a, b, c, d and the hares and lynxes of 1900\n{estimate}");
    println!("The Fenrir likelihood\n{}", fit.maximum_likelihood(Ek1::<5>::new(), Likelihood::Fenrir)?);

    estimate.figure().x_label("year").y_label("thousands of pelts").save("pictures/lynx_hare.svg")?;
    println!("Wrote pictures/lynx_hare.svg");
    Ok(())
}
