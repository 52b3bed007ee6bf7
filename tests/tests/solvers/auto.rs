//! `Auto`, and what a caller needs who knows its problem only at run time.

use kutta::methods::{Radau5, Tsit5, Vern7};
use kutta::nalgebra::DMatrix;
use kutta::{ErrorKind, Solution, prelude::*};
use rand::{RngExt, SeedableRng};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

type Floats = Vec<f64>;

/// `u = cos t`, to which others decay at this rate.
fn relaxing(rate: fn(f64) -> f64) -> impl Fn(f64, &Floats, &mut Floats) {
    move |t, u, du| du[0] = -rate(t) * (u[0] - t.cos()) - t.sin()
}

fn assert_is_cosine(solution: &Solution<Floats>, tolerance: f64) {
    for (t, u) in solution.times().iter().zip(solution.states()) {
        assert!((u[0] - t.cos()).abs() < tolerance, "{} at {t}", u[0]);
    }
}

#[test]
fn it_is_implicit_only_where_that_pays() {
    for rtol in [1e-3, 1e-6, 1e-9, 1e-12] {
        let problem = |rate| Problem::new(relaxing(rate), vec![1.0], (0.0, 50.0)).rtol(rtol).atol(rtol);
        let (mild, stiff) = (problem(|_| 1.0).solve(Auto).unwrap(), problem(|_| 1e7).solve(Auto).unwrap());
        assert_is_cosine(&mild, 20.0 * rtol);
        assert_is_cosine(&stiff, 20.0 * rtol);
        assert_eq!(mild.stats().factorisations, 0);
        assert!(
            stiff.stats().steps < 100 + 2 * problem(|_| 1e7).solve(Radau5::TABLEAU).unwrap().stats().steps
        );
    }
}

#[test]
fn it_follows_stiffness_in_both_directions() {
    let problem =
        Problem::new(relaxing(|t| 1.0 + 1e6 * (-(t - 20.0).powi(2)).exp()), vec![1.0], (0.0, 2000.0));
    let solution = problem.solve(Auto).unwrap();
    assert_is_cosine(&solution, 1e-4);
    assert!((solution.at(20.1).unwrap()[0] - f64::cos(20.1)).abs() < 1e-5);
    let (stats, implicit) = (solution.stats(), problem.solve(Radau5::TABLEAU).unwrap().stats());
    assert!(0 < stats.factorisations && 4 * stats.factorisations < implicit.factorisations, "{stats:?}");
    assert!(stats.steps < implicit.steps);
}

#[test]
fn it_keeps_events_saves_and_limits_across_a_change() {
    let problem =
        Problem::new(relaxing(|_| 1e6), vec![1.0], (0.0, 10.0)).save(Save::At(vec![1e-7, 5.0, 9.0]));
    let flow = |i, _, _: &mut Floats| if i == 0 { Flow::Continue } else { Flow::Stop };
    let watched = problem.events([Crossing::Down, Crossing::Up], |i, t, u| [u[0], t - 8.0][i], flow);
    let solution = watched.solve(Auto).unwrap();
    assert_is_cosine(&solution, 1e-5);
    assert_eq!(solution.times(), [1e-7, 5.0]);
    let expected = [(0, std::f64::consts::FRAC_PI_2), (0, 2.5 * std::f64::consts::PI), (1, 8.0)];
    assert_eq!(solution.events().len(), 3);
    for (event, (index, t)) in solution.events().iter().zip(expected) {
        assert!(event.index == index && (event.t - t).abs() < 1e-5);
    }
    let algebraic = Problem::new(relaxing(|_| 1e6), vec![0.0], (0.0, 1.0)).mass_matrix(DMatrix::zeros(1, 1));
    assert_is_cosine(&algebraic.solve(Auto).unwrap(), 1e-5);
    for limit in [1, 12, 13, 14, 30] {
        let limited = Problem::new(relaxing(|_| 1e6), vec![1.0], (0.0, 1e3)).max_steps(limit);
        assert!(matches!(limited.solve(Auto).unwrap_err().kind(), ErrorKind::StepLimit | ErrorKind::Stiff));
    }
}

