//! The mean, four components at a time, and one step behind.
//!
//! A step is applied in place by the pass that predicts the next. A wide state is thus read and written once a
//! step, and a small one is a single vector for each derivative.

use super::{Advance, MAX_ORDER};
use crate::number::pages::filled;
use crate::number::simd::Simd;
use crate::number::vector::{self, VECTOR, Vector};
use crate::number::{Allowance, Real, Scalar};
use crate::probabilistic::prior::wiener::{self, LEVELS};
use nalgebra::Const;

/// So that no load straddles two lines of the cache.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Aligned<T>(Vector<T>);

/// Of `W` groups.
type Derivatives<T, const W: usize> = [[Vector<T>; W]; LEVELS];

/// The derivatives of each group of components, and then each group's residual. Spare lanes are zero.
pub struct Mean<T> {
    one_group: [Aligned<T>; MAX_ORDER + 2],
    /// In place of `one_group`, if there are more.
    groups: Vec<Aligned<T>>,
}

/// A group of `entries`.
#[inline(always)]
fn gather<X: Real>(entries: &[X], group: usize) -> Vector<X::Wide> {
    let mut lanes = [X::Wide::constant(0.0); VECTOR];
    for i in 0..VECTOR {
        if let Some(entry) = entries.get(group * VECTOR + i) {
            lanes[i] = entry.widen();
        }
    }
    lanes
}

#[inline(always)]
fn scatter<X: Real>(lanes: Vector<X::Wide>, entries: &mut [X], group: usize) {
    match entries.as_chunks_mut::<VECTOR>() {
        (whole, _) if group < whole.len() => {
            whole[group] = lanes.map(
                #[inline(always)]
                |x| X::narrow(x),
            )
        }
        (whole, rest) if group == whole.len() => {
            for i in 0..VECTOR - 1 {
                if i < rest.len() {
                    rest[i] = X::narrow(lanes[i]);
                }
            }
        }
        _ => {}
    }
}

#[inline(always)]
fn read<const Q: usize, const W: usize, T: Real>(groups: &[Aligned<T>]) -> Derivatives<T, W> {
    let mut x = [[[T::constant(0.0); VECTOR]; W]; LEVELS];
    for w in 0..W {
        for k in 0..Q + 1 {
            x[k][w] = groups[w * (Q + 1) + k].0;
        }
    }
    x
}

#[inline(always)]
fn apply<const Q: usize, const W: usize, T: Real>(
    simd: impl Simd,
    x: &mut Derivatives<T, W>,
    step: &Advance<T>,
    residuals: &[Aligned<T>],
) {
    wiener::advance(simd, Const::<Q>, x, &step.powers);
    for k in 0..Q + 1 {
        for w in 0..W {
            x[k][w] = match k {
                1 => vector::sub(simd, x[k][w], residuals[w].0),
                _ => vector::less_product(simd, [step.gains[k]; VECTOR], residuals[w].0, x[k][w]),
            };
        }
    }
}

/// Runs the body on `W` groups at a time, with their entries of a state. A wide state goes in pairs, since one
/// group's chain of operations is too long for the processor to overlap with the next.
macro_rules! for_groups {
    ($mean:ident, $state:ident, |$groups:pat_param, $residuals:ident, $entries:ident| $body:block) => {
        let (groups, residuals) = $mean.parts::<Q>($state.len());
        if $state.len() <= VECTOR {
            const W: usize = 1;
            let ($groups, $residuals, $entries) = (groups, residuals, $state);
            $body
        } else {
            const W: usize = 2;
            let mut pairs = groups.chunks_exact_mut(W * (Q + 1)).zip(residuals.as_chunks_mut::<W>().0);
            let (whole, rest) = $state.as_chunks_mut::<{ W * VECTOR }>();
            let last = if rest.is_empty() { None } else { pairs.next_back() };
            for (($groups, $residuals), $entries) in pairs.zip(whole) $body
            if let (Some(($groups, $residuals)), $entries) = (last, rest) $body
        }
    };
}

#[inline(always)]
fn values<T: Real>(simd: impl Simd, x: Vector<T>) -> Vector<f64> {
    let [a, b, c, d] = vector::whole(simd, x);
    [a.value(), b.value(), c.value(), d.value()]
}

/// An error over its tolerance, which is NaN unless the `state` is finite.
#[inline(always)]
fn in_tolerances(
    simd: impl Simd,
    error: Vector<f64>,
    state: Vector<f64>,
    Allowance { atol, rtol, floor, first_floor, has_floor }: Allowance,
) -> Vector<f64> {
    let size = vector::magnitude(simd, state);
    let mut tolerance = vector::times_plus(simd, size, rtol, [atol; VECTOR]);
    if has_floor {
        let floor = vector::if_positive(simd, size, [floor; VECTOR], [first_floor; VECTOR]);
        tolerance =
            vector::smaller(simd, vector::times_plus(simd, size, Allowance::OWN * rtol, floor), tolerance);
    }
    vector::div(simd, vector::times_plus(simd, state, 0.0, error), tolerance)
}

/// The sum over `d` components. The next step waits for it, so spare lanes are left out.
#[inline(always)]
fn total<T: Real>(simd: impl Simd, lanes: Vector<T>, d: usize) -> T {
    match d {
        1 => lanes[0],
        2 => lanes[0] + lanes[1],
        3 => lanes[0] + lanes[1] + lanes[2],
        _ => vector::total(simd, lanes)[0],
    }
}

