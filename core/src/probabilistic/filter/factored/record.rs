<<<<<<< Updated upstream
//! Smooths the dense filter's mean from its gains alone.
//!
//! An adjoint runs back, and tells the process noise of each step. The change of the mean then runs forward (Koopman, 1993), and is
//! held to each observation on the way, without which rounding would grow as a power of the time. Where it grows all the same, as
//! when the noise dies away and the steps lengthen, the mean stays as filtered.

use super::linearise::Observation;
use super::pre_array::{Geometry, PreArray};
use crate::number::Real;
use crate::number::simd::{Simd, dispatch};
use crate::number::vector::{self, VECTOR, Vector};
use crate::probabilistic::filter::trail::{Leg, Trail, add_to_group};
use crate::probabilistic::layout::Layout;
use crate::probabilistic::posterior::Chain;
use crate::probabilistic::prior::wiener::{self, LEVELS};
use crate::problem::Save;
use crate::stepping::Kept;
use nalgebra::{Const, Dim, Dyn};

/// Unless every step is kept, half of a trail of this many bytes is settled.
const MOST_BYTES: usize = 1 << 24;

/// Stiff observations in factors are nearly parallel. Where the earlier ones leave less than this share of one's variance, the gains
/// and the rows no longer agree well enough to smooth by, and the trail is broken at that step.
const LEAST_SHARE: f64 = 1e-16;

/// The change of the mean is given up once an error in it would have grown to this many times its largest size so far.
const MOST_GROWTH: f64 = 1e6;

/// The sizes of a step's record, in vectors. It holds the step's ratio, or zero at a break, each component's noise, and then the observations, to be
/// taken in turn. Each has its gain, its row over two derivatives, and its innovation over its variance. A gain or a row is stored
=======
//! The layout of a step's observations and gains, for the covariance as a plain matrix.

use super::linearise::Observation;
use crate::number::Real;
use crate::number::simd::Simd;
use crate::number::vector::{self, VECTOR, Vector};
use crate::probabilistic::layout::Layout;

/// The sizes of a step's record, in vectors. It holds the step's ratio, each component's noise, and then the observations, to be
/// taken in turn. Each has its gain and its row over two derivatives. A gain or a row is stored
>>>>>>> Stashed changes
/// by group of components and then by derivative.
#[derive(Clone, Copy)]
pub struct Record {
    pub d: usize,
    pub levels: usize,
}

impl Record {
    #[inline(always)]
    pub fn groups(self) -> usize {
        self.d.div_ceil(VECTOR)
    }

    #[inline(always)]
    pub fn head(self) -> usize {
        1 + self.groups()
    }

    #[inline(always)]
    pub fn gain(self) -> usize {
        self.levels * self.groups()
    }

    #[inline(always)]
    pub fn observation(self) -> usize {
<<<<<<< Updated upstream
        self.gain() + 2 * self.groups() + 1
=======
        self.gain() + 2 * self.groups()
>>>>>>> Stashed changes
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.head() + self.d * self.observation()
    }

    /// Writes the ratio, the noises and the rows.
    #[inline(always)]
<<<<<<< Updated upstream
    pub fn pose<T: Real, X: Real>(
        self,
        (ratio, noises): (f64, &[T]),
        (layout, observation): (&Layout, &Observation<T>),
        convert: impl Fn(T) -> X,
        record: &mut [Vector<X>],
    ) {
        let (head, observations) = record.split_at_mut(self.head());
        head[0][0] = X::constant(ratio);
        head[1..].as_flattened_mut().iter_mut().zip(noises).for_each(|(to, &noise)| *to = convert(noise));
        for j in 0..self.d {
            let row = &mut observations[j * self.observation() + self.gain()..][..2 * self.groups()];
            for (i, &entry) in observation.coupling(layout, 0, j).iter().enumerate() {
                row[2 * (i / VECTOR)][i % VECTOR] = -convert(entry);
                row[2 * (i / VECTOR) + 1][i % VECTOR] = X::constant(f64::from(i == j));
            }
        }
    }

