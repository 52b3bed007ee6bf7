//! The one time loop that every solver runs in: step control, stops and discontinuities.

mod control;
mod diagnosis;
mod discontinuity;
mod first_step;
mod floors;
mod output;
mod pulses;
mod radius;
mod schedule;
mod scheme;
mod signs;
mod solver;
mod steady;
mod symbolic;
mod time_loop;

pub use control::{Controller, QUIET, Tuning, end_of_step, quiet_step, rough_power};
pub use discontinuity::{Agenda, Cause, Jump, crossing, shift};
pub use first_step::{Outset, largest};
pub use output::{Kept, Place, Trajectory, locate};
pub use pulses::longest_blind_step;
pub use radius::{PowerIteration, rates, rates_along};
pub use schedule::Schedule;
pub use scheme::{Scheme, Step};
pub use signs::OVERSHOOT;
pub use solver::{Conversions, Solver, Stepwise, solve};
pub use steady::settle;
pub use symbolic::{Attempt, Departure, Outlook, SymbolicScheme};
pub use time_loop::{Own, Solved, Steps, Stride, TimeLoop};
