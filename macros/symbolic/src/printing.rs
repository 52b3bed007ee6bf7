//! Numbers, polynomials and tableaus as text.

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{One, Signed};

use crate::algebra::polynomial::Polynomial;
use crate::algebra::real::{Real, WORKING_BITS};
use crate::coefficients::Coefficients;
use crate::syntax::{Declaration, Expression, Operation};

/// An entry longer than this is shown as the `f64` that is used for it.
const ENTRY_WIDTH: usize = 28;
/// A fraction with a longer denominator reads no better than a decimal.
const DENOMINATOR_BITS: u64 = 40;

/// The size of x as a short fraction, if it is one.
fn fraction(x: &Real) -> Option<(BigInt, BigInt)> {
    // Convergents of the continued fraction, until one equals x.
    let size = x.abs();
    let scale = 4 * DENOMINATOR_BITS as i64;
    let (mut above, mut below) = (size.scaled_floor(scale), BigInt::one() << scale);
    let (mut last, mut current) = ((BigInt::ZERO, BigInt::one()), (BigInt::one(), BigInt::ZERO));
    while below.is_positive() {
        let term = &above / &below;
        (above, below) = (below.clone(), above - &term * below);
        let next = (&term * &current.0 + last.0, &term * &current.1 + last.1);
        if next.0.bits().max(next.1.bits()) > DENOMINATOR_BITS {
            break;
        }
        last = std::mem::replace(&mut current, next);
    }
    let (numerator, denominator) = current;
    let error =
        size.limited_to(WORKING_BITS) * Real::integer(denominator.clone()) - Real::integer(numerator.clone());
    (denominator.is_positive() && error.is_zero()).then_some((numerator, denominator))
}

/// The shortest text that reads back as this `f64`.
pub fn decimal(x: f64) -> String {
    if x == 0.0 || (1e-4..1e9).contains(&x.abs()) { x.to_string() } else { format!("{x:e}") }
}

/// A fraction, unless a decimal is shorter.
pub fn number(x: &Real) -> String {
    let decimal = decimal(x.to_f64());
    let sign = if x.is_negative() { "-" } else { "" };
    let fraction = fraction(x).map(|(above, below)| format!("{sign}{above}/{below}"));
    fraction.filter(|fraction| fraction.len() <= decimal.len()).unwrap_or(decimal)
}

/// x as a fraction that keeps the numerator or the denominator of the written one, if there is such a fraction.
///
/// Long published fractions often only approximate their method, so x alone does not determine them.
pub fn mended_fraction(written: &Expression, x: &Real, tolerance: f64) -> Option<String> {
    let unsigned: Vec<_> =
        written.operations.iter().filter(|step| !matches!(step, Operation::Negate)).collect();
    let [Operation::Number(above), Operation::Number(below), Operation::Divide(_)] = unsigned[..] else {
        return None;
    };
    let size = Some(x.abs()).filter(Real::is_positive)?;
    let whole = |y: Real| {
        let nearest = (&y + Real::from_f64(0.5)).scaled_floor(0);
        // Close enough to make chance unlikely.
        (nearest.is_positive() && (y - Real::integer(nearest.clone())).within(1e-4)).then_some(nearest)
    };
    let (above, below) = (&above.digits, &below.digits);
    let (above, below) = whole(&size * Real::integer(below.clone()))
        .map(|above| (above, below.clone()))
        .or_else(|| Some((above.clone(), whole(Real::integer(above.clone()) / &size)?)))?;
    let fits = (size - Real::integer(above.clone()) / Real::integer(below.clone())).within(tolerance);
    let (sign, common) = (if x.is_negative() { "-" } else { "" }, above.gcd(&below));
    (fits && common != below).then(|| format!("{sign}{}/{}", above / &common, below / &common))
}

/// A term of a polynomial.
pub struct Term {
    power: usize,
    negative: bool,
    /// The numerator and the denominator of the coefficient's size.
    size: (String, String),
}

/// The non-zero terms. `conjugate` gives, for a power, an integer d and the value that the coefficient has
/// when `sqrt(d)` changes sign.
pub fn terms(p: &Polynomial, conjugate: impl Fn(usize) -> Option<(u32, Real)>) -> Vec<Term> {
    let term = |(power, x): (usize, &Real)| {
        let size = fraction(x)
            .map(|(above, below)| (above.to_string(), below.to_string()))
            .or_else(|| conjugate(power).and_then(|(radicand, conjugate)| surd(x, &conjugate, radicand)))
            .unwrap_or_else(|| (decimal(x.to_f64().abs()), "1".into()));
        Term { power, negative: x.is_negative(), size }
    };
    p.coefficients().iter().enumerate().filter(|(_, x)| !x.is_zero()).map(term).collect()
}

