//! The problems as kutta's models, and the solve that is timed.

use benchmark::{Outcome, Problem as Equation, Task, problems, text};
use kutta::prelude::*;
use kutta::{Calibration, ModelField, OdeFilter, Solution, State};
use std::marker::PhantomData;

/// A problem of the benchmark, as kutta is given it.
pub trait Posed<const N: usize>: Equation<N> {
    /// An array, unless the problem is wide.
    type State: State<Scalar = f64> + for<'a> TryFrom<&'a [f64]> + Send + Sync;
    type Params: AsRef<[f64]> + for<'a> TryFrom<&'a [f64]> + Copy + Send + Sync;
    type Model: Model + Copy + Send + Sync;
    const MODEL: Self::Model;
}

/// The model of the problem `P`. It is what `field!` expands to.
#[derive(Clone, Copy)]
pub struct Generic<P>(PhantomData<P>);

macro_rules! define {
    ($ty:ident, $name:literal, $n:literal, $k:literal, |$t:ident, $u:ident, $p:ident, $d:ident| $rhs:block
     $(, |$set:ident| $jac:block)?) => {
        impl Model for Generic<problems::$ty> {
            // As in `field!`: the solver's choice of instructions reaches only inlined code.
            #[inline(always)]
            fn eval<S: Scalar>(&self, $t: Num<S>, $u: &[Num<S>], $p: &[Num<S>], $d: &mut [Num<S>]) {
                let $u: &[Num<S>; $n] = $u.try_into().unwrap();
                let $d: &mut [Num<S>; $n] = $d.try_into().unwrap();
                $rhs
            }
        }

        impl Posed<$n> for problems::$ty {
            type State = <Size<$n, { $n > 100 }> as Storage>::State;
            type Params = [f64; $k];
            type Model = Generic<Self>;
            const MODEL: Self::Model = Generic(PhantomData);
        }
    };
}

benchmark::equations!(define);
benchmark::unseen!(define);

/// Chooses the type of a state.
pub struct Size<const N: usize, const WIDE: bool>;

pub trait Storage {
    type State;
}

impl<const N: usize> Storage for Size<N, false> {
    type State = [f64; N];
}

impl<const N: usize> Storage for Size<N, true> {
    type State = Vec<f64>;
}

#[inline]
fn convert<T: for<'a> TryFrom<&'a [f64]>>(numbers: &[f64]) -> T {
    numbers.try_into().ok().expect("as many numbers as the problem has")
}

/// The task with nothing set but `rtol`.
#[inline]
pub fn posed<P: Posed<N>, const N: usize>(task: &Task) -> Problem<ModelField<P::Model, P::Params>, P::State> {
    Problem::new(P::MODEL.params(convert(task.params)), convert(task.u0), (task.t0, task.t1)).rtol(task.rtol)
}

/// The task as a problem that keeps only its end value.
#[inline]
pub fn problem<P: Posed<N>, const N: usize>(
    task: &Task,
) -> Problem<ModelField<P::Model, P::Params>, P::State> {
    posed::<P, N>(task).atol(task.atol).save(Save::End)
}

#[inline]
pub fn outcome<S: State<Scalar = f64>>(
    result: Result<Solution<S>, kutta::Failure<Solution<S>>>,
    end: &mut [f64],
) -> Outcome {
    let solution = result.map_err(text)?;
    end.copy_from_slice(solution.end().components());
    Ok((solution.stats().steps, solution.stats().evaluations))
}

/// An adaptive solve with a Runge-Kutta method.
pub fn solve<P: Posed<N>, M: Method, const N: usize>(task: &Task, end: &mut [f64]) -> Outcome {
    outcome(problem::<P, N>(task).solve(M::default()), end)
}

/// The same with the analytic Jacobian that the peers are given.
pub fn solve_stiff<P: Posed<N>, M: Method, const N: usize>(task: &Task, end: &mut [f64]) -> Outcome {
    outcome(with_jacobian::<P, N>(task).solve(M::default()), end)
}

/// Not generic over the method, so that the code which depends on the field alone is compiled once.
#[inline]
fn with_jacobian<P: Posed<N>, const N: usize>(task: &Task) -> Problem<impl kutta::Field<P::State>, P::State> {
    let system = P::of(task);
    problem::<P, N>(task).jacobian(move |_, u, jacobian| {
        system.jac(u.components().try_into().unwrap(), |i, j, value| jacobian[(i, j)] = value);
    })
}

/// A solve with a filter that neither smooths nor checks its error bars, as probdiffeq's does not.
#[inline]
pub fn filter<S: State<Scalar = f64>, const Q: usize, M: Method, const JACOBIAN: bool>(
    problem: Problem<impl kutta::Field<S>, S>,
    filter: OdeFilter<Q, M, JACOBIAN>,
    end: &mut [f64],
) -> Outcome {
    let posterior = problem.solve(filter.smooth(false).calibration(Calibration::Dynamic)).map_err(text)?;
    end.copy_from_slice(posterior.end().mean().components());
    Ok((posterior.stats().steps, posterior.stats().evaluations))
}
