//! Stiff kinks, and invariants that rounding would lose.

use crate::both_ways;
use crate::kinds::Case;
use kutta::methods::{Bs3, Dop853, Dopri5, Radau5, Rk4, Rodas4, Tsit5, Vern7, Vern9};
use kutta::prelude::*;
use kutta::{Solution, Solver};
use kutta_tests::assert_near;

type Any<'s> = &'s dyn Solver<Vec<f64>, Output = Solution<Vec<f64>>>;

/// The wall holds `u' = 2 cos t` at 1, to within 2 over its stiffness, and lets go at the maximum of the sine.
#[test]
fn a_solution_that_rests_on_a_stiff_kink_keeps_its_tolerance() {
    let wall = field!(|t, u, p, du| du[0] = 2.0 * t.cos() - p[0] * (u[0] - 1.0).max(0.0));
    let times: Vec<f64> = (6..40).map(|i| 0.1 * f64::from(i)).collect();
    let check = |solver: Any, name: &str, stiffness: f64, tolerance: f64| {
        for case in both_ways!(wall.params([stiffness]), [0.0], (0.0, 4.0)) {
            let case = case.rtol(tolerance).atol(tolerance).save(Save::At(times.clone()));
            for (t, u) in times.iter().zip(case.solve(solver).unwrap().states()) {
                let free = 2.0 * t.max(std::f64::consts::FRAC_PI_2).sin() - 1.0;
                assert_near!(
                    u[0],
                    free,
                    2.0 / stiffness + 20.0 * tolerance,
                    "{name} at {t} with {tolerance}"
                );
            }
        }
    };
    for tolerance in [1e-2, 3e-3, 1e-3, 1e-4] {
        check(&Auto, "Auto", 1e5, tolerance);
        check(&Auto, "Auto", 1e7, tolerance);
    }
    let (low, high) = ([Bs3::TABLEAU, Rk4::TABLEAU, Tsit5::TABLEAU], [Dopri5::TABLEAU, Dop853::TABLEAU]);
    for tableau in low.into_iter().chain(high).chain([Vern7::TABLEAU, Vern9::TABLEAU]) {
        [1e-2, 1e-3].into_iter().for_each(|tolerance| check(&tableau, tableau.name, 1e4, tolerance));
    }
}

/// E5 keeps `u[1] = u[2] + u[3]`, while those fall by twelve decades. In the end `u[1]` is `1 / (1.13e9 t)`.
#[test]
fn an_invariant_of_components_that_fall_far_is_kept() {
    let e5 = field!(|_t, u, du| {
        let rates = [7.89e-10 * u[0], 1.1e7 * u[0] * u[2], 1.13e9 * u[1] * u[2], 1.13e3 * u[3]];
        (du[0], du[1], du[3]) = (-rates[0] - rates[1], rates[0] - rates[2], rates[1] - rates[3]);
        du[2] = rates[0] - rates[1] - rates[2] + rates[3];
    });
    let cases: [Case; 2] = both_ways!(e5, [1.76e-3, 0.0, 0.0, 0.0], (0.0, 1e13));
    let weighed = cases[0].clone().mass_matrix(kutta::nalgebra::DMatrix::identity(4, 4));
    for case in cases.into_iter().chain([weighed]) {
        for solver in [&Auto as Any, &Radau5::TABLEAU, &Rodas4::TABLEAU] {
            let solution = case.solve(solver).unwrap();
            // The Test Set for IVP Solvers has 8.868e-23 and 8.855e-23 for these two.
            (1..=2).for_each(|i| assert_near!(solution.end()[i] / 8.861e-23, 1.0, 2e-3));
        }
    }
}

/// A leak that fast reactions all but hide is no rounding.
#[test]
fn a_total_that_leaks_is_not_restored() {
    let leaking = field!(|_t, u, du| {
        let exchange = 1e9 * (u[0] - u[1]);
        (du[0], du[1], du[2]) = (-exchange - 2e-3 * u[0], exchange, -u[2]);
    });
    let end = Problem::new(leaking, vec![1.0; 3], (0.0, 1.2e4)).solve(Radau5).unwrap().end()[0];
    assert_near!(end / f64::exp(-12.0), 1.0, 2e-3);
}
