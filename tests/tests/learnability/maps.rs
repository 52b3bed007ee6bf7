//! Maps, against the analysis of single points and against closed forms.

use kutta::learnability::Branch;
use kutta::methods;

use crate::{assert_close, assert_refused, integrator};

#[test]
fn maps_agree_with_the_analysis_of_each_point() {
    let singles = methods::ALL.iter().map(|tableau| (tableau.name, 1));
    for (name, substeps) in singles.chain([("Midpoint", 2), ("Rk4", 3), ("Trapezoidal", 4)]) {
        let integrator = integrator(name, substeps);
        let (columns, rows) = (161, 9);
        let map = integrator.map(-5.0..=3.0, -7.0..=7.0, [columns, rows]).unwrap();
        let principal = map.coefficients(Branch::Principal);
        for (column, row) in (0..columns * rows).map(|index| (index % columns, index / columns)) {
            let (z, found) = (map.z(column, row), map.roots(column, row));
            let analysis = integrator.analyse(z).unwrap();
            assert_eq!(found.len(), analysis.roots().len(), "{integrator} at {z}");
            for root in analysis.roots() {
                let present = found.iter().any(|w| (w - root.w).norm() <= 1e-10 * root.w.norm());
                assert!(present, "{integrator} at {z}: {} is not among {found:?}", root.w);
            }
            let mapped = principal[row * columns + column];
            match analysis.principal().map(|root| root.coefficient()) {
                Ok(expected) => assert!((mapped - expected).abs() <= 1e-8 * expected, "{integrator} at {z}"),
                Err(_) => assert!(mapped.is_nan(), "{integrator} at {z}"),
            }
        }
    }
}

#[test]
fn the_midpoint_rule_has_the_papers_plus_and_minus_roots() {
    let map = integrator("Midpoint", 1).map(-3.0..=3.0, -8.0..=8.0, [90, 40]).unwrap();
    for (rank, sign) in [(0, 1.0), (1, -1.0)] {
        for (index, found) in map.coefficients(Branch::Rightmost(rank)).into_iter().enumerate() {
            let z = map.z(index % 90, index / 90);
            let w = -1.0 + sign * (2.0 * z.exp() - 1.0).sqrt();
            assert_close(found, (w / z - 1.0).norm(), 1e-10);
        }
    }
    assert!(map.coefficients(Branch::Nearest(2)).iter().all(|value| value.is_nan()));
}

#[test]
fn a_tiny_map_keeps_its_relative_accuracy() {
    let map = integrator("Rk4", 1).map(1e-9..=2e-9, 1e-9..=2e-9, [8, 8]).unwrap();
    for (index, found) in map.coefficients(Branch::Principal).into_iter().enumerate() {
        assert_close(found, map.z(index % 8, index / 8).norm().powi(4) / 120.0, 1e-6);
    }
}

#[test]
fn bad_maps_are_refused() {
    let rk4 = integrator("Rk4", 1);
    assert_refused(rk4.map(0.0..=1.0, 0.0..=1.0, [0, 5]), "at least 2 by 2");
    assert_refused(rk4.map(0.0..=1.0, 0.0..=1.0, [usize::MAX, 5]), "limit");
    assert_refused(rk4.map(0.0..=f64::NAN, 0.0..=1.0, [5, 5]), "finite");
}
