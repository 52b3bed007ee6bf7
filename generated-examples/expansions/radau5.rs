// Generated from radau5.tableau.

/// Radau IIA with three stages. Ehle, PhD thesis, Waterloo (1969); Hairer, Wanner, Solving ODEs II
/// (1996), IV.5.
///
/// # Tableau
///
/// ```text
/// (4 - sqrt(6))/10 | (88 - 7*sqrt(6))/360      (296 - 169*sqrt(6))/1800  (-2 + 3*sqrt(6))/225
/// (4 + sqrt(6))/10 | (296 + 169*sqrt(6))/1800  (88 + 7*sqrt(6))/360      (-2 - 3*sqrt(6))/225
/// 1                | (16 - sqrt(6))/36         (16 + sqrt(6))/36         1/9
/// -----------------+-------------------------------------------------------------------------
///                  | (16 - sqrt(6))/36         (16 + sqrt(6))/36         1/9
/// ```
///
/// | property | value |
/// |---|---|
/// | stages | 3 |
/// | order | 5 (the conditions hold exactly) |
/// | embedded order | 3 |
/// | stage order | 3 |
/// | it is | equipped with an error estimate, stiffly accurate, A-stable, L-stable, algebraically stable |
/// | real stability interval | inf |
/// | imaginary stability interval | inf |
/// | SSP coefficient | 0.000000 |
/// | principal error norm | 9.895285e-4 |
///
/// The stability function of the method is
///
/// ```text
/// R(z) = (1 + 2 z/5 + z^2/20) / (1 - 3 z/5 + 3 z^2/20 - z^3/60)
/// ```
///
/// Trained through it on `u' = lambda u`, a model learns `u' = alpha u`, where `z = h lambda` and
/// `w = h alpha` solve the learnability equation. Its principal root follows.
///
/// ```text
/// 1 + 2 w/5 + w^2/20 = (1 - 3 w/5 + 3 w^2/20 - w^3/60) exp(z)
/// w/z - 1 = -1.388889e-4 z^5 + ...
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Radau5;
#[allow(clippy::approx_constant)]
impl kutta::Method for Radau5 {
    const TABLEAU: &'static kutta::Tableau = &kutta::Tableau {
        family: kutta::Family::RungeKutta,
        name: "Radau5",
        summary: "Radau IIA with three stages. Ehle, PhD thesis, Waterloo (1969); Hairer, Wanner, Solving ODEs II (1996), IV.5.",
        a: &[
            &[0.1968154772236604, -0.06553542585019839, 0.02377097434822015],
            &[0.3944243147390873, 0.2920734116652285, -0.04154875212599793],
            &[0.37640306270046725, 0.5124858261884216, 0.1111111111111111],
        ],
        b: &[0.37640306270046725, 0.5124858261884216, 0.1111111111111111],
        c: &[0.1550510257216822, 0.6449489742783178, 1.0],
        order: 5,
        order_is_lower_bound: false,
        autonomous_order: ::core::option::Option::None,
        inexact_jacobian_order: ::core::option::Option::None,
        any_kinetic_energy_order: ::core::option::Option::None,
        embedded_order: ::core::option::Option::None,
        dense_order: ::core::option::Option::None,
        stage_order: 3,
        explicit: false,
        fsal: false,
        stiffly_accurate: true,
        a_stable: true,
        l_stable: true,
        algebraically_stable: true,
        symplectic: false,
        real_stability_interval: f64::INFINITY,
        imaginary_stability_interval: f64::INFINITY,
        ssp_coefficient: 0.0,
        principal_error_norm: 0.00098952850725316,
        embedded_principal_error_norm: ::core::option::Option::None,
        rounded: false,
        order_residual: 0.0,
        next_order_residual: 0.0016666666666666668,
        embedded_order_residual: ::core::option::Option::None,
        dense_order_residual: ::core::option::Option::None,
        row_sum_residual: 0.0,
        stability_numerator: &[1.0, 0.4, 0.05],
        stability_denominator: &[1.0, -0.6, 0.15, -0.016666666666666666],
        ideal_numerator: &[1.0, 0.4, 0.05],
        ideal_denominator: &[1.0, -0.6, 0.15, -0.016666666666666666],
        learnability_order: 5,
        learnability_constant: -0.0001388888888888889,
        defect_series: &[
            0.0,
            0.0,
            0.0,
            0.0,
            0.0,
            0.0,
            0.0001388888888888889,
            7.936507936507937e-5,
            2.48015873015873e-5,
            5.5114638447971785e-6,
            9.645061728395062e-7,
            1.402918069584736e-7,
            1.75364758698092e-8,
            1.9270852604185937e-9,
            1.8926730236254046e-10,
            1.6823760210003595e-11,
            1.3669305170627923e-12,
            1.0233704405817695e-13,
            7.106739170706734e-15,
            4.603555738109624e-16,
            2.795015983852272e-17,
            1.597151990772727e-18,
            8.620990859284605e-20,
            4.40971399451898e-21,
            2.1436109695578373e-22,
            9.928303437952089e-24,
            4.391364982171116e-25,
            1.8587788284322186e-26,
            7.543745245260627e-28,
            2.9405903504764063e-29,
            1.1027213814286523e-30,
            3.9840256361293246e-32,
            1.3886627818239233e-33,
            4.675632262033412e-35,
            1.5225273122167623e-36,
            4.800086107481418e-38,
            1.4666929772859888e-39,
            4.3476513712051977e-41,
            1.2513799176988645e-42,
            3.50036340615067e-44,
        ],
        printed: "(4 - sqrt(6))/10 | (88 - 7*sqrt(6))/360      (296 - 169*sqrt(6))/1800  (-2 + 3*sqrt(6))/225\n(4 + sqrt(6))/10 | (296 + 169*sqrt(6))/1800  (88 + 7*sqrt(6))/360      (-2 - 3*sqrt(6))/225\n1                | (16 - sqrt(6))/36         (16 + sqrt(6))/36         1/9\n-----------------+-------------------------------------------------------------------------\n                 | (16 - sqrt(6))/36         (16 + sqrt(6))/36         1/9",
        source: "struct M{(4 - sqrt(6))/10|(88 - 7*sqrt(6))/360,(296 - 169*sqrt(6))/1800,(-2 + 3*sqrt(6))/225;(4 + sqrt(6))/10|(296 + 169*sqrt(6))/1800,(88 + 7*sqrt(6))/360,(-2 - 3*sqrt(6))/225;1|(16 - sqrt(6))/36,(16 + sqrt(6))/36,1/9;---|(16 - sqrt(6))/36,(16 + sqrt(6))/36,1/9;}",
        stability_formula: "(1 + 2 z/5 + z^2/20) / (1 - 3 z/5 + 3 z^2/20 - z^3/60)",
        learnability_equation: "1 + 2 w/5 + w^2/20 = (1 - 3 w/5 + 3 w^2/20 - w^3/60) exp(z)",
        estimate: ::core::option::Option::Some(kutta::__private::ErrorEstimate {
            weights: &[-0.4282982941153681, 0.2450390743849165, -0.09162960986522578],
            start_weight: 0.27488882959567734,
            order: 3,
            second_order: ::core::option::Option::None,
        }),
        transform: ::core::option::Option::Some(kutta::__private::Transform {
            t: &[
                &[0.09443876248897524, -0.1412552950209542, 0.030029194105147424],
                &[0.2502131229653333, 0.20412935229379994, -0.3829421127572619],
                &[1.0, 1.0, 0.0],
            ],
            t_inverse: &[
                &[4.178718591551905, 0.32768282076106237, 0.5233764454994495],
                &[-4.178718591551905, -0.32768282076106237, 0.47662355450055044],
                &[0.5028726349457868, -2.571926949855605, 0.5960392048282249],
            ],
            real: &[0.27488882959567734],
            complex: &[(0.16255558520216132, 0.1849493244071408)],
        }),
        steps: kutta::__private::Steps {
            halves: &[],
            solution: &[&[0.37640306270046725, 0.5124858261884216, 0.1111111111111111]],
            errors: &[&[-0.4282982941153681, 0.2450390743849165, -0.09162960986522578]],
            dense_stages: &[],
            dense_starts_at_end: false,
            dense: &[
                &[0.7790391023624612, -0.44570576902912784, -0.3333333333333333],
                &[-0.4026360396619939, 0.9581915952175495, -0.5555555555555556],
            ],
            interpolant_order: 3,
        },
    };
}
#[allow(clippy::approx_constant)]
impl kutta::__private::Unrolled for Radau5 {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn solution<K: kutta::__private::Sums>(kernel: &mut K) {
        kernel
            .sum(
                0,
                [
                    (0, 0.37640306270046725),
                    (1, 0.5124858261884216),
                    (2, 0.1111111111111111),
                ],
            );
    }
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn errors<K: kutta::__private::Sums>(kernel: &mut K) {
        kernel
            .sum(
                0,
                [
                    (0, -0.4282982941153681),
                    (1, 0.2450390743849165),
                    (2, -0.09162960986522578),
                ],
            );
    }
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn dense<K: kutta::__private::Sums>(kernel: &mut K) {
        kernel
            .sum(
                0,
                [
                    (0, 0.7790391023624612),
                    (1, -0.44570576902912784),
                    (2, -0.3333333333333333),
                ],
            );
        kernel
            .sum(
                1,
                [
                    (0, -0.4026360396619939),
                    (1, 0.9581915952175495),
                    (2, -0.5555555555555556),
                ],
            );
    }
}
#[diagnostic::do_not_recommend]
impl kutta::property::Embedded for Radau5 {}
#[diagnostic::do_not_recommend]
impl kutta::property::StifflyAccurate for Radau5 {}
#[diagnostic::do_not_recommend]
impl kutta::property::AStable for Radau5 {}
#[diagnostic::do_not_recommend]
impl kutta::property::LStable for Radau5 {}
#[diagnostic::do_not_recommend]
impl kutta::property::AlgebraicallyStable for Radau5 {}
#[diagnostic::do_not_recommend]
impl kutta::property::OrderAtLeast<1> for Radau5 {}
#[diagnostic::do_not_recommend]
impl kutta::property::OrderAtLeast<2> for Radau5 {}
#[diagnostic::do_not_recommend]
impl kutta::property::OrderAtLeast<3> for Radau5 {}
#[diagnostic::do_not_recommend]
impl kutta::property::OrderAtLeast<4> for Radau5 {}
#[diagnostic::do_not_recommend]
impl kutta::property::OrderAtLeast<5> for Radau5 {}
