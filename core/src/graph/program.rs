//! A graph that is ready to run.

#[cfg(feature = "jit")]
use super::jit::Machine;
use super::node::Graph;
use super::record::{Symbol, Untraced};
use super::schedule::Schedule;
use crate::number::Scalar;
use crate::number::simd::{Cpu, dispatch};
use std::any::TypeId;
use std::cell::RefCell;

pub const MISFIT: &str = "a program was given other slices than it was traced with";

/// What a program does to a slice of outputs, which has this length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Output {
    Set(usize),
    Add(usize),
}

impl Output {
    #[inline]
    pub(super) fn length(self) -> usize {
        let (Self::Set(length) | Self::Add(length)) = self;
        length
    }
}

/// A function from slices to slices. The interpreter and machine code give the same bits, on every CPU.
#[derive(Debug)]
pub struct Program {
    inputs: Vec<usize>,
    outputs: Vec<Output>,
    schedule: Schedule,
    #[cfg(feature = "jit")]
    machine: Option<Machine>,
}

impl Program {
    /// The most operations, inputs and outputs that are made machine code. That takes microseconds for each, and a
    /// larger graph has wide batches for the interpreter.
    pub const LARGEST_COMPILED: usize = 4096;

    /// The program of a function that does not branch, on slices of these lengths.
    pub fn record(
        inputs: &[usize],
        outputs: &[Output],
        function: impl FnOnce(&[&[Symbol]]) -> Vec<Symbol>,
    ) -> Result<Self, Untraced> {
        Ok(Self::new(&Graph::record(inputs, function)?, outputs))
    }

    /// The same as machine code, if the function gives its outputs and has at most `limit` operations.
    pub fn compiled(
        inputs: &[usize],
        outputs: &[Output],
        limit: usize,
        function: impl FnOnce(&[&[Symbol]]) -> Option<Vec<Symbol>>,
    ) -> Option<Self> {
        let graph = Graph::record(inputs, |inputs| function(inputs).unwrap_or_default()).ok()?;
        let fits = !graph.outputs.is_empty() && graph.nodes.len() + graph.outputs.len() <= limit;
        fits.then(|| Self::within(&graph, outputs, limit)).filter(Self::compile)
    }

    pub(super) fn new(graph: &Graph, outputs: &[Output]) -> Self {
        Self::within(graph, outputs, Self::LARGEST_COMPILED)
    }

    #[cfg_attr(not(feature = "jit"), allow(unused_variables))]
    fn within(graph: &Graph, outputs: &[Output], limit: usize) -> Self {
        Self {
            inputs: graph.inputs.clone(),
            outputs: outputs.to_vec(),
            schedule: Schedule::new(graph, outputs),
            #[cfg(feature = "jit")]
            machine: Machine::new(graph, outputs, limit),
        }
    }

    /// The program of its outputs' rates. One more slice of inputs has the rates of the first `count` inputs.
    pub fn along(&self, count: usize) -> Option<Self> {
        let graph = Graph::record(&self.inputs, |inputs| {
            let zeros = |output: &Output| vec![Symbol::constant(-0.0); output.length()];
            let mut outputs: Vec<_> = self.outputs.iter().map(zeros).collect();
            self.run(
                inputs,
                &mut outputs.iter_mut().map(Vec::as_mut_slice).collect::<Vec<_>>(),
                &mut Vec::new(),
            );
            outputs.concat()
        });
        Some(Self::new(&graph.ok()?.along(count).ok()?, &self.outputs))
    }

    /// A program with one slice of outputs.
    pub(super) fn setting(graph: &Graph) -> Self {
        Self::new(graph, &[Output::Set(graph.outputs.len())])
    }

    /// Makes machine code now, and not only once the program has run often. Returns whether there is some, which
    /// needs the feature `jit` and a small program.
    #[inline]
    pub fn compile(&self) -> bool {
        #[cfg(feature = "jit")]
        return self.machine.as_ref().is_some_and(Machine::compile);
        #[cfg(not(feature = "jit"))]
        false
    }

