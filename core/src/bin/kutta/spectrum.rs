//! The options that describe the user's data.

use std::path::PathBuf;

use clap::Args;
use kutta::{Complex, learnability};

use crate::{Result, complex, input, jacobian, output};

const POINTS_A_SEGMENT: u32 = 60;

#[derive(Args)]
pub struct Spectrum {
    /// The time between two samples
    #[arg(long, visible_alias = "dt", value_parser = complex::real)]
    pub h: f64,
    /// Eigenvalues of the system's Jacobian, as Python, Julia or MATLAB print them
    #[arg(required_unless_present_any = ["jacobian", "segment"])]
    eigenvalues: Vec<String>,
    /// A CSV file with a Jacobian, whose eigenvalues count too; may be repeated
    #[arg(long, value_name = "CSV")]
    jacobian: Vec<PathBuf>,
    /// Every eigenvalue on the straight line between two; may be repeated
    #[arg(long, num_args = 2, value_names = ["FROM", "TO"])]
    segment: Vec<String>,
}

impl Spectrum {
    pub fn eigenvalues(&self) -> Result<Vec<Complex<f64>>> {
        let mut eigenvalues = complex::list(&self.eigenvalues)?;
        for path in &self.jacobian {
            let text = input::read_text(path)?;
            let _spinner = output::progress("Finding eigenvalues", None);
            let found = jacobian::read(&text).and_then(|matrix| Ok(learnability::eigenvalues(&matrix)?));
            eigenvalues.extend(found.map_err(|cause| format!("{}: {cause}", path.display()))?);
        }
        for ends in self.segment.chunks(2) {
            let [from, to] = complex::list(&[ends.join(",")])?[..] else {
                return Err(format!("--segment takes two numbers, not `{}`", ends.join(" ")).into());
            };
            let along =
                |index: u32| from + (to - from) * (f64::from(index) / f64::from(POINTS_A_SEGMENT - 1));
            eigenvalues.extend((0..POINTS_A_SEGMENT).map(along));
        }
        Ok(eigenvalues)
    }
}
