//! Which components can never change sign.
//!
//! One that starts at or above zero stays there if, wherever it is zero, its slope is not negative. That may rest on
//! the signs of others, as a reaction makes its product only from what is there. So all are assumed to keep their
//! signs, and those that fail are struck out until the rest support each other.

use super::node::{Graph, Node, Op};
use super::record::MOST_OPERATIONS;
use crate::number::Elementary;
use std::collections::VecDeque;

/// The signs that a number may have besides zero.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Signs {
    negative: bool,
    positive: bool,
}

impl Signs {
    const ZERO: Self = Self { negative: false, positive: false };
    const POSITIVE: Self = Self { negative: false, positive: true };
    const ANY: Self = Self { negative: true, positive: true };

    fn of(x: f64) -> Self {
        Self { negative: !(x >= 0.0), positive: !(x <= 0.0) }
    }

    fn negated(self) -> Self {
        Self { negative: self.positive, positive: self.negative }
    }

    fn or(self, other: Self) -> Self {
        Self { negative: self.negative || other.negative, positive: self.positive || other.positive }
    }

    fn times(self, other: Self) -> Self {
        let part = |possible: bool, signs: Self| if possible { signs } else { Self::ZERO };
        part(self.positive, other).or(part(self.negative, other.negated()))
    }

    fn magnitude(self) -> Self {
        Self { negative: false, positive: self != Self::ZERO }
    }

    fn of_node(node: &Node, nodes: &[Node], signs: &[Self]) -> Self {
        use Elementary::*;
        let x = |k: usize| signs[node.args[k] as usize];
        let is_negated = |k: usize, of: usize| {
            nodes[node.args[k] as usize] == Node { op: Op::Neg, args: [node.args[of], 0, 0] }
        };
        match node.op {
            Op::Constant => node.as_constant().map_or(Self::ANY, Self::of),
            Op::Neg => x(0).negated(),
            Op::Add => x(0).or(x(1)),
            Op::Sub => x(0).or(x(1).negated()),
            Op::Mul if node.args[0] == node.args[1] => x(0).magnitude(),
            // As u / |u|, which does not vanish with u.
            Op::Div if x(1) == Self::ZERO => Self::ANY,
            Op::Mul | Op::Div => x(0).times(x(1)),
            Op::Power if x(0) == Self::ZERO && x(1) == Self::POSITIVE => Self::ZERO,
            Op::Power if !x(0).negative => Self::POSITIVE,
            Op::Select if node.args[0] == node.args[2] && is_negated(1, 0) => x(0).magnitude(),
            // As max(x, 0), which gives x only where that is not negative.
            Op::Select if node.args[0] == node.args[2] => x(1).or(Self { negative: false, ..x(2) }),
            Op::Select if !x(0).negative => x(2),
            Op::Select => x(1).or(x(2)),
            Op::Apply(Powi(..0)) if x(0) == Self::ZERO => Self::ANY,
            Op::Apply(Exp | Cosh | Acos | Powi(0)) => Self::POSITIVE,
            Op::Apply(Powi(n)) if n % 2 == 0 => x(0).magnitude(),
            Op::Apply(Sqrt) => x(0).magnitude(),
            Op::Apply(Cbrt | ExpM1 | Ln1p | Asin | Atan | Sinh | Tanh | Powi(_)) => x(0),
            Op::Apply(Sin | Tan) if x(0) == Self::ZERO => Self::ZERO,
            _ => Self::ANY,
        }
    }
}

impl Graph {
    /// Whether each component of a field is shown to keep the sign that it has in `u`, where zero counts as
    /// positive. `direction` is the sign of a step in time.
    pub fn keeps_signs(&self, u: &[f64], p: &[f64], direction: f64) -> Vec<bool> {
        let own = |i: usize| if u[i] < 0.0 { Signs::POSITIVE.negated() } else { Signs::POSITIVE };
        let mut signs = vec![Signs::ANY];
        signs.extend((0..u.len()).map(own).chain(p.iter().map(|&p| Signs::of(p))));
        signs.resize(self.nodes.len(), Signs::ANY);

        // For each component, those whose proofs read it.
        let mut supports = vec![Vec::new(); u.len()];
        let (mut waiting, mut is_waiting) = ((0..u.len()).collect::<VecDeque<_>>(), vec![true; u.len()]);
        let (mut below, mut visits) = (Vec::new(), 0);
        while let Some(i) = waiting.pop_front() {
            below.clear();
            self.visit_below(self.outputs[i], |_| true, |id| below.push(id));
            visits += below.len();
            if visits > 4 * MOST_OPERATIONS {
                return vec![false; u.len()];
            }
            signs[1 + i] = Signs::ZERO;
            for &id in below.iter().rev().filter(|&&id| self.nodes[id].op != Op::Input) {
                signs[id] = Signs::of_node(&self.nodes[id], &self.nodes, &signs);
            }
            let away = signs[self.outputs[i] as usize].times(own(i)).times(Signs::of(direction));
            if away.negative {
                signs[1 + i] = Signs::ANY;
                let doubted = std::mem::take(&mut supports[i]).into_iter();
                waiting.extend(doubted.filter(|&j: &usize| !std::mem::replace(&mut is_waiting[j], true)));
            } else {
                (signs[1 + i], is_waiting[i]) = (own(i), false);
                below.iter().filter(|id| self.states().contains(id)).for_each(|id| supports[id - 1].push(i));
            }
        }
        signs[self.states()].iter().map(|&signs| signs != Signs::ANY).collect()
    }
}