/// The size of x as `(m + n sqrt(radicand)) / d`, with short integers.
fn surd(x: &Real, conjugate: &Real, radicand: u32) -> Option<(String, String)> {
    let half = Real::from_f64(if x.is_negative() { -0.5 } else { 0.5 });
    let root = Real::integer(radicand.max(1)).sqrt();
    let (rational, irrational) = ((x + conjugate) * &half, (x - conjugate) * half / root);
    let ((m, m_below), (n, n_below)) = (fraction(&rational)?, fraction(&irrational)?);
    let below = m_below.lcm(&n_below);
    let (m, n) = (m * &below / m_below, n * &below / n_below);
    let root = if n.is_one() { format!("sqrt({radicand})") } else { format!("{n} sqrt({radicand})") };
    let above = match (rational.is_negative(), irrational.is_negative()) {
        _ if rational.is_zero() => root,
        (true, _) => format!("({root} - {m})"),
        (_, true) => format!("({m} - {root})"),
        _ => format!("({m} + {root})"),
    };
    Some((above, below.to_string()))
}

/// A polynomial whose constant term is 1.
fn polynomial(terms: &[Term], variable: char) -> String {
    let text = |Term { power, negative, size: (above, below) }: &Term| {
        let sign = if *negative { '-' } else { '+' };
        let above = if above == "1" { String::new() } else { format!("{above} ") };
        let power = if *power == 1 { String::new() } else { format!("^{power}") };
        let below = if below == "1" { String::new() } else { format!("/{below}") };
        format!(" {sign} {above}{variable}{power}{below}")
    };
    terms[1..].iter().map(text).fold("1".into(), |sum, term| sum + &term)
}

fn factor(terms: &[Term], variable: char) -> String {
    if terms.len() == 1 { "1".into() } else { format!("({})", polynomial(terms, variable)) }
}

pub fn ratio(p: &[Term], q: &[Term]) -> String {
    if q.len() == 1 { polynomial(p, 'z') } else { format!("{} / {}", factor(p, 'z'), factor(q, 'z')) }
}

pub fn learnability_equation(p: &[Term], q: &[Term]) -> String {
    let q = if q.len() == 1 { String::new() } else { factor(q, 'w') + " " };
    format!("{} = {q}exp(z)", polynomial(p, 'w'))
}

/// The Butcher tableau in aligned columns, under the names that it uses.
pub fn tableau(declaration: &Declaration, coefficients: &Coefficients) -> String {
    let cell = |written: &Expression, value: &Real| {
        if written.text.len() <= ENTRY_WIDTH { written.text.clone() } else { decimal(value.to_f64()) }
    };
    let s = coefficients.stages();
    let sums = coefficients.row_sums();
    let node = |i: usize| match (&declaration.stages[i].node, &coefficients.nodes[i]) {
        (Some(written), Some(value)) => cell(written, value),
        _ => number(&sums[i]),
    };
    let stages = (0..s).map(|i| (node(i), &declaration.stages[i], &coefficients.a[i]));
    let weights =
        declaration.weights.iter().zip(&coefficients.weights).map(|(row, x)| (String::new(), row, x));
    let rows: Vec<Vec<String>> = stages
        .chain(weights)
        .map(|(node, row, values)| {
            [node].into_iter().chain(row.entries.iter().zip(values).map(|(e, x)| cell(e, x))).collect()
        })
        .collect();

    let width = |j: usize| rows.iter().filter_map(|row| row.get(j)).map(|cell| cell.chars().count()).max();
    let widths: Vec<_> = (0..=s).map(|j| width(j).unwrap_or(0)).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        format!("{} | {}", cells[0], cells[1..].join("  ")).trim_end().to_string()
    };
    let rule = format!(
        "{}+{}",
        "-".repeat(widths[0] + 1),
        "-".repeat(widths[1..].iter().sum::<usize>() + 2 * s - 1)
    );
    let names = declaration.bindings.iter().map(|(name, value)| format!("{name} = {}", value.text));
    let lines = names.chain(rows[..s].iter().map(line)).chain([rule]).chain(rows[s..].iter().map(line));
    lines.collect::<Vec<_>>().join("\n")
}
