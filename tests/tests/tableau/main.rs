//! `tableau!` and the catalog.

mod analysis;
mod expansions;
mod families;
mod generated;
mod properties;
mod reading;
mod reference;
mod rounding;
mod ui;

use kutta::Tableau;

/// Analyses a declaration at run time, with the code that the macro runs.
#[track_caller]
fn read(text: &str) -> &'static Tableau {
    let method = kutta_codegen::from_text(text).unwrap_or_else(|error| panic!("{error}\n{text:.2000}"));
    kutta_codegen::static_tableau!(kutta, &method)
}

/// The text of a declaration without nodes.
fn declaration<T: AsRef<str>>(a: &[Vec<T>], weights: &[Vec<T>]) -> String {
    let row = |row: &Vec<T>| format!("| {};\n", row.iter().map(T::as_ref).collect::<Vec<_>>().join(", "));
    let rows = |rows: &[Vec<T>]| rows.iter().map(row).collect::<String>();
    format!("struct Method {{\n{}---\n{}}}", rows(a), rows(weights))
}

#[track_caller]
fn assert_close(found: f64, expected: f64, relative: f64, what: &str) {
    let close =
        found == expected || (expected.is_finite() && (found - expected).abs() <= relative * expected.abs());
    assert!(close, "{what}: {found:e}, expected {expected:e}");
}
