//! Which components of a state a picture shows.

use std::ops::{Range, RangeFull};

use super::Colour;
use crate::Error;

/// More curves than this fill the axes, and make a file of many megabytes.
const MOST: usize = 1000;

/// The components to draw. Pass any of these, and it is converted:
///
/// | value | components |
/// |---|---|
/// | `..` | all, up to 1,000 |
/// | `[0, 2]`, `10..20` or a `Vec` of indices | those |
/// | `["prey", "predators"]` | the first two, under these names |
/// | `[(2, "recovered")]` | those, under these names |
#[derive(Clone, Debug)]
pub struct Components(Option<Vec<(usize, String)>>);

impl Components {
    fn numbered(indices: impl IntoIterator<Item = usize>) -> Vec<(usize, String)> {
        indices.into_iter().take(MOST + 1).map(|index| (index, format!("u[{index}]"))).collect()
    }

    /// The choice, for a state of `size` components.
    pub(super) fn of(self, size: usize) -> Result<Vec<Component>, Error> {
        let chosen = self.0.unwrap_or_else(|| Self::numbered(0..size));
        if let Some((index, _)) = chosen.iter().find(|(index, _)| *index >= size) {
            return Err(Error::invalid(format!(
                "there is no component {index} to draw: the state has {size}"
            )));
        }
        if !(1..=MOST).contains(&chosen.len()) {
            return Err(Error::invalid(format!(
                "a picture takes 1 to {MOST} components; choose some of the {size}, such as `[0]`"
            )));
        }
        // Once colours repeat, a legend tells nothing apart.
        let named = chosen.len() <= Colour::ALL.len();
        let component = |((index, name), colour)| Component {
            index,
            name: if named { name } else { String::new() },
            colour,
        };
        Ok(chosen.into_iter().zip(Colour::ALL.into_iter().cycle()).map(component).collect())
    }
}

pub(super) struct Component {
    pub index: usize,
    pub name: String,
    pub colour: Colour,
}

impl From<RangeFull> for Components {
    fn from(_: RangeFull) -> Self {
        Self(None)
    }
}

impl From<Range<usize>> for Components {
    fn from(indices: Range<usize>) -> Self {
        Self(Some(Self::numbered(indices)))
    }
}

impl From<Vec<usize>> for Components {
    fn from(indices: Vec<usize>) -> Self {
        Self(Some(Self::numbered(indices)))
    }
}

impl<const N: usize> From<[usize; N]> for Components {
    fn from(indices: [usize; N]) -> Self {
        Self(Some(Self::numbered(indices)))
    }
}

impl<const N: usize> From<[&str; N]> for Components {
    fn from(names: [&str; N]) -> Self {
        Self(Some(names.map(String::from).into_iter().enumerate().collect()))
    }
}

impl<const N: usize> From<[(usize, &str); N]> for Components {
    fn from(named: [(usize, &str); N]) -> Self {
        Self(Some(named.map(|(index, name)| (index, name.to_owned())).into()))
    }
}
