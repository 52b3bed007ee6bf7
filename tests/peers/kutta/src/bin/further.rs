//! Runge-Kutta methods on the six further problems.

use benchmark::{Method, sweep};
use contestant::{Posed, solve, solve_stiff};
use kutta::methods::{CashKarp, Dop853, KenCarp4, Radau5, Radau9, Tsit5, Vern7, Vern9};

fn explicit<P: Posed<N>, const N: usize>() -> Vec<Method> {
    vec![
        ("cash_karp", solve::<P, CashKarp, N>),
        ("vern9", solve::<P, Vern9, N>),
        ("tsit5", solve::<P, Tsit5, N>),
        ("vern7", solve::<P, Vern7, N>),
        ("dop853", solve::<P, Dop853, N>),
    ]
}

fn implicit<P: Posed<N>, const N: usize>() -> Vec<Method> {
    vec![
        ("kencarp4", solve_stiff::<P, KenCarp4, N>),
        ("radau5", solve_stiff::<P, Radau5, N>),
        ("radau9", solve_stiff::<P, Radau9, N>),
    ]
}

fn main() {
    sweep!("kutta", explicit: further_small, further_wide);
    sweep!("kutta", implicit: further_stiff);
}
