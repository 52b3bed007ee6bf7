//! Programs without branches, which many members of a batch run in lockstep.
//!
//! A member is a row of numbered slots, and a [`Listing`] changes some of them. It becomes a [`Routine`] for SIMD lanes, or
//! statements of CUDA. Cranelift's vectors have only 128 bits, so the machine code for wider ones is made in `x86`.

#[cfg(feature = "cuda")]
mod cuda;

mod listing;
mod routine;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use listing::Listing;
pub use routine::{Frame, Instructions, Routine};
