//! Events.

use crate::any_solver::{scalar, solvers, system};
use kutta::methods::{Radau5, Tsit5};
use kutta::prelude::*;
use kutta::{Dual, ErrorKind};
use kutta_tests::assert_near;
use std::f64::consts::PI;

#[test]
fn every_root_in_one_step_is_found() {
    let cubic = scalar(|t, _| 3.0 * t * t - 12.0 * t + 11.0, -6.0, (0.0, 4.0)).first_step(4.0);
    for (crossing, expected) in
        [(Crossing::Any, &[1.0, 2.0, 3.0][..]), (Crossing::Up, &[1.0, 3.0]), (Crossing::Down, &[2.0])]
    {
        let case = cubic.clone().event(crossing, |_, u| u[0], |_, _| Flow::Continue);
        for solver in solvers() {
            let events = solver.run(&case).events;
            assert_eq!(events.len(), expected.len(), "{}", solver.name);
            events
                .iter()
                .zip(expected)
                .for_each(|(event, &t)| assert_near!(event.t, t, 1e-6, "{}", solver.name));
        }
    }
}

#[test]
fn a_condition_may_be_faster_than_the_solution() {
    let waves = scalar(|_, _| 0.0, 0.0, (0.0, 10.0)).event(
        Crossing::Any,
        |t, _| (100.0 * t).sin(),
        |_, _| Flow::Continue,
    );
    let graze = scalar(|_, _| 1.0, 0.0, (0.0, 10.0)).event(
        Crossing::Any,
        |_, u| (u[0] - 7.3).powi(2) - 1e-8,
        |_, _| Flow::Continue,
    );
    for solver in solvers() {
        assert_eq!(solver.run(&waves).events.len(), (1000.0 / PI) as usize, "{}", solver.name);
    }
    for solver in solvers() {
        assert_eq!(solver.run(&graze).events.len(), 2, "{}", solver.name);
    }
}

#[test]
fn a_root_on_a_step_boundary_fires_once() {
    for (flow, h, root) in [
        (Flow::Continue, 0.25, 0.5),
        (Flow::Stop, 0.25, 0.5),
        (Flow::Restart, 0.25, 0.5),
        (Flow::Restart, 0.1, 0.3),
    ] {
        let case = scalar(|_, _| 1.0, 0.0, (0.0, 1.0)).fixed_step(h).event(
            Crossing::Any,
            move |_, u| u[0] - root,
            move |_, _| flow,
        );
        for solver in solvers() {
            if flow == Flow::Restart && solver.is_checked() {
                assert_eq!(solver.fail(&case).0.kind(), ErrorKind::Unsupported);
                continue;
            }
            let run = solver.run(&case);
            assert_eq!(run.events.len(), 1, "{} {flow:?}", solver.name);
            assert_near!(run.events[0].t, root, 1e-12, "{}", solver.name);
            assert_near!(run.at(run.events[0].t), root, 1e-12, "{}", solver.name);
            assert!(run.times.is_sorted_by(|a, b| a < b), "{}", solver.name);
            assert_near!(run.end_time, if flow == Flow::Stop { root } else { 1.0 }, 1e-12, "{}", solver.name);
        }
    }
}

#[test]
fn a_ball_bounces_until_its_bounces_pile_up() {
    let fall = |_, u: &Vec<f64>, du: &mut Vec<f64>| (du[0], du[1]) = (u[1], -2.0);
    for (floor, restitution, crossing) in [
        (0.0, 0.5, Crossing::Down),
        (0.0, 0.5, Crossing::Any),
        (5.0, 0.5, Crossing::Down),
        (0.0, 0.01, Crossing::Down),
    ] {
        let ball = |end| {
            system(fall, &[floor + 1.0, 0.0], (0.0, end)).event(
                crossing,
                move |_, u| u[0] - floor,
                move |_, u| {
                    u[1] *= -restitution;
                    Flow::Continue
                },
            )
        };
        let bounce = |n: i32| 1.0 + 2.0 * (1..=n).map(|k| restitution.powi(k)).sum::<f64>();
        for solver in solvers() {
            let run = solver.run(&ball(0.5 * (bounce(2) + bounce(3))));
            assert_eq!(run.events.len(), 3, "{} {floor} {restitution}", solver.name);
            (0..3).for_each(|n| assert_near!(run.events[n as usize].t, bounce(n), 1e-7, "{}", solver.name));
            assert_near!(run.at(0.5), floor + 0.75, 1e-7, "{}", solver.name);
            assert!(run.end.1[0] < 1e-5 || solver.is_global(), "{}: {:?}", solver.name, run.end);

            let (error, _) = solver.fail(&ball(10.0));
            assert_eq!(error.kind(), ErrorKind::EventCascade, "{}: {error}", solver.name);
            assert_near!(error.time().unwrap(), bounce(100), 1e-4, "{}", solver.name);
        }
    }
}

