//! The value of an entry.

use crate::algebra::elementary::{cos, pi, power};
use crate::algebra::real::Real;
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::printing::number;
use crate::rounding::Digits;
use crate::syntax::{Expression, Function, Operation};
use crate::{limits, syntax};

/// The binary magnitude beyond which an intermediate value is refused.
const MAGNITUDE: u64 = 10_000;

/// How the entries are read.
#[derive(Clone, Copy, Debug)]
pub enum Reading {
    AsWritten,
    /// With the sign of every square root reversed.
    Conjugate,
    /// With each rounded decimal moved within its last place, in the pattern of this number.
    Moved(Digits, u64),
}

#[derive(Clone, Debug)]
pub struct Evaluator {
    pub precision: u64,
    reading: Reading,
    bindings: Vec<Real>,
}

impl Evaluator {
    pub fn new(declaration: &syntax::Declaration, precision: u64, reading: Reading) -> Result<Self> {
        let mut evaluator = Self { precision, reading, bindings: Vec::new() };
        for (_, expression) in &declaration.bindings {
            evaluator.bindings.push(evaluator.value(&expression.operations, expression)?);
        }
        Ok(evaluator)
    }

    pub fn entry(&self, expression: &Expression) -> Result<Real> {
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

    /// The value of operations that leave one number on the stack.
    pub fn value(&self, operations: &[Operation], whole: &Expression) -> Result<Real> {
        let mut stack: Vec<Real> = Vec::new();
        for operation in operations {
            let mut pop = || stack.pop().expect("the parser writes operands first");
            let value = match operation {
                Operation::Number(number) => self.number(number),
                Operation::Name(index) => self.bindings[*index].clone(),
                Operation::Pi => pi(self.precision),
                Operation::Negate => Real::ZERO - pop(),
                Operation::Add => pop() + pop(),
                Operation::Subtract => Real::ZERO - pop() + pop(),
                Operation::Multiply => pop() * pop(),
                Operation::Divide(place) => {
                    let divisor = divisor(pop(), *place)?;
                    pop() / divisor
                }
                Operation::Power(n, place) => {
                    match power(&pop(), n.unsigned_abs()).limited_to(self.precision) {
                        power if *n < 0 => Real::integer(1) / divisor(power, *place)?,
                        power => power,
                    }
                }
                Operation::Call(function, place) => self.call(*function, &pop(), *place)?,
            };
            if !value.is_zero() && value.binary_magnitude().unsigned_abs() > MAGNITUDE {
                return Err(Diagnostic::new(whole.place, "a value in here is outside 1e-3000..1e3000"));
            }
            stack.push(value);
        }
        Ok(stack.pop().expect("an expression has a value"))
    }

    fn number(&self, number: &syntax::Number) -> Real {
        let value = Real::decimal(&number.digits, number.exponent, self.precision);
        match self.reading {
            Reading::Moved(digits, pattern) => value + Real::from_f64(digits.movement(number, pattern)),
            _ => value,
        }
    }

    fn call(&self, function: Function, x: &Real, place: Place) -> Result<Real> {
        match function {
            Function::Sqrt if x.is_negative() => {
                Err(Diagnostic::new(place, format!("the square root of a negative number, {}", number(x))))
            }
            Function::Sqrt if matches!(self.reading, Reading::Conjugate) => Ok(-x.sqrt()),
            Function::Sqrt => Ok(x.sqrt()),
            Function::Cbrt => Ok(x.cbrt()),
            Function::Cos if x.within(limits::COEFFICIENT) => Ok(cos(x, self.precision)),
            Function::Cos => {
                Err(Diagnostic::new(place, format!("an angle may be at most {:e}", limits::COEFFICIENT)))
            }
        }
    }
}

fn divisor(x: Real, place: Place) -> Result<Real> {
    if x.is_zero() { Err(Diagnostic::new(place, "division by zero")) } else { Ok(x) }
}
