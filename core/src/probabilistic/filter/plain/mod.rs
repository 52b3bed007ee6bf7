//! EK0 on a Wiener prior with its one small covariance as a plain matrix. This is several times faster than
//! factors, and accurate up to `MAX_ORDER` because only one triangle is computed.

mod covariance;
mod mean;
mod tie;

use super::Filter;
use super::noise::LEAST_NOISE;
use crate::number::simd::{Cpu, Portable, Simd, dispatch};
use crate::number::slices::zero_if_finite;
use crate::number::vector::{VECTOR, Vector};
use crate::number::{Linear, Real, Scalar};
use crate::probabilistic::gaussian::{Shape, View};
use crate::probabilistic::prior::wiener::{self, LEVELS};
use crate::problem::{Error, Field, State, dimension, is_small, keep_apart};
use crate::rk::declared::Method;
use covariance::Covariance;
use mean::Mean;
use tie::Tie;

pub const MAX_ORDER: usize = 5;

/// What a step does, to the mean and to all that is correlated with it.
#[derive(Clone, Copy)]
struct Advance<T> {
    /// Of the step's size over the last one's.
    powers: [f64; LEVELS],
    gains: [T; MAX_ORDER + 1],
    /// Of the innovation. Zero if nothing was observed.
    precision: T,
}

/// What the filter's own `mean` and `next` hold. Steps leave them alone until they are wanted.
#[derive(Clone, Copy, PartialEq)]
enum Exposed {
    Neither,
    Mean,
    Both,
}

pub struct Plain<T> {
    mean: Mean<T>,
    /// The attempted step, or the committed one while `mean` is `behind`.
    step: Advance<T>,
    behind: bool,
    exposed: Exposed,
    /// Now, at the index `now`, and after the attempted step.
    covariances: [Covariance<T>; 2],
    now: bool,
    /// The two rows of the last node's factor, unless there is smoothing.
    head: [Vector<T>; 2],
    /// If there is smoothing.
    tie: Option<Box<Tie<T>>>,
    /// Whether the tie has yet to follow the attempted step.
    tie_behind: bool,
}

impl<T: Real<Wide = T>> Plain<T> {
    #[inline]
    pub fn new(order: usize, d: usize, smooth: bool) -> Self {
        let zero = T::constant(0.0);
        Self {
            mean: Mean::new(order, d),
            step: Advance { powers: [0.0; LEVELS], gains: [zero; MAX_ORDER + 1], precision: zero },
            behind: false,
            exposed: Exposed::Mean,
            covariances: [Covariance::zero(); 2],
            now: false,
            head: [[zero; VECTOR]; 2],
            tie: smooth.then(|| Box::new(Tie::new(order, d))),
            tie_behind: false,
        }
    }

    /// Starts from the filter's mean.
    #[inline]
    pub fn load<const Q: usize>(&mut self, mean: &[T], d: usize) {
        self.mean.load::<Q>(mean, d);
        (self.behind, self.exposed) = (false, Exposed::Mean);
    }

    /// Makes the state certain.
    pub fn clear(&mut self) {
        self.covariances[usize::from(self.now)] = Covariance::zero();
        if let Some(tie) = &mut self.tie {
            tie.open = false;
        }
    }

    /// The state, as of the last attempt, and some zeros.
    pub fn values<const Q: usize>(&mut self, d: usize) -> impl Iterator<Item = T> {
        self.mean.values::<Q>(d)
    }

