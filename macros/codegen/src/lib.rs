//! Turns an analysed Butcher tableau into Rust. It is a part of `kutta`, with no stable interface of its own.
//!
//! The macro calls [`expand`]. A program that reads tableaus at run time calls [`from_text`], and then
//! [`static_tableau!`] for the value or `source` (feature `pretty`) for the code.

mod docs;
mod failure;
mod literal;
mod unrolled;
#[doc(hidden)]
pub mod value;

pub use kutta_symbolic::{Condition, Diagnostic, Family, Method, Region, Survey, from_text, survey};
use kutta_symbolic::{Header, Property};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use literal::Literal;

/// Expands the body of a `tableau!`. `kutta` is the path of that crate.
#[must_use]
pub fn expand(kutta: &TokenStream, declaration: TokenStream) -> TokenStream {
    match kutta_symbolic::from_tokens(declaration.clone()) {
        Ok(method) => items(kutta, &method),
        Err(error) => failure::report(kutta, &error, kutta_symbolic::header(declaration).as_ref()),
    }
}

/// The expansion of a method as formatted source text.
///
/// # Errors
///
/// If Rust does not accept the method's name, visibility or attributes.
#[cfg(feature = "pretty")]
pub fn source(method: &Method) -> Result<String, Diagnostic> {
    Ok(prettyplease::unparse(&syn::parse2(items(&quote!(kutta), method))?))
}

fn items(kutta: &TokenStream, method: &Method) -> TokenStream {
    let Method { header, tableau, .. } = method;
    let definition = definition(header, &docs::lines(tableau));
    let value = value::expression(kutta, method);
    let stability = (tableau.explicit && tableau.family.is_butcher())
        .then(|| stability_polynomial(kutta, &tableau.stability_numerator));
    let declared = implementation(
        header,
        &quote!(#kutta::Method),
        &quote! {
            const TABLEAU: &'static #kutta::Tableau = &#value;
            #stability
        },
    );
    let unrolled =
        implementation(header, &quote!(#kutta::__private::Unrolled), &unrolled::body(kutta, method));
    let markers = markers(kutta, header, |property| (property.holds)(tableau), tableau.order);
    // A coefficient may happen to be one of the standard library's constants.
    let allow = quote!(#[allow(clippy::approx_constant)]);
    quote!(#definition #allow #declared #allow #unrolled #markers)
}

fn definition(header: &Header, docs: &[String]) -> TokenStream {
    let Header { attributes, visibility, name } = header;
    quote! {
        #(#attributes)*
        #(#[doc = #docs])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #visibility struct #name;
    }
}

/// An `impl` that exists under the same conditions as the type.
fn implementation(header: &Header, of: &TokenStream, body: &TokenStream) -> TokenStream {
    let conditions = header.named("cfg");
    let name = &header.name;
    quote!(#(#conditions)* impl #of for #name { #body })
}

/// The traits by which generic code demands a property.
fn markers(
    kutta: &TokenStream,
    header: &Header,
    has: impl Fn(&Property) -> bool,
    order: usize,
) -> TokenStream {
    let properties = Property::ALL.iter().filter(|property| has(property)).map(|property| {
        let marker = format_ident!("{}", property.marker);
        quote!(#marker)
    });
    let orders = (1..=order).map(|order| order.literal()).map(|order| quote!(OrderAtLeast<#order>));
    // Without the attribute, the error for an unmet bound quotes the declarations that meet it.
    let implement = |marker| {
        let implementation = implementation(header, &quote!(#kutta::property::#marker), &quote!());
        quote!(#[diagnostic::do_not_recommend] #implementation)
    };
    properties.chain(orders).map(implement).collect()
}

/// R by Horner's rule. A quotient needs care at large z, and is left to the trait.
fn stability_polynomial(kutta: &TokenStream, coefficients: &[f64]) -> TokenStream {
    let mut descending = coefficients.iter().rev().map(Literal::literal);
    let leading = descending.next();
    quote! {
        fn stability(z: #kutta::Complex<f64>) -> #kutta::Complex<f64> {
            let mut r = #kutta::Complex::<f64>::new(#leading, 0.0);
            #(r = r * z + #descending;)*
            r
        }
    }
}
