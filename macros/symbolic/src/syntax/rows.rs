//! Rows of entries, and the tableau that they make.

use proc_macro2::{Delimiter, Span, TokenTree};
use syn::parse::ParseStream;
use syn::{Token, token};

use super::expression::{Expression, Reader};
use super::number;
use super::tokens::{eat, expect, expected, inside, next_span, previous_span, since};
use crate::diagnostic::{Diagnostic, Place, Result, count};
use crate::limits;

#[derive(Debug)]
pub struct Row {
    pub node: Option<Expression>,
    pub entries: Vec<Expression>,
    pub place: Place,
}

impl Row {
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.node.iter().chain(&self.entries)
    }
}

#[derive(Debug)]
pub struct Dense {
    pub keyword: Span,
    /// For each stage, the coefficients of theta, theta^2, ...
    pub rows: Vec<Row>,
}

/// Whether the line of dashes between A and the weights starts here.
pub fn at_rule(input: ParseStream) -> bool {
    input.peek(Token![-]) && input.peek2(Token![-]) && (input.peek3(Token![-]) || input.peek3(Token![+]))
}

/// The name of the block that starts here. Without its braces it could be the name of a number.
pub fn block_name(input: ParseStream) -> Option<String> {
    let name = input.cursor().ident()?.0.to_string();
    let has_braces = input.peek2(token::Brace) || (input.peek2(token::Paren) && input.peek3(token::Brace));
    (has_braces || name == "dense").then_some(name)
}

/// Whether a bar comes before the next semicolon.
pub fn has_bar(input: ParseStream) -> bool {
    let mut cursor = input.cursor();
    while let Some((token, rest)) = cursor.token_tree() {
        match token {
            TokenTree::Punct(punct) if matches!(punct.as_char(), '|' | ';') => return punct.as_char() == '|',
            _ => cursor = rest,
        }
    }
    false
}

/// Reads any `let`s, and tells whether a row follows them.
pub fn more(input: ParseStream, reader: &mut Reader) -> Result<bool> {
    while eat::<Token![let]>(input) {
        reader.binding(input)?;
    }
    Ok(!input.is_empty() && block_name(input).is_none())
}

/// Reads the rows of A and the rule under them.
pub fn stages(input: ParseStream, reader: &mut Reader, may_be_empty: bool) -> Result<Vec<Row>> {
    let mut stages = Vec::new();
    while more(input, reader)? && !at_rule(input) {
        stage(input, reader, &mut stages)?;
    }
    if stages.is_empty() && !(may_be_empty && at_rule(input)) {
        return Err(expected(input, "a stage, such as `0 | ;`"));
    }
    if !at_rule(input) {
        let last = stages.iter().rposition(|row| row.node.is_some()).map_or(stages.len() - 1, |i| i + 1);
        let place = stages.get(last).map_or(next_span(input).into(), |row| row.place);
        return Err(Diagnostic::new(place, "the line between A and the weights is missing")
            .help("put three or more dashes, `---`, above the row of weights"));
    }
    while eat::<Token![-]>(input) || eat::<Token![+]>(input) {}
    Ok(stages)
}

fn stage(input: ParseStream, reader: &mut Reader, stages: &mut Vec<Row>) -> Result<()> {
    let first = next_span(input);
    check_stages(stages.len() + 1, first.into())?;
    let node = if input.peek(Token![|]) { None } else { Some(reader.expression(input)?) };
    expect::<Token![|]>(input, "`|` between the node and its row")?;
    stages.push(Row { node, ..row(input, reader, first)? });
    Ok(())
}

pub fn check_stages(stages: usize, place: Place) -> Result<()> {
    if stages > limits::STAGES {
        return Err(Diagnostic::new(place, format!("a method may have at most {} stages", limits::STAGES)));
    }
    Ok(())
}

/// Reads rows that need a bar only if they have a node.
pub fn plain_rows(input: ParseStream, reader: &mut Reader) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    while more(input, reader)? {
        if has_bar(input) {
            stage(input, reader, &mut rows)?;
        } else {
            check_stages(rows.len() + 1, next_span(input).into())?;
            rows.push(row(input, reader, next_span(input))?);
        }
    }
    Ok(rows)
}

