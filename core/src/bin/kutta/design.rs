//! `kutta design`.

use clap::Args;
use kutta::learnability;
use serde_json::json;

use crate::output::{self, Output};
use crate::spectrum::Spectrum;
use crate::{Result, advise};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    spectrum: Spectrum,
    /// The evaluations of the model a step, up to 10
    #[arg(long, default_value_t = 4)]
    stages: usize,
    /// The least order on nonlinear problems, up to 6
    #[arg(long, default_value_t = 2)]
    order: usize,
    /// The name of the declared type
    #[arg(long, default_value = "Designed")]
    name: String,
}

pub fn run(options: &Options) -> Result<Output> {
    let eigenvalues = options.spectrum.eigenvalues()?;
    let _spinner = output::progress("Designing", None);
    let design = learnability::design(&eigenvalues, options.spectrum.h, options.stages, options.order)?;
    let source = design.source(&options.name)?;
    let mut json = advise::rating_as_json(design.rating());
    json["method"] = json!(options.name);
    json["a"] = json!(design.a());
    json["b"] = json!(design.b());
    json["source"] = json!(source);
    // As comments, the warnings leave the output a valid tableau file.
    let warnings =
        design.rating().warnings.iter().map(|warning| format!("// Warning: {}\n", advise::explain(warning)));
    Ok(Output { text: warnings.collect::<String>() + &source, json })
}
