//! Methods outside the catalog whose properties are known from theory.

use kutta::Tableau;
use kutta::methods::{ALL, Euler, Gauss4, Midpoint, Radau13, Rk4, TrBdf2, Tsit5};
use kutta::prelude::*;
use nalgebra::DMatrix;

use crate::{assert_close, declaration, read};

fn matrix(rows: &[&[f64]]) -> DMatrix<f64> {
    DMatrix::from_fn(rows.len(), rows.len(), |i, j| rows[i][j])
}

/// The largest entries of `T B T^-1 - A` and of `T^-1`.
pub fn transform_error(tableau: &Tableau) -> (f64, f64) {
    let transform = tableau.transform.as_ref().unwrap();
    let s = tableau.b.len();
    assert_eq!(transform.real.len() + 2 * transform.complex.len(), s);
    let mut blocks = DMatrix::zeros(s, s);
    transform.real.iter().enumerate().for_each(|(i, &x)| blocks[(i, i)] = x);
    for (&(x, y), i) in transform.complex.iter().zip((transform.real.len()..).step_by(2)) {
        blocks.view_mut((i, i), (2, 2)).copy_from(&matrix(&[&[x, -y], &[y, x]]));
    }
    let inverse = matrix(transform.t_inverse);
    ((matrix(transform.t) * blocks * &inverse - matrix(tableau.a)).amax(), inverse.amax())
}

/// The method with every coefficient rounded to some decimal places.
pub fn rounded(tableau: &Tableau, places: usize) -> &'static Tableau {
    let row = |row: &[f64]| row.iter().map(|x| format!("{x:.places$}")).collect::<Vec<_>>();
    read(&declaration(&tableau.a.iter().map(|a| row(a)).collect::<Vec<_>>(), &[row(tableau.b)]))
}

#[test]
fn transforms_of_the_catalog_reproduce_a() {
    for tableau in ALL.iter().filter(|tableau| tableau.transform.is_some()) {
        let (error, condition) = transform_error(tableau);
        assert!(error < 1e-15 * condition, "{}: {error:e}", tableau.name);
    }
}

#[test]
fn lobatto_methods_with_singular_a_have_the_eigenvalue_zero() {
    let iiia = read("struct A { |; | 5/24, 1/3, -1/24; | 1/6, 2/3, 1/6; --- | 1/6, 2/3, 1/6; }");
    let iiib = read("struct B { | 1/6, -1/6; | 1/6, 1/3; | 1/6, 5/6; --- | 1/6, 2/3, 1/6; }");
    for tableau in [iiia, iiib] {
        assert_eq!(tableau.transform.as_ref().unwrap().real, [0.0]);
        assert!(transform_error(tableau).0 < 1e-15);
        assert_eq!(tableau.stability_formula, Gauss4::TABLEAU.stability_formula);
        assert!(
            tableau.order == 4 && tableau.a_stable && !tableau.algebraically_stable && !tableau.symplectic
        );
    }
    assert_eq!((iiia.stage_order, iiia.fsal, iiib.stage_order, iiib.fsal), (3, true, 1, false));
}

#[test]
fn a_defective_matrix_gets_the_transform_of_a_nearby_one() {
    // Burrage's singly implicit method, with the double eigenvalue l.
    let singly_implicit = read(
        "struct S { let r = sqrt(2); let l = 1 - r/2;
            | l*(4 - r)/4, l*(4 - 3*r)/4; | l*(4 + 3*r)/4, l*(4 + r)/4; --- | l*(4 + 3*r)/4, l*(4 + r)/4; }",
    );
    assert!(singly_implicit.l_stable && singly_implicit.stage_order == 2);
    // A mono-implicit method, with the double eigenvalue 0.
    let mono_implicit = read("struct M { |; | 1/4, 1/4, 1/4; | 1/4, 1/4, 1/4; --- | 1/3, 1/3, 1/3; }");
    let nilpotent = read("struct N { | 0, 1, 0; | 0, 0, 1; |; --- | 1/3, 1/3, 1/3; }");
    for tableau in [singly_implicit, rounded(singly_implicit, 16), mono_implicit, nilpotent] {
        let (error, condition) = transform_error(tableau);
        assert!(error < 2e-6 && condition < 1e8, "{}: {error:e}, {condition:e}", tableau.name);
    }
}

#[test]
fn a_common_factor_of_p_and_q_is_cancelled() {
    let unused_stage = read("struct M { | 1/2; | 1, -sqrt(2); --- | 1, 0; }");
    assert_eq!(unused_stage.stability_numerator, [1.0, 0.5]);
    assert_eq!(unused_stage.stability_denominator, [1.0, -0.5]);
    assert!(unused_stage.a_stable);
}

