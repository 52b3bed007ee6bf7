//! The usual functions in plain arithmetic, to a few units of rounding.
//!
//! They have no branch and no call, so the lanes of a batch can run them, and the compiler can overlap and vectorise those of a
//! field. Without fused operations they also give the same bits on every CPU.

use super::simd::{Fusing, Simd};
use super::{DOUBLING, Elementary, LEVEL_OF_ONE, Lane, nearest};
use std::f64::consts::{FRAC_2_PI, LOG2_E};

/// In parts whose products with a whole number below 2^27 are exact, but for the last (Cody and Waite, 1980).
const LN_2: [f64; 2] = [0.693_147_182_464_599_6, -1.904_654_299_957_768e-9];
const HALF_PI: [f64; 4] = [
    1.570_796_340_703_964_2,
    -1.390_906_767_539_945_6e-8,
    6.123_233_932_053_594e-17,
    6.368_317_163_510_95e-25,
];

/// Of `(exp(x) - 1 - x) / x^2` within `ln(2) / 2` of zero, and in `x^2` of `(sin(x) - x) / x^3` and `(cos(x) - 1) / x^2` within
/// `pi / 4`. Each interpolates at Chebyshev's nodes.
const EXP: [f64; 11] = [
    0.5,
    0.166_666_666_666_666_7,
    0.041_666_666_666_666_67,
    0.008_333_333_333_326_136,
    0.001_388_888_888_888_374_8,
    0.000_198_412_698_748_206_27,
    2.480_158_732_554_774_3e-5,
    2.755_725_540_020_642_2e-6,
    2.755_727_364_311_03e-7,
    2.510_521_700_472_074_5e-8,
    2.091_468_696_808_687_6e-9,
];
const SIN: [f64; 6] = [
    -0.166_666_666_666_666_66,
    0.008_333_333_333_330_925,
    -0.000_198_412_698_367_224_18,
    2.755_731_608_381_636e-6,
    -2.505_112_794_401_418_8e-8,
    1.591_784_852_480_826_2e-10,
];
const COS: [f64; 7] = [
    -0.5,
    0.041_666_666_666_666_64,
    -0.001_388_888_888_888_069_3,
    2.480_158_729_363_019_3e-5,
    -2.755_731_554_438_784_4e-7,
    2.087_588_326_175_103e-9,
    -1.136_779_393_883_281_1e-11,
];

/// For the lanes of a batch. `None` for a function that is not here. An argument that is out of reach gives NaN, upon which that
/// member is solved alone.
pub fn apply<L: Lane>(function: Elementary, x: L) -> Option<L> {
    Some(match function {
        Elementary::Exp => exp(x),
        Elementary::ExpM1 => exp_m1(Fusing, x),
        Elementary::Ln => ln(x),
        Elementary::Sin => sin_cos(Fusing, x).0,
        Elementary::Cos => sin_cos(Fusing, x).1,
        Elementary::Tan => sin_cos(Fusing, x).0 / sin_cos(Fusing, x).1,
        Elementary::Tanh => tanh(Fusing, x),
        _ => return None,
    })
}

pub fn power<L: Lane>(base: L, exponent: L) -> L {
    exp(exponent * ln(base))
}

/// `sum(coefficients[k] x^k)` for up to 12 terms, by Estrin's scheme, whose chain of dependent operations is short.
#[inline(always)]
fn series<const N: usize, L: Lane>(simd: impl Simd, x: L, coefficients: [f64; N]) -> L {
    let square = x * x;
    let fourth = square * square;
    let term = |k: usize| L::constant(coefficients[k.min(N - 1)]);
    // A part that starts beyond the last term is left out.
    let join = |low: L, (first, high): (usize, L), power: L| {
        if first < N { high.times_plus(simd, power, low) } else { low }
    };
    let pair = |k: usize| join(term(k), (k + 1, term(k + 1)), x);
    let four = |k: usize| join(pair(k), (k + 2, pair(k + 2)), square);
    join(join(four(0), (4, four(4)), fourth), (8, four(8)), fourth * fourth)
}

#[inline(always)]
fn reduced<const N: usize, L: Lane>(simd: impl Simd, x: L, count: L, period: [f64; N]) -> L {
    period.into_iter().fold(x, |rest, part| count.times_plus(simd, L::constant(-part), rest))
}

#[inline(always)]
fn two_to<L: Lane>(simd: impl Simd, n: L) -> L {
    n.times_plus(simd, L::constant(DOUBLING), L::constant(LEVEL_OF_ONE)).fraction_to_bits()
}

/// The power of two and the `rise` with `exp(x) = scale (1 + rise)`. That power is zero at the lower bound, and infinite at the upper.
#[inline(always)]
fn split_exp<L: Lane>(simd: impl Simd, x: L) -> (L, L) {
    let x = L::constant(709.7).smaller(L::constant(-709.0).larger(x));
    let n = nearest(x.scale_by(LOG2_E), f64::EPSILON);
    let rest = reduced(simd, x, n, LN_2);
    (two_to(simd, n), series(simd, rest, EXP).times_plus(simd, rest * rest, rest))
}

