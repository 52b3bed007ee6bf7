//! A kernel as CUDA source.

use crate::batch::kernel::Order;
use crate::batch::slots::{self, Layout};
use crate::graph::Listing;
use cudarc::nvrtc::{result, sys};
use std::error::Error;
use std::ffi::CString;

/// The threads of a block.
pub const THREADS: usize = 128;

/// Levels are made of the bits of a `double`, in either precision.
const FUNCTIONS: &str = "
__device__ inline real constant(unsigned long long bits) { return real(__longlong_as_double(bits)); }
__device__ inline unsigned long long bits(double x) { return __double_as_longlong(x); }
__device__ inline real level(real x) { return constant(bits(x) << 1 >> 12 | 1ull << 62); }
__device__ inline real from_level(real x) { return constant(bits(x) << 11); }
";

#[derive(Clone, PartialEq)]
pub struct Source {
    pub text: String,
    pub is_single: bool,
}

impl Source {
    /// From the listings that begin, take a turn and give output.
    pub fn new(listings: &[Listing; 3], layout: &Layout, order: &Order, is_single: bool) -> Self {
        let mut text = format!("typedef {} real;\n", if is_single { "float" } else { "double" });
        let numbers = [
            ("THREADS", THREADS),
            ("SLOTS", layout.size()),
            ("SAVES", order.saves.into()),
            ("D", layout.u.len()),
            ("COLUMNS", layout.u.len() + layout.params.len()),
            ("U", layout.u.start),
            ("OUTPUT", layout.output.start),
            ("GIVEN", slots::GIVEN),
            ("T", slots::T),
            ("PHASE", slots::PHASE),
            ("SAVE", slots::SAVE),
        ];
        let phases = [("STEPPING", slots::STEPPING), ("BEGINNING", slots::BEGINNING), ("DONE", slots::DONE)];
        let all = numbers.map(|(name, number)| (name, number as f64)).into_iter().chain(phases);
        for (name, number) in all.chain([("DIRECTION", order.options.direction())]) {
            text += &format!("constexpr int {name} = {number};\n");
        }
        text += FUNCTIONS;
        for (name, listing) in ["begin", "turn", "output"].into_iter().zip(listings) {
            text +=
                &format!("__device__ __forceinline__ void {name}(real *s) {{\n{}}}\n", listing.statements());
        }
        Self { text: text + include_str!("kernel.cu"), is_single }
    }

    /// Machine code for a card of this compute capability. Unlike PTX, that loads on a driver that is older than the compiler.
    pub fn compile(&self, (major, minor): (i32, i32)) -> Result<Vec<u8>, Box<dyn Error>> {
        // Fusing on its own, the compiler could round a margin differently where it chooses a path and where it watches that.
        let (text, options) = (
            CString::new(&*self.text)?,
            [format!("--gpu-architecture=sm_{major}{minor}"), "--fmad=false".into()],
        );
        let program = result::create_program(&text, None)?;
        // SAFETY: the program is alive until it is destroyed here, and the buffer has the size that NVRTC asks for.
        unsafe {
            let binary = || -> Result<_, Box<dyn Error>> {
                if result::compile_program(program, &options).is_err() {
                    let log =
                        String::from_utf8_lossy(bytemuck::cast_slice(&result::get_program_log(program)?))
                            .into_owned();
                    return Err(format!("NVRTC says: {}", log.trim_end_matches(['\0', '\n'])).into());
                }
                let mut size = 0;
                sys::nvrtcGetCUBINSize(program, &raw mut size).result()?;
                let mut binary = vec![0_u8; size];
                sys::nvrtcGetCUBIN(program, binary.as_mut_ptr().cast()).result()?;
                Ok(binary)
            };
            let binary = binary();
            result::destroy_program(program)?;
            binary
        }
    }
}
