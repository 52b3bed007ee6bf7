//! The iterated extended Kalman smoother.

use super::layout::{Form, Layout};
use super::reference::Reference;
use super::replay::{FirstPass, Guide, Replay};
use super::solver::{checked, pass_in_factors};
use super::{Calibration, Ek0, Ek1, Posterior, Prior, Wide};
use crate::number::{Linear, Scalar, Time};
use crate::problem::{
    Error, ErrorKind, Failure, Options, Save, State, Stats, System, Task, TimeOf, Tolerance,
};
use crate::rk::catalog::Radau5;
use crate::rk::declared::Method;
use crate::stepping::{Solved, Solver};

/// The iteration ends when the path moves by less than this share of the tolerance.
const SETTLED: f64 = 1e-4;

/// Moves that have stopped shrinking end the iteration below a tenth of the tolerance, and from this pass on below the tolerance.
const PATIENCE: usize = 30;

/// The iterated extended Kalman smoother of order `Q`: EK1, linearised again at its own smoothed mean until
/// that is the most probable trajectory (Tronarp, Sarkka and Hennig, 2021). It is fully implicit, and more
/// accurate than EK1 on a coarse grid.
///
/// On a fixed grid it starts from the solution of the method `M`. Otherwise it takes EK1's steps and starts
/// from EK1's mean. A move that is no smaller than the last is shortened.
///
/// ```
/// use kutta::prelude::*;
///
/// let logistic = field!(|_t, u, du| du[0] = 3.0 * u[0] * (1.0 - u[0]));
/// let posterior = Problem::new(logistic, [0.1], (0.0, 2.0)).fixed_step(0.25).solve(Ieks::<3>::new())?;
/// assert!((posterior.end().mean()[0] - 1.0 / (1.0 + 9.0 * f64::exp(-6.0))).abs() < 1e-3);
/// # Ok::<(), kutta::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Ieks<const Q: usize, M = Radau5> {
    filter: Ek1<Q, M>,
    max_iterations: usize,
}

impl<const Q: usize> Ieks<Q> {
    /// As [`Ek1::new`].
    pub fn new() -> Self {
        Self { filter: Ek1::<Q>::new(), max_iterations: 100 }
    }

    /// As [`Ek1::with_method`].
    pub fn with_method<M: Method>(method: M) -> Ieks<Q, M> {
        Ieks { filter: Ek1::<Q>::with_method(method), max_iterations: Self::new().max_iterations }
    }
}

impl<const Q: usize> Default for Ieks<Q> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const Q: usize, M: Method> Ieks<Q, M> {
    /// How the size of the error bars is set. Dynamic diffusions are those of EK1's pass.
    pub fn calibration(self, calibration: Calibration) -> Self {
        Self { filter: self.filter.calibration(calibration), ..self }
    }

    /// The prior.
    pub fn prior(self, prior: Prior) -> Self {
        Self { filter: self.filter.prior(prior), ..self }
    }

    /// Fails with [`ErrorKind::NotConverged`] after this many passes. The default is 100.
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    /// The grid, noises and points to start from, and the work that they took.
    fn prepare<S: State>(&self, task: Task<S>) -> Result<(FirstPass<S>, Stats), Error> {
        if !(task.options.adaptive() || self.filter.settings.dynamic(false)) {
            let (first, work) = self.guide(task, Self::bare_grid(task)?)?;
            // Only a pass over the field itself puts its switches on the grid.
            if work.switches == 0 {
                return Ok((first, work));
            }
        }
        self.guide(task, self.filter.first_pass(task, "Ieks")?)
    }

    fn guide<S: State>(
        &self,
        task: Task<S>,
        mut first: FirstPass<S>,
    ) -> Result<(FirstPass<S>, Stats), Error> {
        let (adaptive, size) = (task.options.adaptive(), task.start.components().len());
        let dynamic = self.filter.settings.dynamic(adaptive);
        let steps = || first.posterior.chain.steps();
        for (guide, node) in first.guides.iter_mut().zip(steps()) {
            guide.point = Some(first.posterior.chain.mean(node)[..size].to_vec());
            guide.noise.truncate(if dynamic { usize::MAX } else { 0 });
        }
        let mut work = first.posterior.stats;
        if !adaptive {
            let reference = Reference::of::<M>();
            let mut options =
                reference.options(task, task.options.span, steps().map(|node| node.t).collect(), 1.0);
            options.stops.clone_from(&task.options.stops);
            let path = reference.solve(task, task.events, task.start, &options);
            let path = path.map_err(|failure| Error::from(failure).within("starting Ieks"))?;
            let degree = 1 + usize::from(task.options.second_order);
            let layout = Layout::new(Form::Dense, Q, degree, size / degree)?;
            for ((point, state), node) in
                first.guides.iter_mut().flat_map(|guide| &mut guide.point).zip(path.states()).zip(steps())
            {
                layout.write_state(state, node.h, point);
            }
            work = path.stats();
        }
        Ok((first, work))
    }

