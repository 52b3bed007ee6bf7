//! Puts a graph's operations in batches of one kind, which rolls the loops of a model up again.

use super::node::{Graph, Id, Node, Op};
use std::ops::Range;

/// The operands of a batch of operations, as slots of the memory.
#[derive(Clone, Copy, Debug)]
pub enum Operands {
    /// Rows of the schedule's table, from this one on.
    Listed(u32),
    /// The first operation's. From one to the next, each stays or moves to the next slot, so SIMD can read them.
    Regular { first: [Id; 3], moves: [bool; 3] },
}

/// Operations of one kind, none of which reads another. Their results lie side by side.
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    pub op: Op,
    pub count: u32,
    pub operands: Operands,
}

/// The memory holds the inputs, the constants and then the results of each batch.
#[derive(Debug, Default)]
pub struct Schedule {
    pub constants: Vec<f64>,
    pub batches: Vec<Batch>,
    /// For each slice of outputs, the batches whose first operands make it up.
    pub outputs: Vec<Vec<Batch>>,
    pub table: Vec<[Id; 3]>,
    pub slots: usize,
}

impl Schedule {
    /// A shorter regular stretch is not worth a batch of its own.
    const SHORTEST_REGULAR: usize = 8;

    /// `outputs` are the lengths of the slices that the graph's outputs make up.
    pub fn new(graph: &Graph, outputs: impl Iterator<Item = usize>) -> Self {
        let graph = fuse_products(graph);
        let mut schedule = Self { slots: graph.input_count(), ..Self::default() };
        let mut slots: Vec<Id> = (0..graph.nodes.len() as Id).collect();
        let mut group = Vec::new();
        for ids in by_level(&graph).chunk_by(|a, b| a.0 == b.0) {
            let op = ids[0].0.1;
            group.clear();
            group.extend(ids.iter().map(|&(_, id)| (graph.nodes[id as usize].renamed(&slots), id)));
            if op == Op::Constant {
                schedule.constants.extend(group.iter().filter_map(|(node, _)| node.as_constant()));
            } else {
                // In the order of their operands, the turns of a loop follow each other again.
                group.sort_by_key(|(Node { args: [x, y, z], .. }, _)| (*z, *x.max(y), *x.min(y)));
                let rows: Vec<_> = group.iter().map(|(node, _)| node.args).collect();
                split(op, &rows, &mut schedule.batches, &mut schedule.table);
            }
            for &(_, id) in &group {
                slots[id as usize] = schedule.slots as Id;
                schedule.slots += 1;
            }
        }
        let mut rows = graph.outputs.iter().map(|&id| [slots[id as usize], 0, 0]);
        for count in outputs {
            let mut batches = Vec::new();
            split(
                Op::Input,
                &rows.by_ref().take(count).collect::<Vec<_>>(),
                &mut batches,
                &mut schedule.table,
            );
            schedule.outputs.push(batches);
        }
        schedule
    }
}

/// Moves each product that only one sum reads into that sum.
fn fuse_products(graph: &Graph) -> Graph {
    let mut readers = vec![0_u32; graph.nodes.len()];
    let outputs = graph.outputs.iter().map(|&id| id as usize);
    graph.nodes.iter().flat_map(Node::operands).chain(outputs).for_each(|id| readers[id] += 1);
    let fused = |op, sum: Id, product: Id| {
        let Node { op: inner, args: [x, y, _] } = graph.nodes[product as usize];
        (inner == Op::Mul && readers[product as usize] == 1).then_some(Node { op, args: [x, y, sum] })
    };
    let nodes = graph.nodes.iter().map(|&node| match (node.op, node.args) {
        (Op::Add, [x, y, _]) => fused(Op::AddProduct, x, y).or(fused(Op::AddProduct, y, x)).unwrap_or(node),
        (Op::Sub, [x, y, _]) => fused(Op::SubProduct, x, y).unwrap_or(node),
        _ => node,
    });
    Graph { inputs: graph.inputs.clone(), nodes: nodes.collect(), outputs: Vec::new() }.pruned(&graph.outputs)
}

/// The nodes but the inputs, sorted by the longest chain of operations below them, and then by their own.
fn by_level(graph: &Graph) -> Vec<((u32, Op), Id)> {
    let mut levels = Vec::with_capacity(graph.nodes.len());
    for node in &graph.nodes {
        levels.push(node.operands().map(|operand| levels[operand] + 1).max().unwrap_or(0));
    }
    let key = |id: usize| ((levels[id], graph.nodes[id].op), id as Id);
    let mut order: Vec<_> = (graph.input_count()..levels.len()).map(key).collect();
    order.sort_by_key(|&(key, _)| key);
    order
}

/// Makes batches of the regular stretches of `rows`, and of what lies between them.
fn split(op: Op, rows: &[[Id; 3]], batches: &mut Vec<Batch>, table: &mut Vec<[Id; 3]>) {
    let mut list = |range: Range<usize>, batches: &mut Vec<Batch>| {
        if !range.is_empty() {
            batches.push(Batch {
                op,
                count: range.len() as u32,
                operands: Operands::Listed(table.len() as u32),
            });
            table.extend(&rows[range]);
        }
    };
    let strides = |i: usize| [0, 1, 2].map(|k| rows[i + 1][k].wrapping_sub(rows[i][k]));
    let (mut done, mut start) = (0, 0);
    while start + Schedule::SHORTEST_REGULAR <= rows.len() {
        let regular = strides(start).map(|stride| stride.min(1));
        let count = 1 + (start..rows.len() - 1).take_while(|&i| strides(i) == regular).count();
        if count < Schedule::SHORTEST_REGULAR {
            start += 1;
            continue;
        }
        list(done..start, batches);
        let operands = Operands::Regular { first: rows[start], moves: regular.map(|stride| stride == 1) };
        batches.push(Batch { op, count: count as u32, operands });
        start += count;
        done = start;
    }
    list(done..rows.len(), batches);
}
