//! `Auto`, which gets the model and nothing else: keeping only the end, as the peers do, and with its default settings.

use benchmark::{Method, sweep};
use contestant::{Posed, outcome, posed, problem};
use kutta::Auto;

fn end_only<P: Posed<N>, const N: usize>() -> Vec<Method> {
    vec![("auto", |task, end| outcome(problem::<P, N>(task).solve(Auto), end))]
}

/// It keeps every step with its dense output, and follows small components.
fn by_default<P: Posed<N>, const N: usize>() -> Vec<Method> {
    vec![("auto", |task, end| outcome(posed::<P, N>(task).solve(Auto), end))]
}

fn main() {
    sweep!("kutta Auto", end_only: non_stiff, stiff, further_small, further_wide, further_stiff, unseen, unseen_stiff);
    sweep!("kutta Auto by default", by_default: non_stiff, stiff, further_small, FermiPastaUlam, further_stiff, unseen, unseen_stiff);
}
