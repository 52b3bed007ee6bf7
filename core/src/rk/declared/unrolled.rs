//! The straight-line code that `tableau!` generates, and the operations that it is written in.
//!
//! The macro fixes the sequence and the coefficients. What an operation does is up to the caller, so one
//! expansion serves arrays and tensors.

/// The non-zero terms `(stage, weight)` of a sum of slopes, by increasing stage.
pub type Terms<const N: usize> = [(usize, f64); N];

/// Evaluates explicit stages.
pub trait Stages {
    /// Why a stage can fail.
    type Error;

    /// `k[stage] = f(t + c h, u + h sum(a k[j]))`.
    fn stage<const N: usize>(&mut self, stage: usize, c: f64, a: Terms<N>) -> Result<(), Self::Error>;

    /// This stage and the next, each as `(c, a)`. They share most of their slopes, which need be read only once.
    #[inline(always)]
    fn pair<const N: usize, const M: usize>(
        &mut self,
        stage: usize,
        first: (f64, Terms<N>),
        second: (f64, Terms<M>),
    ) -> Result<(), Self::Error> {
        self.stage(stage, first.0, first.1)?;
        self.stage(stage + 1, second.0, second.1)
    }
}

/// Evaluates the stages of the families whose stages have two halves, each a number and a row.
///
/// | family | first | second |
/// |---|---|---|
/// | IMEX | the explicit node and row | the implicit ones, without the diagonal |
/// | Rosenbrock | the node and the row of the argument | the weights of the time derivative and of earlier slopes |
/// | Nystrom | the node and the position's row | the node and the velocity's row |
/// | splitting | the kick | the drift |
/// | low-storage | A | B |
pub trait Halves {
    /// Why a stage can fail.
    type Error;

    /// Evaluates one stage.
    fn stage<const N: usize, const M: usize>(
        &mut self,
        stage: usize,
        first: (f64, Terms<N>),
        second: (f64, Terms<M>),
    ) -> Result<(), Self::Error>;
}

/// Forms weighted sums of slopes.
pub trait Sums {
    /// Sum number `row` is `h sum(weight k[j])`.
    fn sum<const N: usize>(&mut self, row: usize, weights: Terms<N>);
}

/// Pulls a cotangent back through explicit stages.
pub trait AdjointStages {
    /// Why a stage can fail.
    type Error;

    /// `mu[stage] = J(stage)^T h (b lambda + sum(a mu[j]))`, where `a` is the stage's column of A.
    fn stage<const N: usize>(&mut self, stage: usize, b: f64, a: Terms<N>) -> Result<(), Self::Error>;
}

/// The generated code of one method.
pub trait Unrolled {
    /// Every stage after the first, in order. Empty for an implicit method.
    fn stages<K: Stages>(_kernel: &mut K) -> Result<(), K::Error> {
        Ok(())
    }

    /// Every stage, in order. Empty for a plain tableau.
    fn halves<K: Halves>(_kernel: &mut K) -> Result<(), K::Error> {
        Ok(())
    }

    /// Row 0 is b. Row 1 is that of a Nystrom method's velocity. An IMEX method's explicit slopes follow the
    /// implicit ones.
    fn solution<K: Sums>(_kernel: &mut K) {}

    /// Row 0 is the embedded weights minus b, and row 1 the same for a second embedded solution or a velocity.
    fn errors<K: Sums>(_kernel: &mut K) {}

    /// The stages that only dense output needs, in order.
    fn dense_stages<K: Stages>(_kernel: &mut K) -> Result<(), K::Error> {
        Ok(())
    }

    /// The rows `q[j]` of the interpolant
    /// `(1 - theta) u0 + theta u1 + theta (1 - theta) sum(q[j] (2 theta - 1)^j)`.
    /// This form is exact at both ends and far better conditioned than powers of theta.
    fn dense<K: Sums>(_kernel: &mut K) {}

    /// The stages that the solution depends on, last to first. Empty for an implicit method.
    fn adjoint<K: AdjointStages>(_kernel: &mut K) -> Result<(), K::Error> {
        Ok(())
    }
}
