//! The procedural macro behind `kutta::tableau!`.
