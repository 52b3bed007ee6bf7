//! Numbers, read from their digits so that nothing is rounded.

use num_bigint::BigInt;
use proc_macro2::{Literal, TokenTree};
use syn::Token;
use syn::parse::ParseStream;

use super::tokens::{eat, next_span, since};
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::limits;

/// `digits * 10^exponent`.
#[derive(Clone, Debug)]
pub struct Number {
    pub digits: BigInt,
    pub exponent: i32,
    /// How many decimal digits of precision it takes to hold this number beside 1.
    pub length: usize,
    pub text: String,
}

pub fn starts(input: ParseStream) -> bool {
    let cursor = input.cursor();
    let after_point = cursor.punct().filter(|(punct, _)| punct.as_char() == '.');
    after_point.map_or(cursor, |(_, rest)| rest).literal().is_some()
}

pub fn parse(input: ParseStream) -> Result<Number> {
    let first = next_span(input);
    let text = spelling(input)?;
    read(text, since(input, first))
}

/// Joins what Rust's lexer splits: `.5`, `1.e-3` and `1.5d-3`.
fn spelling(input: ParseStream) -> Result<String> {
    let take = || input.parse::<TokenTree>().map(|token| token.to_string());
    let mut text = if eat::<Token![.]>(input) { ".".to_string() } else { String::new() };
    text += &input.parse::<Literal>()?.to_string();
    if input.peek(Token![.]) && input.peek2(syn::Ident) {
        text += &(take()? + &take()?);
    }
    if text.ends_with(['e', 'E', 'd', 'D'])
        && (input.peek(Token![+]) || input.peek(Token![-]))
        && input.peek2(syn::Lit)
    {
        text += &(take()? + &take()?);
    }
    Ok(text)
}

fn read(text: String, place: Place) -> Result<Number> {
    let plain = text.replace('_', "");
    let (mantissa, exponent) = plain.split_once(['e', 'E', 'd', 'D']).unwrap_or((&plain, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(&digits) || !is_digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent)) {
        return Err(Diagnostic::new(place, format!("`{text:.40}` is not a decimal number"))
            .help("write numbers as in `3`, `0.25` or `1.5e-3`, with no suffix, and products with `*`"));
    }
    if plain.contains(['d', 'D']) {
        return Err(Diagnostic::new(place, "this number has a Fortran exponent")
            .help(format!("write `e` for `d`: `{}`", text.replace(['d', 'D'], "e"))));
    }
    if digits.len() > limits::DIGITS {
        let message = format!("this number has {} digits, and the limit is {}", digits.len(), limits::DIGITS);
        return Err(Diagnostic::new(place, message));
    }
    let Some(exponent) = exponent.parse::<i32>().ok().filter(|e| e.unsigned_abs() <= limits::EXPONENT) else {
        let message = format!("the exponent of this number is outside -{0}..={0}", limits::EXPONENT);
        return Err(Diagnostic::new(place, message));
    };
    Ok(Number {
        length: digits.len() + exponent.unsigned_abs() as usize,
        digits: digits.parse().expect("only digits are left"),
        exponent: exponent - fraction.len() as i32,
        text,
    })
}
