//! The entries of a tableau.

use std::collections::HashMap;

use proc_macro2::{Delimiter, Ident, Span, TokenTree};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Token, token};

use super::number::{self, Number};
use super::rows::at_rule;
use super::tokens::{eat, expect, expect_end, expected, inside, next_span, parse_with, previous_span, since};
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::limits;

/// One step of a stack machine.
#[derive(Clone, Debug)]
pub enum Operation {
    Number(Number),
    /// The value of the `let` with this index.
    Name(usize),
    Pi,
    Negate,
    Add,
    Subtract,
    Multiply,
    /// Holds the place of the divisor.
    Divide(Place),
    /// Holds the exponent, and the place of the base.
    Power(i32, Place),
    /// Holds the place of the argument.
    Call(Function, Place),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Sqrt,
    Cbrt,
    Cos,
}

/// What `pi` and `cos` count for against the limit, since each sums a series.
const SERIES_OPERATIONS: usize = 100;

#[derive(Clone, Debug)]
pub struct Expression {
    /// In postfix order.
    pub operations: Vec<Operation>,
    pub place: Place,
    pub text: String,
    pub joints: Vec<Joint>,
}

/// A plus or minus between outermost terms, before which a comma may be missing.
#[derive(Clone, Debug)]
pub struct Joint {
    pub span: Span,
    pub operations_before: usize,
    /// Whether it has a space before it and none after it, within one line.
    pub looks_like_a_sign: bool,
}

impl Joint {
    fn at(input: ParseStream, operations_before: usize) -> Self {
        let (span, before) = (next_span(input), previous_span(input).end());
        let spaced = before.line == span.start().line && before.column < span.start().column;
        let attached = input.cursor().token_tree().is_some_and(|(_, rest)| rest.span().start() == span.end());
        Self { span, operations_before, looks_like_a_sign: spaced && attached }
    }
}

/// Reads expressions, and remembers what they share.
#[derive(Default)]
pub struct Reader {
    pub bindings: Vec<(Ident, Expression)>,
    indices: HashMap<String, usize>,
    operations_read: usize,
}

impl Reader {
    /// Reads `name = expression;`.
    pub fn binding(&mut self, input: ParseStream) -> Result<()> {
        let name = input.call(Ident::parse_any).map_err(|_| expected(input, "a name after `let`"))?;
        if name == "sqrt" || self.indices.contains_key(&name.to_string()) {
            return Err(Diagnostic::new(name.span(), format!("`{name}` is already defined")));
        }
        expect::<Token![=]>(input, "`=` after the name")?;
        let value = self.expression(input)?;
        expect::<Token![;]>(input, "`;` after a `let`")?;
        self.indices.insert(name.to_string(), self.bindings.len());
        self.bindings.push((name, value));
        Ok(())
    }

    pub fn expression(&mut self, input: ParseStream) -> Result<Expression> {
        let first = next_span(input);
        let mut expression = Expression {
            operations: Vec::new(),
            place: first.into(),
            text: String::new(),
            joints: Vec::new(),
        };
        self.sum(input, true, &mut expression)?;
        expression.place = since(input, first);
        Ok(expression)
    }

    fn sum(&mut self, input: ParseStream, outermost: bool, out: &mut Expression) -> Result<()> {
        self.product(input, out)?;
        loop {
            let (operation, text) = match operator(input) {
                Some('+') => (Operation::Add, " + "),
                Some('-') if !at_rule(input) => (Operation::Subtract, " - "),
                _ => return Ok(()),
            };
            if outermost {
                out.joints.push(Joint::at(input, out.operations.len()));
            }
            input.parse::<TokenTree>()?;
            out.text += text;
            self.product(input, out)?;
            out.operations.push(operation);
        }
    }

    fn product(&mut self, input: ParseStream, out: &mut Expression) -> Result<()> {
        self.signed(input, out)?;
        while let Some(operator @ ('*' | '/')) = operator(input) {
            input.parse::<TokenTree>()?;
            out.text.push(operator);
            let first = next_span(input);
            self.signed(input, out)?;
            let divide = Operation::Divide(since(input, first));
            out.operations.push(if operator == '*' { Operation::Multiply } else { divide });
        }
        Ok(())
    }

