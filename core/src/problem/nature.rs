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
    /// From one evaluation. A model that does not branch there has no other path.
    #[inline]
    pub fn of<S: State>(field: &dyn RightSide<S>, t: f64, u: &S) -> Self {
        let Some(model) = field.model() else {
            let is_smooth = |part: &dyn RightSide<S>| Self::of(part, t, u) == Self::Smooth;
            let smooth = field.parts().is_some_and(|parts| parts.into_iter().all(is_smooth));
            return if smooth { Self::Smooth } else { Self::Opaque };
        };
        match model.survey(Point { t: Scalar::constant(t), u: u.components(), p: field.parameters() }) {
            Survey { opaque: true, .. } => Self::Opaque,
            Survey { switches: true, .. } => Self::Guarded,
            _ => Self::Smooth,
        }
    }
}
