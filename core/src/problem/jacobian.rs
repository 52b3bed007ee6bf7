//! Jacobians: supplied, exact or by finite differences.

use super::instances::{DIRECTIONS, Directed, Instances};
use super::terms::entries_of;
use super::{Error, ErrorKind, State, System, Terms, TimeOf, copy, dimension, zeros_like};
use crate::graph::Point;
use crate::number::difference::{Stencil, slopes};
use crate::number::{Real, Scalar, Tangent, Time, irregular};
use nalgebra::DMatrix;

/// Finding a diagonal takes the work of a whole Jacobian, unless it is supplied.
const LARGEST_UNSUPPLIED_DIAGONAL: usize = 2000;

type GroupSlopes<'g, T> = dyn FnMut(&[usize], &[f64], &[T]) + 'g;

/// The workspace for Jacobians.
pub struct Differentiator<S: State> {
    duals: Vec<Directed<S>>,
    point: S,
    base: S,
    slope: S,
    /// Room for a program, or for a column and a sample.
    room: Vec<S::Scalar>,
    /// For differences: the indices of the columns, and the change in each.
    columns: Vec<usize>,
    increments: Vec<f64>,
    /// The largest entry of the last Jacobian by differences.
    largest_entry: f64,
}

impl<S: State> Differentiator<S> {
    pub fn new(like: &S) -> Self {
        let zeros = zeros_like(like);
        Self {
            duals: Vec::new(),
            point: zeros.clone(),
            base: zeros.clone(),
            slope: zeros,
            room: Vec::new(),
            columns: Vec::new(),
            increments: Vec::new(),
            largest_entry: 0.0,
        }
    }

    /// The Jacobian at `(t, u)`. `h` is the step that it is for, which scales the differences.
    #[inline]
    pub fn jacobian(
        &mut self,
        system: &mut System<S>,
        t: f64,
        h: f64,
        u: &S,
        out: &mut DMatrix<S::Scalar>,
    ) -> Result<(), Error> {
        system.stats.jacobians += 1;
        if let Some(result) = system.task.field.jacobian(system.inside(t), u, out) {
            result.map_err(Error::from_field)?;
            return if system.stats.jacobians.is_power_of_two() {
                self.check_supplied(system, (t, h), u, &entries_of(out).collect())
            } else {
                Ok(())
            };
        }
        let d = dimension(u);
        let out = &mut out.as_mut_slice()[..d * d];
        if let Some(entries) = self.sparse(system, t, u) {
            out.fill(Scalar::constant(0.0));
            entries.for_each(|(row, column, entry)| out[column * d + row] = entry);
            return Ok(());
        }
        self.entries(system, t, h, u, |row, column, entry| out[column * d + row] = entry)
    }

    /// Refuses a Jacobian that claims far more stiffness than the field has. That shrinks Newton's corrections and the
    /// error estimate alike, so nothing else would notice. One that is merely inexact only costs steps, unless the method
    /// relies on it.
    #[inline(never)]
    pub(super) fn check_supplied(
        &mut self,
        system: &mut System<S>,
        (t, h): (f64, f64),
        u: &S,
        jacobian: &Terms,
    ) -> Result<(), Error> {
        const OVERSTATED: f64 = 10.0;
        const INEXACT: f64 = 1e-3;
        let must_be_exact = system.relies_on_jacobian && system.adaptive;
        // That counts once it changes a step by this share.
        let harmful = if system.relies_on_jacobian { 1e-3 } else { 1.0 };
        let (Self { point, base, slope, .. }, d, share) = (self, dimension(u), TimeOf::<S>::EPSILON.cbrt());
        let allowed = |j: usize| system.tolerance.of(j).at(u.components()[j].value());
        let sizes: Vec<f64> =
            (0..d).map(|j| (share * u.components()[j].value().abs()).max(1e-2 * allowed(j))).collect();
        system.eval(t, u, base)?;
        let (mut suspects, mut misses): (Vec<usize>, _) = ((0..d).collect(), vec![0.0; d]);
        // A kink may explain one side, and chance one direction.
        for (round, sign) in [(1, 1.0), (1, -1.0), (2, 1.0), (2, -1.0)] {
            let change = |j: usize| sign * sizes[j] * (1.0 + irregular(round * (j + 1)));
            for (j, (point, &x)) in point.components_mut().iter_mut().zip(u.components()).enumerate() {
                *point = x + Scalar::constant(change(j));
            }
            if suspects.is_empty() || system.eval(t, point, slope).is_err() {
                return Ok(());
            }
            let mut products = vec![0.0; d];
            jacobian.iter().for_each(|(i, j, term)| products[i] += term * change(j));
            suspects.retain(|&i| {
                let (claimed, before, after) =
                    (products[i], base.components()[i].value(), slope.components()[i].value());
                let (seen, noise) = (after - before, 100.0 * TimeOf::<S>::EPSILON * before.abs());
                let miss = claimed - seen;
                // Curvature misses alike to both sides, and a wrong slope does not.
                let is_odd = sign > 0.0 || misses[i] * miss < 0.0;
                misses[i] = miss;
                let is_wrong = match must_be_exact {
                    true => is_odd && miss.abs() > INEXACT * claimed.abs().max(seen.abs()) + noise,
                    false => claimed.abs() > OVERSTATED * (seen.abs() + noise),
                };
                is_wrong && miss.abs() * h.abs() > harmful * sizes[i]
            });
        }
        let fault = match must_be_exact {
            true => "is not what differences of the field show, and this method needs it exact",
            false => "is far stiffer than differences of the field show",
        };
        suspects.first().map_or(Ok(()), |row| {
            Err(Error::invalid(format!(
                "row {row} of the supplied Jacobian {fault}; correct it, or leave it out"
            )))
        })
    }

