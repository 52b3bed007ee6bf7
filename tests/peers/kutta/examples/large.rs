//! kutta on a large problem, which it gets as a `Model` and nothing else.

use benchmark::large::{Large, contend};
use benchmark::text;
use kutta::LinearMethod;
use kutta::methods::*;
use kutta::prelude::*;

struct Equations<'p>(&'p Large);

impl Model for Equations<'_> {
    fn eval<S: Scalar>(&self, _t: Num<S>, u: &[Num<S>], _p: &[Num<S>], du: &mut [Num<S>]) {
        self.0.field(u, du);
    }
}

fn main() -> Result<(), String> {
    contend(|large, method, rtol| {
        let problem = Problem::new(Equations(large).field(), large.start.clone(), (0.0, large.end));
        let problem = problem.rtol(rtol).atol(1e-3 * rtol).save(Save::End);
        let (method, problem) = match method.split_once('+') {
            Some((method, "dense")) => (method, problem.linear_method(LinearMethod::Dense)),
            Some((method, "sparse")) => (method, problem.linear_method(LinearMethod::Sparse)),
            Some((method, "krylov")) => (method, problem.linear_method(LinearMethod::Krylov)),

            Some((method, "free")) => (method, problem.linear_method(LinearMethod::MatrixFree)),
            _ => (method, problem),
        };
        if method == "ek1" {
            let posterior = problem.solve(Ek1::<5>::new()).map_err(text)?;
            eprintln!("{:?}", posterior.stats());
            return Ok((posterior.end().mean().clone(), posterior.stats().steps));
        }
        let solution = match method {
            "auto" => problem.solve(Auto),
            "tsit5" => problem.solve(Tsit5),
            "stabilised" => problem.solve(Stabilised),
            "radau5" => problem.solve(Radau5),
            "kencarp4" => problem.solve(KenCarp4),
            "rodas5p" => problem.solve(Rodas5P),
            _ => return Err(format!("there is no method {method}")),
        };
        let solution = solution.map_err(text)?;
        eprintln!("{:?}", solution.stats());
        Ok((solution.end().clone(), solution.stats().steps))
    })
}
