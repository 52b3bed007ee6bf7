//! A graph that is ready to run.

use super::node::Graph;
use crate::number::Scalar;

#[derive(Debug)]
pub struct Program {
    graph: Graph,
}

impl Program {
    pub(super) fn new(graph: Graph) -> Self {
        Self { graph }
    }

    /// The outputs for these slices of inputs. They lie in `room`, which is scratch that grows as needed.
    pub fn run<'r, S: Scalar>(&self, inputs: &[&[S]], room: &'r mut Vec<S>) -> &'r [S] {
        self.graph.evaluate(inputs, room);
        for &id in &self.graph.outputs {
            room.push(room[id as usize]);
        }
        &room[self.graph.nodes.len()..]
    }
}
