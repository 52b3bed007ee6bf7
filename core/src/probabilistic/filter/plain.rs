//! EK0 on a Wiener prior with its one small covariance as a plain matrix. This is several times faster than
//! factors, and accurate up to `MAX_ORDER` because only one triangle is computed.

use super::noise::LEAST_NOISE;
use super::{Filter, sum_of_squares};
use crate::number::{Linear, Real, Scalar};
use crate::probabilistic::Wide;
use crate::probabilistic::gaussian::add_product;
use crate::probabilistic::prior::wiener::{self, LEVELS};
use crate::problem::{Error, Field, State, dimension, is_small};
use crate::rk::declared::Method;
use crate::rk::zero_if_finite;

pub const MAX_ORDER: usize = 5;

/// The upper triangle is used.
#[derive(Clone, Copy, Debug)]
pub struct Covariance<T>([[T; MAX_ORDER + 1]; MAX_ORDER + 1]);

impl<T: Real> Covariance<T> {
    pub fn zero() -> Self {
        Self([[T::constant(0.0); MAX_ORDER + 1]; MAX_ORDER + 1])
    }

    /// The variance of the solution.
    pub fn variance(&self) -> T {
        self.0[0][0]
    }

    /// Row and column 1 are taken to be zero, as an update leaves them.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn predict<const FMA: bool, const Q: usize>(&self, powers: &[f64; LEVELS], noise: T) -> Self {
        // Negative zero is what additions fold away.
        let mut half = [[T::constant(-0.0); LEVELS]; MAX_ORDER + 1];
        for j in 0..Q + 1 {
            if j != 1 {
                for i in 0..Q + 1 {
                    if i != 1 {
                        half[j][i] = self.0[i.min(j)][i.max(j)]
                            .times(powers[(i + j) / 2] * powers[(i + j).div_ceil(2)]);
                    }
                }
                wiener::advance::<Q, T>(&mut half[j], T::add);
            }
        }
        let mut out = Self::zero();
        for i in 0..Q + 1 {
            let mut row = [T::constant(-0.0); LEVELS];
            for j in 0..Q + 1 {
                row[j] = half[j][i];
            }
            wiener::advance::<Q, T>(&mut row, T::add);
            for j in 0..Q + 1 {
                if j >= i {
                    out.0[i][j] = noise.times_plus::<FMA>(wiener::noise(Q, i, j), row[j]);
                }
            }
        }
        out
    }

    /// Observes the first derivative, writing to `out`. Returns the gains and the innovation's precision.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn update<const FMA: bool, const Q: usize>(&self, out: &mut Self) -> ([T; MAX_ORDER + 1], T) {
        let precision = T::constant(1.0) / self.0[1][1];
        let mut gains = [T::constant(1.0); MAX_ORDER + 1];
        for i in 0..Q + 1 {
            if i != 1 {
                gains[i] = self.0[i.min(1)][i.max(1)] * precision;
                for j in 0..Q + 1 {
                    if j >= i && j != 1 {
                        out.0[i][j] =
                            (-gains[i]).product_plus::<FMA>(self.0[j.min(1)][j.max(1)], self.0[i][j]).apart();
                    }
                }
            }
        }
        (gains, precision)
    }

    #[inline(always)]
    pub fn copy_from<const Q: usize>(&mut self, other: &Self) {
        for i in 0..Q + 1 {
            for j in 0..Q + 1 {
                if j >= i && i != 1 && j != 1 {
                    self.0[i][j] = other.0[i][j].apart();
                }
            }
        }
    }
}

impl<const Q: usize, const JACOBIAN: bool, M: Method, F: Field<S>, S: State>
    Filter<'_, Q, JACOBIAN, M, F, S>
{
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn plain_step<const FMA: bool>(&mut self, t: f64, h: f64) -> Result<f64, Error> {
        let (d, powers, zero) =
            (dimension(&self.point), wiener::powers::<Q>(h * self.h.1), Wide::<S>::constant(0.0));
        // A small state works in locals, which stay in registers.
        let mut locals = const { is_small::<S>() }
            .then(|| ([self.point.clone(), self.slope.clone(), self.error.clone()], [zero; 28]));
        let ([point, slope, error], next, residual) = match &mut locals {
            Some((states, numbers)) => {
                let (residual, next) = numbers.split_at_mut(d);
                (states.each_mut(), next, residual)
            }
            None => (
                [&mut self.point, &mut self.slope, &mut self.error],
                &mut self.next[..],
                &mut self.observation.residual[..d],
            ),
        };
        let next = &mut next[..(Q + 1) * d];
        wiener::predict::<FMA, Q, _>(&self.mean, next, d, &powers);
        for (point, &x) in point.components_mut().iter_mut().zip(&next[..d]) {
            *point = Real::narrow(x);
        }
        self.system.eval_at(self.system.inside(t + h), point, slope)?;
        let (slope, estimate) = (&slope.components()[..d], &mut error.components_mut()[..d]);
        for i in 0..d {
            residual[i] = slope[i].widen().times_plus::<FMA>(-h, next[d + i]);
            estimate[i] =
                Real::narrow(residual[i].times(const { wiener::noise(Q, 0, 1) / wiener::noise(Q, 1, 1) }));
        }
        let floor = sum_of_squares::<FMA, _>(&next[d..2 * d]).value() * Self::ROUNDING + LEAST_NOISE;
        let squares = sum_of_squares::<FMA, _>(residual);
        let error = Self::judge::<FMA>(&self.system, error, point);
        if !(error <= 1.0) {
            return Ok(error);
        }

        let share = 1.0 / (d as f64 * const { wiener::noise(Q, 1, 1) });
        let noise = match self.dynamic {
            true => squares.times_plus::<FMA>(share, Scalar::constant(share * floor)),
            false => Self::constant_noise(h / self.unit),
        };
        let [now, after] = &mut self.plain;
        let (gains, precision) = now.predict::<FMA, Q>(&powers, noise).update::<FMA, Q>(after);
        for k in 0..Q + 1 {
            add_product::<FMA, _>(&mut next[k * d..][..d], -gains[k], residual);
        }
        if let Some((_, numbers)) = &locals {
            self.next[..(Q + 1) * d].iter_mut().zip(&numbers[d..]).for_each(|(to, from)| *to = from.apart());
        }
        self.noise[0] = noise;
        if self.system.adaptive && self.dynamic && precision.value() > 0.0 {
            return Ok(error);
        }
        self.squares[0] = self.squares[0] + squares * precision;
        Ok(error + zero_if_finite(&self.next[..d]))
    }
}
