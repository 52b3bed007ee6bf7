//! Taking the bias out of ideally trained models.

use std::f64::consts::TAU;

use kutta::methods;

use crate::{C64, assert_close, assert_refused, c, integrator};

#[test]
fn lambda_is_recovered_from_every_root() {
    let h = 0.25;
    for (name, substeps) in [("Euler", 1), ("Midpoint", 3), ("Rk4", 2), ("Gauss4", 1), ("Radau5", 2)] {
        let integrator = integrator(name, substeps);
        for lambda in [c(-1.0, 3.0), c(-6.0, 0.0), c(2.0, -12.0)] {
            for root in integrator.analyse(lambda * h).unwrap().roots() {
                assert_close(integrator.recover(root.w / h, h).unwrap(), lambda, 1e-11);
            }
        }
    }
    let euler = integrator("Euler", 1);
    assert_close(euler.recover(c(1e-20, 0.0), 1.0).unwrap(), 1e-20, 1e-15);
    assert_close(euler.recover(c(0.0, 7.5).exp() - 1.0, 1.0).unwrap(), c(0.0, 7.5 - TAU), 1e-13);
    assert_refused(euler.recover(c(-1.0, 0.0), 1.0), "zero or infinity");
}

/// Multiplication by `alpha`, on the real and imaginary parts.
fn linear(alpha: C64) -> impl FnMut(&[f64], &mut [f64]) {
    move |u, du| {
        let slope = alpha * c(u[0], u[1]);
        du.copy_from_slice(&[slope.re, slope.im]);
    }
}

#[test]
fn linear_models_are_corrected_within_the_estimate() {
    for (tableau, substeps) in methods::ALL.iter().flat_map(|tableau| [(tableau, 1), (tableau, 2)]) {
        let integrator = integrator(tableau.name, substeps);
        for z in [c(-0.02, 0.2), c(-0.6, 0.0), c(0.0, 0.7), c(0.3, 0.1)] {
            let w = integrator.analyse(z).unwrap().principal().unwrap().w;
            let mut slope = [0.0; 2];
            let estimate =
                integrator.correct(linear(w), 1.0).unwrap().evaluate(&[1.0, 0.0], &mut slope).unwrap();
            let error = (c(slope[0], slope[1]) - z).norm();
            assert!(error <= estimate, "{integrator} at {z}: {error:e} against {estimate:e}");
            assert!(error < 0.01 * z.norm(), "{integrator} at {z}: {error:e}");
            assert!(
                error <= (w - z).norm().max(1e-13),
                "{integrator} at {z}: {error:e} is worse than before"
            );
        }
    }
}

#[test]
fn an_ideally_trained_logistic_model_is_corrected() {
    let h = 0.1_f64;
    let flow = |u: f64| u / (u + (1.0 - u) * (-h).exp());
    let mut field = integrator("Euler", 1).correct(|u, du| du[0] = (flow(u[0]) - u[0]) / h, h).unwrap();
    for u in (0..=30).map(|index| f64::from(index) / 20.0) {
        let mut slope = [f64::NAN];
        let estimate = field.evaluate(&[u], &mut slope).unwrap();
        let error = (slope[0] - u * (1.0 - u)).abs();
        assert!(error < 1e-5 && error <= estimate + 1e-13, "at {u}: {error:e} against {estimate:e}");
    }
}

#[test]
fn what_cannot_be_corrected_is_an_error() {
    let euler = integrator("Euler", 1);
    let mut coarse = euler.correct(linear(c(0.0, 2.5).exp() - 1.0), 1.0).unwrap();
    assert_refused(coarse.evaluate(&[1.0, 0.0], &mut [0.0; 2]), "sample more often");
    assert_refused(coarse.evaluate(&[1.0, 0.0], &mut [0.0]), "components");
    assert_refused(
        euler.correct(|_, du| du[0] = f64::NAN, 0.1).unwrap().evaluate(&[1.0], &mut [0.0]),
        "not finite",
    );
    assert_refused(euler.correct(linear(C64::ONE), -1.0), "positive");
}
