//! Properties that only a designer asks for. The macro does not spend time on them.

use super::Slack;
use super::conditions::{Residual, residuals};
use super::order::Orders;
use super::oscillator::StepMatrix;
use super::stability::Stability;
use super::trees::Forest;
use super::uncertain::Uncertain;
use crate::algebra::polynomial::Polynomial;
use crate::algebra::real::Real;
use crate::coefficients::Coefficients;
use crate::table::Table;
use crate::{Family, printing};

/// What a report shows besides a method's `Tableau`.
#[derive(Clone, Debug)]
pub struct Survey {
    /// Of the propagated solution, or of its implicit part.
    pub main: Region,
    /// Of the embedded solution, likewise.
    pub embedded: Option<Region>,
    /// Of an IMEX method's explicit part.
    pub explicit: Option<Region>,
    /// An IMEX method's R(x, z), where x belongs to the explicit part.
    pub joint_formula: Option<String>,
    /// q, if a step errs by `O(z^(q + 1))` in the phase of an oscillation.
    pub dispersion_order: usize,
    /// r, if it errs by `O(z^(r + 1))` in the amplitude. `None` if it keeps the amplitude.
    pub dissipation_order: Option<usize>,
    /// Each row of weights' conditions up to one order beyond its own, if they were asked for.
    pub conditions: Vec<Condition>,
}

/// Where one formula is stable.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Region {
    /// R in closed form.
    pub formula: String,
    /// The limit of R. `None` if it grows without bound.
    pub at_infinity: Option<f64>,
    /// The alpha of A(alpha)-stability, in degrees.
    pub angle: Option<f64>,
    pub a_stable: bool,
    pub l_stable: bool,
    pub real_interval: f64,
    pub imaginary_interval: f64,
}

/// The order condition of one tree.
#[derive(Clone, Debug)]
pub struct Condition {
    /// 0 for b, and then the embedded rows.
    pub row: usize,
    /// The tree's number of nodes.
    pub order: usize,
    /// Such as `sum b_i c_i = 1/2`.
    pub equation: String,
    /// The left side less the right. Zero below 1e-17.
    pub residual: f64,
}

pub fn survey(coefficients: &Coefficients, orders: &Orders, with_conditions: bool) -> Survey {
    let (family, tables, precision) =
        (coefficients.family(), coefficients.linear(), coefficients.evaluator.precision);
    let slack = |row: usize| Slack::new(coefficients, orders.weights[row].residual);
    // One row of weights on the tables from `first` on.
    let region = |row: usize, first: usize| {
        let with_row = |table: &Table| Table {
            weights: table.weights.get(row).cloned().into_iter().collect(),
            ..table.clone()
        };
        let tables: Vec<_> = tables[first..].iter().map(with_row).collect();
        let (order, slack) = (orders.weights[row].order, slack(row));
        if family.is_second_order() {
            let matrix = StepMatrix::of_nystrom(&tables, slack);
            let (formula, imaginary_interval) =
                (matrix.formula(order), matrix.imaginary_interval(order, slack));
            (Region { formula, imaginary_interval, ..Region::default() }, matrix)
        } else {
            let stability = Stability::of(&tables[0], order, slack, precision);
            (Region::of(&stability, slack), stability.ideal.map(StepMatrix::of_rational))
        }
    };
    let ((main, matrix), order) = (region(0, 0), orders.weights[0].order);
    Survey {
        main,
        embedded: (orders.weights.len() > 1).then(|| region(1, 0).0),
        explicit: (family == Family::Imex).then(|| region(0, 1).0),
        joint_formula: (family == Family::Imex).then(|| joint_formula(&tables, slack(0))),
        dispersion_order: matrix.dispersion_order(order, precision),
        dissipation_order: matrix.dissipation_order(order),
        conditions: if with_conditions { conditions(coefficients, orders) } else { Vec::new() },
    }
}

impl Region {
    fn of(stability: &Stability, slack: Slack) -> Self {
        let (p, q) = (&stability.ideal.value.p, &stability.ideal.value.q);
        let n = q.degree();
        Self {
            formula: printing::ratio(&printing::terms(p, |_| None), &printing::terms(q, |_| None)),
            at_infinity: (p.degree() <= n).then(|| (p.coefficient(n) / q.coefficient(n)).to_f64()),
            angle: stability.angle(slack),
            a_stable: stability.a_stable,
            l_stable: stability.l_stable(),
            real_interval: stability.real_interval,
            imaginary_interval: stability.imaginary_interval,
        }
    }
}

fn conditions(coefficients: &Coefficients, orders: &Orders) -> Vec<Condition> {
    let method = coefficients.coloured();
    let mut forest = Forest::new(method.theory);
    let last = |row: usize| orders.weights.get(row).map_or(0, |accuracy| accuracy.order + 1);
    let mut all = residuals(&method, &mut forest, (0..orders.weights.len()).map(last).fold(1, usize::max));
    all.retain(|residual| residual.order <= last(residual.formula));
    all.sort_by_key(|residual| residual.formula);
    let condition = |residual: Residual| {
        let (left, right) = forest.condition(residual.tree);
        let equation = format!("{left} = {right}");
        Condition { row: residual.formula, order: residual.order, equation, residual: residual.value }
    };
    all.into_iter().map(condition).collect()
}

/// R on `u' = (mu + lambda) u`, with `x = h mu` explicit and `z = h lambda` implicit.
fn joint_formula(tables: &[Table], slack: Slack) -> String {
    // No power of z exceeds s, so `z^(s + 1)` can stand for x.
    let (s, x) = (tables[0].stages(), tables[0].stages() + 1);
    let fraction = |tables: &[Table]| {
        // The stages so far, all over the denominator q.
        let (mut stages, mut q): (Vec<Polynomial>, _) = (Vec::new(), Polynomial::one());
        let sum = |implicit: &[Real], explicit: &[Real], stages: &[Polynomial], q: &Polynomial| {
            stages.iter().enumerate().fold(q.clone(), |sum, (j, stage)| {
                let weight = Polynomial::monomial(implicit[j].clone(), 1)
                    .plus(&Polynomial::monomial(explicit[j].clone(), x));
                sum.plus(&stage.times(&weight))
            })
        };
        for i in 0..s {
            let stage = sum(&tables[0].a[i], &tables[1].a[i], &stages, &q);
            let factor: Polynomial = [Real::integer(1), -tables[0].a[i][i].clone()].into_iter().collect();
            stages = stages.iter().map(|earlier| earlier.times(&factor)).chain([stage]).collect();
            q = q.times(&factor);
        }
        (sum(tables[0].b(), tables[1].b(), &stages, &q), q)
    };
    let r = Uncertain::new(fraction(tables), tables, slack.entry(), fraction);
    let terms = |p: &Polynomial| printing::terms(p, |_| None);
    printing::joint_ratio(&terms(&r.significant(|r| r.0.clone())), &terms(&r.value.1), x)
}
