//! The error that kinks add to a step.
//!
//! An error estimate sees little of a kink, and nothing of one that the solution crosses and leaves again between two stages.
//! So the conditions of a model's kinks are followed along the interpolant. Where one changes sign, the field is compared with
//! the smooth one that stays on its side. The integral of the difference bounds the error, however stiff the rest may be.
//! Many kinks can share a step in this way, where switches would each end one.

use super::curve::Curve;
use crate::number::{Held, Scalar};
use crate::problem::{Nature, RightSide, Role, State, System};
use nalgebra::DVector;

/// The share of that integral that counts. A step gets most of it right, unless its stages miss the crossing.
const MISSED: f64 = 0.25;
/// The most splits of a step. One counts for each kink that asks for it, up to the second number: where many do, that is noise.
const MOST_SPLITS: (usize, usize) = (32, 8);

/// What is asked of a step, at a fraction of it.
trait Step {
    /// As [`Held::evaluate`], and gives the slope. The state is first moved by `shift`, unless that is empty.
    fn evaluate(&mut self, theta: f64, shift: &[f64], holds: &[f64], conditions: &mut Vec<f64>) -> &[Held];
}

#[derive(Default)]
struct Samples {
    /// The fraction of the step and the conditions there. The first two are its ends.
    points: Vec<(f64, Vec<f64>)>,
    count: usize,
    splits_left: usize,
}

impl Samples {
    fn add(&mut self, step: &mut dyn Step, theta: f64) -> usize {
        self.points.resize(self.points.len().max(self.count + 1), (0.0, Vec::new()));
        let (place, conditions) = &mut self.points[self.count];
        *place = theta;
        step.evaluate(theta, &[], &[], conditions);
        self.count += 1;
        self.count - 1
    }

    /// Adds points between two others, until it is clear how far each condition goes across zero.
    fn refine(&mut self, step: &mut dyn Step, [first, last]: [usize; 2]) {
        let middle = self.add(step, 0.5 * (self.points[first].0 + self.points[last].0));
        let [a, m, b] = [first, middle, last].map(|index| &self.points[index].1);
        let is_doubtful = |&((a, m), b): &((&f64, &f64), &f64)| {
            let (sag, rise) = (0.5 * (a + b) - m, (b - a).abs());
            let extreme = if sag > 0.0 { a.min(*m).min(*b) } else { a.max(*m).max(*b) };
            // Over a whole step a condition can bend both ways. In a part, a parabola's vertex must lie in it.
            match middle {
                2 => a.abs().min(m.abs()).min(b.abs()) < sag.abs() + 0.5 * rise,
                _ => extreme.abs() < sag.abs() && rise < 6.0 * sag.abs(),
            }
        };
        let doubtful = a.iter().zip(m).zip(b).filter(is_doubtful).take(MOST_SPLITS.1).count();
        if let Some(left) = self.splits_left.checked_sub(doubtful).filter(|_| doubtful > 0) {
            self.splits_left = left;
            self.refine(step, [first, middle]);
            self.refine(step, [middle, last]);
        }
    }

