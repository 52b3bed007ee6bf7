//! The result of a filter.

mod chain;
mod correction;
mod history;
mod marginal;
mod modes;
mod sample;
mod smoother;
mod walk;

pub use chain::{Chain, Node, Point};
pub use correction::Correction;
pub use history::{History, Snapshot, Spread};
pub use marginal::Marginal;
pub use smoother::{SmallSmoother, smooth};
pub use walk::Move;

use super::Wide;
use super::prior::unit_spread;
use super::settings::Smoothing;
use crate::number::{Elementary, Linear, Real, Scalar};
use crate::problem::{Error, Event, State, Stats, TimeOf, compiled_once};
use crate::stepping::{Kept, Place, Trajectory, locate};
use nalgebra::DMatrix;
use std::sync::OnceLock;

/// The distribution of the state at one time.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Gaussian<S> {
    mean: S,
    std: S,
}

impl<S> Gaussian<S> {
    /// The estimate of the solution.
    pub fn mean(&self) -> &S {
        &self.mean
    }

    /// The standard deviation of each component: its error bar.
    pub fn std(&self) -> &S {
        &self.std
    }
}

/// A Gaussian process over solutions, at the saved times and, with [`Save::Steps`](crate::Save::Steps),
/// between them.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(
    feature = "serde",
    serde(
        bound = "S: crate::problem::Stored, S::Scalar: crate::problem::Stored, TimeOf<S>: crate::problem::Stored, Wide<S>: crate::problem::Stored"
    )
)]
pub struct Posterior<S: State> {
    pub(super) chain: Chain<Wide<S>>,
    pub(super) correction: Correction<Wide<S>>,
    pub(super) errors: Vec<(TimeOf<S>, S)>,
    pub(super) stats: Stats,
    end: (TimeOf<S>, Gaussian<S>),
    times: Vec<TimeOf<S>>,
    #[cfg_attr(feature = "serde", serde(skip))]
    states: OnceLock<Vec<Gaussian<S>>>,
    events: Vec<Event<S>>,
}

compiled_once! {
    /// The posterior of a forward pass.
    pub fn conclude<S>(
        chain: Chain<Wide<S>>,
        small_smoother: Option<SmallSmoother<Wide<S>>>,
        like: &S,
        events: Vec<Event<S>>,
        stats: Stats,
    ) -> Posterior<S> {
        let mut chain = chain;
        match small_smoother {
            _ if !chain.smoothed() => {}
            Some(smooth) => smooth(&mut chain),
            None => smooth(&mut chain, || None),
        }
        Posterior::new(chain, like, events, stats)
    }
}

impl<S: State> Posterior<S> {
    fn new(chain: Chain<Wide<S>>, like: &S, events: Vec<Event<S>>, stats: Stats) -> Self {
        let time = |t: f64| TimeOf::<S>::constant(t);
        let mut times: Vec<_> = chain.saves.iter().copied().map(time).collect();
        if chain.kept == Kept::Steps {
            times.extend(chain.nodes.iter().map(|node| time(node.t)));
            times.dedup();
        }
        let end =
            (time(chain.nodes[chain.nodes.len() - 1].t), Gaussian { mean: like.clone(), std: like.clone() });
        let (correction, errors, states) = (Correction::none(), Vec::new(), OnceLock::new());
        let mut posterior = Self { chain, correction, errors, stats, end, times, states, events };
        posterior.refresh_end();
        posterior
    }

    pub(super) fn refresh_end(&mut self) {
        let last = Point { node: self.chain.nodes.len() - 1, theta: 1.0 };
        self.end.1 = self.gaussian(self.end.0.value(), last, &mut Marginal::new(&self.chain));
    }

    /// The time and the point on the chain that `t` stands for.
    #[inline]
    pub(super) fn resolve(&self, t: TimeOf<S>) -> Result<(f64, Point), Error> {
        let t = match locate(self.times(), self.end.0, t, self.chain.kept == Kept::Steps)? {
            Place::End => self.end.0.value(),
            Place::Saved(index) => {
                self.chain.saves.get(index).copied().unwrap_or(self.times()[index].value())
            }
            Place::After(_) => t.value(),
        };
        Ok((t, self.chain.point(t)))
    }

    /// Checks that the joint distribution of `points` is known.
    pub(super) fn check_joint(&self, points: &[Point]) -> Result<(), Error> {
        let end = Point { node: self.chain.nodes.len() - 1, theta: 1.0 };
        if self.chain.settings.smoothing == Smoothing::Nothing && points.iter().any(|point| *point != end) {
            return Err(Error::unsupported(
                "samples and likelihoods need the smoother; leave out `.smooth(false)`",
            ));
        }
        self.check_correlations()
    }

    fn check_correlations(&self) -> Result<(), Error> {
        if self.chain.settings.keeps_variances_alone() && self.errors.is_empty() {
            return Err(Error::unsupported(
                "correlations come from the check, which failed; choose `Calibration::Dynamic`",
            ));
        }
        Ok(())
    }

    #[inline]
    fn gaussian(&self, t: f64, point: Point, marginal: &mut Marginal<Wide<S>>) -> Gaussian<S> {
        let (mut gaussian, correction) = (self.end.1.clone(), self.correction.at(t));
        marginal.find(&self.chain, point);
        self.chain.layout.read_state(&marginal.mean, marginal.h, &mut gaussian.mean);
        let (std, checked) = (gaussian.std.components_mut(), !self.correction.times.is_empty());
        marginal.deviations(&self.chain, point, |index, mut deviation| {
            if checked {
                let (gain, extra) = correction(index);
                deviation = ((gain * deviation) * (gain * deviation) + extra * extra).apply(Elementary::Sqrt);
            }
            std[index] = Real::narrow(deviation);
        });
        gaussian
    }

