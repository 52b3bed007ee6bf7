//! Machine code for a small graph, from Cranelift.
//!
//! Constants are inputs of the code, so graphs that differ in nothing else share it: the pieces of a table, or
//! one function that is traced again with other numbers. It is freed with the last program that has it.

use super::node::{Graph, Node, Op};
use super::program::{MISFIT, Output};
use crate::number::Elementary;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::F64;
use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData, SigRef, Type, Value};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use rustc_hash::FxHashMap;
use std::any::TypeId;
use std::fmt;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, Weak};

/// By then the interpreter has cost about a tenth of what compiling will.
const RUNS_BEFORE_COMPILING: u32 = 1000;
/// The most slices that a program may have, its constants included.
const MOST_SLICES: usize = 48;

/// Of the constants, of each slice of inputs and of each slice of outputs.
type Addresses = [MaybeUninit<*const f64>; MOST_SLICES];

/// A graph whose constants are numbered, and what it does to its outputs.
type Shape = (Graph, Vec<Output>);

static SHARED: LazyLock<Mutex<FxHashMap<Arc<Shape>, Weak<Shared>>>> = LazyLock::new(Mutex::default);

pub struct Machine {
    constants: Vec<f64>,
    shared: Arc<Shared>,
}

struct Shared {
    shape: Arc<Shape>,
    runs: AtomicU32,
    /// `None` where Cranelift does not know the CPU, or the system forbids making code.
    code: OnceLock<Option<Code>>,
}

struct Code {
    entry: unsafe extern "C" fn(&Addresses),
    /// The lock is never contended. It makes the module `Sync`.
    module: Mutex<Option<JITModule>>,
}

impl Machine {
    pub fn new(graph: &Graph, outputs: &[Output], limit: usize) -> Option<Self> {
        if graph.nodes.len() + graph.outputs.len() > limit
            || graph.inputs.len() + outputs.len() >= MOST_SLICES
        {
            return None;
        }
        let (mut graph, mut constants) = (graph.clone(), Vec::new());
        for node in graph.nodes.iter_mut().filter(|node| node.op == Op::Constant) {
            constants.extend(node.as_constant());
            node.args = [constants.len() as u32 - 1, 0, 0];
        }
        let shape = Arc::new((graph, outputs.to_vec()));
        let mut all = SHARED.lock().ok()?;
        let known = all.entry(shape.clone()).or_default();
        let shared = known
            .upgrade()
            .unwrap_or_else(|| Arc::new(Shared { shape, runs: 0.into(), code: OnceLock::new() }));
        *known = Arc::downgrade(&shared);
        Some(Self { constants, shared })
    }

    #[inline]
    pub fn compile(&self) -> bool {
        self.shared.code.get_or_init(|| Code::new(&self.shared.shape)).is_some()
    }

    /// Whether there is code. Each call counts towards making it.
    #[inline(always)]
    pub fn is_ready(&self) -> bool {
        match self.shared.code.get() {
            Some(code) => code.is_some(),
            None => self.shared.runs.fetch_add(1, Relaxed) == RUNS_BEFORE_COMPILING && self.compile(),
        }
    }