#[test]
fn doses_repeat_in_both_directions_of_time() {
    for sign in [1.0, -1.0] {
        let doses = scalar(move |_, u| -sign * u, 1.0, (0.0, sign * 3.5))
            .save(Save::At(vec![sign * 0.5, sign * 1.5]));
        let doses = doses.event(
            Crossing::Any,
            |t, _| (PI * t).sin(),
            |_, u| {
                u[0] += 1.0;
                Flow::Continue
            },
        );
        let exact = |t: f64| (0..=t as i32).map(|n| (f64::from(n) - t).exp()).sum::<f64>();
        for solver in solvers() {
            let run = solver.run(&doses);
            assert_eq!(run.events.len(), 3, "{}", solver.name);
            assert_near!(run.last(), exact(3.5), 1e-6, "{}", solver.name);
            assert_near!(run.at(sign * 1.5), exact(1.5), 1e-6, "{}", solver.name);
            if solver.is_checked() {
                let ratio = (run.last() - exact(3.5)).abs() / run.end.1[0];
                assert!(ratio < 3.0 && run.end.1[0] < 1e-6, "{}: {ratio}", solver.name);
            }
        }
    }
}

#[test]
fn error_bars_follow_what_an_action_does_to_the_error() {
    let spring =
        system(|_, u, du| (du[0], du[1]) = (u[1], -u[0]), &[1.0, 0.0], (0.0, 30.0)).rtol(1e-4).atol(1e-4);
    let wall = spring.event(Crossing::Down, |_, u| u[0], |_, u| (u[1] = -u[1], Flow::Continue).1);
    for solver in solvers().iter().filter(|solver| solver.is_checked()) {
        let run = solver.run(&wall);
        let at = |t: f64| {
            (run.dense)(t).map(|(mean, std)| ((mean[0] - t.cos().abs()).powi(2), std[0].powi(2))).unwrap()
        };
        let (errors, variances) =
            (1..=50).map(|i| at(0.6 * f64::from(i))).fold((0.0, 0.0), |sum, x| (sum.0 + x.0, sum.1 + x.1));
        assert!(
            (0.1..2.0).contains(&(errors / variances).sqrt()),
            "{}: {errors:e} {variances:e}",
            solver.name
        );
    }
    let guarded = scalar(|_, u| u * u, 1.0, (0.0, 2.0)).rtol(1e-3).event(
        Crossing::Up,
        |_, u| u[0] - 1e6,
        |_, _| Flow::Stop,
    );
    for solver in solvers().iter().filter(|solver| solver.is_checked()) {
        assert_near!(solver.run(&guarded).end_time, 1.0, 1e-2, "{}", solver.name);
    }
}

#[test]
fn simultaneous_events_run_in_order() {
    let case = system(|_, _, du| du[0] = 1.0, &[0.0, 1.0], (0.0, 1.0))
        .event(Crossing::Up, |_, u| u[0] - 0.4, |_, u| (u[1] += 1.0, Flow::Continue).1)
        .event(Crossing::Up, |_, u| 2.0 * u[0] - 0.8, |_, u| (u[1] *= 10.0, Flow::Continue).1)
        .event(Crossing::Up, |t, _| t - 0.9, |_, _| Flow::Stop);
    for solver in solvers() {
        let run = solver.run(&case);
        assert!(run.events.iter().map(|event| event.index).eq([0, 1, 2]), "{}", solver.name);
        assert_near!(run.end.0[1], 20.0, 1e-9, "{}", solver.name);
        assert_near!(run.end_time, 0.9, 1e-14, "{}", solver.name);
    }
}

#[test]
fn events_that_go_wrong_are_named() {
    for solver in solvers() {
        let case = scalar(|_, _| -1.0, 1.0, (0.0, 2.0)).event(
            Crossing::Any,
            |_, u| u[0].sqrt() + 1.0,
            |_, _| Flow::Stop,
        );
        assert!(solver.fail(&case).0.to_string().contains("event 0"), "{}", solver.name);
    }
    let spoil = scalar(|_, _| -1.0, 1.0, (0.0, 2.0)).event(
        Crossing::Any,
        |_, u| u[0],
        |_, u| (u[0] = f64::NAN, Flow::Continue).1,
    );
    assert_eq!(spoil.solve(Tsit5).unwrap_err().kind(), ErrorKind::NotFinite);
}

