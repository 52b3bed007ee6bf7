//! Lets [`Stepper`](crate::Stepper) step candle's tensors, so that autograd trains through any explicit method.

use candle_core::Tensor;

use crate::{Combine, FieldError};

impl Combine for Tensor {
    type Time = f64;

    fn combine<const N: usize>(
        &mut self,
        base: &Self,
        h: f64,
        terms: [(f64, &Self); N],
    ) -> Result<(), FieldError> {
        // The small terms are added up first, which matters in single precision.
        let mut scaled = terms.into_iter().map(|(weight, term)| term * (h * weight));
        *self = match scaled.next() {
            Some(first) => (base + scaled.try_fold(first?, |sum, term| sum + term?)?)?,
            None => base.clone(),
        };
        Ok(())
    }
}
