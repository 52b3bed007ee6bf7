//! The fast paths against the general filter, which takes the Wiener process as an Ornstein-Uhlenbeck one at rest.

use crate::Choice;
use kutta::prelude::*;
use kutta_tests::assert_near;
use kutta_tests::zoo::{Zoo, ZooProblem, benchmark};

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

/// Two stretches of hundreds of steps, which is more than a trail holds.
fn long_problem(d: usize) -> ZooProblem {
    let start: Vec<f64> = (0..d).map(|i| 8.0 + (i as f64).sin()).collect();
    Zoo::Lorenz96.problem(&start, (0.0, 0.6)).stops([0.2])
}

#[test]
fn smoothing_the_mean_alone_gives_the_mean_of_the_whole_smoother() {
    let times = [0.0004, 0.1995, 0.2, 0.3333, 0.5855, 0.59];
    for (jacobian, order, d) in
        [(false, 1, 4), (false, 2, 5), (false, 4, 9), (false, 5, 4), (true, 1, 4), (true, 3, 5), (true, 8, 4)]
    {
        // Steps that leave an error to smooth.
        let problem = long_problem(d).fixed_step(if order > 3 {
            1e-3 * ((order - 3) * (order - 3)) as f64
        } else {
            1e-3
        });
        let (choice, mut smoothed) = (Choice::new(jacobian, order), 0.0_f64);
        let [whole, filtered] = [true, false].map(|smooth| {
            Choice { smooth, ..choice }.calibrated(Calibration::Global).solve(&problem).unwrap()
        });
        for save in [Save::Steps, Save::At(times.to_vec())] {
            let alone = choice.solve(&problem.clone().save(save)).unwrap();
            for (t, i) in times.into_iter().flat_map(|t| (0..d).map(move |i| (t, i))) {
                let [alone, whole, filtered] =
                    [&alone, &whole, &filtered].map(|found| found.at(t).unwrap().mean()[i]);
                assert_near!(alone, whole, 1e-14 + 1e-3 * (whole - filtered).abs(), "{choice:?} at {t}");
                smoothed = smoothed.max((whole - filtered).abs());
            }
        }
        assert!(smoothed > 1e-13 || (order, jacobian) == (1, false), "{choice:?}: {smoothed:e}");
    }
}

#[test]
fn the_dense_covariance_without_factors_agrees_with_them() {
    for (order, name) in [(3, "hires"), (4, "lotka_volterra"), (5, "robertson")] {
        let problem = benchmark(name).0.rtol(1e-5).atol(1e-8);
        let choice = Choice::new(true, order).calibrated(Calibration::Dynamic);
        let [plain, factored] =
            [false, true].map(|smooth| Choice { smooth, ..choice }.solve(&problem).unwrap());
        assert_eq!(plain.stats().steps, factored.stats().steps, "{name}");
        let [found, expected] = [&plain, &factored].map(|found| found.covariance(found.end_time()).unwrap());
        for (i, &std) in factored.end().std().iter().enumerate() {
            assert_near!(plain.end().mean()[i], factored.end().mean()[i], 1e-2 * std, "{name}");
            assert_near!(found[(i, 0)], expected[(i, 0)], 1e-2 * std * factored.end().std()[0], "{name}");
        }
    }
}

#[test]
fn smoothing_the_mean_survives_extreme_stiffness() {
    // Steps reach 1e13 times the fastest time scale. The second component tends to 8e-3 / t.
    let problem = Zoo::Robertson.problem(&[1.0, 0.0, 0.0], (0.0, 1e11)).rtol(1e-7);
    for order in [5, 8] {
        let posterior = Choice::new(true, order).solve(&problem).unwrap();
        for t in (1..=100).map(|i| 1e9 * f64::from(i)) {
            assert_near!(posterior.at(t).unwrap().mean()[1], 8.3e-3 / t, 1e-12, "order {order} at {t}");
        }
    }
}
