//! Runge-Kutta methods checked at compile time, and probabilistic ODE solvers.

#![warn(missing_docs)]
// Kernels index several slices by one counter, and `!(a <= b)` is how they catch NaN.
#![allow(clippy::needless_range_loop, clippy::neg_cmp_op_on_partial_ord)]

mod adjoint;
mod cpu;
#[cfg(feature = "fit")]
pub mod fit;
pub mod learnability;
mod number;
#[cfg(feature = "plot")]
pub mod plot;
mod probabilistic;
mod problem;
mod rk;
mod stepping;
pub mod study;

pub use adjoint::Gradient;
pub use nalgebra;
pub use num_complex::Complex;
pub use number::{Dual, Num, Real, Scalar, Time};
pub use probabilistic::{
    Calibration, Ek0, Ek1, Gaussian, Ieks, Likelihood, Observations, OdeFilter, Posterior, Prior, ProbInts,
};
pub use problem::{
    Crossing, Error, ErrorKind, Event, Events, Failure, Field, FieldError, Flow, Model, ModelField,
};
pub use problem::{PerComponent, Problem, Save, Slope, State, Stats};
pub use rk::catalog as methods;
pub use rk::declared::*;
pub use rk::{Combine, Solution, Stepper};
pub use stepping::{Ensemble, Solver, Spread, Stepwise, Trajectory};

/// What most programs need.
pub mod prelude {
    pub use crate::rk::declared::prelude::*;
    pub use crate::{Calibration, Ek0, Ek1, Ensemble, Ieks, Likelihood, Observations, Prior};
    pub use crate::{
        Complex, Crossing, Flow, Model, Num, Problem, Save, Scalar, Stepper, field, learnability,
    };
}
