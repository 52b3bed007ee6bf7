//! The covariance as a factor, for every form, prior and linearisation.

mod linearise;
mod pre_array;
mod scaling;
mod step;
mod update;

pub use step::{Guidance, UsualStep, Workspace};

use super::belief::{Belief, Means, Moments, Shared, tuning};
use crate::number::simd::Simd;
use crate::probabilistic::gaussian::View;
use crate::probabilistic::layout::Form;
use crate::problem::{Error, State, Wide};
use crate::stepping::Tuning;

/// Watches the steps of a filter on a given grid, and may condition it between them.
pub trait Observer<S: State> {
    /// The form that it needs, where the filter alone would have its `own`.
    fn form(&self, own: Form) -> Form;

    /// May move the filter through part of the step. Returns what is left of it.
    fn before_step(
        &mut self,
        work: &mut Workspace<S>,
        shared: &mut Shared<S>,
        t: f64,
        h: f64,
    ) -> Guidance<'_, Wide<S>>;

    fn after_step(&mut self, work: &mut Workspace<S>, shared: &mut Shared<S>);

    fn at_end(&mut self, work: &mut Workspace<S>, shared: &Shared<S>, t: f64);
}

pub struct Factored<'o, S: State> {
    work: Box<Workspace<S>>,
    observer: Option<&'o mut dyn Observer<S>>,
}

impl<'o, S: State> Factored<'o, S> {
    pub fn new(shared: &Shared<S>, usual: UsualStep<S>, observer: Option<&'o mut dyn Observer<S>>) -> Self {
        Self { work: Box::new(Workspace::new(shared, usual)), observer }
    }

    #[inline]
    fn step(&mut self, shared: &mut Shared<S>, t: f64, h: f64) -> Result<f64, Error> {
        let Some(observer) = &mut self.observer else {
            return self.work.step(shared, Guidance { t, h, point: None, has_noise: false });
        };
        let guidance = observer.before_step(&mut self.work, shared, t, h);
        let error = self.work.step(shared, guidance);
        observer.after_step(&mut self.work, shared);
        error
    }
}

impl<S: State> Belief<S> for Factored<'_, S> {
    #[inline(always)]
    fn tuning(&self, shared: &Shared<S>) -> Tuning {
        let own = tuning(shared.layout.order, shared.settings.jacobian);
        if self.observer.is_some() { Tuning { sliver: 0.0, ..own } } else { own }
    }

    fn means(&mut self, _: &Shared<S>, _attempted: bool) -> &mut Means<Wide<S>> {
        &mut self.work.means
    }

    fn moments(&mut self, _: &Shared<S>, attempted: bool) -> Moments<'_, Wide<S>> {
        let Workspace { means, update, lineariser, .. } = &*self.work;
        if attempted {
            Moments {
                means,
                factor: update.next_factor.view(),
                back: self.unmerged_back(),
                rate: &lineariser.rate,
            }
        } else {
            Moments { means, factor: update.factor.view(), back: None, rate: &[] }
        }
    }

    fn rate(&mut self, _: &Shared<S>) -> (&Means<Wide<S>>, &[Wide<S>]) {
        (&self.work.means, &self.work.lineariser.rate)
    }

    fn unmerged_back(&self) -> Option<View<'_, Wide<S>>> {
        self.leaves_merging().then(|| self.work.update.back.view())
    }

    fn leaves_merging(&self) -> bool {
        self.work.update.smooths
    }

    fn clear(&mut self) {
        self.work.update.clear();
    }

    fn begin(&mut self, shared: &Shared<S>, t: f64, u: &S) {
        self.work.observation.anchor(shared.system.task.field, (t, u), shared.layout.d);
    }

    #[inline(always)]
    fn attempt(&mut self, _: impl Simd, shared: &mut Shared<S>, t: f64, h: f64) -> Result<f64, Error> {
        self.step(shared, t, h)
    }

    #[inline(always)]
    fn prediction(&self) -> &S {
        &self.work.point
    }

    fn coast(&mut self, shared: &mut Shared<S>, h: f64, theta: f64) {
        self.work.coast(shared, h, theta);
    }

    #[inline(always)]
    fn commit(&mut self, _: &Shared<S>) {
        self.work.commit();
    }

    fn finish(&mut self, shared: &mut Shared<S>, t: f64) {
        if let Some(observer) = &mut self.observer {
            observer.at_end(&mut self.work, shared, t);
        }
    }
}
