//! Batches of 10,000 members, on one core and on two, and the same as an `Ensemble`.

use benchmark::problems::{LorenzEnsemble, LotkaVolterraEnsemble, RigidBodyEnsemble, RobertsonEnsemble};
use benchmark::{Data, Task, least_seconds, numbers, relative_error, sweep_tolerances, text, wanted};
use contestant::{Posed, problem};
use kutta::methods::{CashKarp, Rodas4, Rodas5P, Tsit5, Vern7, Vern9};
use kutta::{Auto, Ek0, Ensemble, Method, Solver, State, Trajectory};
use std::hint::black_box;
use std::sync::LazyLock;
use std::time::Instant;

fn wall_seconds() -> f64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_secs_f64()
}

/// `solve` takes every member's parameters, and gives their ends.
fn sweep(
    names: [&str; 3],
    threads: usize,
    solve: &(dyn Fn(&Data, &[f64], f64) -> Result<Vec<f64>, String> + Sync),
) {
    let data = Data::read(names[2]);
    let (base, strides) = (numbers(&data.json["base"]), numbers(&data.json["strides"]));
    let spread = |member: usize| {
        base.iter()
            .zip(&strides)
            .map(move |(base, stride)| base * (0.8 + 0.4 * (member as f64 * stride).fract()))
    };
    let params: Vec<f64> = (0..data.count).flat_map(spread).collect();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads");
    pool.install(|| {
        sweep_tolerances(names, &mut |rtol| {
            let ends = solve(&data, &params, rtol)?;
            let sample = ends.chunks(data.u0.len()).step_by(data.count / data.cases.len()).zip(&data.cases);
            let squares: f64 = sample.map(|(end, case)| relative_error(end, &case.end).powi(2)).sum();
            let seconds = least_seconds(wall_seconds, &mut || drop(black_box(solve(&data, &params, rtol))));
            Ok(((squares / data.cases.len() as f64).sqrt(), seconds, (0, 0)))
        });
    });
}

fn as_batch<P: Posed<N>, const N: usize>(
    [library, method]: [&str; 2],
    threads: usize,
    solver: impl Solver<P::State, Output: Trajectory<State = P::State>> + Sync + Copy,
) {
    sweep([library, method, P::NAME], threads, &|data, params, rtol| {
        let problem = problem::<P, N>(&Task::new(data, &data.cases[0].params, rtol));
        Ok(problem.batch().params(params).solve(solver).map_err(text)?.into_arrays().0)
    });
}

fn sweep_solvers<P: Posed<N>, const N: usize>(is_stiff: bool) {
    if !wanted(P::NAME) {
        return;
    }
    let explicit = [Tsit5::TABLEAU, CashKarp::TABLEAU, Vern7::TABLEAU, Vern9::TABLEAU];
    for &method in if is_stiff { &[Rodas4::TABLEAU, Rodas5P::TABLEAU][..] } else { &explicit } {
        as_batch::<P, N>(["kutta", &method.name.to_lowercase()], 1, method);
    }
    as_batch::<P, N>(["kutta Auto", "auto"], 1, Auto);
    as_batch::<P, N>(["kutta on two cores", "auto"], 2, Auto);
    if !is_stiff {
        as_batch::<P, N>(["kutta EK0", "ek0_4"], 1, Ek0::<4>::new());
    }
    sweep(["kutta Ensemble", "auto", P::NAME], 1, &|data, params, rtol| {
        let width = params.len() / data.count;
        let member = |i: usize| problem::<P, N>(&Task::new(data, &params[i * width..][..width], rtol));
        let mut ends = Vec::new();
        for member in Ensemble::solve(data.count, member, Auto).members() {
            ends.extend(member.as_ref().map_err(text)?.end().components());
        }
        Ok(ends)
    });
}

fn main() {
    sweep_solvers::<LotkaVolterraEnsemble, _>(false);
    sweep_solvers::<RigidBodyEnsemble, _>(false);
    sweep_solvers::<LorenzEnsemble, _>(false);
    sweep_solvers::<RobertsonEnsemble, _>(true);
}
