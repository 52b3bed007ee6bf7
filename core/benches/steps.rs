//! Single steps, on a small state and a wide one.

use criterion::{Criterion, criterion_group, criterion_main};
use kutta::State;
use kutta::methods::{Dopri5, Rk4, Vern9};
use kutta::prelude::*;

fn step<M: Method, S: State<Scalar = f64>>(criterion: &mut Criterion, method: M, mut u: S) {
    let lorenz96 = |_t: f64, u: &S, du: &mut S| {
        let (u, du) = (u.components(), du.components_mut());
        let d = u.len();
        for i in [0, 1, d - 1] {
            du[i] = (u[(i + 1) % d] - u[(i + d - 2) % d]) * u[(i + d - 1) % d] - u[i] + 8.0;
        }
        for (du, near) in du[2..].iter_mut().zip(u.windows(4)) {
            *du = (near[3] - near[0]) * near[1] - near[2] + 8.0;
        }
    };
    u.components_mut().iter_mut().zip(0..).for_each(|(u, i)| *u = 8.0 + f64::from(i).sin());
    let mut stepper = Stepper::new(method, &u);
    criterion.bench_function(&format!("step/{method:?}/{}", u.components().len()), |bench| {
        bench.iter(|| stepper.step(&lorenz96, 0.0, 0.01, &mut u).expect("the attractor is bounded"));
    });
}

fn sizes(criterion: &mut Criterion, method: impl Method) {
    step(criterion, method, [0.0; 4]);
    step(criterion, method, vec![0.0; 1000]);
}

fn steps(criterion: &mut Criterion) {
    sizes(criterion, Rk4);
    sizes(criterion, Dopri5);
    sizes(criterion, Vern9);
}

criterion_group!(benches, steps);
criterion_main!(benches);
