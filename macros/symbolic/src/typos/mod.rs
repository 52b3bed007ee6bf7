//! Finds the likely typing error: the one small repair that gives the method back its order.

mod line;
mod search;

use crate::algebra::real::{Real, rounded};
use crate::analysis::order::Accuracy;
use crate::analysis::trees::{Forest, Tree};
use crate::coefficients::Coefficients;
use crate::diagnostic::Place;
use crate::syntax::{Declaration, Form};
use line::lines;
pub use line::{Line, Part};
use search::Search;

pub struct Suspect {
    pub place: Place,
    pub advice: String,
}

/// The entry of a row whose sum is short by `miss`.
pub fn in_line(
    declaration: &Declaration,
    coefficients: &Coefficients,
    line: Line,
    miss: &Real,
) -> Option<Suspect> {
    let mut search = Search::for_claim(declaration, coefficients);
    search.make_up(line, miss);
    search.verdict()
}

/// The entry that keeps `miss` from vanishing, where any may.
pub fn anywhere(
    declaration: &Declaration,
    coefficients: &Coefficients,
    miss: impl Fn(&Coefficients) -> f64,
) -> Option<Suspect> {
    let mut search = Search::for_claim(declaration, coefficients);
    for line in lines(declaration) {
        search.solve_for_each(line, &miss);
        if line.part == Part::Stage || line.block == 0 {
            search.rearrange(line);
        }
    }
    search.verdict()
}

/// The slip that keeps a formula from its claimed order although every row has the right sum.
pub fn for_order(
    declaration: &Declaration,
    coefficients: &Coefficients,
    forest: &Forest,
    formula: usize,
    found: &Accuracy,
    claimed: usize,
) -> Option<Suspect> {
    let mut search = Search::new(declaration, coefficients, (formula, claimed));
    if found.order >= search.depth || forest.theory.symbols.len() != search.forest.theory.symbols.len() {
        return None;
    }
    if found.next.worst.power > 0 {
        let stages = coefficients.tables[0].a.len();
        (0..stages).for_each(|row| search.rearrange(Line { block: 0, part: Part::Dense, row }));
        return search.verdict();
    }
    let miss = |trial: &Coefficients| residual(trial, forest, found.next.worst.tree, formula);
    let stages = coefficients.standard()[0].stages();
    for line in lines(declaration)
        .filter(|line| if line.part == Part::Stage { line.row < stages } else { line.row == formula })
    {
        let is_position = declaration.form == Form::Nystrom && line.block == 0;
        if is_position && line.part == Part::Stage {
            search.solve_for_each(Line { part: Part::Node, ..line }, &miss);
        }
        // A stage that repeats the weights was tried with them, and one repair found twice would look like a tie.
        if line.part == Part::Stage && search.copy_of(line).is_some_and(|copy| copy.row == formula) {
            continue;
        }
        search.rearrange(line);
        // A node, or the sum of the weights, has vouched for each entry that it is the plain sum of.
        let has_sum = line.part == Part::Weights || line.written(declaration).node.is_some();
        if !has_sum || is_position || declaration.form == Form::Transformed {
            search.solve_for_each(line, &miss);
        }
    }
    search.verdict()
}

/// One tree's residual, in `f64`.
fn residual(coefficients: &Coefficients, forest: &Forest, tree: usize, formula: usize) -> f64 {
    let (tables, tree) = (coefficients.coloured().tables, &forest.trees[tree]);
    let Some(root) = forest.root(tree).filter(|_| tables.len() == forest.theory.symbols.len()) else {
        return f64::NAN;
    };
    let matrices: Vec<Vec<_>> =
        tables.iter().map(|table| table.a.iter().map(|row| rounded(row)).collect()).collect();
    let phi = dot(&stage_weights(forest, &matrices, tree), &rounded(&tables[root].weights[formula]));
    phi - tree.density().map_or(0.0, |density| 1.0 / density as f64)
}

fn stage_weights(forest: &Forest, matrices: &[Vec<Vec<f64>>], tree: &Tree) -> Vec<f64> {
    if tree.branches == 0 {
        return vec![1.0; matrices[0].len()];
    }
    let [stem, branch] =
        [tree.stem, tree.branch].map(|part| stage_weights(forest, matrices, &forest.trees[part]));
    stem.iter().zip(&matrices[tree.link]).map(|(x, row)| x * dot(row, &branch)).collect()
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}
