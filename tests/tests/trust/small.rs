//! Small components under the default tolerances.

use crate::both_ways;
use crate::kinds::{Case, Kind, some};
use kutta::methods::{Radau5, Radau9, Tsit5};
use kutta::prelude::*;
use kutta::{ErrorKind, Num, Traced};
use kutta_tests::assert_near;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use std::sync::Mutex;

pub fn main_kinds() -> Vec<Kind<f64>> {
    some().into_iter().filter(|kind| ["Tsit5", "Radau5", "Ek1<5>"].contains(&kind.name)).collect()
}

#[test]
fn the_result_does_not_depend_on_units() {
    let driven = field!(|_t, u, p, du| (du[0], du[1], du[2]) = (-u[0], 7.0 * u[2], p[0] * u[0] - 7.0 * u[1]));
    let exact = (7.0 * f64::exp(-3.0) - 7.0 * f64::cos(21.0) + f64::sin(21.0)) / 50.0;
    for unit in [1.0, 1e-7, 1e-20] {
        for (way, case) in both_ways!(driven.params([unit]), [1.0, 0.0, 0.0], (0.0, 3.0)).iter().enumerate() {
            for kind in some() {
                assert_near!(kind.run(case).u[1] / unit, exact, 1e-4, "{} {way} in {unit}", kind.name);
            }
        }
    }
}

#[test]
fn what_can_grow_again_is_held_to_its_own_size() {
    let logistic = both_ways!(field!(|_t, u, du| du[0] = u[0] * (1.0 - u[0])), [1e-12], (0.0, 100.0));
    let trough = both_ways!(field!(|t, u, du| du[0] = 2.0 * t * u[0]), [1.0], (-7.0, 7.0));
    let by_state = both_ways!(
        field!(|_t, u, du| (du[0], du[1]) = (2.0 * u[1] * u[0], 1.0.into())),
        [1.0, -9.0],
        (0.0, 18.0)
    );
    for (index, case) in logistic.iter().chain(&trough).chain(&by_state).enumerate() {
        for kind in some() {
            assert_near!(kind.run(case).u[0], 1.0, 1e-2, "{} on {index}", kind.name);
        }
    }
    let member =
        |i: usize| Problem::new(field!(|t, u, du| du[0] = 2.0 * t * u[0]), [1.0 + i as f64], (-7.0, 7.0));
    assert_near!(Ensemble::solve(41, member, Tsit5).at(7.0).unwrap().mean()[0], 21.0, 0.1);
}

#[test]
fn growth_that_is_hard_to_foresee_is_right_or_refused() {
    // Each falls by e^60 and comes back: once another component is 120 times its size, in a narrow window, and in a pulse.
    let far = field!(|_t, u, du| (du[0], du[1]) = (u[0] * (u[1] - 121.0) / 120.0, 1.0.into()));
    let window = field!(|t, u, du| du[0] = if t > 59.1 && t < 59.3 { 299.0 * u[0] } else { -u[0] });
    let pulse = field!(
        |t, u, du| du[0] = u[0] * (600.0 / 1.772453850905516 * (-100.0 * (t - 58.2).powi(2)).exp() - 1.0)
    );
    for kind in main_kinds() {
        for case in both_ways!(far, [1.0, 1.0], (0.0, 240.0)) {
            assert_near!(kind.run(&case).u[0], 1.0, 1e-2, "{}", kind.name);
        }
        for [case, _] in [both_ways!(window, [1.0], (0.0, 60.0)), both_ways!(pulse, [1.0], (0.0, 60.0))] {
            match kind.attempt(&case) {
                Ok(end) => assert_near!(end.u[0], 1.0, 1e-2, "{}", kind.name),
                Err(error) => assert!(error.to_string().contains("`atol`"), "{}: {error}", kind.name),
            }
            assert_near!(kind.run(&case.atol(1e-60)).u[0], 1.0, 1e-2, "{}", kind.name);
        }
    }
}

