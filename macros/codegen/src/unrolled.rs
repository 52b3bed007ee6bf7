//! The straight-line code of a method: the body of its `impl Unrolled`.

use kutta_symbolic::{Half, Method, Tableau};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use crate::literal::Literal;

pub fn body(kutta: &TokenStream, method: &Method) -> TokenStream {
    let Method { tableau, steps, .. } = method;
    let s = tableau.b.len();
    let dense_stages =
        steps.dense_stages.iter().zip(s..).map(|((c, row), i)| stage(i, *c, row.iter().copied()));
    let functions = [
        fallible(kutta, "stages", "Stages", stages(tableau)),
        fallible(kutta, "halves", "Halves", steps.halves.iter().enumerate().map(halves).collect()),
        sums(kutta, "solution", &steps.solution),
        sums(kutta, "errors", &steps.errors),
        fallible(kutta, "dense_stages", "Stages", dense_stages.collect()),
        sums(kutta, "dense", &steps.dense),
        fallible(kutta, "adjoint", "AdjointStages", adjoint(tableau)),
    ];
    let functions = functions.into_iter().flatten();
    // Solvers call these from functions compiled for wider instruction sets, which only inlined code uses.
    let inline = quote!(#[cfg_attr(not(debug_assertions), inline(always))]);
    quote!(#(#inline #functions)*)
}

/// The non-zero `(stage, weight)` pairs.
fn terms(weights: impl Iterator<Item = f64>) -> TokenStream {
    let terms = weights.enumerate().filter(|&(_, weight)| weight != 0.0).map(|term| term.literal());
    quote!([#(#terms),*])
}

fn stage(index: usize, scalar: f64, weights: impl Iterator<Item = f64>) -> TokenStream {
    let (index, scalar, terms) = (index.literal(), scalar.literal(), terms(weights));
    quote!(kernel.stage(#index, #scalar, #terms)?;)
}

fn halves((index, (first, second)): (usize, &(Half, Half))) -> TokenStream {
    let index = index.literal();
    let scalars = [first, second].map(|half| half.0.literal());
    let rows = [first, second].map(|half| terms(half.1.iter().copied()));
    quote!(kernel.stage(#index, #((#scalars, #rows)),*)?;)
}

/// The explicit stages after the first. From the last backward, two that share several slopes form a pair.
fn stages(Tableau { a, c, explicit, family, .. }: &Tableau) -> Vec<TokenStream> {
    let (mut calls, mut left) = (Vec::new(), if *explicit && family.is_butcher() { a.len() } else { 0 });
    while left > 1 {
        let (first, second) = (left - 2, left - 1);
        let shared = a[first].iter().zip(&a[second]).filter(|&(&x, &y)| x != 0.0 && y != 0.0).count();
        if shared < 3 {
            calls.push(stage(second, c[second], a[second].iter().copied()));
            left -= 1;
        } else {
            let (index, nodes) = (first.literal(), [first, second].map(|i| c[i].literal()));
            let rows = [first, second].map(|i| terms(a[i].iter().copied()));
            calls.push(quote!(kernel.pair(#index, #((#nodes, #rows)),*)?;));
            left -= 2;
        }
    }
    calls.reverse();
    calls
}

/// The stages that the solution depends on, last to first, each with its column of A.
fn adjoint(tableau: &Tableau) -> Vec<TokenStream> {
    let Tableau { a, b, explicit, family, .. } = tableau;
    let mut needed = vec![false; b.len()];
    let mut calls = Vec::new();
    for j in (0..b.len()).rev().filter(|_| *explicit && family.is_butcher()) {
        let column: Vec<_> =
            a.iter().zip(&needed).map(|(row, &needed)| if needed { row[j] } else { 0.0 }).collect();
        needed[j] = b[j] != 0.0 || column.iter().any(|&x| x != 0.0);
        calls.extend(needed[j].then(|| stage(j, b[j], column.into_iter())));
    }
    calls
}

/// A function of stages, unless there are none and the trait's default serves.
fn fallible(kutta: &TokenStream, name: &str, kernel: &str, calls: Vec<TokenStream>) -> Option<TokenStream> {
    let (name, kernel) = (format_ident!("{name}"), format_ident!("{kernel}"));
    (!calls.is_empty()).then(|| {
        quote! {
            fn #name<K: #kutta::__private::#kernel>(kernel: &mut K) -> ::core::result::Result<(), K::Error> {
                #(#calls)*
                ::core::result::Result::Ok(())
            }
        }
    })
}

fn sums(kutta: &TokenStream, name: &str, rows: &[Vec<f64>]) -> Option<TokenStream> {
    let name = format_ident!("{name}");
    let indices = (0..rows.len()).map(|index| index.literal());
    let terms = rows.iter().map(|row| terms(row.iter().copied()));
    (!rows.is_empty()).then(|| {
        quote! {
            fn #name<K: #kutta::__private::Sums>(kernel: &mut K) {
                #(kernel.sum(#indices, #terms);)*
            }
        }
    })
}
