//! A further pass over the grid of an earlier one, with that pass's process noise. The iterated smoother
//! gives it points to linearise at, and likelihoods give it data to condition on.

use super::filter::{Guidance, LEAST_NOISE, Observer, Shared, Workspace};
use super::gaussian::{Conditional, Shape};
use super::layout::Form;
use super::posterior::Node;
use super::prior::noise_growth;
use super::{Observations, Posterior, Wide};
use crate::number::{Linear, Real, Scalar};
use crate::problem::{Error, Options, Role, State, Stats, Steps};

/// A datum within this share of a step from its end counts as at the end.
const NEAR: f64 = 1e-10;
/// Without the whole Jacobian, a residual's variance leaves out the state's, of which it should hold a share of
/// about `(h J)^2`. Where a dynamic noise has fallen below this share of its sum so far, the residual's density
/// would punish any correction by the data without bound, so it is given less weight.
const NEGLECTED: f64 = 1e-4;

/// What one step takes from the earlier pass.
#[derive(Clone, Debug)]
pub struct Guide<T> {
    /// For each member of each block of the earlier pass. Empty for a constant diffusion.
    pub noise: Vec<T>,
    /// Where to linearise, if not at the prediction: the state's part of a mean.
    pub point: Option<Vec<T>>,
    /// The weight of its residual's log-density.
    pub trust: T,
}

pub struct Replay<'a, T> {
    guides: &'a [Guide<T>],
    data: Option<&'a Observations>,
    /// The rows of `data` that are still to come.
    rows: std::ops::Range<usize>,
    /// The log-density of the data so far, each row given all before it.
    pub of_data: T,
    /// The log-density of the residuals so far, up to a constant.
    pub of_residuals: T,
}

impl<'a, T: Real> Replay<'a, T> {
    pub fn new(guides: &'a [Guide<T>], data: Option<&'a Observations>, rows: std::ops::Range<usize>) -> Self {
        Self { guides, data, rows, of_data: T::constant(0.0), of_residuals: T::constant(0.0) }
    }

    /// A pass that meets a switch which the earlier one did not takes more steps than that.
    fn guide(&self, step: usize) -> &'a Guide<T> {
        &self.guides[step.min(self.guides.len() - 1)]
    }

    fn recall_noise(&self, step: usize, share: f64, noise: &mut [T]) {
        for (noise, recalled) in noise.iter_mut().zip(self.guide(step).noise.iter().cycle()) {
            *noise = recalled.times(share);
        }
    }

    fn next_datum(&self) -> Option<f64> {
        Some(self.data?.times()[self.rows.clone().next()?])
    }

    /// Conditions the current state on the next row of data.
    fn take_datum<S: State<Scalar: Real<Wide = T>>>(&mut self, work: &mut Workspace<S>, shared: &Shared<S>) {
        let (Some(data), Some(row)) = (self.data, self.rows.next()) else { return };
        let (Workspace { update, means, .. }, layout) = (work, &shared.layout);
        let Shape { blocks, rows, inputs, .. } = update.factor.shape();
        let mut state = Conditional::zeros(Shape { blocks, rows, columns: 1, inputs: 0, sources: inputs });
        let all_rows = || (0..blocks).flat_map(|block| (0..=rows).map(move |row| (block, row)));
        all_rows().for_each(|(block, row)| {
            state.noise_mut(block, row).copy_from_slice(update.factor.gain(block, row))
        });
        let mut readout = Conditional::default();
        readout.set_to_selection(blocks, 0..layout.state_rows(), rows);
        let entry = |i: usize| {
            let (scale, carried) = (layout.state_scale(i, means.h.0), shared.diffusion.carried.get(i));
            (means.now[i].times(scale), T::constant(scale), carried.copied().unwrap_or(T::constant(0.0)))
        };
        self.of_data = self.of_data + data.condition(row, layout, &mut state, readout.view(), &entry);
        for (block, row) in all_rows() {
            update.factor.gain_mut(block, row).copy_from_slice(state.noise(block, row));
            if row < rows {
                let mean = &mut means.now[layout.place(block, row).start];
                *mean = *mean + state.shift(block, row)[0];
            }
        }
    }
}

