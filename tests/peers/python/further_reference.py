"""Writes further.json: the six further problems, the ensembles and the likelihood, solved by SciPy.

`end_accuracy` is the relative difference between two different methods at the tightest tolerance.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import solve_ivp

Vector = NDArray[np.float64]
Field = Callable[[float, Vector], Any]
TIGHT = {"rtol": 2.3e-14, "atol": 1e-16}


def laplacian(u: Vector) -> Vector:
    return np.roll(u, 1) - 2 * u + np.roll(u, -1)


def forced_growth(t: float, u: Vector) -> Vector:
    return u * np.cos(t)


def kepler(_t: float, u: Vector) -> Vector:
    return np.concatenate([u[2:], -u[:2] / np.hypot(u[0], u[1]) ** 3])


def fermi_pasta_ulam(_t: float, u: Vector) -> Vector:
    stretch = np.roll(u[:128], -1) - u[:128]
    force = stretch + stretch**3
    return np.concatenate([u[128:], force - np.roll(force, 1)])


def fisher_lattice(_t: float, u: Vector) -> Vector:
    return laplacian(u) + 4 * u * (1 - u)


def oregonator(_t: float, u: Vector) -> list[float]:
    x, y, z = u
    return [77.27 * (y + x * (1 - 8.375e-6 * x - y)), (z - (1 + x) * y) / 77.27, 0.161 * (x - z)]


def brusselator(_t: float, u: Vector) -> Vector:
    x, y = u[:24], u[24:]
    return np.concatenate([1 + x * x * y - 4 * x + 10 * laplacian(x), 3 * x - x * x * y + 1000 * laplacian(y)])


def lotka_volterra(u: Vector, p: Vector) -> list[float]:
    return [p[0] * u[0] - p[1] * u[0] * u[1], p[3] * u[0] * u[1] - p[2] * u[1]]


def rigid_body(u: Vector, p: Vector) -> list[float]:
    return [p[0] * u[1] * u[2], p[1] * u[0] * u[2], p[2] * u[0] * u[1]]


def lorenz(u: Vector, p: Vector) -> list[float]:
    return [p[0] * (u[1] - u[0]), u[0] * (p[1] - u[2]) - u[1], u[0] * u[1] - p[2] * u[2]]


def robertson(u: Vector, p: Vector) -> list[float]:
    a, b, c = p[0] * u[0], p[2] * u[1] * u[2], p[1] * u[1] * u[1]
    return [b - a, a - b - c, c]


def end_value(field: Field, u0: Vector, t1: float, method: str) -> Vector:
    solution = solve_ivp(field, (0, t1), u0, method, **TIGHT)
    assert solution.success, solution.message
    return solution.y[:, -1]


def problem(field: Field, u0: Any, t1: float, stiff: bool = False) -> dict[str, Any]:
    u0 = np.array(u0, dtype=float)
    methods = ("Radau", "LSODA") if stiff else ("DOP853", "RK45")
    end, check = (end_value(field, u0, t1, method) for method in methods)
    accuracy = float(f"{np.linalg.norm(end - check) / np.linalg.norm(end):.0e}")
    return {"u0": u0.tolist(), "t0": 0.0, "t1": t1, "end": end.tolist(), "end_accuracy": accuracy}


def ensemble(
    field: Callable[[Vector, Vector], list[float]],
    u0: list[float],
    t1: float,
    base: list[float],
    method: str = "DOP853",
) -> dict[str, Any]:
    """Member i has the parameters `base (0.8 + 0.4 frac(i strides))`. Every 50th is solved here."""
    count, strides, sample = 10_000, np.sqrt([2, 3, 5, 7][: len(base)]), []
    for member in range(0, count, 50):
        p = np.array(base) * (0.8 + 0.4 * (member * strides % 1))
        end = end_value(lambda _t, u, p=p: field(u, p), np.array(u0), t1, method)
        sample.append({"params": p.tolist(), "end": end.tolist()})
    spread = {"count": count, "base": base, "strides": strides.tolist(), "sample": sample}
    return {"u0": u0, "t0": 0.0, "t1": t1} | spread


def likelihood() -> dict[str, Any]:
    """Synthetic data, and the exact solution's log-likelihood and its gradient away from the optimum."""
    u0, times, noise = [20.0, 20.0], np.arange(21.0), 0.5
    truth, params = np.array([0.5, 0.05, 0.5, 0.05]), np.array([0.52, 0.049, 0.49, 0.052])

    def with_sensitivities(_t: float, w: Vector, p: Vector) -> Vector:
        x, y = w[:2]
        by_state = np.array([[p[0] - p[1] * y, -p[1] * x], [p[3] * y, p[3] * x - p[2]]])
        by_params = np.array([[x, -x * y, 0, 0], [0, 0, -y, x * y]])
        return np.append(lotka_volterra(w, p), by_state @ w[2:].reshape(2, 4) + by_params)

    def path(p: Vector) -> Vector:
        start = np.append(u0, np.zeros(8))
        return solve_ivp(with_sensitivities, (0, 20), start, "DOP853", times, args=(p,), **TIGHT).y.T

    values = np.round(path(truth)[:, :2] + np.random.default_rng(0).normal(0, noise, (21, 2)), 3)
    exact = path(params)
    residuals = (values - exact[:, :2]) / noise
    value = -np.sum(0.5 * residuals**2 + np.log(noise * np.sqrt(2 * np.pi)))
    gradient = np.einsum("ti,tip->p", residuals / noise, exact[:, 2:].reshape(-1, 2, 4))
    data = {"times": times.tolist(), "values": values.tolist(), "noise_std": noise}
    result = {"log_likelihood": value, "gradient": gradient.tolist()}
    return {"u0": u0, "t0": 0.0, "t1": 20.0, "params": params.tolist()} | data | result


def main() -> None:
    def wave(points: int) -> Vector:
        return np.sin(2 * np.pi * np.arange(points) / points)

    chain = np.concatenate([10 * wave(128) + 0.3 * np.sin(np.arange(128.0) ** 2), np.zeros(128)])
    problems = {
        "forced_growth": problem(forced_growth, [1], 20.0),
        "oregonator": problem(oregonator, [1, 2, 3], 360.0, stiff=True),
        "kepler": problem(kepler, [0.3, 0, 0, np.sqrt(1.7 / 0.3)], 20.0),
        "brusselator": problem(brusselator, np.append(1 + wave(24), [3] * 24), 10.0, stiff=True),
        "fermi_pasta_ulam": problem(fermi_pasta_ulam, chain, 20.0),
        # A start that repeats around the ring keeps doing so, so one period is enough.
        "fisher_lattice": problem(fisher_lattice, ((1 + wave(50)) / 2) ** 8, 2.0) | {"repeat": 2000},
        "lotka_volterra_ensemble": ensemble(lotka_volterra, [20.0, 20.0], 20.0, [0.5, 0.05, 0.5, 0.05]),
        "rigid_body_ensemble": ensemble(rigid_body, [1.0, 0.0, 0.9], 50.0, [-2.0, 1.25, -0.5]),
        "lorenz_ensemble": ensemble(lorenz, [1.0, 0.0, 0.0], 1.0, [10.0, 21.0, 8 / 3]),
        "robertson_ensemble": ensemble(robertson, [1.0, 0.0, 0.0], 100.0, [0.04, 3e7, 1e4], "LSODA"),
        "lotka_volterra_likelihood": likelihood(),
    }
    lines = ",\n".join(f" {json.dumps(name)}: {json.dumps(data)}" for name, data in problems.items())
    (Path(__file__).parent.parent / "further.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
