//! Kinks that no stage lands on, or that an estimate makes light of.

use crate::kinds::{self, Case};
use kutta::methods::{Ark436, Rodas4, Rodas5P, Sdirk4};
use kutta::prelude::*;
use kutta_tests::assert_near;

/// The area of one crest of a sine above `level`.
fn crest(level: f64) -> f64 {
    2.0 * ((1.0 - level * level).sqrt() - level * level.acos())
}

fn wall(stiffness: f64, push: f64) -> Case {
    let field = field!(|t, u, p, du| du[0] = p[1] * t.cos() - p[0] * (u[0] - 1.0).max(0.0));
    Problem::new(field.params([stiffness, push]), vec![0.0], (0.0, 4.0)).save(Save::End).boxed()
}

/// The wall holds the solution at 1 until the maximum of the sine.
fn after_release(push: f64) -> f64 {
    1.0 + push * (f64::sin(4.0) - 1.0)
}

#[test]
fn a_grazed_wall_takes_off_the_top() {
    for kind in kinds::all::<f64>() {
        for push in [1.0001, 1.00003] {
            assert_near!(
                kind.run(&wall(1e4, push)).u[0],
                after_release(push),
                1e-5,
                "{} with {push}",
                kind.name
            );
        }
    }
}

#[test]
fn a_stiff_wall_lets_go() {
    for tableau in [Rodas4::TABLEAU, Rodas5P::TABLEAU, Sdirk4::TABLEAU] {
        for (stiffness, tolerance) in [(1e5, 1e-2), (1e6, 1e-3), (1e9, 1e-6)] {
            for push in [1.3, 2.0, 2.7, 5.0] {
                let end =
                    wall(stiffness, push).rtol(tolerance).atol(tolerance).solve(tableau).unwrap().end()[0];
                assert_near!(
                    end,
                    after_release(push),
                    10.0 * push * tolerance,
                    "{} at {stiffness}",
                    tableau.name
                );
            }
        }
    }
}

#[test]
fn every_crest_of_a_rectified_wave_counts() {
    let rectified = field!(|t, _u, p, du| du[0] = 1e3 * (t.sin() - p[0]).max(0.0));
    for kind in kinds::all::<f64>() {
        for level in [0.9, 0.9999] {
            let case =
                Problem::new(rectified.params([level]), vec![1.0], (0.0, 50.0)).save(Save::End).boxed();
            assert_near!(
                kind.run(&case).u[0] / (1.0 + 8e3 * crest(level)),
                1.0,
                5e-5,
                "{} at {level}",
                kind.name
            );
        }
    }
}

#[test]
fn a_kink_is_seen_in_a_part_and_beside_a_switch() {
    let (push, exact) = (field!(|t, _u, du| du[0] = 1.0001 * t.cos()), after_release(1.0001));
    let resistance = field!(|_t, u, du| du[0] = -1e4 * (u[0] - 1.0).max(0.0));
    let split = Problem::new(push, vec![0.0], (0.0, 4.0)).split(resistance);
    assert_near!(split.solve(Ark436).unwrap().end()[0], exact, 1e-5);
    let late = field!(|t, u, du| {
        du[0] = 1.0001 * t.cos();
        if t > 0.5 {
            du[0] -= 1e4 * (u[0] - 1.0).max(0.0);
        }
    });
    assert_near!(
        Problem::new(late, vec![0.0], (0.0, 4.0)).boxed().solve(Auto).unwrap().end()[0],
        exact,
        1e-5
    );
}

#[test]
fn a_solution_may_stay_beside_a_kink_that_is_stiff_on_both_sides() {
    let follower =
        field!(|t, u, du| (du[0], du[1]) =
            (t.cos(), 1e8 * ((u[0] - u[1]).max(0.0) - 3.0 * (u[1] - u[0]).max(0.0))));
    let solution = Problem::new(follower, vec![0.0, 0.0], (0.0, 10.0)).boxed().solve(Auto).unwrap();
    assert_near!(solution.end()[1], f64::sin(10.0), 1e-5);
    assert!(solution.stats().steps < 2000, "{:?}", solution.stats());
}

#[test]
fn ek1_does_not_stick_to_a_kink_at_a_loose_tolerance() {
    let exposure = field!(|_t, u, p, du| {
        (du[0], du[1]) = (-1.2 * u[0], 1.2 * u[0] - 0.3 * u[1]);
        du[2] = (u[1] - p[0]).max(0.0);
    });
    let level = |t: f64| 400.0 / 3.0 * ((-0.3 * t).exp() - (-1.2 * t).exp());
    for (threshold, rtol) in [20.0, 40.0, 50.0, 60.0].into_iter().flat_map(|x| [(x, 0.1), (x, 0.01)]) {
        let area: f64 =
            (0..8000).map(|i| 1e-3 * (level(1e-3 * (f64::from(i) + 0.5)) - threshold).max(0.0)).sum();
        let problem = Problem::new(exposure.params([threshold]), vec![100.0, 0.0, 0.0], (0.0, 8.0));
        let posterior = problem.rtol(rtol).max_steps(20_000).solve(Ek1::<5>::new()).unwrap();
        let (mean, deviation) = (posterior.end().mean()[2], posterior.end().std()[2]);
        assert!(
            (mean - area).abs() < (5.0 * deviation + 1e-5).min(0.02 * area),
            "{mean} +- {deviation}, {area}"
        );
    }
}
