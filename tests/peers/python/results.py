"""Stored measurements, and times at equal error."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PROBLEMS: dict[str, dict[str, Any]] = json.loads((ROOT.parent / "reference/problems.json").read_text())
ERRORS = (1e-3, 1e-6, 1e-9)

Row = dict[str, Any]


def parse(text: str) -> list[Row]:
    return [json.loads(line) for line in text.splitlines()]


def read(file: Path) -> list[Row]:
    return parse(file.read_text()) if file.exists() else []


def fastest(rows: list[Row]) -> list[Row]:
    """Each measurement once, with its least time."""
    best: dict[tuple[Any, ...], Row] = {}
    for row in rows:
        key = tuple(row.get(name) for name in ("library", "method", "problem", "rtol", "error"))
        if key not in best or row["seconds"] < best[key]["seconds"]:
            best[key] = row
    return list(best.values())


@dataclass(frozen=True, order=True)
class Time:
    seconds: float
    method: str
    library: str
    bound: bool  # the cheapest run already beats the error

    def __str__(self) -> str:
        micro = self.seconds * 1e6
        return "<" * self.bound + (f"{micro:,.0f}" if micro >= 100 else f"{micro:#.3g}")


def time_at(rows: list[Row], target: float) -> Time | None:
    """One method's time at an error, from its front in log-log space. Never extrapolates."""
    above: tuple[float, float] | None = None  # the last point of the front that misses the target
    for seconds, error in sorted((row["seconds"], row["error"]) for row in rows):
        if error <= target:
            if above is not None:
                share = math.log(above[1] / target) / math.log(above[1] / max(error, 1e-17))
                seconds = above[0] * (seconds / above[0]) ** share
            return Time(seconds, rows[0]["method"], rows[0]["library"], above is None)
        if above is None or error < above[1]:
            above = seconds, error
    return None


class Results:
    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.sweeps: dict[str, dict[str, dict[str, list[Row]]]] = defaultdict(dict)
        for row in rows:
            if "error" in row and not row["method"].endswith("_fixed"):
                methods = self.sweeps[row["problem"]].setdefault(row["library"], {})
                methods.setdefault(row["method"], []).append(row)

    def best(self, problem: str, error: float, libraries: Iterable[str], method: str = "") -> Time | None:
        """The least time over the libraries' methods, or of the one that is named."""
        sweeps = (self.sweeps[problem].get(library, {}) for library in libraries)
        fronts = (rows for methods in sweeps for name, rows in methods.items() if method in ("", name))
        return min((time for rows in fronts if (time := time_at(rows, error))), default=None)

    def single(self, library: str, method: str, problem: str) -> Row | None:
        key = library, method, problem
        return next((r for r in self.rows if (r["library"], r["method"], r["problem"]) == key), None)

    def front(self, problem: str, library: str) -> list[tuple[float, float]]:
        """The (error, seconds) of the library's runs that none of its others beats in both."""
        front: list[tuple[float, float]] = []
        rows = (row for sweep in self.sweeps[problem][library].values() for row in sweep)
        for seconds, error in sorted((row["seconds"], row["error"]) for row in rows):
            if error < (front[-1][0] if front else 1):
                front.append((error, seconds))
        return front
