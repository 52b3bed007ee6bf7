//! The number that records what is done with it.
//!
//! Its operations are out of line, so that a model of many equations compiles to a list of calls.

use super::node::{Graph, Id, Node, Op};
use crate::number::simd::Simd;
use crate::number::{Allowance, Elementary, Lane, Linear, Outcomes, Scalar, squared_error};
use std::cell::Cell;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::{Add, Div, Mul, Neg, Sub};
use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The most inputs, operations and comparisons that a graph may have. That many take about 2 GB to simplify.
pub const MOST_OPERATIONS: usize = 1 << 25;

/// Why a field has no graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Untraced {
    /// It calls `value()`, so what was recorded holds at one point only.
    Opaque,
    /// It computes on other threads, where nothing is recorded.
    Threads,
    /// It is past the limit on size.
    TooLarge,
}

/// A number whose operations are being recorded. It has a value too, which decides the branches.
#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    value: f64,
    /// The recording's serial number, above the node's. As one integer it is passed in a register. Zero for a
    /// constant, which has no node until it meets a variable.
    place: u64,
}

/// A comparison, and the outcomes that would have given the model the same answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub sides: [Id; 2],
    pub outcomes: Outcomes,
}

/// One evaluation, operation by operation.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    pub(super) graph: Graph,
    /// Each node's, at the point where it was made.
    pub(super) values: Vec<f64>,
    pub(super) comparisons: Vec<Comparison>,
    /// The gravest reason that this is not the whole truth.
    pub(super) fault: Option<Untraced>,
}

/// Whether the same was done, if to other values.
impl PartialEq for Recording {
    fn eq(&self, other: &Self) -> bool {
        (self.fault, &self.comparisons, &self.graph) == (other.fault, &other.comparisons, &other.graph)
    }
}

struct Recorder {
    serial: u32,
    limit: usize,
    recording: Recording,
}

thread_local! {
    /// It lies in the frame of the innermost [`Recording::new`]. Owned here, it would double an operation's cost.
    static RECORDER: Cell<Option<NonNull<Recorder>>> = const { Cell::new(None) };
}

/// The recordings whose symbols were used where they were not being made.
static STRAYED: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// Puts back the recorder that was at work before, also if the model panics.
struct Suspended(Option<NonNull<Recorder>>);

impl Drop for Suspended {
    fn drop(&mut self) {
        RECORDER.set(self.0);
    }
}

impl Recording {
    /// Records `function`, which turns symbols for the slices of `inputs` into outputs.
    pub fn new(inputs: &[&[f64]], limit: usize, function: impl FnOnce(&[&[Symbol]]) -> Vec<Symbol>) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let serial = COUNT.fetch_add(1, Relaxed) % u32::MAX + 1;
        let count: usize = inputs.iter().map(|input| input.len()).sum();
        let room = (4 * count + 64).min(limit).max(count);
        let (mut nodes, mut values) = (Vec::with_capacity(room), Vec::with_capacity(room));
        nodes.resize(count, Node::INPUT);
        inputs.iter().for_each(|input| values.extend_from_slice(input));
        let symbols: Vec<_> =
            values.iter().enumerate().map(|(id, &value)| Symbol::at(serial, id, value)).collect();
        let graph =
            Graph { inputs: inputs.iter().map(|input| input.len()).collect(), nodes, outputs: Vec::new() };
        let mut recorder = Recorder { serial, limit, recording: Self { graph, values, ..Self::default() } };
        recorder.has_room();
        let mut rest = &symbols[..];
        let slices: Vec<_> = inputs.iter().filter_map(|input| rest.split_off(..input.len())).collect();

        let earlier = Suspended(RECORDER.replace(Some(NonNull::from(&mut recorder))));
        let outputs = function(&slices);
        drop(earlier);
        recorder.recording.graph.outputs = outputs.into_iter().map(|output| recorder.id(output)).collect();
        if STRAYED.lock().is_ok_and(|mut strayed| strayed.remove(&serial)) {
            recorder.note(Untraced::Threads);
        }
        recorder.recording
    }
}

