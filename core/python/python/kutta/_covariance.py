"""A fit's covariance, which knows where its unknowns stand in the model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arguments import Array

#: For each number in `args` and then in `y0`, the row of its unknown, or None if it was known.
#: Those of unknown doses follow.
Rows = tuple[int | None, ...]


class FitCovariance(np.ndarray[Any, np.dtype[np.float64]]):
    """Its rows are the unknowns, levels of noise too, so by their order alone they would be taken for other numbers."""

    #: Those of the experiments.
    _layouts: frozenset[Rows] = frozenset()

    @classmethod
    def of(cls, matrix: Array, layouts: Sequence[Rows]) -> "FitCovariance":
        covariance = matrix.view(cls)
        covariance._layouts = frozenset(layouts)
        return covariance

    def __array_finalize__(self, source: Any) -> None:
        # A multiple or a copy keeps its rows.
        if isinstance(source, FitCovariance) and source.shape == self.shape:
            self._layouts = source._layouts

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.of, (np.asarray(self), tuple(self._layouts))

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def of_inputs(given: Any, count: int, size: int) -> Array:
    """The covariance of `size` inputs: `count` numbers in `args`, and then the start."""
    matrix, covariance = np.atleast_2d(np.asarray(given, float)), np.zeros((size, size))
    if isinstance(given, FitCovariance) and given._layouts:
        rows, *others = given._layouts
        if others or len(rows) != size:
            cause = "experiments with different unknowns" if others else "doses, or of other `args` or `y0`"
            raise ValueError(f"`covariance` is from a fit of {cause}; select the rows and columns for these `args`")
        places, sources = [i for i, row in enumerate(rows) if row is not None], [row for row in rows if row is not None]
        covariance[np.ix_(places, places)] = matrix[np.ix_(sources, sources)]
    elif matrix.shape in ((count, count), (size, size)):
        covariance[: len(matrix), : len(matrix)] = matrix
    else:
        raise ValueError(
            f"`covariance` has the shape {matrix.shape}, but `args` have {count} numbers, or {size} with `y0`"
        )
    return covariance
