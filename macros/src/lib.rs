//! The procedural macro behind `kutta::tableau!`.

use proc_macro::TokenStream;

/// Takes the path of the crate `kutta` as one token, and then a declaration. Call `kutta::tableau!`, which
/// supplies the first.
#[proc_macro]
pub fn declare(input: TokenStream) -> TokenStream {
    let mut tokens = input.into_iter();
    let kutta: TokenStream = tokens.next().into_iter().collect();
    kutta_codegen::expand(&kutta.into(), tokens.collect::<TokenStream>().into()).into()
}
