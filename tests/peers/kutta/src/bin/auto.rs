//! `Auto`, which gets the model and nothing else.

use benchmark::{Method, sweep};
use contestant::{Posed, outcome, problem};

fn auto<P: Posed<N>, const N: usize>() -> Vec<Method> {
    vec![("auto", |task, end| outcome(problem::<P, N>(task).solve(kutta::Auto), end))]
}

fn main() {
    sweep!("kutta Auto", auto: non_stiff, stiff, further_small, further_wide, further_stiff, unseen, unseen_stiff);
}
