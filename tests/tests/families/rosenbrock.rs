//! Rosenbrock methods.

use kutta::Tableau;
use kutta::methods::*;
use kutta::prelude::*;
use kutta::study::{TestProblem, problems};
use kutta_tests::{assert_near, relative_error};
use nalgebra::DMatrix;

use crate::{assert_refused, published, read};

const CATALOG: [&Tableau; 3] = [Ros34Pw2::TABLEAU, Rodas4::TABLEAU, Rodas5P::TABLEAU];

#[allow(clippy::ptr_arg, reason = "a field takes its state's own type")]
fn robertson(_: f64, u: &Vec<f64>, du: &mut Vec<f64>) {
    let (slow, medium, fast) = (0.04 * u[0], 1e4 * u[1] * u[2], 3e7 * u[1] * u[1]);
    du.copy_from_slice(&[medium - slow, slow - medium - fast, fast]);
}

#[test]
fn stiff_problems_take_few_steps() {
    for method in CATALOG {
        let hires = problems::hires().on_vec();
        let solution = hires.problem().solve(method).unwrap();
        let (error, stats) = (relative_error(solution.end(), hires.end()), solution.stats());
        assert!(error < 1e-5 && stats.steps < 1000, "{}: {error:e}, {stats:?}", method.name);
        // A closure's Jacobian is made of differences.
        let long =
            Problem::new(robertson, vec![1.0, 0.0, 0.0], (0.0, 1e11)).atol(1e-14).solve(method).unwrap();
        assert_near!(long.end()[0] / 2.0833401497e-8, 1.0, 1e-4, "{}", method.name);
    }
}

#[test]
fn a_singular_mass_matrix_is_solved_between_the_steps_too() {
    // x' + z' = cos t - x^2 and 0 = z - sin t, so x = 1 / (1 + t).
    let field =
        field!(|t, u, du| (du[0], du[1]) = (2.0 * (t.cos() - u[0] * u[0]), u[1].sinh() - t.sin().sinh()));
    let problem = Problem::new(field, vec![1.0, 0.0], (0.0, 4.0)).mass_matrix(DMatrix::from_row_slice(
        2,
        2,
        &[2.0, 2.0, 0.0, 0.0],
    ));
    for method in CATALOG.into_iter().chain([published("RODAS3"), published("Rodas5")]) {
        let solution = problem.clone().atol(1e-6).solve(method).unwrap();
        for t in (0..400).map(|i| f64::from(i) / 100.0) {
            let error = relative_error(&solution.at(t).unwrap(), &[1.0 / (1.0 + t), t.sin()]);
            assert!(error < 3e-5, "{} at {t}: {error:e}", method.name);
        }
        assert!(solution.stats().steps < 600, "{}", method.name);
    }
}

#[test]
fn a_closure_that_reads_the_time_keeps_the_order() {
    let field = |t: f64, u: &Vec<f64>, du: &mut Vec<f64>| du[0] = (3.0 * t).cos() * u[0] * u[0];
    let problem = Problem::new(field, vec![1.0], (0.0, 4.0))
        .jacobian(|t, u, j| j[(0, 0)] = 2.0 * (3.0 * t).cos() * u[0]);
    let study = TestProblem::new("growth", problem, vec![1.0 / (1.0 - f64::sin(12.0) / 3.0)]);
    assert_near!(study.convergence(Rodas5P::TABLEAU).unwrap().order(), 5.0, 0.3);
}

#[test]
fn only_a_w_method_keeps_its_order_with_a_wrong_jacobian() {
    let fehlberg = problems::fehlberg().on_vec();
    let problem = fehlberg.problem().jacobian(|_, _, j| j.copy_from_slice(&[-1.0, 0.5, 0.2, 0.3]));
    let study = TestProblem::new("inexact", problem, fehlberg.end().clone());
    for method in CATALOG {
        assert_near!(
            study.convergence(method).unwrap().order(),
            method.inexact_jacobian_order.unwrap() as f64,
            0.2
        );
    }
}

#[test]
fn a_wrong_jacobian_is_harmless_or_refused() {
    for (method, slope) in CATALOG.into_iter().flat_map(|method| {
        [0.0, -0.9, -1.0, -1.0005, -1.01, -3.0, -1e3, -1e5, -1e9].map(|slope| (method, slope))
    }) {
        let decay = Problem::new(field!(|_t, u, du| du[0] = -u[0]), vec![1.0], (0.0, 1.0)).save(Save::End);
        match decay.jacobian(|_, _, j| j[(0, 0)] = slope).solve(method) {
            Ok(solution) => {
                assert_near!(solution.end()[0], f64::exp(-1.0), 1e-5, "{} with {slope}", method.name)
            }
            Err(error) => {
                let needs_exact =
                    method.inexact_jacobian_order != Some(method.order) && (slope + 1.0_f64).abs() > 1e-3;
                assert!(
                    (needs_exact || slope < -100.0) && error.to_string().contains("supplied Jacobian"),
                    "{error}"
                );
            }
        }
    }
}

#[test]
fn what_cannot_be_run_is_refused() {
    let decay = Problem::new(field!(|_t, u, du| du[0] = -u[0]), vec![1.0], (0.0, 1.0));
    assert_refused(
        decay.solve(read("struct M { |; | 1; --- | 1/2, 1/2; gamma { 0; -1, 1; } }")),
        "diagonal of gamma",
    );
    let euler = read("struct M { |; --- | 1; gamma { 1; } }");
    assert_near!(decay.solve(euler).unwrap().end()[0], f64::exp(-1.0), 1e-3);
    assert_refused(decay.mass_matrix(DMatrix::identity(1, 1)).solve(euler), "mass matrix");
}

/// A stiff wall holds `u' = 2 cos t` at 1 while that pushes against it, and lets go at each maximum of the sine.
#[test]
fn a_jacobian_that_collapses_within_a_step_is_noticed() {
    let wall = field!(|t, u, p, du| {
        let depth = u[0] - 1.0;
        let excess = if p[0] > 0.0 { 0.5 * (depth + (depth * depth + p[0]).sqrt()) } else { depth.max(0.0) };
        (du[0], du[1]) = (2.0 * t.cos() - 1e5 * excess, (3.0 * t).sin() * u[1]);
    });
    for tableau in CATALOG.into_iter().chain([Radau5::TABLEAU, Radau9::TABLEAU, KenCarp4::TABLEAU]) {
        for (softness, rtol, with_mass) in [
            (0.0, 1e-6, false),
            (0.0, 1e-6, true),
            (0.0, 1e-3, false),
            (1e-14, 1e-6, false),
            (1e-10, 1e-3, false),
        ] {
            let mut problem = Problem::new(wall.params([softness]), vec![0.0, 1.0], (0.0, 30.0)).rtol(rtol);
            if with_mass {
                problem = problem.mass_matrix(kutta::nalgebra::DMatrix::identity(2, 2));
            }
            let solution = problem.solve(tableau).unwrap();
            for t in [4.0, 10.5, 17.0, 23.5, 30.0] {
                let miss = solution.at(t).unwrap()[0] - (2.0 * f64::sin(t) - 1.0);
                assert!(
                    miss.abs() < 30.0 * rtol,
                    "{} at {t}, {softness} {rtol} {with_mass}: {miss}",
                    tableau.name
                );
            }
        }
    }
}
