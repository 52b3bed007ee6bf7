//! The comparisons that keep a field on one path.

use super::node::{Graph, Id, Reads};
use super::record::Comparison;
use crate::number::Outcomes;
use rustc_hash::FxHashMap;

/// A comparison of two numbers, whose difference g is zero where the field may switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    /// The outcomes of comparing the first with the second, or g with zero, on this path.
    pub outcomes: Outcomes,
    pub reads: Reads,
}

/// Where a path lies, seen from the zero of a guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Below,
    Above,
    /// On both sides, as after `x != y`.
    Either,
    /// On neither: the two are equal, or one is NaN.
    Neither,
}

impl Guard {
    pub fn side(&self) -> Side {
        match (self.outcomes.less, self.outcomes.greater) {
            (true, false) => Side::Below,
            (false, true) => Side::Above,
            (true, true) => Side::Either,
            (false, false) => Side::Neither,
        }
    }
}

/// One guard for each pair of nodes that was compared, and those pairs. A constant comes second in its pair.
pub fn guards(
    graph: &Graph,
    reads: &[Reads],
    comparisons: impl Iterator<Item = Comparison>,
) -> (Vec<Guard>, Vec<Id>) {
    let (mut guards, mut pairs, mut known) = (Vec::new(), Vec::new(), FxHashMap::default());
    for Comparison { sides: [x, y], outcomes } in comparisons {
        let rank = |id: Id| (graph.nodes[id as usize].as_constant().is_some(), id);
        let (pair, outcomes) =
            if rank(x) <= rank(y) { ([x, y], outcomes) } else { ([y, x], outcomes.mirrored()) };
        let index = *known.entry(pair).or_insert_with(|| {
            pairs.extend(pair);
            guards.push(Guard { outcomes, reads: reads[x as usize] | reads[y as usize] });
            guards.len() - 1
        });
        let earlier: Outcomes = guards[index].outcomes;
        guards[index].outcomes =
            Outcomes::matching(|outcome| earlier.include(outcome) && outcomes.include(outcome));
    }
    (guards, pairs)
}
