//! Fields that jump at an event's threshold.

use crate::any_solver::{scalar, solvers, system};
use kutta::Dual;
use kutta::methods::{Radau5, Tsit5};
use kutta::prelude::*;
use kutta_tests::assert_near;

#[test]
fn derivatives_pass_through_a_jump_of_the_field_at_an_event() {
    // The decay's rate changes from a to b at the level c, which is reached at -ln(c) / a.
    let decay = field!(|_t, u, p, du| du[0] = -u[0] * if u[0].value() > p[2].value() { p[0] } else { p[1] });
    for (level, b, flow) in
        [(0.5, 3.0, Flow::Restart), (0.3, 3.0, Flow::Continue), (0.7, 0.0, Flow::Continue)]
    {
        let inputs @ [a, b, c] = Dual::variables([1.0, b, level]);
        let exact = c * (-b * (1.5 + c.ln() / a)).exp();
        for rtol in [1e-6, 1e-10] {
            let problem =
                Problem::new(decay.params(inputs), [Dual::from(1.0)], (0.0, 1.5)).rtol(rtol).atol(rtol);
            let problem = problem.event(Crossing::Down, move |_, u| u[0] - c, move |_, _| flow);
            for found in [problem.solve(Tsit5).unwrap().end()[0], problem.solve(Radau5).unwrap().end()[0]] {
                for (found, exact) in found.derivatives().into_iter().zip(exact.derivatives()) {
                    assert_near!(found, exact, 1e3 * rtol, "{level} at {rtol}");
                }
            }
        }
    }
}

#[test]
fn derivatives_at_a_jump_survive_an_offset_and_a_stop() {
    // The second component counts the time since the first passed a level, which is 2 - b / a.
    let timer = field!(|_t, u, p, du| (du[0], du[1]) = (p[0], f64::from(u[0].value() > p[1].value()).into()));
    let [a, b] = Dual::variables([1.3, 0.9]);
    for (offset, stops) in
        [0.0, 20.0, 300.0, 101_325.0].into_iter().flat_map(|x| [(x, vec![]), (x, vec![0.9 / 1.3])])
    {
        let problem = Problem::new(timer.params([a, b + offset]), [offset, 0.0].map(Dual::from), (0.0, 2.0));
        let problem =
            problem.stops(stops).event(Crossing::Up, move |_, u| u[0] - offset - b, |_, _| Flow::Continue);
        for found in
            [problem.solve(Tsit5).unwrap().end()[1], problem.solve(Ek0::<3>::new()).unwrap().end().mean()[1]]
        {
            for (found, exact) in found.derivatives().into_iter().zip((2.0 - b / a).derivatives()) {
                assert_near!(found, exact, 1e-6, "from {offset}");
            }
        }
    }
    // A tank that is full forgets where it started.
    let tank = field!(|_t, u, du| du[0] = f64::from(u[0].value() < 1.0).into());
    let tank = Problem::new(tank, Dual::variables([0.0]), (0.0, 2.0)).event(
        Crossing::Up,
        |_, u| u[0] - 1.0,
        |_, _| Flow::Continue,
    );
    let full = tank.solve(Ek1::<3>::new()).unwrap();
    assert_eq!(full.events().len(), 1);
    assert_near!(full.end().mean()[0].derivatives()[0], 0.0, 1e-6);

    let infusion = field!(|t, u, p, du| du[0] = f64::from(t.value() < p[0].value()) - u[0]).params([b]);
    let problem = Problem::new(infusion, [Dual::from(0.0)], (0.0, 3.0)).stops([0.9]);
    let solution =
        problem.event(Crossing::Up, move |t, _| t - b, |_, _| Flow::Continue).solve(Tsit5).unwrap();
    assert_near!(solution.end()[0].derivatives()[1], f64::exp(0.9 - 3.0), 1e-6);
}

#[test]
fn a_jump_too_large_to_step_over_is_passed_at_its_event() {
    // A tank starts to spill after 3600 s, by its level or by the clock, and in either direction of time.
    let cases =
        [(0.0, 1.0, false), (101_325.0, 1.0, false), (0.0, -1.0, false), (0.0, 1.0, true), (0.0, -1.0, true)];
    let cases = cases.map(|(offset, sign, timed): (f64, f64, bool)| {
        let excess = move |t: f64, u: &Vec<f64>| if timed { sign * t - 3600.0 } else { u[0] - offset - 3.6 };
        let spill = move |t, u: &Vec<f64>, du: &mut Vec<f64>| {
            (du[0], du[1]) = (sign * 1e-3, if excess(t, u) > 0.0 { sign * 2e6 } else { 0.0 });
        };
        system(spill, &[offset, 0.0], (0.0, sign * 7200.0)).event(Crossing::Up, excess, |_, _| Flow::Continue)
    });
    let sees_jumps = |name: &str| {
        name.starts_with("Ek") || ["Bs3", "Tsit5", "Vern9", "Radau5", "KenCarp4"].contains(&name)
    };
    for solver in solvers().iter().filter(|solver| sees_jumps(&solver.name) && !solver.is_global()) {
        for (index, case) in cases.iter().enumerate() {
            let run = solver.run(case);
            assert_eq!(run.events.len(), 1, "{}, case {index}", solver.name);
            assert_near!(run.end.0[1] / 7.2e9, 1.0, 1e-8, "{}, case {index}", solver.name);
        }
    }
}

