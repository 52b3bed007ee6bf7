//! Spans, grids, stops and save times.

use crate::any_solver::{catalog, scalar, solvers, system};
use kutta::methods::{Rk4, Tsit5};
use kutta::prelude::*;
use kutta_tests::assert_near;
use std::cell::RefCell;
use std::rc::Rc;

#[test]
fn the_field_is_evaluated_only_inside_the_span() {
    for solver in solvers() {
        let seen = Rc::new(RefCell::new(Vec::new()));
        let log = seen.clone();
        let growth = move |t, u: f64| {
            log.borrow_mut().push(t);
            u / 10.0
        };
        assert_near!(
            solver.run(&scalar(growth, 1.0, (0.0, 2e-5))).last(),
            1.000002000002,
            1e-11,
            "{}",
            solver.name
        );
        assert!(seen.borrow().iter().all(|t| (0.0..=2e-5).contains(t)), "{}", solver.name);
    }
}

#[test]
fn an_empty_span_answers_every_save_time() {
    for solver in solvers() {
        let run = solver.run(&scalar(|_, u| -u, 2.0, (3.0, 3.0)).save(Save::At(vec![3.0, 3.0])));
        assert_eq!((run.stats.steps, run.times), (0, vec![3.0, 3.0]), "{}", solver.name);
        assert_eq!(run.saved, vec![(vec![2.0], vec![0.0]); 2], "{}", solver.name);
        assert_eq!(solver.run(&scalar(|_, u| -u, 2.0, (3.0, 3.0))).at(3.0), 2.0);
    }
}

#[test]
fn a_fixed_step_leaves_no_sliver() {
    let decay = scalar(|_, u| -u, 1.0, (0.0, 1.0)).fixed_step(0.1);
    for solver in solvers() {
        let run = solver.run(&decay);
        assert_eq!((run.stats.steps, run.times.len(), run.times[10]), (10, 11, 1.0), "{}", solver.name);
    }
    assert_near!(decay.solve(Rk4).unwrap().end()[0], 0.367879774412, 1e-12);
}

#[test]
fn an_awkward_last_step_does_not_ruin_a_filter() {
    for solver in solvers().into_iter().filter(|solver| solver.order >= 5) {
        let end = 1.0 + 1e-9;
        let grid: Vec<f64> = (0..=50).map(|i| f64::from(i) * 0.02).chain([end]).collect();
        for case in [
            scalar(|t, _| t.cos(), 0.0, (0.0, end)).fixed_step(0.02),
            scalar(|t, _| t.cos(), 0.0, (0.0, end)).grid(&grid),
        ] {
            let run = solver.run(&case);
            assert_near!(run.last(), end.sin(), 1e-9, "{}", solver.name);
            assert_near!(run.at(0.99), 0.99f64.sin(), 1e-8, "{}", solver.name);
        }
    }
}

#[test]
fn an_uneven_grid_does_not_ruin_a_filter() {
    let grid: Vec<f64> = (0..60).map(|i| 0.1 * f64::from(i / 2) + 0.003 * f64::from(i % 2)).collect();
    let spring = system(|_, u, du| (du[0], du[1]) = (u[1], -u[0]), &[1.0, 0.0], (0.0, 3.0)).grid(grid);
    for solver in solvers().iter().filter(|solver| solver.order == 3) {
        assert_near!(solver.run(&spring).last(), 3f64.cos(), 1e-3, "{}", solver.name);
    }
}

#[test]
fn time_runs_backward() {
    for solver in solvers() {
        let backward = |t, u| {
            assert!((0.0..=2.0).contains(&t));
            t * u
        };
        let run = solver.run(&scalar(backward, 1.0, (2.0, 0.0)).save(Save::At(vec![2.0, 1.0, 0.0])));
        assert_eq!(run.times, [2.0, 1.0, 0.0]);
        for ((value, std), expected) in run.saved.iter().zip([1.0, 0.2231301601, 0.1353352832]) {
            assert_near!(value[0], expected, 1e-6, "{}", solver.name);
            assert!((0.0..1e-4).contains(&std[0]), "{}", solver.name);
        }
        assert_near!(
            solver.run(&scalar(backward, 1.0, (2.0, 0.0))).at(1.0),
            0.2231301601,
            1e-6,
            "{}",
            solver.name
        );
    }
}

