//! Orders of convergence, and how filters start.

use crate::Choice;
use kutta::methods::{BackwardEuler, Bs3, Euler};
use kutta::prelude::*;
use kutta::{Posterior, Solver};
use kutta_tests::zoo::{Known, Zoo, benchmark};
use kutta_tests::{assert_near, relative_error};

#[test]
fn filters_converge_at_their_order_from_any_start() {
    let zoo = Zoo::ForcedPendulum;
    let exact = &Known::named("forced_pendulum").states[9];
    let error = |found: Posterior<Vec<f64>>| relative_error(found.end().mean(), exact);
    let problem = |steps: f64| zoo.problem(&[1.0, -0.5], (0.0, 2.0)).fixed_step(2.0 / steps);
    for (jacobian, order) in (1..=5).flat_map(|order| [(false, order), (true, order)]) {
        let choice = Choice::new(jacobian, order).calibrated(Calibration::Global);
        let [coarse, fine] = [80.0, 160.0].map(|steps| error(choice.solve(&problem(steps)).unwrap()));
        assert!((coarse / fine).log2() > order as f64 + 0.5, "{choice:?}: {coarse:e}, {fine:e}");
    }

    fn like_taylor<V: Solver<Vec<f64>, Output = Posterior<Vec<f64>>> + Copy>(
        filter: V,
        taylor: Choice,
        exact: &[f64],
    ) {
        for steps in [40.0, 80.0, 160.0] {
            let problem = Zoo::ForcedPendulum.problem(&[1.0, -0.5], (0.0, 2.0)).fixed_step(2.0 / steps);
            let [found, best] = [problem.solve(filter).unwrap(), taylor.solve(&problem).unwrap()]
                .map(|p| relative_error(p.end().mean(), exact));
            assert!(found < 2.0 * best, "{taylor:?}, {steps} steps: {found:e} against {best:e}");
        }
    }
    like_taylor(Ek0::<2>::with_method(Euler), Choice::new(false, 2), exact);
    like_taylor(Ek0::<3>::with_method(Bs3), Choice::new(false, 3), exact);
    like_taylor(Ek0::<5>::with_method(Euler), Choice::new(false, 5), exact);
    like_taylor(Ek1::<4>::with_method(Bs3), Choice::new(true, 4), exact);
    like_taylor(Ek1::<5>::with_method(BackwardEuler), Choice::new(true, 5), exact);
}

#[test]
fn benchmarks_end_at_their_reference_values() {
    for name in [
        "lotka_volterra",
        "fitzhugh_nagumo",
        "rigid_body",
        "pleiades",
        "lorenz96",
        "van_der_pol",
        "robertson",
        "hires",
    ] {
        let (problem, end) = benchmark(name);
        let problem = problem.rtol(1e-9).atol(1e-12).save(Save::End);
        for jacobian in [false, true]
            .into_iter()
            .filter(|&jacobian| if jacobian { end.len() < 10 } else { !Zoo::named(name).is_stiff() })
        {
            let found = Choice::new(jacobian, 5).solve(&problem).unwrap();
            assert!(relative_error(found.end().mean(), &end) < 1e-6, "{name}, {jacobian}");
        }
    }
}

/// One small step of EK0 predicts by the Taylor polynomial, and the field sees that prediction.
#[test]
fn taylor_coefficients_are_exact() {
    let prediction = |series: &[f64]| {
        series.iter().rev().enumerate().fold(0.0, |sum, (i, x)| x + sum * 0.5 / (series.len() - i) as f64)
    };
    struct Spy(std::cell::Cell<f64>, usize);
    impl Model for Spy {
        fn eval<S: Scalar>(&self, t: Num<S>, u: &[Num<S>], _p: &[Num<S>], du: &mut [Num<S>]) {
            self.0.set(u[0].value());
            du[0] = [
                t * u[0],
                1.0 + u[0] * u[0],
                1.0 + u[0].powi(2),
                1.0 + u[0].powf(2.0),
                (-u[0]).exp(),
                (1.0 - u[0] * u[0]).sqrt(),
                (-u[0]).abs() + 1.0,
            ][self.1];
        }
    }
    let tangent = [0.0, 1.0, 0.0, 2.0, 0.0, 16.0];
    let series = [
        [1.0, 1.0, 2.0, 4.0, 10.0, 26.0],
        tangent,
        tangent,
        tangent,
        [0.0, 1.0, -1.0, 2.0, -6.0, 24.0],
        [0.0, 1.0, 0.0, -1.0, 0.0, 1.0],
        [0.0, 1.0, 1.0, 1.0, 1.0, 1.0],
    ];
    for (index, series) in series.iter().enumerate() {
        let (spy, start) = (Spy(0.0.into(), index), if index == 0 { 1.0 } else { 0.0 });
        let problem = Problem::new((&spy).field(), series[0], (start, start + 0.5)).fixed_step(0.5);
        problem.solve(Ek0::<5>::new().calibration(Calibration::Global)).unwrap();
        assert_near!(spy.0.get(), prediction(series), 1e-15, "field {index}");
    }
}

#[test]
fn a_field_without_taylor_coefficients_starts_from_steps() {
    let root = Problem::new(field!(|t, _u, du| du[0] = t.sqrt()), 0.0, (0.0, 1.0)).rtol(1e-8).atol(1e-8);
    assert_near!(*root.solve(Ek0::<4>::new()).unwrap().end().mean(), 2.0 / 3.0, 1e-6);
}
