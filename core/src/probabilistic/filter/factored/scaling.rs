//! A prior of a different size for each component.
//!
//! One prior for components of very different sizes would correct the small ones by the uncertainty of the large.

use super::linearise::Observation;
use crate::number::{Allowance, Lane, Real, Scalar};
use crate::probabilistic::filter::belief::Means;
use crate::probabilistic::layout::Layout;
use crate::probabilistic::settings::{Calibration, Settings};
use crate::problem::{State, System};

/// The prior is the textbook's until the components' tolerances differ by this much, or a step is stiff.
const UNSCALED_RANGE: f64 = 1e5;
/// From then on, components whose tolerances differ by more than this get priors of different sizes.
const SIZE_RANGE: f64 = 30.0;

/// A prior follows a component that falls by more than this and is held to its own size. A far wider one would pull it to zero.
const MOST_FALL: f64 = 1e9;

pub struct Scaling<T> {
    /// For each member of each block, the variance that the prior gives it.
    pub shares: Vec<T>,
    /// The largest tolerance so far of each component. Empty if the prior is never scaled.
    sizes: Vec<f64>,
    sizes_matter: bool,
}

impl<T: Real> Scaling<T> {
    pub fn new(settings: &Settings, layout: &Layout, adaptive: bool) -> Self {
        let calibrated =
            settings.calibration == Calibration::Checked || (settings.dynamic(adaptive) && adaptive);
        let scaled = calibrated && layout.width > 1 && !settings.prior.has_matrix_rate();
        Self {
            shares: vec![T::constant(1.0); layout.blocks * layout.width],
            sizes: vec![0.0; if scaled { layout.width } else { 0 }],
            sizes_matter: false,
        }
    }

    /// Sets the shares for the step that was predicted.
    #[inline(always)]
    pub fn follow<S: State>(
        &mut self,
        system: &System<S>,
        layout: &Layout,
        means: &Means<T>,
        observation: &Observation<T>,
    ) {
        if self.sizes.is_empty() {
            return;
        }
        let (d, mut least, mut largest) = (layout.d, f64::MAX, 0.0);
        let follows_sizes = system.tolerance.follows_sizes();
        let (sizes, shares) = (&mut self.sizes[..d], &mut self.shares[..d]);
        let (mean, next) = (&means.now[..d], &means.next[..2 * d]);
        for i in 0..d {
            let allowance = system.tolerance.of(i);
            let reached = next[i].value().abs().larger(next[d + i].value().abs());
            // A trial step that is about to be rejected can be wild, so only accepted sizes are kept.
            let own = Allowance { has_floor: follows_sizes, ..allowance }.at(mean[i].value());
            sizes[i] = sizes[i].larger(own);
            if follows_sizes
                && sizes[i] > MOST_FALL * own
                && allowance.floor < allowance.atol
                && system.task.start.components()[i].value() != 0.0
            {
                sizes[i] = MOST_FALL * own;
            }
            let share = (allowance.rtol * reached).larger(sizes[i]);
            (shares[i], least, largest) =
                (Scalar::constant(share), share.smaller(least), share.larger(largest));
            let own_rate = observation.coupling(layout, 0, i).get(i + (layout.degree - 1) * d);
            self.sizes_matter |= system.adaptive && own_rate.is_some_and(|rate| rate.value().abs() > 1.0);
        }
        self.sizes_matter |= largest > UNSCALED_RANGE * least;
        if !self.sizes_matter {
            return shares.fill(Scalar::constant(1.0));
        }
        for share in shares {
            // A power of two, so that it does not vary with every rounding.
            let power = f64::from_bits(
                (SIZE_RANGE * share.value() / largest).clamp(1e-100, 1.0).to_bits() >> 52 << 52,
            );
            *share = Scalar::constant(power * power);
        }
    }
}
