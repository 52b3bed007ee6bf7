//! The iterated smoother.

use crate::Choice;
use kutta::ErrorKind;
use kutta::prelude::*;
use kutta_tests::zoo::{Known, Zoo};
use kutta_tests::{assert_near, relative_error};
use nalgebra::{DMatrix, DVector, Matrix3, Vector3};

/// The most probable path of the logistic equation under a Wiener prior of order 2, by Gauss-Newton on all
/// of its values and second derivatives at once. The equation gives the first derivatives.
fn dense_minimiser(h: f64, steps: usize) -> Vec<f64> {
    let transition = Matrix3::new(1.0, h, h * h / 2.0, 0.0, 1.0, h, 0.0, 0.0, 1.0);
    let noise = Matrix3::from_fn(|i, j| {
        h.powi(5 - (i + j) as i32) / ((5 - i - j) * [2, 1, 1][i] * [2, 1, 1][j]) as f64
    });
    let whiten = noise.cholesky().unwrap().l().try_inverse().unwrap();
    let residuals = |x: &DVector<f64>| {
        let state = |n: usize| {
            if n == 0 {
                Vector3::new(0.125, 0.328125, 0.73828125)
            } else {
                Vector3::new(x[2 * n - 2], 3.0 * x[2 * n - 2] * (1.0 - x[2 * n - 2]), x[2 * n - 1])
            }
        };
        DVector::from_iterator(
            3 * steps,
            (0..steps).flat_map(|n| <[f64; 3]>::from(whiten * (state(n + 1) - transition * state(n)))),
        )
    };
    let mut x = DVector::repeat(2 * steps, 0.5);
    for _ in 0..200 {
        let moved = |j, by| residuals(&(&x + DVector::from_fn(2 * steps, |i, _| by * f64::from(i == j))));
        let jacobian = DMatrix::from_columns(
            &(0..2 * steps).map(|j| (moved(j, 1e-3) - moved(j, -1e-3)) / 2e-3).collect::<Vec<_>>(),
        );
        x -= jacobian.svd(true, true).solve(&residuals(&x), 0.0).unwrap();
    }
    x.iter().copied().step_by(2).collect()
}

#[test]
fn it_finds_the_most_probable_path() {
    let problem = Zoo::Logistic.problem(&[0.125], (0.0, 2.5)).fixed_step(0.5);
    let (posterior, expected) = (problem.solve(Ieks::<2>::new()).unwrap(), dense_minimiser(0.5, 5));
    posterior.states()[1..]
        .iter()
        .zip(&expected)
        .for_each(|(found, expected)| assert_near!(found.mean()[0], *expected, 1e-9));
    assert!((Choice::new(true, 2).solve(&problem).unwrap().states()[2].mean()[0] - expected[1]).abs() > 1e-4);
    assert_eq!(
        problem.solve(Ieks::<2>::new().max_iterations(1)).unwrap_err().kind(),
        ErrorKind::NotConverged
    );
    assert_near!(problem.save(Save::End).solve(Ieks::<2>::new()).unwrap().end().mean()[0], expected[4], 1e-9);
}

#[test]
fn it_beats_ek1_on_a_coarse_grid_and_settles_on_a_fine_one() {
    let error = |known: &Known, found: crate::Found| {
        let means: Vec<f64> = known.times.iter().flat_map(|&t| found.at(t).unwrap().mean().clone()).collect();
        relative_error(&means, &known.states.concat())
    };
    for (name, h) in [("logistic", 0.75), ("fitzhugh_nagumo", 0.25)] {
        let known = Known::named(name);
        let problem = known.problem().fixed_step(h);
        let [iterated, once] =
            [problem.solve(Ieks::<2>::new()).unwrap(), Choice::new(true, 2).solve(&problem).unwrap()]
                .map(|found| error(&known, found));
        assert!(iterated < once, "{name}: {iterated} against {once}");
    }
    for known in ["van_der_pol", "lorenz63"].map(Known::named) {
        let problem = Problem::new(known.zoo.closure(), known.start.clone(), known.span()).stops([1.0]);
        assert!(error(&known, problem.solve(Ieks::<4>::new()).unwrap()) < 1e-3, "{}", known.name);
    }
}
