//! What a declaration claims, against what was found.

use crate::analysis::order::{Accuracy, Orders};
use crate::checks::{blame, too_few_digits};
use crate::coefficients::Coefficients;
use crate::diagnostic::{Diagnostic, Result};
use crate::printing::decimal;
use crate::syntax::{Claim, Declaration};
use crate::{Family, Tableau, typos};

const FORMULAS: [&str; 3] = ["the method", "the embedded solution", "the second embedded solution"];

/// `other` has the orders on the family's other class of problems.
pub fn orders(
    declaration: &Declaration,
    coefficients: &Coefficients,
    orders: &Orders,
    other: Option<&Orders>,
) -> Result<()> {
    let judge = Judge { declaration, coefficients, orders };
    let Some(other) = other else { return judge.all() };
    let (subject, other) = match coefficients.family() {
        Family::Rosenbrock => ("with an inexact Jacobian the method", Judge { orders: other, ..judge }),
        Family::Splitting => ("with any kinetic energy the method", Judge { orders: other, ..judge }),
        // Whoever gives nodes of their own may state the orders on autonomous problems.
        _ => return Judge { orders: other, ..judge }.all().or_else(|_| judge.all()),
    };
    judge.all()?;
    other.one(subject, declaration.claims.general_order, other.orders.weights.first(), None)
}

#[derive(Clone, Copy)]
struct Judge<'a> {
    declaration: &'a Declaration,
    coefficients: &'a Coefficients,
    orders: &'a Orders,
}

impl Judge<'_> {
    fn all(self) -> Result<()> {
        let (claims, orders) = (&self.declaration.claims, self.orders);
        if let ([Some(main), Some(embedded), _], [first, second, ..]) = (claims.orders, &orders.weights[..])
            && main.value != embedded.value
            && (main.value, embedded.value) == (second.order, first.order)
        {
            let message =
                format!("the first row of weights has order {} and the second {}", first.order, second.order);
            return Err(
                Diagnostic::new(main.place, message).help("the first row is the one that is propagated")
            );
        }
        for (r, subject) in FORMULAS.iter().enumerate() {
            self.one(subject, claims.orders[r], orders.weights.get(r), Some(r))?;
        }
        let dense =
            |claim| self.one("the dense output", claim, orders.dense.as_ref(), Some(orders.weights.len()));
        dense(claims.dense_order)?;
        // Output that is not even of first order is a mistake, whatever is claimed.
        let inconsistent = orders.dense.as_ref().is_some_and(|dense| dense.order == 0);
        let block = self.declaration.blocks[0].dense.as_ref().filter(|_| inconsistent);
        dense(block.map(|block| Claim { value: 1, place: block.keyword.into() }))
    }

    /// A typing error is looked for in `formula`, if that is given.
    fn one(
        self,
        subject: &str,
        claim: Option<Claim<usize>>,
        found: Option<&Accuracy>,
        formula: Option<usize>,
    ) -> Result<()> {
        let Some(Claim { value: claimed, place }) = claim else { return Ok(()) };
        let Some(found) = found else {
            return Err(Diagnostic::new(
                place,
                format!("this is the order of {subject}, which is not declared"),
            ));
        };
        let at_least = if found.is_lower_bound { "at least " } else { "" };
        let (message, highest) = (
            format!("{subject} has order {at_least}{}, not {claimed}", found.order),
            self.orders.forest.theory.highest,
        );
        if claimed > highest {
            Err(Diagnostic::new(place, format!("orders above {highest} cannot be verified")))
        } else if claimed < found.order {
            let help = match (self.coefficients.family(), formula) {
                (Family::Splitting, Some(_)) => {
                    "state the order with quadratic kinetic energy, and the other as `any_kinetic_energy = ..`"
                }
                (_, Some(_)) => "state the full order; the first row of weights is propagated",
                (_, None) => "state the full order",
            };
            Err(Diagnostic::new(place, message).help(help))
        } else if claimed > found.order {
            let message = format!("{message}: {}", self.failed_condition(found));
            let suspect = formula.and_then(|formula| {
                typos::for_order(
                    self.declaration,
                    self.coefficients,
                    &self.orders.forest,
                    formula,
                    found,
                    claimed,
                )
            });
            Err(blame(suspect, place, message, too_few_digits(found.next.size(), self.coefficients)))
        } else {
            Ok(())
        }
    }

    fn failed_condition(self, found: &Accuracy) -> String {
        let worst = found.next.worst;
        let (mut left, mut right) = self.orders.forest.condition(worst.tree);
        if worst.power > 0 {
            left = format!("the coefficient of theta^{} in {left}", worst.power);
            if worst.power != found.order + 1 {
                right = "0".into();
            }
        }
        format!("{left} should be {right}, and is off by {:.3e}", worst.value.abs())
    }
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
    let is_butcher = tableau.family.is_butcher();
    let is_second_order = tableau.family.is_second_order();
    match keyword {
        "symplectic" if is_second_order => {
            "it needs b_i = bv_i (1 - c_i) and bv_i (b_j - a_ij) = bv_j (b_i - a_ji), where bv is the velocity's b".into()
        }
        "fsal" if !is_butcher => "its last stage is not the start of the next step".into(),
        "stiffly_accurate" | "a_stable" | "l_stable" if is_second_order => "it is explicit".into(),
        "ssp" if tableau.family == Family::Imex => "its explicit part is not".into(),
        "symplectic" | "algebraically_stable" | "ssp" if !is_butcher => "that is not a property of this family".into(),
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
