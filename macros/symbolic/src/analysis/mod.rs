//! The properties of a method.

pub mod conditions;
mod interpolant;
mod linear;
mod nonlinear;
pub mod order;
mod oscillator;
mod rational;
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
    let (family, tables, tolerance) =
        (coefficients.family(), coefficients.linear(), coefficients.tolerance());
    let (table, s) = (&tables[0], tables[0].stages());
    let (main, embedded) = (&orders.weights[0], orders.weights.get(1));
    let other_order = |of: Family| other.filter(|_| family == of).map(|other| other.weights[0].order);
    let slack = Slack::new(coefficients, main.residual);
    let linear_order = other_order(Family::RungeKutta).unwrap_or(main.order);
    let linear = Linear::of(declaration, coefficients, &tables, linear_order, slack);

    let (is_butcher, is_second_order) = (family.is_butcher(), family.is_second_order());
    let reads_velocity = family == Family::Nystrom && !tables[1].a.is_empty();
    let nodes = match family {
        _ if coefficients.nodes_as_given => given_nodes(table, tolerance),
        _ if is_second_order => steps::nodes(&table.given_nodes(), tolerance),
        Family::Rosenbrock => steps::nodes(&coefficients.standard()[0].row_sums(), tolerance),
        _ => steps::nodes(&table.row_sums(), tolerance),
    };
    let equals_b = |table: &Table, row: usize| same_row(&table.a[row], table.b(), slack.identity);
    let ends_on_a_stage = equals_b(table, s - 1) && (is_butcher || nodes[s - 1] == 1.0);
    let starts_explicitly = table.a[0].iter().all(Real::is_zero) && nodes[0] == 0.0;
    let stage_order = if is_butcher || family == Family::Imex {
        order::stage_order(table, main.order, tolerance)
    } else {
        1
    };
    let transform = transform(declaration, table)?;

    let dense_order = orders.dense.as_ref().map(|dense| dense.order);
    let mut steps = steps::of_family(coefficients);
    if is_butcher {
        let collocation = || interpolant::collocation(&table.row_sums());
        let polynomials = table.dense.clone().or_else(|| (stage_order >= s).then(collocation).flatten());
        steps.dense_stages = (s..nodes.len()).map(|i| (nodes[i], rounded(&table.a[i]))).collect();
        steps.dense_starts_at_end = table.a.len() > s && equals_b(table, s) && nodes[s] == 1.0;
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
        fsal: ends_on_a_stage
            && starts_explicitly
            && nodes[s - 1] == 1.0
            && if family == Family::Imex { equals_b(&tables[1], s - 1) } else { !reads_velocity },
        stiffly_accurate: ends_on_a_stage && !is_second_order,
        a_stable: linear.a_stable,
        l_stable: linear.l_stable,
        algebraically_stable: is_butcher && nonlinear::is_algebraically_stable(table, slack),
        symplectic: if is_second_order {
            nonlinear::is_symplectic_nystrom(table, tables[1].b(), slack)
        } else {
            is_butcher && nonlinear::is_symplectic(table, slack)
        },
        real_stability_interval: linear.real_interval,
        imaginary_stability_interval: linear.imaginary_interval,
        ssp_coefficient: match family {
            Family::RungeKutta | Family::LowStorage => nonlinear::ssp_coefficient(table, main.residual),
            Family::Imex => nonlinear::ssp_coefficient(&tables[1], main.residual),
            _ => 0.0,
        },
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

fn given_nodes(table: &Table, tolerance: f64) -> Vec<f64> {
    let sums = steps::nodes(&table.row_sums(), tolerance);
    table.nodes.iter().zip(sums).map(|(given, sum)| given.as_ref().map_or(sum, Real::to_f64)).collect()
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
