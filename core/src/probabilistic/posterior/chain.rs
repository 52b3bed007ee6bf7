//! A posterior as a Markov chain that runs backward in time.

use crate::number::Real;
use crate::number::simd::Cpu;
use crate::probabilistic::gaussian::{Arena, Place, Shape, View};
use crate::probabilistic::layout::Layout;
use crate::probabilistic::prior::Process;
use crate::probabilistic::settings::{Settings, Smoothing};
use crate::stepping::Kept;

/// The state at the end of a step: `mean + factor xi`. Its entries are in the chain's arena.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Node {
    pub t: f64,
    /// The step whose coordinates it is in.
    pub h: f64,
    /// Its mean and its factor or variances. If the node before is a single step away, that step's noise follows, and its rate if the
    /// prior has a matrix for it.
    pub entries: Place,
    /// The size of `xi`.
    pub rank: usize,
    pub stretch: usize,
    /// The number of steps before it.
    pub steps: usize,
}

/// What smoothing adds to a node.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Link {
    /// The conditional to the node before, and its shift, which smoothing moves into the means.
    pub back: Place,
    pub shift: Place,
    pub latent: Place,
}

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Chain<T> {
    pub layout: Layout,
    pub settings: Settings,
    pub kept: Kept,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub cpu: Cpu,
    pub nodes: Vec<Node>,
    /// One for each node, if everything is smoothed.
    pub links: Vec<Link>,
    pub arena: Arena<T>,
    /// The save times that were reached.
    pub saves: Vec<f64>,
    /// For each stretch after the first, the variances of the state at its start.
    pub carried: Vec<Vec<T>>,
    /// What each block's deviations are multiplied by to calibrate them.
    pub spreads: Vec<T>,
    /// Under a constant diffusion, the step whose noise is 1 before calibration.
    pub unit: Option<f64>,
    /// The size of the longest step, if the form is blended.
    pub longest_step: f64,
    /// The floors that the tolerance ended with.
    pub floors: (f64, Vec<f64>),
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
            links: Vec::new(),
            arena: Arena::default(),
            saves: Vec::new(),
            carried: Vec::new(),
            spreads: Vec::new(),
            unit: None,
            longest_step: 0.0,
            floors: (0.0, Vec::new()),
        }
    }

    /// Whether it has the conditionals from each node to the one before.
    #[inline]
    pub fn smoothed(&self) -> bool {
        self.settings.smoothing == Smoothing::Everything
    }

    /// The entries of a node's mean. Only interpolation needs the higher derivatives.
    #[inline(always)]
    pub fn mean_len(&self) -> usize {
        self.layout.d * if self.kept == Kept::End { self.layout.degree } else { self.layout.order + 1 }
    }

    /// Without smoothing a factor has only the rows of the user's state.
    #[inline(always)]
    pub fn factor_shape(&self, rank: usize) -> Shape {
        let rows = if self.smoothed() { self.layout.rows() } else { self.layout.state_rows() };
        Shape::unshifted(self.layout.blocks, rows, rank, 0)
    }

    /// The entries of a node's factor or variances.
    #[inline(always)]
    pub fn spread_len(&self, rank: usize) -> usize {
        match self.settings.keeps_variances_alone() {
            true => self.layout.blocks * self.layout.state_rows(),
            false => self.factor_shape(rank).entries(),
        }
    }

    #[inline(always)]
    pub fn mean(&self, node: &Node) -> &[T] {
        &self.arena[node.entries][..self.mean_len()]
    }

    /// The noise and the rate of the step that ends at a node. Both are empty unless that step was kept.
    #[inline(always)]
    fn noise_and_rate(&self, node: &Node) -> (&[T], &[T]) {
        let both = &self.arena[node.entries][self.mean_len() + self.spread_len(node.rank)..];
        both.split_at(both.len().min(self.layout.blocks * self.layout.width))
    }

    #[inline(always)]
    pub fn noise(&self, node: &Node) -> &[T] {
        self.noise_and_rate(node).0
    }

    #[inline(always)]
    pub fn factor(&self, index: usize) -> View<'_, T> {
        debug_assert!(!self.settings.keeps_variances_alone());
        let node = &self.nodes[index];
        View::new(self.factor_shape(node.rank), &self.arena[node.entries][self.mean_len()..])
    }

    /// The filter's covariance of two of the state's rows at a node.
    #[inline(always)]
    pub fn covariance(&self, index: usize, block: usize, [i, j]: [usize; 2]) -> T {
        if !self.settings.keeps_variances_alone() {
            return self.factor(index).covariance_from_inputs(block, i, j);
        }
        debug_assert_eq!(i, j);
        self.arena[self.nodes[index].entries][self.mean_len() + block * self.layout.state_rows() + i]
    }

    /// The `xi` of the node before, given this one's.
    #[inline(always)]
    pub fn back(&self, index: usize) -> Option<View<'_, T>> {
        let back = self.links.get(index).map(|link| link.back).filter(|back| !back.is_empty())?;
        let (earlier, own) = (self.nodes[index - 1].rank, self.nodes[index].rank);
        Some(View::new(Shape::unshifted(self.layout.blocks, earlier, own, earlier), &self.arena[back]))
    }

    /// The smoothed distribution of a node's `xi`. Where there is none, it is the filter's.
    #[inline(always)]
    pub fn latent(&self, index: usize) -> Option<View<'_, T>> {
        let (latent, rank) = (self.links.get(index)?.latent, self.nodes[index].rank);
        (!latent.is_empty())
            .then(|| View::new(Shape::unshifted(self.layout.blocks, rank, 0, rank), &self.arena[latent]))
    }

    /// The nodes whose steps were kept.
    pub fn steps(&self) -> impl Iterator<Item = &Node> + Clone {
        self.nodes.iter().filter(|node| !self.noise(node).is_empty())
    }

    /// The prior on the step that ends at a node.
    #[inline]
    pub fn process(&self, node: usize) -> Process<'_, T> {
        Process {
            prior: self.settings.prior,
            order: self.layout.order,
            rate: self.noise_and_rate(&self.nodes[node]).1,
        }
    }

    /// Where `t` lies. At a restart it is the later of the two nodes.
    #[inline]
    pub fn point(&self, t: f64) -> Point {
        let direction = self.direction();
        self.point_before(self.nodes.partition_point(|node| (node.t - t) * direction <= 0.0), t)
    }

    /// [`point`](Self::point), for times that come in the order of the solve.
    #[inline]
    pub fn points(&self) -> impl FnMut(f64) -> Point {
        let (direction, mut after) = (self.direction(), 0);
        move |t| {
            after += self.nodes[after..].iter().take_while(|node| (node.t - t) * direction <= 0.0).count();
            self.point_before(after, t)
        }
    }

    #[inline]
    fn direction(&self) -> f64 {
        if self.nodes[self.nodes.len() - 1].t < self.nodes[0].t { -1.0 } else { 1.0 }
    }

    /// `after` is the first node beyond `t`.
    #[inline]
    fn point_before(&self, after: usize, t: f64) -> Point {
        match (after.checked_sub(1), self.nodes.get(after)) {
            (Some(before), Some(end)) if self.nodes[before].t != t && !self.noise(end).is_empty() => {
                Point { node: after, theta: ((t - self.nodes[before].t) / end.h).min(1.0) }
            }
            (before, _) => Point { node: before.unwrap_or(0), theta: 1.0 },
        }
    }
}
