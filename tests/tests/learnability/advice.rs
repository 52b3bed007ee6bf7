//! Rankings, step sizes and spectra.

use std::f64::consts::{PI, TAU};

use kutta::learnability::{Warning, advise, advise_among, eigenvalues, eigenvalues_at};

use crate::{C64, assert_close, assert_refused, c, integrator};

#[test]
fn the_ranking_follows_the_worst_eigenvalue() {
    let integrators =
        [("Euler", 1), ("Euler", 4), ("Midpoint", 1), ("Rk4", 1)].map(|(name, n)| integrator(name, n));
    let advice = advise_among(integrators, &[c(-0.1, 0.0), c(0.0, -10.0)], 0.1).unwrap();
    let names = |ratings: Vec<&kutta::learnability::Rating>| {
        ratings.iter().map(|rating| rating.integrator.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(names(advice.ranking().iter().collect()), ["Rk4", "Midpoint", "Euler x 4", "Euler"]);
    assert_eq!(names(advice.front()), ["Euler", "Midpoint", "Rk4"]);
    assert_close(advice.ranking()[1].worst_coefficient, 0.120_626_119_63, 1e-9);
    assert_eq!(advice.ranking()[1].worst_eigenvalue, c(0.0, 10.0));
    assert_eq!(advice.cheapest(0.2).unwrap().integrator.name(), "Midpoint");
    assert!(advice.cheapest(1e-6).is_none());
}

#[test]
fn cost_leaves_out_stages_that_only_estimate_the_error() {
    assert_eq!(
        [("Bs3", 1), ("Dopri5", 2), ("Radau5", 1)].map(|(name, n)| integrator(name, n).cost()),
        [3, 12, 3]
    );
}

#[test]
fn no_method_is_recommended_for_aliased_data() {
    let advice = advise(&[c(0.0, 7.5)], 1.0).unwrap();
    assert!(advice.cheapest(0.5).is_none());
    assert!(advice.ranking().iter().all(|rating| rating.warnings[0].0 == Warning::Aliasing));
    // An exact integrator learns 7.5i - 2 pi i.
    assert_close(
        integrator("Rk4", 1000).rate(&[c(0.0, 7.5)], 1.0).unwrap().worst_coefficient,
        TAU / 7.5,
        1e-9,
    );
}

#[test]
fn a_stiff_spectrum_gets_advice() {
    let advice = advise(&[c(-1.0, 0.0), c(-1e7, 0.0), c(-1e5, 1e9), C64::ZERO], 0.1).unwrap();
    assert!(advice.ranking().iter().all(|rating| rating.worst_coefficient > 0.99));
}

#[test]
fn the_largest_step_just_meets_the_tolerance() {
    // For Euler, 1 - (1 - exp(-x)) / x = 1 / e at x = 1.
    let h = integrator("Euler", 1).largest_step(&[c(-4.0, 0.0), c(-1.0, 0.0)], (-1.0_f64).exp()).unwrap();
    assert_close(h, 0.25, 1e-8);
    let spectrum = [c(-3.0, 0.0), c(-0.1, 2.9), c(0.5, 1.0), C64::ZERO];
    for tableau in kutta::methods::ALL {
        let integrator = integrator(tableau.name, 1);
        for tolerance in [1e-4, 1e-20] {
            let h = integrator.largest_step(&spectrum, tolerance).unwrap();
            let worst = |h| integrator.rate(&spectrum, h).unwrap().worst_coefficient;
            assert!((1..=20).all(|part| worst(h * f64::from(part) / 20.0) <= tolerance), "{integrator}");
            assert!(worst(1.0001 * h) > tolerance, "{integrator}");
        }
    }
    assert_close(integrator("Rk4", 64).largest_step(&[c(0.0, 2.0)], 0.1).unwrap(), PI / 2.0, 1e-8);
    assert_eq!(integrator("Rk4", 1).largest_step(&[C64::ZERO], 0.1).unwrap(), f64::INFINITY);
}

#[track_caller]
fn assert_spectrum(found: &[C64], expected: &[C64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for value in expected {
        assert!(found.iter().any(|x| (x - value).norm() <= tolerance), "{value} is not among {found:?}");
    }
}

#[test]
fn eigenvalues_of_matrices_that_stall_the_plain_iteration() {
    for size in 2..=24 {
        let ring: Vec<Vec<f64>> =
            (0..size).map(|i| (0..size).map(|j| f64::from(j == (i + 1) % size)).collect()).collect();
        let unity: Vec<C64> = (0..size).map(|k| C64::cis(TAU * f64::from(k) / f64::from(size))).collect();
        assert_spectrum(&eigenvalues(&ring).unwrap(), &unity, 1e-12);

        let skew: Vec<Vec<f64>> = (0..size)
            .map(|i| (0..size).map(|j| f64::from(j == i + 1) - f64::from(i == j + 1)).collect())
            .collect();
        let waves = (1..=size).map(|k| c(0.0, 2.0 * (PI * f64::from(k) / f64::from(size + 1)).cos()));
        assert_spectrum(&eigenvalues(&skew).unwrap(), &waves.collect::<Vec<_>>(), 1e-12);

        let mut ones = vec![C64::ZERO; size as usize];
        ones[0] = f64::from(size).into();
        assert_spectrum(&eigenvalues(&vec![vec![1.0; size as usize]; size as usize]).unwrap(), &ones, 1e-12);
    }
    assert_spectrum(&eigenvalues(&[[0.0; 3]; 3]).unwrap(), &[C64::ZERO; 3], 0.0);
    assert_spectrum(
        &eigenvalues(&[[0.0, 1e-12], [-1e12, 0.0]]).unwrap(),
        &[c(0.0, 1.0), c(0.0, -1.0)],
        1e-12,
    );
    assert_spectrum(&eigenvalues(&[[0.0, 1.0], [-1.0, -2.0]]).unwrap(), &[c(-1.0, 0.0); 2], 1e-7);
    let zero_column = [[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [0.0, -4.0, 0.0]];
    assert_spectrum(&eigenvalues(&zero_column).unwrap(), &[C64::ZERO, c(0.0, 2.0), c(0.0, -2.0)], 1e-12);
}

#[test]
fn an_undamped_system_raises_no_warning_about_decay() {
    let springs =
        [[0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0], [-201.0, 200.0, 0.0, 0.0], [200.0, -200.3, 0.0, 0.0]];
    let rating = integrator("BackwardEuler", 1).rate(&eigenvalues(&springs).unwrap(), 0.01).unwrap();
    assert_eq!(rating.warnings, []);
}

#[test]
fn eigenvalues_of_a_field_at_sample_states() {
    let pendulum = |u: &[f64], du: &mut [f64]| du.copy_from_slice(&[u[1], -4.0 * u[0].sin()]);
    let expected = [c(0.0, 2.0), c(0.0, -2.0), c(2.0, 0.0), c(-2.0, 0.0)];
    assert_spectrum(&eigenvalues_at(pendulum, &[[0.0, 0.0], [PI, 0.0]]).unwrap(), &expected, 1e-7);
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    assert_refused(advise(&[], 0.1), "at least one eigenvalue");
    assert_refused(advise(&[C64::ONE, c(f64::NAN, 0.0)], 0.1), "eigenvalue 2");
    assert_refused(advise(&[C64::ONE], 0.0), "positive");
    assert_refused(integrator("Rk4", 1).largest_step(&[C64::ONE], 0.0), "tolerance");
    assert_refused(eigenvalues(&[vec![1.0, 2.0], vec![3.0]]), "row 2 has 1");
    assert_refused(eigenvalues(&[[1.0, f64::NAN], [0.0, 1.0]]), "row 1, column 2");
    assert_refused(eigenvalues_at(|u, du| du[0] = u[0].sqrt(), &[[1.0], [-1.0]]), "state 2");
}

#[test]
fn eigenvalues_of_a_field_do_not_depend_on_how_near_a_state_is_to_zero() {
    let spring = |u: &[f64], du: &mut [f64]| du.copy_from_slice(&[u[1], -9.81 - 10.0 * u[0] - u[1]]);
    let expected = [c(-0.5, f64::sqrt(9.75)), c(-0.5, -f64::sqrt(9.75))];
    for state in [[-0.5, 0.0], [-0.5, 1e-10], [-0.981, 1.3e-15], [1e-20, 1e-300]] {
        assert_spectrum(&eigenvalues_at(spring, &[state]).unwrap(), &expected, 1e-4);
    }
    for half in [1.0, 5e-5, 1e-7] {
        let uptake = |u: &[f64], du: &mut [f64]| du[0] = -half * u[0] / (half + u[0]);
        assert_spectrum(&eigenvalues_at(uptake, &[[0.0]]).unwrap(), &[c(-1.0, 0.0)], 1e-4);
    }
    let single = |u: &[f64], du: &mut [f64]| du[0] = f64::from(-(u[0] as f32).sin());
    assert_spectrum(&eigenvalues_at(single, &[[1.0]]).unwrap(), &[c(-f64::cos(1.0), 0.0)], 1e-3);
}