    /// # Panics
    /// Unless there is code, and the slices are of `f64` and as the graph has them.
    #[inline(always)]
    pub fn run<'o, S: 'static, const N: usize>(
        &self,
        inputs: &[&[S]],
        outputs: impl Iterator<Item = &'o mut [S]>,
        more: [Option<&mut [S]>; N],
    ) {
        let (Some(Some(code)), (graph, kinds)) = (self.shared.code.get(), &*self.shared.shape) else {
            panic!("a program was not compiled")
        };
        assert!(TypeId::of::<S>() == TypeId::of::<f64>() && inputs.len() == graph.inputs.len(), "{MISFIT}");
        let mut addresses = [MaybeUninit::uninit(); MOST_SLICES];
        addresses[0].write(self.constants.as_ptr());
        for k in 0..inputs.len() {
            assert!(inputs[k].len() == graph.inputs[k], "{MISFIT}");
            addresses[1 + k].write(inputs[k].as_ptr().cast());
        }
        let mut count = 0;
        // Two loops are far faster than one over a chain.
        macro_rules! place {
            ($output:expr) => {{
                assert!($output.len() == kinds[count].length(), "{MISFIT}");
                addresses[1 + inputs.len() + count].write($output.as_mut_ptr().cast());
                count += 1;
            }};
        }
        for output in outputs {
            place!(output);
        }
        for output in more {
            let Some(output) = output else { continue };
            place!(output);
        }
        assert!(count == kinds.len(), "{MISFIT}");
        // SAFETY: the code reads these addresses alone, and stays inside slices of the lengths that were checked.
        unsafe { (code.entry)(&addresses) };
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Machine").finish_non_exhaustive()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // Another thread may have put a new entry in this one's place.
        if let Ok(mut all) = SHARED.lock()
            && all.get(&self.shape).is_some_and(|known| known.strong_count() == 0)
        {
            all.remove(&self.shape);
        }
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        if let Some(module) = self.module.get_mut().ok().and_then(Option::take) {
            // SAFETY: `entry` is the only pointer into it, and whoever runs that borrows this.
            unsafe { module.free_memory() };
        }
    }
}

impl Code {
    /// The code points into `shape`, which must outlive it.
    #[cold]
    fn new(shape: &Shape) -> Option<Self> {
        let flags = [("opt_level", "none"), ("enable_verifier", "false"), ("unwind_info", "false")];
        let mut module = JITModule::new(JITBuilder::with_flags(&flags, default_libcall_names()).ok()?);
        let (mut context, address) = (module.make_context(), module.target_config().pointer_type());
        context.func.signature.params.push(AbiParam::new(address));
        let mut callee = module.make_signature();
        callee.params.extend([address, F64, F64].map(AbiParam::new));
        callee.returns.push(AbiParam::new(F64));

        let callee = context.func.import_signature(callee);
        let block = context.func.dfg.make_block();
        let table = context.func.dfg.append_block_param(block, address);
        let mut cursor = FuncCursor::new(&mut context.func);
        cursor.insert_block(block);
        Emitter { cursor, address, callee }.function(shape, table);

        let id = module.declare_anonymous_function(&context.func.signature).ok()?;
        module.define_function(id, &mut context).ok()?;
        module.finalize_definitions().ok()?;
        // SAFETY: this is the signature above, in the platform's convention.
        let entry = unsafe {
            std::mem::transmute::<*const u8, unsafe extern "C" fn(&Addresses)>(
                module.get_finalized_function(id),
            )
        };
        Some(Self { entry, module: Mutex::new(Some(module)) })
    }
}

/// What has no instruction is left to Rust, so that it is rounded as the interpreter rounds it.
extern "C" fn compute(op: &Op, x: f64, y: f64) -> f64 {
    op.of(|k| if k == 0 { x } else { y })
}

/// Where a node's number is.
#[derive(Clone, Copy)]
enum Place {
    /// A leaf is loaded wherever it is read, so that it holds no register.
    Memory(Value, usize),
    Register(Value),
}

struct Emitter<'f> {
    cursor: FuncCursor<'f>,
    address: Type,
    callee: SigRef,
}

