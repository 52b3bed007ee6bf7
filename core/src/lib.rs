//! Runge-Kutta methods checked at compile time, and probabilistic ODE solvers.

pub mod learnability;
#[cfg(feature = "plot")]
pub mod plot;
mod rk;

pub use num_complex::Complex;
pub use rk::catalog as methods;
pub use rk::declared::*;

/// What most programs need.
pub mod prelude {
    pub use crate::Complex;
    pub use crate::rk::declared::prelude::*;
}
