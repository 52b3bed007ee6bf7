//! The same solve through each interface that users call, under the default settings.

use benchmark::{cpu_seconds, least_seconds, wanted};
use kutta::methods::{Radau5, Tsit5};
use kutta::nalgebra::{DVector, Vector2};
use kutta::prelude::*;
use kutta::{Dual, Field, Solver, State, Trajectory};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use serde_json::json;
use std::hint::black_box;

const NAME: &str = "lotka_volterra_interfaces";
const PARAMS: [f64; 4] = [0.5, 0.05, 0.5, 0.05];

macro_rules! equation {
    ($u:ident, $p:ident, $du:ident) => {
        ($du[0], $du[1]) = (($p[0] - $p[1] * $u[1]) * $u[0], ($p[3] * $u[0] - $p[2]) * $u[1])
    };
}

#[derive(Clone, Copy)]
struct Predators;

impl Model for Predators {
    // As in `field!`.
    #[inline(always)]
    fn eval<S: Scalar>(&self, _t: Num<S>, u: &[Num<S>], p: &[Num<S>], du: &mut [Num<S>]) {
        equation!(u, p, du);
    }
}

fn time<R>(solver: &str, interface: &str, mut call: impl FnMut() -> R) {
    let mut once = || least_seconds(cpu_seconds, &mut || drop(black_box(call())));
    let seconds = once().min(once());
    println!("{}", json!({"library": solver, "method": interface, "problem": NAME, "seconds": seconds}));
}

fn posed<F: Field<S>, S: State<Scalar: kutta::Real<Time = f64>>>(field: F, start: S) -> Problem<F, S> {
    Problem::new(field, start, (0.0, 20.0))
}

fn times() -> Vec<f64> {
    (1..=100).map(|i| 0.2 * f64::from(i) - 0.1).collect()
}

fn end_only<S: State<Scalar = f64>, V: Solver<S> + Copy>(
    names: [&str; 2],
    solver: V,
    field: impl Field<S>,
    start: S,
) {
    let problem = posed(field, start).save(Save::End);
    time(names[0], names[1], || problem.solve(solver).map_err(drop).expect("a solution"));
}

fn every_interface<V>(name: &str, solver: V)
where
    V: Solver<[f64; 2], Output: Trajectory<State = [f64; 2]>> + Solver<Vec<f64>> + Copy,
    V: Solver<Vector2<f64>> + Solver<DVector<f64>> + Solver<[Dual<4>; 2]>,
{
    let model = Predators.params(PARAMS);
    let closure = |_t: f64, u: &[f64; 2], du: &mut [f64; 2]| equation!(u, PARAMS, du);
    end_only([name, "field!, array"], solver, model, [20.0; 2]);
    end_only([name, "closure, array"], solver, closure, [20.0; 2]);
    end_only([name, "field!, SVector"], solver, model, Vector2::repeat(20.0));
    end_only([name, "field!, Vec"], solver, model, vec![20.0; 2]);
    end_only([name, "field!, DVector"], solver, model, DVector::repeat(2, 20.0));

    let problem = posed(model, [20.0; 2]);
    let solve = |problem: &Problem<_, [f64; 2]>| problem.solve(solver).map_err(drop).expect("a solution");
    let (at_times, path, times) = (problem.clone().save(Save::At(times())), solve(&problem), times());
    time(name, "Save::Steps", || solve(&problem));
    time(name, "Save::At, 100 times", || solve(&at_times));
    time(name, "100 states from the solution", || {
        times.iter().map(|&t| path.state_at(t).expect("a state")[0]).sum::<f64>()
    });
    let watched = problem.save(Save::End).event(Crossing::Down, |_t, u| u[0] - 10.0, |_t, _u| Flow::Continue);
    time(name, "an event", || watched.solve(solver).map_err(drop).expect("a solution"));
    let duals = posed(Predators.params(Dual::variables(PARAMS)), [Dual::from(20.0); 2]).save(Save::End);
    time(name, "Dual<4>", || duals.solve(solver).map_err(drop).expect("a solution"));
}

fn posteriors<const Q: usize, M: Method, const JACOBIAN: bool>(
    name: &str,
    filter: kutta::OdeFilter<Q, M, JACOBIAN>,
) {
    let (problem, times) = (posed(Predators.params(PARAMS), [20.0; 2]), times());
    let (posterior, mut rng) =
        (problem.solve(filter).expect("a posterior"), Xoshiro256PlusPlus::seed_from_u64(1));
    time(name, "100 error bars", || {
        times.iter().map(|&t| posterior.at(t).expect("a state").std()[0]).sum::<f64>()
    });
    time(name, "a sample at 100 times", || posterior.sample(&times, &mut rng).expect("a sample"));
    let rows: Vec<_> = times.iter().map(|&t| *posterior.at(t).expect("a state").mean()).collect();
    let data = Observations::new(&times, &rows, 0.1).expect("data");
    time(name, "Fenrir, 100 rows", || {
        problem.log_likelihood(filter, &data, Likelihood::Fenrir).expect("a density")
    });
    let duals = posed(Predators.params(Dual::variables(PARAMS)), [Dual::from(20.0); 2]);
    time(name, "the same on Dual<4>", || {
        duals.log_likelihood(filter, &data, Likelihood::Fenrir).expect("a density")
    });
}

fn main() {
    if wanted(NAME) {
        every_interface("Tsit5", Tsit5);
        every_interface("Radau5", Radau5);
        every_interface("Ek0<4>", Ek0::<4>::new());
        posteriors("Ek0<4>", Ek0::<4>::new());
        every_interface("Ek1<5>", Ek1::<5>::new());
        posteriors("Ek1<5>", Ek1::<5>::new());
    }
}
