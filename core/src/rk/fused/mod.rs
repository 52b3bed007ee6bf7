//! A step and a traced field, as one piece of machine code.
//!
//! An explicit step is traced through the functions that take it on numbers, so it rounds exactly as they do.

mod explicit;
mod lanes;
mod rosenbrock;

pub use lanes::in_lanes;

use super::declared::{Family, Tableau};
use super::plan::Plan;
use crate::graph::{Output, Path, Point, Program, Reads, Symbol};
use crate::number::Scalar;
use crate::number::simd::{Simd, dispatch};
use crate::problem::{State, System};
use std::any::TypeId;
use std::sync::Arc;

pub struct Fused<'a, S: State> {
    /// From the [`Inputs`] to the slopes, the result and the error estimates. A Rosenbrock step's slopes end with the field
    /// at its start, and its estimates with the growth in its factors.
    program: Arc<Program>,
    /// Each stage's node, and its time. Empty unless the field reads that.
    nodes: Vec<f64>,
    times: Vec<S::Scalar>,
    params: &'a [S::Scalar],
    is_rosenbrock: bool,
}

/// What a step is traced on.
#[derive(Clone, Copy)]
struct Inputs<'s> {
    h: Symbol,
    times: &'s [Symbol],
    u: &'s [Symbol],
    p: &'s [Symbol],
    /// The first slope, if the step before has left it.
    first: &'s [Symbol],
}

impl<'s> Inputs<'s> {
    fn point(&self, stage: usize, u: &'s [Symbol]) -> Point<'s, Symbol> {
        Point { t: self.times.get(stage).copied().unwrap_or(Symbol::constant(0.0)), u, p: self.p }
    }
}

impl<'a, S: State> Fused<'a, S> {
    /// `None` unless the field is a small traced model of `f64` that cannot switch.
    #[inline(never)]
    pub fn new(plan: &Plan, system: &System<'a, S>) -> Option<Self> {
        let (task, Tableau { steps, explicit, family, .. }) = (system.task, plan.tableau);
        let is_rosenbrock = *family == Family::Rosenbrock;
        let suits = match is_rosenbrock {
            // Machine code does not look for a Jacobian that collapses within a step. A polynomial's cannot.
            true => {
                system.survey.polynomial
                    && task.options.mass.is_none()
                    && !task.field.has_jacobian()
                    && !steps.halves.is_empty()
            }
            false => *explicit && family.is_butcher(),
        };
        let traced = task
            .field
            .traced()
            .filter(|_| cfg!(feature = "jit") && suits && TypeId::of::<S::Scalar>() == TypeId::of::<f64>())?;
        let at = Point {
            t: Scalar::constant(task.options.span.0),
            u: task.start.components(),
            p: task.field.parameters(),
        };
        let path = traced.usual_path(at, &mut Vec::new())?;
        if path.guards().iter().any(|guard| guard.reads != Reads::default()) {
            return None;
        }
        let nodes: Vec<_> = nodes(plan).filter(|_| path.reads().time).collect();
        let wide = dispatch!(system.cpu, &mut (), |simd, ()| simd.is_wide());
        let [a, b, c, errors] = key(plan.tableau);
        let key = [a, b, c, errors, wide.into()];
        let lengths = [1, nodes.len(), at.u.len(), at.p.len(), at.u.len() * usize::from(plan.ends_on_slope)];
        let program = path.compiled_with(key, || {
            dispatch!(system.cpu, &mut (), |simd, ()| trace(simd, plan, path, lengths))
        })?;
        Some(Self { program, times: vec![at.t; nodes.len()], nodes, params: at.p, is_rosenbrock })
    }

