//! An explicit method that takes as many stages as stability asks for.

mod coefficients;

use super::chosen::Chosen;
use super::formula::Formula;
use super::scheme::{Purpose, RungeKutta};
use super::solution::Solution;
use super::step::Workspace;
use crate::number::simd::{Simd, dispatch};
use crate::number::slices::{add_scaled, zero_if_finite};
use crate::number::{Linear, Scalar, Time};
use crate::problem::{
    Error, ErrorKind, RightSide, State, System, Task, TimeOf, compiled_once, copy, dimension,
};
use crate::stepping::{PowerIteration, Solved, Solver, Steps, Stepwise, TimeLoop, Tuning};
use coefficients::{Coefficients, FEWEST_STAGES, MOST_STAGES, Recurrence, interval, stages_for};

/// Power iteration approaches the radius from below, and the radius grows during a step.
const SAFETY: f64 = 1.15;
/// The most steps between estimates of the radius, while it stays the same.
const LONGEST_WAIT: usize = 16;
/// The most `h |lambda|` that it covers with an evaluation.
pub const LONGEST_PER_STAGE: f64 = interval(MOST_STAGES) / (SAFETY * MOST_STAGES as f64);

/// A stabilised explicit method of order 4, for large systems whose stiffness is mild and has no oscillation: diffusion,
/// and many reaction networks.
///
/// It needs no Jacobian and solves no linear system. A step takes from 5 to 100 stages, and the stable step grows with
/// their square. So the work grows with the root of the stiffness, and where that is severe [`Radau5`](super::catalog::Radau5) is faster.
///
/// ```
/// use kutta::{methods::Stabilised, prelude::*};
///
/// let rod = field!(|_t, u, du| for i in 1..100 {
///     du[i] = 1e4 * (u[i - 1] - 2.0 * u[i] + u[i + 1]);
/// });
/// let start: Vec<f64> = (0..=100).map(|i| f64::from(i == 0)).collect();
/// let solution = Problem::new(rod, start, (0.0, 2.0)).solve(Stabilised)?;
/// assert!((solution.end()[50] - 0.5).abs() < 1e-5);
/// # Ok::<(), kutta::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Stabilised;

compiled_once! {
    fn solve<S>(task: Task<S>) -> Solved<Solution<S>> {
        TimeLoop::new(scheme(task)?).solve()
    }
}

impl<S: State> Solver<S> for Stabilised {
    type Output = Solution<S>;

    fn solve(&self, task: Task<S>) -> Solved<Solution<S>> {
        solve(task)
    }
}

impl<S: State> Stepwise<S> for Stabilised {
    fn steps<'a, F: RightSide<S> + ?Sized>(self, _: &'a F, task: Task<'a, S>) -> Steps<'a, S> {
        TimeLoop::steps(scheme(task))
    }
}

fn scheme<'a, S: State>(
    task: Task<'a, S>,
) -> Result<RungeKutta<'a, Chosen, dyn RightSide<S> + 'a, S>, Error> {
    RungeKutta::new(Chosen::Stabilised, task.field, task, Purpose::Result)
}

/// Takes its steps in a workspace.
#[derive(Default)]
pub struct Stabiliser {
    power: PowerIteration,
    /// The number of steps at which the radius is next estimated, and those between estimates.
    due: usize,
    wait: usize,
    /// The number of steps at the last attempt.
    attempted: Option<usize>,
}

impl Stabiliser {
    pub const TUNING: Tuning = Tuning {
        order: 4.0,
        margin: -0.3,
        integral: 1.0,
        proportional: 0.0,
        foresight: 1.0,
        growth: 2.3,
        hold: 0.0,
        patience: 0.0,
        opening: 1.0,
        sliver: 0.0,
        gap: 0.42,
        // Beyond this, stiffness costs stages, or steps where the fast modes are driven.
        stability: interval(FEWEST_STAGES),
    };
    pub const NODES: [f64; 6] = [0.1, 0.22, 0.33, 0.6, 0.87, 1.0];

    pub fn radius(&self) -> f64 {
        self.power.radius
    }

    pub fn restart(&mut self) {
        (self.due, self.wait) = (0, 0);
    }

