//! The values of a declaration's entries.

use num_bigint::BigInt;
use num_integer::Integer;

use crate::algebra::linear::Matrix;
use crate::algebra::real::{GUARD_BITS, Real};
use crate::diagnostic::{Diagnostic, Result};
use crate::limits;
use crate::syntax::{Declaration, Expression, Operation, Row};

/// A tableau in long numbers.
#[derive(Clone, Debug)]
pub struct Coefficients {
    /// Square, with the stages of dense output after those of the step.
    pub a: Matrix,
    /// The nodes that are written.
    pub nodes: Vec<Option<Real>>,
    /// b, then the embedded rows.
    pub weights: Matrix,
    /// For each stage, the coefficients of theta, theta^2, ...
    pub dense: Option<Matrix>,
    /// The largest residual that counts as rounding.
    pub tolerance: f64,
    /// The unit in the last place of the longest decimal, or zero if all are too short to be rounded ones.
    pub last_place: f64,
    /// Whether any decimal, in dense output too, could be a rounded one.
    pub has_rounded_decimal: bool,
    /// The bits that it takes to hold the longest entry.
    pub entry_bits: u64,
    bindings: Vec<Real>,
    /// The sign that square roots are given.
    root_sign: i8,
}

/// Below this many places a decimal is taken to mean what it says.
const ROUNDED_PLACES: i32 = 6;
/// The binary magnitude beyond which an intermediate value is refused.
const MAGNITUDE: u64 = 10_000;

impl Coefficients {
    /// The number of stages of the step.
    pub fn stages(&self) -> usize {
        self.weights[0].len()
    }

    pub fn b(&self) -> &[Real] {
        &self.weights[0]
    }

    /// A without the stages of dense output.
    pub fn step_matrix(&self) -> Matrix {
        let s = self.stages();
        self.a[..s].iter().map(|row| row[..s].to_vec()).collect()
    }

    pub fn row_sums(&self) -> Vec<Real> {
        self.a.iter().map(|row| row.iter().sum()).collect()
    }

    /// Another row of weights that equals this one.
    pub fn twin_of(&self, row: usize) -> Option<usize> {
        let same =
            |other: &[Real]| self.weights[row].iter().zip(other).all(|(x, y)| (x - y).within(self.tolerance));
        (0..self.weights.len()).find(|&other| other != row && same(&self.weights[other]))
    }

    /// Whether A is zero from this diagonal upwards: 0 for explicit methods, 1 for diagonally implicit ones.
    pub fn is_zero_from(&self, diagonal: usize) -> bool {
        self.a.iter().enumerate().all(|(i, row)| row.iter().skip(i + diagonal).all(Real::is_zero))
    }

    /// Leaves as many bits between the entries' rounding and the guard as the guard has.
    pub fn precision(&self) -> u64 {
        self.entry_bits + 2 * GUARD_BITS
    }

    /// The value of operations that leave one number on the stack.
    pub fn value(&self, operations: &[Operation], whole: &Expression) -> Result<Real> {
        let mut stack: Vec<Real> = Vec::new();
        for operation in operations {
            let mut pop = || stack.pop().expect("the parser writes operands first");
            let value = match operation {
                Operation::Number(number) => Real::decimal(&number.digits, number.exponent, self.precision()),
                Operation::Name(index) => self.bindings[*index].clone(),
                Operation::Negate => Real::ZERO - pop(),
                Operation::Add => pop() + pop(),
                Operation::Subtract => Real::ZERO - pop() + pop(),
                Operation::Multiply => pop() * pop(),
                Operation::Divide(place) => match pop() {
                    divisor if divisor.is_zero() => return Err(Diagnostic::new(*place, "division by zero")),
                    divisor => pop() / divisor,
                },
                Operation::Root(place) => match pop() {
                    radicand if radicand.is_negative() => {
                        let value = crate::printing::number(&radicand);
                        let message = format!("the square root of a negative number, {value}");
                        return Err(Diagnostic::new(*place, message));
                    }
                    radicand => radicand.sqrt() * Real::integer(self.root_sign),
                },
            };
            if !value.is_zero() && value.binary_magnitude().unsigned_abs() > MAGNITUDE {
                return Err(Diagnostic::new(whole.place, "a value in here is outside 1e-3000..1e3000"));
            }
            stack.push(value);
        }
        Ok(stack.pop().expect("an expression has a value"))
    }

    fn entry(&self, expression: &Expression) -> Result<Real> {
        let value = self.value(&expression.operations, expression)?;
        if !value.within(limits::COEFFICIENT) {
            let message = format!(
                "this coefficient is {:.3e}, and the limit is {:e}",
                value.to_f64(),
                limits::COEFFICIENT
            );
            return Err(Diagnostic::new(expression.place, message).help("look for a missing `/` or `.`"));
        }
        Ok(value)
    }

    /// The rows, padded with zeros to at least this width.
    fn matrix(&self, rows: &[Row], width: usize) -> Result<Matrix> {
        let padded = |row: &Row| {
            let padding = (row.entries.len()..width).map(|_| Ok(Real::ZERO));
            row.entries.iter().map(|entry| self.entry(entry)).chain(padding).collect()
        };
        rows.iter().map(padded).collect()
    }
}

pub fn evaluate(declaration: &Declaration) -> Result<Coefficients> {
    evaluate_with(declaration, 1)
}

