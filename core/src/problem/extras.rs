//! What a problem can say about its field, beyond its values.

use super::error::Misuse;
use super::field::Supplied;
use super::instances::Instances;
use super::quantity::{self, Quantity};
use super::terms::check_places;
use super::{FieldError, Outcome, RightSide, Slope, State, Terms, TimeOf, dimension};
use crate::number::simd::Cpu;
use crate::number::{Real, Scalar};
use nalgebra::DMatrix;

/// A field with one more fact about it.
#[derive(Clone, Copy, Debug)]
pub struct With<F, X>(pub(super) F, pub(super) X);

pub trait Extra<S: State> {
    const INVARIANTS: usize = 0;
    const IS_JACOBIAN: bool = false;

    fn invariant(&self, _at: (f64, &[S::Scalar]), _u: &S) -> S::Scalar {
        Scalar::constant(0.0)
    }
    fn invariant_gradient(&self, _at: (f64, &[S::Scalar]), _u: &S, _out: &mut S) -> bool {
        false
    }
    fn jacobian(&self, _t: TimeOf<S>, _u: &S, _out: &mut DMatrix<S::Scalar>) -> Supplied {
        None
    }
    fn sparse_jacobian(&self, _t: TimeOf<S>, _u: &S, _out: &mut Terms<S::Scalar>) -> Supplied {
        None
    }
    fn jacobian_diagonal(&self, _t: TimeOf<S>, _u: &S, _out: &mut S) -> Supplied {
        None
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Jacobian<J>(pub(super) J);

impl<S: State, J: Fn(TimeOf<S>, &S, &mut DMatrix<S::Scalar>) -> R, R: Outcome> Extra<S> for Jacobian<J> {
    const IS_JACOBIAN: bool = true;

    #[inline]
    fn jacobian(&self, t: TimeOf<S>, u: &S, out: &mut DMatrix<S::Scalar>) -> Supplied {
        out.as_mut_slice().fill(Scalar::constant(0.0));
        Some(self.0(t, u, out).into_result())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SparseJacobian<J>(pub(super) J);

impl<S: State, J: Fn(TimeOf<S>, &S, &mut Terms<S::Scalar>) -> R, R: Outcome> Extra<S> for SparseJacobian<J> {
    const IS_JACOBIAN: bool = true;

    fn jacobian(&self, t: TimeOf<S>, u: &S, out: &mut DMatrix<S::Scalar>) -> Supplied {
        let mut terms = Terms::default();
        out.as_mut_slice().fill(Scalar::constant(0.0));
        Some(self.sparse_jacobian(t, u, &mut terms)?.map(|()| {
            terms.iter().for_each(|(row, column, term)| out[(row, column)] = out[(row, column)] + term);
        }))
    }

    fn sparse_jacobian(&self, t: TimeOf<S>, u: &S, out: &mut Terms<S::Scalar>) -> Supplied {
        Some(self.0(t, u, out).into_result().and_then(|()| {
            check_places("the sparse Jacobian", &out.places, dimension(u))
                .map_err(|message| Misuse(message).into())
        }))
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

    fn invariant(&self, _at: (f64, &[S::Scalar]), u: &S) -> S::Scalar {
        self.0(u)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ConservedQuantity<Q>(pub(super) Q);

impl<S: State, Q: Quantity> Extra<S> for ConservedQuantity<Q> {
    const INVARIANTS: usize = 1;

    fn invariant(&self, (t, p): (f64, &[S::Scalar]), u: &S) -> S::Scalar {
        quantity::value(&self.0, Scalar::constant(t), u.components(), p)
    }
    fn invariant_gradient(&self, (t, p): (f64, &[S::Scalar]), u: &S, out: &mut S) -> bool {
        quantity::gradient(&self.0, Scalar::constant(t), u.components(), p, out.components_mut());
        out.components().iter().all(|slope| slope.finite())
    }
}

impl<S, T, F: Slope<S, T>, X> Slope<S, T> for With<F, X> {
    #[inline(always)]
    fn eval(&self, t: T, u: &S, du: &mut S) -> Result<(), FieldError> {
        self.0.eval(t, u, du)
    }
}

impl<S: State, F: RightSide<S>, X: Extra<S>> RightSide<S> for With<F, X> {
    #[inline(always)]
    fn value(&self, cpu: Cpu, t: TimeOf<S>, u: &S, du: &mut S) -> Result<(), FieldError> {
        self.0.value(cpu, t, u, du)
    }
    fn lacks_parameters(&self) -> bool {
        self.0.lacks_parameters()
    }
    fn model(&self) -> Option<&dyn Instances<S>> {
        self.0.model()
    }
    fn has_jacobian(&self) -> bool {
        X::IS_JACOBIAN || self.0.has_jacobian()
    }
    fn parts(&self) -> Option<[&dyn RightSide<S>; 2]> {
        self.0.parts()
    }
    fn invariants(&self) -> usize {
        self.0.invariants() + X::INVARIANTS
    }
    fn invariant(&self, index: usize, t: f64, u: &S) -> S::Scalar {
        if index < self.0.invariants() {
            self.0.invariant(index, t, u)
        } else {
            self.1.invariant((t, self.parameters()), u)
        }
    }
    fn invariant_gradient(&self, index: usize, t: f64, u: &S, out: &mut S) -> bool {
        if index < self.0.invariants() {
            self.0.invariant_gradient(index, t, u, out)
        } else {
            self.1.invariant_gradient((t, self.parameters()), u, out)
        }
    }
    fn is_one_model() -> bool {
        F::is_one_model()
    }
    #[inline(always)]
    fn parameters(&self) -> &[S::Scalar] {
        self.0.parameters()
    }
    #[inline]
    fn jacobian(&self, t: TimeOf<S>, u: &S, out: &mut DMatrix<S::Scalar>) -> Supplied {
        self.1.jacobian(t, u, out).or_else(|| self.0.jacobian(t, u, out))
    }
    fn sparse_jacobian(&self, t: TimeOf<S>, u: &S, out: &mut Terms<S::Scalar>) -> Supplied {
        if X::IS_JACOBIAN { self.1.sparse_jacobian(t, u, out) } else { self.0.sparse_jacobian(t, u, out) }
    }
    #[inline]
    fn jacobian_diagonal(&self, t: TimeOf<S>, u: &S, out: &mut S) -> Supplied {
        self.1.jacobian_diagonal(t, u, out).or_else(|| self.0.jacobian_diagonal(t, u, out))
    }
}
