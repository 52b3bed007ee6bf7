//! Joint samples.

use crate::{Choice, Found};
use kutta::prelude::*;
use kutta_tests::assert_near;
use kutta_tests::zoo::Zoo;
use nalgebra::{DMatrix, DVector};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

const DRAWS: usize = 3000;

/// The mean and covariance of samples, with a time's components together.
fn statistics(posterior: &Found, times: &[f64]) -> (DVector<f64>, DMatrix<f64>) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
    let draws: Vec<_> =
        (0..DRAWS).map(|_| DVector::from_vec(posterior.sample(times, &mut rng).unwrap().concat())).collect();
    let mean = &draws[0] + draws.iter().map(|draw| draw - &draws[0]).sum::<DVector<f64>>() / DRAWS as f64;
    (
        mean.clone(),
        draws.iter().map(|draw| (draw - &mean) * (draw - &mean).transpose()).sum::<DMatrix<f64>>()
            / DRAWS as f64,
    )
}

#[test]
fn samples_have_the_stated_means_and_covariances() {
    let times = [1.9, 0.3, 0.31, 0.31 + 1e-12, 0.5, 2.0, 0.3, 1.1];
    let mut sorted = times.to_vec();
    sorted.sort_by(f64::total_cmp);
    let problem = Zoo::ForcedPendulum.problem(&[1.0, -0.5], (0.0, 2.0)).fixed_step(0.25);
    let matern = Choice { prior: Prior::Matern { length_scale: 2.0 }, ..Choice::new(true, 2) };
    let cases = [
        (Choice::new(false, 3), problem.clone()),
        (Choice::new(true, 3), problem.clone().save(Save::At(sorted))),
        (Choice::new(true, 8).calibrated(Calibration::Global), problem.clone()),
        (
            Choice { diagonal: true, ..Choice::new(true, 3) }.calibrated(Calibration::Dynamic),
            problem.clone().stops([0.5, 1.0]),
        ),
        (matern, problem.second_order()),
    ];
    for (choice, problem) in cases {
        let posterior = choice.solve(&problem).unwrap();
        let (mean, covariance) = statistics(&posterior, &times);
        for (n, &t) in times.iter().enumerate() {
            let (stated, spread) = (posterior.at(t).unwrap(), posterior.covariance(t).unwrap());
            for (i, j) in [(0, 0), (0, 1), (1, 1)] {
                assert_near!(
                    mean[2 * n + i],
                    stated.mean()[i],
                    0.08 * stated.std()[i],
                    "{choice:?}: mean at {t}"
                );
                let scale = stated.std()[i] * stated.std()[j];
                assert_near!(
                    covariance[(2 * n + i, 2 * n + j)],
                    spread[(i, j)],
                    0.11 * scale,
                    "{choice:?}: covariance at {t}"
                );
            }
        }
        let correlation = |a: usize, b: usize| {
            covariance[(2 * a, 2 * b)] / (covariance[(2 * a, 2 * a)] * covariance[(2 * b, 2 * b)]).sqrt()
        };
        assert!(
            correlation(1, 6) > 0.999_999 && correlation(2, 3) > 0.999_999 && correlation(1, 2) > 0.9,
            "{choice:?}"
        );
    }
}

/// The likelihood takes the joint density by filtering, with no sampling in it.
#[test]
fn samples_are_correlated_through_time_as_the_likelihood_has_it() {
    let times = [0.3, 0.4, 1.0, 1.9];
    let problem = Zoo::Logistic.problem(&[0.125], (0.0, 2.0)).fixed_step(0.25);
    let posterior = Choice::new(false, 1).calibrated(Calibration::Global).solve(&problem).unwrap();
    let (mean, covariance) = statistics(&posterior, &times);
    let values = [0, 1, 2, 3].map(|n| [mean[n] + covariance[(n, n)].sqrt()]);
    let noisy = covariance + DMatrix::identity(4, 4) * 1e-6;
    let miss = DVector::from_column_slice(values.as_flattened()) - mean;
    let expected = -0.5
        * (miss.dot(&(noisy.clone().try_inverse().unwrap() * &miss))
            + (noisy * std::f64::consts::TAU).determinant().ln());
    assert_near!(
        posterior.log_likelihood(&Observations::new(&times, &values, 1e-3).unwrap()).unwrap(),
        expected,
        0.1
    );

    let unsmoothed = Choice { smooth: false, ..Choice::new(false, 1) }.solve(&problem).unwrap();
    assert!(
        unsmoothed
            .sample(&times, &mut Xoshiro256PlusPlus::seed_from_u64(0))
            .unwrap_err()
            .to_string()
            .contains("smooth")
    );
}
