//! Vector-Jacobian products: the user's own, or read off a tape.

use super::tape::{Tape, Variable};
use crate::number::Scalar;
use crate::problem::{Error, ErrorKind, Field, Outcome, State, zeros_like};

/// Where a stage evaluated the field.
pub struct Point<'p, S> {
    pub stage: usize,
    pub t: f64,
    pub u: &'p S,
}

pub trait Product<S> {
    /// The gradient's error is estimated at least once in this many steps.
    const CHECK_EVERY: usize;

    fn params(&self) -> usize;

    /// Refuses a product that is seen to be wrong at the start of the problem.
    fn check(&self, _t: f64, _u: &S) -> Result<(), Error> {
        Ok(())
    }

    /// Says that the stages have moved to new points.
    fn forget(&mut self) {}

    /// Adds `w^T df/du` to `by_u` and `w^T df/dp` to `by_params`.
    fn pull(&mut self, point: Point<'_, S>, w: &S, by_u: &mut S, by_params: &mut [f64]) -> Result<(), Error>;
}

pub struct Supplied<P> {
    pub product: P,
    pub params: usize,
}

impl<S: State<Scalar = f64>, R: Outcome, P: Fn(f64, &S, &S, &mut S, &mut [f64]) -> R> Product<S>
    for Supplied<P>
{
    // An estimate costs as many products as the step itself.
    const CHECK_EVERY: usize = 4;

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
    fn pull(&mut self, point: Point<'_, S>, w: &S, by_u: &mut S, by_params: &mut [f64]) -> Result<(), Error> {
        (self.product)(point.t, point.u, w, by_u, by_params).into_result().map_err(Error::from_field)
    }
}

/// One evaluation of a model.
#[derive(Clone)]
struct Recorded {
    tape: Tape,
    du: Vec<Variable>,
    current: bool,
}

pub struct Taped<'f, F> {
    field: &'f F,
    /// The inputs, which the tapes number in this order.
    params: Vec<Variable>,
    u: Vec<Variable>,
    blank: Tape,
    stages: Vec<Recorded>,
    /// The cotangents of the state and the nodes. All zero between products.
    cotangents: Vec<f64>,
}

impl<'f, F> Taped<'f, F> {
    pub fn new<S: State<Scalar = f64>>(field: &'f F, start: &S) -> Self
    where
        F: Field<S>,
    {
        let blank = Tape::new(field.parameters().len() + start.components().len());
        let params = field.parameters().iter().enumerate().map(|(i, &value)| blank.input(i, value)).collect();
        Self { field, params, u: Vec::new(), blank, stages: Vec::new(), cotangents: Vec::new() }
    }

    fn record<S: State<Scalar = f64>>(&mut self, point: &Point<'_, S>) -> Result<(), Error>
    where
        F: Field<S>,
    {
        let (Recorded { tape, du, current }, u) = (&mut self.stages[point.stage], point.u.components());
        self.u.clear();
        self.u.extend(u.iter().zip(self.params.len()..).map(|(&value, index)| tape.input(index, value)));
        du.clear();
        du.resize(u.len(), Variable::constant(0.0));
        if !tape.record(|| self.field.eval_generic(Variable::constant(point.t), &self.u, &self.params, du)) {
            return Err(Error::new(ErrorKind::TooLarge, "the field has more than 4e9 operations to record"));
        }
        if !du.iter().all(|&result| tape.holds(result)) {
            return Err(Error::unsupported(
                "the model computes on other threads, which reverse mode cannot record; use `gradient_with`",
            ));
        }
        self.cotangents.resize(self.cotangents.len().max(u.len() + tape.nodes.len()), 0.0);
        *current = true;
        Ok(())
    }
}

impl<F: Field<S>, S: State<Scalar = f64>> Product<S> for Taped<'_, F> {
    // An estimate reuses the step's tapes.
    const CHECK_EVERY: usize = 1;

    fn params(&self) -> usize {
        self.params.len()
    }

    fn forget(&mut self) {
        self.stages.iter_mut().for_each(|stage| stage.current = false);
    }

    #[inline(never)]
    fn pull(&mut self, point: Point<'_, S>, w: &S, by_u: &mut S, by_params: &mut [f64]) -> Result<(), Error> {
        if self.stages.len() <= point.stage {
            self.stages.resize(
                point.stage + 1,
                Recorded { tape: self.blank.clone(), du: Vec::new(), current: false },
            );
        }
        if !self.stages[point.stage].current {
            self.record(&point)?;
        }
        self.stages[point.stage].pull(w.components(), by_u.components_mut(), by_params, &mut self.cotangents);
        Ok(())
    }
}

impl Recorded {
    #[inline]
    fn pull(&self, w: &[f64], by_u: &mut [f64], by_params: &mut [f64], cotangents: &mut [f64]) {
        let mut add = |cotangents: &mut [f64], node: usize, amount: f64| match by_params.get_mut(node) {
            Some(sum) => *sum += amount,
            None => cotangents[node - by_params.len()] += amount,
        };
        // What the loss does not depend on contributes nothing, even where it is infinitely steep.
        for (result, &w) in self.du.iter().zip(w).filter(|(_, w)| **w != 0.0) {
            if let Some((node, slope)) = result.source() {
                add(cotangents, node, w * slope);
            }
        }
        for (index, node) in self.tape.nodes.iter().enumerate().rev() {
            let cotangent = std::mem::take(&mut cotangents[w.len() + index]);
            for (input, slope) in node.inputs.into_iter().zip(node.slopes) {
                if cotangent != 0.0 && slope != 0.0 {
                    add(cotangents, input as usize, cotangent * slope);
                }
            }
        }
        for (sum, cotangent) in by_u.iter_mut().zip(cotangents) {
            *sum += std::mem::take(cotangent);
        }
    }
}
