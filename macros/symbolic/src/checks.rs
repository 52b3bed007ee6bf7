//! What every declaration must satisfy, whatever it claims.

use crate::algebra::real::Real;
use crate::coefficients::Coefficients;
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::limits;
use crate::printing::number;
use crate::rounding::Rounding;
use crate::syntax::{Declaration, Form};
use crate::table::Table;
use crate::typos::{self, Line, Part, Suspect};

const ROWS: [&str; 3] = ["weights", "embedded weights", "second embedded weights"];

/// Where entries may stand.
pub fn shapes(declaration: &Declaration, coefficients: &Coefficients) -> Result<()> {
    for (block, table) in declaration.blocks.iter().zip(&coefficients.tables) {
        let misplaced = match declaration.form {
            Form::Butcher => misplaced_in_tableau(table),
            Form::Williamson => (!table.a[0][0].is_zero())
                .then(|| ((0, 0), "the first A must be 0: a stage is `A, B`".into())),
            _ => misplaced_in_block(table, &block.name),
        };
        if let Some(((i, j), message)) = misplaced {
            return Err(Diagnostic::new(block.stages[i].entries[j].place, message));
        }
    }
    let is_large = |table: &Table| {
        table.a.iter().chain(&table.weights).flatten().any(|x| !x.within(limits::COEFFICIENT))
    };
    match declaration.blocks.last() {
        Some(block) if coefficients.standard().iter().any(is_large) => {
            let message = format!("these give a tableau with entries beyond {:e}", limits::COEFFICIENT);
            Err(Diagnostic::new(block.keyword, message).help("look for a missing `/` or `.`"))
        }
        _ => Ok(()),
    }
}

/// The row and column of an entry, and why it may not be there.
type Misplaced = Option<((usize, usize), String)>;

fn misplaced_in_tableau(table: &Table) -> Misplaced {
    let (s, most) = (table.stages(), limits::FULLY_IMPLICIT_STAGES);
    let ahead = |i: usize| Some((i, (i..table.a[i].len()).find(|&j| !table.a[i][j].is_zero())?));
    if let Some((i, j)) = (s..table.a.len()).find_map(ahead) {
        return Some((
            (i, j),
            format!("stage {} serves dense output, so it can use only the {i} before it", i + 1),
        ));
    }
    let message =
        format!("this entry makes the method fully implicit, and those may have at most {most} stages");
    table.first_from(1).filter(|_| s > most).map(|entry| (entry, message))
}

fn misplaced_in_block(table: &Table, name: &str) -> Misplaced {
    let has_diagonal = matches!(name, "implicit" | "gamma");
    let (i, j) = table.first_from(usize::from(has_diagonal))?;
    let block = if name.is_empty() { "a Rosenbrock method".into() } else { format!("`{name}`") };
    let itself = if has_diagonal { "itself and " } else { "" };
    Some(((i, j), format!("stage {} of {block} can use only {itself}those before it", i + 1)))
}

/// What must add up, which takes no rooted trees.
pub fn sums(declaration: &Declaration, coefficients: &Coefficients) -> Result<()> {
    let checker = Checker { declaration, coefficients, standard: coefficients.standard() };
    // A position's rows need not add up to anything.
    let blocks = usize::from(declaration.form == Form::Nystrom)..checker.standard.len();
    blocks.clone().try_for_each(|block| checker.nodes(block))?;
    blocks.into_iter().try_for_each(|block| checker.weights(block))?;
    checker.dense_end()
}

/// Points at the likely typing error if there is one, and otherwise at `place`.
pub fn blame(
    suspect: Option<Suspect>,
    place: Place,
    message: String,
    fallback: Option<String>,
) -> Diagnostic {
    match suspect {
        Some(suspect) => Diagnostic::new(suspect.place, message).help(suspect.advice),
        None => Diagnostic { place, message, help: fallback },
    }
}

/// Advice for a miss that is small enough to be rounding.
pub fn too_few_digits(miss: f64, coefficients: &Coefficients) -> Option<String> {
    let Rounding { tolerance, last_place, has_rounded_decimal } = coefficients.rounding;
    let rounding = if last_place > 0.0 { 1e3 * last_place } else { 1.0 };
    (has_rounded_decimal && miss.abs() < rounding.min(1e-4))
        .then(|| format!("the tolerance is {tolerance:e}; rounded coefficients may need more digits"))
}

struct Checker<'a> {
    declaration: &'a Declaration,
    coefficients: &'a Coefficients,
    standard: Vec<Table>,
}

