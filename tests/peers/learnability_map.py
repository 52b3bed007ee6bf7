"""Compare kutta's 512 x 512 map of all roots with numpy's batched companion eigenvalues, on one core.

Run from the repository's root: python3 tests/peers/learnability_map.py
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from numpy.typing import NDArray

Roots = NDArray[np.complex128]
POLYNOMIALS = {
    "Rk4": [1, 1, 1 / 2, 1 / 6, 1 / 24],
    "Dopri5": [1, 1, 1 / 2, 1 / 6, 1 / 24, 1 / 120, 1 / 600],
}


def with_numpy(polynomial: list[float]) -> tuple[float, Roots]:
    axis = np.linspace(-3, 3, 512)
    z = (axis[None, :] + 1j * axis[:, None]).ravel()
    degree = len(polynomial) - 1
    companion = np.tile(np.eye(degree, k=-1, dtype=complex), (z.size, 1, 1))
    companion[:, :, -1] = -np.array(polynomial[:-1]) / polynomial[-1]
    companion[:, 0, -1] = np.expm1(z) / polynomial[-1]
    start = time.process_time()
    roots = np.linalg.eigvals(companion)
    return time.process_time() - start, roots


def with_kutta(name: str) -> tuple[float, Roots]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "roots"
        command = ["cargo", "run", "-q", "--release", "-p", "generated-examples", "--example", "map_speed"]
        seconds = float(subprocess.check_output([*command, name, str(path)]))
        return seconds, np.fromfile(path, "<c16").reshape(512 * 512, -1)


def main() -> None:
    for name, polynomial in POLYNOMIALS.items():
        ours, found = with_kutta(name)
        theirs, expected = with_numpy(polynomial)
        distances = np.abs(found[:, :, None] - expected[:, None, :]).min(axis=1)
        difference = (distances / np.abs(expected)).max()
        print(f"{name}: kutta {ours:.3f} s, numpy {theirs:.2f} s, {theirs / ours:.0f}x; differ by {difference:.0e}")


if __name__ == "__main__":
    main()
