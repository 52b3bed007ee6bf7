//! Inputs that a solver could get wrong without noticing, with every kind of solver and the default settings.

mod actions;
mod algebraic;
mod bars;
mod derivatives;
mod kinds;
mod kinks;
mod piecewise_linear;
mod pulses;
mod refusals;
mod small;
mod stiff;
mod switches;
mod units;
