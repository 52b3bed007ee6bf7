//! What all Rust contestants share: the right-hand sides, the reference data and the sweep.
//!
//! A contestant takes names of problems as arguments, and runs all of its own without any. It prints one
//! JSON line for each solve, and failures to stderr.

mod data;
mod equations;
pub mod large;
pub mod problems;
mod sweep;

mod unseen;

pub use data::{Case, Data, numbers};
pub use problems::Problem;
pub use sweep::{FIXED_STEPS, MAX_STEPS, Method, Outcome, Task};
pub use sweep::{cpu_seconds, least_seconds, relative_error, sweep, sweep_tolerances, text, wanted};
