//! Statistics of a batch, from one wave of members at a time.

use super::result::{concluded, failed};
use super::rounds::{self, Members};
use super::rows::{Inputs, Outputs};
use crate::problem::{Error, Failure};
use rayon::prelude::*;
use tdigest::TDigest;

/// A wave has about this many numbers, but at least so many members.
const WAVE: (usize, usize) = (1 << 23, 256);
/// The members whose statistics one thread finds. It is fixed, so that rounding is too.
const BLOCK: usize = 4096;
/// The size of a t-digest (Dunning and Ertl, 2019), which puts a quantile's level within about 1e-3.
const CENTROIDS: usize = 500;

/// Statistics over the members of a [`Batch`](super::Batch), or over [`Uncertain`](super::Uncertain) inputs. Each is by time and
/// then by component, and leaves out the members that an event stopped sooner.
#[derive(Clone, Debug)]
pub struct Summary {
    times: Vec<f64>,
    mean: Vec<f64>,
    std: Vec<f64>,
    solver_std: Vec<f64>,
    quantiles: Vec<Vec<f64>>,
}

impl Summary {
    /// The saved times.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// The mean.
    pub fn mean(&self) -> &[f64] {
        &self.mean
    }

    /// The standard deviation. For a filter it takes in the solver's error.
    pub fn std(&self) -> &[f64] {
        &self.std
    }

    /// A filter's own share of that: the root mean square of its deviations. Zero for other solvers.
    pub fn solver_std(&self) -> &[f64] {
        &self.solver_std
    }

    /// The quantiles at each level that was asked for. Each is the true one of a level within about 0.001 of that, or
    /// within one member's share.
    pub fn quantiles(&self) -> &[Vec<f64>] {
        &self.quantiles
    }
}

/// Of one component at one time.
#[derive(Clone, Default)]
struct Column {
    weight: f64,
    mean: f64,
    /// The weighted sums of squared distances from the mean, and of a filter's variances.
    squares: f64,
    variances: f64,
    digest: Option<TDigest>,
}

impl Column {
    /// After Chan, Golub and LeVeque (1979).
    fn join(&mut self, other: Self) {
        let (weight, gap) = (self.weight + other.weight, other.mean - self.mean);
        if other.weight > 0.0 {
            self.squares += other.squares + gap * gap * self.weight * other.weight / weight;
            (self.weight, self.mean) = (weight, self.mean + gap * (other.weight / weight));
            self.variances += other.variances;
            self.digest = self
                .digest
                .take()
                .into_iter()
                .chain(other.digest)
                .reduce(|a, b| TDigest::merge_digests(vec![a, b]));
        }
    }
}

/// The columns of rows of this `size`. Without `weights`, each row has 1.
fn columns(
    Outputs { states, stds }: Outputs,
    size: usize,
    weights: &[f64],
    has_digests: bool,
) -> Vec<Column> {
    let (mut columns, mut sums) = (vec![Column::default(); size], vec![0.0; size]);
    let rows = || {
        states.chunks_exact(size).enumerate().map(|(member, row)| (row, *weights.get(member).unwrap_or(&1.0)))
    };
    for (row, weight) in rows() {
        for ((column, sum), x) in columns.iter_mut().zip(&mut sums).zip(row).filter(|(_, x)| !x.is_nan()) {
            (column.weight, *sum) = (column.weight + weight, *sum + weight * x);
        }
    }
    columns.iter_mut().zip(sums).for_each(|(column, sum)| column.mean = sum / column.weight);
    let mut stds = stds.chunks_exact(size);
    for (row, weight) in rows() {
        let stds = stds.next().unwrap_or_default();
        for (i, (column, x)) in columns.iter_mut().zip(row).enumerate().filter(|(_, (_, x))| !x.is_nan()) {
            column.squares += weight * (x - column.mean).powi(2);
            column.variances += stds.get(i).map_or(0.0, |std| weight * std * std);
        }
    }
    for (i, column) in columns.iter_mut().enumerate().filter(|_| has_digests) {
        let values = rows().map(|(row, _)| row[i]).filter(|x| !x.is_nan()).collect();
        column.digest = Some(TDigest::new_with_size(CENTROIDS).merge_unsorted(values));
    }
    columns
}

/// With `weights`, the members are a rule of cubature, and otherwise a sample.
pub fn of(
    members: &dyn Members,
    inputs: Inputs,
    (times, has_bars): (&[f64], bool),
    levels: &[f64],
    weights: &[f64],
) -> Result<Summary, Failure<Summary>> {
    if let Some(level) = levels.iter().find(|level| !(0.0..=1.0).contains(*level)) {
        return Err(
            Error::invalid(format!("a quantile's level is {level:?}, but must be from 0 to 1")).into()
        );
    }
    let size = times.len() * inputs.components;
    let wave = (WAVE.0 / size).max(WAVE.1).min(inputs.count);
    let [mut states, mut stds] =
        [true, has_bars].map(|is_wanted| vec![0.0; usize::from(is_wanted) * wave * size]);
    let (mut all, mut failures, mut first_failure) = (vec![Column::default(); size], 0, None);
    for first in (0..inputs.count).step_by(wave) {
        let inputs = inputs.part(first..inputs.count.min(first + wave));
        [&mut states, &mut stds].into_iter().for_each(|numbers| numbers.truncate(inputs.count * size));
        let outcomes =
            rounds::solve(members, inputs, Outputs { states: &mut states, stds: &mut stds }, &|member| {
                first + member
            })?;
        failures += outcomes.failures.len();
        first_failure = first_failure.or(outcomes.failures.into_iter().next());
        let of_block = |(block, outputs): (usize, Outputs)| {
            columns(
                outputs,
                size,
                weights.get(first + block * BLOCK..).unwrap_or_default(),
                !levels.is_empty(),
            )
        };
        let mut outputs = Outputs { states: &mut states, stds: &mut stds };
        for block in
            outputs.pieces(BLOCK * size).into_par_iter().enumerate().map(of_block).collect::<Vec<_>>()
        {
            all.iter_mut().zip(block).for_each(|(all, column)| all.join(column));
        }
    }
    let each = |statistic: &dyn Fn(&Column) -> f64| {
        all.iter().map(|column| if column.weight > 0.0 { statistic(column) } else { f64::NAN }).collect()
    };
    let freedom =
        |column: &Column| if weights.is_empty() { (column.weight - 1.0).max(1.0) } else { column.weight };
    let quantile =
        |column: &Column, level| column.digest.as_ref().and_then(|digest| digest.estimate_quantile(level));
    let summary = Summary {
        times: times.to_vec(),
        mean: each(&|column| column.mean),
        std: each(&|column| (column.squares / freedom(column) + column.variances / column.weight).sqrt()),
        solver_std: each(&|column| (column.variances / column.weight).sqrt()),
        quantiles: levels
            .iter()
            .map(|&level| each(&|column| quantile(column, level).unwrap_or(f64::NAN)))
            .collect(),
    };
    let deserted =
        all.iter().position(|column| column.weight == 0.0).map(|place| times[place / inputs.components]);
    let deserted =
        deserted.map(|t| Error::invalid(format!("events have stopped every member before t = {t:?}")));
    concluded(summary, first_failure.map(|first| failed(failures, inputs.count, &first)).or(deserted))
}
