//! What the analysis adds to the documentation of a declared type.

use kutta_symbolic::{Property, Tableau};

pub fn lines(tableau: &Tableau) -> Vec<String> {
    let Tableau { printed, stability_formula, learnability_equation, learnability_order, .. } = tableau;
    let properties = properties(tableau).join("\n");
    let subject =
        if tableau.rounded { "the method that these rounded coefficients stand for" } else { "the method" };
    let constant = tableau.learnability_constant;
    // An undocumented type needs a first line for rustdoc's lists.
    let summary = if tableau.summary.is_empty() { "A Runge-Kutta method.\n" } else { "" };
    let text = format!(
        "{summary}
# Tableau

```text
{printed}
```

| property | value |
|---|---|
{properties}

The stability function of {subject} is

```text
R(z) = {stability_formula}
```

Trained through it on `u' = lambda u`, a model learns `u' = alpha u`, where `z = h lambda` and
`w = h alpha` solve the learnability equation. Its principal root follows.

```text
{learnability_equation}
w/z - 1 = {constant:.6e} z^{learnability_order} + ...
```"
    );
    text.lines().map(|line| if line.is_empty() { String::new() } else { format!(" {line}") }).collect()
}

fn properties(tableau: &Tableau) -> Vec<String> {
    let order = |order: usize, residual: Option<f64>| match residual {
        None => order.to_string(),
        Some(0.0) => format!("{order} (the conditions hold exactly)"),
        Some(residual) => format!("{order} (largest residual {residual:.2e})"),
    };
    let held = Property::ALL.iter().filter(|property| (property.holds)(tableau));
    let held: Vec<_> = held.map(|property| property.adjective).collect();
    let estimate = tableau.estimate.as_ref();
    let rows = [
        ("stages", Some(tableau.b.len().to_string())),
        ("order", Some(order(tableau.order, Some(tableau.order_residual)))),
        ("embedded order", estimate.map(|estimate| order(estimate.order, tableau.embedded_order_residual))),
        (
            "second embedded order",
            estimate.and_then(|estimate| estimate.second_order).map(|p| order(p, None)),
        ),
        ("dense order", tableau.dense_order.map(|p| order(p, tableau.dense_order_residual))),
        ("stage order", Some(tableau.stage_order.to_string())),
        ("it is", (!held.is_empty()).then(|| held.join(", "))),
        ("real stability interval", Some(format!("{:.6}", tableau.real_stability_interval))),
        ("imaginary stability interval", Some(format!("{:.6}", tableau.imaginary_stability_interval))),
        ("SSP coefficient", Some(format!("{:.6}", tableau.ssp_coefficient))),
        ("principal error norm", Some(format!("{:.6e}", tableau.principal_error_norm))),
    ];
    rows.into_iter().filter_map(|(name, value)| Some(format!("| {name} | {} |", value?))).collect()
}
