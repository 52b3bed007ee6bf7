//! A declaration as text: for reading, and for reading back.

use crate::algebra::real::Real;
use crate::coefficients::Coefficients;
use crate::printing::{decimal, number};
use crate::syntax::{Block, Declaration, Expression, Form, Row};
use crate::table::Table;

/// An entry longer than this is shown as the `f64` that is used for it.
const ENTRY_WIDTH: usize = 28;

/// Each block in aligned columns, under the names that they use.
pub fn aligned(declaration: &Declaration, coefficients: &Coefficients) -> String {
    let mut lines: Vec<_> =
        declaration.bindings.iter().map(|(name, value)| format!("{name} = {}", value.text)).collect();
    let blocks = declaration.blocks.iter().zip(&coefficients.tables).zip(coefficients.standard());
    for ((block, table), standard) in blocks {
        if !block.name.is_empty() {
            lines.extend((!lines.is_empty()).then(String::new));
            lines.push(title(block));
        }
        lines.extend(columns(block, table, &standard));
    }
    lines.join("\n")
}

fn title(block: &Block) -> String {
    match block.name.as_str() {
        "transformed" => format!("transformed({})", block.weights[0].entries[0].text),
        name => name.to_string(),
    }
}

/// The rows of weights. The one of `transformed` stands in its title.
fn weights(block: &Block) -> &[Row] {
    if block.name == "transformed" { &[] } else { &block.weights }
}

fn columns(block: &Block, table: &Table, standard: &Table) -> Vec<String> {
    let cell = |written: &Expression, value: &Real| {
        if written.text.len() <= ENTRY_WIDTH { written.text.clone() } else { decimal(value.to_f64()) }
    };
    let s = block.stages.len().min(weights(block).first().map_or(usize::MAX, |b| b.entries.len()));
    let sums = standard.row_sums();
    let node = |i: usize| match (&block.stages[i].node, &table.nodes[i]) {
        (Some(written), Some(value)) => cell(written, value),
        _ => number(&sums[i]),
    };
    let stages = (0..s).map(|i| (node(i), &block.stages[i], &table.a[i]));
    let weights = weights(block).iter().zip(&table.weights).map(|(row, x)| (String::new(), row, x));
    let rows: Vec<Vec<String>> = stages
        .chain(weights)
        .map(|(node, row, values)| {
            [node].into_iter().chain(row.entries.iter().zip(values).map(|(e, x)| cell(e, x))).collect()
        })
        .collect();

    let width = |j: usize| rows.iter().filter_map(|row| row.get(j)).map(|cell| cell.chars().count()).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        format!("{} | {}", cells[0], cells[1..].join("  ")).trim_end().to_string()
    };
    let rule = (s > 0 && rows.len() > s).then(|| {
        let right = widths[1..].iter().map(|width| width + 2).sum::<usize>() - 1;
        format!("{}+{}", "-".repeat(widths[0] + 1), "-".repeat(right))
    });
    rows[..s].iter().map(line).chain(rule).chain(rows[s..].iter().map(line)).collect()
}

/// The step with every digit, and what else its analysis depends on. It has no claims and no dense output.
pub fn source(declaration: &Declaration) -> String {
    let entries =
        |row: &Row| row.entries.iter().map(|entry| entry.text.as_str()).collect::<Vec<_>>().join(",");
    let rows = |rows: &[Row]| -> String {
        let node = |row: &Row| row.node.as_ref().map_or(String::new(), |node| node.text.clone());
        rows.iter().map(|row| format!("{}|{};", node(row), entries(row))).collect()
    };
    let block = |block: &Block| {
        let body = match weights(block) {
            [] => rows(&block.stages),
            [list] if declaration.form == Form::Splitting => entries(list),
            weights => {
                let s = block.stages.len().min(weights[0].entries.len());
                format!("{}---{}", rows(&block.stages[..s]), rows(weights))
            }
        };
        if block.name.is_empty() { body } else { format!("{}{{{body}}}", title(block)) }
    };
    let claims = &declaration.claims;
    let tolerance = claims.tolerance.map(|claim| format!("#[order(tolerance={:e})]", claim.value));
    let attributes =
        tolerance.unwrap_or_default() + if claims.nodes_as_given { "#[nodes(as_given)]" } else { "" };
    let names = declaration.bindings.iter().map(|(name, value)| format!("let {name}={};", value.text));
    format!(
        "{attributes}struct M{{{}}}",
        names.chain(declaration.blocks.iter().map(block)).collect::<String>()
    )
}
