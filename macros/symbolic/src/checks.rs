//! What a declaration must satisfy, and the claims that it makes.

use crate::algebra::real::Real;
use crate::analysis::order::{Accuracy, Orders};
use crate::coefficients::Coefficients;
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::printing::{decimal, number};
use crate::syntax::{Claim, Declaration};
use crate::typos::{self, Suspect};
use crate::{Tableau, limits};

const ROWS: [&str; 3] = ["the weights", "the embedded weights", "the second embedded weights"];
const FORMULAS: [&str; 3] = ["the method", "the embedded solution", "the second embedded solution"];

/// The checks that need no rooted trees.
pub fn before_analysis(declaration: &Declaration, coefficients: &Coefficients) -> Result<()> {
    size(declaration, coefficients)?;
    nodes(declaration, coefficients)?;
    weights(declaration, coefficients)?;
    dense_end(declaration, coefficients)
}

fn size(declaration: &Declaration, coefficients: &Coefficients) -> Result<()> {
    let (s, most) = (coefficients.stages(), limits::FULLY_IMPLICIT_STAGES);
    let above =
        (0..s).flat_map(|i| (i + 1..s).map(move |j| (i, j))).find(|&(i, j)| !coefficients.a[i][j].is_zero());
    match above {
        Some((i, j)) if s > most => Err(Diagnostic::new(
            declaration.stages[i].entries[j].place,
            format!("this entry makes the method fully implicit, and those may have at most {most} stages"),
        )),
        _ => Ok(()),
    }
}

/// Points at the likely typing error if there is one, and otherwise at `place`.
fn blame(suspect: Option<Suspect>, place: Place, message: String, fallback: Option<String>) -> Diagnostic {
    match suspect {
        Some(suspect) => Diagnostic::new(suspect.place, message).help(suspect.advice),
        None => Diagnostic { place, message, help: fallback },
    }
}

/// Advice for a miss that is small enough to be rounding.
fn too_few_digits(miss: f64, coefficients: &Coefficients) -> Option<String> {
    let tolerance = coefficients.tolerance;
    let rounding = if coefficients.last_place > 0.0 { 1e3 * coefficients.last_place } else { 1.0 };
    (coefficients.has_rounded_decimal && miss.abs() < rounding.min(1e-4))
        .then(|| format!("the tolerance is {tolerance:e}; rounded coefficients may need more digits"))
}

fn nodes(declaration: &Declaration, coefficients: &Coefficients) -> Result<()> {
    for (i, sum) in coefficients.row_sums().iter().enumerate() {
        let (Some(written), Some(node)) = (&declaration.stages[i].node, &coefficients.nodes[i]) else {
            continue;
        };
        let miss = node - sum;
        if miss.within(coefficients.tolerance) {
            continue;
        }
        if !declaration.claims.nodes_as_given {
            let (node, sum) = (number(node), number(sum));
            let message = format!("the node of stage {} is {node}, but its row adds up to {sum}", i + 1);
            let suspect = typos::in_stage(declaration, coefficients, i, &miss);
            let fallback = too_few_digits(miss.to_f64(), coefficients).unwrap_or(
                "correct the node or the row; if they are meant to differ, add `#[nodes(as_given)]`".into(),
            );
            return Err(blame(suspect, written.place, message, Some(fallback)));
        }
        if i == 0 && coefficients.a[0].iter().all(Real::is_zero) {
            let message =
                "an explicit first stage is the slope at the start of the step, so its node must be 0";
            return Err(Diagnostic::new(written.place, message)
                .help("put a stage `0 | ;` before it, and give that one the weight 0"));
        }
    }
    Ok(())
}

