//! EK1 on the small problems and the stiff ones.

use benchmark::{Method, Outcome, Task, sweep};
use contestant::{Posed, filter, problem};
use kutta::Ek1;

fn solve<P: Posed<N>, const Q: usize, const N: usize>(task: &Task, end: &mut [f64]) -> Outcome {
    filter(problem::<P, N>(task), Ek1::<Q>::new(), end)
}

fn methods<P: Posed<N>, const N: usize>() -> Vec<Method> {
    vec![
        ("q3", solve::<P, 3, N>),
        ("q4", solve::<P, 4, N>),
        ("q5", solve::<P, 5, N>),
        ("q7", solve::<P, 7, N>),
    ]
}

fn main() {
    sweep!("kutta EK1", methods: small, stiff);
}
