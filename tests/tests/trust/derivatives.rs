//! Derivatives across switches are right, or refused.

use crate::both_ways;
use crate::kinds::{Case, some};
use kutta::fit::Fit;
use kutta::methods::{Rk4, Tsit5};
use kutta::prelude::*;
use kutta::{Dual, ErrorKind, Observations};
use kutta_tests::assert_near;

type D = Dual<3>;

#[track_caller]
fn assert_derivatives(found: D, exact: D, tolerance: f64, name: &str) {
    assert_near!(found.value(), exact.value(), tolerance, "{name}");
    for (found, exact) in found.derivatives().into_iter().zip(exact.derivatives()) {
        assert_near!(found, exact, tolerance, "{name}");
    }
}

fn last(_: &[f64], states: &[[f64; 1]], by_states: &mut [[f64; 1]]) -> f64 {
    by_states[0][0] = 1.0;
    states[0][0]
}

#[test]
fn a_threshold_moves_with_the_solution_and_the_parameters() {
    let rise = field!(|_t, u, p, du| du[0] = if u[0] > p[2] { p[1] } else { p[0] });
    let inputs @ [slow, fast, level] = D::variables([1.0, 3.0, 1.0]);
    let exact = level + fast * (2.0 - level / slow);
    let [model, closure] = both_ways!(rise.params(inputs), [D::from(0.0)], (0.0, 2.0));
    for kind in some() {
        assert_derivatives(kind.run(&model).u[0], exact, 1e-5, kind.name);
        assert_derivatives(kind.run(&model.clone().fixed_step(0.07)).u[0], exact, 1e-5, kind.name);
        for closure in [closure.clone(), closure.clone().fixed_step(0.07)] {
            assert_eq!(kind.fail(&closure).kind(), ErrorKind::Unsupported, "{}", kind.name);
        }
    }
    let problem = Problem::new(rise.params([1.0, 3.0, 1.0]), [0.0], (0.0, 2.0)).save(Save::End);
    for gradient in
        [problem.gradient(Tsit5, last), problem.fixed_step(0.07).gradient(Rk4, last)].map(Result::unwrap)
    {
        assert_derivatives(
            D::new(gradient.loss(), gradient.params().try_into().unwrap()),
            exact,
            1e-6,
            "reverse",
        );
        assert_near!(gradient.start()[0], 3.0, 1e-6);
    }
}

#[test]
fn a_model_that_hides_its_threshold_is_refused_in_both_modes() {
    let rise = field!(|_t, u, p, du| du[0] = if u[0].value() > 1.0 { p[1] } else { p[0] });
    let forward =
        Problem::new(rise.params(D::variables([1.0, 3.0, 0.0])), vec![D::from(0.0)], (0.0, 2.0)).boxed();
    let reverse =
        Problem::new(rise.params([1.0, 3.0]), [0.0], (0.0, 2.0)).save(Save::End).gradient(Tsit5, last);
    for error in some().iter().map(|kind| kind.fail(&forward)).chain([reverse.unwrap_err().into()]) {
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("value()"), "{error}");
    }
}

#[test]
fn a_switching_time_has_derivatives_with_and_without_a_stop() {
    let infusion = field!(|t, u, p, du| du[0] = p[1] * f64::from(t < p[0]) - p[2] * u[0]);
    let hidden = field!(|t, u, p, du| du[0] = p[1] * f64::from(t.value() < p[0].value()) - p[2] * u[0]);
    let inputs @ [time, rate, k] = D::variables([0.9, 1.0, 0.5]);
    let exact = rate / k * (1.0 - (-k * time).exp()) * (k * (time - 2.0)).exp();
    assert_near!(exact.derivatives()[0], 0.576950, 1e-6);
    for stops in [vec![], vec![0.9]] {
        let case =
            Problem::new(infusion.params(inputs), vec![D::from(0.0)], (0.0, 2.0)).stops(&stops).boxed();
        let hidden =
            Problem::new(hidden.params(inputs), vec![D::from(0.0)], (0.0, 2.0)).stops(&stops).boxed();
        for kind in some() {
            assert_derivatives(kind.run(&case).u[0], exact, 1e-5, kind.name);
            assert_eq!(kind.fail(&hidden).kind(), ErrorKind::Unsupported, "{}", kind.name);
        }
        let problem =
            Problem::new(infusion.params([0.9, 1.0, 0.5]), [0.0], (0.0, 2.0)).stops(&stops).save(Save::End);
        let gradient = problem.gradient(Tsit5, last).unwrap();
        assert_derivatives(
            D::new(gradient.loss(), gradient.params().try_into().unwrap()),
            exact,
            1e-5,
            "reverse",
        );
    }
}

#[test]
fn a_fit_finds_a_lag() {
    let times = [2.0, 3.0, 4.0, 6.0, 8.0, 10.0];
    let data =
        Observations::new(&times, &times.map(|t: f64| [100.0 * (1.0 - f64::exp(-0.1 * (t - 1.5)))]), 0.1)
            .unwrap();
    let lagged = field!(|t, u, p, du| du[0] = 10.0 * f64::from(t > p[0]) - p[1] * u[0]);
    let fit = Fit::new([0.5, 0.1], &data, |p| Problem::new(lagged.params(p), [Dual::from(0.0)], (0.0, 10.0)));
    for [lag, k] in [fit.least_squares(Tsit5), fit.maximum_likelihood(Ek0::<3>::new(), Likelihood::Fenrir)]
        .map(|fit| fit.unwrap().values())
    {
        assert_near!(lag, 1.5, 1e-3);
        assert_near!(k, 0.1, 1e-4);
    }
}

#[test]
fn the_time_of_a_multiple_root_has_its_derivative() {
    let fall = field!(|_t, u, p, du| (du[0], du[1]) = (u[1], -9.81 - p[0] * u[1]))
        .params(D::variables([0.3, 0.0, 0.0]));
    let problem = Problem::new(fall, vec![D::from(100.0), D::from(0.0)], (0.0, 20.0)).rtol(1e-9);
    let case: Case<D> = problem.event(Crossing::Down, |_, u| u[0] * u[0] * u[0], |_, _| Flow::Stop).boxed();
    assert_near!(case.solve(Tsit5).unwrap().events()[0].t.derivatives()[0], 5.356294, 1e-5);
}

#[test]
fn the_time_of_an_action_has_derivatives() {
    let [time, dose, k] = D::variables([1.25, 100.0, 0.3]);
    let body =
        Problem::new(field!(|_t, u, p, du| du[0] = -p[0] * u[0]).params([k]), vec![D::from(1.0)], (0.0, 4.0));
    let case = body.rtol(1e-8).actions([time], move |_, t, u| u[0] += dose * t).boxed();
    for kind in some() {
        assert_derivatives(
            kind.run(&case).u[0],
            (-4.0 * k).exp() + dose * time * (k * (time - 4.0)).exp(),
            1e-4,
            kind.name,
        );
    }
}
