//! Dense output and collocation.

use crate::algebra::linear::{Matrix, transposed};
use crate::algebra::polynomial::Polynomial;
use crate::algebra::real::Real;

/// The Lagrange polynomials of the nodes, or `None` if two of them are equal.
pub fn lagrange_basis(nodes: &[Real]) -> Option<Vec<Polynomial>> {
    let basis = |(i, own): (usize, &Real)| {
        nodes.iter().enumerate().filter(|&(j, _)| j != i).try_fold(
            Polynomial::one(),
            |product, (_, other)| {
                let gap = Some(own - other).filter(|gap| !gap.within(1e-9))?;
                Some(product.times(&[-(other / &gap), Real::integer(1) / gap].into_iter().collect()))
            },
        )
    };
    nodes.iter().enumerate().map(basis).collect()
}

/// The collocation polynomial: for each stage, the coefficients of theta, theta^2, ...
pub fn collocation(nodes: &[Real]) -> Option<Matrix> {
    let integral =
        |p: &Polynomial| (0..nodes.len()).map(|k| p.coefficient(k) / Real::integer(k + 1)).collect();
    Some(lagrange_basis(nodes)?.iter().map(integral).collect())
}

/// Writes each `b_i(theta)` as `theta b_i(1) + theta (1 - theta) q_i(2 theta - 1)`, and returns the
/// coefficients of the `q_i`, one row for each power.
pub fn centred(polynomials: &Matrix) -> Matrix {
    let half = Real::from_f64(0.5);
    let theta: Polynomial = [half.clone(), half].into_iter().collect();
    let q = |row: &Vec<Real>| {
        let in_theta: Polynomial = (1..row.len()).map(|k| -row[k..].iter().sum::<Real>()).collect();
        let q = in_theta.of(&theta);
        (1..row.len()).map(|k| q.coefficient(k - 1)).collect()
    };
    let mut rows = transposed(&polynomials.iter().map(q).collect::<Matrix>());
    while rows.pop_if(|row| row.iter().all(Real::is_zero)).is_some() {}
    rows
}
