//! Many solves in one call.
//!
//! A member's whole attempt at a step is traced into one program without branches (`turn`), which lanes or a GPU run until the
//! member ends. That program knows no failures: a member that does not simply get there is solved alone, which names the cause.

mod bars;
mod builder;
mod ensemble;
#[cfg(feature = "cuda")]
mod gpu;
mod kernel;
mod lanes;
mod member_events;
mod pass;
mod pilot;
mod posed;
mod pulses;
mod result;
mod rounds;
mod rows;
mod slots;
mod summary;
mod switches;
mod together;
mod turn;
mod uncertain;

pub use builder::Batch;
pub use ensemble::{Ensemble, Spread};
#[cfg(feature = "cuda")]
pub use gpu::Gpu;
pub use result::BatchSolution;
pub use summary::Summary;
pub use uncertain::Uncertain;
