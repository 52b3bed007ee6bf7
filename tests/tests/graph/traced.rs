//! The model that is built at run time, in every solver.

use crate::model;
use kutta::fit::Fit;
use kutta::methods::{Dop853, Radau5, Rk4, Rodas4, Rodas5P, Ros34Pw2, Tsit5};
use kutta::nalgebra::DMatrix;
use kutta::prelude::*;
use kutta::{Dual, ErrorKind, Table, Traced};
use kutta_tests::{assert_near, relative_error};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// `u = u0 / (u0 + (1 - u0) exp(-p t))` and `v = sin t`.
fn logistic() -> Traced {
    Traced::new(2, 1, |t, u, p, du| (du[0], du[1]) = (p[0] * u[0] * (1.0 - u[0]), t.cos()))
}

fn exact(rate: f64, t: f64) -> [f64; 2] {
    [0.1 / (0.1 + 0.9 * f64::exp(-rate * t)), t.sin()]
}

fn first_component(_: &[f64], states: &[Vec<f64>], by_states: &mut [Vec<f64>]) -> f64 {
    by_states[0][0] = 1.0;
    states[0][0]
}

fn posed(
    model: &Traced,
    params: &[f64],
    start: &[f64],
    end: f64,
) -> Problem<kutta::ModelField<Traced, Vec<f64>>, Vec<f64>> {
    Problem::new(model.clone().params(params.to_vec()), start.to_vec(), (0.0, end)).rtol(1e-8)
}

#[test]
fn every_kind_of_solver_takes_it() {
    let problem = posed(&logistic(), &[2.0], &[0.1, 0.0], 3.0);
    let tableaus = [Tsit5::TABLEAU, Dop853::TABLEAU, Rk4::TABLEAU, Radau5::TABLEAU];
    let mut found = Vec::from(tableaus.map(|tableau| problem.solve(tableau).unwrap().at(2.5).unwrap()));
    found.push(problem.solve(Tsit5).unwrap().at(2.5).unwrap());
    found.push(problem.solve(Ek1::<5>::new()).unwrap().at(2.5).unwrap().mean().clone());
    found.push(problem.solve(Ek1::<5>::new().diagonal()).unwrap().at(2.5).unwrap().mean().clone());
    for found in found {
        assert_near!(relative_error(&found, &exact(2.0, 2.5)), 0.0, 1e-6);
    }
    let single = Problem::new(logistic().params([2.0]), [0.1_f32, 0.0], (0.0, 3.0)).solve(Tsit5).unwrap();
    assert_near!(single.end()[0].into(), exact(2.0, 3.0)[0], 1e-3);
}

/// With `jit` the first is one fused step of machine code.
#[test]
fn it_takes_the_steps_of_the_same_model_compiled() {
    let pendulum =
        || model!(|t, u, p, du| (du[0], du[1], du[2]) = (u[1], t.cos() - p[0] * u[0].sin(), 1.0.into()));
    let traced = Traced::new(3, 1, move |t, u, p, du| pendulum().eval(t, u, p, du));
    let compiled =
        Problem::new(pendulum().params([2.0]), vec![1.0, 0.0, 0.0], (0.0, 5.0)).rtol(1e-8).stops([1.0]);
    let problem = posed(&traced, &[2.0], &[1.0, 0.0, 0.0], 5.0).stops([1.0]);
    for tableau in kutta::methods::ALL.iter().filter(|tableau| tableau.explicit && tableau.order > 2) {
        for (portable, atol) in [(false, [1e-9; 3]), (true, [1e-9; 3]), (false, [1e-3, 1e-12, 1e-6])] {
            let found = problem.clone().portable(portable).atol(atol).solve(*tableau).unwrap();
            let expected = compiled.clone().portable(portable).atol(atol).solve(*tableau).unwrap();
            assert_eq!((found.stats(), found.end()), (expected.stats(), expected.end()), "{}", tableau.name);
            assert_eq!(found.at(2.2).unwrap(), expected.at(2.2).unwrap());
        }
    }
}

