//! The solution across switches, along thresholds and at the edge of the domain.

use crate::both_ways;
use crate::kinds::{Case, all, some};
use kutta::methods::Tsit5;
use kutta::prelude::*;
use kutta::{ErrorKind, Observations};
use kutta_tests::assert_near;

#[test]
fn a_switch_in_time_is_passed_wherever_it_falls() {
    let step = field!(|t, _u, p, du| du[0] = f64::from(t > p[0]).into());
    for time in (0..20).map(|i| 4.645 + 0.2371 * f64::from(i)) {
        for (way, case) in both_ways!(step.params([time]), [0.0], (0.0, 10.0)).into_iter().enumerate() {
            for kind in all() {
                assert_near!(
                    kind.run(&case.clone().save(Save::End)).u[0],
                    10.0 - time,
                    1e-5,
                    "{} {way} at {time}",
                    kind.name
                );
            }
        }
    }
}

#[test]
fn a_threshold_is_passed_in_both_directions_of_time() {
    let decay = field!(|_t, u, p, du| du[0] = -p[1] * u[0] * if u[0] > p[0] { 1.0 } else { 3.0 });
    for (level, sign) in (1..8).map(|i| (0.113 * f64::from(i) + 0.15, f64::from(i % 2 * 2 - 1))) {
        let exact = level * f64::exp(-3.0 * (1.5 + level.ln()));
        for (way, case) in
            both_ways!(decay.params([level, sign]), [1.0], (0.0, 1.5 * sign)).iter().enumerate()
        {
            for kind in all() {
                let end = kind.run(case);
                assert_near!(end.u[0] / exact, 1.0, 1e-4, "{} {way} at {level}", kind.name);
                assert!(
                    end.std.iter().all(|std| (end.u[0] - exact).abs() < 5.0 * std),
                    "{} {way} at {level}: {end:?}",
                    kind.name
                );
                assert!(end.stats.switches == 1 || way == 1, "{}: {:?}", kind.name, end.stats);
            }
        }
    }
}

#[test]
fn fixed_steps_keep_their_order() {
    let forced = field!(|t, u, du| du[0] = f64::from(t > 0.777) - u[0] * if u[0] > 0.6 { 1.0 } else { 3.0 });
    let at_switch = 0.6 * f64::exp(-3.0 * (0.777 + f64::ln(0.6)));
    let exact = 1.0 / 3.0 + (at_switch - 1.0 / 3.0) * f64::exp(-3.0 * (2.0 - 0.777));
    for (way, case) in both_ways!(forced, [1.0], (0.0, 2.0)).iter().enumerate() {
        for kind in some() {
            assert_near!(kind.run(&case.clone().fixed_step(0.01)).u[0], exact, 1e-8, "{} {way}", kind.name);
        }
    }
}

#[test]
fn a_model_shows_a_pulse_however_short() {
    let timed = field!(|t, u, p, du| du[0] = f64::from(t > 17.0 && t < 17.0 + p[0]) / p[0] - 0.01 * u[0]);
    let by_state = field!(|_t, u, p, du| (du[0], du[1]) =
        (f64::from((u[1] - 17.0).abs() < 0.5 * p[0]) / p[0] - 0.01 * u[0], 1.0.into()));
    let exact = f64::exp(-1.0) + f64::exp(-0.83);
    for width in [1e-3, 1e-6] {
        let timed = Problem::new(timed.params([width]), vec![1.0], (0.0, 100.0)).boxed();
        for case in [timed, Problem::new(by_state.params([width]), vec![1.0, 0.0], (0.0, 100.0)).boxed()] {
            for kind in all() {
                assert_near!(kind.run(&case).u[0], exact, 1e-4, "{} over {width}", kind.name);
            }
        }
    }
}

#[test]
fn a_square_wave_switches_each_time() {
    let by_sine = field!(|t, _u, du| du[0] = f64::from((std::f64::consts::TAU * t).sin() > 0.0).into());
    let by_floor = field!(|t, _u, du| du[0] = f64::from(t - t.floor() < 0.5).into());
    for case in [
        Problem::new(by_sine, vec![0.0], (0.0, 50.2)).boxed(),
        Problem::new(by_floor, vec![0.0], (0.0, 50.2)).boxed(),
    ] {
        for kind in some() {
            assert_near!(kind.run(&case).u[0], 25.2, 1e-6, "{}", kind.name);
        }
    }
}

#[test]
fn a_switch_at_either_end_of_the_span_is_no_obstacle() {
    let late = field!(|t, u, du| du[0] = f64::from(t >= 1000.0) - u[0]);
    let early = field!(|t, u, du| du[0] = f64::from(t > 0.0) - u[0]);
    for kind in some() {
        for case in both_ways!(late, [0.0], (0.0, 1000.0)) {
            assert_near!(kind.run(&case).u[0], 0.0, 1e-9, "{}", kind.name);
        }
        for case in both_ways!(early, [0.0], (0.0, 1.0)) {
            assert_near!(kind.run(&case).u[0], 1.0 - f64::exp(-1.0), 1e-5, "{}", kind.name);
        }
    }
}