#[test]
fn a_start_from_zero_costs_few_steps_and_keeps_a_seed() {
    let chain =
        field!(|_t, u, du| (0..u.len()).for_each(|i| du[i] = if i > 0 { u[i - 1] - u[i] } else { -u[i] }));
    let [case, _] = both_ways!(chain, [1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], (0.0, 5.0));
    let [own, given] =
        [case.clone(), case.atol(1e-9)].map(|case| case.solve(Ek1::<3>::new()).unwrap().stats().steps);
    assert!(2 * own < 3 * given, "{own} steps against {given}");
    let shaken = field!(|t, u, du| (du[0], du[1]) = (-u[0], 3e-18 * (300.0 * t).sin()));
    let [fast, _] = both_ways!(shaken, [1.0, 0.0], (0.0, 0.5));
    let [fed, _] = both_ways!(field!(|_t, u, du| du[0] = 1e-20 + u[0]), [0.0], (0.0, 30.0));
    for kind in main_kinds() {
        assert_near!(kind.run(&fed).u[0] / 1e-20 / f64::exp_m1(30.0), 1.0, 1e-3, "{}", kind.name);
        assert_near!(kind.run(&fast).u[1] / 1e-20, 1.0 - f64::cos(150.0), 1e-3, "{}", kind.name);
    }
    let member = |_| Problem::new(shaken, [1.0, 0.0], (0.0, 0.5)).save(Save::End);
    assert_near!(
        Ensemble::solve(20, member, Tsit5).at(0.5).unwrap().mean()[1] / 1e-20,
        1.0 - f64::cos(150.0),
        1e-3
    );
}

#[test]
fn what_cannot_change_sign_does_not() {
    let saturated = field!(|_t, u, p, du| du[0] = -u[0] / (p[0] + u[0]));
    for half in [1e-4, 1e-6, 1e-7, 1e-12] {
        for (way, case) in both_ways!(saturated.params([half]), [1.0], (0.0, 2.0)).into_iter().enumerate() {
            for kind in some() {
                match kind.attempt(&case.clone().max_steps(10_000)) {
                    Ok(end) => assert_near!(end.u[0], 0.0, 1e-8, "{} {way} with {half}", kind.name),
                    Err(error) => assert!(kind.name != "Radau5" || half < 1e-7, "{way} with {half}: {error}"),
                }
            }
        }
    }
    let member = |i: usize| {
        Problem::new(saturated.params([1e-6 + 1e-8 * i as f64]), [1.0], (0.0, 1.001)).save(Save::End)
    };
    assert_near!(Ensemble::solve(20, member, Tsit5).at(1.001).unwrap().mean()[0], 0.0, 1e-8);
}

#[test]
fn decay_and_rounding_stay_cheap() {
    let chain = field!(|_t, u, du| (du[0], du[1], du[2]) = (-u[0], u[0] - 30.0 * u[1], 30.0 * u[1]));
    let cancelling = field!(|_t, u, du| (du[0], du[1], du[2]) = (u[1], -u[0], (u[0] + u[1]) - u[0] - u[1]));
    let kinked = field!(|t, u, du| (du[0], du[1], du[2]) = (-u[0], (t - 1.3).max(0.0), u[1]));
    let cases = [
        both_ways!(chain, [1.0, 0.0, 0.0], (0.0, 1e6)),
        both_ways!(cancelling, [1.0, 0.0, 0.0], (0.0, 10.0)),
        both_ways!(kinked, [1.0, 1e-40, 0.0], (0.0, 3.0)),
    ];
    for (index, case) in cases.iter().flatten().enumerate() {
        for kind in main_kinds().iter().filter(|kind| index > 1 || kind.name != "Tsit5") {
            let [own, given] = [case.clone(), case.clone().atol(1e-9)].map(|case| kind.run(&case));
            assert!(
                own.stats.steps < 2 * given.stats.steps + 100,
                "{} on {index}: {own:?} against {given:?}",
                kind.name
            );
            assert_near!(own.u[2], given.u[2], 1e-5, "{} on {index}", kind.name);
        }
    }
    let ever = Problem::new(field!(|_t, u, du| du[0] = -u[0]), vec![1.0], (0.0, 1e300)).boxed();
    assert_near!(ever.solve(Radau5).unwrap().end()[0], 0.0, 1e-9);
}

