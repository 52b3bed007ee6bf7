//! What cannot be solved right is refused, with its cause.

use crate::kinds::some;
use kutta::ErrorKind;
use kutta::methods::{Heun, Tsit5};
use kutta::prelude::*;
use kutta_tests::assert_near;

#[test]
fn a_wrong_jacobian_gives_no_wrong_result() {
    for claim in [-1e20, -1e9, -1e3, -2.0, 0.0, 1e9] {
        let decay = Problem::new(field!(|_t, u, du| du[0] = -u[0]), vec![1.0], (0.0, 1.0));
        let case = decay.jacobian(move |_, _, j| j[(0, 0)] = claim).boxed();
        for kind in some() {
            match kind.attempt(&case) {
                Ok(end) => assert_near!(end.u[0], 0.367879, 1e-4, "{} with {claim}", kind.name),
                Err(error) => {
                    assert!(error.to_string().contains("Jacobian"), "{} with {claim}: {error}", kind.name)
                }
            }
        }
    }
}

#[test]
fn statistics_leave_out_failed_members_only_on_request() {
    let relaxing = field!(|_t, u, p, du| du[0] = p[0] * (1.0 - u[0]));
    let member = |i: usize| {
        Problem::new(relaxing.params([10f64.powi(i as i32 - 2)]), [0.0], (0.0, 1.0)).max_steps(1000)
    };
    let ensemble = Ensemble::solve(11, member, Tsit5);
    let error = ensemble.at(1.0).unwrap_err();
    assert!(error.to_string().contains("5 of 11 members"), "{error}");
    assert_eq!(
        (ensemble.survivors_at(1.0).unwrap().states().len(), ensemble.at(1e-9).unwrap().states().len()),
        (6, 11)
    );
    let stopped = |i: usize| member(i).event(Crossing::Up, |_, u| u[0] - 0.5, |_, _| Flow::Stop);
    assert_eq!(Ensemble::solve(4, stopped, Tsit5).at(1.0).unwrap().states().len(), 2);
}

#[test]
fn a_field_that_resizes_its_result_is_named() {
    for size in [0, 2] {
        let field =
            move |t: f64, _: &Vec<f64>, du: &mut Vec<f64>| du.resize(if t > 0.5 { size } else { 1 }, 1.0);
        for kind in some() {
            let error = kind.fail(&Problem::new(field, vec![1.0], (0.0, 1.0)).boxed());
            assert!(
                error.kind() == ErrorKind::InvalidInput && error.to_string().contains("components"),
                "{}: {error:?}",
                kind.name
            );
        }
    }
}

#[test]
fn saved_steps_end_at_their_limit_with_what_was_computed() {
    let drift = field!(|_t, _u, du| du[0] = 1.0.into());
    let wide = Problem::new(drift, vec![0.0; 20_000], (0.0, 1e5)).fixed_step(1.0).boxed();
    // Each step keeps one state at least, and ten at most.
    let assert_cut_short = |kind: ErrorKind, (end, last): (f64, f64), early: f64| {
        assert!(kind == ErrorKind::TooLarge && (1250.0..=12_500.0).contains(&end), "{kind:?} at {end}");
        assert_near!(last, end, 1e-6);
        assert_near!(early, 10.5, 1e-6);
    };
    {
        let failure = wide.solve(Heun::TABLEAU).unwrap_err();
        let kept = failure.partial().unwrap();
        assert!(failure.to_string().contains("2 GB"), "{failure}");
        assert_cut_short(failure.kind(), (kept.end_time(), kept.end()[0]), kept.at(10.5).unwrap()[0]);
    }
    let failure = wide.solve(Ek0::<6>::new().smooth(false).calibration(Calibration::Global)).unwrap_err();
    let kept = failure.partial().unwrap();
    assert_cut_short(
        failure.kind(),
        (kept.end_time(), kept.end().mean()[0]),
        kept.at(10.5).unwrap().mean()[0],
    );
}