    /// Takes one sign at most, so that a stray line of dashes is not read as part of a number.
    fn signed(&mut self, input: ParseStream, out: &mut Expression) -> Result<()> {
        let negative = is_negative(input)?;
        out.text.extend(negative.then_some('-'));
        let first = next_span(input);
        self.atom(input, out)?;
        if operator(input) == Some('^') {
            let base = since(input, first);
            input.parse::<TokenTree>()?;
            let exponent = exponent(input)?;
            out.text += &format!("^{exponent}");
            out.operations.push(Operation::Power(exponent, base));
        }
        out.operations.extend(negative.then_some(Operation::Negate));
        Ok(())
    }

    fn atom(&mut self, input: ParseStream, out: &mut Expression) -> Result<()> {
        // An operand comes with an operator.
        self.operations_read += 2;
        if self.operations_read > limits::OPERATIONS {
            let message = format!("the entries hold more than {} numbers and operators", limits::OPERATIONS);
            return Err(Diagnostic::new(next_span(input), message));
        }
        if is_fragment(input) {
            let TokenTree::Group(fragment) = input.parse()? else { unreachable!("a fragment is a group") };
            parse_with(fragment.stream(), |input| self.enclosed(input, out))
        } else if number::starts(input) {
            let number = number::parse(input)?;
            out.text += &number.text;
            out.operations.push(Operation::Number(number));
            Ok(())
        } else if input.peek(Ident::peek_any) {
            self.named(input, out)
        } else {
            inside(input, Delimiter::Parenthesis, "a number", |input| self.enclosed(input, out))
        }
    }

    /// A `let` hides any function or constant but `sqrt`.
    fn named(&mut self, input: ParseStream, out: &mut Expression) -> Result<()> {
        let ident = input.call(Ident::parse_any)?;
        let name = ident.to_string();
        out.text += &name;
        let mut call = |reader: &mut Self, function| {
            let place = next_span(input).into();
            inside(input, Delimiter::Parenthesis, &format!("`(` after `{name}`"), |input| {
                reader.enclosed(input, out)
            })
            .map(|()| Operation::Call(function, place))
        };
        let operation = match (self.indices.get(&name), name.as_str()) {
            (Some(&index), _) => Operation::Name(index),
            (_, "pi") => Operation::Pi,
            (_, "sqrt") => call(self, Function::Sqrt)?,
            (_, "cbrt") => call(self, Function::Cbrt)?,
            (_, "cos") => call(self, Function::Cos)?,
            _ => {
                return Err(Diagnostic::new(ident.span(), format!("`{name}` is not defined")).help(
                    "there are `sqrt`, `cbrt`, `cos` and `pi`; a name needs a `let` above its first use",
                ));
            }
        };
        if matches!(operation, Operation::Pi | Operation::Call(Function::Cos, _)) {
            self.operations_read += SERIES_OPERATIONS;
        }
        out.operations.push(operation);
        Ok(())
    }

    fn enclosed(&mut self, input: ParseStream, out: &mut Expression) -> Result<()> {
        out.text.push('(');
        self.sum(input, false, out)?;
        out.text.push(')');
        expect_end(input, "an operator or `)`")
    }
}

/// Whether the invisible group that `macro_rules!` puts around an `$expr` is next. syn would look through it.
fn is_fragment(input: ParseStream) -> bool {
    input.peek(token::Group)
}

fn operator(input: ParseStream) -> Option<char> {
    input.cursor().punct().filter(|_| !is_fragment(input)).map(|(punct, _)| punct.as_char())
}

/// Takes a sign if there is one.
fn is_negative(input: ParseStream) -> Result<bool> {
    let Some(sign @ ('+' | '-')) = operator(input) else { return Ok(false) };
    input.parse::<TokenTree>()?;
    Ok(sign == '-')
}

/// Reads `2`, `-2` or `(-2)`.
fn exponent(input: ParseStream) -> Result<i32> {
    let first = next_span(input);
    let integer = |input: ParseStream| {
        let sign = if eat::<Token![-]>(input) { -1 } else { 1 };
        let size = input.parse::<proc_macro2::Literal>().ok()?.to_string().parse::<i32>().ok()?;
        (size <= limits::POWER).then_some(sign * size)
    };
    let found = if input.peek(token::Paren) {
        inside(input, Delimiter::Parenthesis, "", |input| Ok(integer(input).filter(|_| input.is_empty())))?
    } else {
        integer(input)
    };
    found.ok_or_else(|| {
        Diagnostic::new(first, format!("a power must be an integer from -{0} to {0}", limits::POWER))
            .help("write roots with `sqrt` and `cbrt`")
    })
}
