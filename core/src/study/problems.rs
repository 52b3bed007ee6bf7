//! Test problems whose end values are known to about 1e-14, or to 1e-12 for [`hires`].
//!
//! They are `inline`, so that only programs which use them compile them.

use super::TestProblem;
use crate::methods::Radau9;
use crate::{Field, Method, Problem, Save, field};
use std::f64::consts::{E, TAU};

/// Fehlberg's problem, with the solution `(exp(sin t^2), exp(cos t^2))`. It is nonlinear and depends on time,
/// so it tests all order conditions.
#[inline]
pub fn fehlberg() -> TestProblem<impl Field<[f64; 2]> + Field<Vec<f64>> + Clone, [f64; 2]> {
    let field = field!(|t, u, du| {
        du[0] = 2.0 * t * u[0] * u[1].ln();
        du[1] = -2.0 * t * u[1] * u[0].ln();
    });
    let problem = Problem::new(field, [1.0, E], (0.0, 3.0));
    TestProblem::new("fehlberg", problem, [f64::sin(9.0).exp(), f64::cos(9.0).exp()])
}

/// The same with one equation as the stiff part, though it is not stiff. It tests an IMEX method's coupling too.
#[inline]
pub fn fehlberg_split() -> TestProblem<impl Field<[f64; 2]> + Field<Vec<f64>> + Clone, [f64; 2]> {
    let first = field!(|t, u, du| du[0] = 2.0 * t * u[0] * u[1].ln());
    let second = field!(|t, u, du| du[1] = -2.0 * t * u[1] * u[0].ln());
    let problem = Problem::new(first, [1.0, E], (0.0, 3.0)).split(second);
    TestProblem::new("fehlberg_split", problem, *fehlberg().end())
}

/// Fehlberg's second-order problem, with the positions `(cos t^2, sin t^2)`. It tests all order conditions of
/// methods whose force does not read the velocity.
#[inline]
pub fn fehlberg_second_order() -> TestProblem<impl Field<[f64; 4]> + Field<Vec<f64>> + Clone, [f64; 4]> {
    let field = field!(|t, u, du| {
        let (pull, turn) = (-4.0 * t * t, 2.0 / (u[0] * u[0] + u[1] * u[1]).sqrt());
        du.copy_from_slice(&[u[2], u[3], pull * u[0] - turn * u[1], pull * u[1] + turn * u[0]]);
    });
    let exact = |t: f64| {
        let (sin, cos) = (t * t).sin_cos();
        [cos, sin, -2.0 * t * sin, 2.0 * t * cos]
    };
    let problem = Problem::new(field, exact(1.0), (1.0, 5.0)).second_order();
    TestProblem::new("fehlberg_second_order", problem, exact(5.0))
}

/// One period of an orbit of eccentricity 0.5, as positions and then velocities.
#[inline]
pub fn kepler() -> TestProblem<impl Field<[f64; 4]> + Field<Vec<f64>> + Clone, [f64; 4]> {
    let field = field!(|_t, u, du| {
        let pull = -(u[0] * u[0] + u[1] * u[1]).sqrt().powi(3).recip();
        du.copy_from_slice(&[u[2], u[3], pull * u[0], pull * u[1]]);
    });
    let start = [0.5, 0.0, 0.0, f64::sqrt(3.0)];
    let problem = Problem::new(field, start, (0.0, TAU));
    TestProblem::new("kepler", problem, start)
}

/// Predators and prey. Not stiff.
#[inline]
pub fn lotka_volterra() -> TestProblem<impl Field<[f64; 2]> + Field<Vec<f64>> + Clone, [f64; 2]> {
    let field = field!(|_t, u, du| {
        du[0] = 0.5 * u[0] - 0.05 * u[0] * u[1];
        du[1] = -0.5 * u[1] + 0.05 * u[0] * u[1];
    });
    let problem = Problem::new(field, [20.0, 20.0], (0.0, 20.0));
    TestProblem::new("lotka_volterra", problem, [3.2582538450541088, 5.281929427439553])
}

/// A spiking neuron. Not stiff.
#[inline]
pub fn fitzhugh_nagumo() -> TestProblem<impl Field<[f64; 2]> + Field<Vec<f64>> + Clone, [f64; 2]> {
    let field = field!(|_t, u, du| {
        du[0] = 3.0 * (u[0] - u[0].powi(3) / 3.0 + u[1]);
        du[1] = -(u[0] - 0.2 + 0.2 * u[1]) / 3.0;
    });
    let problem = Problem::new(field, [-1.0, 1.0], (0.0, 20.0));
    TestProblem::new("fitzhugh_nagumo", problem, [1.8969418010147105, 0.3044810368949258])
}

