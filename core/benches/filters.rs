//! Probabilistic solves, and what is done with a posterior.

use criterion::{Criterion, criterion_group, criterion_main};
use kutta::prelude::*;
use kutta::study::problems;
use kutta::{Field, OdeFilter, State};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use std::hint::black_box;

/// From the cheapest settings to the default ones.
fn solve<S: State, const Q: usize, M: Method, const JACOBIAN: bool>(
    criterion: &mut Criterion,
    name: &str,
    problem: &Problem<impl Field<S> + Clone, S>,
    filter: OdeFilter<Q, M, JACOBIAN>,
) {
    let (end, dynamic) = (problem.clone().save(Save::End), filter.calibration(Calibration::Dynamic));
    let settings =
        [("end", &end, dynamic.smooth(false)), ("smoothed", problem, dynamic), ("default", problem, filter)];
    for (setting, problem, filter) in settings {
        criterion.bench_function(&format!("filter/{name}/{setting}"), |bench| {
            bench.iter(|| black_box(problem).solve(filter).map(drop).expect("a posterior"));
        });
    }
}

fn filters(criterion: &mut Criterion) {
    let problem = problems::lotka_volterra().problem();
    solve(criterion, "ek0/lotka_volterra", &problem, Ek0::<5>::new());
    solve(criterion, "ek1/lotka_volterra", &problem, Ek1::<5>::new());
    solve(criterion, "ek1/hires", &problems::hires().problem(), Ek1::<5>::new());

    let posterior = problem.solve(Ek1::<5>::new()).expect("a posterior");
    let times: Vec<f64> = (0..=20).map(f64::from).collect();
    let data = Observations::new(&times, &[[10.0, 10.0]; 21], 5.0).expect("data");
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    criterion.bench_function("posterior/at", |bench| bench.iter(|| posterior.at(black_box(7.7))));
    criterion.bench_function("posterior/sample", |bench| bench.iter(|| posterior.sample(&times, &mut rng)));
    criterion
        .bench_function("posterior/log_likelihood", |bench| bench.iter(|| posterior.log_likelihood(&data)));
}

criterion_group!(benches, filters);
criterion_main!(benches);