impl Emitter<'_> {
    fn function(mut self, (graph, outputs): &Shape, table: Value) {
        let mut offsets = (0..).step_by(self.address.bytes() as usize);
        let mut next_slice = || {
            self.cursor.ins().load(self.address, MemFlagsData::trusted(), table, offsets.next().unwrap_or(0))
        };
        let constants = next_slice();
        let (mut places, mut targets) = (Vec::new(), Vec::new());
        for &length in &graph.inputs {
            let slice = next_slice();
            places.extend((0..length).map(|index| Place::Memory(slice, index)));
        }
        for &output in outputs {
            let slice = next_slice();
            targets.extend((0..output.length()).map(|index| (output, slice, index)));
        }
        // Each output is stored as soon as it is known, which frees its register.
        let mut stores: Vec<_> = graph.outputs.iter().map(|&id| id as usize).zip(targets).collect();
        stores.sort_by_key(|&(id, _)| std::cmp::Reverse(id));
        for (id, node) in graph.nodes.iter().enumerate() {
            match node.op {
                Op::Input => {}
                Op::Constant => places.push(Place::Memory(constants, node.args[0] as usize)),
                _ => places.push(Place::Register(self.node(node, &places))),
            }
            while let Some((_, (output, slice, index))) = stores.pop_if(|store| store.0 == id) {
                let mut value = self.read(places[id]);
                if let Output::Add(_) = output {
                    let sum = self.read(Place::Memory(slice, index));
                    value = self.cursor.ins().fadd(value, sum);
                }
                self.cursor.ins().store(MemFlagsData::trusted(), value, slice, 8 * index as i32);
            }
        }
        self.cursor.ins().return_(&[]);
    }

    fn read(&mut self, place: Place) -> Value {
        match place {
            Place::Memory(slice, index) => {
                self.cursor.ins().load(F64, MemFlagsData::trusted(), slice, 8 * index as i32)
            }
            Place::Register(value) => value,
        }
    }

    fn node(&mut self, node: &Node, places: &[Place]) -> Value {
        let operands: Vec<_> = node.operands().map(|operand| self.read(places[operand])).collect();
        let (code, x, y) = (&mut self.cursor, operands[0], operands[operands.len() - 1]);
        match node.op {
            Op::Neg => code.ins().fneg(x),
            Op::Add => code.ins().fadd(x, y),
            Op::Sub => code.ins().fsub(x, y),
            Op::Mul => code.ins().fmul(x, y),
            Op::Div => code.ins().fdiv(x, y),
            Op::Fused => code.ins().fma(x, operands[1], y),
            Op::Apply(Elementary::Sqrt) => code.ins().sqrt(x),
            Op::Apply(Elementary::Powi(exponent)) => self.powi(x, exponent),
            Op::Chain => {
                let (zero, product) = (code.ins().f64const(0.0), code.ins().fmul(x, y));
                let product = self.select(FloatCC::Equal, x, zero, product);
                self.select(FloatCC::Equal, y, zero, product)
            }
            Op::Select => self.select(FloatCC::LessThan, x, operands[1], y),
            Op::Apply(_) | Op::Power => {
                let callee = code.ins().iconst(self.address, compute as *const () as i64);
                let op = code.ins().iconst(self.address, &raw const node.op as i64);
                let call = code.ins().call_indirect(self.callee, callee, &[op, x, y]);
                code.func.dfg.first_result(call)
            }
            Op::Input | Op::Constant | Op::AddProduct | Op::SubProduct | Op::Level | Op::FromLevel => {
                unreachable!("{:?} is not emitted", node.op)
            }
        }
    }

    /// `yes` if `x` stands in this relation to zero.
    fn select(&mut self, relation: FloatCC, x: Value, yes: Value, no: Value) -> Value {
        let zero = self.cursor.ins().f64const(0.0);
        let holds = self.cursor.ins().fcmp(relation, x, zero);
        self.cursor.ins().select(holds, yes, no)
    }

    /// By repeated squaring, as `f64::powi` does it.
    fn powi(&mut self, mut square: Value, exponent: i32) -> Value {
        let one = self.cursor.ins().f64const(1.0);
        let (mut power, mut bits) = (None, exponent.unsigned_abs());
        while bits > 0 {
            if bits & 1 == 1 {
                power = Some(power.map_or(square, |power| self.cursor.ins().fmul(power, square)));
            }
            (square, bits) = (self.cursor.ins().fmul(square, square), bits / 2);
        }
        let power = power.unwrap_or(one);
        if exponent < 0 { self.cursor.ins().fdiv(one, power) } else { power }
    }
}
