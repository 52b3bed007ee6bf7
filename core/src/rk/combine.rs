//! The one operation of a Runge-Kutta step: `base + h sum(weight term)`.

use super::declared::unrolled::Terms;
use crate::number::{Linear, Scalar};

/// `out = base + h sum(weight term)`, in one pass.
///
/// A small system waits for its newest slope, so that is added last, with `h` already in its weight.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn combine<const FMA: bool, T: Linear, const N: usize>(
    out: &mut [T],
    base: Option<&[T]>,
    h: T::Step,
    mut terms: [(f64, &[T]); N],
) {
    let d = out.len();
    // Equal lengths remove the bounds checks from the loop.
    let base = base.map(|base| &base[..d]);
    for term in &mut terms {
        term.1 = &term.1[..d];
    }
    for i in 0..d {
        let mut sum = base.map_or(T::constant(-0.0), |base| base[i]);
        if N == 2 {
            sum = terms[0].1[i].times_plus::<FMA>(h.scale_by(terms[0].0), sum);
        } else if N > 2 {
            let mut older = terms[0].1[i].times(Scalar::constant(terms[0].0));
            for (weight, term) in &terms[1..N - 1] {
                older = term[i].times_plus::<FMA>(Scalar::constant(*weight), older);
            }
            sum = older.times_plus::<FMA>(h, sum);
        }
        if N > 0 {
            sum = terms[N - 1].1[i].times_plus::<FMA>(h.scale_by(terms[N - 1].0), sum);
        }
        out[i] = sum;
    }
}

/// Looks up the slopes that `terms` name.
#[inline(always)]
pub fn resolve<'k, K: ?Sized, const N: usize>(
    terms: Terms<N>,
    slope: impl Fn(usize) -> &'k K,
) -> [(f64, &'k K); N] {
    let mut resolved = [(0.0, slope(0)); N];
    for j in 0..N {
        resolved[j] = (terms[j].1, slope(terms[j].0));
    }
    resolved
}
