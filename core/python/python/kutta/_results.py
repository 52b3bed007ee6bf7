"""What solves return."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arguments import Array
from ._kutta import Dense, draw_curves

#: Pictures show this many components, unless they are named.
_MOST_CURVES = 8
_PICTURE_TIMES = 600


@dataclass(frozen=True, repr=False)
class Picture:
    """An SVG picture. A notebook shows it."""

    svg: str

    def save(self, path: str | os.PathLike[str]) -> None:
        with open(path, "w", encoding="utf-8") as file:
            file.write(self.svg)

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return "<Picture: show it in a notebook, or save(path) it as SVG>"


def as_html(text: str, svg: str | None) -> str:
    """Text above its picture, for a notebook."""
    import html

    return f"<pre>{html.escape(text)}</pre>{svg or ''}"


def shown(fields: Mapping[str, Any]) -> str:
    """One field to a line, with long arrays cut short."""
    width = max(map(len, fields))
    with np.printoptions(precision=4, threshold=8, edgeitems=2, linewidth=90):
        lines = (f"{name:>{width}}: {value}" for name, value in fields.items())
        return "\n".join(line.replace("\n", "\n" + " " * (width + 2)) for line in lines)


def _joined(parts: Array, is_complex: bool) -> Array:
    return parts[0::2] + 1j * parts[1::2] if is_complex else parts


class OdeSolution:
    """The solution at any time of the solved span: `sol(t)` has the shape (n,), or (n, len(t)) for an array."""

    def __init__(self, dense: Dense, is_complex: bool) -> None:
        self._dense, self._is_complex = dense, is_complex

    @property
    def ts(self) -> Array:
        """The ends of the steps."""
        return self._dense.times

    @property
    def t_min(self) -> float:
        return float(self.ts.min())

    @property
    def t_max(self) -> float:
        return float(self.ts.max())

    @property
    def n_segments(self) -> int:
        return len(self.ts) - 1

    def _read(self, t: ArrayLike, which: int) -> Array:
        found = self._dense.at(np.atleast_1d(t))[which]
        if found is None:
            raise ValueError("only the methods 'EK0' and 'EK1' give a distribution")
        return _joined(found[:, 0] if np.ndim(t) == 0 else found, self._is_complex)

    def __call__(self, t: ArrayLike) -> Array:
        return self._read(t, 0)

    def std(self, t: ArrayLike) -> Array:
        """A filter's standard deviations, in the same shape."""
        return self._read(t, 1)

    def __repr__(self) -> str:
        return f"<OdeSolution on [{self.t_min:g}, {self.t_max:g}]>"


