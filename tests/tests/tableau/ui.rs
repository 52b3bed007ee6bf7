//! The compiler's messages. After changing one, run with `TRYBUILD=overwrite` and read the difference.

#[test]
fn each_mistake_gives_one_error_at_its_token() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
