//! Implicit stages, by simplified Newton iteration.

mod lu;
mod matrices;
mod newton;
mod predictor;

pub use newton::{Newton, no_mass_matrix};
