//! Many solves, each of a problem of its own.

use super::pass::Device;
use super::{rounds, together};
use crate::number::simd::Portable;
use crate::number::{Elementary, Linear, Scalar};
use crate::problem::{Error, Events, Failure, Field, Problem, State, Task, TimeOf, zeros_like};
use crate::stepping::{Solver, Trajectory, solve};
use rayon::prelude::*;

/// The results of solving many problems of one kind. Where they differ only in their parameters and starts, a
/// [`Batch`](crate::Batch) is faster.
///
/// ```
/// use kutta::{methods::Tsit5, prelude::*};
///
/// let decay = field!(|_t, u, p, du| du[0] = -p[0] * u[0]);
/// let member = |i: usize| Problem::new(decay.params([1.0 + 0.01 * i as f64]), [1.0], (0.0, 1.0));
/// let ensemble = Ensemble::solve(101, member, Tsit5);
/// let median = ensemble.at(1.0)?.quantile(0.5)?;
/// assert!((median[0] - f64::exp(-1.5)).abs() < 1e-6);
/// # Ok::<(), kutta::Error>(())
/// ```
#[derive(Debug)]
pub struct Ensemble<O> {
    members: Vec<Result<O, Failure<O>>>,
}

impl<O: Send> Ensemble<O> {
    /// Solves `member(0)` to `member(count - 1)` on rayon's threads. A member that fails does not stop the
    /// others, and no result depends on the number of threads.
    ///
    /// Members share SIMD lanes as those of a batch do, if they share a [`field!`](crate::field) and their options.
    pub fn solve<F, S, E, V>(
        count: usize,
        member: impl Fn(usize) -> Problem<F, S, E> + Sync,
        solver: V,
    ) -> Self
    where
        F: Field<S>,
        S: State,
        E: Events<S>,
        V: Solver<S, Output = O> + Sync,
    {
        let may_share = F::is_one_model() && solver.conversions().is_some() && count >= 64;
        // A few members that cannot share lanes should still share the threads.
        let group = if may_share { rounds::share(&Device::Lanes, count, 0) } else { 1 };
        let mut members = Vec::with_capacity(count);
        members.resize_with(count, || None);
        members.par_chunks_mut(group).enumerate().for_each_init(Vec::new, |problems, (index, results)| {
            problems.clear();
            problems.extend((index * group..).take(results.len()).map(&member));
            if may_share {
                together::solve(&solver, problems, results);
            }
            for (offset, (problem, result)) in problems.iter().zip(results).enumerate() {
                let task = Task { member: index * group + offset, ..problem.task() };
                result.get_or_insert_with(|| solve(&solver, &problem.field, task));
            }
        });
        let members = members.into_iter().map(|result| result.expect("every member is solved")).collect();
        Self { members }
    }
}

impl<O> Ensemble<O> {
    /// Each member's result, in order.
    pub fn members(&self) -> &[Result<O, Failure<O>>] {
        &self.members
    }

    /// Each member's result, in order.
    pub fn into_members(self) -> Vec<Result<O, Failure<O>>> {
        self.members
    }
}

impl<O: Trajectory> Ensemble<O> {
    /// The states at `t` of all members, but for those that an event stopped before it.
    ///
    /// # Errors
    /// If a member failed before `t`, since the rest are no fair sample, or if there are no states, as when `t` was not saved.
    pub fn at(&self, t: TimeOf<O::State>) -> Result<Spread<O::State>, Error> {
        let spread = self.survivors_at(t)?;
        let failures = self
            .members
            .iter()
            .enumerate()
            .filter_map(|(index, member)| Some((index, member.as_ref().err()?)));
        let mut missing =
            failures.filter(|(_, failure)| failure.partial().is_none_or(|path| path.state_at(t).is_err()));
        let Some((index, failure)) = missing.next() else { return Ok(spread) };
        let message = format!(
            "{} of {} members failed and have no state at t = {t:?}, and `survivors_at` would leave them out; member {index}: {failure}",
            1 + missing.count(),
            self.members.len()
        );
        Err(Error::new(failure.kind(), message))
    }

    /// The states at `t` of the members that got there, those that failed later included.
    ///
    /// # Errors
    /// If there are none, as when `t` was not saved.
    pub fn survivors_at(&self, t: TimeOf<O::State>) -> Result<Spread<O::State>, Error> {
        let (mut states, mut cause) = (Vec::with_capacity(self.members.len()), None);
        for member in &self.members {
            match member.as_ref().map_or_else(Failure::partial, Some).map(|path| path.state_at(t)) {
                Some(Ok(state)) => states.push(state),
                Some(Err(error)) if member.is_ok() => cause = Some(error),
                _ => {}
            }
        }
        if states.is_empty() {
            let failure = self.members.iter().find_map(|member| member.as_ref().err());
            let failed = failure.map(|failure| {
                Error::new(
                    failure.kind(),
                    format!("no member got to t = {t:?}; the first failure: {failure}"),
                )
            });
            return Err(cause.or(failed).unwrap_or_else(|| Error::invalid("the ensemble has no members")));
        }
        if states.iter().any(|state| state.components().len() != states[0].components().len()) {
            return Err(Error::invalid("the members' states differ in size"));
        }
        Ok(Spread { states })
    }
}

/// The states of an ensemble at one time.
#[derive(Clone, Debug)]
pub struct Spread<S> {
    states: Vec<S>,
}

impl<S: State> Spread<S> {
    /// One for each member that got to this time. There is at least one.
    pub fn states(&self) -> &[S] {
        &self.states
    }

    fn by_component(&self, mut statistic: impl FnMut(usize, &mut [S::Scalar]) -> S::Scalar) -> S {
        let (mut out, mut values) = (zeros_like(&self.states[0]), Vec::new());
        for (i, out) in out.components_mut().iter_mut().enumerate() {
            values.clear();
            values.extend(self.states.iter().map(|state| state.components()[i]));
            *out = statistic(i, &mut values);
        }
        out
    }

    /// The mean of each component.
    pub fn mean(&self) -> S {
        self.by_component(|_, values| {
            // Differences from one member keep the sum small.
            let sum = values.iter().fold(S::Scalar::constant(0.0), |sum, &value| sum + (value - values[0]));
            sum.times_plus(Portable, 1.0 / values.len() as f64, values[0])
        })
    }

    /// The sample standard deviation of each component. Zero for a single member.
    pub fn std(&self) -> S {
        let mean = self.mean();
        self.by_component(|i, values| {
            let squares = values.iter().map(|&value| value - mean.components()[i]).map(|miss| miss * miss);
            let sum = squares.fold(S::Scalar::constant(0.0), |sum, square| sum + square);
            sum.times(1.0 / (values.len() - 1).max(1) as f64).apply(Elementary::Sqrt)
        })
    }

    /// The quantile of each component at `level`, linear between members.
    ///
    /// # Errors
    /// Unless `level` is from 0 to 1.
    pub fn quantile(&self, level: f64) -> Result<S, Error> {
        if !(0.0..=1.0).contains(&level) {
            return Err(Error::invalid(format!(
                "the quantile's level is {level:?}, but must be from 0 to 1"
            )));
        }
        let rank = level * (self.states.len() - 1) as f64;
        let order = |a: &S::Scalar, b: &S::Scalar| a.value().total_cmp(&b.value());
        Ok(self.by_component(|_, values| {
            let (_, &mut below, rest) = values.select_nth_unstable_by(rank as usize, order);
            let above = rest.iter().copied().min_by(order).unwrap_or(below);
            (above - below).times_plus(Portable, rank.fract(), below)
        }))
    }
}
