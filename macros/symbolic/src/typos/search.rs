//! Tries small repairs, and compares the orders that they give.

use super::Suspect;
use super::line::{Line, Part};
use crate::algebra::real::{Real, WORKING_BITS};
use crate::analysis::order::{order_of, search};
use crate::analysis::trees::Forest;
use crate::coefficients::Coefficients;
use crate::diagnostic::Place;
use crate::printing::{mended_fraction, number};
use crate::rounding::Rounding;
use crate::syntax::{Declaration, Expression, Form};
use crate::table::same_row;

/// Repairs are compared up to the order that has about this many trees: the eighth, for a plain tableau. That
/// tells them apart and keeps the search short.
const TREES: usize = 200;

/// The search gives up after this many products: a few seconds, unoptimised.
const WORK: usize = 50_000_000;

/// Tries repairs, and keeps the best.
pub struct Search<'a> {
    declaration: &'a Declaration,
    trial: Coefficients,
    pub forest: Forest,
    /// The formula that a repair must bring to some order, and that order.
    goal: (usize, usize),
    /// The highest order that is looked at.
    pub depth: usize,
    /// The highest sum of orders so far, which starts as that of the tableau as written.
    best: usize,
    /// The repairs that reach it.
    suspects: Vec<(Line, Suspect)>,
    work: usize,
}

impl<'a> Search<'a> {
    pub fn new(declaration: &'a Declaration, coefficients: &Coefficients, goal: (usize, usize)) -> Self {
        let mut forest = Forest::new(coefficients.coloured().theory);
        let depth = (1..).find(|&order| forest.of_order(order).end >= TREES).unwrap_or(1);
        // Other families have more trees to an order, and are followed up to their claim.
        let depth = if declaration.form == Form::Butcher {
            depth
        } else {
            depth.max(goal.1).min(forest.theory.highest)
        };
        let trial = coefficients.clone();
        let mut search =
            Self { declaration, trial, forest, goal, depth, best: 0, suspects: Vec::new(), work: 0 };
        search.best = search.orders().iter().sum();
        search
    }

    /// A search for a repair that brings the propagated solution to its claimed order, if any.
    pub fn for_claim(declaration: &'a Declaration, coefficients: &Coefficients) -> Self {
        Self::new(declaration, coefficients, (0, declaration.claims.orders[0].map_or(0, |claim| claim.value)))
    }

    fn count_work(&mut self, trees: usize) {
        // Converting an entry costs about as much as thirty products.
        let first = &self.declaration.blocks[0];
        let stages = first.stages.len().max(first.weights.first().map_or(0, |b| b.entries.len()));
        self.work += (trees + 30) * stages.pow(2) / 2;
    }

    fn orders(&mut self) -> Vec<usize> {
        let rounding = Rounding { tolerance: self.trial.tolerance().max(1e-13), ..self.trial.rounding };
        let method = self.trial.coloured();
        // A repair may bring given nodes and row sums together, which changes the theory.
        if method.theory.symbols.len() != self.forest.theory.symbols.len() {
            self.forest = Forest::new(method.theory);
        }
        let levels = search(&method, &mut self.forest, self.depth, rounding);
        let trees = self.forest.of_order(levels.iter().map(Vec::len).fold(1, usize::max)).end;
        self.count_work(trees);
        levels.iter().map(|levels| order_of(levels, rounding)).collect()
    }

    /// The row of weights that repeats a stage, or the other way round, as in a first-same-as-last method.
    pub fn copy_of(&self, line: Line) -> Option<Line> {
        let table = &self.trial.tables[line.block];
        let same = |i: usize, r: usize| same_row(&table.a[i], &table.weights[r], self.trial.tolerance());
        let (part, row) = match line.part {
            Part::Stage => (Part::Weights, (0..table.weights.len()).find(|&r| same(line.row, r))?),
            Part::Weights => (Part::Stage, (0..table.a.len()).find(|&i| same(i, line.row))?),
            Part::Node | Part::Dense => return None,
        };
        Some(Line { part, row, ..line })
    }

