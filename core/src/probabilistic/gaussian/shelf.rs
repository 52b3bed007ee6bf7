//! Storage for what a filter keeps of every step.
//!
//! An allocation for each piece would cost more than a small step, and one growing buffer would be copied whole.
//! Pages grow fourfold, so that the last holds most of a solve. glibc then keeps the memory for the next solve,
//! which page faults would otherwise slow to half its speed.

use super::View;
use crate::number::Real;
use std::ops::{Index, IndexMut, Range};

/// The least and the most entries of a page that pieces share.
const PAGE: (usize, usize) = (32, 1 << 21);
/// A piece with more entries has a page to itself.
const LARGE: usize = 4096;

/// Where some entries are on a shelf. By default there are none.
#[derive(Clone, Copy, Debug, Default)]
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
pub struct Shelf<T> {
    pages: Vec<Vec<T>>,
    /// The page that small pieces are added to, if there is one of that number.
    open: usize,
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self { pages: Vec::new(), open: usize::MAX }
    }
}

impl<T: Real> Shelf<T> {
    /// A page with room for `len` entries, and the place that they will have at its end.
    #[inline(always)]
    fn reserve(&mut self, len: usize) -> (&mut Vec<T>, Place) {
        let room = self.pages.get(self.open).is_some_and(|page| page.capacity() - page.len() >= len);
        let number = if room && len <= LARGE { self.open } else { self.add_page(len) };
        let page = &mut self.pages[number];
        let place = Place { page: number as u32, start: page.len() as u32, len };
        (page, place)
    }

    #[inline(never)]
    fn add_page(&mut self, mut len: usize) -> usize {
        if len <= LARGE {
            len = len.max((4 * self.pages.get(self.open).map_or(0, Vec::capacity)).clamp(PAGE.0, PAGE.1));
            self.open = self.pages.len();
        }
        self.pages.push(Vec::with_capacity(len));
        self.pages.len() - 1
    }

    #[inline]
    pub fn put(&mut self, entries: &[T]) -> Place {
        if entries.is_empty() {
            return Place::default();
        }
        let (page, place) = self.reserve(entries.len());
        page.extend_from_slice(entries);
        place
    }

    /// Frees a piece that will not be read again, if it is large.
    #[inline]
    pub fn release(&mut self, place: Place) {
        if place.len > LARGE {
            self.pages[place.page as usize] = Vec::new();
        }
    }

    /// Keeps `part` of every row of a link.
    #[inline(always)]
    fn put_part(&mut self, link: View<T>, part: Range<usize>) -> Place {
        let (shape, stride) = (link.shape(), link.shape().offsets().2);
        if part.len() == stride {
            return self.put(link.entries());
        }
        let rows = shape.blocks * (shape.rows + 1);
        let (page, place) = self.reserve(rows * part.len());
        for row in 0..rows {
            page.extend_from_slice(&link.entries()[row * stride..][part.clone()]);
        }
        place
    }

    /// Keeps a link's shift, as the entries of a link that has nothing else.
    #[inline]
    pub fn put_shift(&mut self, link: View<T>) -> Place {
        self.put_part(link, 0..link.shape().offsets().0)
    }

    /// Keeps all of a link but its shift.
    #[inline(always)]
    pub fn put_link(&mut self, link: View<T>) -> Place {
        let (first, _, end) = link.shape().offsets();
        self.put_part(link, first..end)
    }
}

impl<T> Index<Place> for Shelf<T> {
    type Output = [T];

    #[inline(always)]
    fn index(&self, place: Place) -> &[T] {
        &self.pages[place.page as usize][place.start as usize..][..place.len]
    }
}

impl<T> IndexMut<Place> for Shelf<T> {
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
        let mut shelf = Shelf::default();
        let places: Vec<_> = pieces.iter().map(|piece| shelf.put(piece)).collect();
        places.iter().step_by(2).for_each(|&place| shelf.release(place));
        assert!(places.iter().zip(&pieces).skip(1).step_by(2).all(|(&place, piece)| shelf[place] == **piece));
    }
}
