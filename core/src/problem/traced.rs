//! A model that is built at run time.

use super::Model;
use crate::graph::{Path, Paths, Point, Program, Route, Survey, Symbol, Untraced};
use crate::number::{Num, Scalar};
use bytemuck::TransparentWrapper;
use std::any::{Any, TypeId};
use std::cell::Cell;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

type Function = dyn Fn(Symbol, &[Symbol], &[Symbol], &mut [Symbol]) + Send + Sync;

/// A [`Model`] from a closure, for equations that are known only at run time.
///
/// The closure is called once, on numbers that record what it does, and again only where it takes a branch that it
/// has not taken before. So it may be slow, but it must do the same each time. What it recorded is interpreted, or
/// with the feature `jit` compiled. Clones share that, and it is freed with the last of them.
///
/// ```
/// use kutta::{Traced, methods::Radau5, prelude::*};
///
/// let flows = vec![(0, 1), (1, 2)];
/// let model = Traced::new(3, flows.len(), move |_t, u, rates, du| {
///     for (&(from, to), &rate) in flows.iter().zip(rates) {
///         du[from] -= rate * u[from];
///         du[to] += rate * u[from];
///     }
/// });
/// let solution = Problem::new(model.params([1.0, 50.0]), vec![1.0, 0.0, 0.0], (0.0, 2.0)).solve(Radau5)?;
/// assert!((solution.end()[0] - f64::exp(-2.0)).abs() < 1e-6);
/// # Ok::<(), kutta::Error>(())
/// ```
#[derive(Clone)]
pub struct Traced(Arc<Shared>);

struct Shared {
    states: usize,
    params: usize,
    function: Box<Function>,
    /// The path through the first point. Most models have no other, and this one takes no lock.
    first: OnceLock<Option<Arc<Path>>>,
    /// The next few, if they are small. Floats find them without the lock too.
    early: [OnceLock<Arc<Path>>; 7],
    others: Mutex<Paths>,
}

impl Traced {
    /// The model `|t, u, p, du|`, with that many components in `u` and `du`, and in `p`.
    pub fn new(
        states: usize,
        params: usize,
        function: impl Fn(Num<Symbol>, &[Num<Symbol>], &[Num<Symbol>], &mut [Num<Symbol>]) + Send + Sync + 'static,
    ) -> Self {
        let function: Box<Function> = Box::new(move |t, u, p, du| {
            function(Num(t), Num::wrap_slice(u), Num::wrap_slice(p), Num::wrap_slice_mut(du))
        });
        Self(Arc::new(Shared {
            states,
            params,
            function,
            first: OnceLock::new(),
            early: Default::default(),
            others: Mutex::default(),
        }))
    }

    /// Says so unless these are its numbers of components and of parameters.
    #[inline]
    pub(crate) fn check(&self, states: usize, params: usize) -> Result<(), String> {
        let Shared { states: own_states, params: own_params, .. } = *self.0;
        if (states, params) == (own_states, own_params) {
            return Ok(());
        }
        std::hint::cold_path();
        Err(format!(
            "the model has {own_states} components and {own_params} parameters, but was given {states} and {params}"
        ))
    }

