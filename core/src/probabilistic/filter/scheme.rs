//! A filter as the time loop sees it.

use super::linearise::Lineariser;
use super::{Filter, start};
use crate::number::simd::{Simd, dispatch};
use crate::number::{Elementary, Linear, Scalar};
use crate::probabilistic::gaussian::Algebra;
use crate::probabilistic::layout::Layout;
use crate::probabilistic::posterior::{History, Posterior, Snapshot};
use crate::probabilistic::prior::{Bridge, Process, unit_spread};
use crate::probabilistic::{Calibration, Wide};
use crate::problem::{Error, ErrorKind, Event, Field, State, System, dimension};
use crate::rk::declared::Method;
use crate::stepping::{Scheme, Step, Tuning};
use std::mem::swap;

/// EK0's stable `h |lambda|` on the real axis by order, rounded down.
const EK0_STABILITY: [f64; 11] = [1.0, 0.4, 0.17, 0.07, 0.027, 0.01, 4e-3, 1.5e-3, 5e-4, 2e-4, 7e-5];

impl<const Q: usize, const JACOBIAN: bool, M: Method, F: Field<S>, S: State>
    Filter<'_, Q, JACOBIAN, M, F, S>
{
    /// Sets the mean to the derivatives at `(t, u)`, in the coordinates of a step `h`.
    fn begin(&mut self, t: f64, h: f64, u: &S) -> Result<(), Error> {
        let (size, d) = (dimension(u), self.layout.d);
        let mut wider = vec![Scalar::constant(0.0); if size == d { 0 } else { (Q + 1) * size }];
        let whole = if size == d { &mut self.next } else { &mut wider };
        let exact = F::GENERIC
            && self.settings.taylor
            && self.observation.mass.is_none()
            && start::taylor::<Q, F, S>(&self.system, (t, h), u, whole);
        self.fitted_for = if exact { 0.0 } else { h.abs() };
        if !exact {
            start::from_steps::<M, F, S>(
                &mut self.system,
                (Q, self.settings.diagonal),
                (t, h, self.reach),
                u,
                whole,
            )?;
        }
        self.h = (h, h.recip());
        if size == d {
            swap(&mut self.mean, &mut self.next);
            if self.is_plain() {
                self.plain.load::<Q>(&self.mean, size);
            }
            return Ok(());
        }
        // The velocities' derivatives are the positions' next ones, and are known an order better.
        self.mean[..d].copy_from_slice(&whole[..d]);
        for (k, level) in self.mean.chunks_exact_mut(d).enumerate().skip(1) {
            level
                .iter_mut()
                .zip(&whole[(k - 1) * size + d..])
                .for_each(|(x, velocity)| *x = velocity.times(h / k as f64));
        }
        Ok(())
    }

    /// The first step has shrunk far below the span of the fit, so the fit was too coarse.
    #[cold]
    fn begin_again(&mut self, t: f64, h: f64) -> Result<(), Error> {
        let mut u = self.point.clone();
        self.state(&mut u);
        self.begin(t, h, &u)
    }

    /// Fails if variances, which are squares of the state, overflow.
    #[cold]
    fn check_range(&mut self) -> Result<(), Error> {
        let (d, in_range) = (self.layout.d, |x: Wide<S>| x.value().abs() < 1e140);
        let all_in_range = match self.is_plain() {
            true => self.plain.values::<Q>(d).all(in_range),
            false => self.mean[..d].iter().copied().all(in_range),
        };
        if all_in_range {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::NotFinite,
            "the state passed 1e140, where a filter's variances overflow; it diverges, or needs rescaling",
        ))
    }

    /// The state at time `t`, now or after the attempted step, and the history to keep it in.
    fn node(&mut self, t: f64, attempted: bool) -> (Snapshot<'_, Wide<S>>, &mut History<Wide<S>>) {
        let (mean, h) = if attempted { (&self.next, self.next_h) } else { (&self.mean, self.h.0) };
        let (factor, back) = match &self.factored {
            None if Self::PLAIN => self.plain.node::<Q>(attempted, self.system.cpu, dimension(&self.point)),
            None => unreachable!("only a plain filter has no factors"),
            Some(work) => {
                let factor = if attempted { &work.update.next_factor } else { &work.update.factor };
                (factor.view(), (attempted && work.update.links).then(|| work.update.back.view()))
            }
        };
        let mut node = Snapshot { t, h, mean, factor, back, noise: &[], rate: &[] };
        if attempted {
            node.noise = &self.noise;
            node.rate = self.factored.as_ref().map_or(&[], |work| &work.lineariser.rate);
        }
        (node, &mut self.history)
    }

    /// Keeps the current state, unless that has been done.
    #[inline]
    fn keep_current(&mut self, t: f64) {
        if !self.history.has_node_after(self.system.stats.steps) {
            let (steps, (node, history)) = (self.system.stats.steps, self.node(t, false));
            history.push_alone(node, steps);
        }
    }

    /// Ends the stretch since the last start, and makes the state certain. Its variance is carried on.
    #[inline]
    fn close_stretch(&mut self, t: f64) {
        if self.history.is_open(self.system.stats.steps) {
            let (steps, (node, history)) = (self.system.stats.steps, self.node(t, false));
            history.close(node, steps);
            self.plain.clear();
            if let Some(work) = &mut self.factored {
                work.update.clear();
            }
        }
    }

    /// What each block's deviations are multiplied by to calibrate them.
    fn spreads(&mut self) -> Vec<Wide<S>> {
        let mut spreads = std::mem::take(&mut self.squares);
        let count =
            self.system.stats.steps.max(1) * (self.layout.width * self.layout.columns + F::INVARIANTS);
        for spread in &mut spreads {
            *spread = match self.settings.calibration {
                _ if self.dynamic || self.unit.is_nan() => Scalar::constant(1.0),
                Calibration::Fixed(diffusion) => {
                    Scalar::constant(diffusion.sqrt() * unit_spread(self.unit, Q))
                }
                _ => spread.times(1.0 / count as f64).apply(Elementary::Sqrt),
            };
        }
        spreads
    }
}

