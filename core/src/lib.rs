//! Runge-Kutta methods checked at compile time, and probabilistic ODE solvers.
//!
//! ```
//! use kutta::prelude::*;
//!
//! let spring = field!(|_t, u, du| (du[0], du[1]) = (u[1], -u[0]));
//! let problem = Problem::new(spring, [1.0, 0.0], (0.0, 10.0));
//!
//! let solution = problem.solve(Auto)?;
//! assert!((solution.at(2.5)?[0] - f64::cos(2.5)).abs() < 1e-5);
//!
//! let with_error_bars = problem.solve(Ek1::<5>::new())?.at(2.5)?;
//! println!("{:?} +- {:?}", with_error_bars.mean(), with_error_bars.std());
//! # Ok::<(), kutta::Error>(())
//! ```
//!
//! | To | Start with |
//! |---|---|
//! | solve an equation | [`Problem`], [`field!`] and [`Auto`], or one of the [`methods`] |
//! | build a model at run time, or look into one | [`Traced`], [`Problem::structure`] |
//! | get error bars | [`Ek0`], [`Ek1`] and their [`Posterior`] |
//! | solve many problems, or take single steps | [`Batch`], [`Ensemble`], [`Stepper`] |
//! | declare a method, and try it | [`tableau!`], [`Method`], [`study`] |
//! | differentiate a solve | [`Dual`], [`Problem::gradient`] |
//! | choose an integrator for a neural ODE | [`learnability`] |
//! | fit a model to data | `fit`, with the feature of that name |
//! | draw pictures | `plot`, with the feature of that name |

#![warn(missing_docs)]
// Kernels index several slices by one counter, and `!(a <= b)` is how they catch NaN.
#![allow(clippy::needless_range_loop, clippy::neg_cmp_op_on_partial_ord)]

mod adjoint;
mod batch;
#[cfg(feature = "fit")]
pub mod fit;
#[doc(hidden)]
pub mod graph;
pub mod learnability;
mod linear;
mod number;
#[cfg(feature = "plot")]
pub mod plot;
mod probabilistic;
mod problem;
mod rk;
mod stepping;
pub mod study;

pub use adjoint::{Differentiable, Gradient, Sensitivities};
#[cfg(feature = "cuda")]
pub use batch::Gpu;
pub use batch::{Batch, BatchSolution, Ensemble, Spread, Summary, Uncertain};
pub use graph::Symbol;
pub use nalgebra;
pub use num_complex::Complex;
pub use number::{Dual, Num, Real, Scalar, Time};
pub use probabilistic::{
    Calibration, Ek0, Ek1, Gaussian, Ieks, Likelihood, LikelihoodGradient, Observations, OdeFilter,
    Posterior, Prior, ProbInts,
};
pub use problem::{ActionTime, BoxedProblem, PerComponent, Problem, Save, Slope, State, Stats};
pub use problem::{
    Crossing, Error, ErrorKind, Event, Events, Failure, Field, FieldError, Flow, Model, ModelField,
};
pub use problem::{LinearMethod, Quantity, Structure, Table, Terms, Traced};
pub use rk::catalog as methods;
pub use rk::declared::{Family, Method, Tableau, property};
pub use rk::{Auto, Combine, Solution, Stepper};
pub use stepping::{Solver, Stepwise, Trajectory};

/// What the expansions of the macros name. None of it is a stable interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::rk::declared::unrolled::*;
    pub use crate::rk::declared::{ErrorEstimate, Steps, Transform};
    pub use kutta_macros::declare;
}

/// What most programs need.
pub mod prelude {
    pub use crate::{Auto, Calibration, Ek0, Ek1, Ensemble, Ieks, Likelihood, Observations, Prior};
    pub use crate::{
        Complex, Crossing, Flow, Method, Model, Num, Problem, Save, Scalar, Stepper, field, learnability,
        tableau,
    };
}
