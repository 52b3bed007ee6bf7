//! What a switch, an event or an action does to small changes of the state and of the parameters.

use crate::graph::{MOST_OPERATIONS, Point, Recording, Symbol};
use crate::number::difference::either_side;
use crate::number::simd::Portable;
use crate::number::slices::{add_scaled, dot};
use crate::number::{Scalar, irregular};
use crate::problem::{Error, ErrorKind, Flow, State, System, zeros_like};
use crate::rk::linearised::parameters;
use crate::stepping::{Cause, Jump};
use nalgebra::DMatrix;

/// `du -> R du - kick (dg/du du + dg/dp dp)`, where R is the derivative of the action, and g the condition that times it.
pub struct Saltation<S> {
    /// The state that the solve goes on from, unless it `stops`.
    pub after: S,
    pub stops: bool,
    /// The row, column and value of each entry of `R - I`. Column 0 is by the time.
    change: Vec<(usize, usize, f64)>,
    /// The derivatives of g by the time, the state and the parameters. Empty if nothing moves the time.
    normal: Vec<f64>,
    kick: Vec<f64>,
}

/// A function of the time and the state that can only be evaluated.
type Opaque<'f, S> = &'f dyn Fn(f64, S) -> Vec<f64>;

/// Where to take differences.
struct Place<'p, S> {
    t: f64,
    u: &'p S,
    /// For the time and for each component: a step that suits its own size, and one that shows beside the others.
    steps: Vec<[f64; 2]>,
    largest: f64,
}

impl<'p, S: State<Scalar = f64>> Place<'p, S> {
    fn new(system: &System<S>, jump: &'p Jump<S>) -> Self {
        let ([u, after], share) = (&jump.states, f64::EPSILON.cbrt());
        let largest =
            u.components().iter().chain(after.components()).fold(0.0, |largest, x| x.abs().max(largest));
        let steps = |(i, x): (usize, &f64)| {
            let own = share * if *x == 0.0 { system.tolerance.of(i).atol } else { x.abs() };
            // A component may count through a list, and must not leave it.
            [own, (share * largest).min(1e-3 * x.abs().max(1.0)).max(own)]
        };
        let in_time = (share * jump.scale).max(1e-12 * jump.t.abs());
        let steps = [[in_time; 2]].into_iter().chain(u.components().iter().enumerate().map(steps)).collect();
        Self { t: jump.t, u, steps, largest }
    }

    /// The derivatives by the time, if `index` is 0, or by a component. `terms` is the size of what the function may subtract.
    fn column(&self, function: Opaque<S>, (base, terms): (&[f64], f64), index: usize) -> Vec<f64> {
        let chord = |step: f64| {
            let (mut t, mut u) = (self.t, self.u.clone());
            let moved = if index == 0 { &mut t } else { &mut u.components_mut()[index - 1] };
            let step = (*moved + step) - *moved;
            *moved += step;
            function(t, u).iter().zip(base).map(|(there, here)| (there - here) / step).collect::<Vec<_>>()
        };
        let slopes = |step: f64| {
            chord(step).into_iter().zip(chord(-step)).map(|(ahead, behind)| either_side(ahead, behind))
        };
        let [own, wide] = self.steps[index];
        // The wide step has less rounding, and serves where that of the other explains their difference.
        let better = |((near, far), base): ((f64, f64), &f64)| {
            if (far - near).abs() * own <= 8.0 * f64::EPSILON * base.abs().max(terms) { far } else { near }
        };
        slopes(own).zip(slopes(wide)).zip(base).map(better).collect()
    }

    /// The entries of `R - I`. Most actions add a dose, which two evaluations show.
    fn change(&self, action: Opaque<S>, timed: bool) -> Vec<(usize, usize, f64)> {
        let (base, mut moved) = (action(self.t, self.u.clone()), self.u.clone());
        let step = |index: usize| self.steps[index][1] * (1.0 + irregular(index)) / 2.0;
        moved.components_mut().iter_mut().enumerate().for_each(|(i, x)| *x += step(i + 1));
        let there = action(self.t + step(0), moved.clone());
        let is_shifted = |i: usize| {
            let (x, shift) = (self.u.components()[i], moved.components()[i] - self.u.components()[i]);
            (there[i] - base[i] - shift).abs()
                <= (8.0 * f64::EPSILON * base[i].abs().max(x.abs())).min(1e-6 * shift)
        };
        if there.len() == base.len() && (0..base.len()).all(is_shifted) {
            return Vec::new();
        }
        let entries = |index: usize| {
            let column = self.column(action, (&base, 0.0), index).into_iter().enumerate();
            column.map(move |(row, entry)| (row, index, entry - f64::from(row + 1 == index)))
        };
        (usize::from(!timed)..=base.len()).flat_map(entries).filter(|entry| entry.2 != 0.0).collect()
    }
}

