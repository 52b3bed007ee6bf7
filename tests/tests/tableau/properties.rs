//! Seeded random tests of the parser and of the algebra.

use kutta::methods::ALL;
use kutta::{Complex, Tableau};
use nalgebra::{DMatrix, DVector};
use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::{RngExt, SeedableRng};

use crate::analysis::transform_error;
use crate::{assert_close, declaration, read};

fn value(entry: &str) -> f64 {
    read(&format!("struct M {{ | {entry}; --- | 1; }}")).a[0][0]
}

fn digits(random: &mut Random, most: usize) -> String {
    (0..random.random_range(1..=most)).map(|_| random.random_range('0'..='9')).collect()
}

#[test]
fn decimals_are_rounded_as_the_standard_library_rounds_them() {
    let random = &mut Random::seed_from_u64(1);
    for _ in 0..200 {
        let text = format!("{}.{}e-{}", digits(random, 8), digits(random, 90), random.random_range(0..40));
        assert_eq!(value(&text), text.parse::<f64>().unwrap(), "{text}");
    }
    // Halfway between 1 and its successor, and a little more.
    let half = "1.00000000000000011102230246251565404236316680908203125";
    assert_eq!((value(half), value(&format!("{half}00000000000001"))), (1.0, 1f64.next_up()));
}

#[test]
fn expressions_follow_the_usual_precedence() {
    fn factor(random: &mut Random, depth: usize) -> (String, f64) {
        let n = random.random_range(1..10);
        match random.random_range(0..if depth == 0 { 1 } else { 3 }) {
            0 => (n.to_string(), f64::from(n)),
            kind => {
                let (text, x) = chain(random, depth - 1, [" + ", " + "]);
                if kind == 1 { (format!("({text})"), x) } else { (format!("sqrt({text})"), x.sqrt()) }
            }
        }
    }
    fn chain(random: &mut Random, depth: usize, operators: [&str; 2]) -> (String, f64) {
        let operand = |random: &mut Random| match operators[0] {
            "*" => factor(random, depth),
            _ => chain(random, depth, ["*", "/"]),
        };
        let (mut text, mut x) = operand(random);
        for _ in 0..random.random_range(0..3) {
            let (operator, (next, y)) = (operators[random.random_range(0..2)], operand(random));
            text += &format!("{operator}{next}");
            x = match operator.trim() {
                "+" => x + y,
                "-" => x - y,
                "*" => x * y,
                _ => x / y,
            };
        }
        (text, x)
    }
    let random = &mut Random::seed_from_u64(2);
    for _ in 0..200 {
        let (text, x) = chain(random, 1, [" + ", " - "]);
        assert!((value(&text) - x).abs() < 1e-11 * x.abs().max(1.0), "{text}");
    }
}

#[test]
fn damaged_text_is_read_or_refused_at_a_place_inside_it() {
    let text = "#[order(2, embedded = 1)] #[require(explicit)] struct M { let r = sqrt(4);\n\
        0 | ;\n 1 | r/2;\n ---\n | .5, 5e-1;\n | 1, 0;\n dense { 1 | 1/2, 1/2;\n 1, -1/2;\n 0, 1/2;\n 0; } }";
    assert_eq!(read(text).dense_order, Some(2));
    let random = &mut Random::seed_from_u64(3);
    for _ in 0..3000 {
        let mut damaged = text.to_string();
        for _ in 0..random.random_range(1..4) {
            let (at, from) = (random.random_range(0..damaged.len()), random.random_range(0..text.len()));
            damaged.replace_range(
                at..at + random.random_range(0..2),
                &text[from..from + random.random_range(0..2)],
            );
        }
        match kutta_codegen::from_text(&damaged) {
            Ok(method) => assert!(method.tableau.order >= 1, "{damaged}"),
            Err(error) => assert!(error.position().0 <= damaged.lines().count(), "{error}\n{damaged}"),
        }
    }
}

#[test]
fn a_damaged_method_of_any_family_is_read_or_refused() {
    let random = &mut Random::seed_from_u64(8);
    for family in ["imex", "rosenbrock", "transformed", "nystrom", "splitting", "williamson"] {
        let text =
            std::fs::read_to_string(format!("{}/fuzz/seeds/{family}.tableau", env!("CARGO_MANIFEST_DIR")))
                .unwrap();
        assert!(read(&text).order >= 1);
        let unclaimed = &text[text.find("struct").unwrap()..];
        for text in [&text, unclaimed].repeat(400) {
            let mut damaged = text.to_string();
            for _ in 0..random.random_range(1..3) {
                let (at, from) =
                    (random.random_range(0..damaged.len() - 3), random.random_range(0..text.len() - 3));
                damaged.replace_range(
                    at..at + random.random_range(0..4),
                    &text[from..from + random.random_range(0..4)],
                );
            }
            if let Ok(method) = kutta_codegen::from_text(&damaged) {
                assert!(method.tableau.order >= 1, "{damaged}");
                assert!(kutta_codegen::survey(&method.tableau.source, true).is_ok(), "{damaged}");
            }
        }
    }
}