/// If every root is that of one integer: that integer, and the tableau with the root's sign reversed.
pub fn conjugate(declaration: &Declaration) -> Option<(u32, Coefficients)> {
    let pairs = step_expressions(declaration).flat_map(|expression| expression.operations.windows(2));
    let mut radicands = pairs.filter_map(|pair| match pair {
        [Operation::Number(number), Operation::Root(_)] => Some(number.text.parse::<u32>().ok()),
        [_, Operation::Root(_)] => Some(None),
        _ => None,
    });
    let radicand = radicands.next()??;
    radicands.all(|other| other == Some(radicand)).then_some(())?;
    Some((radicand, evaluate_with(declaration, -1).ok()?))
}

fn evaluate_with(declaration: &Declaration, root_sign: i8) -> Result<Coefficients> {
    let places = decimal_places(declaration);
    let mut result = Coefficients {
        a: Vec::new(),
        nodes: Vec::new(),
        weights: Vec::new(),
        dense: None,
        tolerance: tolerance(declaration, places)?,
        last_place: if places >= ROUNDED_PLACES { 10f64.powi(-places.min(300)) } else { 0.0 },
        has_rounded_decimal: has_rounded_decimal(declaration),
        entry_bits: longest_entry(declaration) as u64 * 10 / 3,
        bindings: Vec::new(),
        root_sign,
    };
    for (_, expression) in &declaration.bindings {
        result.bindings.push(result.value(&expression.operations, expression)?);
    }
    let node = |row: &Row| row.node.as_ref().map(|node| result.entry(node)).transpose();
    result.nodes = declaration.stages.iter().map(node).collect::<Result<_>>()?;
    result.a = result.matrix(&declaration.stages, declaration.stages.len())?;
    result.weights = result.matrix(&declaration.weights, 0)?;
    if let Some(dense) = &declaration.dense {
        let degree = dense.rows.iter().map(|row| row.entries.len()).max().unwrap_or(0);
        result.dense = Some(result.matrix(&dense.rows, degree)?);
    }
    check_dense_stages(declaration, &result)?;
    result.a.iter_mut().for_each(|row| row.truncate(declaration.stages.len()));
    Ok(result)
}

fn check_dense_stages(declaration: &Declaration, coefficients: &Coefficients) -> Result<()> {
    for (i, row) in coefficients.a.iter().enumerate().skip(coefficients.stages()) {
        if let Some(j) = (i..row.len()).find(|&j| !row[j].is_zero()) {
            let message =
                format!("stage {} serves dense output, so it can use only the {i} before it", i + 1);
            return Err(Diagnostic::new(declaration.stages[i].entries[j].place, message));
        }
    }
    Ok(())
}

fn expressions<'a>(rows: impl IntoIterator<Item = &'a Row>) -> impl Iterator<Item = &'a Expression> {
    rows.into_iter().flat_map(|row| row.node.iter().chain(&row.entries))
}

/// Every expression but the polynomials of dense output.
fn step_expressions(declaration: &Declaration) -> impl Iterator<Item = &Expression> {
    let bound = declaration.bindings.iter().map(|(_, expression)| expression);
    bound.chain(expressions(declaration.stages.iter().chain(&declaration.weights)))
}

/// The most places of any decimal.
fn decimal_places(declaration: &Declaration) -> i32 {
    let all = step_expressions(declaration);
    let places = all.flat_map(|expression| &expression.operations).map(|operation| match operation {
        Operation::Number(number) => -number.exponent,
        _ => 0,
    });
    places.max().unwrap_or(0)
}

/// Decimals such as 0.125 and 0.15 are too short to be rounded ones, and 0.0625 and 0.500000 too even.
fn has_rounded_decimal(declaration: &Declaration) -> bool {
    let dense = expressions(declaration.dense.iter().flat_map(|dense| &dense.rows));
    step_expressions(declaration).chain(dense).flat_map(|expression| &expression.operations).any(
        |operation| {
            matches!(operation, Operation::Number(number) if number.exponent <= -4
            && !number.digits.is_multiple_of(&BigInt::from(5).pow(number.exponent.unsigned_abs())))
        },
    )
}

/// The digits in the longest entry, with those of the names that it uses. An entry can approximate a
/// number to about that many places and no more.
fn longest_entry(declaration: &Declaration) -> usize {
    let most = limits::DIGITS + limits::EXPONENT as usize;
    let length = |expression: &Expression, bound: &[usize]| {
        let lengths = expression.operations.iter().map(|operation| match operation {
            Operation::Number(number) => number.length,
            Operation::Name(index) => bound[*index],
            _ => 0,
        });
        lengths.sum::<usize>().min(most)
    };
    let mut bound = Vec::new();
    for (_, expression) in &declaration.bindings {
        bound.push(length(expression, &bound));
    }
    let dense = declaration.dense.iter().flat_map(|dense| &dense.rows);
    let entries = expressions(declaration.stages.iter().chain(&declaration.weights).chain(dense));
    entries.map(|entry| length(entry, &bound)).fold(30, usize::max)
}

fn tolerance(declaration: &Declaration, places: i32) -> Result<f64> {
    let default = match places {
        ROUNDED_PLACES..=8 => 1e-7,
        9 => 1e-8,
        _ => 1e-9,
    };
    match declaration.claims.tolerance {
        None => Ok(default),
        Some(claim) if claim.value <= default => Ok(claim.value),
        Some(claim) => Err(Diagnostic::new(
            claim.place,
            format!("a tolerance can only tighten the default, which is {default:e} for this tableau"),
        )
        .help("a looser one would let typing errors pass: give the coefficients more digits")),
    }
}
