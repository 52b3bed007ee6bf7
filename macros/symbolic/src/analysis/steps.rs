//! The rows that a step of each family sums.

use super::interpolant;
use crate::algebra::linear::{Matrix, square, transposed};
use crate::algebra::real::{Real, rounded};
use crate::coefficients::Coefficients;
use crate::families::{in_other_slopes, inverse_of_unit_lower};
use crate::table::Table;
use crate::{Family, Steps};

/// Each embedded row less b.
pub fn errors(table: &Table) -> Vec<Vec<f64>> {
    let differences = |row: &Vec<Real>| row.iter().zip(table.b()).map(|(x, b)| (x - b).to_f64()).collect();
    table.weights[1..].iter().map(differences).collect()
}

/// The interpolant's rows, from its polynomials.
pub fn dense(polynomials: Option<&Matrix>) -> Vec<Vec<f64>> {
    polynomials.into_iter().flat_map(interpolant::centred).map(|row| rounded(&row)).collect()
}

/// The ends of the step are kept exact, so that a stage never falls outside it.
pub fn nodes(values: &[Real], tolerance: f64) -> Vec<f64> {
    let node = |value: &Real| match value {
        _ if value.within(tolerance) => 0.0,
        _ if (value - Real::integer(1)).within(tolerance) => 1.0,
        _ => value.to_f64(),
    };
    values.iter().map(node).collect()
}

/// The stages and the sums. A Rosenbrock method that one factorisation cannot serve has none.
pub fn of_family(coefficients: &Coefficients) -> Steps {
    let tables = coefficients.standard();
    let nodes = |values: Vec<Real>| nodes(&values, coefficients.tolerance());
    let half = |scalars: Vec<f64>, a: &Matrix| -> Vec<_> {
        let row = |i: usize| a.get(i).map_or(Vec::new(), |row| rounded(&row[..i]));
        scalars.into_iter().enumerate().map(|(i, scalar)| (scalar, row(i))).collect()
    };
    let scalars = |values: &[Real]| half(rounded(values), &Vec::new());
    let steps = |first: Vec<_>, second: Vec<_>, summed: &[Table]| Steps {
        halves: first.into_iter().zip(second).collect(),
        solution: summed.iter().map(|table| rounded(table.b())).collect(),
        errors: summed.iter().flat_map(errors).collect(),
        ..Steps::default()
    };
    match coefficients.family() {
        Family::RungeKutta => steps(Vec::new(), Vec::new(), &tables),
        Family::LowStorage => {
            let columns = transposed(&coefficients.tables[0].a);
            steps(scalars(&columns[0]), scalars(&columns[1]), &tables)
        }
        Family::Imex => {
            let [explicit, implicit] = [0, 1].map(|i| half(nodes(tables[i].row_sums()), &tables[i].a));
            // The explicit slopes follow the implicit ones.
            let rows = tables[1]
                .weights
                .iter()
                .zip(&tables[0].weights)
                .map(|(first, second)| [&first[..], second].concat());
            steps(explicit, implicit, &[Table::new(Vec::new(), rows.collect())])
        }
        Family::Rosenbrock => {
            let (alpha, gamma, s) = (&tables[0], &tables[1].a, tables[0].stages());
            let diagonal = &gamma[0][0];
            if !diagonal.is_positive()
                || (0..s).any(|i| !(&gamma[i][i] - diagonal).within(coefficients.tolerance()))
            {
                return Steps::default();
            }
            // In these slopes no stage multiplies by the Jacobian (Hairer and Wanner, volume II, IV.7.25).
            let inverse = inverse_of_unit_lower(&square(s, |i, j| &gamma[i][j] / diagonal));
            let polynomials = alpha
                .dense
                .clone()
                .unwrap_or_else(|| interpolant::rosenbrock(alpha, &coefficients.linear()[0].a));
            let alpha = &Table { dense: Some(polynomials), ..alpha.clone() };
            let (table, coupling) =
                (in_other_slopes(alpha, &inverse), square(s, |i, j| -inverse[i][j].clone()));
            let (first, second) =
                (half(nodes(alpha.row_sums()), &table.a), half(nodes(tables[1].row_sums()), &coupling));
            Steps { dense: dense(table.dense.as_ref()), ..steps(first, second, &[table]) }
        }
        Family::Nystrom => {
            let nodes = nodes(tables[0].given_nodes());
            steps(half(nodes.clone(), &tables[0].a), half(nodes, &tables[1].a), &tables)
        }
        Family::Splitting => steps(scalars(tables[0].b()), scalars(tables[1].b()), &[]),
    }
}
