//! Explicit methods on the non-stiff problems, adaptive and on a fixed grid.

use benchmark::{Method, Outcome, Task, sweep};
use contestant::{Posed, outcome, problem, solve};
use kutta::methods::{CashKarp, Dop853, Dopri5, Rk4, Tsit5, Vern6, Vern7, Vern9};

fn fixed<P: Posed<N>, M: kutta::Method, const N: usize>(task: &Task, end: &mut [f64]) -> Outcome {
    outcome(problem::<P, N>(task).fixed_step(task.fixed_step()).solve(M::default()), end)
}

fn methods<P: Posed<N>, const N: usize>() -> Vec<Method> {
    vec![
        ("dopri5", solve::<P, Dopri5, N>),
        ("tsit5", solve::<P, Tsit5, N>),
        ("cash_karp", solve::<P, CashKarp, N>),
        ("vern6", solve::<P, Vern6, N>),
        ("vern7", solve::<P, Vern7, N>),
        ("dop853", solve::<P, Dop853, N>),
        ("vern9", solve::<P, Vern9, N>),
        ("rk4_fixed", fixed::<P, Rk4, N>),
        ("dopri5_fixed", fixed::<P, Dopri5, N>),
    ]
}

fn main() {
    sweep!("kutta", methods: non_stiff);
}
