//! What stands before the braces: documentation, claims and the name.

use proc_macro2::{Ident, Span};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Attribute, Expr, ExprLit, Lit, Meta, Token, Visibility};

use super::tokens::{eat, expect, expected, next_span, parse_with, since};
use super::{Form, number};
use crate::Property;
use crate::diagnostic::{Diagnostic, Place, Result};

/// The type that a declaration introduces.
#[derive(Clone)]
pub struct Header {
    /// Those that are not the macro's own.
    pub attributes: Vec<Attribute>,
    /// Its visibility.
    pub visibility: Visibility,
    /// The name.
    pub name: Ident,
}

impl std::fmt::Debug for Header {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Header").field("name", &self.name).finish_non_exhaustive()
    }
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
    /// The order with an inexact Jacobian, or with any kinetic energy.
    pub general_order: Option<Claim<usize>>,
    pub tolerance: Option<Claim<f64>>,
    pub required: Vec<Claim<&'static Property>>,
    pub nodes_as_given: bool,
    pub hairer_wanner: Option<Span>,
}

/// Reads up to the name, and sets the macro's own attributes aside.
pub fn header(input: ParseStream) -> Result<(Header, Vec<Attribute>)> {
    let is_own = |attribute: &Attribute| {
        ["order", "require", "nodes", "estimate"].iter().any(|name| attribute.path().is_ident(name))
    };
    let (own, attributes) = input.call(Attribute::parse_outer)?.into_iter().partition(is_own);
    let visibility = input.parse()?;
    expect::<Token![struct]>(input, "`struct`")
        .map_err(|error| error.help("a declaration reads `struct Name { rows }`"))?;
    let name = input.call(Ident::parse_any).map_err(|_| expected(input, "the method's name"))?;
    Ok((Header { attributes, visibility, name }, own))
}

impl Header {
    /// The attributes with this name, such as `cfg`.
    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Attribute> {
        self.attributes.iter().filter(move |attribute| attribute.path().is_ident(name))
    }

    /// The first paragraph of the documentation.
    pub(crate) fn summary(&self) -> String {
        let texts = self.named("doc").filter_map(|doc| match &doc.meta.require_name_value().ok()?.value {
            Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
            _ => None,
        });
        let text = texts.collect::<Vec<_>>().join("\n");
        let lines = text.trim().lines().map(str::trim).take_while(|line| !line.is_empty());
        lines.collect::<Vec<_>>().join(" ")
    }
}

pub fn claims(attributes: &[Attribute], form: Form) -> Result<Claims> {
    let mut claims = Claims::default();
    for attribute in attributes {
        let name = attribute.path().require_ident()?;
        let arguments = match &attribute.meta {
            Meta::List(list) if !list.tokens.is_empty() => list.tokens.clone(),
            _ => {
                return Err(Diagnostic::new(
                    name.span(),
                    format!("expected `(` and arguments after `{name}`"),
                ));
            }
        };
        if form != Form::Butcher && (name == "nodes" || name == "estimate") {
            return Err(Diagnostic::new(name.span(), format!("`#[{name}]` applies only to a plain tableau")));
        }
        parse_with(arguments, |input| {
            while !input.is_empty() {
                match name.to_string().as_str() {
                    "order" => order_argument(input, &mut claims, form)?,
                    "require" => claims.required.push(property(input)?),
                    "nodes" => claims.nodes_as_given = keyword(input, "as_given").map(|_| true)?,
                    _ => claims.hairer_wanner = Some(keyword(input, "hairer_wanner")?),
                }
                if !eat::<Token![,]>(input) && !input.is_empty() {
                    return Err(expected(input, "`,` between arguments"));
                }
            }
            Ok(())
        })?;
    }
    Ok(claims)
}

fn keyword(input: ParseStream, word: &str) -> Result<Span> {
    match input.cursor().ident() {
        Some((name, _)) if name == word => Ok(input.parse::<Ident>()?.span()),
        _ => Err(expected(input, &format!("`{word}`"))),
    }
}

fn property(input: ParseStream) -> Result<Claim<&'static Property>> {
    let claim =
        |value: &'static Property| Some(Claim { value, place: keyword(input, value.keyword).ok()?.into() });
    Property::ALL.iter().find_map(claim).ok_or_else(|| {
        let keywords: Vec<_> = Property::ALL.iter().map(|property| property.keyword).collect();
        expected(input, "a property").help(format!("the properties are {}", keywords.join(", ")))
    })
}

fn order_argument(input: ParseStream, claims: &mut Claims, form: Form) -> Result<()> {
    let Ok(key) = input.call(Ident::parse_any) else {
        return set(&mut claims.orders[0], input, "an order, such as 4");
    };
    let general = match form {
        Form::Rosenbrock | Form::Transformed => Some("inexact_jacobian"),
        Form::Splitting => Some("any_kinetic_energy"),
        _ => None,
    };
    let slot = match key.to_string().as_str() {
        "embedded" => Some(&mut claims.orders[1]),
        "second_embedded" => Some(&mut claims.orders[2]),
        "dense" => Some(&mut claims.dense_order),
        "tolerance" => None,
        key if Some(key) == general => Some(&mut claims.general_order),
        _ => {
            let third = general.unwrap_or("second_embedded");
            return Err(Diagnostic::new(key.span(), format!("`#[order]` has no argument `{key}`"))
                .help(format!("its arguments are the order, embedded, {third}, dense and tolerance")));
        }
    };
    if !eat::<Token![=]>(input) {
        return Err(Diagnostic::new(key.span(), format!("expected `=` after `{key}`")));
    }
    match slot {
        Some(slot) => set(slot, input, "an order, such as 4"),
        None => set(&mut claims.tolerance, input, "a tolerance, such as 1e-12"),
    }
}

fn set<T: std::str::FromStr>(slot: &mut Option<Claim<T>>, input: ParseStream, what: &str) -> Result<()> {
    let (first, mismatch) = (next_span(input), expected(input, what));
    if !number::starts(input) {
        return Err(mismatch);
    }
    let value = number::parse(input)?.text.replace('_', "").parse().map_err(|_| mismatch)?;
    let place = since(input, first);
    match slot.replace(Claim { value, place }) {
        Some(_) => Err(Diagnostic::new(place, "this is stated twice")),
        None => Ok(()),
    }
}
