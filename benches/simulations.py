#!/usr/bin/env python3
"""Writes data as simulations would: a galaxy of particles, or a grid with a turbulent plume."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap
from numpy.typing import NDArray

PARTICLES_AT_ONCE = 1 << 20
PARTICLE = np.dtype([(name, "<f4") for name in ("x", "y", "z", "speed")])
WAVES = 40


def write_galaxy(path: Path, count: int) -> None:
    """A disc of radius 1 about the y axis, with two arms and a bulge."""
    particles = open_memmap(path, "w+", PARTICLE, (count,))

    def fill(first: int) -> None:
        random = np.random.default_rng(1 + first)
        part = particles[first : first + PARTICLES_AT_ONCE]
        radius = random.beta(1.5, 2.2, len(part))
        arm = np.pi * random.integers(0, 2, len(part))
        angle = arm + 7 * np.sqrt(radius) + random.laplace(0, 0.14 + 0.03 / (radius + 0.02))
        part["x"], part["z"] = radius * np.cos(angle), radius * np.sin(angle)
        part["y"] = random.normal(0, 0.012 + 0.05 * np.exp(-40 * radius**2))
        part["speed"] = 300 / np.sqrt(1 + 9 * radius) + random.normal(0, 6, len(part))

    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, range(0, count, PARTICLES_AT_ONCE)))


def write_plume(path: Path, side: int) -> None:
    """A cube of floats from 0 to about 1, whose plume rises along y."""
    random, grid = np.random.default_rng(1), open_memmap(path, "w+", np.float32, (side,) * 3)
    axis = ((np.arange(side) + 0.5) / side).astype(np.float32)
    sizes = np.geomspace(9, 130, WAVES)
    headings = random.normal(size=(3, WAVES, 3))
    waves = headings / np.linalg.norm(headings, axis=2, keepdims=True) * sizes[:, None]
    heights = 0.55 / sizes * np.exp(2j * np.pi * random.random((3, WAVES)))
    phases = np.exp(1j * waves[..., None] * axis).astype(np.complex64)

    def swirl(which: int, z: int) -> NDArray[np.float32]:
        along_x, along_y, along_z = phases[which].transpose(1, 0, 2)
        weights = (heights[which] * along_z[:, z]).astype(np.complex64)
        return np.asarray(((along_y.T * weights) @ along_x).real, np.float32)

    y, x = axis[:, None], axis[None, :]

    def fill(z: int) -> None:
        east, up, north = (swirl(which, z) * (0.15 + 0.6 * y) for which in range(3))
        across, height = np.hypot(x - 0.5 + east, axis[z] - 0.5 + north), y + up
        stem = 1 - across / (0.035 + 0.13 * np.abs(height))
        stem *= (height > 0.02) & (height < 0.7)
        cap = 1 - np.hypot((across - 0.15) / 0.19, (height - 0.7) / 0.17)
        grid[z] = np.clip(2.5 * np.maximum(stem, cap), 0, 1) * (1.05 - 0.9 * y)

    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, range(side)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["galaxy", "plume"])
    parser.add_argument("size", type=int, help="particles, or samples along a side")
    parser.add_argument("output", type=Path, metavar="FILE.npy")
    options = parser.parse_args()
    (write_galaxy if options.kind == "galaxy" else write_plume)(options.output, options.size)


if __name__ == "__main__":
    main()
