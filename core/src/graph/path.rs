//! A field with its branches held.

use super::guard::{Guard, guards};
use super::node::{Graph, Op, Reads};
use super::program::{Output, Program};
use super::record::{Comparison, MOST_OPERATIONS, Recording, Symbol, Untraced};
use super::survey::Survey;
use crate::number::{Elementary, Scalar};
use std::sync::{Arc, Mutex, OnceLock};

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

    /// Does to other numbers what the field did, comparisons included. It is right where it was recorded.
    pub fn replay<S: Scalar>(&self, at: Point<'_, S>, du: &mut [S], values: &mut Vec<S>) {
        self.graph.evaluate(&at.inputs(), values);
        du.iter_mut().zip(&self.graph.outputs).for_each(|(du, &id)| *du = values[id as usize]);
        for &Comparison { sides: [x, y], outcomes } in &self.comparisons {
            values[x as usize].is(outcomes, values[y as usize]);
        }
        if self.fault.is_some() {
            values[..self.graph.input_count()].iter().for_each(|input| _ = input.value());
        }
    }

    /// As [`Path::reverse_product`], where it was recorded. `cotangents` is scratch.
    pub fn pull(&self, w: &[f64], [by_u, by_p]: [&mut [f64]; 2], cotangents: &mut Vec<f64>) {
        self.graph.pull(&self.values, w, cotangents);
        by_u.copy_from_slice(&cotangents[self.graph.states()]);
        by_p.iter_mut().zip(&cotangents[self.graph.states().end..]).for_each(|(sum, term)| *sum += term);
    }

    /// Whether a branch or a kink went by a number that was NaN.
    pub fn has_compared_nan(&self) -> bool {
        let kinks = self.graph.nodes.iter().filter(|node| node.op == Op::Select).map(|node| node.args[0]);
        let mut compared = self.comparisons.iter().flat_map(|comparison| comparison.sides).chain(kinks);
        compared.any(|id| self.values[id as usize].is_nan())
    }

    pub fn fault(&self) -> Option<Untraced> {
        self.fault
    }

    pub fn size(&self) -> usize {
        self.graph.nodes.len()
    }
}

/// What a field computes wherever all its comparisons come out as they did where it was traced.
#[derive(Debug)]
pub struct Path {
    pub(super) graph: Graph,
    slope: OnceLock<Program>,
    reads: Reads,
    has_kinks: bool,
    is_polynomial: bool,
    guards: Vec<Guard>,
    /// Gives the two sides of each guard.
    sides: Program,
    size: usize,
    jacobian: Derived<SparseJacobian>,
    time_derivative: Derived<Program>,
    forward_product: Derived<Program>,
    reverse_product: Derived<Program>,
    /// What others have made of it.
    guests: Mutex<Vec<(Key, Option<Arc<Program>>)>>,
}

/// Tells apart the programs that others make of a path.
pub type Key = [usize; 5];

/// It is made when it is first asked for, unless it is too large.
type Derived<T> = OnceLock<Option<T>>;

