//! The way back, from the end of the span to its start.

use super::checkpoints::Checkpoints;
use super::control::{Change, Control};
use super::product::{Product, pull_guard};
use super::step::{Interval, Step, add_scaled, embedded, interpolates};
use crate::Method;
use crate::graph::Point;
use crate::number::simd::{Cpu, dispatch};
use crate::problem::{
    Error, ErrorKind, Field, State, System, Task, check_finite, copy, rounding, zeros_like,
};
use crate::stepping::Switch;

/// Derivatives of the loss by the state and by the parameters.
#[derive(Clone)]
struct Cotangent<S> {
    state: S,
    params: Vec<f64>,
}

impl<S: State<Scalar = f64>> Cotangent<S> {
    #[inline]
    fn since<'c>(&'c self, before: &'c Self, error: &'c Self) -> [Change<'c>; 2] {
        [
            Change {
                before: before.state.components(),
                after: self.state.components(),
                error: error.state.components(),
            },
            Change { before: &before.params, after: &self.params, error: &error.params },
        ]
    }
}

pub struct Sweep<'a, M, F, S: State, P> {
    task: Task<'a, S>,
    cpu: Cpu,
    step: Step<'a, M, F, S, P>,
    control: Control,
    /// The saved times that are still to be passed, and the derivatives of the loss by their states.
    times: &'a [f64],
    by_states: &'a [S],
    now: Cotangent<S>,
    /// `now` before a step that may have to be undone, and the estimate of that step's error.
    before: Cotangent<S>,
    error: Cotangent<S>,
    probe: S,
    halvings_left: usize,
}

impl<'a, M: Method, F: Field<S>, S: State<Scalar = f64>, P: Product<S>> Sweep<'a, M, F, S, P> {
    pub fn new(
        field: &'a F,
        system: System<'a, S>,
        product: P,
        times: &'a [f64],
        by_states: &'a [S],
    ) -> Self {
        let System { task, cpu, tolerance, .. } = system;
        let zeros = Cotangent { state: zeros_like(task.start), params: vec![0.0; product.params()] };
        let order = M::EMBEDDED_ORDER.filter(|_| embedded::<M>()).unwrap_or(M::ORDER);
        Self {
            task,
            cpu,
            step: Step::new(field, cpu, product, task.start),
            control: Control::new(&tolerance, order, [zeros.state.components().len(), zeros.params.len()]),
            times,
            by_states,
            probe: zeros.state.clone(),
            now: zeros.clone(),
            before: zeros.clone(),
            error: zeros,
            halvings_left: task.options.step_limit(),
        }
    }

    /// The derivatives by the initial value and by the parameters.
    pub fn run(mut self, checkpoints: &'a Checkpoints<S>) -> Result<(S, Vec<f64>), Error> {
        self.step.product.check(self.task.options.span.0, self.task.start)?;
        let (mut starts, mut slopes) = (vec![self.task.start.clone()], checkpoints.slopes().rev());
        let mut switches = checkpoints.switches.iter().rev().peekable();
        for (start, first, intervals) in checkpoints.segments().rev() {
            starts[0].components_mut().copy_from_slice(start);
            for index in 1..intervals.len() {
                let next = self.step.take(intervals[index - 1], &starts[index - 1])?;
                let next = checkpoints.restart(first + index).unwrap_or(next);
                match starts.get_mut(index) {
                    Some(start) => copy(start, next),
                    None => starts.push(next.clone()),
                }
            }
            for (index, (&interval, start)) in intervals.iter().zip(&starts).enumerate().rev() {
                let known = slopes.next().unwrap_or_default();
                let outcome = if self.control.foresees_halving(interval.h()) && self.divisible(interval.h()) {
                    self.through_halves(interval, start, 1)
                } else {
                    self.step.known = known;
                    self.through(interval, start, false)
                };
                outcome.map_err(|error| error.at(interval.end))?;
                while let Some((_, switch)) = switches.next_if(|(steps, _)| *steps >= first + index) {
                    self.through_switch(switch).map_err(|error| error.at(switch.t))?;
                }
            }
        }
        self.by_states.iter().for_each(|by_state| add_scaled(&mut self.now.state, 1.0, by_state));
        check_finite("the gradient by the initial value", self.now.state.components())?;
        check_finite("the gradient by the parameters", &self.now.params)?;
        Ok((self.now.state, self.now.params))
    }

    /// The transpose of the saltation: whatever moves the guard moves the time of the jump.
    #[cold]
    fn through_switch(&mut self, switch: &Switch<S>) -> Result<(), Error> {
        let (p, kick) = (self.task.field.parameters(), switch.kick.components());
        if p.len() != self.now.params.len() {
            return Err(Error::unsupported(
                "the field jumps here, so the product's parameters must be the model's own",
            ));
        }
        let weight = -kick
            .iter()
            .zip(self.now.state.components())
            .map(|(kick, by_state)| kick * by_state)
            .sum::<f64>();
        let at = Point { t: switch.t, u: switch.u.components(), p };
        pull_guard(
            (&switch.path, switch.guard),
            at,
            weight,
            [self.probe.components_mut(), &mut self.now.params],
        )?;
        add_scaled(&mut self.now.state, 1.0, &self.probe);
        Ok(())
    }

