//! Fixed-point arithmetic for the tens of millions of products that high orders need.
//!
//! A number is a slice of signed limbs: the integer part, then digits in base 2^56. Products are added up
//! with no carries and no allocation, which is some ten times faster than big integers are in an
//! unoptimised build. An integer part beyond 2^63 wraps, so that the condition it belongs to fails.

use num_traits::ToPrimitive;

use super::real::Real;

pub const LIMB_BITS: u64 = 56;
const BASE: f64 = (1u64 << LIMB_BITS) as f64;

pub fn from_real(x: &Real, limbs: usize) -> Vec<i64> {
    let mut rest = x.abs().scaled_floor((limbs as i64 - 1) * LIMB_BITS as i64);
    let mut result = vec![0; limbs];
    for limb in result.iter_mut().rev() {
        let lowest = rest.iter_u64_digits().next().unwrap_or(0) % (1 << LIMB_BITS);
        *limb = lowest.to_i64().expect("56 bits fit") * if x.is_negative() { -1 } else { 1 };
        rest >>= LIMB_BITS;
    }
    result
}

pub fn to_f64(x: &[i64]) -> f64 {
    let Some(first) = x.iter().position(|&limb| limb != 0) else { return 0.0 };
    let leading = x[first..].iter().take(3).rev().fold(0.0, |sum, &limb| sum / BASE + limb as f64);
    let size = (leading.abs() * BASE.powi(-(first as i32))).max(f64::MIN_POSITIVE);
    size.copysign(leading)
}

/// A sum of products, with one limb more than its terms.
pub struct Accumulator(Vec<i128>);

// These are `while` loops over indices because an unoptimised iterator costs several calls an item.
impl Accumulator {
    pub fn new(limbs: usize) -> Self {
        Self(vec![0; limbs + 1])
    }

    /// Adds the product of each `(start, x)` with the number at `vector[start..]`.
    pub fn add_dot(&mut self, terms: &[(usize, Vec<i64>)], vector: &[i64]) {
        let sum: &mut [i128] = &mut self.0;
        let mut term = 0;
        while term < terms.len() {
            add_product(sum, &terms[term].1, 0, vector, terms[term].0);
            term += 1;
        }
    }

    /// Multiplies two vectors number by number.
    pub fn multiply_each(&mut self, x: &[i64], y: &[i64], product: &mut [i64]) {
        let limbs = self.0.len() - 1;
        let mut start = 0;
        while start < x.len() {
            add_product(&mut self.0, x, start, y, start);
            self.take(product, start);
            start += limbs;
        }
    }

    pub fn subtract_reciprocal(&mut self, n: u64) {
        let mut rest = 1;
        for limb in &mut self.0 {
            *limb = limb.wrapping_sub(rest / i128::from(n));
            rest = (rest % i128::from(n)) << LIMB_BITS;
        }
    }

    /// Moves the sum to `result[start..]` and starts again from zero. Carries are rounded to nearest, so
    /// a small number of either sign begins with zeros.
    pub fn take(&mut self, result: &mut [i64], start: usize) {
        let sum: &mut [i128] = &mut self.0;
        let limbs = sum.len() - 1;
        let (mut k, mut carry) = (limbs, 0);
        while k > 0 {
            let value = sum[k].wrapping_add(carry);
            carry = value.wrapping_add(1 << (LIMB_BITS - 1)) >> LIMB_BITS;
            if k < limbs {
                result[start + k] = value.wrapping_sub(carry << LIMB_BITS) as i64;
            }
            sum[k] = 0;
            k -= 1;
        }
        result[start] = sum[0].wrapping_add(carry) as i64;
        sum[0] = 0;
    }
}

fn add_product(sum: &mut [i128], x: &[i64], x_start: usize, y: &[i64], y_start: usize) {
    let limbs = sum.len() - 1;
    let mut i = 0;
    while i < limbs {
        let factor = x[x_start + i] as i128;
        if factor != 0 {
            let end = if i == 0 { limbs } else { limbs + 1 };
            let (mut k, mut j) = (i, y_start);
            while k < end {
                sum[k] = sum[k].wrapping_add(factor.wrapping_mul(y[j] as i128));
                k += 1;
                j += 1;
            }
        }
        i += 1;
    }
}
