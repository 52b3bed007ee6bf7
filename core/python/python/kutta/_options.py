"""The rarer options of a solve, in the form in which the compiled module takes them."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from ._arguments import Array, Function, in_parts, on_parts, warn
from ._kutta import Callback

Events = Function | Iterable[Function] | None


class Options(TypedDict, total=False):
    """The keywords that every solve takes. `solve_ivp` explains them."""

    first_step: float | None
    max_step: float
    min_step: float
    jac: Any
    jac_sparsity: Any
    lband: int | None
    uband: int | None
    mass: Any
    doses: Iterable[tuple[float, int, float]]
    stops: ArrayLike
    fixed_step: float
    max_steps: int
    second_order: bool
    order: int
    calibration: Literal["checked", "dynamic", "global"]
    smooth: bool
    diagonal: bool


def _square(matrix: Any, name: str, start: Array) -> Any:
    if not hasattr(matrix, "tocoo"):
        matrix = np.asarray(matrix, dtype=start.dtype)
        matrix = matrix.reshape(1, 1) if matrix.size == 1 else matrix
    if matrix.shape != (shape := (len(start), len(start))):
        raise ValueError(f"`{name}` is expected to have shape {shape}, but actually has {matrix.shape}.")
    return matrix


def _flat_terms(rows: Array, columns: Array, values: Array, start: Array) -> Array:
    """The row, column and value of each entry in turn. A complex one is a block for the real and imaginary parts."""
    blocks = [(rows, columns, values.real)]
    if start.dtype.kind == "c":
        parts = [(0, 0, values.real), (0, 1, -values.imag), (1, 0, values.imag), (1, 1, values.real)]
        blocks = [(2 * rows + i, 2 * columns + j, part) for i, j, part in parts]
    return np.concatenate([np.column_stack(block) for block in blocks], dtype=float).ravel()


def terms(matrix: Any, name: str, start: Array) -> Array:
    matrix = _square(matrix, name, start)
    if hasattr(matrix, "tocoo"):
        entries = matrix.tocoo()
        return _flat_terms(entries.row, entries.col, entries.data.astype(start.dtype), start)
    rows, columns = np.nonzero(matrix)
    return _flat_terms(rows, columns, matrix[rows, columns], start)


def band(below: int | None, above: int | None, start: Array) -> Array:
    """The terms of a banded pattern. As in SciPy, a side that is not given has none."""
    size, widths = len(start), [operator.index(width or 0) for width in (below, above)]
    if min(widths) < 0:
        raise ValueError("`lband` and `uband` must not be negative.")
    rows, offsets = np.meshgrid(np.arange(size), np.arange(-min(widths[0], size), min(widths[1], size) + 1))
    inside = (rows + offsets >= 0) & (rows + offsets < size)
    return _flat_terms(rows[inside], (rows + offsets)[inside], np.ones(inside.sum()), start)


def jacobian(jac: Any, t0: float, start: Array, args: Sequence[Any]) -> dict[str, Callback]:
    """Its entry among the extras."""
    first = jac(t0, start.copy(), *args) if callable(jac) else jac
    is_dense = not hasattr(first, "tocoo") and start.dtype.kind != "c"

    def flat(matrix: Any) -> Any:
        return _square(matrix, "jac", start).ravel(order="F") if is_dense else terms(matrix, "jac", start)

    constant = flat(first)
    function = (lambda t, y: flat(jac(t, y.view(start.dtype), *args))) if callable(jac) else lambda t, y: constant
    return {"jac" if is_dense else "sparse_jac": Callback(function, [])}


def event(condition: Function, start: Array, args: Sequence[Any]) -> tuple[Callback, float, int, Callback | None]:
    terminal, action = getattr(condition, "terminal", None) or 0, getattr(condition, "action", None)
    if not callable(condition):
        raise TypeError(f"an event is a function, not {condition!r}")
    if int(terminal) != terminal or terminal < 0:
        raise ValueError("The `terminal` attribute of each event must be a boolean or positive integer.")
    direction = float(getattr(condition, "direction", 0))
    if start.dtype.kind == "c":
        condition, action = on_parts(condition), action and in_parts(action)
    return Callback(condition, args), direction, int(terminal), action and Callback(action, args)


def dose_rows(rows: Any, size: int) -> Iterator[tuple[float, int, Any]]:
    for row in rows.itertuples(index=False) if hasattr(rows, "itertuples") else rows:
        if not hasattr(row, "__len__") or len(row) != 3 or not isinstance(row[0], int | float | np.number):
            raise ValueError(
                f"a dose is one fixed time, a component and an amount, but is {row}; write a lag as a branch"
            )
        t, component, amount = row
        if component not in range(-size, size):
            raise ValueError(f"the dose at t = {t} is for component {component}, but there are {size}")
        yield float(t), int(component) % size, amount


def doses(rows: Any, start: Array) -> list[tuple[float, int, float]]:
    given = list(dose_rows(rows, len(start)))
    if start.dtype.kind != "c":
        return [(t, i, float(amount)) for t, i, amount in given]
    parts = [(t, 2 * i, complex(amount)) for t, i, amount in given]
    return [(t, i, amount.real) for t, i, amount in parts] + [(t, i + 1, amount.imag) for t, i, amount in parts]


def listed(events: Events) -> list[Function]:
    return [] if events is None else [events] if callable(events) else list(events)


def extras(
    options: dict[str, Any], span: Sequence[float], start: Array, args: Sequence[Any], *, is_traced: bool
) -> dict[str, Any]:
    """Checks `options`, which include `events` and `dense_output`, and warns of those that nothing reads."""
    found: dict[str, Any] = {}
    unused = []
    for name, value in options.items():
        match name:
            case _ if value is None:
                pass
            case "first_step" if value > abs(span[1] - span[0]):
                raise ValueError("`first_step` exceeds bounds.")
            case "first_step" | "max_step" | "fixed_step":
                if not value > 0:
                    raise ValueError(f"`{name}` must be positive.")
                found[name] = float(value)
            case "max_steps":
                if operator.index(value) < 1:
                    raise ValueError("`max_steps` must be positive.")
                found[name] = min(value, 2**60)
            case "dense_output" | "second_order":
                found[name] = bool(value)
            case "stops":
                found[name] = np.atleast_1d(value)
            case "mass":
                found[name] = terms(value, name, start)
            case "doses":
                found[name] = doses(value, start)
            case "events":
                found[name] = [event(condition, start, args) for condition in value]
            case "lband" | "uband" if not is_traced:
                found["pattern"] = band(options.get("lband"), options.get("uband"), start)
            case "jac_sparsity" if not is_traced:
                found["pattern"] = terms(value, name, start)
            case "jac" if options.get("lband") is None and options.get("uband") is None:
                # A graph has the exact one, but a mistake in the argument is still reported.
                checked = jacobian(value, span[0], start, args)
                found.update({} if is_traced else checked)
            case "jac" | "jac_sparsity" | "lband" | "uband" | "min_step":
                pass
            case _:
                unused.append(f"`{name}`")
    if unused:
        warn(f"The following arguments have no effect for a chosen solver: {', '.join(unused)}.")
    return found
