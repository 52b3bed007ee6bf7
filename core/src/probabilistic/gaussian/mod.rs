//! Linear Gaussian algebra on factors, which cannot lose definiteness.
//!
//! A covariance is kept as `C diag(weights) C^T`. With weights in place of square roots there is no root on
//! the critical path, and derivatives stay finite where a variance is zero.

mod algebra;
mod arena;
mod conditional;
mod mix;
mod triangular;

pub use algebra::Algebra;
pub use arena::{Arena, Place};
pub use conditional::{Conditional, Shape, View, padded};
pub use mix::Mix;
pub use triangular::{Extent, NEGLIGIBLE, triangularise};
