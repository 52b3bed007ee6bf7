//! What `tableau!` declares.

mod family;
mod method;
pub mod property;
mod tableau;
pub mod unrolled;

pub use family::Family;
pub use method::Method;
pub use tableau::{ErrorEstimate, Steps, Tableau, Transform};

/// Declares a Runge-Kutta method by its Butcher tableau, or a method of another [`Family`].
///
/// The result is a unit struct that implements [`Method`], and that every solver accepts. The compiler
/// computes its order and its other properties, checks what you claim, and unrolls its step. The struct
/// already derives `Clone`, `Copy`, `Debug`, `Default`, `PartialEq` and `Eq`.
///
/// ```
/// use kutta::prelude::*;
///
/// tableau! {
///     /// The two-stage Gauss method.
///     #[order(4)]
///     #[require(a_stable, symplectic)]
///     pub struct Gauss4 {
///         let r = sqrt(3) / 6;
///         1/2 - r | 1/4,     1/4 - r;
///         1/2 + r | 1/4 + r, 1/4;
///         --------------------------
///                 | 1/2,     1/2;
///     }
/// }
///
/// const _: () = assert!(Gauss4::STAGE_ORDER == 2 && !Gauss4::L_STABLE);
/// assert_eq!(Gauss4::TABLEAU.stability_formula, "(1 + z/2 + z^2/12) / (1 - z/2 + z^2/12)");
/// ```
///
/// # Grammar
///
/// - Entries are integers and decimals of any length, `+ - * /`, integer powers `x^2`, parentheses, `sqrt`,
///   `cbrt`, `cos`, `pi` and `let` names.
/// - A row of A may leave out its node and its trailing zeros.
/// - Under the dashes stand b and up to two embedded rows.
/// - An optional `dense { }` holds any extra stages, and then for each stage a row with the coefficients of
///   theta, theta^2, ...
///
/// | family | inside the braces |
/// |---|---|
/// | IMEX | `explicit { tableau } implicit { tableau }` |
/// | Rosenbrock | the tableau of alpha, and `gamma { g; g21, g; .. }` |
/// | Rosenbrock, as in RODAS | the tableau of a and m, and `transformed(g) { ; C21; C31, C32; .. }` |
/// | Nystrom | `position { tableau } velocity { --- weights }`, with rows if the force reads the velocity |
/// | splitting | `kick { 1/2, 1/2; } drift { 1, 0; }` |
/// | low-storage | `williamson { A1, B1; A2, B2; .. }` |
///
/// | attribute | meaning |
/// |---|---|
/// | `#[order(5, embedded = 4, second_embedded = 3, dense = 4)]` | claims orders; each is optional |
/// | `#[order(3, inexact_jacobian = 2)]`, `#[order(4, any_kinetic_energy = 3)]` | claims a family's other order |
/// | `#[order(5, tolerance = 1e-14)]` | tightens the largest residual that counts as rounding |
/// | `#[require(a_stable, ..)]` | claims the traits of [`property`](crate::property), in snake case |
/// | `#[nodes(as_given)]` | allows nodes that differ from their row sums |
/// | `#[estimate(hairer_wanner)]` | derives the error estimate of a Radau method |
#[macro_export]
macro_rules! tableau {
    ($($declaration:tt)*) => {
        $crate::__private::declare! { $crate $($declaration)* }
    };
}
