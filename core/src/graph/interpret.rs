//! Runs a schedule.
//!
//! The loops are `inline(always)`, so that each is compiled for one operation, with the caller's instructions.

use super::node::{Id, Op};
use super::program::Output;
use super::schedule::{Batch, Indices, Schedule};
use crate::number::Scalar;

impl Schedule {
    /// With `UNROLLED` each operation has loops of its own. That is much more code, and pays for bare floats.
    #[inline(always)]
    pub fn interpret<S: Scalar, const UNROLLED: bool>(
        &self,
        inputs: &[&[S]],
        outputs: &mut [&mut [S]],
        memory: &mut [S],
    ) {
        let mut filled = self.constants.len();
        for (slot, &constant) in memory.iter_mut().zip(&self.constants) {
            *slot = S::constant(constant);
        }
        for batch in &self.batches {
            let (known, rest) = memory.split_at_mut(filled);
            let (sources, results) = (batch.sources(known, inputs), &mut rest[..batch.count as usize]);
            filled += results.len();
            macro_rules! each_of {
                ($($op:ident),*) => {
                    match batch.op {
                        $(Op::$op if UNROLLED => self.sweep::<S, true>(batch, sources, results, |x, _| Op::$op.of(|k| x[k])),)*
                        op => self.sweep::<S, false>(batch, sources, results, #[inline(always)] |x, _| op.of(|k| x[k])),
                    }
                };
            }
            each_of!(Neg, Add, Sub, Mul, Div, Chain, Select, AddProduct, SubProduct);
        }
        for ((kind, batches), output) in self.outputs.iter().zip(outputs) {
            let mut rest = &mut **output;
            for batch in batches {
                let sources = batch.sources(memory, inputs);
                let results = rest.split_off_mut(..batch.count as usize).expect("the lengths were checked");
                match (kind, batch.op) {
                    (Output::Set(_), _) => self.sweep::<S, UNROLLED>(batch, sources, results, |x, _| x[0]),
                    (_, Op::Mul) => {
                        self.sweep::<S, UNROLLED>(batch, sources, results, |x, sum| sum + x[0] * x[1])
                    }
                    _ => self.sweep::<S, UNROLLED>(batch, sources, results, |x, sum| sum + x[0]),
                }
            }
        }
    }

    /// Replaces each result with `new(operands, result)`.
    #[inline(always)]
    fn sweep<S: Scalar, const UNROLLED: bool>(
        &self,
        batch: &Batch,
        [x, y, z]: [&[S]; 3],
        results: &mut [S],
        new: impl Fn([S; 3], S) -> S,
    ) {
        match batch.indices {
            _ if !UNROLLED => {
                for (row, result) in results.iter_mut().enumerate() {
                    let [i, j, k] = self.indices(batch, row as Id);
                    *result = new([x[i as usize], y[j as usize], z[k as usize]], *result);
                }
            }
            Indices::Listed(start) => {
                // Unlike a panic, a default is dropped with an operand that is not read.
                let read = |source: &[S], index: Id| {
                    source.get(index as usize).copied().unwrap_or(S::constant(f64::NAN))
                };
                for (result, &[i, j, k]) in results.iter_mut().zip(&self.table[start as usize..]) {
                    *result = new([read(x, i), read(y, j), read(z, k)], *result);
                }
            }
            Indices::Regular { first: [i, j, k], moves } => {
                let sources = [&x[i as usize..], &y[j as usize..], &z[k as usize..]];
                macro_rules! loops {
                    ($([$($moves:literal),*])*) => {
                        match moves {
                            $([$($moves),*] => regular::<S, $($moves),*>(sources, results, new),)*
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

    #[inline(always)]
    fn indices(&self, batch: &Batch, row: Id) -> [Id; 3] {
        match batch.indices {
            Indices::Listed(start) => self.table[(start + row) as usize],
            Indices::Regular { first: [i, j, k], moves: [x, y, z] } => {
                [i + row * Id::from(x), j + row * Id::from(y), k + row * Id::from(z)]
            }
        }
    }
}

impl Batch {
    #[inline(always)]
    fn sources<'s, S>(&self, memory: &'s [S], inputs: &[&'s [S]]) -> [&'s [S]; 3] {
        let source =
            |k: usize| inputs.get(usize::from(self.slices[k]).wrapping_sub(1)).copied().unwrap_or(memory);
        [source(0), source(1), source(2)]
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