/// The derivatives by the time, the state and the parameters of a condition that can be traced.
fn traced(
    at: Point<'_, f64>,
    condition: impl FnOnce(Point<'_, Symbol>) -> Option<Symbol>,
) -> Option<Vec<f64>> {
    let (mut all, mut exists) = ([&[at.t], at.u, at.p].concat(), false);
    let recording = Recording::new(&[&[0.0], &all, &[]], MOST_OPERATIONS, |inputs| {
        let (u, p) = inputs[1][1..].split_at(at.u.len());
        let value = condition(Point { t: inputs[1][0], u, p });
        exists = value.is_some();
        vec![value.unwrap_or(Symbol::constant(0.0))]
    });
    recording.pull(&[1.0], [&mut all, &mut []], &mut Vec::new());
    exists.then_some(all)
}

impl<S: State<Scalar = f64>> Saltation<S> {
    /// `system` has just passed the jump.
    #[cold]
    pub fn new(system: &mut System<S>, jump: &Jump<S>) -> Result<Self, Error> {
        let (events, t, [u, after], place) =
            (system.task.events, jump.t, &jump.states, Place::new(system, jump));
        let p = parameters(system.task.field);
        let at = Point { t, u: u.components(), p: &p };
        let of_event = |index: usize| {
            traced(at, |at| events.condition_on_symbols(index, at)).unwrap_or_else(|| {
                let condition = |t, u: S| vec![events.condition(index, t, &u)];
                let base = condition(t, u.clone());
                (0..=at.u.len()).map(|i| place.column(&condition, (&base, place.largest), i)[0]).collect()
            })
        };
        let mut saltation = Self {
            after: after.clone(),
            stops: false,
            change: Vec::new(),
            normal: Vec::new(),
            kick: Vec::new(),
        };
        let (event, slopes) = match &jump.cause {
            Cause::Actions(indices) => {
                let action = |_, mut u: S| {
                    let done = indices.iter().try_for_each(|&index| events.run_action(index, &mut u));
                    done.map_or(vec![f64::NAN; at.u.len()], |()| u.components().to_vec())
                };
                saltation.change = place.change(&action, false);
                return Ok(saltation);
            }
            Cause::Guard { path, guard, slopes } => {
                let difference =
                    |at: Point<'_, Symbol>| path.sides(at, &mut Vec::new()).get(*guard).map(|&[x, y]| x - y);
                saltation.normal = traced(at, difference).unwrap_or_default();
                (None, slopes.clone())
            }
            Cause::Threshold { event, slopes } => (Some(*event), slopes.clone()),
            Cause::Event { flow: Flow::Restart, .. } => {
                return Err(Error::unsupported(
                    "an action that changes the field cannot be gone through again; keep what it changes in the state, or \
                     use `Dual` states",
                ));
            }
            &Cause::Event { index, flow } => {
                let action = |t, mut u: S| {
                    events.act(index, t, &mut u);
                    u.components().to_vec()
                };
                (saltation.change, saltation.stops) = (place.change(&action, true), flow == Flow::Stop);
                let beyond = if saltation.stops { zeros_like(u) } else { system.slope(t, after)? };
                (Some(index), [system.slope(t, u)?, beyond])
            }
        };
        if let Some(index) = event {
            saltation.normal = of_event(index);
        }
        let [before, beyond] = slopes.each_ref().map(State::components);
        let rate = saltation.normal[0] + dot(&saltation.normal[1..], before);
        saltation.kick = before.iter().zip(beyond).map(|(before, beyond)| before - beyond).collect();
        for &(row, column, entry) in &saltation.change {
            saltation.kick[row] += entry * column.checked_sub(1).map_or(1.0, |i| before[i]);
        }
        saltation.kick.iter_mut().for_each(|kick| *kick /= rate);
        if saltation.kick.iter().all(|kick| kick.is_finite()) {
            return Ok(saltation);
        }
        // A flag that reads only the time has nothing to move it.
        let along = |index, lead: f64| {
            let mut moved = u.clone();
            add_scaled(Portable, moved.components_mut(), lead * jump.scale, before);
            events.condition(index, t, &moved)
        };
        if event.is_some_and(|index| along(index, -1e-4) == along(index, 1e-4))
            && saltation.normal[1..].iter().all(|&slope| slope == 0.0)
        {
            return Ok(Self { normal: Vec::new(), ..saltation });
        }
        Err(Error::new(
            ErrorKind::NotFinite,
            "the time of a crossing has no derivative, since the solution only grazes the threshold or the condition \
             jumps; write the condition as a signed distance",
        ))
    }

    /// The derivatives of the condition by the state and by the parameters, unless it has none.
    fn normal(&self) -> Option<(&[f64], &[f64])> {
        Some(self.normal.get(1..)?.split_at(self.kick.len()))
    }

    fn by_state(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.change.iter().filter_map(|&(row, column, entry)| Some((row, column.checked_sub(1)?, entry)))
    }

    /// Carries tangents across, each with its column of `by_params`.
    pub fn push(&self, tangents: &mut [f64], by_params: &DMatrix<f64>) {
        for (tangent, by_params) in
            tangents.chunks_exact_mut(self.after.components().len()).zip(by_params.column_iter())
        {
            let before = tangent.to_vec();
            self.by_state().for_each(|(row, column, entry)| tangent[row] += entry * before[column]);
            if let Some((by_u, by_p)) = self.normal() {
                add_scaled(
                    Portable,
                    tangent,
                    -dot(by_u, &before) - dot(by_p, by_params.as_slice()),
                    &self.kick,
                );
            }
        }
    }

    /// Carries a cotangent back.
    pub fn pull(&self, lambda: &mut [f64], by_params: &mut [f64]) -> Result<(), Error> {
        let beyond = lambda.to_vec();
        self.by_state().for_each(|(row, column, entry)| lambda[column] += entry * beyond[row]);
        let Some((by_u, by_p)) = self.normal() else { return Ok(()) };
        if by_p.len() != by_params.len() && by_p.iter().any(|&slope| slope != 0.0) {
            return Err(Error::unsupported(
                "the model's parameters move a jump here, so the product's parameters must be the model's own",
            ));
        }
        let weight = -dot(&self.kick, &beyond);
        add_scaled(Portable, lambda, weight, by_u);
        by_params.iter_mut().zip(by_p).for_each(|(sum, slope)| *sum += weight * slope);
        Ok(())
    }
}
