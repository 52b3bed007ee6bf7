//! The expansion of a declaration that has a mistake.

use kutta_symbolic::{Diagnostic, Header, limits};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use crate::{definition, implementation, markers};

/// The error, inside a stand-in for the type so that its uses raise no further ones.
pub fn report(kutta: &TokenStream, error: &Diagnostic, header: Option<&Header>) -> TokenStream {
    // The compiler underlines from the first token of the call to the last.
    let text = error.text();
    let mut call = quote_spanned!(error.place.first=> ::core::compile_error!);
    call.extend(quote_spanned!(error.place.last=> { #text }));
    let Some(header) = header else { return call };

    let definition = definition(header, &[]);
    // Every constant derives from this one, and the compiler is silent about what derives from an error.
    let tableau = quote!(const TABLEAU: &'static #kutta::Tableau = #call;);
    let declared = implementation(header, &quote!(#kutta::Method), &tableau);
    let unrolled = implementation(header, &quote!(#kutta::__private::Unrolled), &quote!());
    let markers = markers(kutta, header, |_| true, limits::ORDER);
    quote!(#definition #declared #unrolled #markers)
}
