//! Switches, actions and algebraic equations that nobody declared, with every kind of solver.

mod actions;
mod algebraic;
mod derivatives;
mod kinds;
mod piecewise_linear;
mod values;