#[test]
fn stiff_chemistry_needs_no_tolerances() {
    let robertson = field!(|_t, u, du| {
        (du[0], du[2]) = (1e4 * u[1] * u[2] - 0.04 * u[0], 3e7 * u[1] * u[1]);
        du[1] = -du[0] - du[2];
    });
    let [model, closure] = both_ways!(robertson, [1.0, 0.0, 0.0], (0.0, 1e11));
    for kind in &main_kinds()[1..] {
        let [model, closure] = [&model, &closure].map(|case| kind.run(case));
        // Test Set for IVP Solvers, University of Bari.
        assert_near!(closure.u[0] / 2.083340149701255e-8, 1.0, 1e-3, "{}", kind.name);
        assert!(closure.stats.steps < 2 * model.stats.steps, "{}: {closure:?} against {model:?}", kind.name);
    }
    let [coarse, _] = both_ways!(robertson, [1.0, 0.0, 0.0], (0.0, 40.0));
    for h in [0.01, 0.1, 1.0, 5.0] {
        for kind in some().iter().filter(|kind| ["Radau5", "Sdirk4"].contains(&kind.name)) {
            match kind.attempt(&coarse.clone().fixed_step(h)) {
                Ok(end) => assert_near!(end.u[0], 0.715827, 1e-3, "{} with {h}", kind.name),
                Err(error) => assert_eq!(error.kind(), ErrorKind::NotConverged, "{} with {h}", kind.name),
            }
        }
    }
    let e5 = field!(|_t, u, du| {
        let rates = [7.89e-10 * u[0], 1.1e7 * u[0] * u[2], 1.13e9 * u[1] * u[2], 1.13e3 * u[3]];
        (du[0], du[1], du[3]) = (-rates[0] - rates[1], rates[0] - rates[2], rates[1] - rates[3]);
        du[2] = du[1] - du[3];
    });
    // Test Set for IVP Solvers.
    let end = Problem::new(e5, vec![1.76e-3, 0.0, 0.0, 0.0], (0.0, 1e13))
        .boxed()
        .solve(Radau5)
        .unwrap()
        .end()
        .clone();
    assert_near!(end[1] / 8.86765551764212e-23, 1.0, 1e-2);
}

const SPECIES: usize = 5;

/// Reactions of the first or the second order, each with as many products as reactants.
struct Network {
    reactions: Vec<(f64, Vec<usize>, Vec<usize>)>,
}

impl Network {
    /// It is traced, since a test's own code is not optimised.
    fn model(&self, in_logarithms: bool) -> Traced {
        let reactions = self.reactions.clone();
        Traced::new(SPECIES, 0, move |_t, u, _p, du| {
            for (rate, reactants, products) in &reactions {
                let pairs = reactants.iter().zip(products).filter(|(from, to)| from != to);
                for (i, sign) in pairs.flat_map(|(&from, &to)| [(from, -1.0), (to, 1.0)]) {
                    du[i] += sign
                        * match in_logarithms {
                            true => reactants.iter().fold(rate.ln() - u[i], |flux, &j| flux + u[j]).exp(),
                            false => reactants.iter().fold(Num::from(*rate), |flux, &j| flux * u[j]),
                        };
                }
            }
        })
    }
}

#[test]
fn random_networks_are_right_or_refused() {
    let count = 1000_usize;
    let mut rng = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(17);
    let random = |_| {
        let reactions = (0..6).map(|_| {
            let (rate, order) = (10f64.powf(rng.random_range(-6.0..6.0)), rng.random_range(1..=2));
            let mut species = || (0..order).map(|_| rng.random_range(0..SPECIES)).collect();
            (rate, species(), species())
        });
        let network = Network { reactions: reactions.collect() };
        let start: Vec<f64> = (0..SPECIES).map(|_| 10f64.powf(rng.random_range(-12.0..0.0))).collect();
        (network, start)
    };
    let (refusals, wrong) = (Mutex::new([0; 3]), Mutex::new(Vec::new()));
    (0..count).map(random).collect::<Vec<_>>().into_par_iter().enumerate().for_each(
        |(index, (network, start))| {
            let logarithms = Problem::new(
                network.model(true).field(),
                start.iter().map(|x| x.ln()).collect::<Vec<_>>(),
                (0.0, 10.0),
            );
            let exact = logarithms
                .rtol(1e-11)
                .atol(1e-8)
                .save(Save::StepEnds)
                .boxed()
                .solve(Radau9)
                .unwrap_or_else(|error| panic!("{index}: {error}"));
            let case: Case = Problem::new(network.model(false).field(), start, (0.0, 10.0))
                .save(Save::End)
                .max_steps(10_000)
                .boxed();
            for (place, kind) in main_kinds().iter().enumerate() {
                let Ok(end) = kind.attempt(&case) else {
                    refusals.lock().unwrap()[place] += 1;
                    continue;
                };
                for i in 0..SPECIES {
                    // What has decayed for good is judged against its peak.
                    let (value, peak) =
                        (exact.end()[i].exp(), exact.states().iter().map(|u| u[i].exp()).fold(0.0, f64::max));
                    if (end.u[i] - value).abs() > 1e-2 * value + 1e-7 * peak {
                        wrong
                            .lock()
                            .unwrap()
                            .push(format!("{} on {index}: {:e} for {value:e}", kind.name, end.u[i]));
                    }
                }
            }
        },
    );
    let (refusals, wrong) = (refusals.into_inner().unwrap(), wrong.into_inner().unwrap());
    assert!(wrong.is_empty() && 50 * refusals[1].max(refusals[2]) <= count, "{refusals:?}: {wrong:?}");
}