impl<'a, const Q: usize, const JACOBIAN: bool, M: Method, F: Field<S>, S: State> Scheme<'a>
    for Filter<'a, Q, JACOBIAN, M, F, S>
{
    type State = S;
    type Field = F;
    type Output = Posterior<S>;

    #[inline(always)]
    fn system(&mut self) -> &mut System<'a, F, S> {
        &mut self.system
    }

    #[inline(always)]
    fn tuning(&self) -> Tuning {
        let (order, sliver) = ((Q + 1) as f64, if self.replay.is_some() { 0.0 } else { 0.1 });
        // A filter remembers many steps, so it wants them to start small and to change smoothly.
        let ek0 = Tuning {
            order,
            margin: -0.4,
            integral: 0.3,
            proportional: 0.1,
            foresight: 0.4,
            growth: 1.0,
            hold: 0.0,
            patience: 0.2,
            opening: 0.25,
            sliver,
            stability: EK0_STABILITY[Q - 1],
        };
        if JACOBIAN {
            Tuning {
                proportional: 0.0,
                foresight: 0.25,
                patience: 0.0,
                opening: 0.05,
                stability: f64::INFINITY,
                ..ek0
            }
        } else {
            ek0
        }
    }

    fn state(&self, out: &mut S) {
        self.layout.read_state(&self.mean, self.h.0, out);
    }

    fn set_state(&mut self, t: f64, u: &S) {
        self.close_stretch(t);
        self.layout.write_state(u, self.h.0, &mut self.mean);
    }

    fn restart(&mut self, t: f64, h: f64, reach: f64, u: &S, _slope: &S) -> Result<(), Error> {
        let d = self.layout.d;
        self.close_stretch(t);
        self.reach = reach;
        if self.unit.is_nan() {
            let (start, end) = self.system.task.options.span;
            self.unit = h.abs().sqrt() * (end - start).abs().sqrt();
        }
        if F::INVARIANTS > 0 {
            Lineariser::anchor(self.system.task.field, u, &mut self.observation, d);
        }
        self.begin(t, h, u)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn attempt(&mut self, simd: impl Simd, t: f64, h: f64, _adaptive: bool) -> Result<f64, Error> {
        if h.abs() < 0.25 * self.fitted_for {
            self.begin_again(t, h)?;
        }
        self.next_h = h;
        let error = if self.is_plain() { self.plain_step(simd, t, h) } else { self.attempt_factored(t, h) }?;
        if error.is_nan() {
            self.check_range()?;
        }
        Ok(error)
    }

    #[inline]
    fn expose(&mut self) {
        if self.is_plain() {
            dispatch!(self.system.cpu, self, |simd, this| this.plain.expose::<Q>(
                simd,
                [&mut this.mean, &mut this.next],
                dimension(&this.point)
            ));
        }
    }

    fn build_interpolant(&mut self, _t: f64, _h: f64) -> Result<f64, Error> {
        Ok(0.0)
    }

    fn interpolate(&mut self, theta: f64, out: &mut S) {
        match theta {
            0.0 => self.state(out),
            1.0 => self.layout.read_state(&self.next, self.next_h, out),
            _ => {
                let rate = self.factored.as_ref().map_or(&[][..], |work| &work.lineariser.rate);
                let process = Process { prior: self.settings.prior, order: Q, rate };
                let (bridge, state) = self.between.get_or_insert_with(|| (Bridge::empty(), Vec::new()));
                bridge.set(
                    &process,
                    (self.h.0, self.next_h),
                    theta,
                    self.layout.degree,
                    &mut Algebra::new(self.system.cpu),
                );
                bridge.mean(&self.mean, &self.next, state);
                self.layout.read_state(state, self.next_h, out);
            }
        }
    }

    /// An observation after so short a step would ruin the derivatives, so there is none.
    fn cut(&mut self, step: Step, u: &S) {
        self.coast(step.end - step.t, step.fraction(step.end));
        self.layout.write_state(u, self.next_h, &mut self.next);
    }

    #[inline]
    fn records_every_step(&self) -> bool {
        self.history.keeps(&[]) || self.factored.as_ref().is_some_and(|work| work.update.links)
    }

    #[inline]
    fn records_interpolants(&self) -> bool {
        false
    }

    fn record(&mut self, step: Step, saves: &[f64]) {
        let steps = self.system.stats.steps;
        if self.history.keeps(saves) {
            self.keep_current(step.t);
            let (node, history) = self.node(step.end, true);
            history.keep_step(node, saves, steps + 1);
        } else if let Some(work) = self.factored.as_ref().filter(|work| work.update.links) {
            self.history.pass_step(work.update.back.view());
        }
    }

    #[inline(always)]
    fn commit(&mut self) {
        (self.h, self.fitted_for) = ((self.next_h, self.next_h.recip()), 0.0);
        if let Some(work) = &mut self.factored {
            swap(&mut work.update.factor, &mut work.update.next_factor);
        } else if Self::PLAIN && !self.plain.commit::<Q>(self.system.cpu, dimension(&self.point)) {
            return;
        }
        swap(&mut self.mean, &mut self.next);
    }

    fn finish(&mut self, t: f64, saves: &[f64], events: Vec<Event<S>>) -> Posterior<S> {
        self.keep_current(t);
        self.finish_replay(t);
        let (spreads, unit) = (self.spreads(), if self.dynamic { None } else { Some(self.unit) });
        let chain = self.history.finish(saves, spreads, unit, Layout::small::<Q, JACOBIAN, S>);
        Posterior::new(chain, self.system.task.start, events, self.system.stats)
    }
}
