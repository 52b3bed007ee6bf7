//! The filters beside Tsit5 and Radau5, with only `rtol` set: every step is kept, smoothed and checked.

use benchmark::{Method, Outcome, Task, sweep, text};
use contestant::{Posed, outcome, posed};
use kutta::methods::{Radau5, Tsit5};
use kutta::{Ek0, Ek1, Posterior, Solver, State};

fn classical<P: Posed<N>, M: kutta::Method, const N: usize>(task: &Task, end: &mut [f64]) -> Outcome {
    outcome(posed::<P, N>(task).solve(M::default()), end)
}

fn filter<P: Posed<N>, F, const N: usize>(task: &Task, end: &mut [f64]) -> Outcome
where
    F: Solver<P::State, Output = Posterior<P::State>> + Default,
{
    let posterior = posed::<P, N>(task).solve(F::default()).map_err(text)?;
    end.copy_from_slice(posterior.end().mean().components());
    Ok((posterior.stats().steps, posterior.stats().evaluations))
}

/// Each solver is a library of its own, so that the report can set one against another.
macro_rules! contend {
    ($library:literal, $solve:ident::<$solver:ty>, $problems:ident) => {{
        fn methods<P: Posed<N>, const N: usize>() -> Vec<Method> {
            vec![("default", $solve::<P, $solver, N>)]
        }
        sweep!($library, methods: $problems);
    }};
}

fn main() {
    contend!("default Tsit5", classical::<Tsit5>, non_stiff);
    contend!("default EK0", filter::<Ek0<4>>, non_stiff);
    contend!("default Radau5", classical::<Radau5>, stiff);
    contend!("default EK1", filter::<Ek1<5>>, stiff);
}
