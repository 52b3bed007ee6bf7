//! Small dense matrices, stored by rows.

use std::ops::{Div, Mul, Sub};

use super::complex::Complex;
use super::polynomial::Polynomial;
use super::real::Real;

pub type Matrix<T = Real> = Vec<Vec<T>>;

/// What elimination needs of a number.
pub trait Field:
    Clone
    + for<'a> Sub<&'a Self, Output = Self>
    + for<'a> Mul<&'a Self, Output = Self>
    + for<'a> Div<&'a Self, Output = Self>
{
    fn size(&self) -> f64;
}

impl Field for f64 {
    fn size(&self) -> f64 {
        self.abs()
    }
}

impl Field for Real {
    fn size(&self) -> f64 {
        self.size()
    }
}

impl Field for Complex {
    fn size(&self) -> f64 {
        self.size()
    }
}

pub fn square<T>(n: usize, entry: impl Fn(usize, usize) -> T) -> Matrix<T> {
    (0..n).map(|i| (0..n).map(|j| entry(i, j)).collect()).collect()
}

pub fn transposed<T: Clone>(matrix: &[Vec<T>]) -> Matrix<T> {
    let columns = matrix.first().map_or(0, Vec::len);
    (0..columns).map(|j| matrix.iter().map(|row| row[j].clone()).collect()).collect()
}

pub fn dot(x: &[Real], y: &[Real]) -> Real {
    x.iter().zip(y).filter(|(x, _)| !x.is_zero()).map(|(x, y)| x * y).sum()
}

pub fn product(left: &[Vec<Real>], right: &[Vec<Real>]) -> Matrix {
    let columns = transposed(right);
    left.iter().map(|row| columns.iter().map(|column| dot(row, column)).collect()).collect()
}

/// The row, from `first` on, with the largest entry in the column, unless all are zero.
fn pivot_row<T: Field>(matrix: &[Vec<T>], first: usize, column: usize) -> Option<usize> {
    let sizes = (first..matrix.len()).map(|i| (i, matrix[i][column].size()));
    sizes.filter(|&(_, size)| size > 0.0).max_by(|x, y| x.1.total_cmp(&y.1)).map(|(i, _)| i)
}

fn subtract_row<T: Field>(matrix: &mut [Vec<T>], target: usize, factor: &T, source: usize, first: usize) {
    for j in first..matrix[target].len() {
        matrix[target][j] = matrix[target][j].clone() - &(factor.clone() * &matrix[source][j]);
    }
}

/// X with `matrix X = right`, or `None` if the matrix is singular.
pub fn solve<T: Field>(matrix: Matrix<T>, right: Matrix<T>) -> Option<Matrix<T>> {
    let n = matrix.len();
    let mut rows: Matrix<T> =
        matrix.into_iter().zip(right).map(|(left, right)| [left, right].concat()).collect();
    for k in 0..n {
        let pivot = pivot_row(&rows, k, k)?;
        rows.swap(k, pivot);
        for i in 0..n {
            if i != k && rows[i][k].size() > 0.0 {
                let factor = rows[i][k].clone() / &rows[k][k];
                subtract_row(&mut rows, i, &factor, k, k + 1);
            }
        }
    }
    let solved = |(k, row): (usize, &Vec<T>)| row[n..].iter().map(|x| x.clone() / &row[k]).collect();
    Some(rows.iter().enumerate().map(solved).collect())
}

/// Whether a symmetric matrix is positive definite.
pub fn is_positive_definite(mut matrix: Matrix) -> bool {
    for k in 0..matrix.len() {
        if !matrix[k][k].is_positive() {
            return false;
        }
        for i in k + 1..matrix.len() {
            let factor = &matrix[i][k] / &matrix[k][k];
            subtract_row(&mut matrix, i, &factor, k, k + 1);
        }
    }
    true
}

/// `det(I - z A)`, from a Hessenberg form (Wilkinson, The Algebraic Eigenvalue Problem, chapters 6 and 7).
pub fn reversed_characteristic(a: &[Vec<Real>]) -> Polynomial {
    // The transpose of a lower triangular matrix is in that form already.
    let mut h = transposed(a);
    let n = h.len();
    for k in 1..n {
        let Some(pivot) = pivot_row(&h, k, k - 1) else { continue };
        h.swap(k, pivot);
        h.iter_mut().for_each(|row| row.swap(k, pivot));
        for i in k + 1..n {
            let factor = &h[i][k - 1] / &h[k][k - 1];
            subtract_row(&mut h, i, &factor, k, k);
            h.iter_mut().for_each(|row| row[k] = &row[k] + &factor * &row[i]);
        }
    }
    // The determinant of each leading block, expanded along its last column.
    let mut minors = vec![Polynomial::one()];
    for k in 0..n {
        let mut minor = minors[k].clone();
        let mut chain = Real::integer(1);
        for i in (0..=k).rev() {
            minor = minor.minus(&minors[i].times(&Polynomial::monomial(&chain * &h[i][k], k - i + 1)));
            if i == 0 || h[i][i - 1].is_zero() {
                break;
            }
            chain = chain * &h[i][i - 1];
        }
        minors.push(minor);
    }
    minors.swap_remove(n)
}