#[test]
fn derivatives_pass_through_event_times() {
    // From height a under gravity g, the ball lands at sqrt(2 a / g) and leaves at half its speed.
    let exact = |[a, g]: [Dual<2>; 2]| {
        let landing = (2.0 * a / g).sqrt();
        (landing, 0.5 * g * landing * (1.5 - landing) - 0.5 * g * (1.5 - landing).powi(2))
    };
    let inputs @ [a, g] = Dual::variables([1.0, 2.0]);
    let ball = Problem::new(
        field!(|_t, u, p, du| (du[0], du[1]) = (u[1], -p[0])).params([g]),
        [a, 0.0.into()],
        (0.0, 1.5),
    );
    let ball = ball.event(Crossing::Down, |_, u| u[0], |_, u| (u[1] *= -0.5, Flow::Continue).1);
    let (explicit, implicit, filter) =
        (ball.solve(Tsit5).unwrap(), ball.solve(Radau5).unwrap(), ball.solve(Ek1::<3>::new()).unwrap());
    let found = [
        (explicit.events()[0].t, explicit.end()[0]),
        (implicit.events()[0].t, implicit.end()[0]),
        (filter.events()[0].t, filter.end().mean()[0]),
    ];
    for ((landing, height), i) in found.into_iter().flat_map(|found| [(found, 0), (found, 1)]) {
        assert_near!(landing.derivatives()[i], exact(inputs).0.derivatives()[i], 1e-6);
        assert_near!(height.derivatives()[i], exact(inputs).1.derivatives()[i], 1e-6);
    }
}

#[test]
fn doses_go_on_whatever_the_shape_of_their_condition() {
    type Condition = fn(f64) -> f64;
    let schedules: [(Condition, Crossing, f64, usize); 5] = [
        (|t| t % 8.0 - 4.0, Crossing::Any, 101.0, 25),
        (|t| (PI * t / 4.0 + 0.1).sin().signum(), Crossing::Any, 101.0, 25),
        (|t| (PI * t / 8.0).sin(), Crossing::Any, 8760.5, 1095),
        (|t| (2.0 * PI * t).sin() - 0.9, Crossing::Up, 365.0, 365),
        (|t| (2.0 * PI * t).sin() - 0.95, Crossing::Up, 1000.0, 1000),
    ];
    for ((condition, crossing, end, count), dose) in
        schedules.into_iter().flat_map(|case| [(case, 0.0), (case, 1.0)])
    {
        let decay = scalar(|_, u| -0.1 * u, 1.0, (0.0, end)).rtol(1e-6);
        let case =
            decay.event(crossing, move |t, _| condition(t), move |_, u| (u[0] += dose, Flow::Continue).1);
        for solver in
            solvers().iter().filter(|solver| ["Tsit5", "Vern9", "Radau5"].contains(&&solver.name[..]))
        {
            assert_eq!(solver.run(&case).events.len(), count, "{}, dose {dose}", solver.name);
        }
    }
}

#[test]
fn a_narrow_dip_beside_the_end_of_a_step_is_found() {
    for centre in (0..100).map(|i| 0.37 * f64::from(i)) {
        let pass = scalar(|_, _| 1.0, -500.0, (0.0, 1000.0));
        let pass = pass.event(Crossing::Any, move |_, u| (u[0] - centre).abs() - 0.1, |_, _| Flow::Continue);
        assert_eq!(pass.solve(Tsit5).unwrap().events().len(), 2, "at {centre}");
    }
}

#[test]
fn a_spike_in_a_flat_quantity_is_found() {
    let ramp = || Problem::new(field!(|_t, _u, du| du[0] = 1.0.into()), vec![0.0], (0.0, 100.0));
    let bell = kutta::quantity!(|_t, u| (-((u[0] - 37.0) / 1e-3).powi(2)).exp() - 0.5);
    let tent = kutta::quantity!(|t, _u| (1.0 - (t - 61.0).abs() * 1e3).max(0.0) - 0.5);
    let both = ramp().event_quantity(Crossing::Up, bell, |_, _| Flow::Continue).event_quantity(
        Crossing::Down,
        tent,
        |_, _| Flow::Stop,
    );
    let solution = both.solve(Tsit5).unwrap();
    assert_near!(solution.events()[0].t, 37.0 - 1e-3 * 2f64.ln().sqrt(), 1e-9);
    assert_near!(solution.end_time(), 61.0005, 1e-9);
}
