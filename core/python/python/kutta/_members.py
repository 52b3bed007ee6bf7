"""How the members of a batch differ: by columns of numbers, or by Gaussian uncertainty."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arguments import Array
from ._covariance import of_inputs
from ._options import dose_rows
from ._parameters import Level, Parameters

_NUMBERS = int, float, np.number, np.ndarray


@dataclass
class Leaf:
    """A part of the arguments that holds no others. `own` is what the model was traced with."""

    name: str
    own: Any
    given: Any


def _parts(name: str, own: Any, given: Any) -> dict[Any, Any] | None:
    """What `given` has in the place of each part of a dictionary, a list or a tuple."""
    if type(own) is dict:
        if isinstance(given, list):
            return {key: [row[key] for row in given] for key in own}
        if missing := [key for key in own if not hasattr(given, "keys") or key not in given]:
            raise ValueError(f"{name} has no entry {missing[0]!r}")
        return {key: given[key] for key in own}
    if not isinstance(own, list | tuple):
        return None
    if isinstance(given, list | tuple) and len(given) == len(own):
        is_square = len(own) > 1 and all(isinstance(part, list | tuple) and len(part) == len(own) for part in given)
        if is_square and not any(isinstance(part, list | tuple | np.ndarray) for part in own):
            raise ValueError(f"{name} could be rows or columns; give an array with a row for each member")
        return dict(enumerate(given))
    rows = np.asarray(given)
    if rows.shape[-1:] != (len(own),) or rows.ndim > 2:
        raise ValueError(f"{name} has {len(own)} entries, but was given the shape {rows.shape}")
    return dict(enumerate(rows.T))


def leaves(name: str, own: Any, given: Any) -> Iterator[Leaf]:
    """In the order of the parameters."""
    parts = None if given is None else _parts(name, own, given)
    if parts is None:
        yield Leaf(name, own, given)
    for key, part in (parts or {}).items():
        yield from leaves(f"{name}[{key!r}]", own[key], part)


def _rebuilt(own: Any, values: Iterator[Any]) -> Any:
    if type(own) is dict:
        return {key: _rebuilt(part, values) for key, part in own.items()}
    if isinstance(own, list | tuple):
        return getattr(own, "_make", type(own))([_rebuilt(part, values) for part in own])
    return next(values)


def _places(parts: Iterable[tuple[str, Any, bool]], level: Level, count: int) -> Iterator[range]:
    """Where the numbers of each named part lie among `count` parameters. All of one that varies must be there."""
    first = 0
    for name, part, varies in parts:
        own = Parameters([part], level)
        if varies and (own.constants or first + len(own.values) > count):
            raise ValueError(f"{name} cannot vary, since it could not be traced as finite numbers")
        yield range(first, first := first + len(own.values))


def _rows(leaf: Leaf) -> Array | None:
    """Its numbers with the members in front, unless they all share it."""
    if not isinstance(leaf.own, _NUMBERS):
        inner = getattr(leaf.given, "__dict__", {}), getattr(leaf.own, "__dict__", {})
        if any(np.ndim(x) > np.ndim(inner[1].get(key, 0)) for key, x in inner[0].items() if isinstance(x, np.ndarray)):
            raise ValueError(f"{leaf.name} cannot vary in a {type(leaf.own).__name__}; use a dictionary or a tuple")
        return None
    shape, own = np.shape(leaf.given), np.shape(leaf.own)
    if shape == own:
        return None
    if shape[1:] != own and (own, shape[1:]) != ((), (1,)):
        raise ValueError(f"{leaf.name} has the shape {own}, or that with the members in front, but was given {shape}")
    return np.asarray(leaf.given, float).reshape(shape[0], *own)


class Listed:
    """Members whose starts, arguments and doses are given, some of them with an axis for the members in front."""

    def __init__(self, y0: ArrayLike, args: Sequence[Any], traced: Sequence[Any], doses: Any) -> None:
        self._starts, self._leaves = np.atleast_2d(y0), _all_leaves("args", traced, args)
        self._rows, self.doses = [_rows(leaf) for leaf in self._leaves], _doses(doses, self._starts.shape[-1])
        sizes = {leaf.name: len(rows) for leaf, rows in zip(self._leaves, self._rows, strict=True) if rows is not None}
        sizes |= {f"the dose at t = {t}": len(amounts) for t, _, amounts in self.doses if len(amounts) != 1}
        sizes |= {"y0": len(self._starts)} if np.ndim(y0) > 1 else {}
        if len(set(sizes.values())) > 1 or 0 in sizes.values() or self._starts.ndim != 2:
            raise ValueError(f"a batch needs one number of members, which is not zero, but has {sizes}")
        self.count, self.start = max(sizes.values(), default=1), self._starts[0]
        # The first member only stands for the layout, in which a number that is not finite would be no parameter.
        self._first = [
            leaf.given if rows is None else _like(leaf.own, np.nan_to_num(rows[0]))
            for leaf, rows in zip(self._leaves, self._rows, strict=True)
        ]
        self.args = _rebuilt(list(traced), iter(self._first))

    def packed(self, level: Level, count: int) -> tuple[Any, ...]:
        every = zip(self._leaves, self._first, self._rows, strict=True)
        places = _places([(leaf.name, first, rows is not None) for leaf, first, rows in every], level, count)
        swept: list[tuple[int, Array]] = []
        for rows, place in zip(self._rows, places, strict=True):
            if rows is not None:
                swept += zip(place, np.ascontiguousarray(rows.reshape(self.count, -1).T), strict=True)
        if swept and len(self._starts) < self.count:
            return None, swept
        return np.broadcast_to(np.asarray(self._starts, float), (self.count, len(self.start))).ravel(), swept


class Uncertain:
    """Members that are Gaussian about one start and one set of arguments."""

    def __init__(self, y0: ArrayLike, args: Sequence[Any], spread: Mapping[str, Any], rule: tuple[Any, ...]) -> None:
        self.start, self.args, self._rule = y0, args, rule
        self._start_std, self._stds, self._covariance = spread["y0_std"], spread["args_std"], spread["covariance"]
        self.doses = _doses(spread["doses"], np.size(y0))
        if any(len(amounts) != 1 for _, _, amounts in self.doses):
            raise ValueError("with uncertain inputs, each dose is one number")
        if self._start_std is None and self._stds is None and self._covariance is None:
            raise ValueError("nothing is uncertain; give `y0_std`, `args_std` or `covariance`")

    def packed(self, level: Level, count: int) -> tuple[Any, ...]:
        size = count + np.size(self.start)
        stds = np.zeros(size)
        parts = [] if self._stds is None else _all_leaves("args_std", self.args, _filled(self.args, self._stds))
        places = _places([(leaf.name, leaf.own, leaf.given is not None) for leaf in parts], level, count)
        start = Leaf("y0_std", None, self._start_std), range(count, size)
        for leaf, place in (*zip(parts, places, strict=True), start):
            given = np.ravel(np.asarray(0.0 if leaf.given is None else leaf.given, float))
            if len(given) not in (1, len(place)) or not (given >= 0).all():
                raise ValueError(f"{leaf.name} needs {len(place)} deviations that are not negative, but is {given}")
            stds[place.start : place.stop] = given
        covariance = 0.0 if self._covariance is None else of_inputs(self._covariance, count, size)
        return (covariance + np.diag(stds**2)).ravel().tolist(), *self._rule


def _all_leaves(name: str, own: Sequence[Any], given: Sequence[Any]) -> list[Leaf]:
    if np.isscalar(given) or len(given) != len(own):
        raise ValueError(f"`{name}` needs an entry for each of the model's {len(own)} arguments")
    return [leaf for k, pair in enumerate(zip(own, given, strict=True)) for leaf in leaves(f"{name}[{k}]", *pair)]


def _filled(args: Sequence[Any], stds: Any) -> Any:
    """Deviations, with `None` for each entry of a dictionary that they leave out."""
    if not isinstance(stds, list | tuple) or len(stds) != len(args):
        return stds
    for own, std in zip(args, stds, strict=True):
        if type(own) is dict and isinstance(std, dict) and std.keys() - own.keys():
            raise ValueError(f"`args_std` has the entries {sorted(std.keys() - own.keys())}, which `args` lack")
    return [
        dict.fromkeys(own) | std if type(own) is dict and isinstance(std, dict) else std
        for own, std in zip(args, stds, strict=True)
    ]


def _like(own: Any, numbers: Array) -> Any:
    return numbers if isinstance(own, np.ndarray) else float(numbers)


def _doses(rows: Any, size: int) -> list[tuple[float, int, list[float]]]:
    doses = [
        (t, i, np.ravel(np.asarray(amounts, float))) for t, i, amounts in dose_rows(() if rows is None else rows, size)
    ]
    for t, _, amounts in doses:
        if not np.isfinite(amounts).all():
            raise ValueError(f"the dose at t = {t} needs finite amounts")
    return [(t, i, amounts.tolist()) for t, i, amounts in doses]
