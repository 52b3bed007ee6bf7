//! SVG pictures (feature `plot`).
//!
//! A [`Figure`] draws any number of [`Series`] on one pair of axes, and [`Figure::grid`] sets figures side by
//! side. Points that are not finite, or not positive on a logarithmic axis, leave gaps.
//!
//! ```
//! use kutta::plot::{Colour, Figure, Series};
//!
//! let times = || (0..=100).map(|i| f64::from(i) / 10.0);
//! let figure = Figure::new("A damped wave")
//!     .x_label("t")
//!     .y_label("u")
//!     .with(Series::band(times().map(|t| (t, -(-t / 4.0).exp(), (-t / 4.0).exp()))).label("envelope"))
//!     .with(Series::line(times().map(|t| (t, (-t / 4.0).exp() * (3.0 * t).cos()))).label("u(t)"))
//!     .with(Series::markers([(0.0, 1.0)]).colour(Colour::Black).label("start"));
//! assert!(figure.to_svg().starts_with("<svg"));
//! ```

mod axis;
mod colour;
mod figure;
mod grid;
mod marks;
mod methods;
mod panel;
mod series;
mod text;

pub use colour::Colour;
pub use figure::Figure;
pub use grid::Grid;
pub use methods::{learnability, learnability_map, order_star, stability_region};
pub use series::Series;
