//! Changes of the state at listed times.

use crate::kinds::{Case, all, some};
use kutta::ErrorKind;
use kutta::methods::{Rk4, Tsit5};
use kutta::prelude::*;
use kutta_tests::assert_near;

fn body(span: (f64, f64)) -> Case {
    Problem::new(field!(|_t, u, du| du[0] = -0.1 * u[0]), vec![0.0, 0.0], span).boxed()
}

#[test]
fn every_dose_in_the_span_is_given() {
    let lists: [(&[f64], f64); 4] = [
        (&[12.0, 12.0, 24.0], 14.536540),
        (&[0.0, 12.0, 24.0], 12.627142),
        (&[24.0, -1.0, 12.0, f64::INFINITY, 48.0, 49.0, -0.0], 112.627142),
        (&[], 0.0),
    ];
    for (times, exact) in lists {
        let case = body((0.0, 48.0)).actions(times, |_, _, u| u[0] += 100.0).boxed();
        for kind in all() {
            assert_near!(kind.run(&case).u[0], exact, 2e-4, "{} with {times:?}", kind.name);
        }
        for kind in some() {
            assert_near!(
                kind.run(&case.clone().fixed_step(0.07)).u[0],
                exact,
                1e-6,
                "{} with {times:?}",
                kind.name
            );
        }
    }
}

#[test]
fn actions_at_one_time_run_in_the_order_of_their_lists() {
    for sign in [1.0, -1.0] {
        let note = |digit: usize, u: &mut Vec<f64>| u[1] = 10.0 * u[1] + digit as f64;
        let listed =
            body((0.0, 3.0 * sign)).actions([2.0 * sign, sign, 2.0 * sign], move |i, _, u| note(i + 1, u));
        let case =
            listed.actions([sign], move |_, _, u| note(4, u)).save(Save::At(vec![0.0, sign, 3.0 * sign]));
        let saved: Vec<_> = case.solve(Tsit5).unwrap().states().iter().map(|u| u[1]).collect();
        assert_eq!(saved, [0.0, 24.0, 2413.0]);
    }
}

#[test]
fn an_event_that_counts_through_a_list_meets_a_time_twice() {
    let next = |t, u: &Vec<f64>| t - [12.0, 12.0, 24.0].get(u[1].round() as usize).unwrap_or(&1e9);
    let case = body((0.0, 48.0))
        .event(Crossing::Up, next, |_, u| ((u[0], u[1]) = (u[0] + 100.0, u[1] + 1.0), Flow::Continue).1)
        .boxed();
    for kind in all() {
        assert_near!(kind.run(&case).u[0], 14.536540, 2e-4, "{}", kind.name);
    }
}

#[test]
fn error_bars_cover_the_error_through_many_doses() {
    let times: Vec<f64> = (0..2000).map(f64::from).collect();
    let listed = body((0.0, 2000.0)).actions(&times, |_, _, u| u[0] += 1.0).boxed();
    let cycle = |t: f64, _: &Vec<f64>| (std::f64::consts::PI * t).sin();
    let by_events = body((0.5, 1999.9))
        .stops(&times)
        .event(Crossing::Any, cycle, |_, u| (u[0] += 1.0, Flow::Continue).1)
        .boxed();
    for (case, since) in [(listed, 1.0), (by_events, 0.9)] {
        let posterior = case.save(Save::End).solve(Ek0::<4>::new()).unwrap();
        let (error, std) = (
            posterior.end().mean()[0] - f64::exp(-0.1 * since) / (1.0 - f64::exp(-0.1)),
            posterior.end().std()[0],
        );
        assert!(error.abs() < 3.0 * std && std < 1e-4, "{error} +- {std}");
    }
}

#[test]
fn lanes_take_actions_and_stops_as_single_solves_do() {
    let compartments = field!(|_t, u, p, du| (du[0], du[1]) = (-p[0] * u[0], p[0] * u[0] - 0.2 * u[1]));
    for save in [Save::End, Save::Steps, Save::At(vec![0.0, 5.0, 12.0, 30.0, 48.0])] {
        let subject = |member: usize| {
            let problem =
                Problem::new(compartments.params([0.5 + 0.02 * member as f64]), [0.0, 0.0], (0.0, 48.0));
            problem
                .stops([7.5])
                .save(save.clone())
                .actions([24.0, 0.0, 12.0, 48.0], move |i, _, u| u[0] += (member + i) as f64)
        };
        let fixed = |member| subject(member).fixed_step(0.7).save(Save::End);
        let together = [Ensemble::solve(50, subject, Tsit5), Ensemble::solve(50, fixed, Rk4)];
        for member in 0..50 {
            for (ensemble, alone) in together
                .iter()
                .zip([subject(member).solve(Tsit5), fixed(member).solve(Rk4)].map(Result::unwrap))
            {
                let found = ensemble.members()[member].as_ref().unwrap();
                assert_eq!(
                    (found.times(), found.states()),
                    (alone.times(), alone.states()),
                    "member {member}"
                );
                assert_eq!(found.stats().steps, alone.stats().steps);
            }
        }
    }
}

#[test]
fn bad_actions_are_named() {
    let refused = body((0.0, 2.0)).actions([1.0, f64::NAN], |_, _, _| {}).boxed();
    let spoilt = body((0.0, 2.0)).actions([0.5, 1.0], |i, _, u| u[0] = 1.0 / (1.0 - i as f64)).boxed();
    let grown = body((0.0, 2.0)).actions([0.5, 1.0], |i, _, u| u.resize(2 + i, 0.0)).boxed();
    for (case, expected) in
        [(refused, ErrorKind::InvalidInput), (spoilt, ErrorKind::NotFinite), (grown, ErrorKind::InvalidInput)]
    {
        for kind in some() {
            let error = kind.fail(&case);
            assert!(
                error.kind() == expected && error.to_string().contains("action 1"),
                "{}: {error:?}",
                kind.name
            );
        }
    }
}