/// Explicit, diagonally implicit or full, with small fractions for entries.
fn random_method(random: &mut Random) -> &'static Tableau {
    let s = random.random_range(1..=5);
    let (reach, least) = ([0, 1, s][random.random_range(0..3)], [-3, 0][random.random_range(0..2)]);
    let mut fraction = || format!("{}/{}", random.random_range(least..6), random.random_range(2..9));
    let a: Vec<Vec<_>> = (0..s).map(|i| (0..s.min(i + reach)).map(|_| fraction()).collect()).collect();
    let mut b: Vec<_> = (1..s).map(|_| format!("{}/{s}", fraction())).collect();
    b.push(b.iter().fold("1".into(), |rest, weight| format!("{rest} - {weight}")));
    read(&declaration(&a, &[b]))
}

#[test]
fn the_stability_function_is_the_resolvent_formula() {
    let random = &mut Random::seed_from_u64(4);
    for _ in 0..200 {
        let tableau = random_method(random);
        let (s, z) =
            (tableau.b.len(), Complex::new(random.random_range(-3.0..1.0), random.random_range(0.1..3.0)));
        let matrix = DMatrix::from_fn(s, s, |i, j| f64::from(i == j) - z * tableau.a[i][j]);
        let stages = matrix.lu().solve(&DVector::repeat(s, z)).unwrap();
        let expected = 1.0 + stages.iter().zip(tableau.b).map(|(k, b)| k * b).sum::<Complex<f64>>();
        assert!(
            (tableau.stability(z) - expected).norm() < 1e-11 * expected.norm().max(1.0),
            "{}",
            tableau.printed
        );
        assert!(tableau.transform.is_none() || transform_error(tableau).0 < 1e-5, "{}", tableau.printed);
    }
}

#[test]
fn stability_intervals_end_where_r_first_exceeds_one() {
    let random = &mut Random::seed_from_u64(5);
    for _ in 0..200 {
        let t = random_method(random);
        for (end, direction) in
            [(t.real_stability_interval, -Complex::ONE), (t.imaginary_stability_interval, Complex::I)]
        {
            let size = |x: f64| t.stability(direction * x).norm();
            assert!(
                (0..400).all(|i| size(end.min(50.0) * f64::from(i) / 400.0) < 1.0 + 1e-12),
                "{}",
                t.printed
            );
            assert!(end.is_infinite() || size(end * (1.0 + 1e-6) + 1e-3) > 1.0, "{}", t.printed);
        }
        assert!(!t.algebraically_stable || t.a_stable, "{}", t.printed);
        assert!(t.real_stability_interval >= 2.0 * t.ssp_coefficient * (1.0 - 1e-12), "{}", t.printed);
    }
}

#[test]
fn renumbering_the_stages_changes_no_property() {
    let random = &mut Random::seed_from_u64(6);
    for tableau in ALL.iter().filter(|tableau| tableau.b.len() <= 7 && tableau.order < 9) {
        let mut order: Vec<_> = (0..tableau.b.len()).collect();
        rand::seq::SliceRandom::shuffle(&mut order[..], random);
        let row = |row: &[f64]| order.iter().map(|&j| format!("{:?}", row[j])).collect::<Vec<_>>();
        let other = read(&declaration(
            &order.iter().map(|&i| row(tableau.a[i])).collect::<Vec<_>>(),
            &[row(tableau.b)],
        ));
        let flags = |t: &Tableau| {
            (t.order, t.stage_order, t.a_stable, t.l_stable, t.algebraically_stable, t.symplectic)
        };
        assert_eq!(flags(other), flags(tableau), "{}", tableau.name);
        assert_close(other.principal_error_norm, tableau.principal_error_norm, 1e-10, tableau.name);
        assert_close(other.real_stability_interval, tableau.real_stability_interval, 1e-10, tableau.name);
    }
}

#[test]
fn every_member_of_kuttas_family_has_order_three_exactly() {
    let random = &mut Random::seed_from_u64(7);
    for _ in 0..50 {
        let (u, v) = (digits(random, 170), digits(random, 40));
        let tableau = read(&format!(
            "struct M {{ let u = 0.{u}1/3 + 1/4; let v = sqrt(0.5{v} + sqrt(2))/2; let a = v*(v - u)/(u*(2 - 3*u));
                let p = (2 - 3*v)/(6*u*(u - v)); let q = (2 - 3*u)/(6*v*(v - u));
                0 | ; u | u; v | v - a, a; --- | 1 - p - q, p, q; }}"
        ));
        assert_eq!((tableau.order, tableau.order_residual, tableau.rounded), (3, 0.0, false));
        assert_eq!(tableau.stability_formula, "1 + z + z^2/2 + z^3/6");
    }
}
