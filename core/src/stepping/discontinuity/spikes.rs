//! Finds where a transparent condition may have a spike that samples would miss.

use crate::graph::Point;
use crate::number::{Scalar, Swept};
use crate::problem::{State, Task};

/// At a pole no piece is tame, so a step is split at most so often.
const MOST_SPLITS: usize = 200;

pub struct Spikes {
    /// The ranges of the state, and then the parameters.
    numbers: Vec<Swept>,
    /// Whether each condition has turned out to be a closure, which shows nothing.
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
            return false;
        }
        let ranges =
            from.components().iter().zip(to.components()).map(|(a, b)| Swept::over(a.value(), b.value()));
        self.numbers.clear();
        self.numbers.extend(ranges.chain(task.field.parameters().iter().map(|p| Swept::constant(p.value()))));
        let (u, p) = self.numbers.split_at(from.components().len());
        let found = task.events.condition_on_sweeps(index, Point { t: Swept::over(t, end), u, p });
        self.is_opaque[index] = found.is_none();
        found.is_some_and(|found| !found.is_tame())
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
