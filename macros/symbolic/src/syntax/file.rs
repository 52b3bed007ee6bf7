//! Tableau files.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use syn::Token;
use syn::parse::ParseStream;

use super::slashes;
use super::tokens::{check_size, eat, expect, expect_end, inside, parse_with};
use crate::diagnostic::{Diagnostic, Result};
use crate::limits;

/// The tokens of a file's declaration.
pub fn tokens(text: &str) -> Result<TokenStream> {
    if text.len() > limits::FILE_BYTES {
        let message = format!("the file has {} bytes, and the limit is {}", text.len(), limits::FILE_BYTES);
        return Err(Diagnostic::new(Span::call_site(), message));
    }
    // One character stands for one, so columns stay right.
    let text = text.trim_start_matches('\u{feff}').replace('\u{2212}', "-");
    // Rust ends a comment, and counts a line, only at a line feed.
    let text = text.replace("\r\n", "\n").replace(['\r', '\u{85}', '\u{2028}', '\u{2029}'], "\n");
    let tokens = text.parse().map_err(|error: proc_macro2::LexError| unreadable(&text, error.span()))?;
    check_size(&tokens)?;
    parse_with(tokens, unwrapped)
}

fn unreadable(text: &str, span: Span) -> Diagnostic {
    if let Some((line, column)) = slashes::find(text) {
        // Only a token has a place, so one is put where the slashes are.
        let marker: TokenStream =
            format!("{}{}/", "\n".repeat(line), " ".repeat(column)).parse().unwrap_or_default();
        return slashes::error(marker.into_iter().next().map_or(span, |token| token.span()));
    }
    let start = span.start();
    let line = text.split('\n').nth(start.line.saturating_sub(1)).unwrap_or_default();
    let message = match line.chars().nth(start.column) {
        Some(bracket @ ('(' | '[' | '{')) => format!("this `{bracket}` is never closed"),
        Some(bracket @ (')' | ']' | '}')) => format!("this `{bracket}` has no opening bracket to match it"),
        Some(dash @ '\u{2010}'..='\u{2015}') => {
            format!("`{dash}` (U+{:04X}) is a dash, not a minus sign: write `-`", u32::from(dash))
        }
        Some('0'..='9') => "this number is incomplete".into(),
        Some('/') => "this comment cannot be read to its end".into(),
        Some(other) => format!("unexpected character {other:?} (U+{:04X})", u32::from(other)),
        None => "the text ends too early".into(),
    };
    Diagnostic::new(span, message)
}

/// Takes off `use` lines and `tableau! { }`, so that source code can be saved as it is.
fn unwrapped(input: ParseStream) -> Result<TokenStream> {
    while input.peek(Token![use]) {
        while !eat::<Token![;]>(input) && input.parse::<TokenTree>().is_ok() {}
    }
    if input.peek2(Token![::]) {
        input.parse::<TokenTree>()?;
        input.parse::<Token![::]>()?;
    }
    if input.cursor().ident().is_none_or(|(name, _)| name != "tableau") {
        return Ok(input.parse()?);
    }
    input.parse::<TokenTree>()?;
    expect::<Token![!]>(input, "`!` after `tableau`")?;
    let delimiter = if input.peek(syn::token::Paren) { Delimiter::Parenthesis } else { Delimiter::Brace };
    let body = inside(input, delimiter, "`{` after `tableau!`", |body| Ok(body.parse()?))?;
    eat::<Token![;]>(input);
    expect_end(input, "the end of the file after its one method")?;
    Ok(body)
}
