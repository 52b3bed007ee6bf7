//! Error estimates from repeating a step in 2, 4, ... parts.

use super::formula::Formula;
use super::step::Workspace;
use crate::number::Scalar;
use crate::number::simd::{Portable, dispatch};
use crate::number::slices::add_scaled;
use crate::problem::{Error, RightSide, State, copy};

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
    fn new(weights: Vec<(f64, f64)>, order: usize, estimate_order: usize, like: &S) -> Box<Self> {
        let [start, start_slope, change, error, middle, middle_slope] = std::array::from_fn(|_| like.clone());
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
    pub fn doubling(order: usize, like: &S) -> Box<Self> {
        Self::new(vec![(0.0, -1.0), (1.0, 1.0)], order, order + 1, like)
    }

    /// Each further halving removes one more power of h from the error.
    pub fn extrapolating(order: usize, like: &S) -> Box<Self> {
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
        Self::new(weights, order + levels - 1, order + levels - 1, like)
    }

    /// Attempts a step, and returns its squared error, or none if Newton's iteration failed.
    #[inline(never)]
    pub fn attempt<M: Formula, F: RightSide<S> + ?Sized>(
        &mut self,
        work: &mut Workspace<M, F, S>,
        t: f64,
        h: f64,
    ) -> Result<Option<f64>, Error> {
        copy(&mut self.start_slope, work.start_slope(t)?);
        copy(&mut self.start, &work.u);
        let converged = self.repeat_in_parts(work, t, h);
        work.start_from(&self.start, &self.start_slope);
        for (i, next) in work.next.components_mut().iter_mut().enumerate() {
            *next = self.start.components()[i] + self.change.components()[i];
        }
        if !converged? {
            return Ok(None);
        }
        // The last stage belongs to the last part's result, which extrapolation has moved.
        let tableau = work.method.plan().tableau;
        if tableau.explicit && tableau.fsal && self.order > tableau.order {
            work.find_end_slope(t + h)?;
        }
        let (u, next) = (work.u.components(), work.next.components());
        Ok(Some(work.system.tolerance.mean_square(Portable, self.error.components(), u, next)))
    }

    fn repeat_in_parts<M: Formula, F: RightSide<S> + ?Sized>(
        &mut self,
        work: &mut Workspace<M, F, S>,
        t: f64,
        h: f64,
    ) -> Result<bool, Error> {
        self.change.components_mut().fill(Scalar::constant(0.0));
        self.error.components_mut().fill(Scalar::constant(0.0));
        for (level, &(in_result, in_error)) in self.weights.iter().enumerate() {
            let parts = 1 << level;
            let part = h / f64::from(parts);
            work.start_from(&self.start, &self.start_slope);
            for index in 0..parts {
                if index > 0 {
                    work.commit(work.method);
                }
                if !dispatch!(work.system.cpu, work, |simd, work| work.step(
                    work.method,
                    simd,
                    t + f64::from(index) * part,
                    part
                ))? {
                    return Ok(false);
                }
                if work.newton.is_some() && 2 * index == parts {
                    copy(&mut self.middle, &work.u);
                    copy(&mut self.middle_slope, work.start_slope(t + 0.5 * h)?);
                }
            }
            add_scaled(Portable, work.next.components_mut(), -1.0, self.start.components());
            add_scaled(Portable, self.change.components_mut(), in_result, work.next.components());
            add_scaled(Portable, self.error.components_mut(), in_error, work.next.components());
        }
        Ok(true)
    }
}
