//! Finds the likely typing error: the one small repair that gives the method back its order.

use crate::algebra::real::{Real, rounded};
use crate::analysis::order::{Accuracy, search, search_tolerance};
use crate::analysis::trees::Forest;
use crate::coefficients::Coefficients;
use crate::diagnostic::Place;
use crate::printing::{mended_fraction, number};
use crate::syntax::{Declaration, Expression, Row};

/// Repairs are compared up to this order, which tells them apart and keeps the search short.
const DEPTH: usize = 8;

/// The search gives up after this many products: a few seconds, unoptimised.
const WORK: usize = 50_000_000;

pub struct Suspect {
    pub place: Place,
    pub advice: String,
}

/// A row of any of the three blocks.
#[derive(Clone, Copy, PartialEq)]
enum Line {
    Stage(usize),
    Weights(usize),
    Dense(usize),
}

impl Line {
    fn written(self, declaration: &Declaration) -> &Row {
        match self {
            Self::Stage(i) => &declaration.stages[i],
            Self::Weights(i) => &declaration.weights[i],
            Self::Dense(i) => &declaration.dense.as_ref().expect("it has dense rows").rows[i],
        }
    }

    fn values(self, coefficients: &mut Coefficients) -> &mut Vec<Real> {
        match self {
            Self::Stage(i) => &mut coefficients.a[i],
            Self::Weights(i) => &mut coefficients.weights[i],
            Self::Dense(i) => &mut coefficients.dense.as_mut().expect("it has dense rows")[i],
        }
    }
}

/// Tries repairs, and keeps the best.
struct Search<'a> {
    declaration: &'a Declaration,
    trial: Coefficients,
    forest: Forest,
    /// The formula that a repair must bring to some order, and that order.
    goal: (usize, usize),
    /// The highest sum of orders so far, which starts as that of the tableau as written.
    best: usize,
    /// The repairs that reach it.
    suspects: Vec<Suspect>,
    work: usize,
}

impl<'a> Search<'a> {
    fn new(declaration: &'a Declaration, coefficients: &Coefficients, goal: (usize, usize)) -> Self {
        let trial = coefficients.clone();
        let mut search =
            Self { declaration, trial, forest: Forest::new(), goal, best: 0, suspects: Vec::new(), work: 0 };
        search.best = search.orders().iter().sum();
        search
    }

    fn orders(&mut self) -> Vec<usize> {
        let tolerance = search_tolerance(&self.trial).max(1e-13);
        let levels = search(&self.trial, &mut self.forest, DEPTH);
        // Converting an entry costs about as much as thirty products.
        let trees = self.forest.of_order(levels.iter().map(Vec::len).fold(1, usize::max)).end;
        self.work += (trees + 30) * self.trial.a.len().pow(2) / 2;
        levels
            .iter()
            .map(|levels| levels.iter().take_while(|l| l.residual.abs() <= tolerance).count())
            .collect()
    }

    /// The row of weights that repeats a stage, or the other way round, as in a first-same-as-last method.
    fn copy_of(&self, line: Line) -> Option<Line> {
        let Coefficients { a, weights, tolerance, .. } = &self.trial;
        let same = |i: usize, r: usize| {
            let padded = weights[r].iter().chain(std::iter::repeat(const { &Real::ZERO }));
            a[i].iter().zip(padded).all(|(x, y)| (x - y).within(*tolerance))
        };
        match line {
            Line::Stage(i) => (0..weights.len()).find(|&r| same(i, r)).map(Line::Weights),
            Line::Weights(r) => (0..a.len()).find(|&i| same(i, r)).map(Line::Stage),
            Line::Dense(_) => None,
        }
    }

    /// The sum of the orders with these values in each of the lines, if that reaches the goal.
    fn score(&mut self, lines: &[Line], values: &[Real]) -> Option<usize> {
        if self.work > WORK
            || !lines.iter().all(|&line| values.iter().skip(self.width(line)).all(Real::is_zero))
        {
            return None;
        }
        let originals: Vec<_> = lines.iter().map(|line| line.values(&mut self.trial).clone()).collect();
        for line in lines {
            line.values(&mut self.trial).iter_mut().zip(values).for_each(|(old, new)| old.clone_from(new));
        }
        let repeats_a_row =
            lines.iter().any(|line| matches!(*line, Line::Weights(r) if self.trial.twin_of(r).is_some()));
        let orders = self.orders();
        for (line, original) in lines.iter().zip(originals) {
            *line.values(&mut self.trial) = original;
        }
        (!repeats_a_row && orders[self.goal.0] >= self.goal.1.min(DEPTH)).then(|| orders.iter().sum())
    }

