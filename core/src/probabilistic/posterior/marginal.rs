//! The distribution of the state at one point of a chain, before calibration.

use super::chain::{Chain, Point};
use crate::number::{Elementary, Real};
use crate::probabilistic::gaussian::{Algebra, Conditional, Shape};
use crate::probabilistic::prior::Bridge;

/// Holds the last marginal, and the room to find the next.
pub struct Marginal<T> {
    /// The state's part of a mean.
    pub mean: Vec<T>,
    /// The state's rows, in terms of independent sources, if the point has a smoothed covariance.
    deviation: Conditional<T>,
    /// The step whose coordinates both are in.
    pub h: f64,
    algebra: Algebra<T>,
    bridge: Bridge<T>,
    conditionals: [Conditional<T>; 2],
}

impl<T: Real> Marginal<T> {
    #[inline]
    pub fn new(chain: &Chain<T>) -> Self {
        let (algebra, conditionals) = (Algebra::new(chain.cpu), Default::default());
        Self {
            mean: Vec::new(),
            deviation: Conditional::default(),
            h: 1.0,
            algebra,
            bridge: Bridge::empty(),
            conditionals,
        }
    }

    /// Finds the mean alone.
    #[inline]
    pub fn find_mean(&mut self, chain: &Chain<T>, point: Point) {
        let (node, layout) = (&chain.nodes[point.node], &chain.layout);
        self.h = node.h;
        if point.theta == 1.0 {
            self.mean.clear();
            return self.mean.extend_from_slice(&chain.mean(node)[..layout.degree * layout.d]);
        }
        let before = &chain.nodes[point.node - 1];
        self.bridge.set(
            &chain.process(point.node),
            (before.h, node.h),
            point.theta,
            layout.degree,
            &mut self.algebra,
        );
        self.bridge.mean(chain.mean(before), chain.mean(node), &mut self.mean);
    }

    pub fn find(&mut self, chain: &Chain<T>, point: Point) {
        self.find_mean(chain, point);
        if !is_smoothed(chain, point) {
            return;
        }
        let (node, layout) = (&chain.nodes[point.node], &chain.layout);
        let (factor, [first, second]) = (chain.factor(point.node), &mut self.conditionals);
        let rows = layout.state_rows();
        let readout = match chain.back(point.node).filter(|_| point.theta != 1.0) {
            None => {
                first.set_to_head(factor, rows);
                first
            }
            Some(back) => {
                self.bridge.write_matrices();
                first.reset(Shape::unshifted(layout.blocks, rows, back.shape().rows, rows));
                first.add_mixed(0, &self.bridge.start, chain.factor(point.node - 1));
                self.bridge.place_noise(first, 0, layout.width, chain.noise(node));
                self.algebra.multiply(first.view(), back, second);
                second.add_mixed(0, &self.bridge.end, factor);
                second
            }
        };
        match chain.latent(point.node) {
            Some(latent) => self.algebra.multiply(readout.view(), latent, &mut self.deviation),
            None => self.algebra.multiply(
                readout.view(),
                factor.inputs_distribution(0).view(),
                &mut self.deviation,
            ),
        }
    }

    /// That of two rows of a block, at the point that was found.
    #[inline]
    pub fn covariance(&self, chain: &Chain<T>, point: Point, block: usize, [i, j]: [usize; 2]) -> T {
        if is_smoothed(chain, point) {
            return self.deviation.covariance(block, i, j);
        }
        let later = chain.covariance(point.node, block, [i, j]);
        if point.theta == 1.0 {
            return later;
        }
        // The ends' correlation is not kept, so their covariances are blended.
        let (before, node, width) =
            (&chain.nodes[point.node - 1], &chain.nodes[point.node], chain.layout.width);
        let rescaled = |row: usize| if row < width { 1.0 } else { node.h / before.h };
        let earlier = chain.covariance(point.node - 1, block, [i, j]);
        earlier.times((1.0 - point.theta) * rescaled(i) * rescaled(j))
            + later.times(point.theta)
            + self.bridge.covariance(&chain.noise(node)[block * width..][..width], [i, j])
    }

    /// Calls `set` with each entry of the state and its standard deviation under the chain's own calibration.
    #[inline]
    pub fn deviations(&self, chain: &Chain<T>, point: Point, mut set: impl FnMut(usize, T)) {
        let layout = &chain.layout;
        let carried = chain.nodes[point.node].stretch.checked_sub(1).map(|stretch| &chain.carried[stretch]);
        for block in 0..layout.blocks {
            for row in 0..layout.state_rows() {
                let place = layout.place(block, row);
                let scale = layout.state_scale(place.start, self.h);
                let own = self.covariance(chain, point, block, [row; 2]).times(scale * scale);
                let variance = carried.map_or(own, |carried| own + carried[place.start]);
                // Rounding can leave the plain covariance a little below zero.
                let variance = if variance.value() < 0.0 { T::constant(0.0) } else { variance };
                let deviation = variance.apply(Elementary::Sqrt) * chain.spreads[block];
                place.for_each(|index| set(index, deviation));
            }
        }
    }
}

/// The last node of a stretch has the filter's covariance in any case.
#[inline]
fn is_smoothed<T: Real>(chain: &Chain<T>, point: Point) -> bool {
    let link = chain.links.get(point.node);
    link.is_some_and(|link| !if point.theta == 1.0 { link.latent } else { link.back }.is_empty())
}
