//! A graph as a list of the instructions that vector units have.

use crate::graph::node::{Graph, Node, Op};
use crate::graph::record::Symbol;
use crate::number::{Elementary, Lane, Scalar, functions};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Slot(usize),
    Constant(usize),
    /// Of the instruction at this place.
    Result(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Copy,
    Neg,
    Abs,
    Sqrt,
    Add,
    Sub,
    Mul,
    Div,
    /// These two give their second operand if either is NaN.
    Min,
    Max,
    /// The third operand plus, or less, the product of the others.
    AddProduct,
    SubProduct,
    /// The third operand where the first is less than the second, and elsewhere the fourth.
    Choose,
    Level,
    FromLevel,
    /// A function that is called for one lane at a time.
    Call(Op),
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub action: Action,
    pub operands: Vec<Value>,
    /// The slots to set once it is done. No later instruction reads them.
    pub stores: Vec<(usize, Value)>,
}

#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub(super) slots: usize,
    pub(super) constants: Vec<f64>,
    pub(super) instructions: Vec<Instruction>,
}

impl Listing {
    /// Records what `change` does to so many slots. `None` if it gives up.
    ///
    /// `is_vectorised` replaces the usual functions with arithmetic, for where they would be called lane by lane.
    pub fn record(
        slots: usize,
        is_vectorised: bool,
        change: impl FnOnce(&mut [Symbol]) -> Option<()>,
    ) -> Option<Self> {
        let graph = Graph::record(&[slots], |inputs| {
            let mut values = inputs[0].to_vec();
            change(&mut values).map_or(Vec::new(), |()| values)
        });
        let graph = graph.ok().filter(|graph| !graph.outputs.is_empty())?;
        let expand = |id: usize, x: &[Symbol]| expanded(graph.nodes[id].op, x, is_vectorised);
        let graph = Graph::record(&graph.inputs, |inputs| graph.retraced(inputs, expand)).ok()?;
        let mut listing = Self { slots: graph.input_count(), ..Self::default() };
        let forms: Vec<_> = graph.nodes.iter().map(|node| form(&graph, node)).collect();
        let mut needed = vec![false; forms.len()];
        graph.outputs.iter().for_each(|&id| needed[id as usize] = true);
        for (id, (_, operands)) in forms.iter().enumerate().rev() {
            if needed[id] {
                operands.iter().flatten().for_each(|&operand| needed[operand] = true);
            }
        }
        let mut values: Vec<_> = (0..graph.nodes.len()).map(Value::Slot).collect();
        for (id, (action, operands)) in
            forms.iter().enumerate().skip(listing.slots).filter(|&(id, _)| needed[id])
        {
            values[id] = match graph.nodes[id].as_constant() {
                Some(constant) => listing.constant(constant),
                None => {
                    let value = |operand: &Option<usize>| {
                        operand.map_or_else(|| listing.constant(0.0), |id| values[id])
                    };
                    let operands = operands.iter().map(value).collect();
                    listing.push(*action, operands)
                }
            };
        }
        listing.store(graph.outputs.iter().map(|&id| values[id as usize]).collect());
        Some(listing)
    }

    pub fn size(&self) -> usize {
        self.instructions.len()
    }

    fn constant(&mut self, constant: f64) -> Value {
        let known = self.constants.iter().position(|known| known.to_bits() == constant.to_bits());
        Value::Constant(known.unwrap_or_else(|| {
            self.constants.push(constant);
            self.constants.len() - 1
        }))
    }

    fn push(&mut self, action: Action, operands: Vec<Value>) -> Value {
        self.instructions.push(Instruction { action, operands, stores: Vec::new() });
        Value::Result(self.instructions.len() - 1)
    }

    /// Sets each slot as soon as its new value is known and its old one is not needed, which frees a register.
    fn store(&mut self, values: Vec<Value>) {
        let mut changes = Vec::new();
        for (slot, value) in
            values.into_iter().enumerate().filter(|&(slot, value)| value != Value::Slot(slot))
        {
            let is_computed = matches!(value, Value::Result(_));
            changes.push((slot, if is_computed { value } else { self.push(Action::Copy, vec![value]) }));
        }
        let reads = self.reads();
        for (slot, value) in changes {
            let Value::Result(made) = value else { unreachable!("the others were copied") };
            let last_read = reads.get(&Value::Slot(slot)).map_or(0, |places| places[0]);
            self.instructions[made.max(last_read)].stores.push((slot, value));
        }
    }

