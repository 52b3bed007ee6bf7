//! The values of a declaration's entries.

use crate::algebra::linear::Matrix;
use crate::algebra::real::{GUARD_BITS, Real};
use crate::diagnostic::Result;
use crate::evaluation::{Evaluator, Reading};
use crate::limits;
use crate::rounding::Rounding;
use crate::syntax::{Block, Declaration, Expression, Form, Function, Operation, Row};
use crate::table::{Table, same_row};

/// A method in long numbers, as it is written.
#[derive(Clone, Debug)]
pub struct Coefficients {
    pub form: Form,
    /// One for each block.
    pub tables: Vec<Table>,
    pub nodes_as_given: bool,
    pub rounding: Rounding,
    /// The bits that it takes to hold the longest entry.
    pub entry_bits: u64,
    pub evaluator: Evaluator,
}

impl Coefficients {
    pub fn of(declaration: &Declaration, reading: Reading) -> Result<Self> {
        let entry_bits = longest_entry(declaration) as u64 * 10 / 3;
        // As many bits lie between the entries' rounding and the guard as the guard has.
        let evaluator = Evaluator::new(declaration, entry_bits + 2 * GUARD_BITS, reading)?;
        let width = |block: &Block| if declaration.form == Form::Williamson { 2 } else { block.stages.len() };
        let tables = declaration.blocks.iter().map(|block| table(block, width(block), &evaluator));
        Ok(Self {
            form: declaration.form,
            tables: tables.collect::<Result<_>>()?,
            nodes_as_given: declaration.claims.nodes_as_given,
            rounding: Rounding::of(declaration),
            entry_bits,
            evaluator,
        })
    }

    /// If every root is that of one integer: that integer, and the method with the root's sign reversed.
    pub fn conjugate(declaration: &Declaration) -> Option<(u32, Self)> {
        let pairs = declaration.step_expressions().flat_map(|expression| expression.operations.windows(2));
        let mut radicands = pairs.filter_map(|pair| match pair {
            [Operation::Number(number), Operation::Call(Function::Sqrt, _)] => {
                Some(number.text.parse::<u32>().ok())
            }
            [_, Operation::Call(..)] => Some(None),
            _ => None,
        });
        let radicand = radicands.next()??;
        radicands.all(|other| other == Some(radicand)).then_some(())?;
        Some((radicand, Self::of(declaration, Reading::Conjugate).ok()?))
    }

    /// The largest residual that counts as rounding.
    pub fn tolerance(&self) -> f64 {
        self.rounding.tolerance
    }

    /// Another row of weights that equals this one, in every block that has both.
    pub fn twin_of(&self, row: usize) -> Option<usize> {
        let is_twin = |other: usize| {
            let pairs =
                self.tables.iter().filter_map(|table| table.weights.get(row).zip(table.weights.get(other)));
            pairs.into_iter().all(|(x, y)| same_row(x, y, self.tolerance()))
        };
        (0..self.tables[0].weights.len()).find(|&other| other != row && is_twin(other))
    }
}

fn table(block: &Block, width: usize, evaluator: &Evaluator) -> Result<Table> {
    // Rows are padded with zeros to at least a width.
    let matrix = |rows: &[Row], width: usize| -> Result<Matrix> {
        let padded = |row: &Row| {
            let padding = (row.entries.len()..width).map(|_| Ok(Real::ZERO));
            row.entries.iter().map(|entry| evaluator.entry(entry)).chain(padding).collect()
        };
        rows.iter().map(padded).collect()
    };
    let node = |row: &Row| row.node.as_ref().map(|node| evaluator.entry(node)).transpose();
    let degree = |rows: &[Row]| rows.iter().map(|row| row.entries.len()).max().unwrap_or(0);
    let mut table = Table {
        nodes: block.stages.iter().map(node).collect::<Result<_>>()?,
        a: matrix(&block.stages, width)?,
        weights: matrix(&block.weights, 0)?,
        dense: block.dense.as_ref().map(|dense| matrix(&dense.rows, degree(&dense.rows))).transpose()?,
    };
    // A stage of dense output may be written with more zeros than there are stages.
    for row in &mut table.a {
        while row.len() > width && row.pop_if(|last| last.is_zero()).is_some() {}
    }
    Ok(table)
}

/// The digits in the longest entry, with those of the names that it uses. An entry can approximate a
/// number to about that many places and no more.
fn longest_entry(declaration: &Declaration) -> usize {
    let most = limits::DIGITS + limits::EXPONENT as usize;
    let length = |expression: &Expression, bound: &[usize]| {
        expression.operations.iter().fold(0, |length: usize, operation| match operation {
            Operation::Number(number) => most.min(length + number.length),
            Operation::Name(index) => most.min(length + bound[*index]),
            Operation::Power(n, _) => most.min(length * n.unsigned_abs().max(1) as usize),
            _ => length,
        })
    };
    let mut bound = Vec::new();
    for (_, expression) in &declaration.bindings {
        bound.push(length(expression, &bound));
    }
    let entries = declaration.expressions().skip(bound.len());
    entries.map(|entry| length(entry, &bound)).fold(30, usize::max)
}
