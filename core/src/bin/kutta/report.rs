//! `kutta report`.

use std::fs;
use std::path::PathBuf;

use clap::Args;
use kutta::Tableau;
use serde_json::{Value, json};

use crate::output::{Output, json_number, short, table};
use crate::{Result, method, page};

#[derive(Args)]
pub struct Options {
    /// A name from `kutta list`, or a file that holds a `tableau!`
    #[arg(value_name = "METHOD|FILE")]
    method: String,
    /// Also write a self-contained page with pictures [default: the method's name and .html]
    #[arg(long, value_name = "PAGE")]
    html: Option<Option<PathBuf>>,
}

pub fn run(options: &Options) -> Result<Output> {
    let tableau = method::find(&options.method)?;
    let properties = properties(tableau);
    let rows: Vec<Vec<String>> =
        properties.iter().map(|(_, label, value)| vec![label.to_string(), shown(value)]).collect();
    let title = if tableau.summary.is_empty() { String::new() } else { format!(": {}", tableau.summary) };
    let mut text = format!("{}{title}\n\n{}\n\n{}", tableau.name, tableau.printed.trim_end(), table(&rows));
    let note = if tableau.rounded { ROUNDED } else { "" };
    if !note.is_empty() {
        text += &format!("\n{note}\n");
    }

    let mut json = json!({
        "name": tableau.name,
        "summary": tableau.summary,
        "a": tableau.a,
        "b": tableau.b,
        "c": tableau.c,
        "stability_numerator": tableau.stability_numerator,
        "stability_denominator": tableau.stability_denominator,
        "learnability_order": tableau.learnability_order,
        "learnability_constant": tableau.learnability_constant,
    });
    for (key, _, value) in properties {
        json[key] = value;
    }

    if let Some(path) = &options.html {
        let path = path.clone().unwrap_or_else(|| format!("{}.html", tableau.name).into());
        if fs::canonicalize(&path)
            .is_ok_and(|page| fs::canonicalize(&options.method).is_ok_and(|file| file == page))
        {
            return Err(format!("the page would overwrite the tableau file {}", path.display()).into());
        }
        fs::write(&path, page::html(tableau, &rows, note)?)
            .map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
        text += &format!("\nWrote {}.\n", path.display());
    }
    Ok(Output { text, json })
}

const ROUNDED: &str = "The coefficients are rounded. Orders, stability and learnability describe the ideal \
                       method that they stand for.";

/// Each property's key in JSON, its label and its value.
fn properties(t: &Tableau) -> Vec<(&'static str, &'static str, Value)> {
    let leading_term = format!("{} z^{} + ...", short(t.learnability_constant), t.learnability_order);
    vec![
        ("stages", "stages", json!(t.b.len())),
        ("order", "order", json!(t.order)),
        ("embedded_order", "embedded order", json!(t.embedded_order)),
        (
            "estimate_order",
            "order of the error estimate",
            json!(t.estimate.as_ref().map(|estimate| estimate.order)),
        ),
        ("dense_order", "order of dense output", json!(t.dense_order)),
        ("stage_order", "stage order", json!(t.stage_order)),
        ("explicit", "explicit", json!(t.explicit)),
        ("fsal", "first same as last", json!(t.fsal)),
        ("stiffly_accurate", "stiffly accurate", json!(t.stiffly_accurate)),
        ("a_stable", "A-stable", json!(t.a_stable)),
        ("l_stable", "L-stable", json!(t.l_stable)),
        ("algebraically_stable", "algebraically stable", json!(t.algebraically_stable)),
        ("symplectic", "symplectic", json!(t.symplectic)),
        ("real_stability_interval", "real stability interval", json_number(t.real_stability_interval)),
        (
            "imaginary_stability_interval",
            "imaginary stability interval",
            json_number(t.imaginary_stability_interval),
        ),
        ("ssp_coefficient", "SSP coefficient", json_number(t.ssp_coefficient)),
        ("principal_error_norm", "principal error norm", json!(t.principal_error_norm)),
        ("embedded_principal_error_norm", "  of the embedded row", json!(t.embedded_principal_error_norm)),
        ("rounded", "rounded coefficients", json!(t.rounded)),
        ("order_residual", "largest order residual", json!(t.order_residual)),
        ("next_order_residual", "  at the next order", json!(t.next_order_residual)),
        ("embedded_order_residual", "  of the embedded row", json!(t.embedded_order_residual)),
        ("dense_order_residual", "  of dense output", json!(t.dense_order_residual)),
        ("row_sum_residual", "largest row sum residual", json!(t.row_sum_residual)),
        ("stability_function", "stability function R(z)", json!(t.stability_formula)),
        ("learnability_equation", "learnability equation", json!(t.learnability_equation)),
        ("learnability_error", "learnability error w/z - 1", json!(leading_term)),
    ]
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => "none".to_owned(),
        Value::Bool(holds) => if *holds { "yes" } else { "no" }.to_owned(),
        Value::String(text) => text.clone(),
        other => other.as_f64().map_or_else(|| other.to_string(), short),
    }
}
