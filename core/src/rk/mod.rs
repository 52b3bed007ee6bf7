//! Runge-Kutta methods: what `tableau!` declares, and how a declared method solves a problem.

#[cfg(feature = "candle")]
mod candle;
pub mod catalog;
mod combine;
pub mod declared;
mod explicit;
mod implicit;
mod interpolant;
mod lanes;
mod policy;
mod richardson;
mod scheme;
mod solution;
mod stepper;

pub use policy::is_precise;
pub use scheme::RungeKutta;
pub use solution::Solution;
pub use stepper::{Combine, Stepper};
