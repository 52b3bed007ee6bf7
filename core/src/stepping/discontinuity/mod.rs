//! The one place that finds a discontinuity, passes it, and carries derivatives across.
//!
//! | What | Is found | Is reached | Is passed |
//! |---|---|---|---|
//! | a stop, a listed action | in the schedule | by ending a step there | by a restart |
//! | a guard on the time | ahead, by bounds (`guards`) | as a stop | as a stop |
//! | a guard on the state | in each step, by bounds | by legs (`approach`) | by a hop and a restart |
//! | a jump, the edge of the domain | from values (`jumps`), where a step fails | as a guard | as a guard |
//! | a kink | in each step, by samples (`kinks`) | by step control | within a step |
//! | an event | by its sign (`roots`), in pieces without `spikes` | on the interpolant, or at a hop | by its action |
//!
//! No accepted step has a stage beyond a jump, so every solver keeps its order and needs to know nothing of all this.

mod actions;
mod approach;
mod curve;
mod derivatives;
mod events;
mod guards;
mod jumps;
mod kinks;
mod roots;
mod saltation;
mod spikes;
mod watch;

pub use actions::Agenda;
pub use curve::{Attempt, distance, shift};
pub use derivatives::{Cause, Jump};
pub use events::{Verdict, crossing};
pub use jumps::field_at;
pub use kinks::Kinks;
pub use saltation::time_scale;
pub use watch::{Course, Watch};
