//! Arithmetic that knows nothing of Runge-Kutta methods.

pub mod complex;
pub mod elementary;
pub mod fixed;
pub mod linear;
pub mod polynomial;
pub mod positivity;
pub mod real;