    /// Writes the gains and innovations of a step in factors.
    pub fn fill<T: Real>(
        self,
        (pre_array, geometry): (&PreArray<T>, Geometry),
        (layout, observation): (&Layout, &Observation<T>),
        record: &mut [Vector<T>],
    ) {
        let (head, observations) = record.split_at_mut(self.head());
        let variances = pre_array.lower(geometry, geometry.rows());
        for (j, out) in observations.chunks_exact_mut(self.observation()).enumerate() {
            let gain = |level: usize, i: usize| pre_array.lower(geometry, geometry.row_of(level) + i)[j];
            for (level, i) in (0..self.levels).flat_map(|level| (0..self.d).map(move |i| (level, i))) {
                // The slope's rows have become the observations'.
                let coupling = if level == 1 { observation.coupling(layout, 0, i) } else { &[] };
                out[i / VECTOR * self.levels + level][i % VECTOR] = coupling
                    .iter()
                    .enumerate()
                    .fold(gain(level, i), |sum, (c, &entry)| sum + entry * gain(0, c));
            }
            let (variance, parts) = (variances[j], pre_array.lower(geometry, j)[..j].iter().zip(variances));
            if variance.value()
                < LEAST_SHARE
                    * parts.map(|(part, earlier)| part.value().powi(2) * earlier.value()).sum::<f64>()
            {
                head[0][0] = T::constant(0.0);
            }
            let weight =
                if variance.value() == 0.0 { variance } else { pre_array.innovation()[j] / variance };
            out[self.observation() - 1] = [weight; VECTOR];
        }
    }
}

pub struct Retrace<T> {
    pub sizes: Record,
    /// The attempted step's record, if it is to join the trail.
    pub attempted: Vec<Vector<T>>,
    pub is_noted: bool,
    pub trail: Trail<T>,
    forward: Forward<T>,
}

/// Where the forward pass stands before the trail's first step.
struct Forward<T> {
    /// What smoothing added to the mean.
    change: Vec<Vector<T>>,
    /// What would have become of an error of the change's own size, made at each step.
    probe: Vec<Vector<T>>,
    /// The largest change of each component so far.
    largest: Vec<f64>,
    is_lost: bool,
}

impl<T: Real> Forward<T> {
    fn new(sizes: Record) -> Self {
        let zeros = vec![[T::constant(0.0); VECTOR]; sizes.gain()];
        Self { change: zeros.clone(), probe: zeros, largest: vec![0.0; sizes.d], is_lost: false }
    }

    /// Takes in the latest change.
    #[inline(always)]
    fn watch(&mut self, simd: impl Simd, levels: usize) {
        for (i, largest) in self.largest.iter_mut().enumerate() {
            let size = |of: &[Vector<T>]| of[i / VECTOR * levels][i % VECTOR].value().abs();
            *largest = largest.max(size(&self.change));
            self.is_lost |= size(&self.probe) > MOST_GROWTH * *largest;
        }
        for (k, (probe, &change)) in self.probe.iter_mut().zip(&self.change).enumerate() {
            *probe = vector::times_plus(simd, change, if k % 2 == 0 { 1.0 } else { -1.0 }, *probe);
        }
    }
}

impl<T: Real> Retrace<T> {
    pub fn new(layout: &Layout, save: &Save) -> Self {
        let (sizes, zero) = (Record { d: layout.d, levels: layout.order + 1 }, [T::constant(0.0); VECTOR]);
        let (attempted, forward) = (vec![zero; sizes.len()], Forward::new(sizes));
        let most = if Kept::of(save) == Kept::Steps {
            usize::MAX
        } else {
            (MOST_BYTES / size_of_val(&attempted[..])).max(64)
        };
        Self { sizes, attempted, is_noted: false, trail: Trail::new(sizes.len(), (most, most / 2)), forward }
    }