/// With `jit` the first, while it is a polynomial, has its factors written out, with pivots on the diagonal.
#[test]
fn a_rosenbrock_step_agrees_with_that_of_the_same_model_compiled() {
    // The first pivot is zero where `h gamma p[0]` is 1, and the root is infinitely steep at the start.
    let coupled = || {
        model!(|t, u, p, du| {
            du[0] = p[0] * u[0] - 9.0 * u[1] + t * t;
            du[1] = 9.0 * u[0] - 20.0 * u[1] + u[3] * u[2];
            du[2] = p[1] * (u[0] * u[0] - u[2]);
            du[3] = 1.0 - u[2] * u[3];
            if p[2] > 0.0 {
                du[3] += p[2] * u[3].abs().sqrt();
            }
        })
    };
    let traced = Traced::new(4, 3, move |t, u, p, du| coupled().eval(t, u, p, du));
    for tableau in [Rodas5P::TABLEAU, Rodas4::TABLEAU, Ros34Pw2::TABLEAU] {
        let singular = (1.0 + 1e-13) / (0.5 * tableau.a[0][0]);
        for (params, last) in [([0.3, 1e6, 0.0], 1.0), ([singular, 2.0, 0.0], 1.0), ([0.3, 2.0, 1.0], 0.0)] {
            let start = vec![0.5, 0.2, 0.4, last];
            let compiled = Problem::new(coupled().params(params), start.clone(), (0.0, 1.0)).rtol(1e-8);
            let problem = posed(&traced, &params, &start, 1.0);
            let [found, expected] = [problem.solve(tableau), compiled.solve(tableau)].map(Result::unwrap);
            assert_near!(relative_error(&found.at(0.7).unwrap(), &expected.at(0.7).unwrap()), 0.0, 1e-8);
            if last == 0.0 {
                continue;
            }
            let (by_params, by_start) = (DMatrix::identity(3, 1), DMatrix::zeros(4, 1));
            let found =
                problem.clone().fixed_step(0.5).sensitivities(tableau, &by_params, &by_start).unwrap();
            let expected =
                compiled.clone().fixed_step(0.5).sensitivities(tableau, &by_params, &by_start).unwrap();
            assert_near!(relative_error(found.solution().end(), expected.solution().end()), 0.0, 1e-9);
            let [found, expected] = [found, expected].map(|all| all.derivatives()[2].as_slice().to_vec());
            assert_near!(relative_error(&found, &expected), 0.0, 1e-7);
        }
    }
}

#[test]
fn it_has_gradients_and_can_be_fitted() {
    let (model, [u, _]) = (logistic(), exact(2.0, 1.0));
    let reverse =
        posed(&model, &[2.0], &[0.1, 0.0], 1.0).save(Save::End).gradient(Tsit5, first_component).unwrap();
    assert_near!(reverse.params()[0], u * (1.0 - u), 1e-7);

    let build =
        |[rate]: [Dual<1>; 1]| Problem::new((&model).params([rate]), [0.1, 0.0].map(Dual::from), (0.0, 2.0));
    let forward = build(Dual::variables([2.0])).solve(Radau5).unwrap().at(1.0).unwrap();
    assert_near!(forward[0].derivatives()[0], u * (1.0 - u), 1e-5);

    let data = Observations::new(&[1.0, 2.0], &[exact(2.0, 1.0), exact(2.0, 2.0)], 0.01).unwrap();
    assert_near!(Fit::new([0.5], &data, build).least_squares(Radau5).unwrap().values()[0], 2.0, 1e-4);
}

#[test]
fn an_ensemble_runs_it_on_lanes_unless_its_members_differ() {
    let (model, still) = (logistic(), Traced::new(2, 1, |_, _, _, _| {}));
    let rates: Vec<_> = (1..=64).map(|i| 0.05 * f64::from(i)).collect();
    for odd_one in [usize::MAX, 5] {
        let member = |i: usize| {
            posed(if i == odd_one { &still } else { &model }, &rates[i..=i], &[0.1, 0.0], 3.0).save(Save::End)
        };
        let ensemble = Ensemble::solve(rates.len(), member, Tsit5);
        for (i, solution) in ensemble.members().iter().enumerate() {
            let solution = solution.as_ref().unwrap();
            assert_near!(solution.end()[0], if i == odd_one { 0.1 } else { exact(rates[i], 3.0)[0] }, 1e-6);
            assert!(solution.stats().lanes > 0 || odd_one == 5);
        }
    }
}

