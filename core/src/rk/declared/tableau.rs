//! A method as a value.

use num_complex::Complex;

use super::Family;

/// The coefficients and properties of a declared method.
///
/// Every number was computed from the declaration in long arithmetic and rounded once. Published
/// coefficients are often [`rounded`](Self::rounded) themselves. Orders, flags and stability intervals then
/// describe the ideal method that they stand for.
///
/// Where the method [is not a Butcher tableau](Family::is_butcher), `a`, `b` and the linear stability are those of
/// an IMEX method's implicit part, of a Rosenbrock method's `alpha + gamma`, or of a Nystrom method's position. A
/// splitting is described as the Nystrom method that it equals. Those two have no learnability equation.
///
/// Only [`tableau!`](crate::tableau) makes one, and later versions may add fields.
///
/// ```
/// use kutta::Complex;
///
/// let a_stable = kutta::methods::ALL.iter().filter(|method| method.a_stable);
/// for method in a_stable {
///     assert!(method.stability(Complex::new(-100.0, 30.0)).norm() <= 1.0, "{}", method.name);
/// }
/// ```
#[derive(Debug, PartialEq)]
pub struct Tableau {
    /// The name of the declared type.
    pub name: &'static str,
    /// The first paragraph of its documentation. In the catalog, the full name and the citation.
    pub summary: &'static str,
    /// Its kind.
    pub family: Family,
    /// A, by full rows.
    pub a: &'static [&'static [f64]],
    /// The weights.
    pub b: &'static [f64],
    /// The nodes: the row sums of A, unless the method says `#[nodes(as_given)]`.
    pub c: &'static [f64],
    /// The order of the propagated solution. A splitting's is that with quadratic kinetic energy, as in `q'' = f`.
    pub order: usize,
    /// Whether the order is higher than can be verified, so that it is only known to be at least `order`.
    pub order_is_lower_bound: bool,
    /// The order on autonomous problems, of a tableau whose nodes differ from its row sums.
    pub autonomous_order: Option<usize>,
    /// A Rosenbrock method's order with any matrix in place of the Jacobian, as a W-method.
    pub inexact_jacobian_order: Option<usize>,
    /// A splitting's order on every separable Hamiltonian.
    pub any_kinetic_energy_order: Option<usize>,
    /// The order of the embedded row, if there is one.
    pub embedded_order: Option<usize>,
    /// The order of the declared dense output, if there is one.
    pub dense_order: Option<usize>,
    /// The largest q for which the simplifying assumptions B(q) and C(q) hold.
    pub stage_order: usize,
    /// Whether A is strictly lower triangular.
    pub explicit: bool,
    /// Whether the last slope of a step is the first of the next.
    pub fsal: bool,
    /// Whether the last row of A equals b.
    pub stiffly_accurate: bool,
    /// Whether |R| <= 1 on the left half plane.
    pub a_stable: bool,
    /// Whether the method is A-stable and R vanishes at infinity.
    pub l_stable: bool,
    /// Whether b is non-negative and `M = (b_i a_ij + b_j a_ji - b_i b_j)` is positive semidefinite.
    pub algebraically_stable: bool,
    /// Whether that matrix M is zero.
    pub symplectic: bool,
    /// The largest r with |R(x)| <= 1 on [-r, 0].
    pub real_stability_interval: f64,
    /// The largest r with |R(iy)| <= 1 on [0, r].
    pub imaginary_stability_interval: f64,
    /// The radius of absolute monotonicity, to 14 digits.
    pub ssp_coefficient: f64,
    /// The 2-norm of `(Phi - 1 / gamma) / sigma` over the trees of the next order. NaN if that is not known.
    pub principal_error_norm: f64,
    /// The same for the embedded row.
    pub embedded_principal_error_norm: Option<f64>,
    /// Whether the coefficients only stand for an ideal method: its order conditions, or a property of its
    /// R such as L-stability, hold for them within the tolerance but not exactly.
    pub rounded: bool,
    /// The largest `|Phi - 1 / gamma|` up to the order. Zero if the conditions hold exactly.
    pub order_residual: f64,
    /// The largest at the next order.
    pub next_order_residual: f64,
    /// The largest of the embedded row, up to its order.
    pub embedded_order_residual: Option<f64>,
    /// The largest of the declared dense output, over the powers of theta and up to its order.
    pub dense_order_residual: Option<f64>,
    /// The largest difference between a written node and the sum of its row.
    pub row_sum_residual: f64,
    /// P of R = P / Q, in lowest terms and ascending powers, for the coefficients as written. For a
    /// second-order method, the trace of a step.
    pub stability_numerator: &'static [f64],
    /// Q of R = P / Q, likewise, or the determinant of that step.
    pub stability_denominator: &'static [f64],
    /// P of the ideal method: R agrees with exp up to the order, and leading coefficients that are only
    /// rounding are dropped. Equal to `stability_numerator` unless the method is `rounded`.
    #[doc(hidden)]
    pub ideal_numerator: &'static [f64],
    /// Q of the ideal method.
    #[doc(hidden)]
    pub ideal_denominator: &'static [f64],
    /// m in `w / z - 1 = C z^m + ...`, where w is the principal root of the ideal `R(w) = exp(z)`. This is
    /// the order on linear problems.
    pub learnability_order: usize,
    /// C in that expansion.
    pub learnability_constant: f64,
    /// At least 40 Taylor coefficients of the ideal `P(w) - Q(w) exp(w)`, from the constant term on. They
    /// are exactly zero up to the power `learnability_order`.
    #[doc(hidden)]
    pub defect_series: &'static [f64],
    /// The tableau in aligned columns. Long entries are shown as the `f64` that is used for them.
    pub printed: &'static str,
    /// The step with every digit, from which the command computes further properties.
    #[doc(hidden)]
    pub source: &'static str,
    /// The ideal R(z) in closed form, such as `1 + z + z^2/2`.
    pub stability_formula: &'static str,
    /// The ideal learnability equation in closed form, such as `1 + w + w^2/2 = exp(z)`.
    pub learnability_equation: &'static str,
    /// The declared error estimate, if there is one.
    #[doc(hidden)]
    pub estimate: Option<ErrorEstimate>,
    /// Present exactly when A is not lower triangular.
    #[doc(hidden)]
    pub transform: Option<Transform>,
    /// The rows that a solver sums, besides A and b.
    #[doc(hidden)]
    pub steps: Steps,
}

