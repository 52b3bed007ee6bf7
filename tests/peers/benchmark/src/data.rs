//! Initial values, spans and reference results.

use serde_json::Value;

/// A problem's entry in `tests/reference/problems.json` or in one of the two files in `tests/peers`.
pub struct Data {
    pub u0: Vec<f64>,
    pub span: (f64, f64),
    /// One case, or an even sample of an ensemble's members.
    pub cases: Vec<Case>,
    /// The number of solves that the cases stand for.
    pub count: usize,
    pub json: Value,
}

pub struct Case {
    pub params: Vec<f64>,
    pub end: Vec<f64>,
}

/// The entries of a JSON array. A missing one is empty.
pub fn numbers(array: &Value) -> Vec<f64> {
    array.as_array().into_iter().flatten().map(|entry| entry.as_f64().expect("a number")).collect()
}

impl Data {
    pub fn read(problem: &str) -> Self {
        let find = |file: &str| {
            let path = format!("{}/../{file}", env!("CARGO_MANIFEST_DIR"));
            let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
            serde_json::from_str::<Value>(&text).expect("JSON").get(problem).cloned()
        };
        let json = ["../reference/problems.json", "further.json", "unseen.json"].into_iter().find_map(find);
        let json = json.unwrap_or_else(|| panic!("there are no data for {problem}"));
        let whole = |key: &str| json[key].as_u64().unwrap_or(1) as usize;
        let state = |array: &Value| numbers(array).repeat(whole("repeat"));
        let case = |case: &Value| Case { params: numbers(&case["params"]), end: state(&case["end"]) };
        let cases = json["sample"].as_array().map_or(std::slice::from_ref(&json), Vec::as_slice);
        Self {
            u0: state(&json["u0"]),
            span: (json["t0"].as_f64().expect("t0"), json["t1"].as_f64().expect("t1")),
            cases: cases.iter().map(case).collect(),
            count: whole("count"),
            json,
        }
    }
}
