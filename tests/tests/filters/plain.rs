//! EK0's fast path against the general filter, which takes the Wiener process as an Ornstein-Uhlenbeck one at rest.

use crate::Choice;
use kutta::prelude::*;
use kutta_tests::assert_near;
use kutta_tests::zoo::Zoo;

#[test]
fn plain_covariances_agree_with_factors() {
    let grid: Vec<f64> = (0..=60).map(|i| 1e-3 * (f64::from(i) + 0.1 * f64::from(i).sin())).collect();
    let times = [0.0004, 0.0112, 0.0113, grid[20], 0.0305, 0.052];
    for (order, d, save) in (1..=5).flat_map(|order| {
        [(4, Save::Steps), (7, Save::At(times.to_vec())), (19, Save::Steps), (1100, Save::Steps)]
            .map(|(d, save)| (order, d, save))
    }) {
        let start: Vec<f64> = (0..d).map(|i| 8.0 + f64::from(i).sin()).collect();
        let problem = Zoo::Lorenz96.problem(&start, (0.0, 0.059)).grid(&grid[..59]).stops([0.03]).save(save);
        let choice = Choice::new(false, order).calibrated(Calibration::Fixed(1e6));
        let [plain, factored] = [Prior::Wiener, Prior::OrnsteinUhlenbeck { rate: 0.0 }]
            .map(|prior| Choice { prior, ..choice }.solve(&problem).unwrap());
        for t in times {
            let (found, expected) = (plain.at(t).unwrap(), factored.at(t).unwrap());
            for i in 0..start.len() {
                assert_near!(found.mean()[i], expected.mean()[i], 1e-11, "order {order}, d = {d}, t = {t}");
                assert_near!(
                    found.std()[i] / expected.std()[i],
                    1.0,
                    1e-6,
                    "order {order}, d = {d}, t = {t}"
                );
            }
        }
        // Noise as small as the deviations makes the density depend on the correlations through time.
        let rows = times.map(|t| [factored.at(t).unwrap().mean()[1]]);
        let data = Observations::new(&times, &rows, factored.end().std()[1]).unwrap().components(&[1]);
        if order <= 3 {
            assert_near!(plain.log_likelihood(&data).unwrap(), factored.log_likelihood(&data).unwrap(), 1e-5);
        }
    }
}

#[test]
fn smoothing_survives_a_noise_that_collapses() {
    // The solution turns into a straight line, so the residuals fall to rounding within a few steps.
    let ramp = |t: f64, _: &Vec<f64>, du: &mut Vec<f64>| du[0] = (1.0 - t).max(0.0).powi(3) + 1.0;
    let problem = Problem::new(ramp, vec![0.0], (0.0, 3.0)).max_step(0.01);
    for order in 1..=5 {
        let choice = Choice::new(false, order).calibrated(Calibration::Dynamic);
        let [smoothed, filtered] =
            [true, false].map(|smooth| Choice { smooth, ..choice }.solve(&problem).unwrap());
        for ((t, smoothed), filtered) in smoothed.times().iter().zip(smoothed.states()).zip(filtered.states())
        {
            assert_near!(
                smoothed.mean()[0],
                t + (1.0 - (1.0 - t).max(0.0).powi(4)) / 4.0,
                1e-5,
                "order {order} at {t}"
            );
            assert!(smoothed.std()[0] <= filtered.std()[0] * (1.0 + 1e-6), "order {order} at {t}");
        }
    }
}