fn weights(declaration: &Declaration, coefficients: &Coefficients) -> Result<()> {
    for (r, row) in coefficients.weights.iter().enumerate() {
        let place = declaration.weights[r].place;
        let sum: Real = row.iter().sum();
        let miss = Real::integer(1) - &sum;
        if !miss.within(coefficients.tolerance) {
            let message = format!("{} add up to {}, not 1", ROWS[r], number(&sum));
            if r > 0 && sum.within(coefficients.tolerance) {
                return Err(Diagnostic::new(place, message)
                    .help("these look like differences from b; write the embedded solution's own weights"));
            }
            let suspect = typos::in_weights(declaration, coefficients, r, &miss);
            return Err(blame(suspect, place, message, too_few_digits(miss.to_f64(), coefficients)));
        }
        if let Some(earlier) = coefficients.twin_of(r).filter(|&twin| twin < r) {
            let effect =
                if earlier == 0 { "the error estimate would always be zero" } else { "they add nothing" };
            return Err(Diagnostic::new(place, format!("{} equal {}, so {effect}", ROWS[r], ROWS[earlier]))
                .help("give a solution of another order, or leave the row out"));
        }
    }
    Ok(())
}

/// Dense output must end on the step's solution.
fn dense_end(declaration: &Declaration, coefficients: &Coefficients) -> Result<()> {
    let (Some(dense), Some(rows)) = (&declaration.dense, &coefficients.dense) else { return Ok(()) };
    for (i, row) in rows.iter().enumerate() {
        let (end, weight) =
            (row.iter().sum::<Real>(), coefficients.b().get(i).unwrap_or(const { &Real::ZERO }));
        let miss = weight - &end;
        if !miss.within(coefficients.tolerance) {
            let (stage, end, weight) = (i + 1, number(&end), number(weight));
            let message =
                format!("at theta = 1 this row gives {end}, but the weight of stage {stage} is {weight}");
            let suspect = typos::in_dense(declaration, coefficients, i, &miss);
            let fallback = too_few_digits(miss.to_f64(), coefficients)
                .unwrap_or("a row holds the coefficients of theta, theta^2, ... in that order".into());
            return Err(blame(suspect, dense.rows[i].place, message, Some(fallback)));
        }
    }
    Ok(())
}

pub fn orders(declaration: &Declaration, coefficients: &Coefficients, orders: &Orders) -> Result<()> {
    let claims = &declaration.claims;
    let check = |subject: &str, claim: Option<Claim<usize>>, found: Option<&Accuracy>, formula: usize| {
        let Some(Claim { value: claimed, place }) = claim else { return Ok(()) };
        let Some(found) = found else {
            return Err(Diagnostic::new(
                place,
                format!("this is the order of {subject}, which is not declared"),
            ));
        };
        let message = format!("{subject} has order {}, not {claimed}", found.order);
        if claimed > limits::ORDER {
            Err(Diagnostic::new(place, format!("orders above {} cannot be verified", limits::ORDER)))
        } else if claimed < found.order {
            Err(Diagnostic::new(place, message)
                .help("state the full order; the first row of weights is propagated"))
        } else if claimed > found.order {
            let message = format!("{message}: {}", failed_condition(orders, found));
            let suspect =
                typos::for_order(declaration, coefficients, &orders.forest, formula, found, claimed);
            Err(blame(suspect, place, message, too_few_digits(found.next.residual, coefficients)))
        } else {
            Ok(())
        }
    };
    if let ([Some(main), Some(embedded), _], [first, second, ..]) = (claims.orders, &orders.weights[..])
        && main.value != embedded.value
        && (main.value, embedded.value) == (second.order, first.order)
    {
        let message =
            format!("the first row of weights has order {} and the second {}", first.order, second.order);
        return Err(Diagnostic::new(main.place, message).help("the first row is the one that is propagated"));
    }
    for (r, subject) in FORMULAS.iter().enumerate() {
        check(subject, claims.orders[r], orders.weights.get(r), r)?;
    }
    let dense = |claim| check("the dense output", claim, orders.dense.as_ref(), orders.weights.len());
    dense(claims.dense_order)?;
    // Output that is not even of first order is a mistake, whatever is claimed.
    let inconsistent = orders.dense.as_ref().is_some_and(|dense| dense.order == 0);
    let block = declaration.dense.as_ref().filter(|_| inconsistent);
    dense(block.map(|block| Claim { value: 1, place: block.keyword.into() }))
}

