//! What a filter keeps of its forward pass.
//!
//! A solve is made of stretches, between which the filter restarts. Each starts from a certain state, and
//! the variance that the ones before it ended with is added to its own.

use super::chain::{Chain, Node};
use crate::cpu::Cpu;
use crate::number::Real;
use crate::probabilistic::gaussian::{Algebra, Link};
use crate::probabilistic::layout::Layout;
use crate::probabilistic::settings::Settings;
use crate::problem::Save;
use crate::stepping::Kept;
use std::mem::{swap, take};

pub struct History<T> {
    chain: Chain<T>,
    algebra: Algebra<T>,
    /// The last node given the current state, across the steps that were not kept. Merging their links as
    /// they come is the fixed-point smoother.
    pending: Option<Link<T>>,
    spare: Link<T>,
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
            spare: Link::default(),
            last_node: None,
            stretch_start: 0,
        }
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
    pub fn carried(&self, index: usize) -> T {
        self.chain.carried.last().map_or(T::constant(0.0), |carried| carried[index])
    }

    /// Keeps a node without the step that led to it.
    #[inline]
    pub fn push_alone(&mut self, mut node: Node<T>, steps: usize) {
        node.back = node.back.or(self.pending.take());
        self.push(node, steps);
    }

    #[inline]
    fn push(&mut self, mut node: Node<T>, steps: usize) {
        node.stretch = self.chain.carried.len();
        node.steps = steps;
        self.chain.nodes.push(node);
        self.last_node = Some(steps);
    }

    /// Keeps a step: the node at its end, and the times that are saved in it.
    #[inline]
    pub fn keep_step(&mut self, node: Node<T>, saves: &[f64], steps: usize) {
        self.chain.saves.extend_from_slice(saves);
        self.push(node, steps);
    }

    /// Takes note of the backward link of a step that is not kept.
    pub fn pass_step(&mut self, back: &Link<T>) {
        if let Some(pending) = &mut self.pending {
            self.algebra.compose(pending, back, &mut self.spare);
            swap(pending, &mut self.spare);
        } else if self.last_node.is_some() {
            self.pending = Some(back.clone());
        }
    }

    /// Ends the current stretch at `node`.
    pub fn close(&mut self, node: Node<T>, steps: usize) {
        let layout = self.chain.layout;
        let variance = |index: usize| {
            let ((block, row, _), scale) = (layout.find(index), layout.state_scale(index, node.h));
            self.carried(index) + node.factor.variance_from_inputs(block, row).times(scale * scale)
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

    /// Smooths, and hands over what was kept.
    pub fn finish(&mut self, saves: &[f64], spreads: Vec<T>, unit: Option<f64>) -> Chain<T> {
        let Chain { nodes, saves: earlier, carried, .. } = &mut self.chain;
        earlier.extend_from_slice(saves);
        let (nodes, saves, carried) = (take(nodes), take(earlier), take(carried));
        let mut chain = Chain { nodes, saves, carried, spreads, unit, ..self.chain };
        if chain.smoothed() {
            chain.smooth(&mut self.algebra);
        }
        chain
    }
}
