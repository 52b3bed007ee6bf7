//! The crate differential-equations-rs, on flat slices, with analytic Jacobians and no stored trajectory.

use benchmark::{Method, Outcome, Problem, Task, sweep, text};
use sciml::solvers::{explicit, implicit, multistep, rosenbrock};
use sciml::{OdeAlgorithm, OdeProblem, SaveMode, SolveOptions};

/// Its FBDF stalls at tight tolerances. No solve of this many steps wins a cell.
const MAX_STEPS: usize = 50_000;

fn solve<P: Problem<N>, const N: usize>(
    task: &Task,
    end: &mut [f64],
    method: impl OdeAlgorithm,
    stiff: bool,
) -> Outcome {
    let mut problem = OdeProblem::new(slope::<P, N>, task.u0, (task.t0, task.t1), P::of(task));
    if stiff {
        problem = problem.with_jacobian(|m, u, system: &P, _| {
            m.fill(0.0);
            system.jac(u.try_into().unwrap(), |i, j, value| m[i * N + j] = value);
        });
    }
    let options = SolveOptions::new().with_tolerances(task.atol, task.rtol);
    let options = options.with_save(SaveMode::Endpoints).with_max_steps(MAX_STEPS);
    let solution = sciml::solve(&problem, method, &options).map_err(text)?;
    end.copy_from_slice(solution.last_state());
    Ok((solution.stats().accepted_steps, solution.stats().rhs_evaluations))
}

fn slope<P: Problem<N>, const N: usize>(d: &mut [f64], u: &[f64], system: &P, t: f64) {
    system.rhs_slice(t, u, d);
}

fn non_stiff<P: Problem<N>, const N: usize>() -> Vec<Method> {
    vec![
        ("tsit5", |t, end| solve::<P, N>(t, end, explicit::Tsit5, false)),
        ("vern7", |t, end| solve::<P, N>(t, end, explicit::Vern7, false)),
        ("vern9", |t, end| solve::<P, N>(t, end, explicit::Vern9, false)),
    ]
}

fn stiff<P: Problem<N>, const N: usize>() -> Vec<Method> {
    vec![
        ("rosenbrock23", |t, end| solve::<P, N>(t, end, rosenbrock::Rosenbrock23, true)),
        ("rodas5p", |t, end| solve::<P, N>(t, end, rosenbrock::Rodas5P, true)),
        ("radau5", |t, end| solve::<P, N>(t, end, implicit::RadauIIA5, true)),
        ("fbdf", |t, end| solve::<P, N>(t, end, multistep::Fbdf, true)),
    ]
}

fn main() {
    sweep!("differential-equations-rs", non_stiff: non_stiff, ensembles, further_small, unseen, further_wide);
    sweep!("differential-equations-rs", stiff: stiff, RobertsonEnsemble, further_stiff, unseen_stiff);
}