pub fn weights(input: ParseStream, reader: &mut Reader) -> Result<Vec<Row>> {
    let mut weights = Vec::new();
    while more(input, reader)? || weights.is_empty() {
        if weights.len() == 3 {
            return Err(Diagnostic::new(next_span(input), "there are more than three rows of weights")
                .help("the rows are b and at most two embedded solutions"));
        }
        expect::<Token![|]>(input, "`|` and a row of weights")?;
        weights.push(row(input, reader, next_span(input))?);
    }
    Ok(weights)
}

/// Reads entries up to a semicolon.
pub fn row(input: ParseStream, reader: &mut Reader, first: Span) -> Result<Row> {
    let at_end = || input.is_empty() || input.peek(Token![;]);
    let mut entries = Vec::new();
    while !at_end() {
        let entry = reader.expression(input)?;
        check_spacing(&entry)?;
        entries.push(entry);
        if !at_end() && !eat::<Token![,]>(input) {
            return Err(missing_separator(input));
        }
    }
    let place = if entries.is_empty() { first.into() } else { since(input, first) };
    eat::<Token![;]>(input);
    Ok(Row { node: None, entries, place })
}

fn missing_separator(input: ParseStream) -> Diagnostic {
    let next_line = next_span(input).start().line > previous_span(input).end().line;
    if at_rule(input) || block_name(input).is_some() || (next_line && has_bar(input)) {
        Diagnostic::new(previous_span(input), "a `;` is missing after this row")
    } else if input.cursor().punct().is_none() || number::starts(input) {
        expected(input, "`,` or `;`").help("separate entries with commas, and write products with `*`")
    } else {
        expected(input, "`,` or `;`")
    }
}

/// Refuses `1/2 -1/4`. As one entry it has the row sum of the two that were meant, so no node would tell.
fn check_spacing(entry: &Expression) -> Result<()> {
    match entry.joints.iter().find(|joint| joint.looks_like_a_sign) {
        Some(joint) => Err(Diagnostic::new(joint.span, "a comma seems to be missing before this sign")
            .help("add the comma, or for a sum or difference put a space on both sides")),
        None => Ok(()),
    }
}

/// Checks rows against the number of stages `s`.
pub fn check_lengths(stages: &[Row], weights: &[Row], s: usize) -> Result<()> {
    let the_method = format!("the method has {}", count(s, "stage", "stages"));
    if let Some((i, row)) = stages.iter().enumerate().find(|(_, row)| row.entries.len() > s) {
        let message = format!("stage {} has {} entries, but {the_method}", i + 1, row.entries.len());
        return Err(Diagnostic::new(row.entries[s].place, message));
    }
    if let Some(row) = weights.iter().find(|row| row.entries.len() != s) {
        let message =
            format!("this row has {}, but {the_method}", count(row.entries.len(), "weight", "weights"));
        return Err(match row.entries.get(s) {
            Some(extra) => Diagnostic::new(extra.place, message)
                .help("every stage needs a row of A, the first one too: `0 | ;`"),
            None => Diagnostic::new(row.place, message)
                .help("write every weight, zeros too, and look for a missing comma before a minus sign"),
        });
    }
    Ok(())
}

/// Reads extra stages, which have a bar, and then the polynomials, which have none.
pub fn dense(input: ParseStream, keyword: Span, reader: &mut Reader, stages: &mut Vec<Row>) -> Result<Dense> {
    let mut rows = Vec::new();
    inside(input, Delimiter::Brace, "`{` after `dense`", |input| {
        while more(input, reader)? || !input.is_empty() {
            if rows.is_empty() && has_bar(input) {
                stage(input, reader, stages)?;
            } else {
                rows.push(row(input, reader, next_span(input))?);
            }
        }
        Ok(())
    })?;
    if rows.len() != stages.len() {
        let (found, needed) = (count(rows.len(), "row", "rows"), count(stages.len(), "stage", "stages"));
        return Err(Diagnostic::new(
            keyword,
            format!("dense output has {found}, but the method has {needed}"),
        )
        .help("give each stage a row with its coefficients of theta, theta^2, ..."));
    }
    if let Some(extra) = rows.iter().find_map(|row| row.entries.get(limits::DENSE_DEGREE)) {
        let message = format!("dense output may have a degree of at most {}", limits::DENSE_DEGREE);
        return Err(Diagnostic::new(extra.place, message));
    }
    Ok(Dense { keyword, rows })
}