    /// The distribution where the solve ended, whatever was saved.
    pub fn end(&self) -> &Gaussian<S> {
        &self.end.1
    }

    /// The time at which the solve ended: the end of the span, unless an event or a failure came first.
    pub fn end_time(&self) -> TimeOf<S> {
        self.end.0
    }

    /// The saved times.
    pub fn times(&self) -> &[TimeOf<S>] {
        if self.chain.kept == Kept::End { std::slice::from_ref(&self.end.0) } else { &self.times }
    }

    /// The distributions at [`times`](Self::times).
    pub fn states(&self) -> &[Gaussian<S>] {
        self.states.get_or_init(|| {
            let (mut marginal, mut point) = (Marginal::new(&self.chain), self.chain.points());
            let time =
                |(index, t): (usize, &TimeOf<S>)| self.chain.saves.get(index).copied().unwrap_or(t.value());
            self.times()
                .iter()
                .enumerate()
                .map(time)
                .map(|t| self.gaussian(t, point(t), &mut marginal))
                .collect()
        })
    }

    /// The distribution at `t`.
    ///
    /// # Errors
    /// If `t` lies outside the posterior, or was not saved and there is no dense output.
    pub fn at(&self, t: TimeOf<S>) -> Result<Gaussian<S>, Error> {
        let (t, point) = self.resolve(t)?;
        Ok(self.gaussian(t, point, &mut Marginal::new(&self.chain)))
    }

    /// The covariance between the components at `t`.
    ///
    /// # Errors
    /// As [`at`](Self::at), and if there are more than 20,000 components.
    pub fn covariance(&self, t: TimeOf<S>) -> Result<DMatrix<S::Scalar>, Error> {
        let ((t, point), layout) = (self.resolve(t)?, &self.chain.layout);
        self.check_correlations()?;
        let size = layout.degree * layout.d;
        if size > 20_000 {
            return Err(Error::new(
                crate::ErrorKind::TooLarge,
                format!("a covariance matrix of {size} components is too large; the limit is 20,000"),
            ));
        }
        let mut marginal = Marginal::new(&self.chain);
        let gaussian = self.gaussian(t, point, &mut marginal);
        let loadings = self.loadings(t, &gaussian.std);
        let scale = |i: usize| self.chain.spreads[layout.find(i).0].times(layout.state_scale(i, marginal.h));
        Ok(DMatrix::from_fn(size, size, |i, j| {
            let ((block, row, column), other, std) =
                (layout.find(i), layout.find(j), gaussian.std.components()[i]);
            match &loadings {
                _ if i == j => std * std,
                Some(all) => all[i]
                    .shared
                    .iter()
                    .zip(all[j].shared)
                    .fold(Scalar::constant(0.0), |sum, (&a, b)| sum + a * b),
                None if (block, column) == (other.0, other.2) => Real::narrow(
                    scale(i) * marginal.covariance(&self.chain, point, block, [row, other.1]) * scale(j),
                ),
                None => Scalar::constant(0.0),
            }
        }))
    }

    /// The diffusions, as variances: one if it is constant, and otherwise one for each step that was kept.
    /// The diagonal form has that many for each component, with the components of a step together.
    pub fn diffusions(&self) -> Vec<f64> {
        let (layout, square) = (&self.chain.layout, |x: f64| x * x);
        if let Some(unit) = self.chain.unit {
            let diffusion = |spread: &Wide<S>| {
                if unit.is_nan() { 0.0 } else { square(spread.value() / unit_spread(unit, layout.order)) }
            };
            return self.chain.spreads.iter().map(diffusion).collect();
        }
        let blocks =
            self.chain.nodes.iter().flat_map(|node| {
                self.chain.noise(node).chunks_exact(layout.width).map(|noise| (node.h, noise))
            });
        let largest = |noise: &[Wide<S>]| noise.iter().fold(0.0, |largest, noise| noise.value().max(largest));
        blocks.map(|(h, noise)| square(largest(noise).sqrt() / unit_spread(h, layout.order))).collect()
    }

    /// Under [`Calibration::Checked`](crate::Calibration::Checked), the times at which the error was
    /// estimated, each with the true solution less the mean. They include the end and all of
    /// [`Save::At`](crate::Save::At).
    pub fn estimated_errors(&self) -> &[(TimeOf<S>, S)] {
        &self.errors
    }

    /// The events that fired on the filter's mean, in order.
    pub fn events(&self) -> &[Event<S>] {
        &self.events
    }

    /// The work done: the filter's steps, and all evaluations, those of its method included.
    pub fn stats(&self) -> Stats {
        self.stats
    }
}

impl<S: State> Trajectory for Posterior<S> {
    type State = S;

    fn times(&self) -> &[TimeOf<S>] {
        self.times()
    }

    fn stats(&self) -> Stats {
        self.stats
    }

    fn last_time(&self) -> Option<TimeOf<S>> {
        Some(self.end_time())
    }

    fn has_bars() -> bool {
        true
    }

    fn std_at(&self, t: TimeOf<S>) -> Option<S> {
        self.at(t).ok().map(|found| found.std)
    }

    fn state_at(&self, t: TimeOf<S>) -> Result<S, Error> {
        let (mut marginal, mut state) = (Marginal::new(&self.chain), self.end.1.mean.clone());
        marginal.find_mean(&self.chain, self.resolve(t)?.1);
        self.chain.layout.read_state(&marginal.mean, marginal.h, &mut state);
        Ok(state)
    }
}
