//! The forward pass: an extended Kalman filter in the time loop.

mod linearise;
mod noise;
mod plain;
mod replay;
mod scheme;
mod setup;
mod sheet;
mod start;
mod step;
mod update;

pub use replay::{FirstPass, Guide, Replay};

use super::Wide;
use super::layout::Layout;
use super::posterior::History;
use super::prior::Bridge;
use super::settings::Settings;
use crate::problem::{State, System};
use linearise::{Lineariser, Observation};
use std::marker::PhantomData;
use update::Update;

/// A filter of order `Q` during a solve. `JACOBIAN` repeats a setting, so that EK0 and EK1 each compile to
/// their own code alone.
pub struct Filter<'a, const Q: usize, const JACOBIAN: bool, M, F, S: State> {
    system: System<'a, F, S>,
    settings: Settings,
    layout: Layout,
    dynamic: bool,
    /// Whether the prior is scaled to the components' sizes.
    scaled: bool,
    mean: Vec<Wide<S>>,
    /// The step whose coordinates `mean` is in, and its reciprocal.
    h: (f64, f64),
    /// The mean after the attempted step.
    next: Vec<Wide<S>>,
    next_h: f64,
    /// The point at which the field is evaluated, its value, and the error estimate.
    point: S,
    slope: S,
    error: S,
    /// Unused if there is `factored`.
    plain: plain::Plain<Wide<S>>,
    factored: Option<Box<Factored<S>>>,
    observation: Observation<Wide<S>>,
    /// The attempted step's process noise, for each member of each block.
    noise: Vec<Wide<S>>,
    /// For each block, the sum of squared innovations over their variances.
    squares: Vec<Wide<S>>,
    /// The step whose noise is 1 under a constant diffusion, chosen so that no power of a step underflows.
    unit: f64,
    /// Until the first step after a start: the span that fitted derivatives came from.
    fitted_for: f64,
    reach: f64,
    /// Room to interpolate in, for events.
    between: Option<Between<Wide<S>>>,
    history: History<Wide<S>>,
    pub replay: Option<Replay<'a, Wide<S>>>,
    method: PhantomData<M>,
}

/// A bridge, and the mean that it gives.
type Between<T> = (Bridge<T>, Vec<T>);

/// What a filter needs unless it is the plain EK0.
struct Factored<S: State> {
    update: Update<Wide<S>>,
    lineariser: Lineariser<S>,
    /// The step that `update.transition` is for, if the prior depends on it.
    transition_h: f64,
    /// The largest size so far of each component, and the variance that the prior gives it.
    sizes: Vec<f64>,
    shares: Vec<Wide<S>>,
    sizes_matter: bool,
    /// For each block, the noise that best explains the residual.
    fitted: Vec<Wide<S>>,
    /// A change of the state.
    correction: Vec<Wide<S>>,
    /// The mean in the coordinates of the attempted step, unless the prior is Wiener's.
    rescaled: Vec<Wide<S>>,
}
