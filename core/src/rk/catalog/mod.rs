//! The catalog of methods. Each is declared with [`tableau!`](crate::tableau), as yours would be.
//!
//! | problem | method |
//! |---|---|
//! | not stiff | [`Tsit5`]; [`Bs3`] at loose tolerances; [`Vern7`], [`Dop853`] or [`Vern9`] at tight ones |
//! | not stiff, fixed grid | [`Rk4`] |
//! | stiff or differential-algebraic | [`Radau5`]; [`Radau9`] at tight tolerances; [`KenCarp4`] if large |
//! | Hamiltonian, long runs | [`Gauss4`] or [`Gauss6`] on a fixed grid |
//! | conservation laws | [`Ssprk33`] or [`Ssprk104`] |
//!
//! Citations name the original publications. The coefficients come from public listings and standard closed
//! forms, and are verified against the order conditions whenever this crate is compiled.

mod classical;
mod diagonally_implicit;
mod dop853;
mod fifth_order;
mod gauss;
mod lobatto;
mod low_order;
mod radau;
mod ssp;
mod tsitouras;
mod verner;

pub use classical::{Gill, Rk4, ThreeEighths};
pub use diagonally_implicit::{KenCarp4, Kvaerno3, Sdirk4, TrBdf2};
pub use dop853::Dop853;
pub use fifth_order::{CashKarp, Dopri5, Fehlberg45};
pub use gauss::{Gauss4, Gauss6, ImplicitMidpoint};
pub use lobatto::{LobattoIIIC4, Trapezoidal};
pub use low_order::{Bs3, Euler, Heun, Kutta3, Midpoint, Ralston2};
pub use radau::{BackwardEuler, Radau3, Radau5, Radau9, Radau13};
pub use ssp::{Ssprk33, Ssprk104};
pub use tsitouras::Tsit5;
pub use verner::{Vern6, Vern7, Vern9};

use crate::{Method, Tableau};

/// Every method of the catalog as a value, the explicit ones first.
pub const ALL: &[&Tableau] = &[
    Euler::TABLEAU,
    Midpoint::TABLEAU,
    Heun::TABLEAU,
    Ralston2::TABLEAU,
    Kutta3::TABLEAU,
    Rk4::TABLEAU,
    ThreeEighths::TABLEAU,
    Gill::TABLEAU,
    Ssprk33::TABLEAU,
    Ssprk104::TABLEAU,
    Bs3::TABLEAU,
    Fehlberg45::TABLEAU,
    CashKarp::TABLEAU,
    Dopri5::TABLEAU,
    Tsit5::TABLEAU,
    Vern6::TABLEAU,
    Vern7::TABLEAU,
    Vern9::TABLEAU,
    Dop853::TABLEAU,
    BackwardEuler::TABLEAU,
    ImplicitMidpoint::TABLEAU,
    Trapezoidal::TABLEAU,
    Gauss4::TABLEAU,
    Gauss6::TABLEAU,
    Radau3::TABLEAU,
    Radau5::TABLEAU,
    Radau9::TABLEAU,
    Radau13::TABLEAU,
    LobattoIIIC4::TABLEAU,
    Sdirk4::TABLEAU,
    TrBdf2::TABLEAU,
    Kvaerno3::TABLEAU,
    KenCarp4::TABLEAU,
];
