//! Convergence studies and work-precision comparisons.

use kutta::methods::{Euler, Radau5, Rk4, Tsit5};
use kutta::prelude::*;
use kutta::study::{TestProblem, problems};
use kutta::{ErrorKind, Field, State};

#[test]
fn a_study_sees_the_order_of_methods_and_filters() {
    let problem = problems::fehlberg();
    let studies = [
        (problem.convergence(Euler), 1.0),
        (problem.convergence(Rk4), 4.0),
        (problem.convergence(Tsit5), 5.0),
        (problem.convergence(Radau5), 5.0),
        (problem.convergence(Ek0::<2>::new()), 3.0),
    ];
    for (study, order) in studies {
        let study = study.unwrap();
        assert!((study.order() - order).abs() < 0.3, "{study}");
        assert!(study.figure().to_svg().contains("observed order"));
    }
}

#[test]
fn an_end_value_of_few_digits_does_not_flatten_the_order() {
    let exact = problems::fehlberg();
    let study =
        |miss: f64| TestProblem::new("mine", exact.problem(), exact.end().map(|u| u + miss)).convergence(Rk4);
    for miss in [1e-9, 1e-10, 1e-11, 1e-12, 3e-13, 1e-13] {
        let study = study(miss).unwrap();
        assert!((study.order() - 4.0).abs() < 0.3, "{study}");
    }
    assert!(study(1e-2).unwrap_err().to_string().contains("stops falling"));
}

#[test]
fn a_comparison_adapts_whatever_steps_the_problem_had() {
    let plain = problems::fehlberg();
    let fixed = TestProblem::new("mine", plain.problem().fixed_step(0.1), *plain.end());
    let [plain, fixed] = [plain.compare().with(Tsit5), fixed.compare().with(Tsit5)]
        .map(|comparison| comparison.sweeps()[0].evaluations_at(1e-9).unwrap());
    assert_eq!(plain, fixed);
}

fn assert_reaches_its_end<F: Field<S> + Clone, S: State<Scalar = f64>>(test: TestProblem<F, S>) {
    let solution = test.problem().rtol(1e-12).atol(1e-15).save(Save::End).solve(Radau5).unwrap();
    for (found, expected) in solution.end().components().iter().zip(test.end().components()) {
        assert!((found - expected).abs() < 1e-8 * expected.abs() + 1e-10, "{found} {expected}");
    }
}

#[test]
fn the_problems_end_where_they_say() {
    assert_reaches_its_end(problems::fehlberg());
    assert_reaches_its_end(problems::kepler());
    assert_reaches_its_end(problems::lotka_volterra());
    assert_reaches_its_end(problems::fitzhugh_nagumo());
    assert_reaches_its_end(problems::rigid_body());
    assert_reaches_its_end(problems::van_der_pol());
    assert_reaches_its_end(problems::robertson());
    assert_reaches_its_end(problems::hires());
}

#[test]
fn a_comparison_counts_work_at_equal_error() {
    let comparison =
        problems::fehlberg().compare().with(Tsit5).with(Rk4).with_named("<filter>", Ek0::<2>::new());
    let [tsit5, rk4, _] = comparison.sweeps() else { panic!("three sweeps") };
    assert!(tsit5.evaluations_at(1e-9).unwrap() < rk4.evaluations_at(1e-9).unwrap());
    // A thousandth of the error takes 1000^(1/4) times the steps at order 4.
    let growth = rk4.evaluations_at(1e-9).unwrap() / rk4.evaluations_at(1e-6).unwrap();
    assert!((4.0..8.0).contains(&growth), "{comparison}");
    assert_eq!(tsit5.seconds_at(1e-20), None);
    assert!(comparison.to_string().contains("Tsit5") && comparison.figure().to_svg().contains("&lt;filter"));
}

#[test]
fn a_study_that_can_show_nothing_says_why() {
    let problem = || problems::fehlberg().problem();
    let wrong_end = TestProblem::new("mine", problem(), [9.0, 9.0]).convergence(Euler).unwrap_err();
    assert!(wrong_end.to_string().contains("check the end value"), "{wrong_end}");
    let not_finite = TestProblem::new("mine", problem(), [f64::NAN; 2]).convergence(Euler).unwrap_err();
    assert_eq!(not_finite.kind(), ErrorKind::NotFinite);
    let limited = TestProblem::new("mine", problem().max_steps(3), [1.0; 2]).compare().with(Tsit5);
    assert!(limited.sweeps()[0].runs.is_empty() && limited.to_string().contains("Tsit5 failed"));
}
