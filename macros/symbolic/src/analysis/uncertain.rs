//! Telling small terms from the rounding of entries.
//!
//! A coefficient of a polynomial that is made from the entries may be tiny and real, or tiny and only rounding.
//! No fixed threshold tells the two apart, so the polynomial is made again from nudged entries.

use std::collections::HashMap;

use crate::algebra::polynomial::Polynomial;
use crate::algebra::real::{Real, WORKING_BITS};
use crate::table::Table;

/// The size of a trial change to the entries: small enough for its effect to be linear.
const NUDGE: f64 = 1e-30;

/// Something that is made from tables, and how far their rounding can move it.
#[derive(Debug)]
pub struct Uncertain<T> {
    pub value: T,
    nudged: Vec<T>,
    /// The uncertainty of an entry over [`NUDGE`].
    scale: Real,
}

impl<T> Uncertain<T> {
    /// `make` repeats on other tables what gave `value` on these. `uncertainty` is that of an entry.
    pub fn new(value: T, tables: &[Table], uncertainty: f64, make: impl Fn(&[Table]) -> T) -> Self {
        // Two patterns, since one may happen to leave some coefficient unmoved.
        let patterns =
            [0x9e37_79b9_7f4a_7c15, 0xc2b2_ae3d_27d4_eb4f].into_iter().filter(|_| uncertainty > 0.0);
        let nudged = patterns.map(|pattern| make(&nudge(tables, pattern))).collect();
        Self { value, nudged, scale: Real::from_f64(uncertainty / NUDGE) }
    }

    pub fn map<U>(&self, change: impl Fn(&T) -> U) -> Uncertain<U> {
        let nudged = self.nudged.iter().map(&change).collect();
        Uncertain { value: change(&self.value), nudged, scale: self.scale.clone() }
    }

    /// A polynomial made of the value, without the terms that rounding alone could have made.
    pub fn significant(&self, polynomial: impl Fn(&T) -> Polynomial) -> Polynomial {
        let value = polynomial(&self.value);
        let changes: Vec<_> = self.nudged.iter().map(|nudged| polynomial(nudged).minus(&value)).collect();
        value.map(|k, x| {
            let swamps =
                |change: &Polynomial| (x.abs() - change.coefficient(k).abs() * &self.scale).is_negative();
            if k > 0 && changes.iter().any(swamps) { Real::ZERO } else { x.clone() }
        })
    }
}

/// Changes the entries as rounding would: zeros stay zero, equal entries stay equal, and all others part.
fn nudge(tables: &[Table], pattern: u64) -> Vec<Table> {
    let mut nudged = tables.to_vec();
    let mut seen: HashMap<u64, Vec<Real>> = HashMap::new();
    let entries = nudged.iter_mut().flat_map(|Table { a, nodes, weights, .. }| {
        a.iter_mut().chain(weights).flatten().chain(nodes.iter_mut().flatten())
    });
    for x in entries.filter(|x| !x.is_zero()) {
        let bits = x.to_f64().to_bits();
        let alike = seen.entry(bits).or_default();
        let rank = alike.iter().position(|other| (other - &*x).is_zero()).unwrap_or_else(|| {
            alike.push(x.clone());
            alike.len() - 1
        });
        let hash = (bits ^ (bits >> 32)).wrapping_add(rank as u64).wrapping_mul(pattern) as i64 as f64
            / i64::MAX as f64;
        *x = x.limited_to(2 * WORKING_BITS) + Real::from_f64(NUDGE * f64::midpoint(hash, hash.signum()));
    }
    nudged
}
