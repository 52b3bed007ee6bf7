//! A further pass over the grid of an earlier one, with that pass's process noise. The iterated smoother
//! gives it points to linearise at, and likelihoods give it data to condition on.

use super::{Factored, Filter};
use crate::number::simd::{Portable, Simd, dispatch};
use crate::number::{Linear, Real, Scalar};
use crate::probabilistic::Observations;
use crate::probabilistic::gaussian::{Link, Shape};
use crate::probabilistic::layout::Form;
use crate::probabilistic::posterior::Node;
use crate::probabilistic::prior::noise_growth;
use crate::probabilistic::{Posterior, Wide};
use crate::problem::{Error, Field, Options, State, Steps};
use crate::rk::declared::Method;
use crate::stepping::Scheme;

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
    pub guides: &'a [Guide<T>],
    pub data: Option<&'a Observations>,
    /// The rows of `data` that are still to come.
    pub rows: std::ops::Range<usize>,
    /// The log-density of the data so far, each row given all before it.
    pub of_data: T,
    /// The log-density of the residuals so far, up to a constant.
    pub of_residuals: T,
}

impl<'a, T: Real> Replay<'a, T> {
    pub fn new(guides: &'a [Guide<T>], data: Option<&'a Observations>, rows: std::ops::Range<usize>) -> Self {
        Self { guides, data, rows, of_data: T::constant(0.0), of_residuals: T::constant(0.0) }
    }

    /// Data single out components, so they cannot share a covariance.
    pub fn form(&self, own: Form) -> Form {
        self.data.map_or(own, |data| data.form(own))
    }
}

impl<const Q: usize, const JACOBIAN: bool, M: Method, F: Field<S>, S: State>
    Filter<'_, Q, JACOBIAN, M, F, S>
{
    /// Out of line, to keep the plain filter's loop small.
    #[inline(never)]
    pub(super) fn attempt_factored(&mut self, mut t: f64, mut h: f64) -> Result<f64, Error> {
        if self.replay.is_some() {
            (t, h) = self.replay_up_to_observation(t, h);
        }
        let Some(mut work) = self.factored.take() else { return Ok(f64::NAN) };
        let usual = Self::usual_layout(self.layout) == self.layout && self.observation.mass.is_none();
        let mut both = (&mut *self, &mut *work);
        let error = dispatch!(both.0.system.cpu, &mut both, |simd, both| if simd.is_wide() && usual {
            both.0.factored_step::<true>(simd, both.1, t, h)
        } else {
            both.0.any_factored_step(both.1, t, h)
        });
        if let (Some(sum), Some(replay)) = (&mut work.update.log_determinant, &mut self.replay) {
            let take = |x: &mut Wide<S>| std::mem::replace(x, Scalar::constant(0.0));
            let surprise = self.squares.iter_mut().fold(take(sum), |sum, squares| sum + take(squares));
            // The residual is in the coordinates of its step, which data between steps shorten.
            let coordinates = Wide::<S>::constant((self.layout.degree * self.layout.d) as f64 * h.abs().ln());
            let trust = replay.guides[self.system.stats.steps].trust;
            replay.of_residuals = replay.of_residuals + trust * (coordinates - surprise.times(0.5));
        }
        self.factored = Some(work);
        error
    }

    #[inline(never)]
    fn any_factored_step(&mut self, work: &mut Factored<S>, t: f64, h: f64) -> Result<f64, Error> {
        self.factored_step::<false>(Portable, work, t, h)
    }

    /// Takes in the data before the end of a step, and returns what is left of the step.
    fn replay_up_to_observation(&mut self, t: f64, h: f64) -> (f64, f64) {
        let mut reached = t;
        while let Some(time) = self.next_datum().filter(|time| (time - t) / h < 1.0 - NEAR) {
            if (time - reached) / h > NEAR {
                self.recall_noise(1.0);
                self.coast(time - reached, (time - reached) / h);
                self.commit();
                reached = time;
            }
            self.take_datum();
        }
        self.next_h = h - (reached - t);
        self.recall_noise(noise_growth(self.next_h / h, Q));
        (reached, self.next_h)
    }

    fn recall_noise(&mut self, share: f64) {
        let Some(guide) = self.replay.as_ref().and_then(|replay| replay.guides.get(self.system.stats.steps))
        else {
            return;
        };
        for (noise, recalled) in self.noise.iter_mut().zip(guide.noise.iter().cycle()) {
            *noise = recalled.times(share);
        }
    }

    fn next_datum(&self) -> Option<f64> {
        let replay = self.replay.as_ref()?;
        Some(replay.data?.times()[replay.rows.clone().next()?])
    }

    /// Conditions the current state on the next row of data.
    fn take_datum(&mut self) {
        let (Some(replay), Some(Factored { update, .. })) = (&mut self.replay, self.factored.as_deref_mut())
        else {
            return;
        };
        let (Some(data), Some(row)) = (replay.data, replay.rows.next()) else { return };
        let (layout, Shape { blocks, rows, inputs, .. }) = (&self.layout, update.factor.shape());
        let mut state = Link::zeros(Shape { blocks, rows, columns: 1, inputs: 0, sources: inputs });
        let all_rows = || (0..blocks).flat_map(|block| (0..=rows).map(move |row| (block, row)));
        all_rows().for_each(|(block, row)| {
            state.noise_mut(block, row).copy_from_slice(update.factor.gain(block, row))
        });
        let mut readout = Link::default();
        readout.set_to_selection(blocks, 0..layout.state_rows(), rows);
        let entry = |i: usize| {
            let scale = layout.state_scale(i, self.h.0);
            (self.mean[i].times(scale), Scalar::constant(scale), self.history.carried(i))
        };
        replay.of_data = replay.of_data + data.condition(row, layout, &mut state, readout.view(), &entry);
        for (block, row) in all_rows() {
            update.factor.gain_mut(block, row).copy_from_slice(state.noise(block, row));
            if row < rows {
                let mean = &mut self.mean[layout.place(block, row).start];
                *mean = *mean + state.shift(block, row)[0];
            }
        }
    }

    /// Takes in the data at the end.
    pub(super) fn finish_replay(&mut self, t: f64) {
        while t == self.system.task.options.span.1 && self.next_datum().is_some() {
            self.take_datum();
        }
    }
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
            noise * spread * spread + Scalar::constant(super::noise::LEAST_NOISE)
        };
        let mut earlier = vec![Wide::<S>::constant(0.0); chain.layout.blocks];
        let doubted = chain.unit.is_none() && (!chain.settings.jacobian || chain.settings.diagonal);
        let guide = |node: &Node| {
            let noise: Vec<_> = chain.shelf[node.noise].iter().enumerate().map(calibrated).collect();
            let mut trust = Wide::<S>::constant(1.0);
            for (earlier, &noise) in earlier.iter_mut().zip(&noise).filter(|_| doubted) {
                let share = noise / (noise + earlier.times(NEGLECTED));
                (trust, *earlier) =
                    (if share.value() < trust.value() { share } else { trust }, *earlier + noise);
            }
            Guide { noise, point: None, trust }
        };
        let guides = steps.clone().map(guide).collect();
        let options = Options { steps: Steps::Grid(steps.map(|node| node.t).collect()), ..options.clone() };
        Self { posterior, options, guides }
    }
}
