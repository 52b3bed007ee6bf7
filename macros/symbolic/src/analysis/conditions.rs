//! Residuals of the order conditions, one order at a time.

use super::trees::{Forest, Tree};
use crate::algebra::fixed::{self, Accumulator};
use crate::algebra::linear::transposed;
use crate::algebra::real::Real;
use crate::families::Coloured;

/// Resolves 1e-17 and computes to 1e-33: enough to find the order and the error norm.
pub const SEARCH_LIMBS: usize = 3;

/// `Phi - 1 / gamma` for one tree.
#[derive(Clone, Copy, Debug, Default)]
pub struct Residual {
    /// A row of weights, or after those, dense output.
    pub formula: usize,
    pub order: usize,
    pub tree: usize,
    /// In dense output, the power of theta.
    pub power: usize,
    pub value: f64,
}

/// How well one formula meets the conditions of one order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Level {
    /// The residual of largest size.
    pub worst: Residual,
    /// The sum of the squares of `(Phi - 1 / gamma) / sigma`.
    pub squares: f64,
}

impl Level {
    pub fn size(&self) -> f64 {
        self.worst.value.abs()
    }
}

/// The levels of each row of weights and then of dense output, from order 1. A formula is followed up to
/// its entry in `last_orders`, or to the first order at which it misses `tolerance`.
pub fn levels(
    method: &Coloured,
    forest: &mut Forest,
    limbs: usize,
    last_orders: &[usize],
    tolerance: &dyn Fn(usize) -> f64,
) -> Vec<Vec<Level>> {
    let mut conditions = Conditions::new(method, limbs);
    let mut levels: Vec<Vec<Level>> = vec![Vec::new(); conditions.formulas[0].len()];
    for order in 1.. {
        let is_open = |&f: &usize| {
            order <= last_orders[f]
                && levels[f].last().is_none_or(|level| level.size() <= tolerance(order - 1))
        };
        let open: Vec<_> = (0..levels.len()).filter(is_open).collect();
        if open.is_empty() {
            break;
        }
        open.iter().for_each(|&f| levels[f].push(Level::default()));
        let is_last = open.iter().all(|&f| order == last_orders[f]);
        conditions.measure(forest, order, &open, is_last, &mut |residual, tree| {
            let level = &mut levels[residual.formula][order - 1];
            level.squares += (residual.value / tree.symmetry as f64).powi(2);
            if residual.value.abs() > level.size() {
                level.worst = residual;
            }
        });
    }
    levels
}

/// Every residual up to an order. Those below 1e-17 are zero.
pub fn residuals(method: &Coloured, forest: &mut Forest, last: usize) -> Vec<Residual> {
    let (mut conditions, mut all) = (Conditions::new(method, SEARCH_LIMBS), Vec::new());
    let formulas: Vec<_> = (0..conditions.formulas[0].len()).collect();
    for order in 1..=last {
        conditions.measure(forest, order, &formulas, order == last, &mut |residual, _| all.push(residual));
    }
    all
}

/// The non-zero entries of a row: where each one's stage starts in a vector, and its limbs.
type Sparse = Vec<(usize, Vec<i64>)>;

enum Formula {
    Weights(Sparse),
    /// The weights of theta, theta^2, ... The trees of order n belong to theta^n alone.
    Dense(Vec<Sparse>),
}

struct Conditions {
    /// Of each table.
    formulas: Vec<Vec<Formula>>,
    stages: StageWeights,
}

impl Conditions {
    fn new(method: &Coloured, limbs: usize) -> Self {
        let sparse = |row: &Vec<Real>| -> Sparse {
            let entries = row.iter().enumerate().filter(|(_, x)| !x.is_zero());
            entries.map(|(j, x)| (j * limbs, fixed::from_real(x, limbs))).collect()
        };
        let formulas = method.tables.iter().map(|table| {
            let dense =
                table.dense.iter().map(|rows| Formula::Dense(transposed(rows).iter().map(sparse).collect()));
            table.weights.iter().map(sparse).map(Formula::Weights).chain(dense).collect()
        });
        let matrices = method.tables.iter().map(|table| table.a.iter().map(sparse).collect()).collect();
        Self { formulas: formulas.collect(), stages: StageWeights::new(matrices, limbs) }
    }

    /// Visits the residuals of some formulas at one order. Every lower order must have been measured.
    fn measure(
        &mut self,
        forest: &mut Forest,
        order: usize,
        formulas: &[usize],
        is_last: bool,
        visit: &mut dyn FnMut(Residual, &Tree),
    ) {
        for index in forest.of_order(order) {
            let tree = &forest.trees[index];
            self.stages.form(tree, !is_last);
            let Some(root) = forest.root(tree) else { continue };
            for &formula in formulas {
                let mut record = |power, weights: &[_], density| {
                    let value = self.stages.residual(weights, density);
                    visit(Residual { formula, order, tree: index, power, value }, tree);
                };
                match &self.formulas[root][formula] {
                    Formula::Weights(weights) => record(0, weights, tree.density()),
                    Formula::Dense(powers) => (1..=powers.len().max(order)).for_each(|power| {
                        let weights = powers.get(power - 1).map_or(&[][..], Vec::as_slice);
                        record(power, weights, tree.density().filter(|_| power == order));
                    }),
                }
            }
        }
    }
}

/// For each tree, the vector over the stages whose product with b is Phi.
struct StageWeights {
    matrices: Vec<Vec<Sparse>>,
    limbs: usize,
    vectors: Vec<Vec<i64>>,
    /// Each matrix times each vector. One is empty until it is needed.
    images: Vec<Vec<Vec<i64>>>,
    current: Vec<i64>,
    sum: Accumulator,
    scalar: Vec<i64>,
}

impl StageWeights {
    fn new(matrices: Vec<Vec<Sparse>>, limbs: usize) -> Self {
        let ones = fixed::from_real(&Real::integer(1), limbs).repeat(matrices[0].len());
        let (sum, scalar, images) =
            (Accumulator::new(limbs), vec![0; limbs], vec![Vec::new(); matrices.len()]);
        Self { matrices, limbs, vectors: Vec::new(), images, current: ones, sum, scalar }
    }

    /// Makes a tree's vector the current one. Single nodes come first, while that is still all ones.
    fn form(&mut self, tree: &Tree, keep: bool) {
        if tree.branches > 0 {
            let images = &mut self.images[tree.link];
            if images.len() <= tree.branch {
                images.resize(self.vectors.len(), Vec::new());
            }
            let image = &mut images[tree.branch];
            if image.is_empty() {
                *image = vec![0; self.current.len()];
                for (i, row) in self.matrices[tree.link].iter().enumerate() {
                    self.sum.add_dot(row, &self.vectors[tree.branch]);
                    self.sum.take(image, i * self.limbs);
                }
            }
            if tree.branches == 1 {
                self.current.copy_from_slice(image);
            } else {
                self.sum.multiply_each(&self.vectors[tree.stem], image, &mut self.current);
            }
        }
        if keep {
            self.vectors.push(self.current.clone());
        }
    }

    /// The weights times the current vector, less `1 / density`.
    fn residual(&mut self, weights: &[(usize, Vec<i64>)], density: Option<u64>) -> f64 {
        self.sum.add_dot(weights, &self.current);
        if let Some(density) = density {
            self.sum.subtract_reciprocal(density);
        }
        self.sum.take(&mut self.scalar, 0);
        // What reaches only the last limb is the rounding of this arithmetic.
        let is_rounding = self.scalar[..self.limbs - 1].iter().all(|&limb| limb == 0);
        if is_rounding { 0.0 } else { fixed::to_f64(&self.scalar) }
    }
}
