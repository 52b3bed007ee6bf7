//! Short decimals, nodes of one's own, and the limits of what can be verified.

use kutta::Method;
use kutta::methods::{ALL, Gauss4};
use kutta_codegen::from_text;
use kutta_tests::families;

use crate::analysis::rounded;
use crate::{assert_close, read};

const RK4: &str =
    "struct M { 0 |; 0.5 | 0.5; 0.5 | 0, 0.5; 1 | 0, 0, 1; --- | 0.166667, 0.333333, 0.333333, 0.166667; }";

#[test]
fn six_places_keep_the_order() {
    for tableau in [read(RK4), rounded(Gauss4::TABLEAU, 6)] {
        assert!(tableau.order == 4 && tableau.rounded, "{}", tableau.printed);
    }
    assert!(rounded(Gauss4::TABLEAU, 6).symplectic && rounded(Gauss4::TABLEAU, 6).a_stable);
}

#[test]
fn a_slip_among_six_places_is_still_caught() {
    for slip in ["0.166676", "0.166657", "0.166767", "0.166672"] {
        assert!(from_text(&RK4.replacen("0.166667", slip, 1)).is_err(), "{slip}");
    }
}

#[test]
fn few_places_never_raise_an_order_and_keep_a_low_one() {
    for tableau in ALL.iter().filter(|tableau| tableau.order <= 9) {
        for places in [5, 6, 8] {
            let found = rounded(tableau, places).order;
            let is_kept = found == tableau.order || (tableau.order > 5 && found < tableau.order);
            assert!(is_kept, "{} has order {found} to {places} places", tableau.name);
        }
    }
}

#[test]
fn entries_that_differ_only_by_rounding_do_not_hide_l_stability() {
    assert!(read(&families::declaration(&families::named("ESDIRK547L2SA2"))).l_stable);
}

#[test]
fn nodes_of_their_own_count_towards_the_order() {
    let heun = "#[nodes(as_given)] struct M { 0 | ; 7 | 1; --- | 1/2, 1/2; }";
    assert_eq!((read(heun).order, read(heun).autonomous_order), (1, Some(2)));
    assert!(["#[order(1)]", "#[order(2)]"].iter().all(|claim| from_text(&format!("{claim} {heun}")).is_ok()));
    // Oliver, Math. Comp. 29 (1975): nodes that are not row sums need not cost any order.
    let free = read("#[nodes(as_given)] struct M { 1/4 | 1/2; 3/4 | 0, 1/2; --- | 1/2, 1/2; }");
    assert_eq!((free.order, free.autonomous_order), (2, Some(2)));
}

#[test]
fn an_order_beyond_the_limit_is_a_lower_bound_and_has_no_norm() {
    let gauss = read(include_str!("../../reference/gauss16.tableau"));
    assert!(gauss.order == 14 && gauss.order_is_lower_bound && gauss.principal_error_norm.is_nan());
    assert!(ALL.iter().all(|tableau| !tableau.order_is_lower_bound));
}

#[test]
fn cube_roots_powers_and_cosines_are_exact() {
    let value = |entry: &str| read(&format!("struct M {{ | {entry}; --- | 1; }}")).a[0][0];
    let entries = ["-2^2", "2^-2", "(1/2)^(-3)", "2*3^2", "cbrt(-27/8)", "cos(pi/3)", "cos(101*pi/2)", "pi"];
    assert_eq!(entries.map(value), [-4.0, 0.25, 8.0, 18.0, -1.5, 0.5, 0.0, std::f64::consts::PI]);
    assert_close(value("cos(1000)"), 1000f64.cos(), 1e-15, "cos");
    assert_eq!(read("struct M { let pi = 3; let cos = 2; | pi*cos; --- | 1; }").a[0][0], 6.0);
    // Crouzeix's method, and the triple jump.
    let crouzeix = read(
        "struct M { let g = cos(pi/18)/sqrt(3) + 1/2; let d = 1/(6*(2*g - 1)^2);
            | g; | 1/2 - g, g; | 2*g, 1 - 4*g, g; --- | d, 1 - 2*d, d; }",
    );
    let jump = read(
        "struct M { let w = 1/(2 - cbrt(2)); kick { w/2, (1 - w)/2, (1 - w)/2, w/2; } drift { w, 1 - 2*w, w, 0; } }",
    );
    assert!([crouzeix, jump].iter().all(|tableau| tableau.order == 4 && !tableau.rounded));
}

#[test]
fn julias_fractions_are_named() {
    for (text, line) in [
        ("struct M { | 1//2; --- | 1; }", 1),
        ("struct M {\n0 | ;\n1 // 2 | 1 // 2;\n---\n| 0, 1;\n}", 3),
        ("tableau! { struct M {\nkick { 1/2,\n1//2;\n}\ndrift { 1, 1//4,\n0; } } }", 3),
    ] {
        let error = from_text(text).unwrap_err();
        assert!(error.to_string().contains("one slash") && error.position().0 == line, "{error}");
    }
    assert_eq!(read("struct M { | 1/2; // 1/2\n --- | 1 // 2nd order\n }").order, 2);
}
