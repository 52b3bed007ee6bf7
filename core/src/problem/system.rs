//! A checked problem, as a solver sees it.

use super::survey;
use super::{
    Conditions, Error, ErrorKind, LinearMethod, Nature, Options, RightSide, Role, Save, State, TimeOf,
    Tolerance, dimension,
};
use crate::graph::{MOST_OPERATIONS, Point, Recording, Survey};
use crate::number::simd::Cpu;
use crate::number::{Lane, Real, Scalar, Time};

/// The most memory that a solver's matrices may take.
pub const MOST_BYTES: f64 = 4e9;

/// Up to this many components a Jacobian is always dense, since finding its structure would cost more than it saves.
#[cfg(feature = "sparse")]
pub const LARGEST_SMALL: usize = 32;

/// Whether the type allows a larger state.
#[cfg(feature = "sparse")]
pub const fn may_be_large<S: State>() -> bool {
    !matches!(S::LEN, Some(..=LARGEST_SMALL))
}

/// The most memory that its saved steps may take. Smoothing them, or growing their list, takes as much again.
pub const MOST_STORED_BYTES: usize = 2_000_000_000;

/// The work that a solve did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Stats {
    /// Accepted steps.
    pub steps: usize,
    /// Rejected steps.
    pub rejected: usize,
    /// Evaluations of the field, finite differences included.
    pub evaluations: usize,
    /// Jacobians.
    pub jacobians: usize,
    /// Times that Newton's matrices were factored.
    pub factorisations: usize,
    /// How an implicit method last solved its linear systems.
    pub linear_method: Option<LinearMethod>,
    /// Iterations of GMRES.
    pub linear_iterations: usize,
    /// Switches of the field that were found and passed. Declared stops do not count.
    pub switches: usize,
    /// Those of them at which the slope jumped, and which the time alone does not decide.
    pub(crate) jumps_at_thresholds: usize,
    /// The number of SIMD lanes among which an [`Ensemble`](crate::Ensemble) solved this member, or 0 if it was solved
    /// alone.
    pub lanes: usize,
}

impl Stats {
    /// Counts the work, but not the steps, of a solve that served this one.
    pub(crate) fn add_work(&mut self, other: Stats) {
        self.evaluations += other.evaluations;
        self.jacobians += other.jacobians;
        self.factorisations += other.factorisations;
        self.linear_iterations += other.linear_iterations;
    }
}

/// A problem by reference. Its field and events are erased, so that they do not multiply the solvers' code.
pub struct Task<'a, S: State> {
    pub field: &'a dyn RightSide<S>,
    pub start: &'a S,
    pub options: &'a Options,
    pub events: &'a dyn Conditions<S>,
    /// Whether the caller takes each step as it comes, so that nothing is to be saved.
    pub streaming: bool,
    /// Its number in an ensemble, from which a random solver derives its seed.
    pub member: usize,
}

impl<'a, S: State> Task<'a, S> {
    /// One without events.
    pub fn plain(field: &'a dyn RightSide<S>, start: &'a S, options: &'a Options) -> Self {
        Self { field, start, options, events: &(), streaming: false, member: 0 }
    }

    /// One evaluation of the field, unless that is a closure.
    pub fn record(&self, t: f64, u: &S) -> Option<Recording> {
        let model = self.field.model()?;
        let [u, p] = [u.components(), self.field.parameters()]
            .map(|x| x.iter().map(|x| x.value()).collect::<Vec<_>>());
        let at = Point { t, u: &u, p: &p };
        Some(Recording::of_field(&|t, u, p, du| model.on_symbols(t, u, p, du), at, MOST_OPERATIONS))
    }

    #[inline]
    pub fn save(&self) -> &'a Save {
        if self.streaming { &Save::End } else { &self.options.save }
    }
}

impl<S: State> Clone for Task<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: State> Copy for Task<'_, S> {}

pub struct System<'a, S: State> {
    pub task: Task<'a, S>,
    pub tolerance: Tolerance,
    pub cpu: Cpu,
    pub adaptive: bool,
    pub nature: Nature,
    pub survey: Survey,
    /// Whether no iteration corrects for a wrong Jacobian.
    pub relies_on_jacobian: bool,
    /// Whether a difference of the field may straddle a jump.
    pub may_be_beside_jump: bool,
    pub stats: Stats,
    /// The least and greatest time at which the field may be evaluated: the span, short of any jumps.
    pub window: (f64, f64),
}

