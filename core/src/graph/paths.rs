//! The paths that a field has taken.

use super::node::Id;
use super::path::{Path, Point, Traceable};
use super::record::{MOST_OPERATIONS, Recording, Untraced};
use std::sync::Arc;

/// The paths of one field that were used last, the latest first.
#[derive(Clone, Debug, Default)]
pub struct Paths {
    recent: Vec<Arc<Path>>,
    /// The last evaluation that lay on none of them, and how often in a row it was repeated.
    last: Recording,
    repeats: usize,
    room: Vec<f64>,
}

/// A way to compute at one point.
pub enum Route<'p> {
    Path(&'p Arc<Path>),
    /// The field has no graph, or does not stay on a path for long enough to pay for one.
    Once(&'p Recording),
}

impl Paths {
    /// A periodic input meets ever new paths, and each miss checks all that are kept.
    const MOST: usize = 16;
    /// Making a path's programs costs about as much as this many recordings.
    const PATIENCE: usize = 16;

    /// The path through a point, which is traced if it is not among those kept.
    pub fn at(&mut self, field: Traceable<'_>, at: Point<'_, f64>) -> Result<&Arc<Path>, Untraced> {
        if !self.find(at) {
            self.insert(Arc::new(Path::trace(field, at)?));
        }
        Ok(&self.recent[0])
    }

    /// The cheapest route through a point. `build` makes a path of a recording, as [`Path::new`] does.
    #[inline]
    pub fn route(
        &mut self,
        field: Traceable<'_>,
        at: Point<'_, f64>,
        build: fn(&Recording) -> Result<Arc<Path>, Untraced>,
    ) -> Route<'_> {
        if !self.find(at) {
            let recording = Recording::of_field(field, at, Id::MAX as usize);
            self.repeats =
                if recording.fault.is_none() && recording == self.last { self.repeats + 1 } else { 0 };
            self.last = recording;
            let lasting = self.repeats >= Self::PATIENCE
                || (self.last.comparisons.is_empty() && self.last.fault.is_none());
            let Some(Ok(path)) = lasting.then(|| build(&self.last)) else { return Route::Once(&self.last) };
            self.last = Recording::default();
            self.insert(path);
        }
        Route::Path(&self.recent[0])
    }

    /// Brings the path through a point to the front, if it is here.
    #[inline]
    fn find(&mut self, at: Point<'_, f64>) -> bool {
        let found = self.recent.iter().position(|path| path.holds(at, &mut self.room));
        if let Some(index @ 1..) = found {
            self.recent[..=index].rotate_right(1);
        }
        found.is_some()
    }

    fn insert(&mut self, path: Arc<Path>) {
        self.recent.truncate((MOST_OPERATIONS / path.size()).clamp(1, Self::MOST) - 1);
        self.recent.insert(0, path);
    }
}
