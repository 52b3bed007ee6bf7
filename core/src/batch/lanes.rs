//! Runs a kernel on SIMD lanes. A lane whose member has ended takes the next.

use super::kernel::{Kernel, Leg};
use super::slots::{ATTEMPTS, BEGINNING, DONE, GIVEN, LAST, LOST, PHASE, SAVE, STEPPING, STEPS, T};
use crate::graph::{Frame, Routine};
use crate::number::simd::{Cpu, dispatch};
use crate::problem::Interrupt;

const LANES: usize = Frame::LANES;
/// Groups take turns, so that the processor works on one while the decision about another is still open.
const GROUPS: usize = 2;
/// The instructions between two questions whether to give up.
const BETWEEN_QUESTIONS: usize = 1 << 24;

pub struct Routines {
    pub begin: Routine,
    pub turn: Routine,
    pub output: Routine,
}

struct Group {
    frame: Frame,
    /// The member in each lane, and how many of its times or steps have been saved.
    members: [(usize, usize); LANES],
    /// A bit for each lane that has a member.
    occupied: u32,
    /// The turns that lanes have spent waiting to begin.
    waited: usize,
}

struct Run<'r, 'l> {
    kernel: &'r Kernel,
    routines: &'r Routines,
    leg: Leg<'l>,
    /// The first member that has had no lane.
    next: usize,
}

#[inline(always)]
fn bits(test: impl Fn(usize) -> bool) -> u32 {
    let mut bits = 0;
    for lane in 0..LANES {
        bits |= u32::from(test(lane)) << lane;
    }
    bits
}

#[inline(always)]
fn each(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = bits.trailing_zeros() as usize;
        bits &= bits.wrapping_sub(1);
        (lane < LANES).then_some(lane)
    })
}

pub fn run(kernel: &Kernel, routines: &Routines, leg: Leg, interrupt: Option<&Interrupt>) {
    leg.ends.fill(f64::NAN);
    let mut frame = Frame::new([&routines.begin, &routines.turn, &routines.output]);
    (0..GIVEN).for_each(|slot| frame[slot].fill(leg.given[slot]));
    frame[PHASE].fill(LOST);
    let mut groups = [(); GROUPS].map(|()| Group {
        frame: frame.clone(),
        members: [(0, 0); LANES],
        occupied: 0,
        waited: 0,
    });
    let mut run = Run { kernel, routines, leg, next: 0 };
    let cpu = Cpu::detect(false);
    while !interrupt.is_some_and(|interrupt| interrupt.0()) {
        let turns = BETWEEN_QUESTIONS / (GROUPS * routines.turn.cost());
        if !dispatch!(cpu, &mut (&mut run, &mut groups), |_, (run, groups)| run.turns(groups, turns)) {
            return;
        }
    }
}

impl Run<'_, '_> {
    /// Returns whether members are left.
    #[inline(always)]
    fn turns(&mut self, groups: &mut [Group; GROUPS], count: usize) -> bool {
        for _ in 0..count {
            let mut is_busy = false;
            for group in &mut *groups {
                is_busy |= self.turn(group);
            }
            if !is_busy {
                return false;
            }
        }
        true
    }

    /// Returns whether the group has a member.
    #[inline(always)]
    fn turn(&mut self, group: &mut Group) -> bool {
        if !self.leg.saves.is_empty() {
            self.save(group);
        } else if self.leg.keeps_steps {
            self.keep_steps(group);
        }
        let phases = &group.frame[PHASE];
        let waiting = bits(|lane| phases[lane] != STEPPING);
        if waiting != 0 {
            let is_stalled = waiting & group.occupied == group.occupied;
            let hopeful = if self.next < self.leg.inputs.count { waiting } else { waiting & group.occupied };
            // Beginning costs as much for one lane as for all, so lanes wait until that has cost as much.
            group.waited += hopeful.count_ones() as usize;
            if is_stalled || group.waited * self.routines.turn.cost() >= LANES * self.routines.begin.cost() {
                self.refill(group, hopeful);
            }
        }
        if group.occupied != 0 {
            self.routines.turn.run(&mut group.frame);
        }
        group.occupied != 0
    }

    fn next_save(&self, saved: usize) -> f64 {
        self.leg.saves.get(saved).copied().unwrap_or(self.kernel.direction * f64::INFINITY)
    }

    #[inline(always)]
    fn save(&mut self, Group { frame, members, occupied, .. }: &mut Group) {
        let (output, direction) = (self.kernel.layout.output.clone(), self.kernel.direction);
        let (t, mut saves) = (frame[T], frame[SAVE]);
        let mut due = *occupied & bits(|lane| (saves[lane] - t[lane]) * direction <= 0.0);
        while due != 0 {
            if self.routines.output.cost() > 0 {
                self.routines.output.run(frame);
            }
            for lane in each(due) {
                let ((member, count), (saved, stride)) = (&mut members[lane], &mut self.leg.saved);
                let row = &mut saved[*member * *stride + *count * output.len()..][..output.len()];
                row.iter_mut().zip(output.clone()).for_each(|(to, slot)| *to = frame[slot][lane]);
                *count += 1;
                saves[lane] = self.next_save(*count);
                due &= !(u32::from((saves[lane] - t[lane]) * direction > 0.0) << lane);
            }
            frame[SAVE] = saves;
        }
    }

    fn keep_steps(&mut self, Group { frame, members, occupied, .. }: &mut Group) {
        for lane in each(*occupied & bits(|lane| frame[STEPS][lane] > members[lane].1 as f64)) {
            let (member, count) = &mut members[lane];
            let slots = LAST.into_iter().chain(self.kernel.layout.interpolant.clone());
            self.leg.logs[*member].pieces.extend(slots.map(|slot| frame[slot][lane]));
            *count += 1;
        }
    }

    /// Gives the lanes that have ended new members, and starts all that are beginning.
    fn refill(&mut self, Group { frame, members, occupied, waited }: &mut Group, waiting: u32) {
        let (layout, first_save, mut begins) = (&self.kernel.layout, self.next_save(0), false);
        let (Leg { given, inputs, ends, logs, .. }, d) = (&mut self.leg, layout.u.len());
        for lane in each(waiting) {
            let (phase, member) = (frame[PHASE][lane], members[lane].0);
            if phase == BEGINNING {
                begins = true;
                continue;
            }
            if phase == DONE {
                ends[member * d..][..d]
                    .iter_mut()
                    .zip(layout.u.clone())
                    .for_each(|(to, slot)| *to = frame[slot][lane]);
                if let Some(log) = logs.get_mut(member) {
                    log.attempts += frame[ATTEMPTS][lane] as usize;
                    log.steps += frame[STEPS][lane] as usize;
                }
            }
            if self.next == inputs.count {
                (frame[PHASE][lane], *occupied) = (LOST, *occupied & !(1 << lane));
                continue;
            }
            // The parameters follow the state.
            (layout.u.start..).zip(inputs.row(self.next)).for_each(|(slot, value)| frame[slot][lane] = value);
            for (slot, value) in
                [(T, given[T]), (PHASE, BEGINNING), (ATTEMPTS, 0.0), (STEPS, 0.0), (SAVE, first_save)]
            {
                frame[slot][lane] = value;
            }
            (members[lane], *occupied, begins) = ((self.next, 0), *occupied | 1 << lane, true);
            self.next += 1;
        }
        *waited = 0;
        if begins {
            self.routines.begin.run(frame);
        }
    }
}
