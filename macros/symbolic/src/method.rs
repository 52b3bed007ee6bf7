//! The result of the analysis, rounded to `f64`.

use crate::Header;

/// A checked method.
#[derive(Clone, Debug)]
pub struct Method {
    /// The declared type.
    pub header: Header,
    /// Its coefficients and properties.
    pub tableau: Tableau,
    /// What its generated code needs besides.
    pub steps: Steps,
}

/// The owned form of `kutta::Tableau`, where each field is documented.
#[allow(missing_docs)]
#[derive(Clone, Debug, PartialEq)]
pub struct Tableau {
    pub name: String,
    pub summary: String,
    pub family: Family,
    pub a: Vec<Vec<f64>>,
    pub b: Vec<f64>,
    pub c: Vec<f64>,
    pub order: usize,
    pub order_is_lower_bound: bool,
    pub autonomous_order: Option<usize>,
    pub inexact_jacobian_order: Option<usize>,
    pub any_kinetic_energy_order: Option<usize>,
    pub embedded_order: Option<usize>,
    pub dense_order: Option<usize>,
    pub stage_order: usize,
    pub explicit: bool,
    pub fsal: bool,
    pub stiffly_accurate: bool,
    pub a_stable: bool,
    pub l_stable: bool,
    pub algebraically_stable: bool,
    pub symplectic: bool,
    pub real_stability_interval: f64,
    pub imaginary_stability_interval: f64,
    pub ssp_coefficient: f64,
    pub principal_error_norm: f64,
    pub embedded_principal_error_norm: Option<f64>,
    pub rounded: bool,
    pub order_residual: f64,
    pub next_order_residual: f64,
    pub embedded_order_residual: Option<f64>,
    pub dense_order_residual: Option<f64>,
    pub row_sum_residual: f64,
    pub stability_numerator: Vec<f64>,
    pub stability_denominator: Vec<f64>,
    pub ideal_numerator: Vec<f64>,
    pub ideal_denominator: Vec<f64>,
    pub learnability_order: usize,
    pub learnability_constant: f64,
    pub defect_series: Vec<f64>,
    pub printed: String,
    pub source: String,
    pub stability_formula: String,
    pub learnability_equation: String,
    pub estimate: Option<ErrorEstimate>,
    pub transform: Option<Transform>,
}

/// The same as `kutta::Family`.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    RungeKutta,
    LowStorage,
    Imex,
    Rosenbrock,
    Nystrom,
    Splitting,
}

impl Family {
    /// Whether the method is the Butcher tableau in its `a`, `b` and `c`.
    #[must_use]
    pub fn is_butcher(self) -> bool {
        matches!(self, Self::RungeKutta | Self::LowStorage)
    }

    /// Whether it solves `q'' = f`.
    #[must_use]
    pub fn is_second_order(self) -> bool {
        matches!(self, Self::Nystrom | Self::Splitting)
    }
}

/// The owned form of `kutta::ErrorEstimate`.
#[allow(missing_docs)]
#[derive(Clone, Debug, PartialEq)]
pub struct ErrorEstimate {
    pub weights: Vec<f64>,
    pub start_weight: f64,
    pub order: usize,
    pub second_order: Option<usize>,
}

/// The owned form of `kutta::Transform`.
#[allow(missing_docs)]
#[derive(Clone, Debug, PartialEq)]
pub struct Transform {
    pub t: Vec<Vec<f64>>,
    pub t_inverse: Vec<Vec<f64>>,
    pub real: Vec<f64>,
    pub complex: Vec<(f64, f64)>,
}

/// The coefficients that appear only in generated code.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Steps {
    /// The two halves of each stage, unless the method is a plain tableau.
    pub halves: Vec<(Half, Half)>,
    /// The weights of the solution, or of each of its parts.
    pub solution: Vec<Vec<f64>>,
    /// The weights of each error estimate.
    pub errors: Vec<Vec<f64>>,
    /// The node and the row of each stage that only dense output needs.
    pub dense_stages: Vec<(f64, Vec<f64>)>,
    /// Whether the first of those is the slope at the end of the step.
    pub dense_starts_at_end: bool,
    /// The interpolant: one row of weights for each power of `2 theta - 1`.
    pub dense: Vec<Vec<f64>>,
    /// Its order, or zero.
    pub interpolant_order: usize,
}

/// A number and a row of weights.
pub type Half = (f64, Vec<f64>);

/// What `#[require]` can claim and generic code can demand.
#[derive(Debug)]
pub struct Property {
    /// Its name in `#[require]`.
    pub keyword: &'static str,
    /// Its trait in `kutta::property`.
    pub marker: &'static str,
    /// Its name in a sentence.
    pub adjective: &'static str,
    /// Whether a method has it.
    pub holds: fn(&Tableau) -> bool,
}

impl Property {
    /// Every property.
    pub const ALL: &[Self] = &[
        Self::new("explicit", "Explicit", "explicit", |t| t.explicit),
        Self::new("embedded", "Embedded", "equipped with an error estimate", |t| t.estimate.is_some()),
        Self::new("fsal", "Fsal", "first same as last", |t| t.fsal),
        Self::new("stiffly_accurate", "StifflyAccurate", "stiffly accurate", |t| t.stiffly_accurate),
        Self::new("a_stable", "AStable", "A-stable", |t| t.a_stable),
        Self::new("l_stable", "LStable", "L-stable", |t| t.l_stable),
        Self::new("algebraically_stable", "AlgebraicallyStable", "algebraically stable", |t| {
            t.algebraically_stable
        }),
        Self::new("symplectic", "Symplectic", "symplectic", |t| t.symplectic),
        Self::new("ssp", "Ssp", "strong stability preserving", |t| t.ssp_coefficient > 0.0),
    ];

    const fn new(
        keyword: &'static str,
        marker: &'static str,
        adjective: &'static str,
        holds: fn(&Tableau) -> bool,
    ) -> Self {
        Self { keyword, marker, adjective, holds }
    }
}
