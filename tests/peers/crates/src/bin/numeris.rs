//! The crate numeris. By default it accepts any step under 1e-6 whatever its error, hence `min_step`.

use benchmark::{MAX_STEPS, Method, Problem, sweep, text};
use numeris::Vector;
use numeris::ode::{self, RKAdaptive, Rosenbrock};

// Inlined so that returning by value costs no copy.
#[inline(always)]
fn slope<P: Problem<N>, const N: usize>(system: P, t: f64, u: &Vector<f64, N>) -> Vector<f64, N> {
    let mut d = Vector::zeros();
    system.rhs_slice(t, u.as_slice(), d.as_mut_slice());
    d
}

#[inline(always)]
fn jacobian<P: Problem<N>, const N: usize>(system: P, u: &Vector<f64, N>) -> numeris::Matrix<f64, N, N> {
    let mut m = numeris::Matrix::zeros();
    system.jac_into(u.as_slice(), &mut m);
    m
}

macro_rules! solve {
    ($method:ident $(, $jac:ident)?) => {
        |t, end| {
            let settings = ode::AdaptiveSettings {
                rel_tol: t.rtol, abs_tol: t.atol, min_step: 0.0, max_steps: MAX_STEPS,
                ..Default::default()
            };
            let (system, u0) = (P::of(t), Vector::from_array(t.start::<N>()));
            let out = ode::$method::integrate(t.t0, t.t1, &u0, |t, u| slope(system, t, u), $(|_, u| $jac(system, u),)? &settings);
            let out = out.map_err(text)?;
            end.copy_from_slice(out.y.as_slice());
            Ok((out.accepted, out.evals))
        }
    };
}

fn low_order<P: Problem<N>, const N: usize>() -> Vec<Method> {
    vec![("tsit5", solve!(RKTS54))]
}

fn verner<P: Problem<N>, const N: usize>() -> Vec<Method> {
    vec![("verner65", solve!(RKV65)), ("verner87", solve!(RKV87)), ("verner98", solve!(RKV98NoInterp))]
}

fn implicit<P: Problem<N>, const N: usize>() -> Vec<Method> {
    vec![("rodas4", solve!(RODAS4, jacobian))]
}

fn main() {
    sweep!("numeris", low_order: non_stiff, stiff, ensembles, further_small, unseen, FermiPastaUlam);
    sweep!("numeris", verner: non_stiff, ensembles, further_small, unseen, FermiPastaUlam);
    sweep!("numeris", implicit: stiff, RobertsonEnsemble, further_stiff, unseen_stiff);
}
