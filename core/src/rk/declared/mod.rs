//! What `tableau!` declares. Everything public here is exported from the crate's root.

mod method;
mod tableau;
#[doc(hidden)]
pub mod unrolled;

pub use method::Method;
pub use tableau::{ErrorEstimate, Tableau, Transform};

pub(crate) mod prelude {
    pub use super::Method;
}
