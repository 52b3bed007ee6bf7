//! The operations, and the graph that they make.

use crate::number::{Elementary, Lane, Scalar};
use std::collections::BinaryHeap;
use std::ops::{BitOr, Range};

/// The place of a node in its graph.
pub type Id = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Op {
    Input,
    Constant,
    Neg,
    Apply(Elementary),
    Add,
    Sub,
    Mul,
    Div,
    Power,
    /// See [`Scalar::chain`].
    Chain,
    /// The second operand where the first is negative, and elsewhere the third.
    Select,
    /// The third operand plus the product of the others, rounded twice. It saves the interpreter a pass.
    AddProduct,
    SubProduct,
    /// See [`Scalar::fused`]. Only a traced step has it, never a field.
    Fused,
    /// See [`Lane::bits_to_fraction`]. Only traced step control has these two.
    Level,
    FromLevel,
}

impl Op {
    #[inline(always)]
    pub fn arity(self) -> usize {
        match self {
            Self::Input | Self::Constant => 0,
            Self::Neg | Self::Apply(_) | Self::Level | Self::FromLevel => 1,
            Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Power | Self::Chain => 2,
            Self::Select | Self::AddProduct | Self::SubProduct | Self::Fused => 3,
        }
    }

    /// The result, given each operand by its position. It is inlined so that a known operation needs no match.
    #[inline(always)]
    pub fn of<S: Scalar>(self, operand: impl Fn(usize) -> S) -> S {
        match self {
            Self::Input | Self::Constant => unreachable!("a leaf is not computed"),
            Self::Neg => -operand(0),
            Self::Apply(function) => operand(0).apply(function),
            Self::Add => operand(0) + operand(1),
            Self::Sub => operand(0) - operand(1),
            Self::Mul => operand(0) * operand(1),
            Self::Div => operand(0) / operand(1),
            Self::Power => operand(0).power(operand(1)),
            Self::Chain => operand(0).chain(operand(1)),
            Self::Select => operand(0).if_less(S::constant(0.0), operand(1), operand(2)),
            Self::AddProduct => operand(2) + operand(0) * operand(1),
            Self::SubProduct => operand(2) - operand(0) * operand(1),
            Self::Fused => operand(0).fused(operand(1), operand(2)),
            Self::Level => S::constant(operand(0).value().bits_to_fraction()),
            Self::FromLevel => S::constant(operand(0).value().fraction_to_bits()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    /// The operands, and then zeros. A constant keeps its bits here.
    pub args: [Id; 3],
}

impl Node {
    pub const INPUT: Self = Self { op: Op::Input, args: [0; 3] };

    #[inline]
    pub fn constant(value: f64) -> Self {
        let bits = value.to_bits();
        Self { op: Op::Constant, args: [bits as Id, (bits >> 32) as Id, 0] }
    }

    #[inline]
    pub fn as_constant(&self) -> Option<f64> {
        (self.op == Op::Constant)
            .then(|| f64::from_bits(u64::from(self.args[1]) << 32 | u64::from(self.args[0])))
    }

    #[inline]
    pub fn operands(&self) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator {
        self.args[..self.op.arity()].iter().map(|&id| id as usize)
    }

    /// The same operation on the nodes that its operands have become.
    #[inline]
    pub fn renamed(mut self, names: &[Id]) -> Self {
        self.args[..self.op.arity()].iter_mut().for_each(|id| *id = names[*id as usize]);
        self
    }
}

/// Whether a number depends on the time, and on the state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reads {
    pub time: bool,
    pub state: bool,
}

impl BitOr for Reads {
    type Output = Self;
    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self { time: self.time | other.time, state: self.state | other.state }
    }
}

/// Nodes in an order in which they can be computed, the inputs first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Graph {
    /// The length of each slice of inputs. A field's begin with those of t, u and p.
    pub inputs: Vec<usize>,
    pub nodes: Vec<Node>,
    pub outputs: Vec<Id>,
}

impl Graph {
    pub fn input_count(&self) -> usize {
        self.inputs.iter().sum()
    }

    /// The nodes of a field that are its state.
    pub fn states(&self) -> Range<usize> {
        1..1 + self.inputs[1]
    }

    /// Replaces `values` with that of each node.
    pub fn evaluate<S: Scalar>(&self, inputs: &[&[S]], values: &mut Vec<S>) {
        values.clear();
        values.reserve(self.nodes.len());
        inputs.iter().zip(&self.inputs).for_each(|(input, &count)| values.extend(&input[..count]));
        for node in &self.nodes[values.len()..] {
            let operand = |k: usize| values[node.args[k] as usize];
            values.push(node.as_constant().map_or_else(|| node.op.of(operand), S::constant));
        }
    }

    /// What each node of a field reads.
    pub fn reads(&self) -> Vec<Reads> {
        let mut reads = Vec::with_capacity(self.nodes.len());
        for (id, node) in self.nodes.iter().enumerate() {
            let own = Reads { time: id == 0, state: self.states().contains(&id) };
            reads.push(node.operands().fold(own, |all, operand| all | reads[operand]));
        }
        reads
    }

    /// Calls `visit` on `root` and on each `wanted` node that it depends on, every node before its operands.
    pub fn visit_below(&self, root: Id, wanted: impl Fn(usize) -> bool, mut visit: impl FnMut(usize)) {
        let (mut waiting, mut last) = (BinaryHeap::from([root as usize]), usize::MAX);
        while let Some(id) = waiting.pop() {
            if std::mem::replace(&mut last, id) != id {
                visit(id);
                waiting.extend(self.nodes[id].operands().filter(|&operand| wanted(operand)));
            }
        }
    }

    /// The graph of these outputs, with the same inputs and no other node that they do not need.
    pub fn pruned(&self, outputs: &[Id]) -> Self {
        let mut needed = vec![false; self.nodes.len()];
        needed[..self.input_count()].fill(true);
        outputs.iter().for_each(|&id| needed[id as usize] = true);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if needed[id] {
                node.operands().for_each(|operand| needed[operand] = true);
            }
        }
        let (mut nodes, mut names) = (Vec::new(), Vec::with_capacity(self.nodes.len()));
        for (node, needed) in self.nodes.iter().zip(needed) {
            names.push(nodes.len() as Id);
            if needed {
                nodes.push(node.renamed(&names));
            }
        }
        Self {
            inputs: self.inputs.clone(),
            nodes,
            outputs: outputs.iter().map(|&id| names[id as usize]).collect(),
        }
    }
}