    /// The places at which each value is read or stored, the last first.
    pub(super) fn reads(&self) -> FxHashMap<Value, Vec<usize>> {
        let mut reads: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (place, instruction) in self.instructions.iter().enumerate().rev() {
            instruction.values().for_each(|value| reads.entry(value).or_default().push(place));
        }
        reads
    }

    /// Where in memory each result can lie, after the slots, and how much memory that takes.
    pub(super) fn homes(&self) -> (Vec<usize>, usize) {
        let (mut reads, mut homes, mut free, mut size) = (self.reads(), Vec::new(), Vec::new(), self.slots);
        for instruction in &self.instructions {
            homes.push(free.pop().unwrap_or(size));
            size = size.max(homes[homes.len() - 1] + 1);
            for value in instruction.values() {
                let left = reads.entry(value).or_default();
                left.pop();
                if let (Value::Result(made), true) = (value, left.is_empty()) {
                    free.push(homes[made]);
                }
            }
        }
        (homes, size)
    }
}

impl Instruction {
    pub(super) fn values(&self) -> impl Iterator<Item = Value> {
        self.operands.iter().copied().chain(self.stores.iter().map(|&(_, value)| value))
    }
}

/// An operation in terms of simpler ones, where it has no instruction.
fn expanded(op: Op, x: &[Symbol], is_vectorised: bool) -> Option<Symbol> {
    let [zero, one] = [0.0, 1.0].map(Symbol::constant);
    match op {
        // Where a derivative is NaN for another reason than a zero, so is the value.
        Op::Chain => Some((-one).if_less((x[0] * x[1]).magnitude(), x[0] * x[1], zero)),
        Op::Power if x[1].as_constant().is_some_and(|n| n.fract() == 0.0 && n.abs() < 1e3) => {
            expanded(Op::Apply(Elementary::Powi(x[1].peek() as i32)), x, is_vectorised)
        }
        Op::Apply(Elementary::Powi(exponent)) => {
            let (mut power, mut square, mut bits) = (one, x[0], exponent.unsigned_abs());
            while bits > 0 {
                power = if bits & 1 == 1 { power * square } else { power };
                (square, bits) = (square * square, bits / 2);
            }
            Some(if exponent < 0 { one / power } else { power })
        }
        Op::Apply(function) if is_vectorised => functions::apply(function, x[0]),
        Op::Power if is_vectorised => Some(functions::power(x[0], x[1])),
        _ => None,
    }
}

/// The instruction for a node, and the nodes that it reads. `None` stands for zero.
fn form(graph: &Graph, node: &Node) -> (Action, Vec<Option<usize>>) {
    let operands: Vec<_> = node.operands().map(Some).collect();
    let made_by = |op: Op, id: Option<usize>| {
        id.map(|id| graph.nodes[id])
            .filter(|node| node.op == op)
            .map(|node| node.args.map(|id| Some(id as usize)))
    };
    let action = match node.op {
        Op::Input | Op::Constant => Action::Copy,
        Op::Neg => Action::Neg,
        Op::Apply(Elementary::Sqrt) => Action::Sqrt,
        Op::Add => Action::Add,
        Op::Sub => Action::Sub,
        Op::Mul => Action::Mul,
        Op::Div => Action::Div,
        Op::Level => Action::Level,
        Op::FromLevel => Action::FromLevel,
        Op::Fused => {
            let [x, y] = [0, 1].map(|k| made_by(Op::Neg, operands[k]).map(|args| args[0]));
            let action = if x.is_some() == y.is_some() { Action::AddProduct } else { Action::SubProduct };
            return (action, vec![x.unwrap_or(operands[0]), y.unwrap_or(operands[1]), operands[2]]);
        }
        Op::Select => {
            let [x, y] = match (made_by(Op::Sub, operands[0]), made_by(Op::Neg, operands[0])) {
                (Some([x, y, _]), _) => [x, y],
                (_, Some([y, ..])) => [None, y],
                _ => [operands[0], None],
            };
            let (less, otherwise) = (operands[1], operands[2]);
            let is_zero = |id: Option<usize>| id.is_none_or(|id| graph.nodes[id].as_constant() == Some(0.0));
            let same = |a, b| a == b || (is_zero(a) && is_zero(b));
            return match () {
                () if same(less, x) && same(otherwise, y) => (Action::Min, vec![less, otherwise]),
                () if same(less, y) && same(otherwise, x) => (Action::Max, vec![less, otherwise]),
                () if is_zero(y)
                    && otherwise == x
                    && made_by(Op::Neg, less).is_some_and(|args| args[0] == x) =>
                {
                    (Action::Abs, vec![x])
                }
                () => (Action::Choose, vec![x, y, less, otherwise]),
            };
        }
        op => Action::Call(op),
    };
    (action, operands)
}
