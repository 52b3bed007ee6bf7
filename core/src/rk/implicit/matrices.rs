//! The matrices `M - h lambda J` of Newton's iteration, one for each eigenvalue lambda of A.

use super::elimination::{entry, product, set};
use super::inverse::{self, LARGEST_INVERTED};
use super::lu;
use crate::number::Real;
use crate::number::simd::Simd;
use crate::rk::declared::Method;
use nalgebra::DMatrix;
use num_complex::Complex;

/// Up to this size the whole Jacobian is used, even where its diagonal would do.
pub const LARGEST_ALWAYS_DENSE: usize = 50;

pub struct Matrices {
    /// A d-square slot for each real eigenvalue, and two for each complex pair.
    factors: Vec<f64>,
    pivots: Vec<usize>,
    /// Whether the Jacobian is a diagonal, and a slot holds d reciprocals.
    diagonal: bool,
    /// The step that they were factored for, or NaN.
    pub h: f64,
}

/// The slot of a diagonally implicit stage. Stages with equal diagonal entries share one.
pub const fn slot_of<M: Method>(stage: usize) -> usize {
    let (a, mut slot, mut earlier) = (M::TABLEAU.a, 0, 0);
    while a[earlier][earlier] != a[stage][stage] {
        slot += opens_slot::<M>(earlier) as usize;
        earlier += 1;
    }
    slot
}

const fn opens_slot<M: Method>(stage: usize) -> bool {
    let (a, mut earlier) = (M::TABLEAU.a, 0);
    while a[earlier][earlier] != a[stage][stage] {
        earlier += 1;
    }
    earlier == stage && a[stage][stage] != 0.0
}

pub fn slots<M: Method>() -> usize {
    if M::TABLEAU.transform.is_some() {
        M::STAGES
    } else {
        (0..M::STAGES).filter(|&i| opens_slot::<M>(i)).count()
    }
}

/// The slot and eigenvalue that stand for the whole method where errors are damped.
pub const fn representative<M: Method>() -> (usize, (f64, f64)) {
    let mut i = 0;
    match &M::TABLEAU.transform {
        Some(transform) => {
            while i < transform.real.len() && transform.real[i] == 0.0 {
                i += 1;
            }
            if i < transform.real.len() {
                (i, (transform.real[i], 0.0))
            } else if let [first, ..] = transform.complex {
                (i, *first)
            } else {
                (0, (1.0, 0.0))
            }
        }
        None => {
            while i + 1 < M::STAGES && !opens_slot::<M>(i) {
                i += 1;
            }
            (0, (M::TABLEAU.a[i][i], 0.0))
        }
    }
}

impl Matrices {
    pub fn new<M: Method>(d: usize, diagonal: bool) -> Self {
        let (size, pivots) = if diagonal { (d, 0) } else { (d * d, d) };
        Self {
            factors: vec![0.0; slots::<M>() * size],
            pivots: vec![0; slots::<M>() * pivots],
            diagonal,
            h: f64::NAN,
        }
    }

