//! `kutta bench`: a method's observed order, and its work against precision beside methods of the catalog.

use clap::Args;
use kutta::methods::*;
use kutta::plot::Figure;
use kutta::study::{Convergence, Run, Sweep, TestProblem, problems};
use kutta::{Family, Field, Method, Tableau};
use serde_json::{Value, json};

use crate::output::{self, Output};
use crate::{Result, method};

#[derive(Args)]
pub struct Options {
    /// A name from `kutta list`, or a file that holds a `tableau!`
    #[arg(value_name = "METHOD|FILE")]
    method: String,
    /// Compare with this method or tableau file, in place of the usual ones; may be repeated
    #[arg(long, value_name = "METHOD|FILE")]
    against: Vec<String>,
}

pub const NOTE: &str = "Every method runs from the rows of its tableau, so the times compare. In a Rust program a small \
                        problem's step is unrolled, and faster.";

pub struct Bench {
    /// Or why no order can be seen.
    pub convergence: std::result::Result<Convergence, kutta::Error>,
    pub races: Vec<Race>,
}

/// Work against precision on one problem.
pub struct Race {
    pub output: Output,
    pub figure: Figure,
}

pub fn run(options: &Options) -> Result<Output> {
    let tableau = method::find(&options.method)?;
    let rivals = options.against.iter().map(|name| method::find(name)).collect::<Result<Vec<_>>>()?;
    let Bench { convergence, races } = measure(tableau, &rivals);
    let order = convergence.as_ref().map_or_else(|error| format!("{error}\n"), ToString::to_string);
    let tables: String = races.iter().map(|race| format!("{}\n", race.output.text)).collect();
    let json = json!({
        "name": tableau.name,
        "order": tableau.order,
        "observed_order": convergence.as_ref().ok().map(Convergence::order),
        "convergence": convergence.as_ref().ok().map(|found| json!({ "problem": found.problem(), "points": found.points() })),
        "comparisons": races.into_iter().map(|race| race.output.json).collect::<Value>(),
    });
    Ok(Output {
        text: format!("{} has order {}.\n\n{order}\n{tables}{NOTE}", tableau.name, tableau.order),
        json,
    })
}

/// Measures on problems that suit the method's family. Without `rivals` it takes the usual ones.
pub fn measure(tableau: &'static Tableau, rivals: &[&'static Tableau]) -> Bench {
    let _spinner = output::progress("Measuring", None);
    let usual: &[_] = match tableau.family {
        Family::Splitting => &[Verlet::TABLEAU, BlanesMoan4::TABLEAU, Yoshida6::TABLEAU, Dprkn8::TABLEAU],
        Family::Nystrom => &[Dprkn8::TABLEAU, Dprkn12::TABLEAU, Tsit5::TABLEAU, Vern9::TABLEAU],
        Family::Imex => &[Ark324::TABLEAU, Ark436::TABLEAU, Ark548::TABLEAU, KenCarp4::TABLEAU],
        _ if tableau.explicit => &[Bs3::TABLEAU, Tsit5::TABLEAU, Vern7::TABLEAU, Vern9::TABLEAU],
        _ => &[Rodas5P::TABLEAU, KenCarp4::TABLEAU, Radau5::TABLEAU],
    };
    let others =
        if rivals.is_empty() { usual } else { rivals }.iter().filter(|rival| rival.name != tableau.name);
    let entrants: Vec<_> = [tableau].into_iter().chain(others.copied()).collect();
    let (convergence, races) = match tableau.family {
        Family::Nystrom | Family::Splitting => {
            let (fehlberg, kepler) =
                (problems::fehlberg_second_order().on_vec(), problems::kepler().second_order().on_vec());
            (fehlberg.convergence(tableau), vec![race(&kepler, &entrants), race(&fehlberg, &entrants)])
        }
        Family::Imex => (
            problems::fehlberg_split().on_vec().convergence(tableau),
            vec![race(&problems::fisher(), &entrants)],
        ),
        _ => {
            let races = if tableau.explicit {
                vec![
                    race(&problems::lotka_volterra().on_vec(), &entrants),
                    race(&problems::kepler().on_vec(), &entrants),
                ]
            } else {
                vec![
                    race(&problems::van_der_pol().on_vec(), &entrants),
                    race(&problems::hires().on_vec(), &entrants),
                ]
            };
            (problems::fehlberg().on_vec().convergence(tableau), races)
        }
    };
    Bench { convergence, races }
}

fn race<F: Field<Vec<f64>> + Clone>(
    problem: &TestProblem<F, Vec<f64>>,
    entrants: &[&'static Tableau],
) -> Race {
    // Adaptive steps would cost a splitting what it is chosen for.
    let comparison = entrants.iter().fold(problem.compare(), |comparison, &tableau| match tableau.family {
        Family::Splitting => comparison.with_fixed_steps(tableau.name, tableau),
        _ => comparison.with_named(tableau.name, tableau),
    });
    let run = |run: &Run| json!({ "error": run.error, "seconds": run.seconds, "steps": run.stats.steps, "evaluations": run.stats.evaluations });
    let sweep = |sweep: &Sweep| {
        let (runs, failure) =
            (sweep.runs.iter().map(run).collect::<Value>(), sweep.failure.as_ref().map(ToString::to_string));
        json!({ "method": sweep.name, "runs": runs, "failure": failure })
    };
    let json = json!({ "problem": comparison.problem(), "methods": comparison.sweeps().iter().map(sweep).collect::<Value>() });
    Race { output: Output { text: comparison.to_string(), json }, figure: comparison.figure() }
}
