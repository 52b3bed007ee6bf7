//! Tableau files.

use proc_macro2::{Delimiter, Span, TokenStream};

use super::cursor::Cursor;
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
    unwrapped(tokens)
}

fn unreadable(text: &str, span: Span) -> Diagnostic {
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
fn unwrapped(tokens: TokenStream) -> Result<TokenStream> {
    let mut cursor = Cursor::new(tokens);
    while cursor.at_word("use") {
        while !cursor.eat(';') && cursor.advance().is_some() {}
    }
    if cursor.punct(1) == Some(':') && cursor.punct(2) == Some(':') {
        (0..3).for_each(|_| drop(cursor.advance()));
    }
    if !cursor.eat_word("tableau") {
        return Ok(cursor.rest());
    }
    cursor.expect('!', "after `tableau`")?;
    let body = cursor.eat_group(Delimiter::Brace).or_else(|| cursor.eat_group(Delimiter::Parenthesis));
    let body = body.ok_or_else(|| cursor.expected("`{` after `tableau!`"))?;
    cursor.eat(';');
    cursor.expect_end("the end of the file after its one method")?;
    Ok(body.stream())
}
