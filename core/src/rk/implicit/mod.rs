//! Implicit stages, by simplified Newton iteration.

mod inverse;
mod lu;
mod matrices;
mod newton;
mod predictor;

pub use newton::{Newton, no_mass_matrix};