    /// The test of the size folds away for small arrays.
    #[inline(always)]
    pub fn is_diagonal(&self, d: usize) -> bool {
        d > LARGEST_ALWAYS_DENSE && self.diagonal
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn factor<M: Method, T: Real>(
        &mut self,
        simd: impl Simd,
        jacobian: &[T],
        mass: Option<&DMatrix<f64>>,
        h: f64,
        d: usize,
    ) {
        self.h = h;
        if let Some(transform) = &M::TABLEAU.transform {
            for (slot, &lambda) in transform.real.iter().enumerate() {
                self.factor_slot::<false, T>(simd, slot, (h * lambda, 0.0), jacobian, mass, d);
            }
            for (pair, &(x, y)) in transform.complex.iter().enumerate() {
                self.factor_slot::<true, T>(
                    simd,
                    transform.real.len() + 2 * pair,
                    (h * x, h * y),
                    jacobian,
                    mass,
                    d,
                );
            }
        } else {
            for (slot, stage) in (0..M::STAGES).filter(|&stage| opens_slot::<M>(stage)).enumerate() {
                self.factor_slot::<false, T>(
                    simd,
                    slot,
                    (h * M::TABLEAU.a[stage][stage], 0.0),
                    jacobian,
                    mass,
                    d,
                );
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn factor_slot<const COMPLEX: bool, T: Real>(
        &mut self,
        simd: impl Simd,
        slot: usize,
        shift: (f64, f64),
        jacobian: &[T],
        mass: Option<&DMatrix<f64>>,
        d: usize,
    ) {
        if self.is_diagonal(d) {
            for i in 0..d {
                let inverse = (1.0 - Complex::new(shift.0, shift.1) * jacobian[i].value()).inv();
                self.factors[slot * d + i] = inverse.re;
                if COMPLEX {
                    self.factors[(slot + 1) * d + i] = inverse.im;
                }
            }
            return;
        }
        let jacobian = &jacobian[..d * d];
        let matrix = &mut self.factors[slot * d * d..][..d * d * (1 + usize::from(COMPLEX))];
        for i in 0..d * d {
            matrix[i] = -shift.0 * jacobian[i].value();
            if COMPLEX {
                matrix[d * d + i] = -shift.1 * jacobian[i].value();
            }
        }
        match mass {
            None => (0..d).for_each(|i| matrix[i * d + i] += 1.0),
            Some(mass) => matrix.iter_mut().zip(mass.as_slice()).for_each(|(entry, mass)| *entry += mass),
        }
        factor::<COMPLEX>(simd, matrix, &mut self.pivots[slot * d..], d);
    }

    #[inline(always)]
    pub fn solve<const COMPLEX: bool, T: Real>(&self, simd: impl Simd, slot: usize, x: &mut [T], d: usize) {
        if self.is_diagonal(d) {
            let ((re, im), (x, y)) = (self.factors[slot * d..].split_at(d), x.split_at_mut(d));
            for i in 0..d {
                let inverse = entry::<COMPLEX, _>(re, im, i);
                set::<COMPLEX, T>(
                    x,
                    y,
                    i,
                    product::<COMPLEX, T>(simd, entry::<COMPLEX, T>(x, y, i), inverse),
                );
            }
            return;
        }
        solve::<COMPLEX, T>(simd, &self.factors[slot * d * d..], &self.pivots[slot * d..], x, d);
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn factor<const COMPLEX: bool>(simd: impl Simd, matrix: &mut [f64], pivots: &mut [usize], d: usize) {
    if d <= LARGEST_INVERTED {
        inverse::invert::<COMPLEX>(simd, matrix, pivots, d)
    } else {
        lu::factor::<COMPLEX>(simd, matrix, pivots, d)
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn solve<const COMPLEX: bool, T: Real>(
    simd: impl Simd,
    factors: &[f64],
    pivots: &[usize],
    x: &mut [T],
    d: usize,
) {
    if d <= LARGEST_INVERTED {
        inverse::apply::<COMPLEX, T>(simd, factors, x, d)
    } else {
        lu::solve::<COMPLEX, T>(simd, factors, pivots, x, d)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::simd::Portable;
    use nalgebra::DVector;

    #[test]
    fn solves_agree_with_a_library() {
        for d in 1..16 {
            let entry = |i: usize| ((i * i + 3 * d) as f64).sin();
            let mut matrix: Vec<f64> = (0..2 * d * d).map(entry).collect();
            let right: Vec<f64> = (0..2 * d).map(|i| entry(i + 7)).collect();
            let complex =
                DMatrix::from_fn(d, d, |i, j| Complex::new(matrix[j * d + i], matrix[d * d + j * d + i]));
            let (mut pivots, mut real, mut x) = (vec![0; d], matrix.clone(), right.clone());

            factor::<false>(Portable, &mut real, &mut pivots, d);
            solve::<false, f64>(Portable, &real, &pivots, &mut x, d);
            let expected =
                complex.map(|z| z.re).lu().solve(&DVector::from_column_slice(&right[..d])).unwrap();
            assert!((0..d).all(|i| (x[i] - expected[i]).abs() < 1e-11 * expected.norm()));

            let mut x = right.clone();
            factor::<true>(Portable, &mut matrix, &mut pivots, d);
            solve::<true, f64>(Portable, &matrix, &pivots, &mut x, d);
            let expected = complex
                .lu()
                .solve(&DVector::from_fn(d, |i, _| Complex::new(right[i], right[d + i])))
                .unwrap();
            assert!(
                (0..d).all(|i| (Complex::new(x[i], x[d + i]) - expected[i]).norm() < 1e-11 * expected.norm())
            );
        }
    }
}
