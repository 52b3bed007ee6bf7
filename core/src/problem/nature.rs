//! How much care a field needs.

use super::{RightSide, State};
use crate::graph::{Point, Survey};
use crate::number::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    /// A model that never branches on the time or the state.
    Smooth,
    /// A model whose branches are all comparisons, which its graph keeps as guards.
    Guarded,
    /// A closure, or a model that calls `value()`. It may jump anywhere, and only its values tell.
    Opaque,
}

impl Nature {
    #[inline]
    pub fn of(survey: Survey) -> Self {
        match survey {
            Survey { opaque: true, .. } => Self::Opaque,
            Survey { switches: true, .. } => Self::Guarded,
            _ => Self::Smooth,
        }
    }
}

/// What one evaluation shows. A model that does not branch there has no other path, and one that does may do anything on it.
#[inline]
pub fn survey<S: State>(field: &dyn RightSide<S>, t: f64, u: &S) -> Survey {
    if let Some(model) = field.model() {
        let found = model.survey(Point { t: Scalar::constant(t), u: u.components(), p: field.parameters() });
        return Survey {
            kinks: found.kinks || found.switches,
            reads_time: found.reads_time || found.switches,
            ..found
        };
    }
    let Some([one, other]) = field.parts().map(|parts| parts.map(|part| survey(part, t, u))) else {
        return Survey { opaque: true, ..Survey::default() };
    };
    // A sum has no graph to find its switches in.
    let opaque = [one, other].iter().any(|part| part.opaque || part.switches);
    Survey {
        opaque,
        switches: false,
        kinks: one.kinks || other.kinks,
        reads_time: one.reads_time || other.reads_time,
        polynomial: one.polynomial && other.polynomial,
    }
}
