//! Storage for what a filter keeps of every step.
//!
//! An allocation for each piece would cost more than a small step, and one growing buffer would be copied whole.
//! Pages grow eightfold, so that the last holds most of a solve. glibc then keeps the memory for the next solve,
//! which page faults would otherwise slow to half its speed.

use super::View;
use crate::number::Real;
use crate::number::pages::on_huge_pages;
use std::ops::{Index, IndexMut, Range};

/// The least and the most entries of a page that pieces share. glibc keeps no block above 32 MiB.
const PAGE: (usize, usize) = (32, 4_000_000);
/// A piece with more entries has a page to itself: one that will be released, and any other.
const LARGE: (usize, usize) = (4096, PAGE.1 / 8);

/// Where some entries are in an arena. By default there are none.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Place {
    page: u32,
    start: u32,
    len: usize,
}

impl Place {
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }
}

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Arena<T> {
    pages: Vec<Vec<T>>,
    /// The page that small pieces are added to, if there is one of that number.
    open: usize,
    pub bytes: usize,
}

impl<T> Default for Arena<T> {
    fn default() -> Self {
        Self { pages: Vec::new(), open: usize::MAX, bytes: 0 }
    }
}

impl<T: Real> Arena<T> {
    /// A page with room for `len` entries, and the place that they will have at its end.
    #[inline(always)]
    fn reserve(&mut self, len: usize, large: usize) -> (&mut Vec<T>, Place) {
        let room = self.pages.get(self.open).is_some_and(|page| page.capacity() - page.len() >= len);
        let number = if room && len <= large { self.open } else { self.add_page(len, len <= large) };
        let page = &mut self.pages[number];
        let place = Place { page: number as u32, start: page.len() as u32, len };
        (page, place)
    }

    #[inline(never)]
    fn add_page(&mut self, mut len: usize, is_shared: bool) -> usize {
        if is_shared {
            len = len.max((8 * self.pages.get(self.open).map_or(0, Vec::capacity)).clamp(PAGE.0, PAGE.1));
            self.open = self.pages.len();
        }
        self.bytes += len * size_of::<T>();
        self.pages.push(on_huge_pages(Vec::with_capacity(len)));
        self.pages.len() - 1
    }

    /// Keeps the `len` entries that `write` adds to a page.
    #[inline(always)]
    pub fn put(&mut self, len: usize, write: impl FnOnce(&mut Vec<T>)) -> Place {
        let (page, place) = self.reserve(len, LARGE.1);
        write(page);
        debug_assert_eq!(page.len(), place.start as usize + len);
        place
    }

    /// Frees a shift that will not be read again, if it is large.
    #[inline]
    pub fn release(&mut self, place: Place) {
        if place.len > LARGE.0 {
            self.pages[place.page as usize] = Vec::new();
        }
    }

    /// Keeps `part` of every row of a conditional.
    #[inline(always)]
    fn put_part(&mut self, conditional: View<T>, part: Range<usize>, large: usize) -> Place {
        let (shape, stride) = (conditional.shape(), conditional.shape().offsets().2);
        let rows = shape.blocks * (shape.rows + 1);
        let (page, place) = self.reserve(rows * part.len(), large);
        if part.len() == stride {
            page.extend_from_slice(conditional.entries());
            return place;
        }
        for row in 0..rows {
            page.extend_from_slice(&conditional.entries()[row * stride..][part.clone()]);
        }
        place
    }

    /// Keeps a conditional's shift, as the entries of a conditional that has nothing else.
    #[inline]
    pub fn put_shift(&mut self, conditional: View<T>) -> Place {
        self.put_part(conditional, 0..conditional.shape().offsets().0, LARGE.0)
    }

    /// Keeps all of a conditional but its shift.
    #[inline(always)]
    pub fn put_unshifted(&mut self, conditional: View<T>) -> Place {
        let (first, _, end) = conditional.shape().offsets();
        self.put_part(conditional, first..end, LARGE.1)
    }
}

impl<T> Index<Place> for Arena<T> {
    type Output = [T];

    #[inline(always)]
    fn index(&self, place: Place) -> &[T] {
        &self.pages[place.page as usize][place.start as usize..][..place.len]
    }
}

impl<T> IndexMut<Place> for Arena<T> {
    #[inline(always)]
    fn index_mut(&mut self, place: Place) -> &mut [T] {
        &mut self.pages[place.page as usize][place.start as usize..][..place.len]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_of_any_size_come_back() {
        let pieces: Vec<Vec<f64>> =
            (0..400).map(|i| vec![f64::from(i); [20_000, 0, 1, 40, 7, 3000, 900][i as usize % 7]]).collect();
        let mut arena = Arena::<f64>::default();
        let mut put = |(i, piece): (usize, &Vec<f64>)| match i % 2 {
            0 => {
                let (page, place) = arena.reserve(piece.len(), LARGE.0);
                page.extend(piece);
                place
            }
            _ => arena.put(piece.len(), |page| page.extend(piece)),
        };
        let places: Vec<_> = pieces.iter().enumerate().map(&mut put).collect();
        places.iter().step_by(2).for_each(|&place| arena.release(place));
        assert!(places.iter().zip(&pieces).skip(1).step_by(2).all(|(&place, piece)| arena[place] == **piece));
    }
}
