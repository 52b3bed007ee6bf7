//! Nystrom and splitting methods.

use kutta::methods::*;
use kutta::prelude::*;
use kutta::study::problems;
use kutta_tests::assert_near;

use crate::{assert_refused, published};

#[test]
fn splittings_keep_keplers_energy_bounded_over_a_million_steps() {
    let energy_error = |u: &[f64]| (0.5 * (u[2] * u[2] + u[3] * u[3]) - u[0].hypot(u[1]).recip() + 0.5).abs();
    let gravity = |_: f64, u: &Vec<f64>, du: &mut Vec<f64>| {
        let pull = -(u[0] * u[0] + u[1] * u[1]).sqrt().powi(3).recip();
        du.copy_from_slice(&[u[2], u[3], pull * u[0], pull * u[1]]);
    };
    let orbit =
        Problem::new(gravity, problems::kepler().end().to_vec(), (0.0, 5e4)).second_order().fixed_step(0.05);
    for (method, bound) in [(Verlet::TABLEAU, 5e-3), (Yoshida6::TABLEAU, 1e-6)] {
        // The first and the last ten thousand steps, at every seventh.
        let times = (0..1400).map(|i| 0.35 * f64::from(i));
        let times: Vec<_> = times.clone().chain(times.map(|t| t + 49_500.0)).collect();
        let solution = orbit.clone().save(Save::At(times)).solve(method).unwrap();
        let [early, late] = [0, 1400].map(|first| {
            solution.states()[first..][..1400].iter().map(|u| energy_error(u)).fold(0.0, f64::max)
        });
        assert_eq!(solution.stats().steps, 1_000_000);
        assert!(early < bound && late < 1.01 * early, "{}: {early:e}, {late:e}", method.name);
    }
}

#[test]
fn a_step_costs_no_more_evaluations_than_it_has_new_forces() {
    let spring =
        Problem::new(field!(|_t, u, du| (du[0], du[1]) = (u[1], -u[0])), vec![1.0, 0.0], (0.0, 10.0));
    let spring = spring.second_order().fixed_step(0.01).save(Save::End);
    for (method, forces) in
        [(Verlet::TABLEAU, 1), (published("Leapfrog2"), 1), (Yoshida6::TABLEAU, 7), (Dprkn8::TABLEAU, 8)]
    {
        assert_eq!(spring.solve(method).unwrap().stats().evaluations / 100, 10 * forces, "{}", method.name);
    }
}

#[test]
fn a_force_that_reads_the_velocity_needs_a_method_that_forms_it() {
    let solve = |force: fn(f64, f64) -> f64, method: &kutta::Tableau| {
        let field =
            move |_: f64, u: &Vec<f64>, du: &mut Vec<f64>| du.copy_from_slice(&[u[1], force(u[0], u[1])]);
        Problem::new(field, vec![1.0, 0.0], (0.0, 6.0)).second_order().max_step(0.05).solve(method)
    };
    let forces: [fn(f64, f64) -> f64; 4] = [
        |q, v| -q - 2.0 * v,
        |q, v| if v < 0.0 { 0.1 - q } else { -0.1 - q },
        |q, v| if q < 0.0 { -100.0 * q - v - 1.0 } else { -1.0 },
        |q, v| if q < 0.0 { (-100.0 * q - v).max(0.0) - 1.0 } else { -1.0 },
    ];
    for (force, method) in
        forces.into_iter().flat_map(|force| [(force, Dprkn8::TABLEAU), (force, Verlet::TABLEAU)])
    {
        assert_refused(solve(force, method), "reads the velocity");
    }
    assert_near!(solve(forces[0], published("FineRKN4")).unwrap().end()[0], 7.0 * f64::exp(-6.0), 1e-7);
}

#[test]
fn a_problem_that_is_not_of_second_order_is_refused() {
    let heavy =
        Problem::new(field!(|_t, u, du| (du[0], du[1]) = (0.5 * u[1], -u[0])), vec![1.0, 0.0], (0.0, 1.0));
    assert_refused(heavy.solve(Verlet::TABLEAU), "add `.second_order()`");
    // At rest the momentum passes for the velocity.
    assert_refused(heavy.clone().second_order().solve(Dprkn8::TABLEAU), "first half of the field");
    assert_refused(heavy.second_order().grid([]).solve(Verlet::TABLEAU), "first half of the field");
    assert!(
        learnability::analyse::<Verlet>(Complex::I)
            .unwrap_err()
            .to_string()
            .contains("no learnability equation")
    );
}

#[test]
fn a_brake_that_acts_only_briefly_is_refused_too() {
    // The speed passes 0.995 once, for a thirtieth of the span.
    let branch = field!(|_t, u, du| (du[0], du[1]) = (u[1], if u[1] > 0.995 { -u[0] - 1e-3 } else { -u[0] }));
    let kink = field!(|_t, u, du| (du[0], du[1]) = (u[1], -u[0] - Num::from(0.0).max(u[1] - 0.995)));
    for case in [both_ways(branch), both_ways(kink)].concat() {
        assert_refused(case.second_order().fixed_step(0.01).solve(Verlet::TABLEAU), "reads the velocity");
    }
}

fn both_ways(
    field: impl kutta::Field<Vec<f64>> + Copy + Send + Sync + 'static,
) -> [kutta::BoxedProblem<'static, Vec<f64>>; 2] {
    let hidden = move |t: f64, u: &Vec<f64>, du: &mut Vec<f64>| kutta::Slope::eval(&field, t, u, du);
    let (start, span) = (vec![1.0, 0.0], (0.0, 6.0));
    [Problem::new(field, start.clone(), span).boxed(), Problem::new(hidden, start, span).boxed()]
}
