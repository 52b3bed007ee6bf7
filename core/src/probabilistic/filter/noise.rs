//! The size of a step's process noise.

use super::{Factored, Filter, sum_of_squares};
use crate::number::{Scalar, Time};
use crate::probabilistic::Wide;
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
    #[inline]
    pub(super) fn rescale_prior(&self, work: &mut Factored<S>) {
        let (d, mut least, mut largest) = (self.layout.d, f64::MAX, 0.0);
        for (i, size) in work.sizes.iter_mut().enumerate() {
            let (atol, rtol) = self.system.tolerance.of(i);
            let reached = self.next[i].value().abs().max(self.next[d + i].value().abs());
            // A trial step that is about to be rejected can be wild, so only accepted sizes are kept.
            *size = size.max(atol + rtol * self.mean[i].value().abs());
            work.shares[i] = Scalar::constant(size.max(rtol * reached));
            (least, largest) = (work.shares[i].value().min(least), work.shares[i].value().max(largest));
            let own_rate =
                self.observation.coupling(&self.layout, 0, i).get(i + (self.layout.degree - 1) * d);
            work.sizes_matter |=
                self.system.adaptive && own_rate.is_some_and(|rate| rate.value().abs() > 1.0);
        }
        work.sizes_matter |= largest > UNSCALED_RANGE * least;
        if !work.sizes_matter {
            return work.shares.fill(Scalar::constant(1.0));
        }
        for share in &mut work.shares {
            // A power of two, so that it does not vary with every rounding.
            let power = f64::from_bits(
                (SIZE_RANGE * share.value() / largest).clamp(1e-100, 1.0).to_bits() >> 52 << 52,
            );
            *share = Scalar::constant(power * power);
        }
    }

    #[inline]
    pub(super) fn choose_noise(&mut self, work: &Factored<S>, h: f64) {
        let layout = &self.layout;
        let (highest, count) = (&self.next[layout.degree * layout.d..], layout.width * layout.columns);
        let constant = if self.dynamic { None } else { Some(Self::constant_noise(h / self.unit)) };
        let rounding =
            Self::ROUNDING / (count as f64 * wiener::noise(Q, layout.degree.min(Q), layout.degree.min(Q)));
        for block in 0..layout.blocks {
            let noise = constant.unwrap_or_else(|| {
                let floor = sum_of_squares::<false, _>(&highest[block * count..][..count]).value() * rounding;
                work.fitted[block] + Scalar::constant(floor + LEAST_NOISE)
            });
            for member in block * layout.width..(block + 1) * layout.width {
                self.noise[member] = noise * work.shares[member];
            }
        }
    }
}
