//! What members start from, and where their results go.

use std::ops::Range;

/// One number of every member.
#[derive(Clone, Copy, Debug)]
pub struct Column<'r> {
    pub values: &'r [f64],
    /// Zero if all members share it.
    pub stride: usize,
}

/// Those of rows of this width, which lie one after another.
pub fn columns(rows: &[f64], width: usize) -> impl Iterator<Item = Column<'_>> {
    (0..width).map(move |i| Column { values: &rows[i..], stride: width })
}

/// Those of one row that all members share.
pub fn shared(row: &[f64]) -> impl Iterator<Item = Column<'_>> {
    columns(row, row.len()).map(|column| Column { stride: 0, ..column })
}

/// Some members of a table. There is at least one.
#[derive(Clone, Copy, Debug)]
pub struct Inputs<'r> {
    /// The components of the start, and then the parameters.
    pub columns: &'r [Column<'r>],
    pub components: usize,
    pub first: usize,
    pub count: usize,
}

impl<'r> Inputs<'r> {
    pub fn new(columns: &'r [Column<'r>], components: usize, count: usize) -> Self {
        Self { columns, components, first: 0, count }
    }

    pub fn part(self, members: Range<usize>) -> Self {
        Self { first: self.first + members.start, count: members.len(), ..self }
    }

    #[inline(always)]
    pub fn row(self, member: usize) -> impl Iterator<Item = f64> {
        self.columns.iter().map(move |column| column.values[(self.first + member) * column.stride])
    }

    #[inline(always)]
    pub fn start(self, member: usize) -> impl Iterator<Item = f64> {
        self.row(member).take(self.components)
    }

    /// The columns of these members alone, with other `starts` in rows.
    pub fn with_starts(self, starts: &'r [f64]) -> Vec<Column<'r>> {
        let moved =
            |column: &Column<'r>| Column { values: &column.values[self.first * column.stride..], ..*column };
        columns(starts, self.components).chain(self.columns[self.components..].iter().map(moved)).collect()
    }
}

/// Where their results go, by member, time and component. `stds` is empty unless the solver has error bars.
pub struct Outputs<'r> {
    pub states: &'r mut [f64],
    pub stds: &'r mut [f64],
}

impl Outputs<'_> {
    /// In pieces of so many numbers.
    pub fn pieces(&mut self, size: usize) -> Vec<Outputs<'_>> {
        let mut stds = self.stds.chunks_mut(size);
        self.states
            .chunks_mut(size)
            .map(|states| Outputs { states, stds: stds.next().unwrap_or_default() })
            .collect()
    }
}
