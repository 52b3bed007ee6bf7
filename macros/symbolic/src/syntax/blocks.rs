//! The blocks of each family.

use proc_macro2::{Delimiter, Ident, Span};
use syn::parse::ParseStream;

use super::expression::Reader;
use super::rows::{self, Dense, Row, block_name, check_lengths, more};
use super::tokens::{expect_end, expected, inside, next_span};
use crate::diagnostic::{Diagnostic, Result, count};

/// How a method is written. Each lists its blocks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// The tableau.
    Butcher,
    /// The explicit tableau and the implicit one.
    Imex,
    /// The tableau of alpha, and the rows of gamma.
    Rosenbrock,
    /// The tableau of RODAS's a and m, and the rows of its C, which have gamma for their one weight.
    Transformed,
    /// The tableaus of the position and of the velocity. The second may have no rows.
    Nystrom,
    /// The kicks and the drifts, each as a row of weights.
    Splitting,
    /// Rows of A and B.
    Williamson,
}

#[derive(Debug)]
pub struct Block {
    /// Empty for a tableau that stands in the struct itself.
    pub name: String,
    pub keyword: Span,
    /// The stages of the step, then those of dense output.
    pub stages: Vec<Row>,
    /// b, then the embedded rows. Each has one entry for each stage of the step.
    pub weights: Vec<Row>,
    pub dense: Option<Dense>,
}

const FAMILIES: &str = "the blocks are `explicit` with `implicit`, `position` with `velocity`, `kick` with `drift`, \
                        or `williamson`; `gamma`, `transformed` and `dense` follow a tableau";

pub fn parse(input: ParseStream, reader: &mut Reader) -> Result<(Form, Vec<Block>)> {
    if more(input, reader)? || block_name(input).is_none_or(|name| name == "dense") {
        return after_tableau(tableau(input, reader, None)?, input, reader);
    }
    let first = block(input, reader, None)?;
    let (form, other) = match first.name.as_str() {
        "explicit" => (Form::Imex, "implicit"),
        "implicit" => (Form::Imex, "explicit"),
        "position" => (Form::Nystrom, "velocity"),
        "kick" => (Form::Splitting, "drift"),
        "williamson" => return expect_last(input, &first).map(|()| (Form::Williamson, vec![first])),
        "drift" => {
            return Err(Diagnostic::new(first.keyword, "`kick` comes before `drift`")
                .help("each stage kicks and then drifts; to begin with a drift, make the first kick 0"));
        }
        name => {
            return Err(
                Diagnostic::new(first.keyword, format!("a method cannot begin with `{name}`")).help(FAMILIES)
            );
        }
    };
    if more(input, reader)? || block_name(input).is_none_or(|name| name != other) {
        return Err(expected(input, &format!("the block `{other} {{ }}` after `{}`", first.name)));
    }
    let second = block(input, reader, Some(first.weights[0].entries.len()))?;
    expect_last(input, &second)?;
    if first.weights.len() != second.weights.len() {
        let rows = count(second.weights.len(), "row", "rows");
        let message =
            format!("`{other}` has {rows} of weights, but `{}` has {}", first.name, first.weights.len());
        return Err(Diagnostic::new(second.keyword, message).help("an embedded solution needs a row in both"));
    }
    one_embedded_row(&first)?;
    Ok((form, if other == "explicit" { vec![second, first] } else { vec![first, second] }))
}

/// Reads what may follow a tableau: a Rosenbrock method's second matrix, and dense output.
fn after_tableau(mut first: Block, input: ParseStream, reader: &mut Reader) -> Result<(Form, Vec<Block>)> {
    let (s, mut second) = (first.stages.len(), None);
    while let Some(name) = block_name(input) {
        match name.as_str() {
            "dense" if first.dense.is_none() => {
                let keyword = input.parse::<Ident>()?.span();
                first.dense = Some(rows::dense(input, keyword, reader, &mut first.stages)?);
            }
            "gamma" | "transformed" if second.is_none() => second = Some(block(input, reader, Some(s))?),
            _ => return Err(expected(input, "the end of the method").help(FAMILIES)),
        }
        more(input, reader)?;
    }
    let last = second.as_ref().filter(|_| first.dense.is_none()).map_or("dense", |block| &block.name);
    expect_end(input, &format!("nothing after the `{last}` block"))?;
    let Some(second) = second else { return Ok((Form::Butcher, vec![first])) };
    if let Some(extra) = first.stages.get(s) {
        return Err(Diagnostic::new(extra.place, "a Rosenbrock method's dense output cannot add stages"));
    }
    one_embedded_row(&first)?;
    Ok((if second.name == "gamma" { Form::Rosenbrock } else { Form::Transformed }, vec![first, second]))
}

