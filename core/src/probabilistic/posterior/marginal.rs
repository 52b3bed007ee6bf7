//! The distribution of the state at one point of a chain, before calibration.

use super::chain::{Chain, Point};
use crate::number::{Elementary, Real};
use crate::probabilistic::gaussian::{Algebra, Conditional, Shape, View};
use crate::probabilistic::prior::Bridge;

/// Holds the last marginal, and the room to find the next.
pub struct Marginal<T> {
    /// The state's part of a mean.
    pub mean: Vec<T>,
    /// The state's rows, in terms of independent sources.
    pub deviation: Conditional<T>,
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
            return self.mean.extend_from_slice(&chain.arena[node.mean][..layout.degree * layout.d]);
        }
        let before = &chain.nodes[point.node - 1];
        self.bridge.set(
            &chain.process(point.node),
            (before.h, node.h),
            point.theta,
            layout.degree,
            &mut self.algebra,
        );
        self.bridge.mean(&chain.arena[before.mean], &chain.arena[node.mean], &mut self.mean);
    }

    pub fn find(&mut self, chain: &Chain<T>, point: Point) {
        self.find_mean(chain, point);
        let (node, layout) = (&chain.nodes[point.node], &chain.layout);
        let (factor, noise) = (chain.factor(point.node), &chain.arena[node.noise]);
        let [first, second] = &mut self.conditionals;
        let shape = Shape { blocks: layout.blocks, rows: layout.state_rows(), ..Shape::default() };
        let readout = if point.theta == 1.0 {
            if node.latent.is_empty() {
                self.deviation.reset(Shape { sources: factor.shape().inputs, ..shape });
                return place_factor(&mut self.deviation, 0, factor, (1.0, 1.0, layout.width));
            }
            first.set_to_head(factor, shape.rows);
            first
        } else {
            let (before, own) = (&chain.nodes[point.node - 1], shape.rows);
            let earlier = chain.factor(point.node - 1);
            let Some(back) = chain.back(point.node) else {
                // Without smoothing the ends' correlation is not kept, so their covariances are blended.
                let ranks = [earlier.shape().inputs, factor.shape().inputs];
                self.deviation.reset(Shape { sources: own + ranks[0] + ranks[1], ..shape });
                self.bridge.place_noise(&mut self.deviation, 0, layout.width, noise);
                place_factor(
                    &mut self.deviation,
                    own,
                    earlier,
                    (1.0 - point.theta, node.h / before.h, layout.width),
                );
                return place_factor(
                    &mut self.deviation,
                    own + ranks[0],
                    factor,
                    (point.theta, 1.0, layout.width),
                );
            };
            first.reset(Shape { inputs: back.shape().rows, sources: own, ..shape });
            first.add_mixed(0, &self.bridge.start, earlier);
            self.bridge.place_noise(first, 0, layout.width, noise);
            self.algebra.multiply(first.view(), back, second);
            second.add_mixed(0, &self.bridge.end, factor);
            second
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

    /// Calls `set` with each entry of the state and its standard deviation under the chain's own calibration.
    #[inline]
    pub fn deviations(&self, chain: &Chain<T>, point: Point, mut set: impl FnMut(usize, T)) {
        let layout = &chain.layout;
        let carried = chain.nodes[point.node].stretch.checked_sub(1).map(|stretch| &chain.carried[stretch]);
        for block in 0..layout.blocks {
            for row in 0..layout.state_rows() {
                let place = layout.place(block, row);
                let scale = layout.state_scale(place.start, self.h);
                let own = self.deviation.covariance(block, row, row).times(scale * scale);
                let variance = carried.map_or(own, |carried| own + carried[place.start]);
                // Rounding can leave the plain covariance a little below zero.
                let variance = if variance.value() < 0.0 { T::constant(0.0) } else { variance };
                let deviation = variance.apply(Elementary::Sqrt) * chain.spreads[block];
                place.for_each(|index| set(index, deviation));
            }
        }
    }
}

/// Writes a factor's leading rows into the noise of `out` from source `first` on, with `share` of their
/// covariance. Rows from `width` on are velocities, which `ratio` rescales.
#[inline]
fn place_factor<T: Real>(
    out: &mut Conditional<T>,
    first: usize,
    factor: View<T>,
    (share, ratio, width): (f64, f64, usize),
) {
    let Shape { blocks, rows, .. } = out.shape();
    for block in 0..blocks {
        for row in 0..=rows {
            let (source, scale) = match row {
                _ if row == rows => (factor.input_variances(block), share),
                _ => (factor.gain(block, row), if row < width { 1.0 } else { ratio }),
            };
            out.noise_mut(block, row)[first..]
                .iter_mut()
                .zip(source)
                .for_each(|(out, entry)| *out = entry.times(scale));
        }
    }
}
