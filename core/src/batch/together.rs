//! Members of an ensemble in lanes, where they differ only as those of a batch do.

use super::kernel::Log;
use super::pass::{Device, Pass, act_on};
use super::pilot::{Pilots, may_use_lanes};
use super::rounds::FEWEST_MEMBERS;
use super::rows::{Inputs, Outputs, columns};
use crate::graph::Frame;
use crate::number::Scalar;
use crate::problem::{Events, Field, Problem, Save, State, Stats, dimension};
use crate::stepping::{Solved, Solver};
use std::cell::RefCell;

fn are_alike<F: Field<S>, S: State, E: Events<S>>(one: &Problem<F, S, E>, other: &Problem<F, S, E>) -> bool {
    let sizes = |problem: &Problem<F, S, E>| {
        (dimension(&problem.start), problem.field.parameters().len(), problem.events.actions())
    };
    let time = |problem: &Problem<F, S, E>, action| problem.events.action_time(action).value();
    sizes(one) == sizes(other)
        && one.events.count() == other.events.count()
        && one.options == other.options
        && (0..one.events.actions()).all(|action| time(one, action) == time(other, action))
        && one.field.traced().zip(other.field.traced()).is_none_or(|(one, other)| one.is(other))
}

/// Fills the results of the members that lanes can solve.
pub fn solve<F: Field<S>, S: State, E: Events<S>, V: Solver<S>>(
    solver: &V,
    problems: &[Problem<F, S, E>],
    results: &mut [Option<Solved<V::Output>>],
) -> Option<()> {
    let (first, conversions, count) = (&problems[0], solver.conversions()?, problems.len());
    let interpolates =
        |pilots: &Pilots| solver.in_lanes(pilots.outlook(&first.options)).is_some_and(|step| step.rows() > 0);
    let suits = count >= FEWEST_MEMBERS
        && match first.options.save {
            Save::Steps => interpolates(&Pilots::default()),
            ref save => *save != Save::StepEnds,
        }
        && may_use_lanes(solver, first.task())
        && problems[1..].iter().all(|problem| are_alike(first, problem));
    let mut pilots = suits.then(Pilots::default)?;
    pilots.fly(solver, first.task(), conversions.path);
    if first.options.save == Save::Steps && !interpolates(&pilots) {
        return None;
    }
    let times = [first.options.save.times(), &[first.options.span.1]].concat();
    let pass = Pass::new(solver, first.task(), &pilots, (&Device::Lanes, &times))?;

    let (d, state) = (dimension(&first.start), RefCell::new(first.start.clone()));
    let numbers = problems
        .iter()
        .flat_map(|problem| problem.start.components().iter().chain(problem.field.parameters()));
    let rows: Vec<_> = numbers.map(|x| x.value()).collect();
    let columns: Vec<_> = columns(&rows, rows.len() / count).collect();
    let inputs = Inputs::new(&columns, d, count);
    let act = |action, states: &mut [f64]| {
        problems
            .iter()
            .zip(states.chunks_mut(d))
            .for_each(|(problem, row)| act_on(problem.task(), action, &mut state.borrow_mut(), row));
    };
    let (mut states, mut logs) = (vec![0.0; count * times.len() * d], vec![Log::default(); count]);
    let unsolved = pass.run(inputs, &act, Outputs { states: &mut states, stds: &mut [] }, &mut logs).ok()?;
    for (member, (rows, Log { attempts, steps, pieces })) in
        states.chunks(times.len() * d).zip(logs).enumerate()
    {
        if unsolved.binary_search(&member).is_err()
            && attempts <= first.options.step_limit()
            && pieces.iter().all(|x| x.is_finite())
        {
            let (rejected, evaluations) = (attempts - steps, attempts * pass.kernel.evaluations);
            let stats = Stats { steps, rejected, evaluations, lanes: Frame::LANES, ..Stats::default() };
            results[member] = Some(Ok((conversions.result)(first.task(), [rows, &pieces], stats)));
        }
    }
    Some(())
}