    /// Samples a step, and says whether it crosses a kink. One that crosses a switch has other kinks beyond, and is discarded.
    fn cross(&mut self, step: &mut dyn Step) -> bool {
        (self.count, self.splits_left) = (0, MOST_SPLITS.0);
        let ends = [0.0, 1.0].map(|theta| self.add(step, theta));
        self.refine(step, ends);
        let points = &mut self.points[..self.count];
        let crosses = points[1..].iter().any(|point| differ(&points[0].1, &point.1))
            && points.iter().all(|point| point.1.len() == points[0].1.len());
        if crosses {
            points.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        crosses
    }

    /// The error in tolerances, if the step had held the field as at the point `side`. A unit of the field moves each component
    /// by its `gain` of `allowances` in a step.
    fn error(&self, step: &mut dyn Step, side: usize, [gains, allowances]: [&[f64]; 2]) -> f64 {
        let (points, mut error) = (&self.points[..self.count], 0.0);
        for (j, (theta, own)) in
            points.iter().enumerate().filter(|(_, point)| differ(&points[side].1, &point.1))
        {
            let share =
                MISSED * 0.5 * (points[(j + 1).min(self.count - 1)].0 - points[j.saturating_sub(1)].0);
            let mut moves = |shift: &[f64], holds: &[f64]| {
                let slope = step.evaluate(*theta, shift, holds, &mut Vec::new());
                DVector::from_iterator(
                    gains.len(),
                    slope.iter().zip(gains).map(|(slope, gain)| slope.0 * gain * share),
                )
            };
            let free = moves(&[], own);
            // A side that is not defined beyond its kink is left to the step's own estimate.
            let push = (&free - moves(&[], &points[side].1)).map(|x| if x.is_finite() { x } else { 0.0 });
            let mut size = push.norm();
            if size > 0.1 && side == 0 {
                // A stiff field ahead takes most of a push back. One round of GMRES on an implicit Euler step bounds what is left.
                let direction = push / size;
                let shift = direction.component_mul(&DVector::from_column_slice(allowances));
                let resisted = &direction - (moves(shift.as_slice(), own) - free);
                let factor = resisted.dot(&direction) / resisted.norm_squared();
                size *= (factor.abs() + (direction - resisted * factor).norm()).min(1.0);
            }
            error += size;
        }
        error / (gains.len() as f64).sqrt()
    }
}

fn differ(one: &[f64], other: &[f64]) -> bool {
    one.iter().zip(other).any(|(a, b)| (*a < 0.0) != (*b < 0.0))
}

pub struct Kinks<S> {
    samples: Samples,
    point: S,
    /// The state, the slope, and room for the parameters and the slope of a part.
    numbers: [Vec<Held>; 4],
}

struct Along<'k, 'a, S: State> {
    curve: &'k mut dyn Curve<'a, S>,
    h: f64,
    point: &'k mut S,
    numbers: &'k mut [Vec<Held>; 4],
}

impl<S: State> Step for Along<'_, '_, S> {
    fn evaluate(&mut self, theta: f64, shift: &[f64], holds: &[f64], conditions: &mut Vec<f64>) -> &[Held] {
        self.curve.point(theta * self.h, self.point);
        let t = self.curve.start() + theta * self.h;
        evaluate(self.curve.system(), (t, self.point, shift), self.numbers, (holds, conditions));
        &self.numbers[1]
    }
}

fn evaluate<S: State>(
    system: &System<S>,
    (t, state, shift): (f64, &S, &[f64]),
    [u, slope, p, part]: &mut [Vec<Held>; 4],
    (holds, conditions): (&[f64], &mut Vec<f64>),
) {
    let load = |numbers: &mut Vec<Held>, from: &[S::Scalar]| {
        numbers.clear();
        numbers.extend(from.iter().map(|x| Held(x.value())));
    };
    load(u, state.components());
    u.iter_mut().zip(shift).for_each(|(x, shift)| x.0 += shift);
    slope.clear();
    slope.resize(u.len(), Held(0.0));
    let t = Held(system.inside(t).value());
    Held::evaluate(holds, conditions, || {
        for_each_part(system.task.field, &mut |field| {
            load(p, field.parameters());
            part.clear();
            part.resize(u.len(), Held(0.0));
            field.model().inspect(|model| model.on_holds(t, u, p, part));
            slope.iter_mut().zip(&*part).for_each(|(sum, term)| sum.0 += term.0);
        });
    });
}

fn for_each_part<S: State>(field: &dyn RightSide<S>, visit: &mut dyn FnMut(&dyn RightSide<S>)) {
    match field.parts() {
        Some(parts) => parts.into_iter().for_each(|part| for_each_part(part, visit)),
        None => visit(field),
    }
}

impl<S: State> Kinks<S> {
    /// `None` unless steps from `(t, u)` can meet one before the next switch.
    #[inline]
    pub fn ahead(system: &System<S>, t: f64, u: &S) -> Option<Box<Self>> {
        let are_visible = system.survey.kinks && system.nature != Nature::Opaque;
        (are_visible && system.adaptive && system.task.options.role != Role::Repeat)
            .then(|| Self::new(system, t, u))?
    }

    #[inline(never)]
    fn new(system: &System<S>, t: f64, u: &S) -> Option<Box<Self>> {
        let (mut numbers, mut conditions) = (Default::default(), Vec::new());
        evaluate(system, (t, u, &[]), &mut numbers, (&[], &mut conditions));
        conditions.first()?;

        Some(Box::new(Self { samples: Samples::default(), point: u.clone(), numbers }))
    }

    /// The squared error that they may have added to the step `h`.
    pub fn error(&mut self, curve: &mut dyn Curve<S>, h: f64) -> f64 {
        let Self { samples, point, numbers } = self;
        let step = &mut Along { curve, h, point, numbers };
        if !samples.cross(step) {
            return 0.0;
        }
        let ([from, to], system) = ([0.0, h].map(|offset| step.curve.at(offset)), step.curve.system());
        let sizes =
            from.components().iter().zip(to.components()).map(|(a, b)| a.value().abs().max(b.value().abs()));
        let allowances: Vec<_> = sizes.enumerate().map(|(i, size)| system.tolerance.of(i).at(size)).collect();
        let mut gains = system
            .task
            .options
            .mass
            .as_ref()
            .map_or(vec![1.0; allowances.len()], |mass| mass.row_sizes(allowances.len()));
        for (gain, allowance) in gains.iter_mut().zip(&allowances) {
            *gain = if *gain == 0.0 { 0.0 } else { h / (*gain * allowance) };
        }
        // Either smooth field would have been solved to the tolerance.
        match samples.error(step, 0, [&gains, &allowances]) {
            error @ ..=1.0 => error * error,
            error => error.min(samples.error(step, samples.count - 1, [&gains, &allowances])).powi(2),
        }
    }
}
