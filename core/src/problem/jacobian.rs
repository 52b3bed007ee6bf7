//! Jacobians: supplied, exact or by finite differences.

use super::{Error, ErrorKind, Field, State, System, TimeOf, copy, dimension, zeros_like};
use crate::number::{Real, Scalar, Tangent, Time};
use nalgebra::DMatrix;

/// Columns found by one evaluation on dual numbers.
const COLUMNS: usize = 4;
/// Finding a diagonal takes the work of a whole Jacobian, unless it is supplied.
const LARGEST_UNSUPPLIED_DIAGONAL: usize = 2000;

/// The workspace for Jacobians.
pub struct Differentiator<S: State> {
    duals: Vec<Tangent<S::Scalar, COLUMNS>>,
    point: S,
    base: S,
    near: S,
    far: S,
}

impl<S: State> Differentiator<S> {
    pub fn new(like: &S) -> Self {
        let zeros = zeros_like(like);
        Self { duals: Vec::new(), point: zeros.clone(), base: zeros.clone(), near: zeros.clone(), far: zeros }
    }

    /// The Jacobian at `(t, u)`. `h` is the step that it is for, which scales the differences.
    #[inline]
    pub fn jacobian<F: Field<S>>(
        &mut self,
        system: &mut System<F, S>,
        t: f64,
        h: f64,
        u: &S,
        out: &mut DMatrix<S::Scalar>,
    ) -> Result<(), Error> {
        system.stats.jacobians += 1;
        if let Some(result) = system.task.field.jacobian(system.inside(t), u, out) {
            return result.map_err(Error::from_field);
        }
        let d = dimension(u);
        let out = &mut out.as_mut_slice()[..d * d];
        self.entries(system, t, h, u, |row, column, entry| out[column * d + row] = entry)
    }

    /// The diagonal of the Jacobian.
    pub fn diagonal<F: Field<S>>(
        &mut self,
        system: &mut System<F, S>,
        t: f64,
        h: f64,
        u: &S,
        out: &mut S,
    ) -> Result<(), Error> {
        system.stats.jacobians += 1;
        if let Some(result) = system.task.field.jacobian_diagonal(system.inside(t), u, out) {
            return result.map_err(Error::from_field);
        }
        if dimension(u) > LARGEST_UNSUPPLIED_DIAGONAL {
            let message = format!(
                "above {LARGEST_UNSUPPLIED_DIAGONAL} components the Jacobian's diagonal must be given with `.jacobian_diagonal(..)`"
            );
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        let out = out.components_mut();
        self.entries(system, t, h, u, |row, column, entry| {
            if row == column {
                out[row] = entry;
            }
        })
    }

    #[inline]
    fn entries<F: Field<S>>(
        &mut self,
        system: &mut System<F, S>,
        t: f64,
        h: f64,
        u: &S,
        mut set: impl FnMut(usize, usize, S::Scalar),
    ) -> Result<(), Error> {
        // An exact derivative can be infinite, as that of a square root at zero. A difference is not.
        if F::GENERIC && self.exact(system, t, u, &mut set) {
            return Ok(());
        }
        self.differences(system, t, h, u, &mut set)
    }

    /// Returns whether every entry is finite.
    #[inline]
    fn exact<F: Field<S>>(
        &mut self,
        system: &System<F, S>,
        t: f64,
        u: &S,
        set: &mut impl FnMut(usize, usize, S::Scalar),
    ) -> bool {
        let (d, field, zero) = (dimension(u), system.task.field, Scalar::constant(0.0));
        if self.duals.is_empty() {
            self.duals.resize(2 * d, Tangent::fixed(zero));
            self.duals.extend(field.parameters().iter().map(|&p| Tangent::fixed(p)));
        }
        let (x, rest) = self.duals.split_at_mut(d);
        let (dx, p) = rest.split_at_mut(d);
        let t = Scalar::constant(system.inside(t).value());
        let mut finite = true;
        for first in (0..d).step_by(COLUMNS) {
            for (i, (x, &value)) in x.iter_mut().zip(u.components()).enumerate() {
                *x = Tangent {
                    value,
                    slopes: std::array::from_fn(|j| Scalar::constant(f64::from(i == first + j))),
                };
            }
            dx.fill(Tangent::fixed(zero));
            field.eval_generic(t, x, p, dx);
            for (row, dx) in dx.iter().enumerate() {
                for j in 0..COLUMNS.min(d - first) {
                    finite &= dx.slopes[j].finite();
                    set(row, first + j, dx.slopes[j]);
                }
            }
        }
        finite
    }

    fn differences<F: Field<S>>(
        &mut self,
        system: &mut System<F, S>,
        t: f64,
        h: f64,
        u: &S,
        set: &mut impl FnMut(usize, usize, S::Scalar),
    ) -> Result<(), Error> {
        let (epsilon, at, events) = (TimeOf::<S>::EPSILON, system.inside(t), system.task.events);
        system.eval_at(at, u, &mut self.base)?;
        copy(&mut self.point, u);
        // A constraint adds small components to large ones, so the increments must show beside those.
        // A second-order formula makes up for their size.
        let constrained = system.task.options.mass.is_some();
        let largest = u.components().iter().fold(0.0, |largest, x| x.value().abs().max(largest));
        for (column, &x) in u.components().iter().enumerate() {
            let change = if constrained {
                epsilon.sqrt().sqrt() * largest
            } else {
                h * self.base.components()[column].value()
            };
            let size = x.value().abs().max(change.abs().min(largest));
            let mut increment = (epsilon.sqrt() * size).max(1e-2 * system.tolerance.of(column).0);
            // A field may jump at an event's threshold, so the difference is taken away from that.
            self.point.components_mut()[column] = x + Scalar::constant(2.0 * increment);
            let crosses = |index: usize| {
                let [here, there] =
                    [u, &self.point].map(|u| events.condition(index, Scalar::constant(t), u).value());
                here * there < 0.0
            };
            if (0..events.count()).any(crosses) {
                increment = -increment;
            }
            // The other side serves where the field is defined on one side only.
            for side in [1.0, -1.0] {
                let moved = x + Scalar::constant(side * increment);
                increment = (moved - x).value();
                self.point.components_mut()[column] = moved;
                system.eval_at(at, &self.point, &mut self.near)?;
                if self.near.components().iter().all(|slope| slope.finite()) {
                    break;
                }
            }
            if constrained {
                self.point.components_mut()[column] = x + Scalar::constant(2.0 * increment);
                system.eval(t, &self.point, &mut self.far)?;
            }
            self.point.components_mut()[column] = x;
            for (row, &base) in self.base.components().iter().enumerate() {
                let mut difference = self.near.components()[row] - base;
                if constrained {
                    difference = difference.scale_by(2.0) - (self.far.components()[row] - base).scale_by(0.5);
                }
                set(row, column, difference.scale_by(increment.recip()));
            }
        }
        Ok(())
    }
}
