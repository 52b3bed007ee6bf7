//! The properties of a method.

pub mod conditions;
mod interpolant;
mod nonlinear;
pub mod order;
mod rational;
mod stability;
mod transform;
pub mod trees;

use std::cell::LazyCell;

use proc_macro2::Span;

use crate::algebra::polynomial::Polynomial;
use crate::algebra::real::{Real, rounded};
use crate::coefficients::{self, Coefficients};
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::Declaration;
use crate::{ErrorEstimate, Method, Steps, Tableau, Transform, printing};
use order::{Accuracy, Orders};
use rational::Rational;
use stability::Stability;

/// How far rounded coefficients may miss an identity that the ideal method meets. Zero for exact ones.
#[derive(Clone, Copy, Debug)]
struct Slack {
    identity: f64,
}

impl Slack {
    /// The residual and the last place only hint at the rounding, so they are given a wide margin.
    fn new(coefficients: &Coefficients, residual: f64) -> Self {
        Self { identity: coefficients.tolerance.min(1e4 * residual.max(coefficients.last_place)) }
    }

    /// A generous bound on the error of one entry.
    fn entry(self) -> f64 {
        (100.0 * self.identity).min(1e-6)
    }
}

pub fn describe(declaration: &Declaration, coefficients: &Coefficients, orders: &Orders) -> Result<Method> {
    let s = coefficients.stages();
    let (main, embedded) = (&orders.weights[0], orders.weights.get(1));
    let slack = Slack::new(coefficients, main.residual);
    let stability = Stability::of(coefficients, main.order, slack);
    let (written, ideal) = (&stability.written, &stability.ideal);
    let (learnability_order, learnability_constant) = stability.learnability_term();
    let stage_order = order::stage_order(coefficients, main.order);
    let nodes = nodes(declaration, coefficients);
    let equals_b = |row: &Vec<Real>| {
        let b = coefficients.b().iter().chain(std::iter::repeat(const { &Real::ZERO }));
        row.iter().zip(b).all(|(a, b)| (a - b).within(slack.identity))
    };
    let stiffly_accurate = equals_b(&coefficients.a[s - 1]);
    let starts_explicitly = coefficients.a[0].iter().all(Real::is_zero) && nodes[0] == 0.0;
    let transform = transform(declaration, coefficients)?;

    let differences =
        |row: &Vec<Real>| row.iter().zip(coefficients.b()).map(|(x, b)| (x - b).to_f64()).collect();
    let mut errors: Vec<Vec<f64>> = coefficients.weights[1..].iter().map(differences).collect();
    let mut estimate = embedded.map(|embedded| ErrorEstimate {
        weights: errors[0].clone(),
        start_weight: 0.0,
        order: embedded.order,
        second_order: orders.weights.get(2).map(|second| second.order),
    });
    if let Some(span) = declaration.claims.hairer_wanner {
        let suits = main.order >= s && stage_order + 1 >= s;
        let derived = estimate.insert(hairer_wanner(span, coefficients, transform.as_ref(), suits)?);
        errors = vec![derived.weights.clone()];
    }

    let collocation = || interpolant::collocation(&coefficients.row_sums());
    let polynomials = coefficients.dense.clone().or_else(|| (stage_order >= s).then(collocation).flatten());
    let dense_order = orders.dense.as_ref().map(|dense| dense.order);
    let steps = Steps {
        errors,
        dense_stages: (s..nodes.len()).map(|i| (nodes[i], rounded(&coefficients.a[i]))).collect(),
        dense_starts_at_end: coefficients.a.get(s).is_some_and(equals_b) && nodes[s] == 1.0,
        dense: polynomials.iter().flat_map(interpolant::centred).map(|row| rounded(&row)).collect(),
        interpolant_order: dense_order.unwrap_or(if polynomials.is_some() { s } else { 0 }),
    };

    let sums = coefficients.row_sums();
    let node_defects =
        coefficients.nodes[..s].iter().zip(&sums).flat_map(|(node, sum)| Some(node.as_ref()? - sum));
    let [p, q] = closed_forms(declaration, ideal);
    let tableau = Tableau {
        name: declaration.header.name.to_string(),
        summary: declaration.header.summary(),
        a: coefficients.step_matrix().iter().map(|row| rounded(row)).collect(),
        b: rounded(coefficients.b()),
        c: nodes[..s].to_vec(),
        order: main.order,
        embedded_order: embedded.map(|embedded| embedded.order),
        dense_order,
        stage_order,
        explicit: coefficients.is_zero_from(0),
        fsal: stiffly_accurate && starts_explicitly && nodes[s - 1] == 1.0,
        stiffly_accurate,
        a_stable: stability.a_stable,
        l_stable: stability.l_stable(),
        algebraically_stable: nonlinear::is_algebraically_stable(coefficients, slack),
        symplectic: nonlinear::is_symplectic(coefficients, slack),
        real_stability_interval: stability.real_interval,
        imaginary_stability_interval: stability.imaginary_interval,
        ssp_coefficient: nonlinear::ssp_coefficient(coefficients, main.residual),
        principal_error_norm: main.error_norm(),
        embedded_principal_error_norm: embedded.map(Accuracy::error_norm),
        rounded: main.residual > 0.0
            || !written.p.minus(&ideal.p).is_zero()
            || written.q.degree() > ideal.q.degree(),
        order_residual: main.residual,
        next_order_residual: main.next.residual.abs(),
        embedded_order_residual: embedded.map(|embedded| embedded.residual),
        dense_order_residual: orders.dense.as_ref().map(|dense| dense.residual),
        row_sum_residual: node_defects.map(|defect| defect.size()).fold(0.0, f64::max),
        stability_numerator: rounded(written.p.coefficients()),
        stability_denominator: rounded(written.q.coefficients()),
        ideal_numerator: rounded(ideal.p.coefficients()),
        ideal_denominator: rounded(ideal.q.coefficients()),
        learnability_order,
        learnability_constant: learnability_constant.to_f64(),
        defect_series: rounded(&stability.defect),
        printed: printing::tableau(declaration, coefficients),
        stability_formula: printing::ratio(&p, &q),
        learnability_equation: printing::learnability_equation(&p, &q),
        estimate,
        transform,
    };
    Ok(Method { header: declaration.header.clone(), tableau, steps })
}

