"""Fits a model's unknowns to the columns of a table."""

import math
import sys
import time as clock
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _kutta, _methods
from ._arguments import Array, Function, unpacked
from ._compiled import Compiled, needs_graph
from ._covariance import FitCovariance
from ._ivp import Method
from ._kutta import Untraceable
from ._options import dose_rows, extras
from ._parameters import Parameters, Unknown
from ._results import Picture, as_html
from ._tracing import Trace, field_arguments

Noise = Literal["normal", "proportional", "lognormal"]
Level = float | str | Unknown | None
#: Takes the start, the iteration and the log-likelihood.
Progress = Callable[[int, int, float], object]


@dataclass(frozen=True, repr=False, eq=False)
class Estimate:
    """The result of `fit`. Its dictionaries are by the names of the unknowns, in the order of `covariance`."""

    values: dict[str, float]
    #: The standard errors.
    errors: dict[str, float]
    covariance: Array
    #: The confidence intervals of the unknowns that were profiled.
    intervals: dict[str, tuple[float, float]]
    log_likelihood: float
    iterations: int
    #: Whether the search converged. If not, `message` says why, and the values are the best that it found.
    success: bool
    message: str
    _table: str
    _svg: str | None

    def plot(self) -> Picture:
        """The data and the fit, with 95% bands for the fit and for a new measurement."""
        if self._svg is None:
            raise ValueError("the model cannot be solved at these values, so there is no picture")
        return Picture(self._svg)

    def _repr_html_(self) -> str:
        return as_html(repr(self), self._svg)

    def __repr__(self) -> str:
        intervals = (f"{name} lies in [{low:.4g}, {high:.4g}]" for name, (low, high) in self.intervals.items())
        return "\n".join([self._table.rstrip(), *intervals, self.message])


