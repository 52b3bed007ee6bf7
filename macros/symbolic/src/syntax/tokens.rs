//! What the grammar needs beyond syn: limits, messages that quote what was found, and runs of tokens.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use syn::parse::{Parse, ParseBuffer, ParseStream, Parser};

use crate::diagnostic::{Diagnostic, Place, Result};
use crate::limits;

/// Runs a parser whose errors, unlike syn's, have help and two ends. It need not read to the end.
pub fn parse_with<T>(tokens: TokenStream, parser: impl FnOnce(ParseStream) -> Result<T>) -> Result<T> {
    let mut outcome = None;
    let run = |input: ParseStream| {
        outcome = Some(parser(input));
        Ok(())
    };
    // All that syn could add is that tokens are left over.
    let _ = run.parse2(tokens);
    outcome.expect("the parser has run")
}

/// syn recurses into groups and through an attribute's operators, so both are bounded before it sees them.
pub fn check_size(tokens: &TokenStream) -> Result<()> {
    /// Room for the wrapper, the struct and its blocks.
    const BRACES: usize = 4;
    // With each stream, the parentheses and all the groups around it, and the attribute that it is in.
    let mut pending = vec![(tokens.clone(), 0, 0, None)];
    let mut attributes: Vec<(Span, usize)> = Vec::new();
    while let Some((tokens, parentheses, depth, attribute)) = pending.pop() {
        for token in tokens {
            if let Some((open, length)) = attribute.map(|index: usize| &mut attributes[index]) {
                *length += 1;
                if *length > limits::ATTRIBUTE_TOKENS {
                    let most = limits::ATTRIBUTE_TOKENS;
                    return Err(Diagnostic::new(
                        *open,
                        format!("these brackets hold more than {most} tokens"),
                    ));
                }
            }
            let TokenTree::Group(group) = token else { continue };
            let parentheses = parentheses + usize::from(group.delimiter() == Delimiter::Parenthesis);
            if parentheses > limits::NESTING || depth > limits::NESTING + BRACES {
                let message = format!("parentheses are nested more than {} deep", limits::NESTING);
                return Err(Diagnostic::new(group.span_open(), message));
            }
            let opened = (attribute.is_none() && group.delimiter() == Delimiter::Bracket).then(|| {
                attributes.push((group.span_open(), 0));
                attributes.len() - 1
            });
            pending.push((group.stream(), parentheses, depth + 1, attribute.or(opened)));
        }
    }
    Ok(())
}

/// Takes a `T` if one is next.
pub fn eat<T: Parse + syn::token::Token>(input: ParseStream) -> bool {
    matches!(input.parse::<Option<T>>(), Ok(Some(_)))
}

pub fn expect<T: Parse + syn::token::Token>(input: ParseStream, what: &str) -> Result<()> {
    if eat::<T>(input) { Ok(()) } else { Err(expected(input, what)) }
}

pub fn expect_end(input: ParseStream, what: &str) -> Result<()> {
    if input.is_empty() { Ok(()) } else { Err(expected(input, what)) }
}

/// Reads what is inside the next group, which must have this delimiter.
pub fn inside<T>(
    input: ParseStream,
    delimiter: Delimiter,
    what: &str,
    parser: impl FnOnce(ParseStream) -> Result<T>,
) -> Result<T> {
    if input.cursor().group(delimiter).is_none() {
        return Err(expected(input, what));
    }
    parser(&open(input, delimiter)?)
}

fn open<'a>(input: &ParseBuffer<'a>, delimiter: Delimiter) -> syn::Result<ParseBuffer<'a>> {
    let content;
    if delimiter == Delimiter::Brace {
        syn::braced!(content in input);
    } else {
        syn::parenthesized!(content in input);
    }
    Ok(content)
}

/// The span of the next token, or of the closing bracket if there is none.
pub fn next_span(input: ParseStream) -> Span {
    input.cursor().span()
}

pub fn previous_span(input: ParseStream) -> Span {
    input.cursor().prev_span()
}

/// From `first` to the token last taken.
pub fn since(input: ParseStream, first: Span) -> Place {
    Place { first, last: previous_span(input) }
}

pub fn expected(input: ParseStream, what: &str) -> Diagnostic {
    let found = match input.cursor().token_tree() {
        None => return Diagnostic::new(next_span(input), format!("expected {what}")),
        Some((TokenTree::Group(group), _)) => match group.delimiter() {
            Delimiter::Brace => "{".into(),
            Delimiter::Bracket => "[".into(),
            Delimiter::Parenthesis | Delimiter::None => "(".into(),
        },
        Some((token, _)) => token.to_string(),
    };
    let error = Diagnostic::new(next_span(input), format!("expected {what}, found `{found:.40}`"));
    match found.as_str() {
        "^" => error.help("put parentheses in a power of a power"),
        "*" => error.help("write a power as `x^2`"),
        "#" => error.help("attributes and `///` comments go before `struct`; elsewhere use `//`"),
        _ => error,
    }
}
