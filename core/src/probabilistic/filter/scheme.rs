//! A filter as the time loop sees it.

use super::belief::{Belief, Moments, Shared};
use super::factored::UsualStep;
use super::start;
use super::trail::Trail;
use crate::number::simd::Simd;
use crate::number::{Real, Scalar};
use crate::probabilistic::gaussian::Algebra;
use crate::probabilistic::posterior::{History, Posterior, SmallSmoother, Snapshot, conclude};
use crate::probabilistic::prior::{Bridge, Process};
use crate::probabilistic::reference::Reference;
use crate::probabilistic::settings::Settings;
use crate::problem::{Error, ErrorKind, Event, State, System, Wide};
use crate::stepping::{Scheme, Step, Tuning};

/// Variances are squares of errors, and must not underflow.
const LEAST_FLOOR: f64 = 1e-100;

/// A filter as a value: its settings, and the little code that depends on its order or its method.
pub struct Recipe<'a, S: State> {
    pub settings: Settings,
    pub reference: Reference<'a, S>,
    pub usual_step: UsualStep<S>,
    pub small_smoother: Option<SmallSmoother<Wide<S>>>,
}

pub struct Filter<'a, B, S: State> {
    shared: Shared<'a, S>,
    belief: B,
    history: History<Wide<S>>,
    reference: Reference<'a, S>,
    small_smoother: Option<SmallSmoother<Wide<S>>>,
    /// Until the first step after a start: the span that fitted derivatives came from.
    fitted_for: f64,
    reach: f64,
    /// Room to interpolate in, for events.
    bridge: Option<Bridge<Wide<S>>>,
    between: Vec<Wide<S>>,
    outcome: Option<S>,
}

impl<'a, B: Belief<S>, S: State> Filter<'a, B, S> {
    #[inline]
    pub fn new(mut shared: Shared<'a, S>, mut belief: B, recipe: &Recipe<'a, S>) -> Self {
        shared.system.tolerance.raise_floor(LEAST_FLOOR);
        let Shared { system: System { task, cpu, .. }, settings, layout, .. } = shared;
        layout.write_state(task.start, 1.0, &mut belief.means(&shared, false).now);
        Self {
            shared,
            belief,
            history: History::new(layout, settings, task.save(), cpu),
            reference: recipe.reference,
            small_smoother: recipe.small_smoother,
            fitted_for: 0.0,
            reach: task.options.span.1,
            bridge: None,
            between: Vec::new(),
            outcome: None,
        }
    }

    /// Sets the mean to the derivatives at `(t, u)`, in the coordinates of a step `h`.
    fn begin(&mut self, t: f64, h: f64, u: &S) -> Result<(), Error> {
        let means = self.belief.means(&self.shared, false);
        let exact = start::derivatives(&mut self.shared, self.reference, (t, h, self.reach), u, means)?;
        self.fitted_for = if exact { 0.0 } else { h.abs() };
        self.belief.begin(&self.shared, t, u);
        Ok(())
    }

    /// The first step has shrunk far below the span of the fit, so the fit was too coarse.
    #[cold]
    fn begin_again(&mut self, t: f64, h: f64) -> Result<(), Error> {
        let mut u = self.shared.system.task.start.clone();
        self.state(&mut u);
        self.begin(t, h, &u)
    }

    /// Fails if variances, which are squares of the state, overflow.
    #[cold]
    fn check_range(&mut self) -> Result<(), Error> {
        let state = &self.belief.means(&self.shared, false).now[..self.shared.layout.d];
        if state.iter().all(|x| x.value().abs() < 1e140) {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::NotFinite,
            "the state passed 1e140, where a filter's variances overflow; it diverges, or needs rescaling",
        ))
    }

    /// The state at time `t`, now or after the attempted step, and the history to keep it in.
    #[inline]
    fn snapshot(&mut self, t: f64, attempted: bool) -> (Snapshot<'_, Wide<S>>, &mut History<Wide<S>>) {
        let Moments { means, spread, back, noise, rate } = self.belief.moments(&self.shared, attempted);
        let (mean, h) = if attempted { (&means.next, means.next_h) } else { (&means.now, means.h.0) };
        (Snapshot { t, h, mean, spread, back, noise, rate }, &mut self.history)
    }

    /// Keeps the current state, unless that has been done.
    #[inline(never)]
    fn keep_current(&mut self, t: f64) {
        let steps = self.shared.system.stats.steps;
        if !self.history.has_node_after(steps) {
            let (node, history) = self.snapshot(t, false);
            history.push_alone(node, steps);
        }
    }

    #[inline(never)]
    fn settle(&mut self, steps: Option<usize>) {
        self.belief.settle(&mut self.history.chain, steps);
    }

    /// Ends the stretch since the last start, and makes the state certain. Its variance is carried on.
    #[inline]
    fn close_stretch(&mut self, t: f64) {
        let steps = self.shared.system.stats.steps;
        if self.history.is_open(steps) {
            let (node, history) = self.snapshot(t, false);
            history.close(node, steps);
            self.settle(Some(steps));
            self.history.write_carried(&mut self.shared.diffusion.carried);
            self.belief.clear();
        }
    }
}