#[test]
fn a_pole_on_the_left_spoils_a_stability() {
    // R = (1 + z/2 - z^2/2) / (1 - z/2 - z^2/2) has modulus 1 on the whole imaginary axis.
    let tableau = read("struct M { | 1; | 2, -1/2; --- | 2, -1; }");
    assert_eq!(tableau.stability_formula, "(1 + z/2 - z^2/2) / (1 - z/2 - z^2/2)");
    assert!(tableau.imaginary_stability_interval.is_infinite() && !tableau.a_stable);
}

#[test]
fn the_theta_method_is_a_stable_from_one_half_on() {
    let theta = |theta: &str| read(&format!("struct M {{ | {theta}; --- | 1; }}"));
    assert!(theta("0.5").a_stable && theta("0.50001").algebraically_stable && !theta("0.50001").symplectic);
    assert!(!theta("0.49999").a_stable && !theta("0.49999").algebraically_stable);
    assert_eq!(theta("0.49999").real_stability_interval, 1e5);
    assert_eq!(theta("1/4").ssp_coefficient, 1.3333333333333);
}

#[test]
fn touching_one_does_not_end_a_chebyshev_methods_interval() {
    for s in [2, 3, 5, 12] {
        // Nested Euler steps that give R = T_s(1 + z / s^2).
        let ratio = |k: usize| format!("{}/{}", s * s - k * k, (2 * k + 1) * (k + 1) * s * s);
        let row = |i: usize| (1..=s).map(|j| if j == i { ratio(s - i) } else { "0".into() }).collect();
        let b = (1..=s).map(|j| u8::from(j == s).to_string()).collect();
        let tableau = read(&declaration(&(0..s).map(row).collect::<Vec<_>>(), &[b]));
        assert_eq!(tableau.real_stability_interval, (2 * s * s) as f64);
    }
}

#[test]
fn rounding_keeps_orders_and_flags() {
    let flags = |t: &Tableau| {
        let degrees = (t.ideal_numerator.len(), t.ideal_denominator.len());
        let orders = (t.order, t.stage_order, t.learnability_order);
        (orders, degrees, t.fsal, t.a_stable, t.l_stable, t.algebraically_stable, t.symplectic)
    };
    for tableau in ALL {
        // Verner's coefficients are in the hundreds, and amplify the rounding of a shorter listing.
        for places in if tableau.name.starts_with("Vern") { &[16][..] } else { &[16, 11] } {
            let short = rounded(tableau, *places);
            assert_eq!(flags(short), flags(tableau), "{} to {places} places", tableau.name);
            let (found, expected) =
                (short.imaginary_stability_interval, tableau.imaginary_stability_interval);
            assert_close(found, expected, 1e-3, tableau.name);
            assert_close(short.ssp_coefficient, tableau.ssp_coefficient, 1e-6, tableau.name);
        }
    }
    assert_eq!(flags(rounded(Gauss4::TABLEAU, 8)), flags(Gauss4::TABLEAU));
}

#[test]
fn tiny_coefficients_of_many_stages_are_not_taken_for_rounding() {
    // Implicit midpoint steps of unequal lengths, so that R is a product of (1 + l z / 2) / (1 - l z / 2).
    let s = 20;
    let length = |j: usize| (j + 1) as f64 / (s * (s + 1) / 2) as f64;
    let entry = |i: usize, j: usize| format!("{:.16}", length(j) / if i == j { 2.0 } else { 1.0 });
    let a: Vec<Vec<_>> = (0..s).map(|i| (0..=i).map(|j| entry(i, j)).collect()).collect();
    let tableau = read(&declaration(&a, &[(0..s).map(|j| entry(s, j)).collect()]));
    assert!(tableau.rounded && tableau.symplectic && tableau.a_stable && !tableau.l_stable);
    assert_close(
        tableau.ideal_numerator[s],
        (0..s).map(|j| length(j) / 2.0).product(),
        1e-12,
        "leading term",
    );
}

#[test]
fn a_rounded_ssp_method_has_its_published_coefficient() {
    // Spiteri and Ruuth's SSPRK(5,4), SIAM J. Numer. Anal. 40 (2002).
    let tableau = read(
        "#[order(4)] struct M { |; | 0.39175222700392; | 0.21766909633821, 0.36841059262959;
            | 0.08269208670950, 0.13995850206999, 0.25189177424738;
            | 0.06796628370320, 0.11503469844438, 0.20703489864929, 0.54497475021237; ---
            | 0.14681187618661, 0.24848290924556, 0.10425883036650, 0.27443890091960, 0.22600748319395; }",
    );
    assert_close(tableau.ssp_coefficient, 1.50818, 1e-5, "SSP coefficient");
}

