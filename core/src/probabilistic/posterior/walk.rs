//! Walks a chain backward through given points. Samples and likelihoods both follow this one walk.

use super::chain::{Chain, Point};
use crate::number::Real;
use crate::probabilistic::gaussian::{Algebra, Conditional, Shape, View};
use crate::probabilistic::prior::{Bridge, noise_growth};
use std::mem::swap;

/// What happens next to a latent vector of mean zero.
pub enum Move<'l, T> {
    /// It is replaced by what the conditional makes of it. A conditional without inputs starts a stretch.
    Through(View<'l, T>),
    /// The state's deviation at point number `point` is `readout` times it, in the coordinates of step `h`.
    Read { point: usize, readout: View<'l, T>, h: f64 },
    /// The same for the end of a stretch, whose deviation passes on to all later ones.
    Carry { stretch: usize, readout: View<'l, T>, h: f64 },
}

/// What a walk reuses from point to point.
struct Room<T> {
    algebra: Algebra<T>,
    bridge: Bridge<T>,
    noise: Vec<T>,
    conditionals: [Conditional<T>; 3],
}

impl<T: Real> Chain<T> {
    /// `points` are in order of time, and the chain is smoothed or they are all at its last node.
    pub fn walk(&self, points: &[Point], mut visit: impl FnMut(Move<T>)) {
        let (Some(first), Some(last)) = (points.first(), points.last()) else { return };
        let (algebra, conditionals) = (Algebra::new(self.cpu), Default::default());
        let mut room = Room { algebra, bridge: Bridge::empty(), noise: Vec::new(), conditionals };
        let (mut ahead, mut readout) = (points, Conditional::default());
        for index in (0..=last.node).rev() {
            let node = &self.nodes[index];
            let ends_stretch = self.nodes.get(index + 1).is_some_and(|next| next.stretch != node.stretch);
            if index < first.node && !ends_stretch {
                continue;
            }
            let factor = self.factor(index);
            if index == last.node || ends_stretch {
                match self.latent(index) {
                    Some(latent) => visit(Move::Through(latent)),
                    None => visit(Move::Through(factor.inputs_distribution(0).view())),
                }
            }
            if ends_stretch {
                readout.set_to_head(factor, self.layout.state_rows());
                visit(Move::Carry { stretch: node.stretch, readout: readout.view(), h: node.h });
            }
            while let Some(earlier) = ahead.strip_suffix(&[Point { node: index, theta: 1.0 }]) {
                ahead = earlier;
                readout.set_to_head(factor, self.layout.state_rows());
                visit(Move::Read { point: ahead.len(), readout: readout.view(), h: node.h });
            }
            let count = ahead.iter().rev().take_while(|point| point.node == index).count();
            let inside;
            (ahead, inside) = ahead.split_at(ahead.len() - count);
            match self.back(index) {
                Some(back) if count > 0 => self.walk_step(back, (ahead.len(), inside), &mut room, &mut visit),
                Some(back) if index > first.node => visit(Move::Through(back)),
                _ => {}
            }
        }
    }

    /// Walks through the `points` of one step, of which the earliest has the number `first`.
    ///
    /// Inside a step the latent vector is the earlier node's `xi`, and then the whole state at the point last
    /// visited. The next point is bridged between those two. Each bridge uses the coordinates of its own
    /// length, so that points may be arbitrarily close.
    fn walk_step(
        &self,
        back: View<T>,
        (first, points): (usize, &[Point]),
        Room { algebra, bridge, noise, conditionals: [entry, conditional, product] }: &mut Room<T>,
        visit: &mut impl FnMut(Move<T>),
    ) {
        let index = points[0].node;
        let (before, node, layout) = (&self.nodes[index - 1], &self.nodes[index], &self.layout);
        let (blocks, rank, n) = (layout.blocks, back.shape().rows, layout.rows());
        let factor = self.factor(index);
        entry.reset(Shape { rows: rank + n, ..back.shape() });
        for block in 0..blocks {
            let kept = rank * back.shape().offsets().2;
            entry.block_mut(block)[..kept].copy_from_slice(&back.block(block)[..kept]);
            (0..n).for_each(|row| entry.gain_mut(block, rank + row).copy_from_slice(factor.gain(block, row)));
            entry.weights_mut(block).copy_from_slice(back.weights(block));
        }

        // The share of the step that is left, and the share whose coordinates the state is in.
        let (mut left, mut unit, mut rows) = (1.0, 1.0, rank + n);
        for (number, &Point { theta, .. }) in points.iter().enumerate().rev() {
            if theta < left {
                // Nothing is bridged from the last point, so it needs no higher derivatives.
                let levels = if theta == points[0].theta { layout.degree } else { layout.order + 1 };
                bridge.set(&self.process(index), (before.h, left * node.h), theta / left, levels, algebra);
                bridge.write_matrices();
                bridge.end.rescale_columns(left / unit, layout.order + 1);
                rows = rank + levels * layout.width;
                conditional.reset(Shape {
                    blocks,
                    rows,
                    columns: 0,
                    inputs: rank + n,
                    sources: levels * layout.width,
                });
                for block in 0..blocks {
                    (0..rank).for_each(|row| conditional.gain_mut(block, row)[row] = T::constant(1.0));
                }
                conditional.add_mixed(rank, &bridge.start, self.factor(index - 1));
                conditional.place_gain((rank, rank), &bridge.end, n / bridge.end.columns);
                let growth = noise_growth(left, layout.order);
                noise.clear();
                noise.extend(self.noise(node).iter().map(|noise| noise.times(growth)));
                bridge.place_noise(conditional, rank, layout.width, noise);
                if left == 1.0 {
                    algebra.multiply(conditional.view(), entry.view(), product);
                    swap(conditional, product);
                }
                visit(Move::Through(conditional.view()));
                (left, unit) = (theta, left);
            }
            conditional.set_to_selection(blocks, rank..rank + layout.state_rows(), rows);
            visit(Move::Read { point: first + number, readout: conditional.view(), h: unit * node.h });
        }
        conditional.set_to_selection(blocks, 0..rank, rows);
        visit(Move::Through(conditional.view()));
    }
}
