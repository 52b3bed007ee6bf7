//! SVG pictures (feature `plot`).
//!
//! One call draws the result of a solve ([`solution`], [`phase_portrait`], [`posterior`], [`samples`],
//! [`errors`], [`ensemble`]) or a method ([`stability_region`], [`order_star`], [`learnability()`]), and
//! [`Figure::save`] writes it to a file.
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
mod components;
mod figure;
mod grid;
mod marks;
mod methods;
mod panel;
mod series;
mod solutions;
mod text;
mod timeline;

pub use colour::Colour;
pub use components::Components;
pub use figure::Figure;
pub use grid::Grid;
pub use methods::{learnability, learnability_map, order_star, stability_region};
pub use series::Series;
pub use solutions::{ensemble, errors, phase_portrait, posterior, samples, solution};
