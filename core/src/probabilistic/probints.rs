//! Runge-Kutta methods with random perturbations.

use super::reference::Reference;
use crate::number::Scalar;
use crate::number::simd::Simd;
use crate::problem::{Error, Event, Events, Field, Options, Problem, RightSide, Save, State, System, Task};
use crate::rk::declared::Method;
use crate::rk::{Purpose, RungeKutta, Solution};
use crate::stepping::{Scheme, Solved, Solver, Step, TimeLoop, Tuning};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use std::marker::PhantomData;

/// The members, and the times, on which the noise is calibrated.
const PILOTS: (usize, usize) = (32, 20);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Noise {
    Additive,
    StepSize,
}

/// A method of order p whose steps are perturbed by as much as their error might be, so that the spread of an
/// [`Ensemble`](crate::Ensemble) shows the error. Unlike a filter's, that spread need not be Gaussian, but it
/// takes many solves.
///
/// ```
/// use kutta::{ProbInts, methods::Heun, prelude::*};
///
/// let spring = field!(|_t, u, du| (du[0], du[1]) = (u[1], -u[0]));
/// let problem = Problem::new(spring, [1.0, 0.0], (0.0, 10.0)).fixed_step(0.1);
/// let solver = ProbInts::additive(Heun, 1.0).calibrated(&problem)?;
/// let spread = Ensemble::solve(100, |_| problem.clone(), solver).at(10.0)?;
/// assert!((spread.mean()[0] - f64::cos(10.0)).abs() < 3.0 * spread.std()[0]);
/// # Ok::<(), kutta::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct ProbInts<M> {
    noise: Noise,
    scale: f64,
    seed: u64,
    method: PhantomData<M>,
}

impl<M: Method> ProbInts<M> {
    /// Adds Gaussian noise of deviation `scale |h|^(p + 1/2)` to each component after each step (Conrad,
    /// Girolami, Sarkka, Stuart and Zygalakis, 2017).
    pub fn additive(_method: M, scale: f64) -> Self {
        Self { noise: Noise::Additive, scale, seed: 0, method: PhantomData }
    }

    /// Takes each step with a uniformly random size of deviation `scale |h|^(p + 1/2)`, at most half the step,
    /// as if it were `h` (Abdulle and Garegnani, 2020). This keeps the invariants that the method keeps.
    pub fn random_steps(method: M, scale: f64) -> Self {
        Self { noise: Noise::StepSize, ..Self::additive(method, scale) }
    }

    /// The seed. Each member of an ensemble derives its own from it.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The scale of the noise.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// Sets the scale so that, over the span of `problem`, the root mean square spread equals the method's
    /// true error. It costs about a hundred solves.
    ///
    /// # Errors
    /// If a solve fails, or the problem has events.
    pub fn calibrated<F: Field<S>, S: State, E: Events<S>>(
        mut self,
        problem: &Problem<F, S, E>,
    ) -> Result<Self, Error> {
        if problem.events.count() > 0 {
            return Err(Error::unsupported(
                "calibration cannot take events; calibrate on the problem without them",
            ));
        }
        let ((start, end), (members, count)) = (problem.options.span, PILOTS);
        let times: Vec<f64> =
            (1..=count).map(|i| start + (end - start) * (i as f64 / count as f64)).collect();
        let options = Options { save: Save::At(times.clone()), ..problem.options.clone() };
        let task = Task { options: &options, ..problem.task() };
        let plain = M::default().solve(task)?;
        let tighten = (1e-11 / System::new(task)?.tolerance.rtol).min(1e-2);
        let reference = Reference::of::<M>();
        let exact =
            Options { stops: options.stops.clone(), ..reference.options(task, options.span, times, tighten) };
        let distance = |other: &Solution<S>| -> f64 {
            let pairs = plain
                .states()
                .iter()
                .zip(other.states())
                .flat_map(|(a, b)| a.components().iter().zip(b.components()));
            pairs.map(|(&a, &b)| (a - b).value().powi(2)).sum()
        };
        let error = distance(&reference.solve(task, task.events, task.start, &exact)?);
        // The spread is nearly proportional to the scale, so start from noise too small to do harm.
        let h = (end - start).abs() / plain.stats().steps.max(1) as f64;
        let small = if self.noise == Noise::Additive { 1e-3 * error.sqrt() } else { 1e-4 * h };
        self.scale = if error > 0.0 { small / h.powf(M::ORDER as f64 + 0.5) } else { 0.0 };
        for _ in 0..3 {
            let mut spread = 0.0;
            for member in 0..members {
                spread += distance(&self.solve(Task { member, ..task })?) / members as f64;
            }
            self.scale *= if spread > 0.0 { (error / spread).sqrt() } else { 1.0 };
        }
        Ok(self)
    }
}

