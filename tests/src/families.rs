//! The methods of `reference/families.json` as declarations.

use serde_json::Value;

pub fn methods() -> Vec<Value> {
    crate::reference("families")["methods"].as_array().unwrap().clone()
}

pub fn named(name: &str) -> Value {
    methods().into_iter().find(|method| method["name"] == name).unwrap()
}

fn strings(row: &Value) -> Vec<&str> {
    row.as_array().map_or(Vec::new(), |row| row.iter().map(|entry| entry.as_str().unwrap()).collect())
}

/// A method in its family's grammar, with one row on each line and without claims.
pub fn declaration(method: &Value) -> String {
    let list = |key: &str| strings(&method[key]).join(", ");
    let rows = |nodes: &str, key: &str| -> String {
        let (nodes, rows) = (strings(&method[nodes]), method[key].as_array().into_iter().flatten());
        let row = |(i, row)| format!("{} | {};\n", nodes.get(i).unwrap_or(&""), strings(row).join(", "));
        rows.enumerate().map(row).collect()
    };
    let tableau = |nodes: &str, a: &str, part: &str| {
        let weights =
            ["b", "bhat"].map(|b| list(&format!("{b}{part}"))).into_iter().filter(|row| !row.is_empty());
        format!("{}---\n{}", rows(nodes, a), weights.map(|row| format!("| {row};\n")).collect::<String>())
    };
    let body = match method["form"].as_str().unwrap() {
        "butcher" => tableau("c", "A", ""),
        "imex" => format!(
            "explicit {{\n{}}}\nimplicit {{\n{}}}",
            tableau("", "A_explicit", "_explicit"),
            tableau("", "A_implicit", "_implicit")
        ),
        "rosenbrock" => {
            format!("{}gamma {{\n{}}}", tableau("", "alpha", ""), rows("", "gamma").replace(" | ", ""))
        }
        "rosenbrock_transformed" => {
            let gamma = method["gamma"].as_str().unwrap();
            format!("{}transformed({gamma}) {{\n{}}}", tableau("c", "A", ""), rows("d", "C"))
        }
        "nystrom" => format!(
            "position {{\n{}}}\nvelocity {{\n{}}}",
            tableau("c", "A", ""),
            tableau("", "A_velocity", "_velocity")
        ),
        "kick_drift" => format!("kick {{\n{};\n}}\ndrift {{\n{};\n}}", list("kick"), list("drift")),
        _ => {
            let [c, a, b] = ["c", "A", "B"].map(|key| strings(&method[key]));
            let stages: String = (0..c.len()).map(|i| format!("{} | {}, {};\n", c[i], a[i], b[i])).collect();
            format!("williamson {{\n{stages}}}")
        }
    };
    format!("struct M {{\n{body}\n}}")
}

/// The attribute that claims a method's published orders.
pub fn claims(method: &Value) -> String {
    let embedded =
        method["embedded_order"].as_u64().map_or(String::new(), |order| format!(", embedded = {order}"));
    format!("#[order({}{embedded})]", method["order"])
}
