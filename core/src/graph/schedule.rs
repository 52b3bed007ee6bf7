//! Puts a graph's operations in batches of one kind, which rolls the loops of a model up again.

use super::node::{Graph, Id, Node, Op};
use super::program::Output;

/// Where a number lies: in which slice, and at which index. Slice 0 is the memory, and the inputs follow it.
type Place = (u8, Id);

/// The indices of the operands of a batch.
#[derive(Clone, Copy, Debug)]
pub enum Indices {
    /// Rows of the schedule's table, from this one on.
    Listed(u32),
    /// The first operation's. From one to the next, each stays or moves by one, so SIMD can read them.
    Regular { first: [Id; 3], moves: [bool; 3] },
}

/// Operations of one kind, none of which reads another. Their results lie side by side.
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    pub op: Op,
    pub count: u32,
    /// The slice that each operand lies in.
    pub slices: [u8; 3],
    pub indices: Indices,
}

/// The memory holds the constants, and then the results of each batch.
#[derive(Debug, Default)]
pub struct Schedule {
    pub constants: Vec<f64>,
    pub batches: Vec<Batch>,
    /// The batches that make up each slice of outputs. They copy their first operand, or multiply two.
    pub outputs: Vec<(Output, Vec<Batch>)>,
    pub table: Vec<[Id; 3]>,
    pub slots: usize,
}

impl Schedule {
    pub fn new(graph: &Graph, outputs: &[Output]) -> Self {
        let (graph, last_steps) = fuse_products(graph, outputs);
        // An operand that an operation does not have is this first constant.
        let mut schedule = Self { constants: vec![0.0], slots: 1, ..Self::default() };
        let inputs = (1..).zip(&graph.inputs);
        let mut places: Vec<Place> =
            inputs.flat_map(|(slice, &length)| (0..length as Id).map(move |i| (slice, i))).collect();
        places.resize(graph.nodes.len(), (0, 0));

        let mut rows = Vec::new();
        for level in by_level(&graph).chunk_by(|a, b| a.0 == b.0) {
            rows.clear();
            rows.extend(level.iter().map(|&(_, id)| Row::new(&graph.nodes[id as usize], id, &places)));
            // In the order of their operands, the turns of a loop follow each other again.
            rows.sort_by_key(|&Row { slices, indices: [x, y, z], .. }| (slices, z, y, x));
            for row in &rows {
                schedule.constants.extend(graph.nodes[row.id as usize].as_constant());
                places[row.id as usize] = (0, schedule.slots as Id);
                schedule.slots += 1;
            }
            if rows[0].op != Op::Constant {
                split(&rows, &mut schedule.batches, &mut schedule.table);
            }
        }

        let mut operands = graph.outputs.iter().map(|&id| places[id as usize]);
        let mut last_steps = last_steps.into_iter();
        for &output in outputs {
            let row = |op| Row::at(op, 0, operands.by_ref().take(if op == Op::Mul { 2 } else { 1 }));
            let (rows, mut batches) =
                (last_steps.by_ref().take(output.length()).map(row).collect::<Vec<_>>(), Vec::new());
            split(&rows, &mut batches, &mut schedule.table);
            schedule.outputs.push((output, batches));
        }
        schedule
    }
}

/// One operation of a batch.
#[derive(Clone, Copy)]
struct Row {
    op: Op,
    id: Id,
    slices: [u8; 3],
    indices: [Id; 3],
}

impl Row {
    fn new(node: &Node, id: Id, places: &[Place]) -> Self {
        Self::at(node.op, id, node.operands().map(|operand| places[operand]))
    }

    fn at(op: Op, id: Id, operands: impl Iterator<Item = Place>) -> Self {
        let mut row = Self { op, id, slices: [0; 3], indices: [0; 3] };
        operands.enumerate().for_each(|(k, place)| (row.slices[k], row.indices[k]) = place);
        row
    }
}

/// Moves each product that only one sum reads into that sum. Where that sum is an output that is added to, the
/// new graph has the two factors in its place, and the list has `Mul` for it, and not `Input`.
fn fuse_products(graph: &Graph, outputs: &[Output]) -> (Graph, Vec<Op>) {
    let mut readers = vec![0_u32; graph.nodes.len()];
    let roots = graph.outputs.iter().map(|&id| id as usize);
    graph.nodes.iter().flat_map(Node::operands).chain(roots).for_each(|id| readers[id] += 1);
    let factors = |id: Id| {
        let Node { op, args: [x, y, _] } = graph.nodes[id as usize];
        (op == Op::Mul && readers[id as usize] == 1).then_some([x, y])
    };
    let fused = |op, sum, product| factors(product).map(|[x, y]| Node { op, args: [x, y, sum] });
    let nodes = graph.nodes.iter().map(|&node| match (node.op, node.args) {
        (Op::Add, [x, y, _]) => fused(Op::AddProduct, x, y).or(fused(Op::AddProduct, y, x)).unwrap_or(node),
        (Op::Sub, [x, y, _]) => fused(Op::SubProduct, x, y).unwrap_or(node),
        _ => node,
    });
    let (mut roots, mut last_steps) = (Vec::new(), Vec::new());
    let kinds = outputs.iter().flat_map(|output| std::iter::repeat_n(output, output.length()));
    for (&id, kind) in graph.outputs.iter().zip(kinds) {
        let factors = factors(id).filter(|_| matches!(kind, Output::Add(_)));
        roots.extend(factors.as_ref().map_or(&[id][..], |factors| factors));
        last_steps.push(if factors.is_some() { Op::Mul } else { Op::Input });
    }
    (
        Graph { inputs: graph.inputs.clone(), nodes: nodes.collect(), outputs: Vec::new() }.pruned(&roots),
        last_steps,
    )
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
fn split(rows: &[Row], batches: &mut Vec<Batch>, table: &mut Vec<[Id; 3]>) {
    /// A shorter stretch is not worth a batch of its own.
    const SHORTEST: usize = 16;
    let starts_regular =
        |rows: &[Row]| rows.len() >= SHORTEST && regular_count(&rows[..SHORTEST]) == SHORTEST;
    for mut rest in rows.chunk_by(|a, b| (a.op, a.slices) == (b.op, b.slices)) {
        while let [Row { op, slices, indices: first, .. }, ..] = *rest {
            let (count, indices) = if starts_regular(rest) {
                (
                    regular_count(rest),
                    Indices::Regular { first, moves: strides(rest).map(|stride| stride == 1) },
                )
            } else {
                let count = (1..rest.len()).find(|&i| starts_regular(&rest[i..])).unwrap_or(rest.len());
                table.extend(rest[..count].iter().map(|row| row.indices));
                (count, Indices::Listed((table.len() - count) as u32))
            };
            batches.push(Batch { op, count: count as u32, slices, indices });
            rest = &rest[count..];
        }
    }
}

/// How many of two or more rows, from the first on, are regular.
fn regular_count(rows: &[Row]) -> usize {
    let regular = strides(rows).map(|stride| stride.min(1));
    1 + rows.windows(2).take_while(|pair| strides(pair) == regular).count()
}

fn strides(rows: &[Row]) -> [Id; 3] {
    let ([x, y, z], next) = (rows[0].indices, rows[1].indices);
    [next[0].wrapping_sub(x), next[1].wrapping_sub(y), next[2].wrapping_sub(z)]
}
