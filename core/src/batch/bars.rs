//! A filter's error bars in a batch, from a second solve that is far better.

use crate::problem::Tolerance;

/// An error counts as resolved at this many of the second solve's tolerances.
const CLEARANCE: f64 = 20.0;
/// That solve is repeated, so much tighter, while it leaves more than this share of the members unresolved.
const TIGHTER: f64 = 0.02;
const MOST_UNRESOLVED: f64 = 0.05;
/// It may be off by this share of the filter's error in any component, beside its own tolerance.
const DOUBT: f64 = 0.05;
/// Beyond this share of a component's range, chaos may have defeated it too. A single solve then makes a third.
const SATURATED: f64 = 0.02;

/// The filter's means, against a second solve at a share of its tolerance.
pub struct Comparison<'c> {
    pub tolerance: &'c Tolerance,
    pub tightening: f64,
    pub components: usize,
}

/// The shares to try, in turn.
pub fn tightenings(tolerance: &Tolerance) -> impl Iterator<Item = f64> {
    let (first, least) = (f64::min(2e-3, 1e-5 / tolerance.rtol), 16.0 * f64::EPSILON / tolerance.rtol);
    std::iter::successors(Some(first.max(least)), move |&last| {
        (last > least).then(|| (TIGHTER * last).max(least))
    })
    .take(3)
}

impl Comparison<'_> {
    /// Whether it will do for the members of these rows of `size` numbers.
    pub fn suffices(&self, means: &[f64], better: &[f64], size: usize) -> bool {
        let unresolved = means
            .chunks(size)
            .zip(better.chunks(size))
            .filter(|(means, better)| self.is_unresolved(means, better));
        unresolved.count() as f64 <= MOST_UNRESOLVED * (means.len() / size) as f64
    }

    fn is_unresolved(&self, means: &[f64], better: &[f64]) -> bool {
        let (mut squares, mut allowed) = (0.0, 0.0);
        for ((mean, better), i) in means.iter().zip(better).zip((0..self.components).cycle()) {
            (squares, allowed) =
                (squares + (better - mean).powi(2), allowed + self.tolerance.of(i).at(*mean).powi(2));
        }
        squares > 0.0 && squares < (CLEARANCE * self.tightening).powi(2) * allowed
    }

    /// Turns the second solve's states, in `stds`, into the deviations of one member's `means`. Returns whether they can be
    /// trusted. `floors` is scratch.
    pub fn fit(
        &self,
        start: impl Iterator<Item = f64>,
        means: &[f64],
        stds: &mut [f64],
        floors: &mut [f64],
    ) -> bool {
        let (d, is_unresolved, mut is_sound) = (self.components, self.is_unresolved(means, stds), true);
        for (i, start) in start.enumerate() {
            let (mut range, mut worst, allowance) = (start.abs(), 0.0, self.tolerance.of(i));
            for (mean, error) in means.iter().zip(&mut *stds).skip(i).step_by(d) {
                *error -= mean;
                (range, worst) = (mean.abs().max(range), error.abs().max(worst));
            }
            is_sound &= worst <= (SATURATED * range).max(100.0 * allowance.at(0.0));
            floors[i] = if is_unresolved { self.tightening * allowance.at(range) } else { 0.0 };
        }
        for (means, errors) in means.chunks_exact(d).zip(stds.chunks_exact_mut(d)) {
            let allowed = |i: usize| self.tolerance.of(i).at(means[i]);
            let found = (0..d).map(|i| errors[i].abs() / allowed(i)).sum::<f64>() / d as f64;
            // What both solves have exactly is the start, or has not moved.
            for (i, error) in errors.iter_mut().enumerate().filter(|_| found != 0.0) {
                let doubt = self.tightening + DOUBT * found + floors[i] / allowed(i);
                *error = allowed(i) * ((*error / allowed(i)).powi(2) + doubt * doubt).sqrt();
                is_sound &= error.is_finite();
            }
        }
        is_sound
    }
}
