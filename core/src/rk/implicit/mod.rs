//! Implicit stages, by simplified Newton iteration.

mod elimination;
mod inverse;
mod lu;
mod matrices;
mod newton;
mod predictor;

pub use newton::{Newton, no_mass_matrix};
