//! Sparsity, signs, Taylor coefficients, and large models.

use crate::{held, model, slope, trace};
use kutta::graph::Point;
use kutta::prelude::*;
use kutta_tests::assert_near;

fn at<'p>(u: &'p [f64], p: &'p [f64]) -> Point<'p, f64> {
    Point { t: 0.0, u, p }
}

#[test]
fn the_pattern_holds_what_can_differ_from_zero() {
    let model = model!(|t, u, p, du| {
        du[0] = u[0] * u[2] + 0.0 * u[1];
        du[1] = t + p[0] + u[0].signum();
        du[2] = u[1].max(0.0);
    });
    let path = trace(&model, at(&[0.0, -1.0, 0.0], &[1.0])).unwrap();
    assert_eq!(path.jacobian().unwrap().pattern, [(0, 0), (2, 1), (0, 2)]);
}

#[test]
fn signs_are_kept_only_where_that_is_proved() {
    let robertson = model!(|_t, u, k, du| {
        let (slow, fast, medium) = (k[0] * u[0], k[1] * u[1].powi(2), k[2] * u[1] * u[2]);
        (du[0], du[1], du[2]) = (medium - slow, slow - medium - fast, fast);
    });
    let keeps =
        |u: &[f64], p: &[f64], direction| trace(&robertson, at(u, p)).unwrap().keeps_signs(u, p, direction);
    assert_eq!(keeps(&[1.0, 0.0, 0.0], &[0.04, 3e7, 1e4], 1.0), [true; 3]);
    assert_eq!(keeps(&[1.0, 0.0, 0.0], &[-0.04, 3e7, 1e4], 1.0), [false, false, true]);
    assert_eq!(keeps(&[1.0, 0.0, 0.0], &[0.04, 3e7, 1e4], -1.0), [false; 3]);

    let mixed = model!(|t, u, _p, du| {
        du[0] = u[1];
        du[1] = u[2];
        du[2] = t.sin();
        du[3] = u[3] * u[2];
        du[4] = -u[4] / (1e-6 + u[4]);
        du[5] = -u[5] / u[5].abs();
        du[6] = u[2].abs() + u[0].max(0.0) - u[6].powf(1.5);
        du[7] = u[7].sin() - 1.0;
    });
    let u = [1.0, 1.0, 1.0, -1.0, 1.0, 1.0, 0.0, -1.0];
    let keeps = trace(&mixed, at(&u, &[])).unwrap().keeps_signs(&u, &[], 1.0);
    assert_eq!(keeps, [false, false, false, true, true, false, true, true]);
}

#[test]
fn taylor_coefficients_are_those_of_known_solutions() {
    // tan(t), ln(1 + t) and exp(p t^2 / 2).
    let model =
        model!(|t, u, p, du| (du[0], du[1], du[2]) = (1.0 + u[0] * u[0], (-u[1]).exp(), p[0] * t * u[2]));
    let (point, h) = (at(&[0.0, 0.0, 1.0], &[2.0]), 0.5_f64);
    let program = trace(&model, point).unwrap().taylor(8).unwrap();
    let tan = [1.0, 0.0, 1.0 / 3.0, 0.0, 2.0 / 15.0, 0.0, 17.0 / 315.0, 0.0];
    let exp = [0.0, 1.0, 0.0, 0.5, 0.0, 1.0 / 6.0, 0.0, 1.0 / 24.0];
    let room = &mut Vec::new();
    let found = program.results(&[&[0.0], point.u, point.p, &[h]], room);
    assert_eq!(found.len(), 24);
    for (k, found) in (1..).zip(found.chunks(3)) {
        let expected = [tan[k as usize - 1], -(-1.0_f64).powi(k) / f64::from(k), exp[k as usize - 1]];
        (0..3).for_each(|i| assert_near!(found[i] / h.powi(k), expected[i], 1e-14, "term {k} of {i}"));
    }
}

/// Its loops are rolled up again, and its Jacobian would not be ready in time if the work were quadratic.
#[test]
fn a_large_model_is_run_and_differentiated() {
    let ring = model!(|_t, u, p, du| {
        let n = u.len();
        (0..n).for_each(|i| du[i] = p[0] * (u[(i + 1) % n] - u[i]) - u[i].max(0.5) * u[(i + n - 1) % n]);
        du[0] += u.iter().map(|&u| u * u).sum::<Num<S>>();
    });
    let u: Vec<_> = (0..50_000).map(|i| f64::from(i).sin()).collect();
    let (point, n) = (at(&u, &[3.0]), u.len());
    let path = trace(&ring, point).unwrap();
    assert!(held(&path, point) == slope(&ring, point));
    let (jacobian, room) = (path.jacobian().unwrap(), &mut Vec::new());
    assert_eq!(jacobian.pattern.len(), 4 * n - 3);
    for (&(row, column), &entry) in
        jacobian.pattern.iter().zip(jacobian.entries.results(&point.inputs(), room))
    {
        let (i, j) = (row as usize, column as usize);
        let expected = match (j + n - i) % n {
            0 => -3.0 - f64::from(u[i] >= 0.5) * u[(i + n - 1) % n],
            1 => 3.0,
            gap => f64::from(gap == n - 1) * -u[i].max(0.5),
        };
        assert_near!(entry, expected + f64::from(i == 0) * 2.0 * u[j], 1e-14);
    }
}
