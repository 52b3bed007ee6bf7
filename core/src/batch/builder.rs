//! How a batch is posed and solved.

#[cfg(feature = "cuda")]
use super::gpu::Gpu;
use super::member_events::OwnActions;
use super::pass::Device;
use super::posed::Posed;
use super::result::{BatchSolution, concluded, failed};
use super::rounds;
use super::rows::Outputs;
use super::summary::{self, Summary};
use crate::problem::{
    Error, ErrorKind, Events, Failure, Field, Model, ModelField, Problem, RightSide, State,
};
use crate::stepping::{Solver, Trajectory};

/// The most bytes of states that a batch returns.
const MOST_BYTES: f64 = 16e9;

/// Calls a job with a field that has other parameters.
type WithParams<F, S> = fn(&F, &[f64], &mut dyn FnMut(&dyn RightSide<S>));

/// One problem, to be solved for many parameters or starts. [`Problem::batch`] makes it.
///
/// ```
/// use kutta::{methods::Tsit5, prelude::*};
///
/// let decay = field!(|_t, u, p, du| du[0] = -p[0] * u[0]);
/// let problem = Problem::new(decay.params([1.0]), [1.0], (0.0, 1.0));
/// let rates: Vec<f64> = (0..1000).map(|i| 0.01 * f64::from(i)).collect();
/// let solved = problem.batch().params(&rates).solve(Tsit5)?;
/// assert!((solved.states()[150] - f64::exp(-1.5)).abs() < 1e-6);
/// # Ok::<(), kutta::Error>(())
/// ```
#[must_use]
pub struct Batch<'b, F, S: State, E> {
    pub(super) problem: &'b Problem<F, S, E>,
    pub(super) starts: Option<&'b [f64]>,
    pub(super) params: Option<&'b [f64]>,
    /// Single parameters, by their indices.
    pub(super) swept: Vec<(usize, &'b [f64])>,
    pub(super) with_params: WithParams<F, S>,
    pub(super) actions: Option<OwnActions<'b, S>>,
    pub(super) device: Device,
}

impl<F: Field<S>, S: State<Scalar = f64>, E: Events<S>> Problem<F, S, E> {
    /// The same problem for many parameters or starts, on all cores and their SIMD lanes, or on a GPU.
    ///
    /// It keeps the states at the times of [`Save::At`](crate::Save::At), or else at the end.
    pub fn batch(&self) -> Batch<'_, F, S, E> {
        Batch {
            problem: self,
            starts: None,
            params: None,
            swept: Vec::new(),
            with_params: |field, _, job| job(field),
            actions: None,
            device: Device::Lanes,
        }
    }
}

impl<'b, M: Model, P, S: State<Scalar = f64>, E> Batch<'b, ModelField<M, P>, S, E> {
    /// The members' parameters, one row after another. A row is as long as the problem's own parameters.
    pub fn params(self, rows: &'b [f64]) -> Self {
        Self { params: Some(rows), ..self.with_own_params() }
    }

    /// The members' values of the parameter with this index. The others stay as they are.
    pub fn param(mut self, index: usize, values: &'b [f64]) -> Self {
        self.swept.push((index, values));
        self.with_own_params()
    }

    fn with_own_params(self) -> Self {
        Self { with_params: |field, params, job| job(&(&field.model).params(params)), ..self }
    }
}

impl<'b, F: Field<S> + Sync, S: State<Scalar = f64> + Sync, E: Events<S> + Sync> Batch<'b, F, S, E> {
    /// The members' initial states, one row after another.
    pub fn starts(self, rows: &'b [f64]) -> Self {
        Self { starts: Some(rows), ..self }
    }

    /// Actions that differ between members, such as their doses: `action(member, i, t, u)` runs at `times[i]`, after any of
    /// the [problem's](Problem::actions) there.
    pub fn actions(self, times: &'b [f64], action: &'b (impl Fn(usize, usize, f64, &mut S) + Sync)) -> Self {
        Self { actions: Some((times, action)), ..self }
    }

    /// Runs on a GPU.
    #[cfg(feature = "cuda")]
    pub fn on(self, gpu: &Gpu) -> Self {
        Self { device: Device::Gpu(gpu.clone()), ..self }
    }

    /// Solves every member, each with its own steps. No result depends on the number of threads.
    ///
    /// # Errors
    /// If a member fails. That does not stop the others, and [`Failure::partial`] then has all results and each member's status.
    pub fn solve<V>(&self, solver: V) -> Result<BatchSolution, Failure<BatchSolution>>
    where
        V: Solver<S, Output: Trajectory<State = S>> + Sync,
    {
        let posed = Posed::new(self, solver)?;
        let (inputs, times) = (posed.inputs(), posed.times.clone());
        let (components, has_bars) = (inputs.components, V::Output::has_bars());
        let bytes =
            8.0 * inputs.count as f64 * (components * times.len() * (1 + usize::from(has_bars))) as f64;
        let too_large = || {
            let message = format!(
                "the states would take {:.1} GB; save fewer times, or summarise the batch",
                bytes * 1e-9
            );
            Error::new(ErrorKind::TooLarge, message)
        };
        let zeros = |is_wanted: bool| {
            let count = (bytes <= MOST_BYTES)
                .then(|| usize::from(is_wanted) * inputs.count * components * times.len());
            count.and_then(|count| bytemuck::try_zeroed_vec(count).ok()).ok_or_else(too_large)
        };
        let (mut states, mut stds) = (zeros(true)?, zeros(has_bars)?);
        let outcomes =
            rounds::solve(&posed, inputs, Outputs { states: &mut states, stds: &mut stds }, &|member| {
                member
            })?;
        let first =
            outcomes.failures.first().map(|first| failed(outcomes.failures.len(), inputs.count, first));
        concluded(BatchSolution { times, components, states, stds, outcomes }, first)
    }

    /// The mean and the deviation over the members, and their quantiles at these `levels`, without keeping them all.
    ///
    /// # Errors
    /// If a member fails, since the rest are no fair sample. [`Failure::partial`] then has the summary of the rest.
    /// Likewise if events have stopped all members before a saved time.
    pub fn summarise<V>(&self, solver: V, levels: &[f64]) -> Result<Summary, Failure<Summary>>
    where
        V: Solver<S, Output: Trajectory<State = S>> + Sync,
    {
        self.summarise_weighted(solver, levels, &[])
    }

    pub(super) fn summarise_weighted<V>(
        &self,
        solver: V,
        levels: &[f64],
        weights: &[f64],
    ) -> Result<Summary, Failure<Summary>>
    where
        V: Solver<S, Output: Trajectory<State = S>> + Sync,
    {
        let posed = Posed::new(self, solver)?;
        summary::of(&posed, posed.inputs(), (&posed.times, V::Output::has_bars()), levels, weights)
    }
}
