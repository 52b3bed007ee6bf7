//! The field near the solution, on plain numbers.

use super::MOST_NARROW;
use crate::problem::Constraints;

/// A wide state is probed in this many groups. It is prime, so that a grid's neighbours are seldom in one.
const GROUPS: usize = 7;

/// From a time, whether that may lie beyond the next stop, and a state.
type Slopes<'f> = dyn FnMut(f64, bool, &[f64]) -> Option<Vec<f64>> + 'f;

pub struct Probe<'p> {
    pub field: &'p mut Slopes<'p>,
    /// What makes a slope of the field's value, if there is a mass matrix.
    pub constraints: Option<Constraints>,
    pub t: f64,
    /// About the size of a step, with its sign.
    pub h: f64,
    pub u: &'p [f64],
    pub start: &'p [f64],
    pub span: (f64, f64),
    pub epsilon: f64,
}

impl Probe<'_> {
    /// The slope at a time of this stretch, if it is finite.
    pub fn at(&mut self, t: f64, u: &[f64]) -> Option<Vec<f64>> {
        self.relaxing(t, u, self.span.1 - self.span.0)
    }

    /// The same, where algebraic variables take the time `relaxation` to meet their constraints.
    pub fn relaxing(&mut self, t: f64, u: &[f64], relaxation: f64) -> Option<Vec<f64>> {
        let value = (self.field)(t, false, u).filter(|value| value.len() == u.len())?;
        self.slope_of(value, relaxation)
    }

    fn slope_of(&mut self, mut value: Vec<f64>, relaxation: f64) -> Option<Vec<f64>> {
        if let Some(constraints) = &mut self.constraints {
            let mut miss = value.clone();
            constraints.slope_of(false, &mut value);
            constraints.miss_of(false, &mut miss);
            value.iter_mut().zip(miss).for_each(|(slope, miss)| *slope -= miss / relaxation);
        }
        value.iter().fold(true, |finite, x| finite & x.is_finite()).then_some(value)
    }

    /// As `at`, at any time of the span.
    pub fn ahead(&mut self, t: f64, u: &[f64]) -> Option<Vec<f64>> {
        let value = (self.field)(t, true, u).filter(|value| value.len() == u.len())?;
        self.slope_of(value, self.span.1 - self.span.0)
    }

    /// The slope now, with each component changed by a function of its index and its value.
    pub fn with(&mut self, change: impl Fn(usize, f64) -> f64) -> Option<Vec<f64>> {
        let moved: Vec<f64> = self.u.iter().enumerate().map(|(i, &x)| change(i, x)).collect();
        self.at(self.t, &moved)
    }

    /// Whether a component of this `value` moves away from zero with this `slope`.
    pub fn grows(&self, value: f64, slope: f64) -> bool {
        slope * value.signum() * self.h.signum() > 0.0
    }

    /// The number of groups in which components are probed one by one. Component `i` is in group `i % groups`.
    pub fn groups(&self) -> usize {
        if self.u.len() > MOST_NARROW { GROUPS } else { self.u.len() }
    }
}
