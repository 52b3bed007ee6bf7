#!/usr/bin/env python3
"""kutta's Python package beside what a Python user would otherwise pick, at equal error.

Each peer gets the field in its fastest form, compiled for this CPU. kutta gets the plain Python function that SciPy
gets. A time is the least of one call from Python, with compilation left out, but `solve_ivp` traces in each call.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import sympy
from results import ERRORS, ROOT, Results, Row, fastest, read

Problem = dict[str, Any]
Solve = Callable[[], np.ndarray]
Contestant = Iterator[tuple[str, Callable[[float], Solve]]]
Span = tuple[float, float]


def ring(x: list[str]) -> list[str]:
    return [f"({x[i - 1]} - 2*{x[i]} + {x[(i + 1) % len(x)]})" for i in range(len(x))]


def all_problems() -> dict[str, Problem]:
    """Those that are small enough to be written out."""
    main, further, unseen = (
        json.loads((ROOT / file).read_text()) for file in ("../reference/equations.json", "further.json", "unseen.json")
    )
    x, y = [f"u{i}" for i in range(24)], [f"u{i}" for i in range(24, 48)]
    equations = {
        "forced_growth": ["u0*cos(t)"],
        "kepler": ["u2", "u3", "-u0/sqrt(u0**2 + u1**2)**3", "-u1/sqrt(u0**2 + u1**2)**3"],
        "oregonator": ["77.27*(u1 + u0*(1 - 8.375e-6*u0 - u1))", "(u2 - (1 + u0)*u1)/77.27", "0.161*(u0 - u2)"],
        "brusselator": [f"1 + {a}**2*{b} - 4*{a} + 10*{rest}" for a, b, rest in zip(x, y, ring(x), strict=True)]
        + [f"3*{a} - {a}**2*{b} + 1000*{rest}" for a, b, rest in zip(x, y, ring(y), strict=True)],
    }
    stiff = ("oregonator", "brusselator")
    return (
        main
        | {name: further[name] | {"equations": e, "stiff": name in stiff} for name, e in equations.items()}
        | unseen
    )


def source(problem: Problem, head: str, target: str, tail: str = "") -> str:
    """The equations as a Python function that fills `target`."""
    shared, slopes = sympy.cse([sympy.sympify(e) for e in problem["equations"]])
    lines = [f"u{i} = u[{i}]" for i in range(len(slopes))] + [f"{k} = {sympy.pycode(v)}" for k, v in shared]
    lines += [target] + [f"du[{i}] = {sympy.pycode(v)}" for i, v in enumerate(slopes)] + [tail]
    return f"def field({head}):\n    " + "\n    ".join(lines)


def compiled(text: str) -> Callable[..., Any]:
    scope: dict[str, Any] = {"math": math, "np": np}
    exec(text, scope)
    return scope["field"]


def plain_source(problem: Problem) -> str:
    return source(problem, "t, u", f"du = np.empty({len(problem['u0'])})", "return du")


def scipy_methods(problem: Problem, u0: np.ndarray, span: Span) -> Contestant:
    from scipy.integrate import solve_ivp

    field = compiled(plain_source(problem))
    for method in ["LSODA", "Radau"] if problem["stiff"] else ["RK45", "DOP853", "LSODA"]:
        yield method, lambda r, m=method: lambda: solve_ivp(field, span, u0, m, rtol=r, atol=1e-3 * r).y[:, -1]


def numbalsoda_methods(problem: Problem, u0: np.ndarray, span: Span) -> Contestant:
    import numba
    import numbalsoda

    field, times = numba.cfunc(numbalsoda.lsoda_sig)(compiled(source(problem, "t, u, du, p", ""))), np.array(span)
    for name in ["lsoda"] if problem["stiff"] else ["lsoda", "dop853"]:
        solve = getattr(numbalsoda, name)
        yield name, lambda r, s=solve: lambda: s(field.address, u0, times, u0, r, 1e-3 * r, 1_000_000)[0][-1]


def cyrk_methods(problem: Problem, u0: np.ndarray, span: Span) -> Contestant:
    import CyRK
    import numba

    address = CyRK.nb_diffeq_addr(compiled(source(problem, "du, t, u, p", "")))

    @numba.njit
    def solve(address: int, u0: np.ndarray, method: str, rtol: float) -> np.ndarray:
        result = CyRK.nbsolve2_ivp(address, span, u0, method, rtol=rtol, atol=1e-3 * rtol)
        end = result.y[:, -1].copy()
        result.free()
        return end

    for method in ["LSODA", "RADAU"] if problem["stiff"] else ["Tsit5", "DOP853", "Vern7"]:
        yield method, lambda r, m=method: lambda: solve(address, u0, m, r)


def heyoka_methods(problem: Problem, u0: np.ndarray, span: Span) -> Contestant:
    import heyoka

    slopes = [
        heyoka.from_sympy(sympy.nfloat(sympy.sympify(e), 17), {sympy.Symbol("t"): heyoka.time})
        for e in problem["equations"]
    ]
    system = [(heyoka.make_vars(f"u{i}"), slope) for i, slope in enumerate(slopes)]

    def prepare(tolerance: float) -> Solve:
        solver = heyoka.taylor_adaptive(system, u0, tol=tolerance, fast_math=True)
        state = solver.state

        def solve() -> np.ndarray:
            solver.time = span[0]
            state[...] = u0
            solver.propagate_until(span[1])
            return state

        return solve

    if not problem["stiff"]:
        yield "taylor", prepare


def kutta_methods(problem: Problem) -> list[str]:
    return ["Auto", *(["Rodas5P", "Radau5", "Radau9"] if problem["stiff"] else ["Tsit5", "Vern7", "Vern9"])]


def model_methods(problem: Problem, u0: np.ndarray, span: Span) -> Contestant:
    import kutta

    solve = kutta.trace(compiled(plain_source(problem)), u0).solve
    for method in kutta_methods(problem):
        yield method, lambda r, m=method: lambda: solve(span, u0, m, rtol=r, atol=1e-3 * r).y[:, -1]


def solve_ivp_methods(problem: Problem, u0: np.ndarray, span: Span, trace: bool = True) -> Contestant:
    from kutta import solve_ivp

    field = compiled(plain_source(problem))
    for method in kutta_methods(problem):
        yield (
            method,
            lambda r, m=method: lambda: solve_ivp(field, span, u0, m, rtol=r, atol=1e-3 * r, trace=trace).y[:, -1],
        )


LIBRARIES: dict[str, Callable[..., Contestant]] = {
    "scipy": scipy_methods,
    "numbalsoda": numbalsoda_methods,
    "cyrk": cyrk_methods,
    "heyoka": heyoka_methods,
    "model": model_methods,
    "solve_ivp": solve_ivp_methods,
    "callbacks": lambda *problem: solve_ivp_methods(*problem, trace=False),
}
RIVALS = {"model": ["numbalsoda", "cyrk", "heyoka"], "solve_ivp": ["scipy"], "callbacks": ["scipy"]}


def least_seconds(solve: Solve) -> float:
    best, deadline = math.inf, time.perf_counter() + 0.01
    while best == math.inf or time.perf_counter() < deadline:
        start = time.perf_counter()
        solve()
        best = min(best, time.perf_counter() - start)
    return best


def sweep(library: str, name: str, problem: Problem) -> Iterator[Row]:
    end, span = np.array(problem["end"]), (problem["t0"], problem["t1"])
    for method, prepare in LIBRARIES[library](problem, np.array(problem["u0"], float), span):
        for digits in range(2, 13):
            solve = prepare(rtol := 10.0**-digits)
            try:
                error = float(np.linalg.norm(solve() - end) / np.linalg.norm(end))
            except OverflowError:
                # `math.exp` raises it at a trial point of a loose step, which ends SciPy's solve.
                print(f"failed: {library} {method} {name} {rtol:.0e}", file=sys.stderr)
                continue
            seconds = least_seconds(solve)
            if math.isfinite(error):
                yield {"library": library, "method": method, "problem": name, "rtol": rtol, "error": error} | {
                    "seconds": seconds
                }
            if error < 1e-10 or seconds > 0.5:
                break


def first_result(problem: Problem) -> float:
    """The seconds from before `import kutta` to a result, in a fresh interpreter that has NumPy."""
    solve = f"kutta.solve_ivp(field, {problem['t0'], problem['t1']}, {problem['u0']})"
    lines = ["import math, time, numpy as np", plain_source(problem), "start = time.perf_counter()", "import kutta"]
    program = "\n".join([*lines, solve, "print(time.perf_counter() - start)"])
    return min(float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(3))


def report(results: Results, problems: list[str]) -> None:
    for own, rivals in RIVALS.items():
        print(f"\n{own} against {', '.join(rivals)}: microseconds for the rival, Auto and the best method")
        ratios: dict[str, list[float]] = {"Auto": [], "": []}
        for name in problems:
            cells = []
            for error in ERRORS:
                rival, *times = (
                    results.best(name, error, rivals),
                    *(results.best(name, error, [own], m) for m in ratios),
                )
                if rival and all(times):
                    cells.append(f"{rival!s:>7} {times[0]!s:>7} {times[1]!s:>7} {times[1].method:8}")
                    for found, own_time in zip(ratios.values(), times, strict=True):
                        found.append(rival.seconds / own_time.seconds)
            print(f"{name:16}", " | ".join(cells))
        for method, found in ratios.items():
            if found:
                summary = f"{statistics.geometric_mean(found):.2f}x over {len(found)} cells, at worst {min(found):.2f}x"
                print(f"{method or 'the best method'}: {summary}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*")
    parser.add_argument("--rows", action="store_true", help="print the rows of the compiled peers, for `run`")
    parser.add_argument("--library", action="append", choices=[*LIBRARIES, "first"])
    parser.add_argument("--rounds", type=int, default=3, help="how often each library is run, in turn")
    parser.add_argument("--keep", type=Path, help="a file of results, which are added to and reported too")
    options = parser.parse_args()
    problems = all_problems()
    names = [name for name in options.problems or problems if name in problems]
    if options.rows:
        for row in (row for name in names for peer in RIVALS["model"] for row in sweep(peer, name, problems[name])):
            print(json.dumps(row))
        return
    libraries = options.library or [*LIBRARIES, "first"]
    rows = read(options.keep) if options.keep else []
    for name in names * options.rounds:
        rows += [row for library in LIBRARIES if library in libraries for row in sweep(library, name, problems[name])]
    if options.keep:
        options.keep.write_text("".join(json.dumps(row) + "\n" for row in rows))
    report(Results(fastest(rows)), names)
    for name in names if "first" in libraries else []:
        print(f"{name}: first result after {1e3 * first_result(problems[name]):.1f} ms")


if __name__ == "__main__":
    main()
