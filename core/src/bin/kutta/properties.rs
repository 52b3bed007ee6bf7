//! The lines of a report. Each family has those that mean something for it.

use kutta::{Family, Tableau};
use kutta_codegen::{Region, Survey};
use serde_json::{Value, json};

use crate::output::{json_number, short};

/// A key in JSON, a label and a value.
type Line = (&'static str, &'static str, Value);

pub fn properties(t: &Tableau, survey: &Survey) -> Vec<(String, &'static str, Value)> {
    let keyed = |prefix: &'static str, lines: Vec<Line>| {
        lines.into_iter().map(move |(key, label, value)| (format!("{prefix}{key}"), label, value))
    };
    let first_order = !t.family.is_second_order();
    let mut lines: Vec<_> =
        keyed("", [orders(t), structure(t), errors(t), stability(t, survey)].concat()).collect();
    for (prefix, title, region) in [
        ("embedded_", "R(z) of the embedded row", &survey.embedded),
        ("explicit_", "R(z) of the explicit part", &survey.explicit),
    ] {
        lines
            .extend(region.iter().flat_map(|region| keyed(prefix, other_region(title, region, first_order))));
    }
    let leading_term = format!("{} z^{} + ...", short(t.learnability_constant), t.learnability_order);
    lines.extend(keyed(
        "",
        only(
            first_order,
            vec![
                ("learnability_equation", "learnability equation", json!(t.learnability_equation)),
                ("learnability_error", "learnability error w/z - 1", json!(leading_term)),
            ],
        ),
    ));
    lines
}

fn only(applies: bool, lines: Vec<Line>) -> Vec<Line> {
    if applies { lines } else { Vec::new() }
}

fn orders(t: &Tableau) -> Vec<Line> {
    let mut others = vec![
        ("autonomous_order", "  on autonomous problems", json!(t.autonomous_order)),
        ("order_for_inexact_jacobian", "  with an inexact Jacobian", json!(t.inexact_jacobian_order)),
        (
            "order_for_quadratic_kinetic_energy",
            "  with quadratic kinetic energy",
            json!(t.any_kinetic_energy_order.and(Some(t.order))),
        ),
        ("order_for_any_kinetic_energy", "  with any kinetic energy", json!(t.any_kinetic_energy_order)),
    ];
    others.retain(|line| !line.2.is_null());
    [
        vec![
            ("family", "family", json!(t.family.to_string())),
            ("stages", "stages", json!(t.b.len())),
            ("order", "order", json!(t.order)),
        ],
        others,
        vec![
            ("embedded_order", "embedded order", json!(t.embedded_order)),
            (
                "estimate_order",
                "order of the error estimate",
                json!(t.estimate.as_ref().map(|estimate| estimate.order)),
            ),
            ("dense_order", "order of dense output", json!(t.dense_order)),
        ],
    ]
    .concat()
}

fn structure(t: &Tableau) -> Vec<Line> {
    let butcher = t.family.is_butcher();
    [
        only(
            butcher || t.family == Family::Imex,
            vec![
                ("stage_order", "stage order", json!(t.stage_order)),
                ("ssp_coefficient", "SSP coefficient", json_number(t.ssp_coefficient)),
            ],
        ),
        vec![("explicit", "explicit", json!(t.explicit)), ("fsal", "first same as last", json!(t.fsal))],
        only(
            !t.family.is_second_order(),
            vec![("stiffly_accurate", "stiffly accurate", json!(t.stiffly_accurate))],
        ),
        only(butcher, vec![("algebraically_stable", "algebraically stable", json!(t.algebraically_stable))]),
        only(butcher || t.family.is_second_order(), vec![("symplectic", "symplectic", json!(t.symplectic))]),
    ]
    .concat()
}

/// A norm that is not known is NaN, which becomes null.
fn errors(t: &Tableau) -> Vec<Line> {
    vec![
        ("principal_error_norm", "principal error norm", json!(t.principal_error_norm)),
        ("embedded_principal_error_norm", "  of the embedded row", json!(t.embedded_principal_error_norm)),
        ("rounded", "rounded coefficients", json!(t.rounded)),
        ("order_residual", "largest order residual", json!(t.order_residual)),
        ("next_order_residual", "  at the next order", json!(t.next_order_residual)),
        ("embedded_order_residual", "  of the embedded row", json!(t.embedded_order_residual)),
        ("dense_order_residual", "  of dense output", json!(t.dense_order_residual)),
        ("row_sum_residual", "largest row sum residual", json!(t.row_sum_residual)),
    ]
}

fn stability(t: &Tableau, survey: &Survey) -> Vec<Line> {
    let is_pair = t.family == Family::Imex;
    let title = if is_pair { "R(z) of the implicit part" } else { "stability function R(z)" };
    let dissipation = survey.dissipation_order.map_or(json_number(f64::INFINITY), |order| json!(order));
    [
        only(
            is_pair,
            vec![("joint_stability_function", "R(x, z), with x explicit", json!(survey.joint_formula))],
        ),
        vec![("stability_function", title, json!(t.stability_formula))],
        region(&survey.main, !t.family.is_second_order()),
        vec![
            ("dispersion_order", "  order of dispersion", json!(survey.dispersion_order)),
            ("dissipation_order", "  order of dissipation", dissipation),
        ],
    ]
    .concat()
}

fn other_region(title: &'static str, other: &Region, first_order: bool) -> Vec<Line> {
    [vec![("stability_function", title, json!(other.formula))], region(other, first_order)].concat()
}

fn region(region: &Region, first_order: bool) -> Vec<Line> {
    let mut lines = only(
        first_order,
        vec![
            ("r_at_infinity", "  at infinity", json_number(region.at_infinity.unwrap_or(f64::INFINITY))),
            ("a_stable", "  A-stable", json!(region.a_stable)),
            ("l_stable", "  L-stable", json!(region.l_stable)),
            ("stability_angle", "  A(alpha) angle in degrees", json!(region.angle)),
            ("real_stability_interval", "  real stability interval", json_number(region.real_interval)),
        ],
    );
    lines.push((
        "imaginary_stability_interval",
        "  imaginary stability interval",
        json_number(region.imaginary_interval),
    ));
    lines
}