    /// As [`Trail::settle`].
    pub fn settle(&mut self, chain: &mut Chain<T>, steps: Option<usize>) {
        let (order, cpu) = (self.sizes.levels - 1, chain.cpu);
        self.trail.settle(chain, steps, |leg| {
            dispatch!(cpu, &mut (leg, &mut self.forward), |simd, both| match order {
                5 if simd.is_wide() && !T::HAS_DERIVATIVES => passes(simd, Const::<5>, &mut both.0, both.1),
                _ => passes(simd, Dyn(order), &mut both.0, both.1),
            });
        });
        if steps.is_some() {
            self.forward = Forward::new(self.sizes);
        }
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn passes<T: Real>(simd: impl Simd, order: impl Dim, leg: &mut Leg<T>, forward: &mut Forward<T>) {
    let (levels, d, zero) = (order.value() + 1, leg.d, [T::constant(0.0); VECTOR]);
    let sizes = Record { d, levels };
    let (groups, size) = (sizes.groups(), sizes.gain());
    let mut adjoint = vec![zero; size];
    let mut adjoints = vec![zero; size * leg.means.len()];
    for (step, record) in leg.records.chunks_exact(sizes.len()).enumerate().rev() {
        if record[0][0].value() == 0.0 {
            adjoint.fill(zero);
            continue;
        }
        for j in (0..d).rev() {
            let observation = &record[sizes.head() + j * sizes.observation()..][..sizes.observation()];
            let (gain, row) = observation.split_at(size);
            let amount =
                vector::add(simd, inner(simd, groups, (gain, levels), (&adjoint, levels)), row[2 * groups]);
            take(simd, groups, amount, (row, 2), (&mut adjoint, levels));
        }
        let powers = wiener::powers(order, record[0][0].value());
        for group in 0..groups {
            let (own, mut x) = (&mut adjoint[group * levels..][..levels], [[zero]; LEVELS]);
            x[..levels].as_flattened_mut().copy_from_slice(own);
            if step < leg.means.len() {
                adjoints[step * size + group * levels..][..levels].copy_from_slice(own);
            }
            wiener::retreat(simd, order, &mut x, &powers);
            own.copy_from_slice(x[..levels].as_flattened());
        }
    }
    let noise: [[f64; LEVELS]; LEVELS] = std::array::from_fn(|i| {
        std::array::from_fn(|j| if i.max(j) < levels { wiener::noise(levels - 1, i, j) } else { 0.0 })
    });
    for (step, (record, &place)) in leg.records.chunks_exact(sizes.len()).zip(leg.means).enumerate() {
        if record[0][0].value() == 0.0 {
            *forward = Forward::new(sizes);
            continue;
        }
        if forward.is_lost {
            continue;
        }
        let powers = wiener::powers(order, record[0][0].value());
        for carried in [&mut forward.change, &mut forward.probe] {
            for own in carried.chunks_exact_mut(levels) {
                let mut x = [[zero]; LEVELS];
                x[..levels].as_flattened_mut().copy_from_slice(own);
                wiener::advance(simd, order, &mut x, &powers);
                own.copy_from_slice(x[..levels].as_flattened());
            }
        }
        for group in 0..groups {
            let own = &mut forward.change[group * levels..][..levels];

            let adjoint = &adjoints[step * size + group * levels..][..levels];
            for i in 0..levels {
                let mut sum = zero;
                for j in 0..levels {
                    sum = vector::times_plus(simd, adjoint[j], noise[i][j], sum);
                }
                own[i] = vector::product_plus(simd, sum, record[1 + group], own[i]);
            }
        }
        for j in 0..d {
            let (gain, row) = record[sizes.head() + j * sizes.observation()..].split_at(size);
            for carried in [&mut forward.change[..], &mut forward.probe[..]] {
                let amount = inner(simd, groups, (row, 2), (carried, levels));
                take(simd, groups, amount, (gain, levels), (carried, levels));
            }
        }
        forward.watch(simd, levels);
        if !(place.is_empty() || forward.is_lost) {
            let (mean, change) = (&mut leg.arena[place], &forward.change);
            for group in 0..groups {
                for level in 0..levels {
                    add_to_group(&mut mean[level * d..][..d], group, change[group * levels + level]);
                }
=======
    pub fn pose<T: Real>(
        self,
        (ratio, noises): (f64, &[T]),
        (layout, observation): (&Layout, &Observation<T>),
        record: &mut [Vector<f64>],
    ) {
        let (head, observations) = record.split_at_mut(self.head());
        head[0][0] = ratio;
        head[1..].as_flattened_mut().iter_mut().zip(noises).for_each(|(to, &noise)| *to = noise.value());
        for j in 0..self.d {
            let row = &mut observations[j * self.observation() + self.gain()..][..2 * self.groups()];
            for (i, &entry) in observation.coupling(layout, 0, j).iter().enumerate() {
                row[2 * (i / VECTOR)][i % VECTOR] = -entry.value();
                row[2 * (i / VECTOR) + 1][i % VECTOR] = f64::from(i == j);
>>>>>>> Stashed changes
            }
        }
    }
}

/// The inner product, in each lane. Each side comes with its number of derivatives, of which `x` has no more than `y`.
#[inline(always)]
pub fn inner<T: Real>(
    simd: impl Simd,
    groups: usize,
    (x, few): (&[Vector<T>], usize),
    (y, many): (&[Vector<T>], usize),
) -> Vector<T> {
    let mut sums = [[T::constant(0.0); VECTOR]; 2];
    for group in 0..groups {
        let (x, y) = (&x[group * few..][..few], &y[group * many..][..few]);
        for k in 0..few {
            sums[k % 2] = vector::product_plus(simd, x[k], y[k], sums[k % 2]);
        }
    }
    vector::total(simd, vector::add(simd, sums[0], sums[1]))
}

/// `y -= amount x`, likewise.
#[inline(always)]
pub fn take<T: Real>(
    simd: impl Simd,
    groups: usize,
    amount: Vector<T>,
    (x, few): (&[Vector<T>], usize),
    (y, many): (&mut [Vector<T>], usize),
) {
    for group in 0..groups {
        let (x, y) = (&x[group * few..][..few], &mut y[group * many..][..few]);
        for k in 0..few {
            y[k] = vector::less_product(simd, amount, x[k], y[k]);
        }
    }
}
