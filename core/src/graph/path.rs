//! A field with its branches held, and the paths that a solve has met.

use super::guard::{Guard, guards};
use super::node::Reads;
use super::program::Program;
use super::record::{Comparison, MOST_OPERATIONS, Recording, Symbol, Untraced};
use crate::number::Scalar;
use std::sync::Arc;

/// A field on symbols: `|t, u, p, du|`, where `du` arrives filled with zeros.
pub type Traceable<'f> = &'f dyn Fn(Symbol, &[Symbol], &[Symbol], &mut [Symbol]);

/// The arguments of a field.
#[derive(Clone, Copy, Debug)]
pub struct Point<'p, S> {
    pub t: S,
    pub u: &'p [S],
    pub p: &'p [S],
}

impl<S> Point<'_, S> {
    /// As the inputs of a program.
    #[inline]
    pub fn inputs(&self) -> [&[S]; 3] {
        [std::slice::from_ref(&self.t), self.u, self.p]
    }
}

impl Recording {
    /// Records one evaluation of a field.
    pub fn of_field(field: Traceable<'_>, at: Point<'_, f64>, limit: usize) -> Self {
        Self::new(&at.inputs(), limit, |inputs| {
            let mut du = vec![Symbol::constant(0.0); at.u.len()];
            field(inputs[0][0], inputs[1], inputs[2], &mut du);
            du
        })
    }
}

/// What a field computes wherever all its comparisons come out as they did where it was traced.
#[derive(Debug)]
pub struct Path {
    slope: Program,
    reads: Reads,
    guards: Vec<Guard>,
    /// Gives the two sides of each guard.
    sides: Program,
    size: usize,
}

impl Path {
    /// The path through a point.
    pub fn trace(field: Traceable<'_>, at: Point<'_, f64>) -> Result<Self, Untraced> {
        Self::new(&Recording::of_field(field, at, MOST_OPERATIONS))
    }

    pub fn new(recording: &Recording) -> Result<Self, Untraced> {
        if let Some(fault) = recording.fault {
            return Err(fault);
        }
        let (graph, names) = recording.graph.shared();
        let reads = graph.reads();
        let renamed = |&Comparison { sides, outcomes }| Comparison {
            sides: sides.map(|id| names[id as usize]),
            outcomes,
        };
        let (guards, sides) = guards(&graph, &reads, recording.comparisons.iter().map(renamed));
        Ok(Self {
            slope: Program::new(graph.pruned(&graph.outputs)),
            reads: graph.outputs.iter().fold(Reads::default(), |all, &id| all | reads[id as usize]),
            guards,
            sides: Program::new(graph.pruned(&sides)),
            size: graph.nodes.len(),
        })
    }

    /// What the slope reads on this path. Each guard says what it reads itself.
    pub fn reads(&self) -> Reads {
        self.reads
    }

    /// In the order in which the field first made each comparison. One may be undefined where an earlier one fails.
    pub fn guards(&self) -> &[Guard] {
        &self.guards
    }

    /// The slope on this path, wherever the point lies. `room` is scratch that grows as needed.
    pub fn eval<S: Scalar>(&self, at: Point<'_, S>, du: &mut [S], room: &mut Vec<S>) {
        du.copy_from_slice(self.slope.run(&at.inputs(), room));
    }

    /// The two numbers that each guard compares. Its g is the first less the second.
    pub fn sides<'r, S: Scalar>(&self, at: Point<'_, S>, room: &'r mut Vec<S>) -> &'r [[S; 2]] {
        if self.guards.is_empty() { &[] } else { self.sides.run(&at.inputs(), room).as_chunks().0 }
    }

    /// Whether the field takes this path at a point.
    pub fn holds<S: Scalar>(&self, at: Point<'_, S>, room: &mut Vec<S>) -> bool {
        self.sides(at, room).iter().zip(&self.guards).all(|(&[x, y], guard)| x.is(guard.outcomes, y))
    }
}

/// The paths of one field that were used last, the latest first.
#[derive(Clone, Debug, Default)]
pub struct Paths {
    recent: Vec<Arc<Path>>,
    room: Vec<f64>,
}

impl Paths {
    /// A periodic input meets ever new paths, and each miss checks all that are kept.
    const MOST: usize = 16;

    /// The path through a point, which is traced if it is not among those kept.
    pub fn at(&mut self, field: Traceable<'_>, at: Point<'_, f64>) -> Result<&Arc<Path>, Untraced> {
        match self.recent.iter().position(|path| path.holds(at, &mut self.room)) {
            Some(index) => self.recent[..=index].rotate_right(1),
            None => {
                let path = Path::trace(field, at)?;
                self.recent.truncate((MOST_OPERATIONS / path.size).clamp(1, Self::MOST) - 1);
                self.recent.insert(0, Arc::new(path));
            }
        }
        Ok(&self.recent[0])
    }
}
