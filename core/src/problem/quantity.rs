//! A function of the state that is written once for every kind of number.

use super::instances::DIRECTIONS;
use super::{Model, Traced};
use crate::number::{Num, Scalar, Tangent};
use bytemuck::TransparentWrapper;

/// One number that depends on the time, the state and the field's parameters, and has exact derivatives.
///
/// [`quantity!`](crate::quantity) writes one. Implement it yourself for one that carries data. A [`Traced`] is the
/// quantity that it writes to `du[0]`.
pub trait Quantity {
    /// Its value.
    fn of<S: Scalar>(&self, t: Num<S>, u: &[Num<S>], p: &[Num<S>]) -> Num<S>;
}

impl Quantity for Traced {
    fn of<S: Scalar>(&self, t: Num<S>, u: &[Num<S>], p: &[Num<S>]) -> Num<S> {
        let mut du = u.to_vec();
        self.eval(t, u, p, &mut du);
        du[0]
    }
}

#[inline(always)]
pub fn value<X: Scalar>(quantity: &impl Quantity, t: X, u: &[X], p: &[X]) -> X {
    quantity.of(Num(t), Num::wrap_slice(u), Num::wrap_slice(p)).0
}

/// Writes its derivatives by the state.
pub fn gradient<X: Scalar>(quantity: &impl Quantity, t: X, u: &[X], p: &[X], out: &mut [X]) {
    let mut duals: Vec<_> = u.iter().chain(p).map(|&x| Tangent::<X, DIRECTIONS>::fixed(x)).collect();
    let (duals, p) = duals.split_at_mut(u.len());
    for (block, out) in out.chunks_mut(DIRECTIONS).enumerate() {
        let seed = |duals: &mut [Tangent<X, DIRECTIONS>], slope: f64| {
            (0..out.len()).for_each(|k| duals[block * DIRECTIONS + k].slopes[k] = X::constant(slope));
        };
        seed(duals, 1.0);
        let slopes = value(quantity, Tangent::fixed(t), duals, p).slopes;
        seed(duals, 0.0);
        out.copy_from_slice(&slopes[..out.len()]);
    }
}

/// A [`Quantity`], as `|t, u|` or `|t, u, p|`. It is written as the body of a [`field!`](crate::field) is.
///
/// ```
/// use kutta::{prelude::*, quantity};
///
/// let pendulum = field!(|_t, u, p, du| (du[0], du[1]) = (u[1], -p[0] * u[0].sin()));
/// let energy = quantity!(|_t, u, p| 0.5 * u[1] * u[1] - p[0] * u[0].cos());
/// let problem = Problem::new(pendulum.params([9.81]), [1.0, 0.0], (0.0, 5.0)).conserving_quantity(energy);
/// problem.solve(Ek1::<4>::new())?;
/// # Ok::<(), kutta::Error>(())
/// ```
#[macro_export]
macro_rules! quantity {
    (|$t:pat_param, $u:pat_param| $body:expr) => {
        $crate::quantity!(|$t, $u, _| $body)
    };
    (|$t:pat_param, $u:pat_param, $p:pat_param| $body:expr) => {{
        #[derive(Clone, Copy, Debug)]
        struct InlineQuantity;
        impl $crate::Quantity for InlineQuantity {
            #[inline]
            fn of<AnyScalar: $crate::Scalar>(
                &self,
                $t: $crate::Num<AnyScalar>,
                $u: &[$crate::Num<AnyScalar>],
                $p: &[$crate::Num<AnyScalar>],
            ) -> $crate::Num<AnyScalar> {
                $body
            }
        }
        InlineQuantity
    }};
}
