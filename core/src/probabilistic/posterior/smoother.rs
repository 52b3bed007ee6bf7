//! The backward pass.

use super::chain::{Chain, Link};
use crate::number::Real;
use crate::number::simd::{Simd, dispatch};
use crate::number::slices::add_scaled;
use crate::probabilistic::gaussian::{Algebra, Conditional, Shape, View};
use crate::probabilistic::layout::Layout;

struct Smoother<'s, T> {
    chain: &'s mut Chain<T>,
    algebra: Algebra<T>,
    /// The distribution of a node's `xi`, with its shift, and room for that of the node before.
    later: Conditional<T>,
    earlier: Conditional<T>,
    /// What smoothing adds to the mean.
    change: Conditional<T>,
}

/// [`smooth`], compiled for a small layout.
pub type SmallSmoother<T> = fn(&mut Chain<T>);

/// Smooths a chain. Steps are also compiled for the layout that `small` returns, since small loops cost more than
/// their arithmetic.
pub fn smooth<T: Real>(chain: &mut Chain<T>, small: impl Fn() -> Option<Layout>) {
    let (layout, cpu) = (chain.layout.smoothed(chain.settings.blended), chain.cpu);
    let [later, earlier, change] = Default::default();
    let mut smoother = Smoother { chain, algebra: Algebra::new(cpu), later, earlier, change };
    for index in (1..smoother.chain.nodes.len()).rev() {
        let (before, node) = (&smoother.chain.nodes[index - 1], &smoother.chain.nodes[index]);
        let link = smoother.chain.links[index];
        if link.back.is_empty() {
            continue;
        }
        if link.latent.is_empty() {
            smoother.later = smoother.chain.factor(index).inputs_distribution(layout.columns);
        }
        let (ranks, steady) = ([before.rank, node.rank], |layout: Layout| [layout.order * layout.width; 2]);
        dispatch!(cpu, &mut smoother, |simd, smoother| match small() {
            Some(small)
                if simd.is_wide() && !T::HAS_DERIVATIVES && small == layout && ranks == steady(small) =>
            {
                smoother.step::<true>(simd, index, &small, steady(small));
            }
            _ => smoother.step::<false>(simd, index, &layout, ranks),
        });
        std::mem::swap(&mut smoother.later, &mut smoother.earlier);
    }
}

impl<T: Real> Smoother<'_, T> {
    /// Smooths the node before `index`. The arguments repeat its rank and the next, so that they can be constants.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn step<const SMALL: bool>(
        &mut self,
        simd: impl Simd,
        index: usize,
        layout: &Layout,
        [rank, next]: [usize; 2],
    ) {
        let (Chain { nodes, links, arena, .. }, Layout { blocks, columns, .. }) = (&mut *self.chain, *layout);
        let (Link { back, shift, .. }, entries) = (links[index], nodes[index - 1].entries);
        let back = View::new(Shape::unshifted(blocks, rank, next, rank), &arena[back]);
        let later =
            View::new(Shape { columns, ..Shape::unshifted(blocks, next, 0, next) }, self.later.entries());
        let mut latent = if SMALL {
            self.algebra.compose_inline(simd, back, later, &mut self.earlier)
        } else {
            self.algebra.compose(back, later, &mut self.earlier);
            self.earlier.lend(self.earlier.shape())
        };
        let factor = View::new(
            Shape::unshifted(blocks, layout.rows(), rank, 0),
            &arena[entries][(layout.order + 1) * layout.d..],
        );
        latent.add_shift(simd, &arena[shift]);
        let change = self.algebra.read_mean(simd, factor, latent.view(), &mut self.change);
        for block in 0..blocks {
            for row in 0..layout.rows() {
                add_scaled(
                    simd,
                    &mut arena[entries][layout.place(block, row)],
                    1.0,
                    change.shift(block, row),
                );
            }
        }
        arena.release(shift);
        links[index - 1].latent = arena.put_unshifted(latent.view());
    }
}