#[test]
fn the_ends_of_steps_cost_no_evaluations() {
    let spring = field!(|_t, u, du| (du[0], du[1]) = (u[1], -u[0]));
    let solve =
        |save| Problem::new(spring, vec![1.0, 0.0], (0.0, 10.0)).save(save).solve(Vern7::TABLEAU).unwrap();
    let (ends, last) = (solve(Save::StepEnds), solve(Save::End));
    assert_is_cosine(&ends, 1e-5);
    assert_eq!((ends.stats(), ends.times().len()), (last.stats(), last.stats().steps + 1));
    assert_eq!(ends.at(0.123).unwrap_err().kind(), ErrorKind::NotSaved);
}

#[test]
fn an_interrupt_ends_a_solve_and_changes_nothing_else() {
    let problem = || Problem::new(relaxing(|_| 1.0), vec![1.0], (0.0, 1e3));
    let asked = AtomicUsize::new(0);
    let failure = problem().interrupt_if(move || asked.fetch_add(1, Relaxed) == 1).solve(Auto).unwrap_err();
    assert!(failure.kind() == ErrorKind::Stopped && failure.time().unwrap() < 1e3);
    assert_is_cosine(failure.partial().unwrap(), 1e-4);
    let [plain, patient] =
        [problem(), problem().interrupt_if(|| false)].map(|p| p.solve(Tsit5::TABLEAU).unwrap());
    assert_eq!(plain.states(), patient.states());
}

/// A heated rod settles on a parabola.
#[test]
fn a_large_system_is_stabilised_until_it_is_too_stiff() {
    let rod = field!(|_t, u, p, du| for i in 1..40 {
        du[i] = p[0] * (u[i - 1] - 2.0 * u[i] + u[i + 1]) + 1.0;
    });
    for (diffusion, is_implicit) in [(2e3, false), (1e7, true)] {
        let problem = Problem::new(rod.params([diffusion]), vec![0.0_f64; 41], (0.0, 5.0));
        let solution = problem.solve(Auto).unwrap();
        assert!((solution.end()[20] * diffusion / 200.0 - 1.0).abs() < 1e-4);
        let stats = solution.stats();
        assert!((stats.factorisations > 0) == is_implicit && stats.evaluations < 10_000, "{stats:?}");
    }
}

#[test]
fn it_goes_on_where_no_explicit_step_can_be_taken() {
    let problem = Problem::new(relaxing(|_| 1e20), vec![f64::cos(1.0)], (1.0, 2.0));
    assert_eq!(problem.solve(Tsit5::TABLEAU).unwrap_err().kind(), ErrorKind::StepTooSmall);
    assert_is_cosine(&problem.solve(Auto).unwrap(), 1e-5);
}

/// An optimised build gives each method its own loop on an array.
#[test]
fn an_array_is_solved_as_a_vec_is() {
    let oscillator =
        field!(|_t, u, p, du| (du[0], du[1]) = (u[1], p[0] * ((1.0 - u[0] * u[0]) * u[1] - u[0])));
    for (stiffness, rtol) in [1.0, 1e5].into_iter().flat_map(|mu| [1e-4, 1e-6, 1e-9].map(|rtol| (mu, rtol))) {
        let (field, span) = (oscillator.params([stiffness]), (0.0, 2.0));
        let exact = Problem::new(field, vec![2.0, 0.0], span).rtol(1e-11).solve(Radau5::TABLEAU).unwrap();
        for save in [Save::End, Save::StepEnds, Save::Steps] {
            let solution =
                Problem::new(field, [2.0_f64, 0.0], span).rtol(rtol).save(save).solve(Auto).unwrap();
            assert!((solution.end()[0] - exact.end()[0]).abs() < 30.0 * rtol, "{stiffness} at {rtol}");
            assert_eq!(solution.stats().factorisations > 0, stiffness > 1.0);
        }
    }
}