#[test]
fn algebraic_equations_pass_events() {
    let mass = || kutta::nalgebra::DMatrix::from_row_slice(2, 2, &[1.0, 0.0, 0.0, 0.0]);
    // The second case is refilled to 1 at 1/4, with a period of ln 2.
    let case = |refilled: bool, end: f64| {
        let field = move |_, u: &Vec<f64>, du: &mut Vec<f64>| match refilled {
            false => (du[0], du[1]) = (-u[1], u[1] - if u[0] > 0.25 { 2.0 } else { 0.1 }),
            true => (du[0], du[1]) = (-u[1], u[1] - 2.0 * u[0]),
        };
        let action = move |_, u: &mut Vec<f64>| (u[0] = if refilled { 1.0 } else { u[0] }, Flow::Continue).1;
        system(field, &[1.0, 2.0], (0.0, end)).mass_matrix(mass()).rtol(1e-6).event(
            Crossing::Down,
            |_, u| u[0] - 0.25,
            action,
        )
    };
    for solver in solvers().iter().filter(|solver| ["Radau5", "Ek1<3>", "Ek1<5>"].contains(&&solver.name[..]))
    {
        assert_near!(solver.run(&case(false, 1.375)).last(), 0.15, 1e-7, "{}", solver.name);
        for end in [3.0, 7.0, 7.3].into_iter().filter(|_| solver.is_filter) {
            let (mean, std) = solver.run(&case(true, end)).end;
            assert_near!(mean[0], f64::exp(-2.0 * (end % f64::ln(2.0))), 3.0 * std[0], "{}", solver.name);
        }
    }
}

#[test]
fn an_implicit_step_does_not_stick_just_short_of_a_jump() {
    // The check of the error bars lands on the filter's own times, which crowd before the jump.
    for level in (0..20).map(|i| 1.0 + 0.037 * f64::from(i)) {
        let rise =
            scalar(move |_, u| if u < level { 1.0 } else { 1e3 }, 0.0, (0.0, 2.0)).rtol(1e-6).atol(1e-9);
        let case = rise.event(Crossing::Any, move |_, u| u[0] - level, |_, _| Flow::Continue);
        let posterior = case.solve(Ek1::<5>::new()).unwrap();
        assert_eq!(posterior.events().len(), 1);
        assert_near!(posterior.end().mean()[0], level + 1e3 * (2.0 - level), 1e-2, "from {level}");
    }
}

#[test]
fn a_step_across_a_jump_keeps_to_the_tolerance() {
    // Every piece is a parabola, so each crossing has the same speed.
    let relay = system(
        |_, u, du| (du[0], du[1]) = (u[1], if u[0] > 0.0 { -1.3 } else { 2.6 }),
        &[0.9, 0.0],
        (0.0, 20.0),
    );
    let relay = relay.rtol(1e-6).event(Crossing::Any, |_, u| u[0], |_, _| Flow::Continue);
    for solver in solvers().iter().filter(|solver| !solver.is_global()) {
        let events = solver.run(&relay).events;
        assert_eq!(events.len(), 11, "{}", solver.name);
        for pair in events.windows(2) {
            assert_near!(pair[1].state[1] / pair[0].state[1], -1.0, 1e-5, "{}", solver.name);
        }
    }
}

#[test]
fn a_solution_that_slows_or_rests_at_a_threshold_crosses_it_once() {
    let case = |level: f64, after: f64, crossing| {
        let rise = scalar(move |_, u| if u < level { 10.0 } else { after }, 0.0, (0.0, 1.0)).rtol(1e-6);
        rise.event(crossing, move |_, u| u[0] - level, |_, _| Flow::Continue)
    };
    let solvers = solvers();
    for (level, after) in (1..=10).flat_map(|i| [1.0, 1e-5, 0.0].map(|after| (0.833 * f64::from(i), after))) {
        for solver in solvers.iter().filter(|solver| !solver.is_global()) {
            for (crossing, count) in [(Crossing::Any, 1), (Crossing::Down, 0)] {
                let run = solver.run(&case(level, after, crossing));
                assert_eq!(run.events.len(), count, "{}, from {level} at {after}", solver.name);
                assert_near!(run.last(), level + after * (1.0 - 0.1 * level), 1e-4, "{}", solver.name);
            }
        }
    }
}
