"""Batches from Python: kutta beside heyoka on one core, or beside diffrax on a GPU.

A time runs from the parameters in a NumPy array to the end states in one, without compilation. The members are those of
further.json's ensembles, and the error is the root mean square over the sample there.
"""

import argparse
import json
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import further_reference
import numpy as np

import kutta

ERRORS = (1e-3, 1e-6, 1e-9)
PROBLEMS = ("lotka_volterra", "rigid_body", "lorenz", "robertson")
Array = further_reference.Vector
Solve = Callable[[float], Array]


class Ensemble:
    def __init__(self, name: str, count: int) -> None:
        data = json.loads((Path(__file__).parent.parent / "further.json").read_text())[f"{name}_ensemble"]
        self.field, self.is_stiff = getattr(further_reference, name), name == "robertson"
        self.start, self.end = data["u0"], data["t1"]
        self.params = np.array(data["base"]) * (0.8 + 0.4 * (np.arange(count)[:, None] * data["strides"] % 1))
        self._sample = slice(0, data["count"], data["count"] // len(data["sample"]))
        self._exact = np.array([case["end"] for case in data["sample"]])

    def error(self, ends: Array) -> float:
        misses = np.linalg.norm(ends[self._sample] - self._exact, axis=1) / np.linalg.norm(self._exact, axis=1)
        return float(np.sqrt(np.mean(misses**2)))


def by_kutta(ensemble: Ensemble, **place: Any) -> Iterator[Solve]:
    model = kutta.trace(lambda t, y, *p: ensemble.field(y, p), ensemble.start, args=ensemble.params[0].tolist())
    columns, span = [np.ascontiguousarray(column) for column in ensemble.params.T], (0, ensemble.end)
    yield lambda rtol: model.batch(span, ensemble.start, args=columns, rtol=rtol, atol=1e-3 * rtol, **place).y[:, :, 0]


def by_heyoka(ensemble: Ensemble) -> Iterator[Solve]:
    """Its batch mode at several widths, since a wider one spreads the cost of Python's loop."""
    import heyoka

    state = heyoka.make_vars(*(f"u{i}" for i in range(len(ensemble.start))))
    system = list(zip(state, ensemble.field(state, heyoka.par), strict=True))
    for width in (8, 16, 64):
        made: dict[float, Any] = {}

        def solve(rtol: float, width: int = width, made: dict[float, Any] = made) -> Array:
            starts = np.tile(np.array(ensemble.start)[:, None], width)
            if rtol not in made:
                made[rtol] = heyoka.taylor_adaptive_batch(system, starts, tol=rtol, fast_math=True, force_avx512=True)
            solver, ends = made[rtol], np.empty((len(ensemble.params), len(starts)))
            own_state, own_params = solver.state, solver.pars
            for first in range(0, len(ends), width):
                own_state[:], own_params[:] = starts, ensemble.params[first : first + width].T
                solver.set_time(0.0)
                solver.propagate_until(ensemble.end)
                ends[first : first + width] = own_state.T
            return ends

        yield solve


def by_diffrax(ensemble: Ensemble) -> Iterator[Solve]:
    import diffrax
    import jax

    jax.config.update("jax_enable_x64", True)
    term = diffrax.ODETerm(lambda t, y, p: jax.numpy.stack(ensemble.field(y, p)))
    for method in [diffrax.Kvaerno5()] if ensemble.is_stiff else [diffrax.Tsit5(), diffrax.Dopri8()]:

        def one(p: Any, rtol: Any, method: Any = method) -> Any:
            options = {"stepsize_controller": diffrax.PIDController(rtol, 1e-3 * rtol), "throw": False}
            start = jax.numpy.array(ensemble.start)
            return diffrax.diffeqsolve(term, method, 0, ensemble.end, None, start, p, max_steps=2000, **options).ys[0]

        every = jax.jit(jax.vmap(one, (0, None)))
        yield lambda rtol, every=every: np.asarray(every(ensemble.params, rtol))


def times_at_errors(ensemble: Ensemble, solves: Iterator[Solve]) -> list[float]:
    """Read off each sweep by log-log interpolation, or a bound where the loosest tolerance beats the error."""
    best = [math.inf] * len(ERRORS)
    for solve in solves:
        errors, seconds = [], []
        for digits in range(2, 13):
            errors.append(ensemble.error(solve(10.0**-digits)))
            laps = []
            while len(laps) < 2 or sum(laps) < 0.05:
                began = time.perf_counter()
                solve(10.0**-digits)
                laps.append(time.perf_counter() - began)
            seconds.append(min(laps))
            if errors[-1] < ERRORS[-1] or seconds[-1] > 5:
                break
        front = sorted((error, s) for error, s in zip(errors, seconds, strict=True) if math.isfinite(error))
        logs = np.log(front)
        for k, error in enumerate(ERRORS):
            found = np.interp(math.log(error), logs[:, 0], np.minimum.accumulate(logs[:, 1]), left=math.inf)
            best[k] = min(best[k], math.exp(found))
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=PROBLEMS)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--alone", action="store_true", help="leave out the peer")
    options, ratios = parser.parse_args(), []
    place, peer = ({"device": "cuda"}, by_diffrax) if options.gpu else ({"threads": 1}, by_heyoka)
    for name in options.problems:
        ensemble = Ensemble(name, 1 << (20 if options.gpu else 16))
        rows = {"kutta": times_at_errors(ensemble, by_kutta(ensemble, **place))}
        # A Taylor method needs millions of steps on a stiff problem.
        if not options.alone and (options.gpu or not ensemble.is_stiff):
            rows["peer"] = times_at_errors(ensemble, peer(ensemble))
            ratios += [theirs / own for own, theirs in zip(*rows.values(), strict=True) if math.isfinite(theirs)]
        for library, row in rows.items():
            print(f"{name:16}{library:6}", " / ".join(f"{1e3 * seconds:.3g}" for seconds in row), "ms", flush=True)
    if ratios:
        print(f"speed-up: {geometric_mean(ratios):.2f} as a geometric mean, and at least {min(ratios):.2f}")


if __name__ == "__main__":
    main()
