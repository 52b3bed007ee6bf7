//! IMEX methods.

use kutta::Tableau;
use kutta::methods::*;
use kutta::prelude::*;
use kutta::study::problems;
use kutta_tests::{assert_near, relative_error};

use crate::{assert_refused, published};

const CATALOG: [&Tableau; 4] = [Ars222::TABLEAU, Ark324::TABLEAU, Ark436::TABLEAU, Ark548::TABLEAU];

#[test]
fn a_linear_stiff_part_is_factored_once_for_each_step_size() {
    let fisher = problems::fisher();
    let fixed = fisher.problem().fixed_step(0.05).solve(Ark436::TABLEAU).unwrap();
    assert_eq!((fixed.stats().jacobians, fixed.stats().factorisations), (1, 1));
    assert!(relative_error(fixed.end(), fisher.end()) < 1e-6);
    let adaptive = fisher.problem().solve(Ark436::TABLEAU).unwrap();
    assert!(adaptive.stats().jacobians == 1 && adaptive.stats().factorisations < adaptive.stats().steps);
    assert!(relative_error(adaptive.end(), fisher.end()) < 1e-6);
}

#[test]
fn a_stiff_component_that_the_explicit_part_forces_meets_the_tolerance() {
    for (method, stiffness) in CATALOG
        .into_iter()
        .flat_map(|method| [(method, 1e2), (method, 1e6)])
        .chain([(published("IMEXSSP222"), 1e2)])
    {
        let relaxation = move |t: f64, u: &Vec<f64>, du: &mut Vec<f64>| {
            du[0] = stiffness * (t.sin() - u[0]) * (1.0 + u[0] * u[0])
        };
        let problem = Problem::new(field!(|t, _u, du| du[0] = t.cos()), vec![0.0], (0.0, 5.0))
            .split(relaxation)
            .atol(1e-6);
        let (dense, end) = (problem.solve(method).unwrap(), problem.save(Save::End).solve(method).unwrap());
        let worst = (0..500)
            .map(|i| f64::from(i) / 100.0)
            .map(|t| (dense.at(t).unwrap()[0] - t.sin()).abs())
            .fold(0.0, f64::max);
        let error = worst.max((end.end()[0] - f64::sin(5.0)).abs());
        assert!(error < 1e-5, "{} at {stiffness}: {error:e}", method.name);
    }
}

#[test]
fn a_stiff_part_that_stops_being_linear_is_noticed() {
    let stiff = |t: f64, u: &Vec<f64>, du: &mut Vec<f64>| {
        du[0] = -(1.0 + 1e4 * (t - 2.0).max(0.0).powi(3)) * (u[0] - t.sin());
    };
    let problem =
        Problem::new(field!(|t, _u, du| du[0] = t.cos()), vec![0.0], (0.0, 3.0)).split(stiff).save(Save::End);
    assert_near!(problem.solve(Ark436::TABLEAU).unwrap().end()[0], f64::sin(3.0), 1e-6);
    assert_near!(problem.fixed_step(0.01).solve(Ark436::TABLEAU).unwrap().end()[0], f64::sin(3.0), 1e-6);
}

#[test]
fn any_solver_takes_the_sum_and_a_pair_takes_a_field_that_is_not_split() {
    let split = problems::fehlberg_split().on_vec();
    assert!(relative_error(split.problem().solve(Tsit5::TABLEAU).unwrap().end(), split.end()) < 1e-5);
    let whole = problems::robertson().on_vec();
    let solution = whole.problem().save(Save::End).solve(Ark436::TABLEAU).unwrap();
    let implicit_part = whole.problem().save(Save::End).solve(KenCarp4::TABLEAU).unwrap();
    assert!(relative_error(solution.end(), whole.end()) < 1e-5);
    let (steps, alone) = (solution.stats().steps, implicit_part.stats().steps);
    assert!(steps.abs_diff(alone) < 5, "{steps} steps against {alone}");
    assert_refused(
        whole.problem().mass_matrix(nalgebra::DMatrix::identity(3, 3)).solve(Ark436::TABLEAU),
        "mass matrix",
    );
}

#[test]
fn a_pair_without_an_implicit_stage_is_refused() {
    let pair = crate::read("struct M { explicit { |; --- | 1; } implicit { |; --- | 1; } }");
    assert_refused(problems::fehlberg_split().on_vec().problem().solve(pair), "no implicit stage");
}

#[test]
fn a_supplied_jacobian_is_used() {
    let calls = std::cell::Cell::new(0);
    let problem = Problem::new(field!(|_t, u, du| du[0] = u[0]), vec![1.0], (0.0, 1.0))
        .split(field!(|_t, u, du| du[0] = -3.0 * u[0]))
        .jacobian(|_, _, j| {
            calls.set(calls.get() + 1);
            j[(0, 0)] = -3.0;
        });
    assert_near!(problem.solve(Ark324::TABLEAU).unwrap().end()[0], f64::exp(-2.0), 1e-6);
    assert_eq!(calls.get(), 1);
}