#[test]
fn its_closure_is_called_only_for_new_paths_and_is_freed_with_it() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let model = Traced::new(1, 1, move |t, u, p, du| {
        counter.fetch_add(1, Relaxed);
        du[0] = if t < 1.0 { p[0] } else { -u[0] };
    });
    let end = |rate| posed(&model, &[rate], &[0.0], 9.0).stops([1.0]).solve(Tsit5).unwrap().end()[0];
    assert_near!(end(2.0), 2.0 * f64::exp(-8.0), 1e-8);
    let before = calls.load(Relaxed);
    assert_near!(end(3.0), 3.0 * f64::exp(-8.0), 1e-8);
    assert_eq!(calls.load(Relaxed), before);
    drop(model);
    assert_eq!(Arc::strong_count(&calls), 1);
}

#[test]
fn an_opaque_one_is_known_to_be_and_still_solves() {
    let model = Traced::new(1, 1, |t, u, p, du| du[0] = -p[0] * t.value() * u[0]);
    let problem = posed(&model, &[2.0], &[1.0], 1.0).save(Save::End);
    assert!(problem.structure().unwrap_err().to_string().contains("value()"));
    assert_near!(problem.solve(Radau5).unwrap().end()[0], f64::exp(-1.0), 1e-7);
    assert_near!(problem.gradient(Tsit5, first_component).unwrap().params()[0], -0.5 * f64::exp(-1.0), 1e-7);

    let threaded = Traced::new(1, 1, |_t, u, p, du| {
        du[0] = std::thread::scope(|scope| scope.spawn(|| -p[0] * u[0]).join().unwrap())
    });
    let problem = posed(&threaded, &[1.0], &[1.0], 1.0).save(Save::End);
    assert_near!(problem.solve(Radau5).unwrap().end()[0], f64::exp(-1.0), 1e-7);
    assert!(problem.gradient(Tsit5, first_component).unwrap_err().to_string().contains("threads"));
}

#[test]
fn other_sizes_are_refused() {
    for (params, start) in [(&[1.0][..], &[0.1][..]), (&[], &[0.1, 0.0])] {
        let failure = posed(&logistic(), params, start, 1.0).solve(Radau5).unwrap_err();
        assert!(
            failure.kind() == ErrorKind::InvalidInput
                && failure.to_string().contains("has 2 components and 1")
        );
    }
}

#[test]
fn a_table_interpolates_and_names_its_faults() {
    let table = Table::new([0.0, 1.0, 1.0, 3.0], [1.0, 2.0, 6.0, 4.0]).unwrap();
    let at = |x: f64| table.at(Dual::new(x, [1.0]));
    let found = [-1.0, 0.0, 0.5, 1.0, 2.0, 3.0, 9.0].map(|x| (at(x).value(), at(x).derivatives()[0]));
    assert_eq!(found, [(1.0, 0.0), (1.0, 1.0), (1.5, 1.0), (6.0, -1.0), (5.0, -1.0), (4.0, 0.0), (4.0, 0.0)]);
    assert!(at(f64::NAN).value().is_nan());
    let faults: [(&[f64], &[f64], _); 4] = [
        (&[], &[], "at least one"),
        (&[0.0, 1.0], &[0.0], "2 knots and 1 values"),
        (&[0.0, 1.0], &[0.0, f64::NAN], "row 1"),
        (&[0.0, 2.0, 1.0], &[0.0; 3], "sort"),
    ];
    for (knots, values, words) in faults {
        assert!(Table::new(knots, values).unwrap_err().to_string().contains(words));
    }
}

