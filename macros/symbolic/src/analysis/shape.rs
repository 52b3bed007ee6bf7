//! What a method's stages are, and what that makes it on nonlinear problems.

use super::order::{Accuracy, stage_order};
use super::{Slack, nonlinear, steps};
use crate::Family;
use crate::algebra::real::Real;
use crate::coefficients::Coefficients;
use crate::table::{Table, same_row};

#[derive(Default)]
pub struct Shape {
    /// Of the stages of dense output too.
    pub nodes: Vec<f64>,
    pub stage_order: usize,
    pub fsal: bool,
    pub stiffly_accurate: bool,
    pub algebraically_stable: bool,
    pub symplectic: bool,
    pub ssp_coefficient: f64,
}

impl Shape {
    /// `tables` are those of [`Coefficients::linear`].
    pub fn of(coefficients: &Coefficients, tables: &[Table], main: &Accuracy, slack: Slack) -> Self {
        let (table, last, tolerance) = (&tables[0], tables[0].stages() - 1, coefficients.tolerance());
        let nodes = nodes(coefficients, table);
        let ends_on_a_stage = |table: &Table| same_row(&table.a[last], table.b(), slack.identity);
        let stiffly_accurate =
            ends_on_a_stage(table) && (coefficients.family().is_butcher() || nodes[last] == 1.0);
        let fsal =
            stiffly_accurate && table.a[0].iter().all(Real::is_zero) && (nodes[0], nodes[last]) == (0.0, 1.0);
        let common = Self { nodes, stage_order: 1, fsal, stiffly_accurate, ..Self::default() };
        match coefficients.family() {
            Family::RungeKutta | Family::LowStorage => Self {
                stage_order: stage_order(table, main.order, tolerance),
                algebraically_stable: nonlinear::is_algebraically_stable(table, slack),
                symplectic: nonlinear::is_symplectic(table, slack),
                ssp_coefficient: nonlinear::ssp_coefficient(table, main.residual),
                ..common
            },
            Family::Imex => Self {
                stage_order: stage_order(table, main.order, tolerance),
                fsal: fsal && ends_on_a_stage(&tables[1]),
                ssp_coefficient: nonlinear::ssp_coefficient(&tables[1], main.residual),
                ..common
            },
            Family::Rosenbrock => common,
            family @ (Family::Nystrom | Family::Splitting) => Self {
                // A force that reads the velocity is not given the final one.
                fsal: fsal && (family == Family::Splitting || tables[1].a.is_empty()),
                stiffly_accurate: false,
                symplectic: nonlinear::is_symplectic_nystrom(table, tables[1].b(), slack),
                ..common
            },
        }
    }
}

fn nodes(coefficients: &Coefficients, table: &Table) -> Vec<f64> {
    let values = match coefficients.family() {
        Family::Nystrom | Family::Splitting => table.given_nodes(),
        Family::Rosenbrock => coefficients.standard()[0].row_sums(),
        _ => table.row_sums(),
    };
    let node = |(value, given): (f64, &Option<Real>)| {
        given.as_ref().filter(|_| coefficients.nodes_as_given).map_or(value, Real::to_f64)
    };
    steps::nodes(&values, coefficients.tolerance()).into_iter().zip(&table.nodes).map(node).collect()
}