    fn attempt(&mut self, line: Line, values: &[Real], place: Place, advice: impl FnOnce() -> String) {
        // Two rows may also be equal by accident, so the row is tried alone as well.
        let alone = self.score(&[line], values);
        let copy = self.copy_of(line);
        let together = copy.and_then(|copy| self.score(&[line, copy], values));
        let Some(score) = alone.max(together) else { return };
        if score > self.best {
            self.suspects.clear();
            self.best = score;
        } else if score < self.best || self.suspects.is_empty() {
            return;
        }
        let also = match copy.filter(|_| together >= alone) {
            Some(Line::Stage(i)) => format!("; stage {} repeats this row, so correct both", i + 1),
            Some(_) => "; a row of weights repeats this row, so correct both".into(),
            None => String::new(),
        };
        self.suspects.push(Suspect { place, advice: advice() + &also });
    }

    fn change(&mut self, line: Line, j: usize, value: Real) {
        let mut values = line.values(&mut self.trial).clone();
        let tolerance = self.trial.tolerance;
        let wrong_sign = (&values[j] + &value).within(tolerance);
        values[j] = value.clone();
        let row = line.written(self.declaration);
        let place = row.entries.get(j).map_or(row.place, |entry| entry.place);
        self.attempt(line, &values, place, || match row.entries.get(j) {
            Some(_) if wrong_sign => "this entry seems to have the wrong sign".into(),
            Some(entry) => {
                let repaired = mended_fraction(entry, &value, tolerance).unwrap_or_else(|| number(&value));
                format!("this entry is the likely typing error: {repaired} would fit")
            }
            None => format!("an entry seems to be missing: {} would fit in column {}", number(&value), j + 1),
        });
    }

    /// The columns that a repair may use without making the method more implicit than it is.
    fn width(&mut self, line: Line) -> usize {
        let full = line.values(&mut self.trial).len();
        match line {
            Line::Stage(i) => (0..2).find(|&k| self.trial.is_zero_from(k)).map_or(full, |k| i + k),
            _ => full,
        }
    }

    fn has_room(&mut self, line: Line) -> bool {
        line.written(self.declaration).entries.len() < self.width(line)
    }

    /// Adds what a row lacks to each entry in turn, and tries it as an entry that was left out.
    fn make_up(&mut self, line: Line, miss: &Real) {
        let values = line.values(&mut self.trial).clone();
        let entries = &line.written(self.declaration).entries;
        let has_room = self.has_room(line);
        for (j, value) in values.iter().enumerate().take(entries.len() + usize::from(has_room)) {
            self.change(line, j, value + miss);
        }
        for (j, entry) in entries.iter().enumerate().take(values.len()).filter(|_| has_room) {
            let advice =
                || format!("an entry seems to be missing before this one: {} would fit", number(miss));
            if !values[j].is_zero() {
                self.attempt(line, &inserted(&values, j, miss.clone()), entry.place, advice);
            }
        }
    }

    /// Tries the slips that keep a row's sum: a lost comma, a lost zero, and two entries exchanged.
    fn rearrange(&mut self, line: Line) {
        let values = line.values(&mut self.trial).clone();
        let entries: &[Expression] = &line.written(self.declaration).entries;
        let has_room = self.has_room(line);
        for (j, entry) in entries.iter().enumerate().take(values.len()) {
            for joint in entry.joints.iter().filter(|_| has_room).take(4) {
                let Ok(left) = self.trial.value(&entry.operations[..joint.operations_before], entry) else {
                    continue;
                };
                let mut split = inserted(&values, j, left.clone());
                split[j + 1] = &values[j] - left;
                self.attempt(line, &split, joint.span.into(), || {
                    "a comma seems to be missing before this sign".into()
                });
            }
            if has_room && !values[j].is_zero() {
                let advice = || "a zero seems to be missing before this entry".into();
                self.attempt(line, &inserted(&values, j, Real::ZERO), entry.place, advice);
            }
            if let Some(next) = entries
                .get(j + 1)
                .filter(|_| j + 1 < values.len() && !(&values[j] - &values[j + 1]).is_zero())
            {
                let mut exchanged = values.clone();
                exchanged.swap(j, j + 1);
                let place = Place { first: entry.place.first, last: next.place.last };
                self.attempt(line, &exchanged, place, || "these two entries seem to be exchanged".into());
            }
        }
    }

