//! The properties of a method.

pub mod conditions;
mod interpolant;
mod linear;
mod nonlinear;
pub mod order;
mod oscillator;
mod rational;
mod shape;
mod stability;
mod steps;
pub mod survey;
pub mod theories;
mod transform;
pub mod trees;
mod uncertain;

use proc_macro2::Span;

use crate::algebra::real::{Real, rounded};
use crate::coefficients::Coefficients;
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::Declaration;
use crate::table::{Table, same_row};
use crate::{ErrorEstimate, Family, Method, Tableau, Transform, layout};
use linear::Linear;
use order::{Accuracy, Orders};
use shape::Shape;

/// How far rounded coefficients may miss an identity that the ideal method meets. Zero for exact ones.
#[derive(Clone, Copy, Debug)]
pub struct Slack {
    identity: f64,
}

impl Slack {
    /// The residual and the last place only hint at the rounding, so they are given a wide margin.
    fn new(coefficients: &Coefficients, residual: f64) -> Self {
        Self { identity: coefficients.tolerance().min(1e4 * residual.max(coefficients.rounding.last_place)) }
    }

    /// A generous bound on the error of one entry.
    fn entry(self) -> f64 {
        (100.0 * self.identity).min(1e-6).max(self.identity)
    }
}

/// `other` has the orders on the family's other class of problems.
pub fn describe(
    declaration: &Declaration,
    coefficients: &Coefficients,
    orders: &Orders,
    other: Option<&Orders>,
) -> Result<Method> {
    let (family, tables) = (coefficients.family(), coefficients.linear());
    let (table, s) = (&tables[0], tables[0].stages());
    let (main, embedded) = (&orders.weights[0], orders.weights.get(1));
    let other_order = |of: Family| other.filter(|_| family == of).map(|other| other.weights[0].order);
    let slack = Slack::new(coefficients, main.residual);
    let linear_order = other_order(Family::RungeKutta).unwrap_or(main.order);
    let linear = Linear::of(declaration, coefficients, &tables, linear_order, slack);

    let shape = Shape::of(coefficients, &tables, main, slack);
    let (nodes, stage_order) = (&shape.nodes, shape.stage_order);
    let transform = transform(declaration, table)?;

    let dense_order = orders.dense.as_ref().map(|dense| dense.order);
    let mut steps = steps::of_family(coefficients);
    if family.is_butcher() {
        let collocation = || interpolant::collocation(&table.row_sums());
        let polynomials = table.dense.clone().or_else(|| (stage_order >= s).then(collocation).flatten());
        steps.dense_stages = (s..nodes.len()).map(|i| (nodes[i], rounded(&table.a[i]))).collect();
        steps.dense_starts_at_end =
            table.a.get(s).is_some_and(|row| same_row(row, table.b(), slack.identity)) && nodes[s] == 1.0;
        steps.dense = steps::dense(polynomials.as_ref());
        steps.interpolant_order = if polynomials.is_some() { s } else { 0 };
    }
    steps.interpolant_order = dense_order.unwrap_or(steps.interpolant_order);

    let mut estimate = embedded.map(|embedded| ErrorEstimate {
        weights: steps::errors(table).swap_remove(0),
        start_weight: 0.0,
        order: embedded.order,
        second_order: orders.weights.get(2).map(|second| second.order),
    });
    if let Some(span) = declaration.claims.hairer_wanner {
        let suits = main.order >= s && stage_order + 1 >= s;
        let derived = estimate.insert(hairer_wanner(span, table, transform.as_ref(), suits)?);
        steps.errors = vec![derived.weights.clone()];
    }

    // A position's nodes are not sums, and a stage of dense output is no part of the step.
    let summed = coefficients.standard().into_iter().skip(usize::from(family == Family::Nystrom));
    let node_defects = summed.map(|mut table| {
        table.nodes.truncate(s);
        table.node_defects().map(|defect| defect.size()).fold(0.0, f64::max)
    });
    let tableau = Tableau {
        name: declaration.header.name.to_string(),
        summary: declaration.header.summary(),
        family,
        a: table.step_matrix().iter().map(|row| rounded(row)).collect(),
        b: rounded(table.b()),
        c: nodes[..s].to_vec(),
        order: main.order,
        order_is_lower_bound: main.is_lower_bound,
        autonomous_order: other_order(Family::RungeKutta),
        inexact_jacobian_order: other_order(Family::Rosenbrock),
        any_kinetic_energy_order: other_order(Family::Splitting),
        embedded_order: embedded.map(|embedded| embedded.order),
        dense_order,
        stage_order,
        explicit: table.is_zero_from(0),
        fsal: shape.fsal,
        stiffly_accurate: shape.stiffly_accurate,
        a_stable: linear.a_stable,
        l_stable: linear.l_stable,
        algebraically_stable: shape.algebraically_stable,
        symplectic: shape.symplectic,
        real_stability_interval: linear.real_interval,
        imaginary_stability_interval: linear.imaginary_interval,
        ssp_coefficient: shape.ssp_coefficient,
        principal_error_norm: main.error_norm(),
        embedded_principal_error_norm: embedded.map(Accuracy::error_norm),
        rounded: main.residual > 0.0 || linear.rounded,
        order_residual: main.residual,
        next_order_residual: main.next.size(),
        embedded_order_residual: embedded.map(|embedded| embedded.residual),
        dense_order_residual: orders.dense.as_ref().map(|dense| dense.residual),
        row_sum_residual: node_defects.fold(0.0, f64::max),
        stability_numerator: linear.written.0,
        stability_denominator: linear.written.1,
        ideal_numerator: linear.ideal.0,
        ideal_denominator: linear.ideal.1,
        learnability_order: linear.learnability.0,
        learnability_constant: linear.learnability.1,
        defect_series: linear.defect,
        printed: layout::aligned(declaration, coefficients),
        source: layout::source(declaration),
        stability_formula: linear.formula,
        learnability_equation: linear.equation,
        estimate,
        transform,
    };
    Ok(Method { header: declaration.header.clone(), tableau, steps })
}

