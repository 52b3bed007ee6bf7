//! Numbers and polynomials as text.

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{One, Signed};

use crate::algebra::polynomial::Polynomial;
use crate::algebra::real::{Real, WORKING_BITS};
use crate::syntax::{Expression, Operation};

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

/// A polynomial whose constant term is 1, given how a power is written.
fn sum_of(terms: &[Term], monomial: impl Fn(usize) -> String) -> String {
    let text = |Term { power, negative, size: (above, below) }: &Term| {
        let sign = if *negative { '-' } else { '+' };
        let above = if above == "1" { String::new() } else { format!("{above} ") };
        let below = if below == "1" { String::new() } else { format!("/{below}") };
        format!(" {sign} {above}{}{below}", monomial(*power))
    };
    terms[1..].iter().map(text).fold("1".into(), |sum, term| sum + &term)
}

fn power_of(variable: char, power: usize) -> String {
    match power {
        0 => String::new(),
        1 => variable.into(),
        _ => format!("{variable}^{power}"),
    }
}

fn polynomial(terms: &[Term], variable: char) -> String {
    sum_of(terms, |power| power_of(variable, power))
}

fn factor(terms: &[Term], variable: char) -> String {
    if terms.len() == 1 { "1".into() } else { format!("({})", polynomial(terms, variable)) }
}

pub fn ratio(p: &[Term], q: &[Term]) -> String {
    if q.len() == 1 { polynomial(p, 'z') } else { format!("{} / {}", factor(p, 'z'), factor(q, 'z')) }
}

/// A ratio in whose numerator `z^x` stands for the variable x.
pub fn joint_ratio(p: &[Term], q: &[Term], x: usize) -> String {
    let monomial =
        |power| format!("{} {}", power_of('x', power / x), power_of('z', power % x)).trim().to_string();
    format!("({}) / {}", sum_of(p, monomial), factor(q, 'z'))
}

/// The eigenvalues of a matrix, from half of its trace and its determinant.
pub fn eigenvalues(half_trace: &[Term], determinant: &[Term]) -> String {
    format!(
        "S +- sqrt(S^2 - D), where S = {} and D = {}",
        polynomial(half_trace, 'z'),
        polynomial(determinant, 'z')
    )
}

pub fn learnability_equation(p: &[Term], q: &[Term]) -> String {
    let q = if q.len() == 1 { String::new() } else { factor(q, 'w') + " " };
    format!("{} = {q}exp(z)", polynomial(p, 'w'))
}
