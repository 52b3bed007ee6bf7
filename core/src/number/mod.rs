//! The numbers that a field can be evaluated on.
//!
//! Arithmetic here is `#[inline(always)]`: it must land inside the solvers' `target_feature` functions
//! to be compiled with their instructions.

mod bounds;
pub mod difference;
mod dual;
pub mod functions;
mod held;
mod interval;
mod jet;
mod lane;
mod num;
mod outlined;
mod pack;
pub mod pages;
mod real;
mod scalar;
pub mod simd;
pub mod slices;
mod swept;
mod taped;
pub mod vector;

pub use bounds::Bounds;
pub use dual::{Dual, Tangent};
pub use held::Held;
pub use interval::Interval;
pub use jet::Jet;
pub use lane::{DOUBLING, LEVEL_OF_ONE, Lane, nearest};
pub use num::Num;
pub use outlined::Outlined;
pub use pack::Pack;
pub use real::{Allowance, Linear, Real, Time, squared_error};
pub use scalar::{Elementary, Outcomes, Scalar};
pub use swept::Swept;
pub use taped::{Gap, MOST_ENTRIES, Tape, Taped};

/// A number from 0 to 1, in no step with those of its neighbours: the fraction of a multiple of the golden ratio.
#[inline]
pub fn irregular(index: usize) -> f64 {
    (index as f64 * 0.618_034).fract()
}

/// A number from 0 to 1. The rounds of one index are in no step with those of another.
pub fn scattered(index: usize, round: usize) -> f64 {
    let (index, round) = (index as u64, round as u64);
    let linear = (index + 1).wrapping_mul(round).wrapping_mul(0xC13F_A9A9_02A6_328F);
    let bits = linear.wrapping_add(index.wrapping_mul(index).wrapping_mul(0x91E1_0DA5_C79E_7B1C));
    f64::from_bits(1f64.to_bits() | bits >> 12) - 1.0
}
