//! The forward pass: an extended Kalman filter in the time loop.
//!
//! [`Filter`] starts, keeps and interpolates. What a step does is up to its [`Belief`](belief::Belief), of which there is one for
//! each way to hold the covariance.

mod belief;
mod diffusion;
mod factored;
mod plain;
mod scheme;
mod setup;
mod start;
mod trail;

pub use belief::Shared;
pub use diffusion::LEAST_NOISE;
pub use factored::{Factored, Guidance, Observer, UsualStep, Workspace};
pub use plain::{Plain, in_lanes};
pub use scheme::{Filter, Recipe};
