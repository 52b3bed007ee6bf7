//! Any text is read or refused, without a panic or a hang, and what is read holds no NaN.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    match kutta_codegen::from_text(text) {
        Ok(method) => {
            let tableau = &method.tableau;
            assert!(tableau.order >= 1 && tableau.imaginary_stability_interval >= 0.0);
            let is_consistent =
                tableau.learnability_order >= tableau.order && tableau.real_stability_interval > 0.0;
            assert!(is_consistent || tableau.family.is_second_order());
            assert!(
                !tableau.a_stable || (!tableau.explicit && tableau.real_stability_interval.is_infinite())
            );
            assert!(tableau.order_is_lower_bound || *tableau == tableau.clone());
            assert!(
                method.steps == method.steps.clone() && kutta_codegen::survey(&tableau.source, false).is_ok()
            );
            drop(kutta_codegen::source(&method));
        }
        Err(error) => {
            assert!(error.position().0 <= text.lines().count() + 1 && !error.to_string().is_empty())
        }
    }
    // The lexer keeps every text for the sake of its spans.
    proc_macro2::extra::invalidate_current_thread_spans();
});
