//! Rosenbrock methods on the stiff problems, and the families that are told more about a problem than a peer is.

use benchmark::problems::Brusselator;
use benchmark::{Method, Outcome, Task, ring, sweep};
use benchmark::{cpu_seconds, least_seconds, relative_error, sweep_tolerances, text, wanted};
use contestant::{Posed, outcome, problem, solve, solve_stiff};
use kutta::methods::{Ark436, Ark548, Dprkn8, Dprkn12, KenCarp4, Radau9, Rodas4, Rodas5P, Vern9};
use kutta::{Method as _, Num, Problem, Save, Scalar, field};
use std::f64::consts::TAU;
use std::hint::black_box;

fn rosenbrock<P: Posed<N>, const N: usize>() -> Vec<Method> {
    vec![("rodas4", solve_stiff::<P, Rodas4, N>), ("rodas5p", solve_stiff::<P, Rodas5P, N>)]
}

fn second_order<P: Posed<N>, M: kutta::Method, const N: usize>(task: &Task, end: &mut [f64]) -> Outcome {
    outcome(problem::<P, N>(task).second_order().solve(M::default()), end)
}

fn nystrom<P: Posed<N>, const N: usize>() -> Vec<Method> {
    vec![("dprkn8", second_order::<P, Dprkn8, N>), ("dprkn12", second_order::<P, Dprkn12, N>)]
}

fn vern9<P: Posed<N>, const N: usize>() -> Vec<Method> {
    vec![("vern9", solve::<P, Vern9, N>)]
}

/// The brusselator, with its diffusion as the stiff part.
fn split<M: kutta::Method>(task: &Task, end: &mut [f64]) -> Outcome {
    let reaction = field!(|_t, u, d| {
        for i in 0..24 {
            let autocatalysis = u[i] * u[i] * u[24 + i];
            (d[i], d[24 + i]) = (1.0 + autocatalysis - 4.0 * u[i], 3.0 * u[i] - autocatalysis);
        }
    });
    let diffusion = field!(|_t, u, d| {
        ring!(u[..24], |i, left, right| { d[i] = 10.0 * (left - 2.0 * u[i] + right) });
        ring!(u[24..48], |i, left, right| { d[i] = 1000.0 * (left - 2.0 * u[i] + right) });
    });
    let problem = Problem::new(reaction, task.start::<48>(), (task.t0, task.t1)).split(diffusion);
    outcome(problem.rtol(task.rtol).atol(task.atol).save(Save::End).solve(M::default()), end)
}

/// Fisher's equation on a ring of `points`, whole for KenCarp4 and split for Ark436. Both have exact Jacobians.
fn fisher(points: usize) {
    let name = format!("fisher_{points}");
    if !wanted(&name) {
        return;
    }
    let whole = field!(|_t, u, d| {
        diffuse(u, d);
        d.iter_mut().zip(u).for_each(|(d, &u)| *d += u * (1.0 - u));
    });
    let growth = field!(|_t, u, d| d.iter_mut().zip(u).for_each(|(d, &u)| *d = u * (1.0 - u)));
    let bump = |i: usize| 0.5 * (10.0 * ((TAU * i as f64 / points as f64).cos() - 1.0)).exp();
    let start: Vec<f64> = (0..points).map(bump).collect();
    let whole = Problem::new(whole, start.clone(), (0.0, 3.0)).save(Save::End);
    let split =
        Problem::new(growth, start, (0.0, 3.0)).split(field!(|_t, u, d| diffuse(u, d))).save(Save::End);
    let reference = whole.clone().rtol(1e-13).atol(1e-15).solve(Radau9).unwrap();
    let contestants = [
        ("kutta", "kencarp4", whole.boxed(), KenCarp4::TABLEAU),
        ("kutta split", "ark436", split.boxed(), Ark436::TABLEAU),
    ];
    for (library, method, problem, tableau) in contestants {
        sweep_tolerances([library, method, &name], &mut |rtol| {
            let problem = problem.clone().rtol(rtol).atol(1e-3 * rtol);
            let solution = problem.solve(tableau).map_err(text)?;
            let seconds = least_seconds(cpu_seconds, &mut || drop(black_box(problem.solve(tableau))));
            let stats = solution.stats();
            Ok((relative_error(solution.end(), reference.end()), seconds, (stats.steps, stats.evaluations)))
        });
    }
}

#[inline(always)]
fn diffuse<S: Scalar>(u: &[Num<S>], d: &mut [Num<S>]) {
    let (n, rate) = (u.len(), (u.len() * u.len()) as f64 / 50.0);
    for i in 0..n {
        let (left, right) = (if i == 0 { n - 1 } else { i - 1 }, if i + 1 == n { 0 } else { i + 1 });
        d[i] = rate * (u[left] - 2.0 * u[i] + u[right]);
    }
}

fn main() {
    [64, 256].into_iter().for_each(fisher);
    sweep!("kutta", rosenbrock: stiff, further_stiff);
    sweep!("kutta second order", nystrom: Pleiades, Kepler, FermiPastaUlam);
    sweep!("kutta", vern9: Pleiades, Kepler, FermiPastaUlam);
    sweep("kutta split", "brusselator", &[("ark436", split::<Ark436>), ("ark548", split::<Ark548>)]);
    sweep("kutta", "brusselator", &[("kencarp4", solve_stiff::<Brusselator, KenCarp4, 48>)]);
}
