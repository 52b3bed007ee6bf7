//! Inputs that break filters.

use crate::Choice;
use kutta::prelude::*;
use kutta_tests::assert_near;
use kutta_tests::zoo::{Known, Zoo};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

#[test]
fn smoothing_is_stable_at_high_orders_on_a_stiff_problem() {
    let problem = Zoo::ProtheroRobinson.problem(&[2.0], (0.0, 1.0)).rtol(1e-10).atol(1e-10);
    let dynamic = Calibration::Dynamic;
    let seventh = [true, false]
        .map(|smooth| problem.solve(Ek1::<7>::new().calibration(dynamic).smooth(smooth)).unwrap());
    let eleventh = [true, false].map(|smooth| {
        Choice { smooth, ..Choice::new(true, 11) }.calibrated(dynamic).solve(&problem).unwrap()
    });
    for [smoothed, filtered] in [seventh, eleventh] {
        for ((t, smoothed), filtered) in smoothed.times().iter().zip(smoothed.states()).zip(filtered.states())
        {
            assert_near!(smoothed.mean()[0], t.cos() + (-1000.0 * t).exp(), 1e-8, "at {t}");
            assert!(smoothed.std()[0] <= filtered.std()[0] * (1.0 + 1e-8));
        }
    }
}

#[test]
fn order_eleven_takes_tiny_steps() {
    for (jacobian, h) in [(false, 1e-5), (true, 1e-5), (false, 1e-9), (true, 1e-9)] {
        let exact = |t: f64| 1.0 / (1.0 + 7.0 * (-3.0 * t).exp());
        let problem = Zoo::Logistic.problem(&[0.125], (0.0, 200.0 * h));
        for problem in [problem.clone().fixed_step(h), problem.max_step(h)] {
            let found = Choice::new(jacobian, 11).solve(&problem).unwrap().at(77.7 * h).unwrap();
            assert_near!(found.mean()[0], exact(77.7 * h), 1e-12, "{jacobian}, {h}");
            assert_near!(found.mean()[0], exact(77.7 * h), 4.0 * found.std()[0], "{jacobian}, {h}");
            assert!(found.std()[0] < 1e-11);
        }
    }
}

#[test]
fn an_equilibrium_has_finite_samples_under_every_calibration() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for calibration in [Calibration::Checked, Calibration::Dynamic, Calibration::Global] {
        for (jacobian, order, start) in [(false, 3, 1.0), (true, 3, 0.0), (true, 8, 1.0), (false, 11, 1.0)] {
            let posterior = Choice::new(jacobian, order)
                .calibrated(calibration)
                .solve(&Zoo::Logistic.problem(&[start], (0.0, 5.0)))
                .unwrap();
            assert!(posterior.stats().steps < 100);
            for sample in posterior.sample(&[0.0, 1.0, 2.2, 5.0], &mut rng).unwrap() {
                assert_near!(sample[0], start, 1e-12, "{calibration:?}, {order}");
            }
        }
    }
}

#[test]
fn components_of_very_different_sizes_cost_no_more_steps() {
    let known = Known::named("two_scales");
    for choice in
        [Choice::new(false, 4), Choice::new(true, 4), Choice::new(true, 4).calibrated(Calibration::Dynamic)]
    {
        let posterior = choice.solve(&known.problem().rtol(1e-8).atol([1e-18, 1.0])).unwrap();
        assert!(posterior.stats().steps < 600, "{choice:?}: {:?}", posterior.stats());
        (0..2).for_each(|i| {
            assert_near!(posterior.end().mean()[i] / known.states[49][i], 1.0, 1e-6, "{choice:?}")
        });
    }
}

#[test]
fn the_default_does_not_run_away_on_a_fixed_grid() {
    let posterior =
        Choice::new(true, 8).solve(&Zoo::Logistic.problem(&[0.125], (0.0, 2.0)).fixed_step(0.125)).unwrap();
    assert_near!(posterior.end().mean()[0], 1.0 / (1.0 + 7.0 * f64::exp(-6.0)), 1e-5);
}

#[test]
fn checking_leaves_the_mean_alone() {
    let known = Known::named("brusselator");
    for (problem, underlying) in
        [(known.problem(), Calibration::Dynamic), (known.problem().fixed_step(0.01), Calibration::Global)]
    {
        for choice in [Choice::new(false, 3), Choice::new(true, 3)] {
            let [checked, plain] =
                [choice, choice.calibrated(underlying)].map(|choice| choice.solve(&problem).unwrap());
            assert_eq!(checked.times().len(), plain.times().len(), "{choice:?}");
            // The two smooth by different arithmetic.
            for (&t, plain) in plain.times().iter().zip(plain.states()) {
                let checked = checked.at(t).unwrap();
                (0..2).for_each(|i| {
                    assert_near!(checked.mean()[i], plain.mean()[i], 1e-12, "{choice:?} at {t}")
                });
            }
            let (t, error) = checked.estimated_errors().last().unwrap();
            let truth = known.states[49][0] - checked.end().mean()[0];
            assert_near!(error[0], truth, 0.2 * truth.abs(), "{choice:?} at {t}");
        }
    }
}
