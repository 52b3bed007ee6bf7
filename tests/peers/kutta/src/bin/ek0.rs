//! EK0 on the non-stiff problems.

use benchmark::{Method, Outcome, Task, sweep};
use contestant::{Posed, filter, problem};
use kutta::Ek0;

fn solve<P: Posed<N>, const Q: usize, const N: usize>(task: &Task, end: &mut [f64]) -> Outcome {
    filter(problem::<P, N>(task), Ek0::<Q>::new(), end)
}

fn solve_second_order<P: Posed<N>, const Q: usize, const N: usize>(task: &Task, end: &mut [f64]) -> Outcome {
    filter(problem::<P, N>(task).second_order(), Ek0::<Q>::new(), end)
}

fn first_order<P: Posed<N>, const N: usize>() -> Vec<Method> {
    vec![
        ("q2", solve::<P, 2, N>),
        ("q3", solve::<P, 3, N>),
        ("q4", solve::<P, 4, N>),
        ("q5", solve::<P, 5, N>),
    ]
}

fn second_order<P: Posed<N>, const N: usize>() -> Vec<Method> {
    vec![("q6", solve_second_order::<P, 6, N>), ("q8", solve_second_order::<P, 8, N>)]
}

fn main() {
    sweep!("kutta EK0", first_order: non_stiff);
    sweep!("kutta EK0 second order", second_order: Pleiades);
}
