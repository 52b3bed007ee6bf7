//! The one time loop that every solver runs in: step control, stops, events and ensembles.

mod control;
mod diagnosis;
mod events;
mod first_step;
mod output;
mod roots;
mod schedule;
mod scheme;
mod solver;
mod time_loop;

pub use control::{Controller, Tuning, rough_power};
pub use events::crossing_delay;
pub use first_step::first_step;
pub use output::{Kept, Place, Trajectory, locate};
pub use scheme::{Scheme, Step};
pub use solver::{Solver, Stepwise};
pub use time_loop::TimeLoop;
