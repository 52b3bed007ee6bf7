//! What a subcommand prints.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kutta::Complex;
use serde_json::{Value, json};

/// One result, for people and for scripts.
pub struct Output {
    pub text: String,
    pub json: Value,
}

/// Rows of cells, with the columns aligned.
pub fn table(rows: &[Vec<String>]) -> String {
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        // The last cell needs no padding, and may be longer than a format can pad.
        let padded = row.iter().zip(&widths).take(row.len().saturating_sub(1));
        let cells = padded.map(|(cell, &width)| format!("{cell:width$}  ")).chain(row.last().cloned());
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn heading(titles: &[&str]) -> Vec<String> {
    titles.iter().map(ToString::to_string).collect()
}

/// `value` to six significant digits, without trailing zeros.
pub fn short(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e6).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

pub fn short_complex(value: Complex<f64>) -> String {
    match (value.re == 0.0, value.im == 0.0) {
        (_, true) => short(value.re),
        (true, _) => format!("{}i", short(value.im)),
        _ => {
            format!("{}{}{}i", short(value.re), if value.im < 0.0 { '-' } else { '+' }, short(value.im.abs()))
        }
    }
}

/// JSON has no infinity. Python's and Julia's conversions to a float read this spelling.
pub fn json_number(value: f64) -> Value {
    if value == f64::INFINITY { json!("inf") } else { json!(value) }
}

pub fn json_complex(value: Complex<f64>) -> Value {
    json!([value.re, value.im])
}

/// A bar on standard error if that is a terminal, or a spinner if the `length` is unknown. It clears itself.
pub fn progress(message: &'static str, length: Option<usize>) -> ProgressBar {
    let (bar, template) = match length {
        Some(length) => (ProgressBar::new(length as u64), "{msg} {bar:30} {pos}/{len} {elapsed}"),
        None => (ProgressBar::new_spinner(), "{msg} {spinner} {elapsed}"),
    };
    let style = ProgressStyle::with_template(template).expect("both templates are valid");
    let bar = bar.with_style(style).with_message(message).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}