impl Graph {
    /// Records it again, with the result of `replace` for each operation that it gives one for.
    pub fn retraced(
        &self,
        inputs: &[&[Symbol]],
        mut replace: impl FnMut(usize, &[Symbol]) -> Option<Symbol>,
    ) -> Vec<Symbol> {
        let mut values: Vec<_> =
            inputs.iter().zip(&self.inputs).flat_map(|(input, &count)| &input[..count]).copied().collect();
        for (id, node) in self.nodes.iter().enumerate().skip(values.len()) {
            let x: Vec<_> = node.operands().map(|operand| values[operand]).collect();
            values.push(match (node.as_constant(), node.op) {
                (Some(constant), _) => Symbol::constant(constant),
                (_, Op::Fused) => Symbol::compute(Op::Fused, [x[0], x[1], x[2]]),
                (_, Op::Level | Op::FromLevel) => Symbol::compute(node.op, [x[0]]),
                (_, op) => replace(id, &x).unwrap_or_else(|| op.of(|k| x[k])),
            });
        }
        self.outputs.iter().map(|&id| values[id as usize]).collect()
    }
}

impl Recorder {
    fn note(&mut self, fault: Untraced) {
        self.recording.fault = self.recording.fault.max(Some(fault));
    }

    #[inline(always)]
    fn has_room(&mut self) -> bool {
        let room = self.recording.graph.nodes.len() + self.recording.comparisons.len() < self.limit;
        if !room {
            self.note(Untraced::TooLarge);
        }
        room
    }

    /// Past the limit the evaluation goes on with constants.
    #[inline(always)]
    fn symbol(&mut self, node: Node, value: f64) -> Symbol {
        if !self.has_room() {
            return Symbol::constant(value);
        }
        self.recording.graph.nodes.push(node);
        self.recording.values.push(value);
        Symbol::at(self.serial, self.recording.values.len() - 1, value)
    }

    #[inline(always)]
    fn id(&mut self, symbol: Symbol) -> Id {
        if symbol.serial() == self.serial {
            return symbol.place as Id;
        }
        symbol.stray();
        self.symbol(Node::constant(symbol.value), symbol.value).place as Id
    }
}

/// Calls `record` with the nodes of `operands`, unless all are constants.
#[inline(always)]
fn with_ids<const N: usize, R>(
    operands: [Symbol; N],
    record: impl FnOnce(&mut Recorder, [Id; 3]) -> R,
) -> Option<R> {
    if operands.iter().all(|operand| operand.place == 0) {
        return None;
    }
    let Some(mut recorder) = RECORDER.get() else {
        operands.into_iter().for_each(Symbol::stray);
        return None;
    };
    // SAFETY: its frame is waiting for the model, and nothing that `record` does comes back here.
    let (recorder, mut ids) = (unsafe { recorder.as_mut() }, [0; 3]);
    for k in 0..N {
        ids[k] = recorder.id(operands[k]);
    }
    Some(record(recorder, ids))
}

impl Symbol {
    #[inline(always)]
    fn at(serial: u32, id: usize, value: f64) -> Self {
        Self { value, place: u64::from(serial) << 32 | id as u64 }
    }

    /// The value, if it depends on no input.
    #[inline]
    pub fn as_constant(self) -> Option<f64> {
        (self.place == 0).then_some(self.value)
    }

    #[inline(always)]
    fn serial(self) -> u32 {
        (self.place >> 32) as u32
    }

    /// Tells this symbol's recording, if it has one, that it has missed something.
    #[inline(always)]
    fn stray(self) {
        if self.place != 0 {
            std::hint::cold_path();
            STRAYED.lock().expect("nothing panics under this lock").insert(self.serial());
        }
    }

    #[inline(always)]
    fn is_exactly(self, constant: f64) -> bool {
        self.place == 0 && self.value.to_bits() == constant.to_bits()
    }

    #[inline(always)]
    fn compute<const N: usize>(op: Op, operands: [Self; N]) -> Self {
        let value = op.of(|k| operands[k].value);
        with_ids(
            operands,
            #[inline(always)]
            |recorder, args| recorder.symbol(Node { op, args }, value),
        )
        .unwrap_or(Self::constant(value))
    }

    /// `self` or `other` if the other one is `neutral`, which changes no bit of any number.
    #[inline(always)]
    fn commutative(self, op: Op, neutral: f64, other: Self) -> Self {
        match (self.is_exactly(neutral), other.is_exactly(neutral)) {
            (true, _) => other,
            (_, true) => self,
            _ => Self::compute(op, [self, other]),
        }
    }

    fn guard(self, other: Self, outcomes: Outcomes) {
        with_ids([self, other], |recorder, [left, right, _]| {
            if recorder.has_room() {
                recorder.recording.comparisons.push(Comparison { sides: [left, right], outcomes });
            }
        });
    }

