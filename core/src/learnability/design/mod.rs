//! Designs an explicit method for a spectrum: first its stability polynomial, then a tableau that has it.

mod minimax;
mod realise;

use std::f64::consts::PI;

use super::advice::distinct;
use super::analysis::checked;
use super::error::{check_interval, require};
use super::{C64, Error, Integrator, Rating};

const MOST_STAGES: usize = 10;
/// Butcher's barriers: the fewest stages with which an explicit method has order 1, 2, and so on.
const LEAST_STAGES: [usize; 6] = [1, 2, 3, 4, 6, 7];

/// Finds an explicit method of `stages` stages and at least `order` that minimises the worst coefficient over
/// `eigenvalues`, for data sampled every `h`.
///
/// The order holds for nonlinear fields too. The gain beyond it holds only near the given eigenvalues, so give
/// the whole range that they may cover.
///
/// ```
/// use kutta::learnability::{self, Integrator};
/// use kutta::{Complex, methods::Rk4};
///
/// let spectrum: Vec<_> = (1..=30).map(|i| Complex::new(0.0, 0.05 * f64::from(i))).collect();
/// let design = learnability::design(&spectrum, 1.0, 4, 2)?;
/// let classic = Integrator::of::<Rk4>().rate(&spectrum, 1.0)?;
/// assert!(design.rating().worst_coefficient < classic.worst_coefficient / 5.0);
/// println!("{}", design.source("Oscillatory4")?);
/// # Ok::<(), learnability::Error>(())
/// ```
///
/// # Errors
/// As [`Integrator::rate`]; if an eigenvalue is aliased; if `stages` exceeds 10 or `order` exceeds 6; or if no
/// method has that order with so few stages.
pub fn design(eigenvalues: &[C64], h: f64, stages: usize, order: usize) -> Result<Design, Error> {
    check_interval(h)?;
    let highest = LEAST_STAGES.len();
    require!((1..=highest).contains(&order), "the order must be between 1 and {highest}, but it is {order}");
    require!(stages <= MOST_STAGES, "a designed method can have at most {MOST_STAGES} stages, not {stages}");
    let least = LEAST_STAGES[order - 1];
    require!(
        stages >= least,
        "an explicit method of order {order} needs at least {least} stages, not {stages}"
    );
    let mut points = Vec::new();
    for eigenvalue in distinct(eigenvalues)? {
        require!(
            eigenvalue.im * h < PI,
            "no method can learn the eigenvalue {eigenvalue} from samples {h} apart, which alias it; h must be \
             below {}",
            PI / eigenvalue.im
        );
        points.extend(Some(checked(eigenvalue * h)?).filter(|&z| z != C64::ZERO));
    }

    let equation = minimax::best_polynomial(&points, stages, order);
    let tableau = realise::tableau(&equation.p, stages, order)?;
    let integrator = Integrator {
        family: crate::Family::RungeKutta,
        name: "Designed".into(),
        a: tableau.a,
        b: tableau.b,
        equation,
        substeps: 1,
    };
    Ok(Design { rating: integrator.rate(eigenvalues, h)?, order: tableau.order, h })
}

/// A designed method.
#[derive(Clone, Debug)]
pub struct Design {
    rating: Rating,
    order: usize,
    h: f64,
}

impl Design {
    /// The method, and how it does on the spectrum that it was designed for.
    #[must_use]
    pub fn rating(&self) -> &Rating {
        &self.rating
    }

    /// A, by full rows.
    #[must_use]
    pub fn a(&self) -> &[Vec<f64>] {
        &self.rating.integrator.a
    }

    /// The weights.
    #[must_use]
    pub fn b(&self) -> &[f64] {
        &self.rating.integrator.b
    }

    /// The `tableau!` that declares the method as the type `name`.
    ///
    /// # Errors
    /// Unless `name` is a capital letter followed by letters and digits.
    pub fn source(&self, name: &str) -> Result<String, Error> {
        let capital = name.starts_with(|c: char| c.is_ascii_uppercase());
        require!(
            capital && name.chars().all(|c| c.is_ascii_alphanumeric()) && name != "Self",
            "{name:?} cannot name a method: use a capital letter and then letters and digits, as in Designed4"
        );
        let list = |row: &[f64]| row.iter().map(|x| format!("{x:?}")).collect::<Vec<_>>().join(", ");
        let nodes: Vec<String> =
            self.a().iter().map(|row| format!("{:?}", row.iter().sum::<f64>())).collect();
        let width = nodes.iter().map(String::len).max().unwrap_or(0);
        let mut lines = vec![
            format!("/// Designed for learning from samples {} apart.", self.h),
            "///".to_owned(),
            format!(
                "/// The worst learnability coefficient on its spectrum is {:.2e}.",
                self.rating.worst_coefficient
            ),
            format!("#[order({})]", self.order),
            format!("pub struct {name} {{"),
        ];
        for (stage, (node, row)) in nodes.iter().zip(self.a()).enumerate() {
            lines.push(format!("    {node:width$} | {};", list(&row[..stage])));
        }
        lines.push(format!("    {}", "-".repeat(width + 24)));
        lines.push(format!("    {:width$} | {};", "", list(self.b())));
        Ok(format!("tableau! {{\n    {}\n    }}\n}}\n", lines.join("\n    ")))
    }
}
