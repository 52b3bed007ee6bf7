//! The grammar of a declaration.

mod attributes;
mod cursor;
mod expression;
pub mod file;
mod number;

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream};

pub use attributes::{Claim, Claims, Header};
use cursor::Cursor;
use expression::Reader;
pub use expression::{Expression, Operation};

use crate::diagnostic::{Diagnostic, Place, Result, count};
use crate::limits;

#[derive(Debug)]
pub struct Row {
    pub node: Option<Expression>,
    pub entries: Vec<Expression>,
    pub place: Place,
}

#[derive(Debug)]
pub struct Dense {
    pub keyword: Span,
    /// For each stage, the coefficients of theta, theta^2, ...
    pub rows: Vec<Row>,
}

/// A declaration whose rows have the right lengths.
#[derive(Debug)]
pub struct Declaration {
    pub header: Header,
    pub claims: Claims,
    pub bindings: Vec<(Ident, Expression)>,
    /// The stages of the step, then those of dense output.
    pub stages: Vec<Row>,
    /// b, then the embedded rows. Each has one entry for each stage of the step.
    pub weights: Vec<Row>,
    pub dense: Option<Dense>,
}

/// The declared type, if the tokens can be read that far.
#[must_use]
pub fn header(tokens: TokenStream) -> Option<Header> {
    attributes::header(&mut Cursor::new(tokens)).ok().map(|(header, _)| header)
}

pub fn parse(tokens: TokenStream) -> Result<Declaration> {
    let mut cursor = Cursor::new(tokens);
    let (header, own_attributes) = attributes::header(&mut cursor)?;
    let claims = attributes::claims(&own_attributes)?;
    let body = cursor.eat_group(Delimiter::Brace).ok_or_else(|| cursor.expected("`{` after the name"))?;
    cursor.expect_end("nothing more, since one `tableau!` declares one method")?;

    let (mut cursor, mut reader) = (Cursor::inside(&body), Reader::default());
    let mut stages = stages(&mut cursor, &mut reader)?;
    let weights = weights(&mut cursor, &mut reader)?;
    check_lengths(&stages, &weights)?;
    let mut dense = None;
    if cursor.eat_word("dense") {
        let keyword = cursor.previous_span();
        let block = cursor.eat_group(Delimiter::Brace).ok_or_else(|| cursor.expected("`{` after `dense`"))?;
        dense = Some(dense_block(keyword, &block, &mut reader, &mut stages)?);
        cursor.expect_end("nothing after the `dense` block")?;
    }
    Ok(Declaration { header, claims, bindings: reader.bindings, stages, weights, dense })
}

/// Reads any `let`s, and tells whether something follows them.
fn more(cursor: &mut Cursor, reader: &mut Reader) -> Result<bool> {
    while cursor.eat_word("let") {
        reader.binding(cursor)?;
    }
    Ok(!cursor.is_done())
}

/// Reads the rows of A and the rule under them.
fn stages(cursor: &mut Cursor, reader: &mut Reader) -> Result<Vec<Row>> {
    let mut stages = Vec::new();
    while more(cursor, reader)? && !cursor.at_rule() && !cursor.at_word("dense") {
        stage(cursor, reader, &mut stages)?;
    }
    if stages.is_empty() {
        return Err(cursor.expected("a stage, such as `0 | ;`"));
    }
    if !cursor.at_rule() {
        let last = stages.iter().rposition(|row| row.node.is_some()).map_or(stages.len() - 1, |i| i + 1);
        let place = stages.get(last).map_or(cursor.span().into(), |row| row.place);
        return Err(Diagnostic::new(place, "the line between A and the weights is missing")
            .help("put three or more dashes, `---`, above the row of weights"));
    }
    while cursor.eat('-') || cursor.eat('+') {}
    Ok(stages)
}

fn stage(cursor: &mut Cursor, reader: &mut Reader, stages: &mut Vec<Row>) -> Result<()> {
    let first = cursor.span();
    if stages.len() == limits::STAGES {
        return Err(Diagnostic::new(first, format!("a method may have at most {} stages", limits::STAGES)));
    }
    let node = if cursor.punct(0) == Some('|') { None } else { Some(reader.expression(cursor)?) };
    cursor.expect('|', "between the node and its row")?;
    stages.push(Row { node, ..row(cursor, reader, first)? });
    Ok(())
}

fn weights(cursor: &mut Cursor, reader: &mut Reader) -> Result<Vec<Row>> {
    let mut weights = Vec::new();
    while (more(cursor, reader)? && !cursor.at_word("dense")) || weights.is_empty() {
        if weights.len() == 3 {
            return Err(Diagnostic::new(cursor.span(), "there are more than three rows of weights")
                .help("the rows are b and at most two embedded solutions"));
        }
        cursor.expect('|', "and a row of weights")?;
        let first = cursor.span();
        weights.push(row(cursor, reader, first)?);
    }
    Ok(weights)
}

/// Reads entries up to a semicolon.
fn row(cursor: &mut Cursor, reader: &mut Reader, first: Span) -> Result<Row> {
    let at_end = |cursor: &Cursor| cursor.is_done() || cursor.punct(0) == Some(';');
    let mut entries = Vec::new();
    while !at_end(cursor) {
        let entry = reader.expression(cursor)?;
        check_spacing(&entry)?;
        entries.push(entry);
        if !at_end(cursor) && !cursor.eat(',') {
            return Err(missing_separator(cursor));
        }
    }
    let place = if entries.is_empty() { first.into() } else { cursor.since(first) };
    cursor.eat(';');
    Ok(Row { node: None, entries, place })
}

fn missing_separator(cursor: &Cursor) -> Diagnostic {
    let next_line = cursor.span().start().line > cursor.previous_span().end().line;
    if cursor.at_rule() || cursor.at_word("dense") || (next_line && cursor.row_has('|')) {
        Diagnostic::new(cursor.previous_span(), "a `;` is missing after this row")
    } else if cursor.punct(0).is_none() || number::starts(cursor) {
        cursor.expected("`,` or `;`").help("separate entries with commas, and write products with `*`")
    } else {
        cursor.expected("`,` or `;`")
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

fn check_lengths(stages: &[Row], weights: &[Row]) -> Result<()> {
    let s = stages.len();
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
fn dense_block(keyword: Span, block: &Group, reader: &mut Reader, stages: &mut Vec<Row>) -> Result<Dense> {
    let cursor = &mut Cursor::inside(block);
    let mut rows = Vec::new();
    while more(cursor, reader)? {
        if rows.is_empty() && cursor.row_has('|') {
            stage(cursor, reader, stages)?;
        } else {
            let first = cursor.span();
            rows.push(row(cursor, reader, first)?);
        }
    }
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
