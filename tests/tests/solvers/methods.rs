//! Orders, tolerances and stiff problems, over the catalog.

use crate::any_solver::{Case, catalog, scalar, system};
use kutta::methods::*;
use kutta::prelude::*;
use kutta::{ErrorKind, Slope};
use kutta_tests::zoo::{Known, Zoo, benchmark};
use kutta_tests::{assert_near, relative_error};
use nalgebra::DMatrix;

fn erased(zoo: Zoo, start: &[f64], span: (f64, f64)) -> Case {
    system(move |t, u, du| zoo.field().eval(t, u, du).unwrap(), start, span)
}

#[test]
fn nodes_integrate_polynomials_exactly() {
    for solver in catalog() {
        let p = solver.order as i32;
        let run =
            solver.run(&scalar(move |t, _| f64::from(p) * t.powi(p - 1), 0.0, (0.0, 1.0)).fixed_step(1.0));
        assert_near!(run.last(), 1.0, 1e-12, "{}", solver.name);
    }
}

#[test]
fn every_method_shows_its_order() {
    let known = Known::named("forced_pendulum");
    let case = erased(known.zoo, &known.start, known.span()).save(Save::End);
    for solver in catalog() {
        let error = |steps: f64| {
            relative_error(&solver.run(&case.clone().fixed_step(10.0 / steps)).end.0, &known.states[49])
        };
        // The finest grids that stay clear of rounding, which large coefficients magnify.
        let (mut steps, floor) = (6.0, if solver.name == "Vern6" { 2e-11 } else { 1e-13 });
        while steps < 3000.0 && error(2.6 * steps) > floor {
            steps = (1.3 * steps).round();
        }
        let observed = (error(steps) / error(2.0 * steps)).log2();
        // Methods that were tuned for a small leading error show more than their order before rounding sets in.
        assert!(
            (-0.4..3.0).contains(&(observed - solver.order as f64)),
            "{}: {observed} at {steps}",
            solver.name
        );
    }
}

#[test]
fn output_between_steps_meets_the_tolerance() {
    for known in
        ["lotka_volterra", "forced_pendulum", "logistic", "prothero_robinson", "robertson"].map(Known::named)
    {
        for solver in catalog().iter().filter(|solver| solver.stiff || !known.zoo.is_stiff()) {
            for rtol in [1e-4, 1e-7, 1e-10].into_iter().take(solver.order.div_ceil(2)) {
                let run =
                    solver.run(&erased(known.zoo, &known.start, known.span()).rtol(rtol).atol(1e-2 * rtol));
                // The reference is a tight solve from the step's start, which isolates the local error.
                for (start, pair) in
                    run.saved.iter().zip(run.times.windows(2)).step_by(1 + run.times.len() / 25)
                {
                    let local_error = |t: f64| {
                        let tight =
                            known.zoo.problem(&start.0, (pair[0], t)).rtol(1e-13).atol(1e-15).save(Save::End);
                        let (exact, found) = (tight.solve(Radau9).unwrap(), (run.dense)(t).unwrap().0);
                        found
                            .iter()
                            .zip(exact.end())
                            .fold(0.0, |error, (a, b)| f64::max(error, (a - b).abs()))
                    };
                    // An error estimate can be fooled on a long step, and the interpolant ends where the step does.
                    let error = local_error(pair[0] + 0.37 * (pair[1] - pair[0])) - local_error(pair[1]);
                    let size = start.0.iter().fold(0.1, |size, x| x.abs().max(size));
                    assert!(
                        error < 5.0 * rtol * size,
                        "{} on {} at {rtol}: {}",
                        solver.name,
                        known.name,
                        error / rtol / size
                    );
                }
            }
        }
    }
}

#[test]
fn a_loose_tolerance_does_not_let_a_wild_step_through() {
    for solver in catalog().iter().filter(|solver| solver.order >= 3) {
        for rtol in [0.1, 1.0] {
            let run =
                solver.run(&erased(Zoo::LotkaVolterra, &[20.0, 20.0], (0.0, 20.0)).rtol(rtol).atol(0.1));
            assert!(run.end.0.iter().all(|x| (0.0..100.0).contains(x)), "{}: {:?}", solver.name, run.end);
        }
    }
}