impl Checker<'_> {
    /// Whether the sums are those of the tableau that the entries make, and not of the entries.
    fn is_derived(&self) -> bool {
        matches!(self.declaration.form, Form::Transformed | Form::Williamson)
    }

    /// The entry that is to blame if `miss`, which is what a line of the standard tables lacks, is not zero.
    fn suspect(&self, line: Line, miss: impl Fn(&Table) -> Real) -> Option<Suspect> {
        if self.is_derived() && !matches!(line.part, Part::Dense) {
            typos::anywhere(self.declaration, self.coefficients, |trial| {
                miss(&trial.standard()[line.block]).to_f64()
            })
        } else {
            typos::in_line(
                self.declaration,
                self.coefficients,
                line,
                &miss(&self.coefficients.tables[line.block]),
            )
        }
    }

    fn nodes(&self, block: usize) -> Result<()> {
        let (table, stages) = (&self.standard[block], &self.declaration.blocks[block].stages);
        for (i, (node, row)) in table.nodes.iter().zip(stages).enumerate() {
            let (Some(written), Some(node)) = (&row.node, node) else { continue };
            let sum = |table: &Table| table.a[i].iter().sum::<Real>();
            let miss = node - sum(table);
            if miss.within(self.coefficients.tolerance()) {
                continue;
            }
            if !self.declaration.claims.nodes_as_given {
                let how = if self.is_derived() { "the coefficients give" } else { "its row adds up to" };
                let message = format!(
                    "the node of stage {} is {}, but {how} {}",
                    i + 1,
                    number(node),
                    number(&sum(table))
                );
                let suspect =
                    self.suspect(Line { block, part: Part::Stage, row: i }, |table| node - sum(table));
                let fallback = too_few_digits(miss.to_f64(), self.coefficients)
                    .unwrap_or(match self.declaration.form {
                    Form::Butcher => {
                        "correct the node or the row; if they are meant to differ, add `#[nodes(as_given)]`"
                            .into()
                    }
                    _ => "correct the node or the row".into(),
                });
                return Err(blame(suspect, written.place, message, Some(fallback)));
            }
            if i == 0 && table.a[0].iter().all(Real::is_zero) {
                let message =
                    "an explicit first stage is the slope at the start of the step, so its node must be 0";
                return Err(Diagnostic::new(written.place, message)
                    .help("put a stage `0 | ;` before it, and give that one the weight 0"));
            }
        }
        Ok(())
    }

    fn weights(&self, index: usize) -> Result<()> {
        let (block, tolerance) = (&self.declaration.blocks[index], self.coefficients.tolerance());
        let name = |r: usize| match block.name.as_str() {
            "kick" | "drift" => format!("the {}s", block.name),
            "" => format!("the {}", ROWS[r]),
            name => format!("the {} of `{name}`", ROWS[r]),
        };
        for (r, row) in self.standard[index].weights.iter().enumerate() {
            let place = block.weights.get(r).map_or(block.keyword.into(), |row| row.place);
            let sum: Real = row.iter().sum();
            let miss = |table: &Table| Real::integer(1) - table.weights[r].iter().sum::<Real>();
            let lacking = Real::integer(1) - &sum;
            if !lacking.within(tolerance) {
                let how = if self.is_derived() { "make a tableau whose weights add" } else { "add" };
                let subject = if block.weights.is_empty() { "the stages".into() } else { name(r) };
                let message = format!("{subject} {how} up to {}, not 1", number(&sum));
                if r > 0 && sum.within(tolerance) {
                    return Err(Diagnostic::new(place, message).help(
                        "these look like differences from b; write the embedded solution's own weights",
                    ));
                }
                let suspect = self.suspect(Line { block: index, part: Part::Weights, row: r }, miss);
                return Err(blame(
                    suspect,
                    place,
                    message,
                    too_few_digits(lacking.to_f64(), self.coefficients),
                ));
            }
            if let Some(earlier) = self.coefficients.twin_of(r).filter(|&twin| twin < r) {
                let effect =
                    if earlier == 0 { "the error estimate would always be zero" } else { "they add nothing" };
                return Err(Diagnostic::new(
                    place,
                    format!("the {} equal the {}, so {effect}", ROWS[r], ROWS[earlier]),
                )
                .help("give a solution of another order, or leave the row out"));
            }
        }
        Ok(())
    }

    /// Dense output must end on the step's solution.
    fn dense_end(&self) -> Result<()> {
        let table = &self.coefficients.tables[0];
        let (Some(dense), Some(rows)) = (&self.declaration.blocks[0].dense, &table.dense) else {
            return Ok(());
        };
        for (i, row) in rows.iter().enumerate() {
            let (end, weight) = (row.iter().sum::<Real>(), table.b().get(i).unwrap_or(const { &Real::ZERO }));
            let miss = weight - &end;
            if !miss.within(self.coefficients.tolerance()) {
                let (stage, end, weight) = (i + 1, number(&end), number(weight));
                let message =
                    format!("at theta = 1 this row gives {end}, but the weight of stage {stage} is {weight}");
                let suspect = self.suspect(Line { block: 0, part: Part::Dense, row: i }, |_| miss.clone());
                let fallback = too_few_digits(miss.to_f64(), self.coefficients)
                    .unwrap_or("a row holds the coefficients of theta, theta^2, ... in that order".into());
                return Err(blame(suspect, dense.rows[i].place, message, Some(fallback)));
            }
        }
        Ok(())
    }
}
