//! The analysis of the other families, against published methods and theory.

use kutta::methods::*;
use kutta::prelude::*;
use kutta::{Family, Tableau};
use kutta_codegen::{Survey, from_text};
use kutta_tests::families::{claims, declaration, methods, named};
use serde_json::Value;

use crate::{assert_close, read};

fn published(name: &str) -> &'static Tableau {
    read(&declaration(&named(name)))
}

fn survey(tableau: &Tableau) -> Survey {
    kutta_codegen::survey(tableau.source, true).unwrap()
}

#[test]
fn every_published_order_is_found() {
    for method in methods() {
        let (tableau, name) = (read(&declaration(&method)), &method["name"]);
        assert_eq!(method["order"], tableau.order, "{name}");
        assert_eq!(method["embedded_order"], Value::from(tableau.embedded_order), "{name}");
        if tableau.family == Family::Splitting {
            let general = method.get("order_for_any_kinetic_energy").unwrap_or(&method["order"]);
            assert_eq!(*general, Value::from(tableau.any_kinetic_energy_order), "{name}");
            assert!(tableau.symplectic, "{name}");
        }
    }
}

/// The method with one entry changed: one that is not zero, from the middle of each of its parts in turn.
fn slips(method: &Value) -> Vec<(Value, String)> {
    let is_part = |key: &&String| method[*key].is_array() && !key.starts_with("bhat") && *key != "d";
    let is_node = |key: &&String| *key == "c" && method["form"] != "nystrom";
    let slip = |key: &String| {
        let mut changed = method.clone();
        let rows = changed[key].as_array_mut().unwrap().iter_mut();
        let entries = rows.flat_map(|row| match row {
            Value::Array(entries) => entries.iter_mut().collect(),
            entry => vec![entry],
        });
        let mut entries: Vec<_> = entries.filter(|entry| **entry != "0").collect();
        let entry = entries.swap_remove(entries.len() / 2);
        let text = format!("({}) * 1.01", entry.as_str().unwrap());
        *entry = text.clone().into();
        (changed, text)
    };
    method.as_object().unwrap().keys().filter(is_part).filter(|key| !is_node(key)).map(slip).collect()
}

#[test]
fn a_changed_entry_loses_the_order_and_is_pointed_at() {
    for method in methods() {
        for (changed, entry) in slips(&method) {
            let text = claims(&method) + &declaration(&changed);
            let error = from_text(&text).map(|_| ()).expect_err(&text);
            let (line, column) = error.position();
            let (line, message) = (text.lines().nth(line - 1).unwrap(), error.to_string());
            let is_found = line[column - 1..].starts_with(&entry);
            // A low order has too few conditions to single out every entry, but no other may be blamed.
            let is_undecided = method["order"].as_u64() <= Some(4)
                && !message.contains("likely typing error")
                && (line.contains(&entry) || !message.contains("in this row"));
            assert!(is_found || is_undecided, "{error}\n{text}");
        }
    }
}

#[test]
fn a_slip_in_a_transformed_weight_that_no_sum_depends_on_is_found() {
    let mut rodas = named("Rodas4");
    rodas["bhat"][4] = "4".into();
    let error = from_text(&(claims(&rodas) + &declaration(&rodas))).unwrap_err().to_string();
    assert!(error.ends_with(": 1 would fit"), "{error}");
}

#[test]
fn the_catalog_has_the_published_coefficients() {
    let names = [
        (Ros34Pw2::TABLEAU, "RA34PW2"),
        (Rodas4::TABLEAU, "Rodas4"),
        (Rodas5P::TABLEAU, "Rodas5P"),
        (Ars222::TABLEAU, "ARS222"),
        (Ark324::TABLEAU, "ARK324L2SA"),
        (Ark436::TABLEAU, "ARK436L2SA"),
        (Ark548::TABLEAU, "ARK548L2SA"),
        (Dprkn8::TABLEAU, "DPRKN8"),
        (Dprkn12::TABLEAU, "DPRKN12"),
        (Verlet::TABLEAU, "PseudoLeapfrog2"),
        (Yoshida6::TABLEAU, "Yoshida6"),
        (CarpenterKennedy2N54::TABLEAU, "CarpenterKennedy2N54"),
    ];
    for (tableau, name) in names {
        let (ours, theirs) = (&tableau.steps, &published(name).steps);
        assert_eq!(
            (ours.halves, ours.solution, ours.errors),
            (theirs.halves, theirs.solution, theirs.errors)
        );
    }
}

#[test]
fn two_good_tableaus_need_their_coupling_conditions() {
    // Heun's method and the implicit midpoint rule each have order 2.
    let pair = "struct M { explicit { |; | 1; --- | 1/2, 1/2; } implicit { | 1/2; | 0, 1/2; --- | 1, 0; } }";
    assert_eq!(read(pair).order, 1);
    let error = from_text(&format!("#[order(2)] {pair}")).unwrap_err().to_string();
    assert!(error.contains("sum bI_i cE_i should be 1/2"), "{error}");
}

