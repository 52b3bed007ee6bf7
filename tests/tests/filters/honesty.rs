//! Whether the default error bars match the true error.
//!
//! rho is the root mean square of the true error over that of the reported deviation, at 50 times and over
//! all components. `cargo test -p kutta-tests --test filters honesty -- --nocapture` prints the figures.

use crate::{Choice, Found};
use kutta::prelude::*;
use kutta_tests::zoo::{Known, Zoo, ZooProblem};
use nalgebra::DMatrix;

/// Failures on these led to changes in the check. The rest were only measured.
const TUNED: [&str; 9] = [
    "lotka_volterra",
    "fitzhugh_nagumo",
    "logistic",
    "forced_pendulum",
    "lorenz63",
    "two_scales",
    "van_der_pol",
    "robertson",
    "prothero_robinson",
];
const HELD_BACK: [&str; 9] =
    ["rigid_body", "kepler", "brusselator", "duffing", "rossler", "epidemic", "airy", "hires", "oregonator"];

#[derive(Default)]
struct Tally {
    rhos: Vec<f64>,
    errors: usize,
    covered: usize,
}

impl Tally {
    fn add(&mut self, known: &Known, posterior: &Found, context: &str) {
        let (mut squares, mut variances) = (0.0, 0.0);
        for (&t, exact) in known.times.iter().zip(&known.states) {
            let Ok(found) = posterior.at(t) else { continue };
            for ((mean, std), exact) in found.mean().iter().zip(found.std()).zip(exact) {
                (squares, variances) = (squares + (mean - exact).powi(2), variances + std * std);
                (self.errors, self.covered) =
                    (self.errors + 1, self.covered + usize::from((mean - exact).abs() <= 3.0 * std));
            }
        }
        let rho = (squares / variances).sqrt();
        if !(0.1..=10.0).contains(&rho) {
            println!("  {}, {context}: rho {rho:.3}, error {:.1e}", known.name, (squares / 50.0).sqrt());
        }
        self.rhos.push(rho);
    }

    fn require(&self, title: &str, least_in_range: f64) {
        let share = |test: &dyn Fn(f64) -> bool| {
            self.rhos.iter().filter(|&&rho| test(rho)).count() as f64 / self.rhos.len() as f64
        };
        let (in_range, above) = (share(&|rho| (0.1..=10.0).contains(&rho)), share(&|rho| rho > 10.0));
        let (worst, covered) =
            (self.rhos.iter().copied().fold(0.0, f64::max), self.covered as f64 / self.errors as f64);
        println!(
            "{title}: {} solves, {:.1}% in 0.1..10, {:.1}% above 10, largest {worst:.2}, {:.1}% of errors within 3 deviations",
            self.rhos.len(),
            100.0 * in_range,
            100.0 * above,
            100.0 * covered
        );
        assert!(in_range >= least_in_range && above <= 0.01 && worst <= 30.0 && covered >= 0.95, "{title}");
    }
}

fn at_tolerance(known: &Known, rtol: f64) -> ZooProblem {
    let problem = known.problem().rtol(rtol);
    if known.zoo == Zoo::TwoScales {
        problem.atol([1e-12 * rtol, 1e6 * rtol])
    } else {
        problem.atol(1e-3 * rtol)
    }
}

