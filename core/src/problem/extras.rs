//! What a problem can say about its field, beyond its values.

use super::{Field, FieldError, Outcome, Slope, State, TimeOf};
use crate::number::Scalar;
use nalgebra::DMatrix;

type Supplied = Option<Result<(), FieldError>>;

/// A field with one more fact about it.
#[derive(Clone, Copy, Debug)]
pub struct With<F, X>(pub(super) F, pub(super) X);

pub trait Extra<S: State> {
    const INVARIANTS: usize = 0;

    fn invariant(&self, _u: &S) -> S::Scalar {
        Scalar::constant(0.0)
    }
    fn jacobian(&self, _t: TimeOf<S>, _u: &S, _out: &mut DMatrix<S::Scalar>) -> Supplied {
        None
    }
    fn jacobian_diagonal(&self, _t: TimeOf<S>, _u: &S, _out: &mut S) -> Supplied {
        None
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Jacobian<J>(pub(super) J);

impl<S: State, J: Fn(TimeOf<S>, &S, &mut DMatrix<S::Scalar>) -> R, R: Outcome> Extra<S> for Jacobian<J> {
    #[inline]
    fn jacobian(&self, t: TimeOf<S>, u: &S, out: &mut DMatrix<S::Scalar>) -> Supplied {
        out.as_mut_slice().fill(Scalar::constant(0.0));
        Some(self.0(t, u, out).into_result())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Diagonal<J>(pub(super) J);

impl<S: State, J: Fn(TimeOf<S>, &S, &mut S) -> R, R: Outcome> Extra<S> for Diagonal<J> {
    #[inline]
    fn jacobian_diagonal(&self, t: TimeOf<S>, u: &S, out: &mut S) -> Supplied {
        out.components_mut().fill(Scalar::constant(0.0));
        Some(self.0(t, u, out).into_result())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Conserved<G>(pub(super) G);

impl<S: State, G: Fn(&S) -> S::Scalar> Extra<S> for Conserved<G> {
    const INVARIANTS: usize = 1;

    fn invariant(&self, u: &S) -> S::Scalar {
        self.0(u)
    }
}

impl<S, T, F: Slope<S, T>, X> Slope<S, T> for With<F, X> {
    #[inline(always)]
    fn eval(&self, t: T, u: &S, du: &mut S) -> Result<(), FieldError> {
        self.0.eval(t, u, du)
    }
}

impl<S: State, F: Field<S>, X: Extra<S>> Field<S> for With<F, X> {
    const GENERIC: bool = F::GENERIC;
    const ONLY_PARAMETERS: bool = F::ONLY_PARAMETERS;
    const NEEDS_PARAMETERS: bool = F::NEEDS_PARAMETERS;
    const INVARIANTS: usize = F::INVARIANTS + X::INVARIANTS;

    fn invariant(&self, index: usize, u: &S) -> S::Scalar {
        if index < F::INVARIANTS { self.0.invariant(index, u) } else { self.1.invariant(u) }
    }
    #[inline(always)]
    fn parameters(&self) -> &[S::Scalar] {
        self.0.parameters()
    }
    #[inline(always)]
    fn eval_generic<N: Scalar>(&self, t: N, u: &[N], p: &[N], du: &mut [N]) {
        self.0.eval_generic(t, u, p, du);
    }
    #[inline]
    fn jacobian(&self, t: TimeOf<S>, u: &S, out: &mut DMatrix<S::Scalar>) -> Supplied {
        self.1.jacobian(t, u, out).or_else(|| self.0.jacobian(t, u, out))
    }
    #[inline]
    fn jacobian_diagonal(&self, t: TimeOf<S>, u: &S, out: &mut S) -> Supplied {
        self.1.jacobian_diagonal(t, u, out).or_else(|| self.0.jacobian_diagonal(t, u, out))
    }
}