#[test]
fn only_a_w_method_keeps_its_order_with_an_inexact_jacobian() {
    let orders = ["2M", "RA34PW2", "RODAS3", "Rodas4"].map(|name| published(name).inexact_jacobian_order);
    assert_eq!(orders, [2, 3, 1, 1].map(Some));
}

#[test]
fn a_low_storage_method_is_the_tableau_that_it_equals() {
    // Williamson, J. Comput. Phys. 35 (1980), case 7.
    let registers = read("struct M { williamson { 0, 1/3; -5/9, 15/16; -153/128, 8/15; } }");
    let tableau = read("struct M { |; | 1/3; | -3/16, 15/16; --- | 1/6, 3/10, 8/15; }");
    assert_eq!((registers.a, registers.b, registers.c), (tableau.a, tableau.b, tableau.c));
    assert_eq!((registers.order, registers.learnability_equation), (3, tableau.learnability_equation));
}

#[test]
fn verlets_method_has_its_textbook_stability() {
    let tableau = Verlet::TABLEAU;
    assert_eq!(tableau.stability_formula, "S +- sqrt(S^2 - D), where S = 1 + z^2/2 and D = 1");
    assert_eq!(tableau.imaginary_stability_interval, 2.0);
    let size = |y: f64| Verlet::stability(Complex::new(0.0, y)).norm();
    assert!((size(1.9) - 1.0).abs() < 1e-15 && size(2.1) > 1.5);
    let survey = survey(tableau);
    assert_eq!((survey.dispersion_order, survey.dissipation_order), (2, None));
    let nystrom = read("struct M { position { 0 |; 1 | 1/2; --- | 1/2, 0; } velocity { --- | 1/2, 1/2; } }");
    assert!(nystrom.symplectic && nystrom.fsal && nystrom.stability_formula == tableau.stability_formula);
    assert!(!published("DPRKN4").symplectic);
}

#[test]
fn designers_figures_have_their_published_values() {
    let phase = |tableau| Some(survey(tableau)).map(|s| (s.dispersion_order, s.dissipation_order)).unwrap();
    assert_eq!(phase(Rk4::TABLEAU), (4, Some(5)));
    assert_eq!(phase(Kutta3::TABLEAU), (4, Some(3)));
    assert_eq!(phase(Gauss4::TABLEAU), (4, None));
    assert_eq!(phase(Tsit5::TABLEAU), (6, Some(5)));
    // Hairer and Wanner, volume II, table IV.7.2.
    let grk4t = survey(published("GRK4T")).main;
    assert_close(grk4t.angle.unwrap(), 89.3, 1e-3, "angle");
    assert_close(grk4t.at_infinity.unwrap().abs(), 0.454, 2e-3, "R at infinity");
    let (gauss, rk4) = (survey(Gauss4::TABLEAU).main, survey(Rk4::TABLEAU).main);
    assert_eq!(
        [gauss.at_infinity, gauss.angle, rk4.at_infinity, rk4.angle],
        [Some(1.0), Some(90.0), None, None]
    );
    assert!(survey(Rodas4::TABLEAU).embedded.unwrap().l_stable);
    let euler = survey(read("struct M { |; | 1; --- | 1/2, 1/2; | 1, 0; }")).embedded.unwrap();
    assert_eq!((&euler.formula[..], euler.real_interval), ("1 + z", 2.0));
    let pair =
        survey(read("struct M { explicit { |; | 1; --- | 1, 0; } implicit { |; | 0, 1; --- | 0, 1; } }"));
    assert_eq!(pair.joint_formula.unwrap(), "(1 + x) / (1 - z)");
}

#[test]
fn each_trees_residual_is_listed() {
    let conditions = survey(Heun::TABLEAU).conditions;
    let listed: Vec<_> =
        conditions.iter().map(|c| (c.equation.as_str(), (6.0 * c.residual).round())).collect();
    let third = [("sum b_i c_i^2 = 1/3", 1.0), ("sum b_i a_ij c_j = 1/6", -1.0)];
    assert_eq!(listed, [[("sum b_i = 1", 0.0), ("sum b_i c_i = 1/2", 0.0)], third].concat());
}

#[test]
fn every_source_reads_back_as_its_method() {
    for tableau in [Bs3::TABLEAU, Gauss4::TABLEAU, CarpenterKennedy2N54::TABLEAU].iter().chain(OTHER_FAMILIES)
    {
        let again = read(tableau.source);
        assert_eq!(
            (again.a, again.order, again.steps.halves),
            (tableau.a, tableau.order, tableau.steps.halves)
        );
    }
}
