//! Second-order and algebraic equations, exponential integrators and conserved quantities.

use crate::Choice;
use kutta::methods::Dop853;
use kutta::prelude::*;
use kutta_tests::zoo::{Zoo, benchmark};
use kutta_tests::{assert_near, relative_error};
use nalgebra::DMatrix;

#[test]
fn second_order_form_needs_fewer_steps() {
    let (problem, end) = benchmark("pleiades");
    let problem = problem.rtol(1e-8).atol(1e-8).save(Save::End);
    let [first, second] = [problem.clone(), problem.second_order()]
        .map(|problem| Choice::new(false, 6).solve(&problem).unwrap());
    assert!(relative_error(second.end().mean(), &end) < 1e-5 && second.stats().steps < first.stats().steps);
    let not_second_order = Zoo::FitzhughNagumo.problem(&[0.0, 0.0], (0.0, 1.0)).second_order();
    assert!(Choice::new(false, 3).solve(&not_second_order).unwrap_err().to_string().contains("first half"));
}

#[test]
fn robertson_in_algebraic_form() {
    let (mass, (_, end)) = (DMatrix::from_partial_diagonal(3, 3, &[1.0, 1.0]), benchmark("robertson"));
    let problem = |start| {
        Zoo::RobertsonAlgebraic.problem(start, (0.0, 100.0)).mass_matrix(mass.clone()).rtol(1e-8).atol(1e-11)
    };
    for order in [2, 3, 5] {
        let posterior = Choice::new(true, order).solve(&problem(&[1.0, 0.0, 0.0])).unwrap();
        for (i, (&found, expected)) in posterior.end().mean().iter().zip(&end).enumerate() {
            assert_near!(found, *expected, 1e-6 * expected, "order {order}");
            assert_near!(found, *expected, 3.0 * posterior.end().std()[i], "order {order}");
        }
    }
    let closure = Problem::new(Zoo::RobertsonAlgebraic.closure(), vec![1.0, 0.0, 0.0], (0.0, 100.0))
        .mass_matrix(mass.clone());
    assert!(relative_error(closure.solve(Ek1::<4>::new()).unwrap().end().mean(), &end) < 1e-5);
    let guessed = Choice::new(true, 3).solve(&problem(&[1.0, 0.0, 0.1])).unwrap();
    assert!(relative_error(guessed.end().mean(), &end) < 1e-6);
}

#[test]
fn exponential_integrators_solve_linear_problems_exactly() {
    let spring = Zoo::VanDerPol { mu: 0.0, nu: 1.0 }.problem(&[1.0, 0.0], (0.0, 50.0)).fixed_step(5.0);
    let spring = spring.linear_part(DMatrix::from_row_slice(2, 2, &[0.0, 1.0, -1.0, 0.0]));
    for (jacobian, prior) in
        [(false, Prior::Exponential), (true, Prior::Exponential), (true, Prior::Rosenbrock)]
    {
        let posterior = Choice { prior, ..Choice::new(jacobian, 2) }.solve(&spring).unwrap();
        for t in [50.0, 31.4] {
            assert_near!(posterior.at(t).unwrap().mean()[0], t.cos(), 1e-12, "{prior:?}");
        }
    }
}

#[test]
fn every_prior_and_form_takes_events() {
    let spring = Zoo::VanDerPol { mu: 0.0, nu: 1.0 }.problem(&[1.0, 0.0], (0.0, 3.0)).rtol(1e-7).atol(1e-7);
    let spring = spring.linear_part(DMatrix::from_row_slice(2, 2, &[0.0, 1.0, -1.0, 0.0]));
    let priors = [
        Prior::Wiener,
        Prior::OrnsteinUhlenbeck { rate: -1.0 },
        Prior::Matern { length_scale: 3.0 },
        Prior::Exponential,
        Prior::Rosenbrock,
    ];
    for (index, prior) in priors.into_iter().enumerate() {
        let problem =
            if index.is_multiple_of(2) && index < 3 { spring.clone().second_order() } else { spring.clone() };
        let wall = problem.event(Crossing::Down, |_, u| u[0], |_, u| (u[1] = -u[1], Flow::Continue).1);
        let posterior = wall.solve(Ek1::<4>::new().prior(prior)).unwrap();
        assert_near!(posterior.events()[0].t, std::f64::consts::FRAC_PI_2, 1e-6, "{prior:?}");
        for t in [1.57, 2.9] {
            let found = posterior.at(t).unwrap();
            assert_near!(found.mean()[0], t.cos().abs(), 1e-6, "{prior:?}");
            assert!(found.std()[0] < 1e-5, "{prior:?}");
        }
        let data =
            Observations::new(&[1.0, 2.0], &[[1f64.cos()], [-2f64.cos()]], 1.0).unwrap().components(&[0]);
        assert_near!(
            posterior.log_likelihood(&data).unwrap(),
            -std::f64::consts::TAU.ln(),
            1e-9,
            "{prior:?}"
        );
    }
}

#[test]
fn a_conserved_energy_does_not_drift() {
    let energy = |u: &Vec<f64>| 0.5 * (u[2] * u[2] + u[3] * u[3]) - u[0].hypot(u[1]).recip();
    let orbit = Zoo::Kepler
        .problem(&[0.7, 0.0, 0.0, f64::sqrt(1.3 / 0.7)], (0.0, 1000.0 * std::f64::consts::TAU))
        .save(Save::End);
    let filter = Ek1::<4>::new().calibration(Calibration::Dynamic);
    let orbit = orbit.second_order().rtol(1e-4).atol(1e-4);
    let [free, held] = [orbit.solve(filter), orbit.clone().conserving(energy).solve(filter)]
        .map(|found| (energy(found.unwrap().end().mean()) + 0.5).abs());
    assert!(held < 1e-2 * free, "{held:e} against {free:e}");
}

#[test]
fn wide_systems_take_the_diagonal_form() {
    let start: Vec<f64> = (0..3000).map(|i| 8.0 + f64::from(i).sin()).collect();
    let problem = Zoo::Lorenz96.problem(&start, (0.0, 0.2)).save(Save::End).rtol(1e-4);
    assert!(
        Choice { diagonal: true, ..Choice::new(true, 3) }
            .solve(&problem)
            .unwrap_err()
            .to_string()
            .contains("jacobian_diagonal")
    );
    let exact = problem.clone().rtol(1e-10).solve(Dop853).unwrap();
    let found = problem
        .jacobian_diagonal(|_, _, diagonal| diagonal.fill(-1.0))
        .solve(Ek1::<3>::new().diagonal())
        .unwrap();
    let (mean, std) = (found.end().mean(), found.end().std());
    assert!(relative_error(mean, exact.end()) < 1e-3);
    assert!((0..3000).filter(|&i| (mean[i] - exact.end()[i]).abs() > 3.0 * std[i]).count() < 30);
}