class OdeResult(Mapping[str, Any]):
    """The result of a solve. It has SciPy's fields, as attributes and as keys, and a few more."""

    #: The times, of shape (m,).
    t: Array
    #: The states, of shape (n, m). A filter gives its mean.
    y: Array
    #: With 'EK0' or 'EK1', the standard deviation of the solver's error in each entry of `y`.
    std: Array | None = None
    #: With `dense_output`, the solution as a function of time.
    sol: OdeSolution | None = None
    #: For each event, the times at which it fired and the states there.
    t_events: list[Array] | None = None
    y_events: list[Array] | None = None
    #: The evaluations of the function or its graph, the Jacobians, and the factorisations.
    nfev: int
    njev: int
    nlu: int
    #: 0 at the end of the span, 1 at a terminal event, and -1 after a failure.
    status: int = 0
    success: bool = True
    message: str = "The solver successfully reached the end of the integration interval."
    #: The kind of failure, such as 'StepTooSmall'.
    failure: str | None = None
    #: Whether the function ran as a graph. If it was called back, `reason` says why.
    traced: bool = True
    reason: str | None = None
    _posterior: OdeSolution | None = None

    _KEYS = ("message", "success", "status", "t", "y", "sol", "t_events", "y_events", "nfev", "njev", "nlu", "traced")

    def _complete(self, rest: dict[str, Any], event_count: int | None, *, dense: bool, is_complex: bool) -> None:
        """Takes the compiled module's further fields."""
        self.y, fired, path = _joined(self.y, is_complex), rest.pop("events", []), rest.pop("dense", None)
        if event_count is not None:
            own = [[row for row in fired if row[0] == index] for index in range(event_count)]
            self.t_events = [np.array([row[1] for row in rows]) for rows in own]
            self.y_events = [np.array([_joined(row[2], is_complex) for row in rows]) for rows in own]
        if any(row[3] for row in fired):
            self.status, self.message = 1, "A termination event occurred."
        if dense:
            self.sol = OdeSolution(path, is_complex)
        if "std" in rest:
            self.std, self._posterior = _joined(rest.pop("std"), is_complex), OdeSolution(path, is_complex)
        vars(self).update(rest)

    def _distribution(self) -> OdeSolution:
        if self._posterior is None:
            raise ValueError("only the methods 'EK0' and 'EK1' give a distribution")
        return self._posterior

    def sample(self, size: int | None = None, *, t: ArrayLike | None = None, seed: Any = None) -> Array:
        """Joint samples of a filter's posterior: of shape (size, n, m), or (n, m) without a size.

        Times other than the result's own need `dense_output`. `seed` is what `numpy.random.default_rng` takes.
        """
        posterior, times = self._distribution(), self.t if t is None else np.atleast_1d(t)
        seeds = np.random.default_rng(seed).integers(2**63, size=1 if size is None else size)
        samples = np.empty((len(seeds), len(self.y), len(times)), self.y.dtype)
        for place, own in enumerate(seeds):
            samples[place] = _joined(posterior._dense.sample(times, int(own)), posterior._is_complex)
        return samples[0] if size is None else samples

    def cov(self, t: float) -> Array:
        """A filter's covariance between the components at one time. A complex one counts as two."""
        return self._distribution()._dense.covariance(t)

    def plot(self, components: Sequence[int] | Sequence[str] | None = None, title: str = "") -> Picture:
        """The components over time, with a filter's in bands of two deviations.

        `components` are indices, or a name for each of the first. By default the first eight are drawn.
        """
        chosen = range(min(len(self.y), _MOST_CURVES)) if components is None else components
        named: list[tuple[str, Any]] = [
            (c, place) if isinstance(c, str) else (f"y[{c}]", c) for place, c in enumerate(chosen)
        ]
        t, y, std = self.t, self.y, self.std
        if self.sol is not None and self.sol.n_segments > 0:
            steps = self.sol.n_segments
            t = np.interp(np.linspace(0, steps, max(steps + 1, _PICTURE_TIMES)), range(steps + 1), self.sol.ts)
            y, std = self.sol(t), None if std is None else self.sol.std(t)
        parts = {"Re ": np.real, "Im ": np.imag} if y.dtype.kind == "c" else {"": np.real}
        curves = [
            (prefix + name, part(y[i]).tolist(), None if std is None else part(std[i]).tolist())
            for name, i in named
            for prefix, part in parts.items()
        ]
        title = title or ("Solution" if std is None else "Posterior, within two deviations")
        return Picture(draw_curves(title, t.tolist(), curves, len(t) < 100))

    def _repr_svg_(self) -> str | None:
        # A failure shows its message.
        return self.plot().svg if self.success and self.y.size else None

    def __iter__(self) -> Iterator[str]:
        yield from self._KEYS
        yield from (name for name in ("reason", "failure", "std") if getattr(self, name) is not None)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, name: str) -> Any:
        if name not in self._KEYS and name not in vars(self):
            raise KeyError(name)
        return getattr(self, name)

    def __setitem__(self, name: str, value: Any) -> None:
        setattr(self, name, value)

    def __repr__(self) -> str:
        return shown(self)


@dataclass(frozen=True, repr=False, eq=False)
class BatchResult:
    """The result of `Model.batch`."""

    #: The times, of shape (m,).
    t: Array
    #: By member, component and time. A member that failed has NaN from there on.
    y: Array
    #: For each member, whether it reached the end.
    success: Array
    #: The cause of each failure, by member.
    messages: dict[int, str]
    #: A filter's deviations, laid out as `y` is.
    std: Array | None
    #: How many members were solved one at a time, and not on SIMD lanes or the GPU.
    solved_alone: int

    def __repr__(self) -> str:
        failures = {f"member {member}": message for member, message in list(self.messages.items())[:3]}
        summary = f"{self.success.sum()} of {len(self.success)} succeeded"
        return shown({"members": summary, **failures, "t": self.t, "y": f"an array of shape {self.y.shape}"})


@dataclass(frozen=True, eq=False)
class Summary:
    """The result of `Model.summary` and of `Model.uncertain`. Each statistic is by component and time."""

    #: The times, of shape (m,).
    t: Array
    mean: Array
    #: For a filter, it takes in the solver's error.
    std: Array
    #: A filter's own share of that.
    solver_std: Array
    #: The levels of the quantiles, and those by level, component and time.
    levels: Array
    quantiles: Array

    def __repr__(self) -> str:
        return shown({"t": self.t, "mean": self.mean, "std": self.std, "levels": self.levels})


class BatchError(RuntimeError):
    """Some members failed, so the statistics of the rest are no fair sample. `partial` has those."""

    partial: Summary


@dataclass(frozen=True, eq=False)
class Gradient:
    """The result of `Model.gradient`."""

    loss: float
    #: The derivatives by the arguments, laid out as those are. What is no parameter has `None`.
    args: tuple[Any, ...]
    #: Those by the initial state.
    y0: Array
