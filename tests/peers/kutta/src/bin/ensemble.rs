//! Ensembles of 10,000 members, on one core and on two.

use benchmark::problems::{LotkaVolterraEnsemble, RigidBodyEnsemble};
use benchmark::{Data, Task, least_seconds, numbers, relative_error, sweep_tolerances, text, wanted};
use contestant::{Posed, problem};
use kutta::methods::{CashKarp, Dop853, Tsit5, Vern7, Vern9};
use kutta::{Ensemble, Method, State};
use std::hint::black_box;
use std::sync::LazyLock;
use std::time::Instant;

fn wall_seconds() -> f64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_secs_f64()
}

fn sweep<P: Posed<N>, M: Method, const N: usize>() {
    let data = Data::read(P::NAME);
    let (base, strides) = (numbers(&data.json["base"]), numbers(&data.json["strides"]));
    let spread = |member: usize| {
        base.iter()
            .zip(&strides)
            .map(move |(base, stride)| base * (0.8 + 0.4 * (member as f64 * stride).fract()))
    };
    let params: Vec<f64> = (0..data.count).flat_map(spread).collect();
    let name = M::TABLEAU.name.to_lowercase();
    for (library, threads) in [("kutta", 1), ("kutta on two cores", 2)] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads");
        sweep_tolerances([library, &name, P::NAME], &mut |rtol| {
            let member =
                |i: usize| problem::<P, N>(&Task::new(&data, &params[i * base.len()..][..base.len()], rtol));
            let solve = || pool.install(|| Ensemble::solve(data.count, member, M::default()));
            let (ensemble, mut squares, mut work) = (solve(), 0.0, (0, 0));
            for (member, case) in
                ensemble.members().iter().step_by(data.count / data.cases.len()).zip(&data.cases)
            {
                let solution = member.as_ref().map_err(text)?;
                squares += relative_error(solution.end().components(), &case.end).powi(2);
                work = (work.0 + solution.stats().steps, work.1 + solution.stats().evaluations);
            }
            let seconds = least_seconds(wall_seconds, &mut || drop(black_box(solve())));
            Ok(((squares / data.cases.len() as f64).sqrt(), seconds, work))
        });
    }
}

fn sweep_methods<P: Posed<N>, const N: usize>() {
    if wanted(P::NAME) {
        sweep::<P, Tsit5, N>();
        sweep::<P, CashKarp, N>();
        sweep::<P, Vern7, N>();
        sweep::<P, Dop853, N>();
        sweep::<P, Vern9, N>();
    }
}

fn main() {
    sweep_methods::<LotkaVolterraEnsemble, _>();
    sweep_methods::<RigidBodyEnsemble, _>();
}
