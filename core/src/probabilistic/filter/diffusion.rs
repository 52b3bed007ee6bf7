//! The size of the process noise.

use crate::number::{Elementary, Real, Time};
use crate::probabilistic::layout::Layout;
use crate::probabilistic::prior::{noise_growth, unit_spread};
use crate::probabilistic::settings::Calibration;
use crate::problem::{State, TimeOf};

/// The least noise of a step. It keeps the gain defined at an equilibrium.
pub const LEAST_NOISE: f64 = 1e-250;

/// Prediction magnifies rounding about 2^order times. A noise that followed the residual down there would jump
/// at random, and jumps make high orders unstable. This is the square of a floor well above that.
#[inline(always)]
pub fn rounding_floor<S: State>(order: usize) -> f64 {
    (16u64 << (2 * order + 2)) as f64 * TimeOf::<S>::EPSILON * TimeOf::<S>::EPSILON
}

pub struct Diffusion<T> {
    /// Whether each step has its own.
    pub dynamic: bool,
    /// The step whose noise is 1 under a constant diffusion, chosen so that no power of a step underflows. NaN until
    /// the filter has started.
    pub unit: f64,
    /// The attempted step's process noise, for each member of each block.
    pub noise: Vec<T>,
    /// For each block, the sum of squared innovations over their variances: in the attempted step, and in those before.
    pub squares: Vec<T>,
    sums: Vec<T>,
    /// The variance of each entry of the state that earlier stretches left. Empty in the first.
    pub carried: Vec<T>,
}

impl<T: Real> Diffusion<T> {
    #[inline]
    pub fn new(layout: &Layout, dynamic: bool) -> Self {
        let zeros = |count| vec![T::constant(0.0); count];
        Self {
            dynamic,
            unit: f64::NAN,
            noise: zeros(layout.blocks * layout.width),
            squares: zeros(layout.blocks),
            sums: zeros(layout.blocks),
            carried: Vec::new(),
        }
    }

    /// The noise of a step `h`, unless the diffusion is dynamic.
    #[inline(always)]
    pub fn constant_noise(&self, h: f64, order: usize) -> Option<T> {
        if self.dynamic {
            None
        } else {
            Some(T::constant(noise_growth(h / self.unit, order).max(LEAST_NOISE)))
        }
    }

    #[inline(always)]
    pub fn commit(&mut self) {
        if !self.dynamic {
            self.sums.iter_mut().zip(&self.squares).for_each(|(sum, &squares)| *sum = *sum + squares);
        }
    }

    /// Makes the noise that of the fraction `theta` of its step.
    pub fn shorten(&mut self, theta: f64, order: usize) {
        let shrink = noise_growth(theta, order);
        self.noise.iter_mut().for_each(|noise| *noise = noise.times(shrink));
    }

    /// What each block's deviations are multiplied by to calibrate them, after so many `observations` of it.
    #[inline]
    pub fn spreads(&mut self, calibration: Calibration, order: usize, observations: usize) -> Vec<T> {
        let mut spreads = std::mem::take(&mut self.sums);
        for spread in &mut spreads {
            *spread = match calibration {
                _ if self.dynamic || self.unit.is_nan() => T::constant(1.0),
                Calibration::Fixed(diffusion) => {
                    T::constant(diffusion.sqrt() * unit_spread(self.unit, order))
                }
                _ => spread.times(1.0 / observations as f64).apply(Elementary::Sqrt),
            };
        }
        spreads
    }
}
