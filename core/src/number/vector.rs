//! Four numbers at once.
//!
//! The optimiser does not reliably vectorise this arithmetic, so on x86 it is spelled in intrinsics. Every
//! function here may be called with `FMA` true only under [`dispatch!`](crate::cpu::dispatch), which has
//! checked the CPU. Both versions round alike, but for the fused multiply-add.

use super::Real;
#[cfg(target_arch = "x86_64")]
use std::{any::TypeId, mem::transmute_copy};

pub const VECTOR: usize = 4;
pub type Vector<T> = [T; VECTOR];

/// Defines a function by a formula for one lane, and by intrinsics for `f64` under AVX2.
macro_rules! lanewise {
    ($($(#[$doc:meta])* $name:ident($first:ident $(, $rest:ident)*) |$i:ident| $plain:expr, $wide:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name<const FMA: bool, T: Real>($first: Vector<T> $(, $rest: Vector<T>)*) -> Vector<T> {
            #[cfg(target_arch = "x86_64")]
            if const { FMA && size_of::<T>() == 8 } && TypeId::of::<T>() == TypeId::of::<f64>() {
                use std::arch::x86_64::*;
                // SAFETY: `Vector<T>` is four `f64`, and `FMA` is true only where the CPU has AVX2 and FMA. Safe
                // conversions go through memory, and the optimiser then takes vectors apart.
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

#[inline(always)]
fn with_bits<T: Real>(x: T, map: impl Fn(u64) -> u64) -> T {
    T::constant(f64::from_bits(map(x.value().to_bits())))
}

const TWO: u64 = 2f64.to_bits();

/// The bits of `|x|`, shifted down into the fraction of a number between 2 and 4.
#[inline(always)]
pub fn bits_to_fraction(bits: u64) -> u64 {
    bits << 1 >> 12 | TWO
}

#[inline(always)]
pub fn fraction_to_bits(bits: u64) -> u64 {
    bits << 11
}

lanewise! {
    /// Changes nothing, but keeps the use of single lanes from breaking up the vectors before it.
    whole(x) |i| x[i], x;
    add(x, y) |i| x[i] + y[i], _mm256_add_pd(x, y);
    sub(x, y) |i| x[i] - y[i], _mm256_sub_pd(x, y);
    mul(x, y) |i| x[i] * y[i], _mm256_mul_pd(x, y);
    div(x, y) |i| x[i] / y[i], _mm256_div_pd(x, y);
    neg(x) |i| -x[i], _mm256_xor_pd(x, _mm256_set1_pd(-0.0));
    sqrt(x) |i| x[i].apply(super::Elementary::Sqrt), _mm256_sqrt_pd(x);
    magnitude(x) |i| with_bits(x[i], |bits| bits << 1 >> 1), _mm256_andnot_pd(_mm256_set1_pd(-0.0), x);
    /// `x y + sum`.
    product_plus(x, y, sum) |i| x[i].product_plus::<FMA>(y[i], sum[i]), _mm256_fmadd_pd(x, y, sum);
    /// `sum - x y`.
    less_product(x, y, sum) |i| (-x[i]).product_plus::<FMA>(y[i], sum[i]), _mm256_fnmadd_pd(x, y, sum);
    if_less(x, y, less, otherwise) |i| x[i].if_less(y[i], less[i], otherwise[i]),
        _mm256_blendv_pd(otherwise, less, _mm256_cmp_pd::<_CMP_LT_OQ>(x, y));
    larger(x, y) |i| y[i].if_less(x[i], x[i], y[i]), _mm256_max_pd(x, y);
    smaller(x, y) |i| x[i].if_less(y[i], x[i], y[i]), _mm256_min_pd(x, y);
    /// The sum of all lanes, in each.
    total(x) |_i| (x[0] + x[2]) + (x[1] + x[3]), {
        let halves = _mm256_add_pd(x, _mm256_permute2f128_pd::<1>(x, x));
        _mm256_add_pd(halves, _mm256_permute_pd::<5>(halves))
    };
    /// See [`bits_to_fraction`].
    to_fraction(x) |i| with_bits(x[i], bits_to_fraction), _mm256_or_pd(
        _mm256_castsi256_pd(_mm256_srli_epi64::<12>(_mm256_slli_epi64::<1>(_mm256_castpd_si256(x)))),
        _mm256_set1_pd(2.0),
    );
    from_fraction(x) |i| with_bits(x[i], fraction_to_bits), _mm256_castsi256_pd(_mm256_slli_epi64::<11>(_mm256_castpd_si256(x)));
}

/// `factor x`, which on duals is cheaper than a product.
#[inline(always)]
pub fn times<const FMA: bool, T: Real>(mut x: Vector<T>, factor: f64) -> Vector<T> {
    if !T::HAS_DERIVATIVES {
        return mul::<FMA, T>(x, [T::constant(factor); VECTOR]);
    }
    for i in 0..VECTOR {
        x[i] = x[i].times(factor);
    }
    x
}

/// `factor x + sum`, likewise.
#[inline(always)]
pub fn times_plus<const FMA: bool, T: Real>(mut x: Vector<T>, factor: f64, sum: Vector<T>) -> Vector<T> {
    if !T::HAS_DERIVATIVES {
        return product_plus::<FMA, T>(x, [T::constant(factor); VECTOR], sum);
    }
    for i in 0..VECTOR {
        x[i] = x[i].times_plus::<FMA>(factor, sum[i]);
    }
    x
}

/// `out += x`, over the whole vectors that both have. On a few zeros it is also faster than a call to copy.
#[inline(always)]
pub fn add_to<const FMA: bool, T: Real>(out: &mut [T], x: &[T]) {
    let (out, x) = (out.as_chunks_mut::<VECTOR>().0, x.as_chunks::<VECTOR>().0);
    for v in 0..out.len().min(x.len()) {
        out[v] = add::<FMA, T>(out[v], x[v]);
    }
}

/// `out += factor x`, over the whole vectors that both have.
#[inline(always)]
pub fn add_multiple<const FMA: bool, T: Real>(out: &mut [T], factor: T, x: &[T]) {
    let (out, x) = (out.as_chunks_mut::<VECTOR>().0, x.as_chunks::<VECTOR>().0);
    for v in 0..out.len().min(x.len()) {
        out[v] = product_plus::<FMA, T>(x[v], [factor; VECTOR], out[v]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::{Cpu, dispatch};

    #[test]
    fn intrinsics_agree_with_their_formulas() {
        // Products of these are exact, so fusing changes nothing.
        let (x, y, z) = ([1.5, -0.25, 1e300, 0.0], [2.0, -8.0, 0.5, -4.0], [3.0, 5.0, -7.0, 0.125]);
        let [wide, plain] = [false, true].map(|portable| {
            dispatch!(Cpu::detect(portable), &mut (), |_nothing| [
                add::<FMA, f64>(x, y),
                sub::<FMA, f64>(x, y),
                mul::<FMA, f64>(x, y),
                div::<FMA, f64>(x, y),
                sqrt::<FMA, f64>(magnitude::<FMA, f64>(neg::<FMA, f64>(y))),
                product_plus::<FMA, f64>(x, y, z),
                less_product::<FMA, f64>(x, y, z),
                if_less::<FMA, f64>(x, y, y, z),
                larger::<FMA, f64>([f64::NAN, 9.0, 1.0, 2.0], y),
                smaller::<FMA, f64>([f64::NAN, 9.0, -1.0, 2.0], y),
                total::<FMA, f64>(z),
                to_fraction::<FMA, f64>(x),
                from_fraction::<FMA, f64>(to_fraction::<FMA, f64>(z)),
            ])
        });
        assert_eq!(wide, plain);
    }
}
