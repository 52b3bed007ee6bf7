//! `kutta list`.

use kutta::{Tableau, methods};
use serde_json::json;

use crate::output::{Output, heading, table};
use crate::python;

pub fn run() -> Output {
    let mut rows = vec![heading(&["method", "stages", "order", "properties", "torchdiffeq", "diffrax"])];
    let mut entries = Vec::new();
    for tableau in methods::ALL {
        let (torchdiffeq, diffrax) = python::names(tableau.name);
        let embedded = tableau.embedded_order.map_or(String::new(), |order| format!("({order})"));
        rows.push(vec![
            tableau.name.to_owned(),
            tableau.b.len().to_string(),
            format!("{}{embedded}", tableau.order),
            traits(tableau).join(", "),
            torchdiffeq.join(", "),
            diffrax.join(", "),
        ]);
        entries.push(json!({
            "name": tableau.name,
            "summary": tableau.summary,
            "stages": tableau.b.len(),
            "order": tableau.order,
            "embedded_order": tableau.embedded_order,
            "properties": traits(tableau),
            "torchdiffeq": torchdiffeq,
            "diffrax": diffrax,
        }));
    }
    Output { text: table(&rows), json: entries.into() }
}

fn traits(tableau: &Tableau) -> Vec<&'static str> {
    let traits = [
        ("explicit", tableau.explicit),
        ("implicit", !tableau.explicit),
        ("A-stable", tableau.a_stable && !tableau.l_stable),
        ("L-stable", tableau.l_stable),
        ("symplectic", tableau.symplectic),
        ("FSAL", tableau.fsal),
    ];
    traits.into_iter().filter_map(|(name, holds)| holds.then_some(name)).collect()
}
