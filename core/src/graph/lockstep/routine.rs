//! Runs a listing on a group of lanes.

use super::listing::{Action, Listing, Value};
#[cfg(target_arch = "x86_64")]
use super::x86;
use crate::number::simd::{Cpu, Simd, dispatch};
use crate::number::{Lane, Linear};

/// The members that are stepped together. Several registers hide each other's latency.
const LANES: usize = 16;

/// One number for each lane.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct Row(pub [f64; LANES]);

/// The slots of a group of members, and after them room for results.
#[derive(Clone, Debug)]
pub struct Frame(Vec<Row>);

impl Frame {
    pub const LANES: usize = LANES;

    pub fn new<'r>(routines: impl IntoIterator<Item = &'r Routine>) -> Self {
        Self(vec![Row([0.0; LANES]); routines.into_iter().map(|routine| routine.size).max().unwrap_or(0)])
    }
}

impl std::ops::Index<usize> for Frame {
    type Output = [f64; LANES];
    #[inline(always)]
    fn index(&self, slot: usize) -> &Self::Output {
        &self.0[slot].0
    }
}

impl std::ops::IndexMut<usize> for Frame {
    #[inline(always)]
    fn index_mut(&mut self, slot: usize) -> &mut Self::Output {
        &mut self.0[slot].0
    }
}

/// What runs a routine. All but the portable ones give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instructions {
    Portable,
    Interpreted,
    #[cfg(target_arch = "x86_64")]
    Machine(x86::Vectors),
}

impl Instructions {
    pub fn detect(portable: bool) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(vectors) = x86::Vectors::available().next().filter(|_| !portable) {
            return Self::Machine(vectors);
        }
        if portable { Self::Portable } else { Self::Interpreted }
    }
}

#[derive(Debug)]
pub struct Routine {
    listing: Listing,
    constants: Vec<Row>,
    homes: Vec<usize>,
    /// The rows of a frame that it uses.
    size: usize,
    cpu: Cpu,
    /// `None` also where the system forbids making code.
    #[cfg(target_arch = "x86_64")]
    machine: Option<x86::Machine>,
}

impl Routine {
    pub fn new(listing: Listing, instructions: Instructions) -> Self {
        let (homes, size) = listing.homes();
        Self {
            constants: listing.constants.iter().map(|&constant| Row([constant; LANES])).collect(),
            #[cfg(target_arch = "x86_64")]
            machine: match instructions {
                Instructions::Machine(vectors) => x86::Machine::new(&listing, &homes, vectors),
                _ => None,
            },
            cpu: Cpu::detect(instructions == Instructions::Portable),
            listing,
            homes,
            size,
        }
    }

    /// The number of its instructions.
    pub fn cost(&self) -> usize {
        self.listing.size()
    }

    #[inline]
    pub fn run(&self, frame: &mut Frame) {
        let rows = &mut frame.0[..self.size];
        #[cfg(target_arch = "x86_64")]
        if let Some(machine) = &self.machine {
            // SAFETY: these are as many rows and constants as its listing has.
            return unsafe { machine.run(rows, &self.constants) };
        }
        dispatch!(self.cpu, rows, |simd, rows| self.interpret(simd, rows));
    }

