//! Single steps inside the caller's loop.

use super::combine::{combine, resolve};
use super::declared::Method;
use super::declared::unrolled::{Stages, Sums, Terms};
use crate::number::simd::Portable;
use crate::number::{Scalar, Time};
use crate::problem::{Error, FieldError, Problem, Save, Slope, State, TimeOf, check_finite};
use std::marker::PhantomData;

/// What an explicit method needs of a type to step it. Every [`State`] has it; implement it for a type
/// that cannot lend a slice, such as a tensor.
///
/// ```
/// use kutta::{Combine, FieldError, methods::Rk4, prelude::*};
///
/// #[derive(Clone)]
/// struct Body { x: f64, v: f64 }
///
/// impl Combine for Body {
///     type Time = f64;
///     fn combine<const N: usize>(&mut self, base: &Self, h: f64, terms: [(f64, &Self); N]) -> Result<(), FieldError> {
///         self.x = base.x + h * terms.iter().map(|(weight, term)| weight * term.x).sum::<f64>();
///         self.v = base.v + h * terms.iter().map(|(weight, term)| weight * term.v).sum::<f64>();
///         Ok(())
///     }
/// }
///
/// let spring = |_t: f64, u: &Body, du: &mut Body| *du = Body { x: u.v, v: -u.x };
/// let mut body = Body { x: 1.0, v: 0.0 };
/// Stepper::new(Rk4, &body).step(&spring, 0.0, 0.1, &mut body)?;
/// assert!((body.x - f64::cos(0.1)).abs() < 1e-8);
/// # Ok::<(), kutta::Error>(())
/// ```
pub trait Combine: Clone {
    /// The type of `t` in a field on this type.
    type Time: Time;

    /// Sets `self` to `base + h * sum(weight * term)`.
    ///
    /// # Errors
    /// Whatever the type's arithmetic can fail with.
    fn combine<const N: usize>(
        &mut self,
        base: &Self,
        h: f64,
        terms: [(f64, &Self); N],
    ) -> Result<(), FieldError>;

    #[doc(hidden)]
    fn clear(&mut self) {}

    #[doc(hidden)]
    fn check(&self, _like: &Self) -> Result<(), Error> {
        Ok(())
    }

    #[doc(hidden)]
    fn implicit_step<M: Method>(
        &mut self,
        _field: &impl Slope<Self, Self::Time>,
        _t: Self::Time,
        _h: Self::Time,
    ) -> Result<(), Error> {
        Err(Error::unsupported(format!(
            "{} is not an explicit tableau, so it needs a type that implements `State`",
            M::TABLEAU.name
        )))
    }
}

impl<S: State> Combine for S {
    type Time = TimeOf<S>;

    #[inline(always)]
    fn combine<const N: usize>(&mut self, base: &S, h: f64, terms: [(f64, &S); N]) -> Result<(), FieldError> {
        let terms = terms.map(|(weight, term)| (weight, term.components()));
        combine(Portable, self.components_mut(), Some(base.components()), h, terms);
        Ok(())
    }

    #[inline(always)]
    fn clear(&mut self) {
        self.components_mut().fill(Scalar::constant(0.0));
    }

    #[inline(always)]
    fn check(&self, like: &S) -> Result<(), Error> {
        let (has, wanted) = (self.components().len(), like.components().len());
        if has != wanted {
            return Err(Error::invalid(format!(
                "the state has {has} components, but the stepper or the field has {wanted}"
            )));
        }
        check_finite("the state", self.components())
    }

    fn implicit_step<M: Method>(
        &mut self,
        field: &impl Slope<S, TimeOf<S>>,
        t: TimeOf<S>,
        h: TimeOf<S>,
    ) -> Result<(), Error> {
        // Time starts from zero, so that the step is `h` exactly.
        let shifted = |since: TimeOf<S>, u: &S, du: &mut S| field.eval(t + since, u, du);
        let mut problem =
            Problem::new(shifted, self.clone(), (Scalar::constant(0.0), h)).grid([]).save(Save::End);
        problem.options.second_order = M::TABLEAU.family.is_second_order();
        self.clone_from(problem.solve(M::default())?.end());
        Ok(())
    }
}

