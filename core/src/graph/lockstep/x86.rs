//! Machine code for a listing, in AVX-512 or AVX2.
//!
//! Each value takes a bank of registers, so every instruction stands once for each. When none is free, the one that is read
//! last goes to memory (Belady, 1966).

use super::listing::{Action, Instruction as Step, Listing, Value};
use super::routine::Row;
use crate::graph::node::Op;
use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};
use memmap2::{Mmap, MmapMut};
use rustc_hash::FxHashMap;

/// A set of instructions that this CPU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vectors {
    is_widest: bool,
}

impl Vectors {
    /// The best first.
    pub fn available() -> impl Iterator<Item = Self> {
        let found = [(true, pulp::x86::V4::is_available()), (false, pulp::x86::V3::is_available())];
        found.into_iter().filter(|&(_, has)| has).map(|(is_widest, _)| Self { is_widest })
    }
}

#[derive(Debug)]
pub struct Machine {
    code: Mmap,
    /// The code points into it.
    _calls: Box<[Op]>,
    /// Those of [`Mask`].
    masks: Box<[Row; 3]>,
    bank_bytes: usize,
}

/// The bits that `Neg`, `Abs` and `Level` need.
#[derive(Clone, Copy)]
enum Mask {
    Sign,
    Size,
    Two,
}

type Entry = unsafe extern "sysv64" fn(*mut f64, *const Row, *const Row);

/// Where the rows, the constants and the masks are. A call leaves these registers alone.
const BASES: [Register; 3] = [Register::RBX, Register::RBP, Register::R12];
const ARGUMENTS: [Register; 4] = [Register::RDI, Register::RSI, Register::RDX, Register::RCX];
/// The registers in a bank.
const BANK: usize = 2;

impl Machine {
    pub fn new(listing: &Listing, homes: &[usize], Vectors { is_widest }: Vectors) -> Option<Self> {
        let call = |step: &Step| if let Action::Call(op) = step.action { op } else { Op::Input };
        let calls: Box<[Op]> = listing.instructions.iter().map(call).collect();
        // AVX2 keeps its last bank for comparisons.
        let (banks, comparisons) = if is_widest { (32 / BANK, 7 / BANK) } else { (16 / BANK - 1, 1) };
        let mut emitter = Emitter {
            encoder: Encoder::new(64),
            is_widest,
            homes,
            reads: listing.reads(),
            held: vec![None; banks],
            is_home: vec![false; homes.len()],
            compared: vec![None; comparisons],
            next_comparison: 0,
        };
        emitter.function(listing, &calls).expect("every instruction has an encoding");
        let bytes = emitter.encoder.take_buffer();
        let mut code = MmapMut::map_anon(bytes.len()).ok()?;
        code.copy_from_slice(&bytes);
        let masks = Box::new([-0.0, f64::from_bits(u64::MAX >> 1), 2.0].map(|bits| Row([bits; _])));
        Some(Self {
            code: code.make_exec().ok()?,
            _calls: calls,
            masks,
            bank_bytes: BANK * register_bytes(is_widest),
        })
    }

    /// # Safety
    /// There must be as many rows and constants as its listing uses.
    #[inline(always)]
    pub unsafe fn run(&self, rows: &mut [Row], constants: &[Row]) {
        // SAFETY: this is what `function` emitted, in instructions that the CPU has.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(self.code.as_ptr()) };
        for first in (0..size_of::<Row>()).step_by(self.bank_bytes) {
            // SAFETY: it reads and writes a bank's share of each row, from there on.
            unsafe {
                entry(rows.as_mut_ptr().byte_add(first).cast(), constants.as_ptr(), self.masks.as_ptr())
            };
        }
    }
}

/// # Safety
/// Each pointer must have so many numbers, and `out` must not overlap the others.
unsafe extern "sysv64" fn call<const LANES: usize>(op: &Op, out: *mut f64, x: *const f64, y: *const f64) {
    for lane in 0..LANES {
        // SAFETY: as above.
        unsafe { *out.add(lane) = op.of(|k| *[x, y][k].add(lane)) };
    }
}

