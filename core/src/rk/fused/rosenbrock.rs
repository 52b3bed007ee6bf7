//! A Rosenbrock step on symbols, with the factors of `I - h gamma J` written out entry by entry.
//!
//! The pivots lie on the diagonal, in an order that is fixed once and keeps the factors sparse, as in KPP (Damian, Sandu,
//! Damian, Potra and Carmichael, 2002). Each step measures whether that was safe.

use super::{Inputs, sum, sums};
use crate::graph::{Path, Point, Program, Symbol};
use crate::number::simd::Simd;
use crate::number::{Lane, Linear, Scalar, irregular};
use crate::rk::implicit::HARMLESS;
use crate::rk::plan::Plan;
use std::collections::BTreeMap;

/// The square of how many times its own size the terms that are taken from a diagonal entry may be. Scaling the components
/// does not change it, and up to here rounding perturbs the matrix by 1e-11 or so.
pub const MOST_GROWTH: f64 = 1e10;

pub fn step(simd: impl Simd, plan: &Plan, path: &Path, inputs: Inputs) -> Option<Vec<Symbol>> {
    let (Inputs { h, u, .. }, one) = (inputs, Symbol::constant(1.0));
    let start = inputs.point(0, u);
    let (field, (jacobian, by_time)) = (path.retrace(start), path.retrace_derivatives(start)?);
    let factors = Factors::of(simd, matrix(simd, plan, inputs, jacobian))?;
    let mut k: Vec<Vec<Symbol>> = Vec::new();
    for (stage, &((_, a), (d, coupling))) in plan.tableau.steps.halves.iter().enumerate() {
        let (mut right, mut known) = (field.clone(), vec![Symbol::constant(-0.0); u.len()]);
        if stage > 0 {
            right = path.retrace(inputs.point(stage, &sum(simd, Some(u), h, a, &k)));
            known = sum(simd, None, one, coupling, &k);
        }
        for i in 0..u.len() {
            if d != 0.0 && by_time[i].as_constant() != Some(0.0) {
                known[i] = by_time[i].times_plus(simd, h.scale_by(d), known[i]);
            }
            right[i] = right[i] + known[i];
        }
        k.push(factors.solve(simd, right));
    }
    Some([k.concat(), field, sums(simd, plan, inputs, &k), vec![factors.growth]].concat())
}

/// The rows of `I - h gamma J`.
fn matrix(
    simd: impl Simd,
    plan: &Plan,
    inputs: Inputs,
    jacobian: Vec<(usize, usize, Symbol)>,
) -> Vec<BTreeMap<usize, Symbol>> {
    let (shift, one) = (-inputs.h.scale_by(plan.tableau.a[0][0]), Symbol::constant(1.0));
    let mut rows: Vec<_> = (0..inputs.u.len()).map(|i| BTreeMap::from([(i, one)])).collect();
    for (i, j, entry) in jacobian {
        rows[i].insert(j, if i == j { entry.times_plus(simd, shift, one) } else { entry * shift });
    }
    rows
}

