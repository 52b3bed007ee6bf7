//! What follows from a method's coefficients for how it is run, alone or in lanes.

use super::declared::Method;
use crate::number::Scalar;
use crate::stepping::Tuning;

/// An error estimate means little on a step that is wrong by more, and a wild result would excuse itself.
pub const LOOSEST_RTOL: f64 = 0.05;

/// The power of h in a method's own error estimate.
pub const fn estimate_order<M: Method>() -> usize {
    match &M::TABLEAU.estimate {
        None => M::ORDER + 1,
        Some(estimate) => match estimate.second_order {
            Some(second) => (2 * estimate.order + 1).saturating_sub(second),
            None if estimate.order < M::ORDER => estimate.order + 1,
            None => M::ORDER + 1,
        },
    }
}

pub const fn has_second_estimate<M: Method>() -> bool {
    matches!(&M::TABLEAU.estimate, Some(estimate) if estimate.second_order.is_some())
}

/// Whether a method can reach rounding in a sensible number of steps.
pub const fn is_precise<M: Method>() -> bool {
    M::ORDER >= 5 && M::TABLEAU.estimate.is_some()
}

/// Whether a method's declared interpolant, or its collocation polynomial, is the best there is to be had.
pub const fn has_own_interpolant<M: Method>() -> bool {
    M::TABLEAU.steps.dense.len() > 0
        && if M::EXPLICIT {
            M::TABLEAU.steps.interpolant_order + 1 >= M::ORDER
        } else {
            M::TABLEAU.steps.interpolant_order >= 3
        }
}

/// Whether that interpolant needs no check. The long steps of a high order can outrun theirs.
pub const fn has_sure_interpolant<M: Method>() -> bool {
    M::EXPLICIT && has_own_interpolant::<M>() && M::ORDER <= 5
}

/// Joins the mean squares of a method's error estimates. With two, as in Dop853, the first over the second
/// shows how much smaller the true error is (Hairer, Norsett and Wanner, II.10).
#[inline(always)]
pub fn joined_error<L: Scalar>(first: L, second: L) -> L {
    first * (first / (first + second.scale_by(0.01) + L::constant(f64::MIN_POSITIVE)))
}

/// How a method's steps are controlled, given the power of h in its error estimate.
#[inline(always)]
pub fn tuning<M: Method>(order: usize) -> Tuning {
    let order = order as f64;
    let explicit = Tuning {
        order,
        margin: -0.45,
        integral: 0.7,
        proportional: 0.2,
        foresight: 0.8,
        growth: 3.3,
        hold: 0.0,
        patience: 0.15,
        opening: 1.0,
        sliver: 0.0,
        stability: M::REAL_STABILITY_INTERVAL,
    };
    if M::EXPLICIT {
        return explicit;
    }
    // Holding the step saves a factorisation.
    Tuning {
        margin: -0.3,
        integral: 1.0,
        proportional: 0.0,
        foresight: 1.0,
        growth: 3.0,
        hold: 0.26,
        patience: 0.0,
        ..explicit
    }
}
