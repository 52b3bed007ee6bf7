"""Methods: by name, and as tableaus."""

import functools
import os
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._arguments import Array
from ._kutta import Method, draw_method
from ._results import Picture, as_html

_CATALOG = dict(Method.catalog())
_SCIPY = {"RK23": "Bs3", "RK45": "Dopri5", "DOP853": "Dop853", "Radau": "Radau5"}
_FILTER_ORDERS = {"EK0": 4, "EK1": 5}

#: The methods that take no options of their own.
PLAIN: dict[str, Method] = {
    **dict.fromkeys(["Auto", "LSODA", "BDF"], Method.auto()),
    "Stabilised": Method.stabilised(),
    **{name: _CATALOG[own] for name, own in _SCIPY.items()},
    **_CATALOG,
}


def _folded(name: object) -> str:
    return str(name).lower().replace("_", "").replace("-", "")


def _known(name: str, names: list[str]) -> str:
    if found := [known for known in names if _folded(known) == _folded(name)]:
        return found[0]
    import difflib

    near = difflib.get_close_matches(_folded(name), [_folded(known) for known in names], n=1)
    hint = f" Did you mean {_known(near[0], names)!r}?" if near else ""
    raise ValueError(f"`method` must be one of {', '.join(names)} or a Tableau, not {name!r}.{hint}")


def find(method: object, options: dict[str, Any]) -> Method:
    """The method that a user names. A filter takes its own entries out of `options`."""
    if isinstance(method, Tableau):
        return method._method
    if isinstance(method, type) and method.__module__.startswith("scipy."):
        method = method.__name__
    name = _known(str(method), [*PLAIN, *_FILTER_ORDERS])
    if name in PLAIN:
        return PLAIN[name]
    order, calibration = options.pop("order", _FILTER_ORDERS[name]), options.pop("calibration", "checked")
    smooth, diagonal = bool(options.pop("smooth", True)), bool(options.pop("diagonal", False))
    return Method.filter(name == "EK1", order, calibration, smooth, diagonal)


def methods() -> dict[str, "Tableau"]:
    """The catalog, by name. Each name is a valid `method`."""
    return {name: Tableau(name) for name in _CATALOG}


# A checked tableau is never freed, so each text is checked once.
_parse = functools.cache(Method.parse)


class Tableau:
    """A method, with properties that were computed in exact arithmetic. It is a valid `method` of any solve.

    Takes a declaration in the grammar of Rust's `tableau!`, the path of a file that holds one, or a name from the
    catalog. A mistake, or a false claim such as `#[order(3)]`, raises `TableauError` with its line and column.

    >>> heun = Tableau("struct Mine { 0 | ; 1 | 1; --- | 1/2, 1/2; }")
    >>> heun.order, heun.stability_formula
    (2, '1 + z + z^2/2')
    """

    name: str
    summary: str
    family: str
    #: Whether `a`, `b` and `c` are the whole method, as they are in a plain Runge-Kutta method.
    is_butcher: bool
    a: Array
    b: Array
    c: Array
    #: The embedded weights less `b`, or empty.
    error_weights: Array
    stages: int
    order: int
    order_is_lower_bound: bool
    embedded_order: int | None
    dense_order: int | None
    stage_order: int
    explicit: bool
    fsal: bool
    stiffly_accurate: bool
    a_stable: bool
    l_stable: bool
    algebraically_stable: bool
    symplectic: bool
    real_stability_interval: float
    imaginary_stability_interval: float
    ssp_coefficient: float
    principal_error_norm: float
    rounded: bool
    order_residual: float
    stability_numerator: Array
    stability_denominator: Array
    stability_formula: str
    learnability_order: int
    learnability_constant: float
    learnability_equation: str
    printed: str
    _text: str
    _method: Method

    def __init__(self, text: str | os.PathLike[str]) -> None:
        if isinstance(text, os.PathLike):
            with open(text, encoding="utf-8-sig") as file:
                text = file.read()
        if not isinstance(text, str):
            raise TypeError(f"a Tableau is made from text or a path, not from {type(text).__name__}")
        method = PLAIN[_known(text, [*_CATALOG, *_SCIPY])] if text.isidentifier() else _parse(text)
        properties = method.properties()
        for value in properties.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        vars(self).update(properties, _text=text, _method=method)

    def stability(self, z: ArrayLike) -> Any:
        """R(z), the factor by which a step multiplies the solution of `y' = lambda y`, at each `z = h lambda`."""
        points = np.asarray(z, dtype=complex)
        return np.reshape(self._method.stability(points.ravel().tolist()), points.shape)[()]

    def plot(self, kind: Literal["stability", "order_star", "learnability"] = "stability") -> Picture:
        """Its region of stability, its order star or its map of learnability."""
        return Picture(draw_method(self._method, kind))

    def _repr_html_(self) -> str:
        return as_html(repr(self), self.plot().svg)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Tableau cannot be changed; declare another")

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Tableau, (self._text,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tableau) and self._method is other._method

    def __hash__(self) -> int:
        return id(self._method)

    def __repr__(self) -> str:
        flags = {"explicit": self.explicit, "A-stable": self.a_stable, "L-stable": self.l_stable}
        facts = [self.family, f"order {self.order}", f"{self.stages} stages", *filter(flags.get, flags)]
        return f"{self.name}: {', '.join(facts)}\n\n{self.printed.rstrip()}\n\nR(z) = {self.stability_formula}"
