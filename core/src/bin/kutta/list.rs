//! `kutta list`.

use kutta::{Family, Tableau};
use serde_json::json;

use crate::output::{Output, heading, table};
use crate::{method, python};

pub fn run() -> Output {
    let mut rows = vec![heading(&["method", "stages", "order", "properties", "torchdiffeq", "diffrax"])];
    let mut entries = Vec::new();
    for tableau in method::catalog() {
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
            "family": tableau.family.to_string(),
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

fn traits(tableau: &Tableau) -> Vec<String> {
    let family = tableau.family.to_string();
    let traits = [
        (family.as_str(), tableau.family != Family::RungeKutta),
        ("explicit", tableau.explicit),
        ("implicit", !tableau.explicit && tableau.family.is_butcher()),
        ("A-stable", tableau.a_stable && !tableau.l_stable),
        ("L-stable", tableau.l_stable),
        ("symplectic", tableau.symplectic),
        ("FSAL", tableau.fsal),
    ];
    traits.into_iter().filter(|(_, holds)| *holds).map(|(name, _)| name.to_owned()).collect()
}
