//! `kutta report`.

use std::fs;
use std::path::PathBuf;

use clap::Args;
use kutta_codegen::Condition;
use serde_json::{Value, json};

use crate::output::{Output, heading, short, table};
use crate::properties::properties;
use crate::{Result, method, page};

#[derive(Args)]
pub struct Options {
    /// A name from `kutta list`, or a file that holds a `tableau!`
    #[arg(value_name = "METHOD|FILE")]
    method: String,
    /// Also write a self-contained page with pictures [default: the method's name and .html]
    #[arg(long, value_name = "PAGE")]
    html: Option<Option<PathBuf>>,
    /// Also list the order condition of each rooted tree, with its residual
    #[arg(long)]
    trees: bool,
}

pub fn run(options: &Options) -> Result<Output> {
    let tableau = method::find(&options.method)?;
    let survey = kutta_codegen::survey(tableau.source, options.trees)?;
    let properties = properties(tableau, &survey);
    let row = |(key, label, value): &(String, &str, Value)| {
        let at_least = if key == "order" && tableau.order_is_lower_bound { "at least " } else { "" };
        vec![label.to_string(), format!("{at_least}{}", shown(value))]
    };
    let rows: Vec<Vec<String>> = properties.iter().map(row).collect();
    let title = if tableau.summary.is_empty() { String::new() } else { format!(": {}", tableau.summary) };
    let mut text = format!("{}{title}\n\n{}\n\n{}", tableau.name, tableau.printed.trim_end(), table(&rows));
    let note = if tableau.rounded { ROUNDED } else { "" };
    if !note.is_empty() {
        text += &format!("\n{note}\n");
    }

    let has_learnability = !tableau.family.is_second_order();
    let mut json = json!({
        "name": tableau.name,
        "summary": tableau.summary,
        "a": tableau.a,
        "b": tableau.b,
        "c": tableau.c,
        "stability_numerator": tableau.stability_numerator,
        "stability_denominator": tableau.stability_denominator,
        "order_is_lower_bound": tableau.order_is_lower_bound,
        "learnability_order": has_learnability.then_some(tableau.learnability_order),
        "learnability_constant": has_learnability.then_some(tableau.learnability_constant),
    });
    for (key, _, value) in properties {
        json[key] = value;
    }
    if options.trees {
        let trees = trees(&survey.conditions);
        text += &format!("\n{}", trees.text);
        json["trees"] = trees.json;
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

fn trees(conditions: &[Condition]) -> Output {
    let weights = |condition: &Condition| ["b", "embedded", "second embedded"][condition.row];
    let row = |c: &Condition| {
        vec![weights(c).to_owned(), c.order.to_string(), short(c.residual), c.equation.clone()]
    };
    let entry = |c: &Condition| json!({ "weights": weights(c), "order": c.order, "condition": c.equation, "residual": c.residual });
    let rows: Vec<_> = [heading(&["weights", "order", "residual", "condition"])]
        .into_iter()
        .chain(conditions.iter().map(row))
        .collect();
    Output { text: table(&rows), json: conditions.iter().map(entry).collect() }
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => "none".to_owned(),
        Value::Bool(holds) => if *holds { "yes" } else { "no" }.to_owned(),
        Value::String(text) => text.clone(),
        other => other.as_f64().map_or_else(|| other.to_string(), short),
    }
}