    /// The fixed grid as a filter steps it, from a pass over a field that is zero: EK1 itself may diverge on
    /// a grid that suits the iteration.
    fn bare_grid<S: State>(task: Task<S>) -> Result<FirstPass<S>, Error> {
        let zero = |_t: TimeOf<S>, _u: &S, _du: &mut S| {};
        let options = Options { mass: None, second_order: false, ..task.options.clone() };
        let still = Task { field: &zero, options: &options, streaming: false, ..task };
        let pass = Ek0::<1>::new().first_pass(still, "Ieks")?;
        Ok(FirstPass { options: Options { steps: pass.options.steps, ..task.options.clone() }, ..pass })
    }
}

/// The largest distance from the points of linearisation to the mean, and the mean's size, in tolerances.
/// Those are taken at each component's largest size, since a steep front magnifies any shift in time.
fn movement<S: State>(
    posterior: &Posterior<S>,
    guides: &[Guide<Wide<S>>],
    tolerance: &Tolerance,
) -> (f64, f64) {
    let (layout, nodes) = (&posterior.chain.layout, posterior.chain.steps());
    let mut largest = vec![(0.0, 0.0); layout.degree * layout.d];
    for (point, node) in guides.iter().flat_map(|guide| &guide.point).zip(nodes) {
        let mean = posterior.chain.mean(node);
        for (i, (change, size)) in largest.iter_mut().enumerate() {
            let scale = layout.state_scale(i, node.h).abs();
            *change = f64::max(*change, scale * (mean[i] - point[i]).value().abs());
            *size = f64::max(*size, scale * mean[i].value().abs());
        }
    }
    largest.iter().enumerate().fold((0.0, 0.0), |(moved, most), (i, (change, size))| {
        let allowed = tolerance.of(i).at(*size);
        (f64::max(moved, change / allowed), f64::max(most, size / allowed))
    })
}

impl<const Q: usize, M: Method, S: State> Solver<S> for Ieks<Q, M> {
    type Output = Posterior<S>;

    fn solve(&self, task: Task<S>) -> Solved<Posterior<S>> {
        let tolerance = System::new(task)?.tolerance;
        let (FirstPass { options, mut guides, .. }, mut work) = self.prepare(task)?;
        let dynamic = self.filter.settings.dynamic(task.options.adaptive());
        let calibration = if dynamic { Calibration::Dynamic } else { self.filter.settings.calibration };
        let recipe = self.filter.smooth(true).calibration(calibration).recipe(Reference::of::<M>());
        let pass = |guides: &[_], save: &Save| {
            let options = Options { save: save.clone(), ..options.clone() };
            pass_in_factors(
                Task { options: &options, ..task },
                &recipe,
                Some(&mut Replay::new(guides, None, 0..0)),
            )
        };
        let (mut previous, mut share) = (f64::INFINITY, 1.0);
        for iteration in 1.. {
            let mut posterior = pass(&guides, &Save::Steps)?;
            work.add_work(posterior.stats);
            let nodes = || posterior.chain.steps();
            let (moved, size) = movement(&posterior, &guides, &tolerance);
            // Rounding, or a Jacobian by differences, leaves a floor at which the moves stop shrinking.
            let floor =
                (TimeOf::<S>::EPSILON.sqrt() * size).max(if iteration < PATIENCE { 0.1 } else { 1.0 });
            let stalled = moved > 0.5 * previous && moved <= floor;
            if moved <= SETTLED || stalled {
                if task.options.save != Save::Steps {
                    posterior = pass(&guides, &task.options.save)?;
                    work.add_work(posterior.stats);
                }
                posterior.stats = Stats { steps: posterior.stats.steps, ..work };
                let check = self.filter.settings.calibration == Calibration::Checked;
                return if check { checked(&recipe, task, Ok(posterior)) } else { Ok(posterior) };
            }
            if iteration >= self.max_iterations {
                let message = format!(
                    "Ieks still moves by {moved:.1e} tolerances after {iteration} passes; use a finer grid or a lower order"
                );
                return Err(Failure::new(Error::new(ErrorKind::NotConverged, message), posterior));
            }
            share = if moved < previous { f64::min(1.5 * share, 1.0) } else { f64::max(0.5 * share, 0.05) };
            previous = moved;
            for (point, node) in guides.iter_mut().filter_map(|guide| guide.point.as_mut()).zip(nodes()) {
                point
                    .iter_mut()
                    .zip(posterior.chain.mean(node))
                    .for_each(|(old, &new)| *old = *old + (new - *old).times(share));
            }
        }
        unreachable!("the loop ends by returning")
    }
}
