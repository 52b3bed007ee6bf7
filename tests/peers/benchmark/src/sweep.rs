//! Timing over a range of tolerances.

use crate::Data;
use serde_json::json;
use std::hint::black_box;

pub const MAX_STEPS: usize = 1_000_000;
/// The steps that a method whose name ends in `_fixed` takes.
pub const FIXED_STEPS: usize = 1024;
/// A sweep ends after a solve this slow, or with an error this far below the last one that is compared.
const SLOW_SECONDS: f64 = 1.0;
const SMALL_ERROR: f64 = 1e-10;

pub struct Task<'a> {
    pub u0: &'a [f64],
    pub params: &'a [f64],
    pub t0: f64,
    pub t1: f64,
    pub rtol: f64,
    pub atol: f64,
}

impl<'a> Task<'a> {
    #[inline]
    pub fn new(data: &'a Data, params: &'a [f64], rtol: f64) -> Self {
        Self { u0: &data.u0, params, t0: data.span.0, t1: data.span.1, rtol, atol: 1e-3 * rtol }
    }

    #[inline]
    pub fn start<const N: usize>(&self) -> [f64; N] {
        self.u0.try_into().expect("an initial value of the problem's size")
    }

    #[inline]
    pub fn fixed_step(&self) -> f64 {
        (self.t1 - self.t0) / FIXED_STEPS as f64
    }
}

/// Accepted steps and evaluations of the right-hand side.
pub type Outcome = Result<(usize, usize), String>;
/// A name, and one whole solve that writes the end value.
pub type Method = (&'static str, fn(&Task, &mut [f64]) -> Outcome);

/// The start of an error's description.
pub fn text(error: impl std::fmt::Debug) -> String {
    format!("{error:?}").chars().take(160).collect()
}

/// Whether the command line selects this problem.
pub fn wanted(problem: &str) -> bool {
    std::env::args().len() == 1 || std::env::args().any(|name| name == problem)
}

/// The processor time of this process, which other programs disturb less than they do the wall clock.
pub fn cpu_seconds() -> f64 {
    cpu_time::ProcessTime::now().as_duration().as_secs_f64()
}

/// The least time of one call, from batches of about 100 microseconds repeated for 15 milliseconds.
pub fn least_seconds(clock: fn() -> f64, call: &mut dyn FnMut()) -> f64 {
    let mut time = |calls: u32| {
        let start = clock();
        (0..calls).for_each(|_| call());
        (clock() - start) / f64::from(calls)
    };
    let start = clock();
    let mut best = time(1).min(time(1));
    while clock() - start < 0.015 {
        best = best.min(time((100e-6 / best.max(1e-7)).ceil() as u32));
    }
    best
}

pub fn relative_error(u: &[f64], reference: &[f64]) -> f64 {
    let miss: f64 = u.iter().zip(reference).map(|(u, reference)| (u - reference).powi(2)).sum();
    (miss / reference.iter().map(|entry| entry * entry).sum::<f64>()).sqrt()
}

/// Prints a row for each tolerance. `measure` gives the error, the seconds, the steps and the evaluations.
pub fn sweep_tolerances(
    [library, method, problem]: [&str; 3],
    measure: &mut dyn FnMut(f64) -> Result<(f64, f64, (usize, usize)), String>,
) {
    for digits in 2..=12 {
        let rtol = 1.0 / 10f64.powi(digits);
        match measure(rtol) {
            Ok((error, seconds, (steps, evaluations))) if error.is_finite() => {
                let row = json!({
                    "library": library, "method": method, "problem": problem, "rtol": rtol,
                    "error": error, "seconds": seconds, "steps": steps, "evaluations": evaluations,
                });
                println!("{row}");
                if error < SMALL_ERROR || seconds > SLOW_SECONDS || method.ends_with("_fixed") {
                    return;
                }
            }
            failure => eprintln!("failed: {library} {method} {problem} {rtol:e}: {failure:?}"),
        }
    }
}

/// Sweeps each method over one problem. An ensemble's time is scaled up from the loop over its sample, and
/// its error is the root mean square over that sample.
pub fn sweep(library: &str, problem: &str, methods: &[Method]) {
    if !wanted(problem) {
        return;
    }
    let data = Data::read(problem);
    let (mut end, cases) = (data.u0.clone(), data.cases.len() as f64);
    for &(method, solve) in methods {
        sweep_tolerances([library, method, problem], &mut |rtol| {
            let (mut squares, mut work) = (0.0, (0, 0));
            for case in &data.cases {
                end.fill(f64::NAN);
                let (steps, evaluations) = solve(&Task::new(&data, &case.params, rtol), &mut end)?;
                squares += relative_error(&end, &case.end).powi(2);
                work = (work.0 + steps, work.1 + evaluations);
            }
            let seconds = least_seconds(cpu_seconds, &mut || {
                for case in &data.cases {
                    drop(black_box(solve(black_box(&Task::new(&data, &case.params, rtol)), &mut end)));
                }
            });
            Ok(((squares / cases).sqrt(), seconds * data.count as f64 / cases, work))
        });
    }
}

/// `sweep!(library, methods: problems)` sweeps `methods::<P, N>()` over named problems and groups of them.
#[macro_export]
macro_rules! sweep {
    ($library:expr, $methods:ident: $($name:ident),+) => { $($crate::sweep!(@ $library, $methods, $name);)+ };
    (@ $l:expr, $m:ident, small) => { $crate::sweep!($l, $m: LotkaVolterra, FitzhughNagumo, RigidBody) };
    (@ $l:expr, $m:ident, non_stiff) => { $crate::sweep!($l, $m: small, Pleiades, Lorenz96) };
    (@ $l:expr, $m:ident, stiff) => { $crate::sweep!($l, $m: VanDerPol, Robertson, Hires) };
    (@ $l:expr, $m:ident, ensembles) => { $crate::sweep!($l, $m: LotkaVolterraEnsemble, RigidBodyEnsemble, LorenzEnsemble) };
    (@ $l:expr, $m:ident, further_small) => { $crate::sweep!($l, $m: ForcedGrowth, Kepler) };
    (@ $l:expr, $m:ident, further_wide) => { $crate::sweep!($l, $m: FermiPastaUlam, FisherLattice) };
    (@ $l:expr, $m:ident, further_stiff) => { $crate::sweep!($l, $m: Oregonator, Brusselator) };
    (@ $l:expr, $m:ident, unseen) => { $crate::sweep!($l, $m: Arenstorf, Kuramoto, HodgkinHuxley) };
    (@ $l:expr, $m:ident, unseen_stiff) => { $crate::sweep!($l, $m: Pollution, Reactor, AllenCahn) };
    (@ $library:expr, $methods:ident, $problem:ident) => {
        $crate::sweep(
            $library,
            <$crate::problems::$problem as $crate::Problem<_>>::NAME,
            &$methods::<$crate::problems::$problem, _>(),
        )
    };
}
