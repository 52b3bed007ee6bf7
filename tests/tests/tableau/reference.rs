//! The catalog against independent values.

use kutta::Tableau;
use kutta::methods::*;
use kutta::prelude::*;
use serde_json::Value;

use crate::{assert_close, declaration, read};

fn methods(json: &str) -> Vec<Value> {
    serde_json::from_str::<Value>(json).unwrap()["methods"].as_array().unwrap().clone()
}

fn number(value: &Value) -> f64 {
    if value == "inf" { f64::INFINITY } else { value.as_f64().unwrap() }
}

fn strings(row: &Value) -> Vec<&str> {
    row.as_array().unwrap().iter().map(|entry| entry.as_str().unwrap()).collect()
}

/// The reference's own strings, with its nodes.
fn text(method: &Value) -> String {
    let a: Vec<_> = method["A"].as_array().unwrap().iter().map(strings).collect();
    let weights: Vec<_> =
        ["b", "b_embedded", "b_embedded_2"].iter().filter_map(|key| method.get(key)).collect();
    let plain = declaration(&a, &weights.into_iter().map(strings).collect::<Vec<_>>());
    let nodes = [""].into_iter().chain(strings(&method["c"])).chain(std::iter::repeat(""));
    nodes.zip(plain.lines()).map(|(node, line)| format!("{node} {line}\n")).collect()
}

fn check(tableau: &Tableau, expected: &Value) {
    for (key, value) in expected.as_object().unwrap() {
        let what = format!("{key} of {}", tableau.name);
        let is = |found: Value| assert_eq!(&found, value, "{what}");
        let near = |found: f64, relative| assert_close(found, number(value), relative, &what);
        // Residuals are stored to three digits.
        let residual = |found: f64| near(found, 5e-3);
        match key.as_str() {
            "stages" => is(tableau.b.len().into()),
            "coefficients" => is(if tableau.rounded { "approximate" } else { "exact" }.into()),
            "class" if tableau.explicit => is("explicit".into()),
            "class" if tableau.transform.is_none() => is("diagonally implicit".into()),
            "class" => is("fully implicit".into()),
            "order" => is(tableau.order.into()),
            "embedded_order" => is(tableau.embedded_order.into()),
            "embedded_order_2" => is(tableau.estimate.as_ref().unwrap().second_order.into()),
            "dense_output_order" => is(tableau.dense_order.into()),
            "stage_order" => is(tableau.stage_order.into()),
            "fsal" => is(tableau.fsal.into()),
            "stiffly_accurate" => is(tableau.stiffly_accurate.into()),
            "symplectic" => is(tableau.symplectic.into()),
            "a_stable" => is(tableau.a_stable.into()),
            "l_stable" => is(tableau.l_stable.into()),
            "algebraically_stable" => is(tableau.algebraically_stable.into()),
            "real_stability_interval" => near(tableau.real_stability_interval, 0.0),
            "imaginary_stability_interval" => near(tableau.imaginary_stability_interval, 3e-16),
            "ssp_coefficient" => near(tableau.ssp_coefficient, 1e-13),
            "principal_error_norm" => near(tableau.principal_error_norm, 1e-13),
            "embedded_principal_error_norm" => near(tableau.embedded_principal_error_norm.unwrap(), 1e-13),
            "max_order_residual" => residual(tableau.order_residual),
            "max_residual_at_next_order" => residual(tableau.next_order_residual),
            "embedded_max_order_residual" => residual(tableau.embedded_order_residual.unwrap()),
            "dense_output_max_residual" => residual(tableau.dense_order_residual.unwrap()),
            "max_row_sum_residual" => residual(tableau.row_sum_residual),
            "stability_function" => check_stability(tableau, value, &what),
            _ => panic!("{what} is not checked"),
        }
    }
}

fn check_stability(tableau: &Tableau, expected: &Value, what: &str) {
    assert_eq!(Value::from(tableau.stability_numerator), expected["numerator"], "{what}");
    assert_eq!(Value::from(tableau.stability_denominator), expected["denominator"], "{what}");
    let (p, q) = (tableau.ideal_numerator, tableau.ideal_denominator);
    assert_eq!(expected["numerator_degree"], p.len() - 1, "{what}");
    assert_eq!(expected["denominator_degree"], q.len() - 1, "{what}");
    let at_infinity = match p.len().cmp(&q.len()) {
        std::cmp::Ordering::Less => 0.0,
        std::cmp::Ordering::Equal => p[p.len() - 1] / q[q.len() - 1],
        std::cmp::Ordering::Greater => f64::INFINITY,
    };
    assert_close(at_infinity, number(&expected["at_infinity"]), 1e-15, what);
}