    /// Takes the step from `u`, and evaluates the field there unless the step before has. `sums` are the result, and the
    /// error estimates that there are. Returns false if it needs pivots, and must be taken again.
    #[inline(always)]
    pub fn step<'s>(
        &mut self,
        (plan, system): (&Plan, &mut System<S>),
        (t, h): (f64, f64),
        u: &S,
        k: &'s mut [S],
        sums: [Option<&'s mut S>; 3],
    ) -> bool {
        for (time, &c) in self.times.iter_mut().zip(&self.nodes) {
            *time = Scalar::constant(system.stage_time(t, c, h).value());
        }
        system.stats.evaluations += plan.stages - 1;
        let ((stages, rest), mut growth) = (k.split_at_mut(plan.stages), [Scalar::constant(0.0)]);
        let (first, later) = stages.split_at_mut(plan.ends_on_slope.into());
        let first = first.first().map_or(&[][..], S::components);
        let inputs = [&[Scalar::constant(h)], &self.times[..], u.components(), self.params, first];
        let ([next, error, second], field) = (sums, rest.last_mut().filter(|_| self.is_rosenbrock));
        let more = [
            field.map(S::components_mut),
            next.map(S::components_mut),
            error.map(S::components_mut),
            second.map(S::components_mut),
            self.is_rosenbrock.then_some(&mut growth[..]),
        ];
        self.program.run_compiled(&inputs, later.iter_mut().map(S::components_mut), more);
        growth[0].value() < rosenbrock::MOST_GROWTH
    }
}

/// Coefficients are `'static`, so their addresses tell methods apart.
fn key(Tableau { a, b, c, steps, .. }: &Tableau) -> [usize; 4] {
    [a.as_ptr().addr(), b.as_ptr().addr(), c.as_ptr().addr(), steps.errors.as_ptr().addr()]
}

fn nodes(&Plan { tableau, stages, .. }: &Plan) -> impl Iterator<Item = f64> {
    (0..stages).map(|stage| match stage {
        0 => 0.0,
        _ if tableau.family == Family::Rosenbrock => tableau.steps.halves[stage].0.0,
        _ => tableau.c[stage],
    })
}

#[inline(never)]
fn trace(simd: impl Simd, plan: &Plan, path: &Path, lengths: [usize; 5]) -> Option<Program> {
    let is_rosenbrock = plan.tableau.family == Family::Rosenbrock;
    // A large explicit step is faster in loops, which use SIMD. A Rosenbrock step has its sparse factors to gain.
    let limit = Program::LARGEST_COMPILED * if is_rosenbrock { 2 } else { 1 };
    if path.size() * plan.stages > limit {
        return None;
    }
    let slopes = plan.stages + usize::from(is_rosenbrock) - usize::from(plan.ends_on_slope);
    let mut outputs = vec![Output::Set(lengths[2]); slopes + 1 + plan.tableau.steps.errors.len()];
    outputs.extend(is_rosenbrock.then_some(Output::Set(1)));
    Program::compiled(&lengths, &outputs, limit, |inputs| {
        let &[&[h], times, u, p, first] = inputs else { unreachable!("these are the inputs") };
        let inputs = Inputs { h, times, u, p, first };
        if is_rosenbrock {
            rosenbrock::step(simd, plan, path, inputs)
        } else {
            Some(explicit::step(simd, plan, path, inputs))
        }
    })
}

/// `base + h sum(weight slope)`, rounded as on numbers.
fn sum(
    simd: impl Simd,
    base: Option<&[Symbol]>,
    h: Symbol,
    weights: &[f64],
    k: &[Vec<Symbol>],
) -> Vec<Symbol> {
    let mut sum = k[0].clone();
    super::combine::combine_row(simd, (&mut sum, base), h, weights, |j| &k[j]);
    sum
}

/// The result and the error estimates.
fn sums(simd: impl Simd, plan: &Plan, inputs: Inputs, k: &[Vec<Symbol>]) -> Vec<Symbol> {
    let steps = &plan.tableau.steps;
    let result = steps.solution.iter().map(|weights| sum(simd, Some(inputs.u), inputs.h, weights, k));
    result.chain(steps.errors.iter().map(|weights| sum(simd, None, inputs.h, weights, k))).flatten().collect()
}