impl<S: State> Observer<S> for Replay<'_, Wide<S>> {
    /// Data single out components, so they cannot share a covariance.
    fn form(&self, own: Form) -> Form {
        self.data.map_or(own, |data| data.form(own))
    }

    /// Takes in the data before the end of the step.
    fn before_step(
        &mut self,
        work: &mut Workspace<S>,
        shared: &mut Shared<S>,
        t: f64,
        h: f64,
    ) -> Guidance<'_, Wide<S>> {
        let (step, mut reached) = (shared.system.stats.steps, t);
        while let Some(time) = self.next_datum().filter(|time| (time - t) / h < 1.0 - NEAR) {
            if (time - reached) / h > NEAR {
                self.recall_noise(step, 1.0, &mut shared.diffusion.noise);
                work.coast(shared, time - reached, (time - reached) / h);
                work.commit();
                reached = time;
            }
            self.take_datum(work, shared);
        }
        let (left, guide) = (h - (reached - t), self.guide(step));
        self.recall_noise(step, noise_growth(left / h, shared.layout.order), &mut shared.diffusion.noise);
        work.update.log_determinant = self.data.map(|_| Scalar::constant(0.0));
        Guidance { t: reached, h: left, point: guide.point.as_deref(), has_noise: !guide.noise.is_empty() }
    }

    fn after_step(
        &mut self,
        work: &mut Workspace<S>,
        Shared { system, layout, diffusion, .. }: &mut Shared<S>,
    ) {
        let Some(log_determinant) = work.update.log_determinant else { return };
        let surprise = diffusion.squares.iter().fold(log_determinant, |sum, &squares| sum + squares);
        // The residual is in the coordinates of its step, which data between steps shorten.
        let coordinates =
            Wide::<S>::constant((layout.degree * layout.d) as f64 * work.means.next_h.abs().ln());
        let trust = self.guide(system.stats.steps).trust;
        self.of_residuals = self.of_residuals + trust * (coordinates - surprise.times(0.5));
    }

    fn at_end(&mut self, work: &mut Workspace<S>, shared: &Shared<S>, t: f64) {
        while t == shared.system.task.options.span.1 && self.next_datum().is_some() {
            self.take_datum(work, shared);
        }
    }
}

/// A further pass has another mean, which would cross a threshold between the steps that it must keep to.
pub fn refuse_thresholds(job: &str, stats: Stats) -> Result<(), Error> {
    if stats.jumps_at_thresholds == 0 {
        return Ok(());
    }
    Err(Error::unsupported(format!(
        "{job} passes over the span several times, so it cannot take a field that jumps where the state crosses a threshold; \
         use Ek1, and for a likelihood `Likelihood::Fenrir`"
    )))
}

/// What a replay needs of the pass that it repeats.
pub struct FirstPass<S: State> {
    pub posterior: Posterior<S>,
    /// The same problem on the pass's grid.
    pub options: Options,
    pub guides: Vec<Guide<Wide<S>>>,
}

impl<S: State> FirstPass<S> {
    pub fn new(posterior: Posterior<S>, options: &Options) -> Self {
        let (chain, steps) = (&posterior.chain, posterior.chain.steps());
        let calibrated = |(member, &noise): (usize, &Wide<S>)| {
            let spread = chain.spreads[member / chain.layout.width];
            noise * spread * spread + Scalar::constant(LEAST_NOISE)
        };
        let mut earlier = vec![Wide::<S>::constant(0.0); chain.layout.blocks];
        let doubted = chain.unit.is_none() && (!chain.settings.jacobian || chain.settings.diagonal);
        let guide = |node: &Node| {
            let noise: Vec<_> = chain.noise(node).iter().enumerate().map(calibrated).collect();
            let mut trust = Wide::<S>::constant(1.0);
            for (earlier, &noise) in earlier.iter_mut().zip(&noise).filter(|_| doubted) {
                let share = noise / (noise + earlier.times(NEGLECTED));
                (trust, *earlier) =
                    (if share.value() < trust.value() { share } else { trust }, *earlier + noise);
            }
            Guide { noise, point: None, trust }
        };
        let guides = steps.clone().map(guide).collect();
        let restarts =
            chain.nodes.windows(2).filter(|pair| pair[0].stretch != pair[1].stretch).map(|pair| pair[0].t);
        let options = Options {
            steps: Steps::Grid(steps.map(|node| node.t).collect()),
            stops: options.stops.iter().copied().chain(restarts).collect(),
            role: Role::Repeat,
            ..options.clone()
        };
        Self { posterior, options, guides }
    }
}