    #[inline(always)]
    fn interpret(&self, simd: impl Simd, rows: &mut [Row]) {
        for (instruction, &home) in self.listing.instructions.iter().zip(&self.homes) {
            let operand =
                |k: usize| self.read(rows, instruction.operands[k.min(instruction.operands.len() - 1)]);
            let (x, y, z, w, mut out) = (operand(0), operand(1), operand(2), operand(3), [0.0; LANES]);
            macro_rules! each {
                ($i:ident: $($action:pat => $result:expr,)*) => {
                    match instruction.action {
                        $($action => for $i in 0..LANES {
                            out[$i] = $result;
                        })*
                    }
                };
            }

            each! { i:
                Action::Copy => x[i],
                Action::Neg => -x[i],
                Action::Abs => x[i].abs(),
                Action::Sqrt => x[i].sqrt(),
                Action::Add => x[i] + y[i],
                Action::Sub => x[i] - y[i],
                Action::Mul => x[i] * y[i],
                Action::Div => x[i] / y[i],
                Action::Min => x[i].smaller(y[i]),
                Action::Max => x[i].larger(y[i]),
                Action::AddProduct => x[i].times_plus(simd, y[i], z[i]),
                Action::SubProduct => (-x[i]).times_plus(simd, y[i], z[i]),
                Action::Choose => std::hint::select_unpredictable(x[i] < y[i], z[i], w[i]),
                Action::Level => x[i].bits_to_fraction(),
                Action::FromLevel => x[i].fraction_to_bits(),
                Action::Call(op) => op.of(|k| [x, y][k][i]),
            }
            rows[home].0 = out;
            for &(slot, value) in &instruction.stores {
                rows[slot].0 = *self.read(rows, value);
            }
        }
    }

    #[inline(always)]
    fn read<'r>(&'r self, rows: &'r [Row], value: Value) -> &'r [f64; LANES] {
        match value {
            Value::Slot(slot) => &rows[slot].0,
            Value::Constant(index) => &self.constants[index].0,
            Value::Result(place) => &rows[self.homes[place]].0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::simd::Fusing;
    use crate::number::{Elementary, irregular};

    /// Each step replaces a slot, so that many values are alive at once and old ones are read late.
    fn shuffle<L: Lane>(seed: usize, x: &mut [L]) {
        let pick = |step: usize, count: usize| (irregular(seed * 7919 + step * step) * count as f64) as usize;
        for step in 0..300 {
            let [a, b, c, d] = [1, 2, 3, 4].map(|k| x[pick(7 * step + k, x.len())]);
            let result = match pick(7 * step, 15) {
                0 => a + b,
                1 => a - b.scale_by(0.3),
                2 => a * b,
                3 => a / (b.magnitude() + L::constant(0.5)),
                4 => a.times_plus(Fusing, b, c),
                5 => (-a).times_plus(Fusing, L::constant(0.7), a),
                6 => a.if_less(b, c, d),
                7 => a.larger(b) - c.smaller(L::constant(0.0)),
                8 => a.magnitude().apply(Elementary::Sqrt),
                9 => a.apply(Elementary::Atan),
                10 => a.bits_to_fraction().fraction_to_bits(),
                11 => L::constant(1.5),
                12 => a.times_plus(Fusing, a, a),
                13 => -a,
                _ => a,
            };
            x[pick(7 * step + 5, x.len())] = result;
        }
    }

    #[test]
    fn every_lane_computes_as_a_single_number_does() {
        let mut all = vec![Instructions::Portable];
        #[cfg(target_arch = "x86_64")]
        all.extend(x86::Vectors::available().map(Instructions::Machine));
        for (seed, slots) in (0..60).zip([3, 12, 50].into_iter().cycle()) {
            let listing = Listing::record(slots, true, |x| {
                shuffle(seed, x);
                Some(())
            });
            let start = |slot: usize, lane: usize| 2.0 * irregular(seed + 31 * slot + lane * lane) - 1.0;
            for &instructions in &all {
                let routine = Routine::new(listing.clone().unwrap(), instructions);
                let mut frame = Frame::new([&routine]);
                (0..slots).for_each(|slot| frame[slot] = std::array::from_fn(|lane| start(slot, lane)));
                routine.run(&mut frame);
                for lane in 0..LANES {
                    let mut x: Vec<_> = (0..slots).map(|slot| start(slot, lane)).collect();
                    shuffle(seed, &mut x);
                    // The portable ones do not fuse.
                    let slack = if instructions == Instructions::Portable { 1e-8 } else { 0.0 };
                    for (slot, x) in x.into_iter().enumerate().filter(|(_, x)| x.is_finite()) {
                        assert!(
                            (frame[slot][lane] - x).abs() <= slack * (1.0 + x.abs()),
                            "{seed}, {instructions:?}"
                        );
                    }
                }
            }
        }
    }
}
