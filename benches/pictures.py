"""Reads linear pictures and measures their noise."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.float32]


def read_pfm(path: Path) -> Picture:
    """Rows from the top down."""
    with path.open("rb") as file:
        file.readline()
        width, height = map(int, file.readline().split())
        order = "<" if float(file.readline()) < 0 else ">"
        return np.fromfile(file, f"{order}f4").reshape(height, width, 3)[::-1]


def noise(a: Picture, b: Picture) -> float:
    """The mean relative variance of two renders that differ in seed alone, less the worst 0.1%."""
    error = np.sort(((a - b) ** 2 / 2 / (((a + b) / 2) ** 2 + 0.01)).ravel())
    return float(error[: int(error.size * 0.999)].mean())
