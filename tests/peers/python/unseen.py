"""Six problems that were written after kutta was tuned. Writes their data, and their fields in Rust and in C++."""

import json
import math
from collections.abc import Iterator
from typing import Any

import sympy
from further_reference import problem
from results import ROOT
from sympy.printing.str import StrPrinter

u = sympy.symbols("u0:40")
exp, sin, sqrt = sympy.exp, sympy.sin, sympy.sqrt


def arenstorf() -> list[sympy.Expr]:
    moon, (x, y, vx, vy) = 0.012277471, u[:4]
    earth_pull = (1 - moon) / sqrt((x + moon) ** 2 + y**2) ** 3
    moon_pull = moon / sqrt((x - 1 + moon) ** 2 + y**2) ** 3
    pulls = earth_pull * (x + moon) + moon_pull * (x - 1 + moon), (earth_pull + moon_pull) * y
    return [vx, vy, x + 2 * vy - pulls[0], y - 2 * vx - pulls[1]]


def kuramoto() -> list[sympy.Expr]:
    return [0.3 * i - 0.7 + 0.4 * (sin(u[(i + 1) % 6] - u[i]) - sin(u[i] - u[(i - 1) % 6])) for i in range(6)]


def hodgkin_huxley() -> list[sympy.Expr]:
    v, m, h, n = u[:4]
    return [
        10 - 120 * m**3 * h * (v - 50) - 36 * n**4 * (v + 77) - 0.3 * (v + 54.4),
        0.1 * (v + 40) / (1 - exp(-(v + 40) / 10)) * (1 - m) - 4 * exp(-(v + 65) / 18) * m,
        0.07 * exp(-(v + 65) / 20) * (1 - h) - h / (1 + exp(-(v + 35) / 10)),
        0.01 * (v + 55) / (1 - exp(-(v + 55) / 10)) * (1 - n) - 0.125 * exp(-(v + 65) / 80) * n,
    ]


#: Verwer's model of air pollution (SIAM J. Sci. Comput. 15, 1994): rates, reactants and products, numbered from 1.
REACTIONS = [
    (0.35, [1], [2, 3]), (26.6, [2, 4], [1]), (1.23e4, [5, 2], [1, 6]), (8.6e-4, [7], [5, 5, 8]), (8.2e-4, [7], [8]),
    (1.5e4, [7, 6], [5, 8]), (1.3e-4, [9], [5, 8, 10]), (2.4e4, [9, 6], [11]), (1.65e4, [11, 2], [1, 10, 12]),
    (9e3, [11, 1], [13]), (0.022, [13], [1, 11]), (1.2e4, [10, 2], [1, 14]), (1.88, [14], [5, 7]),
    (1.63e4, [1, 6], [15]), (4.8e6, [3], [4]), (3.5e-4, [4], [16]), (0.0175, [4], [3]), (1e8, [16], [6, 6]),
    (4.44e11, [16], [3]), (1240, [17, 6], [5, 18]), (2.1, [19], [2]), (5.78, [19], [1, 3]), (0.0474, [1, 4], [19]),
    (1780, [19, 1], [20]), (3.12, [20], [1, 19]),
]  # fmt: skip


def pollution() -> list[sympy.Expr]:
    rates = [(rate * math.prod(u[i - 1] for i in used), used, made) for rate, used, made in REACTIONS]
    return [sum((made.count(i) - used.count(i)) * rate for rate, used, made in rates) for i in range(1, 21)]


def reactor() -> list[sympy.Expr]:
    """A stirred tank, in which a heated reaction makes a short-lived intermediate that an enzyme uses up."""
    feed, intermediate, heat = u[:3]
    first, second = 0.2 * feed * exp(heat / (1 + heat / 20)), 2000 * intermediate / (0.1 + intermediate)
    return [1 - feed - first, first - second - intermediate, 14 * second - 3 * heat]


def allen_cahn() -> list[sympy.Expr]:
    v = [-1, *u, 1]
    return [400 * (v[i - 1] - 2 * v[i] + v[i + 1]) + 100 * (v[i] - v[i] ** 3) for i in range(1, 41)]


