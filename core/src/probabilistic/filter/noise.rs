//! The size of a step's process noise.

use super::{Factored, Filter};
use crate::number::simd::Portable;
use crate::number::slices::sum_of_squares;
use crate::number::{Lane, Scalar, Time};
use crate::probabilistic::Wide;
use crate::probabilistic::layout::Layout;
use crate::probabilistic::prior::{noise_growth, wiener};
use crate::problem::{Field, State, TimeOf};
use crate::rk::declared::Method;

/// The least noise of a step. It keeps the gain defined at an equilibrium.
pub const LEAST_NOISE: f64 = 1e-250;
/// The prior is the textbook's until the components' tolerances differ by this much, or a step is stiff.
const UNSCALED_RANGE: f64 = 1e5;
/// From then on, components whose tolerances differ by more than this get priors of different sizes.
const SIZE_RANGE: f64 = 30.0;

impl<const Q: usize, const JACOBIAN: bool, M: Method, F: Field<S>, S: State>
    Filter<'_, Q, JACOBIAN, M, F, S>
{
    /// Prediction magnifies rounding about 2^Q times. A noise that followed the residual down there would jump
    /// at random, and jumps make high orders unstable. This is the square of a floor well above that.
    pub(super) const ROUNDING: f64 =
        (16u64 << (2 * Q + 2)) as f64 * TimeOf::<S>::EPSILON * TimeOf::<S>::EPSILON;

    /// The noise under a constant diffusion, of a step of so many units.
    #[inline(always)]
    pub(super) fn constant_noise(units: f64) -> Wide<S> {
        Scalar::constant(noise_growth(units, Q).max(LEAST_NOISE))
    }

    /// One prior for components of very different sizes would correct the small ones by the uncertainty of
    /// the large.
    #[inline(always)]
    pub(super) fn rescale_prior(&self, layout: &Layout, work: &mut Factored<S>) {
        let (d, mut least, mut largest) = (layout.d, f64::MAX, 0.0);
        let (sizes, shares) = (&mut work.sizes[..d], &mut work.shares[..d]);
        let (mean, next) = (&self.mean[..d], &self.next[..2 * d]);
        for i in 0..d {
            let (atol, rtol) = self.system.tolerance.of(i);
            let reached = next[i].value().abs().larger(next[d + i].value().abs());
            // A trial step that is about to be rejected can be wild, so only accepted sizes are kept.
            sizes[i] = sizes[i].larger(atol + rtol * mean[i].value().abs());
            let share = (rtol * reached).larger(sizes[i]);
            (shares[i], least, largest) =
                (Scalar::constant(share), share.smaller(least), share.larger(largest));
            let own_rate = self.observation.coupling(layout, 0, i).get(i + (layout.degree - 1) * d);
            work.sizes_matter |=
                self.system.adaptive && own_rate.is_some_and(|rate| rate.value().abs() > 1.0);
        }
        work.sizes_matter |= largest > UNSCALED_RANGE * least;
        if !work.sizes_matter {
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

    #[inline(always)]
    pub(super) fn choose_noise(&mut self, layout: &Layout, work: &Factored<S>, h: f64) {
        let (highest, count) = (&self.next[layout.degree * layout.d..], layout.width * layout.columns);
        let constant = if self.dynamic { None } else { Some(Self::constant_noise(h / self.unit)) };
        let rounding =
            Self::ROUNDING / (count as f64 * wiener::noise(Q, layout.degree.min(Q), layout.degree.min(Q)));
        for block in 0..layout.blocks {
            let noise = constant.unwrap_or_else(|| {
                let floor = sum_of_squares(Portable, &highest[block * count..][..count]).value() * rounding;
                work.fitted[block] + Scalar::constant(floor + LEAST_NOISE)
            });
            for member in block * layout.width..(block + 1) * layout.width {
                self.noise[member] = noise * work.shares[member];
            }
        }
    }
}