#[test]
fn it_sees_stiffness_at_every_tolerance_and_with_any_output() {
    for name in ["robertson", "hires"] {
        for rtol in [1e-3, 1e-5, 1e-7, 1e-9] {
            for save in [Save::End, Save::Steps] {
                let stats =
                    kutta_tests::zoo::benchmark(name).0.rtol(rtol).save(save).solve(Auto).unwrap().stats();
                assert!(stats.evaluations < 15_000, "{name} at {rtol}: {stats:?}");
            }
        }
    }
}

/// Its fast modes hold the steps back, but they are part of the solution.
#[test]
fn a_chain_of_springs_stays_with_an_explicit_method() {
    let chain = field!(|_t, u, du| for i in 0..64 {
        (du[i], du[64 + i]) = (u[64 + i], u[(i + 63) % 64] - 2.0 * u[i] + u[(i + 1) % 64]);
    });
    let start =
        (0..128).map(|i| if i < 64 { 10.0 + f64::from(i * i).sin() } else { 0.0 }).collect::<Vec<_>>();
    let problem = Problem::new(chain, start, (0.0, 30.0)).rtol(1e-2).atol(1e-2);
    let [auto, named] = [problem.solve(Auto), problem.solve(Tsit5::TABLEAU)].map(|it| it.unwrap().stats());
    assert!(auto.steps == named.steps && auto.evaluations < named.evaluations + 20, "{auto:?}");
}

/// Saturated reactions, whose rates have poles just below zero.
#[test]
fn it_fails_only_where_radau5_does() {
    let mut rng = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(24);
    for index in 0..200 {
        let mut decades = |low: f64, high: f64| 10f64.powf(rng.random_range(low..high));
        let constants: Vec<_> = (0..7).map(|_| (decades(-4.0, 8.0), decades(-6.0, 0.0))).collect();
        let (start, end): (Vec<_>, _) = ((0..5).map(|_| decades(-8.0, 0.0)).collect(), decades(-1.0, 9.0));
        let species: Vec<[usize; 4]> = (0..7).map(|_| [(); 4].map(|()| rng.random_range(0..5))).collect();
        let network = kutta::Traced::new(5, 0, move |_t, u, _p, du| {
            for (&(rate, half), &[a, b, c, d]) in constants.iter().zip(&species) {
                let flux = rate * u[a] / (u[a] + half) * u[b] / (u[b] + half);
                for (from, to) in [(a, c), (b, d)].into_iter().filter(|(from, to)| from != to) {
                    (du[from], du[to]) = (du[from] - flux, du[to] + flux);
                }
            }
        });
        let problem = Problem::new(network.field(), start, (0.0, end)).save(Save::End).boxed();
        if problem.clone().max_steps(1000).solve(kutta::methods::Radau5::TABLEAU).is_ok() {
            problem.max_steps(20_000).solve(Auto).unwrap_or_else(|error| panic!("{index}: {error}"));
        }
    }
}

/// The sizes lie on both sides of where the longest vectors take over, and the last fills none of them.
#[test]
fn wide_states_are_right_at_and_between_the_steps() {
    // Each pair of components turns at a rate of its own.
    let turning = field!(|_t, u, du| for i in 0..u.len() / 2 {
        let rate = 1.0 + 0.01 * i as f64;
        (du[2 * i], du[2 * i + 1]) = (-rate * u[2 * i + 1], rate * u[2 * i]);
    });
    for (pairs, rtol) in [47, 48, 101].into_iter().flat_map(|n| [(n, 1e-4), (n, 1e-6), (n, 1e-10)]) {
        let problem = Problem::new(turning, [1.0, 0.0].repeat(pairs), (0.0, 5.0)).rtol(rtol).atol(rtol);
        let (dense, end) = (problem.solve(Auto).unwrap(), problem.save(Save::End).solve(Auto).unwrap());
        for (t, u) in [(1.234, &dense.at(1.234).unwrap()), (5.0, dense.end()), (5.0, end.end())] {
            for (i, pair) in u.chunks(2).enumerate() {
                let (sin, cos) = f64::sin_cos((1.0 + 0.01 * i as f64) * t);
                assert!((pair[0] - cos).hypot(pair[1] - sin) < 20.0 * rtol, "{pairs} {rtol} {t} {i}");
            }
        }
    }
}