FRONTS = [0.53 * x + 0.47 * math.sin(-1.5 * math.pi * x) for x in (i / 20.5 - 1 for i in range(1, 41))]
AIR = [{2: 0.2, 4: 0.04, 7: 0.1, 8: 0.3, 9: 0.01, 17: 0.007}.get(i, 0) for i in range(1, 21)]
#: Each with its start, its end, and whether it is stiff.
PROBLEMS = [
    (arenstorf, [0.994, 0, 0, -2.00158510637908], 10.0, False),
    (kuramoto, [0, 2, 4, 1, 3, 5], 30.0, False),
    (hodgkin_huxley, [-65, 0.05, 0.6, 0.32], 40.0, False),
    (pollution, AIR, 60.0, True),
    (reactor, [1, 0, 0], 10.0, True),
    (allen_cahn, FRONTS, 10.0, True),
]


class Printer(StrPrinter):
    """Prints powers as products, and every number as a float."""

    def __init__(self, call: str) -> None:
        super().__init__()
        self.call = call

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return f"u[{symbol.name[1:]}]" if symbol in u else symbol.name

    def _print_Float(self, number: sympy.Number) -> str:
        return repr(float(number))

    _print_Integer = _print_Rational = _print_Zero = _print_Float

    def _print_Function(self, call: sympy.Function) -> str:
        return self.call.format(name=call.func, x=self._print(call.args[0]))

    def _print_Pow(self, power: sympy.Pow, rational: bool = False) -> str:
        base, halves = self.parenthesize(power.base, 50), abs(int(2 * power.exp))
        root = self.call.format(name="sqrt", x=self._print(power.base))
        product = "*".join([base] * (halves // 2) + [root] * (halves % 2))
        return f"({product})" if power.exp > 0 else f"(1.0/({product}))"


def body(targets: dict[str, sympy.Expr], call: str, declare: str) -> Iterator[str]:
    shared, values = sympy.cse(list(targets.values()))
    text = Printer(call).doprint
    yield from (f"{declare} {name} = {text(value)};" for name, value in shared)
    yield from (target.format(text(value)) for target, value in zip(targets, values, strict=True))


def block(lines: Iterator[str], indent: int) -> str:
    return "{\n" + "".join(f"{'':{indent + 4}}{line}\n" for line in lines) + f"{'':{indent}}}}"


def main() -> None:
    data: dict[str, Any] = {}
    rust, cpp = "", ""
    for equations, start, end, stiff in PROBLEMS:
        name, slopes, d = equations.__name__, equations(), len(start)
        field = sympy.lambdify([u[:d]], slopes)
        data[name] = problem(lambda _t, y, field=field: field(y), start, end, stiff)
        data[name] |= {"stiff": stiff, "equations": list(map(str, slopes))}
        title, rhs = name.title().replace("_", ""), {f"d[{i}] = {{}};": slope for i, slope in enumerate(slopes)}
        entries = {(i, j): f.diff(u[j]) for i, f in enumerate(slopes) for j in range(d) if f.has(u[j])}
        in_rust, in_cpp = ("({x}).{name}()", "let"), ("std::{name}({x})", "double")
        rust += f'        $define! {{ {title}, "{name}", {d}, 0, |_t, u, _p, d| {block(body(rhs, *in_rust), 8)}'
        cpp += f'struct {title} : Parameters {{\n  static constexpr auto name = "{name}";\n'
        cpp += f"  static constexpr int n = {d}, stiff = {int(stiff)};\n"
        cpp += f"  void rhs(double, In u, Out d) const {block(body(rhs, *in_cpp), 2)}\n"
        if stiff:
            rust += ", |set| " + block(body({f"set({i}, {j}, {{}});": x for (i, j), x in entries.items()}, *in_rust), 8)
            jacobian = block(body({f"j{place} = {{}};": x for place, x in entries.items()}, *in_cpp), 2)
            cpp += f"  template <class Matrix> void jac(In u, Matrix&& j) const {jacobian}\n"
        rust, cpp = rust + "}\n", cpp + "};\n"
    lines = ",\n".join(f" {json.dumps(name)}: {json.dumps(entry)}" for name, entry in data.items())
    (ROOT / "unseen.json").write_text(f"{{\n{lines}\n}}\n")
    (ROOT / "native/unseen.hpp").write_text("// Written by python/unseen.py.\n" + cpp)
    head = "//! Written by python/unseen.py.\n\n/// As `equations!`.\n#[macro_export]\n"
    macro = f"macro_rules! unseen {{\n    ($define:ident) => {{\n{rust}    }};\n}}\n"
    (ROOT / "benchmark/src/unseen.rs").write_text(head + macro)


if __name__ == "__main__":
    main()
