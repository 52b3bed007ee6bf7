//! Implicit stages, by simplified Newton iteration, or by a Rosenbrock method's one iteration.

mod collapse;
mod convergence;
mod correction;
mod imex;
mod invariants;
mod newton;
mod predictor;
mod rosenbrock;

pub use collapse::HARMLESS;
pub use invariants::{BETWEEN_LOOKS, Invariants};
pub use newton::{Newton, no_mass_matrix};
