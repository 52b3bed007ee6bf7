//! How a problem is to be solved, and the checks on it.

use super::terms::{Place, check_matrix, check_places};
use super::{Error, ErrorKind, Mass, PerComponent};
use crate::number::Lane;
use nalgebra::DMatrix;
use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

/// The default limit on adaptive steps, rejected ones included.
const ADAPTIVE_STEPS: usize = 1_000_000;
/// The default limit on fixed steps.
const FIXED_STEPS: usize = 100_000_000;

/// What a solve keeps.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Save {
    /// Every step, with dense output between them.
    #[default]
    Steps,
    /// The state after every step. A Runge-Kutta method then spends nothing on output between them.
    StepEnds,
    /// The end alone.
    End,
    /// The given times, which lie in the span and in its order. They are interpolated, not stepped to.
    At(Vec<f64>),
}

impl Save {
    #[inline]
    pub(crate) fn times(&self) -> &[f64] {
        if let Self::At(times) = self { times } else { &[] }
    }
}

/// How an implicit method solves its linear systems. See [`Problem::linear_method`](crate::Problem::linear_method).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum LinearMethod {
    /// Dense LU factors.
    Dense,
    /// Sparse LU factors.
    Sparse,
    /// GMRES on the sparse Jacobian, preconditioned by incomplete factors.
    Krylov,
    /// GMRES on differences of the field, with no Jacobian.
    MatrixFree,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Steps {
    Adaptive,
    Fixed(f64),
    Grid(Vec<f64>),
}

/// What a solve does at a switch, which depends on whom it serves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Passes it.
    Whole,
    /// Keeps to the steps of an earlier pass, and looks only for switches in time.
    Repeat,
    /// Ends there, since it is to give a filter the derivatives at its start.
    Start { beside_jump: bool },
}

/// Says whether to give up.
#[derive(Clone)]
pub struct Interrupt(pub Arc<dyn Fn() -> bool + Send + Sync + RefUnwindSafe>);

impl fmt::Debug for Interrupt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Interrupt")
    }
}

impl PartialEq for Interrupt {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub span: (f64, f64),
    pub rtol: PerComponent,
    pub atol: PerComponent,
    pub atol_is_given: bool,
    pub save: Save,
    pub steps: Steps,
    pub max_steps: Option<usize>,
    pub max_step: f64,
    pub first_step: Option<f64>,
    pub stops: Vec<f64>,
    pub mass: Option<Arc<Mass>>,
    pub pattern: Option<Arc<[Place]>>,
    pub linear_method: Option<LinearMethod>,
    pub linear_part: Option<DMatrix<f64>>,
    pub second_order: bool,
    pub portable: bool,
    pub has_dear_field: bool,
    pub role: Role,
    pub interrupt: Option<Interrupt>,
}

impl Options {
    #[inline]
    pub fn new(span: (f64, f64)) -> Self {
        Self {
            span,
            rtol: PerComponent::All(1e-6),
            atol: PerComponent::All(1e-9),
            atol_is_given: false,
            save: Save::Steps,
            steps: Steps::Adaptive,
            max_steps: None,
            max_step: f64::INFINITY,
            first_step: None,
            stops: Vec::new(),
            mass: None,
            pattern: None,
            linear_method: None,
            linear_part: None,
            second_order: false,
            portable: false,
            has_dear_field: false,
            role: Role::Whole,
            interrupt: None,
        }
    }

    /// Sets the absolute tolerance, which then means what it says.
    #[inline]
    pub fn give_atol(&mut self, atol: PerComponent) {
        (self.atol, self.atol_is_given) = (atol, true);
    }

    /// 1 forward in time and -1 backward.
    #[inline]
    pub fn direction(&self) -> f64 {
        if self.span.1 < self.span.0 { -1.0 } else { 1.0 }
    }

    /// The least and the greatest time of the span.
    #[inline]
    pub fn window(&self) -> (f64, f64) {
        (self.span.0.min(self.span.1), self.span.0.max(self.span.1))
    }

