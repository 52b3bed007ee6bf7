//! How much of a residual is put down to the rounding of decimals.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use num_bigint::BigInt;
use num_integer::Integer;

use crate::algebra::real::Real;
use crate::analysis::conditions::residuals;
use crate::analysis::order::search;
use crate::analysis::trees::Forest;
use crate::coefficients::Coefficients;
use crate::diagnostic::{Diagnostic, Result};
use crate::evaluation::Reading;
use crate::syntax::{Declaration, Expression, Number, Operation};

/// Listings in full precision have often lost several digits to the arithmetic that made them.
const LEAST_TOLERANCE: f64 = 1e-9;
/// With fewer significant digits a decimal is taken to mean what it says.
const ROUNDED_DIGITS: i32 = 5;
/// The decimals are moved in this many patterns. Rounding then exceeds the largest effect once in some
/// thousands of tableaus.
const PATTERNS: u64 = 16;
/// The effects are measured on the conditions of these orders at least and at most.
const MEASURED_ORDERS: (usize, usize) = (3, 8);

#[derive(Clone, Copy, Debug)]
pub struct Rounding {
    /// The largest residual that counts as rounding.
    pub tolerance: f64,
    /// The unit in the last place of the longest decimal, or zero if all are too short to be rounded ones.
    pub last_place: f64,
    /// Whether any decimal, in dense output too, could be a rounded one.
    pub has_rounded_decimal: bool,
}

impl Rounding {
    /// What the places of the longest decimal alone suggest.
    pub fn of(declaration: &Declaration) -> Self {
        let places =
            numbers(declaration.step_expressions()).map(|number| -number.exponent).max().unwrap_or(0);
        let could_be_rounded = |number: &Number| number.exponent <= -4 && !is_dyadic(number);
        Self {
            tolerance: match places {
                6..=8 => 1e-7,
                9 => 1e-8,
                _ => LEAST_TOLERANCE,
            },
            last_place: if places >= ROUNDED_DIGITS { 10f64.powi(-places.min(300)) } else { 0.0 },
            has_rounded_decimal: numbers(declaration.expressions()).any(could_be_rounded),
        }
    }

    /// The tolerance for the conditions of one order. A loose one must not pass for a `1 / n!` that is missing.
    pub fn at_order(&self, order: usize) -> f64 {
        let factorial: f64 = (1..=order).map(|n| n as f64).product();
        self.tolerance.min((0.02 / factorial).max(1e-7))
    }
}

fn numbers<'a>(expressions: impl Iterator<Item = &'a Expression>) -> impl Iterator<Item = &'a Number> {
    expressions.flat_map(|expression| &expression.operations).filter_map(|operation| match operation {
        Operation::Number(number) => Some(number),
        _ => None,
    })
}

/// Integers, and decimals such as 0.0625 and 0.500000, are too even to be rounded ones.
fn is_dyadic(number: &Number) -> bool {
    number.exponent >= 0 || number.digits.is_multiple_of(&BigInt::from(5).pow(number.exponent.unsigned_abs()))
}

fn significant_digits(number: &Number) -> i32 {
    number.digits.to_string().len() as i32
}

/// The most places and the most significant digits of any decimal that may be rounded.
#[derive(Clone, Copy, Debug)]
pub struct Digits {
    places: i32,
    significant: i32,
}

impl Digits {
    fn of(declaration: &Declaration) -> Option<Self> {
        let rounded = || numbers(declaration.step_expressions()).filter(|number| !is_dyadic(number));
        let places = rounded().map(|number| -number.exponent).max()?;
        let significant = rounded().map(significant_digits).max()?;
        (significant >= ROUNDED_DIGITS).then_some(Self { places, significant })
    }

    /// The last place of a number, or zero if it is exact. A listing gives all its numbers the same places or
    /// the same significant digits, so a shorter one has only lost trailing zeros, or a digit by mistake.
    fn last_place(self, number: &Number) -> f64 {
        let (places, significant) = (-number.exponent, significant_digits(number));
        if is_dyadic(number) || places.max(significant) < ROUNDED_DIGITS {
            return 0.0;
        }
        let lost = (self.places - places).min(self.significant - significant).max(0);
        10f64.powi(-places - lost)
    }

    /// Somewhat more than rounding moves a number by. Equal numbers move alike.
    pub fn movement(self, number: &Number, pattern: u64) -> f64 {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((&number.digits, pattern));
        self.last_place(number) * if hash.is_multiple_of(2) { 0.75 } else { -0.75 }
    }
}

/// Widens the tolerance to what the digits can account for, and then tightens it to what is claimed.
pub fn settle(declaration: &Declaration, coefficients: &mut Coefficients) -> Result<()> {
    let default = coefficients.tolerance().max(effect(declaration, coefficients).unwrap_or(0.0));
    coefficients.rounding.tolerance = match declaration.claims.tolerance {
        None => default,
        Some(claim) if claim.value <= default => claim.value,
        Some(claim) => {
            let message =
                format!("a tolerance can only tighten the default, which is {default:e} for this tableau");
            return Err(Diagnostic::new(claim.place, message)
                .help("a looser one would let typing errors pass: give the coefficients more digits"));
        }
    };
    Ok(())
}

/// The most that moving the decimals within their last places changes a node or an order condition.
fn effect(declaration: &Declaration, written: &Coefficients) -> Option<f64> {
    let digits = Digits::of(declaration)?;
    let unit =
        numbers(declaration.step_expressions()).map(|number| digits.last_place(number)).fold(0.0, f64::max);
    // No usable method magnifies its rounding by more.
    let loose = Rounding { tolerance: 1e3 * unit, ..written.rounding };
    if loose.tolerance <= LEAST_TOLERANCE {
        return None;
    }
    let method = written.coloured();
    let mut forest = Forest::new(method.theory);
    let levels = search(&method, &mut forest, MEASURED_ORDERS.1, loose);
    let last = levels.iter().map(|levels| levels.len() - 1).fold(MEASURED_ORDERS.0, usize::max);
    let mut measure = |coefficients: &Coefficients| {
        let conditions = residuals(&coefficients.coloured(), &mut forest, last);
        let tables = coefficients.standard();
        let nodes = tables.iter().flat_map(|table| table.node_defects());
        let ends =
            tables.iter().flat_map(|table| table.dense.iter().flatten().map(|row| row.iter().sum::<Real>()));
        conditions
            .iter()
            .map(|residual| residual.value)
            .chain(nodes.chain(ends).map(|x| x.to_f64()))
            .collect()
    };
    let unmoved: Vec<f64> = measure(written);
    let mut largest = 0.0;
    for pattern in 0..PATTERNS {
        let moved: Vec<f64> = measure(&Coefficients::of(declaration, Reading::Moved(digits, pattern)).ok()?);
        largest = moved.iter().zip(&unmoved).map(|(x, y)| (x - y).abs()).fold(largest, f64::max);
    }
    format!("{:.1e}", largest.min(loose.tolerance)).parse().ok()
}
