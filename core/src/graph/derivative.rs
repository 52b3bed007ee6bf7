//! The derivatives of a field's graph.
//!
//! The rules are written on any scalar. On symbols they record a new graph, and on floats they need none.

use super::node::{Graph, Id, Node, Op};
use super::record::{MOST_OPERATIONS, Recording, Symbol, Untraced};
use crate::number::{Elementary, Scalar};

/// A derivative that nothing has been added to. It is negative, since that zero vanishes from a sum.
const NOTHING: f64 = -0.0;

/// Calls `give` with each `wanted` operand of a node, whose value is `y`, and with the derivative by it.
#[inline(always)]
pub(super) fn partials<S: Scalar>(
    node: &Node,
    values: &[S],
    y: S,
    wanted: impl Fn(usize) -> bool,
    mut give: impl FnMut(usize, S),
) {
    let x = |k: usize| values[node.args[k] as usize];
    let (zero, one) = (S::constant(0.0), S::constant(1.0));
    macro_rules! by {
        ($($k:literal => $partial:expr),*) => {{$(
            if wanted(node.args[$k] as usize) {
                give(node.args[$k] as usize, $partial);
            }
        )*}};
    }
    match node.op {
        Op::Input | Op::Constant => {}
        Op::Neg => by!(0 => -one),
        Op::Apply(function) => by!(0 => function.derivative(x(0), || y)),
        Op::Add => by!(0 => one, 1 => one),
        Op::Sub => by!(0 => one, 1 => -one),
        Op::Mul | Op::Chain => by!(0 => x(1), 1 => x(0)),
        Op::Div => by!(0 => one / x(1), 1 => -(y * (one / x(1)))),
        Op::Power => by!(0 => x(1).chain(x(0).power(x(1) - one)), 1 => y.chain(x(0).apply(Elementary::Ln))),
        Op::Select => by!(1 => x(0).if_less(zero, one, zero), 2 => x(0).if_less(zero, zero, one)),
        Op::AddProduct | Op::SubProduct | Op::Fused | Op::Level | Op::FromLevel => {
            unreachable!("no field has it")
        }
    }
}

impl Graph {
    /// Passes the cotangent of one node on to its operands.
    #[inline(always)]
    fn pull_node<S: Scalar>(
        &self,
        id: usize,
        values: &[S],
        cotangents: &mut [S],
        wanted: impl Fn(usize) -> bool,
    ) {
        let (node, cotangent) = (&self.nodes[id], cotangents[id]);
        partials(
            node,
            values,
            values[id],
            wanted,
            #[inline(always)]
            |operand, partial| cotangents[operand] = cotangents[operand] + cotangent.chain(partial),
        );
    }

    /// Replaces `cotangents` with the derivatives of `w` times the outputs by each node.
    pub fn pull<S: Scalar>(&self, values: &[S], w: &[S], cotangents: &mut Vec<S>) {
        cotangents.clear();
        cotangents.resize(self.nodes.len(), S::constant(NOTHING));
        for (&id, &w) in self.outputs.iter().zip(w) {
            cotangents[id as usize] = cotangents[id as usize] + w;
        }
        for id in (self.input_count()..self.nodes.len()).rev() {
            self.pull_node(id, values, cotangents, |_| true);
        }
    }

    /// The rates of the outputs, given those of the first inputs.
    fn push(&self, values: &[Symbol], mut rates: Vec<Symbol>) -> Vec<Symbol> {
        for (id, node) in self.nodes.iter().enumerate().skip(rates.len()) {
            let mut rate = Symbol::constant(NOTHING);
            let moves = |operand: usize| !is_zero(rates[operand]);
            partials(node, values, values[id], moves, |operand, partial| {
                rate = rate + rates[operand].chain(partial)
            });
            rates.push(rate);
        }
        self.outputs.iter().map(|&id| rates[id as usize]).collect()
    }

    /// Records `outputs(values, inputs)`, which is given this graph's nodes, and its inputs and `more`.
    fn derived(
        &self,
        more: &[usize],
        outputs: impl FnOnce(&[Symbol], &[&[Symbol]]) -> Vec<Symbol>,
    ) -> Result<Self, Untraced> {
        Self::record(&[&self.inputs, more].concat(), |inputs| {
            let mut values = Vec::new();
            self.evaluate(inputs, &mut values);
            outputs(&values, inputs)
        })
    }