    /// Writes the mean now and after the attempted step.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn expose<const Q: usize>(&mut self, simd: impl Simd, [mean, next]: [&mut [T]; 2], d: usize) {
        if self.exposed == Exposed::Neither {
            self.mean.store::<Q>(simd, self.behind.then_some(&self.step), mean, d);
        }
        self.mean.store::<Q>(simd, Some(&self.step), next, d);
        self.exposed = Exposed::Both;
    }

    /// Replaces the attempted step with one that observes nothing, and is the last before a restart.
    pub fn coast<const Q: usize>(&mut self, powers: [f64; LEVELS], noise: T) {
        let (zero, now) = (T::constant(0.0), usize::from(self.now));
        self.step = Advance { powers, gains: [zero; MAX_ORDER + 1], precision: zero };
        self.covariances[1 - now] = self.covariances[now].predict::<Q>(Portable, &powers, noise);
    }

    /// Moves to the end of the attempted step. Returns whether the filter's `next` holds the mean there.
    #[inline(always)]
    pub fn commit<const Q: usize>(&mut self, cpu: Cpu, d: usize) -> bool {
        if self.tie_behind {
            self.bring_tie_along::<Q>(cpu, d);
        }
        let exposed = self.exposed == Exposed::Both;
        (self.behind, self.now) = (true, !self.now);
        self.exposed = if exposed { Exposed::Mean } else { Exposed::Neither };
        exposed
    }

    #[inline(never)]
    fn bring_tie_along<const Q: usize>(&mut self, cpu: Cpu, d: usize) {
        self.tie_behind = false;
        dispatch!(cpu, self, |simd, this| if let Some(tie) = &mut this.tie {
            tie.follow::<Q>(simd, &this.step, this.mean.residuals::<Q>(d))
        });
    }

    /// The factor of a node, now or after the `attempted` step, and the link back to the node before. Without
    /// smoothing the factor has the solution's row alone.
    pub fn node<const Q: usize>(
        &mut self,
        attempted: bool,
        cpu: Cpu,
        d: usize,
    ) -> (View<'_, T>, Option<View<'_, T>>) {
        if attempted && self.tie_behind {
            self.bring_tie_along::<Q>(cpu, d);
        }
        let covariance = &self.covariances[usize::from(self.now != attempted)];
        let Some(tie) = &mut self.tie else {
            (self.head[0][0], self.head[1][0]) = (T::constant(1.0), covariance.entry(0, 0));
            let shape = Shape { blocks: 1, rows: 1, inputs: 1, ..Shape::default() };
            return (View::new(shape, self.head.as_flattened()), None);
        };
        let linked = match covariance.entry(1, 1).value() > 0.0 {
            true => tie.move_on::<Q, false>(Portable, covariance, d),
            false => dispatch!(cpu, &mut **tie, |simd, tie| tie.move_on::<Q, true>(simd, covariance, d)),
        };
        (tie.factor.view(), linked.then(|| tie.back.view()))
    }
}

impl<const Q: usize, const JACOBIAN: bool, M: Method, F: Field<S>, S: State>
    Filter<'_, Q, JACOBIAN, M, F, S>
{
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn plain_step(&mut self, simd: impl Simd, t: f64, h: f64) -> Result<f64, Error> {
        let (d, powers, plain) = (dimension(&self.point), wiener::powers::<Q>(h * self.h.1), &mut self.plain);
        // A small state works in locals, which stay in registers.
        let mut locals = const { is_small::<S>() }.then(|| [self.point.clone(), self.slope.clone()]);
        let [point, slope] = locals.as_mut().map_or([&mut self.point, &mut self.slope], <[S; 2]>::each_mut);
        if std::mem::take(&mut plain.behind) {
            plain.mean.predict::<Q, _>(simd, Some(&plain.step), &powers, point.components_mut());
        } else {
            std::hint::cold_path();
            plain.mean.predict::<Q, _>(simd, None, &powers, point.components_mut());
            // Keeps the two paths from being merged again.
            std::hint::black_box(());
        }
        keep_apart(point);
        self.system.eval_at(self.system.inside(t + h), point, slope)?;
        let ([squares, sizes], error) = match self.system.tolerance.uniform() {
            // This spares a wide state a pass.
            Some((atol, rtol))
                if const { !is_small::<S>() && !S::Scalar::HAS_DERIVATIVES } && self.system.adaptive =>
            {
                let judge = Some((point.components(), atol, rtol));
                let (sums, errors) = plain.mean.observe::<Q, _>(simd, h, slope.components_mut(), judge);
                (sums, errors * (1.0 / d as f64))
            }
            _ => {
                let (sums, _) = plain.mean.observe::<Q, _>(simd, h, slope.components_mut(), None);
                (sums, Self::judge(simd, &self.system, slope, point))
            }
        };
        if !(error <= 1.0) {
            return Ok(error);
        }

        let share = 1.0 / (d as f64 * const { wiener::noise(Q, 1, 1) });
        let floor = sizes.value() * Self::ROUNDING + LEAST_NOISE;
        let noise = match self.dynamic {
            true => squares.times_plus(simd, share, Scalar::constant(share * floor)),
            false => Self::constant_noise(h / self.unit),
        };
        let predicted = plain.covariances[usize::from(plain.now)].predict::<Q>(simd, &powers, noise);
        let (gains, precision) = predicted.update::<Q>(simd, &mut plain.covariances[usize::from(!plain.now)]);
        for k in 0..Q + 1 {
            (plain.step.powers[k], plain.step.gains[k]) = (powers[k].apart(), gains[k].apart());
        }
        (plain.step.precision, plain.tie_behind, self.noise[0]) = (precision, plain.tie.is_some(), noise);
        if self.system.adaptive && self.dynamic && precision.value() > 0.0 {
            return Ok(error);
        }
        self.squares[0] = self.squares[0] + squares * precision;
        Ok(error + zero_if_finite(point.components()) + zero_if_finite(&[gains[0] * squares]))
    }
}