    /// Goes back through the step from `u`, in as many parts as the gradient needs.
    fn through(&mut self, interval: Interval, u: &S, doubtful: bool) -> Result<(), Error> {
        let halvings = dispatch!(self.cpu, self, |_, this| this.attempt(interval, u, doubtful));
        match halvings? {
            0 => Ok(()),
            halvings => self.through_halves(interval, u, halvings),
        }
    }

    #[cold]
    fn through_halves(&mut self, interval: Interval, u: &S, halvings: u32) -> Result<(), Error> {
        if halvings == 0 {
            return self.through(interval, u, true);
        }
        self.halvings_left = self.halvings_left.checked_sub(1).ok_or_else(|| {
            let message = "the gradient needs more steps than the limit; check that the field is smooth and \
                           its product right, or raise max_steps or the tolerances";
            Error::new(ErrorKind::StepLimit, message)
        })?;
        let [first, second] = interval.halves();
        let middle = Box::new(self.step.take(first, u)?.clone());
        self.through_halves(second, &middle, halvings - 1)?;
        self.through_halves(first, u, halvings - 1)
    }

    /// A jump in the Jacobian is passed once the step is as short as time allows.
    #[inline]
    fn divisible(&self, h: f64) -> bool {
        let (start, end) = self.task.options.span;
        h.abs() > 4.0 * rounding(start, end, f64::EPSILON)
    }

    /// Removes the saved times from `index` on.
    #[inline]
    fn pass(&mut self, index: usize) {
        (self.times, self.by_states) = (&self.times[..index], &self.by_states[..index]);
    }

    /// The index of the first of the saved times that, with all later ones, is `late`.
    #[inline]
    fn first_saved(&self, late: impl Fn(f64) -> bool) -> usize {
        self.times.iter().rposition(|&time| !late(time)).map_or(0, |index| index + 1)
    }

    /// Transposes one step. If it is found to be too long, undoes it and returns how often to halve it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn attempt(&mut self, interval: Interval, u: &S, doubtful: bool) -> Result<u32, Error> {
        let (h, direction) = (interval.h(), self.task.options.direction());
        // Without dense output each saved time is the end of a step, to rounding.
        let cut = if interpolates::<M>() { interval.end } else { interval.end - 0.25 * h };
        let at_end = self.first_saved(|time| (time - cut) * direction >= 0.0);
        for by_state in &self.by_states[at_end..] {
            add_scaled(&mut self.now.state, 1.0, by_state);
        }
        self.pass(at_end);

        self.step.evaluate(interval, u)?;
        let inside = if interpolates::<M>() {
            self.first_saved(|time| (time - interval.t) * direction > 0.0)
        } else {
            at_end
        };
        for index in inside..at_end {
            self.step.seed(self.times[index], &self.by_states[index]);
        }
        let adaptive = self.task.options.adaptive();
        if adaptive {
            copy(&mut self.before.state, &self.now.state);
            self.before.params.copy_from_slice(&self.now.params);
        }
        self.step.pull(&mut self.now.state, &mut self.now.params)?;
        if adaptive && (self.control.due(h, self.now.since(&self.before, &self.error)) || doubtful) {
            if embedded::<M>() {
                self.embedded_error(inside)?;
            } else {
                self.halving_error(interval, u)?;
            }
            let halvings = self.control.halvings(h, self.now.since(&self.before, &self.error));
            if halvings > 0 && self.divisible(h) {
                std::mem::swap(&mut self.now, &mut self.before);
                return Ok(halvings);
            }
        }
        self.pass(inside);
        Ok(0)
    }

    /// The times saved inside the step, from the index `inside` on, count as if they were at its end.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn embedded_error(&mut self, inside: usize) -> Result<(), Error> {
        copy(&mut self.probe, &self.before.state);
        for by_state in &self.by_states[inside..] {
            add_scaled(&mut self.probe, 1.0, by_state);
        }
        self.error.state.components_mut().fill(0.0);
        self.error.params.fill(0.0);
        self.step.pull_error(&self.probe, &mut self.error.state, &mut self.error.params)
    }

    /// What two half steps give, less what the whole step gave.
    #[inline(never)]
    fn halving_error(&mut self, interval: Interval, u: &S) -> Result<(), Error> {
        let [first, second] = interval.halves();
        copy(&mut self.probe, self.step.take(first, u)?);
        copy(&mut self.error.state, &self.before.state);
        self.error.params.copy_from_slice(&self.before.params);
        for (half, start) in [(second, &self.probe), (first, u)] {
            self.step.evaluate(half, start)?;
            self.step.pull(&mut self.error.state, &mut self.error.params)?;
        }
        add_scaled(&mut self.error.state, -1.0, &self.now.state);
        add_scaled(&mut self.error.params, -1.0, &self.now.params);
        Ok(())
    }
}
