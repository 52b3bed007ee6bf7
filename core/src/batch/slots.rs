//! Where a member keeps its numbers.

use std::ops::Range;

/// Whoever runs a kernel sets these at the start of a stretch: its ends, the times between which the field may be evaluated,
/// the longest step and the most attempts.
pub const T: usize = 0;
pub const REACH: usize = 1;
pub const EARLIEST: usize = 2;
pub const LATEST: usize = 3;
pub const LONGEST: usize = 4;
pub const BUDGET: usize = 5;
pub const GIVEN: usize = 6;
/// It sets the phase to [`BEGINNING`], these counts to zero, and keeps the next saved time here.
pub const PHASE: usize = 6;
pub const ATTEMPTS: usize = 7;
pub const STEPS: usize = 8;
pub const SAVE: usize = 9;

/// The size of the next step.
pub const SIZE: usize = 10;
/// A step below this size is too short to matter, whatever its relative error.
pub const FINE: usize = 11;
/// Where a switch is expected.
pub const AIM: usize = 12;
/// The start and the length of the last attempt.
pub const LAST: [usize; 2] = [13, 14];
/// The attempts that have failed grossly since the member last began.
pub const GROSS: usize = 15;
pub const CONTROLLER: Range<usize> = 16..20;

/// The phases. A turn leaves a member alone unless it is stepping.
pub const STEPPING: f64 = 0.0;
pub const BEGINNING: f64 = 1.0;
pub const DONE: f64 = 2.0;
pub const LOST: f64 = 3.0;

#[derive(Clone, Debug)]
pub struct Layout {
    pub u: Range<usize>,
    pub params: Range<usize>,
    /// See [`Piecewise`](crate::graph::Piecewise).
    pub holds: Range<usize>,
    pub carried: Range<usize>,
    /// The state that the last attempt started from, and then the rows of its interpolant. Empty unless that is used.
    pub interpolant: Range<usize>,
    /// The state at a saved time. It is `u` where steps end on those.
    pub output: Range<usize>,
}

impl Layout {
    pub fn new(d: usize, [params, holds, carried, rows]: [usize; 4]) -> Self {
        let mut end = CONTROLLER.end;
        let sizes = [d, params, holds, carried, if rows > 0 { (1 + rows) * d } else { 0 }, d];
        let [u, params, holds, carried, interpolant, output] = sizes.map(|size| {
            end += size;
            end - size..end
        });
        Self { output: if rows > 0 { output } else { u.clone() }, u, params, holds, carried, interpolant }
    }

    pub fn size(&self) -> usize {
        self.interpolant.end.max(self.output.end)
    }

    /// The parameters of the piecewise field.
    pub fn with_holds(&self) -> Range<usize> {
        self.params.start..self.holds.end
    }
}
