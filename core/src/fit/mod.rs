//! Fitting a model's unknowns to data (feature `fit`).
//!
//! [`Fit`] is the short form, for one experiment and a few unknowns. [`Estimation`] takes any experiments, observables and
//! number of unknowns, and has multistart and profiles.
//!
//! ```
//! use kutta::{Observations, fit::Fit, methods::Tsit5, prelude::*};
//!
//! let data = Observations::new(&[1.0, 2.0, 3.0], &[[1.22], [0.73], [0.45]], 0.01)?;
//! let decay = field!(|_t, u, p, du| du[0] = -p[0] * u[0]);
//! let fit = Fit::new([1.0, 1.0], &data, |[rate, start]| Problem::new(decay.params([rate]), [start], (0.0, 3.0)));
//!
//! let estimate = fit.least_squares(Tsit5)?;
//! let ([rate, _], [error, _]) = (estimate.values(), estimate.standard_errors());
//! assert!((rate - 0.5).abs() < error && error < 0.02);
//! # Ok::<(), kutta::Error>(())
//! ```

// Both forms are an `Objective` of `search.rs`, and end in an `Optimum`.
mod axes;
mod columns;
mod cost;
mod curvature;
mod estimate;
mod general;
mod likelihood;
mod optimise;
mod optimum;
mod picture;
mod search;
mod short;
mod space;

pub use estimate::Estimate;
pub use general::{
    Data, Estimation, Experiment, Level, Multistart, Noise, Profile, Progress, Run, Unknown, Values,
};
pub use optimum::{Combination, Optimum, Work};
pub use short::Fit;