#[derive(Clone, Copy)]
enum Operand {
    Bank(usize),
    Memory(Value),
    Mask(Mask),
    Byte(u32),
}

struct Emitter<'l> {
    encoder: Encoder,
    is_widest: bool,
    homes: &'l [usize],
    /// Those that are still ahead.
    reads: FxHashMap<Value, Vec<usize>>,
    /// What each bank holds.
    held: Vec<Option<Value>>,
    /// Whether each result is in memory.
    is_home: Vec<bool>,
    /// The sides of the comparisons that are at hand.
    compared: Vec<Option<[Value; 2]>>,
    next_comparison: usize,
}

type Emitted<T = ()> = Result<T, IcedError>;

/// The encodings of an instruction, with AVX2 and with AVX-512.
type Codes = [Code; 2];

mod codes {
    use super::Codes;
    use iced_x86::Code::*;

    pub const LOAD: Codes = [VEX_Vmovapd_ymm_ymmm256, EVEX_Vmovapd_zmm_k1z_zmmm512];
    pub const STORE: Codes = [VEX_Vmovapd_ymmm256_ymm, EVEX_Vmovapd_zmmm512_k1z_zmm];
    pub const SQRT: Codes = [VEX_Vsqrtpd_ymm_ymmm256, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er];
    pub const ADD: Codes = [VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er];
    pub const SUB: Codes = [VEX_Vsubpd_ymm_ymm_ymmm256, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er];
    pub const MUL: Codes = [VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er];
    pub const DIV: Codes = [VEX_Vdivpd_ymm_ymm_ymmm256, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er];
    pub const MIN: Codes = [VEX_Vminpd_ymm_ymm_ymmm256, EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae];
    pub const MAX: Codes = [VEX_Vmaxpd_ymm_ymm_ymmm256, EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae];
    pub const AND: Codes = [VEX_Vandpd_ymm_ymm_ymmm256, EVEX_Vandpd_zmm_k1z_zmm_zmmm512b64];
    pub const OR: Codes = [VEX_Vorpd_ymm_ymm_ymmm256, EVEX_Vorpd_zmm_k1z_zmm_zmmm512b64];
    pub const XOR: Codes = [VEX_Vxorpd_ymm_ymm_ymmm256, EVEX_Vxorpd_zmm_k1z_zmm_zmmm512b64];
    pub const LEFT: Codes = [VEX_Vpsllq_ymm_ymm_imm8, EVEX_Vpsllq_zmm_k1z_zmmm512b64_imm8];
    pub const RIGHT: Codes = [VEX_Vpsrlq_ymm_ymm_imm8, EVEX_Vpsrlq_zmm_k1z_zmmm512b64_imm8];
    pub const COMPARE: Codes = [VEX_Vcmppd_ymm_ymm_ymmm256_imm8, EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae];
    pub const BLEND: Codes = [VEX_Vblendvpd_ymm_ymm_ymmm256_ymm, EVEX_Vblendmpd_zmm_k1z_zmm_zmmm512b64];
    /// In the orders 132, 213 and 231, and then the same with the product negated.
    pub const FUSED: [Codes; 6] = [
        [VEX_Vfmadd132pd_ymm_ymm_ymmm256, EVEX_Vfmadd132pd_zmm_k1z_zmm_zmmm512b64_er],
        [VEX_Vfmadd213pd_ymm_ymm_ymmm256, EVEX_Vfmadd213pd_zmm_k1z_zmm_zmmm512b64_er],
        [VEX_Vfmadd231pd_ymm_ymm_ymmm256, EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er],
        [VEX_Vfnmadd132pd_ymm_ymm_ymmm256, EVEX_Vfnmadd132pd_zmm_k1z_zmm_zmmm512b64_er],
        [VEX_Vfnmadd213pd_ymm_ymm_ymmm256, EVEX_Vfnmadd213pd_zmm_k1z_zmm_zmmm512b64_er],
        [VEX_Vfnmadd231pd_ymm_ymm_ymmm256, EVEX_Vfnmadd231pd_zmm_k1z_zmm_zmmm512b64_er],
    ];
    /// The predicate of `COMPARE`.
    pub const LESS: u32 = 0x11;
}

