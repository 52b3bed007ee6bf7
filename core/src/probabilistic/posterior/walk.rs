//! Walks a chain backward through given points. Samples and likelihoods both follow this one walk.

use super::chain::{Chain, Point};
use crate::number::Real;
use crate::probabilistic::gaussian::{Algebra, Link, Shape};
use crate::probabilistic::prior::{Bridge, noise_growth};

/// What happens next to a latent vector of mean zero.
pub enum Move<'l, T> {
    /// It is replaced by what the link makes of it. A link without inputs starts a stretch.
    Through(&'l Link<T>),
    /// The state's deviation at point number `point` is `readout` times it, in the coordinates of step `h`.
    Read { point: usize, readout: &'l Link<T>, h: f64 },
    /// The same for the end of a stretch, whose deviation passes on to all later ones.
    Carry { stretch: usize, readout: &'l Link<T>, h: f64 },
}

impl<T: Real> Chain<T> {
    /// `points` are in order of time, and the chain is smoothed or they are all at its last node.
    pub fn walk(&self, points: &[Point], mut visit: impl FnMut(Move<T>)) {
        let (mut ahead, mut readout) = (points.iter().enumerate().rev().peekable(), Link::default());
        let (Some(first), Some(last)) = (points.first(), points.last()) else { return };
        for index in (0..=last.node).rev() {
            let node = &self.nodes[index];
            let ends_stretch = self.nodes.get(index + 1).is_some_and(|next| next.stretch != node.stretch);
            if index < first.node && !ends_stretch {
                continue;
            }
            if index == last.node || ends_stretch {
                visit(Move::Through(node.latent.as_ref().unwrap_or(&node.factor.inputs_distribution())));
            }
            if ends_stretch {
                readout.set_to_head(&node.factor, self.layout.state_rows());
                visit(Move::Carry { stretch: node.stretch, readout: &readout, h: node.h });
            }
            while let Some((point, _)) =
                ahead.next_if(|(_, point)| **point == Point { node: index, theta: 1.0 })
            {
                readout.set_to_head(&node.factor, self.layout.state_rows());
                visit(Move::Read { point, readout: &readout, h: node.h });
            }
            let inside: Vec<_> =
                std::iter::from_fn(|| ahead.next_if(|(_, point)| point.node == index)).collect();
            match &node.back {
                Some(back) if !inside.is_empty() => self.walk_step(index, back, &inside, &mut visit),
                Some(back) if index > first.node => visit(Move::Through(back)),
                _ => {}
            }
        }
    }

    /// Inside a step the latent vector is the earlier node's `xi`, and then the whole state at the point last
    /// visited. The next point is bridged between those two. Each bridge uses the coordinates of its own
    /// length, so that points may be arbitrarily close.
    fn walk_step(
        &self,
        index: usize,
        back: &Link<T>,
        points: &[(usize, &Point)],
        visit: &mut impl FnMut(Move<T>),
    ) {
        let (before, node, layout) = (&self.nodes[index - 1], &self.nodes[index], &self.layout);
        let (blocks, rank, n) = (layout.blocks, back.shape().rows, layout.rows());
        let mut link = Link::zeros(Shape { rows: rank + n, ..back.shape() });
        for block in 0..blocks {
            for row in 0..rank {
                link.gain_mut(block, row).copy_from_slice(back.gain(block, row));
                link.noise_mut(block, row).copy_from_slice(back.noise(block, row));
            }
            (0..n).for_each(|row| {
                link.gain_mut(block, rank + row).copy_from_slice(node.factor.gain(block, row))
            });
            link.weights_mut(block).copy_from_slice(back.weights(block));
        }

        let (mut algebra, mut bridge, whole) =
            (Algebra::new(self.cpu), Bridge::empty(), Link::selection(blocks, 0..n, n));
        let (mut entry, mut link, mut rows) = (Some(link), Link::default(), rank + n);
        // The share of the step that is left, and the share whose coordinates the state is in.
        let (mut left, mut unit) = (1.0, 1.0);
        for &(point, &Point { theta, .. }) in points {
            if theta < left {
                // Nothing is bridged from the last point, so it needs no higher derivatives.
                let levels =
                    if theta == points[points.len() - 1].1.theta { layout.degree } else { layout.order + 1 };
                bridge.set(
                    &self.process(index),
                    (before.h, left * node.h),
                    theta / left,
                    levels,
                    &mut algebra,
                );
                bridge.end.rescale_columns(left / unit, layout.order + 1);
                rows = rank + levels * layout.width;
                link.reset(Shape {
                    blocks,
                    rows,
                    columns: 0,
                    inputs: rank + n,
                    sources: levels * layout.width,
                });
                for block in 0..blocks {
                    (0..rank).for_each(|row| link.gain_mut(block, row)[row] = T::constant(1.0));
                }
                link.add_mixed((rank, 0), &bridge.start, &before.factor);
                link.add_mixed((rank, rank), &bridge.end, &whole);
                let noise: Vec<T> =
                    node.noise.iter().map(|noise| noise.times(noise_growth(left, layout.order))).collect();
                bridge.place_noise(&mut link, rank, layout.width, &noise);
                if let Some(entry) = entry.take() {
                    algebra.multiply(&std::mem::take(&mut link), &entry, &mut link);
                }
                visit(Move::Through(&link));
                (left, unit) = (theta, left);
            }
            let readout = Link::selection(blocks, rank..rank + layout.state_rows(), rows);
            visit(Move::Read { point, readout: &readout, h: unit * node.h });
        }
        visit(Move::Through(&Link::selection(blocks, 0..rank, rows)));
    }
}
