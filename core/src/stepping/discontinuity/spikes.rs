//! Finds where a condition may have a spike that its usual samples would miss.

use crate::graph::Point;
use crate::number::{Scalar, Swept};
use crate::problem::{State, Task};
use crate::stepping::pulses::longest_blind_step;

/// At a pole no piece is tame, so a step is split at most so often.
const MOST_SPLITS: usize = 200;

pub struct Spikes {
    /// The ranges of the state, and then the parameters.
    numbers: Vec<Swept>,
    /// Whether each condition has turned out to be a closure, which shows only its values.
    is_opaque: Vec<bool>,
}

impl Spikes {
    pub fn new(events: usize) -> Self {
        Self { numbers: Vec::new(), is_opaque: vec![false; events] }
    }

    /// Whether a condition may have one between two points.
    #[inline]
    pub fn may_lie_between<S: State>(
        &mut self,
        task: Task<S>,
        index: usize,
        [(t, from), (end, to)]: [(f64, &S); 2],
    ) -> bool {
        if self.is_opaque[index] {
            return Self::changes_sign(task, index, [(t, from), (end, to)]);
        }
        let ranges =
            from.components().iter().zip(to.components()).map(|(a, b)| Swept::over(a.value(), b.value()));
        self.numbers.clear();
        self.numbers.extend(ranges.chain(task.field.parameters().iter().map(|p| Swept::constant(p.value()))));
        let (u, p) = self.numbers.split_at(from.components().len());
        let found = task.events.condition_on_sweeps(index, Point { t: Swept::over(t, end), u, p });
        self.is_opaque[index] = found.is_none();
        found
            .map_or_else(|| Self::changes_sign(task, index, [(t, from), (end, to)]), |found| !found.is_tame())
    }

    /// A closure is sampled along the chord, as often as an opaque field is.
    #[inline]
    fn changes_sign<S: State>(task: Task<S>, index: usize, [(t, from), (end, to)]: [(f64, &S); 2]) -> bool {
        let gaps = (end - t).abs() / longest_blind_step(task.options, 1.0);
        if !(gaps > 1.0) {
            return false;
        }
        let (gaps, mut point) = (gaps.ceil(), from.clone());
        let mut is_above = |share: f64| {
            let chord = from.components().iter().zip(to.components());
            point
                .components_mut()
                .iter_mut()
                .zip(chord)
                .for_each(|(x, (&a, &b))| *x = a + (b - a).scale_by(share));
            task.events.condition(index, Scalar::constant(t + share * (end - t)), &point).value() > 0.0
        };
        let first = is_above(0.0);
        (1..gaps as usize).any(|gap| is_above(gap as f64 / gaps) != first)
    }

    /// The ends of pieces without one, from `t` to `end`. `at` gives the state.
    #[cold]
    pub fn tame_pieces<S: State>(
        &mut self,
        task: Task<S>,
        index: usize,
        (t, end): (f64, f64),
        at: &mut dyn FnMut(f64) -> S,
    ) -> Vec<f64> {
        let (mut ends, mut last, mut ahead, mut splits) = (Vec::new(), (t, at(t)), vec![(end, at(end))], 0);
        while let Some((next, state)) = ahead.last() {
            let middle = 0.5 * (last.0 + next);
            let can_split = splits < MOST_SPLITS && middle != last.0 && middle != *next;
            if can_split && self.may_lie_between(task, index, [(last.0, &last.1), (*next, state)]) {
                splits += 1;
                ahead.push((middle, at(middle)));
            } else if let Some(reached) = ahead.pop() {
                ends.push(reached.0);
                last = reached;
            }
        }
        ends
    }
}
