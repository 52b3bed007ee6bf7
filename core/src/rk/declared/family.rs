//! The kinds of method.

/// The kind of a declared method, which follows from the blocks that it is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    /// A Butcher tableau.
    RungeKutta,
    /// One that takes only two registers, in Williamson's form.
    LowStorage,
    /// An explicit tableau for the field, and an implicit one for the stiff part of a split problem.
    Imex,
    /// Linearly implicit: each stage solves one linear system, and there is no Newton iteration.
    Rosenbrock,
    /// For second-order equations.
    Nystrom,
    /// Kicks and drifts, for second-order equations whose force does not read the velocity.
    Splitting,
}

impl Family {
    /// Whether the method is the Butcher tableau in its `a`, `b` and `c`.
    #[must_use]
    pub const fn is_butcher(self) -> bool {
        matches!(self, Self::RungeKutta | Self::LowStorage)
    }

    /// Whether it solves only [second-order](crate::Problem::second_order) problems.
    #[must_use]
    pub const fn is_second_order(self) -> bool {
        matches!(self, Self::Nystrom | Self::Splitting)
    }
}

impl std::fmt::Display for Family {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(match self {
            Self::RungeKutta => "Runge-Kutta",
            Self::LowStorage => "low-storage",
            Self::Imex => "IMEX",
            Self::Rosenbrock => "Rosenbrock",
            Self::Nystrom => "Nystrom",
            Self::Splitting => "splitting",
        })
    }
}
