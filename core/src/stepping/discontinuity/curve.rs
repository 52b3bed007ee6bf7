//! The curves along which a discontinuity is looked for.

use crate::number::{Allowance, Scalar, Time};
use crate::problem::{Error, State, System, TimeOf, copy, rounding};
use crate::stepping::scheme::{Scheme, Step};

/// States near the solution, from the current one on. An offset is the time since then, and has the sign of a step.
///
/// The last parameter tells the compiler that `S` outlives `'a` wherever there is a curve.
pub trait Curve<'a, S: State + 'a, Outlives = &'a S> {
    fn system(&mut self) -> &mut System<'a, S>;

    /// The current time.
    fn start(&self) -> f64;

    fn point(&mut self, offset: f64, out: &mut S);

    fn at(&mut self, offset: f64) -> S {
        let mut state = self.system().task.start.clone();
        self.point(offset, &mut state);
        state
    }
}

/// The interpolant of an attempted step. Where a stage lay beyond a discontinuity, it is wrong in all but that it
/// crosses.
pub struct Attempt<'s, C> {
    pub scheme: &'s mut C,
    pub step: Step,
}

impl<'a, C: Scheme<'a>> Curve<'a, C::State> for Attempt<'_, C> {
    fn system(&mut self) -> &mut System<'a, C::State> {
        self.scheme.system()
    }

    fn start(&self) -> f64 {
        self.step.t
    }

    fn point(&mut self, offset: f64, out: &mut C::State) {
        self.scheme.interpolate((offset / self.step.h).clamp(0.0, 1.0), out);
    }
}

/// The tangent of the solution. It knows only the near side, and is the more exact the shorter it is.
pub struct Ray<'s, 'a, S: State> {
    system: &'s mut System<'a, S>,
    t: f64,
    u: S,
    slope: S,
}

impl<'s, 'a, S: State> Ray<'s, 'a, S> {
    pub fn new(system: &'s mut System<'a, S>, t: f64, u: S) -> Result<Self, Error> {
        Ok(Self { slope: system.slope(t, &u)?, system, t, u })
    }

    /// A ray on which every component that moves at all does so by a few roundings within `time`.
    pub fn hastened(&mut self, time: f64) -> Ray<'_, 'a, S> {
        let mut slope = self.slope.clone();
        for (slope, x) in slope
            .components_mut()
            .iter_mut()
            .zip(self.u.components())
            .filter(|(slope, _)| slope.value() != 0.0)
        {
            let least = 4.0 * rounding(x.value(), x.value(), TimeOf::<S>::EPSILON) / time.abs();
            *slope = Scalar::constant(slope.value().abs().max(least).copysign(slope.value()));
        }
        Ray { system: self.system, t: self.t, u: self.u.clone(), slope }
    }
}

impl<'a, S: State> Curve<'a, S> for Ray<'_, 'a, S> {
    fn system(&mut self) -> &mut System<'a, S> {
        self.system
    }

    fn start(&self) -> f64 {
        self.t
    }

    fn point(&mut self, offset: f64, out: &mut S) {
        copy(out, &self.u);
        shift(out, &self.slope, Scalar::constant(offset));
    }
}

/// Moves `u` along `slope` for the time `delay`.
pub fn shift<S: State>(u: &mut S, slope: &S, delay: S::Scalar) {
    for (u, &slope) in u.components_mut().iter_mut().zip(slope.components()) {
        *u = *u + slope * delay;
    }
}

/// The last place before a discontinuity and the first beyond it.
#[derive(Clone, Copy, Debug)]
pub struct Bracket {
    pub near: f64,
    pub far: f64,
}

impl Bracket {
    /// `None` if it is no wider than `floor`, or has no number inside.
    pub fn middle(self, floor: f64) -> Option<f64> {
        let middle = self.near + 0.5 * (self.far - self.near);
        ((self.far - self.near).abs() > floor && middle != self.near && middle != self.far).then_some(middle)
    }

    pub fn bisect(mut self, floor: f64, mut is_beyond: impl FnMut(f64) -> bool) -> Self {
        while let Some(middle) = self.middle(floor) {
            *(if is_beyond(middle) { &mut self.far } else { &mut self.near }) = middle;
        }
        self
    }
}

/// A way across a negligible gap.
pub struct Hop<S> {
    /// The time that the solution would take.
    pub lead: f64,
    pub far: S,
}

/// The largest entry of `change` over its tolerance at `u`. Derivatives do not count, and NaN is the largest.
pub fn in_tolerances<S: State>(system: &System<S>, u: &S, change: impl Fn(usize) -> f64) -> f64 {
    let entries = u.components().iter().enumerate().map(|(i, x)| {
        let Allowance { atol, rtol, .. } = system.tolerance.of(i);
        (change(i) / (atol + rtol * x.value().abs())).abs()
    });
    entries.max_by(f64::total_cmp).unwrap_or(0.0)
}

/// The same for the way from `from` to `to`.
pub fn distance<S: State>(system: &System<S>, u: &S, from: &S, to: &S) -> f64 {
    in_tolerances(system, u, |i| (to.components()[i] - from.components()[i]).value())
}
