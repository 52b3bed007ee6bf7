//! Algebraic variables at the start and after jumps.

use crate::both_ways;
use crate::kinds::{Kind, all};
use kutta::fit::Fit;
use kutta::methods::Radau5;
use kutta::nalgebra::DMatrix;
use kutta::prelude::*;
use kutta::{Dual, ErrorKind, Observations};
use kutta_tests::assert_near;
use rand::{RngExt, SeedableRng};

fn kinds() -> impl Iterator<Item = Kind<f64>> {
    all().into_iter().filter(|kind| kind.takes_constraints)
}

fn mass() -> DMatrix<f64> {
    DMatrix::from_row_slice(2, 2, &[1.0, 0.0, 0.0, 0.0])
}

#[test]
fn a_steep_equation_is_solved_after_a_jump() {
    let cell = field!(|t, u, p, du| {
        let rate = 0.1 * (u[1] / 0.05).sinh();
        (du[0], du[1]) = (-0.01 * rate, 2.0 * f64::from(t >= p[0]) - rate);
    });
    for (time, stops) in [(1.0, vec![1.0]), (1.0, vec![]), (3.0, vec![])] {
        for (way, case) in both_ways!(cell.params([time]), [1.0, 0.0], (0.0, 3.0)).into_iter().enumerate() {
            for kind in kinds() {
                let end = kind.run(&case.clone().mass_matrix(mass()).stops(&stops));
                assert_near!(end.u[0], 1.0 - 0.02 * (3.0 - time), 1e-6, "{} {way}", kind.name);
                assert!(time == 3.0 || (end.u[1] - 0.184475).abs() < 1e-6, "{} {way}: {end:?}", kind.name);
            }
        }
    }
}

#[test]
fn a_threshold_may_switch_an_algebraic_equation() {
    let valve =
        field!(|_t, u, du| (du[0], du[1]) = (-u[1], u[1] - u[0] * if u[0] > 0.25 { 2.0 } else { 0.1 }));
    for (way, case) in both_ways!(valve, [1.0, 0.0], (0.0, 2.0)).into_iter().enumerate() {
        for kind in kinds() {
            let end = kind.run(&case.clone().mass_matrix(mass()));
            assert_near!(
                end.u[1],
                0.025 * f64::exp(-0.1 * (2.0 - f64::ln(2.0))),
                1e-6,
                "{} {way}",
                kind.name
            );
        }
    }
}

#[test]
fn the_start_is_a_guess() {
    let cubic = field!(|_t, u, p, du| (du[0], du[1]) = (-u[1], u[1].powi(3) + u[1] - p[0] * u[0]));
    for guess in [1.213, 0.0, -50.0, 1e6] {
        for case in both_ways!(cubic.params([3.0]), [1.0, guess], (0.0, 2.0)) {
            for kind in kinds() {
                assert_near!(
                    kind.run(&case.clone().mass_matrix(mass())).u[0],
                    0.00912262,
                    1e-7,
                    "{} from {guess}",
                    kind.name
                );
            }
        }
    }
    let data = Observations::new(&[2.0], &[[0.00912262]], 1e-6).unwrap().components(&[0]);
    let problem = |p| Problem::new(cubic.params(p), [Dual::from(1.0); 2], (0.0, 2.0)).mass_matrix(mass());

    assert_near!(Fit::new([2.0], &data, problem).least_squares(Radau5).unwrap().values()[0], 3.0, 1e-4);
}

#[test]
fn only_equations_without_a_solution_are_refused() {
    // Newton's method alone is singular at the first guess, and stops at a local minimum from the second.
    let flat =
        Problem::new(field!(|_t, u, du| du[1] = u[1].powi(3) - u[0]), vec![8.0, 0.0], (0.0, 1.0)).boxed();
    let dented = Problem::new(
        field!(|_t, u, du| du[1] = u[1].powi(3) - 2.0 * u[1] + u[0]),
        vec![4.0, 1.0],
        (0.0, 1.0),
    )
    .boxed();
    let none =
        Problem::new(field!(|_t, u, du| du[1] = u[1] * u[1] + u[0]), vec![1.0, 1.5], (0.0, 1.0)).boxed();
    for kind in kinds() {
        assert_near!(kind.run(&flat.clone().mass_matrix(mass())).u[1], 2.0, 1e-8, "{}", kind.name);
        assert_near!(kind.run(&dented.clone().mass_matrix(mass())).u[1], -2.0, 1e-8, "{}", kind.name);
        assert_eq!(
            kind.fail(&none.clone().mass_matrix(mass())).kind(),
            ErrorKind::NotConverged,
            "{}",
            kind.name
        );
    }
}

#[test]
fn any_network_of_capacitors_is_a_mass_matrix() {
    let mut rng = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(1172);
    let random = (0..300).map(|_| [(); 2].map(|()| f64::from(rng.random_range(1..40))));
    let (decay, radau) =
        (field!(|_t, u, du| (0..3).for_each(|i| du[i] = -u[i])), kinds().collect::<Vec<_>>());
    for (index, [a, b]) in [[22.0, 10.0]].into_iter().chain(random).enumerate() {
        let mass = DMatrix::from_row_slice(3, 3, &[a + b, -a, -b, -a, a + b, -b, -b, -b, 2.0 * b]);
        let case = Problem::new(decay, vec![1.0, -1.0, 0.0], (0.0, 10.0)).mass_matrix(mass).boxed();
        for kind in radau.iter().filter(|kind| index == 0 || kind.name == "Radau5") {
            assert_near!(
                kind.run(&case).u[0],
                f64::exp(-10.0 / (2.0 * a + b)),
                1e-6,
                "{} with {a} and {b}",
                kind.name
            );
        }
    }
}
