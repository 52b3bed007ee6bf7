//! Runs a schedule.
//!
//! The loops are `inline(always)`, so that each is compiled for one operation, with the caller's instructions.

use super::node::{Id, Op};
use super::program::Output;
use super::schedule::{Batch, Operands, Schedule};
use crate::number::Scalar;

impl Schedule {
    /// With `UNROLLED` each operation has loops of its own. That is much more code, and pays for bare floats.
    #[inline(always)]
    pub fn interpret<S: Scalar, const UNROLLED: bool>(
        &self,
        inputs: &[&[S]],
        (kinds, outputs): (&[Output], &mut [&mut [S]]),
        memory: &mut [S],
    ) {
        let mut filled = 0;
        for input in inputs {
            memory[filled..][..input.len()].copy_from_slice(input);
            filled += input.len();
        }
        for (slot, &constant) in memory[filled..].iter_mut().zip(&self.constants) {
            *slot = S::constant(constant);
        }
        filled += self.constants.len();

        for batch in &self.batches {
            let (known, rest) = memory.split_at_mut(filled);
            let results = &mut rest[..batch.count as usize];
            filled += results.len();
            macro_rules! each_of {
                ($($op:ident),*) => {
                    match batch.op {
                        $(Op::$op if UNROLLED => self.sweep(batch, known, results, |x, _| Op::$op.of(|k| x[k])),)*
                        op => for (i, result) in results.iter_mut().enumerate() {
                            let slots = self.slots(batch, i);
                            *result = op.of(#[inline(always)] |k| known[slots[k] as usize]);
                        },
                    }
                };
            }
            each_of!(Neg, Add, Sub, Mul, Div, Chain, Select, AddProduct, SubProduct);
        }

        for ((batches, kind), output) in self.outputs.iter().zip(kinds).zip(outputs) {
            let mut rest = &mut **output;
            for batch in batches {
                let results = rest.split_off_mut(..batch.count as usize).expect("the lengths were checked");
                match kind {
                    Output::Set(_) => self.sweep(batch, memory, results, |x, _| x[0]),
                    Output::Add(_) => self.sweep(batch, memory, results, |x, sum| sum + x[0]),
                }
            }
        }
    }

    /// Those of the operands of operation `i`.
    #[inline(always)]
    fn slots(&self, batch: &Batch, i: usize) -> [Id; 3] {
        match batch.operands {
            Operands::Listed(start) => self.table[start as usize + i],
            Operands::Regular { first, moves } => [0, 1, 2].map(|k| first[k] + i as Id * Id::from(moves[k])),
        }
    }

    /// Replaces each result with `new(operands, result)`.
    #[inline(always)]
    fn sweep<S: Scalar>(&self, batch: &Batch, known: &[S], results: &mut [S], new: impl Fn([S; 3], S) -> S) {
        let count = results.len();
        match batch.operands {
            Operands::Listed(start) => {
                // Unlike a check, a clamp is dropped with an operand that is not read.
                let Some(last) = known.len().checked_sub(1) else { return };
                let read = |slot: Id| known[last.min(slot as usize)];
                for (result, &[x, y, z]) in results.iter_mut().zip(&self.table[start as usize..][..count]) {
                    *result = new([read(x), read(y), read(z)], *result);
                }
            }
            Operands::Regular { first, moves } => {
                let [x, y, z] = [0, 1, 2].map(|k| &known[first[k] as usize..]);
                macro_rules! loops {
                    ($([$($moves:literal),*])*) => {
                        match moves {
                            $([$($moves),*] => regular::<S, $($moves),*>([x, y, z], results, new),)*
                        }
                    };
                }
                loops! {
                    [false, false, false] [true, false, false] [false, true, false] [true, true, false]
                    [false, false, true] [true, false, true] [false, true, true] [true, true, true]
                }
            }
        }
    }
}

#[inline(always)]
fn regular<S: Scalar, const X: bool, const Y: bool, const Z: bool>(
    [x, y, z]: [&[S]; 3],
    results: &mut [S],
    new: impl Fn([S; 3], S) -> S,
) {
    let count = results.len();
    let length = |moves: bool| if moves { count } else { 1 };
    let (x, y, z) = (&x[..length(X)], &y[..length(Y)], &z[..length(Z)]);
    let fixed = [x[0], y[0], z[0]];
    for i in 0..count {
        let operands = [
            if X { x[i] } else { fixed[0] },
            if Y { y[i] } else { fixed[1] },
            if Z { z[i] } else { fixed[2] },
        ];
        results[i] = new(operands, results[i]);
    }
}
