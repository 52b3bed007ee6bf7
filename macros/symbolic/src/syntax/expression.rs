//! The entries of a tableau.

use std::collections::HashMap;

use proc_macro2::{Delimiter, Group, Ident, Span};

use super::cursor::Cursor;
use super::number::{self, Number};
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::limits;

/// One step of a stack machine.
#[derive(Clone, Debug)]
pub enum Operation {
    Number(Number),
    /// The value of the `let` with this index.
    Name(usize),
    Negate,
    Add,
    Subtract,
    Multiply,
    /// Holds the place of the divisor.
    Divide(Place),
    /// Holds the place of the radicand.
    Root(Place),
}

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
    fn at(cursor: &Cursor, operations_before: usize) -> Self {
        let (span, before) = (cursor.span(), cursor.previous_span().end());
        let spaced = before.line == span.start().line && before.column < span.start().column;
        let attached = cursor.peek(1).is_some_and(|next| next.span().start() == span.end());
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
    pub fn binding(&mut self, cursor: &mut Cursor) -> Result<()> {
        let name = cursor.eat_ident().ok_or_else(|| cursor.expected("a name after `let`"))?;
        if name == "sqrt" || self.indices.contains_key(&name.to_string()) {
            return Err(Diagnostic::new(name.span(), format!("`{name}` is already defined")));
        }
        cursor.expect('=', "after the name")?;
        let value = self.expression(cursor)?;
        cursor.expect(';', "after a `let`")?;
        self.indices.insert(name.to_string(), self.bindings.len());
        self.bindings.push((name, value));
        Ok(())
    }

    pub fn expression(&mut self, cursor: &mut Cursor) -> Result<Expression> {
        let first = cursor.span();
        let mut expression = Expression {
            operations: Vec::new(),
            place: first.into(),
            text: String::new(),
            joints: Vec::new(),
        };
        self.sum(cursor, 0, &mut expression)?;
        expression.place = cursor.since(first);
        Ok(expression)
    }

    fn sum(&mut self, cursor: &mut Cursor, depth: usize, out: &mut Expression) -> Result<()> {
        self.product(cursor, depth, out)?;
        loop {
            let (operation, text) = match cursor.punct(0) {
                Some('+') => (Operation::Add, " + "),
                Some('-') if !cursor.at_rule() => (Operation::Subtract, " - "),
                _ => return Ok(()),
            };
            if depth == 0 {
                out.joints.push(Joint::at(cursor, out.operations.len()));
            }
            cursor.advance();
            out.text += text;
            self.product(cursor, depth, out)?;
            out.operations.push(operation);
        }
    }

    fn product(&mut self, cursor: &mut Cursor, depth: usize, out: &mut Expression) -> Result<()> {
        self.signed(cursor, depth, out)?;
        while let Some(operator @ ('*' | '/')) = cursor.punct(0) {
            cursor.advance();
            out.text.push(operator);
            let first = cursor.span();
            self.signed(cursor, depth, out)?;
            let divide = Operation::Divide(cursor.since(first));
            out.operations.push(if operator == '*' { Operation::Multiply } else { divide });
        }
        Ok(())
    }

    /// Takes one sign at most, so that a stray line of dashes is not read as part of a number.
    fn signed(&mut self, cursor: &mut Cursor, depth: usize, out: &mut Expression) -> Result<()> {
        let negative = !cursor.eat('+') && cursor.eat('-');
        out.text.extend(negative.then_some('-'));
        self.atom(cursor, depth, out)?;
        out.operations.extend(negative.then_some(Operation::Negate));
        Ok(())
    }

    fn atom(&mut self, cursor: &mut Cursor, depth: usize, out: &mut Expression) -> Result<()> {
        // An operand comes with an operator.
        self.operations_read += 2;
        if self.operations_read > limits::OPERATIONS {
            let message = format!("the entries hold more than {} numbers and operators", limits::OPERATIONS);
            return Err(Diagnostic::new(cursor.span(), message));
        }
        if number::starts(cursor) {
            let number = number::parse(cursor)?;
            out.text += &number.text;
            out.operations.push(Operation::Number(number));
        } else if let Some(group) =
            cursor.eat_group(Delimiter::Parenthesis).or_else(|| cursor.eat_group(Delimiter::None))
        {
            self.group(&group, depth, out)?;
        } else if cursor.eat_word("sqrt") {
            let group = cursor.eat_group(Delimiter::Parenthesis);
            let group = group.ok_or_else(|| cursor.expected("`(` after `sqrt`"))?;
            out.text += "sqrt";
            self.group(&group, depth, out)?;
            out.operations.push(Operation::Root(group.span().into()));
        } else if let Some(name) = cursor.eat_ident() {
            let index = self.indices.get(&name.to_string()).ok_or_else(|| {
                Diagnostic::new(name.span(), format!("`{name}` is not defined"))
                    .help("the only function is `sqrt`; a name needs a `let` above its first use")
            })?;
            out.text += &name.to_string();
            out.operations.push(Operation::Name(*index));
        } else {
            return Err(cursor.expected("a number"));
        }
        Ok(())
    }

    fn group(&mut self, group: &Group, depth: usize, out: &mut Expression) -> Result<()> {
        if depth == limits::NESTING {
            let message = format!("parentheses are nested more than {} deep", limits::NESTING);
            return Err(Diagnostic::new(group.span_open(), message));
        }
        let mut inner = Cursor::inside(group);
        out.text.push('(');
        self.sum(&mut inner, depth + 1, out)?;
        out.text.push(')');
        inner.expect_end("an operator or `)`")
    }
}
