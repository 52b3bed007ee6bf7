//! The crate ivp, through its low-level solvers, which hand the end value to a callback only.

use benchmark::{MAX_STEPS, Method, Problem, sweep, text};
use ivp::methods::{BDF, DOP853, DOPRI5, LSODA, RADAU};
use ivp::prelude as iv;

struct System<P, const N: usize>(P);

impl<P: Problem<N>, const N: usize> iv::FirstOrderSystem for System<P, N> {
    fn derivative(&self, t: f64, u: &[f64], d: &mut [f64]) {
        self.0.rhs_slice(t, u, d);
    }
    fn jac(&self, _: f64, u: &[f64], m: &mut iv::Matrix) {
        self.0.jac_into(u, m);
    }
}

struct KeepEnd<'a>(f64, &'a mut [f64]);

impl ivp::solout::SolOut for KeepEnd<'_> {
    fn solout(
        &mut self,
        _: f64,
        t: &mut f64,
        u: &mut [f64],
        _: Option<&iv::StepInterpolant>,
    ) -> iv::ControlFlag {
        if (*t - self.0).abs() < 1e-9 {
            self.1.copy_from_slice(u);
        }
        iv::ControlFlag::Continue
    }
}

macro_rules! solve {
    ($builder:expr) => {
        |t, end| {
            let (solver, system) = ($builder.max_steps(MAX_STEPS).build(), System::<P, N>(P::of(t)));
            let mut end = KeepEnd(t.t1, end);
            let out = solver.solve(&system, t.t0, t.u0, t.t1, t.rtol.into(), t.atol.into(), Some(&mut end));
            let out = out.map_err(text)?;
            out.is_ok().then_some((out.steps.accepted, out.evals.ode)).ok_or_else(|| text(out.status))
        }
    };
}

fn explicit<P: Problem<N>, const N: usize>() -> Vec<Method> {
    vec![
        ("dopri5", solve!(DOPRI5::builder().dense_output(false).stiff_test(usize::MAX))),
        ("dop853", solve!(DOP853::builder().dense_output(false).stiff_test(usize::MAX))),
    ]
}

fn implicit<P: Problem<N>, const N: usize>() -> Vec<Method> {
    vec![
        // Without `mass_storage` the low-level Radau solves with a zero mass matrix.
        ("radau5", solve!(RADAU::builder().dense_output(false).mass_storage(iv::MatrixStorage::Identity))),
        ("bdf", solve!(BDF::builder())),
        ("lsoda", solve!(LSODA::builder().jacobian_source(iv::JacobianSource::UserProvided))),
    ]
}

fn main() {
    sweep!("ivp", explicit: non_stiff, stiff, ensembles, further_small, unseen, further_wide);
    sweep!("ivp", implicit: stiff, RobertsonEnsemble, further_stiff, unseen_stiff);
}