#[test]
fn benchmarks_end_at_their_reference_values() {
    for name in ["lotka_volterra", "fitzhugh_nagumo", "rigid_body", "pleiades", "lorenz96"] {
        let (problem, end) = benchmark(name);
        let problem = problem.rtol(1e-11).atol(1e-14).save(Save::End);
        for found in
            [problem.solve(Dopri5), problem.solve(Tsit5), problem.solve(Dop853), problem.solve(Vern9)]
        {
            assert!(relative_error(found.unwrap().end(), &end) < 1e-8, "{name}");
        }
    }
}

fn algebraic_robertson(end: f64) -> Case {
    erased(Zoo::RobertsonAlgebraic, &[1.0, 0.0, 0.0], (0.0, end)).mass_matrix(DMatrix::from_partial_diagonal(
        3,
        3,
        &[1.0, 1.0],
    ))
}

#[test]
fn radau_follows_the_tolerance_on_stiff_problems() {
    let late = vec![2.0833401497e-8, 8.3333607703e-14, 0.99999997916652];
    let mut cases = vec![
        (
            erased(Zoo::VanDerPol { mu: 1e6, nu: 1e6 }, &[2.0, 0.0], (0.0, 2.0)),
            vec![1.7061677322, -0.8928097010],
            1e-3,
        ),
        (erased(Zoo::Robertson, &[1.0, 0.0, 0.0], (0.0, 1e11)), late.clone(), 1e-12),
        (algebraic_robertson(1e11), late, 1e-5),
        (algebraic_robertson(100.0), benchmark("robertson").1, 1e-5),
    ];
    for known in ["van_der_pol", "robertson", "hires"].map(Known::named) {
        cases.push((erased(known.zoo, &known.start, known.span()), benchmark(known.name).1, 1e-4));
    }
    for solver in catalog().iter().filter(|solver| ["Radau5", "Radau9", "Radau13"].contains(&&*solver.name)) {
        for (index, (case, end, atol)) in cases.iter().enumerate() {
            for rtol in [1e-4, 1e-6, 1e-8, 1e-10] {
                let run = solver.run(&case.clone().rtol(rtol).atol(atol * rtol).save(Save::End));
                for (found, expected) in run.end.0.iter().zip(end) {
                    assert_near!(
                        *found,
                        *expected,
                        3.0 * rtol * (expected.abs() + atol),
                        "{} on {index} at {rtol}",
                        solver.name
                    );
                }
                assert!(
                    run.stats.steps + run.stats.rejected < 10_000,
                    "{} on {index} at {rtol}: {:?}",
                    solver.name,
                    run.stats
                );
            }
        }
    }
}

#[test]
fn every_implicit_method_takes_stiff_problems_in_few_steps() {
    for known in ["van_der_pol", "robertson", "hires"].map(Known::named) {
        for solver in catalog().iter().filter(|solver| solver.stiff && solver.order >= 2) {
            let run = solver.run(&erased(known.zoo, &known.start, known.span()).rtol(1e-5).atol(1e-9));
            assert!(
                relative_error(&run.end.0, &known.states[49]) < 3e-3,
                "{} on {}",
                solver.name,
                known.name
            );
            assert!(run.stats.steps < 5000, "{} on {}: {:?}", solver.name, known.name, run.stats);
        }
    }
}

#[test]
fn stiffly_accurate_methods_take_a_mass_matrix() {
    // x' + y' = -2 x and 0 = y - x, with a jump in the constraint at t = 1.
    let field = |t, u: &Vec<f64>, du: &mut Vec<f64>| {
        (du[0], du[1]) = (-2.0 * u[0], u[1] - u[0] - if t > 1.0 { 0.5 } else { 0.0 })
    };
    let coupled = |start| {
        system(field, start, (0.0, 2.0))
            .mass_matrix(DMatrix::from_row_slice(2, 2, &[1.0, 1.0, 0.0, 0.0]))
            .stops([1.0])
    };
    for (solver, tableau) in catalog()
        .iter()
        .map(|solver| (solver, ALL.iter().find(|tableau| tableau.name == solver.name).unwrap()))
    {
        if tableau.stiffly_accurate && !tableau.explicit {
            let tolerance = if solver.order < 3 { 1e-3 } else { 1e-6 };
            let run = solver.run(&coupled(&[1.0, 1.0]));
            assert_near!(run.at(0.5), f64::exp(-0.5), tolerance, "{}", solver.name);
            assert_near!(run.last(), (f64::exp(-1.0) - 0.25) * f64::exp(-1.0), tolerance, "{}", solver.name);
            let run = solver.run(&algebraic_robertson(100.0).rtol(1e-6).atol(1e-10));
            assert!(
                relative_error(&run.end.0, &benchmark("robertson").1) < 100.0 * tolerance,
                "{}",
                solver.name
            );
            // The start keeps x + y, and is moved onto the constraint.
            assert_near!(solver.run(&coupled(&[1.0, 1.1])).at(0.0), 1.05, 1e-9, "{}", solver.name);
        }
    }
    let index_two = system(|t, u, du| (du[0], du[1]) = (u[1], u[0] - t), &[0.0, 1.0], (0.0, 1.0));
    assert_eq!(
        index_two.mass_matrix(DMatrix::from_partial_diagonal(2, 2, &[1.0])).solve(Radau5).unwrap_err().kind(),
        ErrorKind::Unsupported
    );
}

