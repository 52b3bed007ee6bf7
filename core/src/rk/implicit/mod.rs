//! Implicit stages, by simplified Newton iteration.

mod convergence;
mod newton;
mod predictor;

pub use newton::{Newton, no_mass_matrix};
