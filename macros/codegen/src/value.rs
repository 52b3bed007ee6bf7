//! A `kutta::Tableau`, as an expression or as a value. One list of fields drives both.

use kutta_symbolic::Method;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

pub use crate::literal::Literal;
use crate::literal::optional;

/// Calls a macro with the plain fields of `Tableau`, with each optional part and its fields, and with
/// those of `Steps`.
#[doc(hidden)]
#[macro_export]
macro_rules! with_fields {
    ($($callback:ident)::+!($($arguments:tt)*)) => {
        $($callback)::+! {
            $($arguments)*;
            name summary a b c order order_is_lower_bound autonomous_order inexact_jacobian_order
            any_kinetic_energy_order embedded_order dense_order stage_order explicit fsal stiffly_accurate
            a_stable l_stable algebraically_stable symplectic real_stability_interval
            imaginary_stability_interval ssp_coefficient principal_error_norm embedded_principal_error_norm
            rounded order_residual next_order_residual embedded_order_residual dense_order_residual
            row_sum_residual stability_numerator stability_denominator ideal_numerator ideal_denominator
            learnability_order learnability_constant defect_series printed source stability_formula
            learnability_equation;
            estimate: ErrorEstimate { weights start_weight order second_order }
            transform: Transform { t t_inverse real complex };
            halves solution errors dense_stages dense_starts_at_end dense interpolant_order
        }
    };
}

/// `static_tableau!(kutta, &method)` is the `&'static kutta::Tableau` that `tableau!` would have made of a
/// [`Method`](crate::Method). It leaks a few kilobytes.
///
/// It is a macro because `kutta` depends on this crate, which therefore cannot name the type.
#[macro_export]
macro_rules! static_tableau {
    ($kutta:ident, $method:expr) => {{
        use $crate::static_tableau as fill;
        $crate::with_fields!(fill!($kutta, &$method))
    }};
    ($kutta:ident, $method:expr; $($field:ident)*; $($part:ident: $kind:ident { $($inner:ident)* })*; $($row:ident)*) => {{
        use $crate::value::Literal;
        let $crate::Method { tableau, steps, .. } = $method;
        &*Box::leak(Box::new($kutta::Tableau {
            family: match tableau.family {
                $crate::Family::RungeKutta => $kutta::Family::RungeKutta,
                $crate::Family::LowStorage => $kutta::Family::LowStorage,
                $crate::Family::Imex => $kutta::Family::Imex,
                $crate::Family::Rosenbrock => $kutta::Family::Rosenbrock,
                $crate::Family::Nystrom => $kutta::Family::Nystrom,
                $crate::Family::Splitting => $kutta::Family::Splitting,
            },
            $($field: Literal::leak(&tableau.$field),)*
            $($part: tableau.$part.as_ref().map(|part| $kutta::__private::$kind {
                $($inner: Literal::leak(&part.$inner),)*
            }),)*
            steps: $kutta::__private::Steps { $($row: Literal::leak(&steps.$row),)* },
        }))
    }};
}

pub(crate) fn expression(kutta: &TokenStream, Method { tableau, steps, .. }: &Method) -> TokenStream {
    macro_rules! field {
        ($name:ident, $value:expr) => {{
            let value = $value;
            quote!($name: #value,)
        }};
    }
    macro_rules! emit {
        (; $($field:ident)*; $($part:ident: $kind:ident { $($inner:ident)* })*; $($row:ident)*) => {
            TokenStream::from_iter([
                $(field!($field, tableau.$field.literal()),)*
                $(field!($part, optional(tableau.$part.as_ref().map(|part| {
                    let fields = TokenStream::from_iter([$(field!($inner, part.$inner.literal())),*]);
                    quote!(#kutta::__private::$kind { #fields })
                }))),)*
                field!(steps, {
                    let fields = TokenStream::from_iter([$(field!($row, steps.$row.literal())),*]);
                    quote!(#kutta::__private::Steps { #fields })
                }),
            ])
        };
    }
    let fields = with_fields!(emit!());
    let family = format_ident!("{}", format!("{:?}", tableau.family));
    quote!(#kutta::Tableau { family: #kutta::Family::#family, #fields })
}
