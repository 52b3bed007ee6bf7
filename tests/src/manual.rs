//! Makes each Rust snippet of the manual a doctest. Rustdoc compiles them together as one program.

macro_rules! pages {
    ($($name:ident $path:literal,)*) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../", $path))]
            mod $name {}
        )*

        #[test]
        fn every_page_is_listed() {
            for page in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs")).unwrap() {
                let path = format!("docs/{}", page.unwrap().file_name().display());
                let has_snippets = || {
                    let text = std::fs::read_to_string(format!("{}/../{path}", env!("CARGO_MANIFEST_DIR")));
                    text.unwrap().contains("```rust")
                };
                assert!(!path.ends_with(".md") || [$($path),*].contains(&&*path) || !has_snippets(), "add {path}");
            }
        }
    };
}

pages! {
    readme "README.md",
    architecture "docs/architecture.md",
    batches "docs/batches.md",
    choosing_a_solver "docs/choosing-a-solver.md",
    declaring_methods "docs/declaring-methods.md",
    error_bars "docs/error-bars.md",
    estimation "docs/estimation.md",
    families "docs/families.md",
    filters "docs/filters.md",
    fitting "docs/fitting.md",
    gradients "docs/gradients.md",
    large_systems "docs/large-systems.md",
    learnability "docs/learnability.md",
    models "docs/models.md",
    solving "docs/solving.md",
    switches "docs/switches.md",
}
