//! The covariance as a factor, for every form, prior and linearisation.

mod blended;
mod blocks;
mod linearise;
mod pre_array;
mod record;
mod retrace;
mod scaling;
mod step;
mod unfactored;
mod update;

pub use step::{Guidance, UsualStep, Workspace};

use super::belief::{Belief, Means, Moments, Shared, tuning};
use super::trail::Trail;
use crate::number::simd::{Simd, dispatch};
use crate::probabilistic::gaussian::View;
use crate::probabilistic::layout::Form;
use crate::probabilistic::posterior::{Chain, Spread};
use crate::probabilistic::settings::{Smoothing, may_blend};
use crate::problem::{Error, State, Wide};
use crate::stepping::Tuning;
use blended::Blended;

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
    blended: Option<Box<Blended<S>>>,
    trail: Option<Trail<Wide<S>>>,
}

impl<'o, S: State> Factored<'o, S> {
    pub fn new(
        shared: &Shared<S>,
        usual: UsualStep<S>,
        observer: Option<&'o mut dyn Observer<S>>,
    ) -> Result<Self, Error> {
        let is_blended = const { may_blend::<S>() } && shared.settings.blended;
        let blended = if is_blended {
            Some(Box::new(Blended::new(&shared.system, shared.layout.order)?))
        } else {
            None
        };
        let task = shared.system.task;
        let trail = (shared.settings.smoothing == Smoothing::Mean && !is_blended)
            .then(|| retrace::trail(&shared.layout, task.options.mass.is_some(), task.field.invariants()));
        Ok(Self {
            work: Box::new(Workspace::new(shared, usual, observer.is_some())),
            observer,
            blended,
            trail,
        })
    }

    #[inline]
    fn step(&mut self, shared: &mut Shared<S>, t: f64, h: f64) -> Result<f64, Error> {
        if const { may_blend::<S>() }
            && let Some(blended) = &mut self.blended
        {
            return self.work.blended_step(blended, shared, t, h);
        }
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

    fn moments<'b>(&'b mut self, shared: &'b Shared<S>, attempted: bool) -> Moments<'b, Wide<S>> {
        let Workspace { means, update, lineariser, unfactored, head, correction, .. } = &mut *self.work;
        let spread = match unfactored.as_mut().filter(|unfactored| unfactored.holds(attempted)) {
            Some(unfactored) if shared.settings.keeps_variances_alone() => {
                unfactored.write_variances(attempted, correction);
                Spread::Variances(correction)
            }
            Some(unfactored) => {
                unfactored.factorise(attempted, 1, head);
                Spread::Factor(head.view())
            }
            None => Spread::Factor(if attempted { &update.next_factor } else { &update.factor }.view()),
        };
        let back = (attempted && update.smooths).then(|| update.back.view());
        let (noise, rate) =
            if attempted { (&shared.diffusion.noise[..], &lineariser.rate[..]) } else { (&[][..], &[][..]) };
        Moments { means, spread, back, noise, rate }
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

    #[inline(always)]
    fn trail(&self) -> Option<&Trail<Wide<S>>> {
        self.trail.as_ref()
    }

    fn settle(&mut self, chain: &mut Chain<Wide<S>>, steps: Option<usize>) {
        let (Some(trail), cpu, layout) = (&mut self.trail, chain.cpu, chain.layout) else { return };
        trail.settle(chain, steps, |mut leg| {
            dispatch!(cpu, &mut leg, |simd, leg| retrace::smooth(simd, leg, &layout))
        });
    }

    fn clear(&mut self) {
        self.work.update.clear();
        self.work.unfactored.iter_mut().for_each(|unfactored| unfactored.clear());
    }

    fn begin(&mut self, shared: &Shared<S>, t: f64, u: &S) {
        self.blended.iter_mut().for_each(|blended| blended.begin());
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
        if let (Some(trail), update) = (&mut self.trail, &mut self.work.update) {
            retrace::note(trail.push(), &mut update.pre_array, &update.next_factor);
        }
        self.work.commit();
        self.blended.iter_mut().for_each(|blended| blended.commit(self.work.means.next_h));
    }

    fn longest_step(&self) -> f64 {
        self.blended.as_ref().map_or(0.0, |blended| blended.longest_step)
    }

    fn finish(&mut self, shared: &mut Shared<S>, t: f64) {
        if let Some(observer) = &mut self.observer {
            observer.at_end(&mut self.work, shared, t);
        }
    }
}
