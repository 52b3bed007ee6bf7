//! Runge-Kutta methods: what `tableau!` declares, and how a declared method solves a problem.

mod auto;
#[cfg(feature = "candle")]
mod candle;
pub mod catalog;
mod chosen;
mod combine;
pub mod declared;
mod explicit;
mod families;
mod formula;
mod fused;
mod implicit;
mod interpolant;

pub mod linearised;
mod plan;
mod polynomial;
mod richardson;
mod scheme;
mod solution;
mod solver;
mod stabilised;
mod steady;
mod step;
mod stepper;
mod wariness;

pub use auto::Auto;
pub use formula::Formula;
pub use fused::in_lanes;
pub use plan::{LOOSEST_RTOL, Plan};
pub use scheme::{Purpose, RungeKutta};
pub use solution::Solution;
pub use solver::solve;
pub use stepper::{Combine, Stepper};
pub use wariness::{LOOSEST_RTOL_AT_KINKS, gross_error};
