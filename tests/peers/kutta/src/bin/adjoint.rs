//! A reverse gradient beside the solve, with 10 parameters and with 10,000.
//!
//! The loss is the sum of squares of 20 saved states. Each supplied product is checked against the model's.

use benchmark::{cpu_seconds, least_seconds, relative_error, wanted};
use kutta::State;
use kutta::methods::Tsit5;
use kutta::prelude::*;
use serde_json::json;
use std::hint::black_box;

/// `u' = W tanh(V u) - u / 10`, whose parameters are a row of V and a column of W for each hidden unit.
#[derive(Clone, Copy)]
struct Network;

impl Model for Network {
    #[inline]
    fn eval<S: Scalar>(&self, _t: Num<S>, u: &[Num<S>], p: &[Num<S>], du: &mut [Num<S>]) {
        du.iter_mut().zip(u).for_each(|(du, &u)| *du = -0.1 * u);
        for (v, w) in p.chunks_exact(2 * u.len()).map(|unit| unit.split_at(u.len())) {
            let hidden = v.iter().zip(u).map(|(&v, &u)| v * u).sum::<Num<S>>().tanh();
            du.iter_mut().zip(w).for_each(|(du, &w)| *du += w * hidden);
        }
    }
}

/// The same model, made opaque.
#[derive(Clone, Copy)]
struct Opaque<M>(M);

impl<M: Model> Model for Opaque<M> {
    #[inline]
    fn eval<S: Scalar>(&self, _t: Num<S>, u: &[Num<S>], p: &[Num<S>], du: &mut [Num<S>]) {
        self.0.eval(u[0].value().into(), u, p, du);
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_scaled(out: &mut [f64], factor: f64, x: &[f64]) {
    out.iter_mut().zip(x).for_each(|(out, x)| *out += factor * x);
}

#[inline]
fn network_product(p: &[f64], u: &[f64], w: &[f64], by_u: &mut [f64], by_p: &mut [f64]) {
    let d = u.len();
    add_scaled(by_u, -0.1, w);
    for (unit, by_unit) in p.chunks_exact(2 * d).zip(by_p.chunks_exact_mut(2 * d)) {
        let hidden = dot(&unit[..d], u).tanh();
        let by_sum = dot(&unit[d..], w) * (1.0 - hidden * hidden);
        add_scaled(by_u, by_sum, &unit[..d]);
        add_scaled(&mut by_unit[..d], by_sum, u);
        add_scaled(&mut by_unit[d..], hidden, w);
    }
}

/// Each species grows at its own rate, eats the next and is eaten by the one before.
#[derive(Clone, Copy)]
struct FoodChain;

impl Model for FoodChain {
    #[inline]
    fn eval<S: Scalar>(&self, _t: Num<S>, u: &[Num<S>], p: &[Num<S>], du: &mut [Num<S>]) {
        let (last, p, du) = (u.len() - 1, &p[..u.len()], &mut du[..u.len()]);
        du[0] = u[0] * (p[0] + u[1] - u[last]);
        for i in 1..last {
            du[i] = u[i] * (p[i] + u[i + 1] - u[i - 1]);
        }
        du[last] = u[last] * (p[last] + u[0] - u[last - 1]);
    }
}

#[inline]
fn food_chain_product(p: &[f64], u: &[f64], w: &[f64], by_u: &mut [f64], by_p: &mut [f64]) {
    let d = u.len();
    let (p, w, by_u, by_p) = (&p[..d], &w[..d], &mut by_u[..d], &mut by_p[..d]);
    for (before, i, after) in [(d - 1, 0, 1), (d - 2, d - 1, 0)] {
        by_u[i] += w[i] * (p[i] + u[after] - u[before]) + w[before] * u[before] - w[after] * u[after];
    }
    for i in 1..d - 1 {
        by_u[i] += w[i] * (p[i] + u[i + 1] - u[i - 1]) + w[i - 1] * u[i - 1] - w[i + 1] * u[i + 1];
    }
    for i in 0..d {
        by_p[i] += w[i] * u[i];
    }
}

fn loss<S: State<Scalar = f64>>(_times: &[f64], states: &[S], by_states: &mut [S]) -> f64 {
    by_states.clone_from_slice(states);
    states.iter().map(|state| 0.5 * dot(state.components(), state.components())).sum()
}

fn measure<S: State<Scalar = f64>>(
    name: &str,
    (model, params): (impl Model + Copy, Vec<f64>),
    mut start: S,
    product: impl Fn(&[f64], &[f64], &[f64], &mut [f64], &mut [f64]),
) {
    if !wanted(name) {
        return;
    }
    start.components_mut().iter_mut().zip(0..).for_each(|(u, i)| *u = 1.0 + 0.5 * f64::from(i).sin());
    let saves = Save::At((1..=20).map(f64::from).collect());
    let posed = |params| Problem::new(model.params(params), start.clone(), (0.0, 20.0)).save(saves.clone());
    let problem = posed(&params[..]);
    let product = |_t, u: &S, w: &S, by_u: &mut S, by_p: &mut [f64]| {
        product(&params, u.components(), w.components(), by_u.components_mut(), by_p);
    };
    let supplied = || problem.gradient_with(Tsit5, params.len(), product, loss).expect("a gradient");
    // As in a training loop, each gradient is of a new problem.
    let derived = || posed(&params[..]).gradient(Tsit5, loss).expect("a gradient");
    let opaque =
        Problem::new(Opaque(model).params(&params[..]), start.clone(), (0.0, 20.0)).save(saves.clone());
    let before = cpu_seconds();
    let first = derived();
    let first_seconds = cpu_seconds() - before;
    assert!(relative_error(supplied().params(), first.params()) < 1e-4, "the product of {name} is wrong");
    let row = |method: &str, seconds: f64| {
        println!("{}", json!({"library": "kutta", "method": method, "problem": name, "seconds": seconds}));
    };
    let time =
        |call: &mut dyn FnMut()| least_seconds(cpu_seconds, call).min(least_seconds(cpu_seconds, call));
    row("solve", time(&mut || drop(black_box(problem.solve(Tsit5)))));
    row("reverse_supplied", time(&mut || drop(black_box(supplied()))));
    row("reverse_model", time(&mut || drop(black_box(derived()))));
    row("reverse_model_first", first_seconds);
    row("reverse_opaque", time(&mut || drop(black_box(opaque.gradient(Tsit5, loss)))));
}

fn main() {
    let numbers =
        |count: u32, size: f64| (1..=count).map(|i| size * f64::from(i * i).sin()).collect::<Vec<_>>();
    measure("network_12", (Network, numbers(12, 1.0)), [0.0; 2], network_product);
    measure("network_10000", (Network, numbers(10_000, 0.2)), vec![0.0; 20], network_product);
    measure("food_chain_10", (FoodChain, numbers(10, 0.05)), [0.0; 10], food_chain_product);
    measure("food_chain_10000", (FoodChain, numbers(10_000, 0.05)), vec![0.0; 10_000], food_chain_product);
}
