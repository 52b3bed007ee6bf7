//! The crate ode_solvers. It stores every step; `Sparse` at least spares the dense output.

use benchmark::{MAX_STEPS, Method, Problem, sweep, text};
use ode_solvers::{OutputType, SVector};

struct System<P, const N: usize>(P);

impl<P: Problem<N>, const N: usize> ode_solvers::System<f64, SVector<f64, N>> for System<P, N> {
    fn system(&self, t: f64, u: &SVector<f64, N>, d: &mut SVector<f64, N>) {
        self.0.rhs(t, &u.data.0[0], &mut d.data.0[0]);
    }
}

macro_rules! solve {
    ($solver:ident, $beta:expr, $shrink:expr, $grow:expr) => {
        |t, end| {
            #[rustfmt::skip]
            let mut solver = ode_solvers::$solver::from_param(
                System(P::of(t)), t.t0, t.t1, 0.0, SVector::from(t.start::<N>()), t.rtol, t.atol, 0.9, $beta,
                $shrink, $grow, t.t1 - t.t0, 0.0, MAX_STEPS as u32, u32::MAX, OutputType::Sparse,
            );
            let stats = solver.integrate().map_err(text)?;
            end.copy_from_slice(solver.y_out().last().unwrap().as_slice());
            Ok((stats.accepted_steps as usize, stats.num_eval as usize))
        }
    };
}

fn explicit<P: Problem<N>, const N: usize>() -> Vec<Method> {
    vec![("dopri5", solve!(Dopri5, 0.04, 0.2, 10.0)), ("dop853", solve!(Dop853, 0.0, 0.333, 6.0))]
}

fn main() {
    sweep!("ode_solvers", explicit: non_stiff, stiff, ensembles, further_small, unseen);
}
