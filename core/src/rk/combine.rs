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
    let mut done = 0;
    // An entry that is several vectors already gets no help from the vectoriser, and one chain of additions
    // would leave the processor waiting.
    if size_of::<T::Step>() > size_of::<f64>() {
        while d - done == 2 || d - done > 3 {
            entries::<FMA, T, N, 2>(out, base, h, &terms, done);
            done += 2;
        }
        if d - done == 3 {
            return entries::<FMA, T, N, 3>(out, base, h, &terms, done);
        }
    }
    for i in done..d {
        entries::<FMA, T, N, 1>(out, base, h, &terms, i);
    }
}

/// `COUNT` entries of `combine`, side by side.
#[cfg_attr(not(debug_assertions), inline(always))]
fn entries<const FMA: bool, T: Linear, const N: usize, const COUNT: usize>(
    out: &mut [T],
    base: Option<&[T]>,
    h: T::Step,
    terms: &[(f64, &[T]); N],
    first: usize,
) {
    let mut older = [T::constant(-0.0); COUNT];
    for j in 0..if N > 2 { N - 1 } else { 0 } {
        let (weight, term) = (T::Step::constant(terms[j].0), terms[j].1);
        for i in 0..COUNT {
            older[i] = if j == 0 {
                term[first + i].times(weight)
            } else {
                term[first + i].times_plus::<FMA>(weight, older[i])
            };
        }
    }
    for i in 0..COUNT {
        let mut sum = match base {
            Some(base) => base[first + i],
            None => T::constant(-0.0),
        };
        if N == 2 {
            sum = terms[0].1[first + i].times_plus::<FMA>(h.scale(terms[0].0), sum);
        } else if N > 2 {
            sum = older[i].times_plus::<FMA>(h, sum);
        }
        if N > 0 {
            sum = terms[N - 1].1[first + i].times_plus::<FMA>(h.scale(terms[N - 1].0), sum);
        }
        out[first + i] = sum;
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

/// `out += factor x`.
#[inline(always)]
pub fn add_scaled<const FMA: bool, T: Linear>(out: &mut [T], factor: T::Step, x: &[T]) {
    let x = &x[..out.len()];
    for i in 0..out.len() {
        out[i] = x[i].times_plus::<FMA>(factor, out[i]);
    }
}
