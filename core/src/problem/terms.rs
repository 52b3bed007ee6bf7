//! Matrices as lists of their terms.

use super::Error;
use crate::number::Real;
use crate::number::simd::Portable;
use nalgebra::DMatrix;

/// A row and a column.
pub type Place = [u32; 2];

/// A sparse matrix, as [`Problem::sparse_jacobian`](crate::Problem::sparse_jacobian) is given it.
#[derive(Clone, Debug, PartialEq)]
pub struct Terms<T = f64> {
    pub(crate) places: Vec<Place>,
    pub(crate) values: Vec<T>,
}

impl<T> Default for Terms<T> {
    fn default() -> Self {
        Self { places: Vec::new(), values: Vec::new() }
    }
}

/// An index past `u32` lies outside every matrix.
#[inline]
pub fn place(row: usize, column: usize) -> Place {
    [row, column].map(|index| u32::try_from(index).unwrap_or(u32::MAX))
}

pub fn check_places(name: &str, places: &[Place], d: usize) -> Result<(), String> {
    match places.iter().find(|[row, column]| *row.max(column) as usize >= d) {
        None => Ok(()),
        Some([row, column]) => Err(format!(
            "{name} has an entry at ({row}, {column}), but the state has {d} components, and they count from 0"
        )),
    }
}

impl<T: Copy> Terms<T> {
    /// Adds `value` to an entry. The order is free, and repeats add up.
    #[inline]
    pub fn add(&mut self, row: usize, column: usize, value: T) {
        self.places.push(place(row, column));
        self.values.push(value);
    }

    #[cfg(feature = "sparse")]
    pub(crate) fn clear(&mut self) {
        self.places.clear();
        self.values.clear();
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, usize, T)> + Clone {
        self.places
            .iter()
            .zip(&self.values)
            .map(|(&[row, column], &value)| (row as usize, column as usize, value))
    }
}

impl<T: Copy> FromIterator<(usize, usize, T)> for Terms<T> {
    fn from_iter<I: IntoIterator<Item = (usize, usize, T)>>(terms: I) -> Self {
        let mut all = Self::default();
        terms.into_iter().for_each(|(row, column, value)| all.add(row, column, value));
        all
    }
}

/// The entries of a dense matrix that are not zero.
pub fn entries_of<T: Real>(matrix: &DMatrix<T>) -> impl Iterator<Item = (usize, usize, f64)> {
    let (rows, entries) = (matrix.nrows(), matrix.as_slice().iter().map(|entry| entry.value()).enumerate());
    entries.filter(|(_, entry)| *entry != 0.0).map(move |(at, entry)| (at % rows, at / rows, entry))
}

/// A mass matrix.
#[derive(Clone, Debug, PartialEq)]
pub struct Mass {
    /// If it was given as a dense matrix.
    pub shape: Option<(usize, usize)>,
    pub terms: Terms,
}

impl Mass {
    pub fn dense(matrix: &DMatrix<f64>) -> Self {
        Self { shape: Some(matrix.shape()), terms: entries_of(matrix).collect() }
    }

    pub fn to_dense(&self, d: usize) -> DMatrix<f64> {
        let mut matrix = DMatrix::zeros(d, d);
        self.terms.iter().for_each(|(row, column, term)| matrix[(row, column)] += term);
        matrix
    }

    pub fn check(&self, d: usize) -> Result<(), Error> {
        check_matrix("the mass matrix", self.shape.unwrap_or((d, d)), &self.terms.values, d)?;
        check_places("the mass matrix", &self.terms.places, d).map_err(Error::invalid)
    }

    /// Its diagonal, if that is all of it and has no zero.
    pub fn regular_diagonal(&self, d: usize) -> Option<Vec<f64>> {
        let mut diagonal = vec![0.0; d];
        for (row, column, term) in self.terms.iter() {
            (row == column).then(|| diagonal[row] += term)?;
        }
        Some(diagonal).filter(|diagonal| !diagonal.contains(&0.0))
    }

    /// The largest term of each row.
    pub fn row_sizes(&self, d: usize) -> Vec<f64> {
        let mut sizes = vec![0.0; d];
        self.terms.iter().for_each(|(row, _, term)| sizes[row] = term.abs().max(sizes[row]));
        sizes
    }

    /// Sets `out` to the product with `x`.
    #[inline(never)]
    pub fn times<T: Real>(&self, transposed: bool, x: &[T], out: &mut [T]) {
        out.fill(T::constant(0.0));
        for (row, column, term) in self.terms.iter() {
            let (to, from) = if transposed { (column, row) } else { (row, column) };
            out[to] = x[from].times_plus(Portable, term, out[to]);
        }
    }
}

pub fn check_matrix(
    name: &str,
    (rows, columns): (usize, usize),
    entries: &[f64],
    d: usize,
) -> Result<(), Error> {
    if (rows, columns) != (d, d) {
        return Err(Error::invalid(format!(
            "{name} is {rows} x {columns}, but the state has {d} components"
        )));
    }
    match entries.iter().all(|entry| entry.is_finite()) {
        true => Ok(()),
        false => Err(Error::invalid(format!("{name} has an entry that is not finite"))),
    }
}

/// `out = matrix x`, with no matrix standing for the identity.
#[inline(always)]
pub fn times_matrix<T: Real>(matrix: Option<&Mass>, x: &[T], out: &mut [T]) {
    match matrix {
        None => out.copy_from_slice(x),
        Some(matrix) => matrix.times(false, x, out),
    }
}
