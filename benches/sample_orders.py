#!/usr/bin/env python3
"""Searches for the table ORDERS in kernels/sampler.h, and prints it.

Each pair of dimensions takes Sobol's first 256 points in an order given by a triangular matrix of
bits. The matrices are chosen, a column at a time, to lower the variance of a model integrand in
which all pairs interact and the early bounces count most, at every power of two of samples.
"""

import numpy as np
from numpy.typing import NDArray

BITS, SWEEPS, RESTARTS = 8, 6, 12
# The filter and the lens, then the light and the material at each bounce.
WEIGHTS = [0.2, 0.1, 0.2, 1.0, *(w * 0.7**bounce for bounce in range(6) for w in (0.5, 0.7))]
# Scales the weights: the higher, the more it counts that three or more pairs fit together.
INTERACTION = 0.15
# What is left of an integrand's variance with each halving of the scale. Edges give a half.
ROUGHNESS = 0.45

Bits = NDArray[np.int64]


def products(columns: Bits) -> Bits:
    """Each matrix times every index."""
    result = np.zeros((*columns.shape[:-1], 1), np.int64)
    for bit in range(BITS):
        result = np.concatenate([result, result ^ columns[..., bit, None]], -1)
    return result


def covariance(digits: Bits) -> NDArray[np.float64]:
    """Of the integrand at two points that differ in these digits, the first in the lowest bit."""
    shared = np.log2(np.where(digits, digits & -digits, 1 << 30))
    return np.asarray(1 - (2 - ROUGHNESS) * ROUGHNESS**shared)


INDICES = np.arange(1 << BITS)
PASCAL = products(np.array([sum(1 << r for r in range(BITS) if c & r == r) for c in range(BITS)]))
KERNEL = (1 + covariance(INDICES)) * (1 + covariance(PASCAL)) - 1


def cost(terms: NDArray[np.float64]) -> NDArray[np.float64]:
    """The sum of the logarithms of the variances at 8, 16 and more samples."""
    variances = [terms[..., : 1 << bits].mean(-1) - 1 for bits in range(3, BITS + 1)]
    return np.asarray(np.log(variances).sum(0))


def search(seed: int) -> tuple[float, Bits]:
    diagonal, weights = 1 << np.arange(BITS), np.array(WEIGHTS)[:, None] * INTERACTION
    matrices = diagonal + np.random.default_rng(seed).integers(diagonal, size=(len(WEIGHTS), BITS))
    for _ in range(SWEEPS):
        for bit, pair in np.ndindex(BITS, len(WEIGHTS)):
            others = np.delete(1 + weights * KERNEL[products(matrices)], pair, 0).prod(0)
            trials = np.tile(matrices[pair], (1 << bit, 1))
            trials[:, bit] = np.arange(1 << bit, 2 << bit)
            costs = cost(others * (1 + weights[pair] * KERNEL[products(trials)]))
            matrices[pair] = trials[costs.argmin()]
    return float(costs.min()), matrices


if __name__ == "__main__":
    _, best = min(map(search, range(RESTARTS)), key=lambda found: found[0])
    print(", ".join(f"0x{bytes(columns[::-1]).hex()}" for columns in best.tolist()))
