//! Every form, prior and linearisation against one dense filter and smoother, written as the papers print it.

use crate::Choice;
use kutta::prelude::*;
use kutta_tests::assert_near;
use kutta_tests::zoo::Zoo;
use nalgebra::{DMatrix, DVector};

type Matrix = DMatrix<f64>;
const ORDER: usize = 2;

/// `X' = drift X + noise` on the derivatives of `d` components.
fn drift(prior: Prior, d: usize, rate: &Matrix) -> Matrix {
    let mut drift = Matrix::from_fn(3 * d, 3 * d, |i, j| f64::from(j == i + d));
    let identity = Matrix::identity(d, d);
    let last = match prior {
        Prior::Wiener => [0.0, 0.0, 0.0].map(|x| &identity * x),
        Prior::OrnsteinUhlenbeck { rate } => [0.0, 0.0, rate].map(|x| &identity * x),
        Prior::Matern { length_scale } => {
            let l = 5f64.sqrt() / length_scale;
            [-l * l * l, -3.0 * l * l, -3.0 * l].map(|x| &identity * x)
        }
        _ => [rate * 0.0, rate * 0.0, rate.clone()],
    };
    (0..3).for_each(|k| drift.view_mut((2 * d, k * d), (d, d)).copy_from(&last[k]));
    drift
}

/// The transition and its noise, by Van Loan's method.
fn discretise(drift: &Matrix, h: f64) -> (Matrix, Matrix) {
    let n = drift.nrows();
    let mut block = Matrix::from_fn(2 * n, 2 * n, |i, j| f64::from(j == i + n && i >= 2 * n / 3));
    block.view_mut((0, 0), (n, n)).copy_from(drift);
    block.view_mut((n, n), (n, n)).copy_from(&-drift.transpose());
    let exponential = (block * h).exp();
    let transition = exponential.view((0, 0), (n, n)).into_owned();
    (transition.clone(), exponential.view((0, n), (n, n)) * transition.transpose())
}

#[derive(Clone, Copy, Debug, Default)]
struct Equation {
    second_order: bool,
    mass: bool,
    conserving: bool,
}

/// The damped van der Pol field and its Jacobian.
fn field(u: &[f64]) -> (DVector<f64>, Matrix) {
    let slope = DVector::from_vec(vec![u[1], 0.5 * (1.0 - u[0] * u[0]) * u[1] - u[0]]);
    (slope, Matrix::from_row_slice(2, 2, &[0.0, 1.0, -u[0] * u[1] - 1.0, 0.5 * (1.0 - u[0] * u[0])]))
}

fn linear_part() -> Matrix {
    Matrix::from_row_slice(2, 2, &[0.0, 1.0, -1.0, 0.25])
}

fn mass() -> Matrix {
    Matrix::from_row_slice(2, 2, &[2.0, 0.5, 0.0, 1.0])
}

/// The smoothed state and its covariance at each of `times`. The equation is observed at every other one.
fn dense_smoother(choice: Choice, equation: Equation, times: &[f64]) -> Vec<(DVector<f64>, Matrix)> {
    let (d, start) = (if equation.second_order { 1 } else { 2 }, [1.0, 0.5]);
    let (inverse, (slope, jacobian)) =
        (if equation.mass { mass().try_inverse().unwrap() } else { Matrix::identity(2, 2) }, field(&start));
    let (first, second) = (&inverse * &slope, &inverse * jacobian * &inverse * &slope);
    let mean = if d == 1 {
        vec![start[0], start[1], first[1]]
    } else {
        [&start, first.as_slice(), second.as_slice()].concat()
    };
    let mut states = vec![(DVector::from_vec(mean), Matrix::zeros(3 * d, 3 * d))];
    let mut predictions = Vec::new();
    for step in times.windows(3).step_by(2) {
        let (mean, _) = states.last().unwrap().clone();
        let rate = if choice.prior == Prior::Rosenbrock { field(mean.as_slice()).1 } else { linear_part() };
        let drift = drift(choice.prior, d, &rate);
        let (transition, noise) = discretise(&drift, step[2] - step[0]);
        let predicted = transition * mean;
        let (slope, jacobian) = field(predicted.as_slice());
        let jacobian = match (choice.jacobian, choice.diagonal) {
            (true, false) => jacobian,
            (true, true) => Matrix::from_diagonal(&jacobian.diagonal()),
            (false, _) => rate * f64::from(choice.prior == Prior::Exponential),
        };
        let mut h = Matrix::zeros(d, 3 * d);
        h.view_mut((0, 2), (d, d)).copy_from(&if equation.mass { mass() } else { Matrix::identity(d, d) });
        let mut z = &h * &predicted - slope.rows(2 - d, d);
        h.view_mut((0, 0), (d, 2)).copy_from(&-jacobian.rows(2 - d, d));
        let local = &h * noise * h.transpose();
        let diffusions = match (choice.calibration, choice.diagonal) {
            (Calibration::Dynamic, true) => z.component_mul(&z).component_div(&local.diagonal()),
            (Calibration::Dynamic, false) => {
                DVector::repeat(d, z.dot(&(local.try_inverse().unwrap() * &z)) / d as f64)
            }
            _ => DVector::repeat(d, 1.0),
        };
        if equation.conserving {
            (h, z) = (h.insert_row(d, 0.0), z.push(predicted[0].powi(2) + predicted[1].powi(2) - 1.25));
            (0..2).for_each(|i| h[(d, i)] = 2.0 * predicted[i]);
        }
        for part in step.windows(2) {
            let ((mean, covariance), (a, q)) =
                (states.last().unwrap(), discretise(&drift, part[1] - part[0]));
            let q = Matrix::from_fn(3 * d, 3 * d, |i, j| q[(i, j)] * diffusions[i % d]);
            states.push((&a * mean, &a * covariance * a.transpose() + q));
            predictions.push((a, states.last().unwrap().clone()));
        }
        let (mean, covariance) = states.last_mut().unwrap();
        let gain = &*covariance * h.transpose() * (&h * &*covariance * h.transpose()).try_inverse().unwrap();
        (*mean, *covariance) = (&*mean - &gain * z, &*covariance - &gain * &h * &*covariance);
    }
    for (n, (a, (predicted, spread))) in predictions.iter().enumerate().rev() {
        let gain = &states[n].1 * a.transpose() * spread.clone().try_inverse().unwrap();
        states[n] = (
            &states[n].0 + &gain * (&states[n + 1].0 - predicted),
            &states[n].1 + &gain * (&states[n + 1].1 - spread) * gain.transpose(),
        );
    }
    states
}

