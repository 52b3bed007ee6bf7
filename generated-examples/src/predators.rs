//! The comparison of ProbNumDiffEq.jl's poster: a classic solver and a filter, both at loose tolerances.

use kutta::methods::Tsit5;
use kutta::plot::{self, Figure};
use kutta::prelude::*;
use kutta::{Error, Field, Posterior, Solution};

pub const NAMES: [&str; 2] = ["prey", "predators"];

pub fn problem() -> Problem<impl Field<[f64; 2]> + Clone + Sync, [f64; 2]> {
    let lotka_volterra = field!(|_t, u, du| {
        du[0] = 0.5 * u[0] - 0.05 * u[0] * u[1];
        du[1] = -0.5 * u[1] + 0.05 * u[0] * u[1];
    });
    Problem::new(lotka_volterra, [20.0, 20.0], (0.0, 20.0))
}

pub fn reference() -> Result<Solution<[f64; 2]>, Error> {
    Ok(problem().rtol(1e-12).atol(1e-12).solve(Tsit5)?)
}

pub struct Loose {
    pub reference: Solution<[f64; 2]>,
    pub classic: Solution<[f64; 2]>,
    pub filter: Posterior<[f64; 2]>,
}

impl Loose {
    pub fn solve() -> Result<Self, Error> {
        let loose = problem().atol(0.1).rtol(1.0);
        Ok(Self {
            reference: reference()?,
            classic: loose.solve(Tsit5)?,
            filter: loose.solve(Ek0::<5>::new())?,
        })
    }

    pub fn figure(&self) -> Result<Figure, Error> {
        let classic = plot::solution(&self.classic, NAMES)?.title("Tsit5");
        let filter = plot::posterior(&self.filter, NAMES)?.title("EK0 of order 5");
        let both = Figure::grid("Lotka-Volterra at atol 0.1 and rtol 1", 2, [classic, filter]);
        Ok(both.against("true solution", plot::solution(&self.reference, ..)?).y_range(0.0..=32.0))
    }
}