    #[inline]
    pub fn longest_step<S: State>(&self, system: &System<S>) -> f64 {
        // On a fixed grid no estimate notices the rounding, which grows as the fourth power of this length.
        let quiet = 3.5 * TimeOf::<S>::EPSILON.powf(-0.125);
        (if system.adaptive { interval(MOST_STAGES) } else { quiet }) / (SAFETY * self.power.radius)
    }

    /// The share of a step `h` over which a defect makes an error. A stiff mode forgets one at its own rate.
    pub fn reach(&self, h: f64) -> f64 {
        0.3 / (1.0 + 0.1 * h.abs() * self.power.radius)
    }

    /// The squared error, or `None` if the step is too long.
    #[inline(never)]
    pub fn attempt<M: Formula, F: RightSide<S> + ?Sized, S: State>(
        &mut self,
        work: &mut Workspace<M, F, S>,
        (t, h): (f64, f64),
    ) -> Result<Option<f64>, Error> {
        let Workspace { system, u, next, argument, k, .. } = work;
        let (steps, adaptive) = (system.stats.steps, system.adaptive);
        // A rejection may be a sign of instability.
        if self.attempted.replace(steps) == Some(steps) || steps >= self.due {
            let is_steady = self.power.revise(system, t, [u, &k[0]], &mut [argument, next]);
            self.wait = if is_steady && adaptive { LONGEST_WAIT.min(3 * self.wait.max(1)) } else { 1 };
            self.due = steps + self.wait;
        }
        let longest = self.longest_step(system);
        if h.abs() > SAFETY * longest {
            return if adaptive { Ok(None) } else { Err(too_long(h, longest)) };
        }
        let method = Coefficients::of(stages_for(SAFETY * self.power.radius * h.abs()));
        dispatch!(system.cpu, work, |simd, work| step(simd, work, method, (t, h))).map(Some)
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn step<M, F: ?Sized, S: State>(
    simd: impl Simd,
    work: &mut Workspace<M, F, S>,
    method: &Coefficients,
    (t, h): (f64, f64),
) -> Result<f64, Error> {
    // `before` and `last` are the last two values of the recurrence. `k` is for the last four stages and the step's end.
    let Workspace { system, u, next, argument: before, k, .. } = work;
    let [slope, last, k @ ..] = &mut k[..7] else { unreachable!("it has Tsit5's slopes") };
    let (field, d) = (system.task.field, dimension(u));
    copy(before, u);
    copy(last, u);
    add_scaled(simd, last.components_mut(), h * method.recurrence[0].weight, slope.components());
    for &Recurrence { node, weight, inertia } in &method.recurrence[1..] {
        system.eval_with(field, system.stage_time(t, node, h), last, &mut k[0])?;
        let (out, x, slope) =
            (&mut before.components_mut()[..d], &last.components()[..d], &k[0].components()[..d]);
        for i in 0..d {
            out[i] = (x[i] - out[i]).times_plus(simd, inertia, slope[i].times_plus(simd, h * weight, x[i]));
        }
        std::mem::swap(before, last);
    }
    for (stage, (row, &c)) in method.a.iter().zip(&method.c).enumerate() {
        if stage > 0 {
            copy(next, last);
            for (weight, slope) in row[..stage].iter().zip(&*k) {
                add_scaled(simd, next.components_mut(), h * weight, slope.components());
            }
        }
        let time = system.stage_time(t, if stage == 4 { 1.0 } else { c }, h);
        system.eval_with(field, time, if stage > 0 { next } else { last }, &mut k[stage])?;
    }
    if !system.adaptive {
        return Ok(zero_if_finite(k[4].components()) + zero_if_finite(next.components()));
    }
    let error = before.components_mut();
    error.fill(Scalar::constant(0.0));
    for (weight, slope) in method.error.iter().zip([&*slope].into_iter().chain(&*k)) {
        add_scaled(simd, error, h * weight, slope.components());
    }
    Ok(system.tolerance.mean_square(simd, error, u.components(), next.components()))
}

#[cold]
fn too_long(h: f64, longest: f64) -> Error {
    let message = format!(
        "a fixed step of {h:.3e} is too long for this stiffness; take at most {longest:.1e}, or use Radau5"
    );
    Error::new(ErrorKind::Stiff, message)
}