/// Reads stages and weights. `stages` is their number, if an earlier block has fixed it.
fn tableau(input: ParseStream, reader: &mut Reader, stages: Option<usize>) -> Result<Block> {
    let keyword = next_span(input);
    let rows = rows::stages(input, reader, stages.is_some())?;
    let weights = rows::weights(input, reader)?;
    check_lengths(&rows, &weights, stages.unwrap_or(rows.len()))?;
    Ok(Block { name: String::new(), keyword, stages: rows, weights, dense: None })
}

/// Reads `name { .. }`.
fn block(input: ParseStream, reader: &mut Reader, stages: Option<usize>) -> Result<Block> {
    let name: Ident = input.call(syn::ext::IdentExt::parse_any)?;
    let mut block =
        Block { name: name.to_string(), keyword: name.span(), stages: vec![], weights: vec![], dense: None };
    if name == "transformed" {
        let what = "gamma in parentheses, as in `transformed(1/4)`";
        block.weights.push(inside(input, Delimiter::Parenthesis, what, |input| {
            let gamma = reader.expression(input)?;
            expect_end(input, "`)`")?;
            Ok(Row { node: None, place: gamma.place, entries: vec![gamma] })
        })?);
    }
    inside(input, Delimiter::Brace, &format!("`{{` after `{name}`"), |input| {
        match block.name.as_str() {
            "explicit" | "implicit" | "position" | "velocity" => {
                Block { stages: block.stages, weights: block.weights, .. } = tableau(input, reader, stages)?;
            }
            "kick" | "drift" => block.weights = vec![list(input, reader, stages)?],
            "gamma" | "transformed" | "williamson" => block.stages = rows::plain_rows(input, reader)?,
            _ => {
                return Err(
                    Diagnostic::new(name.span(), format!("there is no block `{name}`")).help(FAMILIES)
                );
            }
        }
        expect_end(input, &format!("the end of `{name}`"))
    })?;
    check_rows(&block, stages).map(|()| block)
}

/// The one row of kicks or drifts.
fn list(input: ParseStream, reader: &mut Reader, stages: Option<usize>) -> Result<Row> {
    more(input, reader)?;
    let row = rows::row(input, reader, next_span(input))?;
    let length = row.entries.len();
    rows::check_stages(length, row.place)?;
    match stages {
        None if length == 0 => Err(expected(input, "a number")),
        Some(s) if s != length => {
            let (drifts, kicks) = (count(length, "drift", "drifts"), count(s, "kick", "kicks"));
            Err(Diagnostic::new(row.place, format!("this row has {drifts}, but the method has {kicks}"))
                .help("each kick is followed by a drift, which may be 0"))
        }
        _ => Ok(row),
    }
}

fn check_rows(block: &Block, stages: Option<usize>) -> Result<()> {
    let (name, rows) = (block.name.as_str(), &block.stages);
    match (name, stages) {
        ("williamson", _) => match rows.iter().find(|row| row.entries.len() != 2) {
            Some(row) => Err(Diagnostic::new(row.place, "a stage of `williamson` has two entries, A and B")),
            None if rows.is_empty() => Err(Diagnostic::new(block.keyword, "`williamson` has no stages")),
            None => Ok(()),
        },
        ("position", _) => match rows.iter().find(|row| row.node.is_none()) {
            Some(row) => Err(Diagnostic::new(row.place, "this stage needs its node")
                .help("the nodes of a Nystrom method are coefficients of their own, and not sums of rows")),
            None => Ok(()),
        },
        ("drift", _) | (_, None) => Ok(()),
        ("velocity", _) if rows.is_empty() => Ok(()),
        (_, Some(s)) if rows.len() == s => check_lengths(rows, &[], s),
        (_, Some(s)) => {
            let (rows, stages) = (count(rows.len(), "row", "rows"), count(s, "stage", "stages"));
            Err(Diagnostic::new(block.keyword, format!("`{name}` has {rows}, but the method has {stages}"))
                .help("every stage needs a row, the first one too"))
        }
    }
}

fn expect_last(input: ParseStream, block: &Block) -> Result<()> {
    expect_end(input, &format!("nothing after the `{}` block", block.name))
}

fn one_embedded_row(block: &Block) -> Result<()> {
    match block.weights.get(2) {
        Some(row) => Err(Diagnostic::new(row.place, "only a plain tableau may have two embedded solutions")),
        None => Ok(()),
    }
}
