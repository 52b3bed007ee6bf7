// Generated from bs3.tableau.

/// Bogacki and Shampine's 3(2) pair. Bogacki, Shampine, Appl. Math. Lett. 2 (1989) 321-325.
///
/// # Tableau
///
/// ```text
/// 0   |
/// 1/2 | 1/2
/// 3/4 | 0     3/4
/// 1   | 2/9   1/3  4/9
/// ----+--------------------
///     | 2/9   1/3  4/9  0
///     | 7/24  1/4  1/3  1/8
/// ```
///
/// | property | value |
/// |---|---|
/// | stages | 4 |
/// | order | 3 (the conditions hold exactly) |
/// | embedded order | 2 (the conditions hold exactly) |
/// | dense order | 3 (the conditions hold exactly) |
/// | stage order | 1 |
/// | it is | explicit, equipped with an error estimate, first same as last, stiffly accurate |
/// | real stability interval | 2.512745 |
/// | imaginary stability interval | 1.732051 |
/// | SSP coefficient | 0.000000 |
/// | principal error norm | 4.181109e-2 |
///
/// The stability function of the method is
///
/// ```text
/// R(z) = 1 + z + z^2/2 + z^3/6
/// ```
///
/// Trained through it on `u' = lambda u`, a model learns `u' = alpha u`, where `z = h lambda` and
/// `w = h alpha` solve the learnability equation. Its principal root follows.
///
/// ```text
/// 1 + w + w^2/2 + w^3/6 = exp(z)
/// w/z - 1 = 4.166667e-2 z^3 + ...
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bs3;
#[allow(clippy::approx_constant)]
impl kutta::Method for Bs3 {
    const TABLEAU: &'static kutta::Tableau = &kutta::Tableau {
        family: kutta::Family::RungeKutta,
        name: "Bs3",
        summary: "Bogacki and Shampine's 3(2) pair. Bogacki, Shampine, Appl. Math. Lett. 2 (1989) 321-325.",
        a: &[
            &[0.0, 0.0, 0.0, 0.0],
            &[0.5, 0.0, 0.0, 0.0],
            &[0.0, 0.75, 0.0, 0.0],
            &[0.2222222222222222, 0.3333333333333333, 0.4444444444444444, 0.0],
        ],
        b: &[0.2222222222222222, 0.3333333333333333, 0.4444444444444444, 0.0],
        c: &[0.0, 0.5, 0.75, 1.0],
        order: 3,
        order_is_lower_bound: false,
        autonomous_order: ::core::option::Option::None,
        inexact_jacobian_order: ::core::option::Option::None,
        any_kinetic_energy_order: ::core::option::Option::None,
        embedded_order: ::core::option::Option::Some(2),
        dense_order: ::core::option::Option::Some(3),
        stage_order: 1,
        explicit: true,
        fsal: true,
        stiffly_accurate: true,
        a_stable: false,
        l_stable: false,
        algebraically_stable: false,
        symplectic: false,
        real_stability_interval: 2.5127453266183286,
        imaginary_stability_interval: 1.7320508075688772,
        ssp_coefficient: 0.0,
        principal_error_norm: 0.04181109228747325,
        embedded_principal_error_norm: ::core::option::Option::Some(0.02946278254943948),
        rounded: false,
        order_residual: 0.0,
        next_order_residual: 0.041666666666666664,
        embedded_order_residual: ::core::option::Option::Some(0.0),
        dense_order_residual: ::core::option::Option::Some(0.0),
        row_sum_residual: 0.0,
        stability_numerator: &[1.0, 1.0, 0.5, 0.16666666666666666],
        stability_denominator: &[1.0],
        ideal_numerator: &[1.0, 1.0, 0.5, 0.16666666666666666],
        ideal_denominator: &[1.0],
        learnability_order: 3,
        learnability_constant: 0.041666666666666664,
        defect_series: &[
            0.0,
            0.0,
            0.0,
            0.0,
            -0.041666666666666664,
            -0.008333333333333333,
            -0.001388888888888889,
            -0.0001984126984126984,
            -2.48015873015873e-5,
            -2.7557319223985893e-6,
            -2.755731922398589e-7,
            -2.505210838544172e-8,
            -2.08767569878681e-9,
            -1.6059043836821613e-10,
            -1.1470745597729725e-11,
            -7.647163731819816e-13,
            -4.779477332387385e-14,
            -2.8114572543455206e-15,
            -1.5619206968586225e-16,
            -8.22063524662433e-18,
            -4.110317623312165e-19,
            -1.9572941063391263e-20,
            -8.896791392450574e-22,
            -3.868170170630684e-23,
            -1.6117375710961184e-24,
            -6.446950284384474e-26,
            -2.4795962632247976e-27,
            -9.183689863795546e-29,
            -3.279889237069838e-30,
            -1.1309962886447716e-31,
            -3.7699876288159054e-33,
            -1.216125041553518e-34,
            -3.8003907548547434e-36,
            -1.151633562077195e-37,
            -3.387157535521162e-39,
            -9.67759295863189e-41,
            -2.6882202662866363e-42,
            -7.265460179153071e-44,
            -1.911963205040282e-45,
            -4.902469756513544e-47,
        ],
        printed: "0   |\n1/2 | 1/2\n3/4 | 0     3/4\n1   | 2/9   1/3  4/9\n----+--------------------\n    | 2/9   1/3  4/9  0\n    | 7/24  1/4  1/3  1/8",
        source: "struct M{0|;1/2|1/2;3/4|0,3/4;1|2/9,1/3,4/9;---|2/9,1/3,4/9,0;|7/24,1/4,1/3,1/8;}",
        stability_formula: "1 + z + z^2/2 + z^3/6",
        learnability_equation: "1 + w + w^2/2 + w^3/6 = exp(z)",
        estimate: ::core::option::Option::Some(kutta::__private::ErrorEstimate {
            weights: &[
                0.06944444444444445,
                -0.08333333333333333,
                -0.1111111111111111,
                0.125,
            ],
            start_weight: 0.0,
            order: 2,
            second_order: ::core::option::Option::None,
        }),
        transform: ::core::option::Option::None,
        steps: kutta::__private::Steps {
            halves: &[],
            solution: &[
                &[0.2222222222222222, 0.3333333333333333, 0.4444444444444444, 0.0],
            ],
            errors: &[
                &[0.06944444444444445, -0.08333333333333333, -0.1111111111111111, 0.125],
            ],
            dense_stages: &[],
            dense_starts_at_end: false,
            dense: &[
                &[0.5, 0.0, 0.0, -0.5],
                &[-0.2777777777777778, 0.3333333333333333, 0.4444444444444444, -0.5],
            ],
            interpolant_order: 3,
        },
    };
    fn stability(z: kutta::Complex<f64>) -> kutta::Complex<f64> {
        let mut r = kutta::Complex::<f64>::new(0.16666666666666666, 0.0);
        r = r * z + 0.5;
        r = r * z + 1.0;
        r = r * z + 1.0;
        r
    }
}
#[allow(clippy::approx_constant)]
impl kutta::__private::Unrolled for Bs3 {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn stages<K: kutta::__private::Stages>(
        kernel: &mut K,
    ) -> ::core::result::Result<(), K::Error> {
        kernel.stage(1, 0.5, [(0, 0.5)])?;
        kernel.stage(2, 0.75, [(1, 0.75)])?;
        kernel
            .stage(
                3,
                1.0,
                [
                    (0, 0.2222222222222222),
                    (1, 0.3333333333333333),
                    (2, 0.4444444444444444),
                ],
            )?;
        ::core::result::Result::Ok(())
    }
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn solution<K: kutta::__private::Sums>(kernel: &mut K) {
        kernel
            .sum(
                0,
                [
                    (0, 0.2222222222222222),
                    (1, 0.3333333333333333),
                    (2, 0.4444444444444444),
                ],
            );
    }
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn errors<K: kutta::__private::Sums>(kernel: &mut K) {
        kernel
            .sum(
                0,
                [
                    (0, 0.06944444444444445),
                    (1, -0.08333333333333333),
                    (2, -0.1111111111111111),
                    (3, 0.125),
                ],
            );
    }
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn dense<K: kutta::__private::Sums>(kernel: &mut K) {
        kernel.sum(0, [(0, 0.5), (3, -0.5)]);
        kernel
            .sum(
                1,
                [
                    (0, -0.2777777777777778),
                    (1, 0.3333333333333333),
                    (2, 0.4444444444444444),
                    (3, -0.5),
                ],
            );
    }
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn adjoint<K: kutta::__private::AdjointStages>(
        kernel: &mut K,
    ) -> ::core::result::Result<(), K::Error> {
        kernel.stage(2, 0.4444444444444444, [])?;
        kernel.stage(1, 0.3333333333333333, [(2, 0.75)])?;
        kernel.stage(0, 0.2222222222222222, [(1, 0.5)])?;
        ::core::result::Result::Ok(())
    }
}
#[diagnostic::do_not_recommend]
impl kutta::property::Explicit for Bs3 {}
#[diagnostic::do_not_recommend]
impl kutta::property::Embedded for Bs3 {}
#[diagnostic::do_not_recommend]
impl kutta::property::Fsal for Bs3 {}
#[diagnostic::do_not_recommend]
impl kutta::property::StifflyAccurate for Bs3 {}
#[diagnostic::do_not_recommend]
impl kutta::property::OrderAtLeast<1> for Bs3 {}
#[diagnostic::do_not_recommend]
impl kutta::property::OrderAtLeast<2> for Bs3 {}
#[diagnostic::do_not_recommend]
impl kutta::property::OrderAtLeast<3> for Bs3 {}
