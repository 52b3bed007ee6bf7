//! The seam between a filter and the form of its covariance.

use super::diffusion::Diffusion;
use super::trail::Trail;
use crate::number::Real;
use crate::number::pages::on_huge_pages;
use crate::number::simd::Simd;
use crate::probabilistic::gaussian::View;
use crate::probabilistic::layout::Layout;
use crate::probabilistic::posterior::{Chain, Spread};
use crate::probabilistic::settings::Settings;
use crate::problem::{Error, State, System, Wide};
use crate::stepping::Tuning;

/// What a filter lends to its belief.
pub struct Shared<'a, S: State> {
    pub system: System<'a, S>,
    pub settings: Settings,
    pub layout: Layout,
    pub diffusion: Diffusion<Wide<S>>,
}

/// The mean now and after the attempted step, by derivative and then component.
pub struct Means<T> {
    pub now: Vec<T>,
    /// The step whose coordinates `now` is in, and its reciprocal.
    pub h: (f64, f64),
    pub next: Vec<T>,
    pub next_h: f64,
}

impl<T: Real> Means<T> {
    #[inline]
    pub fn new(layout: &Layout) -> Self {
        let zeros = || on_huge_pages(vec![T::constant(0.0); (layout.order + 1) * layout.d]);
        Self { now: zeros(), h: (1.0, 1.0), next: zeros(), next_h: 1.0 }
    }

    /// Notes the attempted step, and returns its size over the last one's.
    #[inline(always)]
    pub fn attempt(&mut self, h: f64) -> f64 {
        self.next_h = h;
        h * self.h.1
    }

    /// `swap` unless `next` was never written.
    #[inline(always)]
    pub fn commit(&mut self, swap: bool) {
        self.h = (self.next_h, self.next_h.recip());
        if swap {
            std::mem::swap(&mut self.now, &mut self.next);
        }
    }
}

/// The state, now or after the attempted step, as a smoother needs it.
pub struct Moments<'b, T> {
    pub means: &'b Means<T>,
    pub spread: Spread<'b, T>,
    /// The sources of the last state that was asked for, given this one's.
    pub back: Option<View<'b, T>>,
    /// The noise of the step that led here, unless that is unknown, and its rate if the prior has a matrix for it.
    pub noise: &'b [T],
    pub rate: &'b [T],
}

/// The Gaussian over the solution and its derivatives at the current time.
pub trait Belief<S: State> {
    fn tuning(&self, shared: &Shared<S>) -> Tuning;

    /// `next` is up to date only if the `attempted` step is asked for.
    fn means(&mut self, shared: &Shared<S>, attempted: bool) -> &mut Means<Wide<S>>;

    fn moments<'b>(&'b mut self, shared: &'b Shared<S>, attempted: bool) -> Moments<'b, Wide<S>>;

    /// Whether the current state's moments are all that is kept of the step before. Each step is then kept as the next one is committed,
    /// which costs less.
    fn keeps_in_arrears(&self) -> bool {
        false
    }

    /// As in [`Moments`].
    fn rate(&mut self, shared: &Shared<S>) -> (&Means<Wide<S>>, &[Wide<S>]) {
        (self.means(shared, true), &[])
    }

    /// The backward conditional of the attempted step, if the history must merge those of the steps that it does not
    /// keep.
    fn unmerged_back(&self) -> Option<View<'_, Wide<S>>> {
        None
    }

    /// Whether there will be one.
    fn leaves_merging(&self) -> bool {
        false
    }

    /// If it smooths its mean alone.
    fn trail(&self) -> Option<&Trail<Wide<S>>>;

    /// Smooths the means of the steps on that trail, as in [`Trail::settle`].
    fn settle(&mut self, chain: &mut Chain<Wide<S>>, steps: Option<usize>);

    /// Makes the state certain.
    fn clear(&mut self);

    /// Goes on from the mean that was just written, at the state `u`.
    fn begin(&mut self, shared: &Shared<S>, t: f64, u: &S);

    /// As [`Scheme::attempt`](crate::stepping::Scheme::attempt).
    fn attempt(&mut self, simd: impl Simd, shared: &mut Shared<S>, t: f64, h: f64) -> Result<f64, Error>;

    /// The state at which the attempted step evaluated the field.
    fn prediction(&self) -> &S;

    /// Replaces the attempted step with a prediction over `h`, which is the fraction `theta` of it.
    fn coast(&mut self, shared: &mut Shared<S>, h: f64, theta: f64);

    fn commit(&mut self, shared: &Shared<S>);

    /// The size of the longest step, if it is noted.
    fn longest_step(&self) -> f64 {
        0.0
    }

    /// The solve has ended at `t`.
    fn finish(&mut self, _shared: &mut Shared<S>, _t: f64) {}
}

/// EK0's stable `h |lambda|` on the real axis by order, rounded down.
const EK0_STABILITY: [f64; 11] = [1.0, 0.4, 0.17, 0.07, 0.027, 0.01, 4e-3, 1.5e-3, 5e-4, 2e-4, 7e-5];

/// A filter remembers many steps, so it wants them to start small and to change smoothly.
#[inline(always)]
pub fn tuning(order: usize, jacobian: bool) -> Tuning {
    let ek0 = Tuning {
        order: (order + 1) as f64,
        margin: -0.4,
        integral: 0.3,
        proportional: 0.1,
        foresight: 0.4,
        growth: 1.0,
        hold: 0.0,
        patience: 0.2,
        opening: 0.25,
        sliver: 0.1,
        gap: 1.0,
        stability: EK0_STABILITY[order - 1],
    };
    if !jacobian {
        return ek0;
    }
    Tuning {
        proportional: 0.0,
        foresight: 0.25,
        patience: 0.0,
        opening: 0.05,
        stability: f64::INFINITY,
        ..ek0
    }
}

/// The mean square of the local error over the tolerance.
#[inline(always)]
pub fn judge<S: State>(simd: impl Simd, system: &System<S>, error: &S, prediction: &S) -> f64 {
    let prediction = prediction.components();
    if system.adaptive {
        system.tolerance.mean_square(simd, error.components(), prediction, prediction)
    } else {
        0.0
    }
}
