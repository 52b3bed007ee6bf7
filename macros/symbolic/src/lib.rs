//! Grammar and analysis of Butcher tableaus. It is a part of `kutta`, with no stable interface of its own.
//!
//! Tokens become a declaration (`syntax`), then numbers (`coefficients`), then properties (`analysis`),
//! which are compared with what the author claims (`checks`). The result is a [`Method`], plain data that
//! is rounded once.
//!
//! ```
//! let method = kutta_symbolic::from_text("struct Heun { 0 | ; 1 | 1; --- | 1/2, 1/2; }").unwrap();
//! assert_eq!(method.tableau.order, 2);
//! assert_eq!(method.tableau.stability_formula, "1 + z + z^2/2");
//! ```
//!
//! # Speed
//!
//! A procedural macro runs unoptimised in a debug build, so what counts here is the number of calls. The
//! one hot loop, in `algebra::fixed`, is written with that in mind.

mod algebra;
mod analysis;
mod checks;
mod coefficients;
mod diagnostic;
pub mod limits;
mod method;
mod printing;
mod syntax;
mod typos;

use proc_macro2::TokenStream;

pub use diagnostic::{Diagnostic, Place};
pub use method::{ErrorEstimate, Method, Property, Steps, Tableau, Transform};
pub use syntax::{Header, header};

/// Reads, analyses and checks the body of a `tableau!`.
///
/// # Errors
///
/// The first mistake in the declaration.
pub fn from_tokens(tokens: TokenStream) -> Result<Method, Diagnostic> {
    let declaration = syntax::parse(tokens)?;
    let coefficients = coefficients::evaluate(&declaration)?;
    checks::before_analysis(&declaration, &coefficients)?;
    let orders = analysis::order::Orders::of(&coefficients);
    checks::orders(&declaration, &coefficients, &orders)?;
    let method = analysis::describe(&declaration, &coefficients, &orders)?;
    checks::requirements(&declaration, &method.tableau)?;
    Ok(method)
}

/// Does the same for the text of a file, which may have the `tableau! { }` around it.
///
/// # Errors
///
/// The first mistake in the file. It prints with its line and column.
pub fn from_text(text: &str) -> Result<Method, Diagnostic> {
    from_tokens(syntax::file::tokens(text)?)
}