    /// A constant between two guards.
    fn floor(self) -> Self {
        // From here on every number is whole. NaN and the infinities are their own floors too.
        const WHOLE: f64 = (1_u64 << 52) as f64;
        if self.value.abs() < WHOLE {
            let floor = self.value.floor() + 0.0;
            self.guard(Self::constant(floor), Outcomes::AT_LEAST);
            self.guard(Self::constant(floor + 1.0), Outcomes::LESS);
            return Self::constant(floor);
        }
        self.magnitude().is(Outcomes::LESS, Self::constant(WHOLE));
        self
    }
}

impl Scalar for Symbol {
    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self { value, place: 0 }
    }

    #[inline(never)]
    fn value(self) -> f64 {
        with_ids([self], |recorder, _| recorder.note(Untraced::Opaque));
        self.value
    }

    #[inline(always)]
    fn peek(self) -> f64 {
        self.value
    }

    #[inline(never)]
    fn apply(self, function: Elementary) -> Self {
        match function {
            Elementary::Floor => self.floor(),
            Elementary::Powi(2) => self * self,
            _ => Self::compute(Op::Apply(function), [self]),
        }
    }

    #[inline(never)]
    fn compare(self, other: Self) -> Option<Ordering> {
        let found = self.value.partial_cmp(&other.value);
        self.guard(other, Outcomes::matching(|outcome| outcome == found));
        found
    }

    #[inline(never)]
    fn is(self, outcomes: Outcomes, other: Self) -> bool {
        let answer = self.value.is(outcomes, other.value);
        self.guard(other, Outcomes::matching(|outcome| outcomes.include(outcome) == answer));
        answer
    }

    /// The difference of two floats is negative exactly if the first is less.
    #[inline(never)]
    fn if_less(self, other: Self, less: Self, otherwise: Self) -> Self {
        let difference = self - other;
        match difference.as_constant() {
            Some(difference) if difference < 0.0 => less,
            Some(_) => otherwise,
            None => Self::compute(Op::Select, [difference, less, otherwise]),
        }
    }

    #[inline(never)]
    fn switch(self, other: Self, less: Self, otherwise: Self) -> Self {
        if self.is(Outcomes::LESS, other) { less } else { otherwise }
    }

    /// The zero that it folds to is negative, since that one vanishes from a sum.
    #[inline(never)]
    fn chain(self, other: Self) -> Self {
        if self.as_constant() == Some(0.0) || other.as_constant() == Some(0.0) {
            return Self::constant(-0.0);
        }
        self.commutative(Op::Chain, 1.0, other)
    }

    #[inline(never)]
    fn power(self, exponent: Self) -> Self {
        Self::compute(Op::Power, [self, exponent])
    }
}

/// This lets a step be traced, with its size as a symbol too.
impl Linear for Symbol {
    type Step = Self;

    fn times(self, factor: Self) -> Self {
        self * factor
    }

    fn times_plus(self, simd: impl Simd, factor: Self, sum: Self) -> Self {
        if simd.is_wide() && !sum.is_exactly(-0.0) {
            Self::compute(Op::Fused, [self, factor, sum])
        } else {
            self * factor + sum
        }
    }

    fn squared_error(self, simd: impl Simd, before: Self, after: Self, allowance: Allowance) -> Self {
        squared_error(simd, self, before, after, allowance)
    }
}

impl Lane for Symbol {
    fn magnitude(self) -> Self {
        self.if_less(Self::constant(0.0), -self, self)
    }

    fn bits_to_fraction(self) -> Self {
        Self::compute(Op::Level, [self])
    }

    fn fraction_to_bits(self) -> Self {
        Self::compute(Op::FromLevel, [self])
    }
}

macro_rules! operators {
    ($($op:ident $name:ident |$x:ident, $y:ident| $result:expr;)*) => {$(
        impl $op for Symbol {
            type Output = Self;
            #[inline(never)]
            fn $name(self, $y: Self) -> Self {
                let $x = self;
                $result
            }
        }
    )*};
}

operators! {
    Add add |x, y| x.commutative(Op::Add, -0.0, y);
    Sub sub |x, y| if y.is_exactly(0.0) { x } else { Self::compute(Op::Sub, [x, y]) };
    Mul mul |x, y| x.commutative(Op::Mul, 1.0, y);
    Div div |x, y| if y.is_exactly(1.0) { x } else { Self::compute(Op::Div, [x, y]) };
}

impl Neg for Symbol {
    type Output = Self;
    #[inline(never)]
    fn neg(self) -> Self {
        Self::compute(Op::Neg, [self])
    }
}
