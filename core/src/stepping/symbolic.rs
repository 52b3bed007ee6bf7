//! A solver's step on symbols, from which a batch makes its kernel.

use super::Tuning;
use crate::graph::{Path, Point, Symbol};
use crate::problem::Options;

/// What a solver may go by, to choose its step for a batch.
#[derive(Clone, Copy)]
pub struct Outlook<'o> {
    pub options: &'o Options,
    /// Whether a member that was solved alone took implicit steps.
    pub is_stiff: bool,
    /// The most steps that one attempted.
    pub attempts: usize,
}

/// The mean square of an error over its tolerance, for a step that ends on a state.
pub type Norm<'n> = &'n dyn Fn(&[Symbol], &[Symbol]) -> Symbol;

/// What a step starts from.
#[derive(Clone, Copy)]
pub struct Departure<'s> {
    pub field: &'s Path,
    pub h: Symbol,
    /// The time to hand to the field at a node.
    pub time: &'s dyn Fn(f64) -> Symbol,
    pub u: &'s [Symbol],
    pub p: &'s [Symbol],
    /// What [`SymbolicScheme::begin`] or the step before has left.
    pub carried: &'s [Symbol],
    /// `None` on fixed steps.
    pub norm: Option<Norm<'s>>,
    /// The rounding of the arithmetic, and the least number that it holds in full.
    pub precision: (f64, f64),
}

pub struct Attempt {
    pub next: Vec<Symbol>,
    /// The mean square of the error over its tolerance. It is zero on fixed steps, unless the step cannot be used.
    pub error: Symbol,
    pub carried: Vec<Symbol>,
    /// Of the interpolant.
    pub rows: Vec<Symbol>,
}

pub trait SymbolicScheme: Send + Sync {
    /// Equal keys mean equal steps.
    fn key(&self) -> [usize; 4];

    fn tuning(&self) -> Tuning;

    /// Of the field, in an attempt.
    fn evaluations(&self) -> usize;

    /// The least size to which it can follow a component.
    fn least_floor(&self, _tiny: f64) -> f64 {
        0.0
    }

    /// How many numbers it carries from step to step, for so many components.
    fn carried(&self, d: usize) -> usize;

    /// The rows of its interpolant. With none, steps end on the saved times.
    fn rows(&self) -> usize;

    /// What a first step `h` is to be given. `None` if the field is too large, here and in `attempt`.
    fn begin(&self, field: &Path, at: Point<'_, Symbol>, h: Symbol) -> Option<Vec<Symbol>>;

    fn attempt(&self, from: Departure<'_>) -> Option<Attempt>;

    /// The state at the fraction `theta` of a step from `start`.
    fn interpolate(&self, rows: &[Symbol], start: &[Symbol], theta: Symbol) -> Vec<Symbol>;

    /// The step that checks its error bars, if it has any.
    fn checked_by(&self, _outlook: Outlook<'_>) -> Option<Box<dyn SymbolicScheme>> {
        None
    }
}