impl<'a, B: Belief<S>, S: State> Scheme<'a> for Filter<'a, B, S> {
    type State = S;
    type Output = Posterior<S>;

    #[inline(always)]
    fn system(&mut self) -> &mut System<'a, S> {
        &mut self.shared.system
    }

    #[inline(always)]
    fn tuning(&self) -> Tuning {
        self.belief.tuning(&self.shared)
    }

    fn state(&mut self, out: &mut S) {
        let means = self.belief.means(&self.shared, false);
        self.shared.layout.read_state(&means.now, means.h.0, out);
    }

    fn set_state(&mut self, t: f64, u: &S) {
        self.close_stretch(t);
        let means = self.belief.means(&self.shared, false);
        self.shared.layout.write_state(u, means.h.0, &mut means.now);
    }

    fn restart(&mut self, t: f64, h: f64, reach: f64, u: &S, _slope: &S) -> Result<(), Error> {
        self.close_stretch(t);
        self.reach = reach;
        if self.shared.diffusion.unit.is_nan() {
            let (start, end) = self.shared.system.task.options.span;
            self.shared.diffusion.unit = h.abs().sqrt() * (end - start).abs().sqrt();
        }
        self.begin(t, h, u)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn attempt(&mut self, simd: impl Simd, t: f64, h: f64, _adaptive: bool) -> Result<f64, Error> {
        if h.abs() < 0.25 * self.fitted_for {
            self.begin_again(t, h)?;
        }
        let error = self.belief.attempt(simd, &mut self.shared, t, h)?;
        if error.is_nan() {
            self.check_range()?;
        }
        Ok(error)
    }

    /// The prediction is at hand, but knows nothing of the step. It serves only where an error estimate watches for jumps.
    #[inline(always)]
    fn outcome(&mut self) -> (&System<'a, S>, &S) {
        let Shared { system, layout, .. } = &self.shared;
        if system.adaptive && !S::Scalar::HAS_DERIVATIVES {
            return (system, self.belief.prediction());
        }
        let (means, out) = (
            self.belief.means(&self.shared, true),
            self.outcome.get_or_insert_with(|| system.task.start.clone()),
        );
        layout.read_state(&means.next, means.next_h, out);
        (system, out)
    }

    fn build_interpolant(&mut self, _t: f64, _h: f64) -> Result<f64, Error> {
        Ok(0.0)
    }

    fn interpolate(&mut self, theta: f64, out: &mut S) {
        let (Shared { system, settings, layout, .. }, (means, rate)) =
            (&self.shared, self.belief.rate(&self.shared));
        match theta {
            0.0 => layout.read_state(&means.now, means.h.0, out),
            1.0 => layout.read_state(&means.next, means.next_h, out),
            _ => {
                let process = Process { prior: settings.prior, order: layout.order, rate };
                let bridge = self.bridge.get_or_insert_with(Bridge::empty);
                bridge.set(
                    &process,
                    (means.h.0, means.next_h),
                    theta,
                    layout.degree,
                    &mut Algebra::new(system.cpu),
                );
                bridge.mean(&means.now, &means.next, &mut self.between);
                layout.read_state(&self.between, means.next_h, out);
            }
        }
    }

    /// An observation after so short a step would ruin the derivatives, so there is none.
    fn cut(&mut self, step: Step, u: &S) {
        self.belief.coast(&mut self.shared, step.end - step.t, step.fraction(step.end));
        let means = self.belief.means(&self.shared, true);
        self.shared.layout.write_state(u, means.next_h, &mut means.next);
    }

    #[inline]
    fn records_every_step(&self) -> bool {
        // The time loop looks at the memory only where it records, or now and then.
        let may_wait = self.belief.keeps_in_arrears() && self.shared.layout.d <= 64;
        (self.history.keeps(&[]) && !may_wait) || self.belief.leaves_merging()
    }

    #[inline]
    fn needs_interpolants(&self) -> bool {
        false
    }

    fn stored_bytes(&self) -> usize {
        self.history.bytes() + self.belief.trail().map_or(0, Trail::bytes)
    }

    fn record(&mut self, step: Step, saves: &[f64]) {
        let steps = self.shared.system.stats.steps;
        if self.history.keeps(saves) && !self.belief.keeps_in_arrears() {
            self.keep_current(step.t);
            let (node, history) = self.snapshot(step.end, true);
            history.keep_step(node, saves, steps + 1);
        } else if let Some(back) = self.belief.unmerged_back() {
            self.history.pass_step(back);
        }
    }

    #[inline(always)]
    fn mark(&mut self, t: f64) {
        if self.belief.keeps_in_arrears() {
            self.keep_current(t);
        }
    }

    #[inline(always)]
    fn commit(&mut self) {
        self.fitted_for = 0.0;
        self.shared.diffusion.commit();
        self.belief.commit(&self.shared);
        if self.belief.trail().is_some_and(Trail::is_full) {
            std::hint::cold_path();
            self.settle(None);
        }
    }

    fn finish(&mut self, t: f64, saves: &[f64], events: Vec<Event<S>>) -> Posterior<S> {
        self.keep_current(t);
        self.settle(Some(self.shared.system.stats.steps));
        self.belief.finish(&mut self.shared, t);
        let Shared { system: System { task, stats, tolerance, .. }, settings, layout, diffusion } =
            &mut self.shared;
        let observations = stats.steps.max(1) * (layout.width * layout.columns + task.field.invariants());
        let spreads = diffusion.spreads(settings.calibration, layout.order, observations);
        let mut chain = self.history.finish(saves, spreads, (!diffusion.dynamic).then_some(diffusion.unit));
        (chain.longest_step, chain.floors) = (self.belief.longest_step(), tolerance.floors());
        conclude(chain, self.small_smoother, task.start, events, *stats)
    }
}
