//! An explicit step and a traced field, as one piece of machine code.
//!
//! The step is traced through the functions that take it on numbers, so it rounds exactly as they do.

use super::combine::combine_row;
use super::declared::Tableau;
use super::declared::unrolled::{Stages, Sums, Terms};
use super::formula::{Formula, StagesByRow, SumsByRow};
use super::plan::Plan;
use crate::graph::{Output, Path, Point, Program, Reads, Symbol};
use crate::number::Scalar;
use crate::number::simd::{Simd, dispatch};
use crate::problem::{State, System};
use std::any::TypeId;
use std::convert::Infallible;
use std::sync::Arc;

pub struct Fused<'a, S: State> {
    /// From h, the stages' times, u, p and the first slope, to the other slopes, the result and the error estimates.
    program: Arc<Program>,
    /// Empty unless the field reads them.
    times: Vec<S::Scalar>,
    params: &'a [S::Scalar],
}

impl<'a, S: State> Fused<'a, S> {
    /// `None` unless the field is a small traced model of `f64` that cannot switch.
    #[inline(never)]
    pub fn new(plan: &Plan, system: &System<'a, S>) -> Option<Self> {
        let (task, Tableau { a, b, c, steps, explicit, family, .. }) = (system.task, plan.tableau);
        let traced = task.field.traced().filter(|_| {
            *explicit && family.is_butcher() && TypeId::of::<S::Scalar>() == TypeId::of::<f64>()
        })?;
        let at = Point {
            t: Scalar::constant(task.options.span.0),
            u: task.start.components(),
            p: task.field.parameters(),
        };
        let path = traced.usual_path(at, &mut Vec::new())?;
        if path.guards().iter().any(|guard| guard.reads != Reads::default()) {
            return None;
        }
        let times = vec![at.t; if path.reads().time { plan.stages } else { 0 }];
        // Coefficients are `'static`, so their addresses tell methods apart.
        let wide = dispatch!(system.cpu, &mut (), |simd, ()| simd.is_wide());
        let key = [
            a.as_ptr().addr(),
            b.as_ptr().addr(),
            c.as_ptr().addr(),
            steps.errors.as_ptr().addr(),
            wide.into(),
        ];
        let program = path.compiled_with(key, || {
            dispatch!(system.cpu, &mut (), |simd, ()| trace(
                simd,
                plan,
                path,
                [1, times.len(), at.u.len(), at.p.len(), at.u.len()]
            ))
        })?;
        Some(Self { program, times, params: at.p })
    }

    /// Takes the step from `u`, given `k[0]`. `sums` are the result, and the error estimates that there are.
    #[inline(always)]
    pub fn step<'s>(
        &mut self,
        (plan, system): (&Plan, &mut System<S>),
        (t, h): (f64, f64),
        u: &S,
        k: &'s mut [S],
        sums: [Option<&'s mut S>; 3],
    ) {
        for (time, &c) in self.times.iter_mut().zip(plan.tableau.c) {
            *time = Scalar::constant(system.stage_time(t, c, h).value());
        }
        system.stats.evaluations += plan.stages - 1;
        let (first, later) = k.split_at_mut(1);
        let inputs =
            [&[Scalar::constant(h)], &self.times[..], u.components(), self.params, first[0].components()];
        self.program.run_compiled(
            &inputs,
            later.iter_mut().chain(sums.into_iter().map_while(|sum| sum)).map(S::components_mut),
        );
    }
}

#[inline(never)]
fn trace(simd: impl Simd, plan: &Plan, path: &Path, inputs: [usize; 5]) -> Option<Program> {
    if path.size() * plan.stages > Program::LARGEST_COMPILED {
        return None;
    }
    let outputs = vec![Output::Set(inputs[2]); plan.stages + plan.tableau.steps.errors.len()];
    let program = Program::record(&inputs, &outputs, |inputs| {
        let &[&[h], times, u, p, first] = inputs else { unreachable!("these are the inputs") };
        let mut step =
            Symbolic { simd, path, h, times, u, p, base: Some(u), k: vec![first.to_vec()], sums: Vec::new() };
        let Ok(()) = plan.stages(&mut step);
        // Where the result is the last stage's argument, the graph shares it.
        plan.solution(&mut step);
        step.base = None;
        plan.errors(&mut step);
        [step.k[1..].concat(), step.sums].concat()
    });
    program.ok().filter(Program::compile)
}

/// The step's operations on symbols.
struct Symbolic<'s, I> {
    simd: I,
    path: &'s Path,
    h: Symbol,
    times: &'s [Symbol],
    u: &'s [Symbol],
    p: &'s [Symbol],
    /// What sums are added to.
    base: Option<&'s [Symbol]>,
    k: Vec<Vec<Symbol>>,
    sums: Vec<Symbol>,
}

impl<I: Simd> Symbolic<'_, I> {
    fn sum_of(&self, weights: &[f64]) -> Vec<Symbol> {
        let mut sum = self.u.to_vec();
        combine_row(self.simd, (&mut sum, self.base), self.h, weights, |j| &self.k[j]);
        sum
    }
}

impl<I: Simd> StagesByRow for Symbolic<'_, I> {
    fn stage_by_row(&mut self, stage: usize, _c: f64, a: &[f64]) -> Result<(), Infallible> {
        let t = self.times.get(stage).copied().unwrap_or(Symbol::constant(0.0));
        self.k.push(self.path.retrace(Point { t, u: &self.sum_of(a), p: self.p }));
        Ok(())
    }
}

impl<I: Simd> SumsByRow for Symbolic<'_, I> {
    fn sum_by_row(&mut self, _row: usize, weights: &[f64]) {
        self.sums.extend(self.sum_of(weights));
    }
}

impl<I: Simd> Stages for Symbolic<'_, I> {
    type Error = Infallible;

    fn stage<const N: usize>(&mut self, stage: usize, c: f64, a: Terms<N>) -> Result<(), Infallible> {
        self.stage_by_row(stage, c, &full_row(&a))
    }
}

impl<I: Simd> Sums for Symbolic<'_, I> {
    fn sum<const N: usize>(&mut self, row: usize, weights: Terms<N>) {
        self.sum_by_row(row, &full_row(&weights));
    }
}

fn full_row(terms: &[(usize, f64)]) -> Vec<f64> {
    let mut row = vec![0.0; terms.last().map_or(0, |&(stage, _)| stage + 1)];
    terms.iter().for_each(|&(stage, weight)| row[stage] = weight);
    row
}