impl<M: Method, S: State> Solver<S> for ProbInts<M> {
    type Output = Solution<S>;

    fn solve(&self, task: Task<S>) -> Solved<Solution<S>> {
        self.solve_on(task.field, task)
    }

    fn solve_inlined<F: RightSide<S>>(&self, field: &F, task: Task<S>) -> Solved<Solution<S>> {
        self.solve_on(field, task)
    }
}

impl<M: Method> ProbInts<M> {
    fn solve_on<F: RightSide<S> + ?Sized, S: State>(&self, field: &F, task: Task<S>) -> Solved<Solution<S>> {
        if !(self.scale >= 0.0 && self.scale.is_finite()) {
            return Err(Error::invalid(format!(
                "the scale of the noise is {:?}, but must be finite and not negative",
                self.scale
            ))
            .into());
        }
        if task.options.mass.is_some() {
            return Err(Error::unsupported("ProbInts cannot take a mass matrix; use Ek1").into());
        }
        // An odd multiplier gives every member of a seed a different stream.
        let rng = Xoshiro256PlusPlus::seed_from_u64(
            self.seed.wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add(task.member as u64),
        );
        TimeLoop::new(Perturbed {
            inner: RungeKutta::new(M::default(), field, task, Purpose::Result)?,
            solver: *self,
            rng,
            h: 0.0,
        })
        .solve()
    }
}

struct Perturbed<'a, M, F: ?Sized, S: State> {
    inner: RungeKutta<'a, M, F, S>,
    solver: ProbInts<M>,
    rng: Xoshiro256PlusPlus,
    /// The size with which the attempted step was really taken.
    h: f64,
}

impl<'a, M: Method, F: RightSide<S> + ?Sized, S: State> Scheme<'a> for Perturbed<'a, M, F, S> {
    type State = S;

    type Output = Solution<S>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn attempt(&mut self, simd: impl Simd, t: f64, h: f64, adaptive: bool) -> Result<f64, Error> {
        let deviation =
            (0..M::ORDER).fold(self.solver.scale * h.abs().sqrt(), |deviation, _| deviation * h.abs());
        let additive = self.solver.noise == Noise::Additive;
        self.h = if additive {
            h
        } else {
            h + (3f64.sqrt() * deviation).min(0.5 * h.abs()) * self.rng.random_range(-1.0..1.0)
        };
        let error = self.inner.attempt(simd, t, self.h, adaptive)?;
        if !(error <= 1.0) {
            return Ok(error);
        }
        let noise = |_| {
            if additive {
                S::Scalar::constant(deviation * self.rng.sample::<f64, _>(StandardNormal))
            } else {
                Scalar::constant(0.0)
            }
        };
        Ok(error + self.inner.disturb(t + h, noise)?)
    }

    #[inline(always)]
    fn outcome(&mut self) -> (&System<'a, S>, &S) {
        self.inner.outcome()
    }

    fn build_interpolant(&mut self, t: f64, _h: f64) -> Result<f64, Error> {
        // The noise is not the interpolant's fault, so only a result that is not finite counts.
        Ok(0.0 * self.inner.build_interpolant(t, self.h)?)
    }

    #[inline(always)]
    fn system(&mut self) -> &mut System<'a, S> {
        self.inner.system()
    }
    #[inline(always)]
    fn tuning(&self) -> Tuning {
        self.inner.tuning()
    }
    fn state(&mut self, out: &mut S) {
        self.inner.state(out);
    }
    fn set_state(&mut self, t: f64, u: &S) {
        self.inner.set_state(t, u);
    }
    fn restart(&mut self, t: f64, h: f64, reach: f64, u: &S, slope: &S) -> Result<(), Error> {
        self.inner.restart(t, h, reach, u, slope)
    }
    fn interpolate(&mut self, theta: f64, out: &mut S) {
        self.inner.interpolate(theta, out);
    }
    fn cut(&mut self, step: Step, u: &S) {
        self.inner.cut(step, u);
    }
    fn records_every_step(&self) -> bool {
        self.inner.records_every_step()
    }
    fn needs_interpolants(&self) -> bool {
        self.inner.needs_interpolants()
    }
    fn stored_bytes(&self) -> usize {
        self.inner.stored_bytes()
    }
    fn nodes(&self) -> Vec<f64> {
        self.inner.nodes()
    }
    fn record(&mut self, step: Step, saves: &[f64]) {
        self.inner.record(step, saves);
    }
    #[inline(always)]
    fn commit(&mut self) {
        self.inner.commit();
    }
    fn finish(&mut self, t: f64, saves: &[f64], events: Vec<Event<S>>) -> Solution<S> {
        self.inner.finish(t, saves, events)
    }
}
