//! The explicit and Rosenbrock steps, for the lanes of a batch.

use super::{Inputs, explicit, nodes, rosenbrock, sum};
use crate::graph::{Path, Point, Symbol};
use crate::number::Scalar;
use crate::number::simd::Fusing;
use crate::problem::Options;
use crate::rk::declared::{Family, Tableau};
use crate::rk::plan::{Plan, joined_error};
use crate::rk::polynomial::evaluate_slices;
use crate::stepping::{Attempt, Departure, SymbolicScheme, Tuning};

struct InLanes<'t>(Plan<'t>);

/// `None` unless the method has such a step, and an error estimate if the `options` need one.
pub fn in_lanes<'t>(tableau: &'t Tableau, options: &Options) -> Option<Box<dyn SymbolicScheme + 't>> {
    let has_step = match tableau.family {
        Family::Rosenbrock => !tableau.steps.halves.is_empty(),
        family => tableau.explicit && family.is_butcher(),
    };
    let has_estimate = tableau.estimate.as_ref().is_some_and(|estimate| estimate.start_weight == 0.0);
    (has_step && (has_estimate || !options.adaptive())).then(|| Box::new(InLanes(Plan::of(tableau))) as _)
}

impl SymbolicScheme for InLanes<'_> {
    fn key(&self) -> [usize; 4] {
        super::key(self.0.tableau)
    }

    fn tuning(&self) -> Tuning {
        self.0.tuning(self.0.estimate_order)
    }

    fn evaluations(&self) -> usize {
        self.0.stages - usize::from(self.0.ends_on_slope)
    }

    fn carried(&self, d: usize) -> usize {
        d * usize::from(self.0.ends_on_slope)
    }

    fn rows(&self) -> usize {
        if self.0.sure_interpolant { 1 + self.0.tableau.steps.dense.len() } else { 0 }
    }

    fn begin(&self, field: &Path, at: Point<'_, Symbol>, _: Symbol) -> Option<Vec<Symbol>> {
        Some(if self.0.ends_on_slope { field.retrace(at) } else { Vec::new() })
    }

    fn attempt(
        &self,
        Departure { field, h, time, u, p, carried, norm, precision }: Departure<'_>,
    ) -> Option<Attempt> {
        let (plan, steps, d) = (&self.0, &self.0.tableau.steps, u.len());
        let times: Vec<_> = nodes(plan).map(time).collect();
        let inputs = Inputs { h, times: &times, u, p, first: carried };
        let (mut outputs, mut flaw) = match plan.tableau.explicit {
            true => {
                ([carried, &explicit::step(Fusing, plan, field, inputs)].concat(), Symbol::constant(-0.0))
            }
            false => {
                let mut outputs = rosenbrock::step(Fusing, plan, field, inputs)?;
                // The bound is on a square, and rounding grows with its root.
                let most = Symbol::constant(rosenbrock::MOST_GROWTH * (f64::EPSILON / precision.0));
                let flaw = outputs.pop()?.if_less(most, Symbol::constant(0.0), Symbol::constant(f64::NAN));
                (outputs, flaw)
            }
        };
        let mut errors = outputs.split_off(outputs.len() - steps.errors.len() * d);
        let next = outputs.split_off(outputs.len() - d);
        let mut k: Vec<_> = outputs.chunks(d).take(plan.stages).map(<[_]>::to_vec).collect();
        if let Some(norm) = norm {
            if !plan.tableau.explicit && !field.is_polynomial() {
                let end = Point { t: time(1.0), u: &next, p };
                rosenbrock::allow_for_collapse(Fusing, plan, field, (inputs, end), &mut errors)?;
            }
            let error = errors.chunks(d).map(|error| norm(error, &next)).reduce(joined_error)?;
            flaw = flaw + error;
        }
        let carried = if plan.ends_on_slope { k[plan.end].clone() } else { Vec::new() };
        let mut rows = Vec::new();
        if self.rows() > 0 {
            for &(node, row) in steps.dense_stages {
                k.push(field.retrace(Point { t: time(node), u: &sum(Fusing, Some(u), h, row, &k), p }));
            }
            rows.extend(next.iter().zip(u).map(|(&next, &u)| next - u));
            rows.extend(steps.dense.iter().flat_map(|weights| sum(Fusing, None, h, weights, &k)));
        }
        Some(Attempt { next, error: flaw, carried, rows })
    }

    fn interpolate(&self, rows: &[Symbol], start: &[Symbol], theta: Symbol) -> Vec<Symbol> {
        let mut out = start.to_vec();
        evaluate_slices(rows, start, theta, &mut out);
        out
    }
}