class _Bar:
    """A line on standard error. One search does not know its length, so there a mark moves to and fro."""

    WIDTH = 20

    def __init__(self, starts: int, delay: float) -> None:
        self._starts, self._begun, self._best = starts, set[int](), -math.inf
        self._due, self._iterations, self._is_shown = clock.monotonic() + delay, 0, False

    def __call__(self, start: int, _iteration: int, log_likelihood: float) -> None:
        self._begun.add(start)
        self._iterations, self._best = self._iterations + 1, max(self._best, log_likelihood)
        if clock.monotonic() >= self._due:
            self._due, self._is_shown = clock.monotonic() + 0.1, True
            place = abs((self._iterations + self.WIDTH) % (2 * self.WIDTH - 2) - self.WIDTH + 1)
            self._show("#" * (self.WIDTH * len(self._begun) // self._starts) if self._starts > 1 else " " * place + "#")

    def _show(self, bar: str, end: str = "") -> None:
        starts = f"start {len(self._begun)} of {self._starts}, " if self._starts > 1 else ""
        facts = f"{starts}iteration {self._iterations}, log-likelihood {self._best:<10.6g}"
        print(f"\rfit [{bar:{self.WIDTH}}] {facts}", end=end, file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._is_shown:
            self._show("#" * self.WIDTH, "\n")


class _Unknowns(dict[str, Unknown]):
    def slot(self, value: Any) -> float | str:
        """A number, or the name of an unknown, which is noted."""
        if not isinstance(value, Unknown):
            return float(value)
        if self.setdefault(value.name, value) != value:
            raise ValueError(f"there are two different unknowns with the name {value.name!r}")
        return value.name


def _column(data: Any, name: Any, dtype: type = float) -> Array:
    try:
        column = data[name]
    except (KeyError, IndexError, ValueError, TypeError):
        known = getattr(data, "columns", data if isinstance(data, Mapping) else None)
        hint = "" if known is None else f"; there are {', '.join(map(repr, known))}"
        raise ValueError(f"the data have no column {name!r}{hint}") from None
    if getattr(getattr(column, "dtype", None), "kind", "f") in "mM" and dtype is float:
        raise ValueError(f"the column {name!r} holds dates or durations; convert it to the model's unit of time")
    try:
        # pandas has a missing value of its own.
        return np.asarray(column.astype(float) if dtype is float and hasattr(column, "isna") else column, dtype)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the column {name!r} must hold numbers: {error}") from None


def _levels(data: Any, name: str, level: Level, kind: Noise, unknowns: _Unknowns) -> Iterable[float | str]:
    values = _column(data, name)
    if isinstance(level, str):
        return _column(data, level).tolist()  # type: ignore[no-any-return]
    if level is None:
        known = values[np.isfinite(values)]
        spread = float(np.ptp(known) or np.abs(known).max()) if known.size else 0.0
        level = Unknown(f"noise of {name}", 0.1 * (spread or 1.0) if kind == "normal" else 0.1, log=True)
    return [unknowns.slot(level)] * len(values)


def _of(given: Any, key: Any, what: str) -> Any:
    """Its entry, if there is one for each experiment or column."""
    if isinstance(given, Mapping):
        if key not in given:
            raise ValueError(f"`{what}` has no entry for {key!r}")
        return given[key]
    return given(key) if callable(given) else given


def fit(
    fun: Function,
    data: Any,
    *,
    t0: float,
    y0: Any,
    args: Any = None,
    time: str,
    observe: Mapping[str, int | Function],
    by: str | None = None,
    doses: Any = (),
    noise: Level | Mapping[str, Level] = None,
    distribution: Noise | Mapping[str, Noise] = "normal",
    starts: int = 1,
    seed: int = 0,
    profile: Sequence[str] = (),
    confidence: float = 0.95,
    progress: bool | Progress | None = None,
    max_iterations: int | None = None,
    method: Method = "Auto",
    rtol: ArrayLike | None = None,
    atol: ArrayLike | None = None,
    mass: Any = None,
    max_steps: int | None = None,
) -> Estimate:
    """Finds the maximum of the likelihood, with exact derivatives, and the standard errors there.

    Parameters
    ----------
    fun : callable
        `fun(t, y, *args)`, which must be traceable.
    data : data frame, or dictionary of columns
        NaN is a gap. The rows may be in any order.
    t0, y0, args, doses
        As for a solve, with an `Unknown` in place of each number to estimate.
    time : str
        The column of times.
    observe : dict
        For each measured column, the component that it measures, or a function `(t, y, *args)`.
    by : str, optional
        A column that tells experiments apart. Each of `y0`, `args` and `doses` may then be a dictionary by its values,
        or a function of one. Unknowns of one name are shared.
    noise : float, str, Unknown, or a dictionary of them by column, optional
        The standard deviation of a measurement, or the column that holds it. By default each column's is estimated.
    distribution : 'normal', 'proportional' or 'lognormal', or a dictionary of them by column
        With the last two, `noise` is relative.
    starts, seed : int
        More than one start are drawn between each unknown's bounds, or from its prior, and run in parallel.
    profile, confidence
        The names of the unknowns whose confidence intervals are to be found by profiling the likelihood.
    progress : bool or callable, optional
        Whether to show a bar, which by default appears after a second. A function is given the start, the iteration
        and the log-likelihood, and ends the fit by returning true.
    max_iterations, method, rtol, atol, mass, max_steps : optional
        The limit for each start, and the options of each solve.
    """
    if starts < 1 or not observe:
        raise ValueError("a fit needs at least one start, and one column in `observe`")
    unknowns, times = _Unknowns(), _column(data, time)
    labels = [None] * len(times) if by is None else _column(data, by, object).tolist()
    names = {label: "data" if by is None else f"{by} {label}" for label in labels}
    if not names:
        raise ValueError("the data have no rows")

    compiled, experiments = None, []
    for label, name in names.items():
        own, start = unpacked(_of(args, label, "args")), list(_of(y0, label, "y0"))
        guess = np.array([x.guess if isinstance(x, Unknown) else x for x in start], dtype=float)
        compiled = compiled or Compiled(fun, float(t0), guess, own)
        parameters = Parameters(own, compiled.level)
        if parameters.layout != compiled.parameters.layout or len(start) != compiled.size:
            raise ValueError(f"`y0` and `args` may differ between experiments only in their numbers, but see {name}")
        params = [unknowns.slot(parameters.unknowns.get(place, x)) for place, x in enumerate(parameters.values)]
        given = [(t, i, unknowns.slot(amount)) for t, i, amount in dose_rows(_of(doses, label, "doses"), len(start))]
        experiments.append(
            SimpleNamespace(name=name, params=params, start=list(map(unknowns.slot, start)), doses=given)
        )
    assert compiled is not None
    graph, arrange = compiled.graph_for("a fit"), field_arguments(compiled.size, compiled.parameters.fill)

    traces, observables, rows = [compiled.trace], [], []
    for column, what in observe.items():
        if not callable(what) and what not in range(-compiled.size, compiled.size):
            raise ValueError(f"the column {column!r} observes {what!r}, but there are {compiled.size} components")
        try:
            traces.append(Trace(what if callable(what) else lambda t, y, *_, i=what: y[i], arrange, 1, compiled.point))
        except Untraceable as refusal:
            raise needs_graph(f"observing {column!r}", refusal) from None
        if (kind := _of(distribution, column, "distribution")) not in ("normal", "proportional", "lognormal"):
            raise ValueError(f"`distribution` is 'normal', 'proportional' or 'lognormal', not {kind!r}")
        observables.append((str(column), kind, traces[-1].tapes))
        levels = _levels(data, column, _of(noise, column, "noise"), kind, unknowns)
        entries = zip(labels, times.tolist(), _column(data, column).tolist(), levels, strict=True)
        rows += [(names[label], str(column), t, value, level) for label, t, value, level in entries]

    bar = _Bar(starts, 0 if progress else 1) if progress is None or progress is True else None
    plan = SimpleNamespace(
        unknowns=list(unknowns.values()), experiments=experiments, observables=observables, rows=rows
    )
    vars(plan).update(t0=t0, starts=starts, seed=seed, max_iterations=max_iterations, confidence=confidence)
    plan.profiles, plan.progress = [profile] if isinstance(profile, str) else list(profile), bar or progress or None
    if wrong := [name for name in plan.profiles if name not in unknowns]:
        raise ValueError(f"there is no unknown {wrong[0]!r} to profile")
    more = extras({"mass": mass, "max_steps": max_steps}, (t0, t0), guess, (), is_traced=True)
    try:
        found = _kutta.fit(graph, plan, compiled.size, _methods.find(method, {}), (rtol, atol), more)
    finally:
        if bar:
            bar.close()
        for trace in traces:
            compiled.check("a fit", trace)
    row_of = {name: row for row, name in enumerate(unknowns)}
    layouts = [
        (*map(row_of.get, each.params + each.start), *(row_of[amount] for *_, amount in each.doses if amount in row_of))
        for each in experiments
    ]
    return Estimate(
        values=dict(zip(unknowns, found["values"].tolist(), strict=True)),
        errors=dict(zip(unknowns, found["errors"], strict=True)),
        covariance=FitCovariance.of(found["covariance"], layouts),
        intervals=dict(found["intervals"]),
        log_likelihood=found["log_likelihood"],
        iterations=found["iterations"],
        success=found["message"] is None,
        message=found["message"] or "The search converged.",
        _table=found["table"],
        _svg=found["svg"],
    )
