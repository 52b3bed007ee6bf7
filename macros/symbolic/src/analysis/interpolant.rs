//! Dense output and collocation.

use crate::algebra::linear::{Matrix, dot, solve, transposed};
use crate::algebra::polynomial::Polynomial;
use crate::algebra::real::Real;
use crate::table::Table;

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

/// A cubic for a Rosenbrock method that declares none: the least change to `theta b` that meets as many conditions
/// as the stages allow, the most important first (Hairer and Wanner, volume II, table VI.4.1).
pub fn rosenbrock(alpha: &Table, beta: &Matrix) -> Matrix {
    let times_beta = |x: &[Real]| beta.iter().map(|row| dot(row, x)).collect::<Vec<_>>();
    let ones = vec![Real::integer(1); beta.len()];
    let squares: Vec<_> = alpha.row_sums().iter().map(|c| c * c).collect();
    let algebraic =
        solve(beta.clone(), transposed(std::slice::from_ref(&squares))).unwrap_or_default().concat();
    // The product of b(theta) with each vector should be a power of theta over a number.
    let conditions = [
        (ones.clone(), 1, 1),
        (times_beta(&ones), 2, 2),
        (algebraic, 2, 1),
        (squares, 3, 3),
        (times_beta(&times_beta(&ones)), 3, 6),
    ];
    let (mut powers, mut directions) = (vec![vec![Real::ZERO; ones.len()]; 2], Matrix::new());
    let add = |sum: &[Real], factor: Real, x: &[Real]| {
        sum.iter().zip(x).map(|(sum, x)| sum + &factor * x).collect::<Vec<_>>()
    };
    for (vector, power, divisor) in conditions {
        let direction = directions
            .iter()
            .fold(vector.clone(), |rest, old| add(&rest, -(dot(&rest, old) / dot(old, old)), old));
        // A condition that nearly follows from the others would take huge weights.
        let reach = dot(&direction, &vector);
        if reach.within(1e-6 * dot(&vector, &vector).size()) {
            continue;
        }
        for (weights, own) in powers.iter_mut().zip(2..) {
            let miss = Real::integer(u8::from(own == power)) / Real::integer(divisor) - dot(weights, &vector);
            *weights = add(weights, miss / &reach, &direction);
        }
        directions.push(direction);
    }
    let row = |(i, b): (usize, &Real)| {
        vec![b - &powers[0][i] - &powers[1][i], powers[0][i].clone(), powers[1][i].clone()]
    };
    alpha.b().iter().enumerate().map(row).collect()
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
