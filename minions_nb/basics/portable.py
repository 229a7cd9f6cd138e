"""Arithmetic that gives the same bits on every machine.

Machines agree on + - x / and square roots, one operation at a time, which is how Python, NumPy's ufuncs and
Numba without `fastmath` do them. They differ in the last bit of `exp`, `log` and their like, of a matrix
product, and of C code in which an arm64 compiler fuses a product with a sum. In a simulation of a busy link
one such bit grows into another run, so whatever a simulation reads goes through here first.
"""

import math
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats

Amount = TypeVar("Amount", float, Floats)

DRAW_BITS = 20  # for random draws, of which there are millions: one last bit in 2**33 changes the rounding


def rounded(value: Amount, bits: int = 26) -> Amount:
    """A finite value to so many significant bits, by Veltkamp's split. Numba can compile this too."""
    scaled = value * ((1 << (53 - bits)) + 1.0)
    return scaled - (scaled - value)


def as_typed(value: float) -> float:
    """To 12 digits. A number that was typed stays as it is, and one from `np.geomspace` loses its noise."""
    return float(f"{value:.12g}")


def each_as_typed(values: Floats) -> Floats:
    distinct, places = np.unique(values, return_inverse=True)
    return np.array([as_typed(value) for value in distinct.tolist()], float)[places]


def dot(values: Floats, weights: Floats) -> float:
    """`values @ weights`, whose sum each BLAS makes in its own order."""
    return float((values * weights).sum())


def interpolate(at: ArrayLike, knots: ArrayLike, levels: ArrayLike) -> Floats:
    """`np.interp`, with no fused product."""
    knots, levels = np.asarray(knots, float), np.asarray(levels, float)
    at, widths = np.maximum(at, knots[0]), np.diff(knots)
    slopes = np.zeros(len(knots))
    np.divide(np.diff(levels), widths, out=slopes[:-1], where=widths > 0)
    before = np.searchsorted(knots, at, "right") - 1
    return np.asarray(slopes[before] * (at - knots[before]) + levels[before])


def sine(turns: Floats) -> Floats:
    """Of an angle in whole turns, by Taylor's series. Rounding would spoil the differences between values."""
    halves = np.rint(2 * turns)
    angle = 2 * math.pi * (turns - halves / 2)  # within a quarter turn of 0
    square, series = angle * angle, np.zeros_like(angle)
    for power in range(21, 0, -2):
        series = 1 / math.factorial(power) - square * series
    return np.asarray((1 - 2 * (halves % 2)) * angle * series)
