//! The derivatives of the solution where a filter starts.

use super::belief::{Means, Shared};
use crate::number::simd::Portable;
use crate::number::{Linear, Real, Scalar};
use crate::probabilistic::reference::Reference;
use crate::problem::{Error, ErrorKind, Role, State, System, TimeOf, Wide, dimension, zeros_like};

/// The fit spans this many first steps: a longer span magnifies rounding less, and truncates more.
const FIT_SPAN: f64 = 2.0;
/// How often that span may be cut to a tenth, where the method fails on it.
const MOST_TRIES: usize = 10;

/// Sets the mean to the derivatives at `(t, u)`, in the coordinates of a step `h`. Returns whether they are exact.
#[inline]
pub fn derivatives<S: State>(
    Shared { system, settings, layout, .. }: &mut Shared<S>,
    reference: Reference<S>,
    (t, h, reach): (f64, f64, f64),
    u: &S,
    means: &mut Means<Wide<S>>,
) -> Result<bool, Error> {
    let (size, d) = (dimension(u), layout.d);
    let mut wider = vec![Scalar::constant(0.0); if size == d { 0 } else { (layout.order + 1) * size }];
    let whole = if size == d { &mut means.next } else { &mut wider };
    let exact = settings.taylor && system.task.options.mass.is_none() && system.taylor((t, h), u, whole);
    if !exact {
        from_steps(system, reference, (t, h, reach), u, whole)?;
    }
    means.h = (h, h.recip());
    if size == d {
        std::mem::swap(&mut means.now, &mut means.next);
        return Ok(exact);
    }
    // The velocities' derivatives are the positions' next ones, and are known an order better.
    means.now[..d].copy_from_slice(&wider[..d]);
    for (k, level) in means.now.chunks_exact_mut(d).enumerate().skip(1) {
        level
            .iter_mut()
            .zip(&wider[(k - 1) * size + d..])
            .for_each(|(x, velocity)| *x = velocity.times(h / k as f64));
    }
    Ok(exact)
}

/// From a polynomial through the method's solution at Chebyshev points. It is fitted to the slopes, whose
/// rounding is smaller, unless a mass matrix hides them. `reach` is as far as the field is smooth.
#[inline(never)]
fn from_steps<S: State>(
    system: &mut System<S>,
    reference: Reference<S>,
    (t, h, reach): (f64, f64, f64),
    u: &S,
    out: &mut [Wide<S>],
) -> Result<(), Error> {
    let (d, by_values) = (dimension(u), system.task.options.mass.is_some());
    let order = out.len() / d - 1;
    let gaps = order + usize::from(by_values);
    let first = system.inside(t).value();
    let mut length = (FIT_SPAN * h.abs()).min((reach - t).abs()).copysign(h);
    // A fixed grid has no tolerance, and its order shows down to rounding.
    let tighten = if system.adaptive { 1e-2 } else { 1e-13 / system.tolerance.rtol };
    let mut tries = 0;
    let solution = loop {
        let node = |j: usize| system.inside(first + length * chebyshev(j as f64 / gaps as f64)).value();
        let mut times: Vec<f64> = (0..=gaps).map(node).collect();
        times.dedup();
        let span = (first, times[times.len() - 1]);
        let mut options = reference.options(system.task, span, times, tighten);
        options.first_step = Some(length.abs().max(f64::MIN_POSITIVE));
        options.role = Role::Start { beside_jump: system.may_be_beside_jump };
        match reference.solve(system.task, &(), u, &options) {
            Ok(solution) if solution.stats().switches == 0 || solution.end_time().value() == first => {
                break solution;
            }
            // The solution may switch or end within the span, and the filter's own steps will then say where.
            Ok(solution) => length = 0.5 * (solution.end_time().value() - first),
            Err(failure)
                if failure.partial().is_some()
                    && failure.kind() != ErrorKind::StepLimit
                    && tries < MOST_TRIES =>
            {
                (length, tries) = (0.1 * length, tries + 1);
            }
            Err(failure) => return Err(Error::from(failure).within("starting the filter")),
        }
    };
    system.stats.add_work(solution.stats());

    let nodes: Vec<f64> =
        solution.times().iter().map(|time: &TimeOf<S>| (time.value() - first) / h).collect();
    let (mut table, mut slope) = (Vec::with_capacity(nodes.len() * d), zeros_like(u));
    for (time, state) in solution.times().iter().zip(solution.states()) {
        if !by_values {
            system.eval(time.value(), state, &mut slope)?;
        }
        table.extend((if by_values { state } else { &slope }).components().iter().map(|x| x.widen()));
    }
    to_monomials(&nodes, &mut table, d);
    out.fill(Scalar::constant(0.0));
    for i in 0..d {
        out[i] = u.components()[i].widen();
        for k in 1..=order.min(nodes.len() - usize::from(by_values)) {
            out[k * d + i] =
                if by_values { table[k * d + i] } else { table[(k - 1) * d + i].times(h / k as f64) };
        }
    }
    Ok(())
}

/// Spreads `[0, 1]` nearly as `(1 - cos(pi x)) / 2` does, in arithmetic that is the same everywhere.
fn chebyshev(x: f64) -> f64 {
    x * x * (3.0 - 2.0 * x)
}

/// Turns values at `nodes`, `d` at each, into the coefficients of their polynomial (Bjorck and Pereyra, 1970).
#[inline]
fn to_monomials<T: Real>(nodes: &[f64], table: &mut [T], d: usize) {
    let n = nodes.len();
    for gap in 1..n {
        for j in (gap..n).rev() {
            let inverse = (nodes[j] - nodes[j - gap]).recip();
            for i in j * d..(j + 1) * d {
                table[i] = (table[i] - table[i - d]).times(inverse);
            }
        }
    }
    for k in (1..n.saturating_sub(1)).rev() {
        for i in k * d..(n - 1) * d {
            table[i] = table[i + d].times_plus(Portable, -nodes[k], table[i]);
        }
    }
}
