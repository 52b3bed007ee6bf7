//! Why an analysis has no answer.

use std::fmt;

use super::C64;

/// Why an analysis has no answer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Error {
    /// An argument is out of range. The text says which, and what is allowed.
    Input(String),
    /// The root that starts at 0 meets another on the way to `z`, and may go on as either candidate.
    Ambiguous {
        /// `h lambda`.
        z: C64,
        /// The values of `w` that are reached by passing the meeting point on either side.
        candidates: [C64; 2],
    },
    /// The root that starts at 0 has gone to infinity at `z`.
    Absent {
        /// `h lambda`.
        z: C64,
    },
    /// An iteration did not converge. The text says which, and what to try.
    NoConvergence(String),
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(text) | Self::NoConvergence(text) => out.write_str(text),
            Self::Ambiguous { z, candidates: [first, second] } => write!(
                out,
                "the principal root at z = {z} is ambiguous: it meets another root on the way from 0, and may go \
                 on to w = {first:.6} or w = {second:.6}; use a smaller h or more substeps"
            ),
            Self::Absent { z } => write!(
                out,
                "there is no principal root at z = {z}: it has gone to infinity; use a smaller h or more substeps"
            ),
        }
    }
}

impl std::error::Error for Error {}

/// Returns [`Error::Input`] with the formatted text unless the condition holds.
macro_rules! require {
    ($condition:expr, $($text:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::learnability::Error::Input(format!($($text)+)));
        }
    };
}
pub(super) use require;

pub(super) fn check_interval(h: f64) -> Result<(), Error> {
    require!(h > 0.0 && h.is_finite(), "the sampling interval h must be positive and finite, but it is {h}");
    Ok(())
}
