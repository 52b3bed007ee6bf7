//! What a trace shows of a problem.

use super::{Error, ErrorKind, Events, Field, Problem, State, System};
use crate::graph::{MOST_OPERATIONS, Path, Point, Untraced};
use crate::number::Scalar;

/// What a model does with its branches as they are at the start, from [`Problem::structure`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Structure {
    /// The number of its comparisons that move with the time or the state. With none, the rest holds throughout.
    pub switches: usize,
    /// Whether its slope or a comparison depends on the time.
    pub reads_time: bool,
    /// The row and column of each entry of the Jacobian that can differ from zero, column by column.
    pub pattern: Vec<(usize, usize)>,
    /// Whether each component is proved never to change its sign, where zero counts as positive.
    pub keeps_sign: Vec<bool>,
}

impl<F: Field<S>, S: State, E: Events<S>> Problem<F, S, E> {
    /// Traces the field at the start. Events, actions and a mass matrix are no part of it.
    ///
    /// ```
    /// use kutta::prelude::*;
    ///
    /// let model = field!(|t, u, du| (du[0], du[1]) = (u[0] * u[1], t.sin()));
    /// let structure = Problem::new(model, [1.0, 1.0], (0.0, 1.0)).structure()?;
    /// assert_eq!(structure.pattern, [(0, 0), (0, 1)]);
    /// assert_eq!(structure.keeps_sign, [true, false]);
    /// # Ok::<(), kutta::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the problem is not valid, or its field is opaque or too large. The message says why.
    pub fn structure(&self) -> Result<Structure, Error> {
        let t = System::new(self.task())?.inside(self.options.span.0).value();
        let model = self.field.model().ok_or_else(|| {
            Error::unsupported(
                "the field is opaque, since it is a closure; write it with `field!` or `Traced`",
            )
        })?;
        let [u, p] = [self.start.components(), self.field.parameters()]
            .map(|numbers| numbers.iter().map(|x| x.value()).collect::<Vec<_>>());
        let path = Path::trace(&|t, u, p, du| model.on_symbols(t, u, p, du), Point { t, u: &u, p: &p })?;
        let (pattern, guards) = (&path.jacobian().ok_or(Untraced::TooLarge)?.pattern, path.guards());
        Ok(Structure {
            switches: guards.iter().filter(|guard| guard.reads.time || guard.reads.state).count(),
            reads_time: path.reads().time || guards.iter().any(|guard| guard.reads.time),
            pattern: pattern.iter().map(|&(row, column)| (row as usize, column as usize)).collect(),
            keeps_sign: path.keeps_signs(&u, &p, self.options.direction()),
        })
    }
}

impl From<Untraced> for Error {
    fn from(reason: Untraced) -> Self {
        match reason {
            Untraced::Opaque => Self::unsupported(
                "the field is opaque, since it calls `value()`; compare its numbers themselves",
            ),
            Untraced::Threads => {
                Self::unsupported("the field computes on other threads, where it cannot be recorded")
            }
            Untraced::TooLarge => Self::new(
                ErrorKind::TooLarge,
                format!("the field or its derivative has more than {MOST_OPERATIONS} operations"),
            ),
        }
    }
}
