//! What the tests share.

pub mod families;
mod manual;
pub mod zoo;

use serde_json::Value;

/// A file of `tests/reference`.
pub fn reference(name: &str) -> Value {
    let path = format!("{}/reference/{name}.json", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

pub fn numbers(value: &Value) -> Vec<f64> {
    value.as_array().unwrap().iter().map(|number| number.as_f64().unwrap()).collect()
}

pub fn rows(value: &Value) -> Vec<Vec<f64>> {
    value.as_array().unwrap().iter().map(numbers).collect()
}

/// The Euclidean distance over the Euclidean length of `expected`.
pub fn relative_error(found: &[f64], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let distance: f64 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    (distance / expected.iter().map(|x| x * x).sum::<f64>()).sqrt()
}

/// Asserts that two numbers differ by at most a tolerance.
#[macro_export]
macro_rules! assert_near {
    ($found:expr, $expected:expr, $tolerance:expr $(, $($context:tt)+)?) => {{
        let (found, expected): (f64, f64) = ($found, $expected);
        let context = String::new() $(+ &format!($($context)+))?;
        assert!((found - expected).abs() <= $tolerance, "{context}: found {found:?}, expected {expected:?}");
    }};
}
