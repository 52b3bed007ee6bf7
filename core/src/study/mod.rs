//! Convergence studies and work-precision comparisons, for people who design methods.
//!
//! ```
//! use kutta::{methods::Bs3, prelude::*, study::problems};
//!
//! tableau! {
//!     struct Mine {
//!         0   | ;
//!         1/3 | 1/3;
//!         2/3 | 0,   2/3;
//!         ------------------
//!             | 1/4, 0, 3/4;
//!     }
//! }
//!
//! let convergence = problems::fehlberg().convergence(Mine)?;
//! assert!((convergence.order() - 3.0).abs() < 0.1);
//!
//! let comparison = problems::lotka_volterra().compare().with(Mine).with(Bs3);
//! println!("{convergence}\n{comparison}");
//! # Ok::<(), kutta::Error>(())
//! ```
//!
//! An error here is `|u(T) - reference| / |reference|` at the end of the span, in the 2-norm.

mod comparison;
mod convergence;
pub mod problems;

pub use comparison::{Comparison, Run, Sweep};
pub use convergence::Convergence;

use crate::problem::{Error, Field, Problem, Save, State, Steps, check_finite};

/// A problem whose end value is known. [`problems`] has some.
#[derive(Clone)]
#[must_use]
pub struct TestProblem<F, S> {
    name: String,
    problem: Problem<F, S>,
    end: S,
}

impl<F: Field<S> + Clone, S: State<Scalar = f64>> TestProblem<F, S> {
    /// `problem`, whose exact solution ends at `end`. Studies set its steps, tolerances and output.
    pub fn new(name: impl Into<String>, problem: Problem<F, S>, end: S) -> Self {
        Self { name: name.into(), problem, end }
    }

    /// Marks it as [second-order](Problem::second_order), for Nystrom and splitting methods.
    pub fn second_order(self) -> Self {
        Self { problem: self.problem.second_order(), ..self }
    }

    /// The problem, to solve as any other.
    pub fn problem(&self) -> Problem<F, S> {
        self.problem.clone()
    }

    /// The exact solution at the end of the span.
    pub fn end(&self) -> &S {
        &self.end
    }

    /// The same problem on a `Vec`, for which kutta has a solver of any [`Tableau`](crate::Tableau) ready.
    #[doc(hidden)]
    pub fn on_vec(self) -> TestProblem<F, Vec<f64>> {
        let Problem { field, start, options, events } = self.problem;
        let problem = Problem { field, start: start.components().to_vec(), options, events };
        TestProblem { name: self.name, problem, end: self.end.components().to_vec() }
    }

    /// The problem as studies solve it.
    fn checked(&self) -> Result<Problem<F, S>, Error> {
        let (end, wanted) = (self.end.components(), self.problem.start.components().len());
        check_finite("the end value", end)?;
        if end.len() != wanted {
            let has = end.len();
            return Err(Error::invalid(format!(
                "the end value has {has} components, but the state has {wanted}"
            )));
        }
        let mut problem = self.problem().save(Save::End);
        problem.options.steps = Steps::Adaptive;
        Ok(problem)
    }

    /// The distance from `u` to `v`, relative to the end value unless that is zero.
    fn distance(&self, u: &S, v: &S) -> f64 {
        let miss = u.components().iter().zip(v.components()).map(|(u, v)| u - v).fold(0.0, f64::hypot);
        let size = self.end.components().iter().copied().fold(0.0, f64::hypot);
        if size > 0.0 { miss / size } else { miss }
    }
}
