//! The readable expansions in `generated-examples`.

#[test]
fn the_expansions_are_fresh() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../generated-examples/expansions");
    for name in ["rk4", "bs3", "radau5", "verlet"] {
        let text = std::fs::read_to_string(folder.join(format!("{name}.tableau"))).unwrap();
        let source = kutta_codegen::source(&kutta_codegen::from_text(&text).unwrap()).unwrap();
        expect_test::expect_file![folder.join(format!("{name}.rs"))]
            .assert_eq(&format!("// Generated from {name}.tableau.\n\n{source}"));
    }
}
