//! The crate differential-equations, on arrays, with analytic Jacobians and no stored trajectory.

use benchmark::{MAX_STEPS, Method, Problem, sweep, text};
use differential_equations::ode::{OrdinaryNumericalMethod, solve_ode};
use differential_equations::prelude as de;

struct System<P, const N: usize>(P);

impl<P: Problem<N>, const N: usize> de::ODE<f64, [f64; N]> for System<P, N> {
    fn diff(&self, t: f64, u: &[f64; N], d: &mut [f64; N]) {
        self.0.rhs(t, u, d);
    }
    fn jacobian(&self, _: f64, u: &[f64; N], m: &mut de::Matrix<f64>) {
        self.0.jac_into(u, m);
    }
}

struct Discard;

impl<const N: usize> de::Solout<f64, [f64; N]> for Discard {
    fn solout<I: ?Sized>(
        &mut self,
        _: f64,
        _: f64,
        _: &[f64; N],
        _: &[f64; N],
        _: &mut I,
        _: &mut de::Solution<f64, [f64; N]>,
    ) -> de::ControlFlag<f64, [f64; N]> {
        de::ControlFlag::Continue
    }
}

macro_rules! solve {
    ($family:ident :: $method:ident) => {
        solve!(|t| de::$family::$method())
    };
    (|$t:ident| $solver:expr) => {
        |$t, end| {
            let mut solver = $solver.rtol($t.rtol).atol($t.atol).max_steps(MAX_STEPS);
            let system = System::<P, N>(P::of($t));
            let out = solve_ode(&mut solver, &system, $t.t0, $t.t1, &$t.start::<N>(), &mut Discard);
            let out = out.map_err(text)?;
            end.copy_from_slice(OrdinaryNumericalMethod::y(&solver));
            Ok((out.steps.accepted, out.evals.function))
        }
    };
}

/// On mildly stiff problems an explicit pair can win, but not one of high order.
fn low_order<P: Problem<N>, const N: usize>() -> Vec<Method> {
    vec![
        ("dopri5", solve!(ExplicitRungeKutta::dopri5)),
        ("cash_karp", solve!(ExplicitRungeKutta::cash_karp)),
        ("dop853", solve!(ExplicitRungeKutta::dop853)),
    ]
}

fn verner<P: Problem<N>, const N: usize>() -> Vec<Method> {
    vec![
        ("verner65", solve!(ExplicitRungeKutta::rkv655e)),
        ("verner76", solve!(ExplicitRungeKutta::rkv766e)),
        ("verner87", solve!(ExplicitRungeKutta::rkv877e)),
        ("verner98", solve!(ExplicitRungeKutta::rkv988e)),
    ]
}

fn implicit<P: Problem<N>, const N: usize>() -> Vec<Method> {
    vec![
        ("radau5", solve!(ImplicitRungeKutta::radau5)),
        // Without `h0` this BDF gives up at t0 on tight tolerances.
        ("bdf", solve!(|t| de::BackwardDifferentiationFormula::adaptive().h0(1e-3 * t.rtol.sqrt()))),
    ]
}

fn main() {
    sweep!("differential-equations", low_order: non_stiff, stiff, ensembles, further_small, unseen, FermiPastaUlam);
    sweep!("differential-equations", verner: non_stiff, ensembles, further_small, unseen);
    sweep!("differential-equations", implicit: stiff, RobertsonEnsemble, further_stiff, unseen_stiff);
}
