//! What holds for every solver, and for Runge-Kutta methods in particular.

mod any_solver;
mod auto;
mod batches;
mod ensembles;
mod events;
mod failures;
mod jumps;
mod methods;
mod random_problems;
mod run_time;
mod states;
mod time;
mod work;
