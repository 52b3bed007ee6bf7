//! One tableau in long numbers.

use crate::algebra::linear::Matrix;
use crate::algebra::real::Real;

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// Square, with the stages of dense output after those of the step.
    pub a: Matrix,
    /// The nodes that are written.
    pub nodes: Vec<Option<Real>>,
    /// b, then the embedded rows.
    pub weights: Matrix,
    /// For each stage, the coefficients of theta, theta^2, ...
    pub dense: Option<Matrix>,
}

impl Table {
    pub fn new(a: Matrix, weights: Matrix) -> Self {
        Self { nodes: vec![None; a.len()], a, weights, dense: None }
    }

    /// The number of stages of the step.
    pub fn stages(&self) -> usize {
        self.weights[0].len()
    }

    pub fn b(&self) -> &[Real] {
        &self.weights[0]
    }

    /// A without the stages of dense output.
    pub fn step_matrix(&self) -> Matrix {
        let s = self.stages();
        self.a[..s].iter().map(|row| row[..s].to_vec()).collect()
    }

    pub fn row_sums(&self) -> Vec<Real> {
        self.a.iter().map(|row| row.iter().sum()).collect()
    }

    /// The nodes as written, and the row sums where there are none.
    pub fn given_nodes(&self) -> Vec<Real> {
        self.nodes.iter().zip(self.row_sums()).map(|(node, sum)| node.clone().unwrap_or(sum)).collect()
    }

    /// How far each written node is from the sum of its row.
    pub fn node_defects(&self) -> impl Iterator<Item = Real> {
        self.nodes.iter().zip(&self.a).flat_map(|(node, row)| Some(node.as_ref()? - row.iter().sum::<Real>()))
    }

    /// The first entry of A that is not zero, from this diagonal upwards.
    pub fn first_from(&self, diagonal: usize) -> Option<(usize, usize)> {
        let in_row = |(i, row): (usize, &Vec<Real>)| {
            Some((i, (i + diagonal..row.len()).find(|&j| !row[j].is_zero())?))
        };
        self.a.iter().enumerate().find_map(in_row)
    }

    /// Whether A is zero from this diagonal upwards: 0 for explicit methods, 1 for diagonally implicit ones.
    pub fn is_zero_from(&self, diagonal: usize) -> bool {
        self.first_from(diagonal).is_none()
    }
}

/// Whether two rows are equal within a tolerance. The second counts as padded with zeros.
pub fn same_row(row: &[Real], other: &[Real], tolerance: f64) -> bool {
    let padded = other.iter().chain(std::iter::repeat(const { &Real::ZERO }));
    row.iter().zip(padded).all(|(x, y)| (x - y).within(tolerance))
}
