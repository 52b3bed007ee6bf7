//! A field in two parts, of which one is stiff.

use super::{FieldError, RightSide, Slope, State, TimeOf};
use crate::number::simd::{Cpu, Portable};
use crate::number::slices::add_scaled;

/// The sum of an explicit part and a stiff one.
#[derive(Clone, Copy, Debug)]
pub struct Split<F, G>(pub(super) F, pub(super) G);

impl<S: State, F: RightSide<S>, G: RightSide<S>> Slope<S, TimeOf<S>> for Split<F, G> {
    fn eval(&self, t: TimeOf<S>, u: &S, du: &mut S) -> Result<(), FieldError> {
        self.value(Cpu::detect(true), t, u, du)
    }
}

impl<S: State, F: RightSide<S>, G: RightSide<S>> RightSide<S> for Split<F, G> {
    #[inline]
    fn value(&self, cpu: Cpu, t: TimeOf<S>, u: &S, du: &mut S) -> Result<(), FieldError> {
        // Either part may overwrite its result, so they cannot share one.
        let mut stiff = u.clone();
        self.0.value(cpu, t, u, du)?;
        self.1.value(cpu, t, u, &mut stiff)?;
        add_scaled(Portable, du.components_mut(), 1.0, stiff.components());
        Ok(())
    }

    fn parts(&self) -> Option<[&dyn RightSide<S>; 2]> {
        Some([&self.0, &self.1])
    }

    fn lacks_parameters(&self) -> bool {
        self.0.lacks_parameters() || self.1.lacks_parameters()
    }

    fn invariants(&self) -> usize {
        self.0.invariants()
    }

    fn invariant(&self, index: usize, t: f64, u: &S) -> S::Scalar {
        self.0.invariant(index, t, u)
    }

    fn invariant_gradient(&self, index: usize, t: f64, u: &S, out: &mut S) -> bool {
        self.0.invariant_gradient(index, t, u, out)
    }
}
