//! The one time loop that every solver runs in: step control, stops, events and ensembles.

mod control;
mod delay;
mod diagnosis;
mod ensemble;
mod events;
mod first_step;
mod jump;
mod output;
mod roots;
mod schedule;
mod scheme;
mod solver;
mod time_loop;

pub use control::{Controller, QUIET, Tuning, end_of_step, quiet_step, rough_power};
pub use delay::{crossing_delay, shift, slope_at};
pub use ensemble::{Ensemble, Spread};
pub use first_step::{Outset, first_step, largest};
pub use jump::jumps_at;
pub use output::{Kept, Place, Trajectory, locate};
pub use schedule::Schedule;
pub use scheme::{Scheme, Step};
pub use solver::{Slot, Solver, Stepwise};
pub use time_loop::TimeLoop;
