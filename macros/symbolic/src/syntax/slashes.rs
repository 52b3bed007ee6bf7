//! Fractions as Julia writes them, `1//2`, which Rust takes for the start of a comment.

use crate::diagnostic::{Diagnostic, Place};

/// The line and column, from 0, of the first comment that looks like the rest of a fraction.
pub fn find(text: &str) -> Option<(usize, usize)> {
    text.lines().enumerate().find_map(|(number, line)| {
        let (before, after) = line.split_once("//")?;
        let denominator = after.trim_start().trim_start_matches(['(', '-']).trim_start_matches("big(");
        let rest = denominator.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_');
        let is_fraction = before.trim_end().ends_with(|c: char| c.is_ascii_digit() || c == ')')
            && rest.len() < denominator.len()
            && rest.trim_start().chars().next().is_none_or(|c| ",;|)}+-*/^".contains(c));
        is_fraction.then(|| (number, before.chars().count()))
    })
}

pub fn error(place: impl Into<Place>) -> Diagnostic {
    Diagnostic::new(place, "`//` starts a comment, which hides the rest of this line")
        .help("write a fraction with one slash: `1/2`, not `1//2`")
}

/// Blames such a fraction for a failure, if the source of the tokens has one.
pub fn explain(tokens: proc_macro2::TokenStream, failure: Diagnostic) -> Diagnostic {
    let located = || {
        let body = tokens.into_iter().last()?;
        let line = body.span().start().line + find(&body.span().source_text()?)?.0;
        let mut last = body;
        // The last token of that line, however deep.
        while let proc_macro2::TokenTree::Group(group) = &last {
            last = group.stream().into_iter().take_while(|token| token.span().start().line <= line).last()?;
        }
        Some(last.span())
    };
    located().map_or(failure, error)
}
