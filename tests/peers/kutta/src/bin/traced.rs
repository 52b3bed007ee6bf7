//! A model and a tableau that are given at run time, beside `field!` and `tableau!`.
//!
//! The first solves on a `Vec` and on an array, and the second on an array. Build with `--features jit` for machine code.

use benchmark::{Data, Task, cpu_seconds, least_seconds, problems, relative_error, wanted};
use contestant::{Posed, problem};
use kutta::methods::{Radau5, Tsit5, Vern7};
use kutta::prelude::*;
use kutta::{Solution, State, Tableau, Traced};
use serde_json::json;
use std::hint::black_box;

fn at_run_time<S: State<Scalar = f64>>(
    model: &Traced,
    start: S,
    task: &Task,
    tableau: &Tableau,
) -> Solution<S> {
    let problem = Problem::new(model.field(), start, (task.t0, task.t1)).rtol(task.rtol).atol(task.atol);
    problem.save(Save::End).solve(black_box(tableau)).expect("a solution")
}

fn measure<P: Posed<N, Model: 'static>, M: Method, const N: usize>() {
    if !wanted(P::NAME) {
        return;
    }
    let data = Data::read(P::NAME);
    let task = Task::new(&data, &[], 1e-6);
    let model = Traced::new(N, 0, |t, u, p, du| P::MODEL.eval(t, u, p, du));
    let on_vec = || at_run_time(&model, task.u0.to_vec(), &task, M::TABLEAU);
    let on_array = || at_run_time(&model, task.start::<N>(), &task, M::TABLEAU);
    let compiled = || problem::<P, N>(black_box(&task)).solve(M::default()).expect("a solution");
    let start = cpu_seconds();
    let first = on_vec();
    let first_seconds = cpu_seconds() - start;
    assert!(relative_error(first.end(), compiled().end().components()) < 1e-6);

    let row = |interface: &str, seconds: f64| {
        let problem = format!("{}_{}", P::NAME, M::TABLEAU.name.to_lowercase());
        println!(
            "{}",
            json!({"library": "kutta", "method": interface, "problem": problem, "seconds": seconds})
        );
    };
    for _ in 0..3 {
        row("macros", least_seconds(cpu_seconds, &mut || drop(black_box(compiled()))));
        row("traced_vec", least_seconds(cpu_seconds, &mut || drop(black_box(on_vec()))));
        row("traced_array", least_seconds(cpu_seconds, &mut || drop(black_box(on_array()))));
    }
    row("traced_first_solve", first_seconds);
}

fn explicit<P: Posed<N, Model: 'static>, const N: usize>() {
    measure::<P, Tsit5, N>();
    measure::<P, Vern7, N>();
}

fn main() {
    explicit::<problems::LotkaVolterra, _>();
    explicit::<problems::FitzhughNagumo, _>();
    explicit::<problems::RigidBody, _>();
    explicit::<problems::Pleiades, _>();
    measure::<problems::VanDerPol, Radau5, _>();
    measure::<problems::Robertson, Radau5, _>();
    measure::<problems::Hires, Radau5, _>();
}