    #[inline]
    pub fn adaptive(&self) -> bool {
        matches!(self.steps, Steps::Adaptive)
    }

    #[inline]
    pub fn step_limit(&self) -> usize {
        self.max_steps.unwrap_or(if self.adaptive() { ADAPTIVE_STEPS } else { FIXED_STEPS })
    }

    /// `epsilon` is that of the problem's type of time.
    pub fn check(&self, dimension: usize, epsilon: f64) -> Result<(), Error> {
        let (start, end) = self.span;
        if !(end - start).is_finite() {
            return Err(Error::invalid(format!("the span ({start:?}, {end:?}) must be finite")));
        }
        check_step("max_step", self.max_step)?;
        self.first_step.map_or(Ok(()), |h| check_step("first_step", h))?;
        if let Some(i) = self.stops.iter().position(|stop| stop.is_nan()) {
            return Err(Error::invalid(format!("stop {i} is NaN")));
        }
        check_times("save time", self.save.times(), self.span, epsilon)?;
        match &self.steps {
            Steps::Adaptive => self.check_count("max_step", self.max_step)?,
            Steps::Fixed(h) => {
                check_step("fixed_step", *h)?;
                if h.is_infinite() {
                    return Err(Error::invalid("fixed_step is infinite; for a single step use `.grid([])`"));
                }
                self.check_count("fixed_step", *h)?;
            }
            Steps::Grid(times) => check_times("grid time", times, self.span, epsilon)?,
        }
        self.mass.iter().try_for_each(|mass| mass.check(dimension))?;
        if let Some(matrix) = &self.linear_part {
            check_matrix("the linear part", matrix.shape(), matrix.as_slice(), dimension)?;
        }
        if let Some(pattern) = &self.pattern {
            check_places("the Jacobian's pattern", pattern, dimension).map_err(Error::invalid)?;
        }
        if self.second_order && !dimension.is_multiple_of(2) {
            return Err(Error::invalid(format!(
                "a second-order state holds positions and then velocities, but has {dimension} components"
            )));
        }
        Ok(())
    }

    /// Refuses at once what could only end at the default step limit. A limit of the user's own is
    /// run up to, since it may be there to stop the solve early.
    #[inline]
    fn check_count(&self, name: &str, h: f64) -> Result<(), Error> {
        let length = (self.span.1 - self.span.0).abs();
        if self.max_steps.is_none() && length > h * self.step_limit() as f64 {
            let (count, limit) = (length / h, self.step_limit());
            let message =
                format!("{name} = {h:?} needs {count:.1e} steps, but the limit is {limit}; raise either");
            return Err(Error::new(ErrorKind::TooLarge, message + " it or max_steps"));
        }
        Ok(())
    }
}

#[inline]
fn check_step(name: &str, h: f64) -> Result<(), Error> {
    if h > 0.0 {
        return Ok(());
    }
    Err(Error::invalid(format!("{name} is {h:?}, but must be positive; the span gives the direction")))
}

/// The distance within which two times near `a` and `b` differ only by rounding.
#[inline]
pub fn rounding(a: f64, b: f64, epsilon: f64) -> f64 {
    4.0 * epsilon * a.abs().larger(b.abs())
}

/// Checks that `times` lie in `span`, to rounding, and in its order.
fn check_times(name: &str, times: &[f64], span: (f64, f64), epsilon: f64) -> Result<(), Error> {
    let slack = rounding(span.0, span.1, epsilon);
    let inside = span.0.min(span.1) - slack..=span.0.max(span.1) + slack;
    for (i, &t) in times.iter().enumerate() {
        if !inside.contains(&t) {
            return Err(Error::invalid(format!("{name} {i} is {t:?}, which is outside the span {span:?}")));
        }
        if i > 0 && (if span.1 < span.0 { t > times[i - 1] } else { t < times[i - 1] }) {
            return Err(Error::invalid(format!(
                "{name} {i} is {t:?} and follows {:?}; sort the times in the direction of the solve",
                times[i - 1]
            )));
        }
    }
    Ok(())
}
