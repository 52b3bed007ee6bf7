"""The members of a batch and the place where it runs, as the compiled module takes them."""

import ctypes
import functools
import importlib.metadata
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arguments import Array
from ._options import Options
from ._parameters import Level, Parameters
from ._results import BatchError, Summary


class BatchOptions(Options, total=False):
    """The keywords that every batch takes. `Model.batch` explains them."""

    args: Sequence[Any] | None
    rtol: ArrayLike | None
    atol: ArrayLike | None
    events: Any
    threads: int | None
    device: str | None
    dtype: DTypeLike


@functools.cache
def _load_compiler() -> list[ctypes.CDLL]:
    """The extra `cuda` installs NVRTC where the system does not look for libraries. Once it is loaded, it is found."""
    packages = importlib.metadata.distributions(name="nvidia-cuda-nvrtc-cu12")
    files = sorted((file for package in packages for file in package.files or ()), key=lambda file: file.name)
    return [ctypes.CDLL(str(file.locate())) for file in files if re.fullmatch(_COMPILER, file.name)]


_COMPILER = r"(lib)?nvrtc(-builtins)?[\d_]*\.(so[.\d]*|dll)"


def place_of(options: dict[str, Any]) -> tuple[int, tuple[int, bool] | None]:
    """Takes `threads`, `device` and `dtype` out of the options."""
    threads, device = options.pop("threads", None), options.pop("device", None)
    dtype = np.dtype(options.pop("dtype", np.float64))
    if threads is not None and not 0 < threads <= 1024:
        raise ValueError("`threads` must be from 1 to 1024")
    found = re.fullmatch(r"(cpu)|(?:cuda|gpu)(?::(\d{1,4}))?", "cpu" if device is None else str(device))
    if not found:
        raise ValueError(f"there is no device {device!r}; choose 'cpu', 'cuda' or, for instance, 'cuda:1'")
    if dtype != np.float64 and (dtype != np.float32 or found[1]):
        raise ValueError("`dtype` must be float64, or on a GPU float32")
    if found[1]:
        return threads or 0, None
    _load_compiler()
    return threads or 0, (int(found[2] or 0), dtype == np.float32)


def _varies(arg: Any, own: Any) -> bool:
    """Whether an argument has an axis more than the one that the model was traced with."""
    return isinstance(own, int | float | np.number | list | tuple | np.ndarray) and np.ndim(arg) == np.ndim(own) + 1


def _offsets(args: Sequence[Any], level: Level, wanted: Sequence[bool]) -> list[range]:
    """Where each argument's numbers lie among the parameters. All of a `wanted` one must be there."""
    places: list[range] = []
    for place, arg in enumerate(args):
        own, first = Parameters([arg], level), places[-1].stop if places else 0
        if wanted[place] and own.constants:
            raise ValueError(f"argument {place} cannot vary, since it could not be traced as numbers")
        places.append(range(first, first + len(own.values)))
    return places


class Listed:
    """Members whose starts and arguments are given, some of them with an axis for the members in front."""

    def __init__(self, y0: ArrayLike, args: Sequence[Any], traced: Sequence[Any], levels: ArrayLike | None) -> None:
        if len(args) != len(traced):
            raise ValueError(f"the model takes {len(traced)} arguments, but was given {len(args)}")
        self._starts, self._varies = np.atleast_2d(y0), [_varies(*pair) for pair in zip(args, traced, strict=True)]
        self._args = [np.asarray(arg, float) if vary else arg for arg, vary in zip(args, self._varies, strict=True)]
        every = zip((self._starts, *self._args), (np.ndim(y0) > 1, *self._varies), strict=True)
        counts = {len(arg) for arg, vary in every if vary}
        if len(counts) > 1 or 0 in counts or self._starts.ndim != 2:
            raise ValueError(f"`y0` and `args` must have one number of members, but have {sorted(counts)}")
        self.count = max(counts, default=1)
        self.start = self._starts[0]
        self.args = [arg[0] if vary else arg for arg, vary in zip(self._args, self._varies, strict=True)]
        self._levels = None if levels is None else np.asarray(levels, float).ravel().tolist()

    def packed(self, level: Level) -> tuple[Any, ...]:
        swept: list[tuple[int, Array]] = []
        for arg, vary, place in zip(self._args, self._varies, _offsets(self.args, level, self._varies), strict=True):
            if vary:
                swept += zip(place, np.ascontiguousarray(arg.reshape(self.count, -1).T), strict=True)
        is_shared = len(self._starts) < self.count
        return None if is_shared else np.ascontiguousarray(self._starts, float).ravel(), swept, self._levels


class Uncertain:
    """Members that are Gaussian about one start and one set of arguments."""

    def __init__(self, y0: ArrayLike, args: Sequence[Any], stds: tuple[Any, Any], rule: tuple[Any, ...]) -> None:
        if stds[0] is None and stds[1] is None:
            raise ValueError("nothing is uncertain; give `y0_std` or `args_std`")
        self.start, self.args, self._rule = y0, args, rule
        self._start_std, self._stds = stds[0], [None] * len(args) if stds[1] is None else stds[1]
        if np.isscalar(self._stds) or len(self._stds) != len(args):
            raise ValueError(f"`args_std` needs an entry for each of the {len(args)} arguments, which may be None")

    def packed(self, level: Level) -> tuple[Any, ...]:
        def spread(std: Any, count: int, name: str) -> list[float]:
            values = np.ravel(np.asarray(0.0 if std is None else std, float))
            if len(values) not in (1, count):
                raise ValueError(f"{name} has {count} numbers, but {len(values)} deviations")
            return list(np.broadcast_to(values, count))

        places = _offsets(self.args, level, [std is not None for std in self._stds])
        stds = [spread(self._stds[k], len(place), f"argument {k}") for k, place in enumerate(places)]
        return spread(self._start_std, np.size(self.start), "`y0`"), [x for std in stds for x in std], *self._rule


def summary_of(times: Array, arrays: Sequence[Array], cause: str | None) -> Summary:
    stacked = np.reshape(arrays, (len(arrays), len(times), -1)).swapaxes(1, 2)
    summary = Summary(times, stacked[0], stacked[1], stacked[2], stacked[3:])
    if cause is None:
        return summary
    error = BatchError(cause)
    error.partial = summary
    raise error
