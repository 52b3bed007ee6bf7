//! Runge-Kutta methods.

pub mod catalog;
pub mod declared;