    fn verdict(mut self) -> Option<Suspect> {
        self.suspects.pop().filter(|_| self.suspects.is_empty() && self.work <= WORK)
    }
}

/// The row with one more entry, and without its last, which is padding.
fn inserted(values: &[Real], position: usize, value: Real) -> Vec<Real> {
    let mut row = values.to_vec();
    row.insert(position, value);
    row.pop();
    row
}

/// The entry of a row whose sum is short by `miss`.
fn in_line(
    declaration: &Declaration,
    coefficients: &Coefficients,
    line: Line,
    miss: &Real,
) -> Option<Suspect> {
    let claimed = declaration.claims.orders[0].map_or(0, |claim| claim.value);
    let mut search = Search::new(declaration, coefficients, (0, claimed));
    search.make_up(line, miss);
    search.verdict()
}

pub fn in_stage(
    declaration: &Declaration,
    coefficients: &Coefficients,
    i: usize,
    miss: &Real,
) -> Option<Suspect> {
    in_line(declaration, coefficients, Line::Stage(i), miss)
}

pub fn in_weights(
    declaration: &Declaration,
    coefficients: &Coefficients,
    i: usize,
    miss: &Real,
) -> Option<Suspect> {
    in_line(declaration, coefficients, Line::Weights(i), miss)
}

pub fn in_dense(
    declaration: &Declaration,
    coefficients: &Coefficients,
    i: usize,
    miss: &Real,
) -> Option<Suspect> {
    in_line(declaration, coefficients, Line::Dense(i), miss)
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
    if found.order >= DEPTH {
        return None;
    }
    let mut search = Search::new(declaration, coefficients, (formula, claimed));
    let Some(weights) = coefficients.weights.get(formula) else {
        (0..coefficients.a.len()).for_each(|i| search.rearrange(Line::Dense(i)));
        return search.verdict();
    };
    search.rearrange(Line::Weights(formula));
    let (mut a, weights): (Vec<_>, _) =
        (coefficients.a.iter().map(|row| rounded(row)).collect(), rounded(weights));
    for (i, row) in declaration.stages.iter().enumerate().take(coefficients.stages()) {
        // It was tried with the weights, and one repair found twice would look like a tie.
        if search.copy_of(Line::Stage(i)) == Some(Line::Weights(formula)) {
            continue;
        }
        search.rearrange(Line::Stage(i));
        // Where a node is written it has vouched for each entry of its row.
        for j in (0..row.entries.len()).filter(|_| row.node.is_none()) {
            if search.work > WORK {
                return None;
            }
            let original = a[i][j];
            let root = secant(original, |x| {
                a[i][j] = x;
                search.work += found.order * a.len().pow(2) / 2;
                let phi: f64 =
                    stage_weights(forest, &a, found.next.tree).iter().zip(&weights).map(|(x, b)| x * b).sum();
                phi - 1.0 / forest.trees[found.next.tree].density as f64
            });
            a[i][j] = original;
            if let Some(root) = root {
                search.change(Line::Stage(i), j, root);
            }
        }
    }
    search.verdict()
}

fn stage_weights(forest: &Forest, a: &[Vec<f64>], tree: usize) -> Vec<f64> {
    if tree == 0 {
        return vec![1.0; a.len()];
    }
    let branch = stage_weights(forest, a, forest.trees[tree].branch);
    let stem = stage_weights(forest, a, forest.trees[tree].stem);
    stem.iter().zip(a).map(|(x, row)| x * row.iter().zip(&branch).map(|(a, y)| a * y).sum::<f64>()).collect()
}

/// A root near `start`, to the twelve digits that can be trusted.
fn secant(start: f64, mut f: impl FnMut(f64) -> f64) -> Option<Real> {
    let (mut previous, mut x) = ((start, f(start)), start + 0.01);
    for _ in 0..30 {
        let value = f(x);
        if value.abs() < 1e-13 {
            let digits = (x * 1e12).round() as i128;
            return Some(Real::decimal(&digits.into(), -12, crate::algebra::real::WORKING_BITS));
        }
        (previous, x) = ((x, value), x - value * (x - previous.0) / (value - previous.1));
        if !x.is_finite() || x.abs() > crate::limits::COEFFICIENT {
            break;
        }
    }
    None
}
