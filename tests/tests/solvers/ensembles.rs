//! Ensembles, across threads and lanes.

use kutta::methods::{Heun, Tsit5};
use kutta::prelude::*;
use kutta::{ErrorKind, ProbInts};
use kutta_tests::assert_near;

#[test]
fn members_that_keep_listed_times_share_lanes() {
    let decay = field!(|_t, u, p, du| du[0] = -p[0] * u[0]);
    for save in [Save::End, Save::At(vec![0.0, 1.0, 1.0, 1.5]), Save::Steps] {
        let member = |i: usize| {
            let dose = move |_, _, u: &mut [f64; 1]| u[0] += i as f64;
            Problem::new(decay.params([0.01 * i as f64]), [1.0], (0.0, 2.0))
                .actions([1.0], dose)
                .save(save.clone())
        };
        for (i, together) in Ensemble::solve(96, member, Tsit5).members().iter().enumerate() {
            let (together, alone) = (together.as_ref().unwrap(), member(i).solve(Tsit5).unwrap());
            let fall = f64::exp(-0.01 * i as f64);
            assert_near!(together.end()[0] / ((fall + i as f64) * fall), 1.0, 1e-6);
            let (stats, steps) = (together.stats(), alone.stats().steps);
            assert!(stats.lanes > 0 && (steps / 2..=2 * steps).contains(&stats.steps));
            for t in [0.0, 0.7, 1.0, 1.5] {
                assert_eq!(together.at(t).is_ok(), alone.at(t).is_ok());
                together.at(t).iter().for_each(|u| assert_near!(u[0] / alone.at(t).unwrap()[0], 1.0, 1e-5));
            }
        }
    }
}

#[test]
fn members_fail_and_branch_on_their_own() {
    let growth = field!(|_t, u, du| du[0] = u[0] * u[0]);
    let ensemble = Ensemble::solve(
        20,
        |i| {
            Problem::new(growth, [[2.0, f64::NAN].get(i.wrapping_sub(3)).copied().unwrap_or(0.5)], (0.0, 1.0))
        },
        Tsit5,
    );
    assert!(ensemble.members().iter().enumerate().all(|(i, member)| member.is_ok() == (i != 3 && i != 4)));
    assert_near!(ensemble.members()[3].as_ref().unwrap_err().time().unwrap(), 0.5, 1e-3);
    assert_eq!(
        (
            ensemble.survivors_at(0.25).unwrap().states().len(),
            ensemble.survivors_at(1.0).unwrap().states().len()
        ),
        (19, 18)
    );
    assert_eq!(ensemble.at(2.0).unwrap_err().kind(), ErrorKind::InvalidInput);

    let branching = field!(|_t, u, du| du[0] = if u[0] > 0.0 { u[0] } else { 2.0 * u[0] });
    let ensemble =
        Ensemble::solve(16, |i| Problem::new(branching, [if i < 8 { 1.0 } else { -1.0 }], (0.0, 1.0)), Tsit5);
    assert_near!(ensemble.members()[15].as_ref().unwrap().end()[0], -f64::exp(2.0), 1e-5);
}

#[test]
fn statistics_are_those_of_the_members() {
    let decay = |_t: f64, u: &f64, du: &mut f64| *du = -u;
    let ensemble = Ensemble::solve(101, |i| Problem::new(decay, i as f64, (0.0, 1.0)), Ek0::<4>::new());
    let (spread, factor) = (ensemble.at(0.5).unwrap(), f64::exp(-0.5));
    assert_near!(spread.mean(), 50.0 * factor, 1e-4);
    assert_near!(spread.std(), f64::sqrt(101.0 * 102.0 / 12.0) * factor, 1e-4);
    assert_near!(spread.quantile(0.055).unwrap(), 5.5 * factor, 1e-4);
    assert_near!(spread.quantile(1.0).unwrap(), 100.0 * factor, 1e-4);
    assert!(spread.quantile(95.0).is_err());
}

#[test]
fn threads_do_not_change_results() {
    let spring = field!(|_t, u, du| (du[0], du[1]) = (u[1], -u[0]));
    let ends = |threads| {
        let member = |i| Problem::new(spring, [i as f64, 1.0], (0.0, 3.0));
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            [
                Ensemble::solve(100, member, Tsit5),
                Ensemble::solve(100, member, ProbInts::additive(Tsit5, 1.0)),
            ]
            .map(|ensemble| ensemble.at(3.0).unwrap().states().to_vec())
        })
    };
    assert_eq!(ends(1), ends(5));
}

#[test]
fn probints_spread_as_the_error_does() {
    let spring = field!(|_t, u, du| (du[0], du[1]) = (u[1], -u[0]));
    let problem = |h| Problem::new(spring, [1.0f64, 0.0], (0.0, 10.0)).fixed_step(h);
    for solver in [ProbInts::additive(Heun, 0.1), ProbInts::random_steps(Heun, 0.1)] {
        let spread = |h, solver: ProbInts<Heun>| {
            let std = Ensemble::solve(400, |_| problem(h), solver.seed(7)).at(10.0).unwrap().std();
            std[0].hypot(std[1])
        };
        assert_near!(
            (spread(0.1, solver) / spread(0.025, solver)).log2() / 2.0,
            2.0,
            0.15,
            "the order of the spread"
        );
        let end = *problem(0.1).solve(Heun).unwrap().end();
        let error = (end[0] - 10f64.cos()).hypot(end[1] + 10f64.sin());
        let calibrated = solver.calibrated(&problem(0.1)).unwrap();
        assert_ne!(calibrated.scale(), solver.scale());
        assert_near!(spread(0.1, calibrated) / error, 1.0, 0.4, "the calibrated spread");
    }
}