fn transform(declaration: &Declaration, table: &Table) -> Result<Option<Transform>> {
    if table.is_zero_from(1) {
        return Ok(None);
    }
    let message = "A is too far from any matrix with a basis of eigenvectors to be used in double precision";
    let found = transform::transform(&table.step_matrix());
    found.map(Some).ok_or_else(|| Diagnostic::new(declaration.header.name.span(), message))
}

/// The estimate of Hairer and Wanner, volume II, IV.8. With gamma a real eigenvalue of A it is gamma h
/// times the slope at the start, less that slope as extrapolated from the stages.
fn hairer_wanner(
    span: Span,
    table: &Table,
    transform: Option<&Transform>,
    suits: bool,
) -> Result<ErrorEstimate> {
    let refuse = |need: &str| Diagnostic::new(span, format!("Hairer and Wanner's estimate needs {need}"));
    if table.weights.len() > 1 {
        return Err(refuse("a method without an embedded row"));
    }
    let gamma = transform.and_then(|transform| transform.real.first()).filter(|&&gamma| gamma > 0.0);
    let &gamma = gamma.ok_or_else(|| {
        refuse("a fully implicit method whose A has a positive real eigenvalue")
            .help("Radau IIA methods have one when their number of stages is odd")
    })?;
    let nodes = &table.row_sums()[..table.stages()];
    let basis = interpolant::lagrange_basis(nodes).filter(|_| !nodes.iter().any(|c| c.within(1e-9)));
    let basis = basis.ok_or_else(|| refuse("nodes that differ from each other and from 0"))?;
    if !suits {
        return Err(refuse("an order of at least s and a stage order of at least s - 1, for s stages"));
    }
    let weights = basis.iter().map(|l| (l.coefficient(0) * Real::from_f64(-gamma)).to_f64()).collect();
    Ok(ErrorEstimate { weights, start_weight: gamma, order: nodes.len(), second_order: None })
}
