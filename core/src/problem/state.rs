//! The types that a solution can have.

use super::PerState;
use crate::number::{Dual, Real, Scalar, Taped};
use nalgebra::{ArrayStorage, Const, Dim, Matrix, RawStorageMut, VecStorage};
use num_complex::Complex;

/// The unknown of an ODE, seen as a slice of real numbers.
///
/// Scalars, arrays, `Vec` and nalgebra's vectors and matrices are states, of `f64`, `f32`, [`Dual`] or
/// complex entries. A complex entry counts as two components. Any type that can lend a slice can be one:
///
/// ```
/// #[derive(Clone)]
/// struct Temperatures(Vec<f64>);
///
/// impl kutta::State for Temperatures {
///     type Scalar = f64;
///     fn components(&self) -> &[f64] { &self.0 }
///     fn components_mut(&mut self) -> &mut [f64] { &mut self.0 }
/// }
/// ```
#[diagnostic::on_unimplemented(note = "states are floats, or arrays, `Vec`s or nalgebra matrices of them")]
pub trait State: Clone {
    /// The type of a component.
    type Scalar: Real;
    /// The number of components, if the type fixes it. Solvers unroll their loops over it.
    const LEN: Option<usize> = None;
    /// Components to an entry.
    #[doc(hidden)]
    const PARTS: usize = 1;

    /// The components.
    fn components(&self) -> &[Self::Scalar];
    /// The components, to write.
    fn components_mut(&mut self) -> &mut [Self::Scalar];

    #[doc(hidden)]
    #[inline]
    fn instance<P: PerState>() -> P::Function<Self> {
        P::generic()
    }
}

/// What serde can write and read.
#[cfg(feature = "serde")]
pub trait Stored: serde::Serialize + serde::de::DeserializeOwned {}

#[cfg(feature = "serde")]
impl<T: serde::Serialize + serde::de::DeserializeOwned> Stored for T {}

/// The type of `t` for a state.
pub type TimeOf<S> = <<S as State>::Scalar as Real>::Time;

/// The type in which filters compute on a state.
pub type Wide<S> = <<S as State>::Scalar as Real>::Wide;

/// The number of components, as a constant where the type fixes it.
#[inline(always)]
pub(crate) fn dimension<S: State>(state: &S) -> usize {
    S::LEN.unwrap_or(state.components().len())
}

/// Whether a state fits in a few registers, so that latency bounds a step on it.
pub(crate) const fn is_small<S: State>() -> bool {
    matches!(S::LEN, Some(..=4))
}

/// Whether a field on this state is so cheap that it pays to inline it into a solver. Larger ones are called.
pub(crate) const fn is_inlined<S: State>() -> bool {
    matches!(S::LEN, Some(..=8))
}

/// Whether a state of this type may be so long that the passes over it bound a step.
pub(crate) const fn may_stream<S: State>() -> bool {
    S::LEN.is_none() && !S::Scalar::HAS_DERIVATIVES
}

/// See [`Real::apart`].
#[inline(always)]
pub(crate) fn keep_apart<S: State>(state: &mut S) {
    if const { is_small::<S>() } {
        state.components_mut().iter_mut().for_each(|x| *x = x.apart());
    }
}

#[inline]
pub(crate) fn zeros_like<S: State>(state: &S) -> S {
    let mut zeros = state.clone();
    zeros.components_mut().fill(crate::number::Scalar::constant(0.0));
    zeros
}

#[inline(always)]
pub(crate) fn copy<S: State>(to: &mut S, from: &S) {
    to.components_mut().copy_from_slice(from.components());
}

/// Gives `to` the value of `from`, and leaves either value in `from`: whichever is cheaper.
#[inline(always)]
pub(crate) fn take<S: State>(to: &mut S, from: &mut S) {
    if const { is_small::<S>() } {
        // One wide load could not be served from the narrow stores that are still on their way.
        to.components_mut().iter_mut().zip(from.components()).for_each(|(to, from)| *to = from.apart());
    } else if S::LEN.is_some() {
        copy(to, from);
    } else {
        std::mem::swap(to, from);
    }
}

