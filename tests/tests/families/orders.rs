//! The published orders, as they show on fixed grids.

use kutta::prelude::*;
use kutta::study::{Convergence, TestProblem, problems};
use kutta::{Family, Tableau};
use kutta_tests::families::{declaration, methods};
use serde_json::Value;

use crate::read;

fn convergence(tableau: &Tableau, reads_velocity: bool) -> Convergence {
    match tableau.family {
        Family::Imex => problems::fehlberg_split().on_vec().convergence(tableau),
        _ if reads_velocity => {
            // q = exp(sin t).
            let field = field!(|t, u, du| (du[0], du[1]) = (u[1], u[1] * u[1] / u[0] - u[0] * t.sin()));
            let exact = |t: f64| vec![t.sin().exp(), t.cos() * t.sin().exp()];
            let problem = Problem::new(field, exact(0.0), (0.0, 4.0)).second_order();
            TestProblem::new("damped", problem, exact(4.0)).convergence(tableau)
        }
        Family::Nystrom | Family::Splitting => {
            problems::fehlberg_second_order().on_vec().convergence(tableau)
        }
        _ => problems::fehlberg().on_vec().convergence(tableau),
    }
    .unwrap()
}

/// The method that propagates the embedded solution, and has no other.
fn embedded(method: &Value) -> Value {
    let mut swapped = method.clone();
    for part in ["", "_explicit", "_implicit", "_velocity"] {
        if let Some(weights) = swapped.as_object_mut().unwrap().remove(&format!("bhat{part}")) {
            swapped[format!("b{part}")] = weights;
        }
    }
    swapped
}

#[test]
fn every_order_and_embedded_order_is_observed() {
    for method in methods() {
        for (formula, order) in
            [(method.clone(), &method["order"]), (embedded(&method), &method["embedded_order"])]
        {
            let Some(order) = order.as_f64() else { continue };
            let found = convergence(read(&declaration(&formula)), method.get("A_velocity").is_some());
            // The steps that show order 12 above rounding are too long for it to be pure.
            assert!(
                (found.order() - order).abs() < if order > 10.0 { 1.0 } else { 0.3 },
                "{}\n{found}",
                method["name"]
            );
        }
    }
}
