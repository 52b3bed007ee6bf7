//! A batch with its solver: checked, and shown to the rounds without its types.

use super::builder::Batch;
use super::member_events::MemberEvents;
use super::pass::{Device, Pass, act_on};
use super::pilot::{Pilots, may_use_lanes};
use super::rounds::{Members, Stop};
use super::rows::{Column, Inputs, Outputs, columns, shared};
use crate::problem::{
    Error, ErrorKind, Events, Failure, Field, Options, Save, State, Task, Tolerance, from_values,
};
use crate::stepping::{Solver, Trajectory};

impl<'b, F: Field<S>, S: State<Scalar = f64>, E> Batch<'b, F, S, E> {
    /// The columns of the members' starts and parameters, and how many members there are.
    fn table(&self) -> Result<(Vec<Column<'b>>, usize), Error> {
        let (start, params) = (self.problem.start.components(), self.problem.field.parameters());
        let (mut table, mut counts) = (Vec::new(), Vec::new());
        for (name, given, own) in [("starts", self.starts, start), ("parameters", self.params, params)] {
            match (given, own.len()) {
                (None, _) => table.extend(shared(own)),
                (_, 0) => {
                    return Err(Error::invalid(
                        "the problem needs parameters of its own, which tell how long a row is",
                    ));
                }
                (Some(rows), width) if rows.is_empty() || !rows.len().is_multiple_of(width) => {
                    let message = format!(
                        "the batch's {name} are {} numbers, which do not make rows of {width}",
                        rows.len()
                    );
                    return Err(Error::invalid(message));
                }
                (Some(rows), width) => {
                    table.extend(columns(rows, width));
                    counts.push((name.to_string(), rows.len() / width));
                }
            }
        }
        for &(index, values) in &self.swept {
            if index >= params.len() {
                return Err(Error::invalid(format!(
                    "the batch varies parameter {index}, but the problem has {}",
                    params.len()
                )));
            }
            table[start.len() + index] = Column { values, stride: 1 };
            counts.push((format!("parameter {index}"), values.len()));
        }
        let Some((name, count @ 1..)) = counts.first() else {
            return Err(Error::invalid("the batch has no members; give it `.params(..)` or `.starts(..)`"));
        };
        match counts.iter().find(|(_, other)| other != count) {
            Some((what, other)) => Err(Error::invalid(format!(
                "the batch has {name} for {count} members, but {what} for {other}"
            ))),
            None => Ok((table, *count)),
        }
    }
}

pub struct Posed<'p, F, S: State, E, V> {
    batch: &'p Batch<'p, F, S, E>,
    solver: V,
    /// The problem's, with nothing saved that the batch does not keep.
    options: Options,
    pub times: Vec<f64>,
    /// Those of any member, for their number and times.
    events: MemberEvents<'p, S, E>,
    table: (Vec<Column<'p>>, usize),
}

impl<'p, F: Field<S>, S: State<Scalar = f64>, E: Events<S>, V> Posed<'p, F, S, E, V> {
    pub fn new(batch: &'p Batch<'p, F, S, E>, solver: V) -> Result<Self, Error> {
        let (mut options, d) = (batch.problem.options.clone(), batch.problem.start.components().len());
        if options.save.times().is_empty() {
            options.save = Save::End;
        }
        if d == 0 {
            return Err(Error::invalid("the state has no components"));
        }
        options.check(d, f64::EPSILON)?;
        let _tolerance = Tolerance::new(&options, (d / S::PARTS, S::PARTS), f64::MIN_POSITIVE)?;
        #[cfg(feature = "cuda")]
        if let Device::Gpu(gpu) = &batch.device {
            gpu.check(_tolerance.rtol)?;
        }
        if batch.actions.is_some_and(|(times, _)| times.iter().any(|t| t.is_nan())) {
            return Err(Error::invalid("the time of one of the batch's actions is NaN"));
        }
        let events =
            MemberEvents { shared: &batch.problem.events, own: batch.actions, member: 0, params: None };
        let times =
            if options.save == Save::End { vec![options.span.1] } else { options.save.times().to_vec() };
        Ok(Self { batch, solver, options, times, events, table: batch.table()? })
    }

    pub fn inputs(&self) -> Inputs<'_> {
        Inputs::new(&self.table.0, self.batch.problem.start.components().len(), self.table.1)
    }

    fn task(&self) -> Task<'_, S> {
        Task { options: &self.options, events: &self.events, ..self.batch.problem.task() }
    }

    fn with_member(&self, member: usize, inputs: Inputs, job: &mut dyn FnMut(Task<S>)) {
        let (task, row) = (self.task(), inputs.row(0).collect::<Vec<_>>());
        let (start, params) = (from_values(task.start, &row), &row[inputs.components..]);
        let varies = self.batch.params.is_some() || !self.batch.swept.is_empty();
        let events = &MemberEvents { member, params: varies.then_some(params), ..self.events };
        (self.batch.with_params)(&self.batch.problem.field, params, &mut |field| {
            job(Task { field, start: &start, events, member, ..task });
        });
    }
}

impl<F, S, E, V> Members for Posed<'_, F, S, E, V>
where
    F: Field<S> + Sync,
    S: State<Scalar = f64> + Sync,
    E: Events<S> + Sync,
    V: Solver<S, Output: Trajectory<State = S>> + Sync,
{
    fn alone(&self, member: usize, inputs: Inputs, mut outputs: Outputs) -> Result<Option<Stop>, Error> {
        outputs.states.fill(f64::NAN);
        outputs.stds.fill(f64::NAN);
        if self.options.interrupt.as_ref().is_some_and(|interrupt| interrupt.0()) {
            return Err(Error::new(ErrorKind::Stopped, "the batch was interrupted"));
        }
        let (mut path, mut failure) = (None, None);
        self.with_member(member, inputs, &mut |task| match self
            .solver
            .solve(task)
            .map_err(Failure::into_parts)
        {
            Ok(output) => path = Some(output),
            Err((error, partial)) => (path, failure) = (partial, Some(error)),
        });
        let stop = |path: &V::Output| {
            let t = path.last_time().filter(|&t| t != self.options.span.1)?;
            Some((t, path.state_at(t).ok()?.components().to_vec()))
        };
        for (&t, outputs) in self.times.iter().zip(outputs.pieces(inputs.components)) {
            let Some((path, state)) = path.as_ref().and_then(|path| Some((path, path.state_at(t).ok()?)))
            else {
                break;
            };
            outputs.states.copy_from_slice(state.components());
            path.std_at(t).iter().for_each(|std| outputs.stds.copy_from_slice(std.components()));
        }
        failure.map_or(Ok(path.as_ref().and_then(stop)), Err)
    }

    fn fly(&self, member: usize, inputs: Inputs, pilots: &mut Pilots) {
        self.with_member(member, inputs, &mut |task| {
            if may_use_lanes(&self.solver, task) {
                pilots.fly(&self.solver, task, |output| output);
            }
        });
    }

    fn pass(&self, pilots: &Pilots) -> Option<Pass<'_>> {
        Pass::new(&self.solver, self.task(), pilots, (&self.batch.device, &self.times))
    }

    fn act(&self, action: usize, number: &dyn Fn(usize) -> usize, states: &mut [f64]) {
        let mut state = self.batch.problem.start.clone();
        for (place, row) in states.chunks_mut(state.components().len()).enumerate() {
            let events = &MemberEvents { member: number(place), ..self.events };
            act_on(Task { events, ..self.task() }, action, &mut state, row);
        }
    }

    fn device(&self) -> &Device {
        &self.batch.device
    }
}
