//! Solvers that return a probability distribution over solutions.
//!
//! A filter has three seams: the prior (`prior`), the linearisation (`filter::linearise`) and the form of
//! the covariance (`layout`). One filter, smoother and sampler serve every choice of them.
//!
//! States are in Nordsieck coordinates, `x[k] = h^k u^(k) / k!`, where `h` is the step that led to them.

mod check;
mod filter;
mod gaussian;
mod ieks;
mod layout;
mod likelihood;
mod observations;
mod posterior;
mod prior;
mod probints;
mod reference;
mod settings;
mod solver;

pub use ieks::Ieks;
pub use likelihood::Likelihood;
pub use observations::Observations;
pub use posterior::{Gaussian, Posterior};
pub use prior::Prior;
pub use probints::ProbInts;
pub use settings::Calibration;
pub use solver::{Ek0, Ek1, OdeFilter};

/// The type in which a filter computes on a state.
type Wide<S> = <<S as crate::State>::Scalar as crate::Real>::Wide;