    /// The sum of the orders with these values in each of the lines, if that reaches the goal.
    fn score(&mut self, lines: &[Line], values: &[Real]) -> Option<usize> {
        if self.work > WORK
            || !lines.iter().all(|&line| values.iter().skip(self.width(line)).all(Real::is_zero))
        {
            return None;
        }
        let originals: Vec<_> = lines.iter().map(|line| line.values(&mut self.trial).to_vec()).collect();
        for line in lines {
            line.values(&mut self.trial).iter_mut().zip(values).for_each(|(old, new)| old.clone_from(new));
        }
        let repeats_a_row =
            lines.iter().any(|line| line.part == Part::Weights && self.trial.twin_of(line.row).is_some());
        let orders = self.orders();
        for (line, original) in lines.iter().zip(originals) {
            line.values(&mut self.trial).clone_from_slice(&original);
        }
        (!repeats_a_row && orders[self.goal.0] >= self.goal.1.min(self.depth)).then(|| orders.iter().sum())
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
            Some(Line { part: Part::Stage, row, .. }) => {
                format!("; stage {} repeats this row, so correct both", row + 1)
            }
            Some(_) => "; a row of weights repeats this row, so correct both".into(),
            None => String::new(),
        };
        self.suspects.push((line, Suspect { place, advice: advice() + &also }));
    }

    fn change(&mut self, line: Line, j: usize, value: Real) {
        let mut values = line.values(&mut self.trial).to_vec();
        let tolerance = self.trial.tolerance();
        let wrong_sign = (&values[j] + &value).within(tolerance);
        values[j] = value.clone();
        let entry = line.entries(self.declaration).get(j);
        let place = entry.map_or(line.written(self.declaration).place, |entry| entry.place);
        self.attempt(line, &values, place, || match entry {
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
        let table = &self.trial.tables[line.block];
        let is_tableau = line.part == Part::Stage && self.trial.form != Form::Williamson;
        (0..2).find(|&k| is_tableau && table.is_zero_from(k)).map_or(full, |k| line.row + k)
    }

    fn has_room(&mut self, line: Line) -> bool {
        line.written(self.declaration).entries.len() < self.width(line)
    }

    /// Adds what a row lacks to each entry in turn, and tries it as an entry that was left out.
    pub fn make_up(&mut self, line: Line, miss: &Real) {
        let values = line.values(&mut self.trial).to_vec();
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
    pub fn rearrange(&mut self, line: Line) {
        let values = line.values(&mut self.trial).to_vec();
        let entries: &[Expression] = &line.written(self.declaration).entries;
        let has_room = self.has_room(line);
        for (j, entry) in entries.iter().enumerate().take(values.len()) {
            for joint in entry.joints.iter().filter(|_| has_room).take(4) {
                let Ok(left) =
                    self.trial.evaluator.value(&entry.operations[..joint.operations_before], entry)
                else {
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

    /// Tries, for each entry of a line, the value that makes `miss` vanish.
    pub fn solve_for_each(&mut self, line: Line, miss: &dyn Fn(&Coefficients) -> f64) {
        for j in 0..line.entries(self.declaration).len().min(self.width(line)) {
            if self.work > WORK {
                return;
            }
            let original = line.values(&mut self.trial)[j].clone();
            let root = secant(original.to_f64(), |x| {
                line.values(&mut self.trial)[j] = Real::from_f64(x).limited_to(WORKING_BITS);
                self.count_work(self.depth);
                miss(&self.trial)
            });
            line.values(&mut self.trial)[j] = original;
            root.into_iter().for_each(|root| self.change(line, j, root));
        }
    }

    /// Few conditions may not tell the entries of a row apart, and then the row is blamed.
    pub fn verdict(mut self) -> Option<Suspect> {
        let (line, suspect) = self.suspects.pop().filter(|_| self.work <= WORK)?;
        if self.suspects.is_empty() {
            return Some(suspect);
        }
        let advice = "the typing error seems to be in this row, where more than one repair would fit".into();
        let place = line.written(self.declaration).place;
        self.suspects.iter().all(|other| other.0 == line).then_some(Suspect { place, advice })
    }
}

/// The row with one more entry, and without its last, which is padding.
fn inserted(values: &[Real], position: usize, value: Real) -> Vec<Real> {
    let mut row = values.to_vec();
    row.insert(position, value);
    row.pop();
    row
}

/// A root near `start`, to the twelve digits that can be trusted.
fn secant(start: f64, mut f: impl FnMut(f64) -> f64) -> Option<Real> {
    let (mut previous, mut x) = ((start, f(start)), start + 0.01);
    for _ in 0..30 {
        let value = f(x);
        if value.abs() < 1e-13 {
            // The last of them is often off by a few, which would hide a short decimal.
            let short = (x * 1e6).round() / 1e6;
            let x = if (x - short).abs() < 1e-11 { short } else { x };
            let digits = (x * 1e12).round() as i128;
            return Some(Real::decimal(&digits.into(), -12, WORKING_BITS));
        }
        (previous, x) = ((x, value), x - value * (x - previous.0) / (value - previous.1));
        if !x.is_finite() || x.abs() > crate::limits::COEFFICIENT {
            break;
        }
    }
    None
}
