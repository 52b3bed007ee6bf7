//! A method as a solver runs it: by the unrolled code of its type, or by the rows of its tableau.

use super::declared::unrolled::{AdjointStages, Stages, Sums, Unrolled};
use super::declared::{Family, Method};
use super::families::weights::Stage;
use super::plan::Plan;
use crate::problem::Error;

/// [`Stages`] from a full row of A.
pub trait StagesByRow: Stages {
    fn stage_by_row(&mut self, stage: usize, c: f64, a: &[f64]) -> Result<(), Self::Error>;
}

/// [`Sums`] from a full row of weights.
pub trait SumsByRow: Sums {
    fn sum_by_row(&mut self, row: usize, weights: &[f64]);
}

/// Its functions are those of [`Unrolled`]. By default they go by rows.
pub trait Formula: Copy {
    /// Whether it can need Newton's iteration, and extrapolation. Where not, those are not compiled.
    const MAY_BE_IMPLICIT: bool = true;
    const MAY_BE_IMPRECISE: bool = true;
    /// Whether it is known to have no error estimate.
    const LACKS_ESTIMATE: bool = false;
    /// Its family, if that is known.
    const FAMILY: Option<Family> = None;
    /// Whether it is one of those that a solve can change between. They are plain tableaus or Rosenbrock methods.
    const IS_CHOSEN: bool = false;

    fn plan(&self) -> &Plan<'_>;

    #[inline(always)]
    fn is_stabilised(&self) -> bool {
        false
    }

    #[inline(always)]
    fn stages<K: StagesByRow>(&self, kernel: &mut K) -> Result<(), K::Error> {
        for stage in 1..self.plan().stages {
            kernel.stage_by_row(
                stage,
                self.plan().tableau.c[stage],
                &self.plan().tableau.a[stage][..stage],
            )?;
        }
        Ok(())
    }
    #[inline(always)]
    fn dense_stages<K: StagesByRow>(&self, kernel: &mut K) -> Result<(), K::Error> {
        for (&(c, row), stage) in self.plan().tableau.steps.dense_stages.iter().zip(self.plan().stages..) {
            kernel.stage_by_row(stage, c, row)?;
        }
        Ok(())
    }
    #[inline(always)]
    fn halves(&self, kernel: &mut impl Stage) -> Result<(), Error> {
        for (stage, &(first, second)) in self.plan().tableau.steps.halves.iter().enumerate() {
            kernel.evaluate(stage, first, second)?;
        }
        Ok(())
    }
    #[inline(always)]
    fn solution(&self, kernel: &mut impl SumsByRow) {
        sum_rows(kernel, self.plan().tableau.steps.solution);
    }
    #[inline(always)]
    fn errors(&self, kernel: &mut impl SumsByRow) {
        sum_rows(kernel, self.plan().tableau.steps.errors);
    }
    #[inline(always)]
    fn dense(&self, kernel: &mut impl SumsByRow) {
        sum_rows(kernel, self.plan().tableau.steps.dense);
    }
    /// None unless there is unrolled code for it.
    #[inline(always)]
    fn adjoint<K: AdjointStages>(&self, _kernel: &mut K) -> Option<Result<(), K::Error>> {
        None
    }
}

/// Whether a formula with this plan is of a family. Where its type says no, what depends on that is not compiled.
macro_rules! is {
    ($formula:ty, $plan:expr, $($family:ident)|+) => {
        const {
            let family = if <$formula>::IS_CHOSEN { Some($crate::Family::Rosenbrock) } else { <$formula>::FAMILY };
            matches!(family, None | Some($($crate::Family::$family)|+))
        }
            && matches!($plan.tableau.family, $($crate::Family::$family)|+)
    };
}
pub(super) use is;

impl<M: Method> Formula for M {
    const MAY_BE_IMPLICIT: bool = !M::EXPLICIT;
    const MAY_BE_IMPRECISE: bool = !Plan::of(M::TABLEAU).precise;
    const LACKS_ESTIMATE: bool = M::TABLEAU.estimate.is_none();
    const FAMILY: Option<Family> = Some(M::TABLEAU.family);

    #[inline(always)]
    fn plan(&self) -> &Plan<'_> {
        const { &Plan::of(M::TABLEAU) }
    }
    #[inline(always)]
    fn stages<K: StagesByRow>(&self, kernel: &mut K) -> Result<(), K::Error> {
        <M as Unrolled>::stages(kernel)
    }
    #[inline(always)]
    fn dense_stages<K: StagesByRow>(&self, kernel: &mut K) -> Result<(), K::Error> {
        <M as Unrolled>::dense_stages(kernel)
    }
    #[inline(always)]
    fn halves(&self, kernel: &mut impl Stage) -> Result<(), Error> {
        <M as Unrolled>::halves(kernel)
    }
    #[inline(always)]
    fn solution(&self, kernel: &mut impl SumsByRow) {
        <M as Unrolled>::solution(kernel);
    }
    #[inline(always)]
    fn errors(&self, kernel: &mut impl SumsByRow) {
        <M as Unrolled>::errors(kernel);
    }
    #[inline(always)]
    fn dense(&self, kernel: &mut impl SumsByRow) {
        <M as Unrolled>::dense(kernel);
    }
    #[inline(always)]
    fn adjoint<K: AdjointStages>(&self, kernel: &mut K) -> Option<Result<(), K::Error>> {
        Some(<M as Unrolled>::adjoint(kernel))
    }
}

impl Formula for Plan<'_> {
    #[inline(always)]
    fn plan(&self) -> &Plan<'_> {
        self
    }
}

#[inline(always)]
pub fn sum_rows(kernel: &mut impl SumsByRow, rows: &[&[f64]]) {
    for (row, weights) in rows.iter().enumerate() {
        kernel.sum_by_row(row, weights);
    }
}
