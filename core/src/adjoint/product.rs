//! Vector-Jacobian products: the user's own, or from a model's graph.

use crate::graph::{Path, Paths, Point, Recording, Route, Symbol, Untraced};
use crate::problem::{Error, Instances, Outcome, State, zeros_like};
use std::cell::RefCell;
use std::sync::Arc;

pub trait Product<S> {
    fn params(&self) -> usize;

    /// Refuses a product that is seen to be wrong at the start of the problem.
    fn check(&self, _t: f64, _u: &S) -> Result<(), Error> {
        Ok(())
    }

    /// Sets `by_u` to `w^T df/du`, and adds `w^T df/dp` to `by_params`.
    fn pull(&mut self, t: f64, u: &S, w: &S, by_u: &mut S, by_params: &mut [f64]) -> Result<(), Error>;
}

pub struct Supplied<P> {
    pub product: P,
    pub params: usize,
}

impl<S: State<Scalar = f64>, R: Outcome, P: Fn(f64, &S, &S, &mut S, &mut [f64]) -> R> Product<S>
    for Supplied<P>
{
    fn params(&self) -> usize {
        self.params
    }

    /// With `w = 0`, a product that adds leaves the sum as it is.
    fn check(&self, t: f64, u: &S) -> Result<(), Error> {
        let (zeros, mut sum) = (zeros_like(u), vec![1.0; self.params]);
        (self.product)(t, u, &zeros, &mut zeros.clone(), &mut sum)
            .into_result()
            .map_err(Error::from_field)?;
        sum.iter().position(|&entry| entry == 0.0).map_or(Ok(()), |index| {
            Err(Error::invalid(format!(
                "the product overwrites by_params[{index}], but must add to it with `+=`"
            )))
        })
    }

    // Inlined, so that the user's code is compiled with the instructions of the sweep.
    #[inline(always)]
    fn pull(&mut self, t: f64, u: &S, w: &S, by_u: &mut S, by_params: &mut [f64]) -> Result<(), Error> {
        by_u.components_mut().fill(0.0);
        (self.product)(t, u, w, by_u, by_params).into_result().map_err(Error::from_field)
    }
}

/// The product of a model.
pub struct Derived<'f, S> {
    model: &'f dyn Instances<S>,
    params: &'f [f64],
    /// Unless the model keeps its own.
    paths: Paths,
    /// The path, if the model is known to have no other.
    only: Option<Arc<Path>>,
    room: Vec<f64>,
}

impl<'f, S: State> Derived<'f, S> {
    pub fn new(model: &'f dyn Instances<S>, params: &'f [f64]) -> Self {
        Self { model, params, paths: Paths::default(), only: None, room: Vec::new() }
    }

    #[inline(never)]
    fn find_and_pull(&mut self, at: Point<'_, f64>, w: &[f64], sums: [&mut [f64]; 2]) -> Result<(), Error> {
        let Self { model, paths, only, room, .. } = self;
        let pull = |route: Route<'_>| match route {
            Route::Path(path) => {
                *only = path.guards().is_empty().then(|| path.clone());
                pull_on(path, at, w, sums)
            }
            Route::Once(recording) => match recording.fault() {
                None | Some(Untraced::Opaque) => {
                    recording.pull(w, sums, room);
                    Ok(())
                }
                Some(fault) => Err(needs_product(fault)),
            },
        };
        match model.traced() {
            Some(traced) => traced.with_route(at, pull),
            None => pull(paths.route(&|t, u, p, du| model.on_symbols(t, u, p, du), at, remembered)),
        }
    }
}

#[inline]
fn pull_on(path: &Path, at: Point<'_, f64>, w: &[f64], mut sums: [&mut [f64]; 2]) -> Result<(), Error> {
    let program = path.reverse_product().ok_or_else(|| needs_product(Untraced::TooLarge))?;
    program.run(&[&[at.t], at.u, at.p, w], &mut sums, &mut Vec::new());
    Ok(())
}

/// As [`Product::pull`], for `weight` times the difference that a guard compares with zero.
pub fn pull_guard(
    (path, guard): (&Path, usize),
    at: Point<'_, f64>,
    weight: f64,
    sums: [&mut [f64]; 2],
) -> Result<(), Error> {
    let difference = |t, u: &[Symbol], p: &[Symbol], du: &mut [Symbol]| {
        let [x, y] = path.sides(Point { t, u, p }, &mut Vec::new())[guard];
        du[0] = x - y;
    };
    let mut weights = vec![0.0; at.u.len()];
    weights[0] = weight;
    pull_on(&Path::trace(&difference, at)?, at, &weights, sums)
}

#[cold]
fn needs_product(fault: Untraced) -> Error {
    Error::from(fault).within("reverse mode needs `gradient_with`")
}

impl<S: State<Scalar = f64>> Product<S> for Derived<'_, S> {
    fn params(&self) -> usize {
        self.params.len()
    }

    #[inline]
    fn pull(&mut self, t: f64, u: &S, w: &S, by_u: &mut S, by_params: &mut [f64]) -> Result<(), Error> {
        let (at, sums) = (Point { t, u: u.components(), p: self.params }, [by_u.components_mut(), by_params]);
        match &self.only {
            Some(path) => pull_on(path, at, w.components(), sums),
            None => self.find_and_pull(at, w.components(), sums),
        }
    }
}

/// The path of a recording. A training loop asks for the same one with each new problem, and a model has nowhere to
/// keep it, so each thread keeps its last few. They are told apart by all that was recorded, since a model may read
/// data that have changed.
fn remembered(recording: &Recording) -> Result<Arc<Path>, Untraced> {
    const MOST_PATHS: usize = 8;
    /// These take about 50 MB.
    const MOST_NODES: usize = 1 << 19;
    thread_local! {
        static KEPT: RefCell<Vec<(Recording, Arc<Path>)>> = const { RefCell::new(Vec::new()) };
    }
    KEPT.with_borrow_mut(|kept| {
        if let Some((_, path)) = kept.iter().find(|(known, _)| known == recording) {
            return Ok(path.clone());
        }
        let path = Arc::new(Path::new(recording)?);
        if let Some(room) = MOST_NODES.checked_sub(recording.size()) {
            while kept.len() >= MOST_PATHS || kept.iter().map(|(known, _)| known.size()).sum::<usize>() > room
            {
                kept.remove(0);
            }
            kept.push((recording.clone(), path.clone()));
        }
        Ok(path)
    })
}
