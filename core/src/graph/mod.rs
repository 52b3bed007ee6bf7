//! A field as a graph of operations, from one evaluation on a number that records them.
//!
//! A [`Recording`] is what that evaluation did. Simplified, it is a [`Path`]: the field on one side of each of its
//! branches, with the [`Guard`]s that say where that is. This module is public for the Python package and the
//! tests, and is no stable interface.

mod derivative;
mod gradients;
mod guard;
mod interpret;
#[cfg(feature = "jit")]
mod jit;
mod lockstep;
mod node;
mod path;
mod paths;
mod pieces;
mod piecewise;
mod program;
mod record;
mod schedule;
mod signs;
mod simplify;
mod survey;

pub use gradients::Gradients;
pub use guard::{Guard, Side};
pub(crate) use lockstep::{Frame, Instructions, Listing, Routine};

pub use node::Reads;
pub use path::{Path, Point, SparseJacobian, Traceable};
pub use paths::{Paths, Route};
pub use pieces::{Function, Linearisation, Pieces, remembered};
pub(crate) use piecewise::{Features, Piecewise};
pub use program::{Output, Program};
pub use record::{MOST_OPERATIONS, Recording, Symbol, Untraced};
pub use survey::{Probe, Survey};
