//! A stranger's crate, with the strictest lints. `.ci/install` builds it.

#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, clippy::pedantic)]

use kutta::prelude::*;

tableau! {
    /// An explicit pair.
    #[order(3, embedded = 2)]
    pub struct Pair {
        0   | ;
        1/2 | 1/2;
        3/4 | 0,    3/4;
        1   | 2/9,  1/3, 4/9;
        ---------------------------
            | 2/9,  1/3, 4/9, 0;
            | 7/24, 1/4, 1/3, 1/8;
    }
}

tableau! {
    /// An implicit method with irrational entries.
    #[order(4)]
    #[require(a_stable, symplectic)]
    pub struct Gauss {
        let r = sqrt(3) / 6;
        1/2 - r | 1/4,     1/4 - r;
        1/2 + r | 1/4 + r, 1/4;
        --------------------------
                | 1/2,     1/2;
    }
}

fn main() -> Result<(), kutta::Error> {
    let logistic = field!(|_t, u, du| du[0] = u[0] * (1.0 - u[0]));
    let problem = Problem::new(logistic, [0.1], (0.0, 5.0)).rtol(1e-8).atol(1e-8);
    let exact = 1.0 / (1.0 + 9.0 * f64::exp(-5.0));
    let classic = problem.solve(Pair)?.end()[0];
    let filtered = problem.solve(Ek1::<4>::with_method(Gauss))?.end().mean()[0];
    println!("{classic} and {filtered}, against {exact}");
    assert!((classic - exact).abs() < 1e-6 && (filtered - exact).abs() < 1e-6);
    Ok(())
}