    /// What any survey would show, if the model has been traced and has one path only.
    #[inline]
    pub(crate) fn known_survey(&self) -> Option<Survey> {
        self.0.first.get()?.as_ref()?.survey()
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The first path, if the point lies on it. Its programs are worth compiling at once.
    #[inline(always)]
    pub(crate) fn usual_path<S: Scalar>(&self, at: Point<'_, S>, room: &mut Vec<S>) -> Option<&Arc<Path>> {
        let first = self.0.first.get_or_init(|| on_values(at, |at| self.trace(at))).as_ref()?;
        first.holds(at, room).then_some(first)
    }

    fn trace(&self, at: Point<'_, f64>) -> Option<Arc<Path>> {
        let path = Path::trace(&self.0.function, at).ok()?;
        path.slope().compile();
        Some(Arc::new(path))
    }

    /// Calls `compute` with the way to compute at a point. It must not evaluate this model.
    pub(crate) fn with_route<R>(&self, at: Point<'_, f64>, compute: impl FnOnce(Route<'_>) -> R) -> R {
        if let Some(path) = self.usual_path(at, &mut Vec::new()) {
            return compute(Route::Path(path));
        }
        let mut paths = self.0.others.lock().unwrap_or_else(PoisonError::into_inner);
        let path = match paths.route(&self.0.function, at, |recording| Path::new(recording).map(Arc::new)) {
            Route::Path(path) => path.clone(),
            once => return compute(once),
        };
        let is_free_or_own =
            |place: &&OnceLock<Arc<Path>>| place.get().is_none_or(|known| Arc::ptr_eq(known, &path));
        if let Some(place) =
            self.0.early.iter().find(is_free_or_own).filter(|_| path.size() <= Program::LARGEST_COMPILED)
        {
            place.get_or_init(|| path.clone());
        }
        drop(paths);
        compute(Route::Path(&path))
    }

    #[inline(always)]
    fn eval_in<S: Scalar>(&self, at: Point<'_, S>, du: &mut [S], room: &mut Vec<S>) {
        let mut early =
            self.0.early.iter().map_while(OnceLock::get).filter(|_| TypeId::of::<S>() == TypeId::of::<f64>());
        match self.usual_path(at, room).or_else(|| early.find(|path| path.holds(at, room))) {
            Some(path) => path.eval(at, du, room),
            None => self.eval_elsewhere(at, du, room),
        }
    }

    #[inline(never)]
    fn eval_elsewhere<S: Scalar>(&self, at: Point<'_, S>, du: &mut [S], room: &mut Vec<S>) {
        let compute = |route: Route<'_>| match route {
            Route::Path(path) => {
                // Numbers that watch comparisons must see these.
                path.holds(at, room);
                path.eval(at, du, room);
            }
            Route::Once(recording) => {
                recording.replay(at, du, room);
                // What was not recorded has a value, but has lost its derivatives.
                if recording.fault() > Some(Untraced::Opaque) && size_of::<S>() > size_of::<f64>() {
                    du.fill(S::constant(f64::NAN));
                }
            }
        };
        on_values(at, |values| self.with_route(values, compute));
    }
}

#[inline(never)]
fn on_values<S: Scalar, R>(at: Point<'_, S>, compute: impl FnOnce(Point<'_, f64>) -> R) -> R {
    let values: Vec<_> = at.u.iter().chain(at.p).map(|x| x.peek()).collect();
    let (u, p) = values.split_at(at.u.len());
    compute(Point { t: at.t.peek(), u, p })
}

/// Lends this thread's scratch, which is kept for as long as the type of number stays the same.
#[inline(never)]
fn with_room<S: Scalar>(compute: impl FnOnce(&mut Vec<S>)) {
    thread_local! {
        static ROOM: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) };
    }
    let mut room: Box<Vec<S>> = ROOM.take().and_then(|room| room.downcast().ok()).unwrap_or_default();
    compute(&mut room);
    ROOM.set(Some(room));
}

impl Model for Traced {
    const IS_TRACED: bool = true;

    #[inline(always)]
    fn eval<S: Scalar>(&self, t: Num<S>, u: &[Num<S>], p: &[Num<S>], du: &mut [Num<S>]) {
        let (at, du) =
            (Point { t: t.0, u: Num::peel_slice(u), p: Num::peel_slice(p) }, Num::peel_slice_mut(du));
        match self.0.first.get() {
            // Floats need room only for the sides of guards.
            Some(Some(path)) if TypeId::of::<S>() == TypeId::of::<f64>() && path.guards().is_empty() => {
                path.eval(at, du, &mut Vec::new())
            }
            _ => with_room(|room| self.eval_in(at, du, room)),
        }
    }

    #[inline(always)]
    fn traced(&self) -> Option<&Traced> {
        Some(self)
    }
}

impl fmt::Debug for Traced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Traced")
            .field("states", &self.0.states)
            .field("params", &self.0.params)
            .finish_non_exhaustive()
    }
}
