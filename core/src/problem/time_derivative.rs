//! The derivative of the field by time, at a fixed state.

use super::instances::Directed;
use super::{Error, Nature, RightSide, State, System, TimeOf, dimension};
use crate::number::difference::{Stencil, slopes};
use crate::number::{Real, Scalar, Tangent, Time};

impl<S: State> System<'_, S> {
    /// Writes `df/dt` at `(t, u)`, where the field is `base`, to `out`. It is for a step `h`, and looks only inside
    /// that. A closure that does not read the time costs one evaluation.
    #[inline(always)]
    pub fn time_derivative<F: RightSide<S> + ?Sized>(
        &mut self,
        field: &F,
        (t, h): (f64, f64),
        (u, base): (&S, &S),
        scratch: &mut S,
        (out, duals): (&mut S, &mut Vec<Directed<S>>),
    ) -> Result<(), Error> {
        // This share of a step leaves about as much rounding as curvature in a difference of second order.
        let offset = TimeOf::<S>::EPSILON.sqrt().sqrt() * h;
        let is_same = |(x, y): (&S::Scalar, &S::Scalar)| x.same(*y);
        let may_vary = self.survey.reads_time || self.nature != Nature::Smooth;
        if may_vary {
            self.eval_with(field, self.inside(t + offset), u, scratch)?;
        }
        if !may_vary || scratch.components().iter().zip(base.components()).all(is_same) {
            out.components_mut().fill(Scalar::constant(0.0));
            return Ok(());
        }
        if self.exact_time_derivative(t, u, out, duals) {
            return Ok(());
        }
        self.time_difference((t, offset), (u, base), scratch, out)
    }

    /// Returns false unless the field is a model, and its derivative finite.
    fn exact_time_derivative(&self, t: f64, u: &S, out: &mut S, duals: &mut Vec<Directed<S>>) -> bool {
        let (field, d, zero) = (self.task.field, dimension(u), Scalar::constant(0.0));
        let Some(model) = field.model() else { return false };
        duals.clear();
        duals.resize(d, Tangent::fixed(zero));
        duals.extend(u.components().iter().chain(field.parameters()).map(|&x| Tangent::fixed(x)));
        let (du, rest) = duals.split_at_mut(d);
        let (u, p) = rest.split_at(d);
        let mut time: Directed<S> = Scalar::constant(self.inside(t).value());
        time.slopes[0] = Scalar::constant(1.0);
        model.on_duals(time, u, p, du);
        out.components_mut().iter_mut().zip(du).for_each(|(out, du)| *out = du.slopes[0]);
        out.components().iter().all(|x| x.finite())
    }

    fn time_difference(
        &mut self,
        (t, offset): (f64, f64),
        (u, base): (&S, &S),
        scratch: &mut S,
        out: &mut S,
    ) -> Result<(), Error> {
        let (start, mut sample) = (self.inside(t).value(), base.clone());
        let mut along = |offset: f64, out: &mut [S::Scalar]| {
            self.eval(t + offset, u, scratch)?;
            out.copy_from_slice(&scratch.components()[..out.len()]);
            Ok(self.inside(t + offset).value() - start)
        };
        let room = [out.components_mut(), sample.components_mut()];
        slopes((Stencil::FORWARD_TWICE, offset), base.components(), &mut along, room)
    }
}