/// The number of groups, with a spare one to complete a pair.
#[inline(always)]
fn group_count(d: usize) -> usize {
    if d <= VECTOR { 1 } else { 2 * d.div_ceil(2 * VECTOR) }
}

impl<T: Real<Wide = T>> Mean<T> {
    #[inline]
    pub fn new(order: usize, d: usize) -> Self {
        let zero = Aligned([T::constant(0.0); VECTOR]);
        let groups = if d > VECTOR { filled(zero, (order + 2) * group_count(d)) } else { Vec::new() };
        Self { one_group: [zero; MAX_ORDER + 2], groups }
    }

    #[inline(always)]
    fn parts<const Q: usize>(&mut self, d: usize) -> (&mut [Aligned<T>], &mut [Aligned<T>]) {
        let (all, count) =
            (if d > VECTOR { &mut self.groups[..] } else { &mut self.one_group }, group_count(d));
        all[..(Q + 2) * count].split_at_mut((Q + 1) * count)
    }

    /// Takes on a mean that is stored by derivative.
    #[inline]
    pub fn load<const Q: usize>(&mut self, mean: &[T], d: usize) {
        for (index, group) in self.parts::<Q>(d).0.chunks_exact_mut(Q + 1).enumerate() {
            for k in 0..Q + 1 {
                group[k].0 = gather(&mean[k * d..][..d], index);
            }
        }
    }

    /// Writes the mean by derivative, after `step` if there is one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn store<const Q: usize>(
        &mut self,
        simd: impl Simd,
        step: Option<&Advance<T>>,
        mean: &mut [T],
        d: usize,
    ) {
        let (groups, residuals) = self.parts::<Q>(d);
        for (index, (group, residual)) in groups.chunks_exact(Q + 1).zip(residuals.chunks(1)).enumerate() {
            let mut x = read::<Q, 1, T>(group);
            if let Some(step) = step {
                apply::<Q, 1, T>(simd, &mut x, step, residual);
            }
            for k in 0..Q + 1 {
                scatter(x[k][0], &mut mean[k * d..][..d], index);
            }
        }
    }

    /// Applies the step that is `pending`, and predicts the state over the next, whose ratio has these `powers`.
    /// Call it with a `Some` or a `None` that is known: a branch inside would break up the vectors.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn predict<const Q: usize, X: Real<Wide = T>>(
        &mut self,
        simd: impl Simd,
        pending: Option<&Advance<T>>,
        powers: &[f64; LEVELS],
        point: &mut [X],
    ) {
        for_groups!(self, point, |groups, residuals, entries| {
            let mut x = read::<Q, W, T>(groups);
            if let Some(step) = pending {
                apply::<Q, W, T>(simd, &mut x, step, residuals);
                for w in 0..W {
                    for k in 0..Q + 1 {
                        groups[w * (Q + 1) + k].0 = x[k][w];
                    }
                }
            }
            // The optimiser drops what only the higher derivatives need.
            wiener::advance(simd, Const::<Q>, &mut x, powers);
            for w in 0..W {
                scatter(vector::whole(simd, x[0][w]), entries, w);
                residuals[w].0 = x[1][w];
            }
        });
    }

    /// Finds the residual of the prediction from the field's `slope` there. Returns the sums of squares of the
    /// residual, of the predicted first derivative, and of the error estimate over its tolerance.
    ///
    /// That last takes `judge`: the prediction and its allowance. Without it, `slope` becomes the estimate.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn observe<const Q: usize, X: Real<Wide = T>>(
        &mut self,
        simd: impl Simd,
        h: f64,
        slope: &mut [X],
        judge: Option<(&[X], Allowance)>,
    ) -> ([T; 2], f64) {
        let (d, gain) = (slope.len(), const { wiener::noise(Q, 0, 1) / wiener::noise(Q, 1, 1) });
        let ([mut squares, mut sizes], mut errors) = ([[T::constant(-0.0); VECTOR]; 2], [-0.0; VECTOR]);
        let mut ahead = judge.map_or(&[][..], |(point, ..)| &point[..d]);
        for_groups!(self, slope, |_, residuals, entries| {
            let point = if judge.is_some() {
                ahead.split_off(..entries.len()).expect("it is as long")
            } else {
                ahead
            };
            for w in 0..W {
                let predicted = residuals[w].0;
                let residual = vector::times_plus(simd, gather(entries, w), -h, predicted);
                sizes = vector::product_plus(simd, predicted, predicted, sizes);
                squares = vector::product_plus(simd, residual, residual, squares);
                residuals[w].0 = residual;
                if let Some((_, allowance)) = judge {
                    let scaled = in_tolerances(
                        simd,
                        values(simd, residual),
                        values(simd, gather(point, w)),
                        allowance,
                    );
                    errors = vector::product_plus(simd, scaled, scaled, errors);
                } else {
                    scatter(vector::times(simd, residual, gain), entries, w);
                }
            }
        });
        ([total(simd, squares, d), total(simd, sizes, d)], gain * gain * total(simd, errors, d))
    }

    /// The residuals that `observe` found, by group.
    #[inline(always)]
    pub fn residuals<const Q: usize>(&mut self, d: usize) -> impl Iterator<Item = Vector<T>> {
        self.parts::<Q>(d).1.iter().map(|residual| residual.0)
    }
}
