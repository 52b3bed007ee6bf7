//! The analysis at one point.

use std::f64::consts::PI;

use kutta::learnability::{Error, Integrator, Warning};
use kutta::methods;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::{C64, assert_close, assert_refused, c, integrator};

fn complex(pair: &Value) -> C64 {
    c(pair[0].as_f64().unwrap(), pair[1].as_f64().unwrap())
}

fn index(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

fn catalog_name(id: &str) -> &'static str {
    let wanted = match id {
        "dp5" => "dopri5".to_owned(),
        "radau_iia5" => "radau5".to_owned(),
        _ => id.replace('_', ""),
    };
    methods::ALL.iter().map(|tableau| tableau.name).find(|name| name.to_lowercase() == wanted).expect(id)
}

#[test]
fn every_reference_case_is_reproduced() {
    let reference: Value = serde_json::from_str(include_str!("../../reference/learnability.json")).unwrap();
    let mut count = 0;
    for method in reference["methods"].as_array().unwrap() {
        for case in method["cases"].as_array().unwrap() {
            let integrator =
                integrator(catalog_name(method["id"].as_str().unwrap()), index(&case["substeps"]));
            println!("{integrator} at {}", case["z"]);
            check_case(&integrator, case);
            count += 1;
        }
    }
    assert_eq!(count, 196);
}

fn check_case(integrator: &Integrator, case: &Value) {
    let analysis = integrator.analyse(complex(&case["z"])).unwrap();
    let expected = case["roots"].as_array().unwrap();
    let matches = |w: C64, position: usize| {
        let tolerance = 1e-10 * expected[position]["cond"].as_f64().unwrap().max(1.0);
        assert_close(w, complex(&expected[position]["w"]), tolerance);
    };
    assert_eq!(analysis.roots().len(), expected.len());
    for (position, root) in analysis.roots().iter().enumerate() {
        matches(root.w, position);
        assert_close(root.coefficient(), expected[position]["l"].as_f64().unwrap(), 1e-6);
    }
    matches(analysis.nearest().unwrap().w, index(&case["nearest"][0]));
    assert_eq!(analysis.warnings().contains(&Warning::Ambiguous), case["continuation"] == "ambiguous");
    match analysis.principal() {
        Ok(root) => {
            matches(root.w, index(&case["principal"]));
            assert_close(root.relative_error(), complex(&case["principal_ratio_minus_one"]), 1e-6);
        }
        Err(Error::Ambiguous { candidates, .. }) => {
            matches(candidates[0], index(&case["principal_candidates"][0]));
            matches(candidates[1], index(&case["principal_candidates"][1]));
        }
        Err(error) => panic!("{error}"),
    }
}

/// R(w) from the tableau itself, by solving the stage equations.
fn gain(tableau: &kutta::Tableau, w: C64) -> C64 {
    let stages = tableau.b.len();
    let matrix = nalgebra::DMatrix::from_fn(stages, stages, |i, j| f64::from(i == j) - w * tableau.a[i][j]);
    let values = matrix.lu().solve(&nalgebra::DVector::repeat(stages, C64::ONE)).unwrap();
    1.0 + w * values.iter().zip(tableau.b).map(|(value, b)| value * b).sum::<C64>()
}

#[test]
fn the_principal_root_is_the_one_that_small_steps_lead_to() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(5);
    for tableau in methods::ALL {
        let integrator = Integrator::new(tableau);
        for _ in 0..3 {
            let z = c(rng.random_range(-4.0..3.0), rng.random_range(-7.0..7.0));
            let chord = |a: C64, b: C64| (a - b).norm() / a.norm().hypot(1.0);
            let mut w = C64::ZERO;
            for step in 1..=400 {
                let analysis = integrator.analyse(z * (f64::from(step) / 400.0)).unwrap();
                let roots = analysis.roots().iter().map(|root| root.w);
                w = roots.min_by(|&a, &b| chord(a, w).total_cmp(&chord(b, w))).unwrap();
            }
            println!("{integrator} at {z}");
            assert_close(integrator.analyse(z).unwrap().principal().unwrap().w, w, 1e-12);
            assert_close(gain(tableau, w), z.exp(), 1e-7);
        }
    }
}

