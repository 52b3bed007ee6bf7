//! Tableau files, limits, and the search for typing errors. The compiler's messages are pinned in `ui`.

use kutta::methods::{Dopri5, Heun};
use kutta::prelude::*;
use kutta_codegen::from_text;

use crate::read;

const HEUN: &str = "/// Heun's.\n#[order(2)]\npub struct Heun {\n0 | ;\n1 | 2 - 1;\n-----\n| 1/2, 1/2;\n}\n";

#[track_caller]
fn assert_refused(text: &str, parts: &[&str]) {
    let error = from_text(text).map(|method| method.tableau.order).expect_err(text).to_string();
    assert!(parts.iter().all(|part| error.contains(part)), "{error}");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    assert_eq!(read(HEUN).a, Heun::TABLEAU.a);
    for text in [
        HEUN.replace('\n', "\r\n"),
        HEUN.replace('\n', "\r"),
        format!("// A comment.\n{HEUN}").replace('\n', "\u{2028}"),
        format!("\u{feff}{HEUN}"),
        HEUN.replace('-', "\u{2212}"),
        HEUN.replace(' ', "\u{a0}").replace("///\u{a0}", "/// "),
        HEUN.replace(";\n", "; // a comment (\n\n\t/* another */\n"),
        HEUN.replace("-----", "--+--").replace("1/2;", "1/2,"),
        format!("tableau! {{\n{HEUN}}}"),
        format!(
            "\u{feff}// Saved source.\r\nuse kutta::prelude::*;\r\n\r\nkutta::tableau! {{\r\n{HEUN}}};\r\n"
        ),
    ] {
        assert_eq!(read(&text), read(HEUN), "{text}");
    }
}

#[test]
fn errors_in_a_file_have_a_line_and_a_column() {
    let with = |old: &str, new: &str| format!("\u{feff}{}", HEUN.replace(old, new).replace('\n', "\r\n"));
    assert_refused(&with("2 - 1", "2 \u{2212} 1/0"), &["line 5, column 11: division by zero"]);
    assert_refused(&with("2 - 1", "2 \u{2013} 1"), &["line 5, column 7", "U+2013", "not a minus"]);
    assert_refused(&with("2 - 1", "\u{221a}1"), &["line 5, column 5", "U+221A"]);
    assert_refused(&with("}", ""), &["line 3, column 17", "never closed"]);
    assert_refused(&with("1/2;", "1/2").replace("1/2, ", "1/2 "), &["line 7, column 7", "commas"]);
    assert_refused(&with("-----\n", ""), &["line 6", "dashes"]);
    assert_refused(&with("2 - 1", "1/0").replace('\n', ""), &["line 5, column 7: division by zero"]);
    assert_refused("", &["line 1, column 1", "expected `struct`"]);
}

#[test]
fn numbers_are_read_as_listings_print_them() {
    for text in ["0.125", ".125", "+.125e0", "1.25E-1", "125.e-3", "0.000_125e+3", "1./8.", "001/8", "-1/-8"]
    {
        assert_eq!(read(&format!("struct M {{ | {text}; --- | 1; }}")).c, [0.125], "{text}");
    }
    for text in ["1.5d-3", "1.5D+3", "1.d0", ".5d-1", "1d3"] {
        assert_refused(&format!("struct M {{ | {text}; --- | 1; }}"), &["column 14", "Fortran"]);
    }
    for text in ["0x10", "1f64", "1.2.3", "\"1\"", "1..2", "--1", "2(3)"] {
        assert_refused(&format!("struct M {{ | {text}; --- | 1; }}"), &[]);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let entry = |text: String| format!("struct M {{ | {text}; --- | 1; }}");
    assert_refused(&entry(format!("0.{}", "1".repeat(1000))), &["1001 digits", "1000"]);
    assert_refused(&entry("1e-301".into()), &["exponent", "300"]);
    assert_refused(&entry("1e99999999999999999999".into()), &["exponent"]);
    assert_refused(&entry("1e10".into()), &["limit is 1e9"]);
    assert_refused(&entry(format!("{}1{}", "(".repeat(100_000), ")".repeat(100_000))), &["nested", "32"]);
    assert_refused(&entry("1+".repeat(60_000) + "1"), &["100000"]);
    assert_refused(&format!("struct M {{ {} --- | 1; }}", "|;".repeat(65)), &["64 stages"]);
    assert_refused(
        &format!("struct M {{ | 0, 1; {} --- | 1{}; }}", "|;".repeat(20), ", 0".repeat(20)),
        &["20 stages"],
    );
    assert_refused(&format!("#[a = {}1] {HEUN}", "-".repeat(100_000)), &["256 tokens"]);
    assert_refused(&" ".repeat(9 << 20), &["bytes"]);
    let squares: String = (0..60).map(|i| format!("let x{} = x{i} * x{i};", i + 1)).collect();
    assert_refused(&format!("struct M {{ let x0 = 3; {squares} | 1; --- | 1; }}"), &["1e3000"]);
}

const DOPRI5: &str = "#[order(5, embedded = 4)] struct M {
0 | ;
1/5 | 1/5;
3/10 | 3/40, 9/40;
4/5 | 44/45, -56/15, 32/9;
8/9 | 19372/6561, -25360/2187, 64448/6561, -212/729;
1 | 9017/3168, -355/33, 46732/5247, 49/176, -5103/18656;
1 | 35/384, 0, 500/1113, 125/192, -2187/6784, 11/84;
---
| 35/384, 0, 500/1113, 125/192, -2187/6784, 11/84, 0;
| 5179/57600, 0, 7571/16695, 393/640, -92097/339200, 187/2100, 1/40; }";

