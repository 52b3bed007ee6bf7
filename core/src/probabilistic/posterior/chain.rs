//! A posterior as a Markov chain that runs backward in time, and its smoothing.

use crate::cpu::Cpu;
use crate::number::Real;
use crate::number::slices::add_product;
use crate::probabilistic::gaussian::{Algebra, Link};
use crate::probabilistic::layout::Layout;
use crate::probabilistic::prior::Process;
use crate::probabilistic::settings::Settings;
use crate::stepping::Kept;

/// The state at the end of a step: `mean + factor xi`.
#[derive(Clone, Debug)]
pub struct Node<T> {
    pub t: f64,
    /// The step whose coordinates it is in.
    pub h: f64,
    pub mean: Vec<T>,
    /// Without smoothing, only the rows of the user's state.
    pub factor: Link<T>,
    /// The `xi` of the node before, given this one's. Smoothing moves its shift into the means.
    pub back: Option<Link<T>>,
    /// The smoothed distribution of `xi`. Where there is none, it is the filter's.
    pub latent: Option<Link<T>>,
    /// The noise of the step from the node before. Empty unless that is a single step.
    pub noise: Vec<T>,
    /// That step's rate, if the prior has a matrix for it.
    pub rate: Vec<T>,
    pub stretch: usize,
    /// The number of steps before it.
    pub steps: usize,
}

impl<T> Node<T> {
    #[inline]
    pub fn new(t: f64, h: f64, mean: Vec<T>, factor: Link<T>) -> Self {
        Self {
            t,
            h,
            mean,
            factor,
            back: None,
            latent: None,
            noise: Vec::new(),
            rate: Vec::new(),
            stretch: 0,
            steps: 0,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Chain<T> {
    pub layout: Layout,
    pub settings: Settings,
    pub kept: Kept,
    pub cpu: Cpu,
    pub nodes: Vec<Node<T>>,
    /// The save times that were reached.
    pub saves: Vec<f64>,
    /// For each stretch after the first, the variances of the state at its start.
    pub carried: Vec<Vec<T>>,
    /// What each block's deviations are multiplied by to calibrate them.
    pub spreads: Vec<T>,
    /// Under a constant diffusion, the step whose noise is 1 before calibration.
    pub unit: Option<f64>,
}

/// A point on a chain: a node, or the fraction `theta` of the step that ends at it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub node: usize,
    pub theta: f64,
}

impl<T: Real> Chain<T> {
    #[inline]
    pub fn new(layout: Layout, settings: Settings, kept: Kept, cpu: Cpu) -> Self {
        Self {
            layout,
            settings,
            kept,
            cpu,
            nodes: Vec::new(),
            saves: Vec::new(),
            carried: Vec::new(),
            spreads: Vec::new(),
            unit: None,
        }
    }

    #[inline]
    pub fn smoothed(&self) -> bool {
        self.settings.smooth && self.kept != Kept::End
    }

    /// The nodes whose steps were kept.
    pub fn steps(&self) -> impl Iterator<Item = &Node<T>> + Clone {
        self.nodes.iter().filter(|node| !node.noise.is_empty())
    }

    /// The prior on the step that ends at a node.
    #[inline]
    pub fn process(&self, node: usize) -> Process<'_, T> {
        Process { prior: self.settings.prior, order: self.layout.order, rate: &self.nodes[node].rate }
    }

    /// Where `t` lies. At a restart it is the later of the two nodes.
    #[inline]
    pub fn point(&self, t: f64) -> Point {
        let (first, last) = (self.nodes[0].t, self.nodes[self.nodes.len() - 1].t);
        let direction = if last < first { -1.0 } else { 1.0 };
        let after = self.nodes.partition_point(|node| (node.t - t) * direction <= 0.0);
        match (after.checked_sub(1), self.nodes.get(after)) {
            (Some(before), Some(end)) if self.nodes[before].t != t && !end.noise.is_empty() => {
                Point { node: after, theta: ((t - self.nodes[before].t) / end.h).min(1.0) }
            }
            (before, _) => Point { node: before.unwrap_or(0), theta: 1.0 },
        }
    }

    /// The backward pass.
    pub fn smooth(&mut self, algebra: &mut Algebra<T>) {
        let layout = self.layout;
        // The distribution of the later node's `xi`, with its shift.
        let (mut later, mut earlier) = (Link::default(), Link::default());
        for index in (1..self.nodes.len()).rev() {
            let [before, node] = &mut self.nodes[index - 1..=index] else { continue };
            let Some(back) = &mut node.back else { continue };
            if node.latent.is_none() {
                later = node.factor.inputs_distribution();
            }
            algebra.compose(back, &later, &mut earlier);
            for block in 0..layout.blocks {
                for row in 0..layout.rows() {
                    let (mean, gains) =
                        (&mut before.mean[layout.place(block, row)], before.factor.gain(block, row));
                    // The factor is triangular.
                    for (input, &gain) in gains.iter().enumerate().take(row + 1) {
                        add_product::<false, T>(mean, gain, earlier.shift(block, input));
                    }
                }
            }
            *back = back.without_shift();
            before.latent = Some(earlier.without_shift());
            std::mem::swap(&mut later, &mut earlier);
        }
    }
}