#[derive(Debug)]
pub struct SparseJacobian {
    /// The row and column of each entry that can differ from zero, sorted by column and then by row.
    pub pattern: Vec<(u32, u32)>,
    /// From `[t, u, p]` to those entries.
    pub entries: Program,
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
        if recording.graph.nodes.len() > MOST_OPERATIONS {
            return Err(Untraced::TooLarge);
        }
        let (graph, names) = recording.graph.shared();
        let reads = graph.reads();
        let renamed = |&Comparison { sides, outcomes }| Comparison {
            sides: sides.map(|id| names[id as usize]),
            outcomes,
        };
        let (guards, sides) = guards(&graph, &reads, recording.comparisons.iter().map(renamed));
        Ok(Self {
            graph: graph.pruned(&graph.outputs),
            slope: OnceLock::new(),
            reads: graph.outputs.iter().fold(Reads::default(), |all, &id| all | reads[id as usize]),
            has_kinks: graph
                .nodes
                .iter()
                .zip(&reads)
                .any(|(node, &reads)| node.op == Op::Select && reads != Reads::default()),
            is_polynomial: graph.nodes.iter().zip(&reads).all(|(node, &own)| match node.op {
                Op::Div => reads[node.args[1] as usize] == Reads::default(),
                Op::Apply(Elementary::Powi(0..)) => true,
                Op::Apply(_) | Op::Power | Op::Select => own == Reads::default(),
                _ => true,
            }),
            guards,
            sides: Program::setting(&graph.pruned(&sides)),
            size: graph.nodes.len(),
            jacobian: OnceLock::new(),
            time_derivative: OnceLock::new(),
            forward_product: OnceLock::new(),
            reverse_product: OnceLock::new(),
            guests: Mutex::default(),
        })
    }

    /// What the slope reads on this path. Each guard says what it reads itself.
    pub fn reads(&self) -> Reads {
        self.reads
    }

    /// Whether the slope is a polynomial in the time and the state.
    pub fn is_polynomial(&self) -> bool {
        self.is_polynomial
    }

    /// What a survey of the field would show, if it has no other path.
    #[inline]
    pub fn survey(&self) -> Option<Survey> {
        let survey = Survey {
            kinks: self.has_kinks,
            reads_time: self.reads.time,
            polynomial: self.is_polynomial,
            ..Survey::default()
        };
        self.guards.is_empty().then_some(survey)
    }

    /// In the order in which the field first made each comparison. One may be undefined where an earlier one fails.
    pub fn guards(&self) -> &[Guard] {
        &self.guards
    }

    /// The slope on this path, wherever the point lies. `room` is scratch that grows as needed.
    #[inline(always)]
    pub fn eval<S: Scalar>(&self, at: Point<'_, S>, du: &mut [S], room: &mut Vec<S>) {
        self.slope().run(&at.inputs(), &mut [du], room);
    }

    /// The slope as part of another recording, in the order in which the field computed it.
    pub fn retrace(&self, at: Point<'_, Symbol>) -> Vec<Symbol> {
        retrace(&self.graph, at)
    }

    /// Likewise each entry of the Jacobian after its row and column, and `df/dt`.
    #[allow(clippy::type_complexity, reason = "it is a pair of lists")]
    pub fn retrace_derivatives(
        &self,
        at: Point<'_, Symbol>,
    ) -> Option<(Vec<(usize, usize, Symbol)>, Vec<Symbol>)> {
        let ((jacobian, pattern), by_time) =
            (self.graph.jacobian().ok()?, self.graph.time_derivative().ok()?);
        let entries = pattern.into_iter().zip(retrace(&jacobian, at));
        Some((
            entries.map(|((i, j), entry)| (i as usize, j as usize, entry)).collect(),
            retrace(&by_time, at),
        ))
    }

    /// A program that contains this path. It is made once for each key, and freed with the path.
    pub fn compiled_with(&self, key: Key, make: impl FnOnce() -> Option<Program>) -> Option<Arc<Program>> {
        let mut guests = self.guests.lock().ok()?;
        let index = guests.iter().position(|(known, _)| *known == key).unwrap_or_else(|| {
            guests.push((key, make().map(Arc::new)));
            guests.len() - 1
        });
        guests[index].1.clone()
    }

    /// The number of its inputs and operations.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The two numbers that each guard compares. Its g is the first less the second.
    #[inline(never)]
    pub fn sides<'r, S: Scalar>(&self, at: Point<'_, S>, room: &'r mut Vec<S>) -> &'r [[S; 2]] {
        if self.guards.is_empty() { &[] } else { self.sides.results(&at.inputs(), room).as_chunks().0 }
    }

    /// Whether the field takes this path at a point.
    #[inline(always)]
    pub fn holds<S: Scalar>(&self, at: Point<'_, S>, room: &mut Vec<S>) -> bool {
        self.guards.is_empty()
            || self.sides(at, room).iter().zip(&self.guards).all(|(&[x, y], guard)| x.is(guard.outcomes, y))
    }

    /// Whether each component is shown to keep the sign that it has in `u`, for as long as the solution stays on this
    /// path. Zero counts as positive. `direction` is the sign of a step in time.
    pub fn keeps_signs(&self, u: &[f64], p: &[f64], direction: f64) -> Vec<bool> {
        self.graph.keeps_signs(u, p, direction)
    }

    /// From `[t, u, p]` to the slope.
    #[inline]
    pub fn slope(&self) -> &Program {
        self.slope.get_or_init(|| Program::setting(&self.graph))
    }

    #[inline]
    pub fn jacobian(&self) -> Option<&SparseJacobian> {
        let make = |(graph, pattern)| SparseJacobian { pattern, entries: Program::setting(&graph) };
        self.jacobian.get_or_init(|| self.graph.jacobian().ok().map(make)).as_ref()
    }

    /// From `[t, u, p]` to `df/dt`.
    pub fn time_derivative(&self) -> Option<&Program> {
        self.time_derivative
            .get_or_init(|| Some(Program::setting(&self.graph.time_derivative().ok()?)))
            .as_ref()
    }

    /// From `[t, u, p, v]` to `df/du v`.
    pub fn forward_product(&self) -> Option<&Program> {
        self.forward_product
            .get_or_init(|| Some(Program::setting(&self.graph.forward_product().ok()?)))
            .as_ref()
    }

    /// From `[t, u, p, w]`, sets one slice to `w^T df/du`, and adds `w^T df/dp` to another.
    #[inline]
    pub fn reverse_product(&self) -> Option<&Program> {
        let outputs = || [Output::Set(self.graph.inputs[1]), Output::Add(self.graph.inputs[2])];
        self.reverse_product
            .get_or_init(|| Some(Program::new(&self.graph.reverse_product().ok()?, &outputs())))
            .as_ref()
    }

    /// From `[t, u, p, h]` to `h^k u^(k) / k!` of the solution, for k from 1 to `order`. On a kink they are those of
    /// the side that its value selects. The program is not kept.
    pub fn taylor(&self, order: usize) -> Option<Program> {
        Some(Program::setting(&self.graph.taylor(order).ok()?))
    }
}

fn retrace(graph: &Graph, at: Point<'_, Symbol>) -> Vec<Symbol> {
    let mut values = Vec::new();
    graph.evaluate(&at.inputs(), &mut values);
    graph.outputs.iter().map(|&id| values[id as usize]).collect()
}
