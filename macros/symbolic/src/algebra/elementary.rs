//! Powers, pi and the cosine in long numbers.

use super::real::Real;

/// `x^n`, by squaring.
pub fn power(x: &Real, n: u32) -> Real {
    if n == 0 {
        return Real::integer(1);
    }
    let half = power(x, n / 2);
    if n.is_multiple_of(2) { &half * &half } else { &half * &half * x }
}

/// Sums terms, each made from its index and the one before, until they no longer count beside 1.
fn series(first: Real, precision: u64, next: impl Fn(u64, &Real) -> Real) -> Real {
    let counts = |term: &Real| !term.is_zero() && term.binary_magnitude() > -(precision as i64);
    let mut term = first.limited_to(precision);
    let mut sum = term.clone();
    for k in 1.. {
        term = next(k, &term);
        if !counts(&term) {
            break;
        }
        sum = sum + &term;
    }
    sum
}

/// `6 asin(1/2)`.
pub fn pi(precision: u64) -> Real {
    series(Real::integer(3), precision, |k, term| {
        term * Real::integer((2 * k - 1).pow(2)) / Real::integer(8 * k * (2 * k + 1))
    })
}

pub fn cos(x: &Real, precision: u64) -> Real {
    let turn = pi(precision).times_power_of_two(1);
    let reduced = x - Real::integer((x / &turn + Real::from_f64(0.5)).scaled_floor(0)) * turn;
    let square = &reduced * &reduced;
    // Adding 1 and taking it off makes what rounding leaves at a zero cancel exactly.
    let one = Real::integer(1);
    series(one.clone(), precision, |k, term| -(term * &square) / Real::integer(2 * k * (2 * k - 1))) + &one
        - one
}
