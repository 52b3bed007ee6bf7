//! Plain data in its two constant forms: as source code, and as a value that lives for ever.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

pub trait Literal {
    /// The type of the literal.
    type Static: 'static;

    fn literal(&self) -> TokenStream;

    /// The value that the literal would have.
    fn leak(&self) -> Self::Static;
}

impl Literal for f64 {
    type Static = Self;

    fn literal(&self) -> TokenStream {
        let size = if self.is_finite() {
            // `Debug` prints the shortest digits that read back the same, and always as a float.
            format!("{:?}", self.abs()).parse::<proc_macro2::Literal>().expect("a float").into_token_stream()
        } else if self.is_nan() {
            quote!(f64::NAN)
        } else {
            quote!(f64::INFINITY)
        };
        if *self < 0.0 { quote!(-#size) } else { size }
    }

    fn leak(&self) -> Self {
        *self
    }
}

impl Literal for usize {
    type Static = Self;

    fn literal(&self) -> TokenStream {
        proc_macro2::Literal::usize_unsuffixed(*self).into_token_stream()
    }

    fn leak(&self) -> Self {
        *self
    }
}

impl Literal for bool {
    type Static = Self;

    fn literal(&self) -> TokenStream {
        self.to_token_stream()
    }

    fn leak(&self) -> Self {
        *self
    }
}

impl Literal for String {
    type Static = &'static str;

    fn literal(&self) -> TokenStream {
        self.to_token_stream()
    }

    fn leak(&self) -> &'static str {
        String::leak(self.clone())
    }
}

impl<X: Literal, Y: Literal> Literal for (X, Y) {
    type Static = (X::Static, Y::Static);

    fn literal(&self) -> TokenStream {
        let (x, y) = (self.0.literal(), self.1.literal());
        quote!((#x, #y))
    }

    fn leak(&self) -> Self::Static {
        (self.0.leak(), self.1.leak())
    }
}

impl<T: Literal> Literal for Option<T> {
    type Static = Option<T::Static>;

    fn literal(&self) -> TokenStream {
        optional(self.as_ref().map(T::literal))
    }

    fn leak(&self) -> Self::Static {
        self.as_ref().map(T::leak)
    }
}

impl<T: Literal> Literal for Vec<T> {
    type Static = &'static [T::Static];

    fn literal(&self) -> TokenStream {
        let items = self.iter().map(T::literal);
        quote!(&[#(#items),*])
    }

    fn leak(&self) -> Self::Static {
        Vec::leak(self.iter().map(T::leak).collect())
    }
}

pub fn optional(value: Option<TokenStream>) -> TokenStream {
    value.map_or_else(
        || quote!(::core::option::Option::None),
        |value| quote!(::core::option::Option::Some(#value)),
    )
}
