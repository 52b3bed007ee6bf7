//! The right-hand side of an ODE.

use super::error::Misuse;
use super::instances::Instances;
use super::{FieldError, State, Terms, TimeOf, Traced, is_inlined, is_small, keep_apart, zeros_like};
use crate::number::Scalar;
use crate::number::simd::{Cpu, dispatch};
use crate::number::slices::clear;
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
pub trait Field<S: State>: Slope<S, TimeOf<S>> + RightSide<S> {}

impl<S: State, F: Slope<S, TimeOf<S>> + RightSide<S>> Field<S> for F {}

/// `None` unless the user supplied it.
pub type Supplied = Option<Result<(), FieldError>>;

/// A field as solvers see it. It is object-safe, so that they need be compiled only once for each type of state.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a field on `{S}`",
    note = "write a closure with its types, `|t: f64, u: &S, du: &mut S|`, or use `field!`"
)]
pub trait RightSide<S: State> {
    /// Writes `f(t, u)` to `du`, whatever that held.
    fn value(&self, cpu: Cpu, t: TimeOf<S>, u: &S, du: &mut S) -> Result<(), FieldError>;

    fn parameters(&self) -> &[S::Scalar] {
        &[]
    }

    /// Whether it reads parameters, but has none.
    fn lacks_parameters(&self) -> bool {
        false
    }

    /// The source of exact derivatives, unless it is a closure.
    fn model(&self) -> Option<&dyn Instances<S>> {
        None
    }

    /// The model, if it keeps its own graph.
    #[inline]
    fn traced<'a>(&'a self) -> Option<&'a Traced>
    where
        S: 'a,
    {
        self.model()?.traced()
    }

    fn jacobian(&self, _t: TimeOf<S>, _u: &S, _out: &mut DMatrix<S::Scalar>) -> Supplied {
        None
    }

    fn sparse_jacobian(&self, _t: TimeOf<S>, _u: &S, _out: &mut Terms<S::Scalar>) -> Supplied {
        None
    }

    /// Whether `jacobian` gives anything.
    fn has_jacobian(&self) -> bool {
        false
    }

    /// The explicit part and the stiff one, if it is split.
    fn parts(&self) -> Option<[&dyn RightSide<S>; 2]> {
        None
    }

    fn jacobian_diagonal(&self, _t: TimeOf<S>, _u: &S, _out: &mut S) -> Supplied {
        None
    }

    /// The number of quantities that are declared to be conserved.
    fn invariants(&self) -> usize {
        0
    }

    fn invariant(&self, _index: usize, _t: f64, _u: &S) -> S::Scalar {
        Scalar::constant(0.0)
    }

    /// Returns whether it has written the exact gradient, and that is finite.
    fn invariant_gradient(&self, _index: usize, _t: f64, _u: &S, _out: &mut S) -> bool {
        false
    }

    /// Whether all fields of this type are one model, or say which they are by `traced`.
    fn is_one_model() -> bool
    where
        Self: Sized,
    {
        false
    }
}

/// The body of [`RightSide::value`]. The field starts from zeros, since it may add to `du` or leave some of it
/// alone, and may do so only at some times.
#[inline(always)]
pub fn evaluate<S: State>(
    field: &impl Slope<S, TimeOf<S>>,
    cpu: Cpu,
    t: TimeOf<S>,
    u: &S,
    du: &mut S,
) -> Result<(), FieldError> {
    if const { is_small::<S>() } {
        // A local stays in registers, where stores side by side would invite packing.
        let mut slope = zeros_like(u);
        field.eval(t, u, &mut slope)?;
        keep_apart(&mut slope);
        *du = slope;
        Ok(())
    } else if const { is_inlined::<S>() } {
        du.components_mut().fill(Scalar::constant(0.0));
        field.eval(t, u, du)
    } else {
        let outcome = dispatch!(cpu, du, |_, du| {
            clear(du.components_mut());
            field.eval(t, u, du)
        });
        if du.components().len() == u.components().len() { outcome } else { Err(resized(u, du)) }
    }
}

/// Mends `du`, which solvers go on to index.
#[cold]
fn resized<S: State>(u: &S, du: &mut S) -> FieldError {
    let [written, wanted] = [&std::mem::replace(du, zeros_like(u)), u].map(|state| state.components().len());
    Box::new(Misuse(format!("the field gave {written} components for a state of {wanted}")))
}

impl<S, T, F: Fn(T, &S, &mut S) -> R, R: Outcome> Slope<S, T> for F {
    #[inline(always)]
    fn eval(&self, t: T, u: &S, du: &mut S) -> Result<(), FieldError> {
        self(t, u, du).into_result()
    }
}

impl<S: State, F: Fn(TimeOf<S>, &S, &mut S) -> R, R: Outcome> RightSide<S> for F {
    #[inline(always)]
    fn value(&self, cpu: Cpu, t: TimeOf<S>, u: &S, du: &mut S) -> Result<(), FieldError> {
        evaluate(self, cpu, t, u, du)
    }
}