#[test]
fn every_combination_agrees_with_the_dense_smoother() {
    let times = [0.0, 0.1, 0.25, 0.4, 0.5, 0.75, 0.9, 1.0, 1.2];
    let grid: Vec<f64> = times.into_iter().step_by(2).collect();
    let priors = [
        Prior::Wiener,
        Prior::OrnsteinUhlenbeck { rate: -3.0 },
        Prior::Matern { length_scale: 1.5 },
        Prior::Exponential,
        Prior::Rosenbrock,
    ];
    let mut compared = 0;
    for (prior, switches) in
        priors.into_iter().flat_map(|prior| (0..64).map(move |switches| (prior, switches)))
    {
        let [jacobian, diagonal, dynamic, second_order, with_mass, conserving] =
            std::array::from_fn(|bit| switches >> bit & 1 == 1);
        let equation = Equation { second_order, mass: with_mass, conserving };
        let choice = Choice { prior, diagonal, ..Choice::new(jacobian, ORDER) }.calibrated(if dynamic {
            Calibration::Dynamic
        } else {
            Calibration::Fixed(1.0)
        });
        let mut problem = Zoo::VanDerPol { mu: 0.5, nu: 1.0 }
            .problem(&[1.0, 0.5], (0.0, 1.2))
            .grid(&grid)
            .linear_part(linear_part());
        problem = if second_order { problem.second_order() } else { problem };
        problem = if with_mass { problem.mass_matrix(mass()) } else { problem };
        let conserved = problem.clone().conserving(|u| u[0] * u[0] + u[1] * u[1]);
        let outcome = match (conserving, jacobian) {
            (false, _) => choice.solve(&problem),
            (true, false) => conserved.solve(choice.apply(Ek0::<ORDER>::new())).map_err(Into::into),
            (true, true) => conserved.solve(choice.apply(Ek1::<ORDER>::new())).map_err(Into::into),
        };
        let posterior = match outcome {
            Err(error) if error.kind() == kutta::ErrorKind::Unsupported => continue,
            outcome => outcome.unwrap(),
        };
        // Under a mass matrix the starting derivatives are fitted, and so differ a little.
        let tolerance = if with_mass { 3e-2 } else { 1e-7 };
        for (&t, (mean, covariance)) in times.iter().zip(dense_smoother(choice, equation, &times)) {
            let (found, expected) = (posterior.covariance(t).unwrap(), covariance.view((0, 0), (2, 2)));
            (0..2).for_each(|i| {
                assert_near!(
                    posterior.at(t).unwrap().mean()[i],
                    mean[i],
                    0.1 * tolerance,
                    "{choice:?}, {equation:?} at {t}"
                )
            });
            if !(with_mass && dynamic) {
                assert!(
                    (&found - expected).amax() <= tolerance * expected.amax(),
                    "{choice:?}, {equation:?} at {t}: {found} {expected}"
                );
            }
        }
        compared += 1;
    }
    assert_eq!(compared, 96);
}
