"""Where a batch runs, and what it gives."""

import ctypes
import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arguments import Array
from ._options import Options
from ._results import BatchError, Summary


class BatchOptions(Options, total=False):
    """The keywords that every batch takes. `Model.batch` explains them."""

    args: Sequence[Any] | None
    rtol: ArrayLike | None
    atol: ArrayLike | None

    threads: int | None
    device: str | None
    dtype: DTypeLike


@functools.cache
def _load_compiler() -> list[ctypes.CDLL]:
    """The extra `cuda` installs NVRTC where the system does not look for libraries. Once it is loaded, it is found."""
    import importlib.metadata  # It would double the time to import kutta.

    packages = importlib.metadata.distributions(name="nvidia-cuda-nvrtc-cu12")
    files = sorted((file for package in packages for file in package.files or ()), key=lambda file: file.name)
    return [ctypes.CDLL(str(file.locate())) for file in files if re.fullmatch(_COMPILER, file.name)]


_COMPILER = r"(lib)?nvrtc(-builtins)?[\d_]*\.(so[.\d]*|dll)"


def checked(options: BatchOptions) -> dict[str, Any]:
    """A copy. An option that is dropped would change what is computed, so none is."""
    for name in options.keys() - BatchOptions.__optional_keys__:
        advice = "; call `solve` for each member" if name == "events" else ""
        raise TypeError(f"a batch has no option `{name}`{advice}")
    return dict(options)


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


def summary_of(times: Array, levels: list[float], arrays: Sequence[Array], cause: str | None) -> Summary:
    stacked = np.reshape(arrays, (len(arrays), len(times), -1)).swapaxes(1, 2)
    summary = Summary(times, stacked[0], stacked[1], stacked[2], np.array(levels), stacked[3:])
    if cause is None:
        return summary
    error = BatchError(cause)
    error.partial = summary
    raise error