#[test]
fn fixed_implicit_steps_converge_fully() {
    let spring =
        erased(Zoo::RigidBody, &[1.0, 0.0, 0.9], (0.0, 500.0)).fixed_step(0.25).rtol(1e-3).save(Save::End);
    let u = spring.solve(Gauss4).unwrap().end().clone();
    assert_near!(1.25 * u[0] * u[0] + 2.0 * u[1] * u[1], 1.25, 1e-12, "a quadratic invariant");
    let robertson = erased(Zoo::Robertson, &[1.0, 0.0, 0.0], (0.0, 100.0)).fixed_step(0.5);
    for found in [
        robertson.solve(BackwardEuler),
        robertson.solve(Radau5),
        robertson.solve(Sdirk4),
        robertson.solve(LobattoIIIC4),
    ] {
        assert!(relative_error(found.unwrap().end(), &benchmark("robertson").1) < 1e-2);
    }
}

tableau! {
    /// A is singular.
    #[order(4)]
    struct LobattoIIIA4 {
        0   | 0,    0,   0;
        1/2 | 5/24, 1/3, -1/24;
        1   | 1/6,  2/3, 1/6;
        ----------------------
            | 1/6,  2/3, 1/6;
    }
}

tableau! {
    /// Burrage's singly implicit method: A has one eigenvector.
    #[order(2)]
    struct Sirk2 {
        let r = sqrt(2);
        let l = 1 - r / 2;
        (2 - r) * l | l * (4 - r) / 4,     l * (4 - 3 * r) / 4;
        (2 + r) * l | l * (4 + 3 * r) / 4, l * (4 + r) / 4;
        ------------------------------------------------------
                    | l * (4 + 3 * r) / 4, l * (4 + r) / 4;
    }
}

#[test]
fn methods_whose_matrix_cannot_be_diagonalised_and_inverted_still_solve() {
    let known = Known::named("hires");
    let case = erased(known.zoo, &known.start, known.span()).rtol(1e-6).atol(1e-10);
    for found in [case.solve(LobattoIIIA4), case.solve(Sirk2)] {
        assert!(relative_error(found.unwrap().end(), &known.states[49]) < 1e-3);
    }
}

#[test]
fn high_order_radau_survives_loose_tolerances() {
    let (problem, end) = kutta_tests::zoo::benchmark("robertson");
    for rtol in (0..20).map(|i| 1e-2 * 0.9f64.powi(i)) {
        let problem = problem.clone().rtol(rtol).atol(1e-3 * rtol).save(Save::End).max_steps(500);
        for solution in [problem.solve(Radau9), problem.solve(Radau13)] {
            assert_near!(solution.unwrap().end()[0], end[0], rtol, "rtol {rtol}");
        }
    }
}

/// Newton's iteration stops too early only at scattered tolerances, so the sweep is dense.
#[test]
fn newton_leaves_no_error_far_above_the_tolerance() {
    let (problem, end) = kutta_tests::zoo::benchmark("hires");
    for rtol in (400..800).map(|i| 10f64.powf(-f64::from(i) / 200.0)) {
        let problem = problem.clone().rtol(rtol).atol(1e-3 * rtol).save(Save::End);
        for solution in [problem.solve(Radau5), problem.solve(Radau9), problem.solve(Radau13)] {
            assert_near!(relative_error(solution.unwrap().end(), &end), 0.0, 3.0 * rtol, "rtol {rtol}");
        }
    }
}