    /// The diagonal of the Jacobian.
    pub fn diagonal(
        &mut self,
        system: &mut System<S>,
        t: f64,
        h: f64,
        u: &S,
        out: &mut S,
    ) -> Result<(), Error> {
        system.stats.jacobians += 1;
        if let Some(result) = system.task.field.jacobian_diagonal(system.inside(t), u, out) {
            return result.map_err(Error::from_field);
        }
        if let Some(entries) = self.sparse(system, t, u) {
            let out = out.components_mut();
            out.fill(Scalar::constant(0.0));
            entries.filter(|(row, column, _)| row == column).for_each(|(row, _, entry)| out[row] = entry);
            return Ok(());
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

    /// The entries of a traced model, each after its row and column, if they are all finite.
    #[inline]
    fn sparse<'a>(
        &mut self,
        system: &System<'a, S>,
        t: f64,
        u: &S,
    ) -> Option<impl Iterator<Item = (usize, usize, S::Scalar)> + use<'a, '_, S>> {
        let field = system.task.field;
        let at =
            Point { t: Scalar::constant(system.inside(t).value()), u: u.components(), p: field.parameters() };
        let jacobian = field.traced()?.usual_path(at, &mut self.room)?.jacobian()?;
        jacobian.entries.compile();
        let entries = jacobian.entries.results(&at.inputs(), &mut self.room);
        let placed = jacobian
            .pattern
            .iter()
            .zip(entries)
            .map(|(&(row, column), &entry)| (row as usize, column as usize, entry));
        entries.iter().all(|entry| entry.finite()).then_some(placed)
    }

    #[inline]
    fn entries(
        &mut self,
        system: &mut System<S>,
        t: f64,
        h: f64,
        u: &S,
        mut set: impl FnMut(usize, usize, S::Scalar),
    ) -> Result<(), Error> {
        // An exact derivative can be infinite, as that of a square root at zero. A difference is not.
        if let Some(model) = system.task.field.model()
            && self.exact(model, system, t, u, &mut set)
        {
            return Ok(());
        }
        let mut columns = std::mem::take(&mut self.columns);
        columns.extend(columns.len()..dimension(u));
        let found = self.differences(system, (t, h), u, &mut columns.chunks(1), &mut |group, _, entries| {
            for (row, &entry) in entries.iter().enumerate() {
                set(row, group[0], entry);
            }
        });
        self.columns = columns;
        found
    }

    /// Returns whether every entry is finite.
    #[inline]
    fn exact(
        &mut self,
        model: &dyn Instances<S>,
        system: &System<S>,
        t: f64,
        u: &S,
        set: &mut impl FnMut(usize, usize, S::Scalar),
    ) -> bool {
        let (d, mut finite) = (dimension(u), true);
        for first in (0..d).step_by(DIRECTIONS) {
            let dx = self.along(model, system, (t, u), |i, j| f64::from(i == first + j));
            for (row, dx) in dx.iter().enumerate() {
                for j in 0..DIRECTIONS.min(d - first) {
                    finite &= dx.slopes[j].finite();
                    set(row, first + j, dx.slopes[j]);
                }
            }
        }
        finite
    }

    /// The field on duals, where component `i` has the slope `direction(i, j)` in direction `j`.
    #[inline]
    pub fn along(
        &mut self,
        model: &dyn Instances<S>,
        system: &System<S>,
        (t, u): (f64, &S),
        direction: impl Fn(usize, usize) -> f64,
    ) -> &[Directed<S>] {
        let (d, zero) = (dimension(u), Tangent::fixed(Scalar::constant(0.0)));
        if self.duals.is_empty() {
            self.duals.resize(2 * d, zero);
            self.duals.extend(system.task.field.parameters().iter().map(|&p| Tangent::fixed(p)));
        }
        let (x, rest) = self.duals.split_at_mut(d);
        let (dx, p) = rest.split_at_mut(d);
        for (i, (x, &value)) in x.iter_mut().zip(u.components()).enumerate() {
            *x = Tangent { value, slopes: std::array::from_fn(|j| Scalar::constant(direction(i, j))) };
        }
        dx.fill(zero);
        model.on_duals(Scalar::constant(system.inside(t).value()), x, p, dx);
        dx
    }

    /// Changes the columns of each group together. `give` gets the group, the increment of each column, and the slopes by
    /// the group's first column.
    #[inline(never)]
    pub(super) fn differences(
        &mut self,
        system: &mut System<S>,
        (t, h): (f64, f64),
        u: &S,
        groups: &mut dyn Iterator<Item = &[usize]>,
        give: &mut GroupSlopes<S::Scalar>,
    ) -> Result<(), Error> {
        let (Self { point, base, slope, room, increments, largest_entry, .. }, d) = (self, dimension(u));
        increments.resize(d, 0.0);
        let (epsilon, both_sides) = (TimeOf::<S>::EPSILON, system.may_be_beside_jump);
        system.eval(t, u, base)?;
        copy(point, u);
        room.resize(3 * d, Scalar::constant(0.0));
        let (entries, rest) = room.split_at_mut(d);
        let (backward, sample) = rest.split_at_mut(d);
        // A constraint adds small components to large ones, so the increments must show beside those.
        // A second-order formula makes up for their size, there and on a component that is far below its tolerance.
        let constrained = system.task.options.mass.is_some();

        // Over a long step the slow rates are small differences of large entries.
        let is_stiff = (h * std::mem::take(largest_entry)).abs() * epsilon.sqrt() > 0.01;
        let share = if is_stiff { epsilon.cbrt() } else { epsilon.sqrt() };
        let largest = u.components().iter().fold(0.0, |largest, x| x.value().abs().max(largest));
        for group in groups {
            let mut is_coarse = constrained || is_stiff;
            for &column in group {
                let x = u.components()[column];
                let change = if constrained {
                    epsilon.sqrt().sqrt() * largest
                } else {
                    h * base.components()[column].value()
                };
                let size = x.value().abs().max(change.abs().min(largest));
                let increment = (share * size).max(1e-2 * system.tolerance.of(column).at(size));
                is_coarse |= increment > 1e3 * epsilon.sqrt() * size && size > 0.0;
                // What is left of it after rounding.
                increments[column] = ((x + Scalar::constant(increment)) - x).value();
            }
            let (stencil, increment) =
                (if is_coarse { Stencil::FORWARD_TWICE } else { Stencil::FORWARD }, increments[group[0]]);
            let mut along = |offset: f64, out: &mut [S::Scalar]| {
                for &column in group {
                    let change = (offset / increment) * increments[column];
                    point.components_mut()[column] = u.components()[column] + Scalar::constant(change);
                }
                system.eval(t, point, slope)?;
                out.copy_from_slice(&slope.components()[..d]);
                Ok::<_, Error>((point.components()[group[0]] - u.components()[group[0]]).value())
            };
            slopes((stencil, increment), base.components(), &mut along, [entries, sample])?;
            // A difference across a jump is far the larger.
            if both_sides
                && slopes((stencil, -increment), base.components(), &mut along, [backward, sample]).is_ok()
            {
                for (entry, &other) in entries.iter_mut().zip(&*backward) {
                    if other.finite() && !(entry.value().abs() <= other.value().abs()) {
                        *entry = other;
                    }
                }
            }
            group.iter().for_each(|&column| point.components_mut()[column] = u.components()[column]);
            *largest_entry =
                entries.iter().fold(*largest_entry, |largest, entry| entry.value().abs().max(largest));
            give(group, increments, entries);
        }
        Ok(())
    }
}
