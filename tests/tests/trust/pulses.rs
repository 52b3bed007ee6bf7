//! No step passes over a pulse.

use crate::kinds::{all, some};
use kutta::methods::Tsit5;
use kutta::prelude::*;
use kutta_tests::assert_near;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

fn after_pulse(from: f64, width: f64) -> f64 {
    f64::exp(-1.0) + 100.0 * (f64::exp(0.01 * width) - 1.0) * f64::exp(0.01 * from - 1.0)
}

#[test]
fn every_solver_sees_a_fiftieth_of_the_span() {
    assert_near!(after_pulse(10.0, 6.0), 2.881966, 1e-6);
    for (index, from) in (10..60).map(f64::from).enumerate() {
        let width = [6.0, 2.0][index % 2];
        let pulse = move |t: f64, u: &Vec<f64>, du: &mut Vec<f64>| {
            du[0] = f64::from(from < t && t < from + width) - 0.01 * u[0]
        };
        let case = Problem::new(pulse, vec![1.0], (0.0, 100.0)).save(Save::End).boxed();
        for kind in if index % 5 == 1 { all() } else { some() } {
            assert_near!(kind.run(&case).u[0], after_pulse(from, width), 1e-4, "{} from {from}", kind.name);
        }
    }
}

#[test]
fn a_pulse_that_was_met_is_not_dropped() {
    let kinds: Vec<_> = some().into_iter().filter(|kind| ["Tsit5", "Radau5"].contains(&kind.name)).collect();
    let mut met = 0;
    for from in (0..100).map(|i| 10.0 + 0.713 * f64::from(i)) {
        for kind in &kinds {
            let seen = Arc::new(AtomicBool::new(false));
            let noted = seen.clone();
            let pulse = move |t: f64, u: &Vec<f64>, du: &mut Vec<f64>| {
                let inside = from < t && t < from + 0.1;
                noted.fetch_or(inside, Relaxed);
                du[0] = f64::from(inside) - 0.01 * u[0];
            };
            let end = kind.run(&Problem::new(pulse, vec![1.0], (0.0, 100.0)).boxed());
            met += usize::from(seen.load(Relaxed));
            assert_near!(
                end.u[0],
                after_pulse(from, if seen.load(Relaxed) { 0.1 } else { 0.0 }),
                1e-4,
                "{} from {from}",
                kind.name
            );
        }
    }
    assert!(met > 10);
}

#[test]
fn a_model_shows_a_smooth_pulse_of_any_shape() {
    let shaped = field!(|t, _u, p, du| {
        let x = (t - p[0]) / p[1];
        du[0] = match p[2].value() as u8 {
            0 => (-x * x).exp(),
            1 => (x + 1.0).tanh() - (x - 1.0).tanh(),
            2 => 1.0 / (1.0 + x.powi(4)),
            3 => (1.0 - x.abs()).max(0.0),
            _ => x.cosh().powi(-2),
        } / p[1];
    });
    let areas = [1.772454, 4.0, std::f64::consts::PI / f64::sqrt(2.0), 1.0, 2.0];
    for (shape, area) in areas.into_iter().enumerate() {
        for (centre, width, start) in [(370.0, 1.0, 0.0), (611.1, 1e-3, 1.0)] {
            let problem = |centre| {
                Problem::new(shaped.params([centre, width, shape as f64]), vec![start], (0.0, 1000.0))
                    .save(Save::End)
            };
            for kind in some() {
                assert_near!(
                    kind.run(&problem(centre).boxed()).u[0],
                    start + area,
                    1e-3,
                    "{} on shape {shape} of {width}",
                    kind.name
                );
            }
            let spread =
                Ensemble::solve(8, |member| problem(centre + member as f64), Tsit5).at(1000.0).unwrap();
            assert_near!(spread.mean()[0], start + area, 1e-3, "an ensemble on shape {shape}");
        }
    }
}

#[test]
fn a_closure_event_sees_a_spike_of_a_fiftieth_of_the_span() {
    let clock = Problem::new(field!(|_t, _u, du| du[0] = 1.0.into()), vec![0.0], (0.0, 100.0));
    for centre in (3..97).map(|i| f64::from(i) + 0.37) {
        let spike = move |_: f64, u: &Vec<f64>| 2.0 * (-f64::ln(2.0) * (u[0] - centre).powi(8)).exp() - 1.0;
        let case = clock.clone().event(Crossing::Up, spike, |_, _| Flow::Stop).boxed();
        assert_near!(case.solve(Auto).unwrap().end_time(), centre - 1.0, 1e-6);
    }
}