/// An entry of a container that is a state.
pub trait Entry: State + Copy + std::fmt::Debug + PartialEq + 'static {
    fn flatten(entries: &[Self]) -> &[Self::Scalar];
    fn flatten_mut(entries: &mut [Self]) -> &mut [Self::Scalar];

    /// [`State::instance`] for a `Vec` of these.
    #[inline]
    fn instance_for_vec<P: PerState>() -> P::Function<Vec<Self>> {
        P::generic()
    }
}

macro_rules! entries {
    ($([$($generics:tt)*] $entry:ty, $scalar:ty, $parts:literal, $view:path, $view_mut:path $(, $extra:item)?;)*) => {$(
        impl<$($generics)*> Entry for $entry {
            #[inline(always)]
            fn flatten(entries: &[Self]) -> &[$scalar] {
                $view(entries)
            }
            #[inline(always)]
            fn flatten_mut(entries: &mut [Self]) -> &mut [$scalar] {
                $view_mut(entries)
            }
            $(#[inline] $extra)?
        }
        impl<$($generics)*> State for $entry {
            type Scalar = $scalar;
            const LEN: Option<usize> = Some($parts);
            const PARTS: usize = $parts;
            #[inline(always)]
            fn components(&self) -> &[$scalar] {
                Self::flatten(std::slice::from_ref(self))
            }
            #[inline(always)]
            fn components_mut(&mut self) -> &mut [$scalar] {
                Self::flatten_mut(std::slice::from_mut(self))
            }
        }
    )*};
}

entries! {
    [] f64, f64, 1, std::convert::identity, std::convert::identity,
        fn instance_for_vec<P: PerState>() -> P::Function<Vec<f64>> { P::for_floats() };
    [] f32, f32, 1, std::convert::identity, std::convert::identity;
    [const N: usize] Dual<N>, Dual<N>, 1, std::convert::identity, std::convert::identity;
    [] Taped, Taped, 1, std::convert::identity, std::convert::identity;
    [] Complex<f64>, f64, 2, bytemuck::cast_slice, bytemuck::cast_slice_mut;
    [] Complex<f32>, f32, 2, bytemuck::cast_slice, bytemuck::cast_slice_mut;
}

macro_rules! containers {
    ($([$($generics:tt)*] $container:ty, $len:expr $(, where $bounded:ty: $bound:path)? $(=> $extra:item)?;)*) => {$(
        impl<E: Entry, $($generics)*> State for $container $(where $bounded: $bound)? {
            type Scalar = E::Scalar;
            const LEN: Option<usize> = $len;
            const PARTS: usize = E::PARTS;
            #[inline(always)]
            fn components(&self) -> &[E::Scalar] {
                E::flatten(self.as_slice())
            }
            #[inline(always)]
            fn components_mut(&mut self) -> &mut [E::Scalar] {
                E::flatten_mut(self.as_mut_slice())
            }
            $(#[inline] $extra)?
        }
    )*};
}

containers! {
    [const N: usize] [E; N], Some(N * E::PARTS);
    [] Vec<E>, None => fn instance<P: PerState>() -> P::Function<Self> { E::instance_for_vec::<P>() };
    [const R: usize, const C: usize] Matrix<E, Const<R>, Const<C>, ArrayStorage<E, R, C>>, Some(R * C * E::PARTS);
    [R: Dim, C: Dim] Matrix<E, R, C, VecStorage<E, R, C>>, None, where VecStorage<E, R, C>: RawStorageMut<E, R, C>;
}

/// A state of the shape of `like`.
#[inline]
pub fn from_values<S: State>(like: &S, values: &[f64]) -> S {
    let mut state = like.clone();
    state.components_mut().iter_mut().zip(values).for_each(|(x, &value)| *x = Scalar::constant(value));
    state
}
