//! Bounds by which generic code demands a property of a method.
//!
//! [`tableau!`](crate::tableau) implements each trait for the methods that it finds to have the property.
//!
//! ```
//! use kutta::methods::Gauss4;
//! use kutta::property::{OrderAtLeast, Symplectic};
//!
//! fn orbit<M: Symplectic + OrderAtLeast<4>>(_method: M) {}
//!
//! orbit(Gauss4); // With Rk4: "`Rk4` is not symplectic".
//! ```

use super::Method;

/// A is strictly lower triangular, so a step solves no equations.
#[diagnostic::on_unimplemented(message = "`{Self}` is not explicit", note = "Tsit5, Rk4 and Vern7 are")]
pub trait Explicit: Method {}

/// The method declares an error estimate.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no embedded error estimate",
    note = "Tsit5, Vern7 and Radau5 have one; a second row of weights declares one"
)]
pub trait Embedded: Method {}

/// The last slope of a step is the first of the next.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not reuse its last stage (FSAL)",
    note = "Bs3, Tsit5 and KenCarp4 do"
)]
pub trait Fsal: Method {}

/// The last row of A equals b.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not stiffly accurate",
    note = "Radau5, Sdirk4 and KenCarp4 are"
)]
pub trait StifflyAccurate: Method {}

/// |R| <= 1 on the left half plane.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not A-stable",
    note = "no explicit method is; Radau5, KenCarp4 and Gauss4 are"
)]
pub trait AStable: Method {}

/// The method is A-stable and R vanishes at infinity.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not L-stable",
    note = "Radau5, Sdirk4 and KenCarp4 are"
)]
pub trait LStable: Method {}

/// The method is algebraically stable, so it contracts wherever the problem does.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not algebraically stable",
    note = "Radau5, Gauss4 and LobattoIIIC4 are"
)]
pub trait AlgebraicallyStable: Method {}

/// The method preserves quadratic invariants and the symplectic form.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not symplectic",
    note = "ImplicitMidpoint, Gauss4 and Gauss6 are"
)]
pub trait Symplectic: Method {}

/// The SSP coefficient is positive.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not strong stability preserving",
    note = "Heun, Ssprk33 and Ssprk104 are"
)]
pub trait Ssp: Method {}

/// The order is P or higher.
#[diagnostic::on_unimplemented(message = "the order of `{Self}` is less than {P}")]
pub trait OrderAtLeast<const P: usize>: Method {}
