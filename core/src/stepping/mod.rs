//! The one time loop that every solver runs in: step control, stops, events and ensembles.

mod control;
mod diagnosis;
mod ensemble;
mod events;
mod first_step;
mod jump;
mod output;
mod roots;
mod saltation;
mod schedule;
mod scheme;
mod solver;
mod time_loop;

pub use control::{Controller, QUIET, Tuning, end_of_step, quiet_step, rough_power};
pub use ensemble::{Ensemble, Spread};
pub use first_step::{Outset, first_step, largest};
pub use jump::jumps_at;
pub use output::{Kept, Place, Trajectory, locate};
pub use saltation::{crossing_delay, shift, slope_at};
pub use schedule::Schedule;
pub use scheme::{Scheme, Step};
pub use solver::{Slot, Solver, Stepwise, solve};
pub use time_loop::{Solved, Steps, TimeLoop};
