//! Output between steps.
//!
//! An interpolant is `u0 + theta (change + (1 - theta) sum(q[j] (2 theta - 1)^j))`, kept as the rows
//! `change, q[0], q[1], ...`. A method's own is used where it is accurate enough. Otherwise one is built, and
//! its error counts against the step like the step's own.

use super::declared::Method;
use super::explicit::{StageKernel, SumKernel};
use super::policy::{has_own_interpolant, has_sure_interpolant};
use super::scheme::RungeKutta;
use crate::number::simd::{Portable, Simd, dispatch};
use crate::number::slices::{add_scaled, zero_if_finite};
use crate::number::{Linear, Scalar};
use crate::problem::{Error, Field, State, copy, dimension, zeros_like};
use nalgebra::DMatrix;
use std::sync::OnceLock;

/// Enough for a method of order 15.
const MOST_ROUNDS: usize = 13;

pub struct Interpolant<S: State> {
    pub rows: Vec<S::Scalar>,
    /// `h` times the slope, less the change, at each node of a fit.
    excess: Vec<S::Scalar>,
    /// A point on the interpolant, the field there, and two earlier points.
    probes: Vec<S>,
}

impl<S: State> Interpolant<S> {
    pub fn new() -> Self {
        Self { rows: Vec::new(), excess: Vec::new(), probes: Vec::new() }
    }
}

#[inline]
pub fn evaluate<S: State>(rows: &[S::Scalar], start: &S, theta: f64, out: &mut S) {
    let d = dimension(start);
    let (out, start, x) = (&mut out.components_mut()[..d], &start.components()[..d], 2.0 * theta - 1.0);
    let (change, bubble) = rows.split_at(d);
    out.fill(Scalar::constant(0.0));
    for row in bubble.rchunks_exact(d) {
        for i in 0..d {
            out[i] = out[i].times(x) + row[i];
        }
    }
    for i in 0..d {
        out[i] = (out[i].times(1.0 - theta) + change[i]).times(theta) + start[i];
    }
}

/// The derivative by theta of `theta (1 - theta) (2 theta - 1)^j`.
fn bubble_slope(j: usize, theta: f64) -> f64 {
    let x = 2.0 * theta - 1.0;
    let lower = (1..j).fold(1.0, |power, _| power * x);
    if j == 0 { -x } else { 0.5 * lower * (j as f64 - (j + 2) as f64 * x * x) }
}

/// The nodes of a fit to both ends and `inner` slopes between them, and the map from those slopes to `q`.
///
/// The end value is known too, which an odd number of symmetric nodes would make redundant, so those
/// leave out a point of the next even number.
fn fit(inner: usize) -> &'static (Vec<f64>, DMatrix<f64>) {
    static FITS: [OnceLock<(Vec<f64>, DMatrix<f64>)>; MOST_ROUNDS + 1] =
        [const { OnceLock::new() }; MOST_ROUNDS + 1];
    FITS[inner].get_or_init(|| {
        let gaps = inner + 1 + inner % 2;
        let between = (1..gaps).filter(|&i| inner.is_multiple_of(2) || i != gaps.div_ceil(2));
        let nodes: Vec<f64> = [0.0, 1.0].into_iter().chain(between.map(|i| i as f64 / gaps as f64)).collect();
        let slopes = DMatrix::from_fn(inner + 2, inner + 2, |i, j| bubble_slope(j, nodes[i]));
        (nodes, slopes.lu().try_inverse().expect("the nodes are not symmetric where that is singular"))
    })
}

