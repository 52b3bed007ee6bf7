//! Implicit methods on the stiff problems.

use benchmark::{Method, sweep};
use contestant::{Posed, solve_stiff};
use kutta::methods::{Radau5, Radau9, Radau13};

fn methods<P: Posed<N>, const N: usize>() -> Vec<Method> {
    vec![
        ("radau5", solve_stiff::<P, Radau5, N>),
        ("radau9", solve_stiff::<P, Radau9, N>),
        ("radau13", solve_stiff::<P, Radau13, N>),
    ]
}

fn main() {
    sweep!("kutta", methods: stiff);
}
