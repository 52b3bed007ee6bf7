//! The crate diffsol. It has heap vectors only, and takes the Jacobian as a product with a vector.

use benchmark::{MAX_STEPS, Method, Problem, sweep, text};
use diffsol::{NalgebraLU, OdeEquations, OdeSolverMethod, OdeSolverStopReason, Op};

macro_rules! solve {
    ($($method:tt)+) => {
        |t, end| {
            let system = P::of(t);
            let mut problem = diffsol::OdeBuilder::<diffsol::NalgebraMat<f64>>::new()
                .t0(t.t0)
                .rtol(t.rtol)
                .atol([t.atol])
                .rhs_implicit(
                    |u, _, t, d| system.rhs_slice(t, u, d),
                    |u, _, _, v, jv| {
                        let mut sum = [0.0; N];
                        system.jac(u.try_into().unwrap(), |i, j, a| sum[i] += a * v[j]);
                        jv.copy_from_slice(&sum)
                    },
                )
                .init(|_, _, u| u.copy_from_slice(t.u0), N)
                .build()
                .map_err(text)?;
            problem.ode_options.max_number_timesteps = MAX_STEPS;
            let mut solver = problem.$($method)+().map_err(text)?;
            solver.set_stop_time(t.t1).map_err(text)?;
            while !matches!(solver.step().map_err(text)?, OdeSolverStopReason::TstopReached) {}
            (0..N).for_each(|i| end[i] = solver.state().y[i]);
            Ok((solver.get_statistics().number_of_steps, problem.eqn.rhs().statistics().number_of_calls))
        }
    };
}

fn explicit<P: Problem<N>, const N: usize>() -> Vec<Method> {
    vec![("tsit45", solve!(tsit45))]
}

fn implicit<P: Problem<N>, const N: usize>() -> Vec<Method> {
    vec![
        ("bdf", solve!(bdf::<NalgebraLU<f64>>)),
        ("esdirk34", solve!(esdirk34::<NalgebraLU<f64>>)),
        ("tr_bdf2", solve!(tr_bdf2::<NalgebraLU<f64>>)),
    ]
}

fn main() {
    sweep!("diffsol", explicit: non_stiff);
    sweep!("diffsol", implicit: stiff, RobertsonEnsemble, unseen_stiff);
}
