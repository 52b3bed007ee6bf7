//! A row of a declaration, as it is written and as numbers.

use crate::algebra::real::Real;
use crate::coefficients::Coefficients;
use crate::syntax::{Declaration, Expression, Row};

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Stage,
    /// The node of a stage, as a line of one entry.
    Node,
    Weights,
    Dense,
}

/// A row of entries.
#[derive(Clone, Copy, PartialEq)]
pub struct Line {
    pub block: usize,
    pub part: Part,
    pub row: usize,
}

impl Line {
    pub(super) fn written(self, declaration: &Declaration) -> &Row {
        let block = &declaration.blocks[self.block];
        match self.part {
            Part::Stage | Part::Node => &block.stages[self.row],
            Part::Weights => &block.weights[self.row],
            Part::Dense => &block.dense.as_ref().expect("it has dense rows").rows[self.row],
        }
    }

    pub(super) fn entries(self, declaration: &Declaration) -> &[Expression] {
        let row = self.written(declaration);
        if self.part == Part::Node { row.node.as_slice() } else { &row.entries }
    }

    pub(super) fn values(self, coefficients: &mut Coefficients) -> &mut [Real] {
        let table = &mut coefficients.tables[self.block];
        match self.part {
            Part::Stage => &mut table.a[self.row],
            Part::Node => table.nodes[self.row].as_mut_slice(),
            Part::Weights => &mut table.weights[self.row],
            Part::Dense => &mut table.dense.as_mut().expect("it has dense rows")[self.row],
        }
    }
}

/// The lines of stages and of weights, in every block.
pub fn lines(declaration: &Declaration) -> impl Iterator<Item = Line> {
    declaration.blocks.iter().enumerate().flat_map(|(block, written)| {
        let lines = move |part, rows: usize| (0..rows).map(move |row| Line { block, part, row });
        lines(Part::Weights, written.weights.len()).chain(lines(Part::Stage, written.stages.len()))
    })
}
