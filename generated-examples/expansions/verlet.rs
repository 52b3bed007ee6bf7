// Generated from verlet.tableau.

/// The Stormer-Verlet method: a splitting, whose stages are kicks and drifts.
///
/// # Tableau
///
/// ```text
/// kick
///  | 1/2  1/2
///
/// drift
///  | 1  0
/// ```
///
/// | property | value |
/// |---|---|
/// | stages | 2 |
/// | order | 2 (the conditions hold exactly) |
/// | order with any kinetic energy | 2 |
/// | it is | explicit, first same as last, symplectic |
/// | imaginary stability interval | 2.000000 |
/// | principal error norm | 2.041241e-1 |
///
/// On `q'' = lambda^2 q`, with `z = h lambda`, a step of the method has the eigenvalues
///
/// ```text
/// R(z) = S +- sqrt(S^2 - D), where S = 1 + z^2/2 and D = 1
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Verlet;
#[allow(clippy::approx_constant)]
impl kutta::Method for Verlet {
    const TABLEAU: &'static kutta::Tableau = &kutta::Tableau {
        family: kutta::Family::Splitting,
        name: "Verlet",
        summary: "The Stormer-Verlet method: a splitting, whose stages are kicks and drifts.",
        a: &[&[0.0, 0.0], &[0.5, 0.0]],
        b: &[0.5, 0.0],
        c: &[0.0, 1.0],
        order: 2,
        order_is_lower_bound: false,
        autonomous_order: ::core::option::Option::None,
        inexact_jacobian_order: ::core::option::Option::None,
        any_kinetic_energy_order: ::core::option::Option::Some(2),
        embedded_order: ::core::option::Option::None,
        dense_order: ::core::option::Option::None,
        stage_order: 1,
        explicit: true,
        fsal: true,
        stiffly_accurate: false,
        a_stable: false,
        l_stable: false,
        algebraically_stable: false,
        symplectic: true,
        real_stability_interval: 0.0,
        imaginary_stability_interval: 2.0,
        ssp_coefficient: 0.0,
        principal_error_norm: 0.2041241452319315,
        embedded_principal_error_norm: ::core::option::Option::None,
        rounded: false,
        order_residual: 0.0,
        next_order_residual: 0.16666666666666669,
        embedded_order_residual: ::core::option::Option::None,
        dense_order_residual: ::core::option::Option::None,
        row_sum_residual: 0.0,
        stability_numerator: &[2.0, 0.0, 1.0],
        stability_denominator: &[1.0],
        ideal_numerator: &[2.0, 0.0, 1.0],
        ideal_denominator: &[1.0],
        learnability_order: 0,
        learnability_constant: 0.0,
        defect_series: &[],
        printed: "kick\n | 1/2  1/2\n\ndrift\n | 1  0",
        source: "struct M{kick{1/2,1/2}drift{1,0}}",
        stability_formula: "S +- sqrt(S^2 - D), where S = 1 + z^2/2 and D = 1",
        learnability_equation: "",
        estimate: ::core::option::Option::None,
        transform: ::core::option::Option::None,
        steps: kutta::__private::Steps {
            halves: &[((0.5, &[]), (1.0, &[])), ((0.5, &[]), (0.0, &[]))],
            solution: &[],
            errors: &[],
            dense_stages: &[],
            dense_starts_at_end: false,
            dense: &[],
            interpolant_order: 0,
        },
    };
}
#[allow(clippy::approx_constant)]
impl kutta::__private::Unrolled for Verlet {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn halves<K: kutta::__private::Halves>(
        kernel: &mut K,
    ) -> ::core::result::Result<(), K::Error> {
        kernel.stage(0, (0.5, []), (1.0, []))?;
        kernel.stage(1, (0.5, []), (0.0, []))?;
        ::core::result::Result::Ok(())
    }
}
#[diagnostic::do_not_recommend]
impl kutta::property::Explicit for Verlet {}
#[diagnostic::do_not_recommend]
impl kutta::property::Fsal for Verlet {}
#[diagnostic::do_not_recommend]
impl kutta::property::Symplectic for Verlet {}
#[diagnostic::do_not_recommend]
impl kutta::property::OrderAtLeast<1> for Verlet {}
#[diagnostic::do_not_recommend]
impl kutta::property::OrderAtLeast<2> for Verlet {}