/// Enlarges each of the `errors` where the Jacobian at the `end` of the step resists a change far less than the factors
/// assume. `implicit/collapse.rs` says why. The graph shares the factors with the step.
pub fn allow_for_collapse(
    simd: impl Simd,
    plan: &Plan,
    path: &Path,
    (inputs, end): (Inputs, Point<'_, Symbol>),
    errors: &mut [Symbol],
) -> Option<()> {
    let at = |point| Some(matrix(simd, plan, inputs, path.retrace_derivatives(point)?.0));
    // The state itself may lie along a slow direction.
    let size = |i: usize| end.u[i].magnitude().larger(inputs.u[i].magnitude()).scale_by(1.0 + irregular(i));
    let change: Vec<_> = (0..end.u.len()).map(size).collect();
    let times_change = |row: &BTreeMap<usize, Symbol>| {
        row.iter().fold(Symbol::constant(-0.0), |sum, (&j, entry)| entry.times_plus(simd, change[j], sum))
    };
    let assumed = at(inputs.point(0, inputs.u))?;
    let resisted =
        Factors::of(simd, assumed.clone())?.solve(simd, at(end)?.iter().map(times_change).collect());
    for (i, error) in errors.iter_mut().enumerate().take(change.len()) {
        // A stiffness that has fallen may fall further, so none is counted on.
        let gain = (change[i] / resisted[i]).magnitude();
        let worst = gain.smaller(Symbol::constant(1e16)).larger(assumed[i][&i].magnitude());
        *error = Symbol::constant(HARMLESS).if_less(gain, *error * worst, *error);
    }
    Some(())
}

/// One step of the elimination. Its entries are negated, so that each use is one fused operation.
struct Pivot {
    place: usize,
    inverse: Symbol,
    /// The multiplier of each later row, and each later entry of its own row over the pivot.
    column: Vec<(usize, Symbol)>,
    row: Vec<(usize, Symbol)>,
}

struct Factors {
    pivots: Vec<Pivot>,
    /// See [`MOST_GROWTH`]. It is not finite if any entry is not.
    growth: Symbol,
}

impl Factors {
    /// `None` if they fill in too much.
    fn of(simd: impl Simd, mut rows: Vec<BTreeMap<usize, Symbol>>) -> Option<Self> {
        let (d, zero, one) = (rows.len(), Symbol::constant(-0.0), Symbol::constant(1.0));
        let scales: Vec<_> = (0..d).map(|i| rows[i][&i].times_plus(simd, rows[i][&i], one)).collect();
        let entries = rows.iter().flat_map(|row| row.values());
        let mut growth = entries.fold(zero, |sum, &entry| sum + entry).scale_by(0.0);
        let (mut taken, mut pivots, mut work) = (vec![zero; d], Vec::new(), 0);
        for _ in 0..d {
            let mut heights = vec![0; d];
            rows.iter().flat_map(|row| row.keys()).for_each(|&j| heights[j] += 1);
            // Markowitz's count. A row that is done is empty.
            let fill = |&i: &usize| (rows[i].len() - 1) * (heights[i] - 1);
            let place = (0..d).filter(|&i| !rows[i].is_empty()).min_by_key(fill)?;
            work += fill(&place);
            if work > Program::LARGEST_COMPILED {
                return None;
            }
            let mut row = std::mem::take(&mut rows[place]);
            let inverse = one / row.remove(&place)?;
            let (negated, mut column) = (-inverse, Vec::new());
            for (i, other) in rows.iter_mut().enumerate() {
                let Some(multiplier) = other.remove(&place).map(|entry| entry * negated) else { continue };
                for (&j, &entry) in &row {
                    let sum = other.entry(j).or_insert(zero);
                    *sum = entry.times_plus(simd, multiplier, *sum);
                    if i == j {
                        taken[i] = (entry * multiplier).times_plus(simd, entry * multiplier, taken[i]);
                    }
                }
                column.push((i, multiplier));
            }
            if taken[place].as_constant().is_none() {
                growth = growth + taken[place] / scales[place];
            }
            let row = row.into_iter().map(|(j, entry)| (j, entry * negated)).collect();
            pivots.push(Pivot { place, inverse, column, row });
        }
        Some(Self { pivots, growth })
    }

    fn solve(&self, simd: impl Simd, mut x: Vec<Symbol>) -> Vec<Symbol> {
        for Pivot { place, column, .. } in &self.pivots {
            column.iter().for_each(|&(i, multiplier)| x[i] = x[*place].times_plus(simd, multiplier, x[i]));
        }
        for Pivot { place, inverse, row, .. } in self.pivots.iter().rev() {
            x[*place] =
                row.iter().fold(x[*place] * *inverse, |sum, &(j, entry)| x[j].times_plus(simd, entry, sum));
        }
        x
    }
}
