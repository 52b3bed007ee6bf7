//! The orders of a method's formulas.

use super::conditions::{Level, SEARCH_LIMBS, levels};
use super::trees::Forest;
use crate::algebra::fixed::LIMB_BITS;
use crate::algebra::linear::dot;
use crate::algebra::real::Real;
use crate::coefficients::Coefficients;
use crate::families::Coloured;
use crate::rounding::Rounding;
use crate::table::Table;

const SEARCH_RESOLUTION: f64 = 1e-16;
/// The products of limbs that measuring the residuals may take: some ten seconds, unoptimised.
const WORK: f64 = 1e9;

/// How accurate one formula is.
#[derive(Clone, Debug)]
pub struct Accuracy {
    pub order: usize,
    /// Whether the conditions of the next order hold too, beyond which none are looked at.
    pub is_lower_bound: bool,
    /// The largest residual up to the order. Zero if those conditions hold exactly.
    pub residual: f64,
    /// The conditions of the next order.
    pub next: Level,
}

impl Accuracy {
    fn new(levels: &[Level], rounding: Rounding, highest: usize) -> Self {
        let met = order_of(levels, rounding);
        let order = met.min(highest);
        let residual = levels[..order].iter().map(Level::size).fold(0.0, f64::max);
        Self { order, is_lower_bound: met > order, residual, next: levels[order] }
    }

    /// NaN if the order is not known.
    pub fn error_norm(&self) -> f64 {
        if self.is_lower_bound { f64::NAN } else { self.next.squares.sqrt() }
    }
}

pub fn order_of(levels: &[Level], rounding: Rounding) -> usize {
    levels.iter().zip(1..).take_while(|(level, order)| level.size() <= rounding.at_order(*order)).count()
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
    pub fn of(method: &Coloured, coefficients: &Coefficients) -> Self {
        let (mut forest, highest) = (Forest::new(method.theory), method.theory.highest);
        let mut found = search(method, &mut forest, highest + 1, coefficients.rounding);
        let orders: Vec<_> = found.iter().map(|levels| levels.len() - 1).collect();
        let order = orders.iter().copied().max().unwrap_or(0);
        for (limbs, last) in passes(method, coefficients.entry_bits, &mut forest, order) {
            let last_orders: Vec<_> = orders.iter().map(|&order| order.min(last)).collect();
            let measured = levels(method, &mut forest, limbs, &last_orders, &|_| f64::INFINITY);
            for (old, new) in found.iter_mut().zip(measured) {
                old[..new.len()].copy_from_slice(&new);
            }
        }
        let mut weights: Vec<_> =
            found.iter().map(|levels| Accuracy::new(levels, coefficients.rounding, highest)).collect();
        let dense = method.tables[0].dense.as_ref().and_then(|_| weights.pop());
        Self { weights, dense, forest }
    }
}

/// The levels of every formula in short numbers, up to its first failure or to `last`.
pub fn search(method: &Coloured, forest: &mut Forest, last: usize, rounding: Rounding) -> Vec<Vec<Level>> {
    let last_orders = vec![last; method.tables[0].weights.len() + 1];
    levels(method, forest, SEARCH_LIMBS, &last_orders, &|order| {
        rounding.at_order(order).max(SEARCH_RESOLUTION)
    })
}

/// The `(limbs, last order)` of each measurement. One pass does, unless both the order and the entries are
/// huge: then only the lower orders are measured at full length.
fn passes(method: &Coloured, entry_bits: u64, forest: &mut Forest, order: usize) -> Vec<(usize, usize)> {
    // Besides the entries' length: the integer part, a margin below their rounding, and the guard.
    let full = entry_bits.div_ceil(LIMB_BITS) as usize + 3;
    let a = &method.tables[0].a;
    let entries = a.iter().flatten().filter(|x| !x.is_zero()).count();
    let mut affordable = |order: usize| {
        let trees = forest.of_order(order.max(1));
        let products = trees.start * entries + 2 * trees.end * a.len();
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
pub fn stage_order(table: &Table, order: usize, tolerance: f64) -> usize {
    let c = &table.row_sums()[..table.stages()];
    let mut powers = c.to_vec();
    let holds = |&k: &usize| {
        let next: Vec<_> = powers.iter().zip(c).map(|(power, c)| power * c).collect();
        let lower = std::mem::replace(&mut powers, next);
        let defect = |(row, power): (&Vec<Real>, &Real)| dot(row, &lower) - power / Real::integer(k);
        table.a.iter().zip(&powers).map(defect).all(|defect| defect.within(tolerance))
    };
    1 + (2..=order).take_while(holds).count()
}
