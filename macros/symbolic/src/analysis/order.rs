//! The orders of a method's formulas.

use super::conditions::{Level, levels};
use super::trees::Forest;
use crate::algebra::fixed::LIMB_BITS;
use crate::algebra::linear::dot;
use crate::algebra::real::Real;
use crate::coefficients::Coefficients;
use crate::limits;

/// Resolves 1e-17 and computes to 1e-33: enough to find the order and the error norm.
const SEARCH_LIMBS: usize = 3;
const SEARCH_RESOLUTION: f64 = 1e-16;
/// The products of limbs that measuring the residuals may take: some ten seconds, unoptimised.
const WORK: f64 = 1e9;

/// How accurate one formula is.
#[derive(Clone, Debug)]
pub struct Accuracy {
    pub order: usize,
    /// The largest residual up to the order. Zero if those conditions hold exactly.
    pub residual: f64,
    /// The conditions of the next order.
    pub next: Level,
}

impl Accuracy {
    fn new(levels: &[Level], tolerance: f64) -> Self {
        let met = levels.iter().take_while(|level| level.residual.abs() <= tolerance).count();
        let order = met.min(limits::ORDER);
        let residual = levels[..order].iter().map(|level| level.residual.abs()).fold(0.0, f64::max);
        Self { order, residual, next: levels[order] }
    }

    pub fn error_norm(&self) -> f64 {
        self.next.squares.sqrt()
    }
}

#[derive(Debug)]
pub struct Orders {
    /// Of b and of each embedded row.
    pub weights: Vec<Accuracy>,
    pub dense: Option<Accuracy>,
    pub forest: Forest,
}

impl Orders {
    /// Finds the orders in short numbers, and then measures the conditions that hold in long ones.
    pub fn of(coefficients: &Coefficients) -> Self {
        let mut forest = Forest::new();
        let mut found = search(coefficients, &mut forest, limits::ORDER + 1);
        let orders: Vec<_> = found.iter().map(|levels| levels.len() - 1).collect();
        for (limbs, last) in passes(coefficients, &mut forest, orders.iter().copied().max().unwrap_or(0)) {
            let last_orders: Vec<_> = orders.iter().map(|&order| order.min(last)).collect();
            let measured = levels(coefficients, &mut forest, limbs, &last_orders, f64::INFINITY);
            for (old, new) in found.iter_mut().zip(measured) {
                old[..new.len()].copy_from_slice(&new);
            }
        }
        let mut weights: Vec<_> =
            found.iter().map(|levels| Accuracy::new(levels, coefficients.tolerance)).collect();
        let dense = coefficients.dense.as_ref().and_then(|_| weights.pop());
        Self { weights, dense, forest }
    }
}

/// The levels of every formula in short numbers, up to its first failure or to `last`.
pub fn search(coefficients: &Coefficients, forest: &mut Forest, last: usize) -> Vec<Vec<Level>> {
    let last_orders = vec![last; coefficients.weights.len() + 1];
    levels(coefficients, forest, SEARCH_LIMBS, &last_orders, search_tolerance(coefficients))
}

pub fn search_tolerance(coefficients: &Coefficients) -> f64 {
    coefficients.tolerance.max(SEARCH_RESOLUTION)
}

/// The `(limbs, last order)` of each measurement. One pass does, unless both the order and the entries are
/// huge: then only the lower orders are measured at full length.
fn passes(coefficients: &Coefficients, forest: &mut Forest, order: usize) -> Vec<(usize, usize)> {
    // Besides the entries' length: the integer part, a margin below their rounding, and the guard.
    let full = coefficients.entry_bits.div_ceil(LIMB_BITS) as usize + 3;
    let entries = coefficients.a.iter().flatten().filter(|x| !x.is_zero()).count();
    let mut affordable = |order: usize| {
        let trees = forest.of_order(order.max(1));
        let products = trees.start * entries + 2 * trees.end * coefficients.a.len();
        (2.0 * WORK / products as f64).sqrt() as usize
    };
    match affordable(order) {
        limbs if limbs >= full => vec![(full, order)],
        limbs => {
            let lower = (1..order).rev().find(|&order| affordable(order) >= full).unwrap_or(1);
            vec![(limbs.max(SEARCH_LIMBS), order), (full, lower)]
        }
    }
}

/// The largest q, up to the order, for which `sum a_ij c_j^(k - 1) = c_i^k / k` whenever `k <= q`.
pub fn stage_order(coefficients: &Coefficients, order: usize) -> usize {
    let c = &coefficients.row_sums()[..coefficients.stages()];
    let mut powers = c.to_vec();
    let holds = |&k: &usize| {
        let next: Vec<_> = powers.iter().zip(c).map(|(power, c)| power * c).collect();
        let lower = std::mem::replace(&mut powers, next);
        let defect = |(row, power): (&Vec<Real>, &Real)| dot(row, &lower) - power / Real::integer(k);
        coefficients.a.iter().zip(&powers).map(defect).all(|defect| defect.within(coefficients.tolerance))
    };
    1 + (2..=order).take_while(holds).count()
}
