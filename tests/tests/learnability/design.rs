//! Designed methods.

#[path = "../../../generated-examples/examples/training/designed.rs"]
mod designed;

use kutta::Method;
use kutta::learnability::{Integrator, design};

use crate::{C64, assert_close, assert_refused, c, integrator};

fn segment(from: C64, to: C64, count: u32) -> Vec<C64> {
    (0..count).map(|index| from + (to - from) * (f64::from(index) / f64::from(count - 1))).collect()
}

#[test]
fn four_stages_beat_rk4_also_between_the_given_eigenvalues() {
    for (from, to, gain) in [(c(0.0, 0.05), c(0.0, 1.5), 5.0), (c(-1.2, 0.0), c(-0.05, 0.0), 150.0)] {
        let designed = design(&segment(from, to, 40), 1.0, 4, 2).unwrap();
        let fine = segment(from, to, 1000);
        let worst = designed.rating().integrator.rate(&fine, 1.0).unwrap().worst_coefficient;
        let classic = integrator("Rk4", 1).rate(&fine, 1.0).unwrap().worst_coefficient;
        println!("{from} to {to}: {worst:e} against {classic:e}");
        assert!(gain * worst <= classic);
    }
}

#[test]
fn the_printed_source_compiles_to_the_designed_method() {
    let spectrum = segment(c(0.0, 0.05), c(0.0, 1.5), 40);
    let fresh = design(&spectrum, 1.0, 4, 2).unwrap();
    let compiled = Integrator::of::<designed::Oscillatory4>().rate(&spectrum, 1.0).unwrap();
    assert_eq!((designed::Oscillatory4::STAGES, designed::Oscillatory4::ORDER), (4, 2));
    assert_close(compiled.worst_coefficient, fresh.rating().worst_coefficient, 1e-4);

    // The last digits depend on the platform's mathematical library, so the text is compared without them.
    let skeleton = |text: &str| text.replace(|c: char| c.is_ascii_digit() || " -".contains(c), "");
    let stored = include_str!("../../../generated-examples/examples/training/designed.rs");
    assert!(skeleton(stored).ends_with(&skeleton(&fresh.source("Oscillatory4").unwrap())));
}

/// One step of a tableau, in complex arithmetic.
fn step(a: &[Vec<f64>], b: &[f64], field: impl Fn(C64) -> C64, u: C64, h: f64) -> C64 {
    let mut slopes: Vec<C64> = Vec::new();
    let moved =
        |weights: &[f64], slopes: &[C64]| u + h * weights.iter().zip(slopes).map(|(w, k)| w * k).sum::<C64>();
    for row in a {
        slopes.push(field(moved(row, &slopes)));
    }
    moved(b, &slopes)
}

#[test]
fn every_allowed_order_is_reached_and_the_tableau_has_the_rated_roots() {
    let spectrum = segment(c(-0.6, 0.1), c(-0.1, 1.2), 12);
    for (stages, order) in
        [(1, 1), (3, 1), (3, 2), (4, 3), (4, 4), (6, 4), (10, 4), (6, 5), (7, 5), (7, 6), (8, 6)]
    {
        let designed = design(&spectrum, 1.0, stages, order).unwrap();
        println!("{stages} stages, order {order}: {:e}", designed.rating().worst_coefficient);
        let (a, b) = (designed.a(), designed.b());
        for &z in &spectrum {
            let w = designed.rating().integrator.analyse(z).unwrap().principal().unwrap().w;
            assert_close(step(a, b, |u| w * u, C64::ONE, 1.0), z.exp(), 1e-12);
        }
        // A rotation whose speed depends on the radius is not analytic, so it needs every order condition.
        let error = |h: f64| (step(a, b, |u| C64::I * u * u.norm_sqr(), C64::ONE, h) - C64::cis(h)).norm();
        assert!((error(0.04) / error(0.02)).log2() > order as f64 + 0.7, "{stages} stages, order {order}");
    }
}

#[test]
fn few_eigenvalues_are_fitted_exactly_and_a_fast_decay_gets_a_real_model() {
    assert!(design(&[c(-0.5, 10.0)], 0.1, 4, 2).unwrap().rating().worst_coefficient < 1e-13);
    assert_eq!(design(&[C64::ZERO], 0.1, 3, 2).unwrap().rating().worst_coefficient, 0.0);
    let decays = segment(c(-4.0, 0.0), c(-0.1, 0.0), 30);
    let designed = design(&decays, 1.0, 4, 2).unwrap();
    assert_eq!(designed.rating().warnings, []);
    assert!(
        designed.rating().worst_coefficient
            < integrator("Euler", 4).rate(&decays, 1.0).unwrap().worst_coefficient
    );
}

#[test]
fn impossible_requests_are_refused() {
    assert_refused(design(&[C64::I], 1.0, 5, 5), "at least 6 stages");
    assert_refused(design(&[C64::I], 1.0, 4, 0), "order");
    assert_refused(design(&[C64::I], 1.0, 99, 2), "at most 10");
    assert_refused(design(&[C64::I], 4.0, 4, 2), "alias");
    assert_refused(design(&[C64::I], 1.0, 2, 2).unwrap().source("my method"), "cannot name");
}