    /// `room` is scratch, which grows as needed. Floats of 64 bits need none.
    ///
    /// # Panics
    /// If a slice has the wrong length.
    #[inline(always)]
    pub fn run<S: Scalar>(&self, inputs: &[&[S]], outputs: &mut [&mut [S]], room: &mut Vec<S>) {
        self.run_in(inputs, outputs, || self.memory(room, 0));
    }

    /// As `run`, for one slice of outputs, which is left in `room`.
    #[inline]
    pub fn results<'r, S: Scalar>(&self, inputs: &[&[S]], room: &'r mut Vec<S>) -> &'r [S] {
        let count = self.outputs[0].length();
        let (results, memory) = self.memory(room, count).split_at_mut(count);
        self.run_in(inputs, &mut [results], || memory);
        results
    }

    #[inline(always)]
    fn run_in<'m, S: Scalar>(
        &self,
        inputs: &[&[S]],
        outputs: &mut [&mut [S]],
        memory: impl FnOnce() -> &'m mut [S],
    ) {
        if TypeId::of::<S>() != TypeId::of::<f64>() {
            return self.interpret(inputs, outputs, memory());
        }
        #[cfg(feature = "jit")]
        if let Some(machine) = self.machine.as_ref().filter(|machine| machine.is_ready()) {
            return machine.run(inputs, outputs.iter_mut().map(|output| &mut **output), []);
        }
        // SAFETY: `S` is `f64`, so no type changes.
        let (inputs, outputs): (&[&[f64]], &mut [&mut [f64]]) =
            unsafe { std::mem::transmute((inputs, outputs)) };
        self.interpret_floats(inputs, outputs);
    }

    /// As `run`, for `f64` once `compile` has succeeded. Those of `more` that there are follow the `outputs`.
    #[inline(always)]
    #[cfg_attr(not(feature = "jit"), allow(unused_variables))]
    pub fn run_compiled<'o, S: Scalar, const N: usize>(
        &self,
        inputs: &[&[S]],
        outputs: impl Iterator<Item = &'o mut [S]>,
        more: [Option<&mut [S]>; N],
    ) {
        #[cfg(feature = "jit")]
        if let Some(machine) = &self.machine {
            return machine.run(inputs, outputs, more);
        }
        panic!("a program was not compiled");
    }

    #[inline]
    fn memory<'r, S: Scalar>(&self, room: &'r mut Vec<S>, extra: usize) -> &'r mut [S] {
        if room.len() < self.schedule.slots + extra {
            room.resize(self.schedule.slots + extra, S::constant(0.0));
        }
        room
    }

    #[inline(always)]
    fn check<S>(&self, inputs: &[&[S]], outputs: &[&mut [S]]) {
        let mut fits = inputs.len() == self.inputs.len() && outputs.len() == self.outputs.len();
        fits = fits && (0..inputs.len()).all(|k| inputs[k].len() == self.inputs[k]);
        fits = fits && (0..outputs.len()).all(|k| outputs[k].len() == self.outputs[k].length());
        assert!(fits, "{MISFIT}");
    }

    #[inline(never)]
    fn interpret<S: Scalar>(&self, inputs: &[&[S]], outputs: &mut [&mut [S]], memory: &mut [S]) {
        self.check(inputs, outputs);
        self.schedule.interpret::<S, false>(inputs, outputs, memory);
    }

    fn interpret_floats(&self, inputs: &[&[f64]], outputs: &mut [&mut [f64]]) {
        thread_local! {
            /// All programs share it, so it stays in the cache, and a model can be run through a shared reference.
            static ROOM: RefCell<Vec<f64>> = const { RefCell::new(Vec::new()) };
        }
        self.check(inputs, outputs);
        ROOM.with_borrow_mut(|room| {
            dispatch!(Cpu::detect(false), &mut (outputs, self.memory(room, 0)), |_, (outputs, memory)| {
                self.schedule.interpret::<f64, true>(inputs, outputs, memory);
            });
        });
    }
}
