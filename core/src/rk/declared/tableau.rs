//! A method as a value.

/// The coefficients and properties of a declared method.
#[derive(Debug, PartialEq)]
pub struct Tableau {
    /// The name of the declared type.
    pub name: &'static str,
    /// A, by full rows.
    pub a: &'static [&'static [f64]],
    /// The weights.
    pub b: &'static [f64],
    /// The nodes.
    pub c: &'static [f64],
    /// The order of the propagated solution.
    pub order: usize,
    /// Whether A is strictly lower triangular.
    pub explicit: bool,
    /// P of R = P / Q, in ascending powers.
    pub stability_numerator: &'static [f64],
    /// Q of R = P / Q, in ascending powers.
    pub stability_denominator: &'static [f64],
    /// The declared error estimate, if there is one.
    pub estimate: Option<ErrorEstimate>,
    /// Present exactly when A is not lower triangular.
    pub transform: Option<Transform>,
}

/// The local error estimate `h (start_weight f(t, u) + sum(weights[i] k[i]))`.
#[derive(Debug, PartialEq)]
pub struct ErrorEstimate {
    /// The embedded weights minus b.
    pub weights: &'static [f64],
    /// The embedded solution's weight on the slope at the start of the step, which Radau methods use
    /// (Hairer and Wanner, volume II, IV.8). Zero in other methods.
    pub start_weight: f64,
    /// The order of a second embedded solution, as in Dop853.
    pub second_order: Option<usize>,
}

/// `A = T B T^-1` with B block diagonal, which splits Newton's system into one for each eigenvalue.
///
/// Where A has no basis of eigenvectors this describes a nearby matrix, which serves Newton as well.
#[derive(Debug, PartialEq)]
pub struct Transform {
    /// T, by rows.
    pub t: &'static [&'static [f64]],
    /// The inverse of T, by rows.
    pub t_inverse: &'static [&'static [f64]],
    /// The real eigenvalues, which are the first blocks of B.
    pub real: &'static [f64],
    /// A pair `(x, y)` for each further block `[[x, -y], [y, x]]`.
    pub complex: &'static [(f64, f64)],
}