#[test]
fn every_method_answers_at_extreme_points() {
    let reals = [-1e300, -1e6, -700.0, -590.0, -40.0, -1e-200, 0.0, 1e-320, 1e-30, 20.0, 600.0];
    for tableau in methods::ALL {
        for substeps in [1, 3] {
            let integrator = integrator(tableau.name, substeps);
            for z in reals.into_iter().flat_map(|re| [0.0, 1e-17, 1.0, 2.0 * PI, -50.0].map(|im| c(re, im))) {
                let analysis = integrator.analyse(z).unwrap();
                let sound =
                    analysis.roots().iter().all(|root| root.w.is_finite() && !root.coefficient().is_nan());
                assert!(sound, "{integrator} at {z:e}: {analysis:?}");
                let stuck = matches!(analysis.principal(), Err(Error::NoConvergence(_)));
                assert!(!stuck || z.re > 30.0, "{integrator} at {z:e}: {analysis:?}");
            }
        }
    }
}

#[test]
fn coefficients_follow_the_leading_term_far_below_rounding() {
    let coefficient = |name, z| integrator(name, 1).analyse(z).unwrap().principal().unwrap().coefficient();
    assert_close(coefficient("Rk4", c(0.0, 1e-60)), 1e-240 / 120.0, 1e-12);
    assert_close(coefficient("Dopri5", c(-1e-20, 0.0)), 1e-100 / 3600.0, 1e-12);
    assert_eq!(coefficient("Rk4", C64::ZERO), 0.0);
    for tableau in methods::ALL {
        let z = c(-1e-12, 2e-12);
        let root = Integrator::new(tableau).analyse(z).unwrap().principal().unwrap();
        let leading = tableau.learnability_constant * z.powi(tableau.learnability_order as i32);
        assert_close(root.relative_error(), leading, 1e-9);
    }
    // Tsit5 is published rounded. The ideal method's coefficient keeps falling with the fifth power.
    assert_close(coefficient("Tsit5", c(0.0, 1e-8)) / coefficient("Tsit5", c(0.0, 1e-9)), 1e5, 1e-6);
}

#[test]
fn damping_and_frequency_errors_are_told_apart() {
    for sign in [1.0, -1.0] {
        let euler = integrator("Euler", 1).analyse(c(0.0, sign * 0.5)).unwrap().principal().unwrap();
        assert_close(euler.damping_error(), (0.5_f64.cos() - 1.0) / 0.5, 1e-13);
        assert_close(euler.frequency_error(), 0.5_f64.sin() / 0.5 - 1.0, 1e-13);
    }
    // w = z + z^3 / 6 - z^4 / 8 + ...
    let midpoint = integrator("Midpoint", 1).analyse(c(0.0, 1e-10)).unwrap().principal().unwrap();
    assert_close(midpoint.frequency_error(), -1e-20 / 6.0, 1e-9);
    assert_close(midpoint.damping_error(), -1e-30 / 8.0, 1e-9);
}

#[test]
fn warnings_name_what_is_wrong_in_kind() {
    let warnings = |name, z| integrator(name, 1).analyse(z).unwrap().warnings().to_vec();
    assert_eq!(warnings("Rk4", c(-0.3, 0.8)), []);
    assert_eq!(warnings("Euler", c(0.0, 7.5)), [Warning::Aliasing]);
    // w = 1 - exp(-z).
    assert_eq!(warnings("BackwardEuler", c(-0.01, 1.0)), [Warning::DecayLearnedAsGrowth]);
    assert_eq!(warnings("Midpoint", c(-0.7, 0.0)), [Warning::NoRealModel, Warning::Ambiguous]);
    assert_eq!(warnings("Midpoint", c(-0.69, 0.0)), []);
    assert_eq!(warnings("Radau5", c(-5.0, 0.0)), [Warning::Ambiguous]);
    assert_eq!(warnings("BackwardEuler", c(-1e4, 0.0)), [Warning::Absent]);
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let euler = integrator("Euler", 1);
    assert_refused(euler.analyse(c(f64::NAN, 0.0)), "finite");
    assert_refused(euler.analyse(c(1e3, 0.0)), "real part");
    assert_refused(euler.analyse(c(0.0, 1e9)), "imaginary part");
    assert_refused(euler.clone().with_substeps(0), "substeps");
    assert_refused(euler.with_substeps(usize::MAX), "substeps");
}