#[test]
fn an_error_estimate_of_zero_is_harmless() {
    let cases = [
        (scalar(|_, u| u * (1.0 - u), 1.0, (0.0, 5.0)), 1.0),
        (scalar(|_, _| 1.0, 0.0, (0.0, 5.0)), 5.0),
        (scalar(|t, _| 2.0 * t, 0.0, (0.0, 5.0)), 25.0),
        (scalar(|_, _| 0.0, 0.0, (0.0, 5.0)), 0.0),
    ];
    for (solver, (case, expected)) in
        solvers().iter().flat_map(|solver| cases.iter().map(move |case| (solver, case)))
    {
        let run = solver.run(case);
        assert_near!(run.last(), *expected, 1e-6, "{}", solver.name);
        assert!(run.stats.steps < 100, "{} takes {:?}", solver.name, run.stats);
        let bound = if solver.is_global() && solver.order > 3 { f64::MAX } else { 1e-6 };
        let between = (run.dense)(3.3).unwrap();
        assert!(
            run.saved.iter().chain([&between]).all(|(_, std)| std[0] < bound),
            "{} {expected}",
            solver.name
        );
    }
    for solver in catalog() {
        assert!(solver.run(&cases[1].0).stats.steps < 100, "{}", solver.name);
    }
}

#[test]
fn single_precision_keeps_to_its_grid() {
    let decay = |_t: f32, u: &f32, du: &mut f32| *du = -u;
    let solution = Problem::new(decay, 1.0, (0.0, 3.3)).fixed_step(1e-4).solve(Rk4).unwrap();
    assert_eq!((solution.stats().steps, solution.times()[33000]), (33000, 3.3));
    assert!((solution.end() / 0.0368832 - 1.0).abs() < 1e-4);
}

#[test]
fn nothing_is_reused_across_a_jump() {
    let spellings: [fn(f64) -> bool; 3] =
        [|t| 1.0 < t && t < 2.0, |t| (1.0..=2.0).contains(&t), |t| (0.1..0.2).contains(&(t / 10.0))];
    for on in spellings {
        let pulse = scalar(move |t, u| -u + f64::from(on(t)), 0.0, (0.0, 3.0)).stops([
            2.0,
            1.0,
            1.0 + 2e-16,
            7.0,
            0.0,
            3.0,
        ]);
        for solver in solvers() {
            let run = solver.run(&pulse);
            assert_near!(run.at(2.0), 0.6321205588, 1e-6, "{}", solver.name);
            assert_near!(run.last(), 0.2325441579, 1e-6, "{}", solver.name);
            assert!(run.times.contains(&1.0) && run.times.is_sorted_by(|a, b| a < b), "{}", solver.name);
            assert_near!(
                solver.run(&pulse.clone().fixed_step(0.013)).last(),
                0.2325441579,
                1e-5,
                "{}",
                solver.name
            );
        }
        let fixed = pulse.fixed_step(0.1).solve(Rk4).unwrap();
        assert_near!(fixed.end()[0], 0.2325441579, 1e-5);
        assert_eq!(fixed.stats().steps, 30);
    }
}

#[test]
fn a_pulse_after_a_quiet_stretch_is_met() {
    let bump = scalar(|t, _| (-(t - 50.0).powi(2)).exp(), 0.0, (0.0, 100.0));
    for solver in solvers().iter().filter(|solver| !solver.is_filter || solver.is_checked()) {
        for case in [bump.clone(), bump.clone().fixed_step(0.1).save(Save::End)] {
            let run = solver.run(&case);
            assert_near!(run.last(), std::f64::consts::PI.sqrt(), 1e-5, "{}", solver.name);
            assert!(run.end.1[0] < 1e-4 || !solver.is_checked(), "{}", solver.name);
        }
    }
}

