//! Propagates Gaussian uncertainty in the parameters and the start.

use super::builder::Batch;
#[cfg(feature = "cuda")]
use super::gpu::Gpu;
use super::summary::Summary;
use crate::problem::{Error, ErrorKind, Events, Failure, Field, Model, ModelField, Problem, State};
use crate::stepping::{Solver, Trajectory};
use nalgebra::DMatrix;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{Distribution, StandardNormal};

/// The most numbers in the members' parameters and starts, and the most points of a rule along one direction.
const MOST_NUMBERS: f64 = 5e8;
const MOST_POINTS: usize = 100;
/// Eigenvalues of a correlation matrix below this are rounding.
const NEGLIGIBLE: f64 = 1e-12;

#[derive(Clone, Copy, Debug)]
enum Rule {
    Samples { count: usize, seed: u64 },
    Cubature { points: usize },
}

/// A problem whose parameters and start are Gaussian, about its own. [`Problem::uncertain`] makes it.
///
/// ```
/// use kutta::prelude::*;
///
/// let decay = field!(|_t, u, p, du| du[0] = -p[0] * u[0]);
/// let problem = Problem::new(decay.params([1.0]), [1.0], (0.0, 2.0));
/// let spread = problem.uncertain().params(&[0.1]).cubature(5).solve(Ek0::<4>::new())?;
/// assert!((spread.mean()[0] - f64::exp(-2.0 + 0.02)).abs() < 1e-6);
/// assert!(spread.solver_std()[0] < 1e-4 * spread.std()[0]);
/// # Ok::<(), kutta::Error>(())
/// ```
#[must_use]
pub struct Uncertain<'u, F, S: State, E> {
    batch: Batch<'u, F, S, E>,
    /// The deviations of the parameters, and of the start.
    stds: [Option<&'u [f64]>; 2],
    covariance: Option<&'u DMatrix<f64>>,
    rule: Rule,
    levels: &'u [f64],
}

impl<F: Field<S>, S: State<Scalar = f64>, E: Events<S>> Problem<F, S, E> {
    /// The same problem with uncertain parameters or an uncertain start, for the mean and the deviation that follow.
    pub fn uncertain(&self) -> Uncertain<'_, F, S, E> {
        Uncertain {
            batch: self.batch(),
            stds: [None; 2],
            covariance: None,
            rule: Rule::Samples { count: 10_000, seed: 0 },
            levels: &[],
        }
    }
}

impl<'u, M: Model, P, S: State<Scalar = f64>, E> Uncertain<'u, ModelField<M, P>, S, E> {
    /// The standard deviation of each parameter, where they are independent. Zero makes one certain. Those of a fit are not
    /// independent: give its [`covariance`](Self::covariance).
    pub fn params(self, stds: &'u [f64]) -> Self {
        Self { batch: self.batch.params(&[]), stds: [Some(stds), self.stds[1]], covariance: None, ..self }
    }

    /// The covariance of the parameters, in place of their deviations. It may go on with the components of the start.
    /// That of a fit is of its unknowns, which may be others: select and order its rows and columns to match.
    pub fn covariance(self, covariance: &'u DMatrix<f64>) -> Self {
        Self {
            batch: self.batch.params(&[]),
            stds: [None, self.stds[1]],
            covariance: Some(covariance),
            ..self
        }
    }
}

impl<'u, F: Field<S> + Sync, S: State<Scalar = f64> + Sync, E: Events<S> + Sync> Uncertain<'u, F, S, E> {
    /// The standard deviation of each component of the start. Zero makes one certain.
    pub fn starts(self, stds: &'u [f64]) -> Self {
        Self { stds: [self.stds[0], Some(stds)], ..self }
    }

    /// Draws so many members. The default is 10,000 from the seed 0, which gives both statistics to about 1% of the deviation.
    pub fn samples(self, count: usize, seed: u64) -> Self {
        Self { rule: Rule::Samples { count, seed }, ..self }
    }

    /// Takes the Gauss-Hermite rule with so many points along each uncertain direction. It is far more accurate than sampling if
    /// the solution is smooth in a few inputs, which a second number of points will show.
    pub fn cubature(self, points: usize) -> Self {
        Self { rule: Rule::Cubature { points }, ..self }
    }

    /// Also finds the quantiles at these levels, which needs samples.
    pub fn quantiles(self, levels: &'u [f64]) -> Self {
        Self { levels, ..self }
    }

    /// Runs on a GPU.
    #[cfg(feature = "cuda")]
    pub fn on(self, gpu: &Gpu) -> Self {
        Self { batch: self.batch.on(gpu), ..self }
    }

    /// The mean and the deviation at the times of [`Save::At`](crate::Save::At), or else at the end.
    ///
    /// # Errors
    /// As [`Batch::summarise`].
    pub fn solve<V>(&self, solver: V) -> Result<Summary, Failure<Summary>>
    where
        V: Solver<S, Output: Trajectory<State = S>> + Sync,
    {
        if matches!(self.rule, Rule::Cubature { .. }) && !self.levels.is_empty() {
            return Err(Error::invalid("cubature gives no quantiles; take samples").into());
        }
        let Batch { problem, with_params, device, .. } = &self.batch;
        let centres = [problem.field.parameters(), problem.start.components()];
        let factor = factor(centres.map(<[_]>::len), self.stds, self.covariance)?;
        let ([params, starts], weights) = members(centres, &factor, self.rule)?;
        let params = self.batch.params.map(|_| &params[..]);
        let batch = Batch {
            problem,
            starts: Some(&starts),
            params,
            swept: Vec::new(),
            with_params: *with_params,
            actions: None,
            device: device.clone(),
        };
        batch.summarise_weighted(solver, self.levels, &weights)
    }
}

