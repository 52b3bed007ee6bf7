//! What the analysis adds to the documentation of a declared type.

use kutta_symbolic::{Family, Property, Tableau};

pub fn lines(tableau: &Tableau) -> Vec<String> {
    let Tableau { family, printed, stability_formula, .. } = tableau;
    let properties = properties(tableau).join("\n");
    let subject =
        if tableau.rounded { "the method that these rounded coefficients stand for" } else { "the method" };
    let stability = match family {
        Family::Imex => format!("The stability function of the implicit part of {subject} is"),
        _ if family.is_second_order() => {
            format!("On `q'' = lambda^2 q`, with `z = h lambda`, a step of {subject} has the eigenvalues")
        }
        _ => format!("The stability function of {subject} is"),
    };
    // An undocumented type needs a first line for rustdoc's lists.
    let summary = match family {
        _ if !tableau.summary.is_empty() => "",
        Family::RungeKutta => "A Runge-Kutta method.\n",
        Family::LowStorage => "A low-storage Runge-Kutta method.\n",
        Family::Imex => "An implicit-explicit Runge-Kutta method.\n",
        Family::Rosenbrock => "A Rosenbrock method.\n",
        Family::Nystrom => "A Runge-Kutta-Nystrom method.\n",
        Family::Splitting => "A splitting method.\n",
    };
    let learnability = if family.is_second_order() { String::new() } else { learnability(tableau) };
    let text = format!(
        "{summary}
# Tableau

```text
{printed}
```

| property | value |
|---|---|
{properties}

{stability}

```text
R(z) = {stability_formula}
```
{learnability}"
    );
    text.lines().map(|line| if line.is_empty() { String::new() } else { format!(" {line}") }).collect()
}

fn learnability(tableau: &Tableau) -> String {
    let Tableau { learnability_equation, learnability_order, learnability_constant, .. } = tableau;
    format!(
        "
Trained through it on `u' = lambda u`, a model learns `u' = alpha u`, where `z = h lambda` and
`w = h alpha` solve the learnability equation. Its principal root follows.

```text
{learnability_equation}
w/z - 1 = {learnability_constant:.6e} z^{learnability_order} + ...
```"
    )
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
    let at_least = if tableau.order_is_lower_bound { "at least " } else { "" };
    let has_stages = tableau.family.is_butcher() || tableau.family == Family::Imex;
    let real_interval = format!("{:.6}", tableau.real_stability_interval);
    let rows = [
        ("stages", Some(tableau.b.len().to_string())),
        ("order", Some(format!("{at_least}{}", order(tableau.order, Some(tableau.order_residual))))),
        ("order on autonomous problems", tableau.autonomous_order.map(|p| order(p, None))),
        ("order with an inexact Jacobian", tableau.inexact_jacobian_order.map(|p| order(p, None))),
        ("order with any kinetic energy", tableau.any_kinetic_energy_order.map(|p| order(p, None))),
        ("embedded order", estimate.map(|estimate| order(estimate.order, tableau.embedded_order_residual))),
        (
            "second embedded order",
            estimate.and_then(|estimate| estimate.second_order).map(|p| order(p, None)),
        ),
        ("dense order", tableau.dense_order.map(|p| order(p, tableau.dense_order_residual))),
        ("stage order", has_stages.then(|| tableau.stage_order.to_string())),
        ("it is", (!held.is_empty()).then(|| held.join(", "))),
        ("real stability interval", (!tableau.family.is_second_order()).then_some(real_interval)),
        ("imaginary stability interval", Some(format!("{:.6}", tableau.imaginary_stability_interval))),
        ("SSP coefficient", has_stages.then(|| format!("{:.6}", tableau.ssp_coefficient))),
        (
            "principal error norm",
            (!tableau.order_is_lower_bound).then(|| format!("{:.6e}", tableau.principal_error_norm)),
        ),
    ];
    rows.into_iter().filter_map(|(name, value)| Some(format!("| {name} | {} |", value?))).collect()
}
