//! The page that `kutta report --html` writes.

use std::f64::consts::PI;

use html_escape::encode_text;
use kutta::learnability::{Branch, Integrator};
use kutta::{Family, Tableau, plot};

use crate::{Result, bench, output};

const STYLE: &str = "
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; }
body { max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
pre { overflow-x: auto; padding: 1rem; background: #f5f5f5; font-size: 0.8rem; }
table { border-collapse: collapse; }
th, td { padding: 0.15rem 1.5rem 0.15rem 0; border-bottom: 1px solid #eee; text-align: left; vertical-align: top; }
th { font-weight: normal; color: #555; white-space: pre; }
p, td { overflow-wrap: anywhere; }
.pictures { display: flex; flex-wrap: wrap; gap: 1rem; align-items: flex-start; }
.pictures > svg { max-width: 100%; height: auto; }
";

/// `properties` are rows of a label and a value, and `note` stands under them.
pub fn html(tableau: &'static Tableau, properties: &[Vec<String>], note: &str) -> Result<String> {
    let measured = measured(tableau);
    let _spinner = output::progress("Drawing", None);
    let (name, summary, printed) =
        (encode_text(tableau.name), encode_text(tableau.summary), encode_text(tableau.printed));
    let row = |row: &Vec<String>| {
        format!("<tr><th>{}</th><td>{}</td></tr>\n", encode_text(&row[0]), encode_text(&row[1]))
    };
    let rows: String = properties.iter().map(row).collect();
    // The size at which the longest line fills the page. A tableau that would then be unreadable scrolls.
    let fitting = 112.0 / tableau.printed.lines().map(str::len).fold(1, usize::max) as f64;
    let linear = if tableau.family.is_second_order() { oscillation(tableau) } else { first_order(tableau)? };
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{name}</title>
<style>{STYLE}</style>
</head>
<body>
<h1>{name}</h1>
<p>{summary}</p>
<pre style="font-size: clamp(0.6rem, {fitting:.2}rem, 0.8rem)">{printed}</pre>
<h2>Properties</h2>
<table>
{rows}</table>
<p>{note}</p>
{measured}
{linear}
</body>
</html>
"#
    ))
}

fn measured(tableau: &'static Tableau) -> String {
    let bench::Bench { convergence, races } = bench::measure(tableau, &[]);
    let order = match convergence {
        Ok(convergence) => format!(r#"<div class="pictures">{}</div>"#, convergence.figure().to_svg()),
        Err(error) => format!("<p>{}</p>", encode_text(&error.to_string())),
    };
    let race = |race: &bench::Race| {
        format!(
            r#"<div class="pictures">{}</div><pre>{}</pre>"#,
            race.figure.to_svg(),
            encode_text(&race.output.text)
        )
    };
    let races: String = races.iter().map(race).collect();
    format!("<h2>Observed order</h2>\n{order}\n<h2>Work and precision</h2>\n<p>{}</p>\n{races}", bench::NOTE)
}

fn oscillation(tableau: &Tableau) -> String {
    format!(
        r#"<h2>Stability</h2>
<p>On q'' = −ω² q a step has the eigenvalues R(z), where z = ihω.</p>
<div class="pictures">{}</div>"#,
        plot::stability_region(tableau).to_svg()
    )
}

fn first_order(tableau: &Tableau) -> Result<String> {
    let stability = plot::stability_region(tableau).to_svg() + &plot::order_star(tableau).to_svg();
    let part = if tableau.family == Family::Imex { " This is for the implicit part alone." } else { "" };
    let integrator = Integrator::new(tableau);
    let mut maps = plot::learnability(tableau).to_svg();
    let roots = tableau.ideal_numerator.len().max(tableau.ideal_denominator.len()) - 1;
    for rank in (0..2).filter(|_| roots > 1) {
        maps += &plot::learnability_map(&integrator, Branch::Nearest(rank), -PI..=PI, -PI..=PI)?.to_svg();
    }
    Ok(format!(
        r#"<h2>Stability</h2>
<p>A step multiplies the solution of u' = λu by R(z), where z = hλ.{part}</p>
<div class="pictures">{stability}</div>
<h2>Learnability</h2>
<p>A model u' = αu that is trained through this method fits samples h apart when R(w) = exp(z), where w = hα.
The maps show its relative error. The principal root is the one that tends to z as h tends to 0.</p>
<div class="pictures">{maps}</div>"#
    ))
}