impl Emitter<'_> {
    fn function(&mut self, listing: &Listing, calls: &[Op]) -> Emitted {
        // Three registers also align the stack for calls.
        for (base, argument) in BASES.into_iter().zip(ARGUMENTS) {
            self.put(Instruction::with1(Code::Push_r64, base))?;
            self.put(Instruction::with2(Code::Mov_r64_rm64, base, argument))?;
        }
        for (place, step) in listing.instructions.iter().enumerate() {
            for operand in &step.operands {
                self.reads.entry(*operand).or_default().pop();
            }
            if let Action::Call(_) = step.action {
                self.call(&calls[place], place, &step.operands)?;
            } else {
                let bank = self.compute(step.action, &step.operands)?;
                self.held[bank] = Some(Value::Result(place));
            }
            for &(slot, value) in &step.stores {
                let bank = self.in_bank(value, &[])?;
                self.emit(codes::STORE, &[Operand::Memory(Value::Slot(slot)), Operand::Bank(bank)])?;
                self.reads.entry(value).or_default().pop();
            }
        }
        self.put(Ok(Instruction::with(Code::VEX_Vzeroupper)))?;
        BASES.into_iter().rev().try_for_each(|base| self.put(Instruction::with1(Code::Pop_r64, base)))?;
        self.put(Ok(Instruction::with(Code::Retnq)))
    }

    /// Returns the bank of the result.
    fn compute(&mut self, action: Action, operands: &[Value]) -> Emitted<usize> {
        use Operand::{Bank, Byte};
        let (mut x, mut y) = (operands[0], operands[operands.len() - 1]);
        if matches!(action, Action::Add | Action::Mul) && self.bank_of(x).is_none() {
            (x, y) = (y, x);
        }
        let (code, last) = match action {
            Action::AddProduct | Action::SubProduct => {
                return self.fused(action == Action::SubProduct, operands);
            }
            Action::Choose => return self.choose(operands),
            Action::Call(_) => unreachable!("it has no bank"),
            Action::Copy => (codes::LOAD, None),
            Action::Sqrt => (codes::SQRT, None),
            Action::Neg => (codes::XOR, Some(Operand::Mask(Mask::Sign))),
            Action::Abs => (codes::AND, Some(Operand::Mask(Mask::Size))),
            Action::Level => (codes::LEFT, Some(Byte(1))),
            Action::FromLevel => (codes::LEFT, Some(Byte(11))),
            Action::Add => (codes::ADD, None),
            Action::Sub => (codes::SUB, None),
            Action::Mul => (codes::MUL, None),
            Action::Div => (codes::DIV, None),
            Action::Min => (codes::MIN, None),
            Action::Max => (codes::MAX, None),
        };
        let first = Bank(self.in_bank(x, operands)?);
        let last = last.or((operands.len() == 2).then(|| self.anywhere(y)));
        let out = self.result_bank(operands)?;
        self.emit(code, &[Bank(out), first].into_iter().chain(last).collect::<Vec<_>>())?;
        if action == Action::Level {
            self.emit(codes::RIGHT, &[Bank(out), Bank(out), Byte(12)])?;
            self.emit(codes::OR, &[Bank(out), Bank(out), Operand::Mask(Mask::Two)])?;
        }
        Ok(out)
    }

    /// The result overwrites an operand: one that is done with, or else a copy.
    fn fused(&mut self, negated: bool, operands: &[Value]) -> Emitted<usize> {
        let spent = (0..3)
            .rev()
            .find(|&k| self.bank_of(operands[k]).is_some() && self.next_read(operands[k]).is_none());
        let lost = spent.or((0..3).rev().find(|&k| self.bank_of(operands[k]).is_none())).unwrap_or(2);
        let (mut order, mut others) = match lost {
            2 => (2, [operands[0], operands[1]]),
            _ => (1, [operands[1 - lost], operands[2]]),
        };
        if self.bank_of(others[0]).is_none() {
            (order, others) = (if order == 2 { 2 } else { 0 }, [others[1], others[0]]);
        }
        let second = Operand::Bank(self.in_bank(others[0], operands)?);
        let out = match (spent, self.anywhere(operands[lost])) {
            (Some(_), Operand::Bank(bank)) => bank,
            (_, source) => {
                let bank = self.free_bank(operands)?;
                self.emit(codes::LOAD, &[Operand::Bank(bank), source])?;
                bank
            }
        };
        let code = codes::FUSED[order + 3 * usize::from(negated)];
        self.emit(code, &[Operand::Bank(out), second, self.anywhere(others[1])])?;
        Ok(out)
    }

    fn choose(&mut self, operands: &[Value]) -> Emitted<usize> {
        let (sides, is_widest, spare) = ([operands[0], operands[1]], self.is_widest, self.held.len());
        let known = self.compared.iter().position(|&known| known == Some(sides));
        let comparison = known.unwrap_or(self.next_comparison);
        let mask = |this: &Self, part: usize| match is_widest {
            true => Register::K1 + (BANK * comparison + part) as u32,
            false => this.register(spare, part),
        };
        if known.is_none() {
            self.compared[comparison] = Some(sides);
            self.next_comparison = (comparison + 1) % self.compared.len();
            let (left, code) = (self.in_bank(sides[0], operands)?, codes::COMPARE[usize::from(is_widest)]);
            for part in 0..BANK {
                let (out, left) = (mask(self, part), self.register(left, part));
                self.put(match self.anywhere(sides[1]) {
                    Operand::Bank(bank) => {
                        Instruction::with4(code, out, left, self.register(bank, part), codes::LESS)
                    }
                    right => Instruction::with4(code, out, left, self.address(right, part), codes::LESS),
                })?;
            }
        }
        let (otherwise, code) = (self.in_bank(operands[3], operands)?, codes::BLEND[usize::from(is_widest)]);
        let (less, out) = (self.anywhere(operands[2]), self.result_bank(operands)?);
        for part in 0..BANK {
            let (out, otherwise, mask) =
                (self.register(out, part), self.register(otherwise, part), mask(self, part));
            let mut blend = match (less, is_widest) {
                (Operand::Bank(bank), true) => {
                    Instruction::with3(code, out, otherwise, self.register(bank, part))
                }
                (Operand::Bank(bank), _) => {
                    Instruction::with4(code, out, otherwise, self.register(bank, part), mask)
                }
                (_, true) => Instruction::with3(code, out, otherwise, self.address(less, part)),
                _ => Instruction::with4(code, out, otherwise, self.address(less, part), mask),
            }?;
            if is_widest {
                blend.set_op_mask(mask);
            }
            self.put(Ok(blend))?;
        }
        Ok(out)
    }

    fn call(&mut self, op: &Op, place: usize, operands: &[Value]) -> Emitted {
        (0..self.held.len()).try_for_each(|bank| self.evict(bank, operands))?;
        self.compared.fill(None);
        self.is_home[place] = true;
        let rows = [Value::Result(place), operands[0], operands[operands.len() - 1]];
        for (argument, row) in ARGUMENTS[1..].iter().zip(rows) {
            self.put(Instruction::with2(Code::Lea_r64_m, *argument, self.address(Operand::Memory(row), 0)))?;
        }
        let callee = if self.is_widest {
            call::<{ 8 * BANK }> as *const ()
        } else {
            call::<{ 4 * BANK }> as *const ()
        };
        self.put(Instruction::with2(Code::Mov_r64_imm64, ARGUMENTS[0], std::ptr::from_ref(op) as u64))?;
        self.put(Instruction::with2(Code::Mov_r64_imm64, Register::RAX, callee as u64))?;
        self.put(Ok(Instruction::with(Code::VEX_Vzeroupper)))?;
        self.put(Instruction::with1(Code::Call_rm64, Register::RAX))
    }

    fn bank_of(&self, value: Value) -> Option<usize> {
        self.held.iter().position(|&held| held == Some(value))
    }

    fn next_read(&self, value: Value) -> Option<usize> {
        self.reads.get(&value)?.last().copied()
    }

    fn anywhere(&self, value: Value) -> Operand {
        self.bank_of(value).map_or(Operand::Memory(value), Operand::Bank)
    }

    /// Loads it if need be, and spares the banks of `kept`.
    fn in_bank(&mut self, value: Value, kept: &[Value]) -> Emitted<usize> {
        if let Some(bank) = self.bank_of(value) {
            return Ok(bank);
        }
        let bank = self.free_bank(kept)?;
        self.held[bank] = Some(value);
        self.emit(codes::LOAD, &[Operand::Bank(bank), Operand::Memory(value)]).map(|()| bank)
    }

    fn result_bank(&mut self, operands: &[Value]) -> Emitted<usize> {
        let spent = operands.iter().filter(|&&value| self.next_read(value).is_none());
        let bank = spent.filter_map(|&value| self.bank_of(value)).next();
        bank.map_or_else(|| self.free_bank(operands), Ok)
    }

    fn free_bank(&mut self, kept: &[Value]) -> Emitted<usize> {
        let idleness = |&bank: &usize| match self.held[bank] {
            Some(value) if kept.contains(&value) => 0,
            held => held.and_then(|value| self.next_read(value)).map_or(usize::MAX, |place| place + 1),
        };
        let bank = (0..self.held.len()).max_by_key(idleness).unwrap_or(0);
        self.evict(bank, &[]).map(|()| bank)
    }

    /// Empties a bank, and keeps its value in memory if that is read again or is among `wanted`.
    fn evict(&mut self, bank: usize, wanted: &[Value]) -> Emitted {
        if let Some(value @ Value::Result(place)) = self.held[bank].take()
            && (self.next_read(value).is_some() || wanted.contains(&value))
            && !std::mem::replace(&mut self.is_home[place], true)
        {
            self.emit(codes::STORE, &[Operand::Memory(value), Operand::Bank(bank)])?;
        }
        Ok(())
    }

    fn register(&self, bank: usize, part: usize) -> Register {
        (if self.is_widest { Register::ZMM0 } else { Register::YMM0 }) + (BANK * bank + part) as u32
    }

    fn address(&self, operand: Operand, part: usize) -> MemoryOperand {
        let (base, row, part) = match operand {
            Operand::Memory(Value::Slot(slot)) => (0, slot, part),
            Operand::Memory(Value::Result(place)) => (0, self.homes[place], part),
            Operand::Memory(Value::Constant(index)) => (1, index, 0),
            Operand::Mask(mask) => (2, mask as usize, 0),
            Operand::Bank(_) | Operand::Byte(_) => unreachable!("it is not in memory"),
        };
        let offset = row * size_of::<Row>() + part * register_bytes(self.is_widest);
        MemoryOperand::with_base_displ(BASES[base], offset as i64)
    }

    /// Once for each register of a bank.
    fn emit(&mut self, codes: Codes, operands: &[Operand]) -> Emitted {
        use Operand::{Bank, Byte};
        let code = codes[usize::from(self.is_widest)];
        (0..BANK).try_for_each(|part| {
            let (register, address) =
                (|bank| self.register(bank, part), |operand| self.address(operand, part));
            let instruction = match *operands {
                [Bank(x), Bank(y)] => Instruction::with2(code, register(x), register(y)),
                [Bank(x), y] => Instruction::with2(code, register(x), address(y)),
                [x, Bank(y)] => Instruction::with2(code, address(x), register(y)),
                [Bank(x), Bank(y), Bank(z)] => {
                    Instruction::with3(code, register(x), register(y), register(z))
                }
                [Bank(x), Bank(y), Byte(z)] => Instruction::with3(code, register(x), register(y), z),
                [Bank(x), Bank(y), z] => Instruction::with3(code, register(x), register(y), address(z)),
                _ => unreachable!("no instruction has this form"),
            };
            self.put(instruction)
        })
    }

    fn put(&mut self, instruction: Emitted<Instruction>) -> Emitted {
        self.encoder.encode(&instruction?, 0).map(|_| ())
    }
}

fn register_bytes(is_widest: bool) -> usize {
    if is_widest { 64 } else { 32 }
}
