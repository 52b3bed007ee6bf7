//! Finds a method by its name, by its name in a Python library, or in a file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use kutta::{Tableau, methods};

use crate::Result;

/// Room for a Jacobian of the largest size at full precision.
const MOST_BYTES: u64 = 128 << 20;

/// A catalog method, and the methods of torchdiffeq 0.2.5 and diffrax 0.7.2 that take the same step.
const PYTHON_NAMES: [(&str, &[&str], &[&str]); 11] = [
    ("Euler", &["euler"], &["Euler"]),
    ("Midpoint", &["midpoint"], &["Midpoint"]),
    ("Heun", &["heun2", "adaptive_heun"], &["Heun"]),
    ("Ralston2", &[], &["Ralston"]),
    ("ThreeEighths", &["rk4"], &[]),
    ("Bs3", &["bosh3"], &["Bosh3"]),
    ("Dopri5", &["dopri5"], &["Dopri5"]),
    ("Tsit5", &[], &["Tsit5"]),
    ("BackwardEuler", &[], &["ImplicitEuler"]),
    ("Kvaerno3", &[], &["Kvaerno3"]),
    ("KenCarp4", &[], &["KenCarp4"]),
];

/// Its other methods choose their own steps.
pub const TORCHDIFFEQ_FIXED_STEP: [&str; 4] = ["euler", "midpoint", "heun2", "rk4"];

/// What torchdiffeq and diffrax call a catalog method.
pub fn python_names(name: &str) -> (&'static [&'static str], &'static [&'static str]) {
    PYTHON_NAMES.iter().find(|names| names.0 == name).map_or((&[], &[]), |names| (names.1, names.2))
}

pub const PYTHON_NOTES: &str = "\
The figures hold for fixed steps, and not where a solver adapts them.
torchdiffeq's rk4 is ThreeEighths, the 3/8 rule; its learnability equals Rk4's. Neither library's
dopri8 is Dop853. `kutta list` shows all their names.
";

/// The catalog method of this name, whatever its case, or else the method in this file.
pub fn find(name: &str) -> Result<&'static Tableau> {
    let plain = |name: &str| name.trim().replace(['_', '-', ' '], "").to_lowercase();
    let wanted = plain(name);
    let own = methods::ALL.iter().map(|&tableau| (tableau.name, tableau));
    let foreign = methods::ALL.iter().flat_map(|&tableau| {
        let (torchdiffeq, diffrax) = python_names(tableau.name);
        torchdiffeq.iter().chain(diffrax).map(move |&name| (name, tableau))
    });
    let known = own.chain(foreign);
    if let Some((_, tableau)) = known.clone().find(|(name, _)| plain(name) == wanted) {
        return Ok(tableau);
    }
    let path = Path::new(name);
    if path.exists() || path.extension().is_some() || path.components().count() > 1 {
        let mut method = read(path)?;
        if methods::ALL.iter().any(|tableau| tableau.name == method.tableau.name) {
            // Otherwise it would pass for the catalog's method of that name.
            method.tableau.name += " (file)";
        }
        return Ok(kutta_codegen::static_tableau!(kutta, &method));
    }

    let likeness = |name: &str| strsim::jaro_winkler(&plain(name), &wanted);
    let mut near: Vec<_> = known.filter(|(name, _)| likeness(name) > 0.8).collect();
    near.sort_by(|a, b| likeness(b.0).total_cmp(&likeness(a.0)));
    let hint = near.first().map_or(String::new(), |(_, tableau)| format!("Did you mean {}? ", tableau.name));
    Err(format!("there is no method or file named `{name}`. {hint}`kutta list` shows the catalog.").into())
}

/// The code that `tableau!` generates for a file.
pub fn expand(path: &Path) -> Result<String> {
    kutta_codegen::source(&read(path)?).map_err(|cause| format!("{}: {cause}", path.display()).into())
}

fn read(path: &Path) -> Result<kutta_codegen::Method> {
    let text = read_text(path)?;
    let _spinner = crate::output::progress("Checking the tableau", None);
    kutta_codegen::from_text(&text).map_err(|cause| format!("{}: {cause}", path.display()).into())
}

pub fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_string(&mut text))
        .map_err(|cause| format!("cannot read {} as UTF-8 text: {cause}", path.display()))?;
    if text.len() as u64 > MOST_BYTES {
        return Err(format!("{} is larger than the limit of {} MiB", path.display(), MOST_BYTES >> 20).into());
    }
    Ok(text)
}
