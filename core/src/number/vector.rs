//! Four numbers at once.
//!
//! The optimiser does not reliably vectorise this arithmetic, so on x86 it is spelled in intrinsics. Both versions
//! round alike, but for the fused multiply-add.

use super::Real;
use super::simd::Simd;
use std::ops::{Deref, DerefMut, Range};
#[cfg(target_arch = "x86_64")]
use std::{any::TypeId, arch::x86_64::__m256d, mem::transmute_copy};

pub const VECTOR: usize = 4;
pub type Vector<T> = [T; VECTOR];

/// Vectors of which none straddles two lines of the cache.
pub struct Vectors {
    entries: Vec<f64>,
    used: Range<usize>,
}

impl Vectors {
    pub fn zeros(count: usize) -> Self {
        let entries = vec![0.0; (count + 1) * VECTOR];
        let start = entries.as_ptr().align_offset(size_of::<Vector<f64>>()) % VECTOR;
        Self { entries, used: start..start + count * VECTOR }
    }
}

impl Deref for Vectors {
    type Target = [Vector<f64>];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        self.entries[self.used.clone()].as_chunks().0
    }
}

impl DerefMut for Vectors {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.entries[self.used.clone()].as_chunks_mut().0
    }
}

/// Defines functions by a formula for one lane, and by intrinsics for `f64` under AVX2.
macro_rules! lanewise {
    ($simd:ident, $v3:ident; $($(#[$doc:meta])* $name:ident($first:ident $(, $rest:ident)*) |$i:ident| $plain:expr, $wide:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        #[allow(unused_variables, reason = "not every formula reads the token")]
        pub fn $name<T: Real>($simd: impl Simd, $first: Vector<T> $(, $rest: Vector<T>)*) -> Vector<T> {
            #[cfg(target_arch = "x86_64")]
            if const { size_of::<T>() == 8 } && TypeId::of::<T>() == TypeId::of::<f64>() && let Some($v3) = $simd.avx2() {
                // SAFETY: `Vector<T>` is four `f64`. Safe conversions go through memory, and the optimiser then takes
                // vectors apart.
                return unsafe {
                    let $first: __m256d = transmute_copy(&$first);
                    $(let $rest: __m256d = transmute_copy(&$rest);)*
                    transmute_copy::<__m256d, Vector<T>>(&$wide)
                };
            }
            let mut out = $first;
            for $i in 0..VECTOR {
                out[$i] = $plain;
            }
            out
        }
    )*};
}

lanewise! {
    simd, v3;
    /// Changes nothing, but keeps the use of single lanes from breaking up the vectors before it.
    whole(x) |i| x[i], x;
    add(x, y) |i| x[i] + y[i], v3.avx._mm256_add_pd(x, y);
    sub(x, y) |i| x[i] - y[i], v3.avx._mm256_sub_pd(x, y);
    mul(x, y) |i| x[i] * y[i], v3.avx._mm256_mul_pd(x, y);
    div(x, y) |i| x[i] / y[i], v3.avx._mm256_div_pd(x, y);
    magnitude(x) |i| T::constant(x[i].value().abs()), v3.avx._mm256_andnot_pd(v3.avx._mm256_set1_pd(-0.0), x);
    /// The lesser, or `y` if either is NaN.
    smaller(x, y) |i| if x[i].value() < y[i].value() { x[i] } else { y[i] }, v3.avx._mm256_min_pd(x, y);
    /// `y` where `x` is positive, and otherwise `z`.
    if_positive(x, y, z) |i| if x[i].value() > 0.0 { y[i] } else { z[i] },
        v3.avx._mm256_blendv_pd(z, y, v3.avx._mm256_cmp_pd::<{ std::arch::x86_64::_CMP_GT_OQ }>(x, v3.avx._mm256_setzero_pd()));
    /// `x y + sum`.
    product_plus(x, y, sum) |i| x[i].product_plus(simd, y[i], sum[i]), v3.fma._mm256_fmadd_pd(x, y, sum);
    /// `sum - x y`.
    less_product(x, y, sum) |i| (-x[i]).product_plus(simd, y[i], sum[i]), v3.fma._mm256_fnmadd_pd(x, y, sum);
    /// The sum of all lanes, in each.
    total(x) |_i| (x[0] + x[2]) + (x[1] + x[3]), {
        let halves = v3.avx._mm256_add_pd(x, v3.avx._mm256_permute2f128_pd::<1>(x, x));
        v3.avx._mm256_add_pd(halves, v3.avx._mm256_permute_pd::<5>(halves))
    };
}

/// `factor x`, which on duals is cheaper than a product.
#[inline(always)]
pub fn times<T: Real>(simd: impl Simd, mut x: Vector<T>, factor: f64) -> Vector<T> {
    if !T::HAS_DERIVATIVES {
        return mul(simd, x, [T::constant(factor); VECTOR]);
    }
    for i in 0..VECTOR {
        x[i] = x[i].times(factor);
    }
    x
}

/// `factor x + sum`, likewise.
#[inline(always)]
pub fn times_plus<T: Real>(simd: impl Simd, mut x: Vector<T>, factor: f64, sum: Vector<T>) -> Vector<T> {
    if !T::HAS_DERIVATIVES {
        return product_plus(simd, x, [T::constant(factor); VECTOR], sum);
    }
    for i in 0..VECTOR {
        x[i] = x[i].times_plus(simd, factor, sum[i]);
    }
    x
}

/// `out += x`, over the whole vectors that both have. On a few zeros it is also faster than a call to copy.
#[inline(always)]
pub fn add_to<T: Real>(simd: impl Simd, out: &mut [T], x: &[T]) {
    let (out, x) = (out.as_chunks_mut::<VECTOR>().0, x.as_chunks::<VECTOR>().0);
    for v in 0..out.len().min(x.len()) {
        out[v] = add(simd, out[v], x[v]);
    }
}

/// `out += factor x`, over the whole vectors that both have.
#[inline(always)]
pub fn add_multiple<T: Real>(simd: impl Simd, out: &mut [T], factor: T, x: &[T]) {
    let (out, x) = (out.as_chunks_mut::<VECTOR>().0, x.as_chunks::<VECTOR>().0);
    for v in 0..out.len().min(x.len()) {
        out[v] = product_plus(simd, x[v], [factor; VECTOR], out[v]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::simd::{Cpu, Portable};

    fn results(simd: impl Simd) -> [Vector<f64>; 9] {
        // Products of these are exact, so fusing changes nothing.
        let (x, y, z) = ([1.5, -0.25, 1e300, 0.0], [2.0, -8.0, 0.5, -4.0], [3.0, 5.0, -7.0, 0.125]);
        [
            whole(simd, x),
            add(simd, x, y),
            sub(simd, x, y),
            mul(simd, x, y),
            div(simd, x, y),
            magnitude(simd, y),
            product_plus(simd, x, y, z),
            less_product(simd, x, y, z),
            total(simd, z),
        ]
    }

    #[test]
    fn intrinsics_agree_with_their_formulas() {
        if let Some(wide) = Cpu::run_wide(results) {
            assert_eq!(wide, results(Portable));
        }
    }

    #[test]
    fn only_wide_instructions_fuse() {
        let tiny = 2f64.powi(-30);
        let (x, y) = ([1.0 + tiny; VECTOR], [1.0 - tiny; VECTOR]);
        assert_eq!(product_plus(Portable, x, y, [-1.0; VECTOR]), [0.0; VECTOR]);
        if let Some(wide) = Cpu::run_wide(|simd| product_plus(simd, x, y, [-1.0; VECTOR])) {
            assert_eq!(wide, [-tiny * tiny; VECTOR]);
        }
    }
}
