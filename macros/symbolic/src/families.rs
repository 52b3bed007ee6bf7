//! Each family in the terms that the analysis knows: standard tableaus, and coloured trees over them.

use crate::Family;
use crate::algebra::linear::{Matrix, product, square, transposed};
use crate::algebra::real::Real;
use crate::analysis::theories::{self, Theory};
use crate::coefficients::Coefficients;
use crate::syntax::Form;
use crate::table::Table;

/// The tables that a theory's colours refer to. The first has every row of weights.
pub struct Coloured {
    pub theory: &'static Theory,
    pub tables: Vec<Table>,
}

impl Coefficients {
    pub fn family(&self) -> Family {
        match self.form {
            Form::Butcher => Family::RungeKutta,
            Form::Imex => Family::Imex,
            Form::Rosenbrock | Form::Transformed => Family::Rosenbrock,
            Form::Nystrom => Family::Nystrom,
            Form::Splitting => Family::Splitting,
            Form::Williamson => Family::LowStorage,
        }
    }

    /// A tableau for each block, in which weights add up to 1 and rows to their nodes, except for a position's.
    pub fn standard(&self) -> Vec<Table> {
        match (self.form, &self.tables[..]) {
            (Form::Transformed, [first, second]) => untransformed(first, second),
            (Form::Splitting, [kick, drift]) => vec![running_sums(kick.b(), 1), running_sums(drift.b(), 0)],
            (Form::Williamson, [stages]) => vec![butcher(stages)],
            _ => self.tables.clone(),
        }
    }

    /// The method on the problems that kutta solves with it.
    pub fn coloured(&self) -> Coloured {
        let mut tables = self.standard();
        let theory = match self.form {
            Form::Butcher if self.has_own_nodes() => {
                tables.push(diagonal(&tables[0].given_nodes()));
                &theories::OWN_NODES
            }
            Form::Butcher | Form::Williamson => &theories::RUNGE_KUTTA,
            Form::Imex => &theories::IMEX,
            Form::Rosenbrock | Form::Transformed => {
                tables[1].a = beta(&tables);
                &theories::ROSENBROCK
            }
            Form::Nystrom => {
                let nodes = tables[0].given_nodes();
                tables.extend([diagonal(&vec![Real::integer(1); nodes.len()]), diagonal(&nodes)]);
                if tables[1].a.is_empty() { &theories::NYSTROM } else { &theories::NYSTROM_WITH_VELOCITY }
            }
            Form::Splitting => &theories::QUADRATIC_KINETIC_ENERGY,
        };
        Coloured { theory, tables }
    }

    /// The method on the other class of problems for which it has an order, if there is one.
    pub fn otherwise_coloured(&self) -> Option<Coloured> {
        let theory = match self.form {
            Form::Butcher if self.has_own_nodes() => &theories::RUNGE_KUTTA,
            Form::Rosenbrock | Form::Transformed => &theories::INEXACT_JACOBIAN,
            Form::Splitting => &theories::ANY_KINETIC_ENERGY,
            _ => return None,
        };
        let mut tables = self.standard();
        tables[0].weights.truncate(if self.form == Form::Butcher { usize::MAX } else { 1 });
        tables[0].dense.take_if(|_| self.form != Form::Butcher);
        Some(Coloured { theory, tables })
    }

    fn has_own_nodes(&self) -> bool {
        self.nodes_as_given && !self.tables[0].node_defects().all(|defect| defect.within(self.tolerance()))
    }

    /// The method on linear problems. The first table is a Butcher tableau, which is the implicit one of a
    /// pair, or else the position's of a Nystrom method. The second has the other part.
    pub fn linear(&self) -> Vec<Table> {
        let mut tables = self.standard();
        match self.family() {
            Family::Imex => tables.reverse(),
            Family::Rosenbrock => tables[0].a = beta(&tables),
            Family::Splitting => tables = vec![positions(&tables[0], &tables[1]), tables.swap_remove(0)],
            _ => {}
        }
        tables
    }
}

fn diagonal(entries: &[Real]) -> Table {
    Table::new(square(entries.len(), |i, j| if i == j { entries[i].clone() } else { Real::ZERO }), Vec::new())
}

/// `alpha + gamma`.
fn beta(tables: &[Table]) -> Matrix {
    square(tables[0].a.len(), |i, j| &tables[0].a[i][j] + &tables[1].a[i][j])
}

/// The tableau whose stage i has taken the first `i + ahead` of these steps.
fn running_sums(steps: &[Real], ahead: usize) -> Table {
    let a = square(steps.len(), |i, j| if j < i + ahead { steps[j].clone() } else { Real::ZERO });
    Table::new(a, vec![steps.to_vec()])
}

/// The tableaus of alpha and gamma from RODAS's a, m and C (Hairer and Wanner, volume II, IV.7.25).
fn untransformed(first: &Table, second: &Table) -> Vec<Table> {
    let lower = inverse_of_unit_lower(&square(second.a.len(), |i, j| -(&second.b()[0] * &second.a[i][j])));
    let gamma = square(lower.len(), |i, j| &second.b()[0] * &lower[i][j]);
    let alpha = in_other_slopes(first, &gamma);
    vec![alpha, Table { a: gamma, nodes: second.nodes.clone(), ..Table::default() }]
}

/// The same sums in the slopes `k`, where the table's own are `matrix k`.
pub fn in_other_slopes(table: &Table, matrix: &Matrix) -> Table {
    Table {
        a: product(&table.a, matrix),
        nodes: table.nodes.clone(),
        weights: product(&table.weights, matrix),
        dense: table.dense.as_ref().map(|dense| product(&transposed(matrix), dense)),
    }
}

/// The inverse of the matrix that has ones on its diagonal and these entries below it.
pub fn inverse_of_unit_lower(below: &Matrix) -> Matrix {
    let mut inverse = square(below.len(), |i, j| Real::integer(u8::from(i == j)));
    for i in 0..below.len() {
        let row: Vec<_> =
            (0..i).map(|j| -(j..i).map(|k| &below[i][k] * &inverse[k][j]).sum::<Real>()).collect();
        inverse[i].splice(..i, row);
    }
    inverse
}

/// The tableau that Williamson's two registers carry out (J. Comput. Phys. 35, 1980).
fn butcher(stages: &Table) -> Table {
    let zeros = vec![Real::ZERO; stages.a.len()];
    let (mut increment, mut rows) = (zeros.clone(), vec![zeros]);
    for (i, stage) in stages.a.iter().enumerate() {
        increment.iter_mut().for_each(|x| *x = &*x * &stage[0]);
        increment[i] = Real::integer(1);
        rows.push(rows[i].iter().zip(&increment).map(|(x, y)| x + y * &stage[1]).collect());
    }
    let weights = rows.split_off(stages.a.len());
    Table { a: rows, nodes: stages.nodes.clone(), weights, dense: None }
}

/// The position's tableau of the Nystrom method that a splitting is when the kinetic energy is quadratic.
fn positions(kick: &Table, drift: &Table) -> Table {
    let nodes = drift.row_sums().into_iter().map(Some).collect();
    Table { a: product(&drift.a, &kick.a), nodes, weights: product(&drift.weights, &kick.a), dense: None }
}
