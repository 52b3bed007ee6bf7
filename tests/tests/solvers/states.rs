//! Kinds of state, and single steps.

use kutta::methods::{Dopri5, Gauss4, Radau5, Rk4, Tsit5};
use kutta::prelude::*;
use kutta::{Dual, ErrorKind, Real, State};
use kutta_tests::assert_near;
use nalgebra::{DMatrix, DVector, Matrix2, Vector2};

fn decays<S: State>(start: S) {
    let decay = field!(|_t, u, du| du.iter_mut().zip(u).for_each(|(du, u)| *du = -*u));
    let span = [0.0, 1.0].map(<S::Scalar as Real>::Time::constant);
    let problem = Problem::new(decay, start.clone(), (span[0], span[1])).rtol(1e-6);
    let half = Scalar::constant(0.5);
    let found = [
        problem.solve(Tsit5).unwrap().at(half).unwrap(),
        problem.solve(Radau5).unwrap().at(half).unwrap(),
        problem.solve(Ek1::<3>::new()).unwrap().at(half).unwrap().mean().clone(),
    ];
    for (found, start) in found.iter().flat_map(|found| found.components().iter().zip(start.components())) {
        assert_near!(found.value(), start.value() * f64::exp(-0.5), 1e-5);
    }
}

#[test]
fn every_container_is_a_state() {
    decays(1.0);
    decays([1.0f32, 2.0]);
    decays(Matrix2::new(1.0, 2.0, 3.0, 4.0));
    decays(DMatrix::from_element(2, 3, 1.5));
    fn is_state(_: impl State) {}
    is_state(Vector2::new(1.0f32, 2.0));
    is_state(DVector::from_element(3, Complex::new(1.0, 0.0)));
}

#[test]
fn single_precision_has_defaults_that_stiff_problems_can_meet() {
    let stiff = |t: f32, u: &f32, du: &mut f32| *du = -1e4 * (u - t.cos()) - t.sin();
    assert_near!(
        Problem::new(stiff, 1.0, (0.0, 10.0)).solve(Radau5).unwrap().end().value(),
        10f64.cos(),
        1e-4
    );
}

#[test]
fn complex_fields_need_not_be_analytic() {
    let wave =
        |_t: f64, u: &Complex<f64>, du: &mut Complex<f64>| *du = Complex::<f64>::i() * u.norm_sqr() * u;
    let problem = Problem::new(wave, Complex::new(2.0, 0.0), (0.0, 1.0)).rtol(1e-9).atol([1e-9]);
    for found in [problem.solve(Tsit5), problem.solve(Radau5)] {
        assert!((found.unwrap().end() - Complex::from_polar(2.0, 4.0)).norm() < 1e-7);
    }
}

#[test]
fn a_stepper_takes_the_steps_of_a_fixed_solve() {
    fn compare<M: Method>(method: M) {
        let pendulum = field!(|t, u, du| (du[0], du[1]) = (u[1], t.cos() - u[0].sin()));
        let (mut u, mut stepper) = (vec![1.0, 0.0], Stepper::new(method, &vec![0.0; 2]));
        (0..8).for_each(|n| stepper.step(&pendulum, 0.25 * f64::from(n), 0.25, &mut u).unwrap());
        let solution =
            Problem::new(pendulum, vec![1.0, 0.0], (0.0, 2.0)).fixed_step(0.25).solve(method).unwrap();
        assert_near!(u[0], solution.end()[0], 1e-14);
        let before = u.clone();
        assert!(stepper.step(&pendulum, 0.0, f64::NAN, &mut u).is_err() && u == before);
    }
    compare(Rk4);
    compare(Dopri5);
    compare(Gauss4);
    let wrong_size =
        Stepper::new(Rk4, &vec![0.0]).step(&field!(|_t, u, du| du[0] = u[0]), 0.0, 0.1, &mut vec![1.0, 2.0]);
    assert_eq!(wrong_size.unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
fn step_control_sees_derivatives() {
    let forced = field!(|t, _u, p, du| du[0] = p[0] * (10.0 * t).cos()).params(Dual::variables([0.0]));
    let problem = Problem::new(forced, [Dual::from(1.0)], (0.0, 10.0)).rtol(1e-8).atol(1e-8);
    let found = [
        *problem.solve(Tsit5).unwrap().end(),
        *problem.solve(Rk4).unwrap().end(),
        *problem.solve(Radau5).unwrap().end(),
        *problem.solve(Ek0::<4>::new()).unwrap().end().mean(),
        *problem.solve(Ek1::<4>::new()).unwrap().end().mean(),
    ];
    for (index, [found]) in found.into_iter().enumerate() {
        assert_near!(found.derivatives()[0], -0.0506365641, 1e-6, "solver {index}");
    }
}

#[test]
fn functions_have_their_derivatives() {
    type D = Dual<1>;
    let functions: [fn(D) -> D; 28] = [
        D::log2,
        |x| x.ceil() * x.clamp(0.0, 1.0),
        |x| (9.0 * x).rem_euclid(1.5),
        D::sqrt,
        D::cbrt,
        D::exp,
        D::exp_m1,
        D::ln,
        D::ln_1p,
        D::log10,
        D::sin,
        D::cos,
        D::tan,
        D::asin,
        D::acos,
        D::atan,
        D::sinh,
        D::cosh,
        D::tanh,
        D::recip,
        D::floor,
        |x| (-x).abs(),
        |x| x.powi(-4),
        |x| x.powf(2.5),
        |x| x.powf(x),
        |x| x.atan2(-x * x),
        |x| (x * x).atan2(-x),
        |x| x.max(0.1) * x.min(0.1),
    ];
    for (index, function) in functions.iter().enumerate() {
        let difference = (function(0.400001.into()) - function(0.399999.into())).value() / 2e-6;
        assert_near!(
            function(D::new(0.4, [1.0])).derivatives()[0],
            difference,
            1e-8 * (1.0 + difference.abs()),
            "function {index}"
        );
    }
    for (y, x) in [(1.0, 2.0), (2.0, -1.0), (-1.0, -2.0), (-2.0, 1.0), (0.0, -1.0)] {
        assert_near!(D::from(y).atan2(x.into()).value(), f64::atan2(y, x), 1e-15);
    }
}

#[test]
fn hypot_has_the_range_of_floats() {
    for size in [1e-200, 1.0, 1e200] {
        let length = Dual::new(3.0 * size, [1.0]).hypot((4.0 * size).into());
        assert_near!(length.value() / size, 5.0, 1e-14);
        assert_near!(length.derivatives()[0], 0.6, 1e-14);
    }
}

#[test]
fn a_stepper_names_missing_parameters() {
    let (decay, mut u) = (field!(|_t, u, p, du| du[0] = -p[0] * u[0]), [1.0]);
    let error = Stepper::new(Rk4, &u).step(&decay, 0.0, 0.1, &mut u).unwrap_err();
    assert!(error.to_string().contains("`.params(..)`"), "{error}");
}

#[test]
fn the_prelude_leaves_the_methods_of_nalgebra_alone() {
    use nalgebra::ComplexField;
    assert_eq!(2.0_f64.scale(3.0), 6.0);
}