    /// The graph of a function that does not branch, on slices of these lengths.
    pub fn record(
        lengths: &[usize],
        function: impl FnOnce(&[&[Symbol]]) -> Vec<Symbol>,
    ) -> Result<Self, Untraced> {
        let anywhere = vec![1.0; lengths.iter().copied().max().unwrap_or(0)];
        let inputs: Vec<_> = lengths.iter().map(|&length| &anywhere[..length]).collect();
        let recording = Recording::new(&inputs, MOST_OPERATIONS, function);
        recording.fault.map_or_else(|| Ok(recording.graph.simplified()), Err)
    }

    /// From `(t, u, p, w)` to `w^T df/du` and `w^T df/dp`.
    pub fn reverse_product(&self) -> Result<Self, Untraced> {
        self.derived(&[self.outputs.len()], |values, inputs| {
            let mut cotangents = Vec::new();
            self.pull(values, inputs[3], &mut cotangents);
            cotangents[1..self.input_count()].to_vec()
        })
    }

    /// From `(t, u, p, v)` to `df/du v`.
    pub fn forward_product(&self) -> Result<Self, Untraced> {
        self.derived(&[self.states().len()], |values, inputs| {
            self.push(values, [&[Symbol::constant(NOTHING)], inputs[3]].concat())
        })
    }

    /// The rates of the outputs, where one more slice of inputs has those of the first `count` inputs.
    pub fn along(&self, count: usize) -> Result<Self, Untraced> {
        self.derived(&[count], |values, inputs| self.push(values, inputs[inputs.len() - 1].to_vec()))
    }

    /// From `(t, u, p)` to `df/dt`.
    pub fn time_derivative(&self) -> Result<Self, Untraced> {
        self.derived(&[], |values, _| self.push(values, vec![Symbol::constant(1.0)]))
    }

    /// From `(t, u, p, h)` to `h^k u^(k) / k!` of the solution, for k from 1 to `order`.
    pub fn taylor(&self, order: usize) -> Result<Self, Untraced> {
        let d = self.states().len();
        let outputs = |graph: &Self, values: &[Symbol]| {
            graph.outputs.iter().map(|&id| values[id as usize]).collect::<Vec<_>>()
        };
        let mut graph = self.derived(&[1], |values, inputs| {
            outputs(self, values).into_iter().map(|f| inputs[3][0] * f).collect()
        })?;
        // Each round finds the rates of the earlier ones again, and shares them.
        for k in 2..=order {
            graph = graph.derived(&[], |values, inputs| {
                let known = outputs(&graph, values);
                let rates = graph.push(values, [inputs[3], &known[..d]].concat());
                let next = rates[known.len() - d..].iter().map(|rate| rate.scale_by(1.0 / k as f64));
                known.iter().copied().chain(next).collect()
            })?;
        }
        Ok(graph)
    }

    /// From `(t, u, p)` to the entries of `df/du` that can differ from zero, and the row and column of each. They
    /// are sorted by column.
    ///
    /// Each row is pulled back through the nodes below it alone, so a sparse model takes linear time.
    pub fn jacobian(&self) -> Result<(Self, Vec<(Id, Id)>), Untraced> {
        let (reads, mut entries, mut visits) = (self.reads(), Vec::new(), 0);
        let moves = |id: usize| reads[id].state;
        let graph = self.derived(&[], |values, _| {
            let mut cotangents = vec![Symbol::constant(NOTHING); self.nodes.len()];
            for (row, &root) in (0..).zip(&self.outputs) {
                if visits > MOST_OPERATIONS {
                    return Vec::new();
                }
                cotangents[root as usize] = Symbol::constant(1.0);
                self.visit_below(root, moves, |id| {
                    visits += 1;
                    self.pull_node(id, values, &mut cotangents, moves);
                    let entry = std::mem::replace(&mut cotangents[id], Symbol::constant(NOTHING));
                    if self.states().contains(&id) && !is_zero(entry) {
                        entries.push(((row, id as Id - 1), entry));
                    }
                });
            }
            entries.sort_by_key(|&((_, column), _)| column);
            entries.iter().map(|&(_, entry)| entry).collect()
        })?;
        if visits > MOST_OPERATIONS {
            return Err(Untraced::TooLarge);
        }
        Ok((graph, entries.into_iter().map(|(place, _)| place).collect()))
    }
}

fn is_zero(symbol: Symbol) -> bool {
    symbol.as_constant() == Some(0.0)
}