/// Takes single steps of a method, without error control.
///
/// ```
/// use kutta::{methods::Rk4, prelude::*};
///
/// let decay = |_t: f64, u: &[f64; 1], du: &mut [f64; 1]| du[0] = -u[0];
/// let mut u = [1.0];
/// let mut stepper = Stepper::new(Rk4, &u);
/// for n in 0..10 {
///     stepper.step(&decay, 0.1 * f64::from(n), 0.1, &mut u)?;
/// }
/// assert!((u[0] - f64::exp(-1.0)).abs() < 1e-6);
/// # Ok::<(), kutta::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Stepper<M, S> {
    k: Vec<S>,
    argument: S,
    method: PhantomData<M>,
}

impl<M: Method, S: Combine> Stepper<M, S> {
    /// A stepper for states of the shape of `like`.
    pub fn new(_method: M, like: &S) -> Self {
        Self { k: vec![like.clone(); M::STAGES], argument: like.clone(), method: PhantomData }
    }

    /// Moves `u` from `t` to `t + h`. Nothing is reused from earlier steps, so the caller may change `u`
    /// or the field between them.
    ///
    /// # Errors
    /// If the field fails or the result is not finite. `u` is then unchanged.
    #[inline]
    pub fn step(
        &mut self,
        field: &impl Slope<S, S::Time>,
        t: S::Time,
        h: S::Time,
        u: &mut S,
    ) -> Result<(), Error> {
        let result = if const { M::EXPLICIT && M::TABLEAU.family.is_butcher() } {
            self.explicit_step(field, t, h, u)
        } else {
            u.implicit_step::<M>(field, t, h)
        };
        result.map_err(|error| error.at(t.value()))
    }

    #[inline(always)]
    fn explicit_step(
        &mut self,
        field: &impl Slope<S, S::Time>,
        t: S::Time,
        h: S::Time,
        u: &mut S,
    ) -> Result<(), Error> {
        let k = &mut self.k[..M::STAGES];
        u.check(&self.argument)?;
        k[0].clear();
        field.eval(t, u, &mut k[0]).map_err(Error::from_field)?;
        u.check(&k[0])?;
        // The last stage of such a method serves only the error estimate and the next step.
        let unused = M::FSAL.then_some(M::STAGES - 1);
        let (t, h, argument) = (t.value(), h.value(), &mut self.argument);
        let mut kernel = Kernel { field, t, h, u, k, argument, unused, outcome: Ok(()) };
        M::stages(&mut kernel).map_err(Error::from_field)?;
        M::solution(&mut kernel);
        kernel.outcome.map_err(Error::from_field)?;
        self.argument.check(u)?;
        std::mem::swap(u, &mut self.argument);
        Ok(())
    }
}

struct Kernel<'s, F, S> {
    field: &'s F,
    t: f64,
    h: f64,
    u: &'s S,
    k: &'s mut [S],
    argument: &'s mut S,
    unused: Option<usize>,
    outcome: Result<(), FieldError>,
}

impl<F: Slope<S, S::Time>, S: Combine> Stages for Kernel<'_, F, S> {
    type Error = FieldError;

    #[inline(always)]
    fn stage<const N: usize>(&mut self, stage: usize, c: f64, a: Terms<N>) -> Result<(), FieldError> {
        if self.unused == Some(stage) {
            return Ok(());
        }
        self.argument.combine(self.u, self.h, resolve(a, |j| &self.k[j]))?;
        self.k[stage].clear();
        self.field.eval(Scalar::constant(self.t + c * self.h), self.argument, &mut self.k[stage])
    }
}

impl<F, S: Combine> Sums for Kernel<'_, F, S> {
    #[inline(always)]
    fn sum<const N: usize>(&mut self, _row: usize, weights: Terms<N>) {
        self.outcome = self.argument.combine(self.u, self.h, resolve(weights, |j| &self.k[j]));
    }
}