/// Orders and tolerances, but for those at which a low order takes more steps than a test has time for.
fn sweep(names: [&'static str; 9], mut solve: impl FnMut(&Known, Choice, ZooProblem, &str)) {
    for known in names.map(Known::named) {
        for (jacobian, order) in [2, 3, 5, 8].into_iter().flat_map(|order| [(false, order), (true, order)]) {
            for digits in [2, 4, 6, 8, 10]
                .into_iter()
                .filter(|&digits| digits <= 3 * order as i32 && (jacobian || !known.zoo.is_stiff()))
            {
                solve(
                    &known,
                    Choice::new(jacobian, order),
                    at_tolerance(&known, 10f64.powi(-digits)),
                    &format!("EK{}({order}), 1e-{digits}", u8::from(jacobian)),
                );
            }
        }
    }
}

fn solved(known: &Known, choice: Choice, problem: &ZooProblem, context: &str) -> Found {
    choice.solve(problem).unwrap_or_else(|error| panic!("{}, {context}: {error}", known.name))
}

#[test]
fn with_the_whole_trajectory() {
    for (title, names) in [("tuned", TUNED), ("held back", HELD_BACK)] {
        let mut tally = Tally::default();
        sweep(names, |known, choice, problem, context| {
            tally.add(known, &solved(known, choice, &problem, context), context)
        });
        tally.require(title, 0.95);
    }
}

#[test]
fn without_the_whole_trajectory() {
    let mut tallies: [Tally; 3] = Default::default();
    sweep(HELD_BACK, |known, choice, problem, context| {
        tallies[0].add(known, &solved(known, Choice { smooth: false, ..choice }, &problem, context), context);
        tallies[1].add(
            known,
            &solved(known, choice, &problem.clone().save(Save::At(known.times.clone())), context),
            context,
        );
        tallies[2].add(known, &solved(known, choice, &problem.save(Save::End), context), context);
    });
    tallies
        .iter()
        .zip(["unsmoothed", "Save::At", "Save::End"])
        .for_each(|(tally, title)| tally.require(title, 0.9));
}

#[test]
fn on_fixed_grids_and_from_closures() {
    let (mut fixed, mut closures) = (Tally::default(), Tally::default());
    for known in TUNED.into_iter().chain(HELD_BACK).map(Known::named) {
        for (jacobian, order, steps) in
            [(false, 2, 700.0), (false, 3, 3001.0), (true, 2, 333.0), (true, 5, 777.0)]
                .into_iter()
                .filter(|_| !known.zoo.is_stiff())
        {
            let (problem, context) = (
                at_tolerance(&known, 1e-6).fixed_step(known.span().1 / steps),
                format!("order {order}, {steps} steps"),
            );
            fixed.add(&known, &solved(&known, Choice::new(jacobian, order), &problem, &context), &context);
        }
        for rtol in [1e-3, 1e-6, 1e-9].into_iter().filter(|_| known.zoo != Zoo::TwoScales) {
            let problem = Problem::new(known.zoo.closure(), known.start.clone(), known.span())
                .rtol(rtol)
                .atol(1e-3 * rtol);
            closures.add(&known, &problem.solve(Ek1::<4>::new()).unwrap(), &format!("closure, {rtol:e}"));
        }
    }
    fixed.require("fixed grids", 0.95);
    closures.require("closures", 0.95);
}

#[test]
fn in_other_forms_and_under_other_priors() {
    let mut tally = Tally::default();
    for (known, rtol) in TUNED
        .into_iter()
        .chain(HELD_BACK)
        .flat_map(|name| [1e-3, 1e-6].map(|rtol| (Known::named(name), rtol)))
    {
        let (problem, ek1, size) = (at_tolerance(&known, rtol), Choice::new(true, 4), known.start.len());
        let mut cases =
            vec![("mass matrix", ek1, problem.clone().mass_matrix(DMatrix::identity(size, size)))];
        if !known.zoo.is_stiff() && known.zoo != Zoo::TwoScales {
            let scale = known.span().1;
            cases.extend([
                ("diagonal", Choice { diagonal: true, ..ek1 }, problem.clone()),
                (
                    "Matern",
                    Choice { prior: Prior::Matern { length_scale: scale }, ..Choice::new(false, 4) },
                    problem.clone(),
                ),
                (
                    "Ornstein-Uhlenbeck",
                    Choice { prior: Prior::OrnsteinUhlenbeck { rate: -5.0 / scale }, ..ek1 },
                    problem.clone(),
                ),
                ("Rosenbrock", Choice { prior: Prior::Rosenbrock, ..Choice::new(true, 3) }, problem.clone()),
            ]);
        }
        if matches!(
            known.zoo,
            Zoo::ForcedPendulum | Zoo::Kepler | Zoo::Duffing | Zoo::Airy | Zoo::VanDerPol { .. }
        ) {
            cases.push(("second order", Choice::new(known.zoo.is_stiff(), 5), problem.second_order()));
        }
        for (title, choice, problem) in cases {
            let context = format!("{title}, {rtol:e}");
            tally.add(&known, &solved(&known, choice, &problem, &context), &context);
        }
    }
    tally.require("other forms and priors", 0.95);
}

#[test]
fn the_loose_solve_of_the_poster_is_wrong_and_says_so() {
    let known = Known::named("lotka_volterra");
    let posterior = Choice::new(false, 5).solve(&known.problem().atol(0.1).rtol(1.0)).unwrap();
    for (&t, exact) in known.times.iter().zip(&known.states) {
        let found = posterior.at(t).unwrap();
        assert!((0..2).all(|i| (found.mean()[i] - exact[i]).abs() <= 3.0 * found.std()[i]), "at {t}");
    }
}

#[test]
fn the_first_steps_of_a_stiff_transient_are_honest() {
    let problem = Zoo::Robertson.problem(&[1.0, 0.0, 0.0], (0.0, 1e4));
    let posterior = Choice::new(true, 5).solve(&problem).unwrap();
    let exact = problem.rtol(1e-13).atol(1e-20).solve(kutta::methods::Radau5).unwrap();
    for t in (0..200).map(|i| 1e-5 * 10f64.powf(f64::from(i) / 100.0)) {
        let (found, exact) = (posterior.at(t).unwrap(), exact.at(t).unwrap());
        assert!((0..3).all(|i| (found.mean()[i] - exact[i]).abs() < 3.0 * found.std()[i]), "at {t}");
    }
}