#[test]
fn exactness_sees_through_radicals_and_past_long_decimals() {
    let ralston = |c: &str| read(&format!("struct M {{ |; | {c}; --- | 1/4, 3/4; }}"));
    for exact in ["sqrt(2)*sqrt(6)/sqrt(27)", "(sqrt(3 + 2*sqrt(2)) - sqrt(2))*2/3", "sqrt(sqrt(16/81))"] {
        assert_eq!((ralston(exact).order, ralston(exact).order_residual), (2, 0.0), "{exact}");
    }
    assert_close(ralston(&format!("0.{}", "6".repeat(200))).order_residual, 0.5e-200, 1e-12, "residual");
    assert_close(ralston("2/3 + 1e-250").order_residual, 0.75e-250, 1e-12, "residual");
    assert!(ralston(&format!("0.{}", "6".repeat(900))).rounded);
}

#[test]
fn a_tolerance_tightens_the_order() {
    let order = |tolerance: &str| {
        read(&format!("#[order(tolerance = {tolerance})] struct M {{ |; | 2/3 + 1e-40; --- | 1/4, 3/4; }}"))
            .order
    };
    assert_eq!(["1e-9", "1e-39", "1e-41", "0"].map(order), [2, 2, 1, 1]);
}

#[test]
fn nodes_are_row_sums_unless_they_are_wanted_as_given() {
    let nearly_heun = read("struct M { 0 | ; 1 | 1.00000000001; --- | 1/2, 1/2; }");
    assert_eq!(nearly_heun.c, [0.0, 1.0]);
    let given = read("#[nodes(as_given)] struct M { 0 | ; 1/2 | 1; --- | 1, 0; }");
    assert_eq!((given.c, given.row_sum_residual), (&[0.0, 0.5][..], 0.5));
    assert!(given.stiffly_accurate && !given.fsal);
}

#[test]
fn closed_forms_read_as_in_a_book() {
    assert_eq!(Rk4::TABLEAU.learnability_equation, "1 + w + w^2/2 + w^3/6 + w^4/24 = exp(z)");
    assert_eq!(Gauss4::TABLEAU.learnability_equation, "1 + w/2 + w^2/12 = (1 - w/2 + w^2/12) exp(z)");
    assert_eq!(Midpoint::TABLEAU.printed, "0   |\n1/2 | 1/2\n----+-------\n    | 0    1");
    assert_eq!(
        TrBdf2::TABLEAU.stability_formula,
        "(1 + (sqrt(2) - 1) z) / (1 - (2 - sqrt(2)) z + (3 - 2 sqrt(2)) z^2/2)"
    );
}

#[test]
fn the_learnability_residual_keeps_its_digits_near_the_origin() {
    assert_eq!((Euler::LEARNABILITY_ORDER, Euler::LEARNABILITY_CONSTANT), (1, 0.5));
    assert_eq!((Rk4::LEARNABILITY_ORDER, Rk4::LEARNABILITY_CONSTANT), (4, 1.0 / 120.0));
    assert_eq!((Gauss4::LEARNABILITY_ORDER, Gauss4::LEARNABILITY_CONSTANT), (4, 1.0 / 720.0));
    let z = Complex::new(3e-9, 4e-9);
    for tableau in ALL {
        let leading = -tableau.learnability_constant * z.powu(tableau.learnability_order as u32 + 1);
        assert!((tableau.learnability_residual(z, z) / leading - 1.0).norm() < 1e-6, "{}", tableau.name);
    }
    assert_close(Euler::learnability_residual(2e-20.into(), 1e-20.into()).re, 1e-20, 1e-15, "Euler");
}

#[test]
fn the_learnability_residual_is_r_minus_exp() {
    for tableau in ALL {
        for (w, z) in [((-1.2, 1.5), (-1.0, 1.1)), ((0.1, 0.2), (0.0, 3.0)), ((-3.0, 1.0), (-3.0, 1.0))] {
            let (w, z) = (Complex::new(w.0, w.1), Complex::new(z.0, z.1));
            let plain = tableau.stability(w) - z.exp();
            assert!((tableau.learnability_residual(w, z) - plain).norm() < 1e-10, "{}", tableau.name);
        }
    }
}

#[test]
fn the_stability_function_is_finite_far_out() {
    assert_close(Radau13::stability((-1e200).into()).re, 7e-200, 1e-14, "Radau13");
    assert_close(Gauss4::stability(Complex::new(0.0, 1e300)).re, 1.0, 1e-15, "Gauss4");
    let z = Complex::new(-2.0, 1.0);
    assert_eq!(Tsit5::stability(z), Tsit5::TABLEAU.stability(z));
}