/// A matrix with a column for each uncertain direction, whose product with its transpose is the covariance of the parameters
/// and the start. `sizes` are theirs.
fn factor(
    sizes: [usize; 2],
    stds: [Option<&[f64]>; 2],
    covariance: Option<&DMatrix<f64>>,
) -> Result<DMatrix<f64>, Error> {
    let (all, mut columns) = (sizes[0] + sizes[1], Vec::new());
    for (part, name) in ["parameters", "components of the start"].into_iter().enumerate() {
        let Some(stds) = stds[part] else { continue };
        if stds.len() != sizes[part] || !stds.iter().all(|std| (0.0..f64::INFINITY).contains(std)) {
            let message = format!(
                "the {} {name} need as many finite deviations that are not negative, but have {stds:?}",
                sizes[part]
            );
            return Err(Error::invalid(message));
        }
        for (i, &std) in stds.iter().enumerate().filter(|&(_, &std)| std > 0.0) {
            columns.extend((0..all).map(|row| if row == part * sizes[0] + i { std } else { 0.0 }));
        }
    }
    if let Some(covariance) = covariance {
        let n = covariance.nrows();
        if !covariance.is_square() || n == 0 || (n != sizes[0] && n != all) {
            let message = format!(
                "the covariance is {:?}, but there are {} parameters, or {all} with the start",
                covariance.shape(),
                sizes[0]
            );
            return Err(Error::invalid(message));
        }
        // As correlations, so that the units do not decide what is rounding.
        let scale = |i: usize| if covariance[(i, i)] == 0.0 { 1.0 } else { covariance[(i, i)].sqrt() };
        let correlation = DMatrix::from_fn(n, n, |i, j| covariance[(i, j)] / scale(i) / scale(j));
        let is_symmetric = (&correlation - correlation.transpose()).iter().all(|gap| gap.abs() < 1e-8);
        let eigen = is_symmetric
            .then(|| correlation.symmetric_eigen())
            .filter(|eigen| eigen.eigenvalues.min() > -1e-8);
        let eigen = eigen.ok_or_else(|| {
            Error::invalid("the covariance must be finite, symmetric and positive semidefinite")
        })?;
        for (vector, value) in
            eigen.eigenvectors.column_iter().zip(&eigen.eigenvalues).filter(|&(_, &value)| value > NEGLIGIBLE)
        {
            let is_uncertain = |i: usize| i < n && covariance[(i, i)] > 0.0;
            columns.extend(
                (0..all).map(|i| if is_uncertain(i) { scale(i) * vector[i] * value.sqrt() } else { 0.0 }),
            );
        }
    }
    if stds == [None; 2] && covariance.is_none() {
        return Err(Error::invalid(
            "nothing is uncertain; give the deviations of the parameters or of the start",
        ));
    }
    Ok(DMatrix::from_vec(all, columns.len() / all.max(1), columns))
}

/// The rows of their parameters and of their starts, and their weights unless they are a sample.
fn members(
    centres: [&[f64]; 2],
    factor: &DMatrix<f64>,
    rule: Rule,
) -> Result<([Vec<f64>; 2], Vec<f64>), Error> {
    let (count, (nodes, shares), seed) = match rule {
        Rule::Samples { count: count @ 2.., seed } => (count as f64, (Vec::new(), Vec::new()), seed),
        Rule::Cubature { points: points @ 2..=MOST_POINTS } => {
            ((points as f64).powf(factor.ncols() as f64), hermite(points), 0)
        }
        _ => {
            return Err(Error::invalid(format!(
                "a deviation needs 2 or more samples, or from 2 to {MOST_POINTS} points"
            )));
        }
    };
    if count * factor.nrows() as f64 > MOST_NUMBERS {
        let message = format!("{count:.1e} members are too many; take fewer points or samples");
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    let (mut rows, mut weights, mut generator) =
        ([Vec::new(), Vec::new()], Vec::new(), Xoshiro256PlusPlus::seed_from_u64(seed));
    let (centre, mut row) = (centres.concat(), Vec::new());
    for member in 0..count.round() as usize {
        let (mut digits, mut weight) = (member, 1.0);
        row.clone_from(&centre);
        for direction in factor.column_iter() {
            let distance = match digits.checked_rem(nodes.len()) {
                None => StandardNormal.sample(&mut generator),
                Some(point) => {
                    (digits, weight) = (digits / nodes.len(), weight * shares[point]);
                    nodes[point]
                }
            };
            row.iter_mut().zip(direction).for_each(|(x, step)| *x += distance * step);
        }
        rows[0].extend(&row[..centres[0].len()]);
        rows[1].extend(&row[centres[0].len()..]);
        weights.extend((!nodes.is_empty()).then_some(weight));
    }
    Ok((rows, weights))
}

/// The nodes and the weights for the standard normal distribution (Golub and Welsch, 1969).
fn hermite(points: usize) -> (Vec<f64>, Vec<f64>) {
    let recurrence =
        DMatrix::from_fn(
            points,
            points,
            |i, j| if i.abs_diff(j) == 1 { (i.max(j) as f64).sqrt() } else { 0.0 },
        );
    let eigen = recurrence.symmetric_eigen();
    (eigen.eigenvalues.as_slice().to_vec(), eigen.eigenvectors.row(0).iter().map(|x| x * x).collect())
}
