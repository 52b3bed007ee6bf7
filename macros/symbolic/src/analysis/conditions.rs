//! Residuals of the order conditions, one order at a time.

use super::trees::Forest;
use crate::algebra::fixed::{self, Accumulator};
use crate::algebra::linear::transposed;
use crate::algebra::real::Real;
use crate::coefficients::Coefficients;

/// How well one formula meets the conditions of one order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Level {
    /// The `Phi - 1 / gamma` of largest size.
    pub residual: f64,
    /// The tree that has it.
    pub tree: usize,
    /// In dense output, the power of theta that has it.
    pub power: usize,
    /// The sum of the squares of `(Phi - 1 / gamma) / sigma`.
    pub squares: f64,
}

/// The non-zero entries of a row: where each one's stage starts in a vector, and its limbs.
type Sparse = Vec<(usize, Vec<i64>)>;

enum Formula {
    Weights(Sparse),
    /// The weights of theta, theta^2, ... The trees of order n belong to theta^n alone.
    Dense(Vec<Sparse>),
}

/// The levels of each row of weights and then of dense output, from order 1. A formula is followed up to
/// its entry in `last_orders`, or to the first order at which it misses `tolerance`.
pub fn levels(
    coefficients: &Coefficients,
    forest: &mut Forest,
    limbs: usize,
    last_orders: &[usize],
    tolerance: f64,
) -> Vec<Vec<Level>> {
    let sparse = |row: &Vec<Real>| -> Sparse {
        let entries = row.iter().enumerate().filter(|(_, x)| !x.is_zero());
        entries.map(|(j, x)| (j * limbs, fixed::from_real(x, limbs))).collect()
    };
    let dense =
        coefficients.dense.iter().map(|rows| Formula::Dense(transposed(rows).iter().map(sparse).collect()));
    let formulas: Vec<_> =
        coefficients.weights.iter().map(sparse).map(Formula::Weights).chain(dense).collect();
    let mut stages = StageWeights::new(coefficients.a.iter().map(sparse).collect(), limbs);
    let mut levels: Vec<Vec<Level>> = vec![Vec::new(); formulas.len()];
    for order in 1.. {
        let is_open = |&f: &usize| {
            order <= last_orders[f] && levels[f].last().is_none_or(|level| level.residual.abs() <= tolerance)
        };
        let mut open: Vec<_> = (0..formulas.len()).filter(is_open).map(|f| (f, Level::default())).collect();
        if open.is_empty() {
            break;
        }
        let is_last = open.iter().all(|&(f, _)| order == last_orders[f]);
        stages.multiply_by_a();
        for index in forest.of_order(order) {
            let tree = forest.trees[index];
            stages.form(index, tree.stem, tree.branch, !is_last);
            for (f, level) in &mut open {
                let mut record = |power, residual: f64| {
                    level.squares += (residual / tree.symmetry as f64).powi(2);
                    if residual.abs() > level.residual.abs() {
                        *level = Level { residual, tree: index, power, ..*level };
                    }
                };
                match &formulas[*f] {
                    Formula::Weights(weights) => record(0, stages.residual(weights, Some(tree.density))),
                    Formula::Dense(powers) => (1..=powers.len().max(order)).for_each(|power| {
                        let weights = powers.get(power - 1).map_or(&[][..], Vec::as_slice);
                        record(power, stages.residual(weights, (power == order).then_some(tree.density)));
                    }),
                }
            }
        }
        open.into_iter().for_each(|(f, level)| levels[f].push(level));
    }
    levels
}

/// For each tree, the vector over the stages whose product with b is Phi.
struct StageWeights {
    a: Vec<Sparse>,
    limbs: usize,
    vectors: Vec<Vec<i64>>,
    /// A times each vector.
    images: Vec<Vec<i64>>,
    current: Vec<i64>,
    sum: Accumulator,
    scalar: Vec<i64>,
}

impl StageWeights {
    fn new(a: Vec<Sparse>, limbs: usize) -> Self {
        let ones = fixed::from_real(&Real::integer(1), limbs).repeat(a.len());
        let (sum, scalar) = (Accumulator::new(limbs), vec![0; limbs]);
        Self { a, limbs, vectors: Vec::new(), images: Vec::new(), current: ones, sum, scalar }
    }

    fn multiply_by_a(&mut self) {
        for vector in &self.vectors[self.images.len()..] {
            let mut image = vec![0; vector.len()];
            for (i, row) in self.a.iter().enumerate() {
                self.sum.add_dot(row, vector);
                self.sum.take(&mut image, i * self.limbs);
            }
            self.images.push(image);
        }
    }

    /// Makes a tree's vector the current one.
    fn form(&mut self, index: usize, stem: usize, branch: usize, keep: bool) {
        if stem != 0 {
            self.sum.multiply_each(&self.vectors[stem], &self.images[branch], &mut self.current);
        } else if index != 0 {
            self.current.copy_from_slice(&self.images[branch]);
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