fn exp<L: Lane>(x: L) -> L {
    let (scale, rise) = split_exp(Fusing, x);
    rise.times_plus(Fusing, scale, scale)
}

#[inline(always)]
fn exp_m1<L: Lane>(simd: impl Simd, x: L) -> L {
    let (scale, rise) = split_exp(simd, x);
    rise.times_plus(simd, scale, scale - L::constant(1.0))
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn tanh<L: Lane>(simd: impl Simd, x: L) -> L {
    // Taken on one side it is exactly odd, which keeps a symmetric solution so.
    let fall = exp_m1(simd, x.magnitude().scale_by(-2.0));
    let size = fall / (L::constant(-2.0) - fall);
    x.if_less(L::constant(0.0), -size, size)
}

/// Beyond 2e8 they are those of an argument that has been rounded once more.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn sin_cos<L: Lane>(simd: impl Simd, x: L) -> (L, L) {
    let [one, two] = [1.0, 2.0].map(L::constant);
    let n = nearest(x.scale_by(FRAC_2_PI), f64::EPSILON);
    // Where whole turns are lost to rounding, these bounds keep the results within 1.
    let within = |x: L, bound: f64| L::constant(bound).smaller(L::constant(-bound).larger(x));
    let (rest, quarters) =
        (within(reduced(simd, x, n, HALF_PI), 0.8), within(n - nearest(n, 0.25 * f64::EPSILON), 2.0));
    let square = rest * rest;
    let sin = series(simd, square, SIN).times_plus(simd, square * rest, rest);
    let cos = series(simd, square, COS).times_plus(simd, square, one);
    let (along, across) = (one - quarters.magnitude(), quarters * (two - quarters.magnitude()));
    (sin.times_plus(simd, along, cos * across), cos.times_plus(simd, along, -sin * across))
}

fn ln<L: Lane>(x: L) -> L {
    let [zero, one] = [0.0, 1.0].map(L::constant);
    let n =
        nearest((x.bits_to_fraction() - L::constant(LEVEL_OF_ONE)).scale_by(DOUBLING.recip()), f64::EPSILON);
    let scale = two_to(Fusing, n);
    let ratio = (x - scale) / (x + scale);
    let rest =
        ratio * series::<11, L>(Fusing, ratio * ratio, std::array::from_fn(|k| 2.0 / (2 * k + 1) as f64));
    let small = x.if_less(zero, L::constant(f64::NAN), -one / zero);
    x.if_less(L::constant(f64::MIN_POSITIVE), small, reduced(Fusing, rest, -n, [LN_2[1], LN_2[0]]))
}

#[cfg(test)]
mod tests {
    use super::Elementary::*;
    use super::*;
    use crate::number::{Scalar, irregular};

    type Function = fn(f64) -> f64;
    const STANDARD: [(Elementary, Function); 7] = [
        (Sin, f64::sin),
        (Cos, f64::cos),
        (Tanh, f64::tanh),
        (Exp, f64::exp),
        (ExpM1, f64::exp_m1),
        (Ln, f64::ln),
        (Tan, f64::tan),
    ];

    #[test]
    fn they_agree_with_the_standard_library() {
        for i in 1..100_000 {
            let x = 10f64.powf(20.0 * irregular(i) - 12.0) * if i % 2 == 0 { 1.0 } else { -1.0 };
            for (function, standard) in STANDARD {
                let exact = standard(x);
                let is_close = |found: f64, units: f64| {
                    (found - exact).abs() <= units * f64::EPSILON * exact.abs() + 1e-307
                };
                let (own, in_lanes) = (x.apply(function), apply(function, x).unwrap());
                assert!(is_close(own, 3.0) || own.total_cmp(&exact).is_eq(), "{function:?}({x}) = {own}");
                assert!(
                    is_close(in_lanes, 4.0) || !(in_lanes.is_finite() || exact.abs() < 1e308),
                    "{function:?}({x}) = {in_lanes}"
                );
            }
            assert!((power(x.abs(), 2.5) / x.abs().powf(2.5) - 1.0).abs() < 1e-13);
        }
        assert_eq!([power(0.0, 1.5), exp(f64::NEG_INFINITY), ln(1.0)], [0.0; 3]);
        assert!([ln(-1.0), ln(f64::NAN), exp(f64::NAN)].iter().all(|x| x.is_nan()));
    }

    #[test]
    fn so_they_do_at_the_ends_of_their_ranges() {
        for (function, standard) in &STANDARD[..3] {
            for x in [0.0, 1e-300, 5e-324, f64::INFINITY, f64::NAN].into_iter().flat_map(|x| [x, -x]) {
                let (own, exact) = (x.apply(*function), standard(x));
                assert!(own == exact || (own.is_nan() && exact.is_nan()), "{function:?}({x}) = {own}");
            }
        }
        for x in (0..3000).map(|i| 10f64.powf(8.0 + 0.1 * f64::from(i))) {
            let (sin, cos) = (x.apply(Sin), x.apply(Cos));
            assert!((sin - x.sin()).abs() <= f64::EPSILON * x && (sin.hypot(cos) - 1.0).abs() < 1e-12, "{x}");
        }
    }
}
