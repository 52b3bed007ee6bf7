//! Times a declared method with criterion, beside a loop over the same coefficients.
//!
//! `cargo run --release -p generated-examples --example bench_method -- --bench`

use criterion::{Criterion, criterion_group, criterion_main};
use kutta::Tableau;
use kutta::prelude::*;
use std::hint::black_box;

tableau! {
    /// Butcher's fifth-order method of six stages.
    #[order(5)]
    struct Butcher5 {
        0   | ;
        1/4 | 1/4;
        1/4 | 1/8,  1/8;
        1/2 | 0,    -1/2, 1;
        3/4 | 3/16, 0,    0,     9/16;
        1   | -3/7, 2/7,  12/7,  -12/7, 8/7;
        -------------------------------------------
            | 7/90, 0,    32/90, 12/90, 32/90, 7/90;
    }
}

const STEPS: u32 = 1000;
const H: f64 = 0.01;

fn rigid_body(_t: f64, u: &[f64; 3], du: &mut [f64; 3]) {
    *du = [-2.0 * u[1] * u[2], 1.25 * u[0] * u[2], -0.5 * u[0] * u[1]];
}

fn generated(mut u: [f64; 3]) -> [f64; 3] {
    let mut stepper = Stepper::new(Butcher5, &u);
    for step in 0..STEPS {
        stepper.step(&rigid_body, H * f64::from(step), H, &mut u).expect("the solution stays finite");
    }
    u
}

/// What a solver does with a tableau that it is given at run time.
fn looped(tableau: &Tableau, mut u: [f64; 3]) -> [f64; 3] {
    let mut k = vec![[0.0; 3]; tableau.b.len()];
    let combine = |u: [f64; 3], weights: &[f64], k: &[[f64; 3]]| {
        weights.iter().zip(k).fold(u, |sum, (weight, k)| std::array::from_fn(|i| sum[i] + H * weight * k[i]))
    };
    for step in 0..STEPS {
        for stage in 0..k.len() {
            let argument = combine(u, tableau.a[stage], &k[..stage]);
            rigid_body(H * (f64::from(step) + tableau.c[stage]), &argument, &mut k[stage]);
        }
        u = combine(u, tableau.b, &k);
    }
    u
}

fn compare(criterion: &mut Criterion) {
    let start = [1.0, 0.0, 0.9];
    assert!(
        generated(start).iter().zip(looped(Butcher5::TABLEAU, start)).all(|(a, b)| (a - b).abs() < 1e-12)
    );

    let mut group = criterion.benchmark_group("1000 steps");
    group.bench_function("generated", |bench| bench.iter(|| generated(black_box(start))));
    group.bench_function("loop", |bench| {
        bench.iter(|| looped(black_box(Butcher5::TABLEAU), black_box(start)))
    });
}

criterion_group!(benches, compare);
criterion_main!(benches);