/// The terms of P and Q as text.
fn closed_forms(declaration: &Declaration, r: &Rational) -> [Vec<printing::Term>; 2] {
    let conjugate = LazyCell::new(|| {
        coefficients::conjugate(declaration).map(|(radicand, tableau)| (radicand, Rational::of(&tableau)))
    });
    let terms = |part: fn(&Rational) -> &Polynomial| {
        let conjugate_of = |k| conjugate.as_ref().map(|(radicand, r)| (*radicand, part(r).coefficient(k)));
        printing::terms(part(r), conjugate_of)
    };
    [terms(|r| &r.p), terms(|r| &r.q)]
}

/// The row sums, which are what the order conditions assume. The ends of the step are kept exact so that
/// a stage never falls outside it.
fn nodes(declaration: &Declaration, coefficients: &Coefficients) -> Vec<f64> {
    let node = |(sum, given): (Real, &Option<Real>)| match given {
        Some(given) if declaration.claims.nodes_as_given => given.to_f64(),
        _ if sum.within(coefficients.tolerance) => 0.0,
        _ if (&sum - Real::integer(1)).within(coefficients.tolerance) => 1.0,
        _ => sum.to_f64(),
    };
    coefficients.row_sums().into_iter().zip(&coefficients.nodes).map(node).collect()
}

fn transform(declaration: &Declaration, coefficients: &Coefficients) -> Result<Option<Transform>> {
    if coefficients.is_zero_from(1) {
        return Ok(None);
    }
    let message = "A is too far from any matrix with a basis of eigenvectors to be used in double precision";
    let found = transform::transform(&coefficients.step_matrix());
    found.map(Some).ok_or_else(|| Diagnostic::new(declaration.header.name.span(), message))
}

/// The estimate of Hairer and Wanner, volume II, IV.8. With gamma a real eigenvalue of A it is gamma h
/// times the slope at the start, less that slope as extrapolated from the stages.
fn hairer_wanner(
    span: Span,
    coefficients: &Coefficients,
    transform: Option<&Transform>,
    suits: bool,
) -> Result<ErrorEstimate> {
    let refuse = |need: &str| Diagnostic::new(span, format!("Hairer and Wanner's estimate needs {need}"));
    if coefficients.weights.len() > 1 {
        return Err(refuse("a method without an embedded row"));
    }
    let gamma = transform.and_then(|transform| transform.real.first()).filter(|&&gamma| gamma > 0.0);
    let &gamma = gamma.ok_or_else(|| {
        refuse("a fully implicit method whose A has a positive real eigenvalue")
            .help("Radau IIA methods have one when their number of stages is odd")
    })?;
    let nodes = &coefficients.row_sums()[..coefficients.stages()];
    let basis = interpolant::lagrange_basis(nodes).filter(|_| !nodes.iter().any(|c| c.within(1e-9)));
    let basis = basis.ok_or_else(|| refuse("nodes that differ from each other and from 0"))?;
    if !suits {
        return Err(refuse("an order of at least s and a stage order of at least s - 1, for s stages"));
    }
    let weights = basis.iter().map(|l| (l.coefficient(0) * Real::from_f64(-gamma)).to_f64()).collect();
    Ok(ErrorEstimate { weights, start_weight: gamma, order: nodes.len(), second_order: None })
}
