//! The trait that `tableau!` implements.

use num_complex::Complex;

use super::Tableau;
use super::unrolled::Unrolled;

/// A method of any [`Family`](crate::Family), as declared with [`tableau!`](crate::tableau). It is not for implementing by hand.
///
/// The constants were computed when the declaration was compiled. To demand one of a type parameter, use
/// the traits in [`property`](crate::property).
///
/// ```
/// use kutta::methods::Bs3;
/// use kutta::prelude::*;
///
/// const _: () = assert!(Bs3::ORDER == 3 && Bs3::FSAL && !Bs3::A_STABLE);
/// assert_eq!(Bs3::STABILITY_NUMERATOR, [1.0, 1.0, 1.0 / 2.0, 1.0 / 6.0]);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a Runge-Kutta method",
    note = "take one from `kutta::methods`, or declare one with `tableau!`"
)]
pub trait Method: Unrolled + Copy + Default + std::fmt::Debug + Send + Sync + 'static {
    /// The method as a value.
    const TABLEAU: &'static Tableau;
    /// The number of stages, without those that only dense output needs.
    const STAGES: usize = Self::TABLEAU.b.len();
    /// The order of the propagated solution.
    const ORDER: usize = Self::TABLEAU.order;
    /// The order of the embedded row, if there is one.
    const EMBEDDED_ORDER: Option<usize> = Self::TABLEAU.embedded_order;
    /// The order of the declared dense output, if there is one.
    const DENSE_ORDER: Option<usize> = Self::TABLEAU.dense_order;
    /// The largest q for which the simplifying assumptions B(q) and C(q) hold.
    const STAGE_ORDER: usize = Self::TABLEAU.stage_order;
    /// Whether the order conditions hold exactly.
    const EXACT: bool = Self::TABLEAU.order_residual == 0.0;
    /// The largest residual of the order conditions.
    const ORDER_RESIDUAL: f64 = Self::TABLEAU.order_residual;
    /// Whether A is strictly lower triangular.
    const EXPLICIT: bool = Self::TABLEAU.explicit;
    /// Whether the last slope of a step is the first of the next.
    const FSAL: bool = Self::TABLEAU.fsal;
    /// Whether the last row of A equals b.
    const STIFFLY_ACCURATE: bool = Self::TABLEAU.stiffly_accurate;
    /// Whether |R| <= 1 on the left half plane.
    const A_STABLE: bool = Self::TABLEAU.a_stable;
    /// Whether the method is A-stable and R vanishes at infinity.
    const L_STABLE: bool = Self::TABLEAU.l_stable;
    /// See [`Tableau::algebraically_stable`].
    const ALGEBRAICALLY_STABLE: bool = Self::TABLEAU.algebraically_stable;
    /// Whether the method preserves quadratic invariants and the symplectic form.
    const SYMPLECTIC: bool = Self::TABLEAU.symplectic;
    /// The largest r with |R(x)| <= 1 on [-r, 0].
    const REAL_STABILITY_INTERVAL: f64 = Self::TABLEAU.real_stability_interval;
    /// The largest r with |R(iy)| <= 1 on [0, r].
    const IMAGINARY_STABILITY_INTERVAL: f64 = Self::TABLEAU.imaginary_stability_interval;
    /// The radius of absolute monotonicity.
    const SSP_COEFFICIENT: f64 = Self::TABLEAU.ssp_coefficient;
    /// See [`Tableau::principal_error_norm`].
    const PRINCIPAL_ERROR_NORM: f64 = Self::TABLEAU.principal_error_norm;
    /// P of R = P / Q, in lowest terms and ascending powers.
    const STABILITY_NUMERATOR: &'static [f64] = Self::TABLEAU.stability_numerator;
    /// Q of R = P / Q, likewise.
    const STABILITY_DENOMINATOR: &'static [f64] = Self::TABLEAU.stability_denominator;
    /// m in `w / z - 1 = C z^m + ...`, where w is the principal root of `R(w) = exp(z)`.
    const LEARNABILITY_ORDER: usize = Self::TABLEAU.learnability_order;
    /// C in that expansion.
    const LEARNABILITY_CONSTANT: f64 = Self::TABLEAU.learnability_constant;

    /// The stability function R(z), with `z = h lambda`.
    #[must_use]
    fn stability(z: Complex<f64>) -> Complex<f64> {
        Self::TABLEAU.stability(z)
    }

    /// `R(w) - exp(z)`, with `w = h alpha` and `z = h lambda`. See [`Tableau::learnability_residual`].
    #[must_use]
    fn learnability_residual(w: Complex<f64>, z: Complex<f64>) -> Complex<f64> {
        Self::TABLEAU.learnability_residual(w, z)
    }
}
