//! The right-hand side of an ODE.

use super::{FieldError, State, TimeOf};
use crate::number::Scalar;
use nalgebra::DMatrix;

/// What a user's function may return: nothing, or `Result<(), E>`.
#[diagnostic::on_unimplemented(
    note = "a field writes into its last argument and returns `()` or a `Result<(), E>`"
)]
pub trait Outcome {
    fn into_result(self) -> Result<(), FieldError>;
}

impl Outcome for () {
    #[inline(always)]
    fn into_result(self) -> Result<(), FieldError> {
        Ok(())
    }
}

impl<E: Into<FieldError>> Outcome for Result<(), E> {
    #[inline(always)]
    fn into_result(self) -> Result<(), FieldError> {
        self.map_err(Into::into)
    }
}

/// Evaluates `du = f(t, u)`. This is all that a [`Stepper`](crate::Stepper) needs of a field.
#[diagnostic::on_unimplemented(
    note = "write a closure with its types, `|t: f64, u: &S, du: &mut S|`, or use `field!`"
)]
pub trait Slope<S, T> {
    /// Writes `f(t, u)` to `du`.
    fn eval(&self, t: T, u: &S, du: &mut S) -> Result<(), FieldError>;
}

/// A right-hand side: a closure `|t, u: &S, du: &mut S|`, which may return a `Result`, or a
/// [`field!`](crate::field). It may set the components of `du`, or add to them from zero.
#[diagnostic::on_unimplemented(
    note = "write a closure with its types, `|t: f64, u: &S, du: &mut S|`, or use `field!`"
)]
pub trait Field<S: State>: Slope<S, TimeOf<S>> {
    /// Whether `eval_generic` is available.
    #[doc(hidden)]
    const GENERIC: bool = false;
    /// Whether two fields of this type differ in nothing but their parameters.
    #[doc(hidden)]
    const ONLY_PARAMETERS: bool = false;
    /// Whether the field reads parameters.
    #[doc(hidden)]
    const NEEDS_PARAMETERS: bool = false;

    /// The number of quantities that are declared to be conserved.
    #[doc(hidden)]
    const INVARIANTS: usize = 0;

    #[doc(hidden)]
    fn invariant(&self, _index: usize, _u: &S) -> S::Scalar {
        Scalar::constant(0.0)
    }

    #[doc(hidden)]
    fn parameters(&self) -> &[S::Scalar] {
        &[]
    }

    #[doc(hidden)]
    fn eval_generic<X: Scalar>(&self, _t: X, _u: &[X], _p: &[X], _du: &mut [X]) {}

    /// `None` unless the user supplied a Jacobian.
    #[doc(hidden)]
    fn jacobian(
        &self,
        _t: TimeOf<S>,
        _u: &S,
        _out: &mut DMatrix<S::Scalar>,
    ) -> Option<Result<(), FieldError>> {
        None
    }

    /// `None` unless the user supplied the Jacobian's diagonal.
    #[doc(hidden)]
    fn jacobian_diagonal(&self, _t: TimeOf<S>, _u: &S, _out: &mut S) -> Option<Result<(), FieldError>> {
        None
    }
}

impl<S, T, F: Fn(T, &S, &mut S) -> R, R: Outcome> Slope<S, T> for F {
    #[inline(always)]
    fn eval(&self, t: T, u: &S, du: &mut S) -> Result<(), FieldError> {
        self(t, u, du).into_result()
    }
}

impl<S: State, F: Fn(TimeOf<S>, &S, &mut S) -> R, R: Outcome> Field<S> for F {}
