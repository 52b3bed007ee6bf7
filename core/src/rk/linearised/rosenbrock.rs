//! The linearised stages of a Rosenbrock method, and their transpose.
//!
//! A stage is `M k = f(Y) + M sum(coupling k) + g`, where `g = h gamma J k + h d df/dt` is the field's rate of change at the
//! start of the step. So its derivatives need no iteration, but they do need those of `g`, which are second derivatives.

use super::Part;
use super::back::{Product, StepBack, add_multiple, set_multiple};
use super::butcher::form_argument;
use super::constraints::add_mass;
use super::refinement::{INEXACT, Solver};
use super::tangents::{Tangents, Work, add_row};
use crate::linear::Accuracy;
use crate::number::simd::{Portable, Simd, dispatch};
use crate::problem::{Error, RightSide, State, dimension};
use crate::rk::formula::Formula;
use crate::rk::step::Workspace;

/// The rates of the time and of the state in a stage's `g`.
#[inline(always)]
fn form_rates<M: Formula, F: ?Sized, S: State<Scalar = f64>>(
    work: &Workspace<M, F, S>,
    (stage, h): (usize, f64),
    out: &mut [f64],
) {
    let tableau = work.method.plan().tableau;
    out[0] = h * tableau.steps.halves[stage].1.0;
    out[1..].iter_mut().zip(work.k[stage].components()).for_each(|(out, k)| *out = h * tableau.a[0][0] * k);
}

impl<'a, S: State<Scalar = f64>> Tangents<'a, S> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn push_rosenbrock(
        &mut self,
        simd: impl Simd,
        work: &mut Work<'a, S>,
        t: f64,
        h: f64,
    ) -> Result<(), Error> {
        work.make_factors(t, h)?;
        let (plan, d, size) = (work.method, dimension(&work.u), self.now.len());
        let (mass, start) = ((work.system.task.options.mass.as_deref(), d), work.system.inside(t));
        let accuracy = match work.system.adaptive {
            true => Accuracy { relative: INEXACT * work.system.tolerance.rtol, absolute: INEXACT / h.abs() },
            false => Accuracy::FULL,
        };
        for (stage, &((c, row), (_, coupling))) in plan.tableau.steps.halves.iter().enumerate() {
            form_argument(simd, work, (stage, h), &mut self.point[..d]);
            let at = (work.system.stage_time(t, c, h), &self.point[..d]);
            self.directions.linearise((0, Part::Whole), at, None)?;
            form_rates(work, (stage, h), &mut self.point);
            self.directions.linearise((1, Part::Whole), (start, work.u.components()), Some(&self.point))?;

            let (earlier, slope) = self.k[..(stage + 1) * size].split_at_mut(stage * size);
            slope.fill(0.0);
            self.argument.fill(0.0);
            add_row(simd, &mut self.argument, 1.0, coupling, earlier);
            add_mass::<false>(simd, mass, slope, 1.0, &self.argument);
            self.argument.copy_from_slice(&self.now);
            add_row(simd, &mut self.argument, h, row, earlier);
            self.directions.add_change(0, &self.argument, slope);
            self.directions.add_change(1, &self.now, slope);
            let linear = &mut work.newton.as_mut().expect("an implicit method has it").linear;
            Solver { linear, system: &mut work.system, accuracy, weights: &self.weights }
                .each::<false, false>(simd, 0, slope);
        }
        Ok(())
    }
}

impl<M: Formula, F: RightSide<S> + ?Sized, S: State<Scalar = f64>, P: Product<S>> StepBack<'_, M, F, S, P> {
    #[inline(never)]
    pub(super) fn pull_rosenbrock(&mut self, lambda: &mut S, by_params: &mut [f64]) -> Result<(), Error> {
        let Self { work, product, interval, arguments, mu, w: coupled, implicit, .. } = self;
        let (method, h, start, d) = (work.method, interval.h(), interval.stage_time(0.0), dimension(lambda));
        let (tableau, cpu, mass) =
            (method.plan().tableau, work.system.cpu, work.system.task.options.mass.as_deref());
        let (halves, entry) =
            (tableau.steps.halves, |row: &[f64], j: usize| row.get(j).copied().unwrap_or(0.0));
        let linear = &mut work.newton.as_mut().expect("an implicit method has it").linear;
        linear.linearise(&mut work.system, (interval.t, h), &work.u)?;
        dispatch!(cpu, linear, |simd, linear| linear.factor::<false>(
            simd,
            &work.system,
            0,
            (h * tableau.a[0][0], 0.0)
        ));
        implicit.measure(&work.system, &work.u);
        let accuracy =
            Accuracy { relative: (INEXACT * implicit.goal).max(Accuracy::FULL.relative), absolute: 0.0 };
        for stage in (0..halves.len()).rev() {
            let (w, later) = implicit.w[stage..].split_first_mut().expect("each stage has one");
            set_multiple(w, h * entry(tableau.steps.solution[0], stage), lambda);
            coupled.components_mut().fill(0.0);
            for ((&((_, row), (_, coupling)), later), mu) in
                halves[stage + 1..].iter().zip(later).zip(&mu[stage + 1..])
            {
                add_multiple(w, h * entry(row, stage), mu);
                add_multiple(coupled, entry(coupling, stage), later);
            }
            add_mass::<true>(Portable, (mass, d), w.components_mut(), 1.0, coupled.components());
            let linear = &mut work.newton.as_mut().expect("an implicit method has it").linear;
            let solver = Solver { linear, system: &mut work.system, accuracy, weights: &implicit.sizes };
            dispatch!(cpu, &mut (solver, w.components_mut()), |simd, (solver, w)| solver
                .each::<true, false>(simd, 0, w));
            form_argument(Portable, work, (stage, h), arguments[0].components_mut());
            let at = (interval.stage_time(halves[stage].0.0), &arguments[0]);
            product.pull(Part::Whole, at, w, (&mut mu[stage], by_params))?;
        }
        implicit.residual.resize(d + 1, 0.0);
        for (stage, w) in implicit.w.iter().enumerate() {
            form_rates(work, (stage, h), &mut implicit.residual);
            product.pull_rate((start, &work.u), &implicit.residual, w, (coupled, by_params))?;
            add_multiple(lambda, 1.0, coupled);
            add_multiple(lambda, 1.0, &mu[stage]);
        }
        Ok(())
    }
}
