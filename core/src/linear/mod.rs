//! The linear systems of implicit methods: `(M - shift J) x = b`, for a mass matrix M and the field's Jacobian J.
//!
//! A method sees only [`LinearSolver`]. Each back end finds and keeps the Jacobian in its own form.

mod dense;
mod diagonal;
mod elimination;
mod inverse;
mod least_squares;
mod lu;

pub use least_squares::shortest_least_squares;

use crate::number::simd::Simd;
use crate::problem::{Error, State, System, dimension, is_inlined};
use dense::Dense;
use diagonal::Diagonal;

/// Up to this size the whole Jacobian is used, even where its diagonal would do.
const LARGEST_ALWAYS_DENSE: usize = 50;

/// How much of the Jacobian a method needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Coupling {
    #[default]
    Whole,
    /// For an iteration that corrects itself, on a problem whose stiffness lies on the diagonal.
    Diagonal,
}

/// Keeps factors in numbered slots. A real shift takes one slot, and a `COMPLEX` one the next too. A complex vector
/// has its imaginary part after its real part. Factors are of `f64`, and solve for duals too.
pub enum LinearSolver<S: State> {
    Dense(Dense<S>),
    Diagonal(Diagonal<S>),
}

/// Runs `$call` on the back end. A small state has only the dense one, which is inlined.
macro_rules! on_back_end {
    ($solver:expr, |$back_end:ident| $call:expr) => {
        match $solver {
            LinearSolver::Dense($back_end) => $call,
            _ if const { is_inlined::<S>() } => unreachable!("a small system is dense"),
            LinearSolver::Diagonal($back_end) => $call,
        }
    };
}

impl<S: State> LinearSolver<S> {
    /// `method` is the name that errors give.
    #[inline]
    pub fn new(system: &System<S>, slots: usize, coupling: Coupling, method: &str) -> Result<Self, Error> {
        let like = system.task.start;
        if coupling == Coupling::Diagonal && dimension(like) > LARGEST_ALWAYS_DENSE {
            return Ok(Self::Diagonal(Diagonal::new(like, slots)));
        }
        Dense::new(like, slots, method).map(Self::Dense)
    }

    /// Takes the Jacobian at `(t, u)`, for steps of about `h`. Factors stay those of the last one.
    #[inline(never)]
    pub fn linearise(&mut self, system: &mut System<S>, (t, h): (f64, f64), u: &S) -> Result<(), Error> {
        on_back_end!(self, |back_end| back_end.linearise(system, (t, h), u))
    }

    /// Factors `M - shift J`. A singular matrix gives solutions that are not finite.
    #[inline(always)]
    pub fn factor<const COMPLEX: bool>(
        &mut self,
        simd: impl Simd,
        system: &System<S>,
        slot: usize,
        shift: (f64, f64),
    ) {
        on_back_end!(self, |back_end| back_end.factor::<COMPLEX>(simd, system, slot, shift));
    }

    /// Solves in place.
    #[inline(always)]
    pub fn solve<const COMPLEX: bool>(&self, simd: impl Simd, slot: usize, x: &mut [S::Scalar]) {
        on_back_end!(self, |back_end| back_end.solve::<COMPLEX>(simd, slot, x));
    }

    /// Adds `shift (J - J's values) x`: what the factors leave out on duals.
    pub fn add_variation(&self, shift: f64, x: &[S::Scalar], out: &mut [S::Scalar]) {
        let Self::Dense(dense) = self else {
            unreachable!("a method that needs this takes the whole Jacobian")
        };
        dense.add_variation(shift, x, out);
    }

    /// Solves with the transpose, which is not conjugated, in place.
    #[inline(always)]
    #[cfg_attr(not(test), allow(dead_code, reason = "it is for adjoints, which only explicit methods have"))]
    pub fn solve_transposed<const COMPLEX: bool>(&self, simd: impl Simd, slot: usize, x: &mut [S::Scalar]) {
        on_back_end!(self, |back_end| back_end.solve_transposed::<COMPLEX>(simd, slot, x));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Problem;
    use crate::number::simd::Portable;
    use nalgebra::{Complex, DMatrix, DVector};

    fn irregular(i: usize) -> f64 {
        ((i * i) as f64).sin()
    }

    fn compare<const COMPLEX: bool>(jacobian: DMatrix<f64>, mass: Option<DMatrix<f64>>, coupling: Coupling) {
        let (d, shift) = (jacobian.nrows(), Complex::new(1.7, if COMPLEX { -0.9 } else { 0.0 }));
        let linear = |_: f64, u: &Vec<f64>, du: &mut Vec<f64>| {
            du.copy_from_slice((&jacobian * DVector::from_row_slice(u)).as_slice())
        };
        let mut problem = Problem::new(linear, vec![0.0; d], (0.0, 1.0))
            .jacobian(|_, _, out| out.copy_from(&jacobian))
            .jacobian_diagonal(|_, _, out| out.copy_from_slice(jacobian.diagonal().as_slice()));
        problem.options.mass.clone_from(&mass);
        let mut system = System::new(problem.task()).unwrap();
        let mut solver = LinearSolver::new(&system, 3, coupling, "").unwrap();
        assert_eq!(matches!(solver, LinearSolver::Diagonal(_)), coupling == Coupling::Diagonal);
        solver.linearise(&mut system, (0.0, 1.0), &problem.start).unwrap();
        solver.factor::<COMPLEX>(Portable, &system, 1, (shift.re, shift.im));

        let matrix = mass.unwrap_or(DMatrix::identity(d, d)).map(Complex::from) - jacobian.map(|x| shift * x);
        let right: Vec<f64> = (7..7 + d * (1 + usize::from(COMPLEX))).map(irregular).collect();
        let join = |x: &[f64]| DVector::from_fn(d, |i, _| Complex::new(x[i], *x.get(d + i).unwrap_or(&0.0)));
        let (mut plain, mut transposed) = (right.clone(), right.clone());
        solver.solve::<COMPLEX>(Portable, 1, &mut plain);
        solver.solve_transposed::<COMPLEX>(Portable, 1, &mut transposed);
        for (matrix, found) in [(matrix.transpose(), transposed), (matrix, plain)] {
            let expected = matrix.lu().solve(&join(&right)).unwrap();
            assert!((join(&found) - &expected).norm() < 1e-11 * expected.norm(), "{d} components");
        }
    }

    #[test]
    fn every_back_end_agrees_with_a_library() {
        let matrix = |d: usize, seed: usize| DMatrix::from_fn(d, d, |i, j| irregular(seed + i + d * j));
        for d in 1..18 {
            compare::<false>(matrix(d, d), None, Coupling::Whole);
            compare::<true>(matrix(d, d), Some(matrix(d, 500)), Coupling::Whole);
        }
        let diagonal = DMatrix::from_diagonal(&matrix(60, 0).diagonal());
        compare::<false>(diagonal.clone(), None, Coupling::Diagonal);
        compare::<true>(diagonal, None, Coupling::Diagonal);
    }
}
