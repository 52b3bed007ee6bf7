//! The real block-diagonal form of A, which splits Newton's system (Hairer and Wanner, volume II, IV.8).

use crate::Transform;
use crate::algebra::complex::{Complex, simple_roots};
use crate::algebra::linear::{Matrix, reversed_characteristic, solve, square, transposed};
use crate::algebra::real::{Real, WORKING_BITS, rounded};

/// The largest condition number of T with which a Newton correction keeps several digits in `f64`.
const CONDITION: f64 = 1e11;
/// Small enough not to slow Newton's iteration, and large enough to part the eigenvectors.
const PERTURBATION: f64 = 1e-6;

/// Diagonalises A or, where its eigenvalues are not distinct, a matrix near it.
pub fn transform(a: &Matrix) -> Option<Transform> {
    let n = a.len();
    let scale = a.iter().flatten().map(Real::size).fold(0.0, f64::max);
    let perturbed = |size: &dyn Fn(&Real) -> f64| {
        // Any irregular pattern serves. This one is the same on every machine.
        let pattern = |i: usize, j: usize| ((i * n + j + 1).pow(3) % 1009) as f64 / 1009.0 - 0.5;
        let change = |i: usize, j: usize| Real::from_f64(PERTURBATION * pattern(i, j) * size(&a[i][j]));
        square(n, |i, j| (&a[i][j] + change(i, j)).limited_to(WORKING_BITS))
    };
    // Relative changes come first because they keep a zero row or column, and with it the eigenvalue 0.
    diagonalise(&perturbed(&|_| 0.0), scale)
        .or_else(|| diagonalise(&perturbed(&Real::size), scale))
        .or_else(|| diagonalise(&perturbed(&|_| scale), scale))
}

fn diagonalise(a: &Matrix, scale: f64) -> Option<Transform> {
    let n = a.len();
    let q = reversed_characteristic(a);
    let mut eigenvalues = simple_roots(&q.reversed())?;
    eigenvalues.resize(n, Complex::real(Real::ZERO));
    // Rounding splits a multiple eigenvalue, but leaves its eigenvectors nearly parallel.
    let distinct = |i: usize| (0..i).all(|j| (&eigenvalues[i] - &eigenvalues[j]).size() > 1e-8 * scale);
    if !(0..n).all(distinct) {
        return None;
    }
    eigenvalues.sort_by(|x, y| y.re.to_f64().total_cmp(&x.re.to_f64()));

    let is_real = |x: &&Complex| x.im.within(1e-20 * scale);
    let (mut columns, mut real, mut complex) = (Vec::new(), Vec::new(), Vec::new());
    for eigenvalue in eigenvalues.iter().filter(is_real) {
        columns.push(eigenvector(a, &Complex::real(eigenvalue.re.clone()), scale)?.0);
        real.push(if eigenvalue.re.within(1e-14 * scale) { 0.0 } else { eigenvalue.re.to_f64() });
    }
    for eigenvalue in eigenvalues.iter().filter(|x| !is_real(x) && x.im.is_positive()) {
        let (re, im) = eigenvector(a, eigenvalue, scale)?;
        columns.extend([re, im.into_iter().map(|x| -x).collect()]);
        complex.push((eigenvalue.re.to_f64(), eigenvalue.im.to_f64()));
    }
    if columns.len() != n {
        return None;
    }
    let t = transposed(&columns);
    let t_inverse = solve(t.clone(), square(n, |i, j| Real::integer(u8::from(i == j))))?;
    let to_f64 = |matrix: &Matrix| matrix.iter().map(|row| rounded(row)).collect();
    let well_conditioned = t_inverse.iter().flatten().all(|x| x.within(CONDITION));
    well_conditioned.then(|| Transform { t: to_f64(&t), t_inverse: to_f64(&t_inverse), real, complex })
}

/// The real and imaginary parts of an eigenvector whose largest entry is 1, by inverse iteration.
fn eigenvector(a: &Matrix, eigenvalue: &Complex, scale: f64) -> Option<(Vec<Real>, Vec<Real>)> {
    let shift = eigenvalue + Complex::from_f64(1e-40 * scale, 0.0);
    let entry = |i: usize, j: usize| {
        let entry = Complex::real(a[i][j].clone());
        if i == j { entry - &shift } else { entry }
    };
    let start = (0..a.len()).map(|i| vec![Complex::from_f64((i as f64 + 1.7).sqrt(), 0.0)]).collect();
    let vector = solve(square(a.len(), entry), start)?.concat();
    let largest = vector.iter().max_by(|x, y| x.size().total_cmp(&y.size()))?;
    let clean = |x: Real| if x.within(1e-28) { Real::ZERO } else { x };
    Some(vector.iter().map(|x| x / largest).map(|x| (clean(x.re), clean(x.im))).unzip())
}
