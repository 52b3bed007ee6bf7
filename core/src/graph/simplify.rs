//! Shares repeated expressions, and moves signs into sums. No rule changes the value of any output.

use super::node::{Graph, Id, Node, Op};
use crate::number::Elementary;
use rustc_hash::FxHashMap;
use std::num::NonZero;

struct Simplifier {
    nodes: Vec<Node>,
    /// The first node whose latest operand each node is. Most have no other, which spares them the map's cache misses.
    first_reader: Vec<Option<NonZero<Id>>>,
    others: FxHashMap<Node, Id>,
    /// Whether each node is finite wherever the inputs are, short of overflow.
    tame: Vec<bool>,
}

impl Graph {
    /// An equal graph, with nothing repeated and nothing that its outputs do not need.
    pub fn simplified(&self) -> Self {
        let (graph, _) = self.shared();
        graph.pruned(&graph.outputs)
    }

    /// An equal graph, and what each node of this one is called in it. It keeps the nodes that no output needs.
    pub fn shared(&self) -> (Self, Vec<Id>) {
        let inputs = self.input_count();
        let mut simplifier = Simplifier {
            nodes: vec![Node::INPUT; inputs],
            first_reader: vec![None; inputs],
            others: FxHashMap::default(),
            tame: vec![true; inputs],
        };
        let mut names: Vec<Id> = (0..inputs as Id).collect();
        for node in &self.nodes[inputs..] {
            names.push(simplifier.add(node.renamed(&names)));
        }
        let outputs = self.outputs.iter().map(|&id| names[id as usize]).collect();
        (Self { inputs: self.inputs.clone(), nodes: simplifier.nodes, outputs }, names)
    }
}

impl Simplifier {
    fn add(&mut self, node: Node) -> Id {
        let [x, y, z] = node.args;
        match node.op {
            Op::Select if y == z => y,
            Op::Neg => self.negated(x).unwrap_or_else(|| self.intern(node)),
            Op::Chain if self.needs_no_care(x, y) || self.needs_no_care(y, x) => self.binary(Op::Mul, x, y),
            Op::Add | Op::Sub | Op::Mul => self.binary(node.op, x, y),
            _ => self.intern(node),
        }
    }

    fn binary(&mut self, op: Op, x: Id, y: Id) -> Id {
        let product = match (op, self.negated(x), self.negated(y)) {
            (Op::Add, _, Some(y)) => return self.binary(Op::Sub, x, y),
            (Op::Add, Some(x), _) => return self.binary(Op::Sub, y, x),
            (Op::Sub, _, Some(y)) => return self.binary(Op::Add, x, y),
            (Op::Mul, ..) if self.constant(x) == Some(-1.0) => y,
            (Op::Mul, ..) if self.constant(y) == Some(-1.0) => x,
            (Op::Mul, Some(x), _) => self.binary(Op::Mul, x, y),
            (Op::Mul, _, Some(y)) => self.binary(Op::Mul, x, y),
            (Op::Sub, ..) => return self.intern(Node { op, args: [x, y, 0] }),
            _ => return self.intern(Node { op, args: [x.min(y), x.max(y), 0] }),
        };
        self.add(Node { op: Op::Neg, args: [product, 0, 0] })
    }

    /// What `id` is the negative of.
    fn negated(&self, id: Id) -> Option<Id> {
        let node = &self.nodes[id as usize];
        (node.op == Op::Neg).then_some(node.args[0])
    }

    fn constant(&self, id: Id) -> Option<f64> {
        self.nodes[id as usize].as_constant()
    }

    /// Whether a plain product serves for that of two derivatives, since zero cannot meet infinity in it.
    fn needs_no_care(&self, x: Id, y: Id) -> bool {
        self.tame[x as usize] && (self.tame[y as usize] || self.constant(x).is_some_and(|x| x != 0.0))
    }

    fn intern(&mut self, node: Node) -> Id {
        let new = self.nodes.len() as Id;
        let id = match node.operands().max().map(|latest| &mut self.first_reader[latest]) {
            Some(first @ None) => {
                *first = NonZero::new(new);
                new
            }
            Some(Some(first)) if self.nodes[first.get() as usize] == node => first.get(),
            _ => *self.others.entry(node).or_insert(new),
        };
        if id == new {
            self.tame.push(keeps_tame(&node) && node.operands().all(|operand| self.tame[operand]));
            self.first_reader.push(None);
            self.nodes.push(node);
        }
        id
    }
}

fn keeps_tame(node: &Node) -> bool {
    use Elementary::{Atan, Cbrt, Cos, Powi, Sin, Tanh};
    match node.op {
        Op::Constant => node.as_constant().is_some_and(f64::is_finite),
        Op::Apply(function) => matches!(function, Atan | Cbrt | Cos | Powi(0..) | Sin | Tanh),
        op => !matches!(op, Op::Div | Op::Power),
    }
}
