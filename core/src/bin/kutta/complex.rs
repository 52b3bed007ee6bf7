//! Reads lists of complex numbers as Python, numpy, torch, JAX, Julia and MATLAB print them.

use std::sync::LazyLock;

use kutta::Complex;
use regex_lite::Regex;

use crate::Result;
use crate::input::plain;

const DECIMAL: &str = r"(?:\d+\.?\d*|\.\d+)(?:[eEf][-+]?\d+)?";

fn pattern(source: &str) -> Regex {
    let source = source.replace("DECIMAL", DECIMAL).replace("UNIT", r"\*?(?:im|[ijJI])\b");
    Regex::new(&source).expect("the patterns are valid")
}

/// What these languages print round the numbers.
static WRAPPING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) \b(?: (?:np\.|numpy\.)?(?:complex|float)(?:64|128|32) | [aA]rray | tensor | (?:Complex)?F(?:loat)?\d+ ) [(\[]
        | \b(?:dtype|device|grad_fn|weak_type|requires_grad)=[^,)]* | \d+-element[^\n]*: | Columns?\ \d+(?:\ through\ \d+)?
        | \d+×\d+(?:\ complex)? | ^\s*\w+\s*= | [()\[\]]",
    )
});

/// MATLAB prints a common factor above the entries.
static FACTOR: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\s,]*(1\.0e[-+]\d+) \*\s"));

/// A real part with its imaginary part, if that follows on the same line, or an imaginary part alone.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:([-+]?(?:DECIMAL)?)UNIT|([-+]?DECIMAL)(?:[ \t]*([-+])[ \t]*(DECIMAL)?UNIT)?)(?:[\s,;]+|$)")
});

/// A finite real number, for clap.
pub fn real(text: &str) -> std::result::Result<f64, String> {
    let value = plain(text).trim().parse().ok().filter(|value: &f64| value.is_finite());
    value.ok_or_else(|| "expected a finite number such as 0.1 or 1e-3".to_owned())
}

/// The numbers in the arguments of a command line, which the shell may have split at spaces.
pub fn list(arguments: &[String]) -> Result<Vec<Complex<f64>>> {
    for pair in arguments.windows(2) {
        let (first, second) = (pair[0].trim(), plain(pair[1].trim()));
        if second.starts_with('-')
            && real(first).is_ok()
            && read(&format!("0{second}")).is_ok_and(|z| z.len() == 1)
        {
            let causes = format!("write {first}{second} for one, or put a comma between them for two");
            return Err(format!("`{first} {second}` could be one eigenvalue or two: {causes}").into());
        }
    }
    let text = arguments.join(" ");
    if let Some(row) = row_of_table(&text) {
        return Err(format!(
            "`{row}` could be several eigenvalues, or one with an index, two columns for its parts or a decimal \
             comma: write one on each line, like -0.5+2j, or put the list in square brackets"
        )
        .into());
    }
    read(&text)
}

/// The first of several lines that has numbers after a real one, unless the text is laid out as a list.
fn row_of_table(text: &str) -> Option<&str> {
    let counted =
        text.lines().map(str::trim).map(|line| (line, read(line).map_or(0, |numbers| numbers.len())));
    let lines: Vec<_> = counted.filter(|&(_, count)| count > 0).collect();
    if lines.len() < 2 || text.contains('[') || text.contains("Column") || lines[0].0.ends_with(',') {
        return None;
    }
    let starts_real = |line: &str| {
        NUMBER.captures(&plain(line)).is_some_and(|first| first.get(2).is_some() && first.get(3).is_none())
    };
    lines.into_iter().find(|&(line, count)| count > 1 && starts_real(line)).map(|(line, _)| line)
}

/// The numbers in one piece of text.
pub fn read(text: &str) -> Result<Vec<Complex<f64>>> {
    let text = plain(text);
    if text.contains("...") || text.contains(['…', '⋮']) {
        return Err("the list of eigenvalues is abridged by an ellipsis: print it in full".into());
    }
    let text = WRAPPING.replace_all(&text, ",");
    let (factor, rest) = match FACTOR.captures(&text) {
        Some(found) => (decimal(&found[1]), &text[found[0].len()..]),
        None => (1.0, &text[..]),
    };
    let separator = |c: char| c.is_whitespace() || ",;".contains(c);
    let mut rest = rest.trim_start_matches(separator);
    let mut numbers = Vec::new();
    while let Some(word) = rest.split(separator).next().filter(|word| !word.is_empty()) {
        let found = NUMBER.captures(rest).ok_or_else(|| {
            format!(
                "cannot read `{word}` as a finite complex number: write it like -0.5+2j, -0.5+2i or -0.5+2im"
            )
        })?;
        let part = |index: usize| found.get(index).map(|part| part.as_str());
        let imaginary =
            part(1).map(str::to_owned).or_else(|| Some(format!("{}{}", part(3)?, part(4).unwrap_or(""))));
        numbers.push(
            factor * Complex::new(part(2).map_or(0.0, decimal), imaginary.as_deref().map_or(0.0, decimal)),
        );
        rest = rest[found[0].len()..].trim_start_matches(separator);
    }
    Ok(numbers)
}

/// A match of `DECIMAL` with its sign, or the sign alone, as in `-i`. Julia marks single precision with `f`.
fn decimal(text: &str) -> f64 {
    text.replace('f', "e").parse().unwrap_or(if text == "-" { -1.0 } else { 1.0 })
}
