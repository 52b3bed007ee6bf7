//! Stability on nonlinear problems.

use super::Slack;
use crate::algebra::linear::{Matrix, is_positive_definite, solve, square};
use crate::algebra::real::Real;
use crate::table::Table;

/// `b_i a_ij + b_j a_ji - b_i b_j`.
fn m(table: &Table, i: usize, j: usize) -> Real {
    let (a, b) = (&table.a, table.b());
    &b[i] * &a[i][j] + &b[j] * &a[j][i] - &b[i] * &b[j]
}

pub fn is_symplectic(table: &Table, slack: Slack) -> bool {
    (0..table.stages()).all(|i| (0..=i).all(|j| m(table, i, j).within(slack.identity)))
}

/// Suris's conditions on the tables of a Nystrom method's position and velocity (Hairer, Lubich and Wanner,
/// Geometric Numerical Integration, IV.2.3 and VI.4).
pub fn is_symplectic_nystrom(position: &Table, velocity: &[Real], slack: Slack) -> bool {
    let (a, b, c) = (&position.a, position.b(), position.given_nodes());
    let term = |i: usize, j: usize| &velocity[i] * (&b[j] - &a[i][j]);
    (0..b.len()).all(|i| {
        (&b[i] - &velocity[i] + &velocity[i] * &c[i]).within(slack.identity)
            && (0..i).all(|j| (term(i, j) - term(j, i)).within(slack.identity))
    })
}

/// Whether b is non-negative and M is positive semidefinite.
pub fn is_algebraically_stable(table: &Table, slack: Slack) -> bool {
    // M is usually singular, and the shift makes it definite exactly when it is semidefinite.
    let shift = Real::from_f64(slack.identity.max(1e-25));
    let shifted = |i, j| if i == j { m(table, i, j) + &shift } else { m(table, i, j) };
    let s = table.stages();
    (0..s).all(|i| !(&table.b()[i] + &shift).is_negative() && shifted(i, i).is_positive())
        && is_positive_definite(square(s, shifted))
}

/// The radius of absolute monotonicity (Kraaijevanger, BIT 31, 1991), to 14 digits.
pub fn ssp_coefficient(table: &Table, rounding: f64) -> f64 {
    /// A method that passes here is taken to pass everywhere.
    const UNBOUNDED: f64 = (1 << 24) as f64;

    let s = table.stages();
    let row = |i: usize| if i < s { &table.a[i] } else { table.b() };
    let k = square(s + 1, |i, j| if j < s { row(i)[j].to_f64() } else { 0.0 });
    // The radius is positive exactly when K is non-negative and its square has no further entries.
    let filled_in = |i: usize, j: usize| k[i][j] == 0.0 && (0..s).any(|l| k[i][l] > 0.0 && k[l][j] > 0.0);
    if (0..=s).any(|i| (0..s).any(|j| k[i][j] < 0.0 || filled_in(i, j))) {
        return 0.0;
    }
    let passes = |r| is_absolutely_monotonic(&k, r, 1e-15 + 10.0 * rounding);
    let (mut low, mut high) = (0.0, 1.0);
    while passes(high) {
        if high >= UNBOUNDED {
            return f64::INFINITY;
        }
        (low, high) = (high, 2.0 * high);
    }
    for _ in 0..56 {
        let middle = f64::midpoint(low, high);
        *(if passes(middle) { &mut low } else { &mut high }) = middle;
    }
    format!("{low:.13e}").parse().expect("a printed number")
}

/// Whether each stage is a convex combination of the start and of Euler steps of size h / r.
fn is_absolutely_monotonic(k: &Matrix<f64>, r: f64, slack: f64) -> bool {
    let left = square(k.len(), |i, j| f64::from(i == j) + r * k[i][j]);
    let right = k.iter().map(|row| row.iter().map(|x| r * x).chain([1.0]).collect()).collect();
    solve(left, right).is_some_and(|weights| weights.iter().flatten().all(|&x| x >= -slack))
}
