//! Solves members in lockstep where they can be, and the rest alone.
//!
//! Those that one round leaves have something in common that its pilots lacked, such as another path or stiffness. So the next
//! round takes its pilots from them. Nothing depends on the order in which threads finish.

use super::pass::{Device, Pass};
use super::pilot::Pilots;
use super::rows::{Inputs, Outputs, columns};
use crate::problem::Error;
use rayon::prelude::*;

/// With fewer, single solves are faster than pilots and lanes that are mostly empty.
pub const FEWEST_MEMBERS: usize = 16;
const MOST_ROUNDS: usize = 4;
const PILOTS: usize = 3;

/// The time at which an event stopped a member, and its state there.
pub type Stop = (f64, Vec<f64>);

/// A problem and its solver, without their types.
pub trait Members: Sync {
    fn alone(&self, member: usize, inputs: Inputs, outputs: Outputs) -> Result<Option<Stop>, Error>;

    /// Flies the member, if lanes can take the problem.
    fn fly(&self, member: usize, inputs: Inputs, pilots: &mut Pilots);

    fn pass(&self, pilots: &Pilots) -> Option<Pass<'_>>;

    /// See [`Act`](super::pass::Act). `number` gives the member of each row.
    fn act(&self, action: usize, number: &dyn Fn(usize) -> usize, states: &mut [f64]);

    fn device(&self) -> &Device;
}

/// What the states do not show. The lists are in the order of the members.
#[derive(Debug, Default)]
pub struct Outcomes {
    pub failures: Vec<(usize, Error)>,
    pub stopped: Vec<(usize, Stop)>,
    /// How many were solved alone.
    pub alone: usize,
}

/// `number` gives each member's place in the batch. It fails only if the device does.
pub fn solve(
    members: &dyn Members,
    inputs: Inputs,
    outputs: Outputs,
    number: &(dyn Fn(usize) -> usize + Sync),
) -> Result<Outcomes, Error> {
    Round { members, number, left: MOST_ROUNDS, earlier: None }.solve(inputs, outputs)
}

struct Round<'r> {
    members: &'r dyn Members,
    number: &'r (dyn Fn(usize) -> usize + Sync),
    left: usize,
    earlier: Option<(&'r Pilots, &'r Pass<'r>)>,
}

impl Round<'_> {
    fn solve(&self, inputs: Inputs, mut outputs: Outputs) -> Result<Outcomes, Error> {
        let (members, count, size) = (self.members, inputs.count, outputs.states.len() / inputs.count);
        let mut pilots =
            self.earlier.map(|(pilots, _)| Pilots { attempts: 0, ..pilots.clone() }).unwrap_or_default();
        for pilot in (0..PILOTS).filter(|_| self.left > 0 && count >= FEWEST_MEMBERS) {
            let member = pilot * (count - 1) / (PILOTS - 1);
            members.fly((self.number)(member), inputs.part(member..member + 1), &mut pilots);
        }
        let is_new = |pass: &Pass| {
            self.earlier.is_none_or(|(_, old)| {
                !std::ptr::eq(&*pass.kernel, &*old.kernel) || pass.budget > 2 * old.budget
            })
        };
        let Some(pass) = (pilots.attempts > 0).then(|| members.pass(&pilots)).flatten().filter(is_new) else {
            return Ok(self.alone(inputs, outputs));
        };

        let share = share(members.device(), count, size + inputs.columns.len());
        let run = |(piece, outputs): (usize, Outputs)| {
            let first = piece * share;
            let act =
                |action, states: &mut [f64]| members.act(action, &|row| (self.number)(first + row), states);
            let unsolved = pass.run(inputs.part(first..count.min(first + share)), &act, outputs, &mut [])?;
            Ok(unsolved.into_iter().map(|member| first + member).collect::<Vec<_>>())
        };
        let pieces = outputs.pieces(share * size).into_par_iter().with_max_len(1);
        let rest = pieces.enumerate().map(run).collect::<Result<Vec<_>, Error>>()?.concat();
        if rest.is_empty() {
            return Ok(Outcomes::default());
        }

        let rows: Vec<_> = rest.iter().flat_map(|&member| inputs.row(member)).collect();
        let columns: Vec<_> = columns(&rows, inputs.columns.len()).collect();
        let [mut states, mut stds] =
            [outputs.states.len(), outputs.stds.len()].map(|all| vec![0.0; all / count * rest.len()]);
        let number = |member: usize| (self.number)(rest[member]);
        let next = Round { members, number: &number, left: self.left - 1, earlier: Some((&pilots, &pass)) };
        let outcomes = next.solve(
            Inputs::new(&columns, inputs.components, rest.len()),
            Outputs { states: &mut states, stds: &mut stds },
        )?;
        for (to, from) in [(outputs.states, states), (outputs.stds, stds)] {
            rest.iter()
                .zip(from.chunks(size))
                .for_each(|(member, row)| to[member * size..][..size].copy_from_slice(row));
        }
        Ok(outcomes)
    }

    fn alone(&self, inputs: Inputs, mut outputs: Outputs) -> Outcomes {
        let (size, share) = (outputs.states.len() / inputs.count, (inputs.count / 1024).clamp(1, 64));
        let solve = |(piece, mut outputs): (usize, Outputs)| {
            let outcome = |(member, outputs): (usize, Outputs)| {
                let number = (self.number)(member);
                Some((
                    number,
                    self.members.alone(number, inputs.part(member..member + 1), outputs).transpose()?,
                ))
            };
            (piece * share..).zip(outputs.pieces(size)).filter_map(outcome).collect::<Vec<_>>()
        };
        let found: Vec<_> = outputs
            .pieces(share * size)
            .into_par_iter()
            .with_max_len(1)
            .enumerate()
            .flat_map_iter(solve)
            .collect();
        let mut outcomes = Outcomes { alone: inputs.count, ..Outcomes::default() };
        for (member, outcome) in found {
            match outcome {
                Ok(stop) => outcomes.stopped.push((member, stop)),
                Err(error) => outcomes.failures.push((member, error)),
            }
        }
        outcomes
    }
}

/// The members that a thread takes at a time, of `count` that have so many numbers each.
#[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
pub fn share(device: &Device, count: usize, numbers: usize) -> usize {
    match device {
        Device::Lanes => (count / 32).next_power_of_two().clamp(32, 2048),
        #[cfg(feature = "cuda")]
        Device::Gpu(_) => super::gpu::share(numbers),
    }
}