#[test]
fn a_table_is_followed_knot_by_knot_at_linear_cost() {
    let spike = Table::new([37.0, 37.001, 37.002], [0.0, 1000.0, 0.0]).unwrap();
    let problem = posed(&Traced::new(1, 0, move |t, _, _, du| du[0] = spike.at(t)), &[], &[0.0], 1000.0);
    assert_near!(problem.solve(Tsit5).unwrap().end()[0], 1.0, 1e-7);

    let [few, many] = [300, 3000].map(|pieces| {
        let knots: Vec<_> = (0..=pieces).map(f64::from).collect();
        let table = Table::new(&knots, knots.iter().map(|x| x % 2.0).collect::<Vec<_>>()).unwrap();
        let calls = Arc::new(AtomicUsize::new(0));
        let counter = calls.clone();
        let model =
            Traced::new(1, 0, move |t, _, _, du| (du[0], _) = (table.at(t), counter.fetch_add(1, Relaxed)));
        let problem = posed(&model, &[], &[0.0], pieces.into());
        let solution = problem.solve(Tsit5).unwrap();
        assert_near!(solution.end()[0], 0.5 * f64::from(pieces), 1e-6);
        assert!(problem.structure().unwrap().switches <= 14);
        calls.load(Relaxed) + solution.stats().evaluations
    });
    assert!(many < 12 * few, "{few} and {many}");
}

#[test]
fn its_gradient_passes_a_switch() {
    // u(2) = 1 + p1 (2 - 1 / p0).
    let model = Traced::new(1, 2, |_t, u, p, du| du[0] = u[0].if_below(1.0, p[0], p[1]));
    let gradient =
        posed(&model, &[1.0, 3.0], &[0.0], 2.0).save(Save::End).gradient(Tsit5, first_component).unwrap();
    assert_near!(relative_error(gradient.params(), &[3.0, 1.0]), 0.0, 1e-7);
}

#[test]
fn a_conserved_quantity_may_read_time_and_parameters() {
    // Five components, so that the gradient takes two passes. Their sum decays at the rate p.
    let model = Traced::new(5, 1, |_t, u, p, du| {
        (0..5).for_each(|i| du[i] = u[(i + 1) % 5].sin() - u[i].sin() - p[0] * u[i])
    });
    let total = kutta::quantity!(|t, u, p| (p[0] * t).exp() * u.iter().sum::<Num<_>>());
    let problem = posed(&model, &[0.5], &[1.0, 2.0, 3.0, 4.0, 5.0], 3.0).rtol(1e-3).save(Save::End);
    let filter = Ek1::<3>::new().calibration(Calibration::Dynamic);
    let [free, held] = [problem.solve(filter), problem.clone().conserving_quantity(total).solve(filter)]
        .map(|found| (found.unwrap().end().mean().iter().sum::<f64>() - 15.0 * f64::exp(-1.5)).abs());
    assert!(held < 1e-12 && free > 1e-8, "{held:e} against {free:e}");

    let closed =
        posed(&model, &[0.0], &[1.0, 2.0, 3.0, 4.0, 5.0], 3.0).conserving(|u| u.iter().sum::<f64>().powi(2));
    assert_near!(closed.solve(filter).unwrap().end().mean().iter().sum(), 15.0, 1e-10);
}

#[cfg(all(feature = "jit", target_os = "linux"))]
#[test]
fn machine_code_is_freed_with_its_model() {
    let pages_of_code = || {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let anonymous =
            maps.lines().filter(|line| line.contains(" r-xp ") && line.trim_end().ends_with(" 0"));
        let length = |line: &str| {
            let mut ends = line.split(['-', ' ']).map(|end| usize::from_str_radix(end, 16).unwrap());
            ends.next().unwrap().abs_diff(ends.next().unwrap())
        };
        anonymous.map(length).sum::<usize>() / 4096
    };
    let power = |n| Traced::new(1, 0, move |_t, u, _p, du| du[0] = u[0].powi(n));
    let models: Vec<_> = (10..310).map(power).collect();
    models.iter().for_each(|model| _ = posed(model, &[], &[0.5], 1.0).structure().unwrap());
    let with_models = pages_of_code();
    drop(models);
    // Other tests have a few pages of their own.
    assert!(with_models >= pages_of_code() + 250, "{with_models} pages, and then {}", pages_of_code());
}
