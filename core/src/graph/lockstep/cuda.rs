//! A listing as statements of CUDA, on an array `s` of one member's slots.

use super::listing::{Action, Listing, Value};
use crate::graph::node::Op;
use crate::number::Elementary;

impl Listing {
    /// They need a type `real`, and the functions `constant`, `level` and `from_level`.
    pub fn statements(&self) -> String {
        let name = |value: &Value| match *value {
            Value::Slot(slot) => format!("s[{slot}]"),
            Value::Result(place) => format!("v{place}"),
            Value::Constant(index) => match self.constants[index] {
                finite if finite.is_finite() => format!("real({finite:e})"),
                other => format!("constant({:#x}ull)", other.to_bits()),
            },
        };
        let mut lines = String::new();
        for (place, instruction) in self.instructions.iter().enumerate() {
            let x: Vec<_> = instruction.operands.iter().map(name).collect();
            let call = |function: &str| format!("{function}({})", x.join(", "));
            let result = match instruction.action {
                Action::Copy => x[0].clone(),
                Action::Neg => format!("-{}", x[0]),
                Action::Abs => call("fabs"),
                Action::Sqrt => call("sqrt"),
                Action::Add => x.join(" + "),
                Action::Sub => x.join(" - "),
                Action::Mul => x.join(" * "),
                Action::Div => x.join(" / "),
                Action::Min => format!("{0} < {1} ? {0} : {1}", x[0], x[1]),
                Action::Max => format!("{0} > {1} ? {0} : {1}", x[0], x[1]),
                Action::AddProduct => call("fma"),
                Action::SubProduct => format!("fma(-{})", x.join(", ")),
                Action::Choose => format!("{} < {} ? {} : {}", x[0], x[1], x[2], x[3]),
                Action::Level => call("level"),
                Action::FromLevel => call("from_level"),
                Action::Call(Op::Apply(Elementary::Ln)) => call("log"),
                Action::Call(Op::Apply(Elementary::Ln1p)) => call("log1p"),
                // C knows the others by the same names.
                Action::Call(Op::Apply(function)) => call(&format!("{function:?}").to_lowercase()),
                Action::Call(_) => call("pow"),
            };
            lines += &format!("    const real v{place} = {result};\n");
            lines.extend(
                instruction.stores.iter().map(|(slot, value)| format!("    s[{slot}] = {};\n", name(value))),
            );
        }
        lines
    }
}
