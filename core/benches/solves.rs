//! Whole Runge-Kutta solves, in each of the ways that users write them.

use criterion::{Criterion, criterion_group, criterion_main};
use kutta::methods::{Radau5, Tsit5, Vern7};
use kutta::nalgebra::Vector2;
use kutta::prelude::*;
use kutta::study::problems;
use kutta::{Dual, Events, Field, State};
use std::hint::black_box;

const START: [f64; 2] = [20.0, 20.0];
const SPAN: (f64, f64) = (0.0, 20.0);

fn solve<S: State>(
    criterion: &mut Criterion,
    name: &str,
    method: impl Method,
    problem: &Problem<impl Field<S>, S, impl Events<S>>,
) {
    criterion.bench_function(&format!("solve/{method:?}/{name}"), |bench| {
        bench.iter(|| black_box(problem).solve(method).map(drop).expect("a solution"));
    });
}

fn methods(criterion: &mut Criterion) {
    solve(criterion, "rigid_body", Tsit5, &problems::rigid_body().problem().save(Save::End));
    solve(criterion, "rigid_body", Vern7, &problems::rigid_body().problem().save(Save::End));
    solve(criterion, "van_der_pol", Radau5, &problems::van_der_pol().problem().save(Save::End));
    solve(criterion, "hires", Radau5, &problems::hires().problem().save(Save::End));
}

/// One problem throughout, so that any gap between these is overhead.
fn variants(criterion: &mut Criterion) {
    let model =
        field!(|_t, u, p, du| (du[0], du[1]) = ((p[0] - 0.05 * u[1]) * u[0], (0.05 * u[0] - 0.5) * u[1]));
    let closure = |_t: f64, u: &[f64; 2], du: &mut [f64; 2]| {
        *du = [(0.5 - 0.05 * u[1]) * u[0], (0.05 * u[0] - 0.5) * u[1]]
    };
    let (field, times) = (model.params([0.5]), (0..=20).map(f64::from).collect());
    let dense = Problem::new(field, START, SPAN);
    let end = dense.clone().save(Save::End);
    solve(criterion, "array", Tsit5, &end);
    solve(criterion, "closure", Tsit5, &Problem::new(closure, START, SPAN).save(Save::End));
    solve(criterion, "vec", Tsit5, &Problem::new(field, START.to_vec(), SPAN).save(Save::End));
    solve(criterion, "nalgebra", Tsit5, &Problem::new(field, Vector2::from(START), SPAN).save(Save::End));
    solve(criterion, "dense", Tsit5, &dense);
    solve(criterion, "saved_times", Tsit5, &dense.clone().save(Save::At(times)));
    solve(
        criterion,
        "event",
        Tsit5,
        &end.clone().event(Crossing::Any, |_, u| u[0] - 10.0, |_, _| Flow::Continue),
    );

    let [rate, prey, predators] = Dual::variables([0.5, START[0], START[1]]);
    solve(
        criterion,
        "forward_gradient",
        Tsit5,
        &Problem::new(model.params([rate]), [prey, predators], SPAN).save(Save::End),
    );
    let loss = |_: &[f64], states: &[[f64; 2]], by_states: &mut [[f64; 2]]| {
        by_states[0][0] = 1.0;
        states[0][0]
    };
    criterion.bench_function("solve/Tsit5/reverse_gradient", |bench| {
        bench.iter(|| black_box(&end).gradient(Tsit5, loss).expect("a gradient"));
    });
    let solution = dense.solve(Tsit5).expect("a solution");
    criterion.bench_function("solution/at", |bench| bench.iter(|| solution.at(black_box(7.7))));
}

criterion_group!(benches, methods, variants);
criterion_main!(benches);
