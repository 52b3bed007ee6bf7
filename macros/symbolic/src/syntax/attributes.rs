//! What stands before the braces: documentation, claims and the name.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};

use super::cursor::Cursor;
use super::number;
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::{Property, limits};

/// The type that a declaration introduces.
#[derive(Clone, Debug)]
pub struct Header {
    /// The bracketed part of each attribute that is not the macro's own.
    pub attributes: Vec<Group>,
    /// Empty, or `pub` and its restriction.
    pub visibility: TokenStream,
    /// The name.
    pub name: Ident,
}

#[derive(Clone, Copy, Debug)]
pub struct Claim<T> {
    pub value: T,
    pub place: Place,
}

/// The macro's own attributes.
#[derive(Debug, Default)]
pub struct Claims {
    /// The orders of b, of the embedded row and of the second embedded row.
    pub orders: [Option<Claim<usize>>; 3],
    pub dense_order: Option<Claim<usize>>,
    pub tolerance: Option<Claim<f64>>,
    pub required: Vec<Claim<&'static Property>>,
    pub nodes_as_given: bool,
    pub hairer_wanner: Option<Span>,
}

/// Reads up to the name, and sets the macro's own attributes aside.
pub fn header(cursor: &mut Cursor) -> Result<(Header, Vec<Group>)> {
    let (mut own, mut attributes) = (Vec::new(), Vec::new());
    while cursor.eat('#') {
        let group = cursor.eat_group(Delimiter::Bracket).ok_or_else(|| cursor.expected("`[` after `#`"))?;
        check_length(&group)?;
        let inner = contents(&group);
        let is_own = ["order", "require", "nodes", "estimate"].iter().any(|name| inner.at_word(name));
        if is_own { &mut own } else { &mut attributes }.push(group);
    }
    cursor.open_fragment();
    let mut visibility = TokenStream::new();
    if cursor.at_word("pub") {
        visibility.extend(cursor.advance());
        let restriction = cursor.eat_group(Delimiter::Parenthesis);
        restriction.iter().try_for_each(check_length)?;
        visibility.extend(restriction.map(TokenTree::Group));
    }
    if !cursor.eat_word("struct") {
        return Err(cursor.expected("`struct`").help("a declaration reads `struct Name { rows }`"));
    }
    cursor.open_fragment();
    let name = cursor.eat_ident().ok_or_else(|| cursor.expected("the method's name"))?;
    Ok((Header { attributes, visibility, name }, own))
}

/// Tokens that are passed on go to recursive parsers, so their number is bounded.
fn check_length(group: &Group) -> Result<()> {
    let (mut pending, mut length) = (vec![group.stream()], 0);
    while let Some(tokens) = pending.pop() {
        for token in tokens {
            length += 1;
            if length > limits::ATTRIBUTE_TOKENS {
                let message = format!("these brackets hold more than {} tokens", limits::ATTRIBUTE_TOKENS);
                return Err(Diagnostic::new(group.span_open(), message));
            }
            if let TokenTree::Group(inner) = token {
                pending.push(inner.stream());
            }
        }
    }
    Ok(())
}

fn contents(attribute: &Group) -> Cursor {
    let mut cursor = Cursor::inside(attribute);
    cursor.open_fragment();
    cursor
}

impl Header {
    /// The attributes with this name, such as `cfg`.
    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Group> {
        self.attributes.iter().filter(move |attribute| contents(attribute).at_word(name))
    }

    /// The first paragraph of the documentation.
    pub(crate) fn summary(&self) -> String {
        let texts = self.named("doc").filter_map(|attribute| {
            let TokenTree::Literal(literal) = contents(attribute).peek(2)?.clone() else { return None };
            Some(litrs::StringLit::parse(literal.to_string()).ok()?.value().to_string())
        });
        let text = texts.collect::<Vec<_>>().join("\n");
        let lines = text.trim().lines().map(str::trim).take_while(|line| !line.is_empty());
        lines.collect::<Vec<_>>().join(" ")
    }
}

pub fn claims(attributes: &[Group]) -> Result<Claims> {
    let mut claims = Claims::default();
    for attribute in attributes {
        let mut outer = contents(attribute);
        let name = outer.eat_ident().expect("the name was seen").to_string();
        let arguments = outer.eat_group(Delimiter::Parenthesis);
        let mut cursor =
            Cursor::inside(&arguments.ok_or_else(|| outer.expected(&format!("`(` after `{name}`")))?);
        outer.expect_end("`]`")?;
        loop {
            match name.as_str() {
                "order" => order_argument(&mut cursor, &mut claims)?,
                "require" => claims.required.push(property(&mut cursor)?),
                "nodes" => claims.nodes_as_given = keyword(&mut cursor, "as_given").map(|_| true)?,
                _ => claims.hairer_wanner = Some(keyword(&mut cursor, "hairer_wanner")?),
            }
            if !cursor.is_done() {
                cursor.expect(',', "between arguments")?;
            }
            if cursor.is_done() {
                break;
            }
        }
    }
    Ok(claims)
}

fn keyword(cursor: &mut Cursor, word: &str) -> Result<Span> {
    if cursor.eat_word(word) {
        Ok(cursor.previous_span())
    } else {
        Err(cursor.expected(&format!("`{word}`")))
    }
}

fn property(cursor: &mut Cursor) -> Result<Claim<&'static Property>> {
    let Some(value) = Property::ALL.iter().find(|property| cursor.eat_word(property.keyword)) else {
        let keywords: Vec<_> = Property::ALL.iter().map(|property| property.keyword).collect();
        return Err(cursor
            .expected("a property")
            .help(format!("the properties are {}", keywords.join(", "))));
    };
    Ok(Claim { value, place: cursor.previous_span().into() })
}

fn order_argument(cursor: &mut Cursor, claims: &mut Claims) -> Result<()> {
    let Some(key) = cursor.eat_ident() else {
        return set(&mut claims.orders[0], cursor, "an order, such as 4");
    };
    let slot = match key.to_string().as_str() {
        "embedded" => Some(&mut claims.orders[1]),
        "second_embedded" => Some(&mut claims.orders[2]),
        "dense" => Some(&mut claims.dense_order),
        "tolerance" => None,
        _ => {
            return Err(Diagnostic::new(key.span(), format!("`#[order]` has no argument `{key}`"))
                .help("its arguments are the order, embedded, second_embedded, dense and tolerance"));
        }
    };
    cursor.expect('=', &format!("after `{key}`"))?;
    match slot {
        Some(slot) => set(slot, cursor, "an order, such as 4"),
        None => set(&mut claims.tolerance, cursor, "a tolerance, such as 1e-12"),
    }
}

fn set<T: std::str::FromStr>(slot: &mut Option<Claim<T>>, cursor: &mut Cursor, what: &str) -> Result<()> {
    cursor.open_fragment();
    let (first, mismatch) = (cursor.span(), cursor.expected(what));
    if !number::starts(cursor) {
        return Err(mismatch);
    }
    let value = number::parse(cursor)?.text.replace('_', "").parse().map_err(|_| mismatch)?;
    let place = cursor.since(first);
    match slot.replace(Claim { value, place }) {
        Some(_) => Err(Diagnostic::new(place, "this is stated twice")),
        None => Ok(()),
    }
}
