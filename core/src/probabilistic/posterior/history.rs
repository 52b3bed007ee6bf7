//! What a filter keeps of its forward pass.
//!
//! A solve is made of stretches, between which the filter restarts. Each starts from a certain state, and
//! the variance that the ones before it ended with is added to its own.

use super::chain::{Chain, Link, Node};
use crate::number::Real;
use crate::number::simd::Cpu;
use crate::probabilistic::gaussian::{Algebra, Conditional, View};
use crate::probabilistic::layout::Layout;
use crate::probabilistic::settings::Settings;
use crate::problem::Save;
use crate::stepping::Kept;
use std::mem::{swap, take};

/// A filter's covariance.
#[derive(Clone, Copy)]
pub enum Spread<'s, T> {
    Factor(View<'s, T>),
    /// Those of the state's rows in the one block, for a chain that keeps no more.
    Variances(&'s [T]),
}

impl<T: Real> Spread<'_, T> {
    #[inline(always)]
    fn variance(self, block: usize, row: usize) -> T {
        match self {
            Self::Factor(factor) => factor.covariance_from_inputs(block, row, row),
            Self::Variances(variances) => variances[row],
        }
    }
}

/// A filter's state, lent for a [`Node`] to be made of it.
#[derive(Clone, Copy)]
pub struct Snapshot<'s, T> {
    pub t: f64,
    pub h: f64,
    pub mean: &'s [T],
    pub spread: Spread<'s, T>,
    pub back: Option<View<'s, T>>,
    pub noise: &'s [T],
    pub rate: &'s [T],
}

pub struct History<T> {
    pub chain: Chain<T>,
    algebra: Algebra<T>,
    /// The last node given the current state, across the steps that were not kept. Merging their conditionals as
    /// they come is the fixed-point smoother.
    pending: Option<Conditional<T>>,
    spare: Conditional<T>,
    /// The number of steps before the last node, if it is in the current stretch.
    last_node: Option<usize>,
    /// The number of steps before the current stretch.
    stretch_start: usize,
}

impl<T: Real> History<T> {
    #[inline]
    pub fn new(layout: Layout, settings: Settings, save: &Save, cpu: Cpu) -> Self {
        let chain = Chain::new(layout, settings, Kept::of(save), cpu);
        Self {
            chain,
            algebra: Algebra::new(cpu),
            pending: None,
            spare: Conditional::default(),
            last_node: None,
            stretch_start: 0,
        }
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.chain.arena.bytes + size_of_val(&self.chain.nodes[..]) + size_of_val(&self.chain.links[..])
    }

    /// Whether both ends of a step with these save times are kept.
    #[inline]
    pub fn keeps(&self, saves: &[f64]) -> bool {
        self.chain.kept == Kept::Steps || !saves.is_empty()
    }

    #[inline]
    pub fn has_node_after(&self, steps: usize) -> bool {
        self.last_node == Some(steps)
    }

    /// Whether the current stretch has any steps.
    #[inline]
    pub fn is_open(&self, steps: usize) -> bool {
        steps > self.stretch_start
    }

    /// The variance of an entry of the state that earlier stretches left.
    fn carried(&self, index: usize) -> T {
        self.chain.carried.last().map_or(T::constant(0.0), |carried| carried[index])
    }

    /// Writes that of every entry.
    pub fn write_carried(&self, out: &mut Vec<T>) {
        self.chain.carried.last().into_iter().for_each(|carried| out.clone_from(carried));
    }

    /// Keeps a node, after any number of steps that were not kept.
    #[inline]
    pub fn push_alone(&mut self, node: Snapshot<T>, steps: usize) {
        if self.pending.is_none() {
            return self.push(node, steps);
        }
        let pending = self.pending.take();
        self.push(Snapshot { back: node.back.or(pending.as_ref().map(Conditional::view)), ..node }, steps);
    }

    #[inline]
    fn push(&mut self, node: Snapshot<T>, steps: usize) {
        let (rows, chain) = (self.chain.layout.state_rows(), &mut self.chain);
        let factor = match node.spread {
            _ if chain.settings.keeps_variances_alone() => None,
            Spread::Factor(factor) if !chain.smoothed() && factor.shape().rows > rows => {
                self.spare.set_to_head(factor, rows);
                Some(self.spare.view())
            }
            Spread::Factor(factor) => Some(factor),
            Spread::Variances(_) => unreachable!("they are lent only to a chain that keeps no more"),
        };
        let (mean, blocks) = (&node.mean[..chain.mean_len()], chain.layout.blocks);
        let rank = factor.map_or(0, |factor| factor.shape().inputs);
        let entries = chain.arena.put(
            mean.len() + chain.spread_len(rank) + node.noise.len() + node.rate.len(),
            |page| {
                page.extend_from_slice(mean);
                match factor {
                    Some(factor) => page.extend_from_slice(factor.entries()),
                    None => (0..blocks).for_each(|block| {
                        (0..rows).for_each(|row| page.push(node.spread.variance(block, row)))
                    }),
                }
                node.noise.iter().chain(node.rate).for_each(|&entry| page.push(entry));
            },
        );
        chain.nodes.push(Node { t: node.t, h: node.h, entries, rank, stretch: chain.carried.len(), steps });
        if chain.smoothed() {
            let arena = &mut chain.arena;
            chain.links.push(node.back.map_or(Link::default(), |back| Link {
                back: arena.put_unshifted(back),
                shift: arena.put_shift(back),
                ..Link::default()
            }));
        }
        self.last_node = Some(steps);
    }

    /// Keeps a step: the node at its end, and the times that are saved in it.
    #[inline]
    pub fn keep_step(&mut self, node: Snapshot<T>, saves: &[f64], steps: usize) {
        self.chain.saves.extend_from_slice(saves);
        self.push(node, steps);
    }

    /// Takes note of the backward conditional of a step that is not kept.
    pub fn pass_step(&mut self, back: View<T>) {
        if let Some(pending) = &mut self.pending {
            self.algebra.compose(pending.view(), back, &mut self.spare);
            swap(pending, &mut self.spare);
        } else if self.last_node.is_some() {
            self.pending.insert(Conditional::default()).set_to(back);
        }
    }

    /// Ends the current stretch at `node`.
    pub fn close(&mut self, node: Snapshot<T>, steps: usize) {
        let layout = self.chain.layout;
        let variance = |index: usize| {
            let ((block, row, _), scale) = (layout.find(index), layout.state_scale(index, node.h));
            self.carried(index) + node.spread.variance(block, row).times(scale * scale)
        };
        let carried = (0..layout.degree * layout.d).map(variance).collect();
        if self.chain.kept == Kept::End {
            self.chain.carried.clear();
        } else if !self.has_node_after(steps) {
            self.push_alone(node, steps);
        }
        self.chain.carried.push(carried);
        (self.last_node, self.stretch_start) = (None, steps);
    }

    /// Hands over what was kept.
    pub fn finish(&mut self, saves: &[f64], spreads: Vec<T>, unit: Option<f64>) -> Chain<T> {
        let Chain { nodes, links, arena, saves: earlier, carried, .. } = &mut self.chain;
        earlier.extend_from_slice(saves);
        let (nodes, saves, carried) = (take(nodes), take(earlier), take(carried));
        Chain {
            nodes,
            links: take(links),
            arena: take(arena),
            saves,
            carried,
            spreads,
            unit,
            floors: (0.0, Vec::new()),
            ..self.chain
        }
    }
}
