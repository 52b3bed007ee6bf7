//! The joint distribution of a checked posterior.
//!
//! The true error is one curve, and the check knows it. So the deviation from the mean is a sum of a few such curves, each
//! times one standard normal number: the error itself, and the error a little earlier and later, scaled to make up each
//! component's variance. Sums, differences and increments then have the spread of their own errors.

use super::{Marginal, Point, Posterior};
use crate::number::{Elementary, Linear, Real, Scalar};
use crate::probabilistic::Observations;
use crate::probabilistic::gaussian::{Conditional, Shape};
use crate::probabilistic::layout::{Form, Layout};
use crate::problem::{State, Wide};
use crate::stepping::Kept;

/// In units of the mean distance between checked times, or less near the start of a whole trajectory.
const SHIFTS: [f64; 5] = [-2.0, -1.0, 0.0, 1.0, 2.0];
pub const MODES: usize = 1 + SHIFTS.len();
/// The share of each deviation that is the component's own, so that no covariance is singular.
const INDEPENDENT: f64 = 1e-4;

/// The same in a likelihood, since precise data would show every flaw of the curves.
const UNEXPLAINED: f64 = 0.5;

/// What one entry of the state takes from each shared number, and from one of its own.
pub struct Loadings<T> {
    pub shared: [T; MODES],
    pub own: T,
}

impl<S: State> Posterior<S> {
    /// Those at `t`, where the deviations are `std`. `None` unless the posterior was checked.
    pub(super) fn loadings(&self, t: f64, std: &S) -> Option<Vec<Loadings<S::Scalar>>> {
        let (start, end) = (self.chain.nodes[0].t, self.errors.last()?.0.value());
        let spacing = (end - start).abs() / self.errors.len() as f64;
        let unit =
            if self.chain.kept == Kept::Steps { spacing.min(0.25 * (t - start).abs()) } else { spacing };
        let places = SHIFTS.map(|shift| {
            let place = self.correction.place(t + shift * unit);
            (
                [place.floor(), place.ceil()].map(|index| self.errors[index as usize].1.components()),
                place.fract(),
            )
        });
        let (zero, root) = (S::Scalar::constant(0.0), |x: S::Scalar| x.apply(Elementary::Sqrt));
        let of_entry = |(i, &std): (usize, &S::Scalar)| {
            // In deviations, since squares may underflow.
            let inverse = S::Scalar::constant(1.0) / std;
            let nearby = places
                .map(|([before, after], share)| (before[i] + (after[i] - before[i]).times(share)) * inverse);
            let size = root(nearby.iter().fold(zero, |sum, &error| sum + error * error));
            if !(size.finite() && size.value() > 0.0) {
                return Loadings { shared: [zero; MODES], own: std };
            }
            let half = nearby[SHIFTS.len() / 2].times(0.5);
            let itself =
                if half.value().abs() < 0.9 { half } else { Scalar::constant(0.9f64.copysign(half.value())) };
            let rest = root(S::Scalar::constant(1.0 - INDEPENDENT * INDEPENDENT) - itself * itself) / size;
            let shared =
                std::array::from_fn(|mode| std * nearby.get(mode).map_or(itself, |&error| rest * error));
            Loadings { shared, own: std.times(INDEPENDENT) }
        };
        Some(std.components().iter().enumerate().map(of_entry).collect())
    }

    /// The log-density of `data`, whose rows are at these times and points, under a checked posterior.
    pub(in crate::probabilistic) fn checked_density(
        &self,
        data: &Observations,
        times: &[f64],
        points: &[Point],
    ) -> Wide<S> {
        let layout = Layout { form: Form::Dense, ..self.chain.layout };
        let (mut marginal, one) = (Marginal::new(&self.chain), Wide::<S>::constant(1.0));
        let mut numbers =
            Conditional::zeros(Shape { blocks: 1, rows: MODES, columns: 1, inputs: 0, sources: MODES });
        numbers.weights_mut(0).fill(one);
        (0..MODES).for_each(|mode| numbers.noise_mut(0, mode)[mode] = one);
        let mut readout = Conditional::zeros(Shape::unshifted(1, layout.degree * layout.d, MODES, 0));
        let mut density = Wide::<S>::constant(0.0);
        for (row, (&t, &point)) in times.iter().zip(points).enumerate() {
            let found = self.gaussian(t, point, &mut marginal);
            for (i, loadings) in self.loadings(t, &found.std).unwrap_or_default().iter().enumerate() {
                readout.gain_mut(0, i).copy_from_slice(&loadings.shared.map(Real::widen));
            }
            let entry = |i: usize| {
                let own = found.std.components()[i].widen().times(UNEXPLAINED);
                (found.mean.components()[i].widen(), one, own * own)
            };
            density = density + data.condition(row, &layout, &mut numbers, readout.view(), &entry);
        }
        density
    }
}