fn failed_condition(orders: &Orders, found: &Accuracy) -> String {
    let level = found.next;
    let density = orders.forest.trees[level.tree].density;
    let (mut left, mut right) = (orders.forest.condition(level.tree), format!("1/{density}"));
    if density == 1 {
        right = "1".into();
    }
    if level.power > 0 {
        left = format!("the coefficient of theta^{} in {left}", level.power);
        if level.power != found.order + 1 {
            right = "0".into();
        }
    }
    format!("{left} should be {right}, and is off by {:.3e}", level.residual.abs())
}

pub fn requirements(declaration: &Declaration, tableau: &Tableau) -> Result<()> {
    match declaration.claims.required.iter().find(|claim| !(claim.value.holds)(tableau)) {
        Some(Claim { value: property, place }) => {
            let reason = reason(property.keyword, tableau);
            Err(Diagnostic::new(*place, format!("the method is not {}: {reason}", property.adjective)))
        }
        None => Ok(()),
    }
}

/// Why a method lacks a property.
fn reason(keyword: &str, tableau: &Tableau) -> String {
    let Tableau { a, b, .. } = tableau;
    let s = b.len();
    let pairs = || (0..s).flat_map(|i| (0..s).map(move |j| (i, j)));
    let entry = |(i, j): (usize, usize)| format!("a[{}][{}] is {}", i + 1, j + 1, decimal(a[i][j]));
    let negative_weight =
        b.iter().position(|&b| b < 0.0).map(|i| format!("b[{}] is {}", i + 1, decimal(b[i])));
    let m = |(i, j): (usize, usize)| b[i] * a[i][j] + b[j] * a[j][i] - b[i] * b[j];
    match keyword {
        "explicit" => pairs().find(|&(i, j)| j >= i && a[i][j] != 0.0).map(entry).unwrap_or_default(),
        "embedded" => "it has only one row of weights".into(),
        "fsal" if tableau.stiffly_accurate => "its stages do not start at t and end at t + h".into(),
        "fsal" | "stiffly_accurate" => {
            let gap = |j: &usize| (a[s - 1][*j] - b[*j]).abs();
            let j = (0..s).max_by(|x, y| gap(x).total_cmp(&gap(y))).unwrap_or(0);
            format!("{}, but b[{}] is {}", entry((s - 1, j)), j + 1, decimal(b[j]))
        }
        "l_stable" if tableau.a_stable => {
            let leading = |p: &[f64]| p[p.len() - 1];
            let limit = leading(&tableau.ideal_numerator) / leading(&tableau.ideal_denominator);
            format!("R(z) tends to {}, not 0", decimal(limit))
        }
        "a_stable" | "l_stable" => {
            match (tableau.real_stability_interval, tableau.imaginary_stability_interval) {
                (real, _) if real.is_finite() => format!("|R(z)| exceeds 1 beyond z = -{real:.6}"),
                (_, imaginary) if imaginary.is_finite() => {
                    format!("|R(z)| exceeds 1 beyond z = {imaginary:.6}i")
                }
                _ => "R has a pole in the left half plane".into(),
            }
        }
        "symplectic" => {
            let (i, j) = pairs().max_by(|&x, &y| m(x).abs().total_cmp(&m(y).abs())).unwrap_or_default();
            format!("b_i a_ij + b_j a_ji - b_i b_j is {:.3e} for i = {}, j = {}", m((i, j)), i + 1, j + 1)
        }
        "algebraically_stable" => negative_weight
            .unwrap_or("the matrix b_i a_ij + b_j a_ji - b_i b_j has a negative eigenvalue".into()),
        _ => negative_weight
            .or_else(|| pairs().find(|&(i, j)| a[i][j] < 0.0).map(entry))
            .unwrap_or("it has a zero coefficient on a stage that it depends on through another".into()),
    }
}