impl Tableau {
    /// The stability function R(z), the factor by which a step multiplies the solution of `u' = lambda u`,
    /// with `z = h lambda`. For a second-order method it is the larger eigenvalue of a step on `q'' = lambda^2 q`.
    #[must_use]
    pub fn stability(&self, z: Complex<f64>) -> Complex<f64> {
        if self.family.is_second_order() {
            let mean = horner(self.stability_numerator.iter().rev(), z) / 2.0;
            let spread = (mean * mean - horner(self.stability_denominator.iter().rev(), z)).sqrt();
            return if (mean * spread.conj()).re < 0.0 { mean - spread } else { mean + spread };
        }
        ratio(self.stability_numerator, self.stability_denominator, z)
    }

    /// `R(w) - exp(z)` for the ideal method. It keeps its relative accuracy near the origin, where
    /// subtracting the two would leave only rounding.
    #[must_use]
    pub fn learnability_residual(&self, w: Complex<f64>, z: Complex<f64>) -> Complex<f64> {
        if w.norm() > 2.0 || (w - z).norm() > 1.0 {
            return ratio(self.ideal_numerator, self.ideal_denominator, w) - z.exp();
        }
        let defect =
            horner(self.defect_series.iter().rev(), w) / horner(self.ideal_denominator.iter().rev(), w);
        // exp(w) - exp(z), without cancellation.
        defect + 2.0 * ((w + z) / 2.0).exp() * ((w - z) / 2.0).sinh()
    }
}

fn horner<'a>(descending: impl Iterator<Item = &'a f64>, z: Complex<f64>) -> Complex<f64> {
    descending.fold(Complex::ZERO, |value, coefficient| value * z + coefficient)
}

/// `P(z) / Q(z)`, in powers of 1 / z where those of z could overflow.
fn ratio(p: &[f64], q: &[f64], z: Complex<f64>) -> Complex<f64> {
    if q.len() == 1 || z.norm() <= 1.0 {
        return horner(p.iter().rev(), z) / horner(q.iter().rev(), z);
    }
    let inverse = z.finv();
    let base = if p.len() > q.len() { z } else { inverse };
    horner(p.iter(), inverse) / horner(q.iter(), inverse) * base.powu(p.len().abs_diff(q.len()) as u32)
}

/// The rows of [`Unrolled`](super::unrolled::Unrolled), whose functions say what each is for.
#[derive(Debug, PartialEq)]
pub struct Steps {
    /// The two halves of each stage. Empty for a plain tableau.
    pub halves: &'static [(Half, Half)],
    /// The weights of the solution, or of each of its parts.
    pub solution: &'static [&'static [f64]],
    /// The weights of each error estimate.
    pub errors: &'static [&'static [f64]],
    /// The node and the row of each stage that only dense output needs. They follow the others.
    pub dense_stages: &'static [(f64, &'static [f64])],
    /// Whether the first of those is the slope at the end of the step, which can start the next one.
    pub dense_starts_at_end: bool,
    /// The interpolant's rows. Empty if the method has no interpolant, or a linear one.
    pub dense: &'static [&'static [f64]],
    /// Their order, or zero. A collocation method that declares no interpolant gets its collocation polynomial.
    pub interpolant_order: usize,
}

/// A number and a row of weights.
type Half = (f64, &'static [f64]);

/// The local error estimate `h (start_weight f(t, u) + sum(weights[i] k[i]))`.
#[derive(Debug, PartialEq)]
pub struct ErrorEstimate {
    /// The embedded weights minus b.
    pub weights: &'static [f64],
    /// The embedded solution's weight on the slope at the start of the step, which Radau methods use
    /// (Hairer and Wanner, volume II, IV.8). Zero in other methods.
    pub start_weight: f64,
    /// The order of the embedded solution. It may exceed the method's, as in Fehlberg's pair.
    pub order: usize,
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