impl<'a, S: State> System<'a, S> {
    #[inline]
    pub fn new(task: Task<'a, S>) -> Result<Self, Error> {
        let (options, d) = (task.options, dimension(task.start));
        if d == 0 {
            return Err(Error::invalid("the state has no components"));
        }
        options.check(d, TimeOf::<S>::EPSILON)?;
        let tolerance = Tolerance::new(options, (d / S::PARTS, S::PARTS), TimeOf::<S>::TINY)?;
        check_finite("the initial value", task.start.components())
            .map_err(|error| error.at(options.span.0))?;
        check_finite("the parameters", task.field.parameters())?;
        if task.field.lacks_parameters() {
            return Err(Error::invalid(super::model::NO_PARAMETERS));
        }
        if let Some(traced) = task.field.traced() {
            traced.check(d, task.field.parameters().len()).map_err(Error::invalid)?;
        }
        if let Some(index) =
            (0..task.events.actions()).find(|&index| task.events.action_time(index).value().is_nan())
        {
            return Err(Error::invalid(format!("the time of action {index} is NaN")));
        }
        let survey = survey(task.field, options.span.0, task.start);
        Ok(Self {
            task,
            tolerance,
            cpu: Cpu::detect(options.portable),
            adaptive: options.adaptive(),
            nature: Nature::of(survey),
            relies_on_jacobian: false,
            survey,
            may_be_beside_jump: options.role == Role::Start { beside_jump: true },
            stats: Stats::default(),
            window: options.window(),
        })
    }

    /// Whether steps must allow for a Jacobian that changes far faster than the state, as at a kink or near one.
    #[inline(always)]
    pub fn may_kink(&self) -> bool {
        self.adaptive && !self.survey.polynomial
    }

    /// Runs `job` with the whole span as the window.
    pub fn across_stops<R>(&mut self, job: impl FnOnce(&mut Self) -> R) -> R {
        let window = std::mem::replace(&mut self.window, self.task.options.window());
        let result = job(self);
        self.window = window;
        result
    }

    /// The time to hand to the field in place of `t`.
    #[inline(always)]
    pub fn inside(&self, t: f64) -> TimeOf<S> {
        Scalar::constant(stage_time(self.window, t, 0.0, -0.0))
    }

    #[inline(always)]
    pub fn stage_time(&self, t: f64, c: f64, h: f64) -> TimeOf<S> {
        Scalar::constant(stage_time(self.window, t, c, h))
    }

    /// Evaluates `field`, which is the system's own by a type that may be inlined.
    #[inline(always)]
    pub fn eval_with<F: RightSide<S> + ?Sized>(
        &mut self,
        field: &F,
        t: TimeOf<S>,
        u: &S,
        du: &mut S,
    ) -> Result<(), Error> {
        self.stats.evaluations += 1;
        field.value(self.cpu, t, u, du).map_err(Error::from_field)
    }

    #[inline]
    pub fn eval(&mut self, t: f64, u: &S, du: &mut S) -> Result<(), Error> {
        self.eval_with(self.task.field, self.inside(t), u, du)
    }
}

/// The time of the stage with node `c`, kept inside `window`. Some methods have nodes outside their step, and need
/// them there.
#[inline(always)]
pub fn stage_time<L: Lane>(window: (f64, f64), t: L, c: f64, h: L) -> L {
    let t = t + h.scale_by(c);
    if (0.0..=1.0).contains(&c) { t.larger(L::constant(window.0)).smaller(L::constant(window.1)) } else { t }
}

#[inline]
pub fn check_finite<T: Real>(name: &str, values: &[T]) -> Result<(), Error> {
    match values.iter().position(|value| !value.finite()) {
        None => Ok(()),
        Some(i) => Err(not_finite(name, i, values[i].value())),
    }
}

/// Checks the state that an event or an action has left.
#[inline]
pub fn check_changed<T: Real>((kind, index): (&str, usize), size: usize, state: &[T]) -> Result<(), Error> {
    let checked = match state.len() == size {
        true => check_finite("the state after it", state),
        false => {
            Err(Error::invalid(format!("it changed the number of components from {size} to {}", state.len())))
        }
    };
    checked.map_err(|error| error.within(&format!("{kind} {index}")))
}

#[cold]
fn not_finite(name: &str, i: usize, value: f64) -> Error {
    let fault =
        if value.is_finite() { "has a derivative that".to_owned() } else { format!("is {value:?}, which") };
    Error::new(ErrorKind::NotFinite, format!("component {i} of {name} {fault} is not finite"))
}