impl<M: Method, F: Field<S>, S: State> RungeKutta<'_, M, F, S> {
    #[inline]
    pub(super) fn fit_interpolant(&mut self, t: f64, h: f64) -> Result<f64, Error> {
        self.make_slopes(Self::OUTPUT_SLOPES);
        let own = const { has_own_interpolant::<M>() } && self.richardson.is_none();
        let d = dimension(&self.u);
        self.interpolant
            .rows
            .resize(d * (1 + if own { M::TABLEAU.steps.dense.len() } else { 2 }), Scalar::constant(0.0));
        for (i, change) in self.interpolant.rows[..d].iter_mut().enumerate() {
            *change = self.next.components()[i] - self.u.components()[i];
        }
        let sure = own && const { has_sure_interpolant::<M>() };
        if !sure && self.interpolant.probes.is_empty() {
            self.interpolant.probes = vec![zeros_like(&self.u); 4];
        }
        let mut error = 0.0;
        if own {
            dispatch!(self.system.cpu, self, |simd, this| this.own_interpolant(simd, t, h))?;
        } else {
            self.hermite(t, h)?;
            if M::EXPLICIT { error = self.bootstrap(t, h)? } else { self.refine_implicit(h) }
        }
        if self.system.adaptive && !sure && (own || !M::EXPLICIT) {
            // Away from the nodes at which the defect vanishes.
            let theta = if M::EXPLICIT {
                0.68
            } else if own && M::DENSE_ORDER.is_none() {
                0.4
            } else {
                0.22
            };
            error = self.defect(t, h, theta)?;
        }
        Ok(error + zero_if_finite(&self.interpolant.rows))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn own_interpolant(&mut self, simd: impl Simd, t: f64, h: f64) -> Result<(), Error> {
        let Self { system, u, next, argument, .. } = self;
        let (k, d) = (&mut self.k[..Self::OUTPUT_SLOPES], dimension(u));
        M::dense_stages(&mut StageKernel { simd, system, t, h, u, k, argument, next, result: None })?;
        M::dense(&mut SumKernel { simd, h, base: None, k, rows: (&mut self.interpolant.rows[d..], d) });
        if M::EXPLICIT
            && M::TABLEAU.steps.dense_starts_at_end
            && !M::STIFFLY_ACCURATE
            && !std::mem::replace(&mut self.has_end_slope, true)
        {
            let (earlier, end) = k.split_at_mut(Self::END);
            copy(&mut end[0], &earlier[M::STAGES]);
        }
        Ok(())
    }

    /// The cubic through the values and slopes at both ends.
    fn hermite(&mut self, t: f64, h: f64) -> Result<(), Error> {
        if !M::STIFFLY_ACCURATE {
            self.system.eval(t + h, &self.next, &mut self.k[Self::END])?;
            self.has_end_slope = true;
        }
        let Interpolant { rows, excess, .. } = &mut self.interpolant;
        excess.clear();
        for end in [Self::START, Self::END] {
            push_excess(excess, &self.k[end], h, rows);
        }
        refit(rows, excess, dimension(&self.u));
        Ok(())
    }

    /// Each round evaluates the field on the interpolant and fits one of a degree more, which gains an
    /// order (Enright, Jackson, Norsett and Thomsen, 1986). Returns the change in the last round.
    fn bootstrap(&mut self, t: f64, h: f64) -> Result<f64, Error> {
        const WATCHED: [f64; 2] = [0.2, 0.6];
        let order = self.richardson.as_ref().map_or(M::ORDER, |richardson| richardson.order);
        let (d, adaptive) = (dimension(&self.u), self.system.adaptive);
        let rounds = if order <= 3 { 0 } else { (order - 3 + usize::from(adaptive)).min(MOST_ROUNDS) };
        let Interpolant { rows, excess, probes } = &mut self.interpolant;
        let [point, slope, earlier @ ..] = &mut probes[..] else { return Ok(0.0) };
        let mut change = 0.0;
        for (theta, earlier) in WATCHED.into_iter().zip(&mut *earlier) {
            evaluate(rows, &self.u, theta, earlier);
        }
        for inner in 1..=rounds {
            excess.truncate(2 * d);
            for &theta in &fit(inner).0[2..] {
                evaluate(rows, &self.u, theta, point);
                self.system.eval(t + theta * h, point, slope)?;
                push_excess(excess, slope, h, rows);
            }
            refit(rows, excess, d);
            if adaptive {
                change = 0.0;
                for (theta, earlier) in WATCHED.into_iter().zip(&mut *earlier) {
                    evaluate(rows, &self.u, theta, point);
                    add_scaled(Portable, earlier.components_mut(), -1.0, point.components());
                    let (u, next) = (self.u.components(), self.next.components());
                    change +=
                        0.5 * self.system.tolerance.mean_square(Portable, earlier.components(), u, next);
                    std::mem::swap(earlier, point);
                }
                // Another round is cheaper than the smaller steps that a near miss would bring.
                if change <= 0.05 {
                    return Ok(0.0);
                }
            }
        }
        Ok(change)
    }

    /// Adds the middle of a doubled step to the cubic. Then, unless the method's slopes can be trusted
    /// there, falls back on values alone in stiff directions, where the field magnifies every error.
    fn refine_implicit(&mut self, h: f64) {
        let d = dimension(&self.u);
        let Interpolant { rows, probes, .. } = &mut self.interpolant;
        if let Some(richardson) = &self.richardson {
            rows.resize(5 * d, Scalar::constant(0.0));
            for i in 0..d {
                let rise = richardson.middle.components()[i] - self.u.components()[i];
                let even = rise.times(4.0) - rows[i].times(2.0);
                let odd = (richardson.middle_slope.components()[i].times(h) - rows[i]).times(2.0);
                (rows[3 * d + i], rows[4 * d + i]) = (rows[d + i] - even, rows[2 * d + i] - odd);
                (rows[d + i], rows[2 * d + i]) = (even, odd);
            }
        }
        let Some(newton) = &mut self.newton else { return };
        if M::STIFFLY_ACCURATE && M::L_STABLE && self.system.adaptive {
            return;
        }
        let [stiff, damped, ..] = &mut probes[..] else { return };
        let (stiff, damped) = (stiff.components_mut(), damped.components_mut());
        for row in rows.chunks_exact_mut(d).skip(if self.richardson.is_some() { 2 } else { 1 }) {
            stiff.copy_from_slice(row);
            // Each pass leaves a further power of h of the part that is not stiff.
            for _ in 0..3 {
                damped.copy_from_slice(stiff);
                newton.damp::<M, F>(Portable, &self.system, damped);
                add_scaled(Portable, stiff, -1.0, damped);
            }
            add_scaled(Portable, row, -1.0, stiff);
        }
    }

    /// The interpolant's error, from how far it is from solving the equation at `theta`. An implicit
    /// method can take steps that are accurate at their ends and nowhere between.
    fn defect(&mut self, t: f64, h: f64, theta: f64) -> Result<f64, Error> {
        let Interpolant { rows, probes, .. } = &mut self.interpolant;
        let [point, slope, rate, ..] = &mut probes[..] else { return Ok(0.0) };
        evaluate(rows, &self.u, theta, point);
        self.system.eval(t + theta * h, point, slope)?;
        let (d, rate) = (dimension(&self.u), rate.components_mut());
        rate.copy_from_slice(&rows[..d]);
        for (j, row) in rows[d..].chunks_exact(d).enumerate() {
            add_scaled(Portable, rate, bubble_slope(j, theta), row);
        }
        match &mut self.newton {
            Some(newton) if !M::EXPLICIT => {
                newton.defect_to_error::<M, F>(&self.system, rate, h, slope.components())
            }
            // The error of a high-order interpolant swings within about a tenth of the step.
            _ => rate
                .iter_mut()
                .zip(slope.components())
                .for_each(|(rate, slope)| *rate = (*rate - slope.times(h)).times(0.1)),
        }
        Ok(self.system.tolerance.mean_square(Portable, rate, self.u.components(), self.next.components()))
    }
}

#[inline]
fn push_excess<S: State>(excess: &mut Vec<S::Scalar>, slope: &S, h: f64, change: &[S::Scalar]) {
    excess.extend(slope.components().iter().zip(change).map(|(&slope, &change)| slope.times(h) - change));
}

#[inline]
fn refit<T: Linear<Step = f64>>(rows: &mut Vec<T>, excess: &[T], d: usize) {
    let count = excess.len() / d;
    let weights = &fit(count - 2).1;
    rows.truncate(d);
    rows.resize(d * (1 + count), T::constant(0.0));
    for (column, excess) in weights.as_slice().chunks_exact(count).zip(excess.chunks_exact(d)) {
        for (&weight, row) in column.iter().zip(rows[d..].chunks_exact_mut(d)) {
            add_scaled(Portable, row, weight, excess);
        }
    }
}