#[test]
fn a_slip_in_any_one_entry_is_found() {
    assert_eq!(read(DOPRI5).a, Dopri5::TABLEAU.a);
    let without_nodes: Vec<_> = DOPRI5.lines().map(|line| &line[line.find('|').unwrap_or(0)..]).collect();
    for lines in [DOPRI5.lines().collect(), without_nodes] {
        for (row, line) in lines.iter().enumerate() {
            for (slash, _) in line.match_indices('/') {
                let mut wrong: Vec<_> = lines.iter().map(ToString::to_string).collect();
                wrong[row].insert(slash, '1');
                let start = line[..slash].rfind(' ').map_or(0, |space| space + 1);
                let error = from_text(&wrong.join("\n")).unwrap_err();
                assert_eq!(error.position(), (row + 1, start + 1), "{}: {error}", wrong[row]);
            }
        }
    }
}

#[test]
fn a_repair_that_would_make_the_method_implicit_is_not_offered() {
    // Stage 2 has so little weight that a diagonal entry would restore the order too.
    assert_refused(&DOPRI5.replace("| 1/5", "| 0.21, 0"), &["line 3, column 7", "1/5 would fit"]);
}

#[test]
fn slips_that_keep_the_row_sum_are_found() {
    let slip = |old, new| DOPRI5.replacen(old, new, 1);
    assert_refused(&slip("44/45, -56/15", "44/45-56/15"), &["line 5, column 12", "comma"]);
    assert_refused(&slip("44/45, -56/15", "44/45 -56/15"), &["line 5, column 13", "comma"]);
    assert_refused(&slip("3/40, 9/40", "3/40 +9/40"), &["line 4, column 13", "comma"]);
    assert_refused(&slip("3/40, 9/40", "9/40, 3/40"), &["line 4, column 8", "exchanged"]);
    assert_refused(&slip("35/384, 0,", "35/384,"), &["line 8, column 13", "zero seems to be missing"]);
    assert_refused(&slip("-355/33", "355/33"), &["line 7, column 16", "wrong sign"]);
    assert_refused(&slip(" -355/33,", ""), &["line 7, column 16", "-355/33 would fit"]);
}

/// Kennedy and Carpenter's ARK3(2)4L[2]SA (2003), whose fractions approximate irrational numbers.
const ARK3: &str = "#[order(3, embedded = 2)] struct M { let g = 1767732205903/4055673282236;
0 | 0;
2*g | g, g;
3/5 | 2746238789719/10658868560708, -640167445237/6845629431997, g;
1 | 1471266399579/7840856788654, -4482444167858/7529755066697, 11266239266428/11593286722821, g;
---
| 1471266399579/7840856788654, -4482444167858/7529755066697, 11266239266428/11593286722821, g;
| 2756255671327/12835298489170, -10771552573575/22201958757719, 9247589265047/10645013368117,
  2193209047091/5459859503100; }";

#[test]
fn a_slip_copied_into_a_stage_and_the_weights_is_found() {
    let copied = DOPRI5.replace("500/1113", "500/1131");
    assert_refused(&copied, &["line 8, column 16", "500/1113 would fit", "weights repeats this row"]);
    assert_refused(
        &copied.replace("1 | 35", "| 35"),
        &["line 10, column 14", "500/1113 would fit", "stage 7 repeats"],
    );
    let exchanged = DOPRI5.replace("500/1113, 125/192", "125/192, 500/1113");
    assert_refused(&exchanged, &["line 10, column 14", "exchanged", "stage 7 repeats"]);
    assert_refused(
        &ARK3.replace("4482444", "448244"),
        &["line 5", "-4482444167858/7529755066697 would fit", "both"],
    );
    // This stage equals the embedded weights only by its slip.
    let accident = from_text("#[order(2)] struct M { 0 | ; 1/2 | 1; --- | 0, 1; | 1, 0; }").unwrap_err();
    assert!(accident.to_string().ends_with("1/2 would fit"), "{accident}");
}

#[test]
fn rounding_is_blamed_only_where_a_decimal_could_be_rounded() {
    for (entry, blamed) in
        [("1/3", false), ("0.2", false), ("0.0625", false), ("0.500000", false), ("0.3333", true)]
    {
        let text = format!("struct M {{ 0 | ; {entry} + 1/100000 | {entry}; --- | 1, 0; }}");
        let error = from_text(&text).unwrap_err().to_string();
        assert_eq!(error.contains("rounded"), blamed, "{entry}: {error}");
    }
}

#[test]
fn a_digit_dropped_from_a_long_fraction_is_put_back() {
    assert_eq!(read(ARK3).order, 3);
    for fraction in ["-640167445237/6845629431997", "9247589265047/10645013368117"] {
        for at in [2, 7, 11, 17, 25] {
            let mut short = fraction.to_string();
            short.remove(at);
            assert_refused(&ARK3.replace(fraction, &short), &[&format!(": {fraction} would fit")]);
        }
    }
    assert_refused(&DOPRI5.replace("8/9 | 19372", "| 1937"), &["19372/6561 would fit"]);
}