#[test]
fn sliding_is_named_within_a_few_hundred_steps() {
    let friction = field!(|_t, u, du| du[0] = -u[0].signum());
    let relay = field!(|t, u, du| (du[0], du[1]) = (0.5 * t.cos() - (u[0] - u[1]).signum(), 0.1.into()));
    for case in
        both_ways!(friction, [1.0], (0.0, 2.0)).into_iter().chain(both_ways!(relay, [1.0, 0.0], (0.0, 5.0)))
    {
        let watched = case.clone().event(Crossing::Any, |_, u| u[0], |_, _| Flow::Continue).boxed();
        for kind in all() {
            for case in [&case, &watched] {
                let error = kind.fail(&case.clone().max_steps(500));
                assert!(
                    error.kind() == ErrorKind::Sliding && error.to_string().contains("sliding"),
                    "{}: {error:?}",
                    kind.name
                );
            }
        }
    }
}

#[test]
fn a_stage_outside_the_domain_only_shortens_the_step() {
    let tank = field!(|_t, u, du| du[0] = -u[0].sqrt());
    let refusing = |_t: f64, u: &Vec<f64>, du: &mut Vec<f64>| {
        du[0] = -u[0].sqrt();
        if u[0] < 0.0 { Err("the level is negative") } else { Ok(()) }
    };
    let cases = both_ways!(tank, [1.0], (0.0, 3.0)).into_iter().chain([Problem::new(
        refusing,
        vec![1.0],
        (0.0, 3.0),
    )
    .boxed()]);
    for (way, case) in cases.enumerate() {
        let case = case.event(Crossing::Down, |_, u| u[0], |_, _| Flow::Stop).boxed();
        for kind in some() {
            // The level is a square of the time that is left.
            assert_near!(kind.run(&case).t, 2.0, 2e-3, "{} {way}", kind.name);
        }
    }
    for case in both_ways!(field!(|_t, u, du| du[0] = -1.0 - u[0].sqrt()), [1.0], (0.0, 3.0)) {
        for kind in some() {
            let error = kind.fail(&case);
            assert_eq!(error.kind(), ErrorKind::NotFinite, "{}: {error}", kind.name);
            assert_near!(error.time().unwrap(), 2.0 - 2.0 * f64::ln(2.0), 1e-4, "{}", kind.name);
        }
    }
}

#[test]
fn a_ball_never_falls_through_the_floor() {
    for restitution in [0.0, 1e-12, 1e-8, 1e-4, 1e-2, 0.5] {
        let fall = Problem::new(
            field!(|_t, u, du| (du[0], du[1]) = (u[1], (-9.81).into())),
            vec![1.0, 0.0],
            (0.0, 3.0),
        );
        let ball: Case = fall
            .event(Crossing::Down, |_, u| u[0], move |_, u| (u[1] *= -restitution, Flow::Continue).1)
            .boxed();
        for kind in all() {
            let error = kind.fail(&ball);
            let rest = f64::sqrt(2.0 / 9.81) * (1.0 + restitution) / (1.0 - restitution);
            assert_eq!(error.kind(), ErrorKind::EventCascade, "{} with {restitution}: {error}", kind.name);
            assert_near!(error.time().unwrap(), rest, 1e-4, "{} with {restitution}", kind.name);
        }
    }
}

#[test]
fn passes_that_repeat_their_steps_take_switches_in_time() {
    let infusion = field!(|t, u, du| du[0] = f64::from(t < 0.93) - u[0]);
    let exact = |t: f64| (1.0 - f64::exp(-0.93)) * f64::exp(0.93 - t);
    let data = Observations::new(&[1.0, 2.0], &[[exact(1.0)], [exact(2.0)]], 0.1).unwrap();
    for case in both_ways!(infusion, [0.0], (0.0, 2.0)) {
        for case in [case.clone(), case.fixed_step(0.05)] {
            assert_near!(case.solve(Ieks::<4>::new()).unwrap().end().mean()[0], exact(2.0), 1e-6);
            let found = case.log_likelihood(Ek1::<5>::new(), &data, Likelihood::Dalton).unwrap();
            assert_near!(found, -f64::ln(0.01 * std::f64::consts::TAU), 1e-3);
        }
    }
    let valve = Problem::new(
        field!(|_t, u, du| du[0] = 1.0 + f64::from(u[0] > 1.0) + 0.0 * u[0]),
        vec![0.0],
        (0.0, 2.0),
    )
    .boxed();
    assert_eq!(valve.solve(Ieks::<4>::new()).err().unwrap().kind(), ErrorKind::Unsupported);
}

#[test]
fn an_ensemble_of_models_with_switches_is_right() {
    let step = field!(|t, _u, p, du| du[0] = t.if_below(p[0], 0.0, 1.0));
    let time = |member: usize| 1.0 + 0.07 * member as f64;
    let ensemble =
        Ensemble::solve(40, |member| Problem::new(step.params([time(member)]), [0.0], (0.0, 10.0)), Tsit5);
    for (member, solution) in ensemble.members().iter().enumerate() {
        assert_near!(solution.as_ref().unwrap().end()[0], 10.0 - time(member), 1e-12);
    }
}
