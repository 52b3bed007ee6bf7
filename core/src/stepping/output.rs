//! Finding a time in saved output.

use crate::number::Time;
use crate::problem::{Error, ErrorKind, Save, State, Stats, TimeOf, rounding};

/// The result of a solve, as far as it is a path: a solution, or a posterior's mean.
pub trait Trajectory {
    /// The type of a point on the path.
    type State: State;

    /// The saved times.
    fn times(&self) -> &[TimeOf<Self::State>];

    /// The work done.
    fn stats(&self) -> Stats;

    /// The point at time `t`.
    ///
    /// # Errors
    /// If `t` lies outside the path or was not saved.
    fn state_at(&self, t: TimeOf<Self::State>) -> Result<Self::State, Error>;

    /// Where it ends.
    #[doc(hidden)]
    fn last_time(&self) -> Option<TimeOf<Self::State>> {
        self.times().last().copied()
    }

    #[doc(hidden)]
    fn has_bars() -> bool
    where
        Self: Sized,
    {
        false
    }

    /// The deviations at a time that it has a point for, if it has error bars.
    #[doc(hidden)]
    fn std_at(&self, _t: TimeOf<Self::State>) -> Option<Self::State> {
        None
    }
}

/// [`Save`] without its times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Kept {
    Steps,
    End,
    Times,
}

impl Kept {
    #[inline]
    pub fn of(save: &Save) -> Self {
        match save {
            Save::Steps | Save::StepEnds => Self::Steps,
            Save::End => Self::End,
            Save::At(_) => Self::Times,
        }
    }
}

pub enum Place {
    End,
    Saved(usize),
    /// Inside the step that starts at this index.
    After(usize),
}

/// Where `t` lies among `times`, for a solve that ended at `end`. `dense` if there is output between them.
#[inline]
pub fn locate<T: Time>(times: &[T], end: T, t: T, dense: bool) -> Result<Place, Error> {
    let (first, end, t) = (times.first().map_or(end.value(), |t| t.value()), end.value(), t.value());
    let direction = if end < first { -1.0 } else { 1.0 };
    let after = times.partition_point(|saved| (saved.value() - t) * direction <= 0.0);
    if dense && after > 0 && after < times.len() {
        return Ok(if times[after - 1].value() == t {
            Place::Saved(after - 1)
        } else {
            Place::After(after - 1)
        });
    }
    let near = |saved: f64| (saved - t).abs() <= rounding(first, end, T::EPSILON);
    let neighbours =
        (after.saturating_sub(1)..times.len().min(after + 1)).filter(|&i| near(times[i].value()));
    match neighbours.min_by(|&i, &j| (times[i].value() - t).abs().total_cmp(&(times[j].value() - t).abs())) {
        Some(index) => Ok(Place::Saved(index)),
        None if near(end) => Ok(Place::End),
        None if dense => {
            Err(Error::invalid(format!("t = {t:?} is outside the solution, which spans {:?}", (first, end))))
        }
        None => Err(Error::new(
            ErrorKind::NotSaved,
            format!(
                "t = {t:?} was not saved; add it to `Save::At`, or use `Save::Steps` for output at any time"
            ),
        )),
    }
}