#[test]
fn the_catalog_has_every_reference_method_and_every_expected_value() {
    let reference = methods(include_str!("../../reference/tableaus.json"));
    assert_eq!(
        reference.len()
            + [Heun3::TABLEAU, CarpenterKennedy2N54::TABLEAU, Radau9::TABLEAU, Radau13::TABLEAU].len(),
        ALL.len()
    );
    for method in reference {
        let written = read(&text(&method));
        let same =
            |tableau: &&&Tableau| (tableau.a, tableau.b, tableau.c) == (written.a, written.b, written.c);
        let tableau = ALL.iter().find(same).unwrap_or_else(|| panic!("{} is missing", method["id"]));
        check(tableau, &method["expected"]);
    }
}

#[test]
fn feagins_method_of_order_14_has_every_expected_value() {
    let method = &methods(include_str!("../../reference/tableau_order14.json"))[0];
    check(read(&text(method)), &method["expected"]);
}

#[test]
fn the_higher_radau_methods_have_the_subdiagonal_pade_approximants() {
    let factorial = |n: usize| (1..=n).product::<usize>() as f64;
    // Hairer and Wanner, volume II, theorem IV.3.11.
    let pade = |k: usize, j: usize, i: usize| {
        factorial(k) * factorial(k + j - i) / (factorial(k - i) * factorial(k + j) * factorial(i))
    };
    for (tableau, s) in [(Radau9::TABLEAU, 5), (Radau13::TABLEAU, 7)] {
        assert_eq!((tableau.order, tableau.stage_order, tableau.embedded_order), (2 * s - 1, s, None));
        assert_eq!((tableau.ideal_numerator.len(), tableau.ideal_denominator.len()), (s, s + 1));
        for i in 0..s {
            assert_close(tableau.ideal_numerator[i], pade(s - 1, s, i), 1e-15, "P");
            assert_close(tableau.ideal_denominator[i + 1].abs(), pade(s, s - 1, i + 1), 1e-15, "Q");
        }
        let constant = factorial(s - 1) * factorial(s) / (factorial(2 * s - 1) * factorial(2 * s));
        assert_eq!(tableau.learnability_order, 2 * s - 1);
        assert_close(tableau.learnability_constant, -constant, 1e-14, "C");
    }
}

#[test]
fn radau5_has_the_estimate_of_hairer_and_wanner() {
    // Volume II, IV.8: gamma, and the weights of the stage increments z = A k.
    let gamma = 1.0 / (3.0 + 9f64.cbrt() - 3f64.cbrt());
    let e = [-13.0 - 7.0 * 6f64.sqrt(), -13.0 + 7.0 * 6f64.sqrt(), -1.0].map(|e| gamma * e / 3.0);
    let Tableau { a, estimate: Some(estimate), transform: Some(transform), .. } = Radau5::TABLEAU else {
        panic!()
    };
    assert_close(estimate.start_weight, gamma, 1e-15, "gamma");
    assert_eq!((estimate.order, transform.real), (3, &[estimate.start_weight][..]));
    for j in 0..3 {
        assert_close(estimate.weights[j], (0..3).map(|i| e[i] * a[i][j]).sum(), 1e-14, "weight");
    }
}

#[test]
fn every_estimate_vanishes_on_polynomials_up_to_its_order() {
    for (tableau, estimate) in ALL.iter().filter_map(|tableau| Some((tableau, tableau.estimate.as_ref()?))) {
        for k in 0..estimate.order.min(tableau.order) as i32 {
            let stages: f64 = estimate.weights.iter().zip(tableau.c).map(|(e, c)| e * c.powi(k)).sum();
            assert!((estimate.start_weight * 0f64.powi(k) + stages).abs() < 1e-13, "{}", tableau.name);
        }
    }
}

#[test]
fn every_method_is_cited() {
    for tableau in ALL.iter().chain(OTHER_FAMILIES) {
        let has_year =
            tableau.summary.split(['(', ')']).any(|part| part.len() == 4 && part.parse::<u32>().is_ok());
        assert!(has_year, "{}", tableau.summary);
    }
}
