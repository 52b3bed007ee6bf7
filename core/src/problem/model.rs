//! Fields that are written once for every kind of number.

use super::field::evaluate;
use super::instances::{Instances, on_slices};
use super::{FieldError, RightSide, Slope, State, TimeOf, Traced};
use crate::number::simd::Cpu;
use crate::number::{Num, Scalar};

/// A field that can be evaluated on any [`Scalar`], which gives solvers exact Jacobians, Taylor
/// coefficients, gradients and SIMD lanes. [`field!`](crate::field) writes one; implement it yourself for
/// a model that carries data.
///
/// ```
/// use kutta::{methods::Tsit5, prelude::*};
///
/// struct Decay {
///     rates: Vec<f64>,
/// }
///
/// impl Model for Decay {
///     fn eval<S: Scalar>(&self, _t: Num<S>, u: &[Num<S>], _p: &[Num<S>], du: &mut [Num<S>]) {
///         for (i, rate) in self.rates.iter().enumerate() {
///             du[i] = -rate * u[i];
///         }
///     }
/// }
///
/// let decay = Decay { rates: vec![1.0, 2.0] };
/// Problem::new(decay.field(), vec![1.0, 1.0], (0.0, 1.0)).solve(Tsit5)?;
/// # Ok::<(), kutta::Error>(())
/// ```
pub trait Model: Sized {
    /// Whether `eval` is known to read `p`.
    #[doc(hidden)]
    const NEEDS_PARAMETERS: bool = false;

    /// Whether `traced` gives something.
    #[doc(hidden)]
    const IS_TRACED: bool = false;

    /// The model, if it keeps its own graph.
    #[doc(hidden)]
    #[inline(always)]
    fn traced(&self) -> Option<&Traced> {
        None
    }

    /// Writes `f(t, u; p)` to `du`.
    fn eval<S: Scalar>(&self, t: Num<S>, u: &[Num<S>], p: &[Num<S>], du: &mut [Num<S>]);

    /// The model as a field without parameters.
    fn field(self) -> ModelField<Self> {
        ModelField { model: self, params: NoParams }
    }

    /// The model as a field with parameters: an array, a `Vec` or a slice of the state's scalar type.
    fn params<P>(self, params: P) -> ModelField<Self, P> {
        ModelField { model: self, params }
    }
}

impl<M: Model> Model for &M {
    const NEEDS_PARAMETERS: bool = M::NEEDS_PARAMETERS;
    const IS_TRACED: bool = M::IS_TRACED;

    #[inline(always)]
    fn traced(&self) -> Option<&Traced> {
        (**self).traced()
    }

    #[inline(always)]
    fn eval<S: Scalar>(&self, t: Num<S>, u: &[Num<S>], p: &[Num<S>], du: &mut [Num<S>]) {
        (**self).eval(t, u, p, du);
    }
}

/// A [`Model`] with its parameters, which is a [`Field`](crate::Field).
#[derive(Clone, Copy, Debug)]
pub struct ModelField<M, P = NoParams> {
    pub(crate) model: M,
    params: P,
}

impl<M, P> ModelField<M, P> {
    /// Sets the parameters: an array, a `Vec` or a slice of the state's scalar type.
    pub fn params<Q>(self, params: Q) -> ModelField<M, Q> {
        ModelField { model: self.model, params }
    }
}

pub const NO_PARAMETERS: &str = "the field reads parameters, but has none; give them with `.params(..)`";

/// The parameters of a model that has none.
#[derive(Clone, Copy, Debug)]
pub struct NoParams;

impl<T> AsRef<[T]> for NoParams {
    fn as_ref(&self) -> &[T] {
        &[]
    }
}

impl<S: State, M: Model, P: AsRef<[S::Scalar]>> Slope<S, TimeOf<S>> for ModelField<M, P> {
    #[inline(always)]
    fn eval(&self, t: TimeOf<S>, u: &S, du: &mut S) -> Result<(), FieldError> {
        let (t, p) = (Scalar::constant(t.value()), self.params.as_ref());
        if M::NEEDS_PARAMETERS && p.is_empty() {
            return Err(NO_PARAMETERS.into());
        }
        if let Some(traced) = self.model.traced() {
            traced.check(u.components().len(), p.len())?;
        }
        on_slices(&self.model, t, u.components(), p, du.components_mut());
        Ok(())
    }
}

impl<S: State, M: Model, P: AsRef<[S::Scalar]>> RightSide<S> for ModelField<M, P> {
    #[inline(always)]
    fn value(&self, cpu: Cpu, t: TimeOf<S>, u: &S, du: &mut S) -> Result<(), FieldError> {
        // A program sets every component, and brings its own instructions.
        if const { M::IS_TRACED } { self.eval(t, u, du) } else { evaluate(self, cpu, t, u, du) }
    }

    #[inline(always)]
    fn parameters(&self) -> &[S::Scalar] {
        self.params.as_ref()
    }

    fn lacks_parameters(&self) -> bool {
        M::NEEDS_PARAMETERS && self.params.as_ref().is_empty()
    }

    fn model(&self) -> Option<&dyn Instances<S>> {
        Some(&self.model)
    }

    fn is_one_model() -> bool {
        size_of::<M>() == 0 || M::IS_TRACED
    }
}

/// A field written once for every kind of number, as `|t, u, du|` or `|t, u, p, du|`.
///
/// `t` is a [`Num`], and the others are slices of them. The body cannot capture variables: pass them as
/// parameters, or implement [`Model`].
///
/// ```
/// use kutta::{methods::Tsit5, prelude::*};
///
/// let pendulum = field!(|t, u, p, du| {
///     du[0] = u[1];
///     du[1] = -u[0].sin() - p[0] * u[1] + 0.5 * t.cos();
/// });
/// Problem::new(pendulum.params([0.25]), [1.0, 0.0], (0.0, 10.0)).solve(Tsit5)?;
/// # Ok::<(), kutta::Error>(())
/// ```
#[macro_export]
macro_rules! field {
    (|$t:pat_param, $u:pat_param, $du:pat_param| $body:expr) => {
        $crate::field!(@define false, $t, $u, _, $du, $body)
    };
    (|$t:pat_param, $u:pat_param, $p:pat_param, $du:pat_param| $body:expr) => {
        $crate::field!(@define ::core::stringify!($p).as_bytes()[0] != b'_', $t, $u, $p, $du, $body)
    };
    (@define $needs:expr, $t:pat_param, $u:pat_param, $p:pat_param, $du:pat_param, $body:expr) => {{
        #[derive(Clone, Copy, Debug)]
        struct InlineModel;
        impl $crate::Model for InlineModel {
            const NEEDS_PARAMETERS: bool = $needs;
            // The solver's choice of instructions reaches only code that is inlined into it.
            #[allow(clippy::inline_always)]
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn eval<AnyScalar: $crate::Scalar>(
                &self,
                $t: $crate::Num<AnyScalar>,
                $u: &[$crate::Num<AnyScalar>],
                $p: &[$crate::Num<AnyScalar>],
                $du: &mut [$crate::Num<AnyScalar>],
            ) {
                $body
            }
        }
        $crate::Model::field(InlineModel)
    }};
}