#[test]
fn filters_keep_the_total_after_a_pulse() {
    for (rate, rtol) in
        [0.0, 0.01, 5.0].into_iter().flat_map(|rate| [1e-3, 1e-6, 1e-9].map(|rtol| (rate, rtol)))
    {
        let dose = move |t: f64, u: &Vec<f64>, du: &mut Vec<f64>| {
            (du[0], du[1]) = ((-(t - 50.0).powi(2)).exp() - rate * u[0], rate * u[0]);
        };
        let problem = Problem::new(dose, vec![0.0; 2], (0.0, 100.0)).rtol(rtol).atol(1e-2 * rtol).boxed();
        let found =
            [problem.solve(Ek0::<2>::new()), problem.solve(Ek1::<3>::new()), problem.solve(Ek1::<5>::new())];
        for posterior in found.map(Result::unwrap) {
            for t in 60..=100 {
                let total: f64 = posterior.at(f64::from(t)).unwrap().mean().iter().sum();
                assert_near!(total, std::f64::consts::PI.sqrt(), 10.0 * rtol, "rate {rate}, rtol {rtol}");
            }
        }
    }
}

#[test]
fn time_has_no_absolute_scale() {
    for solver in solvers() {
        let mut counts = Vec::new();
        for (start, length) in [(0.0, 1.0), (0.0, 1e-15), (0.0, 1e15), (1e9, 1.0), (-1e-15, -1e-15)] {
            let rate = 3.0 / length;
            let spring =
                move |_, u: &Vec<f64>, du: &mut Vec<f64>| (du[0], du[1]) = (rate * u[1], -rate * u[0]);
            let run = solver.run(&system(spring, &[1.0, 0.0], (start, start + length)));
            assert_near!(run.last(), 3f64.cos(), 1e-6, "{} from {start} for {length}", solver.name);
            assert_near!(
                run.at(start + 0.5 * length),
                1.5f64.cos(),
                1e-6,
                "{} from {start} for {length}",
                solver.name
            );
            assert!(run.end.1[0] < 1e-5, "{} from {start} for {length}", solver.name);
            counts.push(run.stats.steps);
        }
        assert!(
            counts.iter().all(|count| count.abs_diff(counts[0]) <= 3 + counts[0] / 5),
            "{}: {counts:?}",
            solver.name
        );
    }
}

#[test]
fn step_sizes_obey_their_options() {
    for solver in solvers() {
        let run = solver.run(&scalar(|_, u| -u, 1.0, (0.0, 1.0)).first_step(1e-5).max_step(0.01));
        assert_near!(run.times[1], 1e-5, 1e-17, "{}", solver.name);
        assert!(run.times.windows(2).all(|pair| pair[1] - pair[0] <= 0.01 + 1e-15), "{}", solver.name);
    }
}

#[test]
fn tolerances_hold_by_component() {
    let two_sizes =
        system(|t, _, du| (du[0], du[1]) = (1.0, 1e-12 * (20.0 * t).cos()), &[0.0, 0.0], (0.0, 1.0));
    for solver in solvers() {
        let run = solver.run(&two_sizes.clone().atol([1e-6, 1e-21]));
        assert_near!(run.end.0[1] * 1e12, 20f64.sin() / 20.0, 1e-6, "{}", solver.name);
    }
}

#[test]
fn the_iterator_takes_the_steps_of_a_solve() {
    let decay = scalar(|_, u| -u, 1.0, (0.0, 3.0));
    let (solution, streamed) =
        (decay.solve(Tsit5).unwrap(), decay.steps(Tsit5).collect::<Result<Vec<_>, _>>().unwrap());
    let kept: Vec<_> =
        solution.times().iter().copied().zip(solution.states().iter().cloned()).skip(1).collect();
    assert_eq!(streamed, kept);

    let (t, mean) = decay.steps(Ek1::<5>::new()).last().unwrap().unwrap();
    assert_near!(mean[0], (-t).exp(), 1e-7);
    let blow_up: Vec<_> = scalar(|_, u| u * u, 1.0, (0.0, 2.0)).steps(Tsit5).collect();
    assert_eq!(blow_up.iter().position(Result::is_err), Some(blow_up.len() - 1));
    assert!(decay.rtol(-1.0).steps(Tsit5).map(|step| step.is_err()).eq([true]));
}
