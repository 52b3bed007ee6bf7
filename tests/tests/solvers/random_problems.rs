//! Random spans, directions, save times, stops, tolerances and solvers.

use crate::any_solver::{solvers, system};
use kutta::prelude::*;
use kutta_tests::assert_near;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

#[test]
fn every_requested_time_is_answered_once_and_rightly() {
    let (solvers, mut rng) = (solvers(), Xoshiro256PlusPlus::seed_from_u64(4));
    for trial in 0..3000 {
        let length = 10f64.powf(rng.random_range(-15.0..15.0)) * if rng.random() { 1.0 } else { -1.0 };
        let start = [0.0, -length, length * rng.random_range(-1e3..1e3)][rng.random_range(0..3)];
        let (end, rate) = (start + length, rng.random_range(0.0..6.0) / length);
        // Times repeat, sit on the ends, and differ by roundings and by slivers.
        let times = |rng: &mut Xoshiro256PlusPlus| {
            let share = |rng: &mut Xoshiro256PlusPlus| {
                let base = if rng.random() { f64::from(rng.random_range(0..5)) / 4.0 } else { rng.random() };
                (base + [0.0, 0.0, 2e-16, 1e-14, 1e-9][rng.random_range(0..5)]).min(1.0)
            };
            let mut shares: Vec<f64> = (0..rng.random_range(0..8)).map(|_| share(rng)).collect();
            shares.sort_by(f64::total_cmp);
            shares.iter().map(|share| start + share * length).collect::<Vec<_>>()
        };
        let (saves, stops, rtol) =
            (times(&mut rng), times(&mut rng), 10f64.powf(rng.random_range(-9.0..-3.0)));
        let spring = move |_, u: &Vec<f64>, du: &mut Vec<f64>| (du[0], du[1]) = (rate * u[1], -rate * u[0]);
        let mut case = system(spring, &[1.0, 0.0], (start, end)).rtol(rtol).atol(rtol).stops(&stops);
        let (fixed, dense) = (rng.random_bool(0.25), rng.random_bool(0.3));
        if fixed {
            case = case.fixed_step(length.abs() / rng.random_range(300.0..400.0));
        }
        let solver = &solvers[rng.random_range(0..solvers.len())];
        let context = format!(
            "trial {trial}, {}, fixed {fixed}, {rtol:e}, from {start:e} to {end:e}, stops {stops:?}",
            solver.name
        );
        let outcome = solver.attempt(&if dense { case } else { case.save(Save::At(saves.clone())) });
        let run = outcome.unwrap_or_else(|(error, _)| panic!("{context}: {error}"));
        assert!(run.end_time == end && (dense || run.times == saves), "{context}");
        for &t in saves.iter().chain([&end]) {
            let (value, std) = (run.dense)(t).unwrap();
            assert_near!(
                value[0],
                (rate * (t - start)).cos(),
                if fixed { 1e-4 } else { 300.0 * rtol },
                "{context}, at {t:e}"
            );
            assert!(
                std.iter().all(|std| (0.0..if solver.is_global() { f64::MAX } else { 1.0 }).contains(std)),
                "{context}"
            );
        }
    }
}
