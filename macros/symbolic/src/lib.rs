//! Grammar and analysis of Butcher tableaus. It is a part of `kutta`, with no stable interface of its own.
//!
//! Tokens become a declaration (`syntax`), then numbers (`coefficients`), then properties (`analysis`),
//! which are compared with what the author claims (`claims`). The result is a [`Method`], plain data that
//! is rounded once. `families` puts every kind of method in the terms of the one analysis.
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
mod claims;
mod coefficients;
mod diagnostic;
mod evaluation;
mod families;
mod layout;
pub mod limits;
mod method;
mod printing;
mod rounding;
mod syntax;
mod table;
mod typos;

use proc_macro2::TokenStream;

use analysis::order::Orders;
pub use analysis::survey::{Condition, Region, Survey};
use coefficients::Coefficients;
pub use diagnostic::{Diagnostic, Place};
pub use method::{ErrorEstimate, Family, Half, Method, Property, Steps, Tableau, Transform};
use syntax::Declaration;
pub use syntax::{Header, header};

/// Reads, analyses and checks the body of a `tableau!`.
///
/// # Errors
///
/// The first mistake in the declaration.
pub fn from_tokens(tokens: TokenStream) -> Result<Method, Diagnostic> {
    let checked = |tokens| {
        let (declaration, coefficients) = read(tokens)?;
        checks::sums(&declaration, &coefficients)?;
        let orders = Orders::of(&coefficients.coloured(), &coefficients);
        let other = coefficients.otherwise_coloured().map(|method| Orders::of(&method, &coefficients));
        claims::orders(&declaration, &coefficients, &orders, other.as_ref())?;
        let method = analysis::describe(&declaration, &coefficients, &orders, other.as_ref())?;
        claims::requirements(&declaration, &method.tableau)?;
        Ok(method)
    };
    checked(tokens.clone()).map_err(|failure| syntax::explain_slashes(tokens, failure))
}

/// Does the same for the text of a file, which may have the `tableau! { }` around it.
///
/// # Errors
///
/// The first mistake in the file. It prints with its line and column.
pub fn from_text(text: &str) -> Result<Method, Diagnostic> {
    from_tokens(syntax::file::tokens(text)?)
}

/// Further properties of the method with this [`Tableau::source`], and each order condition if wanted.
///
/// # Errors
///
/// If the text is not such a source.
pub fn survey(source: &str, with_conditions: bool) -> Result<Survey, Diagnostic> {
    let (_, coefficients) = read(syntax::file::tokens(source)?)?;
    let orders = Orders::of(&coefficients.coloured(), &coefficients);
    Ok(analysis::survey::survey(&coefficients, &orders, with_conditions))
}

fn read(tokens: TokenStream) -> Result<(Declaration, Coefficients), Diagnostic> {
    let declaration = syntax::parse(tokens)?;
    let mut coefficients = Coefficients::of(&declaration, evaluation::Reading::AsWritten)?;
    checks::shapes(&declaration, &coefficients)?;
    rounding::settle(&declaration, &mut coefficients)?;
    Ok((declaration, coefficients))
}
