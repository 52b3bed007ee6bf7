//! Error estimates from repeating a step in 2, 4, ... parts.

use super::declared::Method;
use super::scheme::RungeKutta;
use crate::number::Scalar;
use crate::number::simd::{Portable, dispatch};
use crate::number::slices::add_scaled;
use crate::problem::{Error, Field, State, copy};
use crate::stepping::Scheme;

/// The order that extrapolation lifts a method to.
const PRECISE_ORDER: usize = 6;

pub struct Richardson<S> {
    /// For 1, 2, 4, ... parts: the weight of the change in the result, and in the error estimate.
    weights: Vec<(f64, f64)>,
    pub order: usize,
    pub estimate_order: usize,
    start: S,
    start_slope: S,
    change: S,
    error: S,
    /// The state and its slope halfway through the finest parts.
    pub middle: S,
    pub middle_slope: S,
}

impl<S: State> Richardson<S> {
    fn new(weights: Vec<(f64, f64)>, order: usize, estimate_order: usize, zeros: &S) -> Box<Self> {
        let [start, start_slope, change, error, middle, middle_slope] =
            std::array::from_fn(|_| zeros.clone());
        Box::new(Self {
            weights,
            order,
            estimate_order,
            start,
            start_slope,
            change,
            error,
            middle,
            middle_slope,
        })
    }

    /// Step doubling. The result is that of the two halves, which keeps the method's properties. The
    /// estimate is the error of the whole step, which still holds where stiffness lowers the order.
    pub fn doubling(order: usize, zeros: &S) -> Box<Self> {
        Self::new(vec![(0.0, -1.0), (1.0, 1.0)], order, order + 1, zeros)
    }

    /// Each further halving removes one more power of h from the error.
    pub fn extrapolating(order: usize, zeros: &S) -> Box<Self> {
        let levels = (PRECISE_ORDER + 1).saturating_sub(order).max(2);
        let (mut best, mut second_best) = (vec![1.0], Vec::new());
        for power in order..order + levels - 1 {
            let gain = f64::from(1 << power.min(30));
            second_best = [&[0.0], &best[..]].concat();
            best.push(0.0);
            best = best
                .iter()
                .zip(&second_best)
                .map(|(coarse, fine)| (gain * fine - coarse) / (gain - 1.0))
                .collect();
        }
        let weights = best.iter().zip(&second_best).map(|(best, second)| (*best, best - second)).collect();
        Self::new(weights, order + levels - 1, order + levels - 1, zeros)
    }
}

impl<M: Method, F: Field<S>, S: State> RungeKutta<'_, M, F, S> {
    #[inline(never)]
    pub(super) fn richardson_attempt(&mut self, t: f64, h: f64) -> Result<f64, Error> {
        let Some(mut work) = self.richardson.take() else { return Ok(0.0) };
        if !self.has_start_slope {
            self.system.eval(t, &self.u, &mut self.k[Self::START])?;
        }
        copy(&mut work.start, &self.u);
        copy(&mut work.start_slope, &self.k[Self::START]);
        let converged = self.repeat_in_parts(&mut work, t, h);
        self.rewind(&work);
        for (i, next) in self.next.components_mut().iter_mut().enumerate() {
            *next = work.start.components()[i] + work.change.components()[i];
        }
        let (u, next) = (self.u.components(), self.next.components());
        let error = self.system.tolerance.mean_square(Portable, work.error.components(), u, next);
        self.richardson = Some(work);
        Ok(if converged? { error } else { self.halving_error() })
    }

    fn rewind(&mut self, work: &Richardson<S>) {
        copy(&mut self.u, &work.start);
        copy(&mut self.k[Self::START], &work.start_slope);
        self.has_start_slope = true;
    }

    fn repeat_in_parts(&mut self, work: &mut Richardson<S>, t: f64, h: f64) -> Result<bool, Error> {
        work.change.components_mut().fill(Scalar::constant(0.0));
        work.error.components_mut().fill(Scalar::constant(0.0));
        for (level, &(in_result, in_error)) in work.weights.iter().enumerate() {
            let parts = 1 << level;
            let part = h / f64::from(parts);
            self.rewind(work);
            for index in 0..parts {
                if index > 0 {
                    self.commit();
                }
                if !dispatch!(self.system.cpu, self, |simd, this| this.step(
                    simd,
                    t + f64::from(index) * part,
                    part
                ))? {
                    return Ok(false);
                }
                if !M::EXPLICIT && 2 * index == parts {
                    copy(&mut work.middle, &self.u);
                    copy(&mut work.middle_slope, &self.k[Self::START]);
                }
            }
            add_scaled(Portable, self.next.components_mut(), -1.0, work.start.components());
            add_scaled(Portable, work.change.components_mut(), in_result, self.next.components());
            add_scaled(Portable, work.error.components_mut(), in_error, self.next.components());
        }
        // The last stage belongs to the last part's result, which extrapolation has moved.
        if M::EXPLICIT && M::FSAL && work.order > M::ORDER {
            copy(&mut self.next, &work.start);
            add_scaled(Portable, self.next.components_mut(), 1.0, work.change.components());
            self.system.eval(t + h, &self.next, &mut self.k[Self::END])?;
        }
        Ok(true)
    }
}
