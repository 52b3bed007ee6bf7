//! Error control on the way back.
//!
//! Steps that suit the solution can be far too long for its derivatives: `u' = p cos(10 t)` at `p = 0` is
//! constant. So the adjoint's own error is estimated, and a step where it is too large is halved.

use crate::number::Lane;
use crate::problem::Tolerance;
use crate::stepping::rough_power;

/// The estimate is that of a lower order than the result's, and the steps were not chosen for it.
const SLACK: f64 = 10.0;
/// An entry this far below the largest so far is held to an absolute tolerance.
const FLOOR: f64 = 1e-3;
/// An estimate above this share of the step's change means that the step does not resolve the change. The
/// true error is then the larger one: by 30 times for Tsit5 at the edge of a pulse.
const RESOLVED: f64 = 1e-4;
/// An entry whose rate of change grows by more than this from one step to the next is not resolved.
const SURGE: f64 = 10.0;
/// The most steps from one estimate to the next. It costs as many products as the step itself.
const PERIOD: usize = 4;

pub struct Control {
    rtol: f64,
    atol: f64,
    /// The power of h in a mean square error.
    power: f64,
    largest_cotangent: f64,
    largest_derivative: f64,
    /// The steps since the last estimate, and the longest for which that predicts no trouble.
    unchecked: usize,
    safe_step: f64,
    /// Whether the last step of the way out was halved.
    halved: bool,
    /// The fastest that each entry of the cotangent and of the gradient has changed.
    rates: [Vec<f64>; 2],
}

/// A vector before and after a step, and the estimate of its error.
pub struct Change<'c> {
    pub before: &'c [f64],
    pub after: &'c [f64],
    pub error: &'c [f64],
}

/// Folds in four lanes, so that long vectors use SIMD. It is inlined for the sweep's instructions.
#[inline(always)]
fn fold(count: usize, join: impl Fn(f64, f64) -> f64, term: impl Fn(usize) -> f64) -> f64 {
    let mut lanes = [0.0; 4];
    for block in 0..count / 4 {
        for lane in 0..4 {
            lanes[lane] = join(lanes[lane], term(4 * block + lane));
        }
    }
    (count / 4 * 4..count).map(term).chain(lanes).fold(0.0, join)
}

impl Change<'_> {
    #[inline(always)]
    fn largest(&self) -> f64 {
        fold(self.after.len(), f64::larger, |i| self.after[i].abs())
    }

    /// The mean square of the error over its tolerance.
    #[inline(always)]
    fn mean_square(&self, atol: f64, rtol: f64) -> f64 {
        let count = self.error.len();
        let (before, after, atol) = (&self.before[..count], &self.after[..count], atol + f64::MIN_POSITIVE);
        let square =
            |x: f64, i: usize| (x / (atol + rtol * f64::larger(before[i].abs(), after[i].abs()))).powi(2);
        let error = fold(count, |a, b| a + b, |i| square(self.error[i], i));
        let change = fold(count, |a, b| a + b, |i| square(after[i] - before[i], i));
        let distrust = error / (change * RESOLVED.max(rtol).powi(2) + f64::MIN_POSITIVE);
        error * distrust.clamp(1.0, (30.0 * SLACK).powi(2)) / count.max(1) as f64
    }

    /// Whether an entry changed `SURGE` times faster than its entry of `rates`, which is then brought up to date.
    #[inline(always)]
    fn surges(&self, h: f64, rates: &mut [f64]) -> bool {
        let (mut surges, per_time) = (false, 1.0 / h);
        for ((fastest, before), after) in rates.iter_mut().zip(self.before).zip(self.after) {
            let rate = ((after - before) * per_time).abs();
            surges |= rate > SURGE * *fastest;
            *fastest = f64::larger(*fastest, rate);
        }
        surges
    }
}

impl Control {
    pub fn new(&Tolerance { rtol, atol, .. }: &Tolerance, order: usize, sizes: [usize; 2]) -> Self {
        Self {
            rtol: SLACK * rtol.max(1e-14),
            atol: SLACK * atol.max(1e-14),
            power: 2.0 * (order + 1) as f64,
            largest_cotangent: 0.0,
            largest_derivative: 0.0,
            unchecked: 0,
            safe_step: 0.0,
            halved: false,
            rates: sizes.map(|size| vec![0.0; size]),
        }
    }

    /// Whether a step of the way out is not worth trying whole: the last was halved, and this one is too long too.
    #[inline]
    pub fn foresees_halving(&mut self, h: f64) -> bool {
        self.halved &= self.safe_step > 0.0 && h.abs() > self.safe_step;
        self.halved
    }

    /// Whether to estimate the error of a step: once in `PERIOD` steps, if it is longer than the last estimate
    /// allows, or if it shows something new, as when a parameter acts only briefly.
    #[inline(always)]
    pub fn due(&mut self, h: f64, [cotangent, gradient]: [Change<'_>; 2]) -> bool {
        self.unchecked += 1;
        let surge = cotangent.surges(h, &mut self.rates[0]) | gradient.surges(h, &mut self.rates[1]);
        surge || self.unchecked >= PERIOD || h.abs() > self.safe_step
    }

    /// How often a step of size `h` must be halved, given how it changed the cotangent and the gradient.
    /// A half that is predicted to fail is not tried, since its own estimate could be small by chance.
    #[inline(always)]
    pub fn halvings(&mut self, h: f64, [cotangent, gradient]: [Change<'_>; 2]) -> u32 {
        let largest_cotangent = f64::larger(self.largest_cotangent, cotangent.largest());
        let largest_derivative = f64::larger(self.largest_derivative, gradient.largest());
        // A gradient that should vanish has no size of its own. Forward mode would hold it to `atol`.
        let atol = self.rtol * FLOOR * largest_derivative + self.atol * largest_cotangent;
        let error = cotangent.mean_square(self.rtol * FLOOR * largest_cotangent, self.rtol)
            + gradient.mean_square(atol, self.rtol);
        self.unchecked = 0;
        // An error of zero says nothing about other steps: the loss may not depend on this one.
        self.safe_step = if error > 0.0 && error <= 1.0 {
            h.abs() * rough_power(error.max(1e-6), -1.0 / self.power)
        } else {
            0.0
        };
        if error > 1.0 {
            self.halved = true;
            return if error > self.power.exp2() { 2 } else { 1 };
        }
        (self.largest_cotangent, self.largest_derivative) = (largest_cotangent, largest_derivative);
        0
    }
}
