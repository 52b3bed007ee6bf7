//! The trait that `tableau!` implements.

use super::Tableau;
use super::unrolled::Unrolled;

/// A Runge-Kutta method, as declared with `tableau!`.
pub trait Method: Unrolled + Copy + Default + std::fmt::Debug + Send + Sync + 'static {
    /// The method as a value.
    const TABLEAU: &'static Tableau;
    /// The number of stages, without those that only dense output needs.
    const STAGES: usize;
    /// The order of the propagated solution.
    const ORDER: usize;
    /// The order of the embedded solution, if there is one.
    const EMBEDDED_ORDER: Option<usize>;
    /// The order of the declared dense output, if there is one.
    const DENSE_ORDER: Option<usize>;
    /// Whether A is strictly lower triangular.
    const EXPLICIT: bool;
    /// Whether the last slope of a step is the first of the next.
    const FSAL: bool;
    /// Whether the last row of A equals b.
    const STIFFLY_ACCURATE: bool;
    /// The largest r with |R(x)| <= 1 on [-r, 0].
    const REAL_STABILITY_INTERVAL: f64;
}