/// Euler's equations of a free rigid body. Not stiff.
#[inline]
pub fn rigid_body() -> TestProblem<impl Field<[f64; 3]> + Field<Vec<f64>> + Clone, [f64; 3]> {
    let field = field!(|_t, u, du| {
        du.copy_from_slice(&[-2.0 * u[1] * u[2], 1.25 * u[0] * u[2], -0.5 * u[0] * u[1]]);
    });
    let problem = Problem::new(field, [1.0, 0.0, 0.9], (0.0, 50.0));
    TestProblem::new("rigid_body", problem, [-0.5413167125558308, 0.6647256091368396, 0.7957738031771736])
}

/// Van der Pol's relaxation oscillator. Stiff.
#[inline]
pub fn van_der_pol() -> TestProblem<impl Field<[f64; 2]> + Field<Vec<f64>> + Clone, [f64; 2]> {
    let field = field!(|_t, u, du| {
        du[0] = u[1];
        du[1] = 1000.0 * ((1.0 - u[0] * u[0]) * u[1] - u[0]);
    });
    let problem = Problem::new(field, [2.0, 0.0], (0.0, 6.3));
    TestProblem::new("van_der_pol", problem, [-1.675538160003628, 0.9264333406176528])
}

/// Robertson's three reactions. Stiff.
#[inline]
pub fn robertson() -> TestProblem<impl Field<[f64; 3]> + Field<Vec<f64>> + Clone, [f64; 3]> {
    let field = field!(|_t, u, du| {
        let (slow, medium, fast) = (0.04 * u[0], 1e4 * u[1] * u[2], 3e7 * u[1] * u[1]);
        du.copy_from_slice(&[medium - slow, slow - medium - fast, fast]);
    });
    let problem = Problem::new(field, [1.0, 0.0, 0.0], (0.0, 100.0));
    TestProblem::new("robertson", problem, [0.6172348823960877, 6.153591274639123e-06, 0.3827589640126376])
}

/// Eight reactants of a plant's response to light (Hairer and Wanner, volume II, IV.10). Stiff.
#[inline]
pub fn hires() -> TestProblem<impl Field<[f64; 8]> + Field<Vec<f64>> + Clone, [f64; 8]> {
    let field = field!(|_t, u, du| {
        let binding = 280.0 * u[5] * u[7];
        du[0] = -1.71 * u[0] + 0.43 * u[1] + 8.32 * u[2] + 0.0007;
        du[1] = 1.71 * u[0] - 8.75 * u[1];
        du[2] = -10.03 * u[2] + 0.43 * u[3] + 0.035 * u[4];
        du[3] = 8.32 * u[1] + 1.71 * u[2] - 1.12 * u[3];
        du[4] = -1.745 * u[4] + 0.43 * u[5] + 0.43 * u[6];
        du[5] = 0.69 * u[3] + 1.71 * u[4] - 0.43 * u[5] + 0.69 * u[6] - binding;
        du[6] = binding - 1.81 * u[6];
        du[7] = -du[6];
    });
    let problem = Problem::new(field, [1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0057], (0.0, 321.8122));
    TestProblem::new(
        "hires",
        problem,
        [
            0.0007371312573325542,
            0.00014424857263161596,
            5.888729740967339e-05,
            0.0011756513432831254,
            0.002386356198830949,
            0.0062389682527415995,
            0.002849998395185501,
            0.0028500016048144993,
        ],
    )
}

/// Fisher's equation `u' = u (1 - u) + u_xx / 50` on 64 points of a ring, split so that diffusion is the stiff part.
/// Its end value is a solve with [`Radau9`], to about 1e-13.
#[inline]
pub fn fisher() -> TestProblem<impl Field<Vec<f64>> + Clone, Vec<f64>> {
    const POINTS: usize = 64;
    let growth = field!(|_t, u, du| du.iter_mut().zip(u).for_each(|(du, &u)| *du = u * (1.0 - u)));
    let diffusion = field!(|_t, u, du| {
        for i in 0..POINTS {
            let curvature = u[(i + POINTS - 1) % POINTS] - 2.0 * u[i] + u[(i + 1) % POINTS];
            du[i] = curvature * (POINTS * POINTS) as f64 / 50.0;
        }
    });
    let bump = |i: usize| 0.5 * (10.0 * ((TAU * i as f64 / POINTS as f64).cos() - 1.0)).exp();
    let problem =
        Problem::new(growth, (0..POINTS).map(bump).collect::<Vec<_>>(), (0.0, 3.0)).split(diffusion);
    let reference = problem.clone().rtol(1e-13).atol(1e-15).save(Save::End).solve(Radau9::TABLEAU);
    let end = reference.expect("the problem is mild").end().clone();
    TestProblem::new("fisher", problem, end)
}
