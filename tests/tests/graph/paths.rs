//! Guards, paths, opacity and the survey.

use crate::{bare, held, model, slope, trace};
use kutta::graph::{Path, Paths, Point, Reads, Recording, Side, Survey, Symbol, Untraced};
use kutta::prelude::*;
use std::cell::Cell;
use std::sync::Arc;

fn at(t: f64, u: &[f64]) -> Point<'_, f64> {
    Point { t, u, p: &[2.0] }
}

fn holds(path: &Path, t: f64, u: f64) -> bool {
    path.holds(at(t, &[u]), &mut Vec::new())
}

#[test]
fn a_held_path_goes_on_beyond_its_guards() {
    let model = model!(|t, u, p, du| du[0] = if 1.0 < u[0] { p[0] * u[0] } else { t });
    let path = trace(&model, at(0.0, &[3.0])).unwrap();
    let [guard] = path.guards() else { panic!("{:?}", path.guards()) };
    assert_eq!((guard.side(), guard.reads), (Side::Above, Reads { time: false, state: true }));
    assert!(!path.reads().time);
    assert_eq!(path.sides(at(0.0, &[0.25]), &mut Vec::new()), [[0.25, 1.0]]);
    assert_eq!(held(&path, at(0.0, &[0.25])), [0.5]);
    assert_eq!(held(&path, Point { t: 0.0, u: &[0.25_f32], p: &[2.0] }), [0.5]);
}

#[test]
fn a_guard_knows_its_own_zero_and_nan() {
    let strict = model!(|_t, u, _p, du| du[0] = f64::from(u[0] < 1.0).into());
    let weak = model!(|_t, u, _p, du| du[0] = f64::from(u[0] <= 1.0).into());
    let verdicts =
        |path: Result<Path, _>| [0.0, 1.0, 2.0, f64::NAN].map(|u| holds(path.as_ref().unwrap(), 0.0, u));
    assert_eq!(verdicts(trace(&strict, at(0.0, &[0.0]))), [true, false, false, false]);
    assert_eq!(verdicts(trace(&strict, at(0.0, &[2.0]))), [false, true, true, true]);
    assert_eq!(verdicts(trace(&weak, at(0.0, &[0.0]))), [true, true, false, false]);
    assert_eq!(verdicts(trace(&weak, at(0.0, &[f64::NAN]))), [false, false, true, true]);
}

#[test]
fn jumps_are_guards_once_and_kinks_are_none() {
    let count = |path: Result<Path, _>| path.unwrap().guards().len();
    let point = at(2.5, &[0.5]);
    let twice = model!(|t, u, _p, du| du[0] = f64::from(u[0] * t < 2.0 && 2.0 >= t * u[0]).into());
    assert_eq!(count(trace(&twice, point)), 1);
    assert_eq!(count(trace(&model!(|t, _u, _p, du| du[0] = t.floor()), point)), 2);
    assert_eq!(
        count(trace(&model!(|t, u, _p, du| du[0] = u[0].signum() + t.if_below(1.0, t, 0.0)), point)),
        2
    );
    assert_eq!(
        count(trace(&model!(|t, u, _p, du| du[0] = u[0].abs().max(t).hypot(t.clamp(0.0, 1.0))), point)),
        0
    );
}

#[test]
fn paths_are_found_again_and_old_ones_are_dropped() {
    let (model, traces) = (model!(|t, _u, _p, du| du[0] = t.rem_euclid(1.0)), Cell::new(0));
    let field = |t, u: &[Symbol], p: &[Symbol], du: &mut [Symbol]| {
        traces.set(traces.get() + 1);
        bare(&model)(t, u, p, du);
    };
    let mut paths = Paths::default();
    let first = Arc::downgrade(paths.at(&field, at(0.5, &[0.0])).unwrap());
    for t in [1.5, 0.0, 1.0, 0.75] {
        assert_eq!(
            held(paths.at(&field, at(t, &[0.0])).unwrap(), at(t, &[0.0])),
            slope(&model, at(t, &[0.0]))
        );
    }
    assert_eq!(traces.get(), 2);
    for t in 2..100 {
        paths.at(&field, at(t.into(), &[0.0])).unwrap();
    }
    assert!(first.upgrade().is_none());
}

#[test]
fn a_field_without_a_graph_says_why() {
    let point = at(0.0, &[1.0]);
    let opaque = model!(|_t, u, _p, du| du[0] = u[0].value().into());
    assert_eq!(trace(&opaque, point).unwrap_err(), Untraced::Opaque);
    let threaded = model!(|_t, u, _p, du| {
        du[0] = f64::from(std::thread::scope(|scope| scope.spawn(|| u[0] > 0.0).join().unwrap())).into();
    });
    assert_eq!(trace(&threaded, point).unwrap_err(), Untraced::Threads);
    assert!(Survey::of(bare(&threaded), point).switches);
    let long = model!(|_t, u, _p, du| du[0] = (0..100).fold(u[0], |x, _| x.sin()));
    assert_eq!(Path::new(&Recording::of_field(&bare(&long), point, 50)).unwrap_err(), Untraced::TooLarge);

    // A survey counts findings on other threads as its own, so all surveys are in this one test.
    let found = |switches, opaque, reads_time| Survey { switches, opaque, reads_time, ..Survey::default() };
    assert_eq!(Survey::of(bare(&long), point), found(false, false, false));
    let cubic = model!(|t, u, p, du| du[0] = t * u[0].powi(3) / p.first().map_or(2.0.into(), |p| p.exp()));
    assert_eq!(Survey::of(bare(&cubic), point), Survey { polynomial: true, ..found(false, false, true) });
    assert_eq!(Survey::of(bare(&opaque), point), found(false, true, false));
    let forced = model!(|t, u, p, du| du[0] = if p[0] > 1.0 { u[0].max(t) } else { u[0] });
    assert_eq!(Survey::of(bare(&forced), point), Survey { kinks: true, ..found(false, false, true) });
    let timed = model!(|t, u, _p, du| du[0] = if t > 1.0 { u[0] } else { -u[0] });
    assert_eq!(Survey::of(bare(&timed), point), found(true, false, true));
}
